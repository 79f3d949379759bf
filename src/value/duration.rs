//! Durations such as `250ms` and `1m2.5s`, as numbers of seconds.

use super::number::Number;
use crate::json::Decimal;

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
pub fn seconds_in_event(text: &[u8]) -> Option<Number> {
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
pub fn seconds_in_option(text: &str) -> Option<Number> {
    let (sign, mut rest) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanoseconds = 0;
    loop {
        let (count, after) = rest.split_at(rest.find(|c| !is_numeral(c))?);
        let (unit, after) = after.split_at(after.find(is_numeral).unwrap_or(after.len()));
        let (_, factor, power) = UNITS.iter().find(|(name, ..)| *name == unit)?;
        nanoseconds += factor * i128::from(Decimal::parse(count.as_bytes())?.floor_scaled(*power)?);
        if after.is_empty() {
            return Some(Number::Fixed(sign * nanoseconds, 9));
        }
        rest = after;
    }
}
