//! What conditions and the extractor see of an event, whatever its format.

use crate::json::Raw;

/// One line or row of input, whose values are given as JSON.
pub trait Record {
    /// The value of this one of the plan's fields.
    fn get(&self, field: usize) -> Option<Raw<'_>>;
}
