//! Blocks of input, and the threads that read and parse them ahead of their turn.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::thread;

use crossbeam_channel::{Receiver, Sender};

use super::log_file::LogFile;
use crate::decode::decoder::{Bounds, Decoder};
use crate::decode::events::Events;
use crate::io::buffer::Buffer;

/// Some bytes, cut anywhere, and the events that have been read from them.
#[derive(Default)]
pub struct Block {
    pub bytes: Buffer,
    /// Where the line of each event is in the bytes.
    pub lines: Vec<Bounds>,
    pub events: Events,
    /// It is empty because the file has been cut since it was opened.
    pub file_was_cut: bool,
}

pub enum Content {
    File(Arc<LogFile>, Range<u64>),
    Bytes(Vec<u8>),
}

pub struct Ticket(Receiver<io::Result<Block>>);

struct Job {
    content: Content,
    /// `None` while the time field is not known.
    decoder: Option<Arc<Decoder>>,
    block: Block,
    done: Sender<io::Result<Block>>,
}

/// The thread that owns the pool is one of its workers: it takes a job whenever it would wait.
pub struct Pool {
    submit: Sender<Job>,
    jobs: Receiver<Job>,
    spare: Vec<Block>,
    decoder: Option<Decoder>,
}

impl Pool {
    pub fn new(threads: usize) -> io::Result<Self> {
        let (submit, jobs) = crossbeam_channel::unbounded::<Job>();
        for _ in 1..threads {
            let jobs = jobs.clone();
            let mut decoder = None;
            thread::Builder::new()
                .spawn(move || jobs.iter().for_each(|job| job.run(&mut decoder)))?;
        }
        Ok(Self {
            submit,
            jobs,
            spare: Vec::new(),
            decoder: None,
        })
    }

    pub fn submit(&mut self, content: Content, decoder: Option<Arc<Decoder>>) -> Ticket {
        let (done, ticket) = crossbeam_channel::bounded(1);
        let job = Job {
            content,
            decoder,
            block: self.spare.pop().unwrap_or_default(),
            done,
        };
        self.submit
            .send(job)
            .expect("the pool itself receives jobs");
        Ticket(ticket)
    }

    pub fn wait(&mut self, Ticket(ticket): Ticket) -> io::Result<Block> {
        while ticket.is_empty()
            && let Ok(job) = self.jobs.try_recv()
        {
            job.run(&mut self.decoder);
        }
        ticket.recv().map_err(io::Error::other)?
    }

    pub fn recycle(&mut self, block: Block) {
        self.spare.push(block);
    }
}

impl Job {
    /// A thread keeps its `own` decoder from job to job, with the shapes that it has learned.
    fn run(self, own: &mut Option<Decoder>) {
        let Job {
            content,
            decoder,
            mut block,
            done,
        } = self;
        block.lines.clear();
        block.events.clear();
        let intact = match content {
            Content::Bytes(bytes) => {
                block.bytes = bytes.into();
                Ok(true)
            }
            Content::File(file, range) => file.read(range, &mut block.bytes),
        };
        if let Some(decoder) = decoder {
            own.take_if(|own| own.layout != decoder.layout);
            own.get_or_insert_with(|| Decoder::clone(&decoder))
                .read_lines(&block.bytes, &mut block.lines, &mut block.events);
        }
        // Nobody waits for the block if the run has ended early.
        done.send(intact.map(|intact| Block {
            file_was_cut: !intact,
            ..block
        }))
        .ok();
    }
}
