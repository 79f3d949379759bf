//! Messages for people, on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};

/// Longer text from the input is cut off in a message.
const EXCERPT_CHARS: usize = 60;

#[derive(Default)]
pub struct Console {
    pub quiet: bool,
    bar: Option<ProgressBar>,
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        Self { quiet, bar: None }
    }

    pub fn warn(&self, message: impl Display) {
        match &self.bar {
            _ if self.quiet => {}
            Some(bar) => bar.suspend(|| say(message)),
            None => say(message),
        }
    }

    /// Draws nothing unless standard error is a terminal.
    pub fn show_progress(&mut self, bytes: u64, total: u64) {
        if self.quiet {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let template = "{wide_bar} {binary_bytes} of {binary_total_bytes}, {eta} left";
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            ProgressBar::new(total)
                .with_style(style)
                .with_position(bytes)
        });
        bar.set_position(bytes);
    }

    pub fn hide_progress(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
    }
}

/// Writes a line to standard error. If nobody reads that, the work still goes on.
pub fn say(message: impl Display) {
    let line = format!("highwater: {}\n", printable(&message.to_string()));
    io::stderr().write_all(line.as_bytes()).ok();
}

pub fn may_use_colour() -> bool {
    let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    !no_colour && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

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
