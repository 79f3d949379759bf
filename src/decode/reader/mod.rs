//! One text, given block by block, as a sequence of events and rejections in the order of its
//! bytes.

mod decoding;

use std::mem::{replace, take};
use std::ops::Range;
use std::sync::Arc;

use super::Rejection;
use super::batch::Batch;
use super::decoder::Decoder;
use super::detect::detect;
use super::dialect::Dialect;
use super::framing::{Framing, Holdup};
use super::options::Context;
use super::position::Position;
use super::sample::{FirstLines, More, SAMPLE_LINES, binary_kind};
use super::settle::{Findings, settle};
use super::strays::Tally;
use crate::io::buffer::Buffer;
use crate::io::frame::{Frame, Place};
use crate::time::{Reading, Time, Timeline};
use decoding::{Decoding, Framed};

/// Some bytes, cut anywhere, and the events that a thread has read from them ahead of their turn.
#[derive(Default)]
pub struct Block {
    pub bytes: Buffer,
    pub batch: Batch,
    /// What they were read with.
    pub decoder: Option<Arc<Decoder>>,
}

/// What comes next in a text.
pub enum Item<'a> {
    /// These two stay next until they have been [passed](Reader::pass).
    Events(Events<'a>),
    Rejected(&'a Frame, Rejection, &'a Dialect),
    /// Some bytes of something that is going to be rejected as too long.
    Part(Vec<u8>),
    /// A further line of an event that has been rejected as too long.
    Spilled(Vec<u8>),
    /// The lines from here on are in this dialect.
    Dialect(&'a Dialect),
    /// Something to say about the text as a whole.
    Notice(String),
    /// No event can be read, for a reason that this line shows.
    Refused(u64, String),
    /// The reader needs the next block.
    UsedUp,
}

/// Events that follow each other in a text.
pub struct Events<'a> {
    pub batch: &'a mut Batch,
    pub range: Range<usize>,
    pub dialect: &'a Dialect,
    text: &'a [u8],
    /// The number of the batch's first line, if it had no gaps.
    first_line: u64,
}

impl Events<'_> {
    /// An event as it was read.
    pub fn text(&self, index: usize) -> &[u8] {
        let [start, end, ..] = self.batch.lines[index];
        &self.text[start as usize..end as usize]
    }

    pub fn line(&self, index: usize) -> u64 {
        self.first_line.wrapping_add(self.batch.lines_before(index))
    }
}

