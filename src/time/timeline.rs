//! What comes of reading a time, and how a time that could be several instants is settled.
//!
//! Events are read on several threads, each from its own bytes alone. A reading that depends on
//! the events before it is only marked there, and is settled later, in the order of the input.

use std::cmp::Ordering;

use chrono::Datelike;
use serde::{Deserialize, Serialize};

use super::zone::{Shown, Zone};
use super::{Local, Time};

/// A time that has been read.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub time: Time,
    pub unsettled: Option<Unsettled>,
}

/// What a reading lacks until a [`Timeline`] has settled it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsettled {
    /// The clocks show it twice. For now it is the earlier instant.
    RepeatedHour,
    /// For now it is what the clock showed, in a leap year.
    NoYear,
}

impl Reading {
    /// Two of the instants that an unsettled reading could be.
    pub fn two_meanings(self, zone: Zone) -> [Time; 2] {
        let local = Local(self.time.0 + zone.offset_at(self.time));
        let in_year = |year| {
            Timeline {
                anchor: Anchor::InYear(year),
                ..Timeline::default()
            }
            .settle(self, zone)
        };
        match (self.unsettled, zone.when(local)) {
            (Some(Unsettled::NoYear), _) => [2023, 2024].map(in_year),
            (_, Shown::Twice(earlier, later)) => [earlier, later],
            _ => [self.time; 2],
        }
    }
}

impl From<Time> for Reading {
    fn from(time: Time) -> Self {
        Self {
            time,
            unsettled: None,
        }
    }
}

/// Follows the times of one input, to settle each by the one before it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    previous: Option<i64>,
    /// How far `previous` is from the last other time, and how often that time and `previous` came.
    #[serde(default)]
    step: i64,
    #[serde(default)]
    repeats: [u32; 2],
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
    pub fn settle(&self, reading: Reading, zone: Zone) -> Time {
        match reading.unsettled {
            Some(Unsettled::RepeatedHour) => self.nearer_pass(reading.time, zone),
            Some(Unsettled::NoYear) => self.nearest_year(Local(reading.time.0), zone),
            None => reading.time,
        }
    }

    /// Goes past events with these settled times. Only the last three different ones matter.
    pub fn pass(&mut self, times: &[i64]) {
        let last: usize = times.chunk_by(i64::eq).rev().take(3).map(<[_]>::len).sum();
        for &time in &times[times.len() - last..] {
            match self.previous.replace(time) {
                Some(previous) if previous == time => {
                    self.repeats[1] = self.repeats[1].saturating_add(1)
                }
                previous => {
                    self.step = previous.map_or(0, |it| time.wrapping_sub(it));
                    self.repeats = [self.repeats[1], 1];
                }
            }
        }
    }

    /// For a new input that follows those of earlier runs, whatever year they began in.
    pub fn after(earlier: impl Iterator<Item = Timeline>) -> Self {
        let newest = earlier.filter_map(|timeline| timeline.previous).max();
        Self {
            anchor: newest.map_or(Anchor::None, Anchor::Near),
            ..Self::default()
        }
    }

    /// Says how to date a first event that has no year: nearest to the last event of `other`, or
    /// else in `year`. Does nothing if the timeline already has a time to go by.
    pub fn begin(&mut self, year: i32, other: Option<Timeline>) {
        if let Anchor::None = self.anchor {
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

    /// Takes the pass of a repeated hour that is nearer to the event before. An hourly export stays
    /// in the first pass only for as many rows as the hour before it had.
    fn nearer_pass(self, earlier: Time, zone: Zone) -> Time {
        let local = Local(earlier.0 + zone.offset_at(earlier));
        let (Some(previous), Shown::Twice(_, later)) = (self.previous, zone.when(local)) else {
            return earlier;
        };
        let next = Time(previous.saturating_add(self.step));
        let distances = [earlier, later].map(|it| it.0.abs_diff(previous));
        let is_due = distances.contains(&0) && self.repeats[1] >= self.repeats[0];
        match distances[0].cmp(&distances[1]) {
            _ if is_due && [earlier, later].contains(&next) => next,
            Ordering::Less => earlier,
            // A tie goes to the later instant, since times mostly rise.
            Ordering::Equal if next == earlier => earlier,
            _ => later,
        }
    }
}
