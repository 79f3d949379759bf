//! A way in for many events at once, and a way out for a whole window.

use std::hash::Hash;
use std::ops::Range;

use super::assigner::{Window, WindowAssigner};
use super::manager::{Held, Pending, WindowManager};
use super::results::Accumulator;

/// The keys and values of some events, for [`WindowManager::insert_batch`].
pub trait Batch<T, K> {
    /// Whether the event at `index` goes into its windows. If not, it only moves the watermark.
    fn counts(&self, _index: usize) -> bool {
        true
    }

    /// The key of the event at `index`, or something cheaper that has the same hash.
    fn key(&self, index: usize) -> impl Hash + PartialEq<K> + Into<K>;

    /// Adds some events to their accumulators. Those of one accumulator come in their order.
    fn update(&mut self, picks: &[Pick], accumulators: &mut [T]);
}

/// Which accumulator an event of a [`Batch`] goes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pick {
    /// The index of the event in its batch.
    pub event: u32,
    /// The index of its accumulator.
    pub accumulator: u32,
}

/// A closed window with all its keys, in no order.
#[derive(Clone, Debug)]
pub struct ClosedWindow<T, K> {
    /// Its bounds.
    pub window: Window,
    /// Its keys.
    pub keys: Vec<K>,
    /// The accumulator of each key.
    pub values: Vec<T>,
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
    /// # use std::hash::Hash;
    /// struct Letters(&'static [u8]);
    ///
    /// impl Batch<Vec<u8>, ()> for Letters {
    ///     fn key(&self, _: usize) -> impl Hash + PartialEq<()> + Into<()> {}
    ///
    ///     fn update(&mut self, picks: &[Pick], lists: &mut [Vec<u8>]) {
    ///         for pick in picks {
    ///             lists[pick.accumulator as usize].push(self.0[pick.event as usize]);
    ///         }
    ///     }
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
        let room = self.max_open.saturating_sub(self.held.len());
        let times = &times[..times.len().min(room).min(u32::MAX as usize)];
        let (mut count, mut newest) = (0, i64::MIN);
        for &time in times.iter().take_while(|time| plain.contains(time)) {
            (count, newest) = (count + 1, newest.max(time));
        }
        let (rules, watermark) = (&self.rules, self.watermark);
        match &mut self.held {
            Held::ByWindow(windows) => windows.add_batch(rules, &times[..count], batch),
            Held::ByKey(keys) => {
                for (index, time) in times[..count].iter().enumerate() {
                    if batch.counts(index) {
                        let id = keys.id_of(&batch.key(index).into(), rules);
                        let pick = Pick {
                            event: index as u32,
                            accumulator: 0,
                        };
                        let update =
                            |value: &mut T| batch.update(&[pick], std::slice::from_mut(value));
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

    /// Says that up to 32 events with these keys are about to be given to [`insert`](Self::insert).
    /// It changes nothing, but with many keys it makes that faster.
    pub fn expect_keys(&self, keys: impl Iterator<Item = impl Hash>) {
        if let Held::ByKey(held) = &self.held {
            held.warm(keys);
        }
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
    /// of one tumbling window and there are at least so many. They are not sorted by key, so you can
    /// leave that to another thread.
    pub fn take_closed_window(&mut self, least: usize) -> Option<ClosedWindow<T, K>> {
        let until = match self.pending.filter(|_| self.results.is_empty())? {
            Pending::Until(time) => time,
            Pending::Flush => i64::MAX,
        };
        match &mut self.held {
            Held::ByWindow(windows) => windows.close_whole(until, least),
            Held::ByKey(_) => None,
        }
    }
}
