//! The numbers that aggregates and arithmetic work on. They are exact as they were written, and
//! floats take over only where the digits run out.

use std::cmp::Ordering;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::json::Decimal;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "StoredNumber", try_from = "StoredNumber")]
pub enum Number {
    Int(i128),
    /// So many units of `10^-scale`. It was written with a fraction or an exponent.
    Fixed(i128, u8),
    /// Always finite.
    Float(f64),
}

/// A number that is written with more digits before or after its point is a float.
pub const MOST_DIGITS: u8 = 30;
/// A float is the nearest one to at most one number of so many digits.
const FLOAT_DIGITS: u32 = 15;

const POWERS: [i128; 39] = {
    let (mut powers, mut at) = ([1; 39], 1);
    while at < powers.len() {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

/// `units × 10^places`, if that fits.
#[inline(always)]
pub fn shifted(units: i128, places: u8) -> Option<i128> {
    let power = *POWERS.get(usize::from(places))?;
    match (i64::try_from(units), i64::try_from(power)) {
        // Checking a product of 128 bits for overflow is slow.
        (Ok(units), Ok(power)) => Some(i128::from(units) * i128::from(power)),
        _ => units.checked_mul(power),
    }
}

impl Number {
    /// `None` for anything but a finite number.
    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::parse_short(text).or_else(|| Self::parse_any(text.trim_ascii()))
    }

    /// The usual number: up to eight digits and a point, read all at once.
    #[inline(always)]
    pub fn parse_short(text: &[u8]) -> Option<Self> {
        Self::of_word(load(text)?, text.len())
    }

    /// The same for a `range` of a text, which is quicker if more bytes follow it.
    #[inline(always)]
    pub fn parse_short_at(text: &[u8], range: Range<usize>) -> Option<Self> {
        match (
            text.get(range.start..).and_then(<[u8]>::first_chunk),
            range.end.wrapping_sub(range.start),
        ) {
            (Some(word), len @ 1..=8) => Self::of_word(u64::from_le_bytes(*word), len),
            _ => Self::parse_short(&text[range]),
        }
    }

    /// Reads the `len` lowest bytes of a word.
    #[inline(always)]
    fn of_word(word: u64, len: usize) -> Option<Self> {
        const EACH: u64 = 0x0101_0101_0101_0101;
        // The last byte of the text is the highest. Each digit is its value, with zeros before.
        let digits = (word ^ (EACH * u64::from(b'0'))) << (64 - 8 * len);
        let others = (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xf0);
        if others == 0 {
            return Some(Number::Int(eight_digits(digits).into()));
        }
        let at = others.trailing_zeros() / 8 * 8;
        if others >> at > 0xff || (digits >> at) as u8 != b'.' ^ b'0' || len == 1 {
            return None;
        }
        let (before, after) = ((1 << at) - 1, u64::MAX << at << 8);
        let joined = eight_digits((digits & before) << 8 | digits & after);
        Some(Number::Fixed(joined.into(), 7 - at as u8 / 8))
    }

    fn parse_any(text: &[u8]) -> Option<Self> {
        let decimal = Decimal::parse(text)?;
        let text = str::from_utf8(text).ok()?;
        let fixed = || {
            let scale = decimal.len() as i64 - i64::from(decimal.point);
            let fits = decimal.len() < POWERS.len()
                && scale.max(decimal.point.into()) <= MOST_DIGITS.into();
            let digits = fits.then(|| {
                decimal
                    .digits()
                    .fold(0, |sum, digit| 10 * sum + i128::from(digit - b'0'))
            })?;
            let units = shifted(
                if decimal.negative { -digits } else { digits },
                (-scale).max(0) as u8,
            )?;
            Some(Number::Fixed(units, scale.max(0) as u8))
        };
        let int = (!text.contains('.')).then(|| text.parse().ok()).flatten();
        int.map(Number::Int)
            .or_else(fixed)
            .or_else(|| Self::finite(text.parse().ok()?))
    }

    /// The number that the shortest spelling of a float stands for.
    pub fn as_spelled(float: f64) -> Option<Self> {
        Self::parse(zmij::Buffer::new().format(float).as_bytes())
    }

    /// So many microseconds as seconds: an integer if they are whole.
    pub fn seconds(micros: i64) -> Self {
        match micros % 1_000_000 {
            0 => Number::Int((micros / 1_000_000).into()),
            _ => Number::Fixed(micros.into(), 6),
        }
    }

    pub fn finite(value: f64) -> Option<Self> {
        value.is_finite().then_some(Number::Float(value))
    }

    /// Its units and their scale, unless it is a float.
    #[inline(always)]
    pub fn exact(self) -> Option<(i128, u8)> {
        match self {
            Number::Int(int) => Some((int, 0)),
            Number::Fixed(units, scale) => Some((units, scale)),
            Number::Float(_) => None,
        }
    }

    /// Whether it has so few digits that no other such number has the same nearest float.
    #[inline(always)]
    pub fn is_short(self) -> bool {
        self.exact()
            .is_some_and(|(units, _)| units.unsigned_abs() < 10u128.pow(FLOAT_DIGITS))
    }

    /// The nearest float.
    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        match self {
            // Both are exact as floats, so the quotient is rounded only once.
            Number::Fixed(units, scale @ ..=18) if self.is_short() => {
                units as i64 as f64 / POWERS[usize::from(scale)] as i64 as f64
            }
            Number::Fixed(units, scale) => rounded(units, scale.into()),
            // Converting from 64 bits is many times faster than from 128.
            Number::Int(value) => i64::try_from(value).map_or_else(|_| value as f64, |n| n as f64),
            Number::Float(value) => value,
        }
    }

    /// The units of both at the finer scale, and that scale.
    #[inline(always)]
    fn aligned(self, other: Self) -> Option<(i128, i128, u8)> {
        let ((a, ours), (b, theirs)) = (self.exact()?, other.exact()?);
        Some(match ours.cmp(&theirs) {
            Ordering::Equal => (a, b, ours),
            Ordering::Less => (shifted(a, theirs - ours)?, b, theirs),
            Ordering::Greater => (a, shifted(b, ours - theirs)?, ours),
        })
    }

    /// Orders by value. Of two that are equal the integer comes first, so that a minimum does not
    /// depend on the order of arrival.
    #[inline(always)]
    pub fn compare(&self, other: &Self) -> Ordering {
        let is_fraction = |it: &Self| !matches!(it, Number::Int(_));
        self.compare_values(other)
            .then(is_fraction(self).cmp(&is_fraction(other)))
    }

    /// As [`Number::compare`], but equal values are equal.
    #[inline(always)]
    pub fn compare_values(&self, other: &Self) -> Ordering {
        match self.aligned(*other) {
            Some((a, b, _)) => a.cmp(&b),
            None => self
                .to_f64()
                .partial_cmp(&other.to_f64())
                .unwrap_or(Ordering::Equal),
        }
    }

    /// Applies one of `+ - * / %`. `None` for a division by zero, and beyond the range of a float.
    pub fn calculate(self, sign: u8, other: Self) -> Option<Self> {
        let exact = || {
            let (units, scale) = match (sign, self.exact()?, other.exact()?) {
                (b'*', (a, ours), (b, theirs)) => (a.checked_mul(b)?, ours + theirs),
                _ => match (sign, self.aligned(other)?) {
                    (b'+', (a, b, scale)) => (a.checked_add(b)?, scale),
                    (b'-', (a, b, scale)) => (a.checked_sub(b)?, scale),
                    (b'%', (a, b, scale)) => (a.checked_rem(b)?, scale),
                    _ => return self.divided_by(other).map(Self::or_short),
                },
            };
            match (self, other) {
                (Number::Int(_), Number::Int(_)) => Some(Number::Int(units)),
                _ => (scale <= MOST_DIGITS).then_some(Number::Fixed(units, scale)),
            }
        };
        exact().or_else(|| {
            let (a, b) = (self.to_f64(), other.to_f64());
            Number::finite(match sign {
                b'+' => a + b,
                b'-' => a - b,
                b'*' => a * b,
                b'%' => a % b,
                _ => a / b,
            })
        })
    }

    /// The float that is nearest to the quotient.
    pub fn divided_by(self, other: Self) -> Option<Self> {
        const MOST_IN_A_FLOAT: u128 = 1 << f64::MANTISSA_DIGITS;
        let exact = |(a, b, _): (i128, i128, u8)| {
            if a.unsigned_abs().max(b.unsigned_abs()) <= MOST_IN_A_FLOAT || a == 0 || b == 0 {
                return Some(a as i64 as f64 / b as i64 as f64).filter(|_| a != 0 && b != 0);
            }
            // Long division gives more digits than a float has.
            let (mut units, mut rest, mut scale) = (a.checked_div(b)?, a % b, 0);
            while units.unsigned_abs() < 10u128.pow(30) && rest != 0 {
                rest = rest.checked_mul(10)?;
                (units, rest, scale) = (10 * units + rest / b, rest % b, scale + 1);
            }
            Some(rounded(units, scale))
        };
        Self::finite(
            self.aligned(other)
                .and_then(exact)
                .unwrap_or_else(|| self.to_f64() / other.to_f64()),
        )
    }

    /// A float with few digits, such as `29 / 100`, is taken for exactly those.
    pub fn or_short(self) -> Self {
        match self {
            Number::Float(float) => Self::as_spelled(float)
                .filter(|it| it.is_short())
                .unwrap_or(self),
            _ => self,
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Number::Int(value) => match i64::try_from(value) {
                Ok(small) => out.extend_from_slice(itoa::Buffer::new().format(small).as_bytes()),
                Err(_) => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            },
            // A float is written in the same way, unless it is so small that it gets an exponent.
            Number::Fixed(units, scale) if scale <= 4 || !self.is_short() => {
                write_fixed(units, scale.into(), out)
            }
            _ => out.extend_from_slice(zmij::Buffer::new().format_finite(self.to_f64()).as_bytes()),
        }
    }
}

