//! From standard input to the texts of messages.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};

use crate::diagnostics::console::say;
use crate::io::explain;
use crate::io::frame::{Array, Frame, Kind, Place};
use crate::io::framer::Framer;
use crate::io::output::unbuffered;
use crate::io::pipe_reader::{self, Chunks};
use crate::json::{Scanner, Selector};

const UNREADABLE: &str = "cannot read standard input";
const HINT: &str = r#"waiting for JSON messages. Try {"type":"watermark","max_timestamp":"2024-01-15T10:00:00Z","allowed_lateness_ms":30000} or see --help; Ctrl-D ends."#;

pub struct Inbox {
    /// A thread reads ahead, so that one write and one sync can serve all the requests that have
    /// arrived. `None` after the end of the input.
    chunks: Option<Chunks>,
    framer: Framer,
    validator: Scanner,
    max_line: usize,
    next: Option<Frame>,
}

impl Inbox {
    pub fn open(max_line: usize) -> Result<Self> {
        let file = unbuffered(io::stdin()).context(UNREADABLE)?;
        if file.is_terminal() {
            say(HINT);
        }
        Ok(Self {
            chunks: Some(pipe_reader::spawn(|| Ok(file), Default::default())?),
            framer: Framer::new(Place::start(Array::Never), max_line),
            validator: Scanner::new(Selector::default()),
            max_line,
            next: None,
        })
    }

    /// Waits for a valid JSON object. Whatever else comes is reported and passed over.
    pub fn next_message(&mut self) -> Result<Option<Frame>> {
        while !self.has_framed_message() && self.chunks.is_some() {
            self.read_chunk()?;
        }
        Ok(self.next.take())
    }

    /// Whether there is no further message yet. It never waits.
    pub fn is_empty(&mut self) -> bool {
        !self.has_framed_message()
    }

    fn read_chunk(&mut self) -> Result<()> {
        let Some(chunk) = self.chunks.as_ref().and_then(|chunks| chunks.recv().ok()) else {
            self.chunks = None;
            self.framer.finish();
            return Ok(());
        };
        let mut rest = &chunk.context(UNREADABLE)?[..];
        while !rest.is_empty() {
            rest = &rest[self.framer.push_line(rest)..];
        }
        Ok(())
    }

    fn has_framed_message(&mut self) -> bool {
        while self.next.is_none()
            && let Some(frame) = self.framer.pop()
        {
            let ignore = |why| say(format_args!("stdin:{}: ignored: {why}", frame.line));
            match frame.kind {
                Kind::Part => {}
                Kind::TooLong => ignore(explain::too_long(self.max_line)),
                Kind::Whole => match self.validator.whole(frame.json()) {
                    Ok(_) => self.next = Some(frame),
                    Err(failure) => ignore(explain::not_json(&frame, failure)),
                },
            }
        }
        self.next.is_some()
    }
}
