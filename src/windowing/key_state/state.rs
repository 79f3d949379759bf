//! What is held for one key.

use std::collections::VecDeque;
use std::hint::black_box;

use serde::{Deserialize, Serialize};

use super::merge_cache::MergeCache;
use super::pane::Pane;
use super::revisions::Revisions;
use crate::windowing::assigner::{Window, WindowAssigner};
use crate::windowing::results::{Accumulator, WindowResult};
use crate::windowing::time_map::TimeMap;
use crate::windowing::watermark::{Watermark, WatermarkGenerator};

/// What all key states of a manager have in common.
#[derive(Clone, Debug)]
pub struct Rules<A> {
    pub assigner: A,
    pub update_for: u64,
}

impl<A> Rules<A> {
    /// Whether a window that ends at `end` has stopped taking events.
    pub fn is_expired(&self, end: i64, watermark: Watermark) -> bool {
        watermark.behind_by(self.update_for).closes(end)
    }
}

pub type Results<T, K> = VecDeque<WindowResult<T, K>>;

/// The panes of one key, and what it takes to close and update their windows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    rename = "Lane",
    bound(deserialize = "K: Deserialize<'de>, T: Deserialize<'de>")
)]
pub struct KeyState<T, K> {
    pub key: K,
    /// The panes by their start. A pane that starts later never ends earlier.
    #[serde(rename = "pieces")]
    pub(super) panes: TimeMap<Pane<T>>,
    /// The open window that closes first.
    pub(super) next: Option<Window>,
    pub(super) revisions: Revisions,
    /// The key's own watermark, if keys have them.
    pub generator: Option<Box<WatermarkGenerator>>,
    #[serde(skip)]
    pub(super) cache: Option<Box<MergeCache<T>>>,
    /// When the manager will look at this key state again. Never later than [`KeyState::due`].
    #[serde(skip)]
    pub timer: Option<i64>,
}

impl<T: Accumulator, K: Clone> KeyState<T, K> {
    pub fn new(key: K) -> Self {
        Self {
            key,
            panes: TimeMap::default(),
            next: None,
            revisions: Revisions::default(),
            generator: None,
            cache: None,
            timer: None,
        }
    }

    /// The number of panes.
    pub fn held(&self) -> usize {
        self.panes.len()
    }

    /// The later of the key's own watermark, if it has one, and the one that all keys share.
    pub fn watermark(&self, shared: Watermark) -> Watermark {
        self.generator
            .as_ref()
            .map_or(shared, |own| own.current_watermark().max(shared))
    }

    /// When the next window closes.
    pub fn next_close(&self) -> Option<i64> {
        self.next.map(|window| window.end)
    }

    /// Where the next window to close starts, if there is one.
    pub fn next_start(&self) -> i64 {
        self.next.map_or(0, |window| window.start)
    }

    /// Reads fields from each part of the struct and its first panes, so that the processor loads
    /// them into its cache.
    pub fn touch(&self) {
        black_box((self.next_close(), self.timer, self.generator.is_some()));
        for (start, pane) in self.panes.first_few() {
            black_box((*start, pane.end));
        }
    }

    /// When the oldest pane is dropped.
    pub fn next_expiry<A>(&self, rules: &Rules<A>) -> Option<i64> {
        self.panes
            .first()?
            .1
            .end
            .checked_add_unsigned(rules.update_for)
    }

    /// The least watermark at which [`KeyState::close`] has work to do.
    pub fn due<A>(&self, rules: &Rules<A>) -> Option<i64> {
        match (self.next_close(), self.next_expiry(rules)) {
            (Some(close), Some(expiry)) => Some(close.min(expiry)),
            (close, expiry) => close.or(expiry),
        }
    }

    pub fn newest_end(&self) -> Option<i64> {
        self.panes.last_until(i64::MAX).map(|(_, pane)| pane.end)
    }

    /// Whether the assigner would have cut the panes as they are. A session may have any length, so
    /// sessions always fit.
    pub fn fits(&self, assigner: &impl WindowAssigner) -> bool {
        let is_slice = |(start, pane): (i64, &Pane<T>)| {
            let windows = assigner.assign(start);
            (windows.slice_start, windows.newest.end) == (start, pane.end)
        };
        assigner.merges() || self.panes.from(i64::MIN).all(is_slice)
    }

    /// Whether each stored window ends after it starts, and no pane is there twice.
    pub fn is_in_order(&self) -> bool {
        let panes = || self.panes.from(i64::MIN);
        self.next.is_none_or(|next| next.start < next.end)
            && panes().all(|(start, pane)| start < pane.end)
            && panes().is_sorted_by(|a, b| a.0 < b.0)
    }

    /// Whether any pane is part of several windows.
    pub fn has_overlaps<A: WindowAssigner>(&self, rules: &Rules<A>) -> bool {
        let mut windows = self
            .panes
            .from(i64::MIN)
            .map(|(start, _)| rules.assigner.assign(start));
        windows.any(|windows| windows.oldest != windows.newest)
    }

    /// Builds the result of `window`, and counts its revisions if windows can be updated.
    pub(super) fn result<A: WindowAssigner>(
        &mut self,
        rules: &Rules<A>,
        window: Window,
        value: T,
    ) -> WindowResult<T, K> {
        let (mut revision, mut replaces) = (0, Vec::new());
        if rules.update_for > 0 {
            if rules.assigner.merges() {
                replaces = self.revisions.supersede(window);
            }
            revision = self.revisions.count(window);
        }
        WindowResult {
            window,
            key: self.key.clone(),
            value,
            revision,
            replaces,
        }
    }
}
