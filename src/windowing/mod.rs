//! The pure core. An assigner says which windows an event belongs to, a generator says how far
//! time has come, an accumulator says what a window keeps, and the manager brings them together.

pub mod accumulators;
pub mod assigner;
pub mod batch;
mod by_key;
mod by_window;
pub mod inputs;
mod key_index;
mod key_state;
pub mod manager;
mod merge_cache;
pub mod results;
mod revisions;
pub mod snapshot;
mod time_map;
mod timers;
pub mod watermark;
