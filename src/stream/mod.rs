//! Events in, rows out, and a count of what became of each event. No I/O happens here: the node
//! and every pipe tool drive this one [`Stream`].

mod finish;
mod outcome;
mod plain;
mod recent_ids;
pub mod row;
mod snapshot;
pub mod totals;
mod units;

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use highwater::{
    Accumulator, Arrival, Horizon, InputState, Origin, Watermark, WatermarkGenerator, Window,
    WindowAssigner, WindowManager,
};

use crate::decode::batch::{Batch, Event};
use crate::plan::Plan;
use crate::plan::options::TimeOptions;
use crate::plan::windows::{ALL_TIME, Windows};
use crate::time::{Duration, Time};
use crate::value::key::Key;
use finish::Stages;
pub use finish::WholeWindow;
pub use outcome::{Counters, Fate, Refusal, Remarks, Taken, Verdict};
use plain::{PlainEvents, plain_times};
use recent_ids::RecentIds;
use row::Row;
pub use snapshot::Snapshot;
use totals::Totals;
use units::Units;

/// Fewer events are added faster one by one.
const LEAST_BATCH: usize = 8;
/// Of the events that are added one by one, the core is told so many keys at a time beforehand.
const KEYS_AHEAD: usize = 32;
/// A window with so many keys is worth handing to another thread.
const LEAST_IN_A_WHOLE_WINDOW: usize = 1_000;
const HOUR: Duration = Duration(60 * Duration::MINUTE.0);

pub struct Stream {
    plan: Plan,
    pub manager: WindowManager<Totals, Key, Windows>,
    counters: Counters,
    /// The times of the events that can be added as a batch, if any can.
    plain_times: Option<Range<i64>>,
    stages: Stages,
    pub units: Units,
    /// Only with `--dedup`, and windows that overlap.
    recent_ids: Option<RecentIds>,
    /// The time on the machine's clock, if the caller gives it, and how far ahead of that an event
    /// may be without being doubted.
    now: Option<Time>,
    leeway: Duration,
}

/// The way in.
impl Stream {
    pub fn new(plan: Plan) -> Self {
        Self::around(
            WindowManager::keyed(plan.windows.clone(), plan.generator()),
            plan,
        )
    }

    /// Sets the rest of a manager up as the plan says.
    pub fn around(manager: WindowManager<Totals, Key, Windows>, plan: Plan) -> Self {
        let mut manager = manager.with_update_for(plan.update_for.ticks());
        if plan.options.per_key {
            manager = manager.with_watermark_per_key();
        }
        manager.set_max_open(plan.limits.max_open);
        Self {
            counters: Counters::new(&plan.options),
            plain_times: plain_times(&plan),
            stages: Stages::new(&plan),
            units: Units::new(&plan),
            recent_ids: (!plan.ids.is_empty()
                && (plan.options.is_sliding() || plan.options.step.is_some()))
            .then(RecentIds::default),
            now: None,
            leeway: HOUR,
            plan,
            manager,
        }
    }

    /// Adds a `run` of a batch's events, up to the first that is late, is refused or may have made
    /// rows ready.
    pub fn add_run(&mut self, batch: &Batch, run: Range<usize>, input: usize) -> Taken {
        let mut next = run.start;
        while next < run.end {
            if run.end - next >= LEAST_BATCH
                && let Some(within) = self.plain_times.clone()
            {
                next += self.add_plain(batch, next..run.end, within, input);
                if next == run.end {
                    break;
                }
            }
            if next.is_multiple_of(KEYS_AHEAD) {
                let soon = (next..batch.times.len()).map(|it| batch.event(it).key());
                self.manager.expect_keys(soon.take(KEYS_AHEAD));
            }
            let added = self.add(batch.event(next), Origin::Input(input));
            next += 1;
            if !added.is_ok_and(|it| it.fate != Fate::Late) || self.may_have_rows() {
                return Taken::up_to(next - run.start, added);
            }
        }
        Taken::all(run.len())
    }

    /// Adds the first events of a `run`, as long as none needs a closer look. Returns their number.
    fn add_plain(
        &mut self,
        batch: &Batch,
        run: Range<usize>,
        within: Range<i64>,
        input: usize,
    ) -> usize {
        let mut events = PlainEvents::new(batch.event(run.start), self.counters.read, &self.plan);
        let times = &batch.times[run];
        let count = self.manager.insert_batch(input, times, within, &mut events);
        let (filtered, bad_values) = events.count(count);
        self.counters
            .count_plain(count as u64, filtered, bad_values);
        times[..count]
            .iter()
            .max()
            .into_iter()
            .for_each(|newest| self.stages.note_event(Time(*newest)));
        count
    }

