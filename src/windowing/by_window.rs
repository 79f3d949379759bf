//! Tumbling windows that close once, for all keys together. Each is a flat table of its keys, which
//! is sorted and given out whole, so a key needs no state or timer of its own.

use std::hash::Hash;
use std::mem::take;

use super::assigner::{Window, WindowAssigner};
use super::batch::{Batch, ClosedWindow, Pick};
use super::key_index::{AsKey, KeyIndex};
use super::key_state::{KeyState, Results, Rules};
use super::results::{Accumulator, Placement, WindowResult};
use super::time_map::TimeMap;
use super::watermark::Watermark;

/// Results are made in batches of this size, so that the cache misses for their values overlap.
const BATCH: usize = 32;
/// So many events of a batch are sorted into their windows at a time.
const MOST_PICKS: usize = 256;

#[derive(Clone, Debug)]
pub struct ByWindow<T, K> {
    /// The table of each open window, by the window's start.
    open: TimeMap<WindowTable<T, K>>,
    /// The window that is being given out, sorted in reverse so that keys are taken from the end.
    /// Once it is empty, its memory is reused for the next new window.
    closing: Option<WindowTable<T, K>>,
    /// The number of accumulators, over all windows.
    pub len: usize,
    /// For the events of a batch that are left, and for those that are picked.
    room: Option<Box<([u32; MOST_PICKS], [Pick; MOST_PICKS])>>,
}

#[derive(Clone, Debug)]
struct WindowTable<T, K> {
    window: Window,
    /// Each key with the index of its value. The values are stored apart, so that sorting moves
    /// only the keys.
    keys: Vec<(K, u32)>,
    values: Vec<T>,
    index: KeyIndex,
}

impl<T: Default, K> WindowTable<T, K> {
    fn new(window: Window) -> Self {
        // A stream without keys may have millions of windows, each with one value.
        Self {
            window,
            keys: Vec::with_capacity(1),
            values: Vec::with_capacity(1),
            index: KeyIndex::default(),
        }
    }

    /// Makes a table that has been given out that of a new window. It keeps room for about as many
    /// keys as it had, so one large window does not make all later ones large.
    fn reuse(mut self, window: Window) -> Self {
        let len = self.index.len();
        self.values.clear();
        self.values.shrink_to(2 * len);
        self.keys.shrink_to(2 * len);
        self.values.reserve_exact(len + len / 16);
        self.keys.reserve_exact(len + len / 16);
        self.index.clear();
        Self { window, ..self }
    }

    #[inline(always)]
    fn place_of(&self, key: &(impl AsKey<K> + ?Sized), hash: u32) -> Option<usize> {
        self.index.find(
            hash,
            #[inline(always)]
            |place| key.is(&self.keys[place].0),
        )
    }

    /// The value of `key`. If that is new, it is counted in `len`.
    #[inline(always)]
    fn entry(&mut self, key: &(impl AsKey<K> + ?Sized), len: &mut usize) -> &mut T {
        let hash = self.index.hash(key);
        let place = self.place_of(key, hash).unwrap_or_else(|| {
            *len += 1;
            self.add(key.to_owned(), hash)
        });
        &mut self.values[place]
    }

    #[inline(never)]
    fn find_all(&mut self, picks: &mut [Pick], batch: &impl Batch<T, K>, len: &mut usize) {
        for Pick { event, accumulator } in picks {
            let key = batch.key(*event as usize);
            let hash = self.index.hash(&key);
            let place = self.index.find(
                hash,
                #[inline(always)]
                |place| key == self.keys[place].0,
            );
            *accumulator = place.unwrap_or_else(|| {
                *len += 1;
                self.add(batch.key(*event as usize).into(), hash)
            }) as u32;
        }
    }

    #[inline(never)]
    fn add(&mut self, key: K, hash: u32) -> usize {
        let place = self.keys.len();
        self.index.insert(hash, place);
        self.keys.push((key, place as u32));
        self.values.push(T::default());
        place
    }
}

