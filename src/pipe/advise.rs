//! `highwater advise`: how many events each max delay would lose, from one pass.
//!
//! A max delay only shifts the watermark; it changes neither the order of reading nor which times
//! are trusted. So one run with no delay tells, for each event, the least delay that keeps it.

use std::fmt::Write;
use std::ops::Range;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use highwater::Origin;

use crate::decode::reader::Events;
use crate::diagnostics::OrUsage;
use crate::plan::Plan;
use crate::plan::options::{Options, RowOptions};
use crate::run::Run;
use crate::run::args::{InputArgs, OutputArgs};
use crate::run::turn::Tool;
use crate::stream::{Fate, Refusal, Stream, Taken};
use crate::text::{counted, printable};
use crate::time::{Clock, Delay, Duration, Time};
use crate::write::Outputs;

const BAR_WIDTH: u64 = 40;
const LINES_NAMED: usize = 3;

/// `advise` accepts all options of `window`, so that a user need only change one word of the
/// command.
#[derive(Args, Debug)]
#[command(mut_args = hide_if_unused)]
#[command(about = None, long_about = None)]
pub struct AdviseArgs {
    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    input: InputArgs,

    /// Write the advice as one JSON object
    #[arg(long, help_heading = "Output")]
    json: bool,

    /// Pass over what cannot be read, instead of stopping
    #[arg(long, help_heading = "Output")]
    lenient: bool,

    /// Say nothing but the advice and errors
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,
}

fn hide_if_unused(arg: clap::Arg) -> clap::Arg {
    let is_unused = [
        "max_delay",
        "agg",
        "column",
        "gap",
        "idle",
        "max_lag",
        "follow",
        "dedup",
        "fill",
        "fill_for",
        "having",
        "top",
        "by",
    ]
    .contains(&arg.get_id().as_str());
    if is_unused { arg.hide(true) } else { arg }
}

impl AdviseArgs {
    fn plan(&self) -> Result<Plan> {
        ensure!(
            self.options.gap.is_none(),
            "advise takes no --gap: which sessions merge depends on the delay. Without it, the \
             advice is on the safe side for sessions"
        );
        ensure!(
            self.input.idle.is_none() && self.input.max_lag.is_none(),
            "advise takes no --idle or --max-lag: its counts depend on the data alone"
        );
        ensure!(
            !self.input.follow,
            "advise takes no --follow: its advice comes at the end of input"
        );
        let mut options = Options {
            agg: Vec::new(),
            column: Vec::new(),
            dedup: Vec::new(),
            rows: RowOptions::default(),
            ..self.options.clone()
        };
        options.time.max_delay = Some(Delay::NONE);
        Plan::new(options, self.input.limits)
    }
}

pub fn run(mut args: AdviseArgs, clock: Clock) -> Result<ExitCode> {
    args.options.filter.look_back_from(clock());
    args.options.filter.lookups = args.input.read_lookups()?;
    let output = OutputArgs {
        quiet: args.quiet,
        lenient: args.lenient,
        ..OutputArgs::default()
    };
    let run = Run::plain::<Adviser>(args.plan().or_usage()?, &args.input, &output, clock)?;
    let delays: Vec<_> = Duration::round_values().collect();
    let kept_from = vec![0; delays.len()];
    let first_events = vec![Vec::new(); run.stream.inputs().len()];
    run.drive(Adviser {
        json: args.json,
        delays,
        kept_from,
        out_of_order: 0,
        lags: Greatest::default(),
        leads: Greatest::default(),
        first_events,
    })
}

/// The few events with the greatest of some distance, and their inputs and lines.
#[derive(Default)]
struct Greatest(Vec<(Duration, usize, u64)>);

impl Greatest {
    fn offer(&mut self, distance: Duration, input: usize, line: u64) {
        if distance
            > self
                .0
                .get(LINES_NAMED - 1)
                .map_or(Duration(0), |least| least.0)
        {
            let place = self.0.partition_point(|other| other.0 >= distance);
            self.0.insert(place, (distance, input, line));
            self.0.truncate(LINES_NAMED);
        }
    }

    fn describe(&self, text: &mut String, mut label: &str, names: &[String]) -> std::fmt::Result {
        self.0.iter().try_for_each(|(by, input, line)| {
            let (label, name) = (std::mem::take(&mut label), printable(&names[*input]));
            writeln!(text, "{label:16} {name}:{line} by {by}")
        })
    }
}

struct Adviser {
    json: bool,
    delays: Vec<Duration>,
    /// For each delay, how many events it keeps that the next shorter delay loses.
    kept_from: Vec<u64>,
    out_of_order: u64,
    lags: Greatest,
    leads: Greatest,
    /// The lines and times of each input's first three events.
    first_events: Vec<Vec<(u64, i64)>>,
}

impl Tool for Adviser {
    const WAITS_FOR_WATERMARK: bool = false;

    fn take(
        &mut self,
        stream: &mut Stream,
        events: &Events,
        run: Range<usize>,
        input: usize,
    ) -> Taken {
        for (at, count) in run.clone().zip(1..) {
            if let Err(refusal) = self.judge(stream, events, at, input) {
                return Taken::up_to(count, Err(refusal));
            }
        }
        Taken::all(run.len())
    }

