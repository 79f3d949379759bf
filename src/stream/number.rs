//! The numbers that aggregates work on: integers stay exact, everything else is a float.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::json::Decimal;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub enum Number {
    Int(i128),
    /// Always finite.
    Float(f64),
}

impl Number {
    /// `None` for anything but a finite number.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::parse_short(text).or_else(|| Self::parse_any(text.trim_ascii()))
    }

    /// Up to fifteen digits and a point. Both sides of the division are exact floats then, so its
    /// result is the correctly rounded one.
    #[inline]
    fn parse_short(text: &[u8]) -> Option<Self> {
        const TENS: [f64; 15] = [
            1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14,
        ];
        let (sign, text) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
        if text.len() > TENS.len() || !text.first()?.is_ascii_digit() {
            return None;
        }
        let (mut digits, mut point) = (0i64, None);
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' if point.is_none() => point = Some(at),
                _ => return None,
            }
        }
        Some(match point {
            None => Number::Int((sign * digits).into()),
            Some(at) => Number::Float(sign as f64 * digits as f64 / TENS[text.len() - 1 - at]),
        })
    }

    fn parse_any(text: &[u8]) -> Option<Self> {
        Decimal::parse(text)?;
        let text = str::from_utf8(text).ok()?;
        text.parse()
            .map(Number::Int)
            .ok()
            .or_else(|| Self::finite(text.parse().ok()?))
    }

    pub fn finite(value: f64) -> Option<Self> {
        value.is_finite().then_some(Number::Float(value))
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            // The way through 64 bits is many times faster.
            Number::Int(value) => i64::try_from(value).map_or_else(|_| value as f64, |n| n as f64),
            Number::Float(value) => value,
        }
    }

    /// Orders exactly by value. Of two that are equal the integer comes first, so that a minimum
    /// does not depend on the order of arrival.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        match (*self, *other) {
            (Number::Int(a), Number::Int(b)) => a.cmp(&b),
            (Number::Float(a), Number::Float(b)) => a.total_cmp(&b),
            (Number::Int(a), Number::Float(b)) => match self.to_f64().partial_cmp(&b) {
                Some(Ordering::Equal) | None => a.cmp(&(b as i128)).then(Ordering::Less),
                Some(order) => order,
            },
            (Number::Float(_), Number::Int(_)) => other.compare(self).reverse(),
        }
    }

    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Number::Int(value) => match i64::try_from(value) {
                Ok(small) => out.extend_from_slice(itoa::Buffer::new().format(small).as_bytes()),
                Err(_) => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            },
            Number::Float(value) => {
                out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
            }
        }
    }
}

/// Integers beyond 64 bits are stored as strings, since JSON readers would round them.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Int(i64),
    Float(f64),
    Wide(String),
}

impl From<Number> for Stored {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(n) => n
                .try_into()
                .map_or_else(|_| Stored::Wide(n.to_string()), Stored::Int),
            Number::Float(value) => Stored::Float(value),
        }
    }
}

impl TryFrom<Stored> for Number {
    type Error = std::num::ParseIntError;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        Ok(match stored {
            Stored::Int(value) => Number::Int(value.into()),
            Stored::Float(value) => Number::Float(value),
            Stored::Wide(digits) => Number::Int(digits.parse()?),
        })
    }
}
