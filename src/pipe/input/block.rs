//! Blocks of input, and the threads that read and parse them ahead of their turn.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::thread;

use crossbeam_channel::{Receiver, Sender};

use super::reader::EventReader;
use crate::io::framer::Line;
use crate::stream::event::Events;

/// Some bytes, cut anywhere, and the events that have been read from them.
#[derive(Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    /// Where each of the events starts, and its line.
    pub lines: Vec<(usize, Line)>,
    pub events: Events,
    /// The file ended before the block did: it has been cut since it was opened.
    pub is_short: bool,
}

pub enum Content {
    File(Arc<File>, Range<u64>),
    Bytes(Vec<u8>),
}

pub struct Ticket(Receiver<io::Result<Block>>);

struct Job {
    content: Content,
    /// `None` while the time field is not known.
    reader: Option<Arc<EventReader>>,
    block: Block,
    done: Sender<io::Result<Block>>,
}

/// The thread that owns the pool is one of its workers: it takes a job whenever it would wait.
pub struct Pool {
    submit: Sender<Job>,
    jobs: Receiver<Job>,
    spare: Vec<Block>,
}

impl Pool {
    pub fn new(threads: usize) -> io::Result<Self> {
        let (submit, jobs) = crossbeam_channel::unbounded::<Job>();
        for _ in 1..threads {
            let jobs = jobs.clone();
            thread::Builder::new().spawn(move || jobs.iter().for_each(Job::run))?;
        }
        Ok(Self {
            submit,
            jobs,
            spare: Vec::new(),
        })
    }

    pub fn submit(&mut self, content: Content, reader: Option<Arc<EventReader>>) -> Ticket {
        let (done, ticket) = crossbeam_channel::bounded(1);
        let job = Job {
            content,
            reader,
            block: self.spare.pop().unwrap_or_default(),
            done,
        };
        self.submit
            .send(job)
            .expect("the pool itself receives jobs");
        Ticket(ticket)
    }

    pub fn wait(&self, Ticket(ticket): Ticket) -> io::Result<Block> {
        while ticket.is_empty()
            && let Ok(job) = self.jobs.try_recv()
        {
            job.run();
        }
        ticket.recv().map_err(io::Error::other)?
    }

    pub fn recycle(&mut self, block: Block) {
        self.spare.push(block);
    }
}

impl Job {
    fn run(self) {
        let Job {
            content,
            reader,
            mut block,
            done,
        } = self;
        block.lines.clear();
        block.events.clear();
        let filled = match content {
            Content::Bytes(bytes) => Ok((block.bytes, block.is_short) = (bytes, false)),
            Content::File(file, range) => {
                let len = (range.end - range.start) as usize;
                read_at(&file, range, &mut block.bytes)
                    .map(|()| block.is_short = block.bytes.len() < len)
            }
        };
        if let Some(reader) = reader {
            EventReader::clone(&reader).read_lines(&mut block);
        }
        // Nobody waits for the block if the run has ended early.
        done.send(filled.map(|()| block)).ok();
    }
}

/// Replaces `bytes` by as much of `range` as the file has.
pub fn read_at(file: &File, range: Range<u64>, bytes: &mut Vec<u8>) -> io::Result<()> {
    bytes.resize((range.end - range.start) as usize, 0);
    let mut filled = 0;
    while filled < bytes.len() {
        match file.read_at(&mut bytes[filled..], range.start + filled as u64) {
            Ok(0) => bytes.truncate(filled),
            Ok(len) => filled += len,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
