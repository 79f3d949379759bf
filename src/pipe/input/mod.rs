//! All the inputs of a run: which is read next, and how to wait for pipes.
//!
//! Reading always goes on in the input whose newest time is furthest behind, and waits for it if
//! need be. The order of events therefore depends on the data alone, unless `--idle` is given.

pub mod block;
pub mod feed;
pub mod log_file;
pub mod mark;
mod order;
mod pipe_head;
pub mod rotation;
mod silence;
pub mod source;
pub mod start;
mod stored;
mod unpacker;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::Select;
use highwater::{InputState, WatermarkGenerator};

use crate::decode::options::Context as DecodeContext;
use crate::diagnostics::console::Console;
use crate::pipe::args::InputArgs;
use crate::plan::Plan;
use crate::stream::Stream;
use crate::time;
use block::Pool;
use feed::{Feed, Pipe};
use order::Order;
use silence::Silence;
use source::{Pace, Progress, Refill, Source};
use start::{Start, Stretch};

/// The longest wait before signals and timers are looked at again.
const TICK: Duration = Duration::from_millis(100);
/// After waiting this long for one pipe, the others are taken in, since one writer may be feeding
/// them all and be stuck on a full one.
const GRACE: Duration = Duration::from_millis(10);
const LONG_WAIT: Duration = Duration::from_secs(2);
const MOST_BACKLOG: usize = 64 << 20;
/// Small enough to stay in the cache while it is parsed. Many inputs get shorter blocks.
const BLOCK_LEN: u64 = 256 << 10;
const LEAST_BLOCK_LEN: u64 = 16 << 10;

pub struct Inputs {
    pub sources: Vec<Source>,
    pub names: Vec<String>,
    pool: Pool,
    pace: Pace,
    pub order: Order,
    /// The inputs that are written while they are read, and those of them that are idle.
    live: Vec<usize>,
    idle: Vec<usize>,
    /// The inputs from this one on are followed logs. Each waits when its stretch is exhausted.
    first_followed: usize,
    exhausted: Vec<bool>,
    silence: Option<Silence>,
    /// How long the input whose turn it is has been waited for.
    starved_for: Duration,
    told_of_waiting: bool,
    /// After a signal, pipes end with what has been read from them.
    stopping: bool,
}

impl Inputs {
    /// Starts reading, and tells the stream about its inputs. Unless the run `flushes`, a file's
    /// unfinished last line is left for a later one.
    pub fn start(
        starts: Vec<Start>,
        followed: Vec<(String, WatermarkGenerator)>,
        args: &InputArgs,
        flushes: bool,
        stop: &Arc<AtomicBool>,
        stream: &mut Stream,
    ) -> Result<Self> {
        let generators = starts
            .iter()
            .map(|start| &start.generator)
            .chain(followed.iter().map(|(_, it)| it));
        stream.set_inputs(generators.cloned().collect());
        let (mut names, mut sources, mut order) = (Vec::new(), Vec::new(), Order::default());
        for (input, start) in starts.into_iter().enumerate() {
            names.push(start.opened.name.clone());
            let feed = start.opened.into_feed(
                start.progress.place.offset,
                args.threads(),
                stop.clone(),
            )?;
            sources.push(Source::new(
                feed,
                start.progress,
                flushes,
                args.context(stream.plan()),
            ));
            if start.is_dormant {
                stream.set_input_state(input, InputState::Finished);
            } else {
                order.enlist(input, stream);
            }
        }

        let first_followed = sources.len();
        for (name, _) in followed {
            order.enlist(sources.len(), stream);
            names.push(name);
            sources.push(Source::new(
                Feed::Nothing,
                Progress::default(),
                false,
                args.context(stream.plan()),
            ));
        }

        let (count, threads) = (sources.len().max(1), args.threads());
        let idle = args.idle.map(|idle| Duration::from_micros(idle.ticks()));
        let blocks_ahead = if threads == 1 {
            1
        } else {
            (4 * threads.min(16) / count).max(2)
        };
        let block_len = (8 * BLOCK_LEN / count as u64).clamp(LEAST_BLOCK_LEN, BLOCK_LEN);
        Ok(Self {
            pool: Pool::new(threads).context("cannot start the threads of --threads")?,
            pace: Pace {
                block_len,
                blocks_ahead,
            },
            order,
            live: (0..sources.len())
                .filter(|input| sources[*input].feed.is_live() || *input >= first_followed)
                .collect(),
            first_followed,
            exhausted: vec![false; sources.len()],
            idle: Vec::new(),
            silence: idle.map(|limit| Silence::new(limit, sources.len())),
            starved_for: Duration::ZERO,
            told_of_waiting: false,
            stopping: false,
            sources,
            names,
        })
    }