    /// Puts an event into its windows, and counts it. Without windows, it is only judged.
    pub fn add(&mut self, event: Event, origin: Origin) -> Result<Verdict, Refusal> {
        if self.plan.windows.is_global() && !self.plan.has_totals {
            let verdict = self.observe(event, origin)?;
            self.count(verdict.fate);
            return Ok(verdict);
        }
        self.check_range(event)?;
        // The core always has room for an event that closes a window, but its row may be remembered.
        if self.stages.held() > self.plan.limits.max_open {
            return Err(self.full(highwater::Error::TooManyWindows));
        }
        let id = (!self.plan.ids.is_empty()).then(|| event.id()).flatten();
        let verdict = if self
            .plan
            .filter
            .leaves_out(event.time(), event.is_left_out())
        {
            if !event.is_left_out() && event.time() < self.plan.filter.times.start {
                self.stages
                    .note_early(event, self.manager.current_watermark(), &self.plan);
            }
            self.turn_away(event, Fate::Filtered, origin)?
        } else if let Some(id) = id
            && self.has_id(id, event, origin)
        {
            self.turn_away(event, Fate::Duplicate, origin)?
        } else {
            self.insert(event, id, origin)?
        };
        self.stages.note_event(event.time());
        Ok(verdict)
    }

    /// Ids are kept in the totals of their window, slice or session, and so go when it goes.
    fn has_id(&mut self, id: &[u8], event: Event, origin: Origin) -> bool {
        let (id, time) = (&Key::new(id), event.time());
        let is_held = |it: &mut Self| {
            let mut holds = |time| {
                it.manager
                    .peek(&event.key().into(), time)
                    .any(|it| it.has_id(id))
            };
            let Some(recent) = &it.recent_ids else {
                return holds(time.0);
            };
            let windows = it.plan.windows.assign(time.0);
            let shares_a_window =
                |other: &&i64| (windows.oldest.start..windows.newest.end).contains(other);
            recent
                .times(&event.key().into(), id)
                .iter()
                .filter(shares_a_window)
                .any(|other| holds(*other))
        };
        if let Origin::Caller(watermark) = origin
            && is_held(self)
        {
            // The event is judged against the caller's watermark, which may make it late instead.
            self.advance_watermark(watermark);
        }
        is_held(self)
    }

    #[inline(always)]
    fn insert(
        &mut self,
        event: Event,
        id: Option<&[u8]>,
        origin: Origin,
    ) -> Result<Verdict, Refusal> {
        let (aggregates, arrival) = (&self.plan.aggregates, self.counters.read);
        let placed = self.manager.insert(
            &event.key().into(),
            event.time().0,
            origin,
            #[inline(always)]
            |totals| {
                totals.add(aggregates, event, arrival);
                if let Some(id) = id {
                    totals.add_id(Key::new(id));
                }
            },
        );
        let placed = placed.map_err(|error| self.full(error))?;
        let fate = match placed.arrival {
            Arrival::OnTime => {
                if let (Some(id), Some(recent)) = (id, &mut self.recent_ids) {
                    recent.add(&event.key().into(), &Key::new(id), event.time().0);
                    recent.tidy(|key, time| self.manager.peek(key, time).next().is_some());
                }
                self.counters.partly_late += u64::from(placed.partly_late);
                self.counters.bad_values += event.bad_values().count() as u64;
                self.count(Fate::Accepted)
            }
            Arrival::Late => self.count(Fate::Late),
        };
        Ok(Verdict::of(fate, placed))
    }

    /// Judges an event by the watermark alone, and puts it into no window. The caller counts it.
    #[inline(always)]
    pub fn observe(&mut self, event: Event, origin: Origin) -> Result<Verdict, Refusal> {
        self.check_range(event)?;
        let judged = self
            .manager
            .judge(&event.key().into(), event.time().0, origin);
        let judged = judged.map_err(|error| self.full(error))?;
        let fate = match judged.arrival {
            _ if self
                .plan
                .filter
                .leaves_out(event.time(), event.is_left_out()) =>
            {
                Fate::Filtered
            }
            Arrival::OnTime => Fate::Accepted,
            Arrival::Late => Fate::Late,
        };
        Ok(Verdict::of(fate, judged))
    }

    /// Counts an event that is filtered or a duplicate. It still moves the watermark.
    #[inline(always)]
    fn turn_away(&mut self, event: Event, fate: Fate, origin: Origin) -> Result<Verdict, Refusal> {
        let Time(time) = event.time();
        let makes_row = fate == Fate::Filtered && self.plan.opens_window_if_filtered(Time(time));
        let placed = if makes_row {
            self.manager
                .insert(&event.key().into(), time, origin, |_| ())
        } else {
            if let Origin::Caller(watermark) = origin {
                self.advance_watermark(watermark);
            }
            self.manager.judge(&event.key().into(), time, origin)
        };
        let verdict = Verdict::of(fate, placed.map_err(|error| self.full(error))?);
        self.count(fate);
        Ok(verdict)
    }

