//! Sums and means. Integers and floats are added up apart, so that integers stay exact.

use serde::{Deserialize, Serialize};

use super::{Aggregator, Function, Need, Stamp, TooLarge, count};
use crate::value::Datum;
use crate::value::number::Number;

/// Packed, since an `i128` would pad every window and row out to its alignment, and with many keys
/// their size sets the speed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(into = "StoredSum", from = "StoredSum")]
#[repr(C, packed(8))]
pub struct Sum {
    count: u64,
    floats: f64,
    /// The integers add up to `ints + laps × 2^128`, whatever their order.
    ints: i128,
    laps: i32,
    has_floats: bool,
}

impl Aggregator for Sum {
    const NEED: Need = Need::Number;

    #[inline(always)]
    fn add_number(&mut self, number: Number, _: Stamp) {
        self.count += 1;
        match number {
            Number::Int(value) => self.add_int(value),
            Number::Float(value) => (self.floats, self.has_floats) = (self.floats + value, true),
        }
    }

    fn merge(&mut self, other: &Sum) {
        self.count += other.count;
        self.add_int(other.ints);
        self.laps = self.laps.saturating_add(other.laps);
        self.floats += other.floats;
        self.has_floats |= other.has_floats;
    }

    fn result(&mut self, function: Function, _: u64) -> Result<Datum, TooLarge> {
        if self.count == 0 {
            return Ok(Datum::Null);
        }
        let mut total = Number::Int(self.ints);
        if self.has_floats || self.laps != 0 {
            let float = total.to_f64() + f64::from(self.laps) * 2f64.powi(128) + self.floats;
            total = Number::finite(float).ok_or(TooLarge)?;
        }
        Ok(Datum::Number(match function {
            Function::Avg => Number::Float(total.to_f64() / self.count as f64),
            _ => total,
        }))
    }
}

impl Sum {
    fn add_int(&mut self, value: i128) {
        let (sum, lapped) = self.ints.overflowing_add(value);
        self.ints = sum;
        if lapped {
            self.laps = self.laps.saturating_add(value.signum() as i32);
        }
    }
}

/// `[count, ints, laps, floats]`. The last is `null` if there were none, and `"overflow"` once
/// they have left the range of a float.
#[derive(Serialize, Deserialize)]
struct StoredSum(
    #[serde(deserialize_with = "count::read")] u64,
    Number,
    i32,
    Option<Floats>,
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
            Number::Int(sum.ints),
            sum.laps,
            sum.has_floats.then_some(floats),
        )
    }
}

impl From<StoredSum> for Sum {
    fn from(StoredSum(count, ints, laps, floats): StoredSum) -> Self {
        let mut sum = Sum {
            laps,
            ..Sum::default()
        };
        sum.add_number(ints, Stamp::default());
        match floats {
            Some(Floats::Finite(value)) => sum.add_number(Number::Float(value), Stamp::default()),
            Some(Floats::Overflow) => (sum.floats, sum.has_floats) = (f64::NAN, true),
            None => {}
        }
        Sum { count, ..sum }
    }
}
