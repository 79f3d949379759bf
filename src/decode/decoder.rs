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
use crate::diagnostics::Unreadable;
use crate::expression::{InputPart, Value};
use crate::io::frame::{self, Frame, LineExtent};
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
    /// The number of the time field, which comes after the plan's.
    time_number: usize,
    times: TimeReader,
    extractor: Extractor,
    max_line: usize,
    /// Room for the starts of the lines of a block.
    starts: Vec<u32>,
    /// An older state may have such a header. It is passed over wherever it comes again.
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
        let header_is_an_event = match (&mut records, &dialect.header) {
            (Records::Cells(cells, _), Some(header)) => {
                cells.read(&header.bytes).is_ok()
                    && cells.time().is_some_and(|it| times.read_text(it).is_ok())
            }
            _ => false,
        };
        Some(Self {
            header_is_an_event,
            starts: Vec::new(),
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

    /// Makes `batch` the event of a frame.
    pub fn read(&mut self, frame: &Frame, batch: &mut Batch) -> Result<(), Rejection> {
        self.extractor.begin(batch);
        let (time, present) = self.find_fields(frame)?;
        let reading = self.times.read_text(&time.text);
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
        Err(
            match why.is_of_a_time(&time.text) && !batch.event(0).is_left_out() {
                true => Rejection::Unreadable(Unreadable { message, is_open }),
                false => Rejection::NotATime(message),
            },
        )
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
        Some((time.text, values))
    }

    /// Gives the extractor the record of a frame. Returns its time, and which fields it has.
    fn find_fields(&mut self, frame: &Frame) -> Result<(Stamp, u64), Rejection> {
        let missing = || Rejection::NoTime(Some(self.time.to_string()));
        match &mut self.records {
            Records::Objects(objects) => {
                let json = frame.json();
                let object = objects
                    .whole(json)
                    .map_err(|failure| not_json(json, failure))?;
                let time = object.get(self.time_number).ok_or_else(missing)?;
                self.extractor.fields.push_object(object, &frame.bytes);
                Ok((
                    Stamp {
                        text: time.unquoted().into(),
                        is_quoted: time.is_string(),
                    },
                    object.present(),
                ))
            }
            Records::Cells(cells, _) => {
                cells.json().clear();
                cells.read(&frame.bytes)?;
                let text = cells.time().ok_or_else(missing)?.into();
                cells.push_to(&mut self.extractor.fields);
                Ok((
                    Stamp {
                        text,
                        is_quoted: true,
                    },
                    cells.present(),
                ))
            }
        }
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
        let (Records::Objects(objects), fields) = (&mut self.records, &mut self.extractor.fields)
        else {
            return;
        };
        // Where the object of each known line ends, and which fields it has.
        let mut known = [(0, 0); MOST_RECORDS];
        objects.known_lines(block, &starts[..starts.len() - 1], |alike| {
            fields.place(&alike);
            alike
                .lines()
                .for_each(|(line, end)| known[line] = (end, alike.present()));
        });
        for (place, (start, known)) in starts[..starts.len() - 1].iter().zip(known).enumerate() {
            let (start, rest) = (*start as usize, &block[*start as usize..]);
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
                && let Some(time) = fields.columns[self.time_number].get(fields.len - 1, block)
                && let Ok(reading) = self.times.read(time)
            {
                batch.push(
                    reading,
                    present,
                    [start, start + line.text_len, start + line.len],
                    1,
                );
            } else {
                fields.len -= 1;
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
        let (Records::Cells(cells, _), fields) = (&mut self.records, &mut self.extractor.fields)
        else {
            return block.len();
        };
        let newline = self.dialect.newline;
        cells.json().clear();
        while fields.len < MOST_RECORDS {
            let Some((end, lines)) = (match ends {
                Some(ends) => ends.next(),
                None => find(block, start, newline, newline).map(|end| (end, 1)),
            }) else {
                return block.len();
            };
            let text = &block[start..end];
            if text.len() <= self.max_line
                && lines > 0
                && !(self.header_is_an_event && self.dialect.passes_over(text))
                && cells.read(text).is_ok()
                && !cells.has_open_quote()
                && let Some(time) = cells.time()
                && let Ok(reading) = self.times.read_text(time)
            {
                cells.push_to(fields);
                batch.push(reading, cells.present(), [start, end, end + 1], lines);
            }
            start = end + 1;
        }
        start
    }
}

/// The time of a record, as it is written.
struct Stamp {
    text: Vec<u8>,
    is_quoted: bool,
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
