//! Sums and means. Integers and floats are added up apart, so that integers stay exact.

use serde::{Deserialize, Serialize};

use super::count;
use crate::value::number::Number;

/// Packed, since an `i128` would pad every window and row out to its alignment, and with many keys
/// their size sets the speed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Stored", from = "Stored")]
#[repr(C, packed(8))]
pub struct Sum {
    count: u64,
    floats: f64,
    /// The integers add up to `ints + laps × 2^128`, whatever their order.
    ints: i128,
    laps: i32,
    has_floats: bool,
}

impl Sum {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn add(&mut self, number: Number) {
        self.count += 1;
        match number {
            Number::Int(value) => self.add_int(value),
            Number::Float(value) => (self.floats, self.has_floats) = (self.floats + value, true),
        }
    }

    fn add_int(&mut self, value: i128) {
        let (sum, lapped) = self.ints.overflowing_add(value);
        self.ints = sum;
        if lapped {
            self.laps = self.laps.saturating_add(value.signum() as i32);
        }
    }

    pub fn merge(&mut self, other: &Sum) {
        self.count += other.count;
        self.add_int(other.ints);
        self.laps = self.laps.saturating_add(other.laps);
        self.floats += other.floats;
        self.has_floats |= other.has_floats;
    }

    /// `None` without values, and beyond the range of a float.
    pub fn total(&self) -> Option<Number> {
        let ints = Number::Int(self.ints);
        if self.has_floats || self.laps != 0 {
            Number::finite(ints.to_f64() + f64::from(self.laps) * 2f64.powi(128) + self.floats)
        } else {
            (!self.is_empty()).then_some(ints)
        }
    }

    pub fn mean(&self) -> Option<Number> {
        Number::finite(self.total()?.to_f64() / self.count as f64)
    }
}

/// `[count, ints, laps, floats]`. The last is `null` if there were none, and `"overflow"` once
/// they have left the range of a float.
#[derive(Serialize, Deserialize)]
struct Stored(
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

impl From<Sum> for Stored {
    fn from(sum: Sum) -> Self {
        let floats = if sum.floats.is_finite() {
            Floats::Finite(sum.floats)
        } else {
            Floats::Overflow
        };
        Stored(
            sum.count,
            Number::Int(sum.ints),
            sum.laps,
            sum.has_floats.then_some(floats),
        )
    }
}

impl From<Stored> for Sum {
    fn from(Stored(count, ints, laps, floats): Stored) -> Self {
        let mut sum = Sum {
            laps,
            ..Sum::default()
        };
        sum.add(ints);
        match floats {
            Some(Floats::Finite(value)) => sum.add(Number::Float(value)),
            Some(Floats::Overflow) => (sum.floats, sum.has_floats) = (f64::NAN, true),
            None => {}
        }
        Sum { count, ..sum }
    }
}
