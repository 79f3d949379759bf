//! Finds the field in which an input has its times, from its first records.

use super::cells::column_named;
use super::dialect::TimeField;
use super::json::Objects;
use crate::json::{self, Decimal, Raw};
use crate::plan::fields::check_path;
use crate::time::{TimeError, TimeReader, has_shape_of_date, names_a_zone};

pub const JOURNALD_TIME: &str = "__REALTIME_TIMESTAMP";

pub const USUAL_NAMES: [&str; 13] = [
    "event_time",
    "timestamp",
    "@timestamp",
    "ts",
    "time",
    JOURNALD_TIME,
    "@t",
    "Timestamp",
    "t.$date",
    "asctime",
    "eventTime",
    "timeUnixNano",
    "window_start",
];

/// Under such a name a number like `20240310` is a date too.
pub fn names_a_date(name: &str) -> bool {
    ["date", "datum", "day", "datetime"].contains(&&*name.trim().to_lowercase())
}

/// Those of [`USUAL_NAMES`] that each object has, each with whether it holds a time.
pub fn in_json<'a>(
    objects: impl IntoIterator<Item = &'a [u8]>,
    times: &mut TimeReader,
) -> Vec<Vec<(TimeField, bool)>> {
    let mut scanner = Objects::new(USUAL_NAMES.into_iter());
    let candidates = |json| {
        let Ok(object) = scanner.whole(json) else {
            return Vec::new();
        };
        let candidate = |(field, name): (usize, &&str)| {
            let value = object.get(field).filter(|value| !value.is_null())?;
            Some((TimeField::named(*name), times.is_time(&value.unquoted())))
        };
        USUAL_NAMES
            .iter()
            .enumerate()
            .filter_map(candidate)
            .collect()
    };
    objects.into_iter().map(candidates).collect()
}

