//! `highwater window --partial`, and the lines that it writes for `merge`.
//!
//! A partial is the totals of one key in one tumbling window, slice or session, as far as one
//! process has seen them. Any number of them can be merged, so one may be written at any time.
//!
//! A run's first and last lines are marks, by which `merge` knows that it has the run whole and
//! only once. They share one route, so that one `merge` gets them all.

use std::io::Write;
use std::ops::Range;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use highwater::Window;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::decode::reader::Events;
use crate::diagnostics::OrUsage;
use crate::expression::InputPart;
use crate::io::output::Output;
use crate::plan::Plan;
use crate::run::Run;
use crate::run::args::{InputArgs, OutputArgs};
use crate::run::turn::Tool;
use crate::stream::row::Row;
use crate::stream::totals::Totals;
use crate::stream::{Refusal, Stream, Taken};
use crate::time::Clock;
use crate::value::key::Key;
use crate::write::Outputs;

const VERSION: u32 = 2;
const ROUTE_OF_MARKS: u64 = 0;
const CHECKSUM_NAME: &str = ",\"crc32\":";
/// Holding more would cost memory on a cluster's workers and save little.
const MOST_HELD: usize = 250_000;

pub fn run(plan: Plan, input: &InputArgs, output: &OutputArgs, clock: Clock) -> Result<ExitCode> {
    // Only the options that affect rows are written, so that the others may differ between shards.
    let mut settings = plan.options.to_settings();
    for name in ["max_delay", "max_jump", "per_key", "time_format"] {
        settings.remove(name);
    }
    let reads_times = |column: &String| {
        ["epoch(", "strftime("]
            .iter()
            .any(|it| column.to_lowercase().contains(it))
    };
    if !plan.options.column.iter().any(reads_times) {
        settings.remove("input_tz");
    }
    let options = serde_json::to_string(&settings)?;
    let partial = Partial {
        names_count: plan.fields.uses(InputPart::File),
        preamble: format!("{{\"partial\":{VERSION},\"options\":{options}"),
        routes_by_window: settings.contains_key("size")
            && !settings.contains_key("slide")
            && !settings.contains_key("step"),
        has_steps: settings.contains_key("step"),
        ..Partial::default()
    };
    let mut run = Run::plain::<Partial>(plan.for_partials().or_usage()?, input, output, clock)?;
    run.stream
        .set_max_open(run.stream.plan().limits.max_open.min(MOST_HELD));
    // It is written at once, so that a run that is killed leaves it behind.
    let out = run.outputs.rows()?;
    partial.write_mark(&Mark::First, out)?;
    out.flush()?;
    run.drive(partial)
}

#[derive(Default)]
struct Partial {
    /// The JSON of every line up to its window.
    preamble: String,
    /// Whether windows of one key never need each other's partials.
    routes_by_window: bool,
    /// Steps end at the newest event of any key, so one `merge` needs all of them, and the marks.
    has_steps: bool,
    newest: Option<i64>,
    /// The windows that were held when there was no room for another.
    full: Option<Box<Stream>>,
    key_json: Vec<u8>,
    events: u64,
    /// The sum of the hashes of the events, which does not depend on their order.
    digest: u64,
    /// Whether the job asks for the names of its inputs, which are then part of the digest.
    names_count: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    First,
    Last {
        events: u64,
        digest: String,
        /// Only with `--step`: the time of the newest event, even if it was filtered.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        newest: Option<i64>,
    },
}

impl Partial {
    /// Writes all the windows of a stream, and returns their number.
    fn write_all(&mut self, stream: &mut Stream, outputs: &mut Outputs) -> Result<u64> {
        let mut lines = 0;
        stream.flush();
        while let Some(row) = stream.next_row() {
            self.write_line(&row, outputs.rows()?)?;
            lines += 1;
        }
        Ok(lines)
    }

    fn write_line(&mut self, row: &Row, out: &mut Output) -> Result<()> {
        let Window { start, end } = row.window;
        self.key_json.clear();
        serde_json::to_writer(&mut self.key_json, &row.key)?;
        let window = if self.routes_by_window { start } else { 0 };
        let route = if self.has_steps {
            ROUTE_OF_MARKS
        } else {
            xxh3_64_with_seed(&self.key_json, window as u64)
        };

        let (line_start, line) = (out.buffer.len(), &mut out.buffer);
        write!(
            line,
            "{route:016x}\t{},\"window\":[{start},{end}],\"key\":",
            self.preamble
        )?;
        line.extend_from_slice(&self.key_json);
        line.extend_from_slice(b",\"totals\":");
        row.results[0].write_json(line);
        end_line(line_start, out)
    }

