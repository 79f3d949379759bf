//! Everything that is held for one key.
//!
//! A key's events are kept in *panes*, each of which is one accumulator. For tumbling and sliding
//! windows a pane is a *slice*: the time between two neighbouring window bounds. For sessions it is
//! a whole session. The two kinds differ in how an event is added, and close the same way.

mod lifecycle;
mod merge_cache;
mod pane;
mod recut;
mod revisions;
mod sessions;
mod slices;
mod state;
mod stored;

pub use state::{KeyState, Results, Rules};
