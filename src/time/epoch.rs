//! Times that are written as one number: of seconds or smaller units since 1970, of a spreadsheet's
//! days, or as the digits of a date.

use chrono::NaiveDate;

use super::{DAY, Local, MILLISECOND, SECOND, Time, TimeError};
use crate::json::Decimal;

const YEAR_1980: Time = Time(315_532_800 * SECOND);
/// The years 1982 to 2064, as spreadsheets count their days.
const SPREADSHEET_DAYS: std::ops::Range<i64> = 30_000..60_000;
const YEAR_2201: Time = Time(7_289_654_400 * SECOND);

/// The units, with the power of ten that turns each into microseconds.
pub const UNITS: [(&str, i32); 4] = [("s", 6), ("ms", 3), ("us", 0), ("ns", -3)];

/// `None` if `text` is not a number. Without a `shift` from [`UNITS`], the unit is guessed.
pub fn read(text: &[u8], shift: Option<i32>) -> Option<Result<Time, TimeError>> {
    let shift_for = |whole_digits| {
        shift.unwrap_or(match whole_digits {
            ..=11 => 6,
            12..=14 => 3,
            15..=17 => 0,
            _ => -3,
        })
    };
    let micros = match whole_number(text) {
        Some(number) => match shift_for(text.len() as i32) {
            6 => number.checked_mul(1_000_000),
            3 => number.checked_mul(1_000),
            0 => Some(number),
            _ => Some(number / 1_000),
        },
        None => {
            let number = Decimal::parse(text)?;
            number.floor_scaled(shift_for(number.point))
        }
    };
    Some(match (micros.map(Time), shift) {
        (Some(time), _) if shift.is_some() || time < YEAR_2201 => Ok(time),
        (_, None) if !text.starts_with(b"-") => Err(TimeError::FarFuture),
        _ => Err(TimeError::OutOfRange),
    })
}

/// Most epochs are plain digits, which need none of the care that [`Decimal`] takes.
fn whole_number(text: &[u8]) -> Option<i64> {
    if !matches!(text, [b'1'..=b'9', ..]) || text.len() > 19 {
        return None;
    }
    let add = |sum: u64, byte: &u8| {
        byte.is_ascii_digit()
            .then(|| sum * 10 + u64::from(byte - b'0'))
    };
    text.iter().try_fold(0, add)?.try_into().ok()
}

/// Refuses an epoch whose unit was guessed, if it may be something else. `is_usual` says that its
/// input has epochs that can be nothing else.
pub fn check_guess(time: Time, text: &[u8], is_usual: bool) -> Result<Time, TimeError> {
    match time {
        _ if time >= YEAR_1980
            && (is_usual || text.len() != 10 || digits_of_a_time(text).is_none()) =>
        {
            Ok(time)
        }
        _ if time >= YEAR_1980 => Err(TimeError::HourOrEpoch),
        _ if SPREADSHEET_DAYS.contains(&(time.0 / SECOND)) => Err(TimeError::DayNumber),
        _ => Err(TimeError::EarlyEpoch),
    }
}

/// `20240310`, with or without two digits each for the hour, the minute and the second.
pub fn digits_of_a_time(text: &[u8]) -> Option<Local> {
    if !matches!(text, [b'1', b'9', ..] | [b'2', b'0' | b'1', ..])
        || ![8, 10, 12, 14].contains(&text.len())
    {
        return None;
    }
    let number = whole_number(text)? * 10i64.pow(14 - text.len() as u32);
    let [month, day, hour, minute, second] =
        [8, 6, 4, 2, 0].map(|place| (number / 10i64.pow(place) % 100) as u32);
    let midnight = NaiveDate::from_ymd_opt((number / 10i64.pow(10)) as i32, month, day)?
        .and_hms_opt(0, 0, 0)?;
    let is_valid =
        (hour < 24 && minute < 60 && second < 60) || (hour, minute, second) == (24, 0, 0);
    is_valid.then(|| {
        Local(Local::from(midnight).0 + i64::from((hour * 60 + minute) * 60 + second) * SECOND)
    })
}

/// A spreadsheet's days since 30 December 1899. The time of day is rounded, since few digits cannot
/// spell it exactly: to the millisecond if there are digits enough, and else to the second.
pub fn day_number(text: &[u8]) -> Option<Local> {
    const DAYS_BEFORE_1970: f64 = 25_569.0;
    let text = str::from_utf8(text).ok()?.replace(',', ".");
    let days = Decimal::parse(text.as_bytes())
        .and(text.parse::<f64>().ok())
        .filter(|it| it.abs() < 1e7)?;
    let digits = text
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    let unit = if digits >= 9 { MILLISECOND } else { SECOND };
    Some(Local(
        ((days - DAYS_BEFORE_1970) * (DAY / unit) as f64).round() as i64 * unit,
    ))
}
