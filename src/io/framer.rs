//! Cuts a stream of bytes into the pieces that should each be one JSON object.
//!
//! It only counts brackets and quotes; whether a piece is valid is for the scanner to say. What it
//! yields depends on the bytes alone, never on how they were split into reads.
//!
//! The hard part is a line that is cut short, since the lines after it could be the rest of its
//! object. The first of them that could also be the start of something new is remembered as the
//! *restart*. If the object comes to nothing, it ends there, and those lines are read again.

use std::collections::VecDeque;

use super::frame::{Array, Frame, Kind, MAX_PADDING, Place, is_space};
use crate::json::{MAX_DEPTH, string_len};

/// What is over the limit is passed on in parts of this size.
const PART_LEN: usize = 1 << 16;
const BOM: &[u8] = b"\xef\xbb\xbf";
/// These zeros mark a hole in a file. A crash leaves one, and so does truncating a file that is
/// being written.
const HOLE: &[u8] = &[0; 4];

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Between,
    /// After a `[` that may open an array of events.
    Bracket,
    Value,
    String {
        escaped: bool,
    },
    /// A value has ended at `end`. What else is on its line decides whether it counts.
    Closed {
        end: usize,
        comma: bool,
    },
    Garbage,
}

/// An object that starts a line within the pending one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Inner {
    #[default]
    None,
    OpenedAt(usize),
    Closed,
}

/// What is known about the frame under way.
#[derive(Debug, Default)]
struct Pending {
    bytes: Vec<u8>,
    line: u64,
    indent: usize,
    /// Without padding, and with the parts that have been passed on.
    len: usize,
    depth: usize,
    /// A bit for each open bracket, set for `[`; the innermost is the lowest.
    arrays: u128,
    wants_value: bool,
    /// It has something on a second line.
    is_spread: bool,
    restart: Option<(usize, Place)>,
    inner: Inner,
}

impl Pending {
    /// Takes note of a byte that is outside strings.
    #[inline(always)]
    fn count(&mut self, byte: u8) {
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => return,
            b'{' | b'[' => {
                self.depth += 1;
                self.arrays = self.arrays << 1 | u128::from(byte == b'[');
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                self.arrays >>= 1;
            }
            _ => {}
        }
        self.wants_value = matches!((byte, self.arrays & 1), (b':' | b'[', _) | (b',', 1));
    }

    /// Counts the brackets of a value's first line, up to a byte that may end it or a bad string.
    fn skim(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while self.depth > 0 {
            let (byte, len) = match *bytes.get(at)? {
                b'\n' => break,
                b'}' | b']' if self.depth == 1 => break,
                b'"' => match string_len(&bytes[at..]) {
                    Some(len) => (b'"', len),
                    None => break,
                },
                other => (other, 1),
            };
            self.count(byte);
            at += len;
        }
        Some(at)
    }
}

#[derive(Debug)]
pub struct Framer {
    max_len: usize,
    place: Place,
    state: State,
    pending: Pending,
    /// Bytes to read again, last first.
    again: Vec<u8>,
    frames: VecDeque<Frame>,
}

impl Framer {
    pub fn new(place: Place, max_len: usize) -> Self {
        let (pending, state) = (Pending::default(), State::Between);
        Self {
            max_len,
            place,
            state,
            pending,
            again: Vec::new(),
            frames: VecDeque::new(),
        }
    }

    pub fn pop(&mut self) -> Option<Frame> {
        self.frames.pop_front()
    }

    /// The position in the input, unless a frame is unfinished or has not been taken yet.
    pub fn settled(&self) -> Option<Place> {
        let settled = self.state == State::Between && self.pending.bytes.is_empty();
        (settled && self.frames.is_empty()).then_some(self.place)
    }

    /// Steps over some lines with an object each, which have been read without the framer.
    pub fn skip(&mut self, bytes: u64, lines: u64) {
        self.place.offset += bytes;
        self.place.line += lines;
        self.note_object();
    }

