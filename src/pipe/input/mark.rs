//! A sample of an input or output, by which it can be told again.

use std::fs::File;
use std::io;

use serde::{Deserialize, Serialize};

use crate::io::buffer::Buffer;

/// The length of a sample.
pub const HEAD_LEN: u64 = 1024;

/// An offset, and the checksum of the bytes just before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    crc32: u32,
}

impl Mark {
    pub fn of(file: &File, offset: u64) -> io::Result<Self> {
        let mut bytes = Buffer::default();
        bytes.read_at(file, offset.saturating_sub(HEAD_LEN)..offset)?;
        Ok(Self {
            offset,
            crc32: crc32fast::hash(&bytes),
        })
    }

    /// The mark at the end of `head`, which is no longer than a sample.
    pub fn of_head(head: &[u8]) -> Self {
        Self {
            offset: head.len() as u64,
            crc32: crc32fast::hash(head),
        }
    }
}
