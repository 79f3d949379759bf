//! Events cut down to what the engine needs: a time, a key and the aggregates' values.

use crate::time::{Reading, Time, Timeline, Unsettled, Zone};
use crate::value::key::Head;
use crate::value::number::Number;

/// A range of the bytes that a batch of events shares. This and the other types here are kept
/// small, because each event is copied from one core's cache to another's.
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
    /// As [`Number::Fixed`].
    Fixed(i64, u8),
    /// A duration with units, in nanoseconds.
    Nanoseconds(i64),
    /// The digits of any other number.
    Wide(At),
    /// Compact JSON, or an encoded key.
    Bytes(At),
    /// The JSON of a value that should have been a number and is not.
    Bad(At),
}

impl Value {
    #[inline(always)]
    pub(super) fn narrow(number: Number) -> Option<Self> {
        match number {
            Number::Int(value) => value.try_into().ok().map(Value::Int),
            Number::Fixed(units, scale) => Some(Value::Fixed(units.try_into().ok()?, scale)),
            Number::Float(_) => None,
        }
    }
}

/// A view of one event of a batch.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub time: Time,
    pub values: &'a [Value],
    has_odd_values: bool,
    header: &'a EventHeader,
    bytes: &'a [u8],
}

impl<'a> Event<'a> {
    pub fn key(&self) -> (Head, &'a [u8]) {
        let EventHeader { head, tail, .. } = *self.header;
        (head, if tail.len == 0 { &[] } else { self.bytes(tail) })
    }

    pub fn bytes(&self, at: At) -> &'a [u8] {
        &self.bytes[at.start..][..at.len as usize]
    }

    /// Of two events with one time, the one that arrives first is then the later.
    pub fn is_reversed(&self) -> bool {
        self.header.is_reversed
    }

    /// Whether it fails `--where`. It then has no values.
    pub fn is_left_out(&self) -> bool {
        self.header.is_left_out
    }

    /// The values of the fields of `--dedup`, as an encoded key. Only a plan with that option may
    /// ask.
    pub fn id(&self) -> Option<&'a [u8]> {
        match self.values.last()? {
            Value::Bytes(at) => Some(self.bytes(*at)),
            _ => None,
        }
    }

    /// Whether any of its values is [`Value::Bad`] or [`Value::Nanoseconds`].
    pub fn has_odd_values(&self) -> bool {
        self.has_odd_values
    }

    /// The same event with values that have been made bad.
    pub fn with_values(self, values: &'a [Value]) -> Self {
        Self {
            values,
            has_odd_values: true,
            ..self
        }
    }

    /// The inputs that are not the numbers they should be, with their JSON.
    pub fn bad_values(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        let values = self.values.iter().enumerate();
        values.filter_map(|(input, value)| match value {
            Value::Bad(at) => Some((input, self.bytes(*at))),
            _ => None,
        })
    }

    /// What [`Context::words`](crate::expression::Context::words) has found.
    pub fn words(&self) -> u16 {
        self.header.words
    }

    /// The [`presence_bit`](crate::json::presence_bit) of each field that the event has.
    pub fn fields_present(&self) -> u64 {
        self.header.present
    }
}

#[derive(Clone, Debug)]
pub(super) struct EventHeader {
    pub time: Time,
    pub head: Head,
    pub tail: At,
    pub present: u64,
    pub is_left_out: bool,
    pub has_odd_values: bool,
    pub is_reversed: bool,
    pub words: u16,
    pub unsettled: Option<Unsettled>,
}

impl EventHeader {
    pub fn new(Reading { time, unsettled }: Reading, present: u64) -> Self {
        Self {
            time,
            head: Head::default(),
            tail: At::default(),
            present,
            is_left_out: false,
            has_odd_values: false,
            is_reversed: false,
            words: 0,
            unsettled,
        }
    }
}

/// A batch of events. Its three buffers are used again, so an event allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Events {
    headers: Vec<EventHeader>,
    pub(super) values: Vec<Value>,
    values_each: usize,
    pub(super) bytes: Vec<u8>,
}

impl Events {
    /// Ends an event, whose values have been pushed.
    #[inline(always)]
    pub(super) fn push(&mut self, header: EventHeader, values: usize) {
        self.values_each = values;
        self.headers.push(header);
    }

    /// Whether the batch is so large that no more events should be read ahead into it.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.bytes.len() + self.values.len() * size_of::<Value>() > 4 << 20
    }

    /// Takes the last event back.
    pub(super) fn pop(&mut self) -> Option<EventHeader> {
        self.values.truncate(self.values.len() - self.values_each);
        self.headers.pop()
    }

    pub fn clear(&mut self) {
        self.headers.clear();
        self.values.clear();
        self.bytes.clear();
    }

    /// Events must be taken in the order of their input, since `timeline` settles each one's time
    /// by the one before it.
    #[inline(always)]
    pub fn get(&self, index: usize, timeline: &mut Timeline, zone: Zone) -> Event<'_> {
        let header @ &EventHeader {
            time, unsettled, ..
        } = &self.headers[index];
        let values = &self.values[index * self.values_each..][..self.values_each];
        Event {
            time: timeline.settle(Reading { time, unsettled }, zone),
            values,
            has_odd_values: header.has_odd_values,
            header,
            bytes: &self.bytes,
        }
    }
}
