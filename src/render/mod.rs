//! From rows to bytes, with a renderer for each `--format`.

mod jsonl;
mod renderer;
mod table;

use clap::ValueEnum;

use crate::plan::Plan;
pub use jsonl::Jsonl;
pub use renderer::{Renderer, Target};

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Jsonl,
    Table,
}

impl Format {
    pub fn renderer(self, plan: &Plan, target: Target) -> Box<dyn Renderer> {
        match self {
            Format::Jsonl => Box::new(Jsonl::new(plan)),
            Format::Table => Box::new(table::Table::new(plan, target)),
        }
    }
}
