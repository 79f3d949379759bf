//! The decoder of one input: from its lines to events.

use super::events::Events;
use super::extract::Extractor;
use super::json::Objects;
use crate::io::frame::{self, Line};
use crate::json::Fault;
use crate::plan::Plan;
use crate::text::excerpt;
use crate::time::TimeReader;
use crate::value::record::Record;

pub const TIME_FIELDS: [&str; 12] = [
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

/// Why some input is not an event.
#[derive(Debug)]
pub enum Rejection {
    NotJson((Fault, usize)),
    TooLong,
    /// It lacks this field; `None` while it could be any of [`TIME_FIELDS`].
    NoTime(Option<String>),
    BadTime(String),
}

#[derive(Clone, Debug)]
pub struct Decoder {
    objects: Objects,
    pub time_name: String,
    /// The number of the time field, which comes after the plan's.
    time: usize,
    times: TimeReader,
    extractor: Extractor,
    max_line: usize,
}

/// The first of [`TIME_FIELDS`] that an event has.
pub fn find_time_field(json: &[u8]) -> Result<&'static str, Rejection> {
    let mut objects = Objects::new(TIME_FIELDS.into_iter());
    let object = objects.whole(json).map_err(Rejection::NotJson)?;
    let has = |field: &usize| object.get(*field).is_some_and(|value| !value.is_null());
    let found = (0..TIME_FIELDS.len()).find(has);
    Ok(TIME_FIELDS[found.ok_or(Rejection::NoTime(None))?])
}

impl Decoder {
    pub fn new(plan: &Plan, time_name: &str, max_line: usize) -> Self {
        Self {
            objects: Objects::new(plan.fields.iter().map(String::as_str).chain([time_name])),
            time_name: time_name.into(),
            time: plan.fields.len(),
            times: plan.time_reader(),
            extractor: Extractor::new(plan),
            max_line,
        }
    }

    /// Adds one event to `events`.
    pub fn read(&mut self, json: &[u8], events: &mut Events) -> Result<(), Rejection> {
        let object = self.objects.whole(json).map_err(Rejection::NotJson)?;
        let name = &self.time_name;
        let time = object
            .get(self.time)
            .ok_or_else(|| Rejection::NoTime(Some(name.clone())))?;
        let reading = self
            .times
            .read(time)
            .map_err(|why| Rejection::BadTime(format!("`{name}` {} {why}", excerpt(time.bytes))))?;
        self.extractor.extract(&object, reading, events);
        Ok(())
    }

    /// Reads each line of a block that is one good event. Any other line is left for the framer,
    /// so the result is the same wherever the block starts and ends.
    pub fn read_lines(&mut self, bytes: &[u8], lines: &mut Vec<[u32; 3]>, events: &mut Events) {
        let mut start = 0;
        while start < bytes.len() {
            let rest = &bytes[start..];
            let indent = if rest[0] == b'{' {
                0
            } else {
                frame::spaces(rest)
            };
            if let Some(object) = self.objects.on_one_line(&rest[indent..])
                && let Some(line) =
                    Line::around(rest, indent..indent + object.bytes().len(), self.max_line)
                && let Some(time) = object.get(self.time)
                && let Ok(reading) = self.times.read(time)
            {
                self.extractor.extract(&object, reading, events);
                let ends = [start, start + line.text_len, start + line.len];
                lines.push(ends.map(|at| at as u32));
                start += line.len;
            } else {
                start += memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1);
            }
        }
    }
}
