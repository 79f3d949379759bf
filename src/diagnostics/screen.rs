//! Lines at the foot of the terminal that are redrawn in place. Messages go above them.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

/// How many lines are shown. A process has one terminal, and a message may come from anywhere.
static SHOWN: AtomicUsize = AtomicUsize::new(0);

pub fn obeys_escapes() -> bool {
    std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn can_redraw() -> bool {
    io::stdout().is_terminal() && obeys_escapes()
}

/// Replaces what was shown. The lines must fit the terminal, with one to spare for the cursor.
pub fn show(lines: &[String]) {
    let mut text = match SHOWN.swap(lines.len(), Ordering::Relaxed) {
        0 if lines.is_empty() => return,
        0 => String::new(),
        shown => format!("\r\x1b[{shown}A"),
    };
    // Erasing line by line flickers less than erasing all at first.
    text.extend(lines.iter().map(|line| format!("\x1b[K{line}\n")));
    text += "\x1b[J";
    // A terminal that has gone is reported when the output itself is written.
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())
        .and_then(|()| out.flush())
        .ok();
}

pub fn clear() {
    show(&[]);
}
