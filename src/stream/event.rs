//! Events cut down to what the engine needs: a time, a key and the aggregates' values. This is the
//! work that runs on several threads, so it depends on nothing but the event itself.

use std::ops::Range;

use super::aggregate::Need;
use super::key::{self, HEAD_LEN, Head};
use super::number::Number;
use super::plan::Plan;
use crate::json::{self, Field, Found, Raw, Selector, Slot};
use crate::time::{Reading, Time};

/// A place in the bytes that a batch of events shares.
pub type At = Range<usize>;

#[derive(Clone, Debug)]
pub enum Value {
    /// Missing, `null` or `""`.
    Absent,
    Present,
    Number(Number),
    /// Compact JSON, or an encoded key.
    Bytes(At),
    /// The JSON of something else where a number is needed.
    Bad(At),
}

/// A view of one event of a batch.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub time: Time,
    pub values: &'a [Value],
    record: &'a Record,
    bytes: &'a [u8],
}

impl<'a> Event<'a> {
    #[inline]
    pub fn key(&self) -> (Head, &'a [u8]) {
        (self.record.head, self.bytes(&self.record.tail))
    }

    #[inline]
    pub fn bytes(&self, at: &At) -> &'a [u8] {
        &self.bytes[at.clone()]
    }

    /// Whether the unit of its epoch number was guessed, and looks wrong.
    #[inline]
    pub fn has_doubtful_time(&self) -> bool {
        self.record.doubtful
    }

    /// How many of its values are [`Value::Bad`].
    #[inline]
    pub fn bad_values(&self) -> u32 {
        self.record.bad_values
    }

    /// A bit for each of the first 64 of [`Plan::fields`] that the event has.
    #[inline]
    pub fn fields_present(&self) -> u64 {
        self.record.present
    }
}

#[derive(Clone, Debug)]
struct Record {
    time: Time,
    head: Head,
    tail: At,
    present: u64,
    bad_values: u32,
    doubtful: bool,
}

/// A batch of events. Its three buffers are used again, so an event allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Events {
    records: Vec<Record>,
    values: Vec<Value>,
    values_each: usize,
    bytes: Vec<u8>,
}

impl Events {
    pub fn clear(&mut self) {
        self.records.clear();
        self.values.clear();
        self.bytes.clear();
    }

    #[inline]
    pub fn get(&self, index: usize) -> Event<'_> {
        let record = &self.records[index];
        let values = &self.values[index * self.values_each..][..self.values_each];
        Event {
            time: record.time,
            values,
            record,
            bytes: &self.bytes,
        }
    }
}

/// Where a scan finds the keys and the aggregates' inputs.
#[derive(Clone, Debug)]
pub struct Fields {
    keys: Vec<Field>,
    inputs: Vec<(Field, Need)>,
}

impl Fields {
    /// Asks `selector` for the plan's fields inside the object at `event`.
    pub fn new(plan: &Plan, selector: &mut Selector, event: Slot) -> Self {
        let keys = plan
            .keys
            .iter()
            .map(|key| selector.field(event, key))
            .collect();
        let inputs = plan.aggregates.inputs.iter();
        let inputs = inputs.map(|input| (selector.field(event, &input.field), input.need));
        Self {
            keys,
            inputs: inputs.collect(),
        }
    }

    /// Adds a scanned event to the end of `events`.
    #[inline]
    pub fn extract(&self, found: &Found, reading: Reading, events: &mut Events) {
        let (mut present, mut bit, mut bad_values) = (0, 1u64, 0);
        let mut look_up = |field| {
            let value = found.field(field);
            present |= if value.is_some() { bit } else { 0 };
            bit <<= 1;
            value.unwrap_or(Raw::NULL)
        };

        let start = events.bytes.len();
        for field in &self.keys {
            key::encode(&mut events.bytes, look_up(field));
        }
        let (head, _) = key::split(&events.bytes[start..]);
        let tail = (start + HEAD_LEN).min(events.bytes.len())..events.bytes.len();

        for (field, need) in &self.inputs {
            let value = convert(look_up(field), *need, &mut events.bytes);
            bad_values += u32::from(matches!(value, Value::Bad(_)));
            events.values.push(value);
        }
        events.values_each = self.inputs.len();
        let Reading { time, doubtful } = reading;
        events.records.push(Record {
            time,
            head,
            tail,
            present,
            bad_values,
            doubtful,
        });
    }
}

#[inline]
fn convert(value: Raw, need: Need, bytes: &mut Vec<u8>) -> Value {
    let mut written = |write: fn(&mut Vec<u8>, Raw)| {
        let start = bytes.len();
        write(bytes, value);
        start..bytes.len()
    };
    match need {
        _ if matches!(value.bytes, [b'n', ..] | b"\"\"") => Value::Absent,
        Need::Number => match Number::parse(&value.unquoted()) {
            Some(number) => Value::Number(number),
            None => Value::Bad(written(|out, value| out.extend_from_slice(value.bytes))),
        },
        Need::Presence => Value::Present,
        Need::Json => Value::Bytes(written(json::write_compact)),
        Need::Key => Value::Bytes(written(key::encode)),
    }
}
