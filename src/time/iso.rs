//! RFC 3339 and its common relatives. Nearly every event comes through here, hence by hand.

use chrono::NaiveDate;

use super::zone::Local;
use super::{DAY, HOUR, MINUTE, SECOND};

/// A time as it was written, before any zone is applied.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    pub local: Local,
    /// Microseconds ahead of UTC.
    pub offset: Option<i64>,
    /// The second was 60; `local` is the last instant of second 59.
    pub leap: bool,
}

/// Remembers the last date, which the next event most likely shares.
#[derive(Clone, Debug)]
pub struct IsoParser {
    date: [u8; 10],
    midnight: i64,
}

impl Default for IsoParser {
    fn default() -> Self {
        Self {
            date: *b"1970-01-01",
            midnight: 0,
        }
    }
}

impl IsoParser {
    #[inline(always)]
    pub fn parse(&mut self, text: &[u8]) -> Option<Written> {
        let (date, rest) = text.split_first_chunk()?;
        if *date != self.date {
            *self = Self {
                midnight: midnight(date)?,
                date: *date,
            };
        }
        let (clock, rest) = match rest {
            [b'T' | b't' | b' ', rest @ ..] => rest
                .split_first_chunk()
                .filter(|(clock, _)| clock[5] == b':'),
            _ => None,
        }
        .map(|(clock, rest)| (*clock, rest))
        .or_else(|| short_clock(rest))?;
        let (minutes, second) = minutes_and_second(clock)?;
        let (fraction, rest) = fraction(rest)?;
        let offset = match rest {
            b"Z" => Some(0),
            b"" => None,
            _ => Some(offset(rest)?),
        };
        let local = self.midnight + minutes * MINUTE + (second * SECOND + fraction).min(MINUTE - 1);
        Some(Written {
            local: Local(local),
            offset,
            leap: second == 60,
        })
    }
}

/// Fills in a clock time that is missing, or lacks its seconds.
fn short_clock(text: &[u8]) -> Option<([u8; 8], &[u8])> {
    match *text {
        [] => Some((*b"00:00:00", text)),
        [_, _, _, _, _, _, b'.' | b',', ..] => None,
        [b'T' | b't' | b' ', h1, h2, colon, m1, m2, ref rest @ ..] => {
            Some(([h1, h2, colon, m1, m2, b':', b'0', b'0'], rest))
        }
        _ => None,
    }
}

/// Reads `HH:MM:SS`, all eight bytes at once.
#[inline(always)]
fn minutes_and_second(clock: [u8; 8]) -> Option<(i64, i64)> {
    // Now each digit is its value and each colon 0. Adding 6 carries out of anything above 9.
    let digits = u64::from_le_bytes(clock) ^ u64::from_le_bytes(*b"00:00:00");
    if (digits | digits.wrapping_add(0x0606_0006_0600_0606)) & 0xf0f0_fff0_f0ff_f0f0 != 0 {
        return None;
    }
    let [hour, _, _, minute, _, _, second, _] = (digits * 10 + (digits >> 8)).to_le_bytes();
    (hour < 24 && minute < 60 && second <= 60)
        .then(|| (i64::from(hour) * 60 + i64::from(minute), second.into()))
}

/// Two digits, up to `max`.
#[inline]
fn pair(tens: u8, ones: u8, max: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    let value = i64::from(tens) * 10 + i64::from(ones);
    (ones <= 9 && value <= i64::from(max)).then_some(value)
}

fn midnight(date: &[u8; 10]) -> Option<i64> {
    let &[y1, y2, y3, y4, dash @ (b'-' | b'/'), m1, m2, again, d1, d2] = date else {
        return None;
    };
    let year = pair(y1, y2, 99)? * 100 + pair(y3, y4, 99)?;
    let (month, day) = (pair(m1, m2, 12)? as u32, pair(d1, d2, 31)? as u32);
    let date = NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| dash == again)?;
    Some(i64::from(date.to_epoch_days()) * DAY)
}

/// The fraction of a second that `text` may start with, in microseconds, and what follows it.
#[inline(always)]
fn fraction(text: &[u8]) -> Option<(i64, &[u8])> {
    if let &[
        b'.',
        a @ b'0'..=b'9',
        b @ b'0'..=b'9',
        c @ b'0'..=b'9',
        b'Z',
    ] = text
    {
        let [a, b, c] = [a, b, c].map(|digit| i64::from(digit - b'0'));
        return Some(((a * 100 + b * 10 + c) * 1_000, b"Z"));
    }
    let [b'.' | b',', digits @ ..] = text else {
        return Some((0, text));
    };
    let mut micros = 0;
    for (count, scale) in [0, 100_000, 10_000, 1_000, 100, 10].into_iter().enumerate() {
        match digits.get(count) {
            Some(digit @ b'0'..=b'9') => micros = micros * 10 + i64::from(digit - b'0'),
            _ => return (count > 0).then(|| (micros * scale, &digits[count..])),
        }
    }
    let count = 6 + digits[6..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    Some((micros, &digits[count..]))
}

fn offset(text: &[u8]) -> Option<i64> {
    let (sign, hours, minutes) = match *text.strip_prefix(b" ").unwrap_or(text) {
        [b'Z' | b'z'] | [b'U', b'T', b'C'] | [b'G', b'M', b'T'] => return Some(0),
        [sign, h1, h2] => (sign, pair(h1, h2, 23)?, 0),
        [sign, h1, h2, m1, m2] | [sign, h1, h2, b':', m1, m2] => {
            (sign, pair(h1, h2, 23)?, pair(m1, m2, 59)?)
        }
        _ => return None,
    };
    let size = hours * HOUR + minutes * MINUTE;
    match sign {
        b'+' => Some(size),
        b'-' => Some(-size),
        _ => None,
    }
}
