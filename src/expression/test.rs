//! The tests that conditions are made of: whether a value equals, exceeds or matches another.

use std::cmp::Ordering;

use regex::bytes::Regex;

use crate::json::{self, Decimal, Raw};
use crate::value::amount::{Amount, Written};
use crate::value::duration::seconds_in_event;
use crate::value::key;
use crate::value::number::Number;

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

/// One side of a comparison is a duration, and the other a number without a unit.
pub struct Clash;

impl Test {
    /// The test against a value that has been computed. `None` if nothing can pass it.
    pub fn against(value: Raw, amount: Option<Amount>, relation: Relation) -> Option<Self> {
        Some(match relation {
            Relation::Compares(holds) => Test::Compares(holds, amount?),
            Relation::Equals => {
                let mut canonical = Vec::new();
                json::write_canonical(&mut canonical, value);
                Test::Equals(
                    canonical,
                    amount.filter(|it| !value.is_string() || !matches!(it, Amount::Number(_))),
                )
            }
        })
    }

    /// `amount` reads the value as one.
    #[inline(always)]
    pub fn passes(
        &self,
        value: Raw,
        amount: impl FnOnce() -> Option<Amount>,
    ) -> Result<bool, Clash> {
        Ok(match self {
            Test::Equals(json, _) if is_equal(value, json) => true,

            Test::Equals(_, None) => false,
            Test::Equals(_, Some(Amount::Number(_))) if !is_like_an_amount(value) => false,
            Test::Equals(_, Some(to)) => compare(amount(), *to)? == Some(Ordering::Equal),
            Test::Compares(holds, to) => match (Number::parse_short(value.bytes), to) {
                (Some(Number::Int(value)), Amount::Number(Number::Int(to))) => holds(value.cmp(to)),
                _ => compare(amount(), *to)?.is_some_and(holds),
            },
            Test::Matches(pattern) => {
                matches!(value.bytes, [b'"' | b'-' | b'0'..=b'9', ..])
                    && pattern.is_match(&value.unquoted())
            }
        })
    }
}

/// Other text is simply not equal to a number.
fn is_like_an_amount(value: Raw) -> bool {
    value.is_string() && {
        let text = value.unquoted();
        Written::parse(&text).is_some() || seconds_in_event(&text).is_some()
    }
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
fn compare(value: Option<Amount>, to: Amount) -> Result<Option<Ordering>, Clash> {
    match value {
        Some(value) if value.clashes_with(to) => Err(Clash),
        _ => Ok(value.map(|value| value.number().compare_values(&to.number()))),
    }
}
