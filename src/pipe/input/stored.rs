//! The bytes of a regular file as they lie on disk. It may be rotated while it is read.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::mark::HEAD_LEN;
use crate::io::buffer::Buffer;

pub struct Stored {
    pub file: File,
    /// Its length and first bytes when it was opened. It is read no further.
    pub len: u64,
    pub head: Vec<u8>,
}

impl Stored {
    pub fn new(file: File) -> io::Result<Self> {
        let (len, mut head) = (file.metadata()?.len(), Buffer::default());
        head.read_at(&file, 0..len.min(HEAD_LEN))?;
        Ok(Self {
            file,
            len,
            head: head.to_vec(),
        })
    }

    /// False if it has been cut, or cut and written anew.
    pub fn is_intact(&self) -> io::Result<bool> {
        let mut head = Buffer::default();
        head.read_at(&self.file, 0..self.head.len() as u64)?;
        Ok(*head == *self.head && self.file.metadata()?.len() >= self.len)
    }
}

/// One reading from front to back, which does not disturb any other.
pub struct Pass {
    stored: Arc<Stored>,
    at: u64,
    /// A copy of `at` for others to see, since the pass itself disappears into a decompressor.
    position: Arc<AtomicU64>,
}

impl Pass {
    pub fn new(stored: Arc<Stored>, position: Arc<AtomicU64>) -> Self {
        Self {
            stored,
            at: 0,
            position,
        }
    }
}

impl Read for Pass {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.stored.len - self.at).min(room.len() as u64) as usize;
        let len = self.stored.file.read_at(&mut room[..wanted], self.at)?;
        self.at += len as u64;
        self.position.store(self.at, Ordering::Relaxed);
        Ok(len)
    }
}