/// The members of a valid object that spell out a time. A number is a time only by its name.
pub fn spelled_in_json(object: &[u8], times: &mut TimeReader) -> Vec<TimeField> {
    let members = json::members(Raw::new(object)).filter(|(name, value)| {
        let text = value.unquoted();
        value.is_string()
            && Decimal::parse(&text).is_none()
            && check_path(name).is_ok()
            && times.is_time(&text)
    });
    members.map(|(name, _)| TimeField::named(name)).collect()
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
        self.time_fields(given, &|_| false).into_iter().next()
    }

    /// All that hold a time, the likeliest first. One that `is_amount` is no clock.
    pub fn time_fields(
        &mut self,
        given: Option<&str>,
        is_amount: &dyn Fn(&str) -> bool,
    ) -> Vec<TimeField> {
        let named = self.named(given);
        let others = (0..self.cells.len()).filter(|_| given.is_none());
        let others = others
            .map(|column| self.with_clock(column))
            .filter(|(column, clock)| {
                let (name, cell) = &self.cells[*column];
                clock.is_some()
                    || Decimal::parse(cell).is_none()
                    || self.times.has_pattern()
                    || names_a_date(name) && cell.len() >= 5
            });
        let mut candidates: Vec<_> = named.into_iter().chain(others).collect();
        // A column called `time` may well hold how long something took.
        candidates.sort_by_cached_key(|(date, _)| {
            self.times
                .read_text(&self.cells[*date].1)
                .is_err_and(TimeError::is_of_a_number)
        });
        let mut found = Vec::new();
        for (date, clock) in candidates {
            let clock = clock.filter(|clock| !is_amount(&self.cells[*clock].0));
            // A date is not used without its clock, unless the user has said that it is the time.
            let stands_alone = clock.is_none()
                || self.times.has_pattern()
                || Decimal::parse(&self.cells[date].1).is_some()
                || given.is_some_and(|name| self.column(name).is_some());
            let choices = [Some((date, clock)), stands_alone.then_some((date, None))];
            let holds_a_time = |it: &Columns| self.holds_a_time(*it, &[]);
            if let Some(columns) = choices.into_iter().flatten().find(holds_a_time) {
                let rest = self.continuation(columns).into_iter();
                let rest = rest.map(|column| self.cells[column].0.clone()).collect();
                found.push(TimeField {
                    rest,
                    ..self.field(columns)
                });
            }
        }
        found
    }

    /// The cells after a time that go on with it: `AM` or `PM`, and a zone.
    fn continuation(&mut self, columns @ (date, clock): Columns) -> Vec<usize> {
        let (mut rest, next) = (Vec::new(), clock.unwrap_or(date) + 1);
        for is_part in [is_half_of_day, is_zone] {
            let column = next + rest.len();
            if self
                .cells
                .get(column)
                .is_some_and(|(name, cell)| is_part(name, &String::from_utf8_lossy(cell)))
            {
                rest.push(column);
                // A time that has its own offset, or no clock, takes no more.
                let has_offset = self.cells[column - 1].1.ends_with(b"Z")
                    || self.cells[column - 1]
                        .1
                        .rsplit(|it| *it == b':')
                        .take(2)
                        .any(|it| it.contains(&b'+'));
                if has_offset || !self.holds_a_time(columns, &rest) {
                    rest.pop();
                }
            }
        }
        rest
    }

    /// The field that should hold the time by its name, whatever it holds.
    pub fn named_field(&self, given: Option<&str>) -> Option<TimeField> {
        self.named(given)
            .first()
            .map(|columns| self.field(*columns))
    }

    /// The first field that begins as dates do.
    pub fn dated_field(&self) -> Option<TimeField> {
        let column = self
            .cells
            .iter()
            .position(|(_, cell)| has_shape_of_date(cell))?;
        Some(self.field(self.with_clock(column)))
    }

    /// A field with a time of day, if `time` is only a date.
    pub fn clock_apart(&self, time: &TimeField) -> Option<&str> {
        let date = &self.cells[self.column(&time.name).filter(|_| time.clock.is_none())?].1;
        let is_midnight = [&b" 0:00"[..], b" 00:00", b"00:00:00"]
            .iter()
            .any(|it| date.ends_with(it));
        let is_date = is_midnight
            || !date.contains(&b':')
                && !date.contains(&b'T')
                && (date.len() == 8 || Decimal::parse(date).is_none());
        let is_it = |(name, cell): &&(String, Vec<u8>)| {
            let is_named = ["time", "hour"].contains(&&*name.trim().to_lowercase())
                && cell.first().is_some_and(u8::is_ascii_digit);
            *name != time.name && !names_a_duration(name) && (is_clock(cell) || is_named)
        };
        let (name, _) = self.cells.iter().find(is_it).filter(|_| is_date)?;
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
                .is_some_and(|(name, cell)| is_clock(cell) && !names_a_duration(name));
        (column, joins.then_some(column + 1))
    }

    fn holds_a_time(&mut self, (date, clock): Columns, rest: &[usize]) -> bool {
        let parts: Vec<&[u8]> = [date]
            .into_iter()
            .chain(clock)
            .chain(rest.iter().copied())
            .map(|column| &self.cells[column].1[..])
            .collect();
        self.times.is_time(&parts.join(&b' '))
    }

    fn field(&self, (date, clock): Columns) -> TimeField {
        let name = |column: usize| self.cells[column].0.clone();
        TimeField {
            clock: clock.map(name),
            ..TimeField::named(name(date))
        }
    }
}

fn names_a_duration(name: &str) -> bool {
    ["duration", "elapsed", "dauer"]
        .iter()
        .any(|it| name.to_lowercase().contains(it))
}

fn is_half_of_day(_name: &str, cell: &str) -> bool {
    matches!(&*cell.replace('.', "").to_ascii_uppercase(), "AM" | "PM")
}

/// A number such as `-03` is an offset only by the name of its column.
fn is_zone(name: &str, cell: &str) -> bool {
    let is_named = ["zone", "tz", "offset"]
        .iter()
        .any(|it| name.to_lowercase().contains(it));
    let offset = cell.trim_start_matches("UTC").trim_start_matches("GMT");
    names_a_zone(cell)
        || offset.starts_with(['+', '-']) && (is_named || offset.contains(':') || offset != cell)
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
