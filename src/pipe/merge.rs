//! `highwater merge`: partials in any order, rows out.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use highwater::Window;

use super::args::OutputArgs;
use super::outputs::Outputs;
use super::partial::PartialLine;
use crate::diagnostics::OrUsage;
use crate::diagnostics::console::Console;
use crate::diagnostics::warnings::Warnings;
use crate::plan::Plan;
use crate::plan::options::Options;
use crate::plan::settings::{Settings, as_flags};
use crate::render::{Format, Target};
use crate::source::open::{Missing, Named};
use crate::stream::Stream;

#[derive(Args, Debug)]
pub struct MergeArgs {
    /// Files of partials [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Write the rows here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Write rows as lines of JSON, a table, CSV, or a chart of one column over time [default:
    /// jsonl]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// The column that a chart draws [default: the first aggregate]
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,

    /// Say nothing but errors
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(args: MergeArgs) -> Result<()> {
    if args.by.is_some() && args.format != Some(Format::Chart) {
        return Err(anyhow!("--by needs --format chart")).or_usage();
    }
    let console = Console::new(args.quiet);
    let inputs = Named::open(&args.files, false, Missing::Refuse, None, &console)?;
    let output = OutputArgs {
        output: args.output,
        ..OutputArgs::default()
    };
    output.refuse_same_file(&inputs, &[])?;

    let mut merger = None;
    for (name, text) in inputs.into_texts() {
        let unreadable = || format!("cannot read {name}");
        let reader = BufReader::with_capacity(1 << 16, text.with_context(unreadable)?);
        for (line, number) in reader.split(b'\n').zip(1u64..) {
            let line = line.with_context(unreadable)?;
            if !line.trim_ascii().is_empty() {
                add(&mut merger, &line, args.by.as_deref())
                    .with_context(|| format!("{name}:{number}"))?;
            }
        }
    }

    let mut stream = match merger {
        Some(Merger { stream, .. }) => stream,
        None => Stream::new(Plan::new(Options::default())?, 0),
    };
    args.format
        .unwrap_or_default()
        .check(stream.plan())
        .or_usage()?;
    let mut outputs = Outputs::open(
        &output,
        stream.plan(),
        output.format(args.format, &console),
        Target::default(),
        |_| 0,
    )?;
    stream.flush();
    outputs.write_rows(&mut stream)?;
    console.warn_all(Warnings::new(stream.plan()).about_rows(&stream));
    outputs.close(&stream, false)
}

/// A stream with the options of the first partial, and those as it spelled them.
struct Merger {
    stream: Stream,
    first: String,
}

fn add(merger: &mut Option<Merger>, line: &[u8], by: Option<&str>) -> Result<()> {
    let PartialLine {
        options,
        window: (start, end),
        key,
        totals,
    } = PartialLine::parse(line)?;
    let options = options.get();
    let settings = || serde_json::from_str::<Settings>(options);
    let Merger { stream, first } = match merger {
        Some(merger) => merger,
        None => {
            let mut job = Options::from_settings(&settings()?)?;
            job.rows.by = by.map(String::from);
            merger.insert(Merger {
                stream: Stream::new(Plan::for_rows(job)?, usize::MAX),
                first: options.into(),
            })
        }
    };
    ensure!(
        options == first,
        "this partial was made with the options {}, and those before it with {}; merge each job's apart",
        as_flags(&settings()?),
        as_flags(&serde_json::from_str(first)?)
    );
    let Plan { windows, zone, .. } = stream.plan();
    let slice = windows.recut(Window { start, end }, *zone);
    stream.merge(&key, slice, totals)
}
