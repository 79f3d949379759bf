//! Finds the separator and the header of a table, below whatever titles it has.
//!
//! For each row that has a time, one row of words above it is a candidate for the header. Titles
//! may have times too, as in `From;2024-01-01`, so the widest such pair of rows is chosen.

use std::cmp::Reverse;

use super::cells::column_named;
use super::dialect::{Dialect, Header, without_bom};
use super::formats::csv::Csv;
use super::framing::LineFramer;
use super::options::{Context, Format, SEPARATORS};
use super::sample::FirstLines;
use super::time_field::{NamedCells, names_a_date};
use crate::io::frame::{Frame, Place};
use crate::json::Decimal;
use crate::time::{TimeReader, Zone};

pub struct TableGuess {
    pub header: Header,
    pub evidence: Evidence,
    /// Whether the table has no row of words, so that a row with a time was taken for its header.
    pub is_headless: bool,
    /// Whether all the cells of the header could be names.
    pub has_names: bool,
    /// How many rows above the header are not empty.
    pub titles: usize,
    /// Where the rows below the header start, and how many lines those with a time have.
    pub body: Place,
    pub timed_lines: usize,
    width: usize,
    /// How many rows below the header have as many cells as it has.
    pub full_rows: usize,
}

/// Why a row is taken for the header. The later reasons are stronger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// No row is wider.
    Width,
    /// It is a row of words, and most rows below it have as many cells.
    Shape,
    /// It names a time field.
    Name,
    /// A row below it is a label and a time, though both rows could be titles.
    LabelledTime,
    /// A row below it has a time.
    Time,
}

impl TableGuess {
    pub fn has_times(&self) -> bool {
        self.evidence >= Evidence::LabelledTime
    }

    /// Whether all that has been written so far could be titles and a header.
    pub fn may_lack_its_rows(&self) -> bool {
        match self.evidence {
            Evidence::Time => false,
            Evidence::Name => self.full_rows == 0,
            _ => self.width > 1,
        }
    }
}

/// `None` if all rows are empty.
pub fn find(sample: &FirstLines, context: Context) -> Option<TableGuess> {
    let tables = context.options.separators().into_iter().map(|separator| {
        let times = Dialect::new(Format::Csv).time_reader(context);
        let mut grid = Grid::new(sample, separator, times, context.options.time.as_deref());
        let computed = context
            .computed_time()
            .and_then(|field| grid.with_fields_of(field, context));
        computed.or_else(|| grid.table())
    });
    let rank = |it: &TableGuess| (it.evidence, it.width > 1, it.full_rows, it.width);
    tables.flatten().max_by_key(rank)
}

/// The header of a table that needs no times, and the place below it. It is the first row that is
/// as wide as most are, or a row of words just above that which leaves its last columns unnamed.
pub fn without_times(sample: &FirstLines) -> Option<(Header, Place)> {
    let tables = SEPARATORS.iter().filter_map(|separator| {
        let mut grid = Grid::new(
            sample,
            *separator,
            TimeReader::new(None, Zone::default()),
            None,
        );
        grid.rows
            .retain(|row| !without_bom(&row.frame.bytes).starts_with(b"# "));
        let mut widths: Vec<_> = grid.rows.iter().map(|row| row.width).collect();
        widths.sort();
        let usual = (*widths.get(widths.len() / 2)?).max(2);
        let full = grid.rows.iter().position(|row| row.width >= usual)?;
        // Names above numbers are the header, whatever title stands above them.
        let is_like_the_rest =
            |row: &SplitRow| row.has_number || grid.rows[full..].iter().all(|it| !it.has_number);
        let is_header = |above: &usize| {
            let row = &grid.rows[*above];
            row.cells.len() >= usual
                && row.could_be_names()
                && row.frame.after.line == grid.rows[full].frame.line
                && is_like_the_rest(&grid.rows[full])
        };
        let header = full.checked_sub(1).filter(is_header).unwrap_or(full);
        let split_rows: i32 = grid.rows[header..]
            .iter()
            .map(|it| if it.width > 1 { 1 } else { -1 })
            .sum();
        Some((split_rows, grid.below(header, Evidence::Shape, 0)))
    });
    let (_, table) = tables.max_by_key(|(split_rows, it)| (*split_rows, it.full_rows, it.width))?;
    Some((table.header, table.body))
}

