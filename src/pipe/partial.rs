//! `highwater window --partial`, and the lines that it writes for `merge`.
//!
//! A partial is the totals of one key in one tumbling window, slice or session, as far as one
//! process has seen them. Any number of them can be merged, so one may be written at any time.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use highwater::{Origin, Watermark, Window};
use serde::Deserialize;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::args::{InputArgs, OutputArgs};
use super::outputs::Outputs;
use super::run::Run;
use super::tool::Tool;
use crate::decode::event_reader::Arrived;
use crate::diagnostics::OrUsage;
use crate::io::output::Output;
use crate::plan::Plan;
use crate::stream::row::Row;
use crate::stream::totals::Totals;
use crate::stream::{Fate, Refusal, Stream, Verdict};
use crate::time::Clock;
use crate::value::key::Key;

const VERSION: u32 = 1;
const CHECKSUM_NAME: &str = ",\"crc32\":";
/// Holding more would cost memory on a cluster's workers and save little.
const MOST_HELD: usize = 250_000;

pub fn run(plan: Plan, input: &InputArgs, output: &OutputArgs, clock: Clock) -> Result<ExitCode> {
    // Only the options that affect rows are written, so that the others may differ between shards.
    let mut settings = plan.options.to_settings();
    for name in ["max_delay", "max_jump", "per_key", "time_format"] {
        settings.remove(name);
    }
    let reads_times = |column: &String| column.to_lowercase().contains("epoch(");
    if !plan.options.column.iter().any(reads_times) {
        settings.remove("input_tz");
    }
    let options = serde_json::to_string(&settings)?;
    let partial = Partial {
        preamble: format!("{{\"partial\":{VERSION},\"options\":{options}"),
        routes_by_window: settings.contains_key("size")
            && !settings.contains_key("slide")
            && !settings.contains_key("step"),
        ..Partial::default()
    };
    let mut run = Run::plain(plan.for_partials().or_usage()?, input, output, clock)?;
    run.stream
        .set_max_open(run.stream.max_open().min(MOST_HELD));
    run.drive(partial)
}

#[derive(Default)]
struct Partial {
    /// The JSON of every line up to its window.
    preamble: String,
    /// Whether windows of one key never need each other's partials.
    routes_by_window: bool,
    /// Takes the events for which the stream has no window open, or no room. Has no watermark.
    overflow: Option<Box<Stream>>,
    /// An overflow that takes no more events, and waits to be written.
    full: Option<Box<Stream>>,
    key_json: Vec<u8>,
}

impl Partial {
    fn add_to_overflow(
        &mut self,
        stream: &mut Stream,
        arrived: &Arrived,
    ) -> Result<Verdict, Refusal> {
        let new = || Box::new(Stream::new(stream.plan().clone(), stream.max_open()));
        let (event, origin) = (&arrived.event, Origin::Caller(Watermark::NegativeInfinity));
        match self.overflow.get_or_insert_with(new).add_numbered(
            event,
            origin,
            stream.counters().read,
        ) {
            Err(Refusal::Full { .. }) => {
                self.full = self.overflow.take();
                self.add_to_overflow(stream, arrived)
            }
            added => added.inspect(|_| _ = stream.count_accepted(event)),
        }
    }

    fn write_line(&mut self, row: &Row, out: &mut Output) -> Result<()> {
        let Window { start, end } = row.window;
        self.key_json.clear();
        serde_json::to_writer(&mut self.key_json, &row.key)?;
        let window = if self.routes_by_window { start } else { 0 };
        let route = xxh3_64_with_seed(&self.key_json, window as u64);

        let (line_start, line) = (out.buffer.len(), &mut out.buffer);
        write!(
            line,
            "{route:016x}\t{},\"window\":[{start},{end}],\"key\":",
            self.preamble
        )?;
        line.extend_from_slice(&self.key_json);
        line.extend_from_slice(b",\"totals\":");
        row.results[0].write_json(line);
        let checksum = crc32fast::hash(&line[line_start..]);
        writeln!(line, "{CHECKSUM_NAME}{checksum}}}")?;
        out.flush_if_full()
    }
}

impl Tool for Partial {
    const WAITS_FOR_WATERMARK: bool = false;

    fn take(
        &mut self,
        stream: &mut Stream,
        arrived: &Arrived,
        input: usize,
    ) -> Result<Verdict, Refusal> {
        let (watermark, time) = (stream.watermark(), arrived.event.time.0);
        let is_closed =
            watermark.is_ahead_of(time) && watermark.closes(stream.plan().windows.slice(time).end);
        if !is_closed {
            match stream.add(&arrived.event, Origin::Input(input)) {
                Err(Refusal::Full { .. }) => {}
                added => return added,
            }
        }
        let verdict = stream.observe(&arrived.event, Origin::Input(input))?;
        if verdict.fate == Fate::Filtered {
            stream.count(Fate::Filtered);
            return Ok(verdict);
        }
        self.add_to_overflow(stream, arrived)
    }

    fn write(&mut self, stream: &mut Stream, outputs: &mut Outputs) -> Result<()> {
        while let Some(row) = stream.next_row() {
            self.write_line(&row, outputs.rows()?)?;
        }
        if let Some(mut full) = self.full.take() {
            full.flush();
            while let Some(row) = full.next_row() {
                stream.count_written(1);
                self.write_line(&row, outputs.rows()?)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self, stream: &mut Stream, outputs: &mut Outputs, _: &[String]) -> Result<()> {
        stream.flush();
        self.write(stream, outputs)?;
        self.full = self.overflow.take();
        self.write(stream, outputs)
    }
}

/// A line that [`Partial`] has written.
#[derive(Deserialize)]
pub struct PartialLine<'a> {
    #[serde(borrow)]
    pub options: &'a RawValue,
    pub window: (i64, i64),
    pub key: Key,
    pub totals: Totals,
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
            VERSION => {}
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
