//! The commands other than the node. Each has its options, and says what to do with events.

pub mod advise;
pub mod describe;
pub mod merge;
mod partial;
pub mod sort;
pub mod window;
