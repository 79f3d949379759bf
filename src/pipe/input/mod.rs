//! All the inputs of a run, and which of them is read next.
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
mod waiting;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result};
use highwater::{InputState, WatermarkGenerator};

use crate::decode::options::Context as DecodeContext;
use crate::pipe::args::InputArgs;
use crate::plan::Plan;
use crate::stream::Stream;
use block::Pool;
use feed::Feed;
use order::Order;
use silence::Silence;
use source::{Pace, Progress, Refill, Source};
use start::{Start, Stretch};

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

    fn heard(&mut self, input: usize) {
        self.silence
            .iter_mut()
            .for_each(|silence| silence.heard(input));
    }
}
