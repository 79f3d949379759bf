//! The state of every key, and the timers that say which keys a watermark has work for.
//!
//! With many keys, nearly all the time goes to processor cache misses. So free slots are reused in
//! the order in which they lie in memory, and the hash table stores each hash, so that it can grow
//! without reading the keys.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::windowing::key_state::KeyState;
use crate::windowing::results::Accumulator;

pub type KeyId = usize;

/// The result of looking for a key. It is valid until a key is added or removed.
#[derive(Clone, Copy)]
pub struct Lookup {
    hash: u32,
    pub id: Option<KeyId>,
}

#[derive(Clone, Debug)]
pub struct KeyTable<T, K> {
    /// Indexed by `KeyId`. The order depends on the events alone, never on the hasher, so snapshots
    /// are reproducible. A free slot holds a state without panes.
    pub all: Vec<KeyState<T, K>>,
    /// The free slots of `all`, reused from the back. Those from `unsorted_from` on were freed
    /// after the last reuse, and are sorted before the next.
    unused: Vec<u32>,
    unsorted_from: usize,
    /// The hash and the `KeyId` of each key.
    by_key: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    /// The keys that are due at each time. Entries are not removed when a timer moves, so one
    /// counts only while its time equals its key's `timer`.
    timers: BTreeMap<i64, Vec<KeyId>>,
}

/// Repeats a 32-bit hash in both halves, because the table uses both the high and the low bits.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T: Accumulator, K: Clone + Ord + Hash> KeyTable<T, K> {
    pub fn new() -> Self {
        Self {
            all: Vec::new(),
            unused: Vec::new(),
            unsorted_from: 0,
            by_key: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            timers: BTreeMap::new(),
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

    #[inline]
    pub fn in_use(&self) -> usize {
        self.by_key.len()
    }

    pub fn get(&self, key: &K) -> Option<&KeyState<T, K>> {
        self.look_up(key).id.map(|id| &self.all[id])
    }

    #[inline(always)]
    pub fn look_up(&self, key: &K) -> Lookup {
        let hash = self.hasher.hash_one(key) as u32;
        let is_it = |&(other, id): &(u32, u32)| other == hash && self.all[id as usize].key == *key;
        Lookup {
            hash,
            id: self
                .by_key
                .find(widen(hash), is_it)
                .map(|&(_, id)| id as usize),
        }
    }

    #[inline(always)]
    pub fn or_add(&mut self, key: &K, lookup: Lookup) -> KeyId {
        lookup.id.unwrap_or_else(|| self.add(lookup.hash, key))
    }

    fn add(&mut self, hash: u32, key: &K) -> KeyId {
        self.unused[self.unsorted_from..].sort_unstable_by(|a, b| b.cmp(a));
        let id = self.unused.pop().map_or(self.all.len(), |id| id as usize);
        self.unsorted_from = self.unused.len();
        match self.all.get_mut(id) {
            Some(state) => state.key.clone_from(key),
            None => self.all.push(KeyState::new(key.clone())),
        }
        self.index(hash, id);
        id
    }

    #[inline]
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
    #[inline]
    pub fn schedule(&mut self, id: KeyId, due: Option<i64>) {
        let state = &mut self.all[id];
        if let Some(due) = due {
            if state.timer.is_none_or(|timer| due < timer) {
                state.timer = Some(due);
                self.timers.entry(due).or_default().push(id);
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

    /// Takes the earliest timer if it is due by `until`. Returns its time and its keys, in reverse
    /// order of output so that the caller can take them from the back.
    pub fn take_timer(&mut self, until: i64) -> Option<(i64, Vec<KeyId>)> {
        let earliest = self
            .timers
            .first_entry()
            .filter(|earliest| *earliest.key() <= until)?;
        let (time, mut ids) = earliest.remove_entry();
        ids.retain(|&id| self.all[id].timer.take_if(|timer| *timer == time).is_some());
        if ids.len() > 1 {
            let rank = |&id: &KeyId| (self.all[id].next_start(), self.all[id].key.clone(), id);
            let mut ranked: Vec<_> = ids.iter().map(rank).collect();
            ranked.sort_unstable_by(|a, b| b.0.cmp(&a.0).then_with(|| b.1.cmp(&a.1)));
            ids.clear();
            ids.extend(ranked.into_iter().map(|(.., id)| id));
        }
        Some((time, ids))
    }

    /// Loads these keys' states and table entries into the processor's cache. In a tight loop the
    /// processor waits for many loads at once; while closing windows it would wait for each in
    /// turn.
    pub fn prefetch(&self, ids: &[KeyId]) {
        ids.iter().for_each(|&id| self.all[id].touch());
        for &id in ids {
            std::hint::black_box(self.look_up(&self.all[id].key).id);
        }
    }

    /// The keys that are due by `until`, and possibly some whose timers have moved.
    pub fn due_by(&self, until: i64) -> impl Iterator<Item = &KeyState<T, K>> {
        self.timers
            .range(..=until)
            .flat_map(|(_, ids)| ids)
            .map(|&id| &self.all[id])
    }
}
