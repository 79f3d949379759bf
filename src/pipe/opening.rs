//! Opens a run: its inputs, its state and its outputs.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::args::{InputArgs, OutputArgs, Role};
use super::follow::{self, Followers};
use super::input::Inputs;
use super::input::feed::Opened;
use super::input::start::Start;
use super::outputs::Outputs;
use super::report::Report;
use super::resume::files::Files;
use super::resume::{Checkpoints, Resume, StateArgs};
use super::run::Run;
use super::signals::Signals;
use crate::diagnostics::OrUsage;
use crate::diagnostics::console::Console;
use crate::plan::Plan;
use crate::render::{Format, Target};
use crate::stream::Stream;

const PROGRESS_AFTER: Duration = Duration::from_millis(300);

impl Run {
    /// For the tools that have neither tables nor a state.
    pub fn plain(plan: Plan, input: &InputArgs, output: &OutputArgs) -> Result<Self> {
        Self::open(plan, input, output, Format::Jsonl, &StateArgs::default())
    }

    /// Nothing is written until every check has passed.
    pub fn open(
        plan: Plan,
        input: &InputArgs,
        output: &OutputArgs,
        format: Format,
        state: &StateArgs,
    ) -> Result<Self> {
        input.decode.check().or_usage()?;
        let console = Console::new(output.quiet);
        let (followed, paths) = follow::split(input);
        let opened = match (&followed[..], &paths[..]) {
            ([_, ..], []) => Vec::new(),
            _ => state.open_inputs(&paths, input.encoding(), &console)?,
        };
        output.refuse_same_file(&opened, &followed, &state.files())?;
        let mut stream = Stream::new(plan, input.limits.max_open);
        let open = |dir| Resume::open(dir, &mut stream, input, output, format, &console);
        let mut resume = state.dir.as_deref().map(open).transpose()?;
        let mut without_a_state = Files::default();
        let known = resume
            .as_mut()
            .map_or(&mut without_a_state, |resume| &mut resume.files);
        let mut followers = Followers::open(&followed, known, input, &stream, &console)?;
        let starts = match &mut resume {
            Some(resume) => resume
                .files
                .recognise(opened, &stream, state.flush, &console)?,
            None => {
                opened.iter().try_for_each(Opened::check_start)?;
                Start::all_fresh(opened, &stream, &console)
            }
        };
        let kept = |role| resume.as_ref().map_or(0, |resume| resume.length_of(role));
        let target = Target {
            is_live: resume.is_some()
                || !followed.is_empty()
                || starts.iter().any(|start| start.opened.is_live()),
            is_resumed: resume.is_some(),
            widths: resume
                .as_ref()
                .map_or(Vec::new(), |resume| resume.table_widths(output)),
            ..Target::default()
        };
        let mut outputs = Outputs::open(output, stream.plan(), format, target, kept)?;
        outputs.writer.may_use_a_thread = input.threads() > 1;
        for role in [Role::Late, Role::Rejects] {
            outputs.takes_lines_of(role, input)?;
        }

        let signals = Signals::listen()?;
        let flushes = state.dir.is_none() || state.flush;
        let followed = followers.enlist(starts.len());
        let inputs = Inputs::start(starts, followed, input, flushes, &signals.stop, &mut stream)?;
        let checkpoints = resume
            .map(|resume| resume.into_checkpoints(output))
            .transpose()?;
        let mut report = Report::new(console, &stream, input, output);
        report.follows_a_flush = checkpoints
            .as_ref()
            .is_some_and(Checkpoints::follows_a_flush);
        Ok(Self {
            args: input.clone(),
            checkpoints,
            report,
            lacks_max_delay: stream.plan().options.time.max_delay.is_none(),
            started: Instant::now(),
            next_progress: Instant::now() + PROGRESS_AFTER,
            stream,
            inputs,
            followers,
            outputs,
            signals,
            flushes,
        })
    }
}
