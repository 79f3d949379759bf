//! Where bytes come from. To the loop of the pipe tools, every input is a [`Source`].
//!
//! There are three kinds: a [`pipe`], a file that is read [`once`], and a log to [`follow`]. With a
//! state, each leaves [`record`]s, and a later run can [`recognise`] their files by their bytes.
//! Which files of a log are read is decided in [`policy`], for both kinds of files.

pub mod blocks;
mod copies;
pub mod file;
mod follow;
mod kinds;
pub mod logs;
mod once;
pub mod open;
mod pattern;
mod pipe;
mod policy;
mod recognise;
pub mod record;
pub mod rotation;
mod survey;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use crossbeam_channel::Sender;
use highwater::WatermarkGenerator;

use crate::decode::position::Position;
use crate::decode::sample::More;
use crate::diagnostics::console::Console;
use crate::io::identity::Identity;
use crate::io::unpack::Fallback;
use crate::state;
use blocks::Content;
use file::LogFile;
pub use pipe::SentAgain;
use record::Record;
use rotation::Listings;

/// A sequence of texts. A file or a pipe has one; a followed log has a new one whenever it grows.
pub trait Source {
    /// What messages call the current text.
    fn name(&self) -> &str;

    /// About `len` more bytes of the current text. It never waits for a writer, and is called ahead
    /// of the events that have been handled.
    fn next_block(&mut self, len: u64) -> Result<Supply>;

    /// Says what follows, once every block has been handled and that has led to `position`.
    fn advance(&mut self, position: Position, end: End, console: &Console) -> Result<Next>;

    /// What a later run needs to go on from `position`.
    fn save(
        &mut self,
        position: Position,
        generator: &WatermarkGenerator,
        is_complete: bool,
    ) -> io::Result<Vec<Record>>;

    /// Whether it is written while it is read.
    fn is_live(&self) -> bool;

    /// Whether another text may go on from the end of this one.
    fn goes_on(&self) -> bool {
        false
    }

    /// Whether nothing that has been written is on its way. It is asked before [`Self::next_block`].
    fn is_drained(&self) -> bool {
        true
    }

    /// Whether a file that a pattern has found is this source's log under another name, or may turn
    /// out to be. Such a file must not be followed as a log of its own.
    fn claims(&mut self, _file: &LogFile) -> bool {
        false
    }

    /// Whether this is a log that a pattern has found, and its file has since been deleted. If its
    /// rotated files are gone too, the source ends once it has been read.
    fn is_missing(&mut self) -> bool {
        false
    }

    /// Gives up what it knows of the files of a deleted log, once it has ended.
    fn take_records(&mut self) -> Vec<Record> {
        Vec::new()
    }

    /// Whether bytes that are not handled now can be had in a later run.
    fn can_be_read_again(&self) -> bool {
        true
    }

    /// Buffers up to `room` more bytes, so that its writer need not wait. Returns all that it
    /// holds.
    fn take_in(&mut self, _room: usize) -> usize {
        0
    }

    /// For the progress bar: how many stored bytes have been read, and how many there are.
    fn progress(&self) -> (u64, u64) {
        (0, 0)
    }

    /// What there is to say about the bytes so far.
    fn take_notice(&mut self) -> Option<String> {
        None
    }
}

pub enum Supply {
    Block(Content),
    /// There are no more bytes for now.
    Dry(More),
}

/// Why a text has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    AllRead,
    /// Its file was truncated while it was being read.
    Truncated,
}

pub enum Next {
    /// A new text, to be read from this position.
    Text(Box<Position>),
    /// There is more, though not at once, so the wait for it is not silence.
    Soon,
    NothingYet,
    Ended,
}

/// A source, and where a run takes it up.
pub struct Start {
    pub source: Box<dyn Source>,
    pub position: Position,
    /// The name of the input that is the file before this one in their log.
    pub previous: Option<String>,
    pub generator: WatermarkGenerator,
    /// It has not grown while another has, so it does not hold the watermark back.
    pub is_dormant: bool,
}

/// What is the same for all sources of a run.
#[derive(Clone)]
pub struct Setup {
    pub encoding: Fallback,
    pub may_use_threads: bool,
    /// Whether this is the last run, so that a last line without its newline is whole.
    pub flushes: bool,
    /// The generator of an input that has had no events.
    pub generator: WatermarkGenerator,
    /// The files that the run writes, which are never taken for rotated files.
    pub outputs: Arc<[PathBuf]>,
    pub state: Option<PathBuf>,
    pub follows: bool,
    /// Whether an input is read as new although it begins as one that has been counted.
    pub is_lenient: bool,
    pub listings: Listings,
    /// Set by a signal.
    pub stop: Arc<AtomicBool>,
    /// Rung when bytes arrive, to end the loop's wait.
    pub bell: Sender<()>,
}

impl Setup {
    /// A file that the run writes is never one of its logs, whatever its name.
    fn leave_out_outputs(&self, paths: &mut Vec<PathBuf>) {
        if paths.is_empty() {
            return;
        }
        let outputs: Vec<_> = self
            .outputs
            .iter()
            .filter_map(|it| Identity::of_path(it))
            .collect();
        paths.retain(|path| Identity::of_path(path).is_none_or(|it| !outputs.contains(&it)));
        leave_out_state(paths, self.state.as_deref());
    }
}

fn leave_out_state(paths: &mut Vec<PathBuf>, state: Option<&Path>) {
    paths.retain(|path| !state.is_some_and(|dir| state::is_part_of(dir, path)));
}
