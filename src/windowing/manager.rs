//! The engine: events in, closed windows out.

use std::borrow::Borrow;
use std::hash::Hash;

use super::assigner::{Assignment, TumblingWindowAssigner, Window, WindowAssigner};
use super::by_key::ByKey;
use super::by_window::ByWindow;
use super::inputs::{InputState, Inputs};
use super::key_index::AsKey;
use super::key_state::{KeyState, Results, Rules};
use super::results::{Accumulator, Arrival, Error, Placement, WindowResult};
use super::watermark::{CONFIRMATIONS, Horizon, Watermark, WatermarkGenerator};

/// Puts events into windows, and closes each window when the watermark reaches its end.
///
/// [`new`](Self::new) makes a manager that keeps every event. [`keyed`](Self::keyed) makes one
/// that keeps an [`Accumulator`] `T` for each window and key `K`.
#[derive(Clone, Debug)]
pub struct WindowManager<T, K = (), A = TumblingWindowAssigner> {
    pub(super) rules: Rules<A>,
    pub(super) inputs: Inputs,
    /// The watermark of all keys. If each has its own, the least that any can have.
    pub(super) watermark: Watermark,
    pub(super) held: Held<T, K>,
    pub(super) max_open: usize,
    /// Windows that count as closed, but have not been turned into results yet. That is done when
    /// they are asked for, so a flush of millions never has them all in memory.
    pub(super) pending: Option<Pending>,
    pub(super) results: Results<T, K>,
    /// The events that `add_event` found late. Only a manager that keeps its events uses this.
    pub(super) late: T,
}

/// The two ways of holding windows. They give the same results and the same snapshots.
#[derive(Clone, Debug)]
pub(super) enum Held<T, K> {
    /// For windows that tumble, and close once for all keys. With many keys, it is much faster.
    ByWindow(ByWindow<T, K>),
    ByKey(ByKey<T, K>),
}

impl<T: Accumulator, K: Clone + Ord + Hash> Held<T, K> {
    pub fn of(states: Vec<KeyState<T, K>>, rules: &Rules<impl WindowAssigner>) -> Self {
        if rules.assigner.tumbles() && rules.update_for == 0 && !rules.per_key {
            Self::ByWindow(ByWindow::of(states, &rules.assigner))
        } else {
            Self::ByKey(ByKey::of(states, rules))
        }
    }

    /// The number of accumulators.
    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::ByWindow(windows) => windows.len,
            Self::ByKey(keys) => keys.len,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pending {
    Until(i64),
    Flush,
}

/// Where an event comes from, and so what it does to the watermark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The input with this number; 0 unless there are [several](WindowManager::set_inputs). The
    /// event is judged against the watermark, and then moves it.
    Input(usize),
    /// A caller who owns the watermark. It is raised to this one, and then the event is judged.
    Caller(Watermark),
}

/// Setting up.
impl<T: Accumulator, K: Clone + Ord + Hash, A: WindowAssigner> WindowManager<T, K, A> {
    /// A manager with keys and an accumulator of your own. Add events with
    /// [`insert`](Self::insert).
    ///
    /// ```
    /// use highwater::{Accumulator, Origin, SlidingWindowAssigner, WatermarkGenerator, WindowManager};
    ///
    /// #[derive(Clone, Default)]
    /// struct Sum(u64);
    ///
    /// impl Accumulator for Sum {
    ///     fn merge(&mut self, later: &Self) {
    ///         self.0 += later.0;
    ///     }
    /// }
    ///
    /// let windows = SlidingWindowAssigner::new(10, 5)?;
    /// let mut manager = WindowManager::keyed(windows, WatermarkGenerator::new(0));
    /// for (page, time, bytes) in [("/b", 1, 10), ("/a", 2, 20), ("/a", 7, 30), ("/a", 10, 40)] {
    ///     manager.insert(&page, time, Origin::Input(0), |sum: &mut Sum| sum.0 += bytes)?;
    /// }
    /// let rows = manager.drain_closed().map(|row| (row.window.end, row.key, row.value.0));
    /// assert!(rows.eq([(5, "/a", 20), (5, "/b", 10), (10, "/a", 50), (10, "/b", 10)]));
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn keyed(assigner: A, generator: WatermarkGenerator) -> Self {
        let rules = Rules {
            assigner,
            update_for: 0,
            per_key: false,
            generator: generator.clone(),
            horizon: None,
        };
        Self {
            held: Held::of(Vec::new(), &rules),
            rules,
            watermark: generator.current_watermark(),
            inputs: Inputs::new(vec![generator]),
            max_open: usize::MAX,
            pending: None,
            results: Results::new(),
            late: T::default(),
        }
    }

