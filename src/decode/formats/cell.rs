//! What all formats say about a cell.

#[derive(Clone, Copy, Debug)]
pub enum Name<'a> {
    /// One of the fields that every line of the input has a place for.
    Column(usize),
    /// The line itself names it.
    Key(&'a [u8]),
}

/// Which rule of its format a line breaks.
pub type Malformed = &'static str;

pub const UNCLOSED_QUOTE: Malformed = "a quote is never closed";
