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

/// The name that `wanted` is most like, if no more than about a third of its letters are wrong.
pub fn nearest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distances = names.map(|name| {
        (
            strsim::osa_distance(&name.to_lowercase(), &wanted.to_lowercase()),
            name,
        )
    });
    let (distance, name) = distances.min()?;
    (distance <= wanted.len().div_ceil(3)).then_some(name)
}

/// What to add about an unknown name that looks like arithmetic.
pub fn spaces_advice(name: &str) -> &'static str {
    if name.contains(['+', '-', '*', '/', '%']) {
        "; operators need spaces around them"
    } else {
        ""
    }
}

/// Any bytes as text, with a character from U+0000 to U+00FF for each.
pub fn as_chars(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}