    fn write_mark(&self, mark: &Mark, out: &mut Output) -> Result<()> {
        let (line_start, mark) = (out.buffer.len(), serde_json::to_string(mark)?);
        write!(
            out.buffer,
            "{ROUTE_OF_MARKS:016x}\t{},\"mark\":{mark}",
            self.preamble
        )?;
        end_line(line_start, out)
    }
}

fn end_line(start: usize, out: &mut Output) -> Result<()> {
    let checksum = crc32fast::hash(&out.buffer[start..]);
    writeln!(out.buffer, "{CHECKSUM_NAME}{checksum}}}")?;
    out.flush_if_full()
}

impl Tool for Partial {
    const WAITS_FOR_WATERMARK: bool = false;

    fn take(
        &mut self,
        stream: &mut Stream,
        events: &Events,
        run: Range<usize>,
        input: usize,
    ) -> Taken {
        let mut taken = stream.add_run(events.batch, run.clone(), input);
        let last = run.start + taken.count - 1;
        if let Err(Refusal::Full { .. }) = taken.last {
            self.full = Some(stream.split_off_windows().into());
            taken.last = stream.add_run(events.batch, last..last + 1, input).last;
        }
        for at in run.start..=last {
            self.events += 1;
            self.digest = self
                .digest
                .wrapping_add(xxh3_64(events.text(at).trim_ascii()));
            self.newest = self
                .newest
                .max(self.has_steps.then_some(events.batch.times[at]));
        }
        taken
    }

    fn write(&mut self, stream: &mut Stream, outputs: &mut Outputs) -> Result<()> {
        if let Some(mut full) = self.full.take() {
            stream.count_written(self.write_all(&mut full, outputs)?);
        }
        Ok(())
    }

    fn flush(
        &mut self,
        stream: &mut Stream,
        outputs: &mut Outputs,
        names: &[String],
    ) -> Result<()> {
        if self.names_count {
            self.digest = xxh3_64_with_seed(names.join("\n").as_bytes(), self.digest);
        }
        self.write_all(stream, outputs).map(drop)
    }

    fn complete(&mut self, outputs: &mut Outputs) -> Result<()> {
        let (events, digest) = (self.events, format!("{:016x}", self.digest));
        self.write_mark(
            &Mark::Last {
                events,
                digest,
                newest: self.newest,
            },
            outputs.rows()?,
        )
    }
}

/// A line that [`Partial`] has written.
#[derive(Deserialize)]
pub struct PartialLine<'a> {
    #[serde(rename = "partial")]
    pub version: u32,
    #[serde(borrow)]
    pub options: &'a RawValue,
    /// A line has either this or the other three.
    pub mark: Option<Mark>,
    pub window: Option<(i64, i64)>,
    pub key: Option<Key>,
    pub totals: Option<Totals>,
}

impl<'a> PartialLine<'a> {
    pub fn parse(line: &'a [u8]) -> Result<Self> {
        let line = str::from_utf8(line)
            .context("the line is damaged: it is not UTF-8")?
            .trim_end();
        let json = line.split_once('\t').map_or("", |(_, json)| json);
        let version = json
            .strip_prefix("{\"partial\":")
            .and_then(|rest| rest.split(',').next()?.parse::<u32>().ok());
        match version.context("the line is damaged, or not from `highwater window --partial`")? {
            1..=VERSION => {}
            other => bail!(
                "the partial has format version {other}, and this highwater knows {VERSION}; upgrade it"
            ),
        }
        let intact = line
            .rsplit_once(CHECKSUM_NAME)
            .is_some_and(|(summed, checksum)| {
                checksum == format!("{}}}", crc32fast::hash(summed.as_bytes()))
            });
        ensure!(
            intact,
            "the line is damaged: it fails its checksum; make this partial again"
        );
        serde_json::from_str(json).context("the line is damaged")
    }
}
