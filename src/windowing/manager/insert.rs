//! The way in: an event is judged against the watermark and added to its pane.

use std::borrow::Borrow;
use std::hash::Hash;

use super::state::{Origin, WindowManager};
use super::timers::KeyId;
use crate::windowing::assigner::{Assignment, Window, WindowAssigner};
use crate::windowing::error::Error;
use crate::windowing::results::{Accumulator, Placement};
use crate::windowing::watermark::Watermark;

impl<T: Accumulator, K: Clone + Ord + Hash, A: WindowAssigner> WindowManager<T, K, A> {
    /// Judges an event and, unless it is late, calls `update` with the one accumulator that it
    /// belongs in. That costs the same however many keys and overlapping windows there are. Beyond
    /// that it builds the results of the windows that it updates, and of any not yet drained.
    ///
    /// No window can end after `i64::MAX`, so that time counts as the one before it, and sliding
    /// windows that would end later are given out as one.
    ///
    /// An error means that a [limit](Self::set_max_open) is reached; then nothing has changed.
    ///
    /// # Panics
    ///
    /// If `origin` is an input that does not exist.
    #[inline(always)]
    pub fn insert(
        &mut self,
        key: &K,
        time: i64,
        origin: Origin,
        update: impl FnOnce(&mut T),
    ) -> Result<Placement, Error> {
        self.insert_borrowed(key, time, origin, update)
    }

