//! Rows in aligned columns, for reading.
//!
//! Rows are laid out in batches. Columns only ever widen, and the header is written again when
//! they do. Likewise, the numbers of a column only ever get more digits after their points.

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
/// Enough for the smallest float.
const MOST_DECIMALS: usize = 330;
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
    /// The digits after the point, in each column.
    decimals: Vec<usize>,
    waiting: Vec<Vec<Datum>>,
}

impl Renderer for TableRenderer {
    fn row(&mut self, row: &Row, out: &mut Vec<u8>) {
        let cells = self.columns.iter().map(|it| row.get(*it, self.zone));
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
        [&self.widths[..], &self.decimals[..self.widths.len()]].concat()
    }
}

impl TableRenderer {
    pub fn new(plan: &Plan, target: Target) -> Self {
        let columns = plan.columns.iter();
        let (header, columns): (Vec<_>, _) = columns
            .map(|(name, column)| (printable(name), *column))
            .unzip();
        let mut widths = target.widths;
        let mut decimals = widths.split_off(widths.len().min(header.len()));
        decimals.resize(header.len(), 0);
        Self {
            zone: plan.zone,
            header,
            columns,
            is_live: target.is_live,
            bold: target.may_use_colour,
            widths,
            decimals,
            waiting: Vec::new(),
        }
    }

    /// Lays out the rows that are waiting.
    fn write(&mut self, out: &mut Vec<u8>) {
        if self.waiting.is_empty() {
            return;
        }
        let rows = self.take_cells();
        let width = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.get(column));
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
        for row in rows {
            out.extend((self.line(&row) + "\n").bytes());
        }
    }

    /// The text of the rows that are waiting.
    fn take_cells(&mut self) -> Vec<Vec<String>> {
        let rows = std::mem::take(&mut self.waiting);
        let fraction = |row: &[Datum], at: usize| Fraction::of(&row[at], self.columns[at]);
        for (at, decimals) in self.decimals.iter_mut().enumerate() {
            let wanted = rows
                .iter()
                .filter_map(|row| fraction(row, at))
                .map(|it| it.decimals());
            *decimals = wanted.fold(*decimals, usize::max).min(MOST_DECIMALS);
        }
        let text = |row: &[Datum], at: usize| match fraction(row, at) {
            Some(number) => number.with(self.decimals[at]),
            None => cell(&row[at], self.columns[at]),
        };
        rows.iter()
            .map(|row| (0..row.len()).map(|at| text(row, at)).collect())
            .collect()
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

/// The JSON of a result that is a number without an exponent, and how many digits follow its point.
struct Fraction(String, usize);

impl Fraction {
    fn of(datum: &Datum, column: Column) -> Option<Self> {
        let json = is_numeric(column).then(|| datum.to_json())?;
        let digits = json
            .split_once('.')
            .map_or(0, |(_, fraction)| fraction.len());
        json.bytes()
            .all(|it| b"-.0123456789".contains(&it))
            .then_some(Self(json, digits))
    }

    /// How many digits are worth showing. A mean has more than anyone reads.
    fn decimals(&self) -> usize {
        match self.0.parse::<f64>() {
            // Rounding a longer number through a float would change its digits.
            Ok(number) if self.0.len() > 15 && number.abs() < 1e12 => self
                .1
                .min((5.0 - number.abs().log10().floor().min(2.0)) as usize),
            _ => self.1,
        }
    }

    fn with(self, decimals: usize) -> String {
        let Self(json, digits) = self;
        match (decimals.checked_sub(digits), json.parse::<f64>()) {
            (None, Ok(number)) => format!("{number:.decimals$}"),
            (Some(zeros @ 1..), _) => {
                json + if digits == 0 { "." } else { "" } + &"0".repeat(zeros)
            }
            _ => json,
        }
    }
}

/// A string keeps its quotes if it would look like something else without them.
pub fn cell(datum: &Datum, column: Column) -> String {
    if let Some(number) = Fraction::of(datum, column) {
        let decimals = number.decimals().min(MOST_DECIMALS);
        return number.with(decimals);
    }
    let json = datum.to_json();
    let looks_like_json = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    match Raw::new(json.as_bytes()).text() {
        _ if column == Column::Replaces && matches!(datum, Datum::Null) => String::new(),
        Some(text) if !text.is_empty() && text.trim() == text && !looks_like_json(&text) => {
            printable(&text)
        }
        _ => printable(&json),
    }
}
