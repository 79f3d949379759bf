//! From a JSON value to a time.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};

use super::iso::IsoParser;
use super::pattern::Pattern;
use super::zone::{Shown, Zone};
use super::{
    DAY, Local, MINUTE, Reading, Sequel, Time, TimeError, Unsettled, Written, epoch, spelling,
};
use crate::json::Raw;

/// So much of a line is looked at for its time, and for what follows that.
const LONGEST_TIME: usize = 96;

/// What `--time-format` says.
#[derive(Clone, Debug, PartialEq)]
pub struct TimeFormat {
    text: String,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Epoch { shift: i32 },
    Days,
    Pattern(Pattern),
}

/// What the first lines of an input have shown about how its times are spelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimeStyle {
    /// Whether `03/04/2024` is in April.
    pub is_day_first: Option<bool>,
    /// Whether any of its times could be read as it stands.
    pub has_times: bool,
    /// Whether it has times without an offset.
    pub has_local_times: bool,
    /// Whether it has numbers that can only be epochs.
    pub has_epochs: bool,
    /// The offset of two digits, such as ` -03`, that its lines have after their times.
    pub offset: Option<i64>,
    /// Whether a `--let` puts them together, so that none can have been cut short.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_computed: bool,
}

impl FromStr for TimeFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let kind = match epoch::UNITS.iter().find(|(name, _)| *name == text) {
            Some(&(_, shift)) => Kind::Epoch { shift },
            None if text == "days" => Kind::Days,
            None => Kind::Pattern(Pattern::new(text)?),
        };
        Ok(Self {
            text: text.into(),
            kind,
        })
    }
}

impl TimeFormat {
    pub fn lacks_year(&self) -> bool {
        matches!(&self.kind, Kind::Pattern(pattern) if pattern.lacks_year)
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
    /// How many words a time in that format has.
    words: Option<usize>,
    zone: Zone,
    range: RangeInclusive<Time>,
    iso: IsoParser,
    year_is_optional: bool,
    pub style: TimeStyle,
    /// Whether any number is taken for an epoch, as the node takes it.
    takes_any_epoch: bool,
}

impl TimeReader {
    pub fn new(format: Option<&TimeFormat>, zone: Zone) -> Self {
        Self {
            format: format.map(|format| format.kind.clone()),
            words: format.map(|format| match &format.kind {
                Kind::Pattern(pattern) => pattern.words,
                _ => 1,
            }),
            zone,
            range: zone.range(),
            iso: IsoParser::default(),
            year_is_optional: false,
            style: TimeStyle::default(),
            takes_any_epoch: false,
        }
    }

    pub fn with_optional_year(self, year_is_optional: bool) -> Self {
        Self {
            year_is_optional,
            ..self
        }
    }

    pub fn with_style(self, style: TimeStyle) -> Self {
        Self { style, ..self }
    }

    pub fn taking_any_epoch(self) -> Self {
        Self {
            takes_any_epoch: true,
            ..self
        }
    }

    pub fn zone(&self) -> Zone {
        self.zone
    }

    pub fn has_pattern(&self) -> bool {
        matches!(self.format, Some(Kind::Pattern(_)))
    }

    /// Whether this text is a time, even one that needs another option before it can be used.
    pub fn is_time(&mut self, text: &[u8]) -> bool {
        let is_usual = !self.has_pattern() && self.iso.parse_usual(text).is_some();
        is_usual
            || self
                .read_other(text)
                .err()
                .is_none_or(TimeError::needs_an_option)
    }

    /// The length of the time that a line begins with, and of that with any colon or comma after
    /// it, and what follows if that may belong to the time.
    pub fn leading(&mut self, line: &[u8]) -> Option<(usize, usize, Option<Sequel>)> {
        let Some(words) = self.words else {
            let start = &line[..line.len().min(LONGEST_TIME)];
            if let Some(len) = memchr::memchr(b' ', start)
                && self
                    .iso
                    .parse(&start[..len])
                    .is_some_and(|it| it.offset.is_some())
            {
                return Some((len, len, None));
            }
            let start = str::from_utf8(start)
                .ok()
                .or_else(|| Some(start.utf8_chunks().next()?.valid()))?;
            let (len, sequel) = spelling::leading(start, self.zone, self.style)?;
            return Some((len, len, sequel));
        };
        let ends_a_word = |at: usize| {
            line.get(at)
                .is_none_or(|it| it.is_ascii_whitespace() || *it == 0x1b)
        };
        let mut ends = (1..=line.len()).filter(|&at| ends_a_word(at) && !ends_a_word(at - 1));
        let end = ends.nth(words - 1).unwrap_or(line.len());
        let len = end - usize::from(matches!(line[..end], [.., b':' | b',']));
        self.is_time(&line[..len]).then_some((len, end, None))
    }

