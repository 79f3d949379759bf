//! How far event time has come.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The claim that no more events before this time are expected.
///
/// ```
/// # use highwater::Watermark;
/// assert!(Watermark::NegativeInfinity < Watermark::At(i64::MIN));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Option<i64>", into = "Option<i64>")]
pub enum Watermark {
    /// Nothing is claimed yet.
    NegativeInfinity,
    /// Events before this time are behind.
    At(i64),
}

impl Watermark {
    /// The watermark's time, unless it is −∞.
    pub fn time(self) -> Option<i64> {
        match self {
            Watermark::NegativeInfinity => None,
            Watermark::At(time) => Some(time),
        }
    }

    /// Whether a window that ends at `end` is closed.
    ///
    /// ```
    /// # use highwater::Watermark;
    /// assert!(!Watermark::At(9).closes(10));
    /// assert!(Watermark::At(10).closes(10));
    /// ```
    pub fn closes(self, end: i64) -> bool {
        matches!(self, Watermark::At(watermark) if end <= watermark)
    }

    /// Whether an event at `time` is behind. An open window may take it all the same.
    ///
    /// ```
    /// # use highwater::Watermark;
    /// assert!(Watermark::At(10).is_ahead_of(9));
    /// assert!(!Watermark::At(10).is_ahead_of(10));
    /// ```
    pub fn is_ahead_of(self, time: i64) -> bool {
        matches!(self, Watermark::At(watermark) if time < watermark)
    }

    /// The watermark that is `ticks` behind this one.
    pub(crate) fn behind_by(self, ticks: u64) -> Watermark {
        self.time()
            .and_then(|time| time.checked_sub_unsigned(ticks))
            .into()
    }
}

/// Shows the time, or `-inf`.
///
/// ```
/// # use highwater::Watermark;
/// assert_eq!(format!("{} {:>3}", Watermark::NegativeInfinity, Watermark::At(7)), "-inf   7");
/// ```
impl fmt::Display for Watermark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Watermark::NegativeInfinity => f.pad("-inf"),
            Watermark::At(time) => time.fmt(f),
        }
    }
}

impl From<Option<i64>> for Watermark {
    fn from(time: Option<i64>) -> Self {
        time.map_or(Watermark::NegativeInfinity, Watermark::At)
    }
}

impl From<Watermark> for Option<i64> {
    fn from(watermark: Watermark) -> Self {
        watermark.time()
    }
}

/// Keeps a watermark a fixed delay behind the newest event.
///
/// ```
/// # use highwater::{Watermark, WatermarkGenerator};
/// let mut generator = WatermarkGenerator::new(5);
/// assert_eq!(generator.current_watermark(), Watermark::NegativeInfinity);
///
/// generator.on_event(20);
/// assert_eq!(generator.current_watermark(), Watermark::At(15));
///
/// generator.on_event(12); // An older event never lowers it.
/// assert_eq!(generator.current_watermark(), Watermark::At(15));
/// assert_eq!(generator.max_timestamp_seen(), Some(20));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatermarkGenerator {
    /// With `None`, events never move the watermark.
    pub(super) max_delay: Option<u64>,
    newest: Option<i64>,
    watermark: Watermark,
    guard: Option<Box<JumpGuard>>,
}

impl WatermarkGenerator {
    /// A watermark that trails the newest event by `max_delay` ticks.
    pub fn new(max_delay: u64) -> Self {
        Self {
            max_delay: Some(max_delay),
            ..Self::unbounded()
        }
    }

    /// A watermark that events never move: nothing is late, and windows close at a flush.
    pub fn unbounded() -> Self {
        Self {
            max_delay: None,
            newest: None,
            watermark: Watermark::NegativeInfinity,
            guard: None,
        }
    }

    /// Guards against a bad timestamp: an event more than `max_jump` ahead of the newest trusted
    /// time does not move the watermark.
    ///
    /// After ten such events in a row the gap counts as real: the earliest of them is trusted,
    /// and the other nine are observed again. The very first events need the same confirmation.
    ///
    /// ```
    /// # use highwater::{Watermark, WatermarkGenerator};
    /// let mut generator = WatermarkGenerator::new(0).with_max_jump(100);
    /// (1..=10).for_each(|time| generator.on_event(time));
    /// generator.on_event(111);
    /// assert_eq!(generator.current_watermark(), Watermark::At(10));
    /// generator.on_event(110);
    /// assert_eq!(generator.current_watermark(), Watermark::At(110));
    /// ```
    #[must_use]
    pub fn with_max_jump(mut self, max_jump: u64) -> Self {
        self.guard_with(max_jump);
        self
    }

    /// What has been observed so far stays trusted.
    pub(super) fn guard_with(&mut self, max_jump: u64) {
        let new = || {
            Box::new(JumpGuard {
                max_jump,
                trusted: self.newest,
                suspects: Vec::new(),
            })
        };
        self.guard.get_or_insert_with(new).max_jump = max_jump;
    }

    /// As [`Self::on_event`], but with a guard only for as long as events are beyond the `horizon`.
    #[inline(always)]
    pub(super) fn on_event_within(&mut self, time: i64, horizon: Option<Horizon>) {
        match horizon {
            Some(horizon) if time > horizon.time => self.guard_with(horizon.max_jump),
            Some(_) if self.guard.is_some() => self.guard = None,
            _ => {}
        }
        self.on_event(time);
    }

