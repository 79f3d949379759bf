//! The conditions of `--where`, `--having` and `if`, and whether a record meets one.

mod parse;

use std::cmp::Ordering;
use std::slice;

use regex::bytes::Regex;

use crate::json::{self, Decimal, Raw};
use crate::value::Record;
use crate::value::key;
use crate::value::number::{Number, seconds_in_event};
pub use parse::{Subject, parse, pattern};

#[derive(Clone, Debug)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// A test of the field with this number.
    Field(usize, Test),
}

#[derive(Clone, Debug)]
pub enum Test {
    /// It is not `null`, `false` or `""`.
    IsSet,
    /// It is this value, which is given as canonical JSON, or else this duration.
    Equals(Vec<u8>, Option<Amount>),
    /// The value is less or greater than the amount, as the order says, or equal to it if that is
    /// allowed.
    Compares {
        to: Amount,
        order: Ordering,
        or_equal: bool,
    },
    Matches(Regex),
}

#[derive(Clone, Copy, Debug)]
pub enum Amount {
    Number(Number),
    Seconds(f64),
}

/// One side of a comparison is a duration, and the other a number without a unit.
struct Mismatch;

impl Condition {
    /// The fields that are compared by size.
    pub fn compared_fields(&self) -> Vec<usize> {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().flat_map(Self::compared_fields).collect()
            }
            Self::Not(inner) => inner.compared_fields(),
            Self::Field(field, Test::Compares { .. }) => vec![*field],
            Self::Field(..) => Vec::new(),
        }
    }

    /// A field that fails for comparing a duration with a bare number is put into `mismatch`.
    #[inline(always)]
    pub fn holds(&self, record: &impl Record, mismatch: &mut Option<usize>) -> bool {
        match self {
            Self::All(parts) => !one_gives(false, parts, record, mismatch),
            Self::Any(parts) => one_gives(true, parts, record, mismatch),
            Self::Not(inner) => one_gives(false, slice::from_ref(inner), record, mismatch),
            Self::Field(field, test) => {
                let value = record.get(*field).unwrap_or(Raw::NULL);
                test.passes(value).unwrap_or_else(|Mismatch| {
                    *mismatch = Some(*field);
                    false
                })
            }
        }
    }
}

/// Whether one of the conditions gives this answer. All recursion goes through here, so that a
/// simple condition is checked without a call.
fn one_gives(
    answer: bool,
    parts: &[Condition],
    record: &impl Record,
    mismatch: &mut Option<usize>,
) -> bool {
    parts
        .iter()
        .any(|part| part.holds(record, mismatch) == answer)
}

impl Test {
    #[inline(always)]
    fn passes(&self, value: Raw) -> Result<bool, Mismatch> {
        Ok(match self {
            Test::IsSet => !matches!(value.bytes, b"null" | b"false" | b"\"\""),
            Test::Equals(json, _) if is_equal(value, json) => true,
            Test::Equals(json, None) if is_duration_and_number(value, json) => {
                return Err(Mismatch);
            }
            Test::Equals(_, None) => false,
            Test::Equals(_, Some(duration)) => compare(value, *duration)? == Some(Ordering::Equal),
            Test::Compares {
                to,
                order,
                or_equal,
            } => compare(value, *to)?
                .is_some_and(|found| found == *order || (*or_equal && found.is_eq())),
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
    let text = value.unquoted();
    let amount = Number::parse_amount(&text).map(Amount::Number);
    Ok(
        match (
            amount.or_else(|| seconds_in_event(&text).map(Amount::Seconds)),
            to,
        ) {
            (None, _) => None,
            (Some(Amount::Number(value)), Amount::Number(to)) => Some(value.compare_values(&to)),
            (Some(Amount::Seconds(value)), Amount::Seconds(to)) => value.partial_cmp(&to),
            _ => return Err(Mismatch),
        },
    )
}

#[cfg(test)]
mod tests;
