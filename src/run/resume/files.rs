//! What the state of `window` holds.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::aggregate::count;
use crate::decode::dialect::Dialect;
use crate::decode::sample::SAMPLE_LINES;
use crate::plan::settings::Settings;
use crate::render::Format;
use crate::run::args::Role;
use crate::source::file::Mark;
use crate::source::record::{Memory, Record, Status};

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
    /// The files and pipes of this run's sources.
    pub inputs: Vec<Record>,
    /// What is known of the files that this run does not read.
    #[serde(flatten)]
    pub memory: Memory,
    pub outputs: BTreeMap<Role, Written>,
    pub table_widths: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    /// Offsets and samples are those of the text, which another `--encoding` would change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// The options that say how inputs are read. An older state takes those of its next run.
    #[serde(default)]
    pub decoding: Option<Settings>,
}

impl Files {
    /// Reads what versions 1 and 2 of the state had.
    pub fn from_older(mut files: Value) -> Result<Self> {
        for list in ["inputs", "absent"] {
            let records = files.get_mut(list).and_then(Value::as_array_mut);
            for record in records.into_iter().flatten().filter(|it| it.is_object()) {
                let len = serde_json::from_value(record["completed_len"].take())?;
                record["status"] = json!(match list {
                    "absent" => Status::Gone,
                    _ if record["is_finished"] == true => Status::Finished(len),
                    _ => Status::Open(len),
                });
                if !record["fingerprint"].is_null() {
                    record["provisional_until"] = json!(SAMPLE_LINES);
                }
                // Version 1 knew only JSON.
                let time_field: Option<String> =
                    serde_json::from_value(record["time_field"].take())?;
                if record["layout"].is_null()
                    && (time_field.is_some() || record["place"].get("offset") != Some(&json!(0)))
                {
                    record["layout"] = json!(Dialect::json(time_field));
                }
            }
        }
        Ok(serde_json::from_value(files)?)
    }

    /// Refuses stored numbers that no run could have reached.
    pub fn check(&self) -> Result<()> {
        let mut logs = self.inputs.iter().chain(&self.memory.records);
        let has_real_lines = logs.all(|log| log.position.place.line <= count::MOST);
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
