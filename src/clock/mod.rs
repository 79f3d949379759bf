//! All the inputs of a run, which of them is read next, and when one has become idle.
//!
//! Reading always goes on in the input whose newest time is furthest behind, and waits for it if
//! need be. The order of events therefore depends on the data alone, unless `--idle` or `--max-lag`
//! is given.

mod ahead;
pub mod feed;
mod looks;
pub mod order;
mod silence;

use std::collections::HashMap;
use std::io;
use std::mem::replace;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::Receiver;
use highwater::InputState;

use crate::decode::options::Context;
use crate::diagnostics::console::Console;
use crate::pool::Pool;
use crate::run::args::InputArgs;
use crate::source::logs::Watcher;
use crate::source::open::Sources;
use crate::source::record::{Memory, Record};
use crate::source::{Source, Start};
use crate::stream::Stream;
use crate::time::{self, Size, Unsettled};
use ahead::Ahead;
pub use feed::Refill;
use feed::{Feed, State};
use looks::{Looks, REST_PER_LOOK};
use order::Order;
pub use silence::Lag;
use silence::Silence;

/// The longest wait before signals, timers and followed files are looked at again.
const TICK: Duration = Duration::from_millis(100);
/// After waiting this long for one pipe, the others are taken in, since one writer may be feeding
/// them all and be stuck on a full one.
const GRACE: Duration = Duration::from_millis(10);
const LONG_WAIT: Duration = Duration::from_secs(2);
/// With `--max-lag`, lines that are held back wait this long for those that would end their event.
const HOLDING_WAIT: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const MOST_BACKLOG: usize = 64 << 20;

pub struct Inputs {
    pub feeds: Vec<Feed>,
    pub order: Order,
    /// What is known of the files that none of them has.
    pub memory: Memory,
    ahead: Ahead,
    /// How many inputs are written while they are read, and have not ended.
    live: usize,
    /// `None` without patterns, and after a signal.
    watcher: Option<(Watcher, Instant)>,
    looks: Looks,
    /// The input that has just begun to rest, and has yet to be looked at.
    just_resting: Option<usize>,
    /// Each file that has one before it in its log, with that one.
    previous: Vec<(usize, usize)>,
    silence: Option<Silence>,
    lag: Option<Lag>,
    bell: Receiver<()>,
    /// How long the input whose turn it is has been waited for.
    starved_for: Duration,
    told_of_waiting: bool,
    is_stopping: bool,
}

impl Inputs {
    /// Tells the stream about its inputs. The sources ring the `bell`.
    pub fn new(
        Sources {
            starts,
            watcher,
            memory,
        }: Sources,
        args: &InputArgs,
        lag: Option<Lag>,
        bell: Receiver<()>,
        pool: Pool,
        stream: &mut Stream,
    ) -> Self {
        stream.set_inputs(starts.iter().map(|it| it.generator.clone()).collect());
        let places: HashMap<_, _> = starts.iter().map(|it| it.source.name()).zip(0..).collect();
        let previous = |(start, input): (&Start, usize)| {
            Some((input, *places.get(start.previous.as_deref()?)?))
        };
        let previous = starts.iter().zip(0..).filter_map(previous).collect();
        let (mut feeds, mut order) = (Vec::new(), Order::default());
        for (input, start) in starts.into_iter().enumerate() {
            feeds.push(Feed::new(
                start.source,
                start.position,
                args.context(stream.plan()),
            ));
            if start.is_dormant {
                feeds[input].state = State::Ended;
                stream.set_input_state(input, InputState::Finished);
            } else {
                order.enlist(input, stream);
            }
        }
        let idle = args.idle.map(|idle| Duration::from_micros(idle.ticks()));
        let mut ahead = Ahead::new(pool);
        ahead.inputs = order.len();
        Self {
            order,
            memory,
            ahead,
            looks: Looks::new(),
            just_resting: None,
            previous,
            live: feeds.iter().filter(|it| it.is_live()).count(),
            lag,
            watcher: (!watcher.patterns.is_empty()).then(|| (watcher, Instant::now())),
            silence: idle.map(|limit| Silence::new(limit, feeds.len())),
            bell,
            starved_for: Duration::ZERO,
            told_of_waiting: false,
            is_stopping: false,
            feeds,
        }
    }

