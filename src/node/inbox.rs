//! From standard input to messages.

use std::fs::File;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result};

use super::message::{Message, Parser};
use crate::diagnostics::console::say;
use crate::io::buffer::Buffer;
use crate::io::explain;
use crate::io::frame::{Array, Kind, Line, Place};
use crate::io::framer::Framer;
use crate::io::output::unbuffered;
use crate::io::pipe_reader::{self, Chunks};

const UNREADABLE: &str = "cannot read standard input";
const HINT: &str = r#"waiting for JSON messages. Try {"type":"watermark","max_timestamp":"2024-01-15T10:00:00Z","allowed_lateness_ms":30000} or see --help; Ctrl-D ends."#;

enum Stdin {
    Direct(File),
    /// Read by a thread, so that one sync can serve all the requests that have arrived.
    Ahead(Chunks),
    Ended,
}

pub struct Inbox {
    stdin: Stdin,
    chunk: Buffer,
    framer: Framer,
    parser: Parser,
    max_line: usize,
}

impl Inbox {
    pub fn open(max_line: usize, reads_ahead: bool) -> Result<Self> {
        let file = unbuffered(io::stdin()).context(UNREADABLE)?;
        if file.is_terminal() {
            say(HINT);
        }
        let stdin = if reads_ahead {
            Stdin::Ahead(pipe_reader::spawn(|| Ok(file), Default::default())?)
        } else {
            Stdin::Direct(file)
        };
        let framer = Framer::new(Place::start(Array::Never), max_line);
        Ok(Self {
            stdin,
            chunk: Buffer::default(),
            framer,
            parser: Parser::new(),
            max_line,
        })
    }

    /// Waits for more input, or for its end. Returns false once there is nothing left to hand out.
    pub fn wait(&mut self) -> Result<bool> {
        match &mut self.stdin {
            Stdin::Direct(file) => self.chunk.read(file).context(UNREADABLE)?,
            Stdin::Ahead(chunks) => {
                let chunk = chunks.recv().unwrap_or(Ok(Vec::new()));
                self.chunk = chunk.context(UNREADABLE)?.into();
            }
            Stdin::Ended => return Ok(false),
        }
        if self.chunk.is_empty() {
            self.stdin = Stdin::Ended;
            self.framer.finish();
        }
        Ok(true)
    }

    /// Whether the next [`Inbox::wait`] may take a while.
    pub fn is_empty(&self) -> bool {
        !matches!(&self.stdin, Stdin::Ahead(chunks) if !chunks.is_empty())
    }

    /// Hands out the requests that the last wait has brought, with the numbers of their lines.
    pub fn for_each_message(
        &mut self,
        mut answer: impl FnMut(&Message, u64) -> Result<()>,
    ) -> Result<()> {
        let mut answer = |message: &Message, line| {
            if message.is_reply {
                Ok(())
            } else {
                answer(message, line)
            }
        };
        let mut bytes = &self.chunk[..];
        loop {
            while let Some(frame) = self.framer.pop() {
                let ignore = |why| say(format_args!("stdin:{}: ignored: {why}", frame.line));
                match frame.kind {
                    Kind::Part => {}
                    Kind::TooLong => ignore(explain::too_long(self.max_line)),
                    Kind::Whole => match self.parser.whole(frame.json()) {
                        Ok(message) => answer(&message, frame.line)?,
                        Err(failure) => ignore(explain::not_json(&frame, failure)),
                    },
                }
            }
            if bytes.is_empty() {
                return Ok(());
            }
            // The usual message is one object on one line, and need not go through the framer.
            let len = if self.framer.is_idle()
                && let Some(message) = self.parser.on_one_line(bytes)
                && let Some(line) = Line::around(bytes, 0..message.text.len(), self.max_line)
            {
                answer(&message, self.framer.skip_line(line.len))?;
                line.len
            } else {
                self.framer.push_line(bytes)
            };
            bytes = &bytes[len..];
        }
    }
}
