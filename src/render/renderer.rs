//! What every renderer does, and what it knows of its output.

use crate::stream::row::Row;

pub trait Renderer: Send {
    /// Takes the next row. It may be held back until a later call.
    fn row(&mut self, row: &Row, out: &mut Vec<u8>);

    /// No more rows are ready for now.
    fn pause(&mut self, _out: &mut Vec<u8>) {}

    /// Writes whatever has been held back.
    fn finish(&mut self, _out: &mut Vec<u8>) {}

    /// What a later run needs as [`Target::widths`] to add to this output.
    fn widths(&self) -> Vec<usize> {
        Vec::new()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Rows must be written as they close, because someone waits for them or a state counts them.
    pub is_live: bool,
    pub may_use_colour: bool,
    /// The columns of the table that the output has so far.
    pub widths: Vec<usize>,
}
