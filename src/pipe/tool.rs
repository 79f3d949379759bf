//! What a pipe tool does with an event, and how each event is accounted for.

use anyhow::{Result, bail};

use super::input::order::Order;
use super::outputs::Outputs;
use super::report::Report;
use crate::decode::Rejection;
use crate::decode::event_reader::{Arrived, Sink};
use crate::decode::layout::Layout;
use crate::decode::options::{Context, Format};
use crate::decode::reader::as_json;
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
        match self.tool.take(self.stream, &arrived, self.input) {
            Ok(verdict) if verdict.fate == Fate::Late => self.late(arrived, verdict)?,
            Ok(verdict) => {
                if self.report.warnings.concern(&arrived.event) {
                    self.warn(arrived, verdict.fate)?;
                }
                self.report
                    .jumps
                    .accepted(self.input, arrived.line, arrived.event.time);
            }
            Err(refusal) => self.refuse(arrived, refusal)?,
        }
        self.tool.write(self.stream, self.outputs)?;
        Ok(self.order.stays_with(self.input, self.stream))
    }

    fn rejected(&mut self, frame: &Frame, why: Rejection, layout: &Layout) -> Result<()> {
        self.stream.count(Fate::Rejected);
        self.outputs.write_reject(&frame.bytes)?;
        let is_below_an_event = layout.format == Format::Text && layout.time.is_some();
        if is_below_an_event
            && !frame.bytes.starts_with(b"#")
            && matches!(why, Rejection::Malformed(_))
            && !self.context.options.multiline
        {
            self.notice("--multiline joins a line without a time to the event above it".into());
        }
        self.report.rejected_frame(
            self.stream.counters(),
            self.name,
            frame,
            why,
            layout.format,
            || as_json(&frame.bytes, layout, self.context),
        )
    }

    fn header(&mut self, layout: &Layout) -> Result<()> {
        self.outputs
            .expect_header(self.name, layout, T::WRITES_EVENTS)
    }

    fn notice(&mut self, notice: String) {
        self.report.about_input(self.name, [notice]);
    }

    fn part(&mut self, bytes: &[u8]) -> Result<()> {
        self.outputs.write_part_of_reject(bytes)
    }
}

impl<T> Turn<'_, T> {
    /// The event was not late, but there may be something to say about it.
    #[cold]
    fn warn(&mut self, arrived: Arrived, fate: Fate) -> Result<()> {
        let place = format_args!("{}:{}", self.name, arrived.line);
        let (event, plan, report) = (&arrived.event, self.stream.plan(), &mut *self.report);
        report.warnings.may_take_commas =
            arrived.layout.format != Format::Json && !self.context.options.decimal_comma;
        if report.is_strict()
            && fate == Fate::Accepted
            && let Some((input, json)) = event.bad_values().next()
        {
            bail!(
                "{place}: {} (stopped by --strict)",
                report.warnings.describe_bad_value(plan, input, json)
            );
        }
        let json = || as_json(arrived.text, arrived.layout, self.context);
        for warning in report.warnings.check(plan, event, fate, json) {
            report.console.warn(format_args!("{place}: {warning}"));
        }
        Ok(())
    }

    #[cold]
    fn late(&mut self, arrived: Arrived, verdict: Verdict) -> Result<()> {
        let place = format_args!("{}:{}", self.name, arrived.line);
        let time = arrived.event.time;
        let deadline = self.stream.plan().deadline(time, verdict.window);
        let watermark = Time(verdict.watermark.time().unwrap_or(deadline.0));
        self.report
            .late(self.stream, place, time, watermark, deadline);
        self.report
            .jumps
            .late(self.input, arrived.line, time, deadline);
        self.outputs.write_late(arrived.text)
    }

    #[cold]
    fn refuse(&mut self, arrived: Arrived, refusal: Refusal) -> Result<()> {
        let place = format_args!("{}:{}", self.name, arrived.line);
        self.stream.count(Fate::Rejected);
        self.outputs.write_reject(arrived.text)?;
        match refusal {
            Refusal::OutOfRange => self.report.rejected(self.stream.counters(), place, refusal),
            Refusal::Full { .. } => bail!("{place}: {refusal}"),
        }
    }
}