    /// As [`insert`](Self::insert) for an event of the first input, whose key may be borrowed, as a
    /// `&str` is for a `String`. The key is copied only if it is new in its window.
    ///
    /// ```
    /// # use highwater::{accumulators::Count, *};
    /// let minutes = TumblingWindowAssigner::new(60)?;
    /// let mut hits = WindowManager::<Count, String>::keyed(minutes, WatermarkGenerator::new(0));
    /// for (page, time) in [("/a", 1), ("/a", 2), ("/b", 60)] {
    ///     hits.add_keyed(page, time, Count::add)?;
    /// }
    /// let row = hits.drain_closed().next().unwrap();
    /// assert_eq!((row.key.as_str(), row.value), ("/a", Count(2)));
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn add_keyed<Q>(
        &mut self,
        key: &Q,
        time: i64,
        update: impl FnOnce(&mut T),
    ) -> Result<Placement, Error>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.insert_borrowed(key, time, Origin::Input(0), update)
    }

    #[inline(always)]
    fn insert_borrowed<Q>(
        &mut self,
        key: &Q,
        time: i64,
        origin: Origin,
        update: impl FnOnce(&mut T),
    ) -> Result<Placement, Error>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.settle();
        // The usual event is on time, finds room, and changes only its accumulator.
        if let Origin::Input(input) = origin
            && let Some((window, value)) = self.usual_accumulator(key, time)
        {
            update(value);
            let placement = Placement::on_time(window, self.watermark);
            self.move_watermark(None, time, input);
            return Ok(placement.at(time));
        }
        let windows = self.assign(time);
        Ok(self.place(key, time, windows, origin, update)?.at(time))
    }

    /// The newest window of an event and its accumulator, unless more than an update is needed.
    #[inline(always)]
    fn usual_accumulator<Q>(&mut self, key: &Q, time: i64) -> Option<(Window, &mut T)>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        if self.tables.is_none() && !self.per_key && !self.rules.assigner.merges() {
            let windows =
                Some(self.assign(time)).filter(|it| !self.watermark.closes(it.oldest.end))?;
            let id = self.keys.id_of(key)?;
            return Some((windows.newest, self.keys.all[id].open_slice(windows)?));
        }
        let tables = self.tables.as_mut().filter(|_| self.held < self.max_open)?;
        let (window, (value, is_new)) = tables.entry_at(time, key)?;
        self.held += usize::from(is_new);
        Some((window, value))
    }

    #[inline(always)]
    fn assign(&self, time: i64) -> Assignment {
        self.rules.assigner.assign(time.min(i64::MAX - 1))
    }

    /// As [`insert`](Self::insert), for events that have been gathered elsewhere: those of a
    /// session, or of any stretch within one tumbling window or [slice](Assignment::slice_start).
    /// The watermark does not move.
    ///
    /// ```
    /// # use highwater::*;
    /// let mut manager = WindowManager::new(SlidingWindowAssigner::new(10, 5)?, WatermarkGenerator::new(0));
    /// let mut add = |start, end| manager.insert_window(&(), Window { start, end }, |all| all.extend([6, 7]));
    /// assert!(add(5, 10).is_ok());
    /// assert_eq!(add(5, 11), Err(Error::WindowDoesNotFit));
    /// assert_eq!(add(5, 5), Err(Error::WindowDoesNotFit));
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn insert_window(
        &mut self,
        key: &K,
        window: Window,
        update: impl FnOnce(&mut T),
    ) -> Result<Placement, Error> {
        let assigner = &self.rules.assigner;
        let windows = match assigner.assign(window.start) {
            _ if window.start >= window.end => return Err(Error::WindowDoesNotFit),
            _ if assigner.merges() => window.into(),
            first if first == assigner.assign(window.end - 1) => first,
            _ => return Err(Error::WindowDoesNotFit),
        };
        self.settle();
        self.place(
            key,
            window.start,
            windows,
            Origin::Caller(self.watermark),
            update,
        )
        .map(|placed| placed.at(window.start))
    }

    /// The accumulators that an event of `key` at `time` would join: that of its tumbling window or
    /// slice, or those of the sessions that it touches.
    ///
    /// ```
    /// # use highwater::*;
    /// let mut manager = WindowManager::new(SessionWindowAssigner::new(5)?, WatermarkGenerator::unbounded());
    /// manager.add_event(0, 'a');
    /// manager.add_event(10, 'b');
    /// assert!(manager.peek(&(), 4).eq([&['a']]));
    /// assert_eq!(manager.peek(&(), 5).count(), 2);
    /// assert_eq!(manager.peek(&(), 16).count(), 0);
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn peek(&mut self, key: &K, time: i64) -> impl Iterator<Item = &T> {
        self.settle();
        self.held_for(key, self.assign(time))
    }

    pub(super) fn held_for<Q>(
        &self,
        key: &Q,
        windows: Assignment,
    ) -> impl Iterator<Item = &T> + use<'_, T, K, A, Q>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let in_table = self
            .tables
            .as_ref()
            .and_then(|tables| tables.get(windows.newest, key));
        let state = self.keys.get(key).into_iter();
        state
            .flat_map(move |state| state.panes_for(&self.rules, windows))
            .chain(in_table)
    }

    /// Lets an event move the watermark without putting it into a window. Returns the watermark
    /// from before the event. Fails and panics as [`insert`](Self::insert) does.
    #[inline(always)]
    pub fn observe(&mut self, key: &K, time: i64, input: usize) -> Result<Watermark, Error> {
        self.settle();
        self.check_room_for_key(key)?;
        let own = self.per_key.then(|| self.id_of(key));
        let before = own.map_or(self.watermark, |id| {
            self.keys.all[id].watermark(self.watermark)
        });
        self.move_watermark(own, time, input);
        Ok(before)
    }

    /// Judges an event by the watermark alone, as if there were no windows: it is late if it is
    /// behind. An event of an input then moves the watermark. A caller's watermark counts for this
    /// event only. Fails and panics as [`insert`](Self::insert) does.
    ///
    /// ```
    /// # use highwater::*;
    /// let mut manager = WindowManager::<Vec<()>>::new(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(0));
    /// let mut judge = |time| manager.judge(&(), time, Origin::Input(0)).unwrap().arrival;
    /// assert_eq!([judge(5), judge(5), judge(4)], [Arrival::OnTime, Arrival::OnTime, Arrival::Late]);
    /// # Ok::<(), highwater::Error>(())
    /// ```
    #[inline(always)]
    pub fn judge(&mut self, key: &K, time: i64, origin: Origin) -> Result<Placement, Error> {
        let watermark = match origin {
            Origin::Input(input) => self.observe(key, time, input)?,
            Origin::Caller(given) => given,
        };
        let place = if watermark.is_ahead_of(time) {
            Placement::late
        } else {
            Placement::on_time
        };
        Ok(place(self.assign(time).newest, watermark).at(time))
    }

    /// The general case of `insert`, kept out of line so that the fast path stays small.
    #[inline(never)]
    fn place<Q>(
        &mut self,
        key: &Q,
        time: i64,
        windows: Assignment,
        origin: Origin,
        update: impl FnOnce(&mut T),
    ) -> Result<Placement, Error>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.check_room(key, time, windows, origin)?;
        if let Origin::Caller(watermark) = origin {
            self.raise(watermark);
            self.settle();
        }
        if let Some(tables) = &mut self.tables {
            let mut placement = Placement::late(windows.newest, self.watermark);
            if !self.watermark.closes(windows.newest.end) {
                let (value, is_new) = tables.entry(windows.newest, key);
                update(value);
                self.held += usize::from(is_new);
                placement = Placement::on_time(windows.newest, self.watermark);
            }
            match origin {
                Origin::Input(input) => self.move_watermark(None, time, input),
                Origin::Caller(_) => self.inputs.vet(time),
            }
            return Ok(placement);
        }

        self.may_overlap |= windows.oldest != windows.newest;
        let id = self.id_of(key);
        let state = &mut self.keys.all[id];
        let (watermark, held) = (state.watermark(self.watermark), state.held());
        let placement = state.add(&self.rules, windows, watermark, update, &mut self.results);
        self.held = self.held + state.held() - held;
        let due = state.due(&self.rules);
        self.keys.schedule(id, due);

        match (origin, &mut self.keys.all[id].generator) {
            (Origin::Input(input), _) => {
                self.move_watermark(self.per_key.then_some(id), time, input)
            }
            (Origin::Caller(_), Some(own)) => own.vet(time),
            (Origin::Caller(_), None) => self.inputs.vet(time),
        }
        Ok(placement)
    }

    /// Finds or adds the state of `key`, with an up-to-date generator if keys have their own.
    #[inline(always)]
    fn id_of<Q>(&mut self, key: &Q) -> KeyId
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let id = self.keys.or_add(key);
        if self.per_key {
            let pattern = &self.pattern;
            let own = self.keys.all[id]
                .generator
                .get_or_insert_with(|| pattern.clone().into());
            own.max_delay = pattern.max_delay;
        }
        id
    }

    /// Lets an event move the watermark of its input, and that of its key if `own` names one.
    #[inline(always)]
    fn move_watermark(&mut self, own: Option<KeyId>, time: i64, input: usize) {
        let moved = self.inputs.observe(input, time);
        match own {
            Some(id) => self.move_key(id, |generator| generator.on_event(time)),
            None if moved => self.raise(self.inputs.watermark()),
            None => {}
        }
    }
}
