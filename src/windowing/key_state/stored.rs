//! The stored form of a key, for windows that are not held in a [`KeyState`].

use super::pane::Pane;
use super::state::KeyState;
use crate::windowing::assigner::Window;
use crate::windowing::results::Accumulator;

impl<T: Accumulator, K: Clone> KeyState<T, K> {
    /// `windows` are those of one key, oldest first, and there is at least one.
    pub fn with_open_windows(windows: &[(&K, &Window, &T)]) -> Self {
        let (key, first, _) = windows[0];
        let mut state = Self {
            next: Some(*first),
            ..Self::new(key.clone())
        };
        for &(_, &Window { start, end }, value) in windows {
            let value = value.clone();
            state.panes.insert(start, Pane { end, value });
        }
        state
    }

    /// Takes out the oldest pane, with its start.
    pub fn take_pane(&mut self) -> Option<(i64, T)> {
        let (start, _) = self.panes.first()?;
        Some((start, self.panes.remove(start)?.value))
    }
}
