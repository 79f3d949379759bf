//! Cuts an input into frames, each of which should be one event.

use std::collections::VecDeque;
use std::mem::take;

use super::dialect::Dialect;
use super::formats::Splitter;
use super::formats::csv::{Csv, Ending};
use super::join::Joiner;
use super::options::Context;
use super::sample::{FirstLines, More, SAMPLE_LINES};
use crate::io::frame::{Frame, Kind, Place};
use crate::io::framer::Framer;

/// The framer that an input's format needs. The methods are those of [`Framer`].
pub enum Framing {
    Json(Box<Framer>),
    Lines(Box<LineFramer>),
}

macro_rules! either {
    ($framing:expr, $framer:ident => $call:expr) => {
        match $framing {
            Framing::Json($framer) => $call,
            Framing::Lines($framer) => $call,
        }
    };
}

impl Framing {
    pub fn new(dialect: &Dialect, place: Place, context: Context) -> Self {
        let Some(splitter) = Splitter::new(dialect, context) else {
            return Self::Json(Framer::new(place, context.max_line).into());
        };
        let table = match splitter {
            Splitter::Csv(csv) => Some(*csv),
            _ => None,
        };
        Self::Lines(LineFramer::new(place, dialect.newline, context.max_line, table).into())
    }

    /// The first records in a sample that starts at `place`.
    pub fn sample(
        dialect: &Dialect,
        place: Place,
        bytes: &[u8],
        more: More,
        context: Context,
    ) -> Vec<Frame> {
        let (lines, mut frames) = (FirstLines::new(bytes, more), Vec::new());
        let (mut framing, mut rest) = (Self::new(dialect, place, context), lines.bytes);
        // Lines are pushed in pieces, since one may hold a whole array.
        while !rest.is_empty() && frames.len() < SAMPLE_LINES {
            rest = &rest[framing.push_line(&rest[..rest.len().min(1 << 16)])..];
            frames.extend(std::iter::from_fn(|| framing.pop()));
        }
        framing.finish();
        frames.extend(std::iter::from_fn(|| framing.pop()));
        if let Some(mut joiner) = Joiner::of(dialect, context) {
            frames.retain(|it| it.kind == Kind::Whole);
            frames = joiner.join_all(frames);
        }
        frames.retain(|it| it.kind == Kind::Whole && !dialect.passes_over(&it.bytes));
        frames.truncate(SAMPLE_LINES);
        frames
    }

    /// The number of the next line, if it is at the start of one with nothing under way or waiting.
    pub fn idle_at(&self) -> Option<u64> {
        self.settled()
            .filter(|place| place.is_at_start_of_line())
            .map(|place| place.line)
    }

    pub fn settled(&self) -> Option<Place> {
        either!(self, framer => framer.settled())
    }

    /// Steps over some whole events that have been read elsewhere.
    pub fn skip(&mut self, bytes: u64, lines: u64) {
        match self {
            Self::Json(framer) => framer.skip(bytes, lines),
            Self::Lines(framer) => {
                framer.place =
                    Place::at_line(framer.place.offset + bytes, framer.place.line + lines)
            }
        }
    }

    pub fn push_line(&mut self, bytes: &[u8]) -> usize {
        either!(self, framer => framer.push_line(bytes))
    }

    pub fn pop(&mut self) -> Option<Frame> {
        either!(self, framer => framer.pop())
    }

    /// Returns whether that has given frames.
    pub fn finish(&mut self) -> bool {
        either!(self, framer => framer.finish());
        self.settled().is_none()
    }

    /// As [`Self::finish`], but a last line without its newline is rejected. JSON needs no such
    /// rule, since half an object is not valid.
    pub fn cut_off(&mut self) -> bool {
        if let Self::Lines(framer) = self
            && !framer.line.is_empty()
        {
            framer.stop_waiting();
            let line = take(&mut framer.line);
            framer.emit(Kind::CutOff, line, 1);
        }
        self.finish()
    }

    /// Why whole lines are held back, if any are.
    pub fn holdup(&self) -> Option<Holdup> {
        match self {
            Self::Json(_) => None,
            Self::Lines(framer) => {
                (!framer.row.lines.is_empty()).then_some(Holdup::Quote(framer.place.line))
            }
        }
    }

    /// Gives frames for the whole lines that are held back, and returns whether there were any.
    pub fn release(&mut self) -> bool {
        let (Some(_), Self::Lines(framer)) = (self.holdup(), self) else {
            return false;
        };
        framer.stop_waiting();
        true
    }
}

/// What whole lines are waiting for.
#[derive(Clone, Copy, PartialEq)]
pub enum Holdup {
    Format,
    Header,
    /// The end of the quote that opens in this line.
    Quote(u64),
    /// The line that shows whether their event goes on.
    Event,
}

impl Holdup {
    pub fn notice(self) -> Option<String> {
        Some(match self {
            Self::Format => {
                "its format is not clear yet, so its lines wait for more; --input names it".into()
            }
            Self::Header => {
                "its header is not clear yet, so its lines wait for a row with a time".into()
            }
            Self::Quote(line) => format!(
                "a quote in line {line} is still open, so the lines from there on wait for it to close; \
                 after {MOST_LINES_IN_A_ROW} lines it is taken for a stray one"
            ),
            Self::Event => return None,
        })
    }
}

/// A row with more lines than this is taken for a stray quote, so that a live input goes on.
const MOST_LINES_IN_A_ROW: usize = 10_000;

