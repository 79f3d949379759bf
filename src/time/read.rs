//! From a JSON value to a time.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Error, Result, ensure};
use chrono::format::{self, Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDateTime, Timelike};

use super::iso::{IsoParser, Written};
use super::zone::{Local, Zone};
use super::{DAY, MINUTE, SECOND, Time};
use crate::json::{Decimal, Raw};

const YEAR_1000: Time = Time(-30_610_224_000 * SECOND);
const YEAR_1980: Time = Time(315_532_800 * SECOND);
const YEAR_2201: Time = Time(7_289_654_400 * SECOND);

/// The units of epoch numbers, with the power of ten that turns each into microseconds.
const UNITS: [(&str, i32); 4] = [("s", 6), ("ms", 3), ("us", 0), ("ns", -3)];

/// What `--time-format` says.
#[derive(Clone, Debug, PartialEq)]
pub struct TimeFormat {
    text: String,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Epoch {
        shift: i32,
    },
    /// The ways to read it, which differ only in the digits of `%f`.
    Pattern(Vec<Vec<Item<'static>>>),
}

impl FromStr for TimeFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(&(_, shift)) = UNITS.iter().find(|(name, _)| *name == text) {
            return Ok(Self {
                text: text.into(),
                kind: Kind::Epoch { shift },
            });
        }
        // To chrono `%f` is a count of nanoseconds; to everyone else it is the fraction.
        let items_with = |fraction| {
            StrftimeItems::new(&text.replace(".%f", "%.f").replace("%f", fraction))
                .parse_to_owned()
                .unwrap_or_default()
        };
        let mut ways = ["%9f", "%6f", "%3f"].map(items_with).to_vec();
        ways.dedup();
        let items = &ways[0];
        ensure!(
            text.contains('%') && !items.is_empty(),
            "write s, ms, us, ns or a strftime pattern, like \"%d.%m.%Y %H:%M:%S\""
        );
        ensure!(
            !items.contains(&Item::Fixed(format::Fixed::TimezoneName)),
            "%Z is ambiguous: write the zone's letters into the pattern, and give --tz"
        );
        // Some directives can only be read, and so cannot be tried out.
        let mut sample = String::new();
        let written = DateTime::UNIX_EPOCH
            .format_with_items(items.iter())
            .write_to(&mut sample);
        ensure!(
            written.is_err() || by_pattern(&sample, items).is_some(),
            "the pattern does not give a whole time: it needs a year, month and day, and %p with %I"
        );
        Ok(Self {
            text: text.into(),
            kind: Kind::Pattern(ways),
        })
    }
}

impl fmt::Display for TimeFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A time that has been read.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub time: Time,
    /// It is an epoch number whose unit was guessed, and the guess lands before 1980.
    pub doubtful: bool,
}

/// Why a value is not a time. Reads on from "the value …".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Unknown,
    NotThePattern,
    ShortYear,
    Skipped,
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

#[derive(Clone, Debug)]
pub struct TimeReader {
    format: Option<Kind>,
    zone: Zone,
    range: RangeInclusive<Time>,
    iso: IsoParser,
    apache: Vec<Item<'static>>,
}

impl TimeReader {
    pub fn new(format: Option<&TimeFormat>, zone: Zone) -> Self {
        Self {
            format: format.map(|format| format.kind.clone()),
            zone,
            range: zone.range(),
            iso: IsoParser::default(),
            apache: StrftimeItems::new("%d/%b/%Y:%H:%M:%S%.f %z").collect(),
        }
    }

    #[inline(always)]
    pub fn read(&mut self, value: Raw) -> Result<Reading, Unreadable> {
        let reading = if let Some(text) = value.plain_text()
            && !matches!(self.format, Some(Kind::Pattern(_)))
            && let Some(written) = self.iso.parse(text)
        {
            self.in_zone(written)?
        } else {
            self.read_other(&value.unquoted())?
        };
        if self.range.contains(&reading.time) {
            Ok(reading)
        } else {
            Err(Unreadable::OutOfRange)
        }
    }

