//! Cuts the text of a file into blocks, and reads ahead what can only be read in order.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, iter, thread};

use crossbeam_channel::{Receiver, Sender};

use super::file::LogFile;
use crate::io::buffer::Buffer;
use crate::io::unpack;

/// Every input is read a little at the start, to learn its first time, and may then wait long for
/// its turn. So a packed file keeps its decompressor only past this offset.
const KEPT_OPEN_FROM: u64 = 64 << 10;
const BLOCKS_AHEAD: usize = 4;

pub type Chunk = io::Result<Vec<u8>>;

/// The bytes of a block, or where any thread can fetch them.
pub enum Content {
    File(Arc<LogFile>, Range<u64>),
    Bytes(Vec<u8>),
}

impl Content {
    /// Returns false if their file has been truncated, so that the bytes are not to be used.
    pub fn load(self, bytes: &mut Buffer) -> io::Result<bool> {
        match self {
            Content::File(file, range) => file.read(range, bytes).and_then(|()| file.is_intact()),
            Content::Bytes(own) => {
                *bytes = own.into();
                Ok(true)
            }
        }
    }
}

pub struct FileBlocks {
    pub file: Arc<LogFile>,
    offset: u64,
    /// The rest of a packed file, while its decompressor is kept.
    unpacked: Option<Box<dyn Iterator<Item = Chunk>>>,
    stored_position: Arc<AtomicU64>,
    may_use_a_thread: bool,
}

impl FileBlocks {
    /// Begins at `offset` of the text.
    pub fn new(file: Arc<LogFile>, offset: u64, may_use_a_thread: bool) -> Self {
        Self {
            file,
            offset,
            unpacked: None,
            stored_position: Arc::default(),
            may_use_a_thread,
        }
    }

    /// Unpacks no more of a packed file.
    pub fn skip_the_rest(&mut self) {
        self.unpacked = Some(Box::new(iter::empty()));
        self.stored_position = Arc::new(self.file.metadata.len().into());
    }

    /// How many of the stored bytes are done with.
    pub fn progress(&self) -> u64 {
        match self.file.is_packed {
            true => self.stored_position.load(Ordering::Relaxed),
            false => self.offset,
        }
    }

    pub fn next(&mut self, len: u64) -> io::Result<Option<Content>> {
        if !self.file.is_packed {
            let range = self.offset..(self.offset + len).min(self.file.len);
            self.offset = range.end;
            return Ok((!range.is_empty()).then(|| Content::File(self.file.clone(), range)));
        }
        let block = self.next_unpacked(len);
        if !self.file.is_intact()? {
            // Whoever loads this finds that the file has been cut, as with a plain one.
            return Ok(Some(Content::File(self.file.clone(), 0..0)));
        }
        Ok(block?.map(Content::Bytes))
    }

    fn next_unpacked(&mut self, len: u64) -> io::Result<Option<Vec<u8>>> {
        let is_kept = self.offset + len >= KEPT_OPEN_FROM;
        let mut blocks = match self.unpacked.take() {
            Some(blocks) => blocks,
            None => {
                let mut text = self.file.text(self.stored_position.clone())?;
                unpack::skip(&mut text, self.offset)?;
                let blocks = iter::repeat_with(move || unpack::block(&mut text, len as usize));
                if is_kept && self.may_use_a_thread {
                    Box::new(read_ahead(blocks, BLOCKS_AHEAD, None)?.into_iter())
                } else {
                    Box::new(blocks) as Box<dyn Iterator<Item = Chunk>>
                }
            }
        };
        let block = blocks.next().transpose()?.filter(|block| !block.is_empty());
        self.offset += block.as_ref().map_or(0, |block| block.len() as u64);
        self.unpacked = is_kept.then_some(blocks);
        if block.is_none() {
            self.skip_the_rest();
        }
        Ok(block)
    }
}

/// Takes `chunks` on a thread of their own, up to the first that is empty or an error, and at most
/// `ahead` of the receiver. The `bell` is rung for each, and at the end.
pub fn read_ahead(
    chunks: impl Iterator<Item = Chunk> + Send + 'static,
    ahead: usize,
    bell: Option<Sender<()>>,
) -> io::Result<Receiver<Chunk>> {
    let (sender, receiver) = crossbeam_channel::bounded(ahead);
    thread::Builder::new().spawn(move || {
        let ring = || bell.as_ref().map(|bell| bell.try_send(()));
        for chunk in chunks.take_while(|chunk| !chunk.as_ref().is_ok_and(Vec::is_empty)) {
            let has_failed = chunk.is_err();
            if sender.send(chunk).is_err() || has_failed {
                break;
            }
            ring();
        }
        drop(sender);
        ring();
    })?;
    Ok(receiver)
}
