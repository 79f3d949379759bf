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
    #[inline]
    pub fn parse(&mut self, text: &[u8]) -> Option<Written> {
        let (date, rest) = text.split_first_chunk()?;
        if *date != self.date {
            *self = Self {
                midnight: midnight(date)?,
                date: *date,
            };
        }
        let &[b'T' | b't' | b' ', h1, h2, b':', m1, m2, ref rest @ ..] = rest else {
            let date_alone = Written {
                local: Local(self.midnight),
                offset: None,
                leap: false,
            };
            return rest.is_empty().then_some(date_alone);
        };
        let (second, (fraction, rest)) = match *rest {
            [b':', s1, s2, b'.' | b',', ref rest @ ..] => (pair(s1, s2, 60)?, fraction(rest)?),
            [b':', s1, s2, ref rest @ ..] => (pair(s1, s2, 60)?, (0, rest)),
            _ => (0, (0, rest)),
        };
        let minute = self.midnight + pair(h1, h2, 23)? * HOUR + pair(m1, m2, 59)? * MINUTE;
        let local = Local(minute + (second * SECOND + fraction).min(MINUTE - 1));
        let offset = match rest {
            b"Z" => Some(0),
            b"" => None,
            _ => Some(offset(rest)?),
        };
        Some(Written {
            local,
            offset,
            leap: second == 60,
        })
    }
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

/// One or more digits as microseconds, and what follows them.
#[inline]
fn fraction(mut text: &[u8]) -> Option<(i64, &[u8])> {
    let (mut micros, mut count) = (0, 0);
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        let worth = [100_000, 10_000, 1_000, 100, 10, 1]
            .get(count)
            .unwrap_or(&0);
        (micros, count, text) = (micros + i64::from(digit - b'0') * worth, count + 1, rest);
    }
    (count > 0).then_some((micros, text))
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
