//! One input, as a sequence of events and rejections in the order of their bytes.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::block::{Block, Pool, Ticket};
use super::feed::Feed;
use super::mark::{HEAD_LEN, Mark};
use crate::decode::decoder::{self, Decoder, Rejection};
use crate::decode::events::{Event, Events};
use crate::io::explain;
use crate::io::frame::{Frame, Kind, Place};
use crate::io::framer::Framer;
use crate::plan::Plan;
use crate::time::{Timeline, Zone};

/// How an input is read ahead.
#[derive(Clone, Copy)]
pub struct Pace {
    pub block_len: u64,
    pub blocks_ahead: usize,
}

pub struct Read<'a> {
    pub event: Event<'a>,
    /// As it was read.
    pub text: &'a [u8],
    pub line: u64,
}

pub enum Item<'a> {
    Event(Read<'a>),
    Rejected(Frame, Rejection),
    /// Some bytes of something that is going to be rejected as too long.
    Part(Vec<u8>),
    /// Call [`Source::refill`].
    Exhausted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refill {
    Ready,
    Starved,
    Ended,
    /// It is a file that has been cut since it was opened, and ends here.
    Cut,
}

pub struct Source {
    pub feed: Feed,
    /// Whether a last line without its newline is taken as it is, or left for another run.
    pub takes_last_line: bool,
    /// The first bytes of a pipe, and how it began in the last run.
    pipe_head: Vec<u8>,
    pub earlier_head: Option<Mark>,
    pub timeline: Timeline,
    zone: Zone,
    max_line: usize,
    framer: Framer,
    /// Where the last item ended, for when the framer is in the middle of something.
    place: Place,
    /// For this thread, and for the pool's threads to copy. `None` until the time field is known.
    decoder: Option<(Decoder, Arc<Decoder>)>,
    ahead: VecDeque<Ticket>,
    block: Block,
    /// How far into the block's bytes and events we are.
    cursor: usize,
    next_event: usize,
    /// The last item was read ahead, so the framer is known to be idle.
    is_in_a_run: bool,
    /// The last event that came through the framer, and its text.
    framed: Events,
    text: Vec<u8>,
}

impl Source {
    pub fn new(feed: Feed, place: Place, timeline: Timeline, zone: Zone, max_line: usize) -> Self {
        Self {
            feed,
            takes_last_line: true,
            pipe_head: Vec::new(),
            earlier_head: None,
            timeline,
            zone,
            max_line,
            framer: Framer::new(place, max_line),
            place,
            decoder: None,
            ahead: VecDeque::new(),
            block: Block::default(),
            cursor: 0,
            next_event: 0,
            is_in_a_run: false,
            framed: Events::default(),
            text: Vec::new(),
        }
    }

    pub fn pipe_head(&self) -> Option<Mark> {
        (!self.pipe_head.is_empty()).then(|| Mark::of_head(&self.pipe_head))
    }

    /// True once, as soon as a pipe turns out to begin as it did in the last run.
    pub fn repeats_earlier_head(&mut self) -> bool {
        let earlier = self
            .earlier_head
            .take_if(|mark| mark.offset <= self.pipe_head.len() as u64);
        earlier.is_some_and(|mark| mark == Mark::of_head(&self.pipe_head[..mark.offset as usize]))
    }

    pub fn was_cut(&self) -> bool {
        self.block.file_was_cut
    }

    pub fn time_field(&self) -> Option<&str> {
        self.decoder
            .as_ref()
            .map(|(decoder, _)| decoder.time_name.as_str())
    }

    pub fn set_time_field(&mut self, plan: &Plan, name: &str) {
        let decoder = Decoder::new(plan, name, self.max_line);
        self.decoder = Some((decoder.clone(), decoder.into()));
    }

    /// Where to go on after the items handed out so far.
    pub fn place(&self) -> Place {
        self.framer.settled().unwrap_or(self.place)
    }

    /// The next event if it is on a line of its own and has been read ahead, as nearly all are.
    #[inline(always)]
    pub fn next_read_ahead(&mut self) -> Option<Read<'_>> {
        let [start, text_end, end] = self.line_read_ahead()?;
        let event = self
            .block
            .events
            .get(self.next_event, &mut self.timeline, self.zone);
        (self.cursor, self.next_event, self.is_in_a_run) = (end, self.next_event + 1, true);
        let line = self.framer.skip_line(end - start);
        Some(Read {
            event,
            text: &self.block.bytes[start..text_end],
            line,
        })
    }

    #[inline(always)]
    fn line_read_ahead(&self) -> Option<[usize; 3]> {
        let line = self.block.lines.get(self.next_event)?.map(|at| at as usize);
        (line[0] == self.cursor && (self.is_in_a_run || self.framer.is_idle())).then_some(line)
    }

    /// What comes next by way of the framer, or `None` if that is for
    /// [`Source::next_read_ahead`] again.
    pub fn next_framed(&mut self, plan: &Plan) -> Option<Item<'_>> {
        self.is_in_a_run = false;
        while self.line_read_ahead().is_none() {
            if let Some(frame) = self.framer.pop() {
                return Some(self.read_frame(frame, plan));
            }
            if self.cursor == self.block.bytes.len() {
                return Some(Item::Exhausted);
            }
            self.frame_a_line();
        }
        None
    }

    fn frame_a_line(&mut self) {
        self.place = self.place();
        self.cursor += self.framer.push_line(&self.block.bytes[self.cursor..]);
        // It may have looked like an event, and been part of something else.
        let passed = self
            .block
            .lines
            .get(self.next_event)
            .is_some_and(|[start, ..]| (*start as usize) < self.cursor);
        self.next_event += usize::from(passed);
    }

    fn read_frame(&mut self, frame: Frame, plan: &Plan) -> Item<'_> {
        let read = match frame.kind {
            Kind::Part => return Item::Part(frame.bytes),
            Kind::TooLong => Err(Rejection::TooLong),
            Kind::Whole => self.read_json(frame.json(), plan),
        };
        self.place = frame.after;
        if let Err(rejection) = read {
            return Item::Rejected(frame, rejection);
        }
        self.text = frame.bytes;
        Item::Event(Read {
            event: self.framed.get(0, &mut self.timeline, self.zone),
            text: &self.text,
            line: frame.line,
        })
    }

    fn read_json(&mut self, json: &[u8], plan: &Plan) -> Result<(), Rejection> {
        let Some((decoder, _)) = &mut self.decoder else {
            self.set_time_field(plan, decoder::find_time_field(json)?);
            return self.read_json(json, plan);
        };
        self.framed.clear();
        decoder.read(json, &mut self.framed)
    }

    /// Moves on to the next block, without waiting for a pipe.
    pub fn refill(&mut self, pool: &mut Pool, pace: Pace) -> Result<Refill> {
        if !self.block.bytes.is_empty() {
            pool.recycle(std::mem::take(&mut self.block));
        }
        (self.cursor, self.next_event) = (0, 0);

        let shared = self.decoder.as_ref().map(|(_, shared)| shared);
        // Blocks cannot be parsed ahead until the time field is known.
        let wanted = if shared.is_some() {
            pace.blocks_ahead
        } else {
            1
        };
        let block_len = if shared.is_some() {
            pace.block_len
        } else {
            pace.block_len / 8
        };
        while self.ahead.len() < wanted
            && let Some(content) = self.feed.next(block_len)?
        {
            self.ahead.push_back(pool.submit(content, shared.cloned()));
        }

        if let Some(ticket) = self.ahead.pop_front() {
            self.block = pool.wait(ticket)?;
            if self.block.file_was_cut {
                return Ok(Refill::Cut);
            }
            if self.feed.is_live() {
                let room = HEAD_LEN as usize - self.pipe_head.len();
                self.pipe_head.extend(self.block.bytes.iter().take(room));
            }
            let at_start = self.framer.settled().is_some_and(|place| place.offset == 0);
            if let Some(format) = explain::foreign_format(&self.block.bytes).filter(|_| at_start) {
                bail!(format);
            }
            Ok(Refill::Ready)
        } else if self.feed.is_open() {
            Ok(Refill::Starved)
        } else if std::mem::take(&mut self.takes_last_line) {
            self.place = self.place();
            self.framer.finish();
            Ok(Refill::Ready)
        } else {
            Ok(Refill::Ended)
        }
    }
}
