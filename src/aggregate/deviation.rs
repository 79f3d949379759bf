//! The sample standard deviation, by Welford's method and Chan's way of merging it.

use serde::{Deserialize, Serialize};

use super::{Aggregator, Function, Need, Stamp, TooLarge, count};
use crate::value::Datum;
use crate::value::number::Number;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Deviation {
    #[serde(deserialize_with = "count::read")]
    count: u64,
    /// The first value. The mean is counted from it, so that large values keep their digits.
    origin: f64,
    mean: f64,
    /// The sum of the squared distances from the mean; `f64::MAX` once it has overflowed.
    squares: f64,
}

impl Aggregator for Deviation {
    const NEED: Need = Need::Number;

    #[inline(never)]
    fn add_number(&mut self, number: Number, _: Stamp) {
        self.merge(&Self {
            count: 1,
            origin: number.to_f64(),
            mean: 0.0,
            squares: 0.0,
        });
    }

    fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            self.clone_from(other);
        } else if other.count > 0 {
            let step = (other.origin - self.origin) + (other.mean - self.mean);
            let share = other.count as f64 / (self.count + other.count) as f64;
            self.squares = (self.squares + other.squares + step * step * share * self.count as f64)
                .min(f64::MAX);
            self.mean = Some(self.mean + step * share)
                .filter(|it| it.is_finite())
                .unwrap_or(0.0);
            self.count += other.count;
        }
    }

    fn is_possible(&self) -> bool {
        self.squares >= 0.0
    }

    fn result(&mut self, _: Function, _: u64) -> Result<Datum, TooLarge> {
        match self.count {
            0 | 1 => Ok(Datum::Null),
            _ if self.squares == f64::MAX => Err(TooLarge),
            count => Ok(Number::finite((self.squares / (count - 1) as f64).sqrt()).into()),
        }
    }
}
