//! From the JSON of one event to what the engine needs of it.

use super::block::Block;
use crate::io::console::excerpt;
use crate::io::frame::{self, Line};
use crate::json::{Fault, Field, Scanner, Selector};
use crate::stream::event::{Events, Fields};
use crate::stream::plan::Plan;
use crate::time::TimeReader;

pub const TIME_FIELDS: [&str; 6] = [
    "event_time",
    "timestamp",
    "@timestamp",
    "ts",
    "time",
    "__REALTIME_TIMESTAMP",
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
pub struct EventReader {
    scanner: Scanner,
    pub time_name: String,
    time: Field,
    times: TimeReader,
    fields: Fields,
    max_line: usize,
}

/// The first of [`TIME_FIELDS`] that an event has.
pub fn find_time_field(json: &[u8]) -> Result<&'static str, Rejection> {
    let mut selector = Selector::default();
    let slots = TIME_FIELDS.map(|name| (name, selector.member(Selector::ROOT, name)));
    let mut scanner = Scanner::new(selector);
    let found = scanner.whole(json).map_err(Rejection::NotJson)?;
    let has = |(_, slot): &(_, _)| found.get(*slot).is_some_and(|value| !value.is_null());
    slots
        .into_iter()
        .find(has)
        .map(|(name, _)| name)
        .ok_or(Rejection::NoTime(None))
}

impl EventReader {
    pub fn new(plan: &Plan, time_name: &str, max_line: usize) -> Self {
        let mut selector = Selector::default();
        let time = selector.field(Selector::ROOT, time_name);
        let fields = Fields::new(plan, &mut selector, Selector::ROOT);
        let (scanner, times) = (Scanner::new(selector), plan.time_reader());
        Self {
            scanner,
            time_name: time_name.into(),
            time,
            times,
            fields,
            max_line,
        }
    }

    /// Adds one event to `events`.
    pub fn read(&mut self, json: &[u8], events: &mut Events) -> Result<(), Rejection> {
        let found = self.scanner.whole(json).map_err(Rejection::NotJson)?;
        let name = &self.time_name;
        let time = found
            .field(&self.time)
            .ok_or_else(|| Rejection::NoTime(Some(name.clone())))?;
        let reading = self
            .times
            .read(time)
            .map_err(|why| Rejection::BadTime(format!("`{name}` {} {why}", excerpt(time.bytes))))?;
        self.fields.extract(&found, reading, events);
        Ok(())
    }

    /// Reads each line of a block that is one good event. Any other line is left for the framer,
    /// so the result is the same wherever the block starts and ends.
    pub fn read_lines(&mut self, block: &mut Block) {
        let (bytes, mut start) = (&block.bytes[..], 0);
        while start < bytes.len() {
            let rest = &bytes[start..];
            let indent = if rest[0] == b'{' {
                0
            } else {
                frame::spaces(rest)
            };
            if let Some(found) = self.scanner.on_one_line(&rest[indent..])
                && let Some(line) =
                    Line::around(rest, indent..indent + found.object.len(), self.max_line)
                && let Some(time) = found.field(&self.time)
                && let Ok(reading) = self.times.read(time)
            {
                self.fields.extract(&found, reading, &mut block.events);
                let ends = [start, start + line.text_len, start + line.len];
                block.lines.push(ends.map(|at| at as u32));
                start += line.len;
            } else {
                start += memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1);
            }
        }
    }
}
