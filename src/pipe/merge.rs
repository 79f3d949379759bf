//! `highwater merge`: partials in any order, rows out.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use highwater::Window;

use super::partial::{Mark, PartialLine};
use crate::diagnostics::OrUsage;
use crate::diagnostics::console::Console;
use crate::plan::Plan;
use crate::plan::options::{Limits, Options};
use crate::plan::settings::{Settings, as_flags, quote_fields_with_keywords};
use crate::pool::Pool;
use crate::render::{Format, Target};
use crate::run::args::OutputArgs;
use crate::source::open::{Missing, Named};
use crate::stream::Stream;
use crate::time::Time;
use crate::write::Outputs;
use crate::write::overwrite;

#[derive(Args, Debug)]
pub struct MergeArgs {
    /// Files of partials [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Write the rows here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Write rows as lines of JSON, a table, CSV, or a chart of one column over time [default:
    /// csv for an --output that is named so, else jsonl]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// The column that a chart draws [default: the first aggregate]
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,

    /// Write null for a value that a row needs and cannot have, instead of stopping
    #[arg(long)]
    lenient: bool,

    /// Say nothing but errors
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(args: MergeArgs) -> Result<()> {
    if args.by.is_some() && args.format != Some(Format::Chart) {
        return Err(anyhow!("--by needs --format chart")).or_usage();
    }
    let console = Console::new(args.quiet);
    let inputs = Named::open(&args.files, false, Missing::Refuse, None, None, &console)?;
    let output = OutputArgs {
        output: args.output,
        ..OutputArgs::default()
    };
    overwrite::refuse(&output, &inputs, &[], &[])?;
    let format = output.format(args.format)?;

    let (mut merger, mut runs) = (None, Runs::default());
    if let Some(name) = inputs.named_twice() {
        bail!("{name} is named twice, so its events would count twice; name it once");
    }
    for (name, text) in inputs.into_texts(None) {
        let unreadable = || format!("cannot read {name}");
        let reader = BufReader::with_capacity(1 << 16, text.with_context(unreadable)?);
        for (line, number) in reader.split(b'\n').zip(1u64..) {
            let line = line.with_context(unreadable)?;
            if !line.trim_ascii().is_empty() {
                let mark = add(&mut merger, &line, args.by.as_deref());
                mark.and_then(|mark| mark.map_or(Ok(()), |mark| runs.note(mark, &name)))
                    .with_context(|| format!("{name}:{number}"))?;
            }
        }
    }
    runs.check_all_whole()?;

    let mut stream = match merger {
        Some(Merger { stream, .. }) => stream,
        None => Stream::new(Plan::new(Options::default(), Limits::default())?),
    };
    format.check(stream.plan()).or_usage()?;
    let mut outputs = Outputs::open(
        &output,
        stream.plan(),
        format,
        Target::default(),
        Pool::new(1)?,
        |_| None,
    )?;
    outputs.stops_at_unreadable = !args.lenient;
    outputs.write_all_rows(&mut stream)?;
    console.warn_all(stream.remarks().take_notices());
    outputs.close(&stream, false, false)
}

/// The marks of the runs that have made the partials.
#[derive(Default)]
struct Runs {
    /// For each input, its first marks less its last ones. Lines may have been dealt out anew, so
    /// only the sum must be 0.
    open: HashMap<String, i64>,
    /// The input in which each digest was found.
    digests: HashMap<String, String>,
}

impl Runs {
    fn note(&mut self, mark: Mark, input: &str) -> Result<()> {
        *self.open.entry(input.into()).or_default() += if let Mark::First = mark { 1 } else { -1 };
        if let Mark::Last {
            events: 1..,
            digest,
            ..
        } = mark
            && let Some(other) = self.digests.insert(digest, input.into())
        {
            bail!(
                "these partials are of the same events as some in {other}; give each run's only once"
            );
        }
        Ok(())
    }

    fn check_all_whole(&self) -> Result<()> {
        let open = self.open.values().sum::<i64>().signum();
        let blamed = self
            .open
            .iter()
            .filter(|(_, count)| open != 0 && count.signum() == open);
        match blamed.map(|(input, _)| input).min() {
            Some(input) if open > 0 => {
                bail!("{input} is cut short, or its run did not finish; make it again")
            }
            Some(input) => bail!("{input} lacks the first line of its run; make it again"),
            None => Ok(()),
        }
    }
}

/// A stream with the options of the first partial.
struct Merger {
    stream: Stream,
    settings: Settings,
    /// The version and the options of the last line, as it spelled them.
    last: (u32, String),
}

/// Returns the line's mark, if it is one.
fn add(merger: &mut Option<Merger>, line: &[u8], by: Option<&str>) -> Result<Option<Mark>> {
    let PartialLine {
        version,
        options,
        mark,
        window,
        key,
        totals,
    } = PartialLine::parse(line)?;
    let stream = match merger {
        Some(Merger { stream, last, .. }) if (last.0, &*last.1) == (version, options.get()) => {
            stream
        }
        _ => {
            let mut settings: Settings = serde_json::from_str(options.get())?;
            if version == 1 {
                quote_fields_with_keywords(&mut settings);
            }
            let stream = match merger.take() {
                Some(earlier) if earlier.settings == settings => earlier.stream,
                Some(earlier) => bail!(
                    "this partial was made with the options {}, and those before it with {}; merge each job's apart",
                    as_flags(&settings),
                    as_flags(&earlier.settings)
                ),
                None => {
                    let mut job = Options::from_settings(&settings)?;
                    job.rows.by = by.map(String::from);
                    Stream::new(Plan::for_rows(
                        job,
                        Limits {
                            max_open: usize::MAX,
                            ..Limits::default()
                        },
                    )?)
                }
            };
            let last = (version, options.get().into());
            &mut merger
                .insert(Merger {
                    stream,
                    settings,
                    last,
                })
                .stream
        }
    };
    let (Some((start, end)), Some(key), Some(totals)) = (window, key, totals) else {
        if let Some(Mark::Last {
            newest: Some(time), ..
        }) = mark
        {
            stream.note_event(Time(time));
        }
        return mark.context("the line is damaged").map(Some);
    };
    let Plan { windows, zone, .. } = stream.plan();
    let slice = windows.recut(Window { start, end }, *zone);
    stream.merge(&key, slice, totals).map(|()| None)
}
