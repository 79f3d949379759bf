//! The numbers that aggregates work on: integers stay exact, everything else is a float.
//! Durations such as `250ms` and `1m2.5s` are read as numbers of seconds.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::json::Decimal;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "StoredNumber", try_from = "StoredNumber")]
pub enum Number {
    Int(i128),
    /// Always finite.
    Float(f64),
}

impl Number {
    /// `None` for anything but a finite number.
    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::parse_short(text).or_else(|| Self::parse_any(text.trim_ascii()))
    }

    /// The usual number: up to eight digits and a point, read all at once. Both sides of the
    /// division are exact floats, so its result is the correctly rounded one.
    #[inline(always)]
    pub fn parse_short(text: &[u8]) -> Option<Self> {
        const EACH: u64 = 0x0101_0101_0101_0101;
        const TENS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
        // The last byte of the text is the highest. Each digit is its value, with zeros before.
        let digits = (load(text)? ^ (EACH * u64::from(b'0'))) << (64 - 8 * text.len());
        let others = (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xf0);
        if others == 0 {
            return Some(Number::Int(eight_digits(digits).into()));
        }
        let at = others.trailing_zeros() / 8 * 8;
        if others >> at > 0xff || (digits >> at) as u8 != b'.' ^ b'0' || text.len() == 1 {
            return None;
        }
        let (before, after) = ((1 << at) - 1, u64::MAX << at << 8);
        let joined = eight_digits((digits & before) << 8 | digits & after);
        Some(Number::Float(f64::from(joined) / TENS[7 - at as usize / 8]))
    }

    fn parse_any(text: &[u8]) -> Option<Self> {
        // The standard library also reads `NaN` and `inf`, which are refused because they are not
        // finite.
        let text = str::from_utf8(text).ok()?;
        text.parse()
            .map(Number::Int)
            .ok()
            .or_else(|| Self::finite(text.parse().ok()?))
    }

    /// So many microseconds as seconds: an integer if they are whole.
    pub fn seconds(micros: i64) -> Self {
        match micros % 1_000_000 {
            0 => Number::Int((micros / 1_000_000).into()),
            _ => Number::Float(micros as f64 / 1e6),
        }
    }

    pub fn finite(value: f64) -> Option<Self> {
        value.is_finite().then_some(Number::Float(value))
    }

    pub fn to_f64(self) -> f64 {
        match self {
            // Converting from 64 bits is many times faster than from 128.
            Number::Int(value) => i64::try_from(value).map_or_else(|_| value as f64, |n| n as f64),
            Number::Float(value) => value,
        }
    }

    /// Orders exactly by value. Of two that are equal the integer comes first, so that a minimum
    /// does not depend on the order of arrival.
    #[inline(always)]
    pub fn compare(&self, other: &Self) -> Ordering {
        match (*self, *other) {
            (Number::Int(a), Number::Int(b)) => a.cmp(&b),
            (Number::Float(a), Number::Float(b)) => a.total_cmp(&b),
            (Number::Int(a), Number::Float(b)) => compare_mixed(a, b),
            (Number::Float(a), Number::Int(b)) => compare_mixed(b, a).reverse(),
        }
    }

    /// As [`Number::compare`], but equal values are equal.
    pub fn compare_values(&self, other: &Self) -> Ordering {
        match (*self, *other) {
            (Number::Int(a), Number::Int(b)) => a.cmp(&b),
            (Number::Float(a), Number::Float(b)) if a == b => Ordering::Equal,
            (Number::Int(int), Number::Float(float)) | (Number::Float(float), Number::Int(int))
                if int as f64 == float && int == float as i128 =>
            {
                Ordering::Equal
            }
            _ => self.compare(other),
        }
    }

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

fn compare_mixed(int: i128, float: f64) -> Ordering {
    match Number::Int(int).to_f64().partial_cmp(&float) {
        Some(Ordering::Equal) | None => int.cmp(&(float as i128)).then(Ordering::Less),
        Some(order) => order,
    }
}

