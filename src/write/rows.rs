//! Has rows sorted and rendered on any thread, and written in order.
//!
//! ```text
//! job 1:  sort, render ─ write ┐
//! job 2:    sort, render ───── write ┐      each job hands the output to the next
//! job 3:       sort, render ──────── write
//! ```

use std::collections::VecDeque;
use std::mem::replace;

use anyhow::Result;
use crossbeam_channel::{Receiver, bounded};

use crate::io::output::Output;
use crate::pool::{Pool, Ticket};
use crate::render::Renderer;
use crate::stream::row::Row;
use crate::value::Datum;
use crate::value::key::sorted_order;

const JOB_BYTES: usize = 64 << 10;
/// With so many bytes of rows still to be written, the next events wait.
const MOST_AHEAD: usize = 8 << 20;

pub struct Sink {
    pub out: Output,
    pub renderer: Box<dyn Renderer>,
}

/// The rows of one job. Its buffers are used again, which saves faulting their pages in.
#[derive(Default)]
struct Job {
    rows: Vec<Row>,
    /// The numbers of rows after which no more were ready.
    pauses: Vec<usize>,
    is_unsorted: bool,
    bytes: usize,
    text: Vec<u8>,
}

pub struct RowWriter {
    /// Here, or with the jobs. The last of those sends it back, with the first error.
    sink: Result<Sink, Receiver<(Sink, Result<()>)>>,
    /// A renderer that any job can copy, if each row is rendered by itself.
    shared: Option<Box<dyn Renderer>>,
    pool: Pool,
    next: Job,
    /// Each gives its buffers back, unless writing has failed.
    running: VecDeque<Ticket<Option<Job>>>,
    bytes_ahead: usize,
    spare: Vec<Job>,
}

impl RowWriter {
    pub fn new(sink: Sink, pool: Pool) -> Self {
        Self {
            shared: sink.renderer.copy(),
            sink: Ok(sink),
            pool,
            next: Job::default(),
            running: VecDeque::new(),
            bytes_ahead: 0,
            spare: Vec::new(),
        }
    }

    pub fn write(&mut self, row: Row) -> Result<()> {
        if self.next.bytes >= JOB_BYTES {
            self.submit()?;
        }
        self.next.push(row);
        Ok(())
    }

    /// Takes all the rows of one window, in any order.
    pub fn write_window(&mut self, rows: &mut Vec<Row>) -> Result<()> {
        self.submit()?;
        std::mem::swap(&mut self.next.rows, rows);
        (self.next.bytes, self.next.is_unsorted) =
            (self.next.rows.iter().map(bytes_of).sum(), true);
        self.submit()
    }

    /// No more rows are ready after the one that has just been written.
    pub fn pause(&mut self) {
        if self.shared.is_none() && self.next.pauses.last() != Some(&self.next.rows.len()) {
            self.next.pauses.push(self.next.rows.len());
        }
    }

    /// The output, once every row so far has gone into it.
    pub fn sink(&mut self) -> Result<&mut Sink> {
        while !self.running.is_empty() {
            self.wait_for_oldest();
        }
        if let Err(jobs) = &self.sink {
            let (sink, written) = jobs.recv().expect("the last job sends it");
            self.sink = Ok(sink);
            written.inspect_err(|_| self.next = Job::default())?;
        }
        let Ok(sink) = &mut self.sink else {
            unreachable!("it is back")
        };
        if !self.next.is_empty() {
            self.next.bytes = 0;
            self.next.render(&mut *sink.renderer);
            sink.out.write_all_of(&mut self.next.text)?;
        }
        Ok(sink)
    }

    fn submit(&mut self) -> Result<()> {
        if self.next.is_empty() {
            return Ok(());
        } else if self.pool.threads == 1 {
            return self.sink().map(drop);
        }
        let mut job = replace(&mut self.next, self.spare.pop().unwrap_or_default());
        let mut own = self.shared.as_ref().and_then(|it| it.copy());
        let (hand_on, next) = bounded(1);
        let earlier = replace(&mut self.sink, Err(next));
        self.bytes_ahead += job.bytes;
        self.running.push_back(self.pool.submit(move || {
            own.iter_mut()
                .for_each(|renderer| job.render(&mut **renderer));
            let (mut sink, written) = match earlier {
                Ok(sink) => (sink, Ok(())),
                Err(jobs) => jobs.recv().expect("the job before sends it"),
            };
            let written = written.and_then(|()| {
                job.render(&mut *sink.renderer);
                sink.out.write_all_of(&mut job.text)
            });
            let has_written = written.is_ok();
            hand_on.send((sink, written)).ok();
            has_written.then_some(job)
        }));
        while self.running.front().is_some_and(Ticket::is_ready) || self.bytes_ahead > MOST_AHEAD {
            if !self.wait_for_oldest() {
                return self.sink().map(drop);
            }
        }
        Ok(())
    }

    /// Returns whether it has written its rows.
    fn wait_for_oldest(&mut self) -> bool {
        let Some(mut job) = self.running.pop_front().and_then(|it| self.pool.wait(it)) else {
            self.bytes_ahead = 0;
            return false;
        };
        self.bytes_ahead = self
            .bytes_ahead
            .saturating_sub(std::mem::take(&mut job.bytes));
        if self.spare.len() < 2 {
            self.spare.push(job);
        }
        true
    }
}

impl Job {
    fn push(&mut self, row: Row) {
        self.bytes += bytes_of(&row);
        self.rows.push(row);
    }

    fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.pauses.is_empty()
    }

    /// Turns the rows that are left into text.
    fn render(&mut self, renderer: &mut dyn Renderer) {
        let Self { rows, text, .. } = self;
        if std::mem::take(&mut self.is_unsorted) {
            sorted_order(rows, |row| &row.key).for_each(|at| renderer.row(&rows[at], text));
        } else {
            let mut done = 0;
            for pause in self.pauses.drain(..) {
                rows[replace(&mut done, pause)..pause]
                    .iter()
                    .for_each(|row| renderer.row(row, text));
                renderer.pause(text);
            }
            rows[done..].iter().for_each(|row| renderer.row(row, text));
        }
        rows.clear();
    }
}

fn bytes_of(row: &Row) -> usize {
    let on_the_heap = |result: &Datum| match result {
        Datum::Json(json) => json.len(),
        _ => 0,
    };
    size_of::<Row>() + row.results.iter().map(on_the_heap).sum::<usize>()
}
