//! Rows of a table, as RFC 4180 has them, with any one separator. Logs with columns between spaces
//! are tables with other settings.

use std::collections::{HashMap, HashSet};

use super::{MOST_CELLS, Malformed, UNCLOSED_QUOTE, find};
use crate::decode::dialect::Header;
use crate::plan::lists;

const TEXT_AFTER_QUOTE: Malformed =
    "a quoted cell has text after its closing quote, or a quote is missing";
const TOO_WIDE: Malformed = "the row has more cells than the header";
const OVER_THE_LIMIT: Malformed = "the row has more cells than the limit of 100,000";

#[derive(Clone, Debug)]
pub struct Csv {
    pub columns: Vec<String>,
    pub(super) separator: u8,
    pub(super) quotes: Quotes,
    /// Whether the last row had a quote that was never closed: one that was taken for a plain
    /// character, or one beyond the cells that were read.
    pub has_open_quote: bool,
    /// Whether `-` is a missing value.
    has_dashes: bool,
    /// No more cells than this are read.
    most_cells: usize,
    unquoted: Vec<u8>,
}

/// What a quote at the start of a cell means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quotes {
    Nothing,
    /// The cell is quoted, as long as that gives a sound row. Most programs that write tabs know no
    /// quoting, but spreadsheets do.
    IfSound,
    Quoted,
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
            quotes: if separator == b'\t' {
                Quotes::IfSound
            } else {
                Quotes::Quoted
            },
            has_open_quote: false,
            has_dashes: separator == b' ',
            most_cells: usize::MAX,
            unquoted: Vec::new(),
        }
    }

    /// `given` is what `--header` says.
    pub fn with_header(header: &Header, given: &Option<String>) -> Self {
        let mut csv = Self::new(header.separator);
        if given.is_some() {
            csv.columns = unique(
                lists::fields(given.as_slice()).map(|name| lists::unquoted(name).as_bytes()),
            );
            csv.most_cells = csv.columns.len();
        } else {
            csv.columns = unique(csv.cells(&header.bytes).iter().map(Vec::as_slice));
        }
        csv
    }

    /// As many cells as can be read.
    pub fn cells(&mut self, row: &[u8]) -> Vec<Vec<u8>> {
        let mut cells = Vec::new();
        self.split(row, MOST_CELLS, |_, cell| cells.push(cell.to_vec()))
            .ok();
        cells
    }

    /// A row below the header. Empty cells beyond the last column do no harm.
    #[inline(never)]
    pub fn split_row(
        &mut self,
        row: &[u8],
        mut visit: impl FnMut(usize, &[u8]),
    ) -> Result<(), Malformed> {
        let (width, has_dashes, mut is_too_wide) = (self.columns.len(), self.has_dashes, false);
        self.split(row, self.most_cells, |column, cell| {
            if column < width {
                visit(
                    column,
                    if has_dashes && cell == b"-" {
                        b""
                    } else {
                        cell
                    },
                );
            } else {
                is_too_wide |= !cell.is_empty();
            }
        })?;
        match is_too_wide {
            true if width == MOST_CELLS => Err(OVER_THE_LIMIT),
            true => Err(TOO_WIDE),
            false => Ok(()),
        }
    }

    /// Whether a quoted cell may hold newlines. Between spaces, as logs have them, it may not.
    pub fn spans_lines(&self) -> bool {
        self.separator != b' '
    }

    /// Whether a row with so many separators has more cells than it may.
    pub fn is_too_wide(&self, separators: usize) -> bool {
        // A row may have a separator after its last cell.
        (1..separators).contains(&self.columns.len()) && self.most_cells == usize::MAX
    }

    /// Whether a line has a cell for each column if its quotes may be plain characters.
    pub fn is_full_without_quotes(&self, line: &[u8]) -> bool {
        self.quotes == Quotes::IfSound
            && self.count_separators(line) + 1 >= self.columns.len().max(2)
    }

    fn count_separators(&self, text: &[u8]) -> usize {
        memchr::memchr_iter(self.separator, text).count()
    }

    /// How a line ends, and how many separators it has outside quotes.
    pub fn ending(&mut self, line: &[u8], starts_in_quotes: bool) -> (Ending, usize) {
        let (line, mut cells) = ([&b"\""[..usize::from(starts_in_quotes)], line].concat(), 0);
        let quotes = std::mem::replace(&mut self.quotes, Quotes::Quoted);
        let split = self.split(&line, usize::MAX, |_, _| cells += 1);
        self.quotes = quotes;
        match split {
            Ok(()) => (Ending::Closed, cells - 1),
            Err(UNCLOSED_QUOTE) => (Ending::Open, cells),
            Err(_) => (Ending::Broken, cells),
        }
    }

    fn split(
        &mut self,
        row: &[u8],
        most: usize,
        mut visit: impl FnMut(usize, &[u8]),
    ) -> Result<(), Malformed> {
        let mut start = 0;
        self.has_open_quote = false;
        for column in 0..most {
            while row.get(start) == Some(&b' ') {
                start += 1;
            }
            let (end, cell) = if row.get(start) == Some(&b'"')
                && let Some(len) = self.quoted_cell(row, start)?
            {
                (start + len, &self.unquoted[..])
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
                return Ok(());
            }
            start = end + 1;
        }
        if self.spans_lines() && !self.has_open_quote && row[start..].contains(&b'"') {
            self.has_open_quote = self.ending(row, false).0 == Ending::Open;
        }
        Ok(())
    }

    /// The length of the cell with the quote at `start`. `None` if that is a plain character.
    fn quoted_cell(&mut self, row: &[u8], start: usize) -> Result<Option<usize>, Malformed> {
        match self.quotes {
            Quotes::Nothing => Ok(None),
            Quotes::Quoted => self.unquote(&row[start..]).map(Some),
            Quotes::IfSound => {
                let len = self.unquote(&row[start..]);
                self.has_open_quote |= len == Err(UNCLOSED_QUOTE);
                // A separator within the quotes must be one that the row can spare.
                let inside = self.count_separators(&self.unquoted);
                let is_sound = inside == 0 || self.count_separators(row) + 1 != self.columns.len();
                Ok(len.ok().filter(|_| is_sound))
            }
        }
    }

    /// How far the quoted cell at the start of `row` reaches. Its text becomes `unquoted`.
    fn unquote(&mut self, row: &[u8]) -> Result<usize, Malformed> {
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
            [] => Ok(end),
            _ => Err(TEXT_AFTER_QUOTE),
        }
    }
}

/// A name that is taken gets `_2`, `_3` and so on.
pub(super) fn unique<'a>(names: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    let (mut taken, mut counts) = (HashSet::new(), HashMap::new());
    let make_unique = |name| {
        let (count, name) = (
            counts.entry(name).or_insert(1),
            String::from_utf8_lossy(name),
        );
        let mut unique = name.to_string();
        while !name.is_empty() && !taken.insert(unique.clone()) {
            *count += 1;
            unique = format!("{name}_{count}");
        }
        unique
    };
    names.take(MOST_CELLS).map(make_unique).collect()
}
