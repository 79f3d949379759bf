//! Renders rows and writes them. While there are many, a thread of its own does that, so that the
//! main thread can go on with the next events.

use std::mem::replace;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};

use crate::io::output::Output;
use crate::render::Renderer;
use crate::stream::row::{Datum, Row};

/// The thread is started after this many rows in a row have been written without anyone else
/// needing the output.
const ROWS_BEFORE_A_THREAD: usize = 1024;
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

enum Place {
    Here {
        sink: Sink,
        rows: usize,
    },
    Away {
        batch: Batch,
        bytes: usize,
        batches: Sender<Batch>,
        /// Batches that have been written. Using them again saves faulting their pages in.
        emptied: Receiver<Batch>,
        thread: JoinHandle<(Sink, Result<()>)>,
    },
    /// The sink is being moved between threads, or was lost because the thread could not be
    /// started.
    Nowhere,
}

pub struct RowWriter {
    place: Place,
    pub may_use_a_thread: bool,
}

impl RowWriter {
    pub fn new(sink: Sink) -> Self {
        Self {
            place: Place::Here { sink, rows: 0 },
            may_use_a_thread: false,
        }
    }

    pub fn write(&mut self, row: Row) -> Result<()> {
        match &mut self.place {
            Place::Away {
                batch,
                bytes,
                batches,
                emptied,
                ..
            } => {
                if *bytes >= BATCH_BYTES {
                    *bytes = 0;
                    let next = emptied
                        .try_recv()
                        .unwrap_or_else(|_| Vec::with_capacity(batch.len()));
                    if batches.send(replace(batch, next)).is_err() {
                        return self.sink().map(drop);
                    }
                }
                *bytes += size_of::<Row>() + row.results.iter().map(heap_bytes).sum::<usize>();
                batch.push((row, false));
                Ok(())
            }
            Place::Here { sink, rows } => {
                sink.write(&row, false)?;
                *rows += 1;
                if *rows >= ROWS_BEFORE_A_THREAD && self.may_use_a_thread {
                    self.send_away()
                } else {
                    Ok(())
                }
            }
            Place::Nowhere => self.sink().map(drop),
        }
    }

    /// No more rows are ready for now.
    pub fn pause(&mut self) -> Result<()> {
        if let Place::Away { batch, .. } = &mut self.place
            && let Some((_, is_last)) = batch.last_mut()
        {
            *is_last = true;
            return Ok(());
        }
        let Sink { out, renderer } = self.sink()?;
        renderer.pause(&mut out.buffer);
        Ok(())
    }

    /// The output, once every row so far has gone into it.
    pub fn sink(&mut self) -> Result<&mut Sink> {
        if matches!(self.place, Place::Away { .. })
            && let Place::Away {
                batch,
                batches,
                thread,
                ..
            } = replace(&mut self.place, Place::Nowhere)
        {
            // If the thread has stopped, its result says why.
            batches.send(batch).ok();
            drop(batches);
            let (sink, written) = thread.join().expect("writing does not panic");
            self.place = Place::Here { sink, rows: 0 };
            written?;
        }
        match &mut self.place {
            Place::Here { sink, .. } => Some(sink),
            _ => None,
        }
        .context("cannot start the thread that writes rows")
    }

    fn send_away(&mut self) -> Result<()> {
        let Place::Here { mut sink, .. } = replace(&mut self.place, Place::Nowhere) else {
            return Ok(());
        };
        let (batches, arriving) = crossbeam_channel::bounded::<Batch>(BATCHES_AHEAD);
        let (give_back, emptied) = crossbeam_channel::unbounded();
        let thread = thread::Builder::new().spawn(move || {
            let write = |mut batch: Batch| {
                for (row, is_last) in &batch {
                    sink.write(row, *is_last)?;
                }
                batch.clear();
                give_back.send(batch).ok();
                Ok(())
            };
            let written = arriving.iter().try_for_each(write);
            (sink, written)
        })?;
        self.place = Place::Away {
            batch: Batch::new(),
            bytes: 0,
            batches,
            emptied,
            thread,
        };
        Ok(())
    }
}

impl Sink {
    fn write(&mut self, row: &Row, is_last: bool) -> Result<()> {
        self.renderer.row(row, &mut self.out.buffer);
        if is_last {
            self.renderer.pause(&mut self.out.buffer);
        }
        self.out.flush_if_full()
    }
}

fn heap_bytes(result: &Datum) -> usize {
    match result {
        Datum::Json(json) => json.len(),
        _ => 0,
    }
}
