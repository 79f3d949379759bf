//! Finds the field in which an input has its times, from one of its events.

use super::Rejection;
use super::cells::column_named;
use super::json::Objects;
use super::layout::TimeField;
use crate::json::Decimal;
use crate::time::TimeReader;

pub const USUAL_NAMES: [&str; 12] = [
    "event_time",
    "timestamp",
    "@timestamp",
    "ts",
    "time",
    "__REALTIME_TIMESTAMP",
    "@t",
    "Timestamp",
    "t.$date",
    "asctime",
    "eventTime",
    "timeUnixNano",
];

/// The field that `--time` names, or else the first of [`USUAL_NAMES`] that an object has.
pub fn in_json(json: &[u8], given: Option<&str>) -> Result<TimeField, Rejection> {
    let mut objects = Objects::new(USUAL_NAMES.into_iter());
    let object = objects.whole(json).map_err(Rejection::NotJson)?;
    let has = |field: &usize| object.get(*field).is_some_and(|value| !value.is_null());
    let usual = (0..USUAL_NAMES.len()).find(has).map(|it| USUAL_NAMES[it]);
    Ok(TimeField {
        name: given.or(usual).ok_or(Rejection::NoTime(None))?.into(),
        clock: None,
    })
}

/// The cells of one line, with their names.
pub struct NamedCells<'a> {
    pub cells: &'a [(String, Vec<u8>)],
    pub times: &'a mut TimeReader,
}

/// A cell, and perhaps another with the time of day.
type Columns = (usize, Option<usize>);

impl NamedCells<'_> {
    /// The field that `--time` names; without it, one with a usual name that holds a time, or else
    /// the first whose text is a time. A number is a time only by its name.
    pub fn time_field(&mut self, given: Option<&str>) -> Option<TimeField> {
        let named = self.named(given);
        let others = (0..self.cells.len()).filter(|_| given.is_none());
        let others = others
            .map(|column| self.with_clock(column))
            .filter(|(column, clock)| {
                clock.is_some()
                    || Decimal::parse(&self.cells[*column].1).is_none()
                    || self.times.has_pattern()
            });
        let candidates: Vec<_> = named.into_iter().chain(others).collect();
        let found = candidates.into_iter().find_map(|(date, clock)| {
            // A date is not used without its clock, unless the user has said that it is the time.
            let stands_alone = clock.is_none()
                || self.times.has_pattern()
                || Decimal::parse(&self.cells[date].1).is_some()
                || given.is_some_and(|name| self.column(name).is_some());
            let choices = [Some((date, clock)), stands_alone.then_some((date, None))];
            choices
                .into_iter()
                .flatten()
                .find(|it| self.holds_a_time(*it))
        });
        found.map(|columns| self.field(columns))
    }

    /// The field that should hold the time by its name, whatever it holds.
    pub fn named_field(&self, given: Option<&str>) -> Option<TimeField> {
        self.named(given)
            .first()
            .map(|columns| self.field(*columns))
    }

    /// The first field that begins as dates do, with three numbers as in `5/14/21`.
    pub fn dated_field(&self) -> Option<TimeField> {
        let is_dated = |(_, cell): &(_, Vec<u8>)| {
            let first_word = cell.split(|byte| b" T".contains(byte)).next();
            let parts = first_word
                .unwrap_or_default()
                .split(|byte| b"/-.".contains(byte));
            let is_number = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
            parts.map(is_number).eq([true; 3])
        };
        let column = self.cells.iter().position(is_dated)?;
        Some(self.field(self.with_clock(column)))
    }

    /// A field that looks like part of the time, and is not: a clock beside a date, or a `PM`.
    pub fn unused_part(&self, time: &TimeField) -> Option<&str> {
        let last = self.column(time.clock.as_ref().unwrap_or(&time.name))?;
        let is_half_of_day = |cell: &[u8]| matches!(&*cell.to_ascii_uppercase(), b"AM" | b"PM");
        let value = &self.cells[last].1;
        let is_date =
            !value.contains(&b':') && !value.contains(&b'T') && Decimal::parse(value).is_none();
        let mut cells = self.cells.iter().enumerate();
        let (_, (name, _)) = cells.find(|(at, (_, cell))| {
            is_date && is_clock(cell) || *at == last + 1 && is_half_of_day(cell)
        })?;
        Some(name)
    }

    fn column(&self, name: &str) -> Option<usize> {
        column_named(
            self.cells.iter().map(|(name, _)| name),
            name.trim_matches('`'),
        )
    }

    fn named(&self, given: Option<&str>) -> Vec<Columns> {
        let column = |name| self.column(name);
        let alone = |name| column(name).map(|column| self.with_clock(column));
        let Some(given) = given else {
            return USUAL_NAMES.into_iter().filter_map(alone).collect();
        };
        let pair = |(date, clock)| Some((column(date)?, Some(column(clock)?)));
        alone(given)
            .or_else(|| given.split_once(',').and_then(pair))
            .into_iter()
            .collect()
    }

    /// A date alone goes with a time of day in the next cell.
    fn with_clock(&self, column: usize) -> Columns {
        let joins = !self.cells[column].1.contains(&b':')
            && self
                .cells
                .get(column + 1)
                .is_some_and(|(_, cell)| is_clock(cell));
        (column, joins.then_some(column + 1))
    }

    fn holds_a_time(&mut self, (date, clock): Columns) -> bool {
        let parts: Vec<&[u8]> = [date]
            .into_iter()
            .chain(clock)
            .map(|column| &self.cells[column].1[..])
            .collect();
        self.times.is_time(&parts.join(&b' '))
    }

    fn field(&self, (date, clock): Columns) -> TimeField {
        let name = |column: usize| self.cells[column].0.clone();
        TimeField {
            name: name(date),
            clock: clock.map(name),
        }
    }
}

fn is_clock(cell: &[u8]) -> bool {
    matches!(
        cell,
        [b'0'..=b'9', b':', ..] | [b'0'..=b'2', b'0'..=b'9', b':', ..]
    ) || matches!(
        cell,
        [b'0'..=b'2', _, b'.', b'0'..=b'5', _, b'.', b'0'..=b'5', _]
    )
}
