//! The manager's fields, and how it is set up.

use std::hash::Hash;

use super::key_table::KeyTable;
use super::timers::KeyId;
use super::window_tables::WindowTables;
use crate::windowing::assigner::{TumblingWindowAssigner, WindowAssigner};
use crate::windowing::inputs::Inputs;
use crate::windowing::key_state::{Results, Rules};
use crate::windowing::results::Accumulator;
use crate::windowing::watermark::{Watermark, WatermarkGenerator};

/// Windows that count as closed but have not been turned into results yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pending {
    Nothing,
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

/// Puts events into windows, and closes each window when the watermark reaches its end.
///
/// [`new`](Self::new) makes a manager that keeps every event. [`keyed`](Self::keyed) makes one
/// that keeps an [`Accumulator`] `T` for each window and key `K`.
#[derive(Clone, Debug)]
pub struct WindowManager<T, K = (), A = TumblingWindowAssigner> {
    pub(super) rules: Rules<A>,
    /// The generator that a new key starts with.
    pub(super) pattern: WatermarkGenerator,
    pub(super) inputs: Inputs,
    pub(super) per_key: bool,
    /// The watermark of all keys. With `per_key`, the least that any key has.
    pub(super) watermark: Watermark,
    /// Windows are held by key, unless they tumble and close once for all keys. Then they are held
    /// in `tables`.
    pub(super) keys: KeyTable<T, K>,
    pub(super) tables: Option<WindowTables<T, K>>,
    /// The number of panes, over all keys.
    pub(super) held: usize,
    /// Whether a pane may be part of several windows.
    pub(super) may_overlap: bool,
    pub(super) max_open: usize,
    pub(super) pending: Pending,
    /// The time of the timer that is firing, and the keys whose windows it has yet to close.
    pub(super) closing: (i64, Vec<KeyId>),
    pub(super) results: Results<T, K>,
    /// The events that `add_event` found late. Only a manager that keeps its events uses this.
    pub(super) late: T,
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
            keys: KeyTable::new(assigner.merges()),
            tables: assigner.tumbles().then(WindowTables::new),
            rules: Rules {
                assigner,
                update_for: 0,
            },
            inputs: Inputs::new(vec![generator.clone()]),
            per_key: false,
            watermark: generator.current_watermark(),
            pattern: generator,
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
        self.tables =
            (ticks == 0 && !self.per_key && self.rules.assigner.tumbles()).then(WindowTables::new);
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
        (self.per_key, self.tables) = (true, None);
        self
    }

    fn is_new(&self) -> bool {
        self.keys.in_use() + self.held == 0 && self.watermark == self.pattern.current_watermark()
    }
}
