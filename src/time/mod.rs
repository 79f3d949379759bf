//! Times and durations as the binary has them: microseconds, zones and the ways to spell them.

mod calendar;
mod duration;
mod iso;
mod read;
mod zone;

pub use calendar::Calendar;
pub use duration::{Delay, Duration, Size};
pub use read::{Reading, TimeFormat, TimeReader};
pub use zone::{TimeText, Zone};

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

#[cfg(test)]
mod tests;
