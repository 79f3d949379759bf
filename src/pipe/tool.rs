//! What a pipe tool does with an event, and how each event is accounted for.

use anyhow::{Result, bail};

use super::input::order::Order;
use super::outputs::Outputs;
use super::report::{Report, Stop};
use crate::decode::Rejection;
use crate::decode::dialect::Dialect;
use crate::decode::event_reader::{Arrived, Sink};
use crate::decode::formats::as_json;
use crate::decode::options::{Context, Format};
use crate::diagnostics::Unreadable;
use crate::diagnostics::slips::bad_value;
use crate::io::frame::Frame;
use crate::stream::{Fate, Refusal, Stream, Verdict};
use crate::time::Time;

pub trait Tool {
    /// Whether the watermark decides when there is output.
    const WAITS_FOR_WATERMARK: bool = true;
    /// Whether its output is lines of the input.
    const WRITES_EVENTS: bool = false;

    /// Takes an event of this input and counts it, unless it is refused.
    fn take(
        &mut self,
        stream: &mut Stream,
        arrived: &Arrived,
        input: usize,
    ) -> Result<Verdict, Refusal>;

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

/// An input's turn: where its events and rejected lines are sent.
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

impl<T: Tool> Sink for Turn<'_, T> {
    #[inline(always)]
    fn event(&mut self, arrived: Arrived) -> Result<bool> {
        if arrived.unreadable.is_some() || self.stream.units.concern(&arrived.event) {
            self.check_and_take(arrived)
        } else {
            self.take(arrived)
        }
    }

    fn rejected(&mut self, frame: &Frame, why: Rejection, dialect: &Dialect) -> Result<()> {
        let is_below_an_event = dialect.format == Format::Text && dialect.time.is_some();
        if is_below_an_event
            && !frame.bytes.starts_with(b"#")
            && matches!(why, Rejection::Malformed(_))
            && !self.context.options.multiline
        {
            self.notice("--multiline joins a line without a time to the event above it".into());
        }
        let json = || as_json(&frame.bytes, dialect, self.context);
        let reported = self.report.rejected_frame(self.name, frame, why, json);
        if !reported.as_ref().is_err_and(|error| error.is::<Stop>()) {
            self.stream.count(Fate::Rejected);
            self.outputs.write_reject(&frame.bytes)?;
        }
        reported
    }

    fn refuse(&mut self, line: u64, why: &str) -> anyhow::Error {
        Stop(format!("{}:{line}: {why}", self.name)).into()
    }

    fn header(&mut self, dialect: &Dialect) -> Result<()> {
        self.report.check_currencies(self.name, &dialect.numerals)?;
        if dialect.style.has_local_times {
            self.stream.allow_for_any_zone();
        }
        self.outputs
            .expect_header(self.name, dialect, T::WRITES_EVENTS)
    }

    fn notice(&mut self, notice: String) {
        self.report.about_input(self.name, [notice]);
    }

    fn part(&mut self, bytes: &[u8]) -> Result<()> {
        self.outputs.write_part_of_reject(bytes)
    }
}

impl<T: Tool> Turn<'_, T> {
    #[inline(always)]
    fn take(&mut self, arrived: Arrived) -> Result<bool> {
        match self.tool.take(self.stream, &arrived, self.input) {
            Ok(verdict) if verdict.fate == Fate::Late => self.late(arrived, verdict)?,
            Ok(_) => {}
            Err(refusal) => self.turn_away(arrived, refusal)?,
        }
        let json = || as_json(arrived.text, arrived.dialect, self.context);
        self.report.slips.note(&arrived.event, json);
        self.tool.write(self.stream, self.outputs)?;
        Ok(self.order.stays_with(self.input, self.stream))
    }

    /// For an event that may have a value which stops the run.
    #[inline(never)]
    fn check_and_take(&mut self, arrived: Arrived) -> Result<bool> {
        let (plan, event) = (self.context.plan, arrived.event);
        if !plan.filter.times.contains(&event.time) {
            return self.take(arrived);
        }
        let place = format_args!("{}:{}", self.name, arrived.line);
        let clash = self.stream.units.check(&event, plan);
        match arrived.unreadable.or(clash.as_ref().map(|(why, _)| why)) {
            Some(unreadable) => self.report.unreadable(place, unreadable)?,
            None if event.has_odd_values() => {
                self.report.junk_value(place, || bad_value(&event, plan))?
            }
            None => {}
        }
        let event = clash
            .as_ref()
            .map_or(event, |(_, values)| event.with_values(values));
        self.take(Arrived { event, ..arrived })
    }

    #[cold]
    fn late(&mut self, arrived: Arrived, verdict: Verdict) -> Result<()> {
        let place = format_args!("{}:{}", self.name, arrived.line);
        let time = arrived.event.time;
        let deadline = self.stream.plan().deadline(time, verdict.window);
        let watermark = Time(verdict.watermark.time().unwrap_or(deadline.0));
        self.report
            .late(self.stream, place, time, watermark, deadline);
        self.outputs.write_late(arrived.text)
    }

    #[cold]
    fn turn_away(&mut self, arrived: Arrived, refusal: Refusal) -> Result<()> {
        let place = format_args!("{}:{}", self.name, arrived.line);
        if let Refusal::OutOfRange = refusal {
            self.report.unreadable(
                place,
                &Unreadable::new(format!("{refusal}; pass it over with --lenient")),
            )?;
        }
        self.stream.count(Fate::Rejected);
        self.outputs.write_reject(arrived.text)?;
        match refusal {
            Refusal::OutOfRange => Ok(()),
            Refusal::Full { .. } => bail!("{place}: {refusal}"),
        }
    }
}
