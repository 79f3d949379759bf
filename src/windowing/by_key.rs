//! Windows of any kind, held in a [`KeyState`] for each key. Timers say which keys a watermark has
//! work for, so that moving it costs nothing for the others.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::hint::black_box;

use super::assigner::{Assignment, WindowAssigner};
use super::key_index::{AsKey, KeyIndex};
use super::key_state::{KeyState, Results, Rules};
use super::results::{Accumulator, Placement};
use super::timers::{KeyId, LOOK_AHEAD, Timers};
use super::watermark::{Watermark, WatermarkGenerator};

#[derive(Clone, Debug)]
pub struct ByKey<T, K> {
    /// Indexed by `KeyId`. The order depends on the events alone, never on the hasher, so snapshots
    /// are reproducible. A free slot holds a state without panes.
    pub states: Vec<KeyState<T, K>>,
    free: Vec<KeyId>,
    index: KeyIndex,
    /// An entry is not removed when a timer moves, so it counts only while its time equals its
    /// key's `timer`.
    timers: Timers,
    /// The time of the timer that is firing, and the keys whose windows it has yet to close.
    closing: (i64, Vec<KeyId>),
    /// The number of panes, over all keys.
    pub len: usize,
}

impl<T: Accumulator, K: Clone + Ord + Hash> ByKey<T, K> {
    /// Takes over these states, which stay where they are in memory.
    pub fn of(states: Vec<KeyState<T, K>>, rules: &Rules<impl WindowAssigner>) -> Self {
        let mut all = Self {
            len: states.iter().map(KeyState::len).sum(),
            states,
            free: Vec::new(),
            index: KeyIndex::default(),
            timers: Timers::new(rules.assigner.merges()),
            closing: (0, Vec::new()),
        };
        for id in 0..all.states.len() {
            all.index.insert(all.index.hash(&all.states[id].key), id);
            all.schedule(id, all.states[id].due(rules));
        }
        all
    }

    pub fn in_use(&self) -> impl Iterator<Item = &KeyState<T, K>> {
        self.states.iter().filter(|state| state.is_in_use())
    }

    pub fn count_keys(&self) -> usize {
        self.index.len()
    }

    pub fn get(&self, key: &(impl AsKey<K> + ?Sized)) -> Option<&KeyState<T, K>> {
        let id = self.find(key, self.index.hash(key))?;
        Some(&self.states[id])
    }

    #[inline(always)]
    fn find(&self, key: &(impl AsKey<K> + ?Sized), hash: u32) -> Option<KeyId> {
        self.index.find(
            hash,
            #[inline(always)]
            |id| key.is(&self.states[id].key),
        )
    }

    /// Reads what is held for some keys, in loops so short that their cache misses overlap.
    pub fn warm(&self, keys: impl Iterator<Item = impl Hash>) {
        let mut ids = [None; LOOK_AHEAD];
        for (id, key) in ids.iter_mut().zip(keys) {
            *id = self.index.guess(self.index.hash(&key));
        }
        for id in ids.into_iter().flatten() {
            black_box(self.states[id].touch(&self.index));
        }
    }

    /// Finds or adds the state of `key`, with an up-to-date generator if keys have their own.
    #[inline(always)]
    pub fn id_of<A>(&mut self, key: &(impl AsKey<K> + ?Sized), rules: &Rules<A>) -> KeyId {
        let hash = self.index.hash(key);
        let id = self.find(key, hash).unwrap_or_else(|| {
            let id = self.free.pop().unwrap_or(self.states.len());
            match self.states.get_mut(id) {
                Some(state) => key.clone_into(&mut state.key),
                None => self.states.push(KeyState::new(key.to_owned())),
            }
            self.index.insert(hash, id);
            id
        });
        if rules.per_key {
            let own = &mut self.states[id].generator;
            let own = own.get_or_insert_with(|| rules.generator.clone().into());
            own.max_delay = rules.generator.max_delay;
        }
        id
    }

    /// Adds an event to a key's state, and gives out again the closed windows that take it.
    #[inline(always)]
    pub fn add(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        id: KeyId,
        windows: Assignment,
        shared: Watermark,
        update: impl FnOnce(&mut T),
        results: &mut Results<T, K>,
    ) -> Placement {
        let state = &mut self.states[id];
        let (watermark, before, next) = (state.watermark(shared), state.len(), state.next_close());
        let placement = if rules.assigner.merges() {
            state.add_to_session(rules, windows.newest, watermark, update, results)
        } else {
            state.add_to_slice(rules, windows, watermark, update, results)
        };
        // An event that only joins a pane does not bring the key's timer forward.
        if before == 0 || state.len() != before || state.next_close() != next {
            self.len = self.len + state.len() - before;
            let due = state.due(rules);
            self.schedule(id, due);
        }
        placement
    }

    /// Sets the key's timer to `due` unless it fires sooner. Removes a key that holds nothing.
    #[inline(always)]
    fn schedule(&mut self, id: KeyId, due: Option<i64>) {
        let state = &mut self.states[id];
        if let Some(due) = due {
            if state.timer.is_none_or(|timer| due < timer) {
                state.timer = Some(due);
                self.timers.set(due, id);
            }
        } else if !state.is_in_use() && self.index.remove(self.index.hash(&state.key), id) {
            state.timer = None;
            self.free.push(id);
        }
    }

