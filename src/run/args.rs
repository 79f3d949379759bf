//! The options that the pipe tools share.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Args;
use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use crate::decode::lookup;
use crate::decode::options::{Context, DecodeOptions};
use crate::diagnostics::Usage;
use crate::diagnostics::console::Console;
use crate::plan::Plan;
use crate::plan::lookup::Lookup;
use crate::plan::options::{Limits, up_to};
use crate::render::Format;
use crate::source::open::Named;
use crate::time::Duration;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// Files, patterns or pipes, each with its own watermark [default: standard input]
    #[arg(value_name = "FILE", help_heading = None)]
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    pub decode: DecodeOptions,

    /// The encoding of inputs without a byte order mark, such as latin1 or utf-16le [default:
    /// utf-8]
    #[arg(long, value_name = "LABEL", value_parser = encoding)]
    encoding: Option<&'static Encoding>,

    /// Keep reading the files as they grow, also when they are rotated
    #[arg(long)]
    pub follow: bool,

    /// Stop waiting for a live input that is silent for this long; when all are silent, let the
    /// wall clock move the watermark
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub idle: Option<Duration>,

    /// Once an input has no more for now, keep its watermark at most this far behind the wall clock
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub max_lag: Option<Duration>,

    /// How many threads share the work [default: one for each core]
    #[arg(long, value_name = "N", value_parser = up_to(1024))]
    pub threads: Option<usize>,

    #[command(flatten)]
    pub limits: Limits,

    /// Whether rows are wanted while an input is still being written.
    #[arg(skip)]
    pub is_live: bool,
}

pub fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected an encoding such as latin1, windows-1250, shift_jis or utf-16le")
}

impl InputArgs {
    /// `None` for UTF-8.
    pub fn encoding(&self) -> Option<&'static Encoding> {
        self.encoding.filter(|encoding| *encoding != UTF_8)
    }

    pub fn read_lookups(&self) -> Result<Vec<Arc<Lookup>>> {
        let read = |path: &PathBuf| lookup::read(path, &self.decode, self.encoding()).map(Arc::new);
        self.decode.lookup.iter().map(read).collect()
    }

    /// Refuses `--max-lag` where it cannot work, and says so if `--idle` can have no effect.
    pub fn check_clock_options(
        &self,
        inputs: &Named,
        plan: &Plan,
        console: &Console,
    ) -> Result<()> {
        let (has_pipes, has_lag) = (inputs.has_pipes(), self.max_lag.is_some());
        ensure!(
            !has_lag || !has_pipes || self.idle.is_some(),
            "--max-lag needs --idle for a pipe, since only silence shows that a pipe has no more for now"
        );
        let is_alone = inputs.identities().count() == 1;
        let reason = match self.idle {
            Some(_) if !has_pipes && !self.follow => "on files that are not followed",
            Some(_) if is_alone && plan.max_delay().is_none() && !has_lag => "without --max-delay",
            _ => return Ok(()),
        };
        console.warn(format_args!(
            "--idle has no effect {reason}; --max-lag lets the wall clock close windows"
        ));
        Ok(())
    }

    pub fn context<'a>(&'a self, plan: &'a Plan) -> Context<'a> {
        Context {
            plan,
            options: &self.decode,
            max_line: self.limits.max_line,
            file: "",
            is_live: self.is_live,
        }
    }

    pub fn threads(&self) -> usize {
        self.threads
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get))
    }
}

#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Write the result here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Write late events here, as they were read
    #[arg(long, value_name = "FILE")]
    pub late: Option<PathBuf>,

    /// Write unusable input here, as it was read
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,

    /// Write the counts of read, accepted, late and rejected events here, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,

    /// Stop with exit code 1 at junk too: at the first rejected line or bad value
    #[arg(long)]
    pub strict: bool,

    /// Pass over what cannot be read instead of stopping, as --rejects does. With --state, also read
    /// an input as new although it begins as one that has been counted
    #[arg(long, conflicts_with = "strict")]
    pub lenient: bool,

    /// Say nothing but errors
    #[arg(short, long)]
    pub quiet: bool,
}

impl OutputArgs {
    pub fn path(&self, role: Role) -> Option<&Path> {
        match role {
            Role::Output => self.output.as_deref().or(Some(Path::new("-"))),
            Role::Late => self.late.as_deref(),
            Role::Rejects => self.rejects.as_deref(),
            Role::Stats => self.stats.as_deref(),
        }
    }

    /// The format of the rows: the one that is given, or else the one that their file's name promises.
    pub fn format(&self, given: Option<Format>) -> Result<Format> {
        match (
            given,
            self.output.as_deref().and_then(extension_of).as_deref(),
        ) {
            (Some(given), _) => Ok(given),
            (None, Some("csv")) => Ok(Format::Csv),
            (None, Some(other)) if NOT_WRITTEN.contains(&other) => bail!(Usage(format!(
                "highwater writes no .{other} files; give --output a name that ends in .csv or \
                 .jsonl, or give --format"
            ))),
            (None, _) => Ok(Format::Jsonl),
        }
    }
}

/// The extensions that promise another format than any of ours.
const NOT_WRITTEN: [&str; 8] = ["parquet", "xlsx", "xls", "svg", "png", "tsv", "gz", "zst"];

pub fn extension_of(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}

/// What an output file is for. A state knows its outputs by these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Output,
    Late,
    Rejects,
    Stats,
}

impl Role {
    pub const ALL: [Role; 4] = [Role::Output, Role::Late, Role::Rejects, Role::Stats];
    /// Those that grow as events are read.
    pub const GROWING: [Role; 3] = [Role::Output, Role::Late, Role::Rejects];

    pub fn option(self) -> &'static str {
        match self {
            Role::Output => "--output",
            Role::Late => "--late",
            Role::Rejects => "--rejects",
            Role::Stats => "--stats",
        }
    }
}
