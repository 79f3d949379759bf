//! What is remembered of a file or a pipe, in a state and while a log is followed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;

use highwater::WatermarkGenerator;
use serde::{Deserialize, Serialize};

use super::file::{LogFile, Mark, Packing, SAMPLE_LEN};
use super::rotation::absolute;
use crate::decode::position::Position;
use crate::text::as_chars;

/// Of a compressed file that is left out, only so much is unpacked to know it by.
pub const SKIMMED_LEN: u64 = 64 << 10;
const LEAST_LOGS_REMEMBERED: usize = 256;

/// What is known of the inputs that no source has: at the start, of all those of earlier runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    /// The most recent first.
    #[serde(rename = "absent")]
    pub records: Vec<Record>,
    #[serde(default, skip_serializing_if = "Followed::is_empty")]
    pub followed: Followed,
    /// The most logs that there have been at once.
    #[serde(default)]
    most_logs: usize,
    /// When the state was last saved, in nanoseconds since 1970. `None` in its first run.
    #[serde(skip)]
    pub last_save: Option<i64>,
}

impl Memory {
    pub fn count_logs(&mut self, count: usize) {
        self.most_logs = self.most_logs.max(count);
    }

    /// Adds the records of logs that have gone, and forgets those that have been gone longest.
    /// There is always room for a whole folder that is away for a while.
    pub fn remember(&mut self, records: Vec<Record>) {
        self.records.splice(..0, records);
        let (most, mut logs) = (self.most_logs.max(LEAST_LOGS_REMEMBERED), HashSet::new());
        self.records.retain(|record| {
            let log = record.log();
            logs.contains(&log) || (logs.len() < most && logs.insert(log))
        });
    }
}

/// The absolute path of each log or pattern that has been followed. In a state of version 2 each
/// had a time, in nanoseconds since 1970, by which its rotated files were ignored. That is kept
/// until a follower has marked those files as left out.
pub type Followed = BTreeMap<String, Option<i64>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    /// The absolute path of the log that it is a file of. Older states have it only if that was
    /// followed.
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
    /// How a pipe began in the last run that had events from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opening: Option<Opening>,
    /// What an older state has in its place: the mark of the pipe's first KiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipe_head: Option<Mark>,
}

/// The start of a text that has been counted, with a character from U+0000 to U+00FF for each byte.
#[derive(Clone, Serialize, Deserialize)]
pub struct Opening {
    /// The lines above the first event.
    titles: String,
    /// Up to a KiB.
    events: String,
}

/// How a text compares with an [`Opening`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Different,
    SameTitlesSoFar,
    SameEventsSoFar,
    Same,
}

impl Opening {
    /// From the `head` of a text that has been read to `position`, if an event begins in it.
    pub fn of(head: &[u8], position: &Position) -> Option<Self> {
        let first = position.first_event.as_ref()?.start as usize;
        let start = memchr::memrchr(b'\n', head.get(..=first)?).map_or(0, |newline| newline + 1);
        let end = (first as u64 + SAMPLE_LEN).min(position.place.offset) as usize;
        let events = head.get(start..end.min(head.len()))?;
        (!events.is_empty()).then(|| Self {
            titles: as_chars(&head[..start]),
            events: as_chars(events),
        })
    }

    /// Titles may differ, as long as they have as many lines.
    pub fn compare(&self, text: &[u8]) -> Likeness {
        let agrees =
            |own: &str, text: &[u8]| own.chars().zip(text).all(|(a, b)| a == char::from(*b));
        let last_line = text
            .split_inclusive(|byte| *byte == b'\n')
            .next_back()
            .unwrap_or_default();
        let mut parts = text.splitn(self.titles.matches('\n').count() + 1, |byte| *byte == b'\n');
        match parts.nth(self.titles.matches('\n').count()) {
            Some(events @ [_, ..]) if !agrees(&self.events, events) => Likeness::Different,
            Some(events) if events.len() >= self.events.chars().count() => Likeness::Same,
            Some([_, ..]) => Likeness::SameEventsSoFar,
            // The last of the titles may be a header, and then this is a row without one.
            Some(_) if !self.titles.ends_with(&as_chars(last_line)) => Likeness::Different,
            _ => Likeness::SameTitlesSoFar,
        }
    }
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
    /// It is older than the first run, which did not name it. It is read if a later run does.
    Unnamed,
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
const FIRST_MARK: u64 = 2 * SAMPLE_LEN;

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
            opening: None,
            pipe_head: None,
        }
    }

    /// The absolute path of its log, or else of its file.
    pub fn log(&self) -> String {
        self.log.clone().unwrap_or_else(|| absolute(&self.name))
    }

    pub fn is_to_be_read(&self) -> bool {
        !matches!(self.status, Status::LeftOut | Status::Unnamed)
    }

    /// An older state does not say where a file's first event is. It is taken to end within the
    /// first samples.
    pub fn assume_first_event(&mut self) {
        self.position.tally.events = self.position.place.line.saturating_sub(1);
        let end = FIRST_MARK.max(self.head().len() as u64).min(self.offset());
        if self.fingerprint.is_some() && self.is_to_be_read() && end > 0 {
            self.position.first_event = Some(end..end);
        }
    }

    /// How its file or pipe began, if it has had an event.
    pub fn opening(&self) -> Option<Opening> {
        (self.opening.clone()).or_else(|| Opening::of(&self.head(), &self.position))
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
        if !self.is_to_be_read() {
            self.position.place.offset = file.len;
        }
        let offset = self.offset();
        (self.name, self.packing) = (file.name.clone(), file.packing);
        if self.status == Status::Gone {
            self.status = Status::Open(offset);
        }
        let fingerprint = self.fingerprint.get_or_insert_default();
        fingerprint.head = as_chars(&file.head);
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
        let first_event = self.position.first_event.as_ref().map_or(0, |it| it.end);
        let Some(Fingerprint { marks, .. }) = &mut self.fingerprint else {
            return Ok(());
        };
        let powers = (FIRST_MARK.ilog2()..u64::BITS).map(|power| 1 << power);
        let offsets: BTreeSet<_> = powers
            .take_while(|at| *at < end)
            .chain([first_event, offset, end])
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

    /// False if `file` is sure to have nothing of this one. That is quickly seen.
    pub fn may_be_in(&self, file: &LogFile) -> bool {
        let agrees = |it: &Fingerprint| {
            it.head
                .chars()
                .zip(&file.head)
                .take(self.offset().max(1) as usize)
                .all(|(old, new)| old == char::from(*new))
        };
        self.fingerprint
            .as_ref()
            .is_none_or(|it| !file.head.is_empty() && agrees(it))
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
        let is_skimmed = self.packing.is_some() && known == SKIMMED_LEN;
        let has_room =
            file.len == known || (file.len > known && (self.is_to_be_read() || is_skimmed));
        Ok(known > 0 && has_room && self.fits(file, known)?)
    }

    /// Whether `file` is the same up to the end of this one's first event.
    pub fn has_first_event_in(&self, file: &LogFile) -> io::Result<bool> {
        match (&self.opening, &self.position.first_event) {
            (Some(pipe), _) => Ok(pipe.compare(&file.head) >= Likeness::SameEventsSoFar),
            (None, Some(first)) => Ok(file.len >= first.end && self.fits(file, first.end)?),
            (None, None) => Ok(false),
        }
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
            .dialect
            .as_ref()
            .and_then(|it| it.header.as_ref());
        // The header's bytes leave out up to three of a byte order mark, and two of CR LF.
        len > header.map_or(0, |header| header.bytes.len() as u64 + 5)
    }
}
