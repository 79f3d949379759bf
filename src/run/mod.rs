//! The loop that `window`, `sort` and `advise` share. The batch is its unit:
//!
//! ```text
//! source/ ─ block ─▶ decode/ ─ batch ─▶ clock/ ─ run ─▶ stream/ ─ rows ─▶ render/ ─▶ write/
//! ╰──────── any thread ───────╯         ╰──── this thread ────╯           ╰─ any thread ─╯
//! ```
//!
//! The clock says which input's events come next, and how many. The tool takes that run of its
//! batch, each event is accounted for, and what has become ready is written.

pub mod args;
mod report;
pub mod resume;
mod signals;
pub mod turn;

use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use highwater::InputState;

use crate::clock::feed::Feed;
use crate::clock::{Inputs, Lag, Refill};
use crate::decode::formats::Splitter;
use crate::decode::framing::Holdup;
use crate::decode::options::Context;
use crate::diagnostics::console::Console;
use crate::diagnostics::slips::missing_column;
use crate::diagnostics::{OrUsage, Unreadable};
use crate::io::output::ReaderGone;
use crate::plan::Plan;
use crate::pool::Pool;
use crate::render::{Format, Target};
use crate::source::open::Named;
use crate::source::{SentAgain, Setup};
use crate::stream::Stream;
use crate::time::Clock;
use crate::write::Outputs;
use crate::write::overwrite;
use args::{InputArgs, OutputArgs, Role};
use report::{Report, Stop};
use resume::{Checkpoints, Resume, Stage, StateArgs, regular_outputs};
use signals::Signals;
use turn::{Tool, Turn};

/// A pipe that is still open after this long is taken for a live stream.
const LIVE_AFTER: Duration = Duration::from_secs(2);
const PROGRESS_AFTER: Duration = Duration::from_millis(300);
const PROGRESS_EVERY: Duration = Duration::from_millis(50);
/// How long to wait for a source that has more soon.
const PAUSE: Duration = Duration::from_millis(10);

pub struct Run {
    pub stream: Stream,
    /// A copy of the stream's, so that decoding can look at it while the stream changes.
    plan: Plan,
    args: InputArgs,
    inputs: Inputs,
    pub outputs: Outputs,
    checkpoints: Option<Checkpoints>,
    report: Report,
    signals: Signals,
    clock: Clock,
    /// Whether the end of input closes the windows, or leaves them to a later run.
    flushes: bool,
    /// Whether the notice about a live stream without `--max-delay` is still to be given.
    lacks_max_delay: bool,
    has_checked_columns: bool,
    /// So many of the first inputs are known not to hold that check up.
    settled_inputs: usize,
    started: Instant,
    next_progress: Instant,
}

impl Run {
    /// For the tools that have neither tables nor a state.
    pub fn plain<T: Tool>(
        plan: Plan,
        input: &InputArgs,
        output: &OutputArgs,
        clock: Clock,
    ) -> Result<Self> {
        Self::open::<T>(
            plan,
            input,
            output,
            Some(Format::Jsonl),
            &StateArgs::default(),
            clock,
        )
    }

