//! Events cut down to what the engine needs, as columns: times, keys, and the aggregates' values.

use std::ops::Range;

use crate::diagnostics::Unreadable;
use crate::time::{Reading, Time, Timeline, Unsettled, Zone};
use crate::value::key::{Head, KeyRef};
use crate::value::number::Number;

/// Where in a block an event starts, where its text ends and where the next line starts, and how
/// many lines the events of the batch have up to there.
pub type Bounds = [u32; 4];

/// No key begins like this.
pub(super) const LONG: u64 = u64::MAX;

/// Each column has an entry for each event. The buffers are used again, so an event allocates
/// nothing.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub times: Vec<i64>,
    /// Most keys are no more than their head. For any other, this is [`LONG`] and its index among
    /// the `long_keys`.
    pub(super) keys: Vec<Head>,
    pub(super) long_keys: Vec<(Head, At)>,
    /// One for each input of the aggregates, and with `--dedup` one for the id.
    pub columns: Vec<Vec<Value>>,
    pub(super) marks: Vec<Marks>,
    pub lines: Vec<Bounds>,
    /// What each [`At`] is a range of.
    pub(super) bytes: Vec<u8>,
    /// The events that have something else than an event before them in the block.
    pub(super) after_gaps: Vec<usize>,
    /// The events whose times depend on those before them.
    pub(super) unsettled: Vec<(usize, Unsettled)>,
    /// The events that lack a value which the job uses, since it could not be read.
    pub unreadable: Vec<(usize, Unreadable)>,
    /// Whether any event fails `--where`.
    pub(super) has_left_out: bool,
    /// Whether any value is [`Value::Bad`] or [`Value::Nanoseconds`].
    pub has_odd_values: bool,
    /// Of two events with one time, the one that arrives first is then the later.
    pub(super) is_reversed: bool,
}

/// What the fields of an event have shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    /// The [`presence_bit`](crate::json::presence_bit) of each field that it has.
    pub present: u64,
    /// What [`Context::words`](crate::expression::Context::words) has found.
    pub words: u16,
    /// Whether it fails `--where`. It then has no values.
    pub is_left_out: bool,
}

/// A range of the bytes of a batch. This and [`Value`] are kept small, because each is copied from
/// one core's cache to another's.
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
    pub fn number(self, batch: &Batch) -> Option<Number> {
        match self {
            Value::Int(int) => Some(Number::Int(int.into())),
            Value::Fixed(units, scale) => Some(Number::Fixed(units.into(), scale)),
            Value::Nanoseconds(nanos) => Some(Number::Fixed(nanos.into(), 9)),
            Value::Wide(at) => Number::parse(batch.bytes(at)),
            _ => None,
        }
    }

    pub(super) fn narrow(number: Number) -> Option<Self> {
        match number {
            Number::Int(value) => value.try_into().ok().map(Value::Int),
            Number::Fixed(units, scale) => Some(Value::Fixed(units.try_into().ok()?, scale)),
            Number::Float(_) => None,
        }
    }
}

