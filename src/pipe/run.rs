//! The loop that `window`, `sort` and `advise` share: take the next event from the input that is
//! furthest behind, hand it to the tool, account for it, and write what has become ready.

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use highwater::InputState;

use super::args::InputArgs;
use super::follow::{Followers, Supply};
use super::input::Inputs;
use super::input::source::{Item, Refill};
use super::outputs::Outputs;
use super::report::Report;
use super::resume::{Checkpoints, Stage};
use super::signals::Signals;
use super::tool::{Sinks, Tool};
use crate::io::output::ReaderGone;
use crate::stream::Stream;

/// A pipe that is still open after this long is taken for a live stream.
const LIVE_AFTER: Duration = Duration::from_secs(2);
const PROGRESS_EVERY: Duration = Duration::from_millis(50);
const ROTATION_PAUSE: Duration = Duration::from_millis(10);

pub struct Run {
    pub stream: Stream,
    pub(super) args: InputArgs,
    pub(super) inputs: Inputs,
    pub(super) followers: Followers,
    pub outputs: Outputs,
    pub(super) checkpoints: Option<Checkpoints>,
    pub(super) report: Report,
    pub(super) signals: Signals,
    /// Whether the end of input closes the windows, or leaves them to a later run.
    pub(super) flushes: bool,
    /// Whether the notice about a live stream without `--max-delay` is still to be given.
    pub(super) lacks_max_delay: bool,
    pub(super) started: Instant,
    pub(super) next_progress: Instant,
}

impl Run {
    pub fn drive<T: Tool>(mut self, mut tool: T) -> Result<ExitCode> {
        let outcome = self.read_all(&mut tool).and_then(|()| self.end(&mut tool));
        self.report.console.hide_progress();
        // Whatever went wrong, what has been counted is written out.
        let closed = self.outputs.close(&self.stream, self.checkpoints.is_some());
        let signal = match outcome {
            Err(error) if error.is::<ReaderGone>() => closed.and(Err(error)),
            outcome => outcome.and_then(|signal| closed.map(|()| signal)),
        }?;
        let mut summary = self.report.summary(&self.stream, &self.inputs.names);
        if self.checkpoints.is_some() {
            let advice = "to read that input again with other options, give a new --state";
            summary = summary.map_err(|error| anyhow!("{error}; {advice}"));
        }
        let Some(code) = signal else {
            return summary.map(|()| ExitCode::SUCCESS);
        };
        self.report.console.warn(match self.checkpoints {
            Some(_) => "interrupted; the unfinished windows are saved",
            None if self.stream.plan().windows.is_global() => {
                "interrupted; the output is unfinished"
            }
            None => "interrupted; the last windows are unfinished",
        });
        Ok(code.into())
    }

    fn read_all<T: Tool>(&mut self, tool: &mut T) -> Result<()> {
        tool.write(&mut self.stream, &mut self.outputs)?;
        self.save(Stage::Midway)?;
        loop {
            let Some(input) = self.inputs.order.current() else {
                if !self.inputs.any_idle() {
                    return Ok(());
                }
                self.wait()?;
                self.between_blocks(tool)?;
                continue;
            };
            if !self.take_turn(tool, input)? {
                let refill = self
                    .inputs
                    .refill(input, self.args.context(self.stream.plan()))?;
                self.look_at(input, refill, T::WRITES_EVENTS)?;
                match refill {
                    Refill::Ready => {}
                    Refill::Starved => {
                        if self.inputs.waits_for_its_file(input) {
                            self.outputs.take_back_unfinished_reject()?;
                        }
                        self.wait()?;
                    }
                    Refill::Ended => self.end_input(input)?,
                    Refill::Cut => {
                        self.report.console.warn(format_args!(
                            "{} was truncated while it was being read; what came after line {} is not counted",
                            self.inputs.names[input],
                            self.inputs.sources[input].place().line - 1
                        ));
                        self.end_input(input)?;
                    }
                }
                self.between_blocks(tool)?;
            }
        }
    }

    /// Handles events for as long as it is the input's turn. Returns false if its block is used up.
    #[inline(never)]
    fn take_turn<T: Tool>(&mut self, tool: &mut T, input: usize) -> Result<bool> {
        let Self {
            stream,
            outputs,
            report,
            inputs,
            args,
            ..
        } = self;
        let (source, name) = (&mut inputs.sources[input], &inputs.names[input]);
        let mut sinks = Sinks {
            stream,
            outputs,
            report,
            input,
            name,
            args,
        };
        while let Some(read) = source.next_read_ahead() {
            sinks.handle(tool, read)?;
            if !inputs.order.stays_with(input, sinks.stream) {
                return Ok(true);
            }
        }
        match source.next_framed(args.context(sinks.stream.plan())) {
            None => {}
            Some(Item::Exhausted) => return Ok(false),
            Some(Item::Part(bytes)) => sinks.outputs.write_part_of_reject(&bytes)?,
            Some(Item::Rejected(frame, why, layout)) => sinks.reject(&frame, why, layout)?,
            Some(Item::Event(read)) => {
                sinks.handle(tool, read)?;
                inputs.order.stays_with(input, sinks.stream);
            }
        }
        report.about_input(name, source.notices.drain(..));
        Ok(true)
    }

