//! Tumbling and sliding windows. An event updates one slice, however many windows overlap there,
//! and a window is put together from its slices when it is given out.

use super::merge_cache;
use super::pane::Pane;
use super::state::{KeyState, Results, Rules};
use crate::windowing::assigner::{Assignment, Window, WindowAssigner};
use crate::windowing::results::{Accumulator, Placement};
use crate::windowing::watermark::Watermark;

impl<T: Accumulator, K: Clone> KeyState<T, K> {
    pub(super) fn add_to_slice<A: WindowAssigner>(
        &mut self,
        rules: &Rules<A>,
        windows: Assignment,
        watermark: Watermark,
        update: impl FnOnce(&mut T),
        results: &mut Results<T, K>,
    ) -> Placement {
        let Assignment {
            oldest,
            newest,
            slice_start,
        } = windows;
        if rules.is_expired(newest.end, watermark) {
            return Placement::late(newest, watermark);
        }
        // The cache is cleared before the update. An accumulator may share memory with its cached
        // copies, and would have to copy that memory to change it.
        if let Some(cache) = &mut self.cache
            && watermark.closes(oldest.end)
        {
            cache.forget_around(slice_start);
        }
        if let Some(slice) = self.panes.get_mut(slice_start) {
            update(&mut slice.value);
        } else {
            let mut value = T::default();
            update(&mut value);
            self.panes.insert(
                slice_start,
                Pane {
                    end: newest.end,
                    value,
                },
            );
        }
        if self.next.is_none_or(|next| next.end > oldest.end) && !watermark.closes(newest.end) {
            let open = first_not_closed(&rules.assigner, oldest, watermark);
            self.next = Some(self.next.map_or(open, |next| next.min(open)));
        }
        if watermark.closes(oldest.end) {
            self.revise(rules, windows, watermark, results);
        }
        Placement {
            partly_late: rules.is_expired(oldest.end, watermark),
            ..Placement::on_time(newest, watermark)
        }
    }

    /// The slice for these windows, if it is held and all of them are waiting to close.
    #[inline(always)]
    pub fn open_slice(&mut self, windows: Assignment) -> Option<&mut T> {
        self.next.filter(|next| next.end <= windows.oldest.end)?;
        self.panes
            .get_mut(windows.slice_start)
            .map(|slice| &mut slice.value)
    }

    /// Gives out again each closed window that has just taken an event.
    fn revise<A: WindowAssigner>(
        &mut self,
        rules: &Rules<A>,
        windows: Assignment,
        watermark: Watermark,
        results: &mut Results<T, K>,
    ) {
        let expired_until = watermark.behind_by(rules.update_for);
        let mut window = first_not_closed(&rules.assigner, windows.oldest, expired_until);
        while watermark.closes(window.end) {
            let value = self.combine(window);
            results.push_back(self.result(rules, window, value));
            if window.end >= windows.newest.end {
                break;
            }
            window = rules.assigner.assign(window.end).oldest;
        }
    }

    /// All the events in `window`.
    pub(super) fn combine(&mut self, window: Window) -> T {
        merge_cache::combine(&self.panes, &mut self.cache, window)
    }

    /// The first tumbling or sliding window after `window` that has events. Any number of empty
    /// windows is skipped in one step.
    pub(super) fn fixed_window_after(
        &self,
        assigner: &impl WindowAssigner,
        window: Window,
    ) -> Option<Window> {
        let following = assigner.assign(window.end).oldest;
        let (slice, _) = self.panes.from(following.start).next()?;
        let next = if slice < following.end {
            following
        } else {
            assigner.assign(slice).oldest
        };
        // Windows that are cut off at the end of time all end together.
        (next.end > window.end).then_some(next)
    }
}

/// The first window from `oldest` on that `watermark` does not close.
fn first_not_closed(
    assigner: &impl WindowAssigner,
    oldest: Window,
    watermark: Watermark,
) -> Window {
    match watermark {
        Watermark::At(time) if watermark.closes(oldest.end) => assigner.assign(time).oldest,
        _ => oldest,
    }
}
