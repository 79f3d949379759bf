//! The decoder of one input: from its lines to events.

use std::borrow::Cow;

use super::Rejection;
use super::batch::Batch;
use super::cells::Cells;
use super::dialect::{Dialect, TimeField};
use super::extract::{Decoded, Extractor};
use super::formats::{Splitter, find};
use super::join::Joiner;
use super::json::Objects;
use super::options::Context;
use crate::diagnostics::Unreadable;
use crate::expression::{InputPart, Value};
use crate::io::frame::{self, Frame, LineExtent};
use crate::json;
use crate::text::excerpt;
use crate::time::{Reading, Time, TimeError, TimeReader};

#[derive(Clone, Debug)]
pub struct Decoder {
    pub dialect: Dialect,
    /// The name of the input, if an expression asks for it.
    pub file: String,
    records: Records,
    time: TimeField,
    /// The number of the time field, which comes after the plan's.
    time_number: usize,
    times: TimeReader,
    extractor: Extractor,
    max_line: usize,
    /// The header is passed over wherever it comes again, even if it could be read.
    header_is_an_event: bool,
}

#[derive(Clone, Debug)]
enum Records {
    Objects(Objects),
    Cells(Cells, Option<Box<Joiner>>),
}

impl Decoder {
    /// `None` while the dialect has no time field.
    pub fn new(dialect: &Dialect, context: Context) -> Option<Self> {
        let (plan, time) = (context.plan, dialect.time.as_ref()?);
        let conventions = dialect.conventions(context);
        let mut records = match Splitter::new(dialect, context) {
            Some(splitter) => {
                let joiner = Joiner::new(&splitter, dialect.newline, context.max_line);
                Records::Cells(
                    Cells::new(splitter, dialect, time, &conventions.numerals, context),
                    joiner.map(Box::new),
                )
            }
            None => Records::Objects(Objects::new(
                plan.fields.iter().chain([&time.name]).map(String::as_str),
            )),
        };
        let mut times = dialect.time_reader(context);
        let header_is_an_event = match (&mut records, &dialect.header) {
            (Records::Cells(cells, _), Some(header)) => {
                cells.read(&header.bytes).is_ok()
                    && cells.time().is_some_and(|it| times.read_text(it).is_ok())
            }
            _ => false,
        };
        Some(Self {
            header_is_an_event,
            dialect: dialect.clone(),
            records,
            time: time.clone(),
            time_number: plan.fields.len(),
            times,
            file: if plan.fields.uses(InputPart::File) {
                context.file.into()
            } else {
                String::new()
            },
            extractor: Extractor::new(plan, context.file, conventions, dialect),
            max_line: context.max_line,
        })
    }

    /// Makes `batch` the event of a frame, and returns what [`Extractor::extract`] does.
    pub fn read(
        &mut self,
        frame: &Frame,
        batch: &mut Batch,
    ) -> Result<Option<Box<Unreadable>>, Rejection> {
        self.extractor.begin(batch);
        let Self {
            records,
            time,
            times,
            extractor,
            ..
        } = self;
        let missing = || Rejection::NoTime(Some(time.to_string()));
        let bad = |why: TimeError, text: &[u8], shown: String, is_left_out: bool| {
            let message = format!("`{}` {shown} {why}", time.name);
            let is_open = why == TimeError::DayOrMonth
                || why.is_of_a_number() && !self.dialect.style.has_times;
            match why.is_of_a_time(text) && !is_left_out {
                true => Rejection::Unreadable(Unreadable { message, is_open }),
                false => Rejection::NotATime(message),
            }
        };
        match records {
            Records::Objects(objects) => {
                let json = frame.json();
                let object = objects
                    .whole(json)
                    .map_err(|failure| not_json(json, failure))?;
                let value = object.get(self.time_number).ok_or_else(missing)?;
                match times.read(value) {
                    Ok(reading) => Ok(extractor.extract(object, reading, json, batch)),
                    Err(why) => Err(bad(
                        why,
                        &value.unquoted(),
                        excerpt(value.bytes),
                        is_left_out(extractor, object, json),
                    )),
                }
            }
            Records::Cells(cells, _) => {
                cells.read(&frame.bytes)?;
                let text = cells.time().ok_or_else(missing)?;
                match times.read_text(text) {
                    Ok(reading) => Ok(extractor.extract(&*cells, reading, &frame.bytes, batch)),
                    Err(why) => Err(bad(
                        why,
                        text,
                        format!("\"{}\"", excerpt(text)),
                        is_left_out(extractor, &*cells, &frame.bytes),
                    )),
                }
            }
        }
    }

