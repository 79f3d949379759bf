//! Messages on standard error, and the code that finds out what they should say.

pub mod console;
pub mod field_names;
pub mod jumps;
pub mod warnings;

use std::fmt;

/// An error in the command line, which has an exit code of its own.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub trait OrUsage<T> {
    /// Blames any error on the command line.
    fn or_usage(self) -> anyhow::Result<T>;
}

impl<T> OrUsage<T> for anyhow::Result<T> {
    fn or_usage(self) -> anyhow::Result<T> {
        self.map_err(|error| Usage(format!("{error:#}")).into())
    }
}
