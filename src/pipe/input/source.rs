//! One input, as a sequence of events and rejections in the order of their bytes.

use std::collections::VecDeque;

use anyhow::Result;

use super::block::{Block, Pool, Ticket};
use super::feed::Feed;
use super::mark::Mark;
use super::pipe_head::PipeHead;
use crate::decode::Rejection;
use crate::decode::detect;
use crate::decode::events::{Event, Events, Spellings};
use crate::decode::framing::Framing;
use crate::decode::layout::Layout;
use crate::decode::options::{Context, Format};
use crate::decode::reader::FrameReader;
use crate::decode::sample::{More, SAMPLE_LINES};
use crate::io::frame::{Array, Frame, Kind, Place};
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
    pub layout: &'a Layout,
}

pub enum Item<'a> {
    Event(Read<'a>),
    Rejected(Frame, Rejection, &'a Layout),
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
    pipe_head: PipeHead,
    /// What there is to say about the input, for the caller to take.
    pub notices: Vec<String>,
    spellings: Spellings,
    pub timeline: Timeline,
    zone: Zone,
    /// What has been read while the format is not known. `framer` and `reader` wait for that.
    sample: Option<Sample>,
    framer: Framing,
    /// Where the last item ended, for when the framer is in the middle of something.
    place: Place,
    reader: FrameReader,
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

struct Sample {
    bytes: Vec<u8>,
    /// The layout that an earlier run found, if it has to be checked against the new text.
    earlier: Option<Layout>,
}

/// What earlier runs have left of an input.
pub struct Progress {
    pub place: Place,
    pub layout: Option<Layout>,
    pub timeline: Timeline,
    /// How a pipe of this name began in the last run.
    pub pipe_head: Option<Mark>,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            place: Place::start(Array::Possible),
            layout: None,
            timeline: Timeline::default(),
            pipe_head: None,
        }
    }
}

