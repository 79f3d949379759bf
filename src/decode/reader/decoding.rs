//! A text whose dialect is known: from its blocks to frames, and to the events that were read ahead.

use std::sync::Arc;

use super::{Block, Events, Item};
use crate::decode::Rejection;
use crate::decode::batch::Batch;
use crate::decode::decoder::{Decoder, not_json};
use crate::decode::dialect::Dialect;
use crate::decode::formats::Splitter;
use crate::decode::framing::Framing;
use crate::decode::join::{Joined, Joiner, Unfinished};
use crate::decode::json::check_object;
use crate::decode::options::Context;
use crate::decode::position::Position;
use crate::decode::strays::{OtherFormats, Tally};
use crate::diagnostics::Unreadable;
use crate::io::frame::{Frame, Kind, Place};
use crate::time::Timeline;

pub struct Decoding {
    pub framer: Framing,
    pub dialect: Dialect,
    /// For this thread, and for others to copy. `None` until the time field is known.
    pub decoder: Option<(Decoder, Arc<Decoder>)>,
    pub other_formats: OtherFormats,
    /// Whether the dialect has yet to be handed out.
    pub is_new: bool,
    pub block: Block,
    /// How far into the block's bytes and events we are.
    pub cursor: usize,
    pub next_event: usize,
    /// The end of the run of events that `next_event` is in, once their times are settled.
    pub run_end: usize,
    pub joiner: Option<Joiner>,
    /// A line that has been framed, and waits until the event before it has been passed.
    pub next_line: Option<Frame>,
    /// Whether the unfinished events are to be taken as they are.
    pub is_releasing: bool,
    /// The last frame, until it has been passed.
    pub framed: Option<Framed>,
    /// Its event, as a batch of one.
    pub single: Batch,
}

pub struct Framed {
    pub frame: Frame,
    /// Whether the dialect has been settled with it.
    pub has_settled: bool,
    /// What the position has once the frame has been passed.
    pub tally: Tally,
    pub unfinished: Option<Vec<Unfinished>>,
}

impl Decoding {
    pub fn new(dialect: Dialect, place: Place, context: Context) -> Box<Self> {
        let mut decoding = Box::new(Self {
            framer: Framing::new(&dialect, place, context),
            other_formats: OtherFormats::new(dialect.format, context),
            dialect: dialect.clone(),
            decoder: None,
            is_new: true,
            block: Block::default(),
            cursor: 0,
            next_event: 0,
            run_end: 0,
            joiner: Joiner::of(&dialect, context),
            next_line: None,
            is_releasing: false,
            framed: None,
            single: Batch::default(),
        });
        decoding.set_dialect(dialect, context);
        decoding
    }

    /// What has been read ahead in another dialect is dropped.
    pub fn set_dialect(&mut self, dialect: Dialect, context: Context) {
        self.decoder = Decoder::new(&dialect, context).map(|it| (it.clone(), it.into()));
        (self.dialect, self.is_new) = (dialect, true);
        self.block.batch.clear();
        (self.next_event, self.run_end) = (0, 0);
    }

    /// Decodes the frame into `single`.
    fn decode(&mut self, frame: &Frame, context: Context) -> Result<(), Rejection> {
        match (frame.kind, &mut self.decoder) {
            (Kind::Whole, Some((decoder, _))) => return decoder.read(frame, &mut self.single),
            (Kind::Whole, None) => {}
            (Kind::CutOff, _) => return Err(Rejection::CutOff),
            _ => return Err(Rejection::TooLong),
        }
        match Splitter::new(&self.dialect, context) {
            Some(mut splitter) => splitter
                .split(&frame.bytes, |_, _| ())
                .map_err(Rejection::Malformed)?,
            None => check_object(frame.json()).map_err(|it| not_json(frame.json(), it))?,
        }
        Err(Rejection::NoTime(context.options.time.clone()))
    }

    /// Whether an event that has been read ahead, as nearly all are, comes next. It does not if the
    /// framer is in the middle of something.
    pub fn is_at_a_run(&self) -> bool {
        let next = self.block.batch.lines.get(self.next_event);
        next.is_some_and(|[start, ..]| *start as usize == self.cursor)
            && !self.has_a_frame()
            && self.framer.idle_at().is_some()
    }

