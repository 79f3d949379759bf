//! The aggregate `increase`: how much a counter rose in a window, from its last value before it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::aggregate::CounterValue;
use crate::diagnostics::Unreadable;
use crate::plan::Plan;
use crate::stream::Remarks;
use crate::time::Time;
use crate::value::key::Key;
use crate::value::number::Number;

/// A smaller counter may well get back to where it was, just after a restart.
const LEAST_TO_RETURN: f64 = 1_000.0;

/// The last reading, for each key and aggregate.
#[derive(Clone, Default)]
pub struct LastValues(BTreeMap<(Key, usize), Last>);

/// Its time and value. If the counter has just fallen, also the value that it had before.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Last(i64, Number, #[serde(default)] Option<Number>);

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
        let &(start, _, first) = samples.first()?;
        let last = self
            .0
            .entry((key.clone(), aggregate))
            .or_insert(Last(start, first, None));
        if last.0 >= start {
            *last = Last(start, first, None);
        }
        let mut total = Number::Int(0);
        for &(time, _, value) in &*samples {
            let Last(then, previous, before_fall) =
                std::mem::replace(last, Last(time, value, None));
            let fell = |how: &str, time| {
                let name = &plan.aggregates.columns[aggregate].name;
                format!(
                    "the counter of `{name}` fell {how} at {}",
                    plan.zone.show(Time(time))
                )
            };
            let is_zero = |number: Number| number.to_f64() == 0.0;
            // The step is from this value to the new one.
            let base = match before_fall {
                Some(before) if is_back(before, value) => {
                    if !is_zero(previous) {
                        let message = fell("and came back", then)
                            + ", so two counters are mixed; tell them apart with --key";
                        remarks.unreadable.get_or_insert(Unreadable::new(message));
                    }
                    // The low value has counted as a step from 0, which this takes back.
                    before.calculate(b'+', previous)?
                }
                Some(_) if is_zero(previous) && is_zero(value) => {
                    last.2 = before_fall;
                    previous
                }
                _ if previous.to_f64() - value.to_f64() > previous.to_f64().abs() / 10.0 => {
                    last.2 = Some(previous).filter(|it| it.to_f64() >= LEAST_TO_RETURN);
                    if last.2.is_none() || !is_zero(value) {
                        remarks.notice("reset", || fell("by more than a tenth", time) + RESET);
                    }
                    Number::Int(0)
                }
                _ => {
                    if before_fall.is_some() {
                        remarks.notice("reset", || fell("by more than a tenth", then) + RESET);
                    } else if value.compare_values(&previous).is_lt() {
                        remarks.notice("fall", || {
                            fell("a little", time) + "; such a fall lowers the increase"
                        });
                    }
                    previous
                }
            };
            total = total.calculate(b'+', value.calculate(b'-', base)?)?;
        }
        Some(total)
    }
}

const RESET: &str = "; such a fall is taken as a reset to 0";

/// Whether a counter is where it was `before`, or at most a tenth above.
fn is_back(before: Number, value: Number) -> bool {
    value.compare_values(&before).is_ge()
        && value.to_f64() - before.to_f64() <= before.to_f64() / 10.0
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