/// Cuts bytes into lines, for the formats other than JSON. In a table, a quoted cell may hold
/// newlines, so that several lines make one row.
///
/// If such lines do not add up to a valid row, the first of them had a stray quote. That line is
/// then rejected alone, and the others are read again.
pub struct LineFramer {
    /// Where the next frame starts.
    place: Place,
    newline: u8,
    max_len: usize,
    table: Option<Csv>,
    /// The line that is being read, and how much of it has been passed on for being too long.
    line: Vec<u8>,
    passed_on: usize,
    /// The lines of a row whose quote is still open, with their newlines.
    row: OpenRow,
    frames: VecDeque<Frame>,
}

#[derive(Default)]
struct OpenRow {
    lines: Vec<Vec<u8>>,
    len: usize,
    separators: usize,
}

impl LineFramer {
    pub fn new(place: Place, newline: u8, max_len: usize, table: Option<Csv>) -> Self {
        Self {
            place,
            newline,
            max_len,
            table: table.filter(Csv::spans_lines),
            line: Vec::new(),
            passed_on: 0,
            row: OpenRow::default(),
            frames: VecDeque::new(),
        }
    }

    /// All the frames of a whole input.
    pub fn frames_of(mut self, mut bytes: &[u8]) -> Vec<Frame> {
        while !bytes.is_empty() {
            bytes = &bytes[self.push_line(bytes)..];
        }
        self.finish();
        self.frames.into()
    }

    fn pop(&mut self) -> Option<Frame> {
        self.frames.pop_front()
    }

    /// The position in the input, unless a frame is unfinished or has not been taken yet.
    fn settled(&self) -> Option<Place> {
        let is_reading = !self.line.is_empty() || self.passed_on > 0 || !self.row.lines.is_empty();
        (!is_reading && self.frames.is_empty()).then_some(self.place)
    }

    /// Reads up to the first newline of `bytes`, and returns how many bytes that was.
    fn push_line(&mut self, bytes: &[u8]) -> usize {
        let newline = memchr::memchr(self.newline, bytes);
        let len = newline.map_or(bytes.len(), |at| at + 1);
        self.line.extend_from_slice(&bytes[..len]);
        if self.passed_on + self.line.len() - usize::from(newline.is_some()) > self.max_len {
            self.pass_on(newline.is_some());
        } else if newline.is_some() {
            let line = take(&mut self.line);
            self.take_lines([line].into());
        }
        len
    }

    /// The input has ended.
    fn finish(&mut self) {
        if self.passed_on > 0 {
            self.pass_on(true);
        } else if !self.line.is_empty() {
            let line = take(&mut self.line);
            self.take_lines([line].into());
        }
        self.stop_waiting();
    }

    fn take_lines(&mut self, mut lines: VecDeque<Vec<u8>>) {
        while let Some(line) = lines.pop_front() {
            let is_first = self.row.lines.is_empty();
            let (ending, separators) = match &mut self.table {
                Some(table) if line.contains(&b'"') => table.ending(&line, !is_first),
                _ if is_first => (Ending::Closed, 0),
                _ => (Ending::Open, 0),
            };
            // Between tabs, a quote is a plain character if its line and the next are each a full row.
            let is_full = |line: &[u8]| {
                self.table
                    .as_ref()
                    .is_some_and(|it| it.is_full_without_quotes(line))
            };
            let is_stray =
                matches!(&self.row.lines[..], [first] if is_full(first) && is_full(&line));
            self.row.len += line.len();
            self.row.separators += separators;
            self.row.lines.push(line);
            if !is_first && (is_stray || ending == Ending::Broken || self.is_row_too_large()) {
                self.give_up_row()
                    .rev()
                    .for_each(|line| lines.push_front(line));
            } else if ending != Ending::Open {
                let row = take(&mut self.row).lines;
                self.emit(Kind::Whole, row.concat(), row.len());
            }
        }
    }

    fn is_row_too_large(&self) -> bool {
        self.table
            .as_ref()
            .is_some_and(|it| it.is_too_wide(self.row.separators))
            || self.row.len - 1 > self.max_len
            || self.row.lines.len() > MOST_LINES_IN_A_ROW
    }

    /// Returns the lines after the first.
    fn give_up_row(&mut self) -> std::vec::IntoIter<Vec<u8>> {
        let mut lines = take(&mut self.row).lines.into_iter();
        self.emit(Kind::Whole, lines.next().unwrap_or_default(), 1);
        lines
    }

    /// Makes frames of the lines that are held back, although their row may go on.
    fn stop_waiting(&mut self) {
        while !self.row.lines.is_empty() {
            let lines = self.give_up_row().collect();
            self.take_lines(lines);
        }
    }

    /// Hands on what there is of a line that is too long to hold.
    fn pass_on(&mut self, is_last: bool) {
        self.stop_waiting();
        let bytes = take(&mut self.line);
        if is_last {
            self.place.offset += take(&mut self.passed_on) as u64;
            self.emit(Kind::TooLong, bytes, 1);
        } else {
            self.passed_on += bytes.len();
            let (line, after) = (self.place.line, self.place);
            self.frames.push_back(Frame {
                kind: Kind::Part,
                bytes,
                line,
                after,
            });
        }
    }

    fn emit(&mut self, kind: Kind, mut bytes: Vec<u8>, lines: usize) {
        let line = self.place.line;
        self.place = Place::at_line(self.place.offset + bytes.len() as u64, line + lines as u64);
        bytes.pop_if(|byte| *byte == self.newline);
        self.frames.push_back(Frame {
            kind,
            bytes,
            line,
            after: self.place,
        });
    }
}
