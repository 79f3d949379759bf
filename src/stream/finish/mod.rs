//! The way from closed windows to the rows that are written: fill, finish, compute, having, top.

mod compute;
mod earlier;
mod fill;
mod readings;
mod top;

use std::collections::HashMap;
use std::hint::black_box;
use std::iter::from_fn;
use std::mem::swap;

use anyhow::Result;
use highwater::{Accumulator, ClosedWindow, Watermark, Window, WindowAssigner, WindowResult};

use crate::aggregate::{Distinct, Running, Tally, TooLarge};
use crate::decode::batch::Event;
use crate::diagnostics::Unreadable;
use crate::expression::{Context, Conventions};
use crate::plan::Plan;
use crate::stream::Remarks;
use crate::stream::row::{Results, Row};
use crate::stream::totals::Totals;
use crate::time::Time;
use crate::value::Datum;
use crate::value::key::{self, Key};
use compute::Computer;
pub use earlier::EarlierRows;
pub use fill::Fill;
use fill::{MOST_EMPTY_WINDOWS, Unfinished};
pub use readings::LastValues;
use top::Top;

pub struct Stages {
    pub finisher: Finisher,
    pub fill: Option<Fill>,
    /// The time of the newest event, even if it was late or filtered.
    pub newest: Option<i64>,
    /// After a flush, steps that begin later than this get no row.
    pub last_step: Option<i64>,
    pub computer: Computer,
    top: Top,
    conventions: Conventions,
    pub remarks: Remarks,
}

impl Stages {
    pub fn new(plan: &Plan) -> Self {
        Self {
            finisher: Finisher::default(),
            fill: plan.options.fills().then(|| Fill::new(plan)),
            newest: None,
            last_step: None,
            computer: Computer::default(),
            top: Top::default(),
            conventions: plan.conventions(),
            remarks: Remarks::default(),
        }
    }

    pub fn restore(&mut self, fill: Option<Fill>, newest: Option<i64>) {
        self.newest = newest.max(fill.as_ref().and_then(|it| it.newest));
        if let (Some(own), Some(saved)) = (&mut self.fill, fill) {
            *own = saved;
        }
    }

    #[inline(always)]
    pub fn note_event(&mut self, time: Time) {
        self.newest = self.newest.max(Some(time.0));
        if self.last_step.take().is_some() {
            // A window that has been flushed may begin anew.
            self.finisher.steps.clear();
        }
    }

    /// An event is before `--since`.
    pub fn note_early(&mut self, event: Event, watermark: Watermark, plan: &Plan) {
        if let Some(fill) = &mut self.fill {
            fill.note_early(&event.key().into(), event.time(), watermark, plan);
        }
        self.finisher.last_values.note_early(event, plan);
    }

    /// Each stage takes as many rows from the one before it as it needs.
    pub fn next(
        &mut self,
        closed: impl Iterator<Item = WindowResult<Totals, Key>>,
        watermark: Watermark,
        plan: &Plan,
    ) -> Option<Row> {
        // With `--fill`, filtered events open a window without adding to it. If the run is cut
        // short in that window, it gets no row.
        let until = self
            .fill
            .as_ref()
            .and_then(|fill| fill.until)
            .unwrap_or(i64::MAX);
        let closed = closed.filter(|it| it.window.end <= until || !it.value.is_empty());
        let has_begun = |window: Window| {
            self.last_step
                .is_none_or(|last| plan.windows.slice(window.end - 1).start <= last)
        };
        let mut closed = closed.filter(|it| has_begun(it.window));
        self.finisher.newest = self.newest.unwrap_or(Time::MIN.0);
        let finished = from_fn(|| {
            let Some(fill) = &mut self.fill else {
                return Some(self.finisher.row(closed.next()?, plan, &mut self.remarks));
            };
            let mut with_events = closed.by_ref().map(|it| Unfinished {
                window: it.window,
                key: it.key,
                totals: it.value,
            });
            let mut next = fill.next(&mut with_events, watermark, plan)?;
            let mut row = Row::new(next.window, next.key, Results::new());
            self.finisher
                .fill_in(&mut row, &mut next.totals, plan, &mut self.remarks);
            Some(row)
        });
        // Sliding windows that reach back before `--since 1h` lack their first events.
        let is_whole = |row: &Row| {
            !(plan.options.filter.looks_back && plan.options.is_sliding())
                || Time(row.window.start) >= plan.filter.times.start
        };
        let mut whole = finished.filter(is_whole);
        // The stages are skipped if none is in use, since each would copy the row.
        if plan.is_partial || !plan.has_row_stages {
            return whole.next();
        }
        let context = Context::new(&self.conventions);
        let mut kept = from_fn(|| self.computer.next(&mut whole, watermark, plan, &context));
        let row = match plan.options.rows.top {
            Some(count) => self.top.next(&mut kept, count, plan),
            None => kept.next(),
        };
        if let Some(unreadable) = context.take_unreadable() {
            self.remarks.unreadable.get_or_insert(*unreadable);
        }
        if let Some(fill) = &mut self.fill {
            if fill.has_given_up {
                let remedy = match plan.options.rows.fill_for {
                    Some(_) => "--having kept none of those rows",
                    None => "--fill-for sets another limit",
                };
                self.remarks.notice("fill", || format!("a key had no events in {MOST_EMPTY_WINDOWS} windows, and is filled no further; a time may be wrong, and {remedy}"));
            }
            fill.unseen_windows *= u32::from(row.is_none());
        }
        row
    }

