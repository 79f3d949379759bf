//! The decoder of one input: from its lines to events.

use super::Rejection;
use super::cells::Cells;
use super::events::Events;
use super::extract::Extractor;
use super::formats::{Splitter, find};
use super::join::Joiner;
use super::json::Objects;
use super::layout::{Layout, TimeField};
use super::options::Context;
use crate::expression::InputPart;
use crate::io::frame::{self, Frame, LineExtent};
use crate::text::excerpt;
use crate::time::TimeReader;

#[derive(Clone, Debug)]
pub struct Decoder {
    pub layout: Layout,
    /// The name of the input, if an expression asks for it.
    pub file: String,
    records: Records,
    time: TimeField,
    /// The number of the time field, which comes after the plan's.
    time_number: usize,
    times: TimeReader,
    extractor: Extractor,
    max_line: usize,
}

#[derive(Clone, Debug)]
enum Records {
    Objects(Objects),
    Cells(Cells, Option<Box<Joiner>>),
}

/// Where in a block an event starts, where its text ends and where the next line starts, and how
/// many lines it has.
pub type Bounds = [u32; 4];

impl Decoder {
    /// `None` while the layout has no time field.
    pub fn new(layout: &Layout, context: Context) -> Option<Self> {
        let (plan, time) = (context.plan, layout.time.as_ref()?);
        let records = match Splitter::new(layout, context) {
            Some(splitter) => {
                let joiner = Joiner::new(&splitter, layout.newline, context.max_line);
                Records::Cells(
                    Cells::new(splitter, layout, time, context),
                    joiner.map(Box::new),
                )
            }
            None => Records::Objects(Objects::new(
                plan.fields.iter().chain([&time.name]).map(String::as_str),
            )),
        };
        Some(Self {
            layout: layout.clone(),
            records,
            time: time.clone(),
            time_number: plan.fields.len(),
            times: context.options.time_reader(plan),
            file: if plan.fields.uses(InputPart::File) {
                context.file.into()
            } else {
                String::new()
            },
            extractor: Extractor::new(plan, context.file),
            max_line: context.max_line,
        })
    }

    pub fn misses_a_garbled_column(&self) -> bool {
        matches!(&self.records, Records::Cells(cells, _) if cells.misses_a_garbled_column())
    }

    /// Adds one event to `events`.
    pub fn read(&mut self, frame: &Frame, events: &mut Events) -> Result<(), Rejection> {
        match &mut self.records {
            Records::Objects(objects) => {
                let object = objects.whole(frame.json()).map_err(Rejection::NotJson)?;
                let time = object
                    .get(self.time_number)
                    .ok_or_else(|| missing(&self.time))?;
                let reading = self
                    .times
                    .read(time)
                    .map_err(|why| bad(&self.time, excerpt(time.bytes), why))?;
                self.extractor
                    .extract(object, reading, frame.json(), events);
            }
            Records::Cells(cells, _) => {
                cells.read(&frame.bytes)?;
                let time = cells.time().ok_or_else(|| missing(&self.time))?;
                let reading = self
                    .times
                    .read_text(time)
                    .map_err(|why| bad(&self.time, format!("\"{}\"", excerpt(time)), why))?;
                self.extractor
                    .extract(&*cells, cells.with_doubt(reading), &frame.bytes, events);
                events.spellings.add(cells.spellings());
            }
        }
        Ok(())
    }

    /// Reads each line of a block that is one good event. Any other line is left for the framer,
    /// so the result is the same wherever the block starts and ends.
    pub fn read_lines(&mut self, bytes: &[u8], found: &mut Vec<Bounds>, events: &mut Events) {
        match self.records {
            Records::Objects(_) => self.read_objects(bytes, found, events),
            Records::Cells(..) => self.read_cells(bytes, found, events),
        }
    }

    /// This loop and the next are faster in functions of their own.
    #[inline(never)]
    fn read_objects(&mut self, bytes: &[u8], found: &mut Vec<Bounds>, events: &mut Events) {
        let Records::Objects(objects) = &mut self.records else {
            return;
        };
        let mut start = 0;
        while let rest @ [first, ..] = &bytes[start..]
            && !events.is_full()
        {
            let indent = if *first == b'{' {
                0
            } else {
                frame::spaces(rest)
            };
            if let Some((object, len)) = objects.on_one_line(&rest[indent..])
                && let Some(line) = LineExtent::around(rest, indent..indent + len, self.max_line)
                && let Some(time) = object.get(self.time_number)
                && let Ok(reading) = self.times.read(time)
            {
                self.extractor
                    .extract(object, reading, &rest[indent..indent + len], events);
                found.push([start, start + line.text_len, start + line.len, 1].map(|it| it as u32));
                start += line.len;
            } else {
                start += memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1);
            }
        }
    }

    #[inline(never)]
    fn read_cells(&mut self, bytes: &[u8], found: &mut Vec<Bounds>, events: &mut Events) {
        let Records::Cells(cells, joiner) = &mut self.records else {
            return;
        };
        let mut start = 0;
        let mut joined = joiner.as_mut().map(|it| it.ends(bytes).into_iter());
        let newline = self.layout.newline;
        while let Some((end, lines)) = match &mut joined {
            Some(ends) => ends.next(),
            None => find(bytes, start, newline, newline).map(|end| (end, 1)),
        } {
            let text = &bytes[start..end];
            if text.len() <= self.max_line
                && !events.is_full()
                && cells.read(text).is_ok()
                && let Some(time) = cells.time()
                && let Ok(reading) = self.times.read_text(time)
            {
                self.extractor
                    .extract(&*cells, cells.with_doubt(reading), text, events);
                events.spellings.add(cells.spellings());
                found.push([start, end, end + 1, lines].map(|it| it as u32));
            }
            start = end + 1;
        }
    }
}

fn missing(field: &TimeField) -> Rejection {
    Rejection::NoTime(Some(field.to_string()))
}

fn bad(field: &TimeField, value: String, why: impl std::fmt::Display) -> Rejection {
    Rejection::BadTime(format!("`{}` {value} {why}", field.name))
}
