//! Why some input is not an event.

use crate::json::Failure;

#[derive(Debug)]
pub enum Rejection {
    NotJson(Failure),
    /// It breaks the rules of another format.
    Malformed(&'static str),
    /// This field is needed, and is not UTF-8.
    NotUtf8(String),
    /// It seems to be UTF-16 without a byte order mark.
    Utf16,
    TooLong,
    /// It lacks this field; `None` while no time field is known.
    NoTime(Option<String>),
    BadTime(String),
}
