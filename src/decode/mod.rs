//! From bytes to a batch of events. This is the work that runs on several threads, so the result
//! for an event depends on nothing but its own bytes.

pub mod decoder;
pub mod events;
pub mod extract;
pub mod json;
