//! From rows to bytes, with a renderer for each `--format`.

mod chart;
mod csv;
mod jsonl;
mod renderer;
mod table;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
pub use jsonl::Jsonl;
pub use renderer::{Renderer, Target};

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
    pub fn renderer(self, plan: &Plan, target: Target) -> Box<dyn Renderer> {
        match self {
            Format::Jsonl => Box::new(Jsonl::new(plan)),
            Format::Table => Box::new(table::Table::new(plan, target)),
            Format::Csv => Box::new(csv::Csv::new(plan, target)),
            Format::Chart => Box::new(chart::Chart::new(plan, target)),
        }
    }
}