struct SplitRow {
    frame: Frame,
    cells: Vec<Vec<u8>>,
    /// Without the empty cells at its end, with which spreadsheets pad their titles.
    width: usize,
    has_number: bool,
    /// One of its cells is the name of a time field.
    names_a_time: bool,
    /// The first cell that spells out a time.
    date: Option<usize>,
}

impl SplitRow {
    fn new(
        frame: Frame,
        csv: &mut Csv,
        times: &mut TimeReader,
        given: Option<&str>,
    ) -> Option<Self> {
        let cells = csv.cells(without_bom(&frame.bytes));
        let is_number = |cell: &Vec<u8>| Decimal::parse(cell).is_some();
        Some(Self {
            width: cells.iter().rposition(|cell| !cell.is_empty())? + 1,
            has_number: cells.iter().any(is_number),
            names_a_time: NamedCells {
                cells: &named(&cells, &cells),
                times,
            }
            .named_field(given)
            .is_some(),
            date: (cells.iter()).position(|cell| !is_number(cell) && times.is_time(cell)),
            frame,
            cells,
        })
    }

    fn has_cell(&self, column: usize) -> bool {
        self.cells.get(column).is_some_and(|cell| !cell.is_empty())
    }

    /// Whether the cells could be column names. This rules out broken JSON and binary data, which
    /// have commas too.
    fn could_be_names(&self) -> bool {
        let text = without_bom(&self.frame.bytes).trim_ascii();
        let is_text = !matches!(text, [b'{' | b'[', ..]) && !text.contains(&0);
        is_text && self.width > 1 && !self.has_number
    }

    /// Whether it is a line of a text log, cut at the comma of `10:00:00,123 INFO`.
    fn is_cut_in_its_time(&self, separator: u8) -> bool {
        let rest = self.cells.get(1).and_then(|cell| cell.split_at_checked(3));
        let is_fraction = |(digits, rest): (&[u8], &[u8])| {
            digits.iter().all(u8::is_ascii_digit) && rest.starts_with(b" ")
        };
        separator == b','
            && self.date == Some(0)
            && self.cells[0].contains(&b':')
            && rest.is_some_and(is_fraction)
    }
}

fn named(names: &[Vec<u8>], cells: &[Vec<u8>]) -> Vec<(String, Vec<u8>)> {
    let names = names
        .iter()
        .map(|name| String::from_utf8_lossy(name).into());
    names.zip(cells.iter().cloned()).collect()
}

/// The rows of a sample that are not empty, as one separator cuts them.
struct Grid<'a> {
    rows: Vec<SplitRow>,
    separator: u8,
    times: TimeReader,
    /// What `--time` says.
    given: Option<&'a str>,
}

impl<'a> Grid<'a> {
    fn new(
        sample: &FirstLines,
        separator: u8,
        mut times: TimeReader,
        given: Option<&'a str>,
    ) -> Self {
        let (mut csv, start) = (Csv::new(separator), Place::at_line(0, 1));
        let framer = LineFramer::new(start, sample.newline, usize::MAX, Some(csv.clone()));
        let rows = (framer.frames_of(sample.bytes).into_iter())
            .filter_map(|frame| SplitRow::new(frame, &mut csv, &mut times, given))
            .collect();
        Self {
            rows,
            separator,
            times,
            given,
        }
    }

    fn table(&mut self) -> Option<TableGuess> {
        let (found, evidence) = (self.header_by_time())
            .or_else(|| self.header_by_name())
            .or_else(|| self.header_by_width())?;
        // The row that was found may be a repetition of the header, so look for its first
        // occurrence.
        let index = (self.rows.iter()).position(|row| row.cells == self.rows[found].cells)?;
        let below = index + 1..self.rows.len();
        let timed: Vec<_> = below.filter(|row| self.has_time(*row, index)).collect();
        let frames = timed.into_iter().map(|row| &self.rows[row].frame);
        let timed_lines = frames.map(|it| (it.after.line - it.line) as usize).sum();
        let is_headless = self.rows[index].date.is_some() || self.has_time(index, index);
        Some(TableGuess {
            is_headless,
            ..self.below(index, evidence, timed_lines)
        })
    }

