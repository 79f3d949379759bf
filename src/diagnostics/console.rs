//! Messages for people, on standard error, and the lines below them that are redrawn in place.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressStyle};

use crate::text::printable;

#[derive(Default)]
pub struct Console {
    quiet: bool,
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

    pub fn warn_all(&self, messages: impl IntoIterator<Item = String>) {
        messages.into_iter().for_each(|message| self.warn(message));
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
    clear();
    io::stderr().write_all(line.as_bytes()).ok();
}

/// As [`say`], for a message that is laid out on several lines.
pub fn say_lines(message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    writeln!(io::stderr(), "highwater: {}", lines.join("\n")).ok();
}

pub fn may_use_colour() -> bool {
    let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    !no_colour && obeys_escapes()
}

/// How many lines [`redraw`] has shown. A process has one terminal, and a message may come from
/// anywhere.
static SHOWN: AtomicUsize = AtomicUsize::new(0);

fn obeys_escapes() -> bool {
    std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn can_redraw() -> bool {
    io::stdout().is_terminal() && obeys_escapes()
}

/// Replaces what was shown. The lines must fit the terminal, with one to spare for the cursor.
pub fn redraw(lines: &[String]) {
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
    redraw(&[]);
}
