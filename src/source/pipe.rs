//! A pipe, and whatever else can only be read once, from front to back.

use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io, iter};

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, TryRecvError};
use highwater::WatermarkGenerator;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::blocks::{Chunk, Content, read_ahead};
use super::file::{MOST_HEAD_LEN, Mark};
use super::record::{Likeness, Opening, Record};
use super::{End, Next, Setup, Source, Start, Supply};
use crate::decode::position::Position;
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
    tap: Arc<Tap>,
    /// What has been taken in while another input was waited for.
    backlog: VecDeque<Chunk>,
    backlog_len: usize,
    has_ended: bool,
    /// The first bytes that have arrived.
    head: Vec<u8>,
    /// The texts that have been counted, with their names, for as long as this may be one of them.
    /// Nothing is handed on until then.
    rivals: Vec<(String, Opening)>,
    notice: Option<String>,
}

/// The pipe, and what the thread that reads it is doing.
#[derive(Default)]
struct Tap {
    file: OnceLock<File>,
    /// Whether the thread has taken bytes, or is about to, that it may not have handed on.
    is_busy: AtomicBool,
}

/// Whether a read would not wait. Without a `timeout`, this waits until it would not.
fn is_readable(file: &File, timeout: Option<&Timespec>) -> bool {
    let mut files = [PollFd::new(file, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut files, timeout)) != Ok(0)
}

struct Tapped(Arc<Tap>);

impl io::Read for Tapped {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let Some(mut file) = self.0.file.get() else {
            return Ok(0);
        };
        self.0.is_busy.store(false, Ordering::SeqCst);
        is_readable(file, None);
        self.0.is_busy.store(true, Ordering::SeqCst);
        file.read(room)
    }
}

/// A pipe begins as the text of this name did, whose events have been counted.
#[derive(Debug)]
pub struct SentAgain(String);

impl fmt::Display for SentAgain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "it begins as {} did in an earlier run, so events would count twice; send only what \
             is new, or give --lenient to read it as new",
            self.0
        )
    }
}

impl std::error::Error for SentAgain {}

pub fn open(path: &Path) -> io::Result<File> {
    if is_standard(path) {
        unbuffered(io::stdin())
    } else {
        File::open(path)
    }
}

impl Pipe {
    pub fn start(
        path: PathBuf,
        record: Record,
        rivals: Vec<(String, Opening)>,
        setup: &Setup,
    ) -> Start {
        Start {
            position: record.position.clone(),
            generator: record.generator.clone(),
            previous: None,
            is_dormant: false,
            source: Box::new(Self {
                path,
                setup: setup.clone(),
                record,
                chunks: None,
                tap: Arc::default(),
                backlog: VecDeque::new(),
                backlog_len: 0,
                has_ended: false,
                head: Vec::new(),
                rivals,
                notice: None,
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
        let (mut text, mut buffer, tap) = (None, Buffer::default(), self.tap.clone());
        let read = move || {
            let text = match &mut text {
                Some(_) if stop.load(Ordering::Relaxed) => return Ok(Vec::new()),
                Some(text) => text,
                none => {
                    tap.file.set(open(&path)?).ok();
                    none.insert(unpack::text(Tapped(tap.clone()), encoding)?)
                }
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
                let room = MOST_HEAD_LEN as usize - self.head.len();
                self.head.extend(chunk.iter().flatten().take(room));
                self.backlog.push_back(chunk);
                return true;
            }
            Err(why) => self.has_ended = is_stopping || why.is_disconnected(),
        }
        false
    }

    /// Whether what has arrived may yet turn out to be a text that has been counted.
    fn may_be_sent_again(&mut self) -> Result<bool> {
        let (head, mut same) = (&self.head, None);
        let is_whole = self.has_ended || head.len() == MOST_HEAD_LEN as usize;
        if let Some(mark) = self.record.pipe_head
            && head
                .get(..mark.offset as usize)
                .is_some_and(|it| Mark::new(mark.offset, it) == mark)
        {
            same = Some(self.record.name.clone());
        }
        self.rivals
            .retain(|(name, opening)| match opening.compare(head) {
                Likeness::Different => false,
                Likeness::SameTitlesSoFar => !is_whole,
                Likeness::SameEventsSoFar if !is_whole => true,
                Likeness::SameEventsSoFar | Likeness::Same => {
                    same = Some(name.clone());
                    false
                }
            });
        if let Some(name) = same {
            if !self.setup.follows && !self.setup.is_lenient {
                bail!(SentAgain(name));
            }
            (self.rivals, self.record.pipe_head) = Default::default();
            self.notice = Some(format!(
                "it begins as {name} did in an earlier run, and is read as new; events that both have count twice"
            ));
        }
        Ok(!self.rivals.is_empty())
    }
}

impl Source for Pipe {
    fn name(&self) -> &str {
        &self.record.name
    }

    fn next_block(&mut self, _: u64) -> Result<Supply> {
        if self.backlog.is_empty() {
            self.receive();
        }
        while self.may_be_sent_again()? {
            if !self.receive() && !self.has_ended {
                return Ok(Supply::Dry(More::Coming));
            }
        }
        let Some(bytes) = self.backlog.pop_front().transpose()? else {
            return Ok(Supply::Dry(match self.has_ended {
                true if self.setup.stop.load(Ordering::Relaxed) => More::CutOff,
                true => More::Never,
                false => More::Coming,
            }));
        };
        self.backlog_len -= bytes.len();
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
        let opening = Opening::of(&self.head, &position);
        Ok(vec![Record {
            position: position.for_a_new_text(),
            generator: generator.clone(),
            pipe_head: self.record.pipe_head.filter(|_| opening.is_none()),
            opening: opening.or(self.record.opening.clone()),
            ..self.record.clone()
        }])
    }

    fn is_live(&self) -> bool {
        true
    }

    /// Bytes that have left the pipe have made the thread busy before, so the order matters.
    fn is_drained(&self) -> bool {
        let has_bytes = self
            .tap
            .file
            .get()
            .is_some_and(|it| is_readable(it, Some(&Timespec::default())));
        self.has_ended || !has_bytes && !self.tap.is_busy.load(Ordering::SeqCst)
    }

    fn can_be_read_again(&self) -> bool {
        false
    }

    fn take_in(&mut self, room: usize) -> usize {
        let most = self.backlog_len + room;
        while self.backlog_len < most && self.receive() {}
        self.backlog_len
    }

    fn take_notice(&mut self) -> Option<String> {
        self.notice.take()
    }
}
