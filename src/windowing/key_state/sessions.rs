//! Session windows. The sessions that one key holds neither overlap nor touch.

use super::pane::Pane;
use super::state::{KeyState, Results, Rules};
use crate::windowing::assigner::{Window, WindowAssigner};
use crate::windowing::results::{Accumulator, Placement};
use crate::windowing::watermark::Watermark;

impl<T: Accumulator, K: Clone> KeyState<T, K> {
    pub(super) fn add_to_session<A: WindowAssigner>(
        &mut self,
        rules: &Rules<A>,
        mut window: Window,
        watermark: Watermark,
        update: impl FnOnce(&mut T),
        results: &mut Results<T, K>,
    ) -> Placement {
        // Most events only lengthen the last session, which can then stay where it is.
        if let Some(held) = self
            .last_session_touching(window)
            .filter(|held| held.start <= window.start)
            && !watermark.closes(held.end)
            && let Some(pane) = self.panes.get_mut(held.start)
        {
            update(&mut pane.value);
            pane.end = pane.end.max(window.end);
            let grown = Window {
                end: pane.end,
                ..held
            };
            self.next = self
                .next
                .map(|next| if next == held { grown } else { next });
            return Placement::on_time(grown, watermark);
        }
        let mut merged: Option<T> = None;
        while let Some(held) = self.last_session_touching(window)
            && let Some(Pane { mut value, .. }) = self.panes.remove(held.start)
        {
            window = Window {
                start: window.start.min(held.start),
                end: window.end.max(held.end),
            };
            if let Some(later) = merged {
                value.absorb(later);
            }
            merged = Some(value);
        }

        // Held sessions have not expired, so if this window has, it was merged with none and
        // nothing needs undoing.
        if rules.is_expired(window.end, watermark) {
            return Placement::late(window, watermark);
        }
        let mut value = merged.unwrap_or_default();
        update(&mut value);
        if watermark.closes(window.end) {
            results.push_back(self.result(rules, window, value.clone()));
        } else if self.next.is_none_or(|next| window.start <= next.start) {
            self.next = Some(window);
        }
        self.panes.insert(
            window.start,
            Pane {
                end: window.end,
                value,
            },
        );
        Placement::on_time(window, watermark)
    }

    pub(super) fn last_session_touching(&self, window: Window) -> Option<Window> {
        let (start, pane) = self.panes.last_until(window.end)?;
        (pane.end >= window.start).then_some(Window {
            start,
            end: pane.end,
        })
    }

    pub(super) fn session_after(&self, window: Window) -> Option<Window> {
        let (start, pane) = self.panes.from(window.end).next()?;
        Some(Window {
            start,
            end: pane.end,
        })
    }
}