    /// Lets a closed window take events until the watermark is `ticks` past its end. Each such
    /// event gives the whole window out again, with the next revision. Flink calls this allowed
    /// lateness.
    ///
    /// ```
    /// # use highwater::{Arrival, TumblingWindowAssigner, WatermarkGenerator, WindowManager};
    /// let windows = TumblingWindowAssigner::new(10)?;
    /// let mut manager = WindowManager::new(windows, WatermarkGenerator::new(0)).with_update_for(5);
    /// for time in [1, 14, 2, 15] {
    ///     manager.add_event(time, time);
    /// }
    /// assert_eq!(manager.add_event(3, 3), Arrival::Late);
    /// let rows = manager.drain_closed().map(|row| (row.revision, row.value));
    /// assert!(rows.eq([(0, vec![1]), (1, vec![1, 2])]));
    /// # Ok::<(), highwater::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the manager holds events, or its watermark has moved.
    #[must_use]
    pub fn with_update_for(mut self, ticks: u64) -> Self {
        assert!(self.is_new(), "updates are set up before the first event");
        self.rules.update_for = ticks;
        self.held = Held::of(Vec::new(), &self.rules);
        self
    }

    /// Gives each key its own watermark, which closes only that key's windows. A key is then
    /// remembered for ever. Each key starts with a copy of the manager's generator; those given to
    /// [`set_inputs`](Self::set_inputs) have no effect on it.
    ///
    /// # Panics
    ///
    /// If the manager holds events, or its watermark has moved.
    #[must_use]
    pub fn with_watermark_per_key(mut self) -> Self {
        assert!(
            self.is_new(),
            "watermarks are set up before the first event"
        );
        self.rules.per_key = true;
        self.held = Held::of(Vec::new(), &self.rules);
        self
    }

    fn is_new(&self) -> bool {
        self.held.len() + self.own_watermarks().map_or(0, ByKey::count_keys) == 0
            && self.watermark == self.rules.generator.current_watermark()
    }

    /// The keys, if each has a watermark of its own.
    #[inline(always)]
    fn own_watermarks(&self) -> Option<&ByKey<T, K>> {
        match &self.held {
            Held::ByKey(keys) if self.rules.per_key => Some(keys),
            _ => None,
        }
    }
}

