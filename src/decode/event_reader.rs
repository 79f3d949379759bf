//! One text, given block by block, as a sequence of events and rejections in the order of its
//! bytes.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Rejection;
use super::decoder::{Bounds, Decoder};
use super::detect::detect;
use super::events::{Event, Events, Spellings};
use super::framing::{Framing, Holdup};
use super::layout::Layout;
use super::options::{Context, Format};
use super::reader::FrameReader;
use super::sample::{More, SAMPLE_LINES, binary_kind};
use crate::io::buffer::Buffer;
use crate::io::frame::{Array, Frame, Kind, Place};
use crate::time::Timeline;

/// Some bytes, cut anywhere, and the events that a thread has read from them ahead of their turn.
#[derive(Default)]
pub struct Block {
    pub bytes: Buffer,
    /// Where the line of each event is in the bytes.
    pub lines: Vec<Bounds>,
    pub events: Events,
    /// What they were read with.
    pub decoder: Option<Arc<Decoder>>,
}

/// How far a text has been read, with all that is needed to go on from there.
#[derive(Clone, Serialize, Deserialize)]
pub struct Position {
    pub place: Place,
    pub layout: Option<Layout>,
    /// The format was told from only a few lines. Until it has held through this line, it is told
    /// again from the next ones.
    #[serde(default)]
    pub provisional_until: u64,
    #[serde(default)]
    pub timeline: Timeline,
    /// Where the text's first event is. Titles and a header may be the same in many texts, but
    /// another text with this event is the same text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_event: Option<Range<u64>>,
}

impl Default for Position {
    fn default() -> Self {
        Self {
            place: Place::start(Array::Possible),
            layout: None,
            provisional_until: 0,
            timeline: Timeline::default(),
            first_event: None,
        }
    }
}

impl Position {
    /// The layout, if it is that of a table. The next file of the same log may have no header.
    pub fn table(&self) -> Option<Layout> {
        self.layout.clone().filter(|it| it.header.is_some())
    }

    /// The start of a text that goes on from this one.
    pub fn for_a_new_text(self) -> Self {
        let place = Self::default().place;
        Self {
            place,
            first_event: None,
            ..self
        }
    }

    fn settled_layout(&self) -> Option<&Layout> {
        self.layout.as_ref().filter(|layout| match layout.format {
            // A new text may bring a new header.
            Format::Csv => self.place.line > 1,
            Format::Json => layout.time.is_some(),
            Format::W3c => true,
            _ => layout.time.is_some() && self.place.line > self.provisional_until,
        })
    }
}

/// An event with where it is from.
#[derive(Clone, Copy)]
pub struct Arrived<'a> {
    pub event: Event<'a>,
    /// As it was read.
    pub text: &'a [u8],
    pub line: u64,
    pub layout: &'a Layout,
}

/// Takes what an [`EventReader`] finds.
pub trait Sink {
    /// Returns whether it wants the next one too.
    fn event(&mut self, arrived: Arrived) -> Result<bool>;

    fn rejected(&mut self, frame: &Frame, why: Rejection, layout: &Layout) -> Result<()>;

    /// A line has named the columns of those below it.
    fn header(&mut self, layout: &Layout) -> Result<()>;

    /// What there is to say about the text as a whole.
    fn notice(&mut self, notice: String);

    /// Some bytes of something that is going to be rejected as too long.
    fn part(&mut self, bytes: &[u8]) -> Result<()>;
}

pub struct EventReader {
    stage: Stage,
    /// Where the last whole frame ended, which is where to go on if the framer is in the middle of
    /// the next. The layout in it is that of the text before this one.
    position: Position,
    spellings: Spellings,
    /// What kind of file it is, if it begins with bytes that are not text.
    binary: Option<&'static str>,
    /// What there is to say about the text, for the caller to take.
    pub notices: Vec<String>,
}

enum Stage {
    /// What has been read while the format is not known.
    Sampling(Vec<u8>),
    Decoding(Box<Decoding>),
}

struct Decoding {
    framer: Framing,
    frames: FrameReader,
    block: Block,
    /// How far into the block's bytes and events we are.
    cursor: usize,
    next_event: usize,
    /// The last event that came through the framer.
    framed: Events,
}

impl Decoding {
    fn new(layout: Layout, place: Place, context: Context) -> Box<Self> {
        Box::new(Self {
            framer: Framing::new(&layout, place, context),
            frames: FrameReader::new(layout, context),
            block: Block::default(),
            cursor: 0,
            next_event: 0,
            framed: Events::default(),
        })
    }