impl Source {
    pub fn new(feed: Feed, progress: Progress, takes_last_line: bool, context: Context) -> Self {
        let Progress {
            place,
            layout,
            timeline,
            pipe_head,
        } = progress;
        // A pipe may bring a new header, and what looked like text may have been a banner above JSON.
        let is_settled = layout.as_ref().is_some_and(|layout| match layout.format {
            Format::Csv => !feed.is_live(),
            Format::Json => layout.time.is_some(),
            _ => layout.time.is_some() && (feed.is_live() || place.line > SAMPLE_LINES as u64),
        });
        let known = layout.clone().unwrap_or(Layout::json(None));
        Self {
            takes_last_line: takes_last_line || feed.is_live(),
            feed,
            pipe_head: PipeHead::new(pipe_head),
            notices: Vec::new(),
            spellings: Spellings::default(),
            timeline,
            zone: context.plan.zone,
            sample: (!is_settled).then_some(Sample {
                bytes: Vec::new(),
                earlier: layout,
            }),
            framer: Framing::new(&known, place, context.max_line),
            place,
            reader: FrameReader::new(known, context),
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
        self.pipe_head.mark()
    }

    pub fn was_cut(&self) -> bool {
        self.block.file_was_cut
    }

    pub fn settled_layout(&self) -> Option<&Layout> {
        self.sample.is_none().then(|| self.reader.layout())
    }

    /// What a later run should know, if anything.
    pub fn layout(&self) -> Option<&Layout> {
        self.sample
            .as_ref()
            .map_or(Some(self.reader.layout()), |sample| sample.earlier.as_ref())
    }

    /// Whether lines are held back because the format is not known.
    pub fn is_undecided(&self) -> bool {
        self.sample
            .as_ref()
            .is_some_and(|sample| sample.bytes.trim_ascii_start().contains(&b'\n'))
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
            layout: self.reader.layout(),
        })
    }

    #[inline(always)]
    fn line_read_ahead(&self) -> Option<[usize; 3]> {
        let line = self.block.lines.get(self.next_event)?.map(|at| at as usize);
        (line[0] == self.cursor && (self.is_in_a_run || self.framer.is_idle())).then_some(line)
    }

    /// The next item from the framer, or `None` if the caller should try
    /// [`Source::next_read_ahead`] again.
    pub fn next_framed(&mut self, context: Context) -> Option<Item<'_>> {
        self.is_in_a_run = false;
        while self.line_read_ahead().is_none() {
            if let Some(frame) = self.framer.pop() {
                if frame.kind == Kind::Whole && self.reader.layout().passes_over(&frame.bytes) {
                    self.place = frame.after;
                    continue;
                }
                return Some(self.read_frame(frame, context));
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
        // A thread may have parsed this line as an event, although it was part of a longer frame.
        // That event is skipped.
        let passed = self
            .block
            .lines
            .get(self.next_event)
            .is_some_and(|[start, ..]| (*start as usize) < self.cursor);
        self.next_event += usize::from(passed);
    }

    fn read_frame(&mut self, frame: Frame, context: Context) -> Item<'_> {
        self.framed.clear();
        let read = match frame.kind {
            Kind::Part => return Item::Part(frame.bytes),
            Kind::TooLong => Err(Rejection::TooLong),
            Kind::Whole => self
                .reader
                .read(&frame, context, &mut self.framed, &mut self.notices),
        };
        self.place = frame.after;
        self.note_spellings(self.framed.spellings, context);
        let layout = self.reader.layout();
        if let Err(rejection) = read {
            return Item::Rejected(frame, rejection, layout);
        }
        self.text = frame.bytes;
        let event = self.framed.get(0, &mut self.timeline, self.zone);
        Item::Event(Read {
            event,
            text: &self.text,
            line: frame.line,
            layout,
        })
    }

    fn note_spellings(&mut self, more: Spellings, context: Context) {
        let was_mixed = self.spellings.mixed_field().is_some();
        self.spellings.add(more);
        if let Some(field) = self.spellings.mixed_field().filter(|_| !was_mixed) {
            self.notices.push(format!(
                "`{}` has numbers like 0,25 and like 1.234, whose dot is taken as a decimal point; \
                 with --decimal-comma it groups thousands",
                context.plan.fields[field]
            ));
        }
    }

    /// Moves on to the next block, without waiting for a pipe.
    pub fn refill(&mut self, pool: &mut Pool, pace: Pace, context: Context) -> Result<Refill> {
        if !self.block.bytes.is_empty() {
            pool.recycle(std::mem::take(&mut self.block));
        }
        (self.cursor, self.next_event) = (0, 0);

        // Blocks cannot be decoded ahead until the format and the time field are known.
        let shared = self
            .reader
            .shared_decoder()
            .filter(|_| self.sample.is_none());
        let (wanted, block_len) = match shared {
            Some(_) => (pace.blocks_ahead, pace.block_len),
            None => (1, pace.block_len / 8),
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
                self.notices
                    .extend(self.pipe_head.extend(&self.block.bytes));
            }
            self.note_spellings(self.block.events.spellings, context);
            self.detect(More::Coming, context);
            Ok(Refill::Ready)
        } else if self.feed.is_open() {
            Ok(Refill::Starved)
        } else if self.detect(
            if self.takes_last_line {
                More::Never
            } else {
                More::Later
            },
            context,
        ) {
            Ok(Refill::Ready)
        } else if std::mem::take(&mut self.takes_last_line) {
            self.place = self.place();
            self.framer.finish();
            Ok(Refill::Ready)
        } else {
            Ok(Refill::Ended)
        }
    }

    /// While the format is not known, moves the block into the sample. Returns true if that settles
    /// it, and the sample has become the block.
    fn detect(&mut self, more: More, context: Context) -> bool {
        let Some(sample) = &mut self.sample else {
            return false;
        };
        sample
            .bytes
            .extend_from_slice(&std::mem::take(&mut self.block).bytes);
        let Some(detected) = detect::detect(&sample.bytes, more, sample.earlier.as_ref(), context)
        else {
            return false;
        };
        self.block.bytes = std::mem::take(&mut sample.bytes).into();
        if let Some(body) = detected.body {
            let Place { offset, line, .. } = self.place;
            self.place = Place::at_line(offset + body.offset, line + body.line - 1);
            self.cursor = body.offset as usize;
        }
        self.notices.extend(detected.notice);
        self.framer = Framing::new(&detected.layout, self.place, context.max_line);
        (self.reader, self.sample) = (FrameReader::new(detected.layout, context), None);
        true
    }
}
