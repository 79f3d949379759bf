//! Saves a running `window` now and then.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::files::{Saved, TOOL, Written};
use super::restore::{Resume, mark_of, regular_outputs};
use crate::clock::Inputs;
use crate::io::output::Output;
use crate::run::args::{OutputArgs, Role};
use crate::state;
use crate::stream::{Counters, Stream};
use crate::write::Outputs;

/// The time between saves is a tenth of the run so far, within these bounds, and at least
/// `WORK_PER_SAVE` times what the last save took. So a kill loses little, and saving costs little.
const LEAST_INTERVAL: Duration = Duration::from_millis(50);
const MOST_INTERVAL: Duration = Duration::from_secs(1);
const WORK_PER_SAVE: u32 = 20;

/// How far the run is at a save.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// It has written nothing. From here on, a kill may leave more in the outputs than is saved.
    Starting,
    Midway,
    /// A signal or a refusal has ended it in good order.
    Stopped,
    Complete,
    /// It is complete, and has closed every window.
    Flushed,
}

pub struct Checkpoints {
    state: Resume,
    /// The outputs that are regular files.
    paths: BTreeMap<Role, PathBuf>,
    started: Instant,
    next: Instant,
    /// The counters at the last save. While they stay the same nothing is saved, even if `--idle`
    /// moves the watermark.
    saved: Option<Counters>,
    /// Waits for the disk to have the last save, while the run goes on.
    syncing: Option<JoinHandle<Result<()>>>,
}

impl Resume {
    /// The outputs must exist by now.
    pub fn into_checkpoints(self, outputs: &OutputArgs) -> Result<Checkpoints> {
        let mut paths = BTreeMap::new();
        for (role, path) in regular_outputs(outputs) {
            state::sync_parent(path)
                .with_context(|| format!("cannot sync the directory of {}", path.display()))?;
            paths.insert(role, path.into());
        }
        Ok(Checkpoints {
            state: self,
            paths,
            started: Instant::now(),
            next: Instant::now(),
            saved: None,
            syncing: None,
        })
    }
}

impl Checkpoints {
    /// Whether it is time to save. Returns the error of the last save, if that failed.
    pub fn is_due(&mut self, stream: &Stream, now: Instant) -> Result<bool> {
        if self.syncing.as_ref().is_some_and(JoinHandle::is_finished) {
            self.wait()?;
        }
        Ok(self.syncing.is_none() && now >= self.next && self.saved != Some(*stream.counters()))
    }

    /// Returns once the last save is on disk.
    pub fn wait(&mut self) -> Result<()> {
        self.syncing.take().map_or(Ok(()), |thread| {
            thread.join().expect("syncing does not panic")
        })
    }

    pub fn follows_a_flush(&self) -> bool {
        self.state.files.flushed
    }

    /// Starts a save. The outputs are on disk before the state that counts on them.
    pub fn save(
        &mut self,
        stream: &mut Stream,
        inputs: &mut Inputs,
        outputs: &mut Outputs,
        stage: Stage,
    ) -> Result<()> {
        self.wait()?;
        let files = &mut self.state.files;
        if stage != Stage::Starting {
            outputs.flush()?;
        }
        let mut unsynced = Vec::new();
        for (&role, path) in &self.paths {
            let output = outputs.get(role)?.expect("it was opened from this path");
            unsynced.push(Output::new(output.file.try_clone()?, output.name().into()));
            let end = output
                .file
                .metadata()
                .and_then(|metadata| mark_of(path, metadata.len()));
            let end = end.with_context(|| format!("cannot read {}", output.name()))?;
            let name = output.name().into();
            files.outputs.insert(role, Written { name, end });
        }
        if self.paths.contains_key(&Role::Output) {
            files.table_widths = outputs.table_widths()?;
        }
        files.cut_off = matches!(stage, Stage::Starting | Stage::Midway);
        files.flushed |= stage == Stage::Flushed;

        let is_at_end = matches!(stage, Stage::Complete | Stage::Flushed);
        files.inputs = inputs.save(stream, is_at_end)?;
        files.memory.clone_from(&inputs.memory);

        // The time that saving the inputs took does not count towards the interval. For a
        // compressed file it grows with the bytes read, so saving less often would gain nothing.
        let began = Instant::now();
        self.saved = Some(*stream.counters());
        let options = stream.plan().options.to_settings();
        let draft = self.state.store.draft(
            TOOL,
            &Saved {
                options,
                stream: stream.snapshot(),
                files: &*files,
            },
        )?;
        let sync = move || {
            unsynced
                .iter()
                .try_for_each(Output::sync)
                .and_then(|()| draft.commit())
        };
        self.syncing = Some(thread::Builder::new().spawn(sync)?);
        let interval = (self.started.elapsed() / 10).clamp(LEAST_INTERVAL, MOST_INTERVAL);
        self.next = Instant::now() + interval.max(began.elapsed() * WORK_PER_SAVE);
        Ok(())
    }
}