    /// Hands on the events that have been read ahead, as nearly all are, unless the framer is in
    /// the middle of something. Returns whether `sink` wants more.
    #[inline(never)]
    fn pass_on_lines(
        &mut self,
        timeline: &mut Timeline,
        context: Context,
        sink: &mut impl Sink,
    ) -> Result<bool> {
        let Some(first_line) = self.framer.idle_at() else {
            return Ok(true);
        };
        let (bytes, layout, zone) = (
            &self.block.bytes[..],
            self.frames.layout(),
            context.plan.input_zone,
        );
        let (mut cursor, mut line, mut wants_more) = (self.cursor, first_line, true);
        let (all, events) = (&self.block.lines[..], &self.block.events);
        let mut next = self.next_event;
        while let Some(bounds) = all.get(next) {
            let [start, text_end, end, lines] = bounds.map(|it| it as usize);
            if start != cursor || !wants_more {
                break;
            }
            wants_more = sink.event(Arrived {
                event: events.get(next, timeline, zone),
                text: &bytes[start..text_end],
                line,
                layout,
            })?;
            (cursor, line, next) = (end, line + lines as u64, next + 1);
        }
        if cursor > self.cursor {
            self.framer
                .skip((cursor - self.cursor) as u64, line - first_line);
            (self.cursor, self.next_event) = (cursor, next);
        }
        Ok(wants_more)
    }

    fn frame_a_line(&mut self) {
        self.cursor += self.framer.push_line(&self.block.bytes[self.cursor..]);
        // A thread may have parsed this line as an event, although it was part of a longer frame.
        // That event is skipped.
        let next = self.block.lines.get(self.next_event);
        self.next_event +=
            usize::from(next.is_some_and(|[start, ..]| (*start as usize) < self.cursor));
    }
}

impl EventReader {
    pub fn new(position: Position, context: Context) -> Self {
        Self {
            stage: match position.settled_layout() {
                Some(layout) => {
                    Stage::Decoding(Decoding::new(layout.clone(), position.place, context))
                }
                None => Stage::Sampling(Vec::new()),
            },
            position,
            spellings: Spellings::default(),
            binary: None,
            notices: Vec::new(),
        }
    }

    fn decoding(&self) -> Option<&Decoding> {
        match &self.stage {
            Stage::Sampling(_) => None,
            Stage::Decoding(decoding) => Some(decoding),
        }
    }

    /// `None` while the format is not known.
    pub fn layout(&self) -> Option<&Layout> {
        Some(self.decoding()?.frames.layout())
    }

    /// What other threads need to read blocks ahead. `None` until the time field is known.
    pub fn shared_decoder(&self) -> Option<&Arc<Decoder>> {
        self.decoding()?.frames.shared_decoder()
    }

    /// Where to go on after what has been handed out so far.
    pub fn position(&self) -> Position {
        Position {
            place: self.place(),
            layout: self.layout().or(self.position.layout.as_ref()).cloned(),
            first_event: self.position.first_event.clone(),
            ..self.position
        }
    }

    pub fn place(&self) -> Place {
        let settled = self.decoding().and_then(|it| it.framer.settled());
        settled.unwrap_or(self.position.place)
    }

    pub fn timeline(&mut self) -> &mut Timeline {
        &mut self.position.timeline
    }

    /// Why whole lines are held back, if any are.
    pub fn holdup(&self, context: Context) -> Option<Holdup> {
        match &self.stage {
            Stage::Decoding(decoding) => decoding.framer.holdup(),
            Stage::Sampling(bytes) if !bytes.trim_ascii_start().contains(&b'\n') => None,
            Stage::Sampling(_) if context.options.format().is_some() => Some(Holdup::Header),
            Stage::Sampling(_) => Some(Holdup::Format),
        }
    }

    /// Gives up a block that is used up, so that an input which waits or has ended holds none.
    pub fn take_block(&mut self) -> Block {
        let Stage::Decoding(decoding) = &mut self.stage else {
            return Block::default();
        };
        (decoding.cursor, decoding.next_event) = (0, 0);
        take(&mut decoding.block)
    }

    /// Takes the next block, once [`Self::read`] has used up the last. Returns that one.
    pub fn push(&mut self, mut block: Block, context: Context) -> Block {
        self.note_spellings(block.events.spellings, context);
        let used = self.take_block();
        match &mut self.stage {
            Stage::Decoding(decoding) => {
                // The names of the columns may have changed since it was read ahead.
                if block.decoder.as_ref().map(Arc::as_ptr)
                    != decoding.frames.shared_decoder().map(Arc::as_ptr)
                {
                    block.lines.clear();
                }
                decoding.block = block;
                used
            }
            Stage::Sampling(sample) => {
                // A file that was truncated under its writer begins with a run of zeros.
                let place = &mut self.position.place;
                let is_at_start = sample.is_empty() && place.line == 1;
                let zeros = block
                    .bytes
                    .iter()
                    .take_while(|byte| is_at_start && **byte == 0)
                    .count();
                place.offset += zeros as u64;
                sample.extend_from_slice(&block.bytes[zeros..]);
                self.detect(More::Coming, context);
                block
            }
        }
    }

