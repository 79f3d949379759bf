//! Cheap ways to tell a file again.

use std::fs::File;
use std::io;

use serde::{Deserialize, Serialize};

use crate::io::buffer::Buffer;

/// How many bytes are looked at, at a file's start or before an offset.
pub const SAMPLE_LEN: u64 = 1024;

/// An offset, and the checksum of the bytes just before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    crc32: u32,
}

impl Mark {
    pub fn of(file: &File, offset: u64) -> io::Result<Self> {
        let mut bytes = Buffer::default();
        bytes.read_at(file, offset.saturating_sub(SAMPLE_LEN)..offset)?;
        Ok(Self {
            offset,
            crc32: crc32fast::hash(&bytes),
        })
    }
}

/// A file's first bytes. Stored as a string with one character, U+0000 to U+00FF, for each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct Head(pub Vec<u8>);

impl Head {
    pub fn of(file: &File, len: u64) -> io::Result<Self> {
        let mut bytes = Buffer::default();
        bytes.read_at(file, 0..len.min(SAMPLE_LEN))?;
        Ok(Self(bytes.to_vec()))
    }

    /// Whether the two are the same as far as both go, up to `limit`.
    pub fn agrees(&self, other: &Head, limit: u64) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .take(limit.min(SAMPLE_LEN) as usize)
            .all(|(a, b)| a == b)
    }
}

impl From<Head> for String {
    fn from(head: Head) -> Self {
        head.0.into_iter().map(char::from).collect()
    }
}

impl From<String> for Head {
    fn from(text: String) -> Self {
        Head(text.chars().map(|c| c as u8).collect())
    }
}
