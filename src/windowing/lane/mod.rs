//! Everything that is held for one key: its pieces, and what it takes to close and update them.
//!
//! A *piece* is one accumulator. It is a slice for tumbling and sliding windows, and a whole
//! session otherwise. The two kinds differ in how an event is added, and close the same way.

mod sessions;
mod slices;
mod summaries;

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::assigner::{Assignment, Window, WindowAssigner};
use super::results::{Accumulator, Placement, WindowResult};
use super::time_map::TimeMap;
use super::watermark::{Watermark, WatermarkGenerator};
use summaries::Summaries;

/// What all lanes of a manager have in common.
#[derive(Clone, Debug)]
pub struct Rules<A> {
    pub assigner: A,
    pub update_for: u64,
}

impl<A> Rules<A> {
    /// Whether a window that ends at `end` has stopped taking events.
    #[inline]
    pub fn is_expired(&self, end: i64, watermark: Watermark) -> bool {
        watermark.behind_by(self.update_for).closes(end)
    }
}

pub type Results<T, K> = VecDeque<WindowResult<T, K>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Piece<T> {
    /// The end of the newest window that this piece is part of.
    end: i64,
    value: T,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "K: Deserialize<'de>, T: Deserialize<'de>"))]
pub struct Lane<T, K> {
    pub key: K,
    /// By their start. Their ends are in the same order.
    pieces: TimeMap<Piece<T>>,
    /// The open window that closes first.
    next: Option<Window>,
    /// The latest revision of each window that has been given out and may yet be updated.
    #[serde(with = "pairs")]
    revisions: BTreeMap<Window, u64>,
    /// The key's own watermark, if keys have them.
    pub generator: Option<Box<WatermarkGenerator>>,
    #[serde(skip)]
    summaries: Option<Box<Summaries<T>>>,
    /// When the manager will look at this lane again. Never later than [`Lane::due`].
    #[serde(skip)]
    pub timer: Option<i64>,
}

impl<T: Accumulator, K: Clone> Lane<T, K> {
    pub fn new(key: K) -> Self {
        Self {
            key,
            pieces: TimeMap::default(),
            next: None,
            revisions: BTreeMap::new(),
            generator: None,
            summaries: None,
            timer: None,
        }
    }

    /// The number of pieces.
    #[inline]
    pub fn held(&self) -> usize {
        self.pieces.len()
    }

    /// The watermark that counts for this key, given the one that counts for all.
    #[inline]
    pub fn watermark(&self, shared: Watermark) -> Watermark {
        self.generator
            .as_ref()
            .map_or(shared, |own| own.current_watermark().max(shared))
    }

    /// Adds an event, and gives out again the closed windows that take it.
    #[inline]
    pub fn add<A: WindowAssigner>(
        &mut self,
        rules: &Rules<A>,
        windows: Assignment,
        watermark: Watermark,
        update: impl FnOnce(&mut T),
        results: &mut Results<T, K>,
    ) -> Placement {
        if rules.assigner.merges() {
            self.add_to_session(rules, windows.newest, watermark, update, results)
        } else {
            self.add_to_slice(rules, windows, watermark, update, results)
        }
    }

    /// Whether an event with these windows would go into a piece that is already held.
    pub fn has_piece_for<A: WindowAssigner>(&self, rules: &Rules<A>, windows: Assignment) -> bool {
        if rules.assigner.merges() {
            return self.last_session_touching(windows.newest).is_some();
        }
        let start = windows.slice_start;
        self.pieces
            .last_until(start)
            .is_some_and(|(found, _)| found == start)
    }

    /// When the next window closes.
    pub fn next_close(&self) -> Option<i64> {
        self.next.map(|window| window.end)
    }

    /// Where the next window to close starts, if there is one.
    pub fn next_start(&self) -> i64 {
        self.next.map_or(0, |window| window.start)
    }

    /// Reads from all over the lane, which brings it into the cache.
    #[inline]
    pub fn touch(&self) {
        let piece = self.pieces.first().map(|(start, piece)| (start, piece.end));
        std::hint::black_box((piece, self.next_close(), self.timer, self.revisions.len()));
    }

    /// When the oldest piece is dropped.
    pub fn next_expiry<A>(&self, rules: &Rules<A>) -> Option<i64> {
        self.pieces
            .first()?
            .1
            .end
            .checked_add_unsigned(rules.update_for)
    }

