//! Sums and means. They are exact, and so the same in any order, for as long as 128 bits hold them.

use serde::{Deserialize, Serialize};

use super::{Aggregator, Function, Need, Stamp, TooLarge, count};
use crate::value::Datum;
use crate::value::number::{MOST_DIGITS, Number, shifted};

/// Packed, since an `i128` would pad every window and row out to its alignment, and with many keys
/// their size sets the speed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(into = "StoredSum", try_from = "StoredSum")]
#[repr(C, packed(8))]
pub struct Sum {
    count: u64,
    /// The sum of the values that could not be added exactly.
    floats: f64,
    /// The others add up to `units + laps × 2^128` times `10^-scale`.
    units: i128,
    laps: i32,
    scale: u8,
    has_fractions: bool,
}

impl Aggregator for Sum {
    const NEED: Need = Need::Number;

    #[inline(always)]
    fn add_number(&mut self, number: Number, _: Stamp) {
        self.count += 1;
        self.has_fractions |= !matches!(number, Number::Int(_));
        match number.exact() {
            Some((units, scale)) if scale == self.scale => self.add_units(units),
            _ => self.add_rescaled(number),
        }
    }

    fn merge(&mut self, other: &Sum) {
        self.count += other.count;
        self.has_fractions |= other.has_fractions;
        self.floats += other.floats;
        if other.scale == self.scale {
            self.add_units(other.units);
            self.laps = self.laps.saturating_add(other.laps);
        } else {
            self.floats += other.lapped();
            self.add_rescaled(Number::Fixed(other.units, other.scale));
        }
    }

    #[inline(always)]
    fn result(&mut self, function: Function, _: u64) -> Result<Datum, TooLarge> {
        let mut total = match self.has_fractions {
            _ if self.count == 0 => return Ok(Datum::Null),
            true => Number::Fixed(self.units, self.scale),
            false => Number::Int(self.units),
        };
        if { self.floats } != 0.0 || self.laps != 0 {
            total = Number::finite(total.to_f64() + self.lapped() + self.floats).ok_or(TooLarge)?;
        }
        Ok(match function {
            Function::Avg => total.divided_by(Number::Int(self.count.into())).into(),
            _ => Datum::Number(total),
        })
    }
}

impl Sum {
    #[inline(always)]
    fn add_units(&mut self, units: i128) {
        let (sum, lapped) = self.units.overflowing_add(units);
        self.units = sum;
        if lapped {
            self.laps = self.laps.saturating_add(units.signum() as i32);
        }
    }

    /// Brings the number and the sum to the finer of their scales, if both fit there.
    #[inline]
    fn add_rescaled(&mut self, number: Number) {
        if let Some((_, scale)) = number
            .exact()
            .filter(|(_, scale)| *scale > self.scale && self.laps == 0)
            && let Some(units) = shifted(self.units, scale - self.scale)
        {
            (self.units, self.scale) = (units, scale);
        }
        match number
            .exact()
            .and_then(|(units, scale)| shifted(units, self.scale.checked_sub(scale)?))
        {
            Some(units) => self.add_units(units),
            None => self.floats += number.to_f64(),
        }
    }

    fn lapped(&self) -> f64 {
        f64::from(self.laps) * 2f64.powi(128) / 10f64.powi(self.scale.into())
    }
}

/// `[count, units, laps, floats, scale]`. `floats` is `null` if all values were integers, and
/// `"overflow"` once it has left the range of a float. Older formats have no scale.
#[derive(Serialize, Deserialize)]
struct StoredSum(
    #[serde(deserialize_with = "count::read")] u64,
    Number,
    i32,
    Option<Floats>,
    #[serde(default)] u8,
);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Floats {
    Overflow,
    #[serde(untagged)]
    Finite(f64),
}

impl From<Sum> for StoredSum {
    fn from(sum: Sum) -> Self {
        let floats = if sum.floats.is_finite() {
            Floats::Finite(sum.floats)
        } else {
            Floats::Overflow
        };
        StoredSum(
            sum.count,
            Number::Int(sum.units),
            sum.laps,
            sum.has_fractions.then_some(floats),
            sum.scale,
        )
    }
}

impl TryFrom<StoredSum> for Sum {
    type Error = &'static str;

    fn try_from(
        StoredSum(count, units, laps, floats, scale): StoredSum,
    ) -> Result<Self, Self::Error> {
        let (Number::Int(units), ..=MOST_DIGITS) = (units, scale) else {
            return Err("no events could give such a sum");
        };
        let has_fractions = floats.is_some() || scale > 0;
        let floats = match floats {
            Some(Floats::Finite(value)) => value,
            Some(Floats::Overflow) => f64::NAN,
            None => 0.0,
        };
        Ok(Sum {
            count,
            floats,
            units,
            laps,
            scale,
            has_fractions,
        })
    }
}
