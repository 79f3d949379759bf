//! What people are told on standard error, and the detective work behind it.

pub mod console;
pub mod field_names;
pub mod jumps;
pub mod screen;
pub mod warnings;
