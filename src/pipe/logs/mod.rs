//! Recognises a log by its bytes, whatever rotation has done to its name. A run with `--state` does
//! that once, and `--follow` whenever a file has changed.

pub mod claim;
mod fingerprint;
pub mod log;
pub mod packed;
