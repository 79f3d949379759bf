//! The tests that conditions are made of: whether a value equals, exceeds or matches another.

use std::cmp::Ordering;

use regex::bytes::Regex;

use crate::json::{self, Decimal, Raw};
use crate::value::key;
use crate::value::number::{Number, seconds_in_event};

/// Whether `<`, `<=`, `>` or `>=` holds of two values in this order.
pub type Comparison = fn(Ordering) -> bool;

#[derive(Clone, Copy, Debug)]
pub enum Relation {
    Equals,
    Compares(Comparison),
}

#[derive(Clone, Debug)]
pub enum Test {
    /// It is this value, which is given as canonical JSON, or else this duration.
    Equals(Vec<u8>, Option<Amount>),
    Compares(Comparison, Amount),
    Matches(Regex),
}

#[derive(Clone, Copy, Debug)]
pub enum Amount {
    Number(Number),
    Seconds(f64),
    /// A number that has been computed, and so may be seconds.
    Either(Number),
}

impl Amount {
    /// A number, or a duration as events write it.
    pub fn of(value: Raw) -> Option<Self> {
        let text = value.unquoted();
        let number = Number::parse_amount(&text).map(Self::Number);
        number.or_else(|| seconds_in_event(&text).map(Self::Seconds))
    }

    /// A duration is its seconds.
    pub fn number(self) -> Number {
        match self {
            Self::Number(number) | Self::Either(number) => number,
            Self::Seconds(seconds) => Number::Float(seconds),
        }
    }

    pub fn or_either(self, is_in_seconds: bool) -> Self {
        if is_in_seconds {
            Self::Either(self.number())
        } else {
            self
        }
    }
}

/// One side of a comparison is a duration, and the other a number without a unit.
pub struct Mismatch;

impl Test {
    /// The test against a value that has been computed. `None` if nothing can pass it.
    pub fn against(value: Raw, relation: Relation, is_in_seconds: bool) -> Option<Self> {
        let amount = Amount::of(value).map(|it| it.or_either(is_in_seconds));
        Some(match relation {
            Relation::Compares(holds) => Test::Compares(holds, amount?),
            Relation::Equals => {
                let mut canonical = Vec::new();
                json::write_canonical(&mut canonical, value);
                Test::Equals(
                    canonical,
                    amount.filter(|it| !matches!(it, Amount::Number(_))),
                )
            }
        })
    }

    #[inline(always)]
    pub fn passes(&self, value: Raw) -> Result<bool, Mismatch> {
        Ok(match self {
            Test::Equals(json, _) if is_equal(value, json) => true,
            Test::Equals(json, None) if is_duration_and_number(value, json) => {
                return Err(Mismatch);
            }
            Test::Equals(_, None) => false,
            Test::Equals(_, Some(duration)) => compare(value, *duration)? == Some(Ordering::Equal),
            Test::Compares(holds, to) => compare(value, *to)?.is_some_and(holds),
            Test::Matches(pattern) => {
                matches!(value.bytes, [b'"' | b'-' | b'0'..=b'9', ..])
                    && pattern.is_match(&value.unquoted())
            }
        })
    }
}

fn is_duration_and_number(value: Raw, json: &[u8]) -> bool {
    matches!(json, [b'-' | b'0'..=b'9', ..])
        && value.bytes.ends_with(b"s\"")
        && seconds_in_event(&value.unquoted()).is_some()
}

/// As keys compare, except that a number equals the same number in quotes.
fn is_equal(value: Raw, canonical: &[u8]) -> bool {
    let wanted = Raw::new(canonical);
    let is_same_kind = value.is_string() == wanted.is_string();
    if is_same_kind && json::is_canonical(value) {
        return value.bytes == canonical;
    }
    let as_key = |side: Raw| {
        let (mut encoded, text) = (Vec::new(), side.unquoted());
        match Decimal::parse(&text).filter(|_| !is_same_kind) {
            Some(number) => key::encode_number(&mut encoded, number),
            None => key::encode(&mut encoded, side),
        }
        encoded
    };
    as_key(value) == as_key(wanted)
}

/// `None` if the value is neither a number nor a duration.
#[inline(always)]
fn compare(value: Raw, to: Amount) -> Result<Option<Ordering>, Mismatch> {
    if let (Some(Number::Int(value)), Amount::Number(Number::Int(to))) =
        (Number::parse_short(value.bytes), to)
    {
        return Ok(Some(value.cmp(&to)));
    }
    compare_amounts(value, to)
}

fn compare_amounts(value: Raw, to: Amount) -> Result<Option<Ordering>, Mismatch> {
    match (Amount::of(value), to) {
        (Some(Amount::Number(_)), Amount::Seconds(_))
        | (Some(Amount::Seconds(_)), Amount::Number(_)) => Err(Mismatch),
        (value, _) => Ok(value.map(|value| value.number().compare_values(&to.number()))),
    }
}
