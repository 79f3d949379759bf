//! A sample of an input or output, by which a later run can recognise it.

use std::fs::File;
use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::io::buffer::Buffer;

/// The length of a sample.
pub const HEAD_LEN: u64 = 1024;

/// An offset, and the checksum of the bytes just before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    crc32: u32,
}

impl Mark {
    /// The bytes that the mark at `offset` is made of.
    pub fn sampled(offset: u64) -> Range<u64> {
        offset.saturating_sub(HEAD_LEN)..offset
    }

    pub fn new(offset: u64, sample: &[u8]) -> Self {
        Self {
            offset,
            crc32: crc32fast::hash(sample),
        }
    }

    pub fn of(file: &File, offset: u64) -> io::Result<Self> {
        let mut sample = Buffer::default();
        sample.read_at(file, Self::sampled(offset))?;
        Ok(Self::new(offset, &sample))
    }

    /// The mark at the end of `head`, which is no longer than a sample.
    pub fn of_head(head: &[u8]) -> Self {
        Self::new(head.len() as u64, head)
    }
}
