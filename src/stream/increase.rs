//! The aggregate `increase`: how much a counter rose in a window, from its last value before it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Remarks;
use crate::aggregate::CounterValue;
use crate::plan::Plan;
use crate::time::Time;
use crate::value::key::Key;
use crate::value::number::Number;

/// The time and value of the last sample, for each key and aggregate.
#[derive(Clone, Default)]
pub struct LastValues(BTreeMap<(Key, usize), (i64, Number)>);

impl LastValues {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the samples of a key's next window.
    pub fn increase(
        &mut self,
        key: &Key,
        aggregate: usize,
        samples: &mut [CounterValue],
        plan: &Plan,
        remarks: &mut Remarks,
    ) -> Option<Number> {
        samples.sort_unstable_by_key(|(time, arrival, _)| (*time, *arrival));
        let (&(start, _, first), &(end, _, last)) = (samples.first()?, samples.last()?);
        let before = self.0.insert((key.clone(), aggregate), (end, last));
        let base = before
            .filter(|(time, _)| *time < start)
            .map_or(first, |(_, value)| value);

        // The total increase is the last value less the first, plus the value that the counter had
        // before each reset.
        let fell = |how: &str, time| {
            format!(
                "the counter of `{}` fell {how} at {}",
                plan.aggregates.columns[aggregate].name,
                plan.zone.show(Time(time))
            )
        };
        let (mut gains, mut previous) = (vec![last], base);
        for &(time, _, value) in &*samples {
            if previous.to_f64() - value.to_f64() > previous.to_f64().abs() / 10.0 {
                gains.push(previous);
                remarks.notice("reset", || {
                    fell("by more than a tenth", time) + "; such a fall is taken as a reset to 0"
                });
            } else if value.compare_values(&previous).is_lt() {
                remarks.notice("fall", || {
                    fell("a little", time) + "; such a fall lowers the increase"
                });
            }
            previous = value;
        }
        exact_total(&gains, base).or_else(|| float_total(&gains, base))
    }
}

fn exact_total(gains: &[Number], base: Number) -> Option<Number> {
    let int = |number| match number {
        Number::Int(value) => Some(value),
        Number::Float(_) => None,
    };
    let start = int(base)?.checked_neg()?;
    let total = gains
        .iter()
        .try_fold(start, |sum, gain| sum.checked_add(int(*gain)?));
    total.map(Number::Int)
}

/// Keeps fifteen digits of the counter, so that 11452.002 − 11447.713 is 4.289 and nothing more.
fn float_total(gains: &[Number], base: Number) -> Option<Number> {
    let sum: f64 = gains.iter().map(|gain| gain.to_f64()).sum();
    let size = sum.abs().max(base.to_f64().abs());
    let decimals = (14.0 - size.log10().floor()).clamp(0.0, 320.0) as usize;
    Number::finite(format!("{:.decimals$}", sum - base.to_f64()).parse().ok()?)
}

impl Serialize for LastValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.0)
    }
}

impl<'de> Deserialize<'de> for LastValues {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::deserialize(deserializer)?.into_iter().collect()))
    }
}
