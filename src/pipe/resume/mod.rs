//! `--state` for `window`. A checkpoint holds the stream, how far each input has been read, and
//! how long each output was at that moment. A later run cuts the outputs back to those lengths and
//! reads on; since the same input gives the same bytes, it writes again exactly what was cut.

mod checkpoints;
pub mod files;
mod recognise;
mod restore;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::input::feed::{self, Opened, is_standard};
use crate::diagnostics::console::Console;
use crate::io::unpack::Fallback;
use crate::state;
pub use checkpoints::{Checkpoints, Stage};
pub use restore::Resume;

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
    /// With a state, a log may be missing for a while, as it is between a rotation and the next
    /// write. Only if there is neither a state nor any input is that taken for a mistake.
    pub fn open_inputs(
        &self,
        paths: &[PathBuf],
        encoding: Fallback,
        console: &Console,
    ) -> Result<Vec<Opened>> {
        let is_missing =
            |path: &PathBuf| !is_standard(path) && matches!(path.try_exists(), Ok(false));
        let (missing, present): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(is_missing);
        let has_state = self.files().first().is_some_and(|file| file.exists());
        if self.dir.is_none() || missing.is_empty() || (present.is_empty() && !has_state) {
            return feed::open_all(paths, encoding);
        }
        for path in missing {
            console.warn(format_args!(
                "{} does not exist, and is left out of this run",
                path.display()
            ));
        }
        if present.is_empty() {
            Ok(Vec::new())
        } else {
            feed::open_all(&present, encoding)
        }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.dir
            .iter()
            .flat_map(|dir| state::FILE_NAMES.map(|name| dir.join(name)))
            .collect()
    }
}