/// One to eight bytes as a little-endian word.
#[inline(always)]
fn load(text: &[u8]) -> Option<u64> {
    let len = text.len();
    Some(match (text.first_chunk(), text.last_chunk()) {
        _ if len > 8 => return None,
        (Some(first), Some(last)) => {
            u64::from(u32::from_le_bytes(*first))
                | u64::from(u32::from_le_bytes(*last)) << (8 * (len - 4))
        }
        _ => {
            let byte = |at: usize| u64::from(text[at]) << (8 * at);
            u64::from(*text.first()?) | byte(len / 2) | byte(len - 1)
        }
    })
}

/// Joins eight digits, the first in the lowest byte: into pairs, then fours, then all.
#[inline(always)]
fn eight_digits(digits: u64) -> u32 {
    let join = |parts: u64, bits: u32, base: u64| parts.wrapping_mul(base << bits | 1) >> bits;
    let pairs = join(digits, 8, 10) & 0x00ff_00ff_00ff_00ff;
    let fours = join(pairs, 16, 100) & 0x0000_ffff_0000_ffff;
    join(fours, 32, 10_000) as u32
}

/// Integers beyond 64 bits are stored as strings, since JSON readers would round them.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredNumber {
    Int(i64),
    Float(f64),
    Wide(String),
}

impl From<Number> for StoredNumber {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(n) => n
                .try_into()
                .map_or_else(|_| StoredNumber::Wide(n.to_string()), StoredNumber::Int),
            Number::Float(value) => StoredNumber::Float(value),
        }
    }
}

impl TryFrom<StoredNumber> for Number {
    type Error = std::num::ParseIntError;

    fn try_from(stored: StoredNumber) -> Result<Self, Self::Error> {
        Ok(match stored {
            StoredNumber::Int(value) => Number::Int(value.into()),
            StoredNumber::Float(value) => Number::Float(value),
            StoredNumber::Wide(digits) => Number::Int(digits.parse()?),
        })
    }
}

/// Each unit in nanoseconds: a factor, and a power of ten.
const UNITS: [(&str, i128, i32); 10] = [
    ("ns", 1, 0),
    ("us", 1, 3),
    ("\u{b5}s", 1, 3),
    ("\u{3bc}s", 1, 3),
    ("ms", 1, 6),
    ("s", 1, 9),
    ("m", 60, 9),
    ("h", 3_600, 9),
    ("d", 86_400, 9),
    ("w", 604_800, 9),
];

/// A duration in an event: `1:16:00`, or with units. Those must end in `s`, as Go's durations do,
/// since `5m` may well be metres.
pub fn seconds_in_event(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    let is_sixtieth = |part: &str| {
        matches!(
            part.as_bytes(),
            [b'0'..=b'5', b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9', b'.', ..]
        )
    };
    if text.ends_with('s') {
        return seconds_in_option(text);
    }
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    (is_sixtieth(minutes) && is_sixtieth(seconds))
        .then(|| seconds_in_option(&format!("{hours}h{minutes}m{seconds}s")))?
}

/// A duration in a condition.
pub fn seconds_in_option(text: &str) -> Option<f64> {
    let (sign, mut rest) = text
        .strip_prefix('-')
        .map_or((1.0, text), |rest| (-1.0, rest));
    let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanoseconds = 0;
    loop {
        let (count, after) = rest.split_at(rest.find(|c| !is_numeral(c))?);
        let (unit, after) = after.split_at(after.find(is_numeral).unwrap_or(after.len()));
        let (_, factor, power) = UNITS.iter().find(|(name, ..)| *name == unit)?;
        nanoseconds += factor * i128::from(Decimal::parse(count.as_bytes())?.floor_scaled(*power)?);
        if after.is_empty() {
            return Some(sign * nanoseconds as f64 / 1e9);
        }
        rest = after;
    }
}
