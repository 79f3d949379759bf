//! The engine: events in, closed windows out. `state` has the struct, `insert` the way in, and
//! `closing` the way out.

mod closing;
mod events;
mod insert;
mod key_table;
mod limit;
mod snapshot;
mod snapshot_format;
mod state;
mod timers;
mod watermarks;
mod window_tables;

pub use snapshot_format::{RestoreError, Snapshot};
pub use state::{Origin, WindowManager};
