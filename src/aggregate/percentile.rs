//! Percentiles by nearest rank: from the values themselves while they are few, and from a DDSketch
//! beyond. A DDSketch counts values in buckets whose width is a fixed share of their size, so its
//! error is relative and does not depend on the order of values or merges.

use serde::{Deserialize, Serialize};
use sketches_ddsketch::{Config, DDSketch};

use super::{Aggregator, Function, Need, Stamp, TooLarge, count};
use crate::json::Decimal;
use crate::value::Datum;
use crate::value::number::Number;

const MOST_EXACT: usize = 1_000;
/// Leaves room below the promised 1% for rounding the answer to four digits.
const ACCURACY: f64 = 0.008;
/// More than the whole range of floats needs, so that the sketch never joins buckets.
const MOST_BUCKETS: u32 = 100_000;

/// A percentage, in billionths of a percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rank(u64);

impl Rank {
    const ALL: u64 = 100_000_000_000;
    const MIDDLE: Rank = Rank(Self::ALL / 2);

    pub(super) fn parse(text: &str) -> Option<Self> {
        let plain = text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.');
        let share = Decimal::parse(text.as_bytes())?
            .floor_scaled(9)?
            .unsigned_abs();
        (plain && share <= Self::ALL).then_some(Rank(share))
    }

    /// The position, from 0, of the nearest rank among `count` values.
    fn index(self, count: usize) -> usize {
        let rank = (u128::from(self.0) * count as u128).div_ceil(Self::ALL.into());
        (rank as usize).saturating_sub(1)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Percentiles {
    Exact(Vec<Number>),
    Sketch(Box<Sketch>),
}

impl Default for Percentiles {
    fn default() -> Self {
        Self::Exact(Vec::new())
    }
}

impl Aggregator for Percentiles {
    const NEED: Need = Need::Number;

    #[inline(never)]
    fn add_number(&mut self, number: Number, _: Stamp) {
        match self {
            Self::Exact(values) if values.len() < MOST_EXACT => values.push(number),
            Self::Exact(values) => {
                let mut sketch = Sketch::new(number, number);
                values
                    .iter()
                    .chain([&number])
                    .for_each(|value| sketch.add(*value));
                *self = Self::Sketch(sketch.into());
            }
            Self::Sketch(sketch) => sketch.add(number),
        }
    }

    fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::Exact(values)) => values
                .iter()
                .for_each(|value| self.add_number(*value, Stamp::default())),
            (Self::Sketch(sketch), Self::Sketch(other)) => sketch.merge(other),
            (Self::Exact(_), Self::Sketch(_)) => {
                let few = std::mem::replace(self, other.clone());
                self.merge(&few);
            }
        }
    }

    fn result(&mut self, function: Function, _: u64) -> Result<Datum, TooLarge> {
        Ok(match function {
            Function::Percentile(rank) => self.at(rank).into(),
            _ => self.median().into(),
        })
    }
}

impl Percentiles {
    fn median(&mut self) -> Option<Number> {
        let lower = self.at(Rank::MIDDLE)?;
        let upper = match self {
            Self::Exact(values) if values.len().is_multiple_of(2) => {
                // Finding the lower one has put the greater half after it.
                values[values.len() / 2..]
                    .iter()
                    .copied()
                    .min_by(Number::compare)?
            }
            _ => lower,
        };
        Some(match (lower, upper) {
            (Number::Int(a), Number::Int(b)) if (a ^ b) & 1 == 0 => Number::Int(a.midpoint(b)),
            _ => Number::Float(lower.to_f64().midpoint(upper.to_f64())),
        })
    }