    fn write(&mut self, _: &mut Stream, _: &mut Outputs) -> Result<()> {
        Ok(())
    }

    fn flush(
        &mut self,
        stream: &mut Stream,
        outputs: &mut Outputs,
        names: &[String],
    ) -> Result<()> {
        let events = stream.counters().accepted;
        if stream.counters().are_all_rejected() {
            return Ok(());
        }
        let text = if self.json {
            self.to_json(events)
        } else {
            self.chart(events, stream.plan(), names)?
        };
        outputs.rows()?.write_line(text.as_bytes())
    }
}

impl Adviser {
    fn judge(
        &mut self,
        stream: &mut Stream,
        events: &Events,
        at: usize,
        input: usize,
    ) -> Result<(), Refusal> {
        let (time, line) = (events.batch.times[at], events.line(at));
        let input_newest = stream.inputs()[input].max_timestamp_seen();
        let verdict = stream.observe(events.batch.event(at), Origin::Input(input))?;
        let watermark = verdict.watermark.time();
        // Whether an event is late depends on the delay, which is yet to be chosen.
        stream.count(if verdict.fate == Fate::Filtered {
            Fate::Filtered
        } else {
            Fate::Accepted
        });

        let plan = stream.plan();
        let newest = if plan.options.per_key {
            watermark
        } else {
            self.judge_first_event(input, line, time);
            input_newest
        };
        if let Some(newest) = newest {
            self.leads.offer(Duration(time - newest), input, line);
        }
        if let Some(watermark) = watermark.filter(|_| verdict.fate == Fate::Late) {
            self.out_of_order += 1;
            self.lags.offer(Duration(watermark - time), input, line);
            let deadline = plan.deadline(Time(time), verdict.window).0;
            self.kept_from[self
                .delays
                .partition_point(|delay| watermark - delay.0 >= deadline)] += 1;
        }
        Ok(())
    }

    /// Checks whether an input's first event is far ahead of those after it. If two events are far
    /// apart either may be the wrong one, so the third decides.
    fn judge_first_event(&mut self, input: usize, line: u64, time: i64) {
        let seen = &mut self.first_events[input];
        if let [(first_line, first), (_, second)] = seen[..] {
            self.leads
                .offer(Duration(first - second.max(time)), input, first_line);
        }
        if seen.len() < 3 {
            seen.push((line, time));
        }
    }

    /// Each delay with the events that it loses, up to the first that loses none.
    fn losses(&self) -> Vec<(Duration, u64)> {
        let enough = self
            .kept_from
            .iter()
            .rposition(|count| *count > 0)
            .unwrap_or(0);
        (0..=enough)
            .map(|at| (self.delays[at], self.kept_from[at + 1..].iter().sum()))
            .collect()
    }

    fn max_lag(&self) -> Duration {
        self.lags.0.first().map_or(Duration(0), |(lag, ..)| *lag)
    }

    fn to_json(&self, events: u64) -> String {
        let one = |(delay, late)| format!("{{\"max_delay\":\"{delay}\",\"late\":{late}}}");
        let delays: Vec<_> = self.losses().into_iter().map(one).collect();
        format!(
            "{{\"events\":{events},\"out_of_order\":{},\"max_lag_ms\":{},\"delays\":[{}]}}",
            self.out_of_order,
            self.max_lag().ticks().div_ceil(1000),
            delays.join(",")
        )
    }

    fn chart(&self, events: u64, plan: &Plan, names: &[String]) -> Result<String> {
        let share = |count: u64| match 100.0 * count as f64 / events.max(1) as f64 {
            percent if count > 0 && percent < 0.05 => "<0.1%".into(),
            percent => format!("{percent:.1}%"),
        };
        let mut text = format!("{}, ", counted(events, "event"));
        match self.out_of_order {
            0 => writeln!(text, "all in order")?,
            count => writeln!(
                text,
                "{count} ({}) out of order, by up to {}",
                share(count),
                self.max_lag()
            )?,
        }

        let mut losses = self.losses();
        losses.dedup_by_key(|(_, late)| *late);
        let (most, (enough, _)) = (losses[0].1, losses[losses.len() - 1]);
        let width = most.to_string().len().max(4);
        let what = plan.options.size.map_or("lost by sort".into(), |size| {
            format!("lost by windows of {size}")
        });
        writeln!(text, "\nmax delay  {:>width$}  {what}", "late")?;
        for (delay, late) in losses {
            let bar = match late {
                0 => "loses none".into(),
                _ => "█".repeat((late * BAR_WIDTH).div_ceil(most) as usize),
            };
            writeln!(
                text,
                "{delay:>9}  {late:>width$}  {:>6}  {bar}",
                share(late)
            )?;
        }

        text.push('\n');
        self.lags.describe(&mut text, "Furthest behind:", names)?;
        if self.out_of_order > 0 {
            self.leads.describe(&mut text, "Furthest ahead:", names)?;
        }
        write!(text, "To lose none:    --max-delay {enough}")?;
        if enough.0 > 24 * 60 * Duration::MINUTE.0 {
            text += ", or --max-jump if a time far ahead is wrong";
        }
        Ok(text)
    }
}
