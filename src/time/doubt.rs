//! What comes of reading a time, and how a time that could be several instants is settled.
//!
//! Events are read on several threads, each from its own bytes alone. A reading that depends on
//! the events before it is only marked there, and is settled later, in the order of the input.

use std::fmt;

use chrono::Datelike;
use serde::{Deserialize, Serialize};

use super::zone::{Shown, Zone};
use super::{Local, Time};
use crate::text::excerpt;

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
    /// It has no year. Until it is settled, it is what the clock showed, in a leap year.
    NoYear,
    /// It was read as an epoch number, but is in the range of a spreadsheet's days.
    DayNumber,
    /// It is the start of a range such as `10:00-10:15`, whose end could be an offset.
    Range,
    /// The start of the message after it could be its zone or its clock.
    MayGoOn,
    /// The time is sure, but its event is only the start of a line in a container's log.
    PartOfALine,
}

impl Doubt {
    /// Completes a sentence that begins "read as this time, …". `rest` is what follows the time.
    pub fn explanation(self, rest: &[u8]) -> Option<String> {
        let formats = "say what it is with --time-format: s, ms, us, ns or a pattern";
        Some(match self {
            Doubt::NoYear => return None,
            Doubt::EarlyEpoch => format!("which is before 1980; if that is wrong, {formats}"),
            Doubt::DayNumber => "which is before 1980; it is probably a spreadsheet's day number, \
                so format that column as a date and export it again, or else give --time-format s"
                .into(),
            Doubt::SpellsAnHour => {
                "but the number also spells a date and an hour; say which it is \
                with --time-format: s or %Y%m%d%H"
                    .into()
            }
            Doubt::RepeatedHour => {
                "but the clocks show that time twice; each such time is taken as \
                the instant nearer to the event before it"
                    .into()
            }
            Doubt::Range => {
                "the start of a range such as 10:00-10:15; if what follows the - is an \
                offset from UTC, give a --time-format that ends in %z"
                    .into()
            }
            Doubt::PartOfALine => {
                "though it is only part of a long line, whose rest does not come \
                next; each such part is an event"
                    .into()
            }
            Doubt::MayGoOn => format!(
                "and \"{}\" as the message; if the time goes on in it, give its zone with \
                 --input-tz, or its spelling with --time-format",
                excerpt(rest)
            ),
        })
    }
}

/// Follows the times of one input, to settle each by the one before it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    previous: Option<i64>,
    /// What the first event goes by, if it has no year.
    #[serde(skip)]
    anchor: Anchor,
}

#[derive(Clone, Copy, Debug, Default)]
enum Anchor {
    #[default]
    None,
    InYear(i32),
    Near(i64),
}

impl Timeline {
    /// The time of the input's next event.
    #[inline(always)]
    pub fn settle(&mut self, reading: Reading, zone: Zone) -> Time {
        let time = match reading.doubt {
            Some(doubt) => self.resolve(reading.time, doubt, zone),
            None => reading.time,
        };
        self.previous = Some(time.0);
        time
    }

    #[cold]
    fn resolve(&self, time: Time, doubt: Doubt, zone: Zone) -> Time {
        match doubt {
            Doubt::RepeatedHour => self.nearer_pass(time, zone),
            Doubt::NoYear => self.nearest_year(Local(time.0), zone),
            _ => time,
        }
    }

    /// For a new input that follows those of earlier runs, whatever year they began in.
    pub fn after(earlier: impl Iterator<Item = Timeline>) -> Self {
        let newest = earlier.filter_map(|timeline| timeline.previous).max();
        Self {
            previous: None,
            anchor: newest.map_or(Anchor::None, Anchor::Near),
        }
    }

    /// Says how to date a first event that has no year: nearest to the last event of `other`, or
    /// else in `year`. Does nothing if the timeline already has a time to go by.
    pub fn begin(&mut self, year: i32, other: Option<Timeline>) {
        if !matches!(self.anchor, Anchor::Near(_)) {
            let near = other.and_then(|other| other.previous);
            self.anchor = near.map_or(Anchor::InYear(year), Anchor::Near);
        }
    }

    pub fn has_begun(self) -> bool {
        self.previous.is_some()
    }

    fn nearest_year(self, clock: Local, zone: Zone) -> Time {
        let in_year = |year| {
            let local = clock
                .civil()
                .with_year(year)
                .filter(|_| (1..9999).contains(&year))?
                .into();
            Some(match zone.when(local) {
                Shown::Twice(earlier, _) => self.nearer_pass(earlier, zone),
                _ => zone.when_reached(local),
            })
        };
        // Only 29 February has to look further than the next year.
        let found = match (self.previous, self.anchor) {
            (Some(near), _) | (None, Anchor::Near(near)) => {
                let year = Local(near).civil().year();
                let nearest = |reach: i32| {
                    (year - reach..=year + reach)
                        .rev()
                        .filter_map(in_year)
                        .min_by_key(|time| time.0.abs_diff(near))
                };
                nearest(1).or_else(|| nearest(8))
            }
            (None, Anchor::InYear(year)) => (year - 8..=year).rev().find_map(in_year),
            (None, Anchor::None) => None,
        };
        found.unwrap_or(Time(clock.0))
    }

    /// A tie goes to the later instant, since times mostly rise.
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

/// Why a value is not a time. Its text completes a sentence that begins "the value …".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Unknown,
    NotThePattern,
    ShortYear,
    NoYear,
    OffsetWithoutYear,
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
            Unreadable::NoYear => "has no year; give that of the first event with --year",
            Unreadable::OffsetWithoutYear => "has a zone but no year; leave the zone out with --pattern, and give it with --input-tz",
            Unreadable::Skipped => "does not exist in the zone of --tz (or --input-tz): the clocks skip it",
            Unreadable::ForeignLetters => {
                "has letters that the zone of --tz does not use; give its zone with --tz or --input-tz"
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
