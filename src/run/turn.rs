//! An input's turn: what a tool does with its events, and how each line is accounted for.

use std::ops::Range;

use anyhow::{Result, bail};

use super::report::{Report, Stop};
use crate::clock::order::Order;
use crate::decode::Rejection;
use crate::decode::dialect::Dialect;
use crate::decode::formats::as_json;
use crate::decode::options::{Context, Format};
use crate::decode::reader::{Events, Item, Reader};
use crate::diagnostics::Unreadable;
use crate::diagnostics::slips::bad_value;
use crate::io::frame::Frame;
use crate::stream::{Fate, Refusal, Stream, Taken, Verdict};
use crate::time::Time;
use crate::write::Outputs;

pub trait Tool {
    /// Whether the watermark decides when there is output.
    const WAITS_FOR_WATERMARK: bool = true;
    /// Whether its output is lines of the input.
    const WRITES_EVENTS: bool = false;

    /// Takes and counts the first of a `run` of events, and as many more as it likes. It stops at
    /// one that is late or refused.
    fn take(
        &mut self,
        stream: &mut Stream,
        events: &Events,
        run: Range<usize>,
        input: usize,
    ) -> Taken;

    /// Writes what has become ready.
    fn write(&mut self, stream: &mut Stream, outputs: &mut Outputs) -> Result<()>;

    /// Writes all the rest. `names` are the inputs'.
    fn flush(&mut self, stream: &mut Stream, outputs: &mut Outputs, names: &[String])
    -> Result<()>;

    /// The run has read all of its input, and has been flushed.
    fn complete(&mut self, _: &mut Outputs) -> Result<()> {
        Ok(())
    }
}

pub struct Turn<'a, T> {
    pub tool: &'a mut T,
    pub stream: &'a mut Stream,
    pub outputs: &'a mut Outputs,
    pub report: &'a mut Report,
    pub order: &'a mut Order,
    pub input: usize,
    pub name: &'a str,
    pub context: Context<'a>,
}