    /// Hands on what the last refill has found out about an input, such as its header and its
    /// notices.
    fn look_at(&mut self, input: usize, refill: Refill, writes_events: bool) -> Result<()> {
        let (source, name) = (&mut self.inputs.sources[input], &self.inputs.names[input]);
        self.report.about_input(name, source.notices.drain(..));
        if refill == Refill::Ended && source.is_undecided() {
            self.report.undecided(name);
        }
        match source.settled_layout() {
            Some(layout) => self.outputs.expect_header(name, layout, writes_events),
            None => Ok(()),
        }
    }

    /// Ends an input. If a later run may find more in it, it goes on holding the watermark back.
    fn end_input(&mut self, input: usize) -> Result<()> {
        if self.flushes && self.signals.received().is_none() {
            self.stream.set_input_state(input, InputState::Finished);
            if self.inputs.sources[input].place().is_in_array() {
                let name = &self.inputs.names[input];
                self.report.console.warn(format_args!(
                    "{name}: its array of events has no closing ], or a damaged event hides it"
                ));
            }
        }
        self.outputs.take_back_unfinished_reject()
    }

    fn supply(&mut self) -> Result<Supply> {
        let console = &self.report.console;
        self.followers
            .supply(&mut self.inputs, &self.args, &self.stream, console)
    }

    fn wait(&mut self) -> Result<()> {
        match self.supply()? {
            Supply::Text => {}
            // The log has more, so this wait is not silence.
            Supply::Soon => thread::sleep(ROTATION_PAUSE),
            Supply::Nothing => {
                self.outputs.flush()?;
                self.inputs.wait(&mut self.stream, &self.report.console)?;
            }
        }
        Ok(())
    }

    /// Everything that need not be looked at for each event.
    fn between_blocks<T: Tool>(&mut self, tool: &mut T) -> Result<()> {
        tool.write(&mut self.stream, &mut self.outputs)?;
        if self.signals.received().is_some() {
            self.inputs.stop();
        }
        if self.inputs.any_idle() {
            self.supply()?;
        }
        self.inputs.wake(&mut self.stream)?;

        let (now, report) = (Instant::now(), &mut self.report);
        report.now_and_then(&self.stream, now);
        if self.inputs.any_live() {
            self.outputs.flush()?;
            self.outputs.preview(now, || report.status(&self.stream))?;
            if now - self.started >= LIVE_AFTER && self.inputs.any_open() {
                if T::WAITS_FOR_WATERMARK && std::mem::take(&mut self.lacks_max_delay) {
                    report.console.warn(
                        "the input is still open, and nothing is written until it ends; \
                         give --max-delay to get output as it goes",
                    );
                }
                self.inputs
                    .undecided()
                    .for_each(|name| report.undecided(name));
                if report.warnings.has_full_sample() || self.stream.counters().rows_written > 0 {
                    report.missing_fields(self.stream.plan());
                }
            }
        } else if now >= self.next_progress {
            self.next_progress = now + PROGRESS_EVERY;
            // Rows that scroll by show the progress themselves, and would tear the bar.
            let rows_scroll = T::WAITS_FOR_WATERMARK && self.stream.plan().max_delay().is_some();
            if !(rows_scroll && self.outputs.rows_may_be_watched) {
                let (done, total) = self.inputs.progress();
                report.console.show_progress(done, total);
            }
        }

        if let Some(checkpoints) = &mut self.checkpoints
            && checkpoints.is_due(&self.stream, now)?
            && !self.outputs.is_within_a_reject()
        {
            let (stream, outputs) = (&mut self.stream, &mut self.outputs);
            checkpoints.save(
                stream,
                &self.inputs.sources,
                &mut self.followers,
                outputs,
                Stage::Midway,
            )?;
        }
        Ok(())
    }

    /// Returns the exit code that a signal has asked for.
    fn end<T: Tool>(&mut self, tool: &mut T) -> Result<Option<u8>> {
        self.report.console.hide_progress();
        self.outputs.take_back_unfinished_reject()?;
        let signal = self.signals.received();
        let stage = match signal {
            Some(_) => Stage::Stopped,
            None if self.flushes => Stage::Flushed,
            None => Stage::Complete,
        };
        if self.checkpoints.is_none() || stage == Stage::Flushed {
            tool.flush(&mut self.stream, &mut self.outputs, &self.inputs.names)?;
        }
        self.save(stage)?;
        Ok(signal)
    }

    /// Returns once the save is on disk.
    fn save(&mut self, stage: Stage) -> Result<()> {
        let Some(checkpoints) = &mut self.checkpoints else {
            return Ok(());
        };
        checkpoints.save(
            &mut self.stream,
            &self.inputs.sources,
            &mut self.followers,
            &mut self.outputs,
            stage,
        )?;
        checkpoints.wait()
    }
}