    /// The text of a record's time, and the values of some `fields`, if it has a time at all.
    pub fn look_at(
        &mut self,
        frame: &Frame,
        fields: &[usize],
    ) -> Option<(Vec<u8>, Vec<Value<'static>>)> {
        match &mut self.records {
            Records::Objects(objects) => {
                let object = objects.whole(frame.json()).ok()?;
                let time = object.get(self.time_number)?.unquoted().into();
                Some((time, self.extractor.values(object, frame.json(), fields)))
            }
            Records::Cells(cells, _) => {
                cells.read_as_written(&frame.bytes).ok()?;
                Some((
                    cells.time()?.into(),
                    self.extractor.values(&*cells, &frame.bytes, fields),
                ))
            }
        }
    }

    /// Makes `batch` the lines of a block that are each one good event. Any other line is left for
    /// the framer, so the result is the same wherever the block starts and ends.
    pub fn read_lines(&mut self, bytes: &[u8], batch: &mut Batch) {
        self.extractor.begin(batch);
        match self.records {
            Records::Objects(_) => self.read_objects(bytes, batch),
            Records::Cells(..) => self.read_cells(bytes, batch),
        }
    }

    /// This loop and the next are faster in functions of their own.
    #[inline(never)]
    fn read_objects(&mut self, bytes: &[u8], batch: &mut Batch) {
        let Records::Objects(objects) = &mut self.records else {
            return;
        };
        let mut start = 0;
        while let rest @ [first, ..] = &bytes[start..]
            && !batch.is_full()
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
                match self
                    .extractor
                    .extract(object, reading, &rest[indent..indent + len], batch)
                {
                    None => batch.locate([start, start + line.text_len, start + line.len], 1),
                    Some(_) => batch.truncate(batch.len() - 1),
                }
                start += line.len;
            } else {
                start += memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1);
            }
        }
    }

    #[inline(never)]
    fn read_cells(&mut self, bytes: &[u8], batch: &mut Batch) {
        let Records::Cells(cells, joiner) = &mut self.records else {
            return;
        };
        let mut start = 0;
        let mut joined = joiner.as_mut().map(|it| it.ends(bytes).into_iter());
        let newline = self.dialect.newline;
        while let Some((end, lines)) = match &mut joined {
            Some(ends) => ends.next(),
            None => find(bytes, start, newline, newline).map(|end| (end, 1)),
        } {
            let text = &bytes[start..end];
            if text.len() <= self.max_line
                && !batch.is_full()
                && !(self.header_is_an_event && self.dialect.passes_over(text))
                && cells.read(text).is_ok()
                && let Some(time) = cells.time()
                && let Ok(reading) = self.times.read_text(time)
            {
                match self.extractor.extract(&*cells, reading, text, batch) {
                    None => batch.locate([start, end, end + 1], lines),
                    Some(_) => batch.truncate(batch.len() - 1),
                }
            }
            start = end + 1;
        }
    }
}

/// A record that fails `--where` needs no time.
fn is_left_out(extractor: &mut Extractor, record: impl Decoded, line: &[u8]) -> bool {
    let mut batch = Batch::default();
    extractor.begin(&mut batch);
    extractor.extract(record, Reading::from(Time(0)), line, &mut batch);
    batch.event(0).is_left_out()
}

/// An object that is whole but for its encoding, or for a comma too many, would have been an event.
pub fn not_json(json: &[u8], failure: json::Failure) -> Rejection {
    match String::from_utf8_lossy(json) {
        Cow::Owned(text) if text.starts_with('{') && json::is_value(&text) => {
            Rejection::Unreadable(Unreadable::new(
                "it is not UTF-8; name the encoding with --encoding, like --encoding latin1",
            ))
        }
        _ if json[failure.1.min(json.len())..].starts_with(b"}")
            && json[..failure.1].trim_ascii_end().ends_with(b",") =>
        {
            Rejection::Unreadable(Unreadable::new(
                "it has a comma before a }; mend it, or pass it over with --lenient",
            ))
        }
        _ => Rejection::NotJson(failure),
    }
}
