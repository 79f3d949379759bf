//! Messages on standard error, and the code that finds out what they should say.

pub mod console;
pub mod field_names;
pub mod slips;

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

/// Data that would change the answer, and cannot be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    /// The value, the cause and the option that settles it.
    pub message: String,
    /// The first lines have left open how such values are written, so even a live run stops.
    pub is_open: bool,
}

impl Unreadable {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            is_open: false,
        }
    }
}

/// Whether the process has as many files open as it may.
pub fn is_out_of_files(error: &std::io::Error) -> bool {
    rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::MFILE)
}
