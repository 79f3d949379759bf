//! The lanes of all keys, and the timers that say which of them a watermark concerns.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::windowing::lane::Lane;
use crate::windowing::results::Accumulator;

pub type LaneId = usize;

#[derive(Clone, Debug)]
pub struct Lanes<T, K> {
    /// Their order depends on the events alone, never on the hasher. Unused lanes are empty.
    pub all: Vec<Lane<T, K>>,
    unused: Vec<LaneId>,
    by_key: HashTable<LaneId>,
    hasher: DefaultHashBuilder,
    /// An entry counts only while it equals its lane's `timer`.
    timers: BTreeMap<i64, Vec<LaneId>>,
}

impl<T: Accumulator, K: Clone + Eq + Hash> Lanes<T, K> {
    pub fn new() -> Self {
        Self {
            all: Vec::new(),
            unused: Vec::new(),
            by_key: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            timers: BTreeMap::new(),
        }
    }

    #[inline]
    pub fn in_use(&self) -> usize {
        self.by_key.len()
    }

    pub fn get(&self, key: &K) -> Option<&Lane<T, K>> {
        self.find(self.hasher.hash_one(key), key)
            .map(|id| &self.all[id])
    }

    #[inline]
    fn find(&self, hash: u64, key: &K) -> Option<LaneId> {
        self.by_key
            .find(hash, |&id| self.all[id].key == *key)
            .copied()
    }

    #[inline]
    pub fn find_or_add(&mut self, key: &K) -> LaneId {
        let hash = self.hasher.hash_one(key);
        self.find(hash, key).unwrap_or_else(|| self.add(hash, key))
    }

    fn add(&mut self, hash: u64, key: &K) -> LaneId {
        let id = self.unused.pop().unwrap_or(self.all.len());
        match self.all.get_mut(id) {
            Some(lane) => lane.key.clone_from(key),
            None => self.all.push(Lane::new(key.clone())),
        }
        self.by_key
            .insert_unique(hash, id, |&id| self.hasher.hash_one(&self.all[id].key));
        id
    }

    /// Sees to it that the lane is looked at by `due`, or lets it go if it holds nothing.
    #[inline]
    pub fn schedule(&mut self, id: LaneId, due: Option<i64>) {
        let lane = &mut self.all[id];
        if let Some(due) = due {
            if lane.timer.is_none_or(|timer| due < timer) {
                lane.timer = Some(due);
                self.timers.entry(due).or_default().push(id);
            }
        } else if lane.held() == 0
            && lane.generator.is_none()
            && let Ok(entry) = self
                .by_key
                .find_entry(self.hasher.hash_one(&lane.key), |&i| i == id)
        {
            entry.remove();
            lane.timer = None;
            self.unused.push(id);
        }
    }

    /// Takes the earliest timer if it is due by `until`, with the lanes that may be waiting for it.
    pub fn take_timer(&mut self, until: i64) -> Option<(i64, Vec<LaneId>)> {
        let earliest = self.timers.first_entry()?;
        (*earliest.key() <= until).then(|| earliest.remove_entry())
    }

    /// At least the lanes that are due by `until`.
    pub fn due_by(&self, until: i64) -> impl Iterator<Item = &Lane<T, K>> {
        self.timers
            .range(..=until)
            .flat_map(|(_, ids)| ids)
            .map(|&id| &self.all[id])
    }
}
