//! Events in, rows out, and a count of what became of each event. No I/O happens here: the node
//! and every pipe tool drive this one [`Stream`].

mod outcome;
pub mod row;
pub mod totals;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use highwater::{
    Accumulator, Arrival, InputState, Origin, SavedWindows, Watermark, WatermarkGenerator, Window,
    WindowAssigner, WindowManager, WindowResult,
};
use serde::{Deserialize, Serialize};

use crate::decode::events::Event;
use crate::plan::Plan;
use crate::plan::windows::Windows;
use crate::time::{Duration, Time};
use crate::value::key::Key;
pub use outcome::{Counters, Fate, Refusal, Verdict};
use row::{Datum, Row};
use totals::{Tally, TooLarge, Totals};

/// The tallies are dropped at this many windows. That costs each window one full count.
const MOST_TALLIED: usize = 50_000;

/// What a stream leaves behind for a later process.
#[derive(Serialize, Deserialize)]
pub struct Snapshot<E = SavedWindows<Totals, Key>> {
    counters: Counters,
    engine: E,
}

pub struct Stream {
    plan: Plan,
    manager: WindowManager<Totals, Key, Windows>,
    counters: Counters,
    max_open: usize,
    /// The key of the last event.
    key: Key,
    /// The first column in which `null` has stood in for a sum too large for a float.
    too_large: Option<String>,
    /// The counts of distinct values in the last revision of each sliding window.
    tallies: HashMap<(Window, Key), Vec<Tally>>,
}

/// The way in.
impl Stream {
    pub fn new(plan: Plan, max_open: usize) -> Self {
        let mut manager = WindowManager::keyed(plan.windows.clone(), plan.generator())
            .with_update_for(plan.update_for.ticks());
        if plan.options.per_key {
            manager = manager.with_watermark_per_key();
        }
        manager.set_max_open(max_open);
        Self {
            plan,
            manager,
            counters: Counters::default(),
            max_open,
            key: Key::default(),
            too_large: None,
            tallies: HashMap::new(),
        }
    }

    /// Puts an event into its windows, and counts it.
    #[inline(always)]
    pub fn add(&mut self, event: &Event, origin: Origin) -> Result<Verdict, Refusal> {
        self.add_numbered(event, origin, self.counters.read)
    }

    /// As [`Stream::add`], for an event that `arrival` others came before.
    #[inline(always)]
    pub fn add_numbered(
        &mut self,
        event: &Event,
        origin: Origin,
        arrival: u64,
    ) -> Result<Verdict, Refusal> {
        self.prepare(event)?;
        let aggregates = &self.plan.aggregates;
        let placed = self.manager.insert(
            &self.key,
            event.time.0,
            origin,
            #[inline(always)]
            |totals| totals.add(aggregates, event, arrival),
        );
        let placed = placed.map_err(|error| self.full(error))?;
        let fate = match placed.arrival {
            Arrival::OnTime => {
                self.counters.partly_late += u64::from(placed.partly_late);
                self.count_accepted(event)
            }
            Arrival::Late => self.count(Fate::Late),
        };
        Ok(Verdict {
            fate,
            watermark: placed.watermark,
            window: placed.window,
        })
    }

    /// Judges an event by the watermark alone, and puts it into no window. The caller counts it.
    #[inline]
    pub fn observe(&mut self, event: &Event, origin: Origin) -> Result<Verdict, Refusal> {
        self.prepare(event)?;
        let watermark = match origin {
            Origin::Input(input) => self
                .manager
                .observe(&self.key, event.time.0, input)
                .map_err(|error| self.full(error))?,
            Origin::Caller(given) => given,
            _ => self.watermark(),
        };
        let fate = if watermark.is_ahead_of(event.time.0) {
            Fate::Late
        } else {
            Fate::Accepted
        };
        Ok(Verdict {
            fate,
            watermark,
            window: self.plan.windows.assign(event.time.0).newest,
        })
    }

