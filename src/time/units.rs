//! Instants, what clocks show, and the units that both are counted in.

use chrono::{DateTime, NaiveDateTime};

/// Microseconds since 1970 UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    /// The start of the year 0000.
    pub const MIN: Time = Time(-62_167_219_200 * SECOND);
    /// The last instant of the year 9999.
    pub const MAX: Time = Time(253_402_300_800 * SECOND - 1);
}

pub const MILLISECOND: i64 = 1_000;
pub const SECOND: i64 = 1_000 * MILLISECOND;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
pub const WEEK: i64 = 7 * DAY;

/// What a clock shows, as microseconds since it showed the start of 1970.
#[derive(Clone, Copy, Debug)]
pub struct Local(pub i64);

impl Local {
    /// Times beyond `chrono`'s range, far outside ours, all count as the start of 1970.
    pub fn civil(self) -> NaiveDateTime {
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
    pub local: Local,
    /// Microseconds ahead of UTC.
    pub offset: Option<i64>,
    /// The second was 60; `local` is the last instant of second 59.
    pub leap: bool,
}
