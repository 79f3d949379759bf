//! Joins neighbouring lines into one event: those of a stack trace, or the parts of a container's
//! long line. The format says how each line is linked to the next.

use std::collections::VecDeque;
use std::mem::take;

use super::formats::Splitter;
use crate::io::frame::{Frame, Kind};

#[derive(Clone, Debug)]
pub struct Joiner {
    splitter: Splitter,
    newline: u8,
    max_len: usize,
    /// The lines that may have more below them, and what the last of them awaits.
    open: Option<(Frame, u8)>,
}

impl Joiner {
    /// `None` for a format in which each line stands alone.
    pub fn new(splitter: &Splitter, newline: u8, max_len: usize) -> Option<Self> {
        splitter.joins_lines().then(|| Self {
            splitter: splitter.clone(),
            newline,
            max_len,
            open: None,
        })
    }

    /// What kind of frame the lines that are held back would make.
    pub fn held(&self) -> Option<Kind> {
        self.open.as_ref().map(|(event, _)| event.kind)
    }

    /// Gives the event that is held back its frame, unless `line` goes on with it.
    pub fn close_before(&mut self, line: &[u8], frames: &mut VecDeque<Frame>) -> bool {
        let ends = self
            .open
            .take_if(|(_, awaited)| self.splitter.link(line).follows != Some(*awaited));
        ends.map(|(event, _)| frames.push_back(event)).is_some()
    }

    pub fn close(&mut self, frames: &mut VecDeque<Frame>) {
        frames.extend(self.open.take().map(|(event, _)| event));
    }

    pub fn push(&mut self, line: Frame, frames: &mut VecDeque<Frame>) {
        self.close_before(&line.bytes, frames);
        let awaits = self.splitter.link(&line.bytes).awaits;
        let mut event = match self.open.take() {
            Some((mut event, _)) => {
                event.bytes.push(self.newline);
                event.bytes.extend(line.bytes);
                Frame {
                    after: line.after,
                    ..event
                }
            }
            None => line,
        };
        if event.bytes.len() > self.max_len {
            event.kind = Kind::TooLong;
            frames.push_back(Frame {
                kind: Kind::Part,
                bytes: take(&mut event.bytes),
                ..event
            });
        }
        match awaits {
            Some(awaited) => self.open = Some((event, awaited)),
            None => frames.push_back(event),
        }
    }

    /// Where each event of a block ends and how many lines it has, for a thread that reads ahead.
    /// The last is left out if it may go on in the next block.
    pub fn ends(&mut self, bytes: &[u8]) -> Vec<(usize, usize)> {
        let (mut ends, mut start, mut lines, mut awaited) = (Vec::new(), 0, 0, None);
        for end in memchr::memchr_iter(self.newline, bytes) {
            let link = self.splitter.link(&bytes[start..end]);
            if awaited.is_some() && awaited != link.follows {
                ends.push((start - 1, take(&mut lines)));
            }
            (start, lines, awaited) = (end + 1, lines + 1, link.awaits);
            if awaited.is_none() {
                ends.push((end, take(&mut lines)));
            }
        }
        ends
    }
}