    /// `--year` is that of the earliest input, so each file is read up to its first time. Of times
    /// without a year, the earliest is the one after the longest gap.
    pub fn date_files(&mut self, context: Context, console: &Console) -> Result<()> {
        let Some(year) = context.options.year else {
            return Ok(());
        };
        let mut firsts = Vec::new();
        for feed in self
            .feeds
            .iter_mut()
            .filter(|it| it.source.can_be_read_again())
        {
            feed.sample(&mut self.ahead, context, console)?;
            let first = feed
                .reader
                .first_time
                .filter(|it| it.unsettled == Some(Unsettled::NoYear));
            firsts.extend(first.map(|it| (it.time.0, feed)));
        }
        firsts.sort_by_key(|(time, _)| *time);
        let gap_before = |at: &usize| match at.checked_sub(1) {
            Some(before) => firsts[*at].0 - firsts[before].0,
            None => firsts[0].0 + Size::Days(366).length().0 - firsts[firsts.len() - 1].0,
        };
        let earliest = (0..firsts.len()).rev().max_by_key(gap_before).unwrap_or(0);
        for (at, (_, feed)) in firsts.into_iter().enumerate() {
            feed.reader
                .timeline()
                .begin(year + i32::from(at < earliest), None);
        }
        Ok(())
    }

    /// An event of several lines may go on from one file of a log into the next. So if lines are
    /// joined, a file that has not been begun waits for the one before it.
    pub fn link_files(
        &mut self,
        stream: &mut Stream,
        context: Context,
        console: &Console,
    ) -> Result<()> {
        for (input, previous) in std::mem::take(&mut self.previous) {
            let feed = &mut self.feeds[input];
            if feed.reader.place().offset > 0 || feed.state != State::Reading {
                continue;
            }
            feed.sample(&mut self.ahead, context, console)?;
            if feed.reader.joins_lines() {
                let first = feed.reader.first_time.filter(|it| it.unsettled.is_none());
                first
                    .into_iter()
                    .for_each(|it| stream.expect_event(input, it.time));
                (feed.state, self.feeds[previous].next) = (State::Waiting, Some(input));
            }
        }
        self.order
            .keep(|input| self.feeds[input].state == State::Reading);
        for input in (0..self.feeds.len())
            .filter(|it| self.feeds[*it].state.has_ended())
            .collect::<Vec<_>>()
        {
            self.hand_over(input, stream);
        }
        Ok(())
    }

    /// Gives the input that has waited for this one its turns.
    fn hand_over(&mut self, input: usize, stream: &Stream) {
        if let Some(next) = self.feeds[input].next.take()
            && let Ok([earlier, feed]) = self.feeds.get_disjoint_mut([input, next])
            && feed.state == State::Waiting
        {
            feed.reader.go_on_from(&mut earlier.reader);
            feed.state = State::Reading;
            self.order.enlist(next, stream);
        }
    }

    /// Whether an input may yet be written to, or a log may yet appear.
    pub fn is_live(&self) -> bool {
        self.live > 0 || self.watcher.is_some()
    }

    /// The resting inputs that are to be asked for more now, before [`Self::looked`] is called.
    pub fn due_for_a_look(&mut self) -> Vec<usize> {
        let just_resting = self
            .just_resting
            .take()
            .filter(|it| self.feeds[*it].state.is_resting());
        let Some(is_due) = self.looks.begin().filter(|_| self.live > 0) else {
            return Vec::from_iter(just_resting);
        };
        let is_due = |(input, feed): &(usize, &Feed)| {
            feed.state.is_resting()
                && (is_due(feed.woken)
                    || !feed.source.can_be_read_again()
                    || just_resting == Some(*input))
        };
        self.feeds
            .iter()
            .enumerate()
            .filter(is_due)
            .map(|(input, _)| input)
            .collect()
    }

    pub fn looked(&mut self) {
        self.looks.end();
    }

    /// Looks at the patterns again, if it is time to.
    pub fn watch(
        &mut self,
        stream: &mut Stream,
        context: Context,
        console: &Console,
    ) -> Result<()> {
        let started = Instant::now();
        let Some((watcher, next)) = self.watcher.as_mut().filter(|(_, next)| started >= *next)
        else {
            return Ok(());
        };
        let feeds = self.feeds.iter_mut().filter(|it| it.state != State::Vacant);
        let mut running: Vec<_> = feeds
            .map(|it| (&*it.file, &mut *it.source as &mut dyn Source))
            .collect();
        let starts = watcher.look(&mut running, &mut self.memory, console)?;
        self.memory.count_logs(self.live + starts.len());
        for feed in self.feeds.iter_mut().filter(|it| it.is_live()) {
            feed.is_missing = feed.source.is_missing();
        }
        let pause = if starts.is_empty() {
            started.elapsed() * REST_PER_LOOK
        } else {
            Duration::ZERO
        };
        *next = Instant::now() + pause.clamp(LOOK_EVERY, 5 * LOOK_EVERY);
        for start in starts {
            self.add(start, stream, context);
        }
        Ok(())
    }

