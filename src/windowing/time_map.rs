//! A map ordered by time. Most keys hold a window or two, for which a vector is smaller and faster
//! than a tree; a key with a million windows in random order needs the tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const MOST_IN_A_VECTOR: usize = 128;

#[derive(Clone, Debug)]
pub enum TimeMap<V> {
    Few(Vec<(i64, V)>),
    Many(BTreeMap<i64, V>),
}

impl<V> Default for TimeMap<V> {
    fn default() -> Self {
        TimeMap::Few(Vec::new())
    }
}

/// How many of `entries` are before `time`. Searches from the back, where most events land.
#[inline]
fn count_before<V>(entries: &[(i64, V)], time: i64) -> usize {
    entries
        .iter()
        .rposition(|entry| entry.0 < time)
        .map_or(0, |index| index + 1)
}

impl<V> TimeMap<V> {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            TimeMap::Few(entries) => entries.len(),
            TimeMap::Many(tree) => tree.len(),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, time: i64) -> Option<&mut V> {
        match self {
            TimeMap::Few(entries) => entries
                .iter_mut()
                .rfind(|entry| entry.0 == time)
                .map(|entry| &mut entry.1),
            TimeMap::Many(tree) => tree.get_mut(&time),
        }
    }

    /// Adds an entry for a time that has none.
    pub fn insert(&mut self, time: i64, value: V) {
        match self {
            TimeMap::Few(entries) if entries.len() < MOST_IN_A_VECTOR => {
                if entries.is_empty() {
                    entries.reserve_exact(2);
                }
                entries.insert(count_before(entries, time), (time, value));
            }
            TimeMap::Few(entries) => {
                *self = TimeMap::Many(entries.drain(..).chain([(time, value)]).collect());
            }
            TimeMap::Many(tree) => {
                tree.insert(time, value);
            }
        }
    }

    pub fn remove(&mut self, time: i64) -> Option<V> {
        match self {
            TimeMap::Few(entries) => {
                let index = entries.iter().position(|entry| entry.0 == time)?;
                Some(entries.remove(index).1)
            }
            TimeMap::Many(tree) => tree.remove(&time),
        }
    }

    #[inline]
    pub fn first(&self) -> Option<(i64, &V)> {
        match self {
            TimeMap::Few(entries) => entries.first().map(|(time, value)| (*time, value)),
            TimeMap::Many(tree) => tree.first_key_value().map(|(time, value)| (*time, value)),
        }
    }

    /// The last entry at or before `time`.
    pub fn last_until(&self, time: i64) -> Option<(i64, &V)> {
        match self {
            TimeMap::Few(entries) => entries
                .iter()
                .rfind(|entry| entry.0 <= time)
                .map(|(time, value)| (*time, value)),
            TimeMap::Many(tree) => tree
                .range(..=time)
                .next_back()
                .map(|(time, value)| (*time, value)),
        }
    }

    /// The entries at or after `time`, in order.
    #[inline]
    pub fn from(&self, time: i64) -> impl Iterator<Item = (i64, &V)> {
        let (few, many) = match self {
            TimeMap::Few(entries) => (
                &entries[entries.partition_point(|entry| entry.0 < time)..],
                None,
            ),
            TimeMap::Many(tree) => (&[][..], Some(tree.range(time..))),
        };
        let few = few.iter().map(|(time, value)| (*time, value));
        few.chain(
            many.into_iter()
                .flatten()
                .map(|(time, value)| (*time, value)),
        )
    }
}

impl<V: Serialize> Serialize for TimeMap<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.from(i64::MIN).collect::<Vec<_>>())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for TimeMap<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut map = TimeMap::default();
        for (time, value) in Vec::deserialize(deserializer)? {
            map.insert(time, value);
        }
        Ok(map)
    }
}
