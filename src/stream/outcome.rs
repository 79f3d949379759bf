//! What can become of an event, and the count of each.

use std::fmt;

use highwater::{Placement, Watermark, Window};
use serde::{Deserialize, Serialize};

use crate::aggregate::count;
use crate::diagnostics::Unreadable;
use crate::plan::options::Options;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Accepted,
    /// No window took it; without windows, it was behind the watermark.
    Late,
    Rejected,
    /// Left out by `--where`, `--since` or `--until`.
    Filtered,
    Duplicate,
}

/// How a stream has judged an event.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub fate: Fate,
    /// Whether its time was before the watermark, whatever its fate.
    pub is_behind: bool,
    /// The watermark that it was judged against.
    pub watermark: Watermark,
    /// Its newest window.
    pub window: Window,
}

impl Verdict {
    #[inline(always)]
    pub(super) fn of(fate: Fate, placed: Placement) -> Self {
        Self {
            fate,
            is_behind: placed.is_behind,
            watermark: placed.watermark,
            window: placed.window,
        }
    }
}

/// How far a run of events has been taken.
pub struct Taken {
    pub count: usize,
    /// The verdict on the last of them if it was late, or why it was refused.
    pub last: Result<Option<Verdict>, Refusal>,
}

impl Taken {
    pub fn all(count: usize) -> Self {
        Self {
            count,
            last: Ok(None),
        }
    }

    pub fn up_to(count: usize, last: Result<Verdict, Refusal>) -> Self {
        Self {
            count,
            last: last.map(|it| Some(it).filter(|it| it.fate == Fate::Late)),
        }
    }
}

/// Why a readable event was not taken. Nothing has changed, and it is not counted yet.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    OutOfRange,
    Full { what: &'static str, limit: usize },
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Refusal::OutOfRange => f.write_str("its window is not within the years 0000 to 9999"),
            Refusal::Full { what, limit } => {
                write!(
                    f,
                    "the limit of {limit} {what} is reached; --max-open raises it"
                )
            }
        }
    }
}

/// `read` is always the sum of the fates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counters {
    pub read: u64,
    pub accepted: u64,
    pub late: u64,
    pub rejected: u64,
    /// These two are `None` in a stream without their options.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filtered: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duplicates: Option<u64>,
    pub partly_late: u64,
    pub bad_values: u64,
    pub rows_written: u64,
}

impl Counters {
    pub fn new(options: &Options) -> Self {
        Self {
            filtered: options.filter.chooses_events().then_some(0),
            duplicates: (!options.dedup.is_empty()).then_some(0),
            ..Self::default()
        }
    }

    /// The events that may have given a flush something to write.
    pub fn taken(&self) -> u64 {
        self.accepted + self.filtered.unwrap_or(0)
    }

    pub fn count(&mut self, fate: Fate) {
        self.read += 1;
        match fate {
            Fate::Accepted => self.accepted += 1,
            Fate::Late => self.late += 1,
            Fate::Rejected => self.rejected += 1,
            Fate::Filtered => *self.filtered.get_or_insert(0) += 1,
            Fate::Duplicate => *self.duplicates.get_or_insert(0) += 1,
        }
    }

    /// Counts events that have each been accepted or filtered.
    pub(super) fn count_plain(&mut self, events: u64, filtered: u64, bad_values: u64) {
        self.read += events;
        self.accepted += events - filtered;
        self.filtered = self.filtered.map(|before| before + filtered);
        self.bad_values += bad_values;
    }

    /// Whether stored counters have room to count on.
    pub(super) fn are_possible(&self) -> bool {
        let fates = [self.accepted, self.late, self.rejected];
        let others = [
            self.read,
            self.partly_late,
            self.bad_values,
            self.rows_written,
        ];
        let counts = fates.into_iter().chain(others);
        counts
            .chain(self.filtered)
            .chain(self.duplicates)
            .all(|count| count <= count::MOST)
    }

    pub fn are_all_rejected(&self) -> bool {
        self.read > 0 && self.rejected == self.read
    }
}

/// What the rows have shown, for the caller to take.
#[derive(Debug, Default)]
pub struct Remarks {
    /// The first value that a row needed and could not have. It has `null` in its place.
    pub unreadable: Option<Unreadable>,
    notices: Vec<(&'static str, Option<String>)>,
}

impl Remarks {
    /// Only the first notice of each `kind` is given.
    pub fn notice(&mut self, kind: &'static str, text: impl FnOnce() -> String) {
        if self.notices.iter().all(|(known, _)| *known != kind) {
            self.notices.push((kind, Some(text())));
        }
    }

    pub fn take_notices(&mut self) -> impl Iterator<Item = String> {
        self.notices.iter_mut().filter_map(|(_, text)| text.take())
    }
}
