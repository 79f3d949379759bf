//! From bytes to a batch of events. Nothing after this knows an input's format.
//!
//! `detect` tells the format, and `framing` cuts the input into what should each be an event.
//! `json` or one of the `formats` finds the fields, and `extract` makes the event. That work runs
//! on several threads, so the result for an event depends on nothing but its own bytes.

mod cells;
pub mod decoder;
pub mod detect;
pub mod event_reader;
pub mod events;
pub mod extract;
pub mod formats;
pub mod framing;
mod header;
mod join;
pub mod json;
pub mod layout;
pub mod options;
pub mod reader;
pub mod sample;
pub mod time_field;

use crate::json::Failure;

/// Why some input is not an event.
#[derive(Debug)]
pub enum Rejection {
    NotJson(Failure),
    /// It breaks the rules of another format.
    Malformed(&'static str),
    /// This field is needed, and is not UTF-8.
    NotUtf8(String),
    /// It seems to be UTF-16 without a byte order mark.
    Utf16,
    /// The input is this kind of file, and not text.
    Binary(&'static str),
    TooLong,
    /// A signal came before the end of its line.
    CutOff,
    /// It lacks this field; `None` while no time field is known.
    NoTime(Option<String>),
    BadTime(String),
}
