//! What a chart remembers of its rows, in bounded memory.
//!
//! Time is cut into slots, one for each window, and slots are gathered in buckets that keep only
//! their peak. Whenever there would be too many buckets, neighbours are merged. A live chart also
//! keeps its newest rows as they are.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Range, RangeInclusive};

use highwater::{Watermark, Window, WindowAssigner};

use crate::plan::Plan;
use crate::stream::row::Row;
use crate::time::{Duration, Size};
use crate::value::key::Key;

/// Merging halves the number of buckets, and that still leaves more than a wide terminal has
/// columns.
const MOST_BUCKETS: i64 = 1024;
/// At this many series, the half with the lower peaks is forgotten.
const MOST_SERIES: usize = 2000;
/// A live chart keeps so many rows of each series, and so has at most as many columns.
pub const MOST_RECENT: usize = 512;
const SLOTS_PER_GAP: i64 = 16;
/// The mean month of the Gregorian calendar, in microseconds.
const MONTH: i64 = 2_629_746_000_000;

/// Where times lie among the buckets.
#[derive(Clone, Copy)]
pub struct Grid {
    /// From the start of the earliest window to the end of the latest.
    pub span: Window,
    origin: i64,
    /// The usual length of a slot.
    pub step: i64,
    pub slots_per_bucket: i64,
    pub has_sessions: bool,
    first_slot: i64,
    last_slot: i64,
}

impl Grid {
    fn new(plan: &Plan, first: Window) -> Self {
        let options = &plan.options;
        let step = match options.slide.or(options.size) {
            Some(Size::Months(months)) => months * MONTH,
            Some(size) => size.length().0,
            None => (options.window_length().0 / SLOTS_PER_GAP).max(1),
        };
        Self {
            span: first,
            origin: first.start,
            step: options.step.map_or(step, |own| own.0.min(step)),
            slots_per_bucket: 1,
            has_sessions: options.gap.is_some(),
            first_slot: 0,
            last_slot: 0,
        }
    }

    /// Rounding gives a slot of its own to a day or month that is longer or shorter than usual.
    fn slot(&self, time: i64) -> i64 {
        (time - self.origin + self.step / 2).div_euclid(self.step)
    }

    /// A session is drawn over its whole length, and another window where it starts.
    fn slots(&self, window: Window) -> (i64, i64) {
        let first = self.slot(window.start);
        let last = if self.has_sessions {
            self.slot(window.end) - 1
        } else {
            first
        };
        (first, last.max(first))
    }

    fn buckets(&self, (first, last): (i64, i64)) -> RangeInclusive<i64> {
        first.div_euclid(self.slots_per_bucket)..=last.div_euclid(self.slots_per_bucket)
    }

    fn all_buckets(&self) -> RangeInclusive<i64> {
        self.buckets((self.first_slot, self.last_slot))
    }

    pub fn bucket_count(&self) -> i64 {
        self.all_buckets().end() - self.all_buckets().start() + 1
    }

    /// How far along the chart a time is, in buckets.
    pub fn position(&self, time: i64) -> f64 {
        let exact = (time - self.origin) as f64 / self.step as f64;
        let is_uneven =
            self.step >= Size::Days(1).length().0 && (exact - exact.round()).abs() < 0.125;
        let slot = if is_uneven { exact.round() } else { exact };
        slot / self.slots_per_bucket as f64 - *self.all_buckets().start() as f64
    }

    /// Which of `width` columns show this bucket: at least one.
    fn columns(&self, bucket: i64, width: usize) -> Range<usize> {
        let index = (bucket - self.all_buckets().start()) as usize;
        let [from, to] = [index, index + 1].map(|at| at * width / self.bucket_count() as usize);
        from..to.max(from + 1)
    }
}

/// The rows of one key.
#[derive(Clone, Default)]
pub struct Series {
    buckets: BTreeMap<i64, f64>,
    /// Rows that a revision may still replace, by their end and start. A peak cannot be taken back,
    /// so they are not in the buckets yet.
    revisable: BTreeMap<(i64, i64), Option<f64>>,
    /// The greatest value, and the start of the first window that had it.
    pub peak: Option<(f64, i64)>,
    pub low: Option<f64>,
    pub has_fractions: bool,
    /// The latest window, and its value.
    last: Option<(Window, Option<f64>)>,
    /// The newest rows that have been settled, if the chart is live.
    recent: Option<VecDeque<(Window, Option<f64>)>>,
    /// Earlier rows of this key, up to this time, may have been forgotten.
    pub unknown_until: Option<i64>,
}

impl Series {
    fn put(&mut self, bucket: i64, value: f64) {
        let peak = self.buckets.entry(bucket).or_insert(value);
        *peak = peak.max(value);
    }

    /// Moves the rows that end by `time` into the buckets.
    fn settle(&mut self, time: i64, grid: &Grid) {
        while let Some(entry) = self.revisable.first_entry().filter(|it| it.key().0 <= time) {
            let ((end, start), value) = entry.remove_entry();
            let window = Window { start, end };
            if self.last.is_none_or(|(latest, _)| end >= latest.end) {
                self.last = Some((window, value));
            }
            if let Some(recent) = &mut self.recent {
                recent.push_back((window, value));
                recent.drain(..recent.len().saturating_sub(MOST_RECENT));
            }
            let Some(value) = value else { continue };
            if self.peak.is_none_or(|(peak, _)| value > peak) {
                self.peak = Some((value, start));
            }
            self.has_fractions |= value.fract() != 0.0;
            self.low = Some(self.low.map_or(value, |low| low.min(value)));
            let (first, last) = grid.slots(window);
            for bucket in grid.buckets((first.max(grid.first_slot), last)) {
                self.put(bucket, value);
            }
        }
    }

