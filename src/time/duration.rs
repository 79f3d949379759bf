//! Lengths of time as options spell them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use super::{DAY, HOUR, MILLISECOND, MINUTE, SECOND, Time, WEEK};

const UNITS: [(&str, i64); 7] = [
    ("w", WEEK),
    ("d", DAY),
    ("h", HOUR),
    ("m", MINUTE),
    ("s", SECOND),
    ("ms", MILLISECOND),
    ("us", 1),
];

const TOO_LONG: &str = "a duration may be at most 10,000 years";

/// A number of microseconds. Only an offset may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(pub i64);

impl Duration {
    /// The years 0000 to 9999. Sums of a few times and durations are far from overflowing.
    pub const MAX: Duration = Duration(Time::MAX.0 + 1 - Time::MIN.0);
    pub const MINUTE: Duration = Duration(MINUTE);

    pub fn ticks(self) -> u64 {
        self.0.unsigned_abs()
    }

    /// Round durations, rising from 0 to [`Duration::MAX`].
    pub fn round_values() -> impl Iterator<Item = Duration> {
        const STEPS: [(i64, &[i64]); 6] = [
            (MILLISECOND, &[0, 1, 2, 5, 10, 20, 50, 100, 200, 500]),
            (SECOND, &[1, 2, 3, 5, 10, 15, 20, 30, 45]),
            (MINUTE, &[1, 2, 3, 5, 10, 15, 20, 30, 45]),
            (HOUR, &[1, 2, 3, 4, 6, 8, 12, 18]),
            (DAY, &[1, 2, 3, 5, 7, 14, 30, 60, 90, 180]),
            (365 * DAY, &[1, 2, 5, 10, 20, 50, 100, 1000]),
        ];
        let values = STEPS
            .iter()
            .flat_map(|(unit, counts)| counts.iter().map(move |n| n * unit));
        values.map(Duration).chain([Duration::MAX])
    }

    /// The least round duration that is not below this one.
    pub fn rounded_up(self) -> Duration {
        Duration::round_values()
            .find(|round| *round >= self)
            .unwrap_or(Duration::MAX)
    }
}

impl FromStr for Duration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(!text.starts_with('-'), "it cannot be negative");
        ensure!(
            !text.ends_with("mo"),
            "months differ in length: mo is for a size, its slide and its offset"
        );
        if text == "0" {
            return Ok(Duration(0));
        }
        let malformed = || {
            anyhow!(
                "write whole numbers with the units us, ms, s, m, h, d or w, like 30s or 1h30m (a size also takes mo)"
            )
        };
        let (mut total, mut rest) = (0i64, text);
        loop {
            let (count, after) = split_while(rest, |c| c.is_ascii_digit());
            let (unit, after) = split_while(after, |c| !c.is_ascii_digit());
            let unit = UNITS
                .iter()
                .find(|(name, _)| *name == unit && !count.is_empty());
            let unit = unit.ok_or_else(malformed)?.1;
            let sum = count
                .parse()
                .ok()
                .and_then(|n| total.checked_add(unit.checked_mul(n)?));
            total = sum
                .filter(|sum| *sum <= Duration::MAX.0)
                .context(TOO_LONG)?;
            rest = after;
            if rest.is_empty() {
                return Ok(Duration(total));
            }
        }
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::from(if self.0 < 0 { "-" } else { "" });
        let mut rest = self.0.abs();
        for (name, unit) in &UNITS[1..] {
            if rest >= *unit {
                text += &format!("{}{name}", rest / unit);
                rest %= unit;
            }
        }
        f.pad(if text.is_empty() { "0s" } else { &text })
    }
}

/// How far the watermark trails the newest event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    Of(Duration),
    UntilFlush,
}

impl Delay {
    pub const NONE: Delay = Delay::Of(Duration(0));
}

impl FromStr for Delay {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "inf" {
            Ok(Delay::UntilFlush)
        } else {
            text.parse().map(Delay::Of)
        }
    }
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Delay::Of(duration) => duration.fmt(f),
            Delay::UntilFlush => f.write_str("inf"),
        }
    }
}

/// A window's size or slide. The unit matters: it says whether the calendar is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Fixed(Duration),
    Days(i64),
    Weeks(i64),
    Months(i64),
}

impl Size {
    /// The length in UTC, with a month at its longest.
    pub fn length(self) -> Duration {
        match self {
            Size::Fixed(length) => length,
            Size::Days(count) => Duration(count * DAY),
            Size::Weeks(count) => Duration(count * WEEK),
            Size::Months(count) => Duration(count * 31 * DAY),
        }
    }

    /// Whether windows of this size can start that far apart.
    pub fn divides(self, distance: Size) -> bool {
        match (self, distance) {
            (Size::Months(size), Size::Months(distance)) => distance % size == 0,
            (Size::Months(_), _) => false,
            (_, Size::Months(_)) => DAY % self.length().0 == 0,
            _ => distance.length().0 % self.length().0 == 0,
        }
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(count) = text.strip_suffix("mo") {
            return match count.parse() {
                Ok(count @ 1..=120_000) => Ok(Size::Months(count)),
                _ => bail!("write 1 to 120,000 whole months, like 3mo"),
            };
        }
        let length: Duration = text.parse()?;
        ensure!(length.0 > 0, "it must be above zero");
        let only = |units: &str| {
            text.chars()
                .all(|c| c.is_ascii_digit() || units.contains(c))
        };
        Ok(match () {
            () if only("w") => Size::Weeks(length.0 / WEEK),
            () if only("wd") => Size::Days(length.0 / DAY),
            () => Size::Fixed(length),
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Size::Fixed(Duration(length)) if length % DAY == 0 => write!(f, "{}h", length / HOUR),
            Size::Fixed(length) => length.fmt(f),
            Size::Days(count) => write!(f, "{count}d"),
            Size::Weeks(count) => write!(f, "{count}w"),
            Size::Months(count) => write!(f, "{count}mo"),
        }
    }
}

/// How far the starts of windows are shifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offset {
    By(Duration),
    Months(i64),
}

impl Offset {
    pub const NONE: Offset = Offset::By(Duration(0));
}

impl FromStr for Offset {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (sign, length) = match text.strip_prefix('-') {
            Some(rest) => (-1, rest),
            None => (1, text.strip_prefix('+').unwrap_or(text)),
        };
        Ok(match length.parse() {
            Ok(Size::Months(count)) => Offset::Months(sign * count),
            Err(error) if length.ends_with("mo") => return Err(error),
            _ => Offset::By(Duration(sign * length.parse::<Duration>()?.0)),
        })
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Offset::By(duration) => duration.fmt(f),
            Offset::Months(count) => write!(f, "{count}mo"),
        }
    }
}