/// Moves the `events` that are in `window` to `picks`, and the others to the front. Returns how many
/// it has picked. Events out of order fall in two windows at random, so there is no branch.
#[inline(always)]
fn pick(
    window: Window,
    times: &[i64],
    events: &mut [u32],
    picks: &mut [Pick; MOST_PICKS],
) -> usize {
    let mut picked = 0;
    for at in 0..events.len() {
        let event = events[at];
        (picks[picked % MOST_PICKS].event, events[at - picked]) = (event, event);
        let time = times[event as usize];
        // The first always counts as inside, so that each pass takes at least one.
        picked += usize::from((window.start <= time) & (time < window.end) | (at == 0));
    }
    picked
}

impl<T: Accumulator, K: Clone + Ord + Hash> ByWindow<T, K> {
    pub fn new() -> Self {
        Self {
            open: TimeMap::default(),
            closing: None,
            len: 0,
            room: None,
        }
    }

    /// Takes over the panes of stored key states.
    pub fn of(mut states: Vec<KeyState<T, K>>, assigner: &impl WindowAssigner) -> Self {
        let (mut all, mut len) = (Self::new(), 0);
        while let Some(mut state) = states.pop() {
            while let Some((start, value)) = state.take_pane() {
                let (table, before) = (all.table(assigner.assign(start).newest), len);
                match table.entry(&state.key, &mut len) {
                    held if len == before => held.absorb(value),
                    new => *new = value,
                }
            }
            // The list shrinks as the tables grow, so that the windows are not in memory twice.
            if states.len() < states.capacity() / 8 * 7 {
                states.shrink_to_fit();
            }
        }
        Self { len, ..all }
    }

    /// Adds an event to its window, unless that has closed.
    #[inline(always)]
    pub fn add(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        key: &(impl AsKey<K> + ?Sized),
        time: i64,
        watermark: Watermark,
        update: impl FnOnce(&mut T),
    ) -> Placement {
        let mut len = self.len;
        let table = match self.open.last_until_mut(time) {
            Some((_, table)) if time < table.window.end => table,
            _ => match rules.assign(time).newest {
                window if watermark.closes(window.end) => {
                    return Placement::late(window, watermark);
                }
                window => self.table(window),
            },
        };
        update(table.entry(key, &mut len));
        let placement = Placement::on_time(table.window, watermark);
        self.len = len;
        placement
    }

    /// Adds events whose windows are all open, a window at a time: first the keys of its events are
    /// looked up, and then their values are added. So the cache misses of each loop overlap.
    #[inline(never)]
    pub fn add_batch(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        times: &[i64],
        batch: &mut impl Batch<T, K>,
    ) {
        let mut room = self
            .room
            .take()
            .unwrap_or_else(|| Box::new(([0; _], [Pick::default(); _])));
        let (left, picks) = &mut *room;
        let (mut next, mut at_a_time) = (0, 16);
        while next < times.len() {
            let (events, mut count) = (next..times.len().min(next + at_a_time), 0);
            for event in events.clone() {
                left[count % MOST_PICKS] = event as u32;
                count += usize::from(batch.counts(event));
            }
            let mut windows = 0;
            while count > 0 {
                let (time, mut len) = (times[left[0] as usize], self.len);
                let table = match self.open.last_until_mut(time) {
                    Some((_, table)) if time < table.window.end => table,
                    _ => self.table(rules.assign(time).newest),
                };
                let picked = pick(table.window, times, &mut left[..count], picks);
                table.find_all(&mut picks[..picked], batch, &mut len);
                batch.update(&picks[..picked], &mut table.values);
                (self.len, count, windows) = (len, count - picked, windows + 1);
            }
            // Each window costs a pass over the events, so with many they are taken in fewer.
            at_a_time = if windows > 8 {
                16
            } else {
                MOST_PICKS.min(2 * at_a_time)
            };
            next = events.end;
        }
        self.room = Some(room);
    }

