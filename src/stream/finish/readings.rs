//! The aggregates that go on from a key's last reading in the window before: `increase`, `rate`,
//! `time_avg` and `seconds`.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::aggregate::{Function, Reading};
use crate::decode::batch::{Event, Value};
use crate::diagnostics::Unreadable;
use crate::plan::Plan;
use crate::stream::Remarks;
use crate::stream::row::Row;
use crate::time::Time;
use crate::value::key::Key;
use crate::value::number::Number;

/// A counter that falls and returns has had a glitch only if it was at least this high. A smaller
/// one can climb back after a real restart.
const LEAST_TO_RETURN: f64 = 1_000.0;

/// The last reading, for each key and aggregate.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LastValues(#[serde(with = "super::as_list")] BTreeMap<(Key, usize), Last>);

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
struct Last {
    /// For a held value, the time up to which it has counted.
    time: i64,
    value: Number,
    /// If a counter has just fallen, the value that it had before.
    before_fall: Option<Number>,
}

#[derive(Serialize, Deserialize)]
struct Stored(i64, Number, #[serde(default)] Option<Number>);

impl From<Stored> for Last {
    fn from(Stored(time, value, before_fall): Stored) -> Self {
        Self {
            time,
            value,
            before_fall,
        }
    }
}

impl From<Last> for Stored {
    fn from(last: Last) -> Self {
        Self(last.time, last.value, last.before_fall)
    }
}

impl LastValues {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn are_possible(&self) -> bool {
        self.0
            .values()
            .all(|last| (Time::MIN.0..=Time::MAX.0 + 1).contains(&last.time))
    }

    /// An event before `--since` gives no row, but its value holds into the first.
    pub fn note_early(&mut self, event: Event, plan: &Plan) {
        for (index, aggregate) in plan.aggregates.columns.iter().enumerate() {
            let value = |cell: usize| *event.value(plan.aggregates.cells[cell].input);
            let value = match (aggregate.function, aggregate.cell.map(value)) {
                (Function::Seconds, value) => {
                    Some(Number::Int(matches!(value, Some(Value::Present)).into()))
                }
                (Function::TimeAvg, Some(value)) => value.number(event.batch),
                _ => None,
            };
            if let Some(new) = value.map(|it| Last::new(event.time().0, it)) {
                let last = self.0.entry((event.key().into(), index)).or_insert(new);
                *last = if last.time <= new.time { new } else { *last };
            }
        }
    }

    /// Takes the readings of a key's next row. No value holds past the `newest` event.
    pub fn result(
        &mut self,
        row: &Row,
        aggregate: usize,
        readings: &mut [Reading],
        newest: i64,
        plan: &Plan,
        remarks: &mut Remarks,
    ) -> Option<Number> {
        readings.sort_unstable_by_key(|(time, arrival, _)| (*time, *arrival));
        let function = plan.aggregates.columns[aggregate].function;
        let first = readings
            .first()
            .map(|&(time, _, value)| Last::new(time, value));
        let last = match (self.0.entry((row.key.clone(), aggregate)), first) {
            (Entry::Occupied(known), _) => known.into_mut(),
            (Entry::Vacant(place), Some(first)) => place.insert(first),
            _ => return (function == Function::Seconds).then_some(Number::Int(0)),
        };
        if let Function::Increase | Function::Rate = function {
            let (first, &(until, ..)) = (first?, readings.last()?);
            if last.time >= first.time {
                *last = first;
            }
            let since = last.time;
            let name = &plan.aggregates.columns[aggregate].name;
            let increase = last.increase(readings, name, plan, remarks)?;
            return match function {
                Function::Rate => increase.divided_by(Number::seconds(until - since)),
                _ => Some(increase),
            };
        }
        let start = row.window.start.max(plan.filter.times.start.0);
        let end = row.window.end.min(newest).min(plan.filter.times.end.0);
        let (sum, micros) = last.hold(readings, start..end)?;
        match function {
            Function::Seconds => Some(Number::seconds(sum.exact()?.0 as i64)),
            _ if micros == 0 => last.value.divided_by(Number::Int(1)),
            _ => sum.divided_by(Number::Int(micros.into())),
        }
    }
}

impl Last {
    fn new(time: i64, value: Number) -> Self {
        Self {
            time,
            value,
            before_fall: None,
        }
    }

    /// The sum of each value times the microseconds of `span` for which it holds, and their number.
    fn hold(&mut self, readings: &[Reading], span: Range<i64>) -> Option<(Number, i64)> {
        self.time = self.time.min(span.end).max(span.start);
        let (start, mut sum) = (self.time, Number::Int(0));
        let changes = readings.iter().map(|&(time, _, value)| (time, Some(value)));
        for (time, value) in changes.chain([(span.end, None)]) {
            let time = time.max(self.time);
            let part = self
                .value
                .calculate(b'*', Number::Int((time - self.time).into()))?;
            sum = sum.calculate(b'+', part)?;
            *self = Last::new(time, value.unwrap_or(self.value));
        }
        Some((sum, self.time - start))
    }

    /// How much the counter of this `name` has risen.
    fn increase(
        &mut self,
        readings: &[Reading],
        name: &str,
        plan: &Plan,
        remarks: &mut Remarks,
    ) -> Option<Number> {
        let mut total = Number::Int(0);
        for &(time, _, value) in readings {
            let Last {
                time: then,
                value: previous,
                before_fall,
            } = std::mem::replace(self, Last::new(time, value));
            let fell = |how: &str, time| {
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
                    self.before_fall = before_fall;
                    previous
                }
                _ if previous.to_f64() - value.to_f64() > previous.to_f64().abs() / 10.0 => {
                    self.before_fall = Some(previous).filter(|it| it.to_f64() >= LEAST_TO_RETURN);
                    if self.before_fall.is_none() || !is_zero(value) {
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
