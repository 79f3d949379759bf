//! From rows to bytes, with a renderer for each `--format`.

mod chart;
mod csv;
mod jsonl;
mod table;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use highwater::Watermark;
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::stream::row::Row;
pub use jsonl::Jsonl;

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Jsonl,
    Table,
    Csv,
    Chart,
}

impl Format {
    pub fn check(self, plan: &Plan) -> Result<()> {
        ensure!(
            self != Format::Chart || !plan.windows.is_global(),
            "a chart shows windows over time, so it needs --size or --gap"
        );
        Ok(())
    }

    pub fn renderer(self, plan: &Plan, target: Target) -> Box<dyn Renderer> {
        match self {
            Format::Jsonl => Box::new(Jsonl::new(plan)),
            Format::Table => Box::new(table::TableRenderer::new(plan, target)),
            Format::Csv => Box::new(csv::Csv::new(plan, target)),
            Format::Chart => Box::new(chart::Chart::new(plan, target)),
        }
    }
}

pub trait Renderer: Send {
    /// Writes what comes before the rows, unless an earlier run has begun this output.
    fn begin(&mut self, _out: &mut Vec<u8>) {}

    /// Takes the next row. It may be held back until a later call.
    fn row(&mut self, row: &Row, out: &mut Vec<u8>);

    /// One for another thread, if each row is rendered by itself.
    fn copy(&self) -> Option<Box<dyn Renderer>> {
        None
    }

    /// No more rows are ready for now.
    fn pause(&mut self, _out: &mut Vec<u8>) {}

    /// The newest rows above `status`, to fit the terminal, if nothing is written before the end.
    fn preview(&self, _watermark: Watermark, _status: &str) -> Option<Vec<String>> {
        None
    }

    /// Writes whatever has been held back.
    fn finish(&mut self, _out: &mut Vec<u8>) {}

    /// What a later run needs as [`Target::widths`] to add to this output.
    fn widths(&self) -> Vec<usize> {
        Vec::new()
    }
}

/// What a renderer knows of its output.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Rows must be written as they close, because someone waits for them or a state counts them.
    pub is_live: bool,
    /// A state may have begun this output in an earlier run.
    pub is_resumed: bool,
    pub is_terminal: bool,
    pub may_use_colour: bool,
    /// The width of each column of the table that the output has so far, and then the digits after
    /// the point in each.
    pub widths: Vec<usize>,
}