/// The way in.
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
        self.place(key, time, None, origin, update)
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
        self.place(key, time, None, Origin::Input(0), update)
    }

    /// The rule: an event is judged against the watermark from before it, and only then moves it.
    /// `session` stands in for the event's own window.
    #[inline(always)]
    fn place(
        &mut self,
        key: &(impl AsKey<K> + ?Sized),
        time: i64,
        session: Option<Window>,
        origin: Origin,
        update: impl FnOnce(&mut T),
    ) -> Result<Placement, Error> {
        self.settle();
        self.check_room_for_key(key)?;
        if self.held.len() >= self.max_open && self.would_grow(key, time, session, origin) {
            return Err(Error::TooManyWindows);
        }
        if let Origin::Caller(watermark) = origin {
            self.raise(watermark);
            self.settle();
        }
        let (rules, watermark, results) = (&self.rules, self.watermark, &mut self.results);
        let placement = match &mut self.held {
            Held::ByWindow(windows) => windows.add(rules, key, time, watermark, update).at(time),
            Held::ByKey(keys) => {
                let windows = rules.windows_of(time, session);
                let id = keys.id_of(key, rules);
                let placement = keys.add(rules, id, windows, watermark, update, results);
                if rules.per_key {
                    keys.move_key(rules, id, watermark, results, |own| match origin {
                        Origin::Input(_) => own.on_event_within(time, rules.horizon),
                        Origin::Caller(_) => own.vet(time),
                    });
                }
                placement.at(time)
            }
        };
        match origin {
            Origin::Input(input) => self.move_input(input, time),
            Origin::Caller(_) if self.rules.per_key => {}
            Origin::Caller(_) => self.inputs.vet(time),
        }
        Ok(placement)
    }

    #[inline(always)]
    pub(super) fn move_input(&mut self, input: usize, time: i64) {
        if self.inputs.observe(input, time, self.rules.horizon) && !self.rules.per_key {
            self.raise(self.inputs.watermark());
        }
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
        let session = assigner.merges().then_some(window);
        let is_slice = || assigner.assign(window.start) == assigner.assign(window.end - 1);
        if window.start >= window.end || (session.is_none() && !is_slice()) {
            return Err(Error::WindowDoesNotFit);
        }
        let origin = Origin::Caller(self.watermark);
        self.place(key, window.start, session, origin, update)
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
        self.held_for(key, self.rules.assign(time))
    }

    fn held_for<Q: AsKey<K> + ?Sized>(
        &self,
        key: &Q,
        windows: Assignment,
    ) -> impl Iterator<Item = &T> + use<'_, T, K, A, Q> {
        let (in_table, state) = match &self.held {
            Held::ByWindow(all) => (all.get(windows.newest, key), None),
            Held::ByKey(keys) => (None, keys.get(key)),
        };
        let panes = state.map(|state| state.panes_for(&self.rules, windows));
        panes.into_iter().flatten().chain(in_table)
    }

    /// Lets an event move the watermark without putting it into a window. Returns the watermark
    /// from before the event. Fails and panics as [`insert`](Self::insert) does.
    #[inline(always)]
    pub fn observe(&mut self, key: &K, time: i64, input: usize) -> Result<Watermark, Error> {
        self.settle();
        self.check_room_for_key(key)?;
        let (rules, mut before) = (&self.rules, self.watermark);
        if let Held::ByKey(keys) = &mut self.held
            && rules.per_key
        {
            let id = keys.id_of(key, rules);
            before = keys.states[id].watermark(before);
            let results = &mut self.results;
            keys.move_key(rules, id, self.watermark, results, |own| {
                own.on_event_within(time, rules.horizon)
            });
        }
        self.move_input(input, time);
        Ok(before)
    }

    /// Judges an event by the watermark alone, as if there were no windows: it is [`Arrival::Late`]
    /// if it is behind, even where [`insert`](Self::insert) would have found it an open window. An
    /// event of an input then moves the watermark, which may close windows. A caller's watermark
    /// counts for this event only. Fails and panics as [`insert`](Self::insert) does.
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
        Ok(place(self.rules.assign(time).newest, watermark).at(time))
    }
}

/// The manager without keys, whose windows keep their events.
impl<E: Clone, A: WindowAssigner> WindowManager<Vec<E>, (), A> {
    /// A manager whose windows keep their events.
    pub fn new(assigner: A, generator: WatermarkGenerator) -> Self {
        Self::keyed(assigner, generator)
    }

    /// Judges an event against the watermark, keeps it in its window or among the late events,
    /// and then lets it move the watermark. No [limit](Self::set_max_open) applies.
    ///
    /// ```
    /// # use highwater::{Arrival, TumblingWindowAssigner, WatermarkGenerator, WindowManager};
    /// let mut manager = WindowManager::new(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(0));
    /// assert_eq!(manager.add_event(i64::MIN, "the first is never late"), Arrival::OnTime);
    /// manager.add_event(9, "moves the watermark to 9");
    /// assert_eq!(manager.add_event(1, "behind, in an open window"), Arrival::OnTime);
    /// manager.add_event(10, "closes [0, 10)");
    /// assert_eq!(manager.add_event(9, "too late"), Arrival::Late);
    /// # Ok::<(), highwater::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the manager has been left [without inputs](Self::set_inputs).
    pub fn add_event(&mut self, time: i64, event: E) -> Arrival {
        let mut event = Some(event);
        let limit = std::mem::replace(&mut self.max_open, usize::MAX);
        let placed = self.insert(&(), time, Origin::Input(0), |events| {
            events.extend(event.take())
        });
        self.max_open = limit;
        self.late.extend(event);
        placed.expect("only a limit refuses an event").arrival
    }

