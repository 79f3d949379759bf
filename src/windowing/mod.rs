//! The pure core. An assigner says which windows an event belongs to, a generator says how far
//! time has come, an accumulator says what a window keeps, and the manager brings them together.

pub mod accumulators;
pub mod assigner;
pub mod error;
pub mod inputs;
mod jump;
mod key_state;
pub mod manager;
pub mod results;
mod time_map;
pub mod watermark;
