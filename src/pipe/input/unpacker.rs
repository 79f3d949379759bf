//! The text of a packed file, block by block.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use crossbeam_channel::Receiver;

use super::block::Content;
use super::log_file::LogFile;
use crate::io::unpack::{self, Reader};

/// Every input is read a little at the start, to learn its first time, and may then wait long for
/// its turn. So a file keeps its decompressor only past this offset, and gets a thread later still.
const KEPT_OPEN_FROM: u64 = 64 << 10;
const BLOCKS_BEFORE_A_THREAD: usize = 8;
const BLOCKS_AHEAD: usize = 4;

pub struct Unpacker {
    pub file: Arc<LogFile>,
    stage: Stage,
    stored_position: Arc<AtomicU64>,
    may_use_a_thread: bool,
}

enum Stage {
    Closed { offset: u64 },
    Here { text: Reader, blocks: usize },
    Beside(Receiver<io::Result<Vec<u8>>>),
    Ended,
}

impl Unpacker {
    /// Begins at `offset` of the text.
    pub fn new(file: LogFile, offset: u64, may_use_a_thread: bool) -> Self {
        Self {
            stage: if file.is_spent {
                Stage::Ended
            } else {
                Stage::Closed { offset }
            },
            file: file.into(),
            stored_position: Arc::default(),
            may_use_a_thread,
        }
    }

    /// How many of the stored bytes are done with.
    pub fn progress(&self) -> u64 {
        match self.stage {
            Stage::Ended => self.file.stored.len,
            _ => self.stored_position.load(Ordering::Relaxed),
        }
    }

    pub fn next(&mut self, block_len: u64) -> io::Result<Option<Content>> {
        if matches!(self.stage, Stage::Ended) {
            return Ok(None);
        }
        let block = self.next_block(block_len as usize)?;
        if !self.file.stored.is_intact()? {
            // Whoever reads this finds that the file has been cut, as with a plain one.
            return Ok(Some(Content::File(self.file.clone(), 0..0)));
        }
        if block.is_empty() {
            self.stage = Stage::Ended;
            return Ok(None);
        }
        Ok(Some(Content::Bytes(block)))
    }

    /// Empty at the end.
    fn next_block(&mut self, len: usize) -> io::Result<Vec<u8>> {
        let (mut text, blocks) = match std::mem::replace(&mut self.stage, Stage::Ended) {
            Stage::Closed { offset } => {
                let mut text = self.file.text(self.stored_position.clone())?;
                unpack::skip(&mut text, offset)?;
                let offset = offset + len as u64;
                if offset < KEPT_OPEN_FROM {
                    self.stage = Stage::Closed { offset };
                    return unpack::block(&mut text, len);
                }
                (text, 1)
            }
            Stage::Here { text, blocks } => (text, blocks + 1),
            Stage::Beside(blocks) => {
                let block = blocks.recv().unwrap_or(Ok(Vec::new()));
                self.stage = Stage::Beside(blocks);
                return block;
            }
            Stage::Ended => return Ok(Vec::new()),
        };
        let block = unpack::block(&mut text, len)?;
        self.stage = if self.may_use_a_thread && blocks >= BLOCKS_BEFORE_A_THREAD {
            Stage::Beside(spawn(text, len)?)
        } else {
            Stage::Here { text, blocks }
        };
        Ok(block)
    }
}

fn spawn(mut text: Reader, block_len: usize) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, blocks) = crossbeam_channel::bounded(BLOCKS_AHEAD);
    thread::Builder::new().spawn(move || {
        loop {
            let block = unpack::block(&mut text, block_len);
            let is_last = block.as_ref().map_or(true, Vec::is_empty);
            if sender.send(block).is_err() || is_last {
                break;
            }
        }
    })?;
    Ok(blocks)
}
