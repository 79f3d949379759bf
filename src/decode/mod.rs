//! From bytes to a batch of events. The stages after this see only batches; messages and copied
//! lines still ask for the format.
//!
//! `detect` tells the format from the first lines, and `settle` the rest of the dialect. `framing`
//! cuts the input into what should each be an event. `json` or one of the `formats` finds the
//! fields, and `extract` makes the event. That work runs on several threads, so the result for an
//! event depends on nothing but its own bytes.

pub mod batch;
pub mod cells;
pub mod decoder;
pub mod detect;
pub mod dialect;
pub mod extract;
pub mod fields;
pub mod formats;
pub mod framing;
mod header;
pub mod join;
pub mod json;
mod lets;
pub mod lookup;
pub mod options;
pub mod position;
pub mod reader;
pub mod sample;
mod settle;
pub mod strays;
pub mod time_field;
mod time_source;

use crate::diagnostics::Unreadable;
use crate::json::Failure;

/// Why some input is not an event. All but the last two are junk.
#[derive(Debug)]
pub enum Rejection {
    NotJson(Failure),
    /// It breaks the rules of another format.
    Malformed(&'static str),
    /// The input is this kind of file, and not text.
    Binary(&'static str),
    /// A signal came before the end of its line.
    CutOff,
    /// It lacks this field; `None` while no time field is known.
    NoTime(Option<String>),
    NotATime(String),
    TooLong,
    Unreadable(Unreadable),
}
