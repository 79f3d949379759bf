//! The times at which keys are due, earliest first.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};

/// The place of a key in its table.
pub type KeyId = usize;

#[derive(Clone, Debug)]
pub enum Timers {
    /// For fixed windows, whose ends many keys share: the keys that are due at each time.
    ByTime(BTreeMap<i64, Vec<KeyId>>),
    /// For sessions, which nearly all end at a time of their own.
    Heap(BinaryHeap<Reverse<(i64, KeyId)>>),
}

impl Timers {
    pub fn new(for_sessions: bool) -> Self {
        if for_sessions {
            Self::Heap(BinaryHeap::new())
        } else {
            Self::ByTime(BTreeMap::new())
        }
    }

    pub fn set(&mut self, time: i64, id: KeyId) {
        match self {
            Self::ByTime(keys) => keys.entry(time).or_default().push(id),
            Self::Heap(heap) => heap.push(Reverse((time, id))),
        }
    }

    fn earliest(&self) -> Option<i64> {
        match self {
            Self::ByTime(keys) => keys.first_key_value().map(|(time, _)| *time),
            Self::Heap(heap) => heap.peek().map(|Reverse((time, _))| *time),
        }
    }

    fn is_due(&self, until: i64) -> bool {
        self.earliest().is_some_and(|time| time <= until)
    }

    /// Moves the keys of the earliest time into `ids` if it is not after `until`, and returns it.
    pub fn take_earliest(&mut self, until: i64, ids: &mut Vec<KeyId>) -> Option<i64> {
        let time = self.earliest().filter(|time| *time <= until)?;
        match self {
            Self::ByTime(keys) => *ids = keys.remove(&time)?,
            Self::Heap(heap) => {
                while let Some(timer) = heap.peek_mut().filter(|timer| timer.0.0 == time) {
                    ids.push(PeekMut::pop(timer).0.1);
                }
            }
        }
        Some(time)
    }

    /// Whether any of the keys that are due by `until` passes the test.
    pub fn any_due(&self, until: i64, mut test: impl FnMut(KeyId) -> bool) -> bool {
        match self {
            _ if !self.is_due(until) => false,
            Self::ByTime(keys) => keys
                .range(..=until)
                .flat_map(|(_, ids)| ids)
                .any(|id| test(*id)),
            Self::Heap(heap) => heap
                .iter()
                .any(|&Reverse((time, id))| time <= until && test(id)),
        }
    }
}
