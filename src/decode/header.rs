//! Finds the separator and the header of a table, below whatever titles it has.

use std::cmp::Reverse;

use super::formats::csv::Csv;
use super::layout::{Header, without_bom};
use super::line_framer::LineFramer;
use super::options::Context;
use super::time_field::Line;
use crate::io::frame::{Frame, Place};
use crate::json::Decimal;

const SEPARATORS: [u8; 4] = *b",;\t|";

pub struct Table {
    pub header: Header,
    /// The rows above the header that are not empty, and where the rows below it start.
    pub titles: usize,
    pub body: Place,
    pub evidence: Evidence,
    /// The rows below it that have its width, and that width.
    fit: (usize, usize),
}

/// Why a row is taken for the header. The later ones are stronger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Nothing is wider.
    Width,
    /// It names a time field.
    Name,
    /// A row below it has a time.
    Time,
}

struct Row {
    frame: Frame,
    cells: Vec<Vec<u8>>,
}

pub fn find(sample: &[u8], newline: u8, context: Context) -> Option<Table> {
    let tables = SEPARATORS
        .into_iter()
        .rev()
        .filter_map(|it| with_separator(sample, newline, it, context));
    tables.max_by_key(|table| (table.evidence, table.fit.1 > 1, table.fit))
}

fn with_separator(sample: &[u8], newline: u8, separator: u8, context: Context) -> Option<Table> {
    let mut csv = Csv::new(separator);
    let frames = LineFramer::new(Place::at_line(0, 1), newline, usize::MAX, Some(csv.clone()))
        .frames_of(sample);
    let rows = frames.into_iter().map(|frame| Row {
        cells: csv.cells(without_bom(&frame.bytes)),
        frame,
    });
    let rows: Vec<_> = rows
        .filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
        .collect();

    let (times, given) = (
        &mut context.options.time_reader(context.plan),
        context.options.time.as_deref(),
    );
    let is_number = |cell: &Vec<u8>| Decimal::parse(cell).is_some();
    // Each row with a time speaks for the nearest row of words above it. The widest pair wins, since
    // titles such as `From;2024-01-01` are narrower than the table.
    let (mut best, mut words) = (None, None);
    for (index, row) in rows.iter().enumerate() {
        let has_date = row
            .cells
            .iter()
            .any(|cell| !is_number(cell) && times.is_time(cell));
        if let Some(header) = words
            && let cells = named(&rows[header], row)
            && (Line {
                cells: &cells,
                times,
            })
            .time_field(given)
            .is_some()
        {
            best = best.max(Some((cells.len(), Reverse(header))));
        } else if !has_date && (words.is_none() || !row.cells.iter().any(is_number)) {
            words = Some(index)
                .filter(|_| words.is_none_or(|old: usize| is_better_header(row, &rows[old])))
                .or(words);
        }
    }

    let by_time = best.map(|(_, Reverse(header))| (header, Evidence::Time));
    let names_a_time = |row: &Row| {
        Line {
            cells: &named(row, row),
            times,
        }
        .named_field(given)
        .is_some()
    };
    let (index, evidence) = by_time
        .or_else(|| Some((rows.iter().position(names_a_time)?, Evidence::Name)))
        .or_else(|| {
            let widest =
                (0..rows.len()).max_by_key(|index| (rows[*index].cells.len(), Reverse(*index)));
            Some((widest?, Evidence::Width))
        })?;
    // It may be a repetition of the header, with shorter rows above it.
    let index = rows.iter().position(|row| row.cells == rows[index].cells)?;
    let (Row { frame, cells }, below) = (&rows[index], &rows[index + 1..]);
    Some(Table {
        header: Header {
            separator,
            bytes: without_bom(&frame.bytes).into(),
        },
        titles: index,
        body: frame.after,
        evidence,
        fit: (
            below
                .iter()
                .filter(|row| row.cells.len() == cells.len())
                .count(),
            cells.len(),
        ),
    })
}

/// A later row of words is, unless it is narrower, as a remark below the header would be.
fn is_better_header(row: &Row, old: &Row) -> bool {
    row.cells.len() >= old.cells.len()
}

fn named(header: &Row, row: &Row) -> Vec<(String, Vec<u8>)> {
    let names = header
        .cells
        .iter()
        .map(|name| String::from_utf8_lossy(name).into());
    names.zip(row.cells.iter().cloned()).collect()
}

impl Table {
    pub fn width(&self) -> usize {
        self.fit.1
    }

    pub fn full_rows(&self) -> usize {
        self.fit.0
    }
}
