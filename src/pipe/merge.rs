//! `highwater merge`: partials in any order, rows out.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use highwater::{Accumulator, Window};

use super::args::{Format, OutputArgs};
use super::input::feed;
use super::outputs::Outputs;
use super::partial::Line;
use super::table::Table;
use crate::io::console::Console;
use crate::io::warnings::Warnings;
use crate::stream::Stream;
use crate::stream::options::{Options, Settings, as_flags};
use crate::stream::plan::Plan;
use crate::time::Time;

#[derive(Args, Debug)]
pub struct MergeArgs {
    /// Files of partials [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Write the rows here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// A JSON object a line, or aligned columns for reading
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Say nothing but errors
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(args: MergeArgs) -> Result<()> {
    let inputs = feed::open_all(&args.files)?;
    let output = OutputArgs {
        output: args.output,
        ..OutputArgs::default()
    };
    output.check_distinct(&inputs, &[])?;

    let mut merger = None;
    for input in inputs {
        let name = input.name.clone();
        let unreadable = || format!("cannot read {name}");
        let reader =
            BufReader::with_capacity(1 << 16, input.into_reader().with_context(unreadable)?);
        for (line, number) in reader.split(b'\n').zip(1u64..) {
            let line = line.with_context(unreadable)?;
            if !line.trim_ascii().is_empty() {
                add(&mut merger, &line).with_context(|| format!("{name}:{number}"))?;
            }
        }
    }

    let mut outputs = Outputs::open(&output, |_| 0)?;
    let Some(Merger { mut stream, .. }) = merger else {
        return Ok(());
    };
    if args.format == Format::Table {
        outputs.table = Some(Table::new(&stream.plan, false, &outputs.rows));
    }
    stream.manager.flush();
    outputs.write_rows(&mut stream)?;
    Warnings::new(&stream.plan).check_rows(&Console::new(args.quiet), &stream.rows);
    outputs.close(&stream, false)
}

/// A stream with the options of the first partial, and those as it spelled them.
struct Merger {
    stream: Stream,
    options: String,
}

fn add(merger: &mut Option<Merger>, line: &[u8]) -> Result<()> {
    let Line {
        options,
        window: (start, end),
        key,
        totals,
    } = Line::parse(line)?;
    let settings = || serde_json::from_str::<Settings>(options.get());
    let Merger {
        stream,
        options: first,
    } = match merger {
        Some(merger) => merger,
        None => {
            let plan = Plan::new(Options::from_settings(&settings()?)?)?;
            merger.insert(Merger {
                stream: Stream::new(plan, usize::MAX),
                options: options.get().into(),
            })
        }
    };
    ensure!(
        options.get() == first,
        "this partial was made with the options `{}`, and those before it with `{}`; merge each job's apart",
        as_flags(&settings()?),
        as_flags(&stream.plan.options.to_settings())
    );

    let plan = &stream.plan;
    let fits = plan.windows.is_some()
        && [start, end]
            .iter()
            .all(|time| plan.range.contains(&Time(*time)))
        && key.texts().len() == plan.keys.len()
        && plan.aggregates.made(&totals);
    ensure!(fits, "the line is damaged: it does not fit its own options");
    stream
        .manager
        .insert_window(&key, Window { start, end }, |held| held.absorb(totals))
        .context("the line does not fit its own options")?;
    Ok(())
}
