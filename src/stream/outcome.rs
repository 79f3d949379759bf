//! What can become of an event, and the count of each.

use std::fmt;

use highwater::{Watermark, Window};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Accepted,
    Late,
    Rejected,
}

/// How a stream has judged an event.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub fate: Fate,
    /// The watermark that it was judged against.
    pub watermark: Watermark,
    /// Its newest window.
    pub window: Window,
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
pub struct Counters {
    pub read: u64,
    pub accepted: u64,
    pub late: u64,
    pub rejected: u64,
    pub partly_late: u64,
    pub bad_values: u64,
    pub rows_written: u64,
}

impl Counters {
    #[inline]
    pub fn count(&mut self, fate: Fate) {
        self.read += 1;
        match fate {
            Fate::Accepted => self.accepted += 1,
            Fate::Late => self.late += 1,
            Fate::Rejected => self.rejected += 1,
        }
    }

    pub fn are_all_rejected(&self) -> bool {
        self.read > 0 && self.rejected == self.read
    }
}
