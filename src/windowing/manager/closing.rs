//! The way out. Windows are closed when they are asked for, one end time after the other, so a
//! flush of millions of sliding windows never has them all in memory.

use std::hash::Hash;

use super::{LaneId, Lanes, WindowManager};
use crate::windowing::assigner::WindowAssigner;
use crate::windowing::results::{Accumulator, WindowResult};
use crate::windowing::watermark::{Watermark, WatermarkGenerator};

/// So many lanes are fetched from memory together, in about the time that a few take one by one.
const BATCH: usize = 32;

/// Windows that count as closed but have not been turned into results yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pending {
    Nothing,
    Until(i64),
    Flush,
}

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
    #[inline]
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
            for lane in &mut self.lanes.all {
                let newest = lane.newest_end();
                if let Some(own) = &mut lane.generator {
                    let end = newest.min(trusted_end(own));
                    own.raise(end.into());
                }
            }
        } else {
            let mut trusted = None;
            self.inputs
                .change_all(|generator| trusted = trusted.max(trusted_end(generator)));
            let newest = self
                .lanes
                .all
                .iter()
                .filter_map(|lane| lane.newest_end())
                .max();
            self.raise(newest.min(trusted).into());
        }
        self.pending = Pending::Flush;
    }

    /// The number of windows, counted for each key, that have events and are not closed. Sliding
    /// windows, and those with updates, cost a step each to count.
    pub fn count_open(&mut self) -> usize {
        self.settle();
        if !self.may_overlap && self.rules.update_for == 0 {
            return self.held;
        }
        self.lanes
            .all
            .iter()
            .map(|lane| lane.count_open(&self.rules))
            .sum()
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
    #[inline]
    pub(super) fn raise(&mut self, watermark: Watermark) {
        if let Watermark::At(time) = watermark
            && watermark > self.watermark
        {
            self.watermark = watermark;
            self.pending = Pending::Until(time);
        }
    }

    /// Does the closing that is pending. Whatever changes a lane calls this first.
    #[inline]
    pub(super) fn settle(&mut self) {
        while self.pending != Pending::Nothing {
            self.close_next();
        }
    }

    /// Closes the next few windows that end at the earliest timer.
    fn close_next(&mut self) {
        let flushing = self.pending == Pending::Flush;
        if self.closing.1.is_empty() {
            let until = if let Pending::Until(time) = self.pending {
                time
            } else {
                i64::MAX
            };
            let Some(timer) = self.lanes.take_timer(until) else {
                self.pending = Pending::Nothing;
                if flushing {
                    self.end_flush();
                }
                return;
            };
            self.closing = timer;
        }
        let (time, mut ids) = std::mem::take(&mut self.closing);
        let batch = ids.drain(ids.len().saturating_sub(BATCH)..);
        self.lanes.fetch(batch.as_slice());
        for id in batch.rev() {
            self.close_lane(id, time);
            let lane = &self.lanes.all[id];
            // A flush runs ahead of the watermark, where nothing expires.
            let due = if flushing {
                lane.next_close()
            } else {
                lane.due(&self.rules)
            };
            self.lanes.schedule(id, due);
        }
        self.closing = (time, ids);
    }

    /// Sets the timers of what can still be updated.
    fn end_flush(&mut self) {
        if self.lanes.in_use() == 0 {
            // Gives back the room of the busiest time.
            self.lanes = Lanes::new();
        }
        for id in 0..self.lanes.all.len() {
            if self.lanes.all[id].held() > 0 {
                self.close_lane(id, i64::MAX);
                let due = self.lanes.all[id].due(&self.rules);
                self.lanes.schedule(id, due);
            }
        }
    }

    fn close_lane(&mut self, id: LaneId, until: i64) {
        let lane = &mut self.lanes.all[id];
        self.held -= lane.held();
        lane.close(
            &self.rules,
            until,
            lane.watermark(self.watermark),
            &mut self.results,
        );
        self.held += lane.held();
    }

    /// Changes one key's own watermark, and closes what it has passed.
    pub(super) fn move_key(&mut self, id: LaneId, change: impl FnOnce(&mut WatermarkGenerator)) {
        let lane = &mut self.lanes.all[id];
        if let Some(own) = &mut lane.generator {
            change(own);
        }
        if let Watermark::At(until) = lane.watermark(self.watermark) {
            self.close_lane(id, until);
        }
    }

    pub(super) fn move_all_keys(&mut self, change: impl Fn(&mut WatermarkGenerator)) {
        let first_new = self.results.len();
        (0..self.lanes.all.len()).for_each(|id| self.move_key(id, &change));
        self.results.make_contiguous()[first_new..].sort_unstable_by(|a, b| {
            (a.window.end, a.window.start, &a.key).cmp(&(b.window.end, b.window.start, &b.key))
        });
    }
}
