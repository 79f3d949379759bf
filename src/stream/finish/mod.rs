//! The way from closed windows to the rows that are written: finish, fill, compute, having, top.

mod fill;
mod increase;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hint::black_box;
use std::iter::from_fn;
use std::mem::swap;

use anyhow::Result;
use highwater::{ClosedWindow, Watermark, Window, WindowAssigner, WindowResult};

use crate::aggregate::{Distinct, Function, Running, Tally, TooLarge};
use crate::diagnostics::Unreadable;
use crate::expression::{Context, Conventions, Expression, Value};
use crate::json::{Decimal, Raw};
use crate::plan::windows::ALL_TIME;
use crate::plan::{Column, Plan};
use crate::stream::Remarks;
use crate::stream::row::{Results, Row};
use crate::stream::totals::Totals;
use crate::time::Time;
use crate::value::key::{self, Key};
use crate::value::{Datum, Record};
pub use fill::Fill;
use fill::MOST_EMPTY_WINDOWS;
pub use increase::LastValues;

pub struct Stages {
    pub finisher: Finisher,
    pub fill: Option<Fill>,
    /// The time of the newest event, even if it was late or filtered.
    pub newest: Option<i64>,
    /// After a flush, steps that begin later than this get no row.
    pub last_step: Option<i64>,
    top: Top,
    conventions: Conventions,
    /// The results of a window without events.
    empty: Results,
    pub remarks: Remarks,
}

impl Stages {
    pub fn new(plan: &Plan) -> Self {
        let (mut finisher, mut remarks) = (Finisher::default(), Remarks::default());
        let mut empty = Row::new(ALL_TIME, Key::default(), Results::new());
        finisher.fill_in(&mut empty, &mut Totals::default(), plan, &mut remarks);
        Self {
            empty: empty.results,
            finisher,
            fill: plan.options.fills().then(|| Fill::new(plan)),
            newest: None,
            last_step: None,
            top: Top::default(),
            conventions: plan.conventions(),
            remarks,
        }
    }

    pub fn restore(&mut self, fill: Option<Fill>, last_values: LastValues, newest: Option<i64>) {
        self.newest = newest.max(fill.as_ref().and_then(|it| it.newest));
        if let (Some(own), Some(saved)) = (&mut self.fill, fill) {
            *own = saved;
        }
        self.finisher.last_values = last_values;
    }

    #[inline(always)]
    pub fn note_event(&mut self, time: Time) {
        self.newest = self.newest.max(Some(time.0));
        if self.last_step.take().is_some() {
            // A window that has been flushed may begin anew.
            self.finisher.steps.clear();
        }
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
        let closed = closed.filter(|it| has_begun(it.window));
        let mut finished = closed.map(|closed| self.finisher.row(closed, plan, &mut self.remarks));
        // Sliding windows that reach back before `--since 1h` lack their first events.
        let is_whole = |row: &Row| {
            !(plan.options.filter.looks_back && plan.options.is_sliding())
                || Time(row.window.start) >= plan.filter.times.start
        };
        // The stages are skipped if none is in use, since each would copy the row.
        if plan.is_partial || !plan.has_row_stages {
            return finished.find(is_whole);
        }
        let filled = from_fn(|| match &mut self.fill {
            Some(fill) => fill.next(&mut finished, watermark, plan, &self.empty),
            None => finished.next(),
        });
        let context = Context::new(&self.conventions);
        let mut kept = filled
            .filter(is_whole)
            .filter_map(|row| compute(row, plan, &context));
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
        self.fill.is_some() || !self.top.is_empty()
    }

    /// What is remembered of keys, apart from their windows.
    pub fn held(&self) -> usize {
        self.finisher.last_values.len() + self.fill.as_ref().map_or(0, Fill::keys)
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
                black_box((
                    keys[index as usize].borrowed().tail.len(),
                    values[index as usize].touch(),
                ));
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
        for (index, (aggregate, result)) in aggregates.iter().zip(&mut row.results).enumerate() {
            if aggregate.function == Function::Increase {
                let samples = totals.samples(aggregate);
                *result = self
                    .last_values
                    .increase(&row.key, index, samples, plan, remarks)
                    .into();
            } else if let Err(TooLarge) = totals.result(aggregate, result) {
                let name = &aggregate.name;
                let message = format!(
                    "a sum for `{name}` is beyond 1.8e308; scale its values down with --let"
                );
                remarks.unreadable.get_or_insert(Unreadable::new(message));
                *result = Datum::Null;
            }
        }
    }
}

/// The columns that expressions use, as JSON. One that has yet to be computed is missing.
struct Used(Vec<Option<Value<'static>>>);

impl Record for Used {
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        Some(self.0[field].as_ref()?.raw())
    }
}

/// Adds the columns of `--column`, and returns the row if it meets `--having`.
fn compute(mut row: Row, plan: &Plan, context: &Context) -> Option<Row> {
    let columns = &plan.columns;
    let value_of = |column: &Column| match *column {
        Column::Aggregate(index) => row.results.get(index).map(Value::of),
        other => Some(Value::of(&row.get(other, plan.zone))),
    };
    let mut used = Used(columns.used.iter().map(value_of).collect());
    for (index, expression) in &columns.computed {
        let value = expression.value(&used, context).into_owned();
        let json = String::from_utf8_lossy(value.raw().bytes).into();
        if let Some(field) = columns.used.position(&Column::Aggregate(*index)) {
            used.0[field] = Some(value);
        }
        row.results
            .resize(row.results.len().max(index + 1), Datum::Null);
        row.results[*index] = Datum::Json(json);
    }
    let meets = |having: &Expression| having.holds(&used, context);
    columns.having.as_ref().is_none_or(meets).then_some(row)
}

/// `--top`: keeps the rows of each window that are greatest in one column.
#[derive(Default)]
struct Top {
    /// What is left of the last window's ranking, with its best row last.
    ranking: Vec<(Reverse<Key>, Row)>,
    /// The first row of the window after that.
    held: Option<Row>,
}

impl Top {
    fn is_empty(&self) -> bool {
        self.ranking.is_empty() && self.held.is_none()
    }

    /// A window closes for all keys at once, so its rows are all there when the first is.
    fn next(
        &mut self,
        rows: &mut impl Iterator<Item = Row>,
        count: usize,
        plan: &Plan,
    ) -> Option<Row> {
        if self.ranking.is_empty() {
            self.held = self.held.take().or_else(|| rows.next());
            let window = self.held.as_ref()?.window;
            while let Some(row) = self.held.take_if(|row| row.window == window) {
                self.ranking.push((Reverse(rank(&row, plan)), row));
                if self.ranking.len() / 2 > count {
                    self.keep_best(count);
                }
                self.held = rows.next();
            }
            self.keep_best(count);
            self.ranking.reverse();
        }
        self.ranking.pop().map(|(_, row)| row)
    }

    /// The sort is stable, and rows come in order of key. That settles ties.
    fn keep_best(&mut self, count: usize) {
        self.ranking.sort_by(|(a, _), (b, _)| a.cmp(b));
        self.ranking.truncate(count);
    }
}

/// Values rank as keys sort, so `null` is the least. A number in quotes is a number.
fn rank(row: &Row, plan: &Plan) -> Key {
    let (json, mut encoded) = (row.get(plan.by, plan.zone).to_json(), Vec::new());
    let value = Raw::new(json.as_bytes());
    match Decimal::parse(&value.unquoted()).filter(|it| it.is_exact()) {
        Some(number) => key::encode_number(&mut encoded, number),
        None => key::encode(&mut encoded, value),
    }
    Key::new(&encoded)
}
