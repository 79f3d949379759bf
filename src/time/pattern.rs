//! Times by a strftime pattern. `chrono` reads the directives, except where logs mean something
//! else by them than it does.

use std::iter::once;

use anyhow::{Result, ensure};
use chrono::format::{self, Fixed, Item, Numeric, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDate, Timelike};

use super::zone::Zone;
use super::{DAY, LEAP_YEAR, Local, SECOND, TimeError, Unsettled, Written};

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    items: Vec<Item<'static>>,
    pub lacks_year: bool,
    /// How many words a time in it has.
    pub words: usize,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        // With `%.f`, a whole second may leave out its fraction and the dot.
        let items = StrftimeItems::new(&text.replace(".%f", "%.f")).parse_to_owned();
        let mut pattern = Self {
            items: items.unwrap_or_default(),
            lacks_year: false,
            words: 0,
        };
        ensure!(
            text.contains('%') && !pattern.items.is_empty(),
            "write s, ms, us, ns, days or a strftime pattern, like \"%d.%m.%Y %H:%M:%S\""
        );
        // The pattern is checked by writing a time with it and reading that back. Some directives
        // cannot be written, and a pattern with one is not checked.
        let mut sample = String::new();
        let written = DateTime::UNIX_EPOCH
            .format_with_items(pattern.items.iter())
            .write_to(&mut sample);
        let is_whole = |it: &Self| written.is_err() || it.read(&sample, Zone::default()).is_ok();
        pattern.lacks_year = !is_whole(&pattern);
        pattern.words = if written.is_ok() { &sample } else { text }
            .split_whitespace()
            .count();
        ensure!(
            is_whole(&pattern),
            "the pattern does not give a whole time: it needs a year (or --year), month and day, and %p with %I"
        );
        Ok(pattern)
    }

    /// For the old forms of mail's dates, which have short years and the letters of US zones.
    pub fn rfc_2822() -> Self {
        Self {
            items: vec![Item::Fixed(Fixed::RFC2822)],
            lacks_year: false,
            words: 0,
        }
    }

    /// `zone` says what the letters of `%Z` mean.
    pub fn read(&self, text: &str, zone: Zone) -> Result<Written, TimeError> {
        let mut parts = Parts::default();
        let rest = self
            .items
            .iter()
            .try_fold(text, |rest, item| parts.take(item, rest));
        let written = rest
            .filter(|rest| rest.is_empty())
            .and_then(|_| parts.whole(self.lacks_year));
        let mut written = written.ok_or(TimeError::NotThePattern)?;
        // To chrono, the `24` of `03/04/24` is a good `%Y`: the year 24.
        let year = written.local.civil().year();
        if year < 1000 && !text.contains(&format!("{year:04}")) {
            return Err(TimeError::ShortYear);
        }
        if let (None, Some(letters)) = (written.offset, parts.letters) {
            let offset = zone.offset_named(letters, written.local);
            written.offset = Some(offset.ok_or(TimeError::ForeignLetters)?);
        }
        Ok(written)
    }
}

/// What has been read of a time so far.
#[derive(Default)]
struct Parts<'a> {
    parsed: Parsed,
    letters: Option<&'a str>,
    is_hour_24: bool,
}

impl<'a> Parts<'a> {
    /// Reads one item from the start of `text`, and returns the rest.
    fn take(&mut self, item: &Item, text: &'a str) -> Option<&'a str> {
        let after_digits = |text: &'a str| text.trim_start_matches(|c: char| c.is_ascii_digit());
        let before =
            |rest: &str| Some(&text[..text.len() - rest.len()]).filter(|it| !it.is_empty());
        match item {
            // To chrono `%f` is a count of nanoseconds; to everyone else it is the fraction.
            Item::Numeric(Numeric::Nanosecond, _) => {
                let rest = after_digits(text);
                let digits = before(rest)?.bytes().chain([b'0'; 9]).take(9);
                let nanos = digits.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
                self.parsed.set_nanosecond(nanos).ok().and(Some(rest))
            }
            Item::Numeric(Numeric::Hour, _) if text.starts_with("24") => {
                self.is_hour_24 = true;
                self.parsed.set_hour(0).ok().and(text.get(2..))
            }
            Item::Fixed(Fixed::TimezoneOffset | Fixed::TimezoneOffsetColon)
                if text.starts_with(['Z', 'z']) =>
            {
                self.parsed.set_offset(0).ok().and(text.get(1..))
            }
            // A zone without letters of its own has a name like `+03`.
            Item::Fixed(Fixed::TimezoneName) => {
                let rest = match text.strip_prefix(['+', '-']) {
                    Some(digits) => after_digits(digits),
                    None => text.trim_start_matches(|c: char| c.is_ascii_alphabetic()),
                };
                self.letters = Some(before(rest)?);
                Some(rest)
            }
            _ => format::parse_and_remainder(&mut self.parsed, text, once(item)).ok(),
        }
    }

    /// A clock time, or its minutes, that the pattern leaves out count as zero.
    fn whole(&mut self, lacks_year: bool) -> Option<Written> {
        let parsed = &mut self.parsed;
        let date = match lacks_year {
            true => Some(NaiveDate::from_ymd_opt(
                LEAP_YEAR,
                parsed.month()?,
                parsed.day()?,
            )?),
            false => None,
        };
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
        let civil = match date {
            Some(date) => date.and_time(parsed.to_naive_time().ok()?),
            None => parsed
                .to_naive_datetime_with_offset(offset.unwrap_or(0))
                .ok()?,
        };
        let leap = civil.nanosecond() >= 1_000_000_000;
        let mut local = Local::from(civil.with_nanosecond(civil.nanosecond().min(999_999_999))?);
        if self.is_hour_24 {
            local = (local.0 % DAY == 0).then_some(Local(local.0 + DAY))?;
        }
        Some(Written {
            local,
            offset: offset.map(|seconds| i64::from(seconds) * SECOND),
            leap,
            unsettled: lacks_year.then_some(Unsettled::NoYear),
        })
    }
}
