//! From a JSON value to a time.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Error, Result};
use chrono::NaiveDateTime;

use super::doubt::{Doubt, Reading, Unreadable};
use super::epoch;
use super::iso::IsoParser;
use super::pattern::Pattern;
use super::zone::{Shown, Zone};
use super::{DAY, Local, MINUTE, Time, Written};
use crate::json::Raw;

/// Stands in for a year that is left out, and has every day that any year has.
const LEAP_YEAR: i32 = 2000;

static BUILT_IN: LazyLock<[Pattern; 5]> = LazyLock::new(Pattern::built_in);

/// What `--time-format` says.
#[derive(Clone, Debug, PartialEq)]
pub struct TimeFormat {
    text: String,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Epoch { shift: i32 },
    Pattern(Pattern),
}

impl FromStr for TimeFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let kind = match epoch::UNITS.iter().find(|(name, _)| *name == text) {
            Some(&(_, shift)) => Kind::Epoch { shift },
            None => Kind::Pattern(Pattern::new(text)?),
        };
        Ok(Self {
            text: text.into(),
            kind,
        })
    }
}

impl TimeFormat {
    /// How many words a time in this format has.
    pub fn words(&self) -> usize {
        self.text.split_whitespace().count()
    }
}

impl fmt::Display for TimeFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Clone, Debug)]
pub struct TimeReader {
    format: Option<Kind>,
    zone: Zone,
    range: RangeInclusive<Time>,
    iso: IsoParser,
    year_is_optional: bool,
}

impl TimeReader {
    pub fn new(format: Option<&TimeFormat>, zone: Zone) -> Self {
        Self {
            format: format.map(|format| format.kind.clone()),
            zone,
            range: zone.range(),
            iso: IsoParser::default(),
            year_is_optional: false,
        }
    }

    pub fn with_optional_year(self, year_is_optional: bool) -> Self {
        Self {
            year_is_optional,
            ..self
        }
    }

    pub fn has_pattern(&self) -> bool {
        matches!(self.format, Some(Kind::Pattern(_)))
    }

    /// Whether this text is a time, even one that needs another option before it can be used.
    pub fn is_time(&mut self, text: &[u8]) -> bool {
        matches!(
            self.read_other(text),
            Ok(_) | Err(Unreadable::NoYear | Unreadable::Skipped)
        )
    }

    #[inline(always)]
    pub fn read(&mut self, value: Raw) -> Result<Reading, Unreadable> {
        match value.plain_text() {
            Some(text) => self.read_text(text),
            None => self
                .read_other(&value.unquoted())
                .and_then(|it| self.in_range(it)),
        }
    }

    #[inline(always)]
    pub fn read_text(&mut self, text: &[u8]) -> Result<Reading, Unreadable> {
        let reading = if self.has_pattern() {
            self.read_other(text)?
        } else if let Some(time) = self.iso.parse_usual(text) {
            Reading { time, doubt: None }
        } else if let Some(written) = self.iso.parse(text) {
            self.in_zone(written)?
        } else {
            self.read_other(text)?
        };
        self.in_range(reading)
    }

    fn in_range(&self, reading: Reading) -> Result<Reading, Unreadable> {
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
            Some(Kind::Pattern(pattern)) => {
                return self.in_zone(pattern.read(as_str(), self.zone)?);
            }
            Some(Kind::Epoch { shift }) => Some(*shift),
            None => None,
        };
        if let Some(written) = self.iso.parse_apache(text) {
            return self.in_zone(written);
        }
        if let Some(reading) = epoch::read(text, shift) {
            return reading;
        }
        let written = match self.iso.parse(text) {
            Some(written) => written,
            None => match self.without_year(as_str()) {
                Some(reading) => return reading,
                None => self.rare_spelling(as_str())?,
            },
        };
        self.in_zone(written)
    }

    /// `None` unless it is spelled as syslog does.
    fn without_year(&self, text: &str) -> Option<Result<Reading, Unreadable>> {
        let civil =
            NaiveDateTime::parse_from_str(&format!("{LEAP_YEAR} {text}"), "%Y %b %e %H:%M:%S%.f")
                .ok()?;
        let reading = Reading {
            time: Time(Local::from(civil).0),
            doubt: Some(Doubt::NoYear),
        };
        Some(
            self.year_is_optional
                .then_some(reading)
                .ok_or(Unreadable::NoYear),
        )
    }

    fn rare_spelling(&mut self, text: &str) -> Result<Written, Unreadable> {
        if let Some((clock, letters)) = text.rsplit_once(' ')
            && letters.len() > 2
            && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
            && let Some(written @ Written { offset: None, .. }) = self.iso.parse(clock.as_bytes())
        {
            let offset = self.zone.offset_named(letters, written.local);
            let offset = Some(offset.ok_or(Unreadable::ForeignLetters)?);
            return Ok(Written { offset, ..written });
        }
        let mut results = BUILT_IN.iter().map(|pattern| pattern.read(text, self.zone));
        let matched = results.find(|result| !matches!(result, Err(Unreadable::NotThePattern)));
        matched.unwrap_or(Err(Unreadable::Unknown))
    }

    #[inline(always)]
    fn in_zone(&self, written: Written) -> Result<Reading, Unreadable> {
        let (time, doubt) = match written.offset {
            Some(offset) => (Time(written.local.0 - offset), None),
            None => match self.zone.when(written.local) {
                Shown::Once(time) => (time, None),
                Shown::Twice(earlier, _) => (earlier, Some(Doubt::RepeatedHour)),
                Shown::Skipped(_) => return Err(Unreadable::Skipped),
            },
        };
        // Leap seconds come at the end of a day in UTC.
        if written.leap && time.0.rem_euclid(DAY) < DAY - MINUTE {
            return Err(Unreadable::Unknown);
        }
        Ok(Reading { time, doubt })
    }
}
