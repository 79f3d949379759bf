//! The threads that read and parse blocks ahead of their turn.

use std::sync::Arc;
use std::{io, thread};

use crossbeam_channel::{Receiver, Sender};

use crate::decode::decoder::Decoder;
use crate::decode::event_reader::Block;
use crate::source::blocks::Content;

/// There is no block if its file has been truncated.
type Done = io::Result<Option<Block>>;

pub struct Ticket(Receiver<Done>);

struct Job {
    content: Content,
    /// `None` while the time field is not known.
    decoder: Option<Arc<Decoder>>,
    block: Block,
    done: Sender<Done>,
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

    pub fn wait(&mut self, Ticket(ticket): Ticket) -> Done {
        while ticket.is_empty()
            && let Ok(job) = self.jobs.try_recv()
        {
            job.run(&mut self.decoder);
        }
        ticket.recv().map_err(io::Error::other)?
    }

    pub fn recycle(&mut self, block: Block) {
        if !block.bytes.is_empty() {
            self.spare.push(block);
        }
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
        let loaded = content.load(&mut block.bytes);
        if let Some(decoder) = &decoder {
            own.take_if(|own| (&own.dialect, &own.file) != (&decoder.dialect, &decoder.file));
            own.get_or_insert_with(|| Decoder::clone(decoder))
                .read_lines(&block.bytes, &mut block.lines, &mut block.events);
        }
        block.decoder = decoder;
        // Nobody waits for the block if the run has ended early.
        done.send(loaded.map(|is_intact| is_intact.then_some(block)))
            .ok();
    }
}
