//! A regular file, which is read at any offset and may be rotated while it is.

use std::fs::File;
use std::io;
use std::ops::Range;

use super::mark::HEAD_LEN;
use crate::io::buffer::Buffer;

pub struct LogFile {
    pub file: File,
    /// Its length and first bytes when it was opened. It is read no further.
    pub len: u64,
    pub head: Vec<u8>,
}

impl LogFile {
    pub fn new(file: File) -> io::Result<Self> {
        let (len, mut head) = (file.metadata()?.len(), Buffer::default());
        head.read_at(&file, 0..len.min(HEAD_LEN))?;
        Ok(Self {
            file,
            len,
            head: head.to_vec(),
        })
    }

    /// Returns false, with no bytes, if the file has been cut, or cut and written anew.
    pub fn read(&self, range: Range<u64>, bytes: &mut Buffer) -> io::Result<bool> {
        bytes.read_at(&self.file, range)?;
        let is_intact = self.is_intact()?;
        if !is_intact {
            bytes.read_at(&self.file, 0..0)?;
        }
        Ok(is_intact)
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
            ours.read_at(&self.file, range.clone())?;
            theirs.read_at(&other.file, range)?;
            (same, at) = (*ours == *theirs, at + STEP);
        }
        Ok(same)
    }

    pub fn is_intact(&self) -> io::Result<bool> {
        let mut head = Buffer::default();
        head.read_at(&self.file, 0..self.head.len() as u64)?;
        Ok(*head == *self.head && self.file.metadata()?.len() >= self.len)
    }
}
