//! From standard input to the texts of messages.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::thread;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};

use crate::diagnostics::console::say;
use crate::io::buffer::Buffer;
use crate::io::explain;
use crate::io::frame::{Array, Kind, Place};
use crate::io::framer::Framer;
use crate::io::output::unbuffered;
use crate::json::{Raw, Scanner, Selector};
use crate::node::protocol::Json;

/// The thread stops reading when the messages of so many reads are waiting.
const READS_AHEAD: usize = 16;
const UNREADABLE: &str = "cannot read standard input";
const HINT: &str = r#"waiting for JSON messages. Try {"type":"watermark","max_timestamp":"2024-01-15T10:00:00Z","allowed_lateness_ms":30000} or see --help; Ctrl-D ends."#;

/// The number of its first line, and a valid JSON object on one line.
type Message = (u64, Json);

/// What one read has brought: messages, and a warning for anything else.
type Arrivals = Vec<Result<Message, String>>;

/// A thread reads ahead, so that one write and one sync can serve all the requests that have
/// arrived.
pub struct Inbox {
    reads: Receiver<io::Result<Arrivals>>,
    waiting: VecDeque<Result<Message, String>>,
}

impl Inbox {
    pub fn open(max_line: usize) -> Result<Self> {
        let file = unbuffered(io::stdin()).context(UNREADABLE)?;
        if file.is_terminal() {
            say(HINT);
        }
        let (sender, reads) = crossbeam_channel::bounded(READS_AHEAD);
        let read = move || read_all(file, max_line, &sender).map_err(|it| sender.send(Err(it)));
        thread::Builder::new().spawn(move || read().is_ok())?;
        Ok(Self {
            reads,
            waiting: VecDeque::new(),
        })
    }

    /// Waits for the next message. Input that is none is reported and passed over.
    pub fn next_message(&mut self) -> Result<Option<Message>> {
        loop {
            match self.waiting.pop_front() {
                Some(Ok(message)) => return Ok(Some(message)),
                Some(Err(warning)) => say(warning),
                None => match self.reads.recv() {
                    Ok(read) => self.waiting.extend(read.context(UNREADABLE)?),
                    Err(_ended) => return Ok(None),
                },
            }
        }
    }

    /// Whether no further message has arrived yet. It never waits.
    pub fn is_empty(&mut self) -> Result<bool> {
        if self.waiting.is_empty()
            && let Ok(read) = self.reads.try_recv()
        {
            self.waiting.extend(read.context(UNREADABLE)?);
        }
        Ok(!self.waiting.iter().any(Result::is_ok))
    }
}

fn read_all(mut file: File, max_line: usize, to: &Sender<io::Result<Arrivals>>) -> io::Result<()> {
    let mut framer = Framer::new(Place::start(Array::Never), max_line);
    let (mut validator, mut chunk) = (Scanner::new(Selector::default()), Buffer::default());
    loop {
        chunk.read(&mut file)?;
        let mut rest = &chunk[..];
        while !rest.is_empty() {
            rest = &rest[framer.push_line(rest)..];
        }
        if chunk.is_empty() {
            framer.finish();
        }
        let arrivals = std::iter::from_fn(|| framer.pop()).filter_map(|frame| {
            let why = match frame.kind {
                Kind::Part => return None,
                Kind::TooLong => explain::too_long(max_line),
                Kind::Whole | Kind::CutOff => match validator.whole(frame.json()) {
                    Ok(_) => return Some(Ok((frame.line, Raw::new(frame.json()).to_json()))),
                    Err(failure) => explain::not_json(&frame, failure),
                },
            };
            Some(Err(format!("stdin:{}: ignored: {why}", frame.line)))
        });
        if to.send(Ok(arrivals.collect())).is_err() || chunk.is_empty() {
            return Ok(());
        }
    }
}
