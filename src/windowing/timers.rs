//! The times at which keys are due, earliest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::iter::from_fn;
use std::mem::swap;

/// The place of a key in its table.
pub type KeyId = usize;

/// So many keys are read ahead of their use at a time, which lets their cache misses overlap.
pub const LOOK_AHEAD: usize = 32;

#[derive(Clone, Debug)]
pub enum Timers {
    /// For fixed windows, whose ends many keys share: the keys that are due at each time.
    ByTime(BTreeMap<i64, Vec<KeyId>>),
    /// For sessions, which nearly all end at a time of their own.
    Queue(Queue),
}

impl Timers {
    pub fn new(for_sessions: bool) -> Self {
        if for_sessions {
            Self::Queue(Queue::default())
        } else {
            Self::ByTime(BTreeMap::new())
        }
    }

    pub fn set(&mut self, time: i64, id: KeyId) {
        match self {
            Self::ByTime(keys) => keys.entry(time).or_default().push(id),
            Self::Queue(queue) => queue.push((time, id)),
        }
    }

    fn earliest(&self) -> Option<i64> {
        match self {
            Self::ByTime(keys) => keys.first_key_value().map(|(time, _)| *time),
            Self::Queue(queue) => queue.peek().map(|(time, _)| time),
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
            Self::Queue(queue) => ids.extend(from_fn(|| queue.pop_at(time))),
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
            Self::Queue(queue) => queue.iter().any(|&(time, id)| time <= until && test(id)),
        }
    }

    /// Now and then, some of the keys that are due next. Each is given once.
    pub fn look_ahead(&mut self) -> impl ExactSizeIterator<Item = KeyId> {
        let timers = match self {
            Self::ByTime(_) => &[],
            Self::Queue(queue) => queue.look_ahead(),
        };
        timers.iter().map(|(_, id)| *id)
    }
}

type Timer = (i64, KeyId);

/// A priority queue. Most timers are set for well after those that are about to fire. Sorting them
/// in one go is faster than a heap that does not fit the cache, and shows which keys come next.
#[derive(Clone, Debug, Default)]
pub struct Queue {
    /// The latest first. It is empty only if `later` is.
    sorted: Vec<Timer>,
    /// In no order. Each is later than all that are `sorted`.
    later: Vec<Timer>,
    /// Those that were set too soon to go into `later`.
    sooner: BinaryHeap<Reverse<Timer>>,
    /// How many of the `sorted` have not been given by [`Self::look_ahead`].
    unseen: usize,
}

impl Queue {
    fn push(&mut self, timer: Timer) {
        match self.sorted.first() {
            None => self.sorted.push(timer),
            Some(latest) if timer > *latest => self.later.push(timer),
            Some(_) => self.sooner.push(Reverse(timer)),
        }
    }

    fn peek(&self) -> Option<Timer> {
        let sooner = self.sooner.peek().map(|it| &it.0);
        self.sorted.last().into_iter().chain(sooner).min().copied()
    }

    /// Takes the earliest timer if it has this time.
    fn pop_at(&mut self, time: i64) -> Option<KeyId> {
        let timer = self.peek().filter(|it| it.0 == time)?;
        if self.sorted.pop_if(|it| *it == timer).is_none() {
            self.sooner.pop();
        } else if self.sorted.is_empty() {
            swap(&mut self.sorted, &mut self.later);
            self.sorted.sort_unstable_by_key(|it| Reverse(*it));
            self.unseen = self.sorted.len();
        }
        Some(timer.1)
    }

    fn iter(&self) -> impl Iterator<Item = &Timer> {
        let sooner = self.sooner.iter().map(|it| &it.0);
        self.sorted.iter().chain(&self.later).chain(sooner)
    }

    fn look_ahead(&mut self) -> &[Timer] {
        if self.unseen < self.sorted.len() {
            return &[];
        }
        self.unseen = self.sorted.len().saturating_sub(LOOK_AHEAD);
        &self.sorted[self.unseen..]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Queue;

    #[test]
    fn the_queue_gives_its_timers_in_order() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut queue, mut model) = (Queue::default(), BTreeSet::new());
            let spread = random.i64(1..200);
            for id in 0..2_000 {
                if random.u8(..100) < if id < 1_000 { 60 } else { 35 } {
                    let timer = (id as i64 / 4 + random.i64(0..spread), id);
                    queue.push(timer);
                    model.insert(timer);
                } else if let Some((time, id)) = model.pop_first() {
                    assert_eq!(queue.pop_at(time - 1), None, "seed {seed}");
                    assert_eq!(queue.pop_at(time), Some(id), "seed {seed}");
                }
                assert!(queue.look_ahead().iter().all(|it| model.contains(it)));
                assert_eq!(queue.peek(), model.first().copied(), "seed {seed}");
                assert_eq!(queue.iter().count(), model.len(), "seed {seed}");
            }
        }
    }
}