    /// There are no more blocks for now. Returns whether that has given [`Self::read`] more to do.
    pub fn run_dry(&mut self, more: More, context: Context) -> bool {
        self.position.place = self.place();
        match &mut self.stage {
            _ if more == More::Coming => false,
            Stage::Sampling(_) => self.detect(more, context),
            Stage::Decoding(_) if more == More::Later => false,
            Stage::Decoding(decoding) if more == More::CutOff => decoding.framer.cut_off(),
            Stage::Decoding(decoding) => decoding.framer.finish(),
        }
    }

    /// Stops waiting for the lines that would end an event. Returns what [`Self::run_dry`] does.
    pub fn release(&mut self) -> bool {
        match &mut self.stage {
            Stage::Sampling(_) => false,
            Stage::Decoding(decoding) => decoding.framer.release(),
        }
    }

    /// Returns true if the sample settles the format, and has become the block.
    fn detect(&mut self, more: More, context: Context) -> bool {
        let (Stage::Sampling(sample), position) = (&mut self.stage, &mut self.position) else {
            return false;
        };
        let Some(detected) = detect(sample, more, position.layout.as_ref(), context) else {
            return false;
        };
        if more != More::Later || context.options.format().is_some() {
            position.provisional_until = 0;
        } else if position.layout.as_ref() != Some(&detected.layout) {
            position.provisional_until = position.place.line + SAMPLE_LINES as u64;
        }
        if let Some(body) = detected.body {
            let Place { offset, line, .. } = position.place;
            position.place = Place::at_line(offset + body.offset, line + body.line - 1);
        }
        let mut decoding = Decoding::new(detected.layout, position.place, context);
        self.binary = binary_kind(sample);
        decoding.block.bytes = take(sample).into();
        decoding.cursor = detected.body.map_or(0, |body| body.offset as usize);
        self.notices.extend(detected.notice);
        self.stage = Stage::Decoding(decoding);
        true
    }

    /// Hands on what the block has, for as long as `sink` wants it. Returns whether the block is
    /// used up.
    pub fn read(&mut self, context: Context, sink: &mut impl Sink) -> Result<bool> {
        while let Stage::Decoding(decoding) = &mut self.stage {
            let position = &mut self.position;
            if position.first_event.is_some()
                && !decoding.pass_on_lines(&mut position.timeline, context, sink)?
            {
                return Ok(false);
            }
            let Some(frame) = decoding.framer.pop() else {
                if decoding.cursor == decoding.block.bytes.len() {
                    break;
                }
                position.place = decoding.framer.settled().unwrap_or(position.place);
                decoding.frame_a_line();
                continue;
            };
            let Decoding {
                frames,
                framed,
                block,
                ..
            } = &mut **decoding;
            framed.clear();
            let read = match frame.kind {
                Kind::Part => {
                    sink.part(&frame.bytes)?;
                    continue;
                }
                Kind::TooLong => Some(Err(Rejection::TooLong)),
                Kind::CutOff => Some(Err(Rejection::CutOff)),
                Kind::Whole if frames.layout().passes_over(&frame.bytes) => {
                    if let Some(layout) = frames.layout().below(&frame.bytes) {
                        sink.header(&layout)?;
                        *frames = FrameReader::new(layout, context);
                        block.lines.clear();
                    }
                    None
                }
                Kind::Whole => Some(frames.read(&frame, context, framed, &mut self.notices)),
            };
            position.place = frame.after;
            if let Some(Ok(())) = read {
                let end = frame.after.offset;
                let start = end.saturating_sub(frame.bytes.len() as u64 + 1);
                position.first_event.get_or_insert(start..end);
            }
            self.notices
                .drain(..)
                .for_each(|notice| sink.notice(notice));
            let (layout, spellings) = (frames.layout(), framed.spellings);
            let wants_more = match read {
                None => true,
                Some(Err(why)) => {
                    let binary = self.binary.filter(|_| layout.time.is_none());
                    sink.rejected(&frame, binary.map_or(why, Rejection::Binary), layout)?;
                    true
                }
                Some(Ok(())) => sink.event(Arrived {
                    event: framed.get(0, &mut position.timeline, context.plan.input_zone),
                    text: &frame.bytes,
                    line: frame.line,
                    layout,
                })?,
            };
            self.note_spellings(spellings, context);
            if !wants_more {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn note_spellings(&mut self, more: Spellings, context: Context) {
        let was_mixed = self.spellings.mixed_field().is_some();
        self.spellings.add(more);
        if let Some(field) = self.spellings.mixed_field().filter(|_| !was_mixed) {
            self.notices.push(format!(
                "it has numbers like 0,25, and `{}` one like 1.234, whose dot is taken as a decimal point; \
                 with --decimal-comma it groups thousands",
                context.plan.fields[field]
            ));
        }
    }
}
