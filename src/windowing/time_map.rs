//! A map ordered by time. Most keys hold one window, which needs no allocation, or a few, for which
//! a vector is fastest; a key with a million windows in random order needs a tree.

use std::collections::BTreeMap;
use std::{mem, slice};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const MOST_IN_A_VECTOR: usize = 128;

/// `T` is a time or a window.
#[derive(Clone, Debug)]
pub enum TimeMap<V, T = i64> {
    One((T, V)),
    Few(Vec<(T, V)>),
    Many(BTreeMap<T, V>),
}

impl<V, T> Default for TimeMap<V, T> {
    fn default() -> Self {
        TimeMap::Few(Vec::new())
    }
}

impl<V, T: Copy + Ord> TimeMap<V, T> {
    /// The entries as a slice, or else the tree.
    #[inline(always)]
    fn view(&self) -> Result<&[(T, V)], &BTreeMap<T, V>> {
        match self {
            TimeMap::One(entry) => Ok(slice::from_ref(entry)),
            TimeMap::Few(entries) => Ok(entries),
            TimeMap::Many(tree) => Err(tree),
        }
    }

    pub fn len(&self) -> usize {
        self.view().map_or_else(BTreeMap::len, <[_]>::len)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, time: T) -> Option<&mut V> {
        let (found, value) = self.last_until_mut(time)?;
        (found == time).then_some(value)
    }

    /// The last entry at or before `time`.
    #[inline(always)]
    pub fn last_until_mut(&mut self, time: T) -> Option<(T, &mut V)> {
        let entries = match self {
            TimeMap::One(entry) => slice::from_mut(entry),
            TimeMap::Few(entries) => entries,
            TimeMap::Many(tree) => {
                return tree
                    .range_mut(..=time)
                    .next_back()
                    .map(|(at, value)| (*at, value));
            }
        };
        // Events out of order fall in the last two at random; a branch would often be wrong.
        let mut index = (entries.len() - usize::from(entries.last()?.0 > time)).checked_sub(1)?;
        while entries[index].0 > time {
            index = index.checked_sub(1)?;
        }
        let (at, value) = &mut entries[index];
        Some((*at, value))
    }

    /// Adds an entry for a time that has none.
    pub fn insert(&mut self, time: T, value: V) {
        match self {
            TimeMap::Few(entries) if entries.is_empty() => *self = TimeMap::One((time, value)),
            TimeMap::Few(entries) if entries.len() < MOST_IN_A_VECTOR => {
                entries.insert(
                    entries.partition_point(|entry| entry.0 < time),
                    (time, value),
                );
            }
            TimeMap::Few(entries) => {
                *self = TimeMap::Many(entries.drain(..).chain([(time, value)]).collect());
            }
            TimeMap::Many(tree) => drop(tree.insert(time, value)),
            TimeMap::One(_) => {
                let TimeMap::One(old) = mem::take(self) else {
                    return;
                };
                let new = (time, value);
                *self = TimeMap::Few(if old.0 < time {
                    vec![old, new]
                } else {
                    vec![new, old]
                });
            }
        }
    }

    pub fn remove(&mut self, time: T) -> Option<V> {
        match self {
            TimeMap::One(entry) if entry.0 != time => None,
            TimeMap::One(_) => match mem::take(self) {
                TimeMap::One((_, value)) => Some(value),
                _ => None,
            },
            TimeMap::Few(entries) => {
                let (_, value) = entries.remove(entries.iter().position(|entry| entry.0 == time)?);
                if entries.len() == 1 {
                    *self = TimeMap::One(entries.pop()?);
                }
                Some(value)
            }
            TimeMap::Many(tree) => tree.remove(&time),
        }
    }

    pub fn first(&self) -> Option<(T, &V)> {
        match self.view() {
            Ok(entries) => entries.first().map(in_slice),
            Err(tree) => tree.first_key_value().map(in_tree),
        }
    }

    /// The last entry at or before `time`.
    pub fn last_until(&self, time: T) -> Option<(T, &V)> {
        match self.view() {
            Ok(entries) => entries.iter().rfind(|entry| entry.0 <= time).map(in_slice),
            Err(tree) => tree.range(..=time).next_back().map(in_tree),
        }
    }

    /// The entries at or after `time`, in order.
    pub fn from(&self, time: T) -> impl Iterator<Item = (T, &V)> {
        let entries = self.view().unwrap_or_default();
        let few = entries[entries.partition_point(|entry| entry.0 < time)..]
            .iter()
            .map(in_slice);
        let many = self
            .view()
            .err()
            .map(|tree| tree.range(time..).map(in_tree));
        few.chain(many.into_iter().flatten())
    }
}

fn in_slice<V, T: Copy>((time, value): &(T, V)) -> (T, &V) {
    (*time, value)
}

fn in_tree<'a, V, T: Copy>((time, value): (&T, &'a V)) -> (T, &'a V) {
    (*time, value)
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
