//! The least or greatest number so far.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::value::number::Number;

/// Holds what `Option<Number>` does, but is updated in place and needs no alignment of an `i128`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "Option<Number>", into = "Option<Number>")]
pub enum Best {
    Nothing,
    Int { high: i64, low: u64 },
    Float(f64),
}

impl Best {
    /// Keeps `number` if it is in the `wanted` order to the best so far.
    #[inline(always)]
    pub fn offer(&mut self, number: Number, wanted: Ordering) {
        if Option::from(*self).is_none_or(|best| number.compare(&best) == wanted) {
            *self = Some(number).into();
        }
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Best, wanted: Ordering) {
        if let Some(number) = other.into() {
            self.offer(number, wanted);
        }
    }
}

impl From<Option<Number>> for Best {
    fn from(number: Option<Number>) -> Self {
        match number {
            None => Best::Nothing,
            Some(Number::Int(int)) => Best::Int {
                high: (int >> 64) as i64,
                low: int as u64,
            },
            Some(Number::Float(float)) => Best::Float(float),
        }
    }
}

impl From<Best> for Option<Number> {
    fn from(best: Best) -> Self {
        match best {
            Best::Nothing => None,
            Best::Int { high, low } => Some(Number::Int(i128::from(high) << 64 | i128::from(low))),
            Best::Float(float) => Some(Number::Float(float)),
        }
    }
}
