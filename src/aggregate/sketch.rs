//! Approximate percentiles. A DDSketch counts values in buckets whose width is a fixed share of
//! their size, so its error is relative and does not depend on the order of values or merges.

use serde::{Deserialize, Serialize};
use sketches_ddsketch::{Config, DDSketch};

use super::count;
use super::percentile::Rank;
use crate::value::number::Number;

/// Leaves room below the promised 1% for rounding the answer to four digits.
const ACCURACY: f64 = 0.008;
/// More than the whole range of floats needs, so that the sketch never joins buckets.
const MOST_BUCKETS: u32 = 100_000;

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
    pub fn new(min: Number, max: Number) -> Self {
        let buckets = DDSketch::new(Config::new(ACCURACY, MOST_BUCKETS, f64::MIN_POSITIVE));
        Self { min, max, buckets }
    }

    pub fn add(&mut self, number: Number, count: u64) {
        self.widen(number, number);
        self.buckets.add_with_count(number.to_f64(), count);
    }

    pub fn merge(&mut self, other: &Sketch) {
        self.widen(other.min, other.max);
        self.buckets
            .merge(&other.buckets)
            .expect("all sketches have one configuration");
    }

    fn widen(&mut self, min: Number, max: Number) {
        self.min = std::cmp::min_by(self.min, min, Number::compare);
        self.max = std::cmp::max_by(self.max, max, Number::compare);
    }

    pub fn at(&self, rank: Rank) -> Number {
        let count = self.buckets.count();
        let index = rank.index(count as u64) as usize;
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
