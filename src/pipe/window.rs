//! `highwater window`: events in, a row for each window and key out.

use std::ops::Range;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::partial;
use crate::decode::options::Format as InputFormat;
use crate::decode::reader::Events;
use crate::diagnostics::OrUsage;
use crate::io::identity::is_standard;
use crate::plan::Plan;
use crate::plan::options::Options;
use crate::render::Format;
use crate::run::Run;
use crate::run::args::{InputArgs, OutputArgs};
use crate::run::resume::StateArgs;
use crate::run::turn::Tool;
use crate::stream::{Stream, Taken};
use crate::time::Clock;
use crate::write::Outputs;

#[derive(Args, Debug)]
pub struct WindowArgs {
    #[command(flatten)]
    options: Options,

    /// Write rows as lines of JSON, a table, CSV, or a chart of one column over time [default:
    /// csv for an --output that is named so, else jsonl]
    #[arg(long, value_enum, help_heading = "Output")]
    format: Option<Format>,

    #[command(flatten)]
    output: OutputArgs,

    /// Write partial results for `highwater merge` instead of rows
    #[arg(long, help_heading = "Output", conflicts_with_all = ["state", "follow", "max_lag"])]
    partial: bool,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    state: StateArgs,
}

impl WindowArgs {
    fn plan(&self, clock: Clock) -> Result<Plan> {
        let mut options = self.options.clone();
        if self.state.dir.is_none() && !self.partial {
            options.filter.look_back_from(clock());
        }
        if self.input.decode.input == Some(InputFormat::W3c) && !options.column.is_empty() {
            // Its times are in UTC, also for an `epoch()` in a row.
            options.time.input_tz.get_or_insert_default();
        }
        let plan = Plan::for_rows(options, self.input.limits)?;
        self.format.unwrap_or_default().check(&plan)?;
        ensure!(
            self.state.dir.is_none()
                || plan.has_totals
                || plan.options.time.max_delay.is_some()
                || self.input.max_lag.is_some(),
            "--state needs --max-delay: without it no row would come"
        );
        ensure!(
            !self.partial || self.format.unwrap_or_default() == Format::Jsonl,
            "--partial writes no rows; give --format to merge"
        );
        let rows = &plan.options.rows;
        ensure!(
            rows.by.is_none()
                || rows.top.is_some()
                || self.format == Some(Format::Chart)
                || self.partial,
            "--by needs --top or --format chart"
        );
        ensure!(
            rows.top.is_none() || !plan.keys.is_empty(),
            "--top ranks the keys within each window, so it needs --key; --format chart shows the peak over time"
        );
        let adds_to_a_file = self.state.dir.is_some()
            && self
                .output
                .output
                .as_deref()
                .is_some_and(|path| !is_standard(path));
        ensure!(
            !(adds_to_a_file && self.format == Some(Format::Chart)),
            "--state adds to --output, and a chart cannot be added to; leave one of them out, or give another --format"
        );
        Ok(plan)
    }
}

pub fn run(mut args: WindowArgs, clock: Clock) -> Result<ExitCode> {
    args.options.filter.lookups = args.input.read_lookups()?;
    let plan = args.plan(clock).or_usage()?;
    if args.partial {
        return partial::run(plan, &args.input, &args.output, clock);
    }
    Run::open::<Rows>(
        plan,
        &args.input,
        &args.output,
        args.format,
        &args.state,
        clock,
    )?
    .drive(Rows)
}

struct Rows;

impl Tool for Rows {
    fn take(
        &mut self,
        stream: &mut Stream,
        events: &Events,
        run: Range<usize>,
        input: usize,
    ) -> Taken {
        stream.add_run(events.batch, run, input)
    }

    fn write(&mut self, stream: &mut Stream, outputs: &mut Outputs) -> Result<()> {
        outputs.write_rows(stream)
    }

    fn flush(&mut self, stream: &mut Stream, outputs: &mut Outputs, _: &[String]) -> Result<()> {
        outputs.write_all_rows(stream)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use clap::Parser;

    use crate::cli::{Cli, Command};
    use crate::time::Time;

    #[test]
    fn the_clock_closes_a_window_exactly_at_its_end_plus_the_lag() {
        let dir = tempfile::tempdir().unwrap();
        let [log, state, rows] =
            ["log", "state", "rows"].map(|name| dir.path().join(name).display().to_string());
        fs::write(&log, "{\"ts\":1700000000}\n").unwrap();
        let rows_at = |clock| {
            let job = "highwater window --size 10s --max-lag 5s --state".split(' ');
            let Some(Command::Window(args)) =
                Cli::parse_from(job.chain([&*state, "-o", &rows, &log])).command
            else {
                unreachable!()
            };
            super::run(args, clock).unwrap();
            fs::read_to_string(&rows).unwrap().lines().count()
        };
        assert_eq!(rows_at(|| Time(1_700_000_014_999_999)), 0);
        assert_eq!(rows_at(|| Time(1_700_000_015_000_000)), 1);
    }
}
