//! Why a value is not a time, and whether it was meant to be one.

use std::fmt;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Its text completes a sentence that begins "the value …".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeError {
    Unknown,
    NotThePattern,
    ShortYear,
    NoYear,
    OffsetWithoutYear,
    NoOffset,
    Skipped,
    ForeignLetters,
    DayOrMonth,
    DayNumber,
    EarlyEpoch,
    HourOrEpoch,
    FarFuture,
    OutOfRange,
}

impl TimeError {
    /// Whether the value is a time, once an option says how to read it.
    pub fn needs_an_option(self) -> bool {
        use TimeError::*;
        matches!(
            self,
            NoYear | NoOffset | Skipped | ForeignLetters | DayOrMonth
        ) || self.is_of_a_number()
    }

    /// Whether it is a number that could be more than one time.
    pub fn is_of_a_number(self) -> bool {
        matches!(self, Self::DayNumber | Self::EarlyEpoch | Self::HourOrEpoch)
    }

    /// Whether `text` stands for a time. A date of zeros only marks a missing one.
    pub fn is_of_a_time(self, text: &[u8]) -> bool {
        let has_shape =
            !matches!(self, Self::Unknown | Self::NotThePattern) || has_shape_of_date(text);
        has_shape && text.iter().any(|byte| (b'1'..=b'9').contains(byte))
    }
}

/// Whether a text begins as dates do in any language: with three numbers, or with a word between
/// or before two. A version or an address does not.
pub fn has_shape_of_date(text: &[u8]) -> bool {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let shapes = [
            r"\d{1,4}[-/]\d{1,2}[-/]\d{2,4}",
            r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}([^.\d]|$)",
            r"\d{1,2}\. ?\d{1,2}\. ?(\d{4}([^.\d]|$)|\d\d,? +\d{1,2}:)",
            r"\d\d\.\d\d\.\d\d$",
            r"(19|20)\d{6}([-T_ ]?\d|$)",
            r"\d{1,2}[-/. ]+[^\x00-@]{3,10}[-/., ]+(\d{4}|\d\d(?:$| +\d{1,2}:))",
            r"[^\x00-@]{3,10}[-/. ]+\d{1,2}(st|nd|rd|th)?[-/, ]+(19|20)\d\d",
        ];
        let pattern = format!(r"(?-u)^[ \[]*([A-Za-z]{{2,9}}\.?, )?({})", shapes.join("|"));
        Regex::new(&pattern).expect("the pattern is valid")
    });
    DATE.is_match(text)
}

impl fmt::Display for TimeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "is not a valid time in a known spelling; spell it with --time-format, or pass it over with --lenient",
            Self::NotThePattern => "does not fit the pattern of --time-format",
            Self::ShortYear => "has a year of under four digits; in --time-format, %y reads two",
            Self::NoYear => "has no year; give that of the first event with --year",
            Self::OffsetWithoutYear => "has a zone but no year; leave the zone out with --pattern, and give it with --input-tz",
            Self::NoOffset => "lacks the offset that the first lines have; give their zone with --input-tz",
            Self::Skipped => "does not exist in its zone, whose clocks skip it; give the right zone with --input-tz",
            Self::ForeignLetters => "has the letters of another zone; give that zone with --input-tz",
            Self::DayOrMonth => "may have the day or the month first; say which with --time-format, like '%d/%m/%Y %H:%M'",
            Self::DayNumber => "may be a spreadsheet's day number; give --time-format days, or s for seconds since 1970",
            Self::EarlyEpoch => "would be before 1980; say what it is with --time-format: s, ms, us, ns or a pattern",
            Self::HourOrEpoch => "may be an epoch or a date and an hour; say which with --time-format: s or %Y%m%d%H",
            Self::FarFuture => "would be after the year 2200; say what it is with --time-format: s, ms, us, ns or a pattern",
            Self::OutOfRange => "is outside the years 0000 to 9999; if it is an epoch, check --time-format",
        })
    }
}