    /// The events that no window took, in arrival order, until they are drained.
    pub fn late_events(&self) -> &[E] {
        &self.late
    }

    /// Takes all the late events, even if you do not use the iterator up. They pile up until then.
    pub fn drain_late_events(&mut self) -> impl Iterator<Item = E> {
        self.late.drain(..)
    }
}

/// The way out.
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
            while self.results.is_empty() && self.pending.is_some() {
                self.close_next();
            }
            self.results.pop_front()
        })
    }

    /// False if [`drain_closed`](Self::drain_closed) is sure to give nothing.
    #[doc(hidden)]
    pub fn has_closed(&mut self) -> bool {
        if let (Held::ByWindow(windows), Some(Pending::Until(time))) = (&self.held, self.pending)
            && windows.has_closed(time)
        {
            return true;
        }
        while self.results.is_empty() && matches!(self.pending, Some(Pending::Until(_))) {
            self.close_next();
        }
        !self.results.is_empty() || self.pending.is_some()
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
            let trusted = match self.rules.horizon {
                None if !generator.has_guard() => return Some(i64::MAX),
                None => generator.confirm_first_events()?,
                Some(horizon) => {
                    generator.confirm_first_events();
                    generator
                        .max_timestamp_seen()
                        .map_or(horizon.time, |it| it.max(horizon.time))
                }
            };
            Some(assigner.assign(trusted).newest.end)
        };
        let newest = match &mut self.held {
            Held::ByWindow(windows) => windows.newest_end(),
            Held::ByKey(keys) => {
                for state in &mut keys.states {
                    let newest = state.newest_end();
                    if let Some(own) = &mut state.generator {
                        let end = newest.min(trusted_end(own));
                        own.raise(end.into());
                    }
                }
                keys.states.iter().filter_map(KeyState::newest_end).max()
            }
        };
        if !self.rules.per_key {
            // Without inputs, there is no guard that could distrust a window.
            let mut trusted = self.inputs().is_empty().then_some(i64::MAX);
            self.inputs
                .change_all(|generator| trusted = trusted.max(trusted_end(generator)));
            self.raise(newest.min(trusted).into());
        }
        self.pending = Some(Pending::Flush);
    }

    /// The number of windows, counted for each key, that have events and are not closed. With
    /// sliding windows or updates it costs a step for each slice, and one for each open window
    /// however many keys have it.
    pub fn count_open(&mut self) -> usize {
        self.settle();
        let (rules, assigner) = (&self.rules, &self.rules.assigner);
        let pane_is_window = rules.update_for == 0 && (assigner.tumbles() || assigner.merges());
        match &self.held {
            Held::ByKey(keys) if !pane_is_window => keys.count_open(rules),
            held => held.len(),
        }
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

    /// Does the closing that is pending. Whatever changes a window calls this first.
    #[inline(always)]
    pub(super) fn settle(&mut self) {
        while self.pending.is_some() {
            self.close_next();
        }
    }

    /// Closes the next few windows, or finds that nothing is pending any more.
    fn close_next(&mut self) {
        let (rules, watermark, results) = (&self.rules, self.watermark, &mut self.results);
        let until = match self.pending {
            Some(Pending::Until(time)) => Some(time),
            _ => None,
        };
        let has_closed = match &mut self.held {
            Held::ByWindow(windows) => windows.close_some(until.unwrap_or(i64::MAX), results),
            Held::ByKey(keys) => keys.close_some(rules, until, watermark, results),
        };
        if !has_closed && self.pending.take() == Some(Pending::Flush) {
            match &mut self.held {
                Held::ByWindow(windows) => *windows = ByWindow::new(),
                Held::ByKey(keys) => keys.end_flush(rules, watermark, results),
            }
        }
    }
}

