//! What is remembered of a file or a pipe, in a state and while a log is followed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use highwater::WatermarkGenerator;
use serde::{Deserialize, Serialize};

use super::file::{LogFile, Mark, Packing, SAMPLE_LEN};
use crate::decode::event_reader::Position;

/// What earlier runs have left of all their inputs.
#[derive(Default)]
pub struct Memory {
    /// The most recent first.
    pub records: Vec<Record>,
    pub followed: Followed,
}

/// The absolute path of each log or pattern that has been followed. In a state of version 2 each
/// had a time, in nanoseconds since 1970, by which its rotated files were ignored. That is kept
/// until a follower has marked those files as left out.
pub type Followed = BTreeMap<String, Option<i64>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    /// The followed log that it is a file of, as in [`Followed`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    pub status: Status,
    /// `None` for a pipe, which is known by its name.
    pub fingerprint: Option<Fingerprint>,
    /// Of the packed file that it was last found in.
    #[serde(rename = "seal", default, skip_serializing_if = "Option::is_none")]
    pub packing: Option<Packing>,
    #[serde(flatten)]
    pub position: Position,
    pub generator: WatermarkGenerator,
    /// How a pipe began in the last run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipe_head: Option<Mark>,
}

/// What a file is doing.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It may grow. It had this length when all its whole lines were last read.
    Open(u64),
    /// It has been read to its end at this length, and a newer file of its log has taken over.
    Finished(u64),
    /// It is not to be read, unless it changes: it is older than the first start, or a copy.
    LeftOut,
    /// It has vanished, and any warning about that has been given.
    Gone,
}

/// Samples by which a file can be recognised without reading all of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The first bytes, with a character from U+0000 to U+00FF for each.
    head: String,
    /// Checksums at 2, 4, 8… KiB, at the file's end, and where reading stopped.
    marks: Vec<Mark>,
}

/// A file that is shorter than this has only been compared by its head.
pub const FIRST_MARK: u64 = 2 * SAMPLE_LEN;

impl Record {
    /// For something of which nothing has been read.
    pub fn new(name: &str, generator: &WatermarkGenerator) -> Self {
        Self {
            name: name.into(),
            log: None,
            status: Status::Open(0),
            fingerprint: None,
            packing: None,
            position: Position::default(),
            generator: generator.clone(),
            pipe_head: None,
        }
    }

    pub fn left_out(file: &LogFile, generator: &WatermarkGenerator) -> Self {
        let mut record = Self::new(&file.name, generator);
        (record.status, record.position.place.offset) = (Status::LeftOut, file.len);
        record
    }

    pub fn offset(&self) -> u64 {
        self.position.place.offset
    }

    /// Notes that its file has vanished, so that no later run warns of it.
    pub fn retire(&mut self) {
        if let Status::Open(_) = self.status {
            self.status = Status::Gone;
        }
    }

    /// Takes note of the file that has its bytes now.
    pub fn found_in(&mut self, file: &LogFile) -> io::Result<()> {
        let offset = self.offset();
        (self.name, self.packing) = (file.name.clone(), file.packing);
        if self.status == Status::Gone {
            self.status = Status::Open(offset);
        }
        let fingerprint = self.fingerprint.get_or_insert_default();
        fingerprint.head = file.head.iter().copied().map(char::from).collect();
        fingerprint.marks.retain(|mark| mark.offset <= offset);
        self.sample(file)
    }

    /// Takes note of how far `file` has been read.
    pub fn read_to(&mut self, position: Position, file: &LogFile) -> io::Result<()> {
        self.position = position;
        self.sample(file)
    }

    /// Takes the checksums of a plain file up to its end at once, since it may be truncated before
    /// the next save. If it has been already, the old checksums are kept.
    fn sample(&mut self, file: &LogFile) -> io::Result<()> {
        let offset = self.offset();
        let end = if file.is_packed { offset } else { file.len };
        let Some(Fingerprint { marks, .. }) = &mut self.fingerprint else {
            return Ok(());
        };
        let powers = (FIRST_MARK.ilog2()..u64::BITS).map(|power| 1 << power);
        let offsets: BTreeSet<_> = powers
            .take_while(|at| *at < end)
            .chain([offset, end])
            .collect();
        let mark_at = |at| match marks.iter().find(|mark| mark.offset == at) {
            Some(known) => Ok(*known),
            None => file.mark(at),
        };
        let new = offsets
            .into_iter()
            .filter(|at| *at > 0)
            .map(mark_at)
            .collect();
        if file.is_intact()? {
            *marks = io::Result::from(new)?;
        }
        Ok(())
    }

    /// The bytes that a file must begin with to be this one: the head, as far as it has been read.
    pub fn head(&self) -> Vec<u8> {
        let head = self.fingerprint.iter().flat_map(|it| it.head.chars());
        let len = if self.offset() == 0 {
            u64::MAX
        } else {
            self.offset()
        };
        head.take(len as usize).map(|c| c as u8).collect()
    }

    /// Whether `file` is the same in all the samples from its first `len` bytes.
    pub fn fits(&self, file: &LogFile, len: u64) -> io::Result<bool> {
        let Some(Fingerprint { head, marks }) = &self.fingerprint else {
            return Ok(false);
        };
        let mut pairs = head.chars().zip(&file.head).take(len as usize);
        let mut fits = pairs.all(|(old, new)| old == char::from(*new));
        for mark in marks.iter().filter(|mark| mark.offset <= len) {
            fits = fits && file.mark(mark.offset)? == *mark;
        }
        Ok(fits)
    }

    /// Whether `file` has the bytes that have been read of this one.
    pub fn goes_on_in(&self, file: &LogFile) -> io::Result<bool> {
        if file.packing.is_some() && file.packing == self.packing {
            return Ok(true);
        }
        let known = self.offset().max(self.head().len() as u64);
        let has_room = match self.status {
            Status::LeftOut => file.len == known,
            _ => file.len >= known,
        };
        Ok(known > 0 && has_room && self.fits(file, known)?)
    }

    /// Whether `file` has the rows that have been read of this one.
    pub fn has_rows_in(&self, file: &LogFile) -> bool {
        self.has_rows_within(self.offset()) && self.goes_on_in(file).unwrap_or(false)
    }

    /// Whether its own file is still there. Then `other` is only a log that begins alike, or a
    /// copy.
    pub fn is_also_elsewhere(&self, other: &LogFile) -> bool {
        let own = LogFile::measured(self.name.as_ref(), other.encoding);
        own.is_some_and(|own| own.identity() != other.identity() && self.has_rows_in(&own))
    }

    /// Whether its first `len` bytes are more than the header that all files of a table have.
    pub fn has_rows_within(&self, len: u64) -> bool {
        let header = self
            .position
            .layout
            .as_ref()
            .and_then(|it| it.header.as_ref());
        // The header's bytes leave out up to three of a byte order mark, and two of CR LF.
        len > header.map_or(0, |header| header.bytes.len() as u64 + 5)
    }
}
