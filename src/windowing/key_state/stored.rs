//! The stored form of a key, for windows that are not held in a [`KeyState`].

use serde::Serialize;

use super::pane::Pane;
use super::state::KeyState;
use crate::windowing::assigner::Window;

/// Serializes exactly like a [`KeyState`] that has these windows open.
#[derive(Serialize)]
#[serde(rename = "Lane")]
pub struct OpenWindows<'a, T, K> {
    key: &'a K,
    pieces: Vec<(i64, Pane<&'a T>)>,
    next: Option<Window>,
    revisions: &'static [()],
    generator: Option<()>,
}

impl<'a, T, K> OpenWindows<'a, T, K> {
    /// `windows` are those of one key, oldest first, and there is at least one.
    pub fn new(windows: &[(&'a K, &Window, &'a T)]) -> Self {
        let pane = |&(_, &Window { start, end }, value)| (start, Pane { end, value });
        let (key, first, _) = windows[0];
        Self {
            key,
            pieces: windows.iter().map(pane).collect(),
            next: Some(*first),
            revisions: &[],
            generator: None,
        }
    }
}

impl<T, K> KeyState<T, K> {
    /// Takes out the oldest pane, with its start.
    pub fn take_pane(&mut self) -> Option<(i64, T)> {
        let (start, _) = self.panes.first()?;
        Some((start, self.panes.remove(start)?.value))
    }
}
