//! Rows in aligned columns, for reading.
//!
//! Rows are laid out in batches. Columns only ever widen, and the header is written again when
//! they do.

use std::io::IsTerminal;

use unicode_width::UnicodeWidthStr;

use crate::io::console::{may_use_colour, printable};
use crate::io::output::Output;
use crate::json::{self, Raw};
use crate::stream::plan::Plan;

const BATCH_ROWS: usize = 10_000;
/// A wider cell sticks out rather than push all other rows apart.
const MOST_WIDTH: usize = 60;
/// Room for the numbers to come, when the first rows are written before the rest are known.
const LIVE_NUMBER_WIDTH: usize = 7;

pub struct Table {
    /// Rows are written as they close, not held for a full batch.
    pub is_live: bool,
    /// Empty until the header has been written.
    pub widths: Vec<usize>,
    header: Vec<String>,
    /// The columns of aggregates, which are aligned to the right.
    numeric: std::ops::Range<usize>,
    bold: bool,
    waiting: Vec<Vec<String>>,
}

impl Table {
    pub fn new(plan: &Plan, is_live: bool, out: &Output) -> Self {
        let header: Vec<_> = plan.columns().map(printable).collect();
        let first = 2 + plan.keys.len();
        let numeric =
            first..first + plan.aggregates.names().count() + usize::from(plan.update_for.0 > 0);
        let bold = out.file.is_terminal() && may_use_colour();
        Self {
            is_live,
            widths: Vec::new(),
            header,
            numeric,
            bold,
            waiting: Vec::new(),
        }
    }

    /// Takes a row as JSON.
    pub fn push(&mut self, row: &[u8], out: &mut Vec<u8>) {
        let values = json::members(Raw::new(row)).enumerate();
        let cells = values.map(|(column, (_, value))| cell(value, self.numeric.contains(&column)));
        self.waiting.push(cells.collect());
        if self.waiting.len() == BATCH_ROWS {
            self.write(out);
        }
    }

    /// Lays out the rows that are waiting.
    pub fn write(&mut self, out: &mut Vec<u8>) {
        if self.waiting.is_empty() {
            return;
        }
        let width = |column: usize| {
            let cells = self.waiting.iter().filter_map(|row| row.get(column));
            let widest = cells
                .map(|cell| cell.width().min(MOST_WIDTH))
                .max()
                .unwrap_or(0);
            let roomy = self.is_live && self.numeric.contains(&column);
            let least = self.widths.get(column).copied().unwrap_or(if roomy {
                LIVE_NUMBER_WIDTH
            } else {
                0
            });
            widest.max(least).max(self.header[column].width())
        };
        let widths: Vec<_> = (0..self.header.len()).map(width).collect();
        if widths != self.widths {
            self.widths = widths;
            let (on, off) = if self.bold {
                ("\x1b[1m", "\x1b[0m")
            } else {
                ("", "")
            };
            out.extend(format!("{on}{}{off}\n", self.line(&self.header)).bytes());
        }
        for row in std::mem::take(&mut self.waiting) {
            out.extend((self.line(&row) + "\n").bytes());
        }
    }

    fn line(&self, cells: &[String]) -> String {
        let padded = cells
            .iter()
            .zip(&self.widths)
            .enumerate()
            .map(|(column, (cell, width))| {
                let space = " ".repeat(width.saturating_sub(cell.width()));
                if self.numeric.contains(&column) {
                    space + cell
                } else {
                    format!("{cell}{space}")
                }
            });
        padded.collect::<Vec<_>>().join("  ").trim_end().into()
    }
}

/// A string keeps its quotes if it would look like something else without them.
fn cell(value: Raw, is_aggregate: bool) -> String {
    let json = String::from_utf8_lossy(value.bytes);
    let looks_like_json = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    match (value.text(), json.parse::<f64>()) {
        (Some(text), _) if !text.is_empty() && text.trim() == text && !looks_like_json(&text) => {
            printable(&text)
        }
        // A mean has more digits than anyone reads.
        (None, Ok(number))
            if is_aggregate && json.len() > 15 && json.contains('.') && !json.contains('e') =>
        {
            let decimals = 5 - number.abs().log10().floor().min(2.0) as i32;
            format!("{number:.*}", decimals as usize)
        }
        _ => printable(&json),
    }
}