    /// Observes an event's time.
    #[inline(always)]
    pub fn on_event(&mut self, time: i64) {
        if let Some(guard) = &mut self.guard {
            let trusted = guard.observe(time, true);
            self.follow(trusted);
        } else {
            self.follow(Some(time));
        }
    }

    /// The watermark. It never moves back.
    pub fn current_watermark(&self) -> Watermark {
        self.watermark
    }

    /// The newest event time so far, leaving out those that a jump guard does not trust.
    pub fn max_timestamp_seen(&self) -> Option<i64> {
        self.newest
    }

    /// Whether its jump guard has seen events that it does not trust yet.
    pub fn has_suspects(&self) -> bool {
        self.guard
            .as_ref()
            .is_some_and(|guard| !guard.suspects.is_empty())
    }

    /// Events before this time are trusted at once, in any order.
    pub(super) fn trusted_until(&self, horizon: Option<Horizon>) -> Option<i64> {
        match (horizon, &self.guard) {
            _ if self.has_suspects() => None,
            (Some(horizon), _) => Some(horizon.time),
            (None, Some(guard)) => Some(guard.trusted?.saturating_add_unsigned(guard.max_jump)),
            (None, None) => Some(i64::MAX),
        }
    }

    #[inline(always)]
    fn follow(&mut self, time: Option<i64>) {
        if time > self.newest {
            self.newest = time;
        }
        if let Some(delay) = self.max_delay
            && let Some(time) = Watermark::from(self.newest).behind_by(delay).time()
            && !self.watermark.closes(time)
        {
            self.watermark = Watermark::At(time);
        }
    }

    pub(super) fn raise(&mut self, watermark: Watermark) {
        self.watermark = self.watermark.max(watermark);
    }

    /// Passes the jump guard an event that may not move the watermark, so that a flush knows
    /// whether to trust its window. If this confirms earlier events, the watermark catches up with
    /// them at the next ordinary event.
    pub(super) fn vet(&mut self, time: i64) {
        if let Some(guard) = &mut self.guard {
            self.newest = self.newest.max(guard.observe(time, false));
        }
    }

    /// Moves the newest time on, although no event came.
    pub(super) fn pass_time(&mut self, ticks: u64) {
        if let Some(guard) = &mut self.guard {
            guard.pass_time(ticks);
        }
        self.follow(
            self.newest
                .map(|newest| newest.saturating_add_unsigned(ticks)),
        );
    }

    pub(super) fn max_jump(&self) -> Option<u64> {
        Some(self.guard.as_ref()?.max_jump)
    }

    pub(super) fn has_guard(&self) -> bool {
        self.guard.is_some()
    }

    /// Stops waiting for the first events to be confirmed. Returns the newest time that the guard
    /// trusts.
    pub(super) fn confirm_first_events(&mut self) -> Option<i64> {
        let guard = self.guard.as_mut()?;
        if guard.trusted().is_none() {
            let confirmed = guard.confirm();
            self.follow(confirmed);
        }
        self.guard.as_ref()?.trusted()
    }
}

/// A time beyond which events are not trusted at once. They are guarded against as
/// [`WatermarkGenerator::with_max_jump`] describes, and all others are taken as they come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Horizon {
    /// The latest time that is trusted at once, such as an hour from now.
    pub time: i64,
    /// How far a later event may be ahead of the newest trusted one.
    pub max_jump: u64,
}

/// A gap counts as real after this many events in a row that are too far ahead.
pub const CONFIRMATIONS: usize = 10;

/// Tells a bad timestamp from a real gap, by whether more events follow it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct JumpGuard {
    max_jump: u64,
    trusted: Option<i64>,
    /// The current run of events that are too far ahead: the time of each, and whether it may move
    /// the watermark.
    suspects: Vec<(i64, bool)>,
}

impl JumpGuard {
    /// Judges an event; `moves` says whether it may move the watermark. Returns the newest time
    /// that has just become trusted and may move the watermark.
    fn observe(&mut self, time: i64, moves: bool) -> Option<i64> {
        let reach = self
            .trusted
            .map(|trusted| trusted.saturating_add_unsigned(self.max_jump));
        if Some(time) <= reach {
            self.suspects.clear();
            return self.trust(time, moves);
        }
        self.suspects.push((time, moves));
        if self.suspects.len() < CONFIRMATIONS {
            None
        } else {
            self.confirm()
        }
    }

    fn trust(&mut self, time: i64, moves: bool) -> Option<i64> {
        self.trusted = self.trusted.max(Some(time));
        moves.then_some(time)
    }

    fn trusted(&self) -> Option<i64> {
        self.trusted
    }

    fn pass_time(&mut self, ticks: u64) {
        self.trusted = self
            .trusted
            .map(|trusted| trusted.saturating_add_unsigned(ticks));
    }

    /// Takes the gap before the suspects as real. Returns what [`Self::observe`] does.
    fn confirm(&mut self) -> Option<i64> {
        let mut suspects = std::mem::take(&mut self.suspects);
        let earliest = (0..suspects.len()).min_by_key(|&index| suspects[index].0)?;
        let (time, moves) = suspects.remove(earliest);
        let mut newest = self.trust(time, moves);
        for (time, moves) in suspects {
            newest = newest.max(self.observe(time, moves));
        }
        newest
    }
}
