//! Rows of a table, as RFC 4180 has them, with any one separator.

use std::collections::HashSet;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder, Terminator};

use super::cell::{Malformed, UNCLOSED_QUOTE};
use super::search::find;
use crate::decode::layout::Header;

const TEXT_AFTER_QUOTE: Malformed =
    "a quoted cell has text after its closing quote, or a quote is missing";
const TOO_WIDE: Malformed = "the row has more cells than the header";

#[derive(Debug)]
pub struct Csv {
    pub columns: Vec<String>,
    separator: u8,
    reader: Reader,
    unquoted: Vec<u8>,
}

/// A clone of a `csv_core::Reader` lacks some of its tables and misreads, so each gets a new one.
impl Clone for Csv {
    fn clone(&self) -> Self {
        Self {
            columns: self.columns.clone(),
            ..Self::new(self.separator)
        }
    }
}

/// The state of a row at the end of one of its lines.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Closed,
    /// Within a quoted cell, which may go on in the next line.
    Open,
    Broken,
}

impl Csv {
    pub fn new(separator: u8) -> Self {
        // The input is already cut into lines, so the reader must not look for line ends itself.
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .terminator(Terminator::Any(0))
            .build();
        Self {
            columns: Vec::new(),
            separator,
            reader,
            unquoted: Vec::new(),
        }
    }

    /// A name that is taken gets `_2`, `_3` and so on.
    pub fn with_header(header: &Header) -> Self {
        let (mut csv, mut taken) = (Self::new(header.separator), HashSet::new());
        for cell in csv.cells(&header.bytes) {
            let name = String::from_utf8_lossy(&cell);
            let mut unique = name.to_string();
            for count in 2.. {
                if name.is_empty() || taken.insert(unique.clone()) {
                    break;
                }
                unique = format!("{name}_{count}");
            }
            csv.columns.push(unique);
        }
        csv
    }

    /// As many cells as can be read.
    pub fn cells(&mut self, row: &[u8]) -> Vec<Vec<u8>> {
        let mut cells = Vec::new();
        self.split(row, |_, cell| cells.push(cell.to_vec())).ok();
        cells
    }

    /// A row below the header. Empty cells beyond the last column do no harm.
    pub fn split_row(
        &mut self,
        row: &[u8],
        mut visit: impl FnMut(usize, &[u8]),
    ) -> Result<(), Malformed> {
        let (width, mut is_too_wide) = (self.columns.len(), false);
        self.split(row, |column, cell| {
            if column < width {
                visit(column, cell);
            } else {
                is_too_wide |= !cell.is_empty();
            }
        })?;
        if is_too_wide { Err(TOO_WIDE) } else { Ok(()) }
    }

    /// How a line ends, and how many separators it has outside quotes.
    pub fn ending(&mut self, line: &[u8], starts_in_quotes: bool) -> (Ending, usize) {
        let (line, mut cells) = ([&b"\""[..usize::from(starts_in_quotes)], line].concat(), 0);
        match self.split(&line, |_, _| cells += 1) {
            Ok(()) => (Ending::Closed, cells - 1),
            Err(UNCLOSED_QUOTE) => (Ending::Open, cells),
            Err(_) => (Ending::Broken, cells),
        }
    }

    fn split(&mut self, row: &[u8], mut visit: impl FnMut(usize, &[u8])) -> Result<(), Malformed> {
        let mut start = 0;
        for column in 0.. {
            while row.get(start) == Some(&b' ') {
                start += 1;
            }
            let (end, cell) = if row.get(start) == Some(&b'"') {
                let (len, cell) = self.quoted(&row[start..])?;
                (start + len, cell)
            } else {
                let end = find(row, start, self.separator, self.separator).unwrap_or(row.len());
                let cell = &row[start..end];
                (
                    end,
                    if cell.last() > Some(&b' ') {
                        cell
                    } else {
                        cell.trim_ascii_end()
                    },
                )
            };
            visit(column, cell);
            if end == row.len() {
                break;
            }
            start = end + 1;
        }
        Ok(())
    }

    /// How far the quoted cell at the start of `row` reaches, and its text.
    fn quoted(&mut self, row: &[u8]) -> Result<(usize, &[u8]), Malformed> {
        self.unquoted.resize(self.unquoted.len().max(row.len()), 0);
        self.reader.reset();
        let (result, read, written) = self.reader.read_field(row, &mut self.unquoted);
        let len = read - usize::from(matches!(result, ReadFieldResult::Field { .. }));
        let cell = row[..len].trim_ascii_end();
        let text = &self.unquoted[..written - (len - cell.len())];

        // The reader accepts misplaced quotes, so they are counted here. A valid cell has two
        // quotes around it, and two for each quote in its text.
        let quotes = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'"').count();
        match quotes(cell).checked_sub(2 * quotes(text)) {
            Some(2) if cell.ends_with(b"\"") => Ok((len, text)),
            Some(1) if len == row.len() && is_open(cell) => Err(UNCLOSED_QUOTE),
            _ => Err(TEXT_AFTER_QUOTE),
        }
    }
}

/// Whether every quote after the first is one of a pair.
fn is_open(cell: &[u8]) -> bool {
    cell[1..]
        .chunk_by(|a, b| a == b)
        .all(|run| run[0] != b'"' || run.len() % 2 == 0)
}
