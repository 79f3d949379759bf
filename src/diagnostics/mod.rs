//! Messages on standard error, and the code that finds out what they should say.

pub mod console;
pub mod field_names;
pub mod jumps;
pub mod screen;
pub mod warnings;
