//! Notices a pipe that sends the same log again on each run with `--state`.

use super::mark::{HEAD_LEN, Mark};

pub struct PipeHead {
    bytes: Vec<u8>,
    /// How it began in the last run, until there is enough to compare.
    earlier: Option<Mark>,
}

impl PipeHead {
    pub fn new(earlier: Option<Mark>) -> Self {
        Self {
            bytes: Vec::new(),
            earlier,
        }
    }

    pub fn mark(&self) -> Option<Mark> {
        (!self.bytes.is_empty()).then(|| Mark::of_head(&self.bytes))
    }

    /// Takes the pipe's next bytes. Returns a warning, once, if it begins as it did before.
    pub fn extend(&mut self, bytes: &[u8]) -> Option<String> {
        let room = HEAD_LEN as usize - self.bytes.len();
        self.bytes.extend(bytes.iter().take(room));
        let earlier = self
            .earlier
            .take_if(|mark| mark.offset <= self.bytes.len() as u64)?;
        (earlier == Mark::of_head(&self.bytes[..earlier.offset as usize])).then(|| {
            "it begins as it did in the last run, so its events may be counted again; name the \
             file instead of piping it, and only what is new is read"
                .into()
        })
    }
}
