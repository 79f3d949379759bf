//! Between instants and what a zone's clocks show.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{GapInfo, TZ_VARIANTS, Tz};

use serde::{Serialize, Serializer};

use super::{DAY, MINUTE, SECOND, Time};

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

/// An IANA time zone; UTC by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Zone(Option<Tz>);

impl Zone {
    pub fn is_utc(self) -> bool {
        self.0.is_none()
    }

    /// How many microseconds the clocks are ahead of UTC at `time`.
    pub(super) fn offset_at(self, time: Time) -> i64 {
        let Some(tz) = self.0 else { return 0 };
        let offset = tz.offset_from_utc_datetime(&Local(time.0).civil());
        i64::from(offset.fix().local_minus_utc()) * SECOND
    }

    /// When the clocks first show `local`, unless they skip it.
    pub(super) fn when(self, local: Local) -> Option<Time> {
        let Some(tz) = self.0 else {
            return Some(Time(local.0));
        };
        tz.from_local_datetime(&local.civil())
            .earliest()
            .map(|time| Time(time.timestamp_micros()))
    }

    /// When the clocks first show `local`, or skip it.
    pub(super) fn when_reached(self, local: Local) -> Time {
        let gap_end = || GapInfo::new(&local.civil(), &self.0?)?.end;
        let skipped = || gap_end().map(|end| Time(end.timestamp_micros()));
        self.when(local).or_else(skipped).unwrap_or(Time(local.0))
    }

    /// The times that are in the years 0000 to 9999, both here and in UTC.
    pub fn range(self) -> RangeInclusive<Time> {
        let first = Time::MIN.0 - self.offset_at(Time::MIN).min(0);
        Time(first)..=Time(Time::MAX.0 - self.offset_at(Time::MAX).max(0))
    }

    /// A time as RFC 3339. One outside [`Zone::range`] is not written rightly.
    pub fn format(self, time: Time) -> TimeText {
        // RFC 3339 has no way to write the offsets with seconds that some zones had before 1972.
        let offset = self
            .0
            .map(|_| self.offset_at(time))
            .filter(|offset| offset % MINUTE == 0);
        let local = time.0 + offset.unwrap_or(0);
        let date = NaiveDate::from_epoch_days(local.div_euclid(DAY) as i32).unwrap_or_default();
        let (year, of_day) = (date.year().unsigned_abs(), local.rem_euclid(DAY));
        let (second, micros) = ((of_day / SECOND) as u32, (of_day % SECOND) as u32);

        let pair = |n: u32| [b'0' + (n / 10) as u8, b'0' + (n % 10) as u8];
        let mut bytes = *b"0000-00-00T00:00:00.000000+00:00";
        let mut put = |at: usize, n: u32| bytes[at..at + 2].copy_from_slice(&pair(n));
        put(0, year / 100);
        put(2, year % 100);
        put(5, date.month());
        put(8, date.day());
        put(11, second / 3600);
        put(14, second / 60 % 60);
        put(17, second % 60);
        put(20, micros / 10_000);
        put(22, micros / 100 % 100);
        put(24, micros % 100);
        let end = match micros {
            0 => 19,
            _ if micros % 1000 == 0 => 23,
            _ => 26,
        };
        let suffix: &[u8] = match offset {
            None => b"Z",
            Some(offset) => {
                let minutes = (offset / MINUTE).unsigned_abs() as u32;
                let ([h1, h2], [m1, m2]) = (pair(minutes / 60), pair(minutes % 60));
                &[if offset < 0 { b'-' } else { b'+' }, h1, h2, b':', m1, m2]
            }
        };
        let len = end + suffix.len();
        bytes[end..len].copy_from_slice(suffix);
        TimeText { bytes, len }
    }

    /// A time for a message.
    pub fn show(self, time: Time) -> String {
        let time = time.clamp(*self.range().start(), *self.range().end());
        self.format(time).as_str().into()
    }
}

/// A time that has been written out, without a trip to the heap.
#[derive(Clone, Copy, Debug)]
pub struct TimeText {
    bytes: [u8; 32],
    len: usize,
}

impl TimeText {
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("digits and punctuation are ASCII")
    }
}

impl Serialize for TimeText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match TZ_VARIANTS
            .into_iter()
            .find(|tz| tz.name().eq_ignore_ascii_case(name))
        {
            Some(Tz::UTC | Tz::Etc__UTC) => Ok(Zone(None)),
            Some(tz) => Ok(Zone(Some(tz))),
            None => {
                let place = format!("/{}", name.rsplit('/').next().unwrap_or(name))
                    .to_lowercase()
                    .replace(' ', "_");
                let meant = TZ_VARIANTS
                    .into_iter()
                    .find(|tz| tz.name().to_lowercase().ends_with(&place));
                Err(anyhow!(
                    "not an IANA time zone, such as {}",
                    meant.unwrap_or(Tz::Europe__Berlin)
                ))
            }
        }
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.map_or("UTC", Tz::name))
    }
}
