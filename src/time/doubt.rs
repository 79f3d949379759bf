//! What comes of reading a time, and how a time that could be several instants is settled.
//!
//! Events are read on several threads, each from its own bytes alone. A reading that depends on
//! the events before it is only marked there, and is settled later, in the order of the input.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::units::{Local, Time};
use super::zone::{Shown, Zone};

/// A time that has been read.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub time: Time,
    pub doubt: Option<Doubt>,
}

/// Why a reading may not be what its writer meant. It has no fields, so it adds only a byte to
/// each event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// It is an epoch number whose unit was guessed, and the guess lands before 1980.
    EarlyEpoch,
    /// It was read as an epoch number, but also spells a date and an hour, as `2024031022` does.
    SpellsAnHour,
    /// The clocks show it twice. Until a [`Timeline`] has settled it, it is the earlier instant.
    RepeatedHour,
}

/// Follows the times of one input, to settle each by the one before it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    previous: Option<i64>,
}

impl Timeline {
    /// The time of the input's next event.
    #[inline(always)]
    pub fn settle(&mut self, reading: Reading, zone: Zone) -> Time {
        let time = match reading.doubt {
            Some(Doubt::RepeatedHour) => self.nearer_pass(reading.time, zone),
            Some(Doubt::EarlyEpoch | Doubt::SpellsAnHour) | None => reading.time,
        };
        self.previous = Some(time.0);
        time
    }

    /// A tie goes to the later instant, since times mostly rise.
    #[cold]
    fn nearer_pass(self, earlier: Time, zone: Zone) -> Time {
        let local = Local(earlier.0 + zone.offset_at(earlier));
        match (self.previous, zone.when(local)) {
            (Some(previous), Shown::Twice(_, later))
                if later.0.abs_diff(previous) <= earlier.0.abs_diff(previous) =>
            {
                later
            }
            _ => earlier,
        }
    }
}

/// Why a value is not a time. Reads on from "the value …".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Unknown,
    NotThePattern,
    ShortYear,
    Skipped,
    ForeignLetters,
    FarFuture,
    OutOfRange,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Unreadable::Unknown => {
                "is not a valid time in a known spelling, such as 2024-01-15T10:00:00Z; \
                 --time-format takes a pattern for others"
            }
            Unreadable::NotThePattern => "does not fit the pattern of --time-format",
            Unreadable::ShortYear => {
                "has a year of under four digits; in --time-format, %y reads two"
            }
            Unreadable::Skipped => "does not exist in the zone of --tz: the clocks skip it",
            Unreadable::ForeignLetters => {
                "has letters that the zone of --tz does not use; give its zone with --tz"
            }
            Unreadable::FarFuture => {
                "would be after the year 2200; say what it is with --time-format: s, ms, us, ns \
                 or a pattern"
            }
            Unreadable::OutOfRange => {
                "is outside the years 0000 to 9999; if it is an epoch, check --time-format"
            }
        })
    }
}
