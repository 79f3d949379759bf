//! Tumbling windows that close once, for all keys together. Each is a flat table of its keys, which
//! is sorted and given out whole, so a key needs no state or timer of its own.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::mem::take;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::key_table::widen;
use crate::windowing::assigner::Window;
use crate::windowing::key_state::Results;
use crate::windowing::results::{Accumulator, WindowResult};
use crate::windowing::time_map::TimeMap;

/// Results are made in batches of this size, so that the cache misses for their values overlap.
const BATCH: usize = 32;

#[derive(Clone, Debug)]
pub struct WindowTables<T, K> {
    /// The table of each open window, by the window's start.
    open: TimeMap<Table<T, K>>,
    /// The window that is being given out, sorted in reverse so that keys are taken from the end.
    /// Once it is empty, its memory is reused for the next new window.
    closing: Table<T, K>,
    hasher: DefaultHashBuilder,
}

#[derive(Clone, Debug)]
struct Table<T, K> {
    window: Window,
    /// Each key with the index of its value. The values are stored apart, so that sorting moves
    /// only the keys.
    keys: Vec<(K, u32)>,
    values: Vec<T>,
    /// The hash and the place of each key.
    index: HashTable<(u32, u32)>,
}

impl<T, K> Default for Table<T, K> {
    fn default() -> Self {
        let window = Window { start: 0, end: 0 };
        Self {
            window,
            keys: Vec::new(),
            values: Vec::new(),
            index: HashTable::new(),
        }
    }
}

impl<T, K: Eq> Table<T, K> {
    #[inline(always)]
    fn place_of<Q>(&self, key: &Q, hash: u32) -> Option<usize>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let is_it = |&(other, place): &(u32, u32)| {
            other == hash && self.keys[place as usize].0.borrow() == key
        };
        self.index
            .find(widen(hash), is_it)
            .map(|&(_, place)| place as usize)
    }
}

impl<T: Accumulator, K: Clone + Ord + Hash> WindowTables<T, K> {
    pub fn new() -> Self {
        Self {
            open: TimeMap::default(),
            closing: Table::default(),
            hasher: DefaultHashBuilder::default(),
        }
    }

    pub fn get<Q>(&self, window: Window, key: &Q) -> Option<&T>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let (_, table) = self
            .open
            .last_until(window.start)
            .filter(|(start, _)| *start == window.start)?;
        Some(&table.values[table.place_of(key, self.hasher.hash_one(key) as u32)?])
    }

    /// The value of a key in a window, and whether it is new.
    pub fn entry<Q>(&mut self, window: Window, key: &Q) -> (&mut T, bool)
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        if self.open.get_mut(window.start).is_none() {
            self.add_table(window);
        }
        let table = self.open.get_mut(window.start).expect("it is open by now");
        table.entry(key, self.hasher.hash_one(key) as u32)
    }

    /// As [`WindowTables::entry`] for the window that holds `time`, if that is open already.
    #[inline(always)]
    pub fn entry_at<Q>(&mut self, time: i64, key: &Q) -> Option<(Window, (&mut T, bool))>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let (_, table) = self
            .open
            .last_until_mut(time)
            .filter(|(_, it)| time < it.window.end)?;
        Some((
            table.window,
            table.entry(key, self.hasher.hash_one(key) as u32),
        ))
    }

    #[cold]
    fn add_table(&mut self, window: Window) {
        let mut table = if self.closing.keys.is_empty() {
            take(&mut self.closing)
        } else {
            Table::default()
        };
        table.window = window;
        table.values.clear();
        table.index.clear();
        // A stream without keys may have millions of windows, each with one value.
        table.keys.reserve_exact(1);
        table.values.reserve_exact(1);
        self.open.insert(window.start, table);
    }

    pub fn oldest_end(&self) -> Option<i64> {
        self.open.first().map(|(_, table)| table.window.end)
    }

    pub fn newest_end(&self) -> Option<i64> {
        self.open
            .last_until(i64::MAX)
            .map(|(_, table)| table.window.end)
    }

    /// Gives out the next few keys of the windows that end by `until`. Returns how many that were.
    pub fn close_some(&mut self, until: i64, results: &mut Results<T, K>) -> usize {
        if self.closing.keys.is_empty()
            && let Some((start, _)) = self.open.first().filter(|(_, it)| it.window.end <= until)
            && let Some(table) = self.open.remove(start)
        {
            self.closing = table;
            self.closing.keys.sort_unstable_by(|a, b| b.0.cmp(&a.0));
        }
        let Table {
            window,
            keys,
            values,
            ..
        } = &mut self.closing;
        let count = keys.len().min(BATCH);
        results.extend(
            keys.drain(keys.len() - count..)
                .rev()
                .map(|(key, place)| WindowResult {
                    window: *window,
                    key,
                    value: take(&mut values[place as usize]),
                    revision: 0,
                    replaces: Vec::new(),
                }),
        );
        count
    }

    /// Every open window of every key, in order of key and then of time.
    pub fn by_key(&self) -> Vec<(&K, &Window, &T)> {
        let mut all = Vec::new();
        for (
            _,
            Table {
                window,
                keys,
                values,
                ..
            },
        ) in self.open.from(i64::MIN)
        {
            all.extend(
                keys.iter()
                    .zip(values)
                    .map(|((key, _), value)| (key, window, value)),
            );
        }
        all.sort_unstable_by_key(|&(key, window, _)| (key, window));
        all
    }
}

impl<T: Default, K: Clone + Eq> Table<T, K> {
    #[inline(always)]
    fn entry<Q>(&mut self, key: &Q, hash: u32) -> (&mut T, bool)
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let found = self.place_of(key, hash);
        let place = found.unwrap_or_else(|| self.add(key, hash));
        (&mut self.values[place], found.is_none())
    }

    #[inline(never)]
    fn add<Q>(&mut self, key: &Q, hash: u32) -> usize
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let place = u32::try_from(self.keys.len()).expect("memory runs out long before 2^32 keys");
        self.index
            .insert_unique(widen(hash), (hash, place), |&(hash, _)| widen(hash));
        self.keys.push((key.to_owned(), place));
        self.values.push(T::default());
        place as usize
    }
}