    fn rank(&self) -> f64 {
        let values = self.revisable.values().flatten().copied();
        values
            .chain(self.peak.map(|(peak, _)| peak))
            .fold(f64::NEG_INFINITY, f64::max)
    }

    /// The series as it is if no more revisions come.
    pub fn settled(&self, grid: &Grid) -> Self {
        let mut series = self.clone();
        series.settle(i64::MAX, grid);
        series
    }

    /// The value in the last window of the chart. Sessions share no windows, so there it is the
    /// series' own last.
    pub fn last(&self, grid: &Grid) -> Option<f64> {
        let is_last = |(window, _): &(Window, _)| {
            grid.has_sessions || grid.slots(*window).1 == grid.last_slot
        };
        self.last.filter(is_last)?.1
    }

    /// The peak in each of `width` columns.
    pub fn columns(&self, grid: &Grid, width: usize) -> Vec<Option<f64>> {
        let mut columns = vec![None; width];
        for (&bucket, &value) in &self.buckets {
            for peak in &mut columns[grid.columns(bucket, width)] {
                *peak = Some(value.max(peak.unwrap_or(value)));
            }
        }
        columns
    }
}

pub struct History {
    pub grid: Grid,
    update_for: Duration,
    is_live: bool,
    series: BTreeMap<Key, Series>,
    /// The end of the latest window when series were last forgotten.
    pub forgot_at: Option<i64>,
}

impl History {
    pub fn new(plan: &Plan, first: Window, is_live: bool) -> Self {
        Self {
            grid: Grid::new(plan, first),
            is_live,
            update_for: plan.update_for,
            series: BTreeMap::new(),
            forgot_at: None,
        }
    }

    /// Only the last `count` slots, up to the last window that has closed, with or without rows.
    pub fn newest(&self, count: usize, watermark: Watermark, plan: &Plan) -> Self {
        let mut grid = Grid {
            slots_per_bucket: 1,
            ..self.grid
        };
        if let Some(time) = watermark.time() {
            let open = plan.windows.slice(time).start;
            let first_open = if plan.options.is_sliding() {
                plan.windows.assign(time).oldest.start
            } else {
                open
            };
            grid.last_slot = grid.last_slot.max(grid.slot(first_open) - 1);
            grid.span.end = grid.span.end.max(open);
        }
        grid.first_slot = grid.last_slot + 1 - count as i64;
        let middle = grid
            .origin
            .saturating_add(grid.first_slot.saturating_mul(grid.step))
            + grid.step / 2;
        grid.span.start = plan
            .windows
            .slice(middle.max(plan.range.start().0))
            .start
            .max(plan.range.start().0);
        let cut = |series: &Series| {
            let recent = series
                .recent
                .iter()
                .flatten()
                .map(|(it, value)| ((it.end, it.start), *value));
            let rows = recent.chain(series.revisable.clone());
            Series {
                revisable: rows
                    .filter(|&((end, start), _)| {
                        grid.slots(Window { start, end }).1 >= grid.first_slot
                    })
                    .collect(),
                unknown_until: series.unknown_until,
                ..Series::default()
            }
        };
        let series = self
            .series
            .iter()
            .map(|(key, series)| (key.clone(), cut(series)));
        Self {
            grid,
            series: series.collect(),
            ..*self
        }
    }

    pub fn has_numbers(&self) -> bool {
        self.series.values().any(|it| it.rank() > f64::NEG_INFINITY)
    }

    /// The row is drawn at `window`.
    pub fn add(&mut self, row: &Row, window: Window, value: Option<f64>) {
        let Window { start, end } = window;
        if self.series.len() >= MOST_SERIES && !self.series.contains_key(&row.key) {
            self.forget_the_lesser_half();
        }
        self.make_room_for(window);
        let series = self
            .series
            .entry(row.key.clone())
            .or_insert_with(|| Series {
                unknown_until: self.forgot_at.map(|time| time.min(start)),
                recent: self.is_live.then(VecDeque::new),
                ..Series::default()
            });
        for old in &row.replaces {
            series.revisable.remove(&(old.end, old.start));
        }
        series.revisable.insert((end, start), value);
        // A row shows that the watermark of its key has reached its end.
        series.settle(end - self.update_for.0, &self.grid);
    }

    fn make_room_for(&mut self, window: Window) {
        let grid = &mut self.grid;
        let (first, last) = grid.slots(window);
        (grid.first_slot, grid.last_slot) = (grid.first_slot.min(first), grid.last_slot.max(last));
        grid.span = Window {
            start: grid.span.start.min(window.start),
            end: grid.span.end.max(window.end),
        };
        while grid.bucket_count() > MOST_BUCKETS {
            grid.slots_per_bucket *= 2;
            for series in self.series.values_mut() {
                for (bucket, value) in std::mem::take(&mut series.buckets) {
                    series.put(bucket.div_euclid(2), value);
                }
            }
        }
    }

    fn forget_the_lesser_half(&mut self) {
        let lesser = self.ranked().into_iter().skip(MOST_SERIES / 2);
        for key in lesser.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.series.remove(&key);
        }
        self.forgot_at = Some(self.grid.span.end);
    }

    /// The highest peak first, and equal ones in order of key.
    pub fn ranked(&self) -> Vec<(&Key, &Series)> {
        let mut ranked: Vec<_> = self.series.iter().map(|it| (it.1.rank(), it)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, it)| it).collect()
    }
}
