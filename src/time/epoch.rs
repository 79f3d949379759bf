//! Times that are written as a number of seconds, or of smaller units, since 1970.

use chrono::NaiveDate;

use super::doubt::{Doubt, Reading, Unreadable};
use super::{SECOND, Time};
use crate::json::Decimal;

const YEAR_1980: Time = Time(315_532_800 * SECOND);
/// The years 1982 to 2064, as spreadsheets count their days.
const SPREADSHEET_DAYS: std::ops::Range<i64> = 30_000..60_000;
const YEAR_2201: Time = Time(7_289_654_400 * SECOND);

/// The units, with the power of ten that turns each into microseconds.
pub const UNITS: [(&str, i32); 4] = [("s", 6), ("ms", 3), ("us", 0), ("ns", -3)];

/// `None` if `text` is not a number. Without a `shift` from [`UNITS`], the unit is guessed.
pub fn read(text: &[u8], shift: Option<i32>) -> Option<Result<Reading, Unreadable>> {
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
        (Some(time), Some(_)) => Ok(Reading { time, doubt: None }),
        (Some(time), None) if time < YEAR_2201 => Ok(Reading {
            time,
            doubt: doubt_of_guess(time, text),
        }),
        (_, None) if !text.starts_with(b"-") => Err(Unreadable::FarFuture),
        _ => Err(Unreadable::OutOfRange),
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

fn doubt_of_guess(time: Time, text: &[u8]) -> Option<Doubt> {
    if SPREADSHEET_DAYS.contains(&(time.0 / SECOND)) {
        Some(Doubt::DayNumber)
    } else if time < YEAR_1980 {
        Some(Doubt::EarlyEpoch)
    } else {
        (text.len() == 10 && spells_an_hour(time.0 / SECOND)).then_some(Doubt::SpellsAnHour)
    }
}

fn spells_an_hour(number: i64) -> bool {
    let year = number / 1_000_000;
    let [month, day, hour] = [10_000, 100, 1].map(|place| (number / place % 100) as u32);
    (1990..=2099).contains(&year)
        && hour <= 24
        && NaiveDate::from_ymd_opt(year as i32, month, day).is_some()
}