    pub fn any_idle(&self) -> bool {
        !self.idle.is_empty()
    }

    /// Whether any input is written while it is read, so that rows are waited for.
    pub fn any_live(&self) -> bool {
        !self.live.is_empty()
    }

    pub fn any_open(&self) -> bool {
        self.live
            .iter()
            .any(|input| *input >= self.first_followed || self.sources[*input].feed.is_open())
    }

    /// The names of the live inputs whose format is not known yet.
    pub fn undecided(&self) -> impl Iterator<Item = &str> {
        let undecided = self
            .live
            .iter()
            .filter(|input| self.sources[**input].is_undecided());
        undecided.map(|input| self.names[*input].as_str())
    }

    /// The stored bytes of the files that have been read, and all their stored bytes.
    pub fn progress(&self) -> (u64, u64) {
        self.sources
            .iter()
            .fold((0, 0), |(done, total), source| match &source.feed {
                Feed::File { file, .. } => (done + source.place().offset, total + file.len),
                Feed::Packed(unpacker) => {
                    (done + unpacker.progress(), total + unpacker.file.stored.len)
                }
                Feed::Pipe(_) | Feed::Nothing => (done, total),
            })
    }

    /// Gets the next block of the current input. One that has ended has no more turns.
    pub fn refill(&mut self, input: usize, context: DecodeContext) -> Result<Refill> {
        if self.exhausted[input] {
            return Ok(Refill::Starved);
        }
        if let Some(year) = context
            .options
            .year
            .filter(|_| !self.sources[input].timeline.has_begun())
        {
            let begun = self
                .sources
                .iter()
                .map(|source| source.timeline)
                .find(|it| it.has_begun());
            self.sources[input].timeline.begin(year, begun);
        }
        let refill = self.sources[input].refill(&mut self.pool, self.pace, context);
        let refill = refill.with_context(|| format!("cannot read {}", self.names[input]))?;
        match refill {
            Refill::Ready => self.heard(input),
            Refill::Ended | Refill::Cut if input >= self.first_followed => {
                self.exhausted[input] = true;
                return Ok(Refill::Starved);
            }
            Refill::Ended | Refill::Cut => self.order.drop_current(),
            Refill::Starved => return Ok(refill),
        }
        self.starved_for = Duration::ZERO;
        Ok(refill)
    }

    /// Whether a followed log has had all that it was given, and more of it would be read at once.
    pub fn waits_for_its_file(&self, input: usize) -> bool {
        self.exhausted[input] && (self.order.current() == Some(input) || self.idle.contains(&input))
    }

    /// Lets a followed log go on with more text.
    pub fn go_on(
        &mut self,
        input: usize,
        stretch: Stretch,
        args: &InputArgs,
        plan: &Plan,
    ) -> Result<()> {
        let Stretch {
            opened,
            progress,
            takes_last_line,
        } = stretch;
        self.names[input].clone_from(&opened.name);
        let feed = opened.into_feed(progress.place.offset, args.threads(), Arc::default())?;
        self.sources[input] = Source::new(feed, progress, takes_last_line, args.context(plan));
        self.exhausted[input] = false;
        Ok(())
    }

    /// Files stop where they are. Pipes stop once what has been taken from them is handled.
    pub fn stop(&mut self) {
        if !std::mem::replace(&mut self.stopping, true) {
            self.order.keep(|input| self.sources[input].feed.is_live());
            self.idle.retain(|input| *input < self.first_followed);
        }
    }

