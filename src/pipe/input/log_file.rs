//! The text of a regular file, at any offset. A file is *packed* if it is compressed or in another
//! encoding, so that its text can only be had from the start.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::mark::{HEAD_LEN, Mark};
use super::stored::{Pass, Stored};
use crate::io::buffer::Buffer;
use crate::io::unpack::{self, Fallback, Reader};

pub struct LogFile {
    pub stored: Arc<Stored>,
    /// The length and first bytes of its text. A packed file has them after [`LogFile::measure`].
    pub len: u64,
    pub head: Vec<u8>,
    /// Only a packed file that has been measured has one.
    pub seal: Option<Seal>,
    /// Earlier runs have taken all that this one could, so it need not be unpacked.
    pub is_spent: bool,
    encoding: Fallback,
    cursor: Mutex<Option<Cursor>>,
}

/// What is needed to recognise a packed file without unpacking it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    /// The first and last of its stored bytes.
    pub ends: [Mark; 2],
    pub text_len: u64,
    /// If false, the file is only in another encoding, and may still grow.
    pub is_compressed: bool,
}

impl LogFile {
    pub fn new(file: File, encoding: Fallback) -> io::Result<Self> {
        let stored = Stored::new(file)?;
        let (len, head) = if unpack::is_plain(&stored.head, encoding) {
            (stored.len, stored.head.clone())
        } else {
            Default::default()
        };
        Ok(Self {
            stored: stored.into(),
            len,
            head,
            seal: None,
            is_spent: false,
            encoding,
            cursor: Mutex::default(),
        })
    }

    pub fn is_packed(&self) -> bool {
        !unpack::is_plain(&self.stored.head, self.encoding)
    }

    /// All of the text. `position` follows how much of the stored file has been read for it.
    pub fn text(&self, position: Arc<AtomicU64>) -> io::Result<Reader> {
        unpack::text(Pass::new(self.stored.clone(), position), self.encoding)
    }

    /// Finds the length of a packed file's text. Unless `known` can tell it from the
    /// [`Seal::ends`], the whole file is unpacked, which also verifies its checksum.
    pub fn measure(&mut self, known: impl FnOnce(&[Mark; 2]) -> Option<u64>) -> io::Result<()> {
        let Stored { file, len, head } = &*self.stored;
        let ends = [Mark::of_head(head), Mark::of(file, *len)?];
        let mut text = self.text(Arc::default())?;
        let head_len = text.by_ref().take(HEAD_LEN).read_to_end(&mut self.head)?;
        let text_len = match known(&ends) {
            Some(text_len) => text_len,
            None => head_len as u64 + io::copy(&mut text, &mut io::sink())?,
        };
        self.len = text_len;
        self.seal = Some(Seal {
            ends,
            text_len,
            is_compressed: unpack::is_compressed(head),
        });
        Ok(())
    }

    /// Returns false, with no bytes, if the file has been cut, or cut and written anew.
    pub fn read(&self, range: Range<u64>, bytes: &mut Buffer) -> io::Result<bool> {
        self.read_unchecked(range, bytes)?;
        let is_intact = self.stored.is_intact()?;
        if !is_intact {
            *bytes = Buffer::default();
        }
        Ok(is_intact)
    }

    /// In a packed file this is cheap only if no earlier range began further on.
    fn read_unchecked(&self, range: Range<u64>, bytes: &mut Buffer) -> io::Result<()> {
        if range.is_empty() || !self.is_packed() {
            return bytes.read_at(&self.stored.file, range);
        }
        let mut kept = self.cursor.lock().expect("reading does not panic");
        let mut cursor = match kept.take() {
            Some(cursor) if cursor.start <= range.start => cursor,
            _ => Cursor::new(self.text(Arc::default())?),
        };
        *bytes = cursor.read(range.clone())?.to_vec().into();
        *kept = (range.end < self.len).then_some(cursor);
        Ok(())
    }

    pub fn mark(&self, offset: u64) -> io::Result<Mark> {
        let mut sample = Buffer::default();
        self.read_unchecked(Mark::sampled(offset), &mut sample)?;
        Ok(Mark::new(offset, &sample))
    }

    /// Compares every byte.
    pub fn is_start_of(&self, other: &LogFile) -> io::Result<bool> {
        const STEP: u64 = 1 << 16;
        let (mut ours, mut theirs) = (Buffer::default(), Buffer::default());
        let (mut same, mut at) = (
            self.len <= other.len && other.head.starts_with(&self.head),
            0,
        );
        while same && at < self.len {
            let range = at..self.len.min(at + STEP);
            self.read_unchecked(range.clone(), &mut ours)?;
            other.read_unchecked(range, &mut theirs)?;
            (same, at) = (*ours == *theirs, at + STEP);
        }
        Ok(same)
    }
}

/// A place in a text that only moves forward.
struct Cursor {
    text: Reader,
    start: u64,
    /// The bytes from `start` that have been taken from the text, since the next range may overlap.
    held: Vec<u8>,
}

impl Cursor {
    fn new(text: Reader) -> Self {
        Self {
            text,
            start: 0,
            held: Vec::new(),
        }
    }

    fn read(&mut self, range: Range<u64>) -> io::Result<&[u8]> {
        let (step, len) = (range.start - self.start, range.end - range.start);
        let dropped = step.min(self.held.len() as u64);
        self.held.drain(..dropped as usize);
        unpack::skip(&mut self.text, step - dropped)?;
        self.start = range.start;
        let missing = len.saturating_sub(self.held.len() as u64);
        (&mut self.text).take(missing).read_to_end(&mut self.held)?;
        Ok(&self.held[..self.held.len().min(len as usize)])
    }
}
