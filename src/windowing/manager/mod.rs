//! The engine: events in, closed windows out. This file has the way in, `closing` the way out.

mod closing;
mod events;
mod lanes;
mod limit;
mod snapshot;
mod watermarks;

use std::hash::Hash;

use super::assigner::{Assignment, TumblingWindowAssigner, Window, WindowAssigner};
use super::error::Error;
use super::inputs::Inputs;
use super::lane::{Results, Rules};
use super::results::{Accumulator, Placement};
use super::watermark::{Watermark, WatermarkGenerator};
use closing::Pending;
use lanes::{LaneId, Lanes, Lookup};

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

/// Puts events into windows, and closes each window when the watermark reaches its end.
///
/// [`new`](Self::new) makes a manager that keeps every event. [`keyed`](Self::keyed) makes one
/// that keeps an [`Accumulator`] `T` for each window and key `K`.
#[derive(Clone, Debug)]
pub struct WindowManager<T, K = (), A = TumblingWindowAssigner> {
    rules: Rules<A>,
    /// The generator that a new key starts with.
    pattern: WatermarkGenerator,
    inputs: Inputs,
    per_key: bool,
    /// The watermark of all keys. With `per_key`, the least that any key has.
    watermark: Watermark,
    lanes: Lanes<T, K>,
    /// The pieces in all lanes.
    held: usize,
    /// Whether a piece may be part of several windows.
    may_overlap: bool,
    max_open: usize,
    pending: Pending,
    /// The timer that is being worked off, and its remaining lanes.
    closing: (i64, Vec<LaneId>),
    results: Results<T, K>,
    /// Filled by `add_event` only.
    late: T,
}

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
        Self {
            rules: Rules {
                assigner,
                update_for: 0,
            },
            inputs: Inputs::new(vec![generator.clone()]),
            per_key: false,
            watermark: generator.current_watermark(),
            pattern: generator,
            lanes: Lanes::new(),
            held: 0,
            may_overlap: false,
            max_open: usize::MAX,
            pending: Pending::Nothing,
            closing: (0, Vec::new()),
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
        self
    }

    /// Gives each key its own watermark, which closes only that key's windows. A key is then
    /// remembered for ever.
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
        self.per_key = true;
        self
    }

    fn is_new(&self) -> bool {
        self.lanes.in_use() == 0 && self.watermark == self.pattern.current_watermark()
    }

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
        let windows = self.rules.assigner.assign(time.min(i64::MAX - 1));
        self.settle();
        let lookup = self.lanes.look_up(key);
        // The usual event goes into a slice that is there already, and changes nothing else.
        if let (Origin::Input(input), Some(id)) = (origin, lookup.id)
            && !self.per_key
            && !self.watermark.closes(windows.oldest.end)
            && let Some(slice) = self.lanes.all[id].open_slice(&self.rules, windows)
        {
            update(slice);
            let placement = Placement::on_time(windows.newest, self.watermark);
            self.move_watermark(None, time, input);
            return Ok(placement);
        }
        // Taken apart and put together again, the usual placement above can stay in registers.
        let Placement {
            arrival,
            partly_late,
            window,
            watermark,
        } = self.place(key, lookup, time, windows, origin, update)?;
        Ok(Placement {
            arrival,
            partly_late,
            window,
            watermark,
        })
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
        let (lookup, origin) = (self.lanes.look_up(key), Origin::Caller(self.watermark));
        self.place(key, lookup, window.start, windows, origin, update)
    }

    /// Lets an event move the watermark without putting it into a window. Returns the watermark
    /// from before the event. Fails and panics as [`insert`](Self::insert) does.
    pub fn observe(&mut self, key: &K, time: i64, input: usize) -> Result<Watermark, Error> {
        self.settle();
        self.check_room_for_key(key)?;
        let lane = self
            .per_key
            .then(|| self.lane_of(key, self.lanes.look_up(key)));
        let before = lane.map_or(self.watermark, |id| {
            self.lanes.all[id].watermark(self.watermark)
        });
        self.move_watermark(lane, time, input);
        Ok(before)
    }

    #[inline(never)]
    fn place(
        &mut self,
        key: &K,
        mut lookup: Lookup,
        time: i64,
        windows: Assignment,
        origin: Origin,
        update: impl FnOnce(&mut T),
    ) -> Result<Placement, Error> {
        self.check_room(key, time, windows, origin)?;
        if let Origin::Caller(watermark) = origin {
            self.raise(watermark);
            self.settle();
            lookup = self.lanes.look_up(key);
        }

        self.may_overlap |= windows.oldest != windows.newest;
        let id = self.lane_of(key, lookup);
        let lane = &mut self.lanes.all[id];
        let (watermark, held) = (lane.watermark(self.watermark), lane.held());
        let placement = lane.add(&self.rules, windows, watermark, update, &mut self.results);
        self.held = self.held + lane.held() - held;
        let due = lane.due(&self.rules);
        self.lanes.schedule(id, due);

        match (origin, &mut self.lanes.all[id].generator) {
            (Origin::Input(input), _) => {
                self.move_watermark(self.per_key.then_some(id), time, input)
            }
            (Origin::Caller(_), Some(own)) => own.vet(time),
            (Origin::Caller(_), None) => self.inputs.vet(time),
        }
        Ok(placement)
    }

    #[inline(always)]
    fn lane_of(&mut self, key: &K, lookup: Lookup) -> LaneId {
        let id = self.lanes.or_add(key, lookup);
        if self.per_key {
            let pattern = &self.pattern;
            let own = self.lanes.all[id]
                .generator
                .get_or_insert_with(|| pattern.clone().into());
            own.max_delay = pattern.max_delay;
        }
        id
    }

    /// Observes an event for its input, and for its key's lane if keys have their own watermarks.
    #[inline(always)]
    fn move_watermark(&mut self, lane: Option<LaneId>, time: i64, input: usize) {
        let moved = self.inputs.observe(input, time);
        match lane {
            Some(id) => self.move_key(id, |generator| generator.on_event(time)),
            None if moved => self.raise(self.inputs.watermark()),
            None => {}
        }
    }
}
