//! Room for the kernel to copy input into.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

const PAGE: usize = 4096;
/// What a pipe holds by default.
const CHUNK_LEN: usize = 1 << 16;

/// Bytes that start at a page boundary. The allocator would put them sixteen bytes past one, and
/// from there the kernel's copy out of the page cache is four times slower on some processors.
#[derive(Default)]
pub struct Buffer {
    storage: Vec<u8>,
    start: usize,
}

impl Buffer {
    /// Makes it `len` bytes long, with unspecified contents.
    fn room(&mut self, len: usize) -> &mut [u8] {
        if self.storage.capacity() < self.start + len {
            self.storage = Vec::with_capacity(len + PAGE);
            self.start = self.storage.as_ptr().addr().wrapping_neg() % PAGE;
        }
        self.storage.resize(self.start + len, 0);
        &mut self.storage[self.start..]
    }

    /// Replaces the bytes by as much of `range` as the file has.
    pub fn read_at(&mut self, file: &File, range: Range<u64>) -> io::Result<()> {
        let (room, mut filled) = (self.room((range.end - range.start) as usize), 0);
        while filled < room.len() {
            match file.read_at(&mut room[filled..], range.start + filled as u64) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.storage.truncate(self.start + filled);
        Ok(())
    }

    /// Replaces the bytes by what one read brings; none at the end of input.
    pub fn read(&mut self, source: &mut impl Read) -> io::Result<()> {
        self.read_up_to(source, CHUNK_LEN)
    }

    pub fn read_up_to(&mut self, source: &mut impl Read, len: usize) -> io::Result<()> {
        loop {
            match source.read(self.room(len)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => return read.map(|len| self.storage.truncate(self.start + len)),
            }
        }
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(storage: Vec<u8>) -> Self {
        Self { storage, start: 0 }
    }
}

impl std::ops::Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage[self.start..]
    }
}
