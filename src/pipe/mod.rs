//! The pipe tools. `run` is the loop that they share; each tool says what to do with an event.

pub mod advise;
mod args;
mod input;
pub mod merge;
mod outputs;
mod overwrite;
mod partial;
mod report;
mod resume;
mod row_writer;
mod run;
mod signals;
pub mod sort;
mod tool;
pub mod window;
