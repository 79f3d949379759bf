//! The W3C's extended logs, as IIS, Exchange and CloudFront write them, and Zeek's. They are tables
//! whose columns a `#Fields` line names.

use std::borrow::Cow;

use super::Malformed;
use super::csv::{Csv, Quotes, unique};
use crate::decode::dialect::Dialect;
use crate::time::{Duration, Time, TimeReader, Zone};

#[derive(Clone, Debug)]
pub struct W3c {
    pub table: Csv,
    /// What separates the cells of a row that has no tab.
    separator: u8,
    is_zeek: bool,
    /// The column `time`, if there is none for the date, and the time of the last `#Date` line.
    undated: Option<(usize, Time)>,
}

impl W3c {
    pub fn new(dialect: &Dialect) -> Self {
        let line = dialect.header.as_ref().map_or(&[][..], |it| &it.bytes);
        let names = fields(line).unwrap_or_default();
        let each = names.split(|byte| byte.is_ascii_whitespace() || *byte == b',');
        let mut table = Csv::new(b' ');
        table.columns = unique(each.filter(|it| !it.is_empty()));
        let column = |name: &str| {
            table
                .columns
                .iter()
                .position(|it| it.eq_ignore_ascii_case(name))
        };
        Self {
            separator: if names.contains(&b',') { b',' } else { b' ' },
            is_zeek: line.starts_with(b"#fields\t"),
            undated: column("time")
                .filter(|_| column("date").is_none())
                .zip(dialect.date.map(Time)),
            table,
        }
    }

    /// CloudFront has spaces between its names and tabs between its cells, so each row shows its
    /// own separator. Between tabs, nothing needs quotes.
    pub fn split(
        &mut self,
        row: &[u8],
        mut visit: impl FnMut(usize, &[u8]),
    ) -> Result<(), Malformed> {
        if self.table.columns.is_empty() || row.starts_with(b"#") {
            return Err("no #Fields line above it names its columns");
        }
        (self.table.separator, self.table.quotes) = match self.separator {
            _ if row.contains(&b'\t') => (b'\t', Quotes::Nothing),
            b' ' => (b' ', Quotes::IfSound),
            other => (other, Quotes::Quoted),
        };
        self.table
            .split_row(row, |column, cell| match self.undated {
                Some((time, date)) if column == time => visit(column, &dated(cell, date)),
                _ if self.is_zeek => visit(column, &zeeks_text(cell)),
                _ => visit(column, cell),
            })
    }
}

/// A time of day on the day of `date`. One that is over an hour before that is on the next day.
fn dated(cell: &[u8], date: Time) -> Cow<'_, [u8]> {
    if !matches!(cell, [_, _, b':', ..]) {
        return cell.into();
    }
    let utc = |time: i64| Zone::default().format(Time(time));
    let (today, hour) = (utc(date.0), 60 * Duration::MINUTE.0);
    let earliest = utc((date.0 - hour).max(date.0 - date.0.rem_euclid(24 * hour)));
    let day = if cell < &earliest.as_bytes()[11..16] {
        utc(date.0 + 24 * hour)
    } else {
        today
    };
    [&day.as_bytes()[..11], cell].concat().into()
}

/// Zeek has `\xHH` for a byte, and two backslashes for one.
fn zeeks_text(mut cell: &[u8]) -> Cow<'_, [u8]> {
    if !cell.contains(&b'\\') {
        return if cell == b"(empty)" { &[][..] } else { cell }.into();
    }
    let mut text = Vec::new();
    while let [first, after @ ..] = cell {
        let hex =
            |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits.get(..2)?).ok()?, 16).ok();
        let (byte, len) = match (first, after) {
            (b'\\', [b'\\', ..]) => (b'\\', 2),
            (b'\\', [b'x', digits @ ..]) => hex(digits).map_or((b'\\', 1), |byte| (byte, 4)),
            _ => (*first, 1),
        };
        text.push(byte);
        cell = &cell[len..];
    }
    text.into()
}

/// What follows `#Fields:`, or Zeek's `#fields`, if the line begins so.
pub fn fields(line: &[u8]) -> Option<&[u8]> {
    let (directive, names) = line.split_at_checked("#fields:".len())?;
    matches!(
        &*directive.to_ascii_lowercase(),
        b"#fields:" | b"#fields\t" | b"#fields "
    )
    .then_some(names)
}

/// The time of a `#Date` line.
pub fn date(line: &[u8]) -> Option<Time> {
    let (_, text) = line
        .split_at_checked("#date:".len())
        .filter(|(it, _)| it.eq_ignore_ascii_case(b"#date:"))?;
    Some(
        TimeReader::new(None, Zone::default())
            .read_text(text.trim_ascii())
            .ok()?
            .time,
    )
}
