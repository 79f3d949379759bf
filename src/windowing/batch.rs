//! A way in for many events at once, and a way out for a whole window.

use std::hash::Hash;
use std::ops::Range;

use super::assigner::WindowAssigner;
use super::manager::{Held, Pending, WindowManager};
use super::results::{Accumulator, WindowResult};

/// The keys and values of some events, for [`WindowManager::insert_batch`].
pub trait Batch<T, K> {
    /// The key of the event at `index`. With `None`, the event only moves the watermark.
    fn key(&mut self, index: usize) -> Option<&K>;

    /// Adds the event at `index` to an accumulator.
    fn update(&mut self, index: usize, accumulator: &mut T);
}

impl<T: Accumulator, K: Clone + Ord + Hash, A: WindowAssigner> WindowManager<T, K, A> {
    /// Does what [`insert`](Self::insert) does for the first events of an input's batch, but faster,
    /// and returns how many those were. They are all on time.
    ///
    /// It stops before an event that needs a closer look: one that may be late, close a window, or
    /// go past a limit, or whose time is not `within` the given range. Give that event to `insert`,
    /// and go on with the rest. Sessions and watermarks per key need that look at every event.
    ///
    /// ```
    /// # use highwater::*;
    /// struct Letters(&'static [u8]);
    ///
    /// impl Batch<Vec<u8>, ()> for Letters {
    ///     fn key(&mut self, _: usize) -> Option<&()> { Some(&()) }
    ///     fn update(&mut self, index: usize, letters: &mut Vec<u8>) { letters.push(self.0[index]) }
    /// }
    ///
    /// let mut manager = WindowManager::new(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(5));
    /// manager.add_event(6, b'a');
    /// // The event at 15 would close [0, 10).
    /// let taken = manager.insert_batch(0, &[12, 3, 15, 4], i64::MIN..i64::MAX, &mut Letters(b"bcde"));
    /// assert_eq!(taken, 2);
    /// assert_eq!(manager.windows()[0].value, b"ac");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn insert_batch(
        &mut self,
        input: usize,
        times: &[i64],
        within: Range<i64>,
        batch: &mut impl Batch<T, K>,
    ) -> usize {
        self.settle();
        let Some(plain) = self.plain_times(input) else {
            return 0;
        };
        let plain = plain.start.max(within.start)..plain.end.min(within.end);
        let times = &times[..times
            .len()
            .min(self.max_open.saturating_sub(self.held.len()))];
        let (mut count, mut newest) = (0, i64::MIN);
        for &time in times.iter().take_while(|time| plain.contains(time)) {
            (count, newest) = (count + 1, newest.max(time));
        }
        let (rules, watermark) = (&self.rules, self.watermark);
        match &mut self.held {
            Held::ByWindow(windows) => windows.add_batch(rules, &times[..count], batch),
            Held::ByKey(keys) => {
                for (index, time) in times[..count].iter().enumerate() {
                    if let Some(id) = batch.key(index).map(|key| keys.id_of(key, rules)) {
                        let update = |value: &mut T| batch.update(index, value);
                        keys.add(
                            rules,
                            id,
                            rules.assign(*time),
                            watermark,
                            update,
                            &mut self.results,
                        );
                    }
                }
            }
        }
        if count > 0 {
            self.move_input(input, newest);
        }
        count
    }

    /// The times at which an event of this input is on time, is trusted, and closes no window.
    fn plain_times(&self, input: usize) -> Option<Range<i64>> {
        let (assigner, generator) = (&self.rules.assigner, &self.inputs()[input]);
        if self.rules.per_key || assigner.merges() {
            return None;
        }
        let trusted = generator.trusted_until(self.rules.horizon)?;
        let Some(watermark) = self.watermark.time() else {
            return generator.max_delay.is_none().then_some(i64::MIN..trusted);
        };
        let next = assigner.assign(watermark).oldest;
        // If another input holds the watermark back, this one cannot move it.
        let delay = generator
            .max_delay
            .filter(|_| generator.current_watermark() <= self.watermark);
        let closing = delay.map_or(i64::MAX, |delay| next.end.saturating_add_unsigned(delay));
        let start = if assigner.tumbles() {
            next.start
        } else {
            watermark
        };
        Some(start..closing.min(trusted))
    }

    /// The results that [`drain_closed`](Self::drain_closed) would give next, if they are all those
    /// of one tumbling window, and their number is among `sizes`. They are not sorted by key, so you
    /// can leave that to another thread.
    pub fn drain_closed_window(
        &mut self,
        sizes: Range<usize>,
    ) -> Option<impl Iterator<Item = WindowResult<T, K>>> {
        let until = match self.pending.filter(|_| self.results.is_empty())? {
            Pending::Until(time) => time,
            Pending::Flush => i64::MAX,
        };
        match &mut self.held {
            Held::ByWindow(windows) => windows.close_whole(until, sizes),
            Held::ByKey(_) => None,
        }
    }
}