    fn add(&mut self, start: Start, stream: &mut Stream, context: Context) {
        let feed = Feed::new(start.source, start.position, context);
        let input = self
            .feeds
            .iter()
            .position(|it| it.state == State::Vacant)
            .unwrap_or(self.feeds.len());
        match self.feeds.get_mut(input) {
            Some(old) => *old = feed,
            None => self.feeds.push(feed),
        }
        stream.set_input(input, start.generator);
        self.order.enlist(input, stream);
        self.live += 1;
        self.silence.iter_mut().for_each(|it| it.heard(input));
    }

    pub fn names(&self) -> Vec<String> {
        self.feeds
            .iter()
            .map(|it| it.source.name().into())
            .collect()
    }

    /// The stored bytes of the files that have been read, and all their stored bytes.
    pub fn progress(&self) -> (u64, u64) {
        let each = self.feeds.iter().map(|it| it.source.progress());
        each.fold((0, 0), |(done, all), it| (done + it.0, all + it.1))
    }

    /// What a later run needs to go on from here.
    pub fn save(&mut self, stream: &Stream, is_complete: bool) -> io::Result<Vec<Record>> {
        let mut records = Vec::new();
        for (feed, generator) in self.feeds.iter_mut().zip(stream.inputs()) {
            records.extend(
                feed.source
                    .save(feed.reader.position(), generator, is_complete)?,
            );
        }
        Ok(records)
    }

    /// Asks the current input, or a resting one, for more. A resting one that has some gets its
    /// turns again, and one that has ended has no more.
    pub fn refill(
        &mut self,
        input: usize,
        stream: &mut Stream,
        context: Context,
        console: &Console,
    ) -> Result<Refill> {
        if let Some(year) = context.options.year
            && !self.feeds[input].reader.timeline().has_begun()
        {
            let mut timelines = self.feeds.iter_mut().map(|it| *it.reader.timeline());
            let begun = timelines.find(|it| it.has_begun());
            self.feeds[input].reader.timeline().begin(year, begun);
        }
        // The clock is read first, so that all that was written by then has been looked for.
        let mark = self.lag.as_ref().map(|lag| {
            if self.feeds[input].is_live() {
                lag.watermark()
            } else {
                lag.at_start
            }
        });
        let is_drained =
            (self.lag.is_none() && self.silence.is_none()) || self.feeds[input].source.is_drained();
        self.ahead.inputs = self.order.len();
        let refill =
            self.feeds[input].refill(&mut self.ahead, self.is_stopping, context, console)?;
        let was_resting = self.feeds[input].state.is_resting();
        if refill == Refill::Starved && !(was_resting && is_drained) {
            return Ok(refill);
        }
        let is_idle = self.has_no_patience_with(input);
        let feed = &mut self.feeds[input];
        // The clock is about to move the watermark, and would make an event late that still waited
        // for more lines.
        let refill = match (refill, mark) {
            (Refill::Ended | Refill::Starved, Some(mark))
                if feed.next.is_none() && feed.release_event_before(mark, context) =>
            {
                Refill::Ready
            }
            _ => refill,
        };
        feed.clock_mark =
            mark.filter(|_| matches!(refill, Refill::Starved | Refill::Ended) && !self.is_stopping);
        feed.clock_mark
            .into_iter()
            .for_each(|mark| stream.advance_input(input, mark));
        if refill == Refill::Starved {
            if is_idle && replace(&mut feed.state, State::Idle) != State::Idle {
                stream.set_input_state(input, InputState::Idle);
            }
            return Ok(refill);
        }
        self.starved_for = Duration::ZERO;
        if refill == Refill::Ended {
            self.live -= usize::from(feed.is_live());
            feed.state = State::Ended;
            if !was_resting {
                self.order.drop_current();
            }
            if feed.is_missing {
                // The log may only be away for a while.
                self.memory.remember(feed.source.take_records());
                feed.state = State::Vacant;
                stream.set_input_state(input, InputState::Idle);
            }
            self.hand_over(input, stream);
        } else if was_resting {
            (feed.state, feed.woken) = (State::Reading, Some(Instant::now()));
            stream.set_input_state(input, InputState::Active);
            self.order.enlist(input, stream);
        }
        // A file's text was there when it was found, however long it has waited for its turn.
        match (refill, &mut self.silence) {
            (Refill::Ready, Some(silence)) if self.feeds[input].source.can_be_read_again() => {
                silence.interrupt()
            }
            (Refill::Ready | Refill::NewText, Some(silence)) => silence.heard(input),
            _ => {}
        }
        Ok(refill)
    }