    fn at(&mut self, rank: Rank) -> Option<Number> {
        match self {
            Self::Exact(values) if values.is_empty() => None,
            Self::Exact(values) => {
                let index = rank.index(values.len());
                Some(*values.select_nth_unstable_by(index, Number::compare).1)
            }
            Self::Sketch(sketch) => Some(sketch.at(rank)),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "StoredSketch", try_from = "StoredSketch")]
pub struct Sketch {
    min: Number,
    max: Number,
    buckets: DDSketch,
}

impl std::fmt::Debug for Sketch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Sketch of {} values", self.buckets.count())
    }
}

impl Sketch {
    fn new(min: Number, max: Number) -> Self {
        let buckets = DDSketch::new(Config::new(ACCURACY, MOST_BUCKETS, f64::MIN_POSITIVE));
        Self { min, max, buckets }
    }

    fn add(&mut self, number: Number) {
        self.widen(number, number);
        self.buckets.add(number.to_f64());
    }

    fn merge(&mut self, other: &Sketch) {
        self.widen(other.min, other.max);
        self.buckets
            .merge(&other.buckets)
            .expect("all sketches have one configuration");
    }

    fn widen(&mut self, min: Number, max: Number) {
        self.min = std::cmp::min_by(self.min, min, Number::compare);
        self.max = std::cmp::max_by(self.max, max, Number::compare);
    }

    fn at(&self, rank: Rank) -> Number {
        let count = self.buckets.count();
        let index = rank.index(count);
        let estimate = self.estimate(index);
        let rounded = format!("{estimate:.3e}").parse().unwrap_or(estimate);
        if index == 0 || rounded <= self.min.to_f64() {
            self.min
        } else if index + 1 == count || rounded >= self.max.to_f64() {
            self.max
        } else {
            Number::Float(rounded)
        }
    }

    /// A number from the bucket of the value at `index`.
    fn estimate(&self, index: usize) -> f64 {
        let share = (index as f64 + 0.5) / (self.buckets.count() as f64 - 1.0);
        let value = self
            .buckets
            .quantile(share)
            .ok()
            .flatten()
            .unwrap_or(f64::INFINITY);
        value.max(self.min.to_f64()).min(self.max.to_f64())
    }

    /// Lists the buckets of the values at the indices `first..=last`, by halving that range until
    /// both ends are in one bucket. The sketch has no other lossless way to show them.
    fn list(&self, out: &mut Vec<(f64, u64)>, first: usize, last: (usize, f64)) {
        let value = self.estimate(first);
        if value != last.1 {
            let middle = first.midpoint(last.0);
            self.list(out, first, (middle, self.estimate(middle)));
            return self.list(out, middle + 1, last);
        }
        let count = (last.0 - first + 1) as u64;
        match out.last_mut() {
            Some(bucket) if bucket.0 == value => bucket.1 += count,
            _ => out.push((value, count)),
        }
    }
}

/// Plain numbers with their counts: nothing here depends on how the sketch is laid out.
#[derive(Serialize, Deserialize)]
struct StoredSketch {
    min: Number,
    max: Number,
    buckets: Vec<(f64, u64)>,
}

impl From<Sketch> for StoredSketch {
    fn from(sketch: Sketch) -> Self {
        let (mut buckets, last) = (Vec::new(), sketch.buckets.count().saturating_sub(1));
        sketch.list(&mut buckets, 0, (last, sketch.estimate(last)));
        StoredSketch {
            min: sketch.min,
            max: sketch.max,
            buckets,
        }
    }
}

impl TryFrom<StoredSketch> for Sketch {
    type Error = &'static str;

    fn try_from(stored: StoredSketch) -> Result<Self, Self::Error> {
        let values: u128 = stored.buckets.iter().map(|it| u128::from(it.1)).sum();
        if !(2..=count::MOST.into()).contains(&values) || stored.min.compare(&stored.max).is_gt() {
            return Err("no events could give such percentiles");
        }
        let mut sketch = Sketch::new(stored.min, stored.max);
        for (value, count) in stored.buckets {
            sketch.buckets.add_with_count(value, count);
        }
        Ok(sketch)
    }
}
