//! The life of a key's windows: they take events, close, and expire.

use super::pane::Pane;
use super::state::{KeyState, Results, Rules};
use crate::windowing::assigner::{Assignment, Window, WindowAssigner};
use crate::windowing::results::{Accumulator, Placement};
use crate::windowing::watermark::Watermark;

impl<T: Accumulator, K: Clone> KeyState<T, K> {
    /// Adds an event, and gives out again the closed windows that take it.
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

    /// The panes that an event with these windows would join, the latest first.
    pub fn panes_for<A: WindowAssigner>(
        &self,
        rules: &Rules<A>,
        windows: Assignment,
    ) -> impl Iterator<Item = &T> {
        let (merges, own) = (rules.assigner.merges(), windows.newest);
        let latest = self
            .panes
            .last_until(if merges { own.end } else { windows.slice_start });
        std::iter::successors(latest, |(start, _)| {
            self.panes.last_until(start.checked_sub(1)?)
        })
        .take_while(move |(start, pane)| {
            if merges {
                pane.end >= own.start
            } else {
                *start == windows.slice_start
            }
        })
        .map(|(_, pane)| &pane.value)
    }

    /// The runs of consecutive windows that are open and have events, each as the ends of its first
    /// and its last window. A session is a run by itself.
    pub fn open_runs<A: WindowAssigner>(
        &self,
        rules: &Rules<A>,
    ) -> impl Iterator<Item = (i64, i64)> {
        let next = self.next;
        let panes = next
            .into_iter()
            .flat_map(|next| self.panes.from(next.start));
        let mut panes = panes.peekable();
        std::iter::from_fn(move || {
            let (start, &Pane { mut end, .. }) = panes.next()?;
            if rules.assigner.merges() {
                return Some((end, end));
            }
            let first = rules.assigner.assign(start).oldest.end.max(next?.end);
            while let Some((_, pane)) = panes.next_if(|(start, _)| *start < end) {
                end = pane.end;
            }
            Some((first.min(end), end))
        })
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
        // Without updates, a window that has been given out is never needed again, so its panes
        // expire even if a flush has closed it ahead of the watermark.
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

    /// Removes the pane that makes up all of `window` and is in no later one, to save a copy.
    fn take_whole(&mut self, window: Window) -> Option<T> {
        let (start, pane) = self.panes.first()?;
        let last_in_window = self.panes.last_until(window.end - 1)?.0;
        if pane.end != window.end || start != last_in_window {
            return None;
        }
        self.cache = None;
        self.panes.remove(start).map(|pane| pane.value)
    }

    fn expire<A>(&mut self, rules: &Rules<A>, watermark: Watermark) {
        while let Some((start, &Pane { end, .. })) = self.panes.first()
            && rules.is_expired(end, watermark)
        {
            self.panes.remove(start);
            self.revisions.forget_until(end);
            if let Some(cache) = &mut self.cache {
                cache.forget_until(start);
            }
        }
    }
}
