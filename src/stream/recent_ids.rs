//! `--dedup` in windows that overlap. An id is stored with its slice, and this index says in which
//! slices, so that an event need not search each of them.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::value::key::Key;

/// For each key and id, a time in each slice that has it.
#[derive(Default)]
pub struct RecentIds {
    times: HashMap<(Key, Key), SmallVec<[i64; 2]>>,
    /// How many have been added since the last were dropped.
    added: usize,
}

impl RecentIds {
    pub fn times(&self, key: &Key, id: &Key) -> &[i64] {
        self.times
            .get(&(key.clone(), id.clone()))
            .map_or(&[], |times| times)
    }

    pub fn add(&mut self, key: &Key, id: &Key, time: i64) {
        self.times
            .entry((key.clone(), id.clone()))
            .or_default()
            .push(time);
        self.added += 1;
    }

    /// Drops the times whose slices are gone, once enough have been added to pay for the search.
    pub fn tidy(&mut self, mut is_held: impl FnMut(&Key, i64) -> bool) {
        if self.added > 1_000 + self.times.len() / 2 {
            self.added = 0;
            self.times.retain(|(key, _), times| {
                times.retain(|time| is_held(key, *time));
                !times.is_empty()
            });
        }
    }
}