    /// Nothing is written until every check has passed.
    pub fn open<T: Tool>(
        plan: Plan,
        input: &InputArgs,
        output: &OutputArgs,
        format: Option<Format>,
        state: &StateArgs,
        clock: Clock,
    ) -> Result<Self> {
        input.decode.check(&plan).or_usage()?;
        let (mut args, console) = (input.clone(), Console::new(output.quiet));
        let lag = args.max_lag.map(|lag| Lag::new(lag, clock));
        let named = Named::open(
            &args.files,
            args.follow,
            state.missing_inputs(),
            state.dir.as_deref(),
            args.encoding(),
            &console,
        )?;
        overwrite::refuse(output, &named, &args.decode.lookup, &state.files())?;
        let by_name = output.format(format)?;
        args.check_clock_options(&named, &plan, &console)
            .or_usage()?;

        let is_timed = plan.max_delay().is_some() || args.max_lag.is_some() || state.dir.is_some();
        args.is_live = args.follow || (named.has_pipes() && is_timed && T::WAITS_FOR_WATERMARK);

        let mut stream = Stream::new(plan.clone());
        stream.set_now(clock());
        let open = |dir| Resume::open(dir, &mut stream, &mut args, output, format);
        let mut resume = state.dir.as_deref().map(open).transpose()?;
        let format = resume.as_ref().map_or(by_name, |resume| resume.format);
        let (ring, bell) = crossbeam_channel::bounded(1);
        let written = Role::ALL.into_iter().filter_map(|role| output.path(role));
        let setup = Setup {
            encoding: args.encoding(),
            may_use_threads: args.threads() > 1,
            flushes: state.dir.is_none() || state.flush,
            generator: plan.generator(),
            outputs: written
                .chain(["-", "/dev/stderr"].map(AsRef::as_ref))
                .map(PathBuf::from)
                .collect(),
            state: state.dir.clone(),
            follows: args.follow,
            is_lenient: output.lenient,
            listings: Default::default(),
            stop: Default::default(),
            bell: ring,
        };
        let starts = match &mut resume {
            Some(resume) => resume.take_up(named, &setup, &console)?,
            None => named.into_sources(None, &setup, &console)?,
        };

        let regular: Vec<_> = regular_outputs(output).map(|(role, _)| role).collect();
        let kept = |role| {
            resume
                .as_ref()?
                .length_of(role)
                .filter(|_| regular.contains(&role))
        };
        let target = Target {
            is_live: resume.is_some()
                || args.follow
                || starts.starts.iter().any(|start| start.source.is_live()),
            is_resumed: resume.is_some(),
            widths: resume
                .as_ref()
                .map_or(Vec::new(), |resume| resume.table_widths(output)),
            ..Target::default()
        };
        let pool = Pool::new(args.threads()).context("cannot start the threads of --threads")?;
        let mut outputs = Outputs::open(output, &plan, format, target, pool.clone(), kept)?;
        // As in `cat a.log | highwater sort --max-delay 1s -o a.log`.
        outputs.rows()?.may_be_read = T::WRITES_EVENTS && args.is_live && !args.follow;
        for role in [Role::Late, Role::Rejects] {
            outputs.takes_lines_of(role, &args)?;
        }
        let signals = Signals::listen(&setup.stop)?;
        let mut inputs = Inputs::new(starts, &args, lag, bell, pool, &mut stream);
        inputs.date_files(args.context(&plan), &console)?;
        inputs.link_files(&mut stream, args.context(&plan), &console)?;
        let checkpoints = resume
            .map(|resume| resume.into_checkpoints(output))
            .transpose()?;
        let mut report = Report::new(console, &stream, &args, output);
        outputs.stops_at_unreadable = report.stops_at_unreadable();
        report.follows_a_flush = checkpoints
            .as_ref()
            .is_some_and(Checkpoints::follows_a_flush);
        Ok(Self {
            lacks_max_delay: plan.has_totals
                || (plan.options.time.max_delay.is_none() && args.max_lag.is_none()),
            has_checked_columns: false,
            settled_inputs: 0,
            started: Instant::now(),
            next_progress: Instant::now() + PROGRESS_AFTER,
            flushes: setup.flushes,
            stream,
            plan,
            args,
            inputs,
            outputs,
            checkpoints,
            report,
            signals,
            clock,
        })
    }

    pub fn drive<T: Tool>(mut self, mut tool: T) -> Result<ExitCode> {
        let outcome = match self.read_all(&mut tool).and_then(|()| self.check_all()) {
            Ok(()) => self.end(&mut tool),
            Err(error) if error.is::<SentAgain>() || error.is::<Stop>() => {
                self.save(Stage::Stopped).and(Err(error))
            }
            Err(error) => Err(error),
        };
        self.report.console.hide_progress();
        // Whatever went wrong, what has been counted is written out.
        let has_failed = outcome.is_err() || self.stream.counters().are_all_rejected();
        let closed = (self.outputs).close(&self.stream, has_failed, self.checkpoints.is_some());
        let signal = match outcome {
            Err(error) if error.is::<ReaderGone>() => closed.and(Err(error)),
            outcome => outcome.and_then(|signal| closed.map(|()| signal)),
        }?;
        let unreadable = &mut self.stream.remarks().unreadable;
        *unreadable = unreadable.take().or(self.outputs.take_unreadable());
        let summary = self.report.summary(&mut self.stream);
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
        self.save(Stage::Starting)?;
        self.inputs.follow_clock(&mut self.stream);
        tool.write(&mut self.stream, &mut self.outputs)?;
        loop {
            let refill = match self.inputs.order.current() {
                Some(input) if !self.take_turn(tool, input)? => continue,
                Some(input) => self.refill(input)?,
                None if !self.inputs.is_live() => {
                    return Ok(());
                }
                None => Refill::Starved,
            };
            match refill {
                Refill::Starved => {
                    self.outputs.flush()?;
                    self.inputs.wait(
                        &mut self.stream,
                        self.args.context(&self.plan),
                        &self.report.console,
                    );
                }
                Refill::Soon => thread::sleep(PAUSE),
                Refill::Ready | Refill::NewText | Refill::Ended => {}
            }
            self.between_blocks(tool)?;
        }
    }

    /// Handles events for as long as it is the input's turn. Returns whether its block is used up.
    fn take_turn<T: Tool>(&mut self, tool: &mut T, input: usize) -> Result<bool> {
        let feed = &mut self.inputs.feeds[input];
        let context = Context {
            file: &feed.file,
            ..self.args.context(&self.plan)
        };
        let mut turn = Turn {
            tool,
            stream: &mut self.stream,
            outputs: &mut self.outputs,
            report: &mut self.report,
            order: &mut self.inputs.order,
            input,
            name: feed.source.name(),
            context,
        };
        turn.take(&mut feed.reader)
    }

