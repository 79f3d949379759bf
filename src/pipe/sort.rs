//! `highwater sort`: holds each event until the watermark has passed it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use highwater::{Origin, Watermark};

use crate::decode::reader::Events;
use crate::diagnostics::OrUsage;
use crate::plan::Plan;
use crate::plan::options::{FilterOptions, Options, TimeOptions};
use crate::run::Run;
use crate::run::args::{InputArgs, OutputArgs, Role};
use crate::run::turn::Tool;
use crate::stream::{Fate, Refusal, Stream, Taken, Verdict};
use crate::time::{Clock, Time};
use crate::write::Outputs;

#[derive(Args, Debug)]
pub struct SortArgs {
    #[command(flatten)]
    filter: FilterOptions,

    #[command(flatten)]
    time: TimeOptions,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(mut args: SortArgs, clock: Clock) -> Result<ExitCode> {
    args.filter.look_back_from(clock());
    args.filter.lookups = args.input.read_lookups()?;
    args.input.decode.keeps_all_lines = true;
    let plan = Plan::new(
        Options {
            filter: args.filter,
            time: args.time,
            ..Options::default()
        },
        args.input.limits,
    )
    .or_usage()?;
    let mut run = Run::plain::<Sorter>(plan, &args.input, &args.output, clock)?;
    run.outputs.takes_lines_of(Role::Output, &args.input)?;
    run.drive(Sorter::default())
}

/// An event's time, its number in order of arrival, and its text.
type Held = (Time, u64, Vec<u8>);

/// A larger buffer is not used again, or each would grow to the size of the longest line.
const LARGEST_SPARE: usize = 512;

#[derive(Default)]
struct Sorter {
    held: BinaryHeap<Reverse<Held>>,
    /// The buffers of events that have been written, so that a new event need not allocate.
    spare: Vec<Vec<u8>>,
}

impl Sorter {
    fn hold(
        &mut self,
        stream: &mut Stream,
        events: &Events,
        at: usize,
        input: usize,
    ) -> Result<Verdict, Refusal> {
        let (event, limit) = (events.batch.event(at), stream.plan().limits.max_open);
        let verdict = stream.observe(event, Origin::Input(input))?;
        if verdict.fate == Fate::Accepted {
            if self.held.len() >= limit && !self.has_one_before(stream.watermark()) {
                return Err(Refusal::Full {
                    what: "events held",
                    limit,
                });
            }
            let mut text = self.spare.pop().unwrap_or_default();
            text.clear();
            text.reserve_exact(events.text(at).len());
            text.extend_from_slice(events.text(at));
            self.held.push(Reverse((
                event.time(),
                events.batch.rank(stream.counters().read),
                text,
            )));
        }
        stream.count(verdict.fate);
        Ok(verdict)
    }

    fn has_one_before(&self, watermark: Watermark) -> bool {
        self.held
            .peek()
            .is_some_and(|Reverse((time, ..))| watermark.is_ahead_of(time.0))
    }
}

impl Tool for Sorter {
    const WRITES_EVENTS: bool = true;

    fn take(
        &mut self,
        stream: &mut Stream,
        events: &Events,
        run: Range<usize>,
        input: usize,
    ) -> Taken {
        for (at, count) in run.clone().zip(1..) {
            let verdict = self.hold(stream, events, at, input);
            // At the limit, what is ready must be written before the next event is judged.
            if !verdict.is_ok_and(|it| it.fate != Fate::Late)
                || self.held.len() >= stream.plan().limits.max_open
            {
                return Taken::up_to(count, verdict);
            }
        }
        Taken::all(run.len())
    }

    fn write(&mut self, stream: &mut Stream, outputs: &mut Outputs) -> Result<()> {
        while self.has_one_before(stream.watermark())
            && let Some(Reverse((.., text))) = self.held.pop()
        {
            stream.count_written(1);
            outputs.rows()?.write_line(&text)?;
            if text.capacity() <= LARGEST_SPARE {
                self.spare.push(text);
            }
        }
        Ok(())
    }

    fn flush(&mut self, stream: &mut Stream, outputs: &mut Outputs, _: &[String]) -> Result<()> {
        // Sorting is several times faster than emptying a large heap. The run is about to end, and
        // freeing each line would take a quarter of its time.
        let held = std::mem::take(&mut self.held).into_vec().leak();
        held.sort_unstable_by_key(|Reverse((time, arrival, _))| (*time, *arrival));
        stream.count_written(held.len() as u64);
        held.iter()
            .try_for_each(|Reverse((.., text))| outputs.rows()?.write_line(text))
    }
}
