//! What windows keep, and what the manager hands back.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::assigner::Window;
use super::watermark::Watermark;

/// What a window keeps of its events. The default value stands for no events.
///
/// Sliding windows are put together from slices, and sessions grow together, so two accumulators
/// must be able to become one. Nothing is ever subtracted. The common ones are in
/// [`accumulators`](crate::accumulators).
pub trait Accumulator: Clone + Default {
    /// Whether a manager can hold late events in this type, which is so for `Vec` alone.
    #[doc(hidden)]
    const HOLDS_LATE_EVENTS: bool = false;

    /// Adds the events of `later`, which covers later times than `self`.
    fn merge(&mut self, later: &Self);

    /// As [`merge`](Self::merge), when `later` is no longer needed. Sessions merge this way;
    /// override it if moving is cheaper than copying.
    fn absorb(&mut self, later: Self) {
        self.merge(&later);
    }

    /// Reads a little of each part of a large accumulator, to have it in the cache when it is needed.
    #[doc(hidden)]
    fn touch(&self) {}
}

/// Keeps every event. Within a tumbling window they are in arrival order; a sliding window or a
/// session lists the parts that it is made of in order of time.
impl<E: Clone> Accumulator for Vec<E> {
    const HOLDS_LATE_EVENTS: bool = true;

    fn merge(&mut self, later: &Self) {
        self.extend_from_slice(later);
    }

    fn absorb(&mut self, later: Self) {
        self.extend(later);
    }
}

/// Whether a window took an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// At least one of its windows took it, even if it was behind the watermark.
    OnTime,
    /// No window took it, because none of its windows takes events any more. Being behind the
    /// watermark is not enough for that; see [`Placement::is_behind`].
    Late,
}

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// Whether a window took it.
    pub arrival: Arrival,
    /// Whether its time was before the watermark. If a window took it all the same, the node says
    /// `late_event` and `accepted`.
    pub is_behind: bool,
    /// Whether it was taken, but missed some of its sliding windows or steps.
    pub partly_late: bool,
    /// Its newest window; for a session, after merging.
    pub window: Window,
    /// The watermark that it was judged against.
    pub watermark: Watermark,
}

impl Placement {
    /// Completes the placement of an event at `time`.
    pub(super) fn at(self, time: i64) -> Self {
        Self {
            is_behind: self.watermark.is_ahead_of(time),
            ..self
        }
    }

    pub(super) fn on_time(window: Window, watermark: Watermark) -> Self {
        Self {
            arrival: Arrival::OnTime,
            is_behind: false,
            partly_late: false,
            window,
            watermark,
        }
    }

    pub(super) fn late(window: Window, watermark: Watermark) -> Self {
        Self {
            arrival: Arrival::Late,
            ..Self::on_time(window, watermark)
        }
    }
}

/// One window of one key, with what it kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WindowResult<T, K = ()> {
    /// The window's bounds.
    pub window: Window,
    /// The key; `()` without keys.
    pub key: K,
    /// The accumulator, with every event that the window has taken.
    pub value: T,
    /// 0 the first time, and one more with each [update](crate::WindowManager::with_update_for).
    pub revision: u64,
    /// Sessions given out earlier that have become part of this one.
    pub replaces: Vec<Window>,
}

/// Why windows could not be set up, or an event could not be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A size, slide, step or gap is below 1.
    NotPositive,
    /// The slide is above the size, so events would fall between windows.
    SlideAboveSize,
    /// The event needs a window beyond the [limit](crate::WindowManager::set_max_open).
    TooManyWindows,
    /// The event needs a per-key watermark beyond the [limit](crate::WindowManager::set_max_open).
    TooManyKeys,
    /// What was given to [`insert_window`](crate::WindowManager::insert_window) is empty, or its
    /// times do not all have the same windows.
    WindowDoesNotFit,
    /// Steps were asked for within windows that do not lie back to back.
    NotTumbling,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Error::NotPositive => "a size, slide, step or gap must be above zero",
            Error::SlideAboveSize => {
                "the slide is above the size, so events would fall between windows"
            }
            Error::TooManyWindows => "too many windows are held",
            Error::TooManyKeys => "too many keys have a watermark of their own",
            Error::WindowDoesNotFit => "the window is empty, or does not fit into one slice",
            Error::NotTumbling => "steps need windows that lie back to back",
        })
    }
}

impl std::error::Error for Error {}
