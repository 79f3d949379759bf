//! The way out. Windows are closed when they are asked for, one end time after the other, so a
//! flush of millions of sliding windows never has them all in memory.

use std::collections::BTreeMap;
use std::hash::Hash;

use super::key_table::KeyTable;
use super::state::{Pending, WindowManager};
use super::timers::KeyId;
use super::window_tables::WindowTables;
use crate::windowing::assigner::WindowAssigner;
use crate::windowing::results::{Accumulator, WindowResult};
use crate::windowing::watermark::{Watermark, WatermarkGenerator};

/// How many key states are loaded into the processor's cache ahead of their closing.
const PREFETCH: usize = 128;

impl<T: Accumulator, K: Clone + Ord + Hash, A: WindowAssigner> WindowManager<T, K, A> {
    /// Takes the windows that have been closed or updated. Those that close together come in order
    /// of end, start and key. What you leave in the iterator stays for next time.
    ///
    /// ```
    /// # use highwater::{TumblingWindowAssigner, WatermarkGenerator, WindowManager};
    /// let mut manager = WindowManager::new(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(5));
    /// manager.add_event(2, "a");
    /// manager.add_event(14, "b");
    /// assert_eq!(manager.drain_closed().count(), 0);
    /// manager.add_event(15, "c"); // The watermark equals the end of [0, 10).
    /// assert_eq!(manager.drain_closed().count(), 1);
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn drain_closed(&mut self) -> impl Iterator<Item = WindowResult<T, K>> {
        std::iter::from_fn(|| {
            while self.results.is_empty() && self.pending != Pending::Nothing {
                self.close_next();
            }
            self.results.pop_front()
        })
    }

    /// Closes every window, and moves the watermark to the end of the newest, so that none is
    /// given out twice. The exception is a window that a [jump guard] does not trust: the
    /// watermark stays short of it, and it may be given out again: as its next revision if there
    /// are updates, and else with the events since.
    ///
    /// [jump guard]: WatermarkGenerator::with_max_jump
    pub fn flush(&mut self) {
        self.settle();
        let assigner = &self.rules.assigner;
        let trusted_end = |generator: &mut WatermarkGenerator| {
            if !generator.has_guard() {
                return Some(i64::MAX);
            }
            let trusted = generator.confirm_first_events()?;
            Some(assigner.assign(trusted).newest.end)
        };
        if self.per_key {
            for state in &mut self.keys.all {
                let newest = state.newest_end();
                if let Some(own) = &mut state.generator {
                    let end = newest.min(trusted_end(own));
                    own.raise(end.into());
                }
            }
        } else {
            let mut trusted = None;
            self.inputs
                .change_all(|generator| trusted = trusted.max(trusted_end(generator)));
            let newest = match &self.tables {
                Some(tables) => tables.newest_end(),
                None => self
                    .keys
                    .all
                    .iter()
                    .filter_map(|state| state.newest_end())
                    .max(),
            };
            self.raise(newest.min(trusted).into());
        }
        self.pending = Pending::Flush;
    }

    /// The number of windows, counted for each key, that have events and are not closed. With
    /// sliding windows or updates it costs a step for each slice, and one for each open window
    /// however many keys have it.
    pub fn count_open(&mut self) -> usize {
        self.settle();
        if !self.may_overlap && self.rules.update_for == 0 {
            return self.held;
        }
        // How many runs of open windows begin, and how many stop, with the window of each end.
        let mut bounds = BTreeMap::<i64, (usize, usize)>::new();
        for state in &self.keys.all {
            for (first, last) in state.open_runs(&self.rules) {
                bounds.entry(first).or_default().0 += 1;
                bounds.entry(last).or_default().1 += 1;
            }
        }
        let (mut open, mut runs, mut end) = (0, 0, i64::MIN);
        for (bound, (begin, stop)) in bounds {
            while runs > 0 && end < bound {
                end = self.rules.assigner.assign(end).oldest.end.max(end + 1);
                open += runs;
            }
            (open, runs, end) = (open + begin, runs + begin - stop, bound);
        }
        open
    }