/// Reading and moving the watermark.
impl<T: Accumulator, K: Clone + Ord + Hash, A: WindowAssigner> WindowManager<T, K, A> {
    /// The watermark. If keys have their own, the one that has been set for all of them.
    pub fn current_watermark(&self) -> Watermark {
        self.watermark
    }

    /// The watermark that the next event of `key` will be judged against.
    pub fn watermark_of(&self, key: &K) -> Watermark {
        let state = self.own_watermarks().and_then(|keys| keys.get(key));
        state.map_or(self.watermark, |state| state.watermark(self.watermark))
    }

    /// Raises the watermark of every key to `watermark`. It is never lowered.
    pub fn advance_watermark(&mut self, watermark: Watermark) {
        self.settle();
        self.raise(watermark);
    }

    /// As [`advance_watermark`](Self::advance_watermark), when nothing is pending from a flush.
    fn raise(&mut self, watermark: Watermark) {
        if watermark > self.watermark {
            self.watermark = watermark;
            self.pending = watermark.time().map(Pending::Until);
        }
    }

    /// The delay of the generator that the manager was made with, or the last one
    /// [set](Self::set_max_delay); `None` if events do not move the watermark.
    pub fn max_delay(&self) -> Option<u64> {
        self.rules.generator.max_delay
    }

    /// Changes the delay of every input and key, for the events to come.
    pub fn set_max_delay(&mut self, max_delay: u64) {
        self.rules.generator.max_delay = Some(max_delay);
        self.inputs
            .change_all(|generator| generator.max_delay = Some(max_delay));
    }

    /// Guards against events from the future. The manager has no clock, so move the horizon as time
    /// passes. It takes the place of any [jump guard](WatermarkGenerator::with_max_jump).
    pub fn set_horizon(&mut self, horizon: Horizon) {
        self.rules.horizon = Some(horizon);
    }

    /// The generator of each input.
    pub fn inputs(&self) -> &[WatermarkGenerator] {
        self.inputs.generators()
    }

    /// Replaces the inputs by active ones with these generators. The watermark follows the least
    /// of theirs, so a fast input cannot make a slow one late.
    ///
    /// With a [watermark per key](Self::with_watermark_per_key), the delays and jump guards of
    /// these generators close no window. Every key uses a copy of the generator that the manager
    /// was made with, whichever input its events come from; [`set_max_delay`](Self::set_max_delay)
    /// changes its delay.
    ///
    /// ```
    /// # use highwater::*;
    /// let generator = WatermarkGenerator::new(0);
    /// let mut manager = WindowManager::keyed(TumblingWindowAssigner::new(10)?, generator.clone());
    /// manager.set_inputs(vec![generator; 2]);
    /// manager.insert(&(), 90, Origin::Input(0), |events: &mut Vec<_>| events.push("fast"))?;
    /// manager.insert(&(), 5, Origin::Input(1), |events| events.push("slow"))?;
    /// assert_eq!(manager.current_watermark(), Watermark::At(5));
    ///
    /// manager.set_input_state(1, InputState::Finished);
    /// assert_eq!(manager.current_watermark(), Watermark::At(90));
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn set_inputs(&mut self, generators: Vec<WatermarkGenerator>) {
        self.inputs = Inputs::new(generators);
        self.follow_inputs();
    }

    /// Makes `input` a new, active input. It takes the place of the one with that number, or comes
    /// after the last. The others stay as they are.
    ///
    /// ```
    /// # use highwater::*;
    /// let mut manager = WindowManager::new(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(0));
    /// manager.add_event(5, ());
    /// manager.set_input(1, WatermarkGenerator::new(0));
    /// manager.add_event(90, ()); // The new input holds the watermark back.
    /// assert_eq!(manager.current_watermark(), Watermark::At(5));
    /// # Ok::<(), highwater::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `input` is above the number of inputs.
    pub fn set_input(&mut self, input: usize, generator: WatermarkGenerator) {
        self.inputs.set(input, generator);
        self.follow_inputs();
    }

