//! The threads that decode blocks ahead of their turn, and that sort and render rows.

use std::{io, thread};

use crossbeam_channel::{Receiver, Sender};

type Job = Box<dyn FnOnce() + Send>;

/// Jobs are started in the order of their submission. The thread that waits for one is one of the
/// workers: it takes other jobs in the meantime.
#[derive(Clone)]
pub struct Pool {
    submit: Sender<Job>,
    jobs: Receiver<Job>,
    pub threads: usize,
}

/// The result of a job, once there is one.
pub struct Ticket<T>(Receiver<T>);

impl<T> Ticket<T> {
    pub fn is_ready(&self) -> bool {
        !self.0.is_empty()
    }
}

impl Pool {
    pub fn new(threads: usize) -> io::Result<Self> {
        let (submit, jobs) = crossbeam_channel::unbounded::<Job>();
        for _ in 1..threads {
            let jobs = jobs.clone();
            thread::Builder::new().spawn(move || jobs.iter().for_each(|job| job()))?;
        }
        Ok(Self {
            submit,
            jobs,
            threads,
        })
    }

    pub fn submit<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Ticket<T> {
        let (done, ticket) = crossbeam_channel::bounded(1);
        // Nobody waits for the result if the run has ended early.
        let job = Box::new(move || drop(done.send(job())));
        self.submit
            .send(job)
            .expect("the pool itself receives jobs");
        Ticket(ticket)
    }

    pub fn wait<T>(&self, ticket: Ticket<T>) -> T {
        while !ticket.is_ready()
            && let Ok(job) = self.jobs.try_recv()
        {
            job();
        }
        ticket.0.recv().expect("a job does not panic")
    }
}