    /// Adds totals that have been gathered elsewhere.
    pub fn merge(&mut self, key: &Key, window: Window, totals: Totals) -> Result<()> {
        let plan = &self.plan;
        let fits = !plan.windows.is_global()
            && [window.start, window.end]
                .iter()
                .all(|time| plan.range.contains(&Time(*time)))
            && key.texts().len() == plan.keys.len()
            && totals.fit(&plan.aggregates);
        ensure!(fits, "the line is damaged: it does not fit its own options");
        // A tally follows single events only.
        self.tallies.clear();
        let merged = self
            .manager
            .insert_window(key, window, |held| held.absorb(totals));
        merged
            .map(drop)
            .context("the line does not fit its own options")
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
}

/// The way out.
impl Stream {
    /// The next window that has been closed or updated.
    #[inline(always)]
    pub fn next_row(&mut self) -> Option<Row> {
        let closed = self.manager.drain_closed().next()?;
        self.counters.rows_written += 1;
        Some(self.finish(closed))
    }

    /// Closes every window.
    pub fn flush(&mut self) {
        self.manager.flush();
    }

    fn finish(&mut self, closed: WindowResult<Totals, Key>) -> Row {
        let WindowResult {
            window,
            key,
            value: mut totals,
            revision,
            replaces,
            ..
        } = closed;
        let results = if self.plan.is_partial {
            let json = serde_json::to_string(&totals).expect("totals are plain data");
            [Datum::Json(json)].into_iter().collect()
        } else {
            if revision > 0 && totals.has_many_distinct() {
                if self.tallies.len() == MOST_TALLIED {
                    self.tallies.clear();
                }
                totals.recount(self.tallies.entry((window, key.clone())).or_default());
            }
            let result = |aggregate| {
                totals.result(aggregate).unwrap_or_else(|TooLarge| {
                    self.too_large.get_or_insert_with(|| aggregate.name.clone());
                    Datum::Null
                })
            };
            self.plan.aggregates.columns.iter().map(result).collect()
        };
        Row {
            window,
            key,
            results,
            revision,
            replaces,
        }
    }

    pub fn column_too_large(&self) -> Option<&str> {
        self.too_large.as_deref()
    }
}

/// Watermarks, as [`WindowManager`] describes them.
impl Stream {
    pub fn watermark(&self) -> Watermark {
        self.manager.current_watermark()
    }

    pub fn watermark_of_last_key(&self) -> Watermark {
        self.manager.watermark_of(&self.key)
    }

    pub fn advance_watermark(&mut self, watermark: Watermark) {
        self.manager.advance_watermark(watermark);
    }

    pub fn max_delay(&self) -> Option<Duration> {
        self.manager.max_delay().map(|ticks| Duration(ticks as i64))
    }

    pub fn set_max_delay(&mut self, delay: Duration) {
        self.manager.set_max_delay(delay.ticks());
    }

    pub fn inputs(&self) -> &[WatermarkGenerator] {
        self.manager.inputs()
    }

    pub fn set_inputs(&mut self, generators: Vec<WatermarkGenerator>) {
        self.manager.set_inputs(generators);
    }

    pub fn set_input_state(&mut self, input: usize, state: InputState) {
        self.manager.set_input_state(input, state);
    }

    pub fn pass_time(&mut self, time: Duration) {
        self.manager.pass_time(time.ticks());
    }
}

/// Accounts, limits and snapshots.
impl Stream {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Counts an event that [`Stream::add`] has not.
    #[inline]
    pub fn count(&mut self, fate: Fate) -> Fate {
        self.counters.count(fate);
        fate
    }

    /// Counts an event whose values have gone into a window.
    #[inline]
    pub fn count_accepted(&mut self, event: &Event) -> Fate {
        self.counters.bad_values += u64::from(event.bad_values());
        self.count(Fate::Accepted)
    }

    /// Counts lines of output that have not come from [`Stream::next_row`].
    pub fn count_written(&mut self, lines: u64) {
        self.counters.rows_written += lines;
    }

    pub fn open_windows(&mut self) -> u64 {
        self.manager.count_open() as u64
    }

    pub fn max_open(&self) -> usize {
        self.max_open
    }

    pub fn set_max_open(&mut self, limit: usize) {
        self.max_open = limit;
        self.manager.set_max_open(limit);
    }

    pub fn snapshot(&mut self) -> Snapshot<impl Serialize> {
        Snapshot {
            counters: self.counters,
            engine: self.manager.snapshot(),
        }
    }

    pub fn restore(&mut self, snapshot: Snapshot) -> Result<()> {
        self.manager.resume::<serde_json::Error>(snapshot.engine)?;
        self.counters = snapshot.counters;
        Ok(())
    }
}
