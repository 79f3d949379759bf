//! The decoder of one input: from its lines to events.

use std::borrow::Cow;

use super::Rejection;
use super::batch::Batch;
use super::cells::Cells;
use super::dialect::{Dialect, TimeField};
use super::extract::Extractor;
use super::fields::MOST_RECORDS;
use super::formats::{Splitter, find};
use super::join::Joiner;
use super::json::Objects;
use super::options::Context;
use super::time_field::JOURNALD_TIME;
use super::time_source::{TimeSource, WrittenTime};
use crate::diagnostics::Unreadable;
use crate::expression::{InputPart, Value};
use crate::io::frame::{self, Frame, Kind, LineExtent, Place};
use crate::json;
use crate::text::excerpt;
use crate::time::{Time, TimeError, TimeReader};

#[derive(Clone, Debug)]
pub struct Decoder {
    pub dialect: Dialect,
    /// The name of the input, if an expression asks for it.
    pub file: String,
    records: Records,
    time: TimeField,
    time_source: TimeSource,
    times: TimeReader,
    extractor: Extractor,
    max_line: usize,
    /// Room for the starts of the lines of a block.
    starts: Vec<u32>,
    /// Whether a blank line or a repeated header could have a valid time, so that each line must be
    /// checked for being one.
    checks_each_line: bool,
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
                let joiner = Joiner::of(dialect, context);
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
        let checks_each_line = match (&mut records, &dialect.header) {
            _ if context.computed_time().is_some() => true,
            (Records::Cells(cells, _), Some(header)) => {
                cells.read(&header.bytes).is_ok()
                    && cells.time().is_some_and(|it| times.read_text(it).is_ok())
            }
            _ => false,
        };
        Some(Self {
            checks_each_line,
            starts: Vec::new(),
            dialect: dialect.clone(),
            records,
            time: time.clone(),
            time_source: match context.computed_time() {
                _ if time.is_absent => TimeSource::Absent,
                Some(field) => TimeSource::Computed(field),
                None => TimeSource::Own(plan.fields.len()),
            },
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

    /// Makes `batch` the event of a frame.
    pub fn read(&mut self, frame: &Frame, batch: &mut Batch) -> Result<(), Rejection> {
        self.extractor.begin(batch);
        let (time, present) = self.find_fields(frame)?;
        let reading = self.time_source.read(&time, &mut self.times);
        let len = frame.bytes.len();
        batch.push(reading.unwrap_or(Time(0).into()), present, [0, len, len], 1);
        self.extract(&frame.bytes, batch);
        let Err(why) = reading else { return Ok(()) };

        let quote = if time.is_quoted { "\"" } else { "" };
        let message = format!(
            "`{}` {quote}{}{quote} {why}",
            self.time.name,
            excerpt(&time.text)
        );
        let is_open =
            why == TimeError::DayOrMonth || why.is_of_a_number() && !self.dialect.style.has_times;
        // A record that fails `--where` needs no time.
        let is_meant = why.is_of_a_time(&time.text) || time.failure.is_some();
        let what = time
            .failure
            .map_or(Unreadable { message, is_open }, |it| *it);
        Err(match is_meant && !batch.event(0).is_left_out() {
            true => Rejection::Unreadable(what),
            false => Rejection::NotATime(what.message),
        })
    }

    /// The text of a record's time, and the values of some `fields`, if it has a time at all.
    pub fn look_at(
        &mut self,
        frame: &Frame,
        fields: &[usize],
    ) -> Option<(Vec<u8>, Vec<Value<'static>>)> {
        self.extractor.fields.clear();
        if let Records::Cells(cells, _) = &mut self.records {
            cells.keep_numbers_as_written();
        }
        let (time, _) = self.find_fields(frame).ok()?;
        let values = match &mut self.records {
            Records::Objects(_) => self.extractor.values(&frame.bytes, frame.json(), fields),
            Records::Cells(cells, _) => self.extractor.values(cells.json(), &frame.bytes, fields),
        };
        Some((time.text, values.0))
    }

    /// Whether the `--let` that `--time` names gives a time for this line.
    pub fn computes_a_time(dialect: &Dialect, line: &[u8], context: Context) -> bool {
        let mut dialect = dialect.clone();
        dialect.time = context.options.time.as_ref().map(TimeField::named);
        dialect.style.is_computed = true;
        let frame = Frame {
            kind: Kind::Whole,
            bytes: line.into(),
            line: 1,
            after: Place::at_line(0, 1),
        };
        Self::new(&dialect, context).is_some_and(|mut decoder| {
            let found = decoder.look_at(&frame, &[]);
            found.is_some_and(|(time, _)| decoder.times.is_time(&time))
        })
    }

    /// Gives the extractor the record of a frame. Returns its time, and which fields it has.
    fn find_fields(&mut self, frame: &Frame) -> Result<(WrittenTime, u64), Rejection> {
        let (source, extractor) = (self.time_source, &mut self.extractor);
        let (time, present) = match &mut self.records {
            Records::Objects(objects) => {
                let json = frame.json();
                let object = objects
                    .whole(json)
                    .map_err(|failure| not_json(json, failure))?;
                extractor.fields.push_object(object, &frame.bytes);
                let time = match source {
                    TimeSource::Own(field) => object.get(field).map(WrittenTime::of),
                    _ => source.work_out(extractor, &frame.bytes, json),
                };
                (time, object.present())
            }
            Records::Cells(cells, _) => {
                cells.json().clear();
                cells.read(&frame.bytes)?;
                cells.push_to(&mut extractor.fields);
                let time = match source {
                    TimeSource::Own(_) => cells.time().map(WrittenTime::of_cell),
                    _ => source.work_out(extractor, cells.json(), &frame.bytes),
                };
                (time, cells.present())
            }
        };
        let missing = || Rejection::NoTime(Some(self.time.to_string()));
        Ok((time.ok_or_else(missing)?, present))
    }

    /// Makes `batch` the lines of a block that are each one event with a time. Any other line is
    /// left for the framer, so the result is the same wherever the block starts and ends.
    pub fn read_lines(&mut self, block: &[u8], batch: &mut Batch) {
        self.extractor.begin(batch);
        let Records::Cells(_, joiner) = &mut self.records else {
            let mut starts = std::mem::take(&mut self.starts);
            json::line_starts(block, &mut starts);
            for first in (0..starts.len() - 1).step_by(MOST_RECORDS) {
                if !batch.is_full() {
                    self.find_objects(
                        block,
                        &starts[first..starts.len().min(first + MOST_RECORDS + 1)],
                        batch,
                    );
                    self.extract(block, batch);
                }
            }
            return self.starts = starts;
        };
        let (mut start, mut ends) = (0, joiner.as_mut().map(|it| it.ends(block).into_iter()));
        while start < block.len() && !batch.is_full() {
            start = self.find_cells(block, start, &mut ends, batch);
            self.extract(block, batch);
        }
    }

    fn extract(&mut self, block: &[u8], batch: &mut Batch) {
        match &mut self.records {
            Records::Objects(_) => {
                if self.time.name == JOURNALD_TIME {
                    self.extractor.fields.read_arrays_as_text(block);
                }
                self.extractor.extract(block, block, batch);
            }
            Records::Cells(cells, _) => self.extractor.extract(cells.json(), block, batch),
        }
    }

    /// Finds the records of the lines between these `starts`: at once for all that have a known
    /// shape, and one by one for the others.
    #[inline(never)]
    fn find_objects(&mut self, block: &[u8], starts: &[u32], batch: &mut Batch) {
        let (Records::Objects(objects), extractor) = (&mut self.records, &mut self.extractor)
        else {
            return;
        };
        // Where the object of each known line ends, and which fields it has.
        let mut known = [(0, 0); MOST_RECORDS];
        objects.known_lines(block, &starts[..starts.len() - 1], |alike| {
            extractor.fields.place(&alike);
            alike
                .lines()
                .for_each(|(line, end)| known[line] = (end, alike.present()));
        });
        for (place, (start, known)) in starts[..starts.len() - 1].iter().zip(known).enumerate() {
            let (start, rest) = (*start as usize, &block[*start as usize..]);
            let fields = &mut extractor.fields;
            let (object, present) = if let (end @ 1.., present) = known {
                fields.keep(place);
                (0..end - start, present)
            } else if let Some((object, len)) = objects.on_one_line(&rest[frame::spaces(rest)..]) {
                fields.push_object(object, block);
                (
                    frame::spaces(rest)..frame::spaces(rest) + len,
                    object.present(),
                )
            } else {
                continue;
            };
            if let Some(line) = LineExtent::around(rest, object, self.max_line)
                && let Some(reading) = match self.time_source {
                    TimeSource::Own(field) => (fields.columns[field].get(fields.len - 1, block))
                        .and_then(|time| self.times.read(time).ok()),
                    other => other.reading(
                        extractor,
                        block,
                        rest[..line.text_len].trim_ascii(),
                        &mut self.times,
                    ),
                }
            {
                batch.push(
                    reading,
                    present,
                    [start, start + line.text_len, start + line.len],
                    1,
                );
            } else {
                extractor.fields.len -= 1;
            }
        }
    }

    /// Finds as many records of another format as the extractor takes, from `start` on, and returns
    /// where to go on. If lines are joined, `ends` has the end of each event and its
    /// number of lines.
    #[inline(never)]
    fn find_cells(
        &mut self,
        block: &[u8],
        mut start: usize,
        ends: &mut Option<impl Iterator<Item = (usize, usize)>>,
        batch: &mut Batch,
    ) -> usize {
        let (Records::Cells(cells, _), extractor) = (&mut self.records, &mut self.extractor) else {
            return block.len();
        };
        let newline = self.dialect.newline;
        cells.json().clear();
        while extractor.fields.len < MOST_RECORDS {
            let Some((end, lines)) = (match ends {
                Some(ends) => ends.next(),
                None => find(block, start, newline, newline).map(|end| (end, 1)),
            }) else {
                return block.len();
            };
            let text = &block[start..end];
            if text.len() <= self.max_line
                && lines > 0
                && !(self.checks_each_line && self.dialect.passes_over(text))
                && cells.read(text).is_ok()
                && !cells.has_open_quote()
            {
                cells.push_to(&mut extractor.fields);
                let reading = match self.time_source {
                    TimeSource::Own(_) => cells.time().and_then(|it| self.times.read_text(it).ok()),
                    other => other.reading(extractor, cells.json(), text, &mut self.times),
                };
                match reading {
                    Some(reading) => {
                        batch.push(reading, cells.present(), [start, end, end + 1], lines)
                    }
                    None => extractor.fields.len -= 1,
                }
            }
            start = end + 1;
        }
        start
    }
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
