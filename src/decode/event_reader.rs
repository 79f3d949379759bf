//! One text, given block by block, as a sequence of events and rejections in the order of its
//! bytes.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Rejection;
use super::decoder::{Bounds, Decoder, not_json};
use super::detect::detect;
use super::dialect::Dialect;
use super::events::{Event, Events};
use super::formats::Splitter;
use super::framing::{Framing, Holdup};
use super::json::Objects;
use super::options::{Context, Format};
use super::sample::{FirstLines, More, SAMPLE_LINES, binary_kind};
use super::settle::{Findings, settle};
use super::strays::{OtherFormats, Tally};
use crate::diagnostics::Unreadable;
use crate::io::buffer::Buffer;
use crate::io::frame::{Array, Frame, Kind, Place};
use crate::time::{Reading, Timeline};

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
    #[serde(rename = "layout")]
    pub dialect: Option<Dialect>,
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
    #[serde(default)]
    pub tally: Tally,
}

impl Default for Position {
    fn default() -> Self {
        Self {
            place: Place::start(Array::Possible),
            dialect: None,
            provisional_until: 0,
            timeline: Timeline::default(),
            first_event: None,
            tally: Tally::default(),
        }
    }
}

impl Position {
    /// The dialect, if it is that of a table. The next file of the same log may have no header.
    pub fn table(&self) -> Option<Dialect> {
        self.dialect.clone().filter(|it| it.header.is_some())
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

    /// Whether so few events have been read that more may settle what they have left open.
    fn is_within_sample(&self) -> bool {
        self.tally.events < SAMPLE_LINES as u64
    }

    /// The dialect, if the format and the header need no sample.
    fn known_format(&self) -> Option<&Dialect> {
        self.dialect
            .as_ref()
            .filter(|dialect| match dialect.format {
                // A new text may bring a new header.
                Format::Csv => self.place.line > 1,
                Format::Json => dialect.time.is_some(),
                Format::W3c => true,
                _ => dialect.time.is_some() && self.place.line > self.provisional_until,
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
    pub dialect: &'a Dialect,
    /// A value that the job uses, and that the event lacks since it could not be read.
    pub unreadable: Option<&'a Unreadable>,
}

/// Takes what an [`EventReader`] finds.
pub trait Sink {
    /// Returns whether it wants the next one too.
    fn event(&mut self, arrived: Arrived) -> Result<bool>;

    fn rejected(&mut self, frame: &Frame, why: Rejection, dialect: &Dialect) -> Result<()>;

    /// The lines from here on have this format and header.
    fn header(&mut self, dialect: &Dialect) -> Result<()>;

    /// No event can be read, for a reason that this line shows.
    fn refuse(&mut self, line: u64, why: &str) -> anyhow::Error;

    /// What there is to say about the text as a whole.
    fn notice(&mut self, notice: String);

    /// Some bytes of something that is going to be rejected as too long.
    fn part(&mut self, bytes: &[u8]) -> Result<()>;
}

pub struct EventReader {
    stage: Stage,
    /// Where the last whole frame ended, which is where to go on if the framer is in the middle of
    /// the next. The dialect in it is that of the text before this one.
    position: Position,
    /// It reads a live pipe, which cannot wait for a whole sample. Each of its first events is read
    /// as the lines up to that one have shown.
    is_hurried: bool,
    /// What kind of file it is, if it begins with bytes that are not text.
    binary: Option<&'static str>,
    pub first_time: Option<Reading>,
    /// What there is to say about the text, for the caller to take.
    pub notices: Vec<String>,
}

enum Stage {
    /// What has been read while the dialect is not known.
    Sampling(Vec<u8>),
    Decoding(Box<Decoding>),
    /// Why no event can be read, and the line that shows it.
    Refused(u64, String),
}

struct Decoding {
    framer: Framing,
    dialect: Dialect,
    /// For this thread, and for others to copy. `None` until the time field is known.
    decoder: Option<(Decoder, Arc<Decoder>)>,
    other_formats: OtherFormats,
    /// Whether the sink has yet to hear of the header.
    is_new: bool,
    block: Block,
    /// How far into the block's bytes and events we are.
    cursor: usize,
    next_event: usize,
    /// The last event that came through the framer.
    framed: Events,
}

impl Decoding {
    fn new(dialect: Dialect, place: Place, context: Context) -> Box<Self> {
        let mut decoding = Box::new(Self {
            framer: Framing::new(&dialect, place, context),
            other_formats: OtherFormats::new(dialect.format, context),
            dialect: dialect.clone(),
            decoder: None,
            is_new: true,
            block: Block::default(),
            cursor: 0,
            next_event: 0,
            framed: Events::default(),
        });
        decoding.set_dialect(dialect, context);
        decoding
    }

    /// What has been read ahead in another dialect is dropped.
    fn set_dialect(&mut self, dialect: Dialect, context: Context) {
        self.decoder = Decoder::new(&dialect, context).map(|it| (it.clone(), it.into()));
        self.dialect = dialect;
        self.block.lines.clear();
    }

    /// Decodes a frame into `framed`.
    fn decode(
        &mut self,
        frame: &Frame,
        context: Context,
    ) -> Result<Option<Box<Unreadable>>, Rejection> {
        self.framed.clear();
        if let Some((decoder, _)) = &mut self.decoder {
            return decoder.read(frame, &mut self.framed);
        }
        match Splitter::new(&self.dialect, context) {
            Some(mut splitter) => splitter
                .split(&frame.bytes, |_, _| ())
                .map_err(Rejection::Malformed)?,
            None => {
                _ = Objects::new([].into_iter())
                    .whole(frame.json())
                    .map_err(|it| not_json(frame.json(), it))?
            }
        }
        Err(Rejection::NoTime(context.options.time.clone()))
    }

    /// Hands on the events that have been read ahead, as nearly all are, unless the framer is in
    /// the middle of something. Returns whether `sink` wants more.
    #[inline(never)]
    fn pass_on_lines(
        &mut self,
        position: &mut Position,
        context: Context,
        sink: &mut impl Sink,
    ) -> Result<bool> {
        let Some(first_line) = self.framer.idle_at() else {
            return Ok(true);
        };
        let (bytes, dialect, zone) = (
            &self.block.bytes[..],
            &self.dialect,
            context.plan.input_zone,
        );
        let (mut cursor, mut line, mut wants_more) = (self.cursor, first_line, Ok(true));
        let (all, events) = (&self.block.lines[..], &self.block.events);
        let mut next = self.next_event;
        while let Some(bounds) = all.get(next) {
            let [start, text_end, end, lines] = bounds.map(|it| it as usize);
            if start != cursor || !matches!(wants_more, Ok(true)) {
                break;
            }
            wants_more = sink.event(Arrived {
                event: events.get(next, &mut position.timeline, zone),
                text: &bytes[start..text_end],
                line,
                dialect,
                unreadable: None,
            });
            if wants_more.is_ok() {
                (cursor, line, next) = (end, line + lines as u64, next + 1);
            }
        }
        position.tally.events = position
            .tally
            .events
            .saturating_add((next - self.next_event) as u64);
        if cursor > self.cursor {
            self.framer
                .skip((cursor - self.cursor) as u64, line - first_line);
            (self.cursor, self.next_event) = (cursor, next);
        }
        wants_more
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
    pub fn new(position: Position, is_hurried: bool, context: Context) -> Self {
        let needs_sample = position.is_within_sample() && !is_hurried;
        Self {
            stage: match position.known_format().filter(|_| !needs_sample) {
                Some(dialect) => {
                    Stage::Decoding(Decoding::new(dialect.clone(), position.place, context))
                }
                None => Stage::Sampling(Vec::new()),
            },
            position,
            is_hurried,
            binary: None,
            first_time: None,
            notices: Vec::new(),
        }
    }

    fn decoding(&self) -> Option<&Decoding> {
        match &self.stage {
            Stage::Decoding(decoding) => Some(decoding),
            _ => None,
        }
    }

    pub fn is_sampling(&self) -> bool {
        matches!(self.stage, Stage::Sampling(_))
    }

    /// `None` while it is not known.
    pub fn dialect(&self) -> Option<&Dialect> {
        Some(&self.decoding()?.dialect)
    }

    /// What other threads need to read blocks ahead. `None` until the dialect is settled.
    pub fn shared_decoder(&self) -> Option<&Arc<Decoder>> {
        let (_, shared) = self.decoding()?.decoder.as_ref()?;
        (!self.settles_each_line()).then_some(shared)
    }

    fn settles_each_line(&self) -> bool {
        self.is_hurried && self.position.is_within_sample()
    }

    pub fn tally(&self) -> Tally {
        self.position.tally
    }

    /// Where to go on after what has been handed out so far.
    pub fn position(&self) -> Position {
        Position {
            place: self.place(),
            dialect: self.dialect().or(self.position.dialect.as_ref()).cloned(),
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
            Stage::Refused(..) => None,
            Stage::Sampling(_) if !context.is_live => None,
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
        let used = self.take_block();
        match &mut self.stage {
            Stage::Decoding(decoding) => {
                // The names of the columns may have changed since it was read ahead.
                if block.decoder.as_ref().map(Arc::as_ptr)
                    != decoding
                        .decoder
                        .as_ref()
                        .map(|(_, shared)| Arc::as_ptr(shared))
                {
                    block.lines.clear();
                }
                decoding.block = block;
                used
            }
            Stage::Refused(..) => block,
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
            Stage::Refused(..) => true,
            Stage::Sampling(_) => self.detect(more, context),
            Stage::Decoding(_) if more == More::Later => false,
            Stage::Decoding(decoding) if more == More::CutOff => decoding.framer.cut_off(),
            Stage::Decoding(decoding) => decoding.framer.finish(),
        }
    }

    /// Stops waiting for the lines that would end an event. Returns what [`Self::run_dry`] does.
    pub fn release(&mut self) -> bool {
        match &mut self.stage {
            Stage::Decoding(decoding) => decoding.framer.release(),
            _ => false,
        }
    }

    /// Returns true if the sample settles the dialect, and has become the block.
    fn detect(&mut self, more: More, context: Context) -> bool {
        let (Stage::Sampling(sample), position) = (&mut self.stage, &mut self.position) else {
            return false;
        };
        let lines = FirstLines::new(sample, more);
        let detected = match position.known_format() {
            Some(known) => lines.is_ready.then(|| known.clone().into()),
            None => detect(
                lines,
                more,
                self.is_hurried,
                position.dialect.as_ref(),
                context,
            ),
        };
        let Some(mut detected) = detected else {
            return false;
        };
        let mut place = position.place;
        if let Some(body) = detected.body {
            place = Place::at_line(place.offset + body.offset, place.line + body.line - 1);
        }
        let is_same = position
            .dialect
            .as_ref()
            .is_some_and(|it| it.format == detected.dialect.format);
        let start = detected.body.map_or(0, |body| body.offset as usize);
        let mut findings = Findings::default();
        if !self.is_hurried {
            let frames = Framing::sample(&detected.dialect, place, &sample[start..], more, context);
            findings = settle(
                &mut detected.dialect,
                &frames.iter().collect::<Vec<_>>(),
                context,
            );
        }
        let headless = detected.refusal.map(|why| (place.line - 1, why));
        if let Some((line, why)) = headless.or(findings.refusal) {
            self.stage = Stage::Refused(line, why);
            return true;
        }
        if more != More::Later || context.options.format().is_some() {
            position.provisional_until = 0;
        } else if !is_same {
            position.provisional_until = position.place.line + SAMPLE_LINES as u64;
        }
        position.place = place;
        let mut decoding = Decoding::new(detected.dialect, place, context);
        (self.binary, self.first_time) = (binary_kind(sample), findings.first_time);
        (decoding.block.bytes, decoding.cursor) = (take(sample).into(), start);
        self.notices
            .extend(detected.notice.into_iter().chain(findings.notice));
        self.stage = Stage::Decoding(decoding);
        true
    }

    /// Hands on what the block has, for as long as `sink` wants it. Returns whether the block is
    /// used up. After an error, the position is before what has caused it.
    pub fn read(&mut self, context: Context, sink: &mut impl Sink) -> Result<bool> {
        loop {
            let (decoding, position) = match &mut self.stage {
                Stage::Sampling(_) => return Ok(true),
                Stage::Refused(line, why) => return Err(sink.refuse(*line, why)),
                Stage::Decoding(decoding) => (decoding, &mut self.position),
            };
            if take(&mut decoding.is_new) {
                sink.header(&decoding.dialect)?;
            }
            if position.first_event.is_some() && !decoding.pass_on_lines(position, context, sink)? {
                return Ok(false);
            }
            position.place = decoding.framer.settled().unwrap_or(position.place);
            let Some(frame) = decoding.framer.pop() else {
                if decoding.cursor == decoding.block.bytes.len() {
                    return Ok(true);
                }
                decoding.frame_a_line();
                continue;
            };
            let before = Position {
                dialect: None,
                first_event: self.position.first_event.clone(),
                ..self.position
            };
            match self.pass_on_frame(&frame, context, sink) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => {
                    self.position = Position {
                        dialect: self.dialect().cloned(),
                        ..before
                    };
                    self.stage = Stage::Sampling(Vec::new());
                    return Err(error);
                }
            }
        }
    }

    /// Returns whether `sink` wants more.
    fn pass_on_frame(
        &mut self,
        frame: &Frame,
        context: Context,
        sink: &mut impl Sink,
    ) -> Result<bool> {
        let settles = self.settles_each_line();
        let (Stage::Decoding(decoding), position) = (&mut self.stage, &mut self.position) else {
            return Ok(true);
        };
        if frame.kind == Kind::Part {
            return sink.part(&frame.bytes).map(|()| true);
        }
        position.place = frame.after;
        if frame.kind == Kind::Whole && decoding.dialect.passes_over(&frame.bytes) {
            if let Some(dialect) = decoding.dialect.below(&frame.bytes) {
                sink.header(&dialect)?;
                decoding.set_dialect(dialect, context);
            }
            return Ok(true);
        }
        if frame.kind == Kind::Whole && (settles || decoding.decoder.is_none()) {
            let mut dialect = decoding.dialect.clone();
            let findings = settle(&mut dialect, &[frame], context);
            if let Some((line, why)) = findings.refusal {
                return Err(sink.refuse(line, &why));
            }
            self.notices.extend(findings.notice);
            if dialect != decoding.dialect {
                sink.header(&dialect)?;
                decoding.set_dialect(dialect, context);
            }
        }
        self.notices
            .drain(..)
            .for_each(|notice| sink.notice(notice));
        let decoded = match frame.kind {
            Kind::Whole => decoding.decode(frame, context),
            Kind::CutOff => Err(Rejection::CutOff),
            _ => Err(Rejection::TooLong),
        };
        let dialect = &decoding.dialect;
        match decoded {
            Ok(unreadable) => {
                let end = frame.after.offset;
                position
                    .first_event
                    .get_or_insert(end.saturating_sub(frame.bytes.len() as u64 + 1)..end);
                position.tally.events = position.tally.events.saturating_add(1);
                sink.event(Arrived {
                    event: decoding
                        .framed
                        .get(0, &mut position.timeline, context.plan.input_zone),
                    text: &frame.bytes,
                    line: frame.line,
                    dialect,
                    unreadable: unreadable.as_deref(),
                })
            }
            Err(why) => {
                let why = self
                    .binary
                    .filter(|_| dialect.time.is_none())
                    .map_or(why, Rejection::Binary);
                let why = match why {
                    Rejection::NoTime(_) | Rejection::NotATime(_)
                        if dialect.is_another_header(&frame.bytes) =>
                    {
                        Rejection::Unreadable(Unreadable::new(
                            "this header names other columns than the first; split the file here",
                        ))
                    }
                    why => why,
                };
                decoding
                    .other_formats
                    .count(&mut position.tally, &frame.bytes, &why, context);
                sink.rejected(frame, why, dialect).map(|()| true)
            }
        }
    }
}
