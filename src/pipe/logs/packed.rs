//! Makes packed files ready to be recognised by their text, as plain ones are.

use std::collections::HashMap;
use std::io::{self, ErrorKind};

use anyhow::{Context, Result};

use super::log::Log;
use crate::diagnostics::console::Console;
use crate::pipe::input::feed::Opened;
use crate::pipe::input::log_file::Seal;

/// Measures the packed inputs, and leaves out those that a compressor is still writing. Nothing is
/// counted from a file before its checksum has been seen to be right.
pub fn measure(
    opened: Vec<Opened>,
    seals: impl Iterator<Item = Seal>,
    flush: bool,
    console: &Console,
) -> Result<Vec<Opened>> {
    let known: HashMap<_, _> = seals.map(|seal| (seal.ends, seal.text_len)).collect();
    let mut whole = Vec::new();
    for mut input in opened {
        let packed = input.file.as_mut().filter(|file| file.is_packed());
        match packed.map_or(Ok(()), |file| file.measure(|ends| known.get(ends).copied())) {
            // There is no next run after a flush.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && !flush => {
                console.warn(format_args!(
                    "{} waits for the next run: {error}, so it may still be being written",
                    input.name
                ));
            }
            measured => {
                measured.with_context(|| format!("cannot read {}", input.name))?;
                whole.push(input);
            }
        }
    }
    Ok(whole)
}

/// Measures one input, if it is packed.
pub fn measure_one(input: &mut Opened, known: &[Log]) -> io::Result<()> {
    let seals = || known.iter().filter_map(|log| log.seal);
    let packed = input.file.as_mut().filter(|file| file.is_packed());
    packed.map_or(Ok(()), |file| {
        file.measure(|ends| Some(seals().find(|seal| seal.ends == *ends)?.text_len))
    })
}