/// Writes at least one digit on either side of the point, and no needless zero.
fn write_fixed(units: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(units.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(units.unsigned_abs()),
    };
    let (whole, fraction) = digits
        .as_bytes()
        .split_at(digits.len().saturating_sub(scale));
    out.extend((units < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.push(b'.');
    match fraction.iter().rposition(|digit| *digit != b'0') {
        Some(last) => {
            out.resize(out.len() + scale - fraction.len(), b'0');
            out.extend(fraction[..=last].iter().copied());
        }
        None => out.push(b'0'),
    }
}

/// The float that is nearest to `units × 10^-scale`.
#[inline(never)]
fn rounded(units: i128, scale: u32) -> f64 {
    format!("{units}e-{scale}").parse().expect("it is a number")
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

/// Numbers with many digits are stored as strings, since JSON readers would round them.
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
            Number::Int(int) if i64::try_from(int).is_ok() => StoredNumber::Int(int as i64),
            Number::Float(float) => StoredNumber::Float(float),
            _ if number.is_short() => StoredNumber::Float(number.to_f64()),
            _ => {
                let mut text = Vec::new();
                number.write(&mut text);
                StoredNumber::Wide(String::from_utf8_lossy(&text).into())
            }
        }
    }
}

impl TryFrom<StoredNumber> for Number {
    type Error = &'static str;

    fn try_from(stored: StoredNumber) -> Result<Self, Self::Error> {
        let number = match stored {
            StoredNumber::Int(value) => Some(Number::Int(value.into())),
            StoredNumber::Float(value) => Number::as_spelled(value),
            StoredNumber::Wide(digits) => Number::parse(digits.as_bytes()),
        };
        number.ok_or("a number is not one")
    }
}
