//! Samples by which a file can be recognised without reading all of it.

use std::io;

use serde::{Deserialize, Serialize};

use crate::pipe::input::log_file::LogFile;
use crate::pipe::input::mark::{HEAD_LEN, Mark};

/// Samples of what has been read of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The first bytes, with a character from U+0000 to U+00FF for each.
    head: String,
    /// Checksums at 2, 4, 8… KiB, and where reading stopped.
    marks: Vec<Mark>,
}

impl Fingerprint {
    /// A file that is shorter than this has only been compared by its head.
    pub const FIRST_MARK: u64 = 2 * HEAD_LEN;

    /// The fingerprint of a file, which builds on the `earlier` one if there is any.
    pub fn of(log: &LogFile, earlier: Option<Fingerprint>) -> Self {
        let head = log.head.iter().copied().map(char::from).collect();
        Self {
            head,
            marks: earlier.map_or(Vec::new(), |earlier| earlier.marks),
        }
    }

    /// The file has been read up to `offset`. One that has been cut since keeps its old marks.
    pub fn extend(&mut self, log: &LogFile, offset: u64) -> io::Result<()> {
        let mut marks = self.marks.clone();
        marks.pop_if(|last| !last.offset.is_power_of_two());
        let done = marks.last().map_or(0, |last| last.offset);
        let powers = (Self::FIRST_MARK.ilog2()..u64::BITS).map(|power| 1 << power);
        for offset in powers
            .take_while(|power| *power < offset)
            .chain([offset])
            .filter(|at| *at > done)
        {
            marks.push(log.mark(offset)?);
        }
        if log.stored.is_intact()? {
            self.marks = marks;
        }
        Ok(())
    }

    pub fn head_len(&self) -> u64 {
        self.head.chars().count() as u64
    }

    /// The first `len` bytes of the head, or all that it has.
    pub fn head(&self, len: u64) -> Vec<u8> {
        self.head
            .chars()
            .take(len.min(HEAD_LEN) as usize)
            .map(|c| c as u8)
            .collect()
    }

    /// Whether `log` is the same in all the samples from its first `len` bytes.
    pub fn fits(&self, log: &LogFile, len: u64) -> io::Result<bool> {
        let mut pairs = self
            .head
            .chars()
            .zip(&log.head)
            .take(len.min(HEAD_LEN) as usize);
        let mut fits = pairs.all(|(old, new)| old == char::from(*new));
        for mark in self.marks.iter().filter(|mark| mark.offset <= len) {
            fits = fits && log.mark(mark.offset)? == *mark;
        }
        Ok(fits)
    }
}
