//! Event-time windows and watermarks.
//!
//! Events arrive late and out of order. Each belongs in the window of its own timestamp, and a
//! watermark says when a window has waited long enough.
//!
//! ```
//! use highwater::{Arrival, TumblingWindowAssigner, WatermarkGenerator, WindowManager};
//!
//! let windows = TumblingWindowAssigner::new(10)?;
//! let mut manager = WindowManager::new(windows, WatermarkGenerator::new(5));
//! assert_eq!(manager.add_event(2, "a"), Arrival::OnTime);
//!
//! manager.add_event(15, "b"); // The watermark reaches 10 and closes [0, 10).
//! assert_eq!(manager.add_event(3, "c"), Arrival::Late);
//!
//! let closed = manager.drain_closed().next().unwrap();
//! assert_eq!((closed.window.start, closed.value), (0, vec!["a"]));
//! assert_eq!(manager.late_events(), ["c"]);
//! # Ok::<(), highwater::Error>(())
//! ```
//!
//! Time is a plain `i64` in a unit of your choice. There is no I/O, clock or thread in here: events
//! are handed in and results are taken out.
//!
//! The `highwater` binary runs this same [`WindowManager`], with keys and its own [`Accumulator`]
//! (see [`WindowManager::keyed`]). Depend on the crate with `default-features = false` to leave out
//! what only the binary needs.

#![warn(missing_docs)]

mod windowing;

pub use windowing::accumulators;
pub use windowing::assigner::{
    Assignment, CumulativeWindowAssigner, SessionWindowAssigner, SlidingWindowAssigner,
    TumblingWindowAssigner, Window, WindowAssigner,
};
pub use windowing::batch::{Batch, ClosedWindow, Pick};
pub use windowing::inputs::InputState;
pub use windowing::manager::{Origin, WindowManager};
pub use windowing::results::{Accumulator, Arrival, Error, Placement, WindowResult};
pub use windowing::snapshot::{RestoreError, Snapshot};
pub use windowing::watermark::{Horizon, Watermark, WatermarkGenerator};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
