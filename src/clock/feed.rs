//! Feeds the blocks of one source to its reader, by way of the pool.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context as _, Result};
use highwater::WindowAssigner;

use super::ahead::{Ahead, Pending};
use crate::decode::framing::Holdup;
use crate::decode::options::Context;
use crate::decode::position::Position;
use crate::decode::reader::Reader;
use crate::decode::sample::More;
use crate::diagnostics::console::Console;
use crate::source::{End, Next, Source, Supply};
use crate::time::Time;

/// What an input is doing.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// It has turns, and is waited for when it has nothing.
    Reading,
    /// Its lines are joined, so it has no turns until the file before it in its log has ended.
    Waiting,
    /// It has nothing for now, and is not waited for.
    Resting,
    /// It has been silent for so long that it no longer holds the watermark back either.
    Idle,
    Ended,
    /// Its log has been deleted, and one that appears later takes its place.
    Vacant,
}

impl State {
    pub fn is_resting(self) -> bool {
        matches!(self, Self::Resting | Self::Idle)
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Ended | Self::Vacant)
    }
}

/// What has come of asking for more.
#[derive(Clone, Copy, PartialEq)]
pub enum Refill {
    /// The reader has more to hand out.
    Ready,
    /// A new text has begun. Whatever the last one left unfinished is read again.
    NewText,
    Soon,
    Starved,
    Ended,
}

pub struct Feed {
    pub source: Box<dyn Source>,
    /// The name that the input was given, whichever of its files is being read.
    pub file: Rc<str>,
    pub reader: Reader,
    ahead: VecDeque<Pending>,
    /// Why the reader held whole lines back when the source last ran dry.
    pub holdup: Option<Holdup>,
    /// A pattern has found this log, and its file has since been deleted. It is not waited for.
    pub is_missing: bool,
    pub state: State,
    /// The input that waits for this one to end.
    pub next: Option<usize>,
    /// When it last had something new after a rest.
    pub woken: Option<Instant>,
    /// With `--max-lag`: the watermark that the clock gave when it was last found to have no more.
    pub clock_mark: Option<Time>,
}

impl Feed {
    pub fn new(source: Box<dyn Source>, position: Position, context: Context) -> Self {
        let file = source.name();
        Self {
            file: file.into(),
            reader: Reader::new(
                position,
                context.is_live && !source.can_be_read_again(),
                Context { file, ..context },
            ),
            source,
            ahead: VecDeque::new(),
            holdup: None,
            is_missing: false,
            state: State::Reading,
            next: None,
            woken: None,
            clock_mark: None,
        }
    }

    /// Whether it is written while it is read, and has not ended.
    pub fn is_live(&self) -> bool {
        self.source.is_live() && !self.state.has_ended()
    }

    /// Gives the reader its next block, without waiting for a writer. After a signal, nothing
    /// follows the current text.
    pub fn refill(
        &mut self,
        pool: &mut Ahead,
        is_stopping: bool,
        context: Context,
        console: &Console,
    ) -> Result<Refill> {
        let file = &self.file.clone();
        let context = Context { file, ..context };
        let end = self.next_block(pool, context);
        let Some(end) = end.with_context(|| format!("cannot read {}", self.source.name()))? else {
            return Ok(Refill::Ready);
        };
        self.holdup = self.reader.holdup(context);
        if is_stopping {
            return Ok(if self.reader.release(context) {
                Refill::Ready
            } else {
                Refill::Ended
            });
        }
        Ok(
            match self.source.advance(self.reader.position(), end, console)? {
                Next::Text(position) => {
                    let mut earlier =
                        std::mem::replace(&mut self.reader, Reader::new(*position, false, context));
                    self.reader.go_on_from(&mut earlier);
                    Refill::NewText
                }
                Next::Soon => Refill::Soon,
                Next::NothingYet => Refill::Starved,
                Next::Ended if self.source.goes_on() && self.reader.release(context) => {
                    Refill::Ready
                }
                Next::Ended => Refill::Ended,
            },
        )
    }

    /// Takes the event that waits for more lines as whole. Returns whether there was one.
    pub fn release_event(&mut self, context: Context) -> bool {
        let context = Context {
            file: &self.file,
            ..context
        };
        self.holdup.take_if(|it| *it == Holdup::Event).is_some() && self.reader.release(context)
    }

    /// Takes that event as whole if a watermark at `mark` would close a window of it.
    pub fn release_event_before(&mut self, mark: Time, context: Context) -> bool {
        let (plan, own) = (
            context.plan,
            Context {
                file: &self.file,
                ..context
            },
        );
        let is_closed =
            |time: Time| mark >= plan.deadline(time, plan.windows.assign(time.0).oldest);
        self.holdup == Some(Holdup::Event)
            && self.reader.time_of_unfinished(own).is_some_and(is_closed)
            && self.release_event(context)
    }

    /// Reads a file until its dialect is known.
    pub fn sample(&mut self, ahead: &mut Ahead, context: Context, console: &Console) -> Result<()> {
        while self.reader.is_sampling()
            && matches!(
                self.refill(ahead, false, context, console)?,
                Refill::Ready | Refill::NewText
            )
        {}
        Ok(())
    }

    /// Gives the reader the next block. Returns why the text has ended, if the reader has no more
    /// to do.
    fn next_block(&mut self, pool: &mut Ahead, context: Context) -> Result<Option<End>> {
        // Blocks cannot be decoded ahead until the format and the time field are known.
        let decoder = self.reader.shared_decoder();
        let (wanted, block_len) = pool.pace(self.reader.place(), decoder.is_some());
        let mut more = More::Coming;
        while self.ahead.len() < wanted {
            match self.source.next_block(block_len)? {
                Supply::Block(content) => {
                    self.ahead.push_back(pool.submit(content, decoder.cloned()))
                }
                Supply::Dry(dry) => {
                    more = dry;
                    break;
                }
            }
        }
        let Some(ticket) = self.ahead.pop_front() else {
            pool.recycle(self.reader.take_block());
            return Ok((!self.reader.run_dry(
                more,
                self.next.is_some() || self.source.goes_on(),
                context,
            ))
            .then_some(End::AllRead));
        };
        let Some(block) = pool.wait(ticket)? else {
            self.ahead.clear();
            return Ok(Some(End::Truncated));
        };
        self.reader.notices.extend(self.source.take_notice());
        pool.recycle(self.reader.push(block, context));
        Ok(None)
    }
}
