//! RFC 3339, its common relatives and Apache's spelling. They are parsed by hand for speed, since
//! nearly every event has one of them.

use chrono::NaiveDate;

use super::{DAY, HOUR, Local, MINUTE, SECOND, Time, Written};

const MONTHS: [&[u8; 3]; 12] = [
    b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec",
];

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
    /// A short cut for `2024-01-15T10:00:00.000Z`, as JavaScript and most JSON loggers write it, on
    /// the date that was parsed last.
    #[inline(always)]
    pub fn parse_usual(&self, text: &[u8]) -> Option<Time> {
        let (date, rest) = text.split_first_chunk()?;
        let [b'T', clock @ .., b'.', a, b, c, b'Z']: [u8; 14] = rest.try_into().ok()? else {
            return None;
        };
        let (minutes, second) = minutes_and_second(clock)?;
        let [a, b, c] = [a, b, c].map(|digit| i64::from(digit.wrapping_sub(b'0')));
        let millis = ((minutes * 60 + second) * 10 + a) * 100 + b * 10 + c;
        (*date == self.date && second < 60 && a < 10 && b < 10 && c < 10)
            .then(|| Time(self.midnight + millis * 1_000))
    }

    #[inline(always)]
    pub fn parse(&mut self, text: &[u8]) -> Option<Written> {
        let (date, rest) = text.split_first_chunk()?;
        self.turn_to(date)?;
        let (clock, rest) = match rest {
            [b'T' | b't' | b' ', rest @ ..] => rest
                .split_first_chunk()
                .filter(|(clock, _)| clock[5] == b':'),
            _ => None,
        }
        .map(|(clock, rest)| (*clock, rest))
        .or_else(|| short_clock(rest))?;
        self.at(clock, rest)
    }

    /// Reads `17/May/2015:10:05:03 +0000`.
    pub fn parse_apache(&mut self, text: &[u8]) -> Option<Written> {
        let (&[d1, d2, b'/', a, b, c, b'/', y1, y2, y3, y4, b':'], rest) =
            text.split_first_chunk()?
        else {
            return None;
        };
        let month = MONTHS.iter().position(|name| **name == [a, b, c])? as u8 + 1;
        let [m1, m2] = [b'0' + month / 10, b'0' + month % 10];
        self.turn_to(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2])?;
        let (clock, rest) = rest.split_first_chunk()?;
        self.at(*clock, rest)
    }

    #[inline(always)]
    fn turn_to(&mut self, date: &[u8; 10]) -> Option<()> {
        if *date != self.date {
            (self.midnight, self.date) = (midnight(date)?, *date);
        }
        Some(())
    }

    /// The time on the current date. `rest` may have a fraction and an offset.
    #[inline(always)]
    fn at(&self, clock: [u8; 8], rest: &[u8]) -> Option<Written> {
        let (fraction, rest) = fraction(rest)?;
        let end_of_day = || (clock == *b"24:00:00" && fraction == 0).then_some((24 * 60, 0));
        let (minutes, second) = minutes_and_second(clock).or_else(end_of_day)?;
        let offset = match rest {
            b"Z" => Some(0),
            b"" => None,
            _ => Some(offset(rest).or_else(|| offset(without_additions(rest)?))?),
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

/// The offset in `+01:00[Europe/Paris]`, which is Java's, or in `+0200 CEST m=+0.1`, which is Go's.
#[cold]
fn without_additions(text: &[u8]) -> Option<&[u8]> {
    let text = str::from_utf8(text).ok()?;
    if let Some((offset, name)) = text.split_once('[') {
        return name.ends_with(']').then_some(offset.as_bytes());
    }
    let mut words = text.strip_prefix(' ').unwrap_or(text).split(' ');
    let offset = words.next().filter(|word| word.starts_with(['+', '-']))?;
    // `AM` and `PM` would change the time, and are too short to name a zone.
    let is_added = |word: &str| word.len() > 2 && !word.starts_with(|c: char| c.is_ascii_digit());
    words.all(is_added).then_some(offset.as_bytes())
}