    /// Whether a pane expires when the watermark of all keys reaches `until`.
    pub fn has_expiry<A>(&self, rules: &Rules<A>, until: i64) -> bool {
        let expires = |id: KeyId| self.states[id].has_expiry(rules, Watermark::At(until));
        self.timers.any_due(until, expires)
    }

    /// Works off the timers, one key at a time. Returns false if none is due by `until`. A flush
    /// has no `until`.
    pub fn close_some(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        until: Option<i64>,
        shared: Watermark,
        results: &mut Results<T, K>,
    ) -> bool {
        let id = loop {
            match self.closing.1.pop() {
                Some(id) => break id,
                None if self.fire_timer(until.unwrap_or(i64::MAX)) => {}
                None => return false,
            }
        };
        self.close(rules, id, self.closing.0, shared, results);
        // A flush closes windows that the watermark has not reached. Those do not expire yet, so
        // only the next close needs a timer.
        let due = if until.is_some() {
            self.states[id].due(rules)
        } else {
            self.states[id].next_close()
        };
        self.schedule(id, due);
        true
    }

    /// Takes the earliest timer if it is due by `until`. Its keys go into `closing` in reverse
    /// order of output, so that they can be taken from the back.
    fn fire_timer(&mut self, until: i64) -> bool {
        self.warm_due_keys();
        let ids = &mut self.closing.1;
        let Some(time) = self.timers.take_earliest(until, ids) else {
            return false;
        };
        let (mut with_results, is_alone) = (Vec::new(), ids.len() == 1);
        ids.retain(|&id| {
            let state = &mut self.states[id];
            let is_current = state.timer.take_if(|timer| *timer == time).is_some();
            // The order does not matter for keys that only have panes to drop.
            match state.next {
                Some(next) if is_current && !is_alone && next.end <= time => {
                    // Copies of the keys are sorted: they lie together in memory, and the states
                    // do not.
                    with_results.push((next.start, state.key.clone(), id));
                    false
                }
                _ => is_current,
            }
        });
        // The stable sort is fast on sorted runs, such as the keys that closed the last window.
        with_results.sort();
        ids.extend(with_results.into_iter().rev().map(|(.., id)| id));
        self.closing.0 = time;
        true
    }

    /// Does what [`Self::warm`] does, for the keys whose timers fire next.
    fn warm_due_keys(&mut self) {
        let soon = self.timers.look_ahead();
        if soon.len() > 0 {
            let mut hashes = [0; LOOK_AHEAD];
            for (hash, id) in hashes.iter_mut().zip(soon) {
                *hash = self.states[id].touch(&self.index);
            }
            black_box(hashes.map(|hash| self.index.guess(hash)));
        }
    }

    fn close(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        id: KeyId,
        until: i64,
        shared: Watermark,
        results: &mut Results<T, K>,
    ) {
        let state = &mut self.states[id];
        self.len -= state.len();
        state.close(rules, until, state.watermark(shared), results);
        self.len += state.len();
    }

    /// Drops what has expired after a flush, and sets timers for the panes that can still be
    /// updated.
    pub fn end_flush(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        shared: Watermark,
        results: &mut Results<T, K>,
    ) {
        if self.count_keys() == 0 {
            // Starting anew frees the memory that the tables grew to at their fullest.
            *self = Self::of(Vec::new(), rules);
        }
        for id in 0..self.states.len() {
            if self.states[id].len() > 0 {
                self.close(rules, id, i64::MAX, shared, results);
                self.states[id].drop_cache();
                self.schedule(id, self.states[id].due(rules));
            }
        }
    }

    /// Changes one key's own watermark, if it has one, and closes what that has passed.
    pub fn move_key(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        id: KeyId,
        shared: Watermark,
        results: &mut Results<T, K>,
        change: impl FnOnce(&mut WatermarkGenerator),
    ) {
        let state = &mut self.states[id];
        let Some(own) = &mut state.generator else {
            return;
        };
        change(own);
        if let Watermark::At(until) = state.watermark(shared)
            && state.due(rules).is_some_and(|due| due <= until)
        {
            self.close(rules, id, until, shared, results);
        }
    }

    /// The number of open windows. The keys share the walk along them.
    pub fn count_open(&self, rules: &Rules<impl WindowAssigner>) -> usize {
        // How many runs of open windows begin, and how many stop, with the window of each end.
        let mut bounds = BTreeMap::<i64, (usize, usize)>::new();
        for (first, last) in self.states.iter().flat_map(|it| it.open_runs(rules)) {
            bounds.entry(first).or_default().0 += 1;
            bounds.entry(last).or_default().1 += 1;
        }
        let (mut open, mut runs, mut end) = (0, 0, i64::MIN);
        for (bound, (begin, stop)) in bounds {
            while runs > 0 && end < bound {
                end = rules.assigner.assign(end).oldest.end.max(end + 1);
                open += runs;
            }
            (open, runs, end) = (open + begin, runs + begin - stop, bound);
        }
        open
    }
}