impl<T: Tool> Turn<'_, T> {
    /// Handles what the reader has, for as long as it is this input's turn. Returns whether its
    /// block is used up. After an error, the reader is just before what has caused it.
    pub fn take(&mut self, reader: &mut Reader) -> Result<bool> {
        loop {
            match reader.next(self.context) {
                Item::UsedUp => return Ok(true),
                Item::Events(mut events) => {
                    let first = events.range.start;
                    let outcome = self.take_events(&mut events);
                    let count = events.range.start - first;
                    reader.pass(count);
                    outcome?;
                    if !self.order.stays_with(self.input, self.stream) {
                        return Ok(false);
                    }
                }
                Item::Rejected(frame, why, dialect) => {
                    self.reject(frame, why, dialect)?;
                    reader.pass(1);
                }
                Item::Part(bytes) => self.outputs.write_part_of_reject(&bytes)?,
                Item::Spilled(line) => self.outputs.write_reject(&line)?,
                Item::Dialect(dialect) => self.begin(dialect)?,
                Item::Notice(notice) => self.report.about_input(self.name, [notice]),
                Item::Refused(line, why) => bail!(Stop(format!("{}:{line}: {why}", self.name))),
            }
        }
    }

    /// Takes the events that come before any other input's, and moves the start of their range past
    /// those that have been counted.
    fn take_events(&mut self, events: &mut Events) -> Result<()> {
        let Range { start, end } = events.range;
        let end = start
            + self
                .order
                .length_of_turn(&events.batch.times[start..end], self.stream);
        let end = self.check_values(events, start..end)?;
        while events.range.start < end {
            let run = events.range.start..end;
            let Taken { count, last } =
                self.tool.take(self.stream, events, run.clone(), self.input);
            let taken = run.start..run.start + count;
            match last {
                Ok(Some(verdict)) => self.late(events, taken.end - 1, verdict)?,
                Ok(None) => {}
                Err(refusal) => {
                    events.range.start = taken.end - 1;
                    self.turn_away(events, taken.end - 1, refusal)?;
                }
            }
            let json = |at| as_json(events.text(run.start + at), events.dialect, self.context);
            self.report
                .slips
                .note(events.batch.marks(taken.clone()), json);
            events.range.start = taken.end;
            self.tool.write(self.stream, self.outputs)?;
        }
        Ok(())
    }

    /// Reports a value of the first event that cannot be used, which may stop the run. Returns where
    /// the next event with such a value is, or else the end.
    fn check_values(&mut self, events: &mut Events, run: Range<usize>) -> Result<usize> {
        let plan = self.context.plan;
        if self.stream.units.takes_plain
            && !events.batch.has_odd_values
            && events.batch.unreadable.is_empty()
        {
            return Ok(run.end);
        }
        for at in run
            .clone()
            .filter(|at| plan.filter.times.contains(&Time(events.batch.times[*at])))
        {
            let event = events.batch.event(at);
            let clashes = self.stream.units.check(event, plan);
            let junk = self
                .report
                .wants_junk_value()
                .then(|| bad_value(event, plan))
                .flatten();
            let unreadable = event.unreadable().or(clashes.first().map(|(_, why)| why));
            if unreadable.is_none() && junk.is_none() {
                continue;
            } else if at > run.start {
                return Ok(at);
            }
            let place = format_args!("{}:{}", self.name, events.line(at));
            match unreadable {
                Some(unreadable) => self.report.unreadable(place, unreadable)?,
                None => self.report.junk_value(place, &junk.unwrap_or_default())?,
            }
            clashes
                .iter()
                .for_each(|(input, _)| events.batch.spoil(at, *input));
            return Ok(at + 1);
        }
        Ok(run.end)
    }

    fn late(&mut self, events: &Events, at: usize, verdict: Verdict) -> Result<()> {
        let place = format_args!("{}:{}", self.name, events.line(at));
        let time = events.batch.event(at).time();
        let deadline = self.stream.plan().deadline(time, verdict.window);
        let watermark = Time(verdict.watermark.time().unwrap_or(deadline.0));
        self.report
            .late(self.stream, place, time, watermark, deadline);
        self.outputs.write_late(events.text(at))
    }

    fn turn_away(&mut self, events: &Events, at: usize, refusal: Refusal) -> Result<()> {
        let place = format_args!("{}:{}", self.name, events.line(at));
        if let Refusal::OutOfRange = refusal {
            let what = Unreadable::new(format!("{refusal}; pass it over with --lenient"));
            self.report.unreadable(place, &what)?;
        }
        self.stream.count(Fate::Rejected);
        self.outputs.write_reject(events.text(at))?;
        match refusal {
            Refusal::OutOfRange => Ok(()),
            Refusal::Full { .. } => bail!("{place}: {refusal}"),
        }
    }

    fn reject(&mut self, frame: &Frame, why: Rejection, dialect: &Dialect) -> Result<()> {
        let is_below_an_event = dialect.format == Format::Text && dialect.time.is_some();
        if is_below_an_event
            && !frame.bytes.starts_with(b"#")
            && matches!(why, Rejection::Malformed(_))
            && !self.context.options.multiline
        {
            let notice = "--multiline joins a line without a time to the event above it";
            self.report.about_input(self.name, [notice.into()]);
        }
        let json = || as_json(&frame.bytes, dialect, self.context);
        let reported = self.report.rejected_frame(self.name, frame, why, json);
        if !reported.as_ref().is_err_and(|error| error.is::<Stop>()) {
            self.stream.count(Fate::Rejected);
            self.outputs.write_reject(&frame.bytes)?;
        }
        reported
    }

    /// The lines from here on are in this dialect.
    fn begin(&mut self, dialect: &Dialect) -> Result<()> {
        self.report.check_currencies(self.name, &dialect.numerals)?;
        if dialect.style.has_local_times {
            self.stream.allow_for_any_zone();
        }
        self.outputs
            .expect_header(self.name, dialect, T::WRITES_EVENTS)
    }
}