    /// Raises the watermark of one input. It is never lowered. With a watermark per key, inputs
    /// close no windows, so use [`advance_watermark`](Self::advance_watermark) there.
    ///
    /// ```
    /// # use highwater::*;
    /// let mut manager = WindowManager::<Vec<()>>::new(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(0));
    /// manager.set_inputs(vec![WatermarkGenerator::new(0); 2]);
    /// manager.advance_input(0, Watermark::At(90));
    /// manager.advance_input(1, Watermark::At(5));
    /// assert_eq!(manager.current_watermark(), Watermark::At(5));
    /// # Ok::<(), highwater::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the input does not exist.
    pub fn advance_input(&mut self, input: usize, watermark: Watermark) {
        self.inputs
            .change(input, |generator| generator.raise(watermark));
        self.follow_inputs();
    }

    /// Says whether an input holds the watermark back. Its events do not change that.
    ///
    /// # Panics
    ///
    /// If the input does not exist.
    pub fn set_input_state(&mut self, input: usize, state: InputState) {
        self.inputs.set_state(input, state);
        self.follow_inputs();
    }

    /// Moves the newest time of every input and key on by `ticks`, although no event came. Call it
    /// while all inputs are silent, so that the last windows close when they are due.
    pub fn pass_time(&mut self, ticks: u64) {
        self.inputs
            .change_all(|generator| generator.pass_time(ticks));
        self.follow_inputs();
        let (rules, results) = (&self.rules, &mut self.results);
        if let Held::ByKey(keys) = &mut self.held
            && rules.per_key
        {
            let first_new = results.len();
            for id in 0..keys.states.len() {
                keys.move_key(rules, id, self.watermark, results, |it| it.pass_time(ticks));
            }
            results.make_contiguous()[first_new..].sort_unstable_by(|a, b| {
                (a.window.end, a.window.start, &a.key).cmp(&(b.window.end, b.window.start, &b.key))
            });
        }
    }

    fn follow_inputs(&mut self) {
        let inputs = if self.rules.per_key {
            self.watermark
        } else {
            self.inputs.watermark()
        };
        self.advance_watermark(inputs);
    }
}

/// The limit on what is held.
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

    #[inline(always)]
    fn check_room_for_key(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<(), Error> {
        match self.own_watermarks() {
            Some(keys) if keys.count_keys() >= self.max_open && keys.get(key).is_none() => {
                Err(Error::TooManyKeys)
            }
            _ => Ok(()),
        }
    }

    /// Whether an event would add a pane without letting another expire.
    #[cold]
    fn would_grow(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        time: i64,
        session: Option<Window>,
        origin: Origin,
    ) -> bool {
        let windows = self.rules.windows_of(time, session);
        let state = self.own_watermarks().and_then(|keys| keys.get(key));
        let mut before = state.map_or(self.watermark, |it| it.watermark(self.watermark));
        if let Origin::Caller(given) = origin {
            before = before.max(given);
        }
        if self.rules.is_expired(windows.newest.end, before)
            || self.held_for(key, windows).next().is_some()
        {
            return false;
        }

        // A jump guard must see several events to confirm a gap. If all were refused for lack of
        // room, the watermark would never move again.
        let repeats = if self.held.len() - self.max_open < CONFIRMATIONS {
            CONFIRMATIONS
        } else {
            1
        };
        let observe = |generator: &mut WatermarkGenerator| {
            (0..repeats).for_each(|_| generator.on_event_within(time, self.rules.horizon))
        };
        let after = match origin {
            Origin::Caller(given) => given,
            Origin::Input(_) if self.rules.per_key => {
                let own = state.and_then(|state| Some((state, state.generator.clone()?)));
                return own.is_none_or(|(state, mut own)| {
                    own.max_delay = self.max_delay();
                    observe(&mut own);
                    !state.has_expiry(&self.rules, own.current_watermark())
                });
            }
            Origin::Input(input) => {
                let mut inputs = self.inputs.clone();
                inputs.change(input, observe);
                inputs.watermark()
            }
        };
        !after.time().is_some_and(|until| match &self.held {
            Held::ByWindow(windows) => windows.oldest_end().is_some_and(|end| end <= until),
            Held::ByKey(keys) => keys.has_expiry(&self.rules, until),
        })
    }
}
