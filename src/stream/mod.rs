//! JSON events in, rows out, and a count of what became of each event. No I/O happens here: the
//! node and every pipe tool drive this one [`Stream`].

pub mod aggregate;
pub mod event;
pub mod key;
mod number;
pub mod options;
pub mod plan;
pub mod row;
pub mod windows;

use std::fmt;

use anyhow::Result;
use highwater::{Arrival, Origin, Placement, Watermark, WindowManager};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use aggregate::Totals;
use event::Event;
use key::Key;
use plan::Plan;
use row::{Row, RowWriter};
use windows::Windows;

pub type Manager = WindowManager<Totals, Key, Windows>;

/// Always `read = accepted + late + rejected`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub read: u64,
    pub accepted: u64,
    pub late: u64,
    pub rejected: u64,
    pub partly_late: u64,
    pub bad_values: u64,
    pub rows_written: u64,
}

impl Counters {
    #[inline]
    pub fn count(&mut self, arrival: Arrival) {
        self.read += 1;
        match arrival {
            Arrival::OnTime => self.accepted += 1,
            Arrival::Late => self.late += 1,
        }
    }

    pub fn are_all_rejected(&self) -> bool {
        self.read > 0 && self.rejected == self.read
    }

    pub fn to_json(self) -> String {
        serde_json::to_string(&self).expect("counters are plain numbers")
    }

    pub fn count_rejected(&mut self) {
        self.read += 1;
        self.rejected += 1;
    }
}

/// Why a readable event was not taken. Nothing has changed, and it is not counted yet.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    OutOfRange,
    Full { what: &'static str, limit: usize },
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Refusal::OutOfRange => f.write_str("its window is not within the years 0000 to 9999"),
            Refusal::Full { what, limit } => {
                write!(
                    f,
                    "the limit of {limit} {what} is reached; --max-open raises it"
                )
            }
        }
    }
}

/// What a stream leaves behind for a later process.
#[derive(Serialize, Deserialize)]
pub struct Snapshot<E = Box<RawValue>> {
    counters: Counters,
    engine: E,
}

pub struct Stream {
    pub plan: Plan,
    pub manager: Manager,
    pub counters: Counters,
    pub rows: RowWriter,
    pub max_open: usize,
    /// The key of the last event.
    key: Key,
}

impl Stream {
    pub fn new(plan: Plan, max_open: usize) -> Self {
        let manager = plan.manager(max_open);
        let (rows, counters) = (RowWriter::new(&plan), Counters::default());
        Self {
            plan,
            manager,
            counters,
            rows,
            max_open,
            key: Key::default(),
        }
    }

    /// Puts an event into its windows, and counts it.
    #[inline(always)]
    pub fn add(&mut self, event: &Event, origin: Origin) -> Result<Placement, Refusal> {
        self.prepare(event)?;
        let (aggregates, arrival) = (&self.plan.aggregates, self.counters.read);
        let placed = self.manager.insert(
            &self.key,
            event.time.0,
            origin,
            #[inline(always)]
            |totals| aggregates.add(totals, event, arrival),
        );
        let placement = placed.map_err(|error| self.full(error))?;
        self.counters.count(placement.arrival);
        if placement.arrival == Arrival::OnTime {
            self.counters.partly_late += u64::from(placement.partly_late);
            self.counters.bad_values += u64::from(event.bad_values());
        }
        Ok(placement)
    }

    /// Lets an event move the watermark, and returns the one from before it. Counts nothing.
    #[inline]
    pub fn observe(&mut self, event: &Event, input: usize) -> Result<Watermark, Refusal> {
        self.prepare(event)?;
        self.manager
            .observe(&self.key, event.time.0, input)
            .map_err(|error| self.full(error))
    }

    /// Counts an event as late if it is behind `watermark`, and else as accepted.
    #[inline]
    pub fn count_without_window(&mut self, event: &Event, watermark: Watermark) -> Arrival {
        let arrival = if watermark.is_ahead_of(event.time.0) {
            Arrival::Late
        } else {
            Arrival::OnTime
        };
        self.counters.count(arrival);
        arrival
    }

    pub fn set_max_open(&mut self, limit: usize) {
        self.max_open = limit;
        self.manager.set_max_open(limit);
    }

    #[inline(always)]
    fn prepare(&mut self, event: &Event) -> Result<(), Refusal> {
        let (head, tail) = event.key();
        self.key.set(head, tail);
        if self.plan.windows_fit(event.time) {
            Ok(())
        } else {
            Err(Refusal::OutOfRange)
        }
    }

    fn full(&self, error: highwater::Error) -> Refusal {
        let what = match error {
            highwater::Error::TooManyKeys => "keys with their own watermark",
            _ => "windows × keys held",
        };
        Refusal::Full {
            what,
            limit: self.max_open,
        }
    }

    /// The watermark of the last event's key.
    pub fn watermark_of_last_key(&self) -> Watermark {
        self.manager.watermark_of(&self.key)
    }

    /// The next window that has been closed or updated.
    #[inline(always)]
    pub fn next_row(&mut self) -> Option<Row> {
        let row = self.manager.drain_closed().next()?;
        self.counters.rows_written += 1;
        Some(row)
    }

    pub fn snapshot(&mut self) -> Snapshot<impl Serialize> {
        Snapshot {
            counters: self.counters,
            engine: self.manager.snapshot(),
        }
    }

    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.manager
            .restore(&mut serde_json::Deserializer::from_str(
                snapshot.engine.get(),
            ))?;
        self.counters = snapshot.counters;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
