//! The types that all formats share: the name of a cell, and the error for a line.

#[derive(Clone, Copy, Debug)]
pub enum Name<'a> {
    /// One of the fields that every line of the input has a place for.
    Column(usize),
    /// A field that the line itself names, as in `key=value`.
    Key(&'a [u8]),
}

/// Which rule of its format a line breaks.
pub type Malformed = &'static str;

pub const UNCLOSED_QUOTE: Malformed = "a quote is never closed";
