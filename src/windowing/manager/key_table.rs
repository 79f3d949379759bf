//! The state of every key, and the timers that say which keys a watermark has work for.
//!
//! With many keys, nearly all the time goes to processor cache misses. So the hash table stores
//! each hash, and can grow without reading the keys.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::timers::{KeyId, Timers};
use crate::windowing::key_state::KeyState;
use crate::windowing::results::Accumulator;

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
    /// An entry is not removed when a timer moves, so it counts only while its time equals its key's
    /// `timer`.
    pub timers: Timers,
}

/// Repeats a 32-bit hash in both halves, because the table uses both the high and the low bits.
#[inline(always)]
pub fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T: Accumulator, K: Clone + Ord + Hash> KeyTable<T, K> {
    pub fn new(for_sessions: bool) -> Self {
        Self {
            all: Vec::new(),
            unused: Vec::new(),
            sorted: 0,

            by_key: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            timers: Timers::new(for_sessions),
        }
    }

    /// A table of these states, which stay where they are in memory. No timer is set yet.
    pub fn of(all: Vec<KeyState<T, K>>, for_sessions: bool) -> Self {
        let mut table = Self {
            all,
            ..Self::new(for_sessions)
        };
        for id in 0..table.all.len() {
            table.index(table.hasher.hash_one(&table.all[id].key) as u32, id);
        }
        table
    }

    pub fn states_in_use(&self) -> impl Iterator<Item = &KeyState<T, K>> {
        self.all
            .iter()
            .filter(|state| state.held() > 0 || state.generator.is_some())
    }

    pub fn in_use(&self) -> usize {
        self.by_key.len()
    }

    pub fn get<Q>(&self, key: &Q) -> Option<&KeyState<T, K>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.id_of(key).map(|id| &self.all[id])
    }

    #[inline(always)]
    pub fn id_of<Q>(&self, key: &Q) -> Option<KeyId>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.find(self.hasher.hash_one(key) as u32, key)
    }

    #[inline(always)]
    fn find<Q>(&self, hash: u32, key: &Q) -> Option<KeyId>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let is_it =
            |&(other, id): &(u32, u32)| other == hash && self.all[id as usize].key.borrow() == key;
        self.by_key
            .find(widen(hash), is_it)
            .map(|&(_, id)| id as usize)
    }

    pub fn or_add<Q>(&mut self, key: &Q) -> KeyId
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let hash = self.hasher.hash_one(key) as u32;
        self.find(hash, key).unwrap_or_else(|| self.add(hash, key))
    }

    fn add<Q>(&mut self, hash: u32, key: &Q) -> KeyId
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.unused[self.sorted..].sort_unstable_by(|a, b| b.cmp(a));
        let id = self.unused.pop().map_or(self.all.len(), |id| id as usize);
        self.sorted = self.unused.len();

        match self.all.get_mut(id) {
            Some(state) => key.clone_into(&mut state.key),
            None => self.all.push(KeyState::new(key.to_owned())),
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
                self.timers.set(due, id);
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
        let time = self.timers.take_earliest(until, ids)?;
        let (mut closing, is_alone) = (Vec::new(), ids.len() == 1);
        ids.retain(|&id| {
            let state = &mut self.all[id];
            let is_current = state.timer.take_if(|timer| *timer == time).is_some();
            // The order does not matter for keys that only have panes to drop.
            if is_current && !is_alone && state.next_close().is_some_and(|end| end <= time) {
                // Copies of the keys are sorted: they lie together in memory, and the states do not.
                closing.push((state.next_start(), state.key.clone(), id));
                return false;
            }
            is_current
        });
        // The stable sort is fast on sorted runs, such as the keys that closed the last window.
        closing.sort();
        ids.extend(closing.into_iter().rev().map(|(.., id)| id));
        Some(time)
    }

    /// Loads the states of these keys into the processor's cache. In a tight loop it waits for many
    /// loads at once; while closing windows it would wait for each in turn.
    pub fn prefetch(&self, ids: impl Iterator<Item = KeyId> + Clone) {
        ids.clone().for_each(|id| self.all[id].touch());
        for id in ids {
            std::hint::black_box(self.id_of(&self.all[id].key));
        }
    }
}
