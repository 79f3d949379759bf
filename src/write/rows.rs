//! Has rows finished and rendered on any thread, and written in order.
//!
//! ```text
//! job 1:  finish, render ─ write ┐
//! job 2:    finish, render ───── write ┐      each job hands the output to the next
//! job 3:       finish, render ──────── write
//! ```

use std::collections::VecDeque;
use std::mem::{replace, take};

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, bounded};

use crate::diagnostics::Unreadable;
use crate::io::output::Output;
use crate::pool::{Pool, Ticket};
use crate::render::Renderer;
use crate::stream::WholeWindow;
use crate::stream::row::Row;
use crate::value::Datum;

const JOB_BYTES: usize = 64 << 10;
/// With so many bytes of rows still to be written, the next events wait.
const MOST_AHEAD: usize = 8 << 20;
/// A window with more rows is written as it is rendered, so that it is not in memory twice.
const MOST_RENDERED_AHEAD: usize = 100_000;

pub struct Sink {
    pub out: Output,
    pub renderer: Box<dyn Renderer>,
}

/// What one job writes: some rows, or a whole window. Its buffers are used again, which saves
/// faulting their pages in.
#[derive(Default)]
struct Job {
    rows: Vec<Row>,
    /// The numbers of rows after which no more were ready.
    pauses: Vec<usize>,
    /// With whether a value that a row cannot have ends the run.
    window: Option<(WholeWindow, bool)>,
    bytes: usize,
    text: Vec<u8>,
    unreadable: Option<Unreadable>,
}

/// Where the sink is.
enum Holder {
    Here(Sink),
    /// The last job sends it back, with the first error.
    Jobs(Receiver<(Sink, Result<()>)>),
}

pub struct RowWriter {
    holder: Holder,
    /// A renderer that any job can copy, if each row is rendered by itself.
    shared: Option<Box<dyn Renderer>>,
    pool: Pool,
    next: Job,
    /// Each gives its buffers back, unless writing has failed.
    running: VecDeque<Ticket<Option<Job>>>,
    bytes_ahead: usize,
    spare: Option<Job>,
    pub unreadable: Option<Unreadable>,
}

impl RowWriter {
    pub fn new(sink: Sink, pool: Pool) -> Self {
        Self {
            shared: sink.renderer.copy(),
            holder: Holder::Here(sink),
            pool,
            next: Job::default(),
            running: VecDeque::new(),
            bytes_ahead: 0,
            spare: None,
            unreadable: None,
        }
    }

    pub fn write(&mut self, row: Row) -> Result<()> {
        if self.next.bytes >= JOB_BYTES {
            self.submit()?;
        }
        let on_the_heap = |result: &Datum| match result {
            Datum::Json(json) => json.len(),
            _ => 0,
        };
        self.next.bytes += size_of::<Row>() + row.results.iter().map(on_the_heap).sum::<usize>();
        self.next.rows.push(row);
        Ok(())
    }

    /// A value that a row cannot have `stops` the run, or else is `null`.
    pub fn write_window(&mut self, window: WholeWindow, stops: bool) -> Result<()> {
        self.next.bytes += window.count_rows() * size_of::<Row>();
        self.next.window = Some((window, stops));
        self.submit()
    }

    /// No more rows are ready after the one that has just been written.
    pub fn pause(&mut self) {
        if self.shared.is_none() {
            self.next.pauses.push(self.next.rows.len());
        }
    }

    /// The output, once every row so far has gone into it.
    pub fn sink(&mut self) -> Result<&mut Sink> {
        while !self.running.is_empty() {
            self.wait_for_oldest();
        }
        if let Holder::Jobs(last) = &self.holder {
            let (sink, written) = last.recv().expect("the last job sends it");
            self.holder = Holder::Here(sink);
            written.inspect_err(|_| self.next = Job::default())?;
        }
        let Holder::Here(sink) = &mut self.holder else {
            unreachable!("it is back")
        };
        if take(&mut self.next.bytes) > 0 || !self.next.pauses.is_empty() {
            self.next.write(sink)?;
            self.unreadable = self.unreadable.take().or(self.next.unreadable.take());
        }
        Ok(sink)
    }

    fn submit(&mut self) -> Result<()> {
        if self.pool.threads == 1 {
            return self.sink().map(drop);
        }
        let mut job = replace(&mut self.next, self.spare.take().unwrap_or_default());
        let is_small = job
            .window
            .as_ref()
            .is_none_or(|(it, _)| it.count_rows() <= MOST_RENDERED_AHEAD);
        let own = self
            .shared
            .as_ref()
            .filter(|_| is_small)
            .and_then(|it| it.copy());
        let (hand_on, next) = bounded(1);
        let earlier = replace(&mut self.holder, Holder::Jobs(next));
        self.bytes_ahead += job.bytes;
        self.running.push_back(self.pool.submit(move || {
            let rendered = own.map_or(Ok(()), |mut renderer| {
                job.render(&mut *renderer, |_| Ok(()))
            });
            let (mut sink, written) = match earlier {
                Holder::Here(sink) => (sink, Ok(())),
                Holder::Jobs(last) => last.recv().expect("the job before sends it"),
            };
            let written = written.and_then(|()| job.write(&mut sink)).and(rendered);
            let has_written = written.is_ok();
            hand_on.send((sink, written)).ok();
            has_written.then_some(job)
        }));
        let most_ahead = MOST_AHEAD * self.pool.threads.min(8) / 2;
        while self
            .running
            .front()
            .is_some_and(|it| it.is_ready() || self.bytes_ahead > most_ahead)
        {
            if !self.wait_for_oldest() {
                return self.sink().map(drop);
            }
        }
        Ok(())
    }

    /// Returns whether it has written its rows.
    fn wait_for_oldest(&mut self) -> bool {
        let Some(mut job) = self.running.pop_front().and_then(|it| self.pool.wait(it)) else {
            return false;
        };
        self.bytes_ahead -= take(&mut job.bytes);
        self.unreadable = self.unreadable.take().or(job.unreadable.take());
        self.spare = Some(job);
        true
    }
}

impl Job {
    /// Turns the rows that are left into text, which it may `pass_on` after each row of a window.
    fn render(
        &mut self,
        renderer: &mut dyn Renderer,
        mut pass_on: impl FnMut(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (
            Self {
                rows,
                pauses,
                window,
                text,
                unreadable,
                ..
            },
            mut done,
        ) = (self, 0);
        for pause in pauses.drain(..) {
            rows[replace(&mut done, pause)..pause]
                .iter()
                .for_each(|row| renderer.row(row, text));
            renderer.pause(text);
        }
        rows[done..].iter().for_each(|row| renderer.row(row, text));
        rows.clear();
        let Some((window, stops)) = window.take() else {
            return Ok(());
        };
        window.finish(|row, mut lacking| {
            if lacking.is_some() {
                stop_at(lacking.take_if(|_| stops))?;
                *unreadable = unreadable.take().or(lacking);
            }
            renderer.row(row, text);
            if text.len() < JOB_BYTES {
                Ok(())
            } else {
                pass_on(text)
            }
        })
    }

    fn write(&mut self, Sink { out, renderer }: &mut Sink) -> Result<()> {
        let rendered = self.render(&mut **renderer, |text| out.write_all_of(text));
        out.write_all_of(&mut self.text).and(rendered)
    }
}

/// Fails if a row has lacked a value.
pub fn stop_at(unreadable: Option<Unreadable>) -> Result<()> {
    match unreadable {
        Some(it) => bail!("in a row, {}", it.message),
        None => Ok(()),
    }
}
