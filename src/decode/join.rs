//! Joins lines into one event: those of a stack trace, or the parts of a container's long line. The
//! format says how each line is linked to the others.
//!
//! The lines that wait for more are part of the reader's position. So they are saved with it, and go
//! on into the next file of their log.

use serde::{Deserialize, Serialize};

use super::dialect::Dialect;
use super::formats::Splitter;
use super::options::Context;
use crate::io::frame::{Frame, Kind, Place};

/// The lines so far of an event that may have more. A log has at most one for each of its streams.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unfinished {
    stream: u8,
    line: u64,
    /// `None` once it has been rejected as too long.
    #[serde(with = "as_text")]
    bytes: Option<Vec<u8>>,
}

impl Unfinished {
    /// The event as it is, with the reader at `place`. `None` if it has been rejected.
    pub fn frame(&self, place: Place) -> Option<Frame> {
        Some(Frame {
            kind: Kind::Whole,
            bytes: self.bytes.clone()?,
            line: self.line,
            after: place,
        })
    }
}

/// What a line has come to.
pub enum Joined {
    /// It has been added to what is unfinished.
    Waits,
    /// It belongs to an event that has been rejected.
    Spilled(Vec<u8>),
    /// It completes this frame. What is unfinished is then to become the list.
    Frame(Frame, Vec<Unfinished>),
}

#[derive(Clone, Debug)]
pub struct Joiner {
    splitter: Splitter,
    newline: u8,
    max_len: usize,
}

impl Joiner {
    /// `None` for a format in which each line stands alone.
    pub fn of(dialect: &Dialect, context: Context) -> Option<Self> {
        let splitter = Splitter::new(dialect, context).filter(Splitter::joins_lines)?;
        Some(Self {
            splitter,
            newline: dialect.newline,
            max_len: context.max_line,
        })
    }

    /// Whether what is unfinished ends before the first line of `text`.
    pub fn ends_before(&mut self, text: &[u8]) -> bool {
        let line = &text[..memchr::memchr(self.newline, text).unwrap_or(text.len())];
        self.splitter.link(line).begins_anew()
    }

    /// Takes a whole line, before which nothing [ends](Self::ends_before).
    pub fn join(&mut self, mut line: Frame, unfinished: &mut Vec<Unfinished>) -> Joined {
        let link = self.splitter.link(&line.bytes);
        let own = unfinished
            .iter()
            .position(|it| Some(it.stream) == link.follows);
        match own.map(|own| &mut unfinished[own]) {
            Some(Unfinished { bytes: None, .. }) => {
                unfinished.retain(|it| link.awaits.is_some() || Some(it.stream) != link.follows);
                return Joined::Spilled(line.bytes);
            }
            Some(Unfinished {
                bytes: Some(bytes), ..
            }) if link.awaits.is_some() && bytes.len() + line.bytes.len() < self.max_len => {
                bytes.push(self.newline);
                bytes.append(&mut line.bytes);
                return Joined::Waits;
            }
            Some(Unfinished {
                bytes: Some(bytes),
                line: first,
                ..
            }) => {
                (line.bytes, line.line) = ([&bytes[..], &line.bytes].join(&self.newline), *first);
            }
            None => {
                if let Some(stream) = link.awaits {
                    unfinished.push(Unfinished {
                        stream,
                        line: line.line,
                        bytes: Some(line.bytes),
                    });
                    return Joined::Waits;
                }
            }
        }
        let others = unfinished
            .iter()
            .enumerate()
            .filter(|(at, _)| Some(*at) != own);
        let mut left: Vec<_> = others.map(|(_, it)| it.clone()).collect();
        if line.bytes.len() > self.max_len {
            line.kind = Kind::TooLong;
            left.extend(link.awaits.map(|stream| Unfinished {
                stream,
                line: line.line,
                bytes: None,
            }));
        }
        Joined::Frame(line, left)
    }

    /// The events of these lines, as if no more came.
    pub fn join_all(&mut self, lines: Vec<Frame>) -> Vec<Frame> {
        let (mut events, mut unfinished, mut place) =
            (Vec::new(), Vec::<Unfinished>::new(), Place::at_line(0, 1));
        for line in lines {
            if self.ends_before(&line.bytes) {
                events.extend(unfinished.drain(..).filter_map(|it| it.frame(place)));
            }
            place = line.after;
            if let Joined::Frame(event, left) = self.join(line, &mut unfinished) {
                events.push(event);
                unfinished = left;
            }
        }
        events.extend(unfinished.iter().filter_map(|it| it.frame(place)));
        events
    }

    /// Where each event of a block ends and how many lines it has, for a thread that reads ahead.
    /// One that goes on after other lines has 0. The last is left out if it may go on in the next
    /// block.
    pub fn ends(&mut self, bytes: &[u8]) -> Vec<(usize, usize)> {
        let (mut ends, mut start, mut lines, mut awaited) = (Vec::new(), 0, 0, None);
        for end in memchr::memchr_iter(self.newline, bytes) {
            let link = self.splitter.link(&bytes[start..end]);
            if awaited.is_some() && awaited != link.follows {
                ends.push((start - 1, if link.begins_anew() { lines } else { 0 }));
                lines = 0;
            }
            (start, lines, awaited) = (end + 1, lines + 1, link.awaits);
            if awaited.is_none() {
                ends.push((end, std::mem::take(&mut lines)));
            }
        }
        ends
    }
}

/// Bytes are stored with a character from U+0000 to U+00FF for each.
mod as_text {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Option<Vec<u8>>, to: S) -> Result<S::Ok, S::Error> {
        bytes.as_deref().map(crate::text::as_chars).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<u8>>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        Ok(text.map(|text| text.chars().map(|it| it as u8).collect()))
    }
}
