//! `--state` for `window`. A checkpoint holds the stream, how far each input has been read, and
//! how long each output was at that moment. A later run cuts the outputs back to those lengths and
//! reads on; since the same input gives the same bytes, it writes again exactly what was cut.

mod checkpoints;
pub mod files;
mod restore;

use std::path::PathBuf;

use clap::Args;

use crate::source::open::Missing;
use crate::state;
pub use checkpoints::{Checkpoints, Stage};
pub use restore::{Resume, regular_outputs};

#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Restarts")]
pub struct StateArgs {
    /// Save progress in this directory, so that the next run goes on where this one stopped
    #[arg(id = "state", long, value_name = "DIR")]
    pub dir: Option<PathBuf>,

    /// With --state: close every window at the end instead of saving it
    #[arg(long, requires = "state", conflicts_with = "follow")]
    pub flush: bool,
}

impl StateArgs {
    /// With `--state`, a log may be missing for a while. But if the first run finds none of its
    /// inputs, their names are probably wrong.
    pub fn missing_inputs(&self) -> Missing {
        match self.files().first() {
            None => Missing::Refuse,
            Some(file) if file.exists() => Missing::LeaveOut,
            Some(_) => Missing::RefuseIfAllAre,
        }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.dir
            .iter()
            .flat_map(|dir| state::FILE_NAMES.map(|name| dir.join(name)))
            .collect()
    }
}
