//! The lanes of all keys, and the timers that say which of them a watermark concerns.
//!
//! With many keys, nearly all the time goes to cache misses. So lanes are reused in the order in
//! which they lie in memory, and the table that finds them never has to look at one to grow.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::windowing::lane::Lane;
use crate::windowing::results::Accumulator;

pub type LaneId = usize;

/// Whether a key has a lane. Holds until a lane is added or let go.
#[derive(Clone, Copy)]
pub struct Lookup {
    hash: u32,
    pub id: Option<LaneId>,
}

#[derive(Clone, Debug)]
pub struct Lanes<T, K> {
    /// Their order depends on the events alone, never on the hasher. Unused lanes are empty.
    pub all: Vec<Lane<T, K>>,
    /// Taken from the back. Those from `unsorted_from` on have been let go since one was taken.
    unused: Vec<u32>,
    unsorted_from: usize,
    /// The hash of each key, and its lane.
    by_key: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    /// An entry counts only while it equals its lane's `timer`.
    timers: BTreeMap<i64, Vec<LaneId>>,
}

/// The table takes its bits from both ends of a hash.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T: Accumulator, K: Clone + Ord + Hash> Lanes<T, K> {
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

    #[inline]
    pub fn in_use(&self) -> usize {
        self.by_key.len()
    }

    pub fn get(&self, key: &K) -> Option<&Lane<T, K>> {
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
    pub fn or_add(&mut self, key: &K, lookup: Lookup) -> LaneId {
        lookup.id.unwrap_or_else(|| self.add(lookup.hash, key))
    }

    fn add(&mut self, hash: u32, key: &K) -> LaneId {
        self.unused[self.unsorted_from..].sort_unstable_by(|a, b| b.cmp(a));
        let id = self.unused.pop().map_or(self.all.len(), |id| id as usize);
        self.unsorted_from = self.unused.len();
        match self.all.get_mut(id) {
            Some(lane) => lane.key.clone_from(key),
            None => self.all.push(Lane::new(key.clone())),
        }
        let entry = (
            hash,
            id.try_into()
                .expect("memory runs out long before 2^32 lanes"),
        );
        self.by_key
            .insert_unique(widen(hash), entry, |&(hash, _)| widen(hash));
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
        } else if lane.held() == 0 && lane.generator.is_none() {
            let entry = (self.hasher.hash_one(&lane.key) as u32, id as u32);
            if let Ok(found) = self
                .by_key
                .find_entry(widen(entry.0), |other| *other == entry)
            {
                found.remove();
                lane.timer = None;
                self.unused.push(entry.1);
            }
        }
    }

    /// Takes the earliest timer if it is due by `until`. Returns its time and its lanes, those
    /// whose windows come out first at the back.
    pub fn take_timer(&mut self, until: i64) -> Option<(i64, Vec<LaneId>)> {
        let earliest = self
            .timers
            .first_entry()
            .filter(|earliest| *earliest.key() <= until)?;
        let (time, mut ids) = earliest.remove_entry();
        ids.retain(|&id| self.all[id].timer.take_if(|timer| *timer == time).is_some());
        if ids.len() > 1 {
            let rank = |&id: &LaneId| (self.all[id].next_start(), self.all[id].key.clone(), id);
            let mut ranked: Vec<_> = ids.iter().map(rank).collect();
            ranked.sort_unstable_by(|a, b| b.0.cmp(&a.0).then_with(|| b.1.cmp(&a.1)));
            ids.clear();
            ids.extend(ranked.into_iter().map(|(.., id)| id));
        }
        Some((time, ids))
    }

    /// Brings these lanes, and their places in the table, into the cache. The misses of a tight
    /// loop overlap; those of the real work would come one after the other.
    pub fn fetch(&self, ids: &[LaneId]) {
        ids.iter().for_each(|&id| self.all[id].touch());
        for &id in ids {
            std::hint::black_box(self.look_up(&self.all[id].key).id);
        }
    }

    /// At least the lanes that are due by `until`.
    pub fn due_by(&self, until: i64) -> impl Iterator<Item = &Lane<T, K>> {
        self.timers
            .range(..=until)
            .flat_map(|(_, ids)| ids)
            .map(|&id| &self.all[id])
    }
}