    /// Adds totals that have been gathered elsewhere.
    pub fn merge(&mut self, key: &Key, window: Window, totals: Totals) -> Result<()> {
        let fits = self.fits(window, key, &totals) && self.plan.windows_fit(Time(window.start));
        ensure!(fits, "the line is damaged: it does not fit its own options");
        self.stages.note_event(Time(window.start));
        // A tally of distinct values is only right if its window grows by one event at a time.
        self.stages.finisher.tallies.clear();
        let merged = self
            .manager
            .insert_window(key, window, |held| held.absorb(totals));
        merged
            .map(drop)
            .context("the line does not fit its own options")
    }

    /// A stream with all the windows of this one, which goes on without them. Neither may have a
    /// watermark.
    pub fn split_off_windows(&mut self) -> Self {
        let mut other = Self::new(self.plan.clone());
        other.manager.set_inputs(self.inputs().to_vec());
        std::mem::swap(&mut self.manager, &mut other.manager);
        other
    }

    /// An event that has been seen elsewhere had this time.
    pub fn note_event(&mut self, time: Time) {
        self.stages.note_event(time);
    }

    /// Whether rows can be made of stored totals. A checksum shows that a state or partial is as it
    /// was written, but not that it makes sense.
    fn fits(&self, span: Window, key: &Key, totals: &Totals) -> bool {
        let (plan, start, end) = (&self.plan, Time(span.start), Time(span.end));
        let is_possible = if plan.windows.is_global() {
            span == ALL_TIME
        } else {
            plan.range.contains(&start) && plan.range.contains(&end)
        };
        is_possible && key.count_values() == plan.keys.len() && totals.fit(&plan.aggregates)
    }

    #[inline(always)]
    fn check_range(&self, event: Event) -> Result<(), Refusal> {
        if self.plan.windows_fit(event.time()) {
            Ok(())
        } else {
            Err(Refusal::OutOfRange)
        }
    }

    fn full(&self, error: highwater::Error) -> Refusal {
        let what = match error {
            highwater::Error::TooManyKeys => "keys with their own watermark",
            _ if self.stages.held() > 0 => "windows × keys held and keys remembered",
            _ => "windows × keys held",
        };
        Refusal::Full {
            what,
            limit: self.plan.limits.max_open,
        }
    }
}

/// The way out.
impl Stream {
    /// Whether [`Stream::next_row`] may give a row.
    pub fn may_have_rows(&mut self) -> bool {
        self.manager.has_closed() || self.stages.may_have_rows()
    }

    /// The next window, if it is a large one whose rows need nothing of others. Otherwise they come
    /// from [`Stream::next_row`].
    pub fn next_window(&mut self) -> Option<WholeWindow> {
        let plan = Some(&self.plan).filter(|it| !it.has_row_stages)?;
        let closed = self.manager.take_closed_window(LEAST_IN_A_WHOLE_WINDOW)?;
        self.counters.rows_written += closed.keys.len() as u64;
        Some(WholeWindow {
            closed,
            plan: plan.clone().into(),
        })
    }

    /// The next row that is ready.
    pub fn next_row(&mut self) -> Option<Row> {
        if !self.may_have_rows() {
            return None;
        }
        let watermark = self.watermark();
        let row = self
            .stages
            .next(self.manager.drain_closed(), watermark, &self.plan);
        self.counters.rows_written += u64::from(row.is_some());
        self.set_max_open(self.plan.limits.max_open);
        row
    }

    /// Closes every window. With `--fill`, that includes the empty ones up to the newest event, or
    /// to the end of the range that was asked for.
    pub fn flush(&mut self) {
        if self.plan.options.step.is_some() && !self.plan.is_partial {
            let passed = self.watermark().time().map(|time| time - 1);
            self.stages.last_step = self.stages.newest.max(passed);
        }
        let Some(fill) = &self.stages.fill else {
            return self.manager.flush();
        };
        let (mut newest, range_end) = (
            self.stages.newest,
            self.end_of_range().filter(|_| fill.until.is_none()),
        );
        let horizon = self.now.map(|now| now.0 + self.leeway.0);
        let is_guarded = self.plan.options.time.max_jump.is_some()
            || horizon.is_some_and(|it| newest > Some(it));
        if is_guarded {
            if self.newest_trusted().is_none() {
                // There were too few events for the jump guard to trust any. A flush makes it
                // decide which to trust.
                self.manager.flush();
            }
            newest = self
                .newest_trusted()
                .map_or(newest, |it| newest.min(Some(it)));
        }
        let end = newest.map(|newest| self.plan.windows.assign(newest).newest.end);
        self.advance_watermark(end.max(range_end).into());
        if is_guarded {
            // Windows that the guard does not trust are still open.
            self.manager.flush();
        }
    }

