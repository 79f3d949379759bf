//! The limit on what a manager holds.

use std::borrow::Borrow;
use std::hash::Hash;

use super::state::{Origin, WindowManager};
use crate::windowing::assigner::{Assignment, WindowAssigner};
use crate::windowing::error::Error;
use crate::windowing::jump::CONFIRMATIONS;
use crate::windowing::key_state::KeyState;
use crate::windowing::results::Accumulator;
use crate::windowing::watermark::{Watermark, WatermarkGenerator};

impl<T: Accumulator, K: Clone + Ord + Hash, A: WindowAssigner> WindowManager<T, K, A> {
    /// Limits the accumulators held (one for each key and tumbling window, slice or session), and
    /// likewise the keys that have their own watermark. There is no limit at first.
    ///
    /// An event that makes room by moving the watermark is taken, so a full manager does not jam.
    /// While a jump guard waits to confirm a gap, up to ten more are held for that.
    ///
    /// ```
    /// # use highwater::*;
    /// let mut manager = WindowManager::keyed(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(0));
    /// manager.set_max_open(1);
    /// let mut add = |key, time| manager.insert(&key, time, Origin::Input(0), |_: &mut Vec<()>| ());
    /// assert!(add("a", 1).is_ok());
    /// assert_eq!(add("b", 9), Err(Error::TooManyWindows));
    /// assert!(add("b", 10).is_ok());
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn set_max_open(&mut self, limit: usize) {
        self.max_open = limit;
    }

    pub(super) fn check_room_for_key<Q>(&self, key: &Q) -> Result<(), Error>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let full = self.per_key && self.keys.in_use() >= self.max_open;
        if full && self.keys.get(key).is_none() {
            Err(Error::TooManyKeys)
        } else {
            Ok(())
        }
    }

    pub(super) fn check_room<Q>(
        &self,
        key: &Q,
        time: i64,
        windows: Assignment,
        origin: Origin,
    ) -> Result<(), Error>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.check_room_for_key(key)?;
        let full = self.held >= self.max_open;
        if full && self.would_grow(key, time, windows, origin) {
            return Err(Error::TooManyWindows);
        }
        Ok(())
    }

    /// Whether an event would add a pane without letting another expire.
    #[cold]
    fn would_grow<Q>(&self, key: &Q, time: i64, windows: Assignment, origin: Origin) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let state = self.keys.get(key);
        let mut before = state.map_or(self.watermark, |it| it.watermark(self.watermark));
        if let Origin::Caller(given) = origin {
            before = before.max(given);
        }
        if self.rules.is_expired(windows.newest.end, before)
            || self.held_for(key, windows).next().is_some()
        {
            return false;
        }

        let frees = |state: &KeyState<T, K>, watermark: Watermark| {
            state
                .next_expiry(&self.rules)
                .is_some_and(|expiry| watermark.closes(expiry))
        };
        // A jump guard must see several events to confirm a gap. If all were refused for lack of
        // room, the watermark would never move again.
        let repeats = if self.held - self.max_open < CONFIRMATIONS {
            CONFIRMATIONS
        } else {
            1
        };
        let observe = |generator: &mut WatermarkGenerator| {
            (0..repeats).for_each(|_| generator.on_event(time))
        };
        let after = match origin {
            Origin::Caller(given) => given,
            Origin::Input(_) if self.per_key => {
                let Some(state) = state else { return true };
                let Some(mut own) = state.generator.clone() else {
                    return true;
                };
                own.max_delay = self.pattern.max_delay;
                observe(&mut own);
                return !frees(state, own.current_watermark());
            }
            Origin::Input(input) => {
                let mut inputs = self.inputs.clone();
                inputs.change(input, observe);
                inputs.watermark()
            }
        };
        match &self.tables {
            Some(tables) => tables.oldest_end().is_none_or(|end| !after.closes(end)),
            None => after.time().is_none_or(|until| {
                !self
                    .keys
                    .timers
                    .any_due(until, |id| frees(&self.keys.all[id], after))
            }),
        }
    }
}