    /// Asks an input for more, and hands on what that has shown, such as its header and its
    /// notices.
    fn refill(&mut self, input: usize) -> Result<Refill> {
        let (context, report) = (self.args.context(&self.plan), &mut self.report);
        let is_current = self.inputs.order.current() == Some(input);
        let refill = self
            .inputs
            .refill(input, &mut self.stream, context, &report.console)?;
        let feed = &mut self.inputs.feeds[input];
        let name = feed.source.name();
        report.about_input(name, feed.reader.notices.drain(..));
        let is_live = refill == Refill::Starved && self.started.elapsed() >= LIVE_AFTER;
        if is_live || refill == Refill::Ended {
            report.about_input(name, feed.holdup.and_then(Holdup::notice));
        }
        // If a later run may find more in it, an input goes on holding the watermark back.
        if refill == Refill::Ended
            && self.flushes
            && !feed.is_missing
            && self.signals.received().is_none()
        {
            self.stream.set_input_state(input, InputState::Finished);
            if feed.reader.place().is_in_array() {
                let cause = "its array of events has no closing ], or a damaged event hides it; --lenient reads it all the same";
                report.unreadable(name, &Unreadable::new(cause))?;
            }
        }
        if is_current && refill != Refill::Ready && feed.source.can_be_read_again() {
            self.outputs.take_back_unfinished_reject()?;
        }
        Ok(refill)
    }

    /// Refuses a field that no input has, as soon as all are known to be tables.
    fn check_columns(&mut self) -> Result<()> {
        let feeds = &self.inputs.feeds;
        let is_empty = |it: &Feed| it.state.has_ended() && it.reader.is_sampling();
        let is_settled = |it: &&Feed| is_empty(it) || it.reader.dialect().is_some();
        let others = feeds.iter().skip(self.settled_inputs);
        self.settled_inputs += others.take_while(is_settled).count();
        if self.settled_inputs < feeds.len() {
            return Ok(());
        }
        let Some(dialects) = feeds
            .iter()
            .filter(|it| !is_empty(it))
            .map(|it| it.reader.dialect())
            .collect::<Option<Vec<_>>>()
        else {
            return Ok(());
        };
        self.has_checked_columns = !dialects.is_empty();
        let columns = |dialect| match Splitter::new(dialect, self.args.context(&self.plan))? {
            Splitter::Csv(table) => Some(table.columns),
            _ => None,
        };
        let columns = dialects
            .into_iter()
            .map(columns)
            .collect::<Option<Vec<_>>>()
            .unwrap_or_default();
        missing_column(&self.plan, columns.concat()).map_or(Ok(()), |why| Err(Stop(why).into()))
    }

    /// What only the whole input can show. It comes before the last rows.
    fn check_all(&mut self) -> Result<()> {
        if self.signals.received().is_some() {
            return Ok(());
        }
        let inputs = self
            .inputs
            .feeds
            .iter()
            .map(|it| (it.source.name(), it.reader.tally(), it.reader.dialect()));
        self.report
            .check_all(&self.stream, inputs, self.checkpoints.is_some())
    }

    /// Everything that need not be looked at for each event.
    fn between_blocks<T: Tool>(&mut self, tool: &mut T) -> Result<()> {
        if self.signals.received().is_some() {
            self.inputs.stop(self.flushes);
        }
        if !self.has_checked_columns {
            self.check_columns()?;
        }
        let context = self.args.context(&self.plan);
        self.inputs
            .watch(&mut self.stream, context, &self.report.console)?;
        self.stream.set_now((self.clock)());
        for input in self.inputs.due_for_a_look() {
            self.refill(input)?;
        }
        self.inputs.looked();
        if self.signals.received().is_none() {
            self.inputs.follow_clock(&mut self.stream);
        }
        tool.write(&mut self.stream, &mut self.outputs)?;
        let (now, report) = (Instant::now(), &mut self.report);
        report.now_and_then(&mut self.stream, now);
        if self.inputs.is_live() {
            self.outputs.flush()?;
            self.outputs
                .preview(now, self.stream.watermark(), || report.status(&self.stream))?;
            if now - self.started >= LIVE_AFTER {
                if T::WAITS_FOR_WATERMARK && std::mem::take(&mut self.lacks_max_delay) {
                    let size = if self.plan.has_totals {
                        "--size and "
                    } else {
                        ""
                    };
                    report.console.warn(format_args!(
                        "the input is still open, and nothing is written until it ends; \
                         give {size}--max-delay to get output as it goes"
                    ));
                }
                if self.args.is_live
                    && (report.slips.has_full_sample() || self.stream.counters().rows_written > 0)
                {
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
            checkpoints.save(stream, &mut self.inputs, outputs, Stage::Midway)?;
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
            if signal.is_some() || self.args.max_lag.is_some() {
                self.stream.cut_short();
            }
            tool.flush(&mut self.stream, &mut self.outputs, &self.inputs.names())?;
            if signal.is_none() && !self.stream.counters().are_all_rejected() {
                tool.complete(&mut self.outputs)?;
            }
        }
        self.save(stage)?;
        Ok(signal)
    }

    /// Returns once the save is on disk.
    fn save(&mut self, stage: Stage) -> Result<()> {
        let Some(checkpoints) = &mut self.checkpoints else {
            return Ok(());
        };
        checkpoints.save(&mut self.stream, &mut self.inputs, &mut self.outputs, stage)?;
        checkpoints.wait()
    }
}
