//! Renders rows and writes them. While there are many, a thread of its own does that, so that the
//! main thread can go on with the next events.

use std::mem::replace;
use std::thread;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::io::output::Output;
use crate::render::Renderer;
use crate::stream::row::Row;
use crate::value::Datum;

/// The queue to the thread is long enough for the rows of a large window, but holds no more than a
/// few MiB.
const BATCH_BYTES: usize = 64 << 10;
const BATCHES_AHEAD: usize = 128;

pub struct Sink {
    pub out: Output,
    pub renderer: Box<dyn Renderer>,
}

/// Rows, each with a flag that says that the renderer should pause after it.
type Batch = Vec<(Row, bool)>;

pub struct RowWriter {
    /// `None` while the thread has it.
    sink: Option<Sink>,
    batch: Batch,
    batch_bytes: usize,
    /// Started for the first full batch, and kept until the end.
    thread: Option<WriterThread>,
    pub may_use_a_thread: bool,
}

impl RowWriter {
    pub fn new(sink: Sink) -> Self {
        Self {
            sink: Some(sink),
            batch: Batch::new(),
            batch_bytes: 0,
            thread: None,
            may_use_a_thread: false,
        }
    }

    #[inline(always)]
    pub fn write(&mut self, row: Row) -> Result<()> {
        if self.batch_bytes >= BATCH_BYTES && !(self.may_use_a_thread && self.send_batch()?) {
            self.sink()?;
        }
        self.batch_bytes += size_of::<Row>() + row.results.iter().map(heap_bytes).sum::<usize>();
        self.batch.push((row, false));
        Ok(())
    }

    /// No more rows are ready after the one that has just been written.
    pub fn pause(&mut self) {
        if let Some((_, is_last)) = self.batch.last_mut() {
            *is_last = true;
        }
    }

    /// The output, once every row so far has gone into it.
    pub fn sink(&mut self) -> Result<&mut Sink> {
        if let (None, Some(thread)) = (&self.sink, &mut self.thread) {
            thread.queue = None;
            let (sink, written) = thread.returned.recv().expect("writing does not panic");
            self.sink = Some(sink);
            written.inspect_err(|_| self.batch.clear())?;
        }
        let sink = self.sink.as_mut().expect("the thread has returned it");
        self.batch_bytes = 0;
        if !self.batch.is_empty() {
            sink.write(&mut self.batch)?;
        }
        Ok(sink)
    }

    /// Returns false if the thread could not write an earlier batch. [`Self::sink`] then says why.
    fn send_batch(&mut self) -> Result<bool> {
        let thread = match &mut self.thread {
            Some(thread) => thread,
            none => none.insert(WriterThread::start()?),
        };
        if let Some(sink) = self.sink.take() {
            let (queue, batches) = bounded(BATCHES_AHEAD);
            thread.jobs.send((sink, batches)).ok();
            thread.queue = Some(queue);
        }
        let next = thread.emptied.try_recv();
        let next = next.unwrap_or_else(|_| Batch::with_capacity(self.batch.len()));
        let batch = replace(&mut self.batch, next);
        self.batch_bytes = 0;
        Ok(thread
            .queue
            .as_ref()
            .is_some_and(|it| it.send(batch).is_ok()))
    }
}

/// Its job is to write batches to a sink until their queue is closed, and then to return the sink.
struct WriterThread {
    jobs: Sender<(Sink, Receiver<Batch>)>,
    queue: Option<Sender<Batch>>,
    returned: Receiver<(Sink, Result<()>)>,
    /// Batches that have been written. Using them again saves faulting their pages in.
    emptied: Receiver<Batch>,
}

impl WriterThread {
    fn start() -> Result<Self> {
        let (jobs, next_jobs) = unbounded::<(Sink, Receiver<Batch>)>();
        let ((return_sink, returned), (return_batch, emptied)) = (unbounded(), unbounded());
        let work = move || {
            for (mut sink, batches) in next_jobs {
                let written = batches.into_iter().try_for_each(|mut batch| {
                    sink.write(&mut batch)?;
                    return_batch.send(batch).ok();
                    Ok(())
                });
                return_sink.send((sink, written)).ok();
            }
        };
        let started = thread::Builder::new().spawn(work);
        started.context("cannot start the thread that writes rows")?;
        Ok(Self {
            jobs,
            queue: None,
            returned,
            emptied,
        })
    }
}

impl Sink {
    /// Empties the batch, even if it cannot be written.
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let written = batch.iter().try_for_each(|(row, is_last)| {
            self.renderer.row(row, &mut self.out.buffer);
            if *is_last {
                self.renderer.pause(&mut self.out.buffer);
            }
            self.out.flush_if_full()
        });
        batch.clear();
        written
    }
}

fn heap_bytes(result: &Datum) -> usize {
    match result {
        Datum::Json(json) => json.len(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::thread::ThreadId;

    use highwater::Window;

    use super::*;

    /// Reports the start of each row's window, and the thread that has rendered it.
    struct Witness(Sender<(i64, ThreadId)>);

    impl Renderer for Witness {
        fn row(&mut self, row: &Row, _: &mut Vec<u8>) {
            self.0
                .send((row.window.start, thread::current().id()))
                .unwrap();
        }
    }

    #[test]
    fn rows_that_close_one_at_a_time_are_written_in_order_by_one_thread() {
        let (witness, rendered) = unbounded();
        let mut writer = RowWriter::new(Sink {
            out: Output::stdout().unwrap(),
            renderer: Box::new(Witness(witness)),
        });
        writer.may_use_a_thread = true;
        for start in 0..20_000 {
            let window = Window {
                start,
                end: start + 1,
            };
            writer
                .write(Row::new(window, Default::default(), Default::default()))
                .unwrap();
            writer.pause();
            if start % 2_000 == 1_999 {
                // As a checkpoint does.
                writer.sink().unwrap();
                assert_eq!(rendered.len() as i64, start + 1);
            }
        }
        let (starts, mut threads): (Vec<_>, HashSet<_>) = rendered.try_iter().unzip();
        assert!(starts.into_iter().eq(0..20_000));
        threads.remove(&thread::current().id());
        assert_eq!(threads.len(), 1);
    }
}
