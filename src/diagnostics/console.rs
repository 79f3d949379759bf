//! Messages for people, on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};

use super::screen;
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
    screen::clear();
    io::stderr().write_all(line.as_bytes()).ok();
}

/// As [`say`], for a message that is laid out on several lines.
pub fn say_lines(message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    writeln!(io::stderr(), "highwater: {}", lines.join("\n")).ok();
}

pub fn may_use_colour() -> bool {
    let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    !no_colour && screen::obeys_escapes()
}