    #[inline(always)]
    pub fn read(&mut self, value: Raw) -> Result<Reading, TimeError> {
        match value.plain_text() {
            Some(text) => self.read_text(text),
            None => self
                .read_other(&value.unquoted())
                .and_then(|it| self.in_range(it)),
        }
    }

    #[inline(always)]
    pub fn read_text(&mut self, text: &[u8]) -> Result<Reading, TimeError> {
        let reading = if self.has_pattern() {
            self.read_other(text)?
        } else if let Some(time) = self.iso.parse_usual(text) {
            time.into()
        } else if let Some(written) = self.iso.parse_apache(text) {
            self.in_zone(written)?
        } else if let Some(written) = self.iso.parse(text) {
            self.in_zone(written)?
        } else {
            self.read_other(text)?
        };
        self.in_range(reading)
    }

    fn in_range(&self, reading: Reading) -> Result<Reading, TimeError> {
        if self.range.contains(&reading.time) {
            Ok(reading)
        } else {
            Err(TimeError::OutOfRange)
        }
    }

    #[inline(never)]
    fn read_other(&mut self, mut text: &[u8]) -> Result<Reading, TimeError> {
        while let [b' ', rest @ ..] | [rest @ .., b' '] = text {
            text = rest;
        }
        let as_str = || str::from_utf8(text).unwrap_or_default();
        let shift = match &self.format {
            Some(Kind::Pattern(pattern)) => {
                return self.in_zone(pattern.read(as_str(), self.zone)?);
            }
            Some(Kind::Epoch { shift }) => Some(*shift),
            Some(Kind::Days) => match epoch::day_number(text) {
                Some(local) => return self.on_the_clock(local),
                None => None,
            },
            None => None,
        };
        if let Some(written) = self.iso.parse_apache(text) {
            return self.in_zone(written);
        }
        let is_a_guess = shift.is_none() && !self.takes_any_epoch;
        if is_a_guess
            && text.len() != 10
            && let Some(local) = epoch::digits_of_a_time(text)
        {
            return self.on_the_clock(local);
        }
        match epoch::read(text, shift) {
            Some(Ok(time)) if is_a_guess => {
                return epoch::check_guess(time, text, self.style.has_epochs).map(Reading::from);
            }
            Some(time) => return time.map(Reading::from),
            None => {}
        }
        let as_in_mail = |why| Pattern::rfc_2822().read(as_str(), self.zone).or(Err(why));
        self.in_zone(spelling::whole(as_str(), self.zone, self.style).or_else(as_in_mail)?)
    }

    fn on_the_clock(&self, local: Local) -> Result<Reading, TimeError> {
        self.in_zone(Written {
            local,
            offset: None,
            leap: false,
            unsettled: None,
        })
    }

    #[inline(always)]
    fn in_zone(&self, written: Written) -> Result<Reading, TimeError> {
        let (time, unsettled) = match written.offset {
            _ if written.unsettled == Some(Unsettled::NoYear) => return self.without_year(written),
            Some(offset) => (Time(written.local.0 - offset), written.unsettled),
            None if self.style.offset.is_some() => return Err(TimeError::NoOffset),
            None => match self.zone.when(written.local) {
                Shown::Once(time) => (time, written.unsettled),
                Shown::Twice(earlier, _) => (earlier, Some(Unsettled::RepeatedHour)),
                Shown::Skipped(_) => return Err(TimeError::Skipped),
            },
        };
        // Leap seconds come at the end of a day in UTC.
        if written.leap && time.0.rem_euclid(DAY) < DAY - MINUTE {
            return Err(TimeError::Unknown);
        }
        Ok(Reading { time, unsettled })
    }

    /// The time stays what the zone's clocks show, until a timeline gives it a year.
    #[cold]
    fn without_year(&self, written: Written) -> Result<Reading, TimeError> {
        // Whether the clocks had that offset cannot be told without the year.
        if written
            .offset
            .is_some_and(|offset| offset != 0 || !self.zone.is_utc())
        {
            return Err(TimeError::OffsetWithoutYear);
        }
        let (time, unsettled) = (Time(written.local.0), written.unsettled);
        self.year_is_optional
            .then_some(Reading { time, unsettled })
            .ok_or(TimeError::NoYear)
    }
}