    fn has_no_patience_with(&self, input: usize) -> bool {
        self.feeds[input].is_missing
            || self
                .silence
                .as_ref()
                .is_some_and(|it| it.patience_with(input).is_zero())
    }

    /// With `--max-lag`, raises the watermark of all keys once no input has more for now.
    pub fn follow_clock(&self, stream: &mut Stream) {
        if let Some(lag) = self.lag.as_ref().filter(|_| self.order.current().is_none()) {
            let feeds = self.feeds.iter().filter(|it| it.state != State::Vacant);
            let least = feeds.filter_map(|feed| feed.clock_mark).min();
            let without_inputs = if self.watcher.is_some() {
                lag.watermark()
            } else {
                lag.at_start
            };
            stream.advance_watermark(Some(least.unwrap_or(without_inputs).0).into());
        }
    }

    /// Files stop where they are. Pipes stop once what has been taken from them is handled. If the
    /// run `flushes`, the lines that an input holds back are handled too.
    pub fn stop(&mut self, flushes: bool) {
        if !replace(&mut self.is_stopping, true) {
            for feed in self.feeds.iter_mut().filter(|it| !it.state.has_ended()) {
                if feed.state == State::Waiting
                    || feed.source.can_be_read_again() && !(flushes && feed.holdup.is_some())
                {
                    self.live -= usize::from(feed.is_live());
                    feed.state = State::Ended;
                }
            }
            self.watcher = None;
            self.order
                .keep(|input| self.feeds[input].state == State::Reading);
        }
    }

    /// Waits a short while for the current input, which is starved, or else for a resting one.
    pub fn wait(&mut self, stream: &mut Stream, context: Context, console: &Console) {
        let current = self.order.current();
        let mut timeout = if self.starved_for < GRACE {
            GRACE
        } else {
            TICK
        };
        // Silence is judged before the wait, when the input has just been found empty. After the
        // wait that would be unsafe, because a followed log can grow without waking us.
        if let Some(input) = current {
            let feed = &self.feeds[input];
            let is_at_its_end = feed.source.can_be_read_again()
                && (feed.holdup.is_none() || self.starved_for >= HOLDING_WAIT);
            let is_given_up = self.has_no_patience_with(input);
            if is_given_up || (self.lag.is_some() && is_at_its_end) {
                if !(is_given_up && self.feeds[input].release_event(context)) {
                    self.just_resting = Some(input);
                    self.order.drop_current();
                    self.feeds[input].state = State::Resting;
                }
                return;
            }
        }
        let are_all_idle =
            current.is_none() && self.feeds.iter().all(|it| it.state != State::Resting);
        match (&mut self.silence, current) {
            (Some(silence), Some(input)) => timeout = timeout.min(silence.patience_with(input)),
            (Some(silence), None) if are_all_idle && self.looks.is_up_to_date => {
                let silent_for = time::Duration(silence.take_shared().as_micros() as i64);
                if silent_for.0 > 0 {
                    return stream.pass_time(silent_for);
                }
            }
            (None, Some(input))
                if self.starved_for > LONG_WAIT
                    && self.order.has_others()
                    && !replace(&mut self.told_of_waiting, true) =>
            {
                console.warn(format_args!(
                    "waiting for {}, which is silent and holds the other inputs back (of pipes, up \
                     to {} MiB are buffered); --idle lets them go on",
                    self.feeds[input].source.name(),
                    MOST_BACKLOG >> 20
                ));
            }
            _ => {}
        }
        if self.starved_for >= GRACE {
            let mut take_in = |room| {
                let feeds = self.feeds.iter_mut().enumerate();
                let others = feeds
                    .filter(|(input, it)| Some(*input) != current && it.state == State::Reading);
                others.map(|(_, it)| it.source.take_in(room)).sum()
            };
            let held: usize = take_in(0);
            take_in(MOST_BACKLOG.saturating_sub(held));
        }
        let started = Instant::now();
        self.bell.recv_timeout(timeout).ok();
        // If the process was suspended, the wait took longer than its timeout. That extra time is
        // not silence.
        let waited = started.elapsed().min(timeout + GRACE);
        self.starved_for += waited;
        self.looks.waited();
        self.silence
            .iter_mut()
            .for_each(|silence| silence.waited(waited));
    }
}