    /// Gives turns again to the idle inputs that have something to say.
    pub fn wake(&mut self, stream: &mut Stream) -> Result<()> {
        for input in std::mem::take(&mut self.idle) {
            if self.stopping || self.on_pipe(input, Pipe::has_news)? {
                stream.set_input_state(input, InputState::Active);
                self.order.enlist(input, stream);
            } else {
                self.idle.push(input);
            }
        }
        Ok(())
    }

    /// Waits a short while for the current input, which is starved, or else for an idle one.
    pub fn wait(&mut self, stream: &mut Stream, console: &Console) -> Result<()> {
        let current = self.order.current();
        let mut timeout = if self.starved_for < GRACE {
            GRACE
        } else {
            TICK
        };
        match (&mut self.silence, current) {
            (Some(silence), Some(input)) if !self.stopping => {
                timeout = timeout.min(silence.patience_with(input));
            }
            _ => {}
        }

        let started = Instant::now();
        let (listened, ready) = self.select(current, timeout, console);
        // A process that was suspended has not listened all that time.
        let waited = started.elapsed().min(timeout + GRACE);
        self.starved_for += waited;
        self.silence
            .iter_mut()
            .for_each(|silence| silence.waited(waited));
        if let Some(input) = ready.map(|index| listened[index])
            && self.on_pipe(input, Pipe::receive)?
        {
            self.heard(input);
            if Some(input) == current || self.idle.contains(&input) {
                return Ok(());
            }
        }

        match (&mut self.silence, current) {
            (_, Some(input)) if self.stopping && self.starved_for > GRACE => {
                self.on_pipe(input, |pipe| Ok(pipe.chunks.take().is_some()))?;
            }
            (Some(silence), Some(input)) if silence.patience_with(input).is_zero() => {
                self.order.drop_current();
                self.idle.push(input);
                stream.set_input_state(input, InputState::Idle);
            }
            (Some(silence), None) => {
                stream.pass_time(time::Duration(silence.take_shared().as_micros() as i64))
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the pipes that were listened to, and which of them became ready.
    fn select(
        &mut self,
        current: Option<usize>,
        timeout: Duration,
        console: &Console,
    ) -> (Vec<usize>, Option<usize>) {
        let pipes = self
            .live
            .iter()
            .filter_map(|&input| match &self.sources[input].feed {
                Feed::Pipe(pipe) => Some((input, pipe)),
                _ => None,
            });
        let has_room = pipes
            .clone()
            .map(|(_, pipe)| pipe.backlog_len)
            .sum::<usize>()
            < MOST_BACKLOG;
        if let Some(input) = current
            && self.silence.is_none()
            && self.order.has_others()
            && self.starved_for > LONG_WAIT
            && !std::mem::replace(&mut self.told_of_waiting, true)
        {
            console.warn(format_args!(
                "waiting for {}, which is silent and holds the other inputs back (of pipes, up to \
                 {} MiB are buffered); --idle lets them go on",
                self.names[input],
                MOST_BACKLOG >> 20
            ));
        }

        let takes_all = has_room && self.starved_for >= GRACE;
        let (mut select, mut listened) = (Select::new(), Vec::new());
        for (input, pipe) in pipes {
            if let Some(chunks) = &pipe.chunks
                && (takes_all || Some(input) == current || self.idle.contains(&input))
            {
                select.recv(chunks);
                listened.push(input);
            }
        }
        (listened, select.ready_timeout(timeout).ok())
    }

    fn heard(&mut self, input: usize) {
        self.silence
            .iter_mut()
            .for_each(|silence| silence.heard(input));
    }

    fn on_pipe(
        &mut self,
        input: usize,
        ask: impl FnOnce(&mut Pipe) -> std::io::Result<bool>,
    ) -> Result<bool> {
        match &mut self.sources[input].feed {
            Feed::Pipe(pipe) => {
                ask(pipe).with_context(|| format!("cannot read {}", self.names[input]))
            }
            _ => Ok(!self.exhausted[input]),
        }
    }
}
