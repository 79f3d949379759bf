//! From the fields of a record, in any format, to an event.

use super::events::{At, Events, Header, Value, presence_bit};
use crate::json::{self, Raw};
use crate::plan::Plan;
use crate::plan::aggregates::{Input, Need};
use crate::time::Reading;
use crate::value::key::{self, Head};
use crate::value::number::Number;

/// One line or row of input, whose values are given as JSON.
pub trait Record {
    /// The value of this one of the plan's fields.
    fn get(&self, field: usize) -> Option<Raw<'_>>;
}

#[derive(Clone, Debug)]
pub struct Extractor {
    keys: Vec<usize>,
    inputs: Vec<Input>,
}

impl Extractor {
    pub fn new(plan: &Plan) -> Self {
        Self {
            keys: plan.keys.clone(),
            inputs: plan.aggregates.inputs.to_vec(),
        }
    }

    /// Adds a record to the end of `events`.
    #[inline(always)]
    pub fn extract(&self, record: &impl Record, reading: Reading, events: &mut Events) {
        let (mut present, mut bad_values) = (0, 0);
        let (head, tail) = if let [only] = self.keys[..]
            && let Some(head) = record.get(only).and_then(key::short)
        {
            present = presence_bit(only);
            (head, At::default())
        } else {
            self.extract_key(record, &mut present, &mut events.bytes)
        };
        for &Input { field, need } in &self.inputs {
            let Some(value) = record.get(field) else {
                events.values.push(Value::Absent);
                continue;
            };
            present |= presence_bit(field);
            if need == Need::Number
                && let Some(number) = Number::parse_short(value.bytes).and_then(Value::narrow)
            {
                events.values.push(number);
            } else {
                let value = convert(value, need, &mut events.bytes);
                bad_values = u16::from(matches!(value, Value::Bad(_))).saturating_add(bad_values);
                events.values.push(value);
            }
        }
        events.values_each = self.inputs.len();
        let Reading { time, doubt } = reading;
        events.headers.push(Header {
            time,
            head,
            tail,
            present,
            bad_values,
            doubt,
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

#[inline(never)]
fn convert(value: Raw, need: Need, bytes: &mut Vec<u8>) -> Value {
    let mut written = |write: fn(&mut Vec<u8>, Raw)| {
        let start = bytes.len();
        write(bytes, value);
        At::end_of(bytes, bytes.len() - start)
    };
    match need {
        _ if matches!(value.bytes, [b'n', ..] | b"\"\"") => Value::Absent,
        Need::Number => match Number::parse(&value.unquoted()) {
            Some(number) => Value::narrow(number).unwrap_or_else(|| {
                Value::Wide(written(|out, value| {
                    out.extend_from_slice(&value.unquoted())
                }))
            }),
            None => Value::Bad(written(|out, value| out.extend_from_slice(value.bytes))),
        },
        Need::Presence => Value::Present,
        Need::Json => Value::Bytes(written(json::write_compact)),
        Need::Key => Value::Bytes(written(key::encode)),
    }
}
