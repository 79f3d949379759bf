//! From the fields of a record, in any format, to an event.

use std::num::NonZeroU8;

use super::events::{At, Events, Header, Value, presence_bit};
use crate::json::{self, Raw};
use crate::plan::Plan;
use crate::plan::aggregates::{Input, Need};
use crate::plan::condition::Condition;
use crate::time::Reading;
use crate::value::key::{self, Head};
use crate::value::number::Number;
use crate::value::record::Record;
use crate::value::seconds;

#[derive(Clone, Debug)]
pub struct Extractor {
    keys: Vec<usize>,
    inputs: Vec<Input>,
    ids: Vec<usize>,
    filter: Option<Condition>,
    /// Those of the aggregates.
    conditions: Vec<Condition>,
    /// The fields of all conditions and of `--dedup`.
    other_fields: Vec<usize>,
    all_fields: usize,
    /// An event that is left out still moves the watermark of its key.
    always_needs_key: bool,
}

impl Extractor {
    pub fn new(plan: &Plan) -> Self {
        let inputs = plan.aggregates.inputs.to_vec();
        let conditional = inputs
            .iter()
            .filter_map(|input| input.condition.and(input.field));
        Self {
            keys: plan.keys.clone(),
            ids: plan.ids.clone(),
            filter: plan.filter.condition.clone(),
            conditions: plan.aggregates.conditions.clone(),
            other_fields: conditional
                .chain([&plan.fields.tested, &plan.ids[..]].concat())
                .collect(),
            all_fields: plan.fields.len(),
            always_needs_key: plan.options.per_key,
            inputs,
        }
    }

    /// Adds a record to the end of `events`.
    #[inline(always)]
    pub fn extract(&self, record: &impl Record, reading: Reading, events: &mut Events) {
        let (mut present, mut has_odd_values, mut mismatch) = (0, false, None);
        let is_left_out = self
            .filter
            .as_ref()
            .is_some_and(|it| !it.holds(record, &mut mismatch));
        let (head, tail) = if is_left_out && !self.always_needs_key {
            Default::default()
        } else if let [only] = self.keys[..]
            && let Some(head) = record.get(only).and_then(key::short)
        {
            present = presence_bit(only);
            (head, At::default())
        } else {
            self.extract_key(record, &mut present, &mut events.bytes)
        };

        events.values_each = self.inputs.len() + usize::from(!self.ids.is_empty());
        if is_left_out {
            present = fields_present(record, 0..self.all_fields);
            events
                .values
                .resize(events.values.len() + events.values_each, Value::Absent);
        } else {
            for &Input {
                field,
                need,
                condition,
            } in &self.inputs
            {
                let is_met =
                    condition.is_none_or(|it| self.conditions[it].holds(record, &mut mismatch));
                let (true, Some(field)) = (is_met, field) else {
                    events.values.push(if is_met {
                        Value::Present
                    } else {
                        Value::Absent
                    });
                    continue;
                };
                let Some(value) = record.get(field) else {
                    events.values.push(Value::Absent);
                    continue;
                };
                present |= presence_bit(field);
                // Each kind is pushed on its own. One value for all would be put together in memory,
                // and reading it back at once stalls the processor.
                match Some(value.bytes)
                    .filter(|_| need == Need::Number)
                    .and_then(Number::parse_short)
                {
                    Some(Number::Int(int)) => events.values.push(Value::Int(int as i64)),
                    Some(Number::Float(float)) => events.values.push(Value::Float(float)),
                    None => has_odd_values |= push_converted(value, need, events),
                }
            }
            if !self.other_fields.is_empty() {
                present |= fields_present(record, self.other_fields.iter().copied());
                self.extract_id(record, events);
            }
        }

        let mismatch = mismatch.and_then(|field| NonZeroU8::new(u8::try_from(field + 1).ok()?));
        let Reading { time, doubt } = reading;
        events.headers.push(Header {
            time,
            head,
            tail,
            present,
            is_left_out,
            has_odd_values,
            mismatch,
            doubt,
        });
    }

    /// An event that lacks one of the fields has no id.
    fn extract_id(&self, record: &impl Record, events: &mut Events) {
        if self.ids.is_empty() {
            return;
        }
        let start = events.bytes.len();
        let has_all = self.ids.iter().all(|field| {
            let value = record.get(*field).filter(|value| !is_absent(*value));
            value
                .map(|value| key::encode(&mut events.bytes, value))
                .is_some()
        });
        let id = At::end_of(&events.bytes, events.bytes.len() - start);
        events.values.push(if has_all {
            Value::Bytes(id)
        } else {
            Value::Absent
        });
    }

    #[inline(never)]
    fn extract_key(
        &self,
        record: &impl Record,
        present: &mut u64,
        bytes: &mut Vec<u8>,
    ) -> (Head, At) {
        let start = bytes.len();
        for &field in &self.keys {
            let value = record
                .get(field)
                .inspect(|_| *present |= presence_bit(field));
            key::encode(bytes, value.unwrap_or(Raw::NULL));
        }
        let (head, tail) = key::split(&bytes[start..]);
        (head, At::end_of(bytes, tail.len()))
    }
}

fn fields_present(record: &impl Record, fields: impl Iterator<Item = usize>) -> u64 {
    let present = fields.filter(|field| record.get(*field).is_some());
    present.fold(0, |bits, field| bits | presence_bit(field))
}

fn is_absent(value: Raw) -> bool {
    matches!(value.bytes, [b'n', ..] | b"\"\"")
}

/// Returns whether the value deserves a remark.
#[inline(never)]
fn push_converted(value: Raw, need: Need, events: &mut Events) -> bool {
    let value = convert(value, need, &mut events.bytes);
    events.values.push(value);
    matches!(value, Value::Bad(_) | Value::Seconds(_))
}

fn convert(value: Raw, need: Need, bytes: &mut Vec<u8>) -> Value {
    let mut written = |write: fn(&mut Vec<u8>, Raw)| {
        let start = bytes.len();
        write(bytes, value);
        At::end_of(bytes, bytes.len() - start)
    };
    match need {
        _ if is_absent(value) => Value::Absent,
        Need::Number => match Number::parse(&value.unquoted()) {
            Some(number) => Value::narrow(number).unwrap_or_else(|| {
                Value::Wide(written(|out, value| {
                    out.extend_from_slice(&value.unquoted())
                }))
            }),
            None => match seconds::of_value(&value.unquoted()) {
                Some(seconds) => Value::Seconds(seconds),
                None => Value::Bad(written(|out, value| out.extend_from_slice(value.bytes))),
            },
        },
        Need::Presence => Value::Present,
        Need::Json => Value::Bytes(written(json::write_compact)),
        Need::Key => Value::Bytes(written(key::encode)),
    }
}
