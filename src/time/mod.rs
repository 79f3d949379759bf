//! Times and durations as the binary has them: microseconds, zones and the ways to spell them.

mod calendar;
mod duration;
mod epoch;
mod error;
mod iso;
mod pattern;
mod read;
mod spelling;
mod timeline;
mod zone;

use chrono::{DateTime, NaiveDateTime};

pub use calendar::{Calendar, earlier_start};
pub use duration::{Delay, Duration, Offset, Size};
pub use error::{TimeError, has_shape_of_date};
pub use read::{TimeFormat, TimeReader, TimeStyle};
pub use spelling::Sequel;
pub use timeline::{Reading, Timeline, Unsettled};
pub use zone::{TimeText, Zone, names_a_zone};

/// Microseconds since 1970 UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    /// The start of the year 0000.
    pub const MIN: Time = Time(-62_167_219_200 * SECOND);
    /// The last instant of the year 9999.
    pub const MAX: Time = Time(253_402_300_800 * SECOND - 1);
}

const MILLISECOND: i64 = 1_000;
const SECOND: i64 = 1_000 * MILLISECOND;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const WEEK: i64 = 7 * DAY;
/// Stands in for a year that is left out, and has every day that any year has.
const LEAP_YEAR: i32 = 2000;

/// What a clock shows, as microseconds since it showed the start of 1970.
#[derive(Clone, Copy, Debug)]
pub struct Local(i64);

impl Local {
    /// Times beyond `chrono`'s range, far outside ours, all count as the start of 1970.
    fn civil(self) -> NaiveDateTime {
        DateTime::from_timestamp_micros(self.0)
            .unwrap_or_default()
            .naive_utc()
    }
}

impl From<NaiveDateTime> for Local {
    fn from(civil: NaiveDateTime) -> Self {
        Local(civil.and_utc().timestamp_micros())
    }
}

/// A time as it was written, before any zone is applied.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    local: Local,
    /// Microseconds ahead of UTC.
    offset: Option<i64>,
    /// The second was 60; `local` is the last instant of second 59.
    leap: bool,
    unsettled: Option<Unsettled>,
}

/// The wall clock. Only `main` names the machine's.
pub type Clock = fn() -> Time;

#[cfg(test)]
mod tests;
