//! Puts users' text and counts into messages and tables.

/// Longer text from the input is cut off in a message.
const EXCERPT_CHARS: usize = 60;

/// Escapes whatever a terminal would obey instead of show.
pub fn printable(text: &str) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .fold(String::with_capacity(text.len()), |mut shown, c| {
            match c {
                '\n' | '\r' | '\t' => shown.extend(c.escape_default()),
                _ if steers(c) => shown += &format!("\\u{:04x}", u32::from(c)),
                _ => shown.push(c),
            }
            shown
        })
}

/// The start of some input, to quote in a message.
pub fn excerpt(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * EXCERPT_CHARS + 1)]);
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

/// `1 event`, `2 events`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
