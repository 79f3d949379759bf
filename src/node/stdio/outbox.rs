//! From replies to standard output.

use anyhow::Result;

use crate::io::output::Output;
use crate::json::{self, Raw};
use crate::node::protocol::{Envelope, Json};

pub struct Outbox {
    out: Output,
    /// No reply gets an envelope.
    bare: bool,
}

impl Outbox {
    pub fn open(bare: bool) -> Result<Self> {
        let from_env = std::env::var("HIGHWATER_BARE").unwrap_or_default();
        Ok(Self {
            out: Output::stdout()?,
            bare: bare || from_env == "1" || from_env == "true",
        })
    }

    /// Holds a reply until the next flush.
    pub fn send(&mut self, reply: Envelope<Json>, is_bare: bool) {
        let line = &mut self.out.buffer;
        if self.bare || is_bare {
            json::write_spaced(line, Raw::of(&reply.body));
        } else {
            serde_json::to_writer(&mut *line, &reply).expect("a reply is made of valid JSON");
        }
        line.push(b'\n');
    }

    pub fn is_full(&self) -> bool {
        self.out.buffer.len() >= 4 << 20
    }

    pub fn flush(&mut self) -> Result<()> {
        self.out.flush()
    }

    /// Drops the replies that are held.
    pub fn take_back(&mut self) {
        self.out.buffer.clear();
    }
}