    /// The end of the last window that `--until`, or a `--since` that looks back, asks for. It is
    /// never in the future.
    fn end_of_range(&self) -> Option<i64> {
        let (filter, now) = (&self.plan.options.filter, self.now?.0);
        let until = filter.until.as_ref().map(|_| {
            self.plan
                .windows
                .assign(self.plan.filter.times.end.0 - 1)
                .newest
                .end
        });
        until
            .map(|end| end.min(now))
            .or(filter.looks_back.then_some(now))
    }

    /// The run stops in the middle of a window. That window may yet get events, so the flush must
    /// not give it an empty row.
    pub fn cut_short(&mut self) {
        let until = self.stages.newest;
        if let Some(fill) = &mut self.stages.fill {
            fill.until = Some(until.unwrap_or(i64::MIN));
        }
    }

    fn newest_trusted(&self) -> Option<i64> {
        let times = self.inputs().iter().map(|it| it.max_timestamp_seen());
        times.max().flatten()
    }

    pub fn remarks(&mut self) -> &mut Remarks {
        &mut self.stages.remarks
    }
}

/// Watermarks, as [`WindowManager`] describes them.
impl Stream {
    pub fn watermark(&self) -> Watermark {
        self.manager.current_watermark()
    }

    pub fn advance_watermark(&mut self, watermark: Watermark) {
        self.manager.advance_watermark(watermark);
    }

    /// Without `--max-jump`, events that are far ahead of this are guarded against.
    pub fn set_now(&mut self, now: Time) {
        self.now = Some(now);
        if self.plan.options.time.max_jump.is_none() {
            self.manager.set_horizon(Horizon {
                time: now.0 + self.leeway.0,
                max_jump: HOUR.ticks(),
            });
        }
    }

    /// An input has times without an offset. Unless an option gives their zone, they may rightly
    /// look up to a day ahead.
    pub fn allow_for_any_zone(&mut self) {
        let TimeOptions { tz, input_tz, .. } = self.plan.options.time;
        if let (None, Some(now)) = (tz.or(input_tz), self.now) {
            self.leeway = Duration(24 * HOUR.0);
            self.set_now(now);
        }
    }

    pub fn max_delay(&self) -> Option<Duration> {
        self.manager.max_delay().map(|ticks| Duration(ticks as i64))
    }

    pub fn inputs(&self) -> &[WatermarkGenerator] {
        self.manager.inputs()
    }

    pub fn set_inputs(&mut self, generators: Vec<WatermarkGenerator>) {
        let adopted = generators
            .into_iter()
            .map(|it| self.plan.guarded(it))
            .collect();
        self.manager.set_inputs(adopted);
    }

    pub fn set_input(&mut self, input: usize, generator: WatermarkGenerator) {
        self.manager.set_input(input, self.plan.guarded(generator));
    }

    pub fn advance_input(&mut self, input: usize, time: Time) {
        self.manager.advance_input(input, Watermark::At(time.0));
    }

    /// The first event of an input, which has yet to be added, has this time.
    pub fn expect_event(&mut self, input: usize, time: Time) {
        let is_trusted =
            self.plan.options.time.max_jump.is_none() && self.now.is_some_and(|now| time <= now);
        if let Some(delay) = self
            .max_delay()
            .filter(|_| is_trusted && !self.plan.options.per_key)
        {
            self.stages.note_event(time);
            self.advance_input(input, Time(time.0 - delay.0));
        }
    }

    pub fn set_input_state(&mut self, input: usize, state: InputState) {
        self.manager.set_input_state(input, state);
    }

    pub fn pass_time(&mut self, time: Duration) {
        self.manager.pass_time(time.ticks());
    }
}

/// Accounts and limits.
impl Stream {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Counts an event that [`Stream::add`] has not.
    pub fn count(&mut self, fate: Fate) -> Fate {
        self.counters.count(fate);
        fate
    }

    /// Counts lines of output that have not come from [`Stream::next_row`].
    pub fn count_written(&mut self, lines: u64) {
        self.counters.rows_written += lines;
    }

    pub fn set_max_open(&mut self, limit: usize) {
        self.plan.limits.max_open = limit;
        self.manager
            .set_max_open(limit.saturating_sub(self.stages.held()));
    }
}