    /// The least watermark at which [`Lane::close`] has work to do.
    pub fn due<A>(&self, rules: &Rules<A>) -> Option<i64> {
        match (self.next_close(), self.next_expiry(rules)) {
            (Some(close), Some(expiry)) => Some(close.min(expiry)),
            (close, expiry) => close.or(expiry),
        }
    }

    pub fn newest_end(&self) -> Option<i64> {
        self.pieces.last_until(i64::MAX).map(|(_, piece)| piece.end)
    }

    /// Whether any piece is part of several windows.
    pub fn has_overlaps<A: WindowAssigner>(&self, rules: &Rules<A>) -> bool {
        let mut windows = self
            .pieces
            .from(i64::MIN)
            .map(|(start, _)| rules.assigner.assign(start));
        windows.any(|windows| windows.oldest != windows.newest)
    }

    pub fn count_open<A: WindowAssigner>(&self, rules: &Rules<A>) -> usize {
        std::iter::successors(self.next, |&window| self.window_after(rules, window)).count()
    }

    /// Gives out the open windows that end by `until`, and drops what has expired by then. Only a
    /// flush has `until` beyond the watermark.
    pub fn close<A: WindowAssigner>(
        &mut self,
        rules: &Rules<A>,
        until: i64,
        watermark: Watermark,
        results: &mut Results<T, K>,
    ) {
        // Without updates a window is done with once it is given out, watermark or not.
        let watermark = if rules.update_for == 0 {
            Watermark::At(until)
        } else {
            watermark
        };
        while let Some(window) = self.next.filter(|window| window.end <= until) {
            let last_use = if rules.update_for == 0 {
                self.take_whole(window)
            } else {
                None
            };
            let value = last_use.unwrap_or_else(|| self.combine(window));
            results.push_back(self.result(rules, window, value));
            self.next = self.window_after(rules, window);
            self.expire(rules, watermark.min(Watermark::At(window.end)));
        }
        self.expire(rules, watermark.min(Watermark::At(until)));
    }

    /// The first window after `window` that has events.
    fn window_after<A: WindowAssigner>(&self, rules: &Rules<A>, window: Window) -> Option<Window> {
        if self.held() == 0 {
            None
        } else if rules.assigner.merges() {
            self.session_after(window)
        } else {
            self.fixed_window_after(&rules.assigner, window)
        }
    }

    /// Removes the piece that makes up all of `window` and is in no later one, to save a copy.
    fn take_whole(&mut self, window: Window) -> Option<T> {
        let (start, piece) = self.pieces.first()?;
        let last_in_window = self.pieces.last_until(window.end - 1)?.0;
        if piece.end != window.end || start != last_in_window {
            return None;
        }
        self.summaries = None;
        self.pieces.remove(start).map(|piece| piece.value)
    }

    fn result<A: WindowAssigner>(
        &mut self,
        rules: &Rules<A>,
        window: Window,
        value: T,
    ) -> WindowResult<T, K> {
        let (mut revision, mut replaces) = (0, Vec::new());
        if rules.update_for > 0 {
            if rules.assigner.merges() {
                replaces = self.supersede(window);
            }
            revision = *self
                .revisions
                .entry(window)
                .and_modify(|last| *last += 1)
                .or_default();
        }
        WindowResult {
            window,
            key: self.key.clone(),
            value,
            revision,
            replaces,
        }
    }

    fn expire<A>(&mut self, rules: &Rules<A>, watermark: Watermark) {
        while let Some((start, &Piece { end, .. })) = self.pieces.first()
            && rules.is_expired(end, watermark)
        {
            self.pieces.remove(start);
            while let Some(oldest) = self.revisions.first_entry()
                && oldest.key().end <= end
            {
                oldest.remove();
            }
            if let Some(summaries) = &mut self.summaries {
                summaries.forget_until(start);
            }
        }
    }
}

/// Stores a map as a list of pairs, since many formats allow only text as a map's key.
mod pairs {
    use super::{BTreeMap, Deserialize, Window};

    type Map = BTreeMap<Window, u64>;

    pub fn serialize<S: serde::Serializer>(map: &Map, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(map)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Map, D::Error> {
        Vec::deserialize(from).map(Map::from_iter)
    }
}