    #[inline(never)]
    fn read_other(&mut self, mut text: &[u8]) -> Result<Reading, Unreadable> {
        while let [b' ', rest @ ..] | [rest @ .., b' '] = text {
            text = rest;
        }
        let as_str = || str::from_utf8(text).unwrap_or_default();
        let shift = match &self.format {
            Some(Kind::Pattern(ways)) => {
                let written = ways.iter().find_map(|items| by_pattern(as_str(), items));
                return self.in_zone(with_whole_year(
                    written.ok_or(Unreadable::NotThePattern)?,
                    as_str(),
                )?);
            }
            Some(Kind::Epoch { shift }) => Some(*shift),
            None => None,
        };
        if let Some(number) = Decimal::parse(text) {
            return epoch(number, shift);
        }
        let written = (self.iso.parse(text))
            .or_else(|| by_pattern(as_str(), &self.apache))
            .or_else(|| by_pattern(as_str(), &[Item::Fixed(format::Fixed::RFC2822)]));
        self.in_zone(with_whole_year(
            written.ok_or(Unreadable::Unknown)?,
            as_str(),
        )?)
    }

    #[inline(always)]
    fn in_zone(&self, written: Written) -> Result<Reading, Unreadable> {
        let time = match written.offset {
            Some(offset) => Time(written.local.0 - offset),
            None => self.zone.when(written.local).ok_or(Unreadable::Skipped)?,
        };
        // Leap seconds come at the end of a day in UTC.
        if written.leap && time.0.rem_euclid(DAY) < DAY - MINUTE {
            return Err(Unreadable::Unknown);
        }
        Ok(Reading {
            time,
            doubtful: false,
        })
    }
}

fn epoch(number: Decimal, shift: Option<i32>) -> Result<Reading, Unreadable> {
    // `point` is the number of digits before the decimal point.
    let guess = match number.point {
        ..=11 => 6,
        12..=14 => 3,
        15..=17 => 0,
        _ => -3,
    };
    match (number.floor_scaled(shift.unwrap_or(guess)).map(Time), shift) {
        (Some(time), Some(_)) => Ok(Reading {
            time,
            doubtful: false,
        }),
        (Some(time), None) if time < YEAR_2201 => Ok(Reading {
            time,
            doubtful: time < YEAR_1980,
        }),
        (_, None) if !number.negative => Err(Unreadable::FarFuture),
        _ => Err(Unreadable::OutOfRange),
    }
}

/// To chrono, the `24` of `03/04/24` is a good `%Y`: the year 24.
fn with_whole_year(written: Written, text: &str) -> Result<Written, Unreadable> {
    let is_short = written.local.0 < YEAR_1000.0
        && !text.contains(&format!("{:04}", written.local.civil().year()));
    if is_short {
        Err(Unreadable::ShortYear)
    } else {
        Ok(written)
    }
}

/// A clock time, or its minutes, that the pattern leaves out count as zero.
fn by_pattern(text: &str, items: &[Item]) -> Option<Written> {
    let mut parsed = Parsed::new();
    format::parse(&mut parsed, text, items.iter()).ok()?;
    if parsed.timestamp().is_some() {
        parsed
            .set_offset(parsed.offset().unwrap_or(0).into())
            .ok()?;
    } else if parsed.minute().is_none() {
        parsed.set_minute(0).ok()?;
        if parsed.hour_mod_12().is_none() {
            parsed.set_hour(0).ok()?;
        }
    }
    let offset = parsed.offset();
    let civil: NaiveDateTime = parsed
        .to_naive_datetime_with_offset(offset.unwrap_or(0))
        .ok()?;
    let leap = civil.nanosecond() >= 1_000_000_000;
    let local: Local = if leap {
        civil.with_nanosecond(999_999_999)?
    } else {
        civil
    }
    .into();
    Some(Written {
        local,
        offset: offset.map(|seconds| i64::from(seconds) * SECOND),
        leap,
    })
}