impl Batch {
    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn event(&self, index: usize) -> Event<'_> {
        Event { batch: self, index }
    }

    pub fn marks(&self, events: Range<usize>) -> &[Marks] {
        &self.marks[events]
    }

    pub fn clear(&mut self) {
        self.truncate(0);
        self.bytes.clear();
        self.long_keys.clear();
        self.unreadable.clear();
        (self.has_odd_values, self.has_left_out) = (false, false);
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.times.truncate(len);
        self.keys.truncate(len);
        self.marks.truncate(len);
        self.lines.truncate(len);
        self.columns.iter_mut().for_each(|it| it.truncate(len));
        self.after_gaps
            .truncate(self.after_gaps.partition_point(|at| *at < len));
        self.unsettled
            .truncate(self.unsettled.partition_point(|(at, _)| *at < len));
    }

    pub fn bytes(&self, at: At) -> &[u8] {
        &self.bytes[at.start..][..at.len as usize]
    }

    /// Orders events of one time, given their numbers in order of arrival.
    #[inline(always)]
    pub fn rank(&self, arrival: u64) -> u64 {
        if self.is_reversed { !arrival } else { arrival }
    }

    /// Makes a value one that is passed over.
    pub fn spoil(&mut self, index: usize, input: usize) {
        (self.columns[input][index], self.has_odd_values) = (Value::Bad(At::default()), true);
    }

    /// Whether it is so large that no more events should be read ahead into it.
    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.bytes.len() + self.len() * self.columns.len() * size_of::<Value>() > 4 << 20
    }

    /// Begins an event that has these `present` fields. It is at this place in its block, and has so
    /// many `lines`.
    #[inline(always)]
    pub fn push(
        &mut self,
        reading: Reading,
        present: u64,
        [start, text_end, end]: [usize; 3],
        lines: usize,
    ) {
        let [.., last_end, lines_before] = self.lines.last().copied().unwrap_or_default();
        if last_end != start as u32 {
            self.after_gaps.push(self.len());
        }
        if let Some(unsettled) = reading.unsettled {
            self.unsettled.push((self.len(), unsettled));
        }
        self.times.push(reading.time.0);
        self.marks.push(Marks {
            present,
            ..Marks::default()
        });
        self.lines.push([
            start as u32,
            text_end as u32,
            end as u32,
            lines_before + lines as u32,
        ]);
    }

    /// The end of the events from `first` on that follow each other without a gap.
    pub(super) fn end_of_run(&self, first: usize) -> usize {
        let next = self.after_gaps.partition_point(|at| *at <= first);
        self.after_gaps.get(next).copied().unwrap_or(self.len())
    }

    /// How many lines the events before this one have.
    pub fn lines_before(&self, index: usize) -> u64 {
        index
            .checked_sub(1)
            .map_or(0, |last| self.lines[last][3].into())
    }

    /// Settles each time of these events by the one before it. `timeline` has seen those before.
    pub fn settle(&mut self, events: Range<usize>, mut timeline: Timeline, zone: Zone) {
        let from = self.unsettled.partition_point(|(at, _)| *at < events.start);
        let mut passed = events.start;
        for &(at, unsettled) in self.unsettled[from..]
            .iter()
            .take_while(|it| it.0 < events.end)
        {
            timeline.pass(&self.times[passed..at]);
            let reading = Reading {
                time: Time(self.times[at]),
                unsettled: Some(unsettled),
            };
            (self.times[at], passed) = (timeline.settle(reading, zone).0, at);
        }
    }
}

/// A view of one event of a batch.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub batch: &'a Batch,
    pub index: usize,
}

impl<'a> Event<'a> {
    #[inline(always)]
    pub fn time(self) -> Time {
        Time(self.batch.times[self.index])
    }

    #[inline(always)]
    pub fn key(self) -> KeyRef<'a> {
        match self.batch.keys[self.index] {
            [LONG, index] => {
                let (head, tail) = self.batch.long_keys[index as usize];
                KeyRef {
                    head,
                    tail: self.batch.bytes(tail),
                }
            }
            head => KeyRef { head, tail: &[] },
        }
    }

    /// The first value that the job uses and that could not be read.
    pub fn unreadable(self) -> Option<&'a Unreadable> {
        let all = &self.batch.unreadable;
        let (event, why) = all.get(all.partition_point(|(event, _)| *event < self.index))?;
        (*event == self.index).then_some(why)
    }

    /// Its value for an input of the aggregates.
    #[inline(always)]
    pub fn value(self, input: usize) -> &'a Value {
        &self.batch.columns[input][self.index]
    }

    pub fn is_left_out(self) -> bool {
        self.batch.has_left_out && self.batch.marks[self.index].is_left_out
    }

    /// The values of the fields of `--dedup`, as an encoded key. Only a plan with that option may
    /// ask.
    pub fn id(self) -> Option<&'a [u8]> {
        match self.batch.columns.last()?[self.index] {
            Value::Bytes(at) => Some(self.batch.bytes(at)),
            _ => None,
        }
    }

    /// The inputs that are not the numbers they should be, with their JSON.
    pub fn bad_values(self) -> impl Iterator<Item = (usize, &'a [u8])> {
        let columns = if self.batch.has_odd_values {
            &self.batch.columns[..]
        } else {
            &[]
        };
        columns
            .iter()
            .enumerate()
            .filter_map(move |(input, column)| match column[self.index] {
                Value::Bad(at) => Some((input, self.batch.bytes(at))),
                _ => None,
            })
    }
}