    /// A copy of every window that has not been drained: the closed ones, then the open ones as
    /// they would be if they closed now.
    pub fn windows(&self) -> Vec<WindowResult<T, K>>
    where
        A: Clone,
    {
        let mut copy = self.clone();
        copy.flush();
        copy.drain_closed().collect()
    }

    /// Raises the watermark of all keys. Nothing may be pending from a flush.
    pub(super) fn raise(&mut self, watermark: Watermark) {
        if let Watermark::At(time) = watermark
            && watermark > self.watermark
        {
            self.watermark = watermark;
            self.pending = Pending::Until(time);
            self.keys.prefetch(self.keys.timers.some_sessions_due(time));
        }
    }

    /// Does the closing that is pending. Whatever changes a key state calls this first.
    pub(super) fn settle(&mut self) {
        while self.pending != Pending::Nothing {
            self.close_next();
        }
    }

    /// Closes the next few windows, or finds that nothing is pending any more.
    fn close_next(&mut self) {
        let until = if let Pending::Until(time) = self.pending {
            time
        } else {
            i64::MAX
        };
        let has_closed = match &mut self.tables {
            Some(tables) => {
                let count = tables.close_some(until, &mut self.results);
                self.held -= count;
                count > 0
            }
            None => self.close_next_key(until),
        };
        if !has_closed && std::mem::replace(&mut self.pending, Pending::Nothing) == Pending::Flush {
            self.end_flush();
        }
    }

    /// Works off the timers, one key at a time. Returns false if none is due.
    fn close_next_key(&mut self, until: i64) -> bool {
        let (time, ids) = &mut self.closing;
        let id = loop {
            if let Some(id) = ids.pop() {
                break id;
            }
            match self.keys.take_timer(until, ids) {
                Some(next) => *time = next,
                None => return false,
            }
        };
        if (ids.len() + 1).is_multiple_of(PREFETCH) {
            self.keys.prefetch(ids.iter().copied().rev().take(PREFETCH));
        }
        self.close_key(id, self.closing.0);
        let state = &self.keys.all[id];
        // A flush closes windows that the watermark has not reached. Those do not expire yet, so
        // only the next close needs a timer.
        let due = if self.pending == Pending::Flush {
            state.next_close()
        } else {
            state.due(&self.rules)
        };
        self.keys.schedule(id, due);
        true
    }

    /// Drops what has expired after a flush, and sets timers for the panes that can still be
    /// updated.
    fn end_flush(&mut self) {
        self.tables = self.tables.take().map(|_| WindowTables::new());
        if self.keys.in_use() == 0 {
            // A new table frees the memory that the old one grew to at its fullest.
            self.keys = KeyTable::new(self.rules.assigner.merges());
        }
        for id in 0..self.keys.all.len() {
            if self.keys.all[id].held() > 0 {
                self.close_key(id, i64::MAX);
                let due = self.keys.all[id].due(&self.rules);
                self.keys.schedule(id, due);
            }
        }
    }

    fn close_key(&mut self, id: KeyId, until: i64) {
        let state = &mut self.keys.all[id];
        self.held -= state.held();
        state.close(
            &self.rules,
            until,
            state.watermark(self.watermark),
            &mut self.results,
        );
        self.held += state.held();
    }

    /// Changes one key's own watermark, and closes what it has passed.
    pub(super) fn move_key(&mut self, id: KeyId, change: impl FnOnce(&mut WatermarkGenerator)) {
        let state = &mut self.keys.all[id];
        if let Some(own) = &mut state.generator {
            change(own);
        }
        if let Watermark::At(until) = state.watermark(self.watermark)
            && state.due(&self.rules).is_some_and(|due| due <= until)
        {
            self.close_key(id, until);
        }
    }

    pub(super) fn move_all_keys(&mut self, change: impl Fn(&mut WatermarkGenerator)) {
        let first_new = self.results.len();
        (0..self.keys.all.len()).for_each(|id| self.move_key(id, &change));
        self.results.make_contiguous()[first_new..].sort_unstable_by(|a, b| {
            (a.window.end, a.window.start, &a.key).cmp(&(b.window.end, b.window.start, &b.key))
        });
    }
}
