//! Short cuts for RFC 3339, its nearest relatives and Apache's spelling, since nearly every event
//! has one of them. Whatever they do not take is left to `spelling`.

use chrono::NaiveDate;
use wide::{i16x8, u8x16};

use super::spelling::MONTHS;
use super::{DAY, HOUR, Local, MINUTE, SECOND, Time, Written};

/// Remembers the last date, which the next event most likely shares.
#[derive(Clone, Debug)]
pub struct IsoParser {
    date: [u8; 10],
    midnight: i64,
    /// The last date in Apache's spelling, and its midnight.
    apache: ([u8; 12], i64),
}

impl Default for IsoParser {
    fn default() -> Self {
        Self {
            date: *b"1970-01-01",
            midnight: 0,
            apache: (*b"01/Jan/1970:", 0),
        }
    }
}

impl IsoParser {
    /// A short cut for `2024-01-15T10:00:00.000Z`, as JavaScript and most JSON loggers write it, on
    /// the date that was parsed last.
    #[inline(always)]
    pub fn parse_usual(&self, text: &[u8]) -> Option<Time> {
        let text: &[u8; 24] = text.try_into().ok()?;
        let [end, least, most] = [text.last_chunk()?, b"00T00:00:00.000Z", b"99T29:59:59.999Z"]
            .map(|bytes| u8x16::new(*bytes));
        // Each digit becomes its value, and each other byte 0. A wrong byte ends up above `most`.
        let digits = end - least;
        let sum = |half: i16x8, weights| i64::from(half.dot(i16x8::new(weights)).reduce_add());
        let minutes = sum(i16x8::from_u8x16_low(digits), [0, 0, 0, 600, 60, 0, 10, 1]);
        let millis = sum(
            i16x8::from_u8x16_high(digits),
            [0, 10_000, 1_000, 0, 100, 10, 1, 0],
        );
        (text[..10] == self.date && digits.min(most - least) == digits && minutes < 24 * 60)
            .then(|| Time(self.midnight + minutes * MINUTE + millis * 1_000))
    }

    #[inline(always)]
    pub fn parse(&mut self, text: &[u8]) -> Option<Written> {
        let (date, rest) = text.split_first_chunk()?;
        if *date != self.date {
            (self.midnight, self.date) = (midnight(date)?, *date);
        }
        let ([b'T' | b' ', clock @ ..], rest): (&[u8; 9], _) = rest.split_first_chunk()? else {
            return None;
        };
        on_day(self.midnight, *clock, rest)
    }

    /// Reads `17/May/2015:10:05:03 +0000`.
    #[inline(always)]
    pub fn parse_apache(&mut self, text: &[u8]) -> Option<Written> {
        let (date @ [_, _, b'/', ..], rest) = text.split_first_chunk::<12>()? else {
            return None;
        };
        if *date != self.apache.0 {
            self.apache = (*date, apache_midnight(date)?);
        }
        let (clock, rest) = rest.split_first_chunk()?;
        on_day(self.apache.1, *clock, rest)
    }
}

/// The time on the day that begins at `midnight`. `rest` may have a fraction and an offset.
#[inline(always)]
fn on_day(midnight: i64, clock: [u8; 8], rest: &[u8]) -> Option<Written> {
    let (fraction, rest) = fraction(rest)?;
    let (minutes, second) = minutes_and_second(clock)?;
    let offset = match rest {
        b"Z" => Some(0),
        b"" => None,
        _ => Some(offset(rest)?),
    };
    let local = midnight + minutes * MINUTE + (second * SECOND + fraction).min(MINUTE - 1);
    Some(Written {
        local: Local(local),
        offset,
        leap: second == 60,
        unsettled: None,
    })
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
fn pair(tens: u8, ones: u8, max: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    let value = i64::from(tens) * 10 + i64::from(ones);
    (ones <= 9 && value <= i64::from(max)).then_some(value)
}

fn midnight(date: &[u8; 10]) -> Option<i64> {
    let ([y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]
    | [y1, y2, y3, y4, b'/', m1, m2, b'/', d1, d2]
    | [d1, d2, b'.', m1, m2, b'.', y1, y2, y3, y4]) = *date
    else {
        return None;
    };
    let year = pair(y1, y2, 99)? * 100 + pair(y3, y4, 99)?;
    let (month, day) = (pair(m1, m2, 12)? as u32, pair(d1, d2, 31)? as u32);
    let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
    Some(i64::from(date.to_epoch_days()) * DAY)
}

fn apache_midnight(date: &[u8; 12]) -> Option<i64> {
    let [d1, d2, b'/', a, b, c, b'/', y1, y2, y3, y4, b':'] = *date else {
        return None;
    };
    let is_it = |name: &&str| name.as_bytes()[..3] == [a, b, c];
    let month = MONTHS.iter().position(is_it)? as u8 + 1;
    let [m1, m2] = [b'0' + month / 10, b'0' + month % 10];
    midnight(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2])
}

/// The fraction of a second that `text` may start with, in microseconds, and what follows it.
#[inline(always)]
fn fraction(text: &[u8]) -> Option<(i64, &[u8])> {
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

#[inline(always)]
fn offset(text: &[u8]) -> Option<i64> {
    let (sign, hours, minutes) = match *text.strip_prefix(b" ").unwrap_or(text) {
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