pub struct Reader {
    stage: Stage,
    /// Where the last frame that has been passed ended, which is where to go on if the framer is in
    /// the middle of the next. The dialect in it is that of the text before this one.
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

impl Reader {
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
            ..self.position.clone()
        }
    }

    pub fn place(&self) -> Place {
        let settled = self
            .decoding()
            .filter(|it| !it.has_a_frame())
            .and_then(|it| it.framer.settled());
        settled.unwrap_or(self.position.place)
    }

    pub fn timeline(&mut self) -> &mut Timeline {
        &mut self.position.timeline
    }

    /// Why whole lines are held back, if any are.
    pub fn holdup(&self, context: Context) -> Option<Holdup> {
        match &self.stage {
            _ if !self.position.unfinished.is_empty() => Some(Holdup::Event),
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
        (decoding.cursor, decoding.next_event, decoding.run_end) = (0, 0, 0);
        take(&mut decoding.block)
    }

    /// Takes the next block, once [`Self::next`] has used up the last. Returns that one.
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
                    block.batch.clear();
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

    /// There are no more blocks for now. If the text has ended, an unfinished event may still
    /// `go_on` in the next. Returns whether that has given [`Self::next`] more to do.
    pub fn run_dry(&mut self, more: More, goes_on: bool, context: Context) -> bool {
        self.position.place = self.place();
        let has_more = match &mut self.stage {
            _ if more == More::Coming => false,
            Stage::Refused(..) => true,
            Stage::Sampling(_) => self.detect(more, context),
            Stage::Decoding(_) if more == More::Later => false,
            Stage::Decoding(decoding) if more == More::CutOff => decoding.framer.cut_off(),
            Stage::Decoding(decoding) => decoding.framer.finish(),
        };
        has_more || matches!(more, More::Never | More::CutOff) && !goes_on && self.release(context)
    }

    /// Stops waiting for the lines that would end an event. Returns what [`Self::run_dry`] does.
    pub fn release(&mut self, context: Context) -> bool {
        let Position {
            unfinished,
            dialect,
            place,
            ..
        } = &self.position;
        if let (Stage::Sampling(sample), Some(dialect), [_, ..]) =
            (&mut self.stage, dialect, &unfinished[..])
        {
            let mut decoding = Decoding::new(dialect.clone(), *place, context);
            decoding.block.bytes = take(sample).into();
            self.stage = Stage::Decoding(decoding);
        }
        let Stage::Decoding(decoding) = &mut self.stage else {
            return false;
        };
        decoding.is_releasing = !unfinished.is_empty();
        decoding.framer.release() || decoding.is_releasing
    }

    /// The time of the oldest unfinished event, if it has one.
    pub fn time_of_unfinished(&self, context: Context) -> Option<Time> {
        let frame = self
            .position
            .unfinished
            .first()?
            .frame(self.position.place)?;
        let (mut dialect, mut batch) = (
            self.dialect().or(self.position.dialect.as_ref())?.clone(),
            Batch::default(),
        );
        settle(&mut dialect, &[&frame], context);
        Decoder::new(&dialect, context)?
            .read(&frame, &mut batch)
            .ok()?;
        batch.settle(0..1, self.position.timeline, context.plan.input_zone);
        Some(batch.event(0).time())
    }

    pub fn joins_lines(&self) -> bool {
        self.decoding().is_some_and(|it| it.joiner.is_some())
    }

    /// Takes over the unfinished events of the text before this one.
    pub fn go_on_from(&mut self, earlier: &mut Self) {
        if !earlier.position.unfinished.is_empty() && self.position.dialect.is_none() {
            self.position.dialect = earlier.position().dialect;
        }
        self.position
            .unfinished
            .append(&mut earlier.position.unfinished);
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
            if !context.options.only_looks {
                self.stage = Stage::Refused(line, why);
                return true;
            }
            self.notices.push(why);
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

    pub fn next(&mut self, context: Context) -> Item<'_> {
        if !self.notices.is_empty() {
            return Item::Notice(self.notices.remove(0));
        }
        let settles = self.settles_each_line();
        let (decoding, position) = match &mut self.stage {
            Stage::Sampling(_) => return Item::UsedUp,
            Stage::Refused(line, why) => return Item::Refused(*line, why.clone()),
            Stage::Decoding(decoding) => (decoding, &mut self.position),
        };
        loop {
            if take(&mut decoding.is_new) {
                return Item::Dialect(&decoding.dialect);
            }
            if position.first_event.is_some()
                && position.unfinished.is_empty()
                && decoding.is_at_a_run()
            {
                return Item::Events(decoding.run(&position.timeline, context));
            }
            let Some(framed) = &mut decoding.framed else {
                match decoding.find_frame(position, context) {
                    Some(item) => return item,
                    None => continue,
                }
            };
            if replace(&mut framed.has_settled, true) || !(settles || decoding.decoder.is_none()) {
                return decoding.read_frame(position, self.binary, context);
            }
            let mut dialect = decoding.dialect.clone();
            let findings = settle(&mut dialect, &[&framed.frame], context);
            if let Some((line, why)) = findings.refusal {
                return Item::Refused(line, why);
            }
            if dialect != decoding.dialect {
                decoding.set_dialect(dialect, context);
            }
            if let Some(notice) = findings.notice {
                return Item::Notice(notice);
            }
        }
    }

    /// Moves past the first `count` of the events that are next, or past the rejected frame.
    pub fn pass(&mut self, count: usize) {
        let (Stage::Decoding(decoding), position, 1..) =
            (&mut self.stage, &mut self.position, count)
        else {
            return;
        };
        if let Some(Framed {
            frame,
            tally,
            unfinished,
            ..
        }) = decoding.framed.take()
        {
            if let Some(unfinished) = unfinished {
                position.unfinished = unfinished;
            }
            if tally.events > position.tally.events || tally.events == u64::MAX {
                // An event that has begun in the file before is not this text's first.
                let (end, len) = (frame.after.offset, frame.bytes.len() as u64);
                position.first_event = position
                    .first_event
                    .take()
                    .or((end >= len).then(|| end.saturating_sub(len + 1)..end));
                position.timeline.pass(&decoding.single.times);
            }
            (position.place, position.tally) = (frame.after, tally);
            return;
        }
        let (batch, passed) = (
            &decoding.block.batch,
            decoding.next_event..decoding.next_event + count,
        );
        let end = batch.lines[passed.end - 1][2] as usize;
        let lines = batch.lines_before(passed.end) - batch.lines_before(passed.start);
        decoding.framer.skip((end - decoding.cursor) as u64, lines);
        (decoding.cursor, decoding.next_event) = (end, passed.end);
        position.tally.events = position.tally.events.saturating_add(count as u64);
        position.timeline.pass(&batch.times[passed]);
    }
}
