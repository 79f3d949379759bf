//! Rows in aligned columns, for reading.
//!
//! Rows are laid out in batches. Columns only ever widen, and the header is written again when
//! they do.

use unicode_width::UnicodeWidthStr;

use super::{Renderer, Target};
use crate::json::Raw;
use crate::plan::{Column, Plan};
use crate::stream::row::Row;
use crate::text::printable;
use crate::time::Zone;
use crate::value::Datum;

const BATCH_ROWS: usize = 10_000;
/// A wider cell sticks out rather than push all other rows apart.
const MOST_WIDTH: usize = 60;
/// Room for the numbers to come, when the first rows are written before the rest are known.
const LIVE_NUMBER_WIDTH: usize = 7;

pub struct TableRenderer {
    zone: Zone,
    header: Vec<String>,
    columns: Vec<Column>,
    /// Rows are written as they close, not held for a full batch.
    is_live: bool,
    bold: bool,
    /// Empty until the header has been written.
    widths: Vec<usize>,
    waiting: Vec<Vec<String>>,
}

impl Renderer for TableRenderer {
    fn row(&mut self, row: &Row, out: &mut Vec<u8>) {
        let cells = self
            .columns
            .iter()
            .map(|column| cell(&row.get(*column, self.zone), *column));
        self.waiting.push(cells.collect());
        if self.waiting.len() == BATCH_ROWS {
            self.write(out);
        }
    }

    fn pause(&mut self, out: &mut Vec<u8>) {
        if self.is_live {
            self.write(out);
        }
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        self.write(out);
    }

    fn widths(&self) -> Vec<usize> {
        self.widths.clone()
    }
}

impl TableRenderer {
    pub fn new(plan: &Plan, target: Target) -> Self {
        let columns = plan.columns.iter();
        let (header, columns) = columns
            .map(|(name, column)| (printable(name), *column))
            .unzip();
        Self {
            zone: plan.zone,
            header,
            columns,
            is_live: target.is_live,
            bold: target.may_use_colour,
            widths: target.widths,
            waiting: Vec::new(),
        }
    }

    /// Lays out the rows that are waiting.
    fn write(&mut self, out: &mut Vec<u8>) {
        if self.waiting.is_empty() {
            return;
        }
        let width = |column: usize| {
            let cells = self.waiting.iter().filter_map(|row| row.get(column));
            let widest = cells
                .map(|cell| cell.width().min(MOST_WIDTH))
                .max()
                .unwrap_or(0);
            let roomy = self.is_live && is_numeric(self.columns[column]);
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
                if is_numeric(self.columns[column]) {
                    space + cell
                } else {
                    format!("{cell}{space}")
                }
            });
        padded.collect::<Vec<_>>().join("  ").trim_end().into()
    }
}

/// Such columns are aligned to the right.
fn is_numeric(column: Column) -> bool {
    matches!(column, Column::Aggregate(_) | Column::Revision)
}

/// A string keeps its quotes if it would look like something else without them.
pub fn cell(datum: &Datum, column: Column) -> String {
    let json = datum.to_json();
    let looks_like_json = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    match (Raw::new(json.as_bytes()).text(), json.parse::<f64>()) {
        _ if column == Column::Replaces && matches!(datum, Datum::Null) => String::new(),
        (Some(text), _) if !text.is_empty() && text.trim() == text && !looks_like_json(&text) => {
            printable(&text)
        }
        // A mean has more digits than anyone reads.
        (None, Ok(number))
            if is_numeric(column)
                && json.len() > 15
                && json.contains('.')
                && !json.contains('e') =>
        {
            let decimals = 5 - number.abs().log10().floor().min(2.0) as i32;
            format!("{number:.*}", decimals as usize)
        }
        _ => printable(&json),
    }
}
