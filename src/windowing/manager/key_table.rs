//! The state of every key, and the timers that say which keys a watermark has work for.
//!
//! With many keys, nearly all the time goes to processor cache misses. So the hash table stores
//! each hash, and can grow without reading the keys.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::windowing::key_state::KeyState;
use crate::windowing::results::Accumulator;

pub type KeyId = usize;

#[derive(Clone, Debug)]
pub struct KeyTable<T, K> {
    /// Indexed by `KeyId`. The order depends on the events alone, never on the hasher, so snapshots
    /// are reproducible. A free slot holds a state without panes.
    pub all: Vec<KeyState<T, K>>,
    /// The free slots of `all`. They are used again in the order in which they lie in memory.
    unused: Vec<u32>,
    /// How many of `unused` are in that order already.
    sorted: usize,
    /// The hash and the `KeyId` of each key.
    by_key: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    /// The keys that are due at each time. Entries are not removed when a timer moves, so one
    /// counts only while its time equals its key's `timer`.
    timers: BinaryHeap<Reverse<(i64, KeyId)>>,
}

/// Repeats a 32-bit hash in both halves, because the table uses both the high and the low bits.
#[inline(always)]
pub fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T: Accumulator, K: Clone + Ord + Hash> KeyTable<T, K> {
    pub fn new() -> Self {
        Self {
            all: Vec::new(),
            unused: Vec::new(),
            sorted: 0,

            by_key: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            timers: BinaryHeap::new(),
        }
    }

    /// A table of these states, which stay where they are in memory. No timer is set yet.
    pub fn of(all: Vec<KeyState<T, K>>) -> Self {
        let mut table = Self { all, ..Self::new() };
        for id in 0..table.all.len() {
            table.index(table.hasher.hash_one(&table.all[id].key) as u32, id);
        }
        table
    }

    pub fn in_use(&self) -> usize {
        self.by_key.len()
    }

    pub fn get(&self, key: &K) -> Option<&KeyState<T, K>> {
        self.id_of(key).map(|id| &self.all[id])
    }

    #[inline(always)]
    pub fn id_of(&self, key: &K) -> Option<KeyId> {
        self.find(self.hasher.hash_one(key) as u32, key)
    }

    #[inline(always)]
    fn find(&self, hash: u32, key: &K) -> Option<KeyId> {
        let is_it = |&(other, id): &(u32, u32)| other == hash && self.all[id as usize].key == *key;
        self.by_key
            .find(widen(hash), is_it)
            .map(|&(_, id)| id as usize)
    }

    pub fn or_add(&mut self, key: &K) -> KeyId {
        let hash = self.hasher.hash_one(key) as u32;
        self.find(hash, key).unwrap_or_else(|| self.add(hash, key))
    }

    fn add(&mut self, hash: u32, key: &K) -> KeyId {
        self.unused[self.sorted..].sort_unstable_by(|a, b| b.cmp(a));
        let id = self.unused.pop().map_or(self.all.len(), |id| id as usize);
        self.sorted = self.unused.len();

        match self.all.get_mut(id) {
            Some(state) => state.key.clone_from(key),
            None => self.all.push(KeyState::new(key.clone())),
        }
        self.index(hash, id);
        id
    }

    fn index(&mut self, hash: u32, id: KeyId) {
        let entry = (
            hash,
            id.try_into()
                .expect("memory runs out long before 2^32 key states"),
        );
        self.by_key
            .insert_unique(widen(hash), entry, |&(hash, _)| widen(hash));
    }

    /// Sets the key's timer to `due` unless it fires sooner. Removes a key that holds nothing.
    pub fn schedule(&mut self, id: KeyId, due: Option<i64>) {
        let state = &mut self.all[id];
        if let Some(due) = due {
            if state.timer.is_none_or(|timer| due < timer) {
                state.timer = Some(due);
                self.timers.push(Reverse((due, id)));
            }
        } else if state.held() == 0 && state.generator.is_none() {
            let entry = (self.hasher.hash_one(&state.key) as u32, id as u32);
            if let Ok(found) = self
                .by_key
                .find_entry(widen(entry.0), |other| *other == entry)
            {
                found.remove();
                state.timer = None;
                self.unused.push(entry.1);
            }
        }
    }

    /// Takes the earliest timer if it is due by `until`, and returns its time. Its keys go into `ids`
    /// in reverse order of output, so that the caller can take them from the back.
    pub fn take_timer(&mut self, until: i64, ids: &mut Vec<KeyId>) -> Option<i64> {
        let Reverse((time, _)) = *self
            .timers
            .peek()
            .filter(|Reverse((time, _))| *time <= until)?;
        while let Some(timer) = self.timers.peek_mut().filter(|timer| timer.0.0 == time) {
            let Reverse((_, id)) = PeekMut::pop(timer);
            ids.extend(
                self.all[id]
                    .timer
                    .take_if(|timer| *timer == time)
                    .map(|_| id),
            );
        }
        if ids.len() > 1 {
            // Copies lie together in memory, which the states do not.
            let rank = |id: KeyId| (self.all[id].next_start(), self.all[id].key.clone(), id);
            let mut ranked: Vec<_> = ids.drain(..).map(rank).collect();
            ranked.sort_unstable_by(|a, b| b.cmp(a));
            ids.extend(ranked.into_iter().map(|(.., id)| id));
        }
        Some(time)
    }

    /// Some of the keys that are due by `until`, mostly the soonest.
    pub fn some_due_by(&self, until: i64) -> impl Iterator<Item = KeyId> + Clone {
        let soonest = self.timers.iter().take(256);
        soonest.filter_map(move |&Reverse((time, id))| (time <= until).then_some(id))
    }

    /// Loads the states of these keys into the processor's cache. In a tight loop it waits for many
    /// loads at once; while closing windows it would wait for each in turn.
    pub fn prefetch(&self, ids: impl Iterator<Item = KeyId> + Clone) {
        ids.clone().for_each(|id| self.all[id].touch());
        for id in ids {
            std::hint::black_box(self.id_of(&self.all[id].key));
        }
    }

    /// The keys that are due by `until`, and possibly some whose timers have moved.
    pub fn due_by(&self, until: i64) -> impl Iterator<Item = &KeyState<T, K>> {
        let is_due = move |Reverse((time, _)): &&Reverse<(i64, KeyId)>| *time <= until;
        let timers = self
            .timers
            .peek()
            .filter(is_due)
            .into_iter()
            .flat_map(|_| &self.timers);
        timers.filter(is_due).map(|Reverse((_, id))| &self.all[*id])
    }
}
