//! What the state of `window` holds.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::pipe::args::Role;
use crate::pipe::input::mark::Mark;
use crate::pipe::input::rotation::Followed;
use crate::pipe::logs::log::Log;
use crate::plan::settings::Settings;
use crate::render::Format;
use crate::stream::totals::count;

pub const TOOL: &str = "window";

/// Written with borrowed parts and read with owned ones.
#[derive(Serialize, Deserialize)]
pub struct Saved<S, F> {
    pub options: Settings,
    pub stream: S,
    pub files: F,
}

/// What a checkpoint knows about files.
#[derive(Default, Serialize, Deserialize)]
pub struct Files {
    /// Whether the run went on after this save, so that the outputs may have more.
    pub cut_off: bool,
    /// Whether any run has ended with a flush.
    pub flushed: bool,
    /// This run's inputs, in the order of its sources, and then the files of the logs that it follows.
    pub inputs: Vec<Log>,
    /// Inputs of earlier runs, most recent first, in case they are named again.
    pub absent: Vec<Log>,
    #[serde(default, skip_serializing_if = "Followed::is_empty")]
    pub followed: Followed,
    pub outputs: BTreeMap<Role, Written>,
    pub table_widths: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    /// Offsets and samples are those of the text, which another `--encoding` would change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

impl Files {
    /// Refuses stored numbers that no run could have reached.
    pub fn check(&self) -> Result<()> {
        let mut logs = self.inputs.iter().chain(&self.absent);
        let has_real_lines = logs.all(|log| log.place.line <= count::MOST);
        ensure!(has_real_lines, "a line number is too large");
        let has_real_widths = self.table_widths.iter().all(|it| *it <= u32::MAX as usize);
        ensure!(has_real_widths, "a column of the table is too wide");
        Ok(())
    }

    /// The format of the rows in the output. A state that does not name it is from a release that
    /// wrote only JSON lines and tables.
    pub fn format(&self) -> Format {
        match self.format {
            Some(format) => format,
            None if self.table_widths.is_empty() => Format::Jsonl,
            None => Format::Table,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Written {
    pub name: String,
    pub end: Mark,
}