    /// Reads up to the first newline of `bytes`, and returns how many bytes that was.
    pub fn push_line(&mut self, bytes: &[u8]) -> usize {
        let len = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |newline| newline + 1);
        let mut rest = &bytes[..len];
        while let [byte, after @ ..] = rest {
            self.again.push(*byte);
            self.catch_up();
            rest = &after[self.take_plain_run(after)..];
        }
        len
    }

    /// The input has ended.
    pub fn finish(&mut self) {
        while self.state != State::Between {
            match self.state {
                State::Closed { end, comma: true } => self.emit_until(end),
                _ => self.give_up(),
            }
            self.catch_up();
        }
        self.pending = Pending::default();
    }

    fn catch_up(&mut self) {
        while let Some(&byte) = self.again.last() {
            if self.step(byte) {
                self.again.pop();
                self.advance(byte);
            }
        }
    }

    fn advance(&mut self, byte: u8) {
        let place = &mut self.place;
        place.offset += 1;
        if byte == b'\n' {
            (place.line, place.indent, place.blank) = (place.line + 1, 0, true);
        } else if place.blank {
            place.blank = is_space(byte);
            place.indent += usize::from(place.blank);
        }
    }

    /// Takes in one go the bytes that cannot end a frame, or change the state.
    fn take_plain_run(&mut self, bytes: &[u8]) -> usize {
        // The run stops short of the limit and of the end of a part, since `hold` deals with those.
        let room = match self.max_len.checked_sub(self.pending.len) {
            Some(room) => room,
            None => PART_LEN.saturating_sub(self.pending.bytes.len()),
        };
        let bytes = &bytes[..room.min(bytes.len())];
        let stop = match self.state {
            State::Value if self.pending.line == self.place.line => self.pending.skim(bytes),
            State::String { escaped: false } => memchr::memchr3(b'"', b'\\', b'\n', bytes),
            State::Garbage if self.pending.len > BOM.len() => memchr::memchr2(b'{', b'\n', bytes),
            _ => return 0,
        };
        let len = stop.unwrap_or(bytes.len());
        self.pending.bytes.extend_from_slice(&bytes[..len]);
        self.pending.len += len;
        self.place.offset += len as u64;
        len
    }

    /// Returns false if the byte is to be looked at again, in a new state.
    fn step(&mut self, byte: u8) -> bool {
        let in_array = self.place.array == Array::Open;
        let over_limit = self.pending.len >= self.max_len && self.pending.restart.is_some();
        match (self.state, byte) {
            (State::Between, b'\n') => self.pending.bytes.clear(),
            (State::Between, b',') if in_array => {}
            (State::Between, b']') if in_array => self.place.array = Array::Possible,
            (State::Between, _) if is_space(byte) => self.pad(byte, 0),
            (State::Between, _) => return self.begin(byte),

            (State::Bracket, b'[') if self.pending.len == 0 => self.hold(byte),
            (State::Bracket, b'\n' | b'{' | b']') => {
                (self.state, self.pending) = (State::Between, Pending::default());
                self.place.array = Array::Open;
                return false;
            }
            (State::Bracket, _) if is_space(byte) => self.pad(byte, 0),
            (State::Bracket, _) => return self.switch(State::Garbage),

            (State::Value | State::String { .. }, _) if over_limit => return self.retry(),
            (State::Value, _) => return self.step_value(byte),
            // A string cannot contain a newline, so the frame is bad. If the object is clearly
            // spread over several lines, its remaining lines are kept in the same frame.
            (State::String { .. }, b'\n') => {
                let plainly_spread = self.pending.is_spread && self.pending.restart.is_none();
                return if plainly_spread {
                    self.switch(State::Value)
                } else {
                    self.retry()
                };
            }
            (State::String { escaped }, _) => {
                self.state = match byte {
                    b'"' if !escaped => State::Value,
                    _ => State::String {
                        escaped: byte == b'\\' && !escaped,
                    },
                };
                self.hold(byte);
            }

            (State::Closed { comma: false, .. }, b'\n') => return self.retry(),
            (State::Closed { end, .. }, _) if is_space(byte) => self.pad(byte, end),
            (State::Closed { end, comma: false }, b',') if !in_array => {
                self.state = State::Closed { end, comma: true };
                self.pending.bytes.push(byte);
            }
            (State::Closed { end, .. }, _)
                if in_array || matches!(byte, b'\n' | b'{') || self.is_after_cr() =>
            {
                self.emit_until(end);
                return false;
            }
            (State::Closed { .. }, _) => return self.switch(State::Garbage),

            (State::Garbage, b'\n') => return self.retry(),
            (State::Garbage, b'{') if self.is_after_cr() || self.pending.bytes.ends_with(HOLE) => {
                return self.retry();
            }
            (State::Garbage, _) => {
                self.hold(byte);
                if self.pending.bytes == BOM {
                    (self.state, self.pending) = (State::Between, Pending::default());
                }
            }
        }
        true
    }

    fn begin(&mut self, byte: u8) -> bool {
        (self.pending.line, self.pending.indent) = (self.place.line, self.place.indent);
        if byte == b'{' {
            self.note_object();
        }
        self.switch(match (byte, self.place.array) {
            (b'[', Array::Possible) => State::Bracket,
            (b'{', _) | (..0x80, Array::Open) => State::Value,
            _ => State::Garbage,
        })
    }

    fn note_object(&mut self) {
        if self.place.array == Array::Possible {
            self.place.array = Array::Never;
        }
    }

    fn step_value(&mut self, byte: u8) -> bool {
        if self.ends_before(byte) {
            return self.retry();
        }
        let pending = &mut self.pending;
        pending.count(byte);
        if byte == b'"' {
            self.state = State::String { escaped: false };
        }
        if byte == b'\n' {
            pending.inner = Inner::None;
        } else if !is_space(byte) {
            pending.inner = match pending.inner {
                Inner::OpenedAt(depth) if depth == pending.depth => Inner::Closed,
                Inner::Closed if byte != b',' => Inner::None,
                other => other,
            };
        }
        self.hold(byte);
        if matches!(byte, b'}' | b']') && self.pending.depth == 0 {
            self.pending.restart = None;
            self.state = State::Closed {
                end: self.pending.bytes.len(),
                comma: false,
            };
        }
        true
    }

    /// Whether `byte` shows that the pending value is over without having been closed.
    fn ends_before(&mut self, byte: u8) -> bool {
        let (pending, place) = (&mut self.pending, self.place);
        let opens_line =
            place.blank && place.line > pending.line && !is_space(byte) && byte != b'\n';
        let is_second_line = opens_line && !std::mem::replace(&mut pending.is_spread, true);
        // Only the second line is suspected of being a stray message. Later lines of text are more
        // likely to be items of an array.
        let looks_new = byte == b'{' || (is_second_line && !b"\"}],:".contains(&byte));
        if opens_line && looks_new && place.indent <= pending.indent {
            if pending.len > self.max_len {
                return true;
            }
            let offset = place.offset - place.indent as u64;
            let line_start = Place {
                offset,
                indent: 0,
                ..place
            };
            pending
                .restart
                .get_or_insert((pending.bytes.len() - place.indent, line_start));
            if byte == b'{' {
                pending.inner = Inner::OpenedAt(pending.depth);
            }
            return !pending.wants_value || pending.depth > MAX_DEPTH;
        }
        match byte {
            // Something other than an object in an array of events.
            b'\n' | b',' | b']' if pending.depth == 0 => true,
            b'\n' | b'{' => pending.inner == Inner::Closed,
            b'}' | b']' => pending.restart.is_some() && (byte == b']') != (pending.arrays & 1 == 1),
            _ => false,
        }
    }

    /// Old Macs end a line with a carriage return alone.
    fn is_after_cr(&self) -> bool {
        self.pending.bytes.ends_with(b"\r")
    }

    fn switch(&mut self, state: State) -> bool {
        self.state = state;
        false
    }

    fn pad(&mut self, byte: u8, since: usize) {
        if self.pending.bytes.len() - since < MAX_PADDING {
            self.pending.bytes.push(byte);
        }
    }

    fn hold(&mut self, byte: u8) {
        if self.pending.len > self.max_len && self.pending.bytes.len() >= PART_LEN {
            let (bytes, line) = (std::mem::take(&mut self.pending.bytes), self.pending.line);
            self.frames.push_back(Frame {
                kind: Kind::Part,
                bytes,
                line,
                after: self.place,
            });
        }
        self.pending.bytes.push(byte);
        self.pending.len += 1;
    }

    /// Ends the frame before the current byte.
    fn retry(&mut self) -> bool {
        self.give_up();
        false
    }

    /// Ends the frame at its restart, or else here.
    fn give_up(&mut self) {
        let mut end = self.pending.bytes.len();
        if let Some((at, place)) = self.pending.restart {
            self.again.extend(self.pending.bytes[at..].iter().rev());
            (end, self.place) = (at, place);
        }
        self.emit_until(end);
    }

    fn emit_until(&mut self, end: usize) {
        let Pending {
            mut bytes,
            line,
            len,
            ..
        } = std::mem::take(&mut self.pending);
        bytes.truncate(end);
        while bytes.pop_if(|byte| *byte == b'\n').is_some() {}
        let kind = if len > self.max_len {
            Kind::TooLong
        } else {
            Kind::Whole
        };
        self.frames.push_back(Frame {
            kind,
            bytes,
            line,
            after: self.place,
        });
        self.state = State::Between;
    }
}