    /// Whether a row may come although no window is waiting to be taken.
    pub fn may_have_rows(&self) -> bool {
        self.fill.is_some() || !self.computer.is_empty() || !self.top.is_empty()
    }

    /// What is remembered of keys, apart from their windows.
    pub fn held(&self) -> usize {
        self.finisher.last_values.len()
            + self.computer.earlier.len()
            + self.fill.as_ref().map_or(0, Fill::keys)
    }
}

/// A closed window that any thread can finish.
pub struct WholeWindow {
    pub(super) closed: ClosedWindow<Totals, Key>,
    pub(super) plan: Box<Plan>,
}

impl WholeWindow {
    pub fn count_rows(&self) -> usize {
        self.closed.keys.len()
    }

    /// Gives each of its rows in order, with the first value that it needed and could not have.
    pub fn finish(
        mut self,
        mut each: impl FnMut(&Row, Option<Unreadable>) -> Result<()>,
    ) -> Result<()> {
        let ClosedWindow {
            window,
            keys,
            values,
        } = &mut self.closed;
        let (mut finisher, mut remarks) = (Finisher::default(), Remarks::default());
        let mut row = Row::new(*window, Key::default(), Results::new());
        for indices in key::sorted_order(keys).chunks(32) {
            // A first look at a few rows lets the cache misses for them overlap.
            for &index in indices {
                black_box(keys[index as usize].borrowed().tail.len());
                values[index as usize].touch();
            }
            for &index in indices {
                swap(&mut row.key, &mut keys[index as usize]);
                finisher.fill_in(
                    &mut row,
                    &mut values[index as usize],
                    &self.plan,
                    &mut remarks,
                );
                each(&row, remarks.unreadable.take())?;
            }
        }
        Ok(())
    }
}

/// All tallies are dropped once this many windows have one. Each of those windows is then counted
/// in full at its next revision.
const MOST_TALLIED: usize = 50_000;

/// Turns the totals of a closed window into its row, and keeps what later rows need to know of it.
#[derive(Default)]
pub struct Finisher {
    pub last_values: LastValues,
    /// The time of the newest event.
    newest: i64,
    /// The counts of distinct values in the last revision of each sliding window.
    pub tallies: HashMap<(Window, Key), Vec<Tally>>,
    /// The last step of each key, with its distinct values.
    steps: HashMap<Key, (Window, Vec<Running>)>,
}

impl Finisher {
    #[inline(always)]
    pub fn row(
        &mut self,
        closed: WindowResult<Totals, Key>,
        plan: &Plan,
        remarks: &mut Remarks,
    ) -> Row {
        let WindowResult {
            window,
            key,
            value: mut totals,
            revision,
            replaces,
            ..
        } = closed;
        if (revision > 0 || plan.options.step.is_some()) && totals.has_many_distinct() {
            self.recount(&mut totals, (window, &key), revision, plan);
        }
        let mut row = Row {
            window,
            key,
            results: Results::new(),
            revision,
            replaces,
        };
        self.fill_in(&mut row, &mut totals, plan, remarks);
        row
    }

    /// Counts distinct values with the help of the window's last revision or step.
    fn recount(
        &mut self,
        totals: &mut Totals,
        (window, key): (Window, &Key),
        revision: u64,
        plan: &Plan,
    ) {
        if revision > 0 {
            if self.tallies.len() == MOST_TALLIED {
                self.tallies.clear();
            }
            return totals.recount(
                self.tallies.entry((window, key.clone())).or_default(),
                Distinct::recount,
            );
        }
        let earlier = self
            .steps
            .remove(key)
            .filter(|(last, _)| last.start == window.start && last.end < window.end);
        let mut running = earlier.map_or(Vec::new(), |(_, running)| running);
        totals.recount(&mut running, |step, running: &mut Running| {
            running.count(step)
        });
        if window.end < plan.windows.assign(window.start).newest.end {
            self.steps.insert(key.clone(), (window, running));
        }
    }

    /// Gives a row the results of its totals.
    fn fill_in(&mut self, row: &mut Row, totals: &mut Totals, plan: &Plan, remarks: &mut Remarks) {
        if plan.is_partial {
            let json = serde_json::to_string(totals).expect("totals are plain data");
            return row.results = [Datum::Json(json)].into_iter().collect();
        }
        let aggregates = &plan.aggregates.columns;
        row.results.resize_with(aggregates.len(), || Datum::Null);
        for (index, aggregate) in aggregates.iter().enumerate() {
            if aggregate.function.spans_windows() {
                let (readings, last) = (totals.readings(aggregate), &mut self.last_values);
                row.results[index] = last
                    .result(row, index, readings, self.newest, plan, remarks)
                    .into();
            } else if let Err(TooLarge) = totals.result(aggregate, &mut row.results[index]) {
                let name = &aggregate.name;
                let message = format!(
                    "a sum for `{name}` is beyond 1.8e308; scale its values down with --let"
                );
                remarks.unreadable.get_or_insert(Unreadable::new(message));
                row.results[index] = Datum::Null;
            }
        }
    }
}

/// Stores a map as a list of pairs, since the keys of JSON can only be text.
mod as_list {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(
        map: &BTreeMap<impl Serialize, impl Serialize>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(map)
    }

    pub fn deserialize<'de, K, V, D>(from: D) -> Result<BTreeMap<K, V>, D::Error>
    where
        K: Deserialize<'de> + Ord,
        V: Deserialize<'de>,
        D: Deserializer<'de>,
    {
        Ok(Vec::deserialize(from)?.into_iter().collect())
    }
}