    /// The table whose header has the most of the fields from which a time may be computed. Fields are
    /// numbered as they are first used, so those are below `time`.
    fn with_fields_of(&self, time: usize, context: Context) -> Option<TableGuess> {
        let fields = context
            .plan
            .fields
            .own()
            .take_while(|(field, _)| *field < time);
        let matches = |row: &SplitRow| {
            let names: Vec<_> = row
                .cells
                .iter()
                .map(|it| String::from_utf8_lossy(it).into())
                .collect();
            fields
                .clone()
                .filter_map(|(_, name)| {
                    column_named(names.iter(), name)
                        .or_else(|| column_named(names.iter(), name.split('.').next()?))
                })
                .count()
        };
        let counts = self.rows.iter().map(matches).enumerate();
        let (header, _) = counts
            .filter(|(_, count)| *count > 0)
            .min_by_key(|(row, count)| (Reverse(*count), self.rows[*row].date.is_some()))?;
        let rows = self.full_rows(header);
        Some(self.below(
            header,
            if rows > 0 {
                Evidence::Time
            } else {
                Evidence::Name
            },
            rows,
        ))
    }

    /// The table that has this row as its header.
    fn below(&self, index: usize, evidence: Evidence, timed_lines: usize) -> TableGuess {
        let header = &self.rows[index];
        TableGuess {
            header: Header {
                separator: self.separator,
                bytes: without_bom(&header.frame.bytes).into(),
            },
            evidence,
            is_headless: false,
            has_names: header.date.is_none() && header.could_be_names(),
            titles: index,
            body: header.frame.after,
            timed_lines,
            width: header.cells.len(),
            full_rows: self.full_rows(index),
        }
    }

    fn header_by_time(&mut self) -> Option<(usize, Evidence)> {
        let pairs = (0..self.rows.len()).filter_map(|row| {
            let header = self.words_above(row)?;
            let SplitRow {
                cells, width, date, ..
            } = &self.rows[row];
            let shared_width = cells.len().min(self.rows[header].width);
            let evidence = if (*width, *date) == (2, Some(1)) && !self.rows[header].names_a_time {
                Evidence::LabelledTime
            } else {
                Evidence::Time
            };
            self.has_time(row, header)
                .then_some((evidence, shared_width, Reverse(header)))
        });
        let (evidence, _, Reverse(header)) = pairs.max()?;
        Some((header, evidence))
    }

    fn header_by_name(&self) -> Option<(usize, Evidence)> {
        let header = self.rows.iter().position(|row| row.names_a_time)?;
        Some((header, Evidence::Name))
    }

    fn header_by_width(&self) -> Option<(usize, Evidence)> {
        let header = (0..self.rows.len()).min_by_key(|row| Reverse(self.rows[*row].width))?;
        let is_regular = 2 * self.full_rows(header) >= self.rows.len();
        if is_regular && self.rows[header].could_be_names() {
            Some((header, Evidence::Shape))
        } else {
            Some((header, Evidence::Width))
        }
    }

    /// The likeliest header for `row`: the nearest row above it that has no time and is wide enough
    /// not to be a remark. A row that names the time field is preferred to a row of units, and a
    /// row without numbers to a data row whose time is damaged.
    fn words_above(&self, row: usize) -> Option<usize> {
        let SplitRow { width, date, .. } = self.rows[row];
        let above = self.rows[..row].iter().enumerate();
        let words = above.filter(|(_, above)| above.date.is_none());
        let best = words.max_by_key(|(_, above)| {
            let heads_the_date = date.is_none_or(|date| above.has_cell(date));
            let naming = (
                above.names_a_time,
                above
                    .cells
                    .iter()
                    .any(|it| names_a_date(&String::from_utf8_lossy(it))),
                heads_the_date,
                !above.has_number,
            );
            (above.width.min(width), naming)
        });
        best.map(|(index, _)| index)
    }

    fn has_time(&mut self, row: usize, header: usize) -> bool {
        let (row, header) = (&self.rows[row], &self.rows[header]);
        // A text log may have commas too. It must not be taken for a table with its banner as the
        // header.
        let is_text = !header.names_a_time
            && (row.is_cut_in_its_time(self.separator) || (header.width == 1 && row.width > 1));
        let (cells, times) = (&named(&header.cells, &row.cells), &mut self.times);
        !is_text && NamedCells { cells, times }.time_field(self.given).is_some()
    }

    fn full_rows(&self, header: usize) -> usize {
        let is_full = |row: &&SplitRow| row.cells.len() == self.rows[header].cells.len();
        self.rows[header + 1..].iter().filter(is_full).count()
    }
}
