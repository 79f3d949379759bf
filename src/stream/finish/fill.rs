//! `--fill`: a row for each window in which a key that has been seen had no events.
//!
//! Rows come in order of window and then of key, and the remembered keys are in that order too. So
//! each window is one walk along both, which makes the list of keys for the next window.

use std::collections::{BTreeSet, VecDeque};

use highwater::{Watermark, Window, WindowAssigner};
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::stream::totals::Totals;
use crate::time::{Duration, Time};
use crate::value::key::Key;

/// Without `--fill-for`, a key is forgotten after so many empty windows in a row. With
/// `--fill-for`, all keys are forgotten once `--having` has dropped the rows of so many windows in
/// a row, since working through such rows could take years.
pub const MOST_EMPTY_WINDOWS: u32 = 100_000;

/// A row that is yet to be finished.
#[derive(Clone)]
pub struct Unfinished {
    pub window: Window,
    pub key: Key,
    pub totals: Totals,
}

#[derive(Clone, Serialize, Deserialize)]
struct Remembered {
    key: Key,
    /// The end of its last window with events, and the windows since.
    last_end: i64,
    empty_windows: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fill {
    /// The window whose rows come next, unless no key is remembered.
    window: Option<Window>,
    /// The keys that are still to get their row for it, and those that have.
    waiting: VecDeque<Remembered>,
    done: VecDeque<Remembered>,
    /// Where an older state has the time of the newest event.
    #[serde(default, skip_serializing)]
    pub newest: Option<i64>,
    /// The keys that are filled from `--since`, until its window has closed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    early: BTreeSet<Key>,
    /// No window that ends after this is filled.
    #[serde(skip)]
    pub until: Option<i64>,
    /// How many windows in a row have had neither events nor a row that passed `--having`.
    #[serde(skip)]
    pub unseen_windows: u32,
    /// A row with events that waits for its turn. There is none once all rows have been taken.
    #[serde(skip)]
    held: Option<Unfinished>,
    /// Whether a key has reached [`MOST_EMPTY_WINDOWS`].
    #[serde(skip)]
    pub has_given_up: bool,
}

/// The first window of the range, if `--since` gives it a start.
fn first_window(plan: &Plan) -> Option<Window> {
    let since = plan
        .options
        .filter
        .since
        .as_ref()
        .map(|_| plan.filter.times.start)?;
    Some(plan.windows.assign(since.0).oldest)
}

impl Fill {
    pub fn new(plan: &Plan) -> Self {
        let is_whole_range = plan.keys.is_empty() && first_window(plan).is_some();
        Self {
            early: is_whole_range.then(Key::default).into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn keys(&self) -> usize {
        self.waiting.len() + self.done.len() + self.early.len()
    }

    /// A key has had an event at this `time`, which is before `--since`.
    pub fn note_early(&mut self, key: &Key, time: Time, watermark: Watermark, plan: &Plan) {
        let is_due = |first: Window| {
            !watermark.closes(first.end)
                && plan
                    .options
                    .rows
                    .fill_for
                    .is_none_or(|it| first.start - time.0 <= it.0)
        };
        if first_window(plan).is_some_and(is_due) && !self.early.contains(key) {
            self.early.insert(key.clone());
        }
    }

    pub fn fits(&self, plan: &Plan) -> bool {
        let bounds = self.window.into_iter().flat_map(|it| [it.start, it.end]);
        let is_time =
            |time| (Time::MIN.0 - Duration::MAX.0..Time::MAX.0 + Duration::MAX.0).contains(&time);
        let mut keys = self.waiting.iter().chain(&self.done);
        bounds.chain(self.newest).all(is_time)
            && self
                .early
                .iter()
                .all(|key| key.count_values() == plan.keys.len())
            && keys.all(|it| is_time(it.last_end) && it.key.count_values() == plan.keys.len())
    }

    /// The next of `rows`, or an empty one that comes before it.
    pub fn next(
        &mut self,
        rows: &mut impl Iterator<Item = Unfinished>,
        watermark: Watermark,
        plan: &Plan,
    ) -> Option<Unfinished> {
        if !self.early.is_empty()
            && let Some(first) = first_window(plan).filter(|it| watermark.closes(it.end))
        {
            let remembered = |key| Remembered {
                key,
                last_end: first.start,
                empty_windows: 0,
            };
            self.waiting = std::mem::take(&mut self.early)
                .into_iter()
                .map(remembered)
                .collect();
            self.window = Some(first);
        }
        loop {
            if self.held.is_none() {
                self.held = rows.next();
            }
            let held = self.held.as_ref().map(|row| row.window);
            let window = if self.waiting.is_empty() && self.done.is_empty() {
                held
            } else {
                self.window
            };
            // A flush also writes windows that `--max-jump` does not trust, ahead of the watermark.
            // Nothing is filled up to those.
            let Some(window) = window.filter(|window| watermark.closes(window.end)) else {
                return self.held.take();
            };
            self.window = Some(window);

            let next_key = self.waiting.front().map(|waiting| &waiting.key);
            let is_due = |row: &mut Unfinished| {
                row.window.end < window.end
                    || (row.window.end == window.end && next_key.is_none_or(|key| row.key <= *key))
            };
            if let Some(row) = self.held.take_if(is_due) {
                if row.window.end == window.end {
                    self.remember(&row);
                }
                return Some(row);
            }
            let Some(mut silent) = self.waiting.pop_front() else {
                std::mem::swap(&mut self.waiting, &mut self.done);
                self.unseen_windows = self.unseen_windows.saturating_add(1);
                self.window = Some(plan.windows.assign(window.end).oldest);
                continue;
            };
            if self.still_fills(&silent, window, plan) {
                let row = Unfinished {
                    window,
                    key: silent.key.clone(),
                    totals: Totals::default(),
                };
                silent.empty_windows = silent.empty_windows.saturating_add(1);
                self.done.push_back(silent);
                return Some(row);
            }
        }
    }

    fn remember(&mut self, row: &Unfinished) {
        self.unseen_windows = 0;
        let is_known = self.waiting.front().is_some_and(|it| it.key == row.key);
        let known = is_known.then(|| self.waiting.pop_front()).flatten();
        let key = known.map_or_else(|| row.key.clone(), |known| known.key);
        self.done.push_back(Remembered {
            key,
            last_end: row.window.end,
            empty_windows: 0,
        });
    }

    fn still_fills(&mut self, silent: &Remembered, window: Window, plan: &Plan) -> bool {
        let is_outside =
            Time(window.start) >= plan.filter.times.end || Time(window.end) > *plan.range.end();
        let empty_windows = match plan.options.rows.fill_for {
            _ if is_outside || self.until.is_some_and(|until| window.end > until) => return false,
            Some(limit) if window.end - silent.last_end > limit.0 => return false,
            Some(_) => self.unseen_windows,
            // A range that has been asked for is filled whole.
            None if plan.keys.is_empty() && plan.options.filter.until.is_some() => 0,
            None => silent.empty_windows,
        };
        self.has_given_up |= empty_windows >= MOST_EMPTY_WINDOWS;
        empty_windows < MOST_EMPTY_WINDOWS
    }
}
