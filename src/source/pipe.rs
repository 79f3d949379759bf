//! A pipe, and whatever else can only be read once, from front to back.

use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{io, iter};

use anyhow::Result;
use crossbeam_channel::{Receiver, TryRecvError};
use highwater::WatermarkGenerator;

use super::blocks::{Chunk, Content, read_ahead};
use super::file::{Mark, SAMPLE_LEN};
use super::record::Record;
use super::{End, Next, Setup, Source, Start, Supply};
use crate::decode::event_reader::Position;
use crate::decode::sample::More;
use crate::diagnostics::console::Console;
use crate::io::buffer::Buffer;
use crate::io::identity::is_standard;
use crate::io::output::unbuffered;
use crate::io::unpack;

const CHUNKS_AHEAD: usize = 16;
/// After a signal, a pipe ends once it has been silent for this long.
const LAST_WAIT: Duration = Duration::from_millis(10);

pub struct Pipe {
    path: PathBuf,
    setup: Setup,
    record: Record,
    /// `None` until it is first asked for bytes, so that a run that is refused takes none.
    chunks: Option<Receiver<Chunk>>,
    /// What has been taken in while another input was waited for.
    backlog: VecDeque<Chunk>,
    backlog_len: usize,
    has_ended: bool,
    /// Its first KiB.
    head: Vec<u8>,
}

pub fn open(path: &Path) -> io::Result<File> {
    if is_standard(path) {
        unbuffered(io::stdin())
    } else {
        File::open(path)
    }
}

impl Pipe {
    pub fn start(path: PathBuf, record: Record, setup: &Setup) -> Start {
        Start {
            position: record.position.clone(),
            generator: record.generator.clone(),
            is_dormant: false,
            source: Box::new(Self {
                path,
                setup: setup.clone(),
                record,
                chunks: None,
                backlog: VecDeque::new(),
                backlog_len: 0,
                has_ended: false,
                head: Vec::new(),
            }),
        }
    }

    /// Opening happens on the thread too, since a named pipe does not open until it has a writer.
    fn spawn(&self) -> io::Result<Receiver<Chunk>> {
        let (path, encoding, stop) = (
            self.path.clone(),
            self.setup.encoding,
            self.setup.stop.clone(),
        );
        let (mut text, mut buffer) = (None, Buffer::default());
        let read = move || {
            let text = match &mut text {
                Some(_) if stop.load(Ordering::Relaxed) => return Ok(Vec::new()),
                Some(text) => text,
                none => none.insert(unpack::text(open(&path)?, encoding)?),
            };
            buffer.read(text).map(|()| buffer.to_vec())
        };
        read_ahead(
            iter::repeat_with(read),
            CHUNKS_AHEAD,
            Some(self.setup.bell.clone()),
        )
    }

    /// Moves a chunk to the backlog, if one has arrived.
    fn receive(&mut self) -> bool {
        let is_stopping = self.setup.stop.load(Ordering::Relaxed);
        let received = match &self.chunks {
            _ if self.has_ended => return false,
            Some(chunks) if is_stopping => {
                chunks.recv_timeout(LAST_WAIT).or(Err(TryRecvError::Empty))
            }
            Some(chunks) => chunks.try_recv(),
            None => match self.spawn() {
                Ok(chunks) => self.chunks.insert(chunks).try_recv(),
                Err(error) => Ok(Err(error)),
            },
        };
        match received {
            Ok(chunk) => {
                self.backlog_len += chunk.as_ref().map_or(0, Vec::len);
                self.has_ended = chunk.is_err();
                self.backlog.push_back(chunk);
                return true;
            }
            Err(why) => self.has_ended = is_stopping || why.is_disconnected(),
        }
        false
    }
}

impl Source for Pipe {
    fn name(&self) -> &str {
        &self.record.name
    }

    fn next_block(&mut self, _: u64) -> io::Result<Supply> {
        if self.backlog.is_empty() {
            self.receive();
        }
        let Some(bytes) = self.backlog.pop_front().transpose()? else {
            return Ok(Supply::Dry(match self.has_ended {
                true if self.setup.stop.load(Ordering::Relaxed) => More::CutOff,
                true => More::Never,
                false => More::Coming,
            }));
        };
        self.backlog_len -= bytes.len();
        let room = SAMPLE_LEN as usize - self.head.len();
        self.head.extend(bytes.iter().take(room));
        Ok(Supply::Block(Content::Bytes(bytes)))
    }

    fn advance(&mut self, _: Position, _: End, _: &Console) -> Result<Next> {
        Ok(if self.has_ended {
            Next::Ended
        } else {
            Next::NothingYet
        })
    }

    fn save(
        &mut self,
        position: Position,
        generator: &WatermarkGenerator,
        _: bool,
    ) -> io::Result<Vec<Record>> {
        let head = (!self.head.is_empty()).then(|| Mark::new(self.head.len() as u64, &self.head));
        Ok(vec![Record {
            position: position.for_a_new_text(),
            generator: generator.clone(),
            pipe_head: head.or(self.record.pipe_head),
            ..self.record.clone()
        }])
    }

    fn is_live(&self) -> bool {
        true
    }

    fn can_be_read_again(&self) -> bool {
        false
    }

    fn take_in(&mut self, room: usize) -> usize {
        let most = self.backlog_len + room;
        while self.backlog_len < most && self.receive() {}
        self.backlog_len
    }

    /// Notices a pipe that sends the same log again on each run.
    fn take_notice(&mut self) -> Option<String> {
        let earlier =
            (self.record.pipe_head).take_if(|mark| mark.offset <= self.head.len() as u64)?;
        (earlier == Mark::new(earlier.offset, &self.head[..earlier.offset as usize])).then(|| {
            "it begins as it did in the last run, so its events may be counted again; name the \
             file instead of piping it, and only what is new is read"
                .into()
        })
    }
}
