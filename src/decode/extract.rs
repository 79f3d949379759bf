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
        if !self.other_fields.is_empty() {
            return self.extract_with_conditions(record, reading, events);
        }
        let mut header = self.header(record, reading, &mut events.bytes);
        for input in &self.inputs {
            push_value(record, input, &mut header, events);
        }
        events.push(header, self.inputs.len());
    }

    #[inline(never)]
    fn extract_with_conditions(&self, record: &impl Record, reading: Reading, events: &mut Events) {
        let values_each = self.inputs.len() + usize::from(!self.ids.is_empty());
        let mut mismatch = None;
        let is_left_out = self
            .filter
            .as_ref()
            .is_some_and(|it| !it.holds(record, &mut mismatch));
        let mut header = if is_left_out && !self.always_needs_key {
            Header::new(reading)
        } else {
            self.header(record, reading, &mut events.bytes)
        };
        if is_left_out {
            header.is_left_out = true;
            header.present = fields_present(record, 0..self.all_fields);
            events
                .values
                .resize(events.values.len() + values_each, Value::Absent);
        } else {
            // Aggregates with one condition tend to stand together, so the last answer is kept.
            let mut last: Option<(usize, bool)> = None;
            for input in &self.inputs {
                let is_met = |number: usize| {
                    last.take_if(|(known, _)| *known != number);
                    last.get_or_insert_with(|| {
                        (number, self.conditions[number].holds(record, &mut mismatch))
                    })
                    .1
                };
                if input.condition.is_none_or(is_met) {
                    push_value(record, input, &mut header, events);
                } else {
                    events.values.push(Value::Absent);
                }
            }
            header.present |= fields_present(record, self.other_fields.iter().copied());
            self.extract_id(record, events);
        }
        header.mismatch = mismatch.and_then(|field| NonZeroU8::new(u8::try_from(field + 1).ok()?));
        events.push(header, values_each);
    }

    /// The header of an event with its time and key.
    #[inline(always)]
    fn header(&self, record: &impl Record, reading: Reading, bytes: &mut Vec<u8>) -> Header {
        if let [only] = self.keys[..]
            && let Some(head) = record.get(only).and_then(key::short)
        {
            return Header {
                head,
                present: presence_bit(only),
                ..Header::new(reading)
            };
        }
        let mut present = 0;
        let (head, tail) = self.extract_key(record, &mut present, bytes);
        Header {
            head,
            tail,
            present,
            ..Header::new(reading)
        }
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

#[inline(always)]
fn push_value(record: &impl Record, input: &Input, header: &mut Header, events: &mut Events) {
    let Some(field) = input.field else {
        return events.values.push(Value::Present);
    };
    let Some(value) = record.get(field) else {
        return events.values.push(Value::Absent);
    };
    header.present |= presence_bit(field);
    // Each kind is pushed on its own. One value for all would be put together in memory, and
    // reading it back at once stalls the processor.
    match Some(value.bytes)
        .filter(|_| input.need == Need::Number)
        .and_then(Number::parse_short)
    {
        Some(Number::Int(int)) => events.values.push(Value::Int(int as i64)),
        Some(Number::Float(float)) => events.values.push(Value::Float(float)),
        None => header.has_odd_values |= push_converted(value, input.need, events),
    }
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
