//! The options that the pipe tools share.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use crate::decode::options::{Context, DecodeOptions};
use crate::diagnostics::Usage;
use crate::diagnostics::console::Console;
use crate::io::identity::Identity;
use crate::plan::Plan;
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
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected an encoding such as latin1, windows-1250, shift_jis or utf-16le")
}

impl InputArgs {
    /// `None` for UTF-8.
    pub fn encoding(&self) -> Option<&'static Encoding> {
        self.encoding.filter(|encoding| *encoding != UTF_8)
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

    /// Stop with exit code 1 at the first rejected event or bad value
    #[arg(long)]
    pub strict: bool,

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

    /// The format of the rows. The name of their file does not choose it.
    pub fn format(&self, given: Option<Format>, console: &Console) -> Format {
        let extension = self.output.as_ref().and_then(|path| path.extension());
        if given.is_none() && extension.is_some_and(|it| it.eq_ignore_ascii_case("csv")) {
            console.warn(
                "the rows are written as JSON, whatever their file is called; give --format csv",
            );
        }
        given.unwrap_or_default()
    }

    /// Refuses an output that is also an input, another output, or one of `reserved`.
    pub fn refuse_same_file(&self, inputs: &Named, reserved: &[PathBuf]) -> Result<()> {
        let as_input = |(identity, name)| (identity, format!("the input {name}"));
        let mut taken: Vec<_> = inputs.identities().map(as_input).collect();
        for path in reserved {
            taken.push((Identity::of_path(path), "part of --state".into()));
        }
        for role in Role::ALL {
            let Some(path) = self.path(role) else {
                continue;
            };
            let name = match role {
                Role::Output if self.output.is_none() => "standard output".into(),
                _ => format!("{} {}", role.option(), path.display()),
            };
            let identity = Identity::of_path(path);
            if let Some((_, other)) = taken
                .iter()
                .find(|(known, _)| known.is_some() && *known == identity)
            {
                bail!(Usage(format!(
                    "{name} is also {other}; choose another file"
                )));
            }
            taken.push((identity, name));
        }
        Ok(())
    }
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
