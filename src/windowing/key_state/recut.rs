//! Moves stored panes onto an assigner's slices after its bounds have shifted, as local midnight
//! does when a zone's rules change. Left as they were, they would overlap the new slices, and
//! their events would count twice.

use std::mem::take;

use super::pane::Pane;
use super::state::KeyState;
use crate::windowing::assigner::{Assignment, Window, WindowAssigner};
use crate::windowing::results::Accumulator;

impl<T: Accumulator, K: Clone> KeyState<T, K> {
    /// Each pane goes whole into the slice that starts nearest to it.
    pub fn recut(&mut self, assigner: &impl WindowAssigner) {
        let mut old = take(&mut self.panes);
        while let Some((start, _)) = old.first()
            && let Some(Pane { value, .. }) = old.remove(start)
        {
            let windows = nearest_slice(assigner, start);
            if let Some(pane) = self.panes.get_mut(windows.slice_start) {
                pane.value.absorb(value);
            } else {
                let end = windows.newest.end;
                self.panes.insert(windows.slice_start, Pane { end, value });
            }
        }

        let moved = |window: Window| nearest_slice(assigner, window.start).newest;
        self.next = self.next.map(moved).and_then(|next| {
            let (first, _) = self.panes.from(next.start).next()?;
            Some(next.max(assigner.assign(first).oldest))
        });
        let revisions = self.revisions.iter();
        self.revisions = revisions
            .map(|(window, last)| (moved(window), last))
            .collect();
    }
}

/// The slice whose start is nearest to `time`; the earlier on a tie.
fn nearest_slice(assigner: &impl WindowAssigner, time: i64) -> Assignment {
    let mut nearest = assigner.assign(time);
    let behind = time.abs_diff(nearest.slice_start);
    let mut ahead = assigner.assign(time.saturating_add_unsigned(behind.saturating_sub(1)));
    while ahead.slice_start > time {
        nearest = ahead;
        ahead = assigner.assign(ahead.slice_start - 1);
    }
    nearest
}
