//! Durations such as `250ms` and `1m2.5s`, as numbers of seconds.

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

/// A value of an event. It must end in `s`, as Go's durations do, since `5m` may well be metres.
pub fn of_value(text: &[u8]) -> Option<f64> {
    of_option(
        str::from_utf8(text)
            .ok()
            .filter(|text| text.ends_with('s'))?,
    )
}

/// A duration in a condition.
pub fn of_option(text: &str) -> Option<f64> {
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
