//! Events cut down to what the engine needs: a time, a key and the aggregates' values.

use crate::time::{Doubt, Reading, Time, Timeline, Zone};
use crate::value::key::Head;
use crate::value::number::Number;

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
    pub(super) fn end_of(bytes: &[u8], len: usize) -> Self {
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
    pub(super) fn narrow(number: Number) -> Option<Self> {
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
    header: &'a Header,
    bytes: &'a [u8],
}

impl<'a> Event<'a> {
    #[inline]
    pub fn key(&self) -> (Head, &'a [u8]) {
        let Header { head, tail, .. } = *self.header;
        (head, if tail.len == 0 { &[] } else { self.bytes(tail) })
    }

    #[inline]
    pub fn bytes(&self, at: At) -> &'a [u8] {
        &self.bytes[at.start..][..at.len as usize]
    }

    /// Why its time may not be what was meant.
    #[inline]
    pub fn doubt(&self) -> Option<Doubt> {
        self.header.doubt
    }

    /// How many of its values are [`Value::Bad`].
    #[inline]
    pub fn bad_values(&self) -> u32 {
        self.header.bad_values.into()
    }

    /// A bit for each of the first 64 of the plan's fields that the event has.
    #[inline]
    pub fn fields_present(&self) -> u64 {
        self.header.present
    }
}

#[derive(Clone, Debug)]
pub(super) struct Header {
    pub time: Time,
    pub head: Head,
    pub tail: At,
    pub present: u64,
    pub bad_values: u16,
    pub doubt: Option<Doubt>,
}

/// A batch of events. Its three buffers are used again, so an event allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Events {
    pub(super) headers: Vec<Header>,
    pub(super) values: Vec<Value>,
    pub(super) values_each: usize,
    pub(super) bytes: Vec<u8>,
}

impl Events {
    pub fn clear(&mut self) {
        self.headers.clear();
        self.values.clear();
        self.bytes.clear();
    }

    /// Events must be taken in the order of their input, since `timeline` settles each one's time
    /// by the one before it.
    #[inline(always)]
    pub fn get(&self, index: usize, timeline: &mut Timeline, zone: Zone) -> Event<'_> {
        let header @ &Header { time, doubt, .. } = &self.headers[index];
        let values = &self.values[index * self.values_each..][..self.values_each];
        Event {
            time: timeline.settle(Reading { time, doubt }, zone),
            values,
            header,
            bytes: &self.bytes,
        }
    }
}

/// The bit of [`Event::fields_present`] for this one of the plan's fields.
pub fn presence_bit(field: usize) -> u64 {
    if field < 64 { 1 << field } else { 0 }
}
