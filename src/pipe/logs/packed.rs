//! Makes packed files ready to be recognised by their text, as plain ones are.

use std::collections::HashMap;
use std::io;

use super::log::Log;
use crate::pipe::input::feed::Opened;
use crate::pipe::input::mark::Mark;

/// The length of the text of each packed file that is known, by the ends of its stored bytes.
pub struct TextLengths(HashMap<[Mark; 2], u64>);

impl TextLengths {
    pub fn of<'a>(logs: impl IntoIterator<Item = &'a Log>) -> Self {
        let seals = logs.into_iter().filter_map(|log| log.seal);
        Self(seals.map(|seal| (seal.ends, seal.text_len)).collect())
    }

    /// Measures an input if it is packed, so that nothing is counted from it before its checksum has
    /// been seen to be right. One that a compressor is still writing gives `UnexpectedEof`.
    pub fn measure(&self, input: &mut Opened) -> io::Result<()> {
        let packed = input.file.as_mut().filter(|file| file.is_packed());
        packed.map_or(Ok(()), |file| {
            file.measure(|ends| self.0.get(ends).copied())
        })
    }
}
