//! Rows of a table, as RFC 4180 has them, with any one separator.

use std::collections::HashSet;

use super::{Malformed, UNCLOSED_QUOTE, find};
use crate::decode::layout::Header;

const TEXT_AFTER_QUOTE: Malformed =
    "a quoted cell has text after its closing quote, or a quote is missing";
const TOO_WIDE: Malformed = "the row has more cells than the header";

#[derive(Clone, Debug)]
pub struct Csv {
    pub columns: Vec<String>,
    separator: u8,
    unquoted: Vec<u8>,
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
        Self {
            columns: Vec::new(),
            separator,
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
        self.unquoted.clear();
        let mut at = 1;
        loop {
            let quote = find(row, at, b'"', b'"').ok_or(UNCLOSED_QUOTE)?;
            self.unquoted.extend_from_slice(&row[at..quote]);
            at = quote + 1;
            if row.get(at) != Some(&b'"') {
                break;
            }
            // Two quotes stand for one.
            self.unquoted.push(b'"');
            at += 1;
        }
        let end = find(row, at, self.separator, self.separator).unwrap_or(row.len());
        match row[at..end].trim_ascii() {
            [] => Ok((end, &self.unquoted)),
            _ => Err(TEXT_AFTER_QUOTE),
        }
    }
}