    pub fn run(&mut self, timeline: &Timeline, context: Context) -> Events<'_> {
        let (batch, first) = (&mut self.block.batch, self.next_event);
        if self.run_end <= first {
            self.run_end = batch.end_of_run(first);
            batch.settle(first..self.run_end, *timeline, context.plan.input_zone);
        }
        let line = self.framer.idle_at().unwrap_or_default();
        Events {
            first_line: line.wrapping_sub(batch.lines_before(first)),
            batch,
            range: first..self.run_end,
            dialect: &self.dialect,
            text: &self.block.bytes,
        }
    }

    pub fn has_a_frame(&self) -> bool {
        self.framed.is_some() || self.next_line.is_some()
    }

    /// Whether what is unfinished ends before the event that has been read ahead.
    fn ends_before_the_run(&mut self) -> bool {
        let text = &self.block.bytes[self.cursor..];
        self.is_at_a_run() && self.joiner.as_mut().is_none_or(|it| it.ends_before(text))
    }

    /// Takes a step towards the next frame, which then becomes `framed`. Returns what is to be handed
    /// out before that.
    pub fn find_frame(
        &mut self,
        position: &mut Position,
        context: Context,
    ) -> Option<Item<'static>> {
        let has_unfinished = !position.unfinished.is_empty();
        if self.next_line.is_none() {
            position.place = self.framer.settled().unwrap_or(position.place);
        }
        let Some(line) = self.next_line.take().or_else(|| self.framer.pop()) else {
            self.is_releasing &= has_unfinished;
            if has_unfinished && (self.is_releasing || self.ends_before_the_run()) {
                self.release_one(position, context);
            } else if self.cursor == self.block.bytes.len() {
                return Some(Item::UsedUp);
            } else {
                self.frame_a_line();
            }
            return None;
        };
        let joiner = self.joiner.as_mut().filter(|_| line.kind == Kind::Whole);
        if has_unfinished && joiner.is_none_or(|it| it.ends_before(&line.bytes)) {
            self.next_line = Some(line);
            self.release_one(position, context);
            return None;
        }
        let after = line.after;
        match (&mut self.joiner, line.kind) {
            (_, Kind::Part) => return Some(Item::Part(line.bytes)),
            (Some(joiner), Kind::Whole) => match joiner.join(line, &mut position.unfinished) {
                Joined::Frame(frame, left) => self.take_frame(frame, Some(left), position, context),
                Joined::Waits => position.place = after,
                Joined::Spilled(bytes) => {
                    position.place = after;
                    return Some(Item::Spilled(bytes));
                }
            },
            _ => self.take_frame(line, None, position, context),
        }
        None
    }

    /// Takes the oldest unfinished event as it is.
    fn release_one(&mut self, position: &mut Position, context: Context) {
        let left = position.unfinished[1..].to_vec();
        match position.unfinished[0].frame(position.place) {
            Some(frame) => self.take_frame(frame, Some(left), position, context),
            None => position.unfinished = left,
        }
    }

    fn take_frame(
        &mut self,
        frame: Frame,
        unfinished: Option<Vec<Unfinished>>,
        position: &mut Position,
        context: Context,
    ) {
        if frame.kind != Kind::Whole || !self.dialect.passes_over(&frame.bytes) {
            let (has_settled, tally) = (frame.kind != Kind::Whole, position.tally);
            return self.framed = Some(Framed {
                frame,
                has_settled,
                tally,
                unfinished,
            });
        }
        position.place = frame.after;
        if let Some(unfinished) = unfinished {
            position.unfinished = unfinished;
        }
        if let Some(dialect) = self.dialect.below(&frame.bytes) {
            self.set_dialect(dialect, context);
        }
    }

    fn frame_a_line(&mut self) {
        self.cursor += self.framer.push_line(&self.block.bytes[self.cursor..]);
        // A thread may have parsed this line as an event, although it was part of a longer frame.
        // That event is skipped.
        let next = self.block.batch.lines.get(self.next_event);
        self.next_event +=
            usize::from(next.is_some_and(|[start, ..]| (*start as usize) < self.cursor));
    }

    /// `binary` is what kind of file it is, if it is not text.
    pub fn read_frame(
        &mut self,
        position: &Position,
        binary: Option<&'static str>,
        context: Context,
    ) -> Item<'_> {
        let framed = self.framed.take().expect("there is a frame");
        let decoded = self.decode(&framed.frame, context);
        let (Framed { frame, tally, .. }, dialect) = (self.framed.insert(framed), &self.dialect);
        let why = match decoded {
            Ok(()) => {
                tally.events = position.tally.events.saturating_add(1);
                self.single
                    .settle(0..1, position.timeline, context.plan.input_zone);
                return Item::Events(Events {
                    batch: &mut self.single,
                    range: 0..1,
                    dialect,
                    text: &frame.bytes,
                    first_line: frame.line,
                });
            }
            Err(why) => binary
                .filter(|_| dialect.time.is_none())
                .map_or(why, Rejection::Binary),
        };
        let why = match why {
            Rejection::NoTime(_) | Rejection::NotATime(_)
                if dialect.is_another_header(&frame.bytes) =>
            {
                let cause = "this header names other columns than the first; split the file here";
                Rejection::Unreadable(Unreadable::new(cause))
            }
            why => why,
        };
        self.other_formats.count(tally, &frame.bytes, &why, context);
        Item::Rejected(frame, why, dialect)
    }
}
