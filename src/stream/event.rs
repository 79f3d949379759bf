//! Events cut down to what the engine needs: a time, a key and the aggregates' values. This is the
//! work that runs on several threads, so it depends on nothing but the event itself.

use super::aggregate::Need;
use super::key::{self, Head};
use super::number::Number;
use super::plan::Plan;
use crate::json::{self, Field, Found, Raw, Selector, Slot};
use crate::time::{Reading, Time};

/// A place in the bytes that a batch of events shares. Packed, like all that is here, since every
/// byte of an event has to travel from one core's cache to another's.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub struct At {
    start: usize,
    len: u32,
}

impl At {
    /// The last `len` of `bytes`.
    fn end_of(bytes: &[u8], len: usize) -> Self {
        Self {
            start: bytes.len() - len,
            len: u32::try_from(len).unwrap_or(u32::MAX),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// Missing, `null` or `""`.
    Absent,
    Present,
    Int(i64),
    Float(f64),
    /// The digits of an integer beyond 64 bits.
    Wide(At),
    /// Compact JSON, or an encoded key.
    Bytes(At),
    /// The JSON of something else where a number is needed.
    Bad(At),
}

impl Value {
    #[inline(always)]
    fn narrow(number: Number) -> Option<Self> {
        match number {
            Number::Int(value) => value.try_into().ok().map(Value::Int),
            Number::Float(value) => Some(Value::Float(value)),
        }
    }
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
        let Record { head, tail, .. } = *self.record;
        (head, if tail.len == 0 { &[] } else { self.bytes(tail) })
    }

    #[inline]
    pub fn bytes(&self, at: At) -> &'a [u8] {
        &self.bytes[at.start..][..at.len as usize]
    }

    /// Whether the unit of its epoch number was guessed, and looks wrong.
    #[inline]
    pub fn has_doubtful_time(&self) -> bool {
        self.record.doubtful
    }

    /// How many of its values are [`Value::Bad`].
    #[inline]
    pub fn bad_values(&self) -> u32 {
        self.record.bad_values.into()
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
    bad_values: u16,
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

    #[inline(always)]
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
    inputs: Vec<(Field, Need, u64)>,
}

impl Fields {
    /// Asks `selector` for the plan's fields inside the object at `event`.
    pub fn new(plan: &Plan, selector: &mut Selector, event: Slot) -> Self {
        let keys = plan
            .keys
            .iter()
            .map(|key| selector.field(event, key))
            .collect();
        let inputs = plan
            .aggregates
            .inputs
            .iter()
            .zip((plan.keys.len()..).map(presence_bit));
        let inputs =
            inputs.map(|(input, bit)| (selector.field(event, &input.field), input.need, bit));
        Self {
            keys,
            inputs: inputs.collect(),
        }
    }

    /// Adds a scanned event to the end of `events`.
    #[inline(always)]
    pub fn extract(&self, found: &Found, reading: Reading, events: &mut Events) {
        let (mut present, mut bad_values) = (0, 0);
        let (head, tail) = if let [only] = &self.keys[..]
            && let Some(head) = found.field(only).and_then(key::short)
        {
            present = 1;
            (head, At::default())
        } else {
            self.extract_key(found, &mut present, &mut events.bytes)
        };
        for (field, need, bit) in &self.inputs {
            let Some(value) = found.field(field) else {
                events.values.push(Value::Absent);
                continue;
            };
            present |= bit;
            if *need == Need::Number
                && let Some(number) = Number::parse_short(value.bytes).and_then(Value::narrow)
            {
                events.values.push(number);
            } else {
                let value = convert(value, *need, &mut events.bytes);
                bad_values = u16::from(matches!(value, Value::Bad(_))).saturating_add(bad_values);
                events.values.push(value);
            }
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

    #[inline(never)]
    fn extract_key(&self, found: &Found, present: &mut u64, bytes: &mut Vec<u8>) -> (Head, At) {
        let start = bytes.len();
        for (index, field) in self.keys.iter().enumerate() {
            let value = found
                .field(field)
                .inspect(|_| *present |= presence_bit(index));
            key::encode(bytes, value.unwrap_or(Raw::NULL));
        }
        let (head, tail) = key::split(&bytes[start..]);
        (head, At::end_of(bytes, tail.len()))
    }
}

/// The bit of [`Event::fields_present`] for this one of [`Plan::fields`].
pub fn presence_bit(index: usize) -> u64 {
    if index < 64 { 1 << index } else { 0 }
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