    /// Finds or opens the table of `window`.
    #[cold]
    fn table(&mut self, window: Window) -> &mut WindowTable<T, K> {
        if self.open.get_mut(window.start).is_none() {
            let table = match self.closing.take_if(|table| table.keys.is_empty()) {
                Some(table) => table.reuse(window),
                None => WindowTable::new(window),
            };
            self.open.insert(window.start, table);
        }
        self.open.get_mut(window.start).expect("it is open by now")
    }

    pub fn get(&self, window: Window, key: &(impl AsKey<K> + ?Sized)) -> Option<&T> {
        let (start, table) = self.open.last_until(window.start)?;
        let place = table.place_of(key, table.index.hash(key))?;
        (start == window.start).then(|| &table.values[place])
    }

    /// Whether a window that ends by `until` has yet to be given out.
    pub fn has_closed(&self, until: i64) -> bool {
        self.oldest_end().is_some_and(|end| end <= until)
    }

    pub fn oldest_end(&self) -> Option<i64> {
        self.open.first().map(|(_, table)| table.window.end)
    }

    pub fn newest_end(&self) -> Option<i64> {
        let (_, table) = self.open.last_until(i64::MAX)?;
        Some(table.window.end)
    }

    /// Gives out the next few keys of the windows that end by `until`. Returns false if there are
    /// none.
    pub fn close_some(&mut self, until: i64, results: &mut Results<T, K>) -> bool {
        if self.closing.as_ref().is_none_or(|it| it.keys.is_empty())
            && let Some((start, _)) = self.open.first().filter(|(_, it)| it.window.end <= until)
            && let Some(mut table) = self.open.remove(start)
        {
            table.keys.sort_unstable_by(|a, b| b.0.cmp(&a.0));
            self.closing = Some(table);
        }
        let Some(table) = &mut self.closing else {
            return false;
        };
        let count = table.keys.len().min(BATCH);
        let keys = table.keys.drain(table.keys.len() - count..).rev();
        results.extend(keys.map(|(key, place)| WindowResult {
            window: table.window,
            key,
            value: take(&mut table.values[place as usize]),
            revision: 0,
            replaces: Vec::new(),
        }));
        self.len -= count;
        count > 0
    }

    /// Gives out the next window that ends by `until`, if it has at least so many keys.
    pub fn close_whole(&mut self, until: i64, least: usize) -> Option<ClosedWindow<T, K>> {
        let (start, table) = self.open.first()?;
        let is_next = self.closing.as_ref().is_none_or(|it| it.keys.is_empty());
        if !is_next || table.window.end > until || table.keys.len() < least {
            return None;
        }
        let table = self.closing.insert(self.open.remove(start)?);
        self.len -= table.keys.len();
        Some(ClosedWindow {
            window: table.window,
            keys: table.keys.drain(..).map(|(key, _)| key).collect(),
            values: take(&mut table.values),
        })
    }

    /// Every open window of every key, in order of key and then of time.
    pub fn sorted_by_key(&self) -> Vec<(&K, &Window, &T)> {
        let mut all = Vec::new();
        for (_, table) in self.open.from(i64::MIN) {
            let entries = table.keys.iter().zip(&table.values);
            all.extend(entries.map(|((key, _), value)| (key, &table.window, value)));
        }
        all.sort_unstable_by_key(|&(key, window, _)| (key, window));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_table_does_not_keep_the_room_of_a_large_window_for_ever() {
        let window = Window { start: 0, end: 1 };
        let mut table = WindowTable::<u8, u32>::new(window);
        for keys in [10_000, 1] {
            (0..keys).for_each(|key| *table.entry(&key, &mut 0) += 1);
            table.keys.clear();
            table = table.reuse(window);
        }
        let room = [
            table.keys.capacity(),
            table.values.capacity(),
            table.index.room(),
        ];
        assert!(room.iter().all(|room| *room < 20), "{room:?}");
    }
}
