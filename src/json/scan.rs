//! The full scan: one pass over an object. It accepts exactly the grammar of RFC 8259 in UTF-8, plus the bare
//! `NaN`, `Infinity` and `-Infinity` that Python writes.

use std::cell::Cell;

use super::chunk;
use super::fault::Fault;
use super::select::{Raw, Selector, Slot, Span, slot_of};

/// How deeply objects and arrays may nest, counting the outermost.
pub const MAX_DEPTH: usize = 256;

/// What is wrong, and at which byte.
pub type Failure = (Fault, usize);

struct Notes<'a> {
    selector: &'a Selector,
    spans: &'a mut [Span],
}

impl Notes<'_> {
    /// Of two members with one name the last counts, with nothing of the first showing through.
    fn forget_inside(&mut self, slot: Slot) {
        for wanted in self.selector.inside(slot) {
            self.spans[wanted.slot] = Span::default();
            self.forget_inside(wanted.slot);
        }
    }
}

/// Each method takes the position where something starts and returns the position after it, or
/// `None` with the reason in `failure`.
pub(super) struct Pass<'a> {
    bytes: &'a [u8],
    multiline: bool,
    failure: Cell<Failure>,
}

impl<'a> Pass<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], multiline: bool) -> Self {
        Self {
            bytes,
            multiline,
            failure: Cell::new((Fault::CutShort, 0)),
        }
    }

    /// The object that the bytes start with. Notes in `spans` where its wanted members are.
    pub fn top_object(self, selector: &Selector, spans: &mut [Span]) -> Result<usize, Failure> {
        if self.byte(0) != b'{' {
            return Err((Fault::NotAnObject, 0));
        }
        let end = self.object(0, 1, Some(Selector::ROOT), &mut Notes { selector, spans });
        end.ok_or(self.failure.get())
    }

    /// The string, number or word that starts at `start`.
    #[inline(always)]
    pub fn scalar(&self, start: usize) -> Option<Span> {
        self.scalar_from(self.byte(start), start)
    }

    #[inline(always)]
    fn scalar_from(&self, first: u8, start: usize) -> Option<Span> {
        let (end, plain) = match first {
            b'"' => self.string(start)?,
            b'0'..=b'9' | b'-' => (self.number(start)?, true),
            _ => (self.word(start)?, true),
        };
        Some(Span {
            start: start as u32,
            end: end as u32,
            plain,
        })
    }

    /// The byte at `at`, or 0 past the end, which no rule accepts.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    #[cold]
    fn fail(&self, fault: Fault, at: usize) -> Option<usize> {
        let is_cut = at >= self.bytes.len();
        self.failure
            .set((if is_cut { Fault::CutShort } else { fault }, at));
        None
    }

    /// Skips white space, and returns the next byte with its position.
    #[inline(always)]
    fn next(&self, at: usize) -> (u8, usize) {
        match self.byte(at) {
            byte @ b'!'.. => (byte, at),
            b' ' if self.byte(at + 1) > b' ' => (self.byte(at + 1), at + 1),
            _ => self.after_any_space(at),
        }
    }

    #[inline(never)]
    fn after_any_space(&self, mut at: usize) -> (u8, usize) {
        loop {
            match self.byte(at) {
                b' ' | b'\t' | b'\r' => at += 1,
                b'\n' if self.multiline => at += 1,
                byte => return (byte, at),
            }
        }
    }

    fn object(
        &self,
        open: usize,
        depth: usize,
        parent: Option<Slot>,
        notes: &mut Notes,
    ) -> Option<usize> {
        let wanted = parent.map_or(&[][..], |parent| notes.selector.inside(parent));
        // A bit for the length of each wanted name, to pass over most others at a glance.
        let bit = |name: &[u8]| 1u64 << (name.len() % 64);
        let lengths = wanted
            .iter()
            .fold(0, |bits, member| bits | bit(&member.name));
        let (mut byte, mut at) = self.next(open + 1);
        if byte == b'}' {
            return Some(at + 1);
        }
        loop {
            match byte {
                b'"' => {}
                b'}' => return self.fail(Fault::TrailingComma, at),
                _ => return self.fail(Fault::NoName, at),
            }
            let (end, plain) = self.string(at)?;
            let slot = match &self.bytes[at + 1..end - 1] {
                _ if !plain => slot_of(wanted, &Raw::new(&self.bytes[at..end]).unquoted()),
                name if lengths & bit(name) != 0 => slot_of(wanted, name),
                _ => None,
            };
            (byte, at) = self.next(end);
            if byte != b':' {
                return self.fail(Fault::NoColon, at);
            }
            let end = self.value(at + 1, depth, slot, notes)?;
            (byte, at) = self.next(end);
            match byte {
                b',' => (byte, at) = self.next(at + 1),
                b'}' => return Some(at + 1),
                _ => return self.fail(Fault::NoComma, at),
            }
        }
    }

    fn array(
        &self,
        open: usize,
        depth: usize,
        parent: Option<Slot>,
        notes: &mut Notes,
    ) -> Option<usize> {
        let wanted = parent.map_or(&[][..], |parent| notes.selector.inside(parent));
        let (mut at, mut index) = (open, 0);
        loop {
            if let (b']', close) = self.next(at + 1) {
                return if index == 0 {
                    Some(close + 1)
                } else {
                    self.fail(Fault::TrailingComma, at)
                };
            }
            let slot = wanted
                .iter()
                .find(|item| item.index == Some(index))
                .map(|item| item.slot);
            let end = self.value(at + 1, depth, slot, notes)?;
            match self.next(end) {
                (b',', comma) => (at, index) = (comma, index + 1),
                (b']', close) => return Some(close + 1),
                (_, other) => return self.fail(Fault::NoComma, other),
            }
        }
    }

    /// A value inside `depth` levels, and any space before it.
    #[inline(always)]
    fn value(
        &self,
        at: usize,
        depth: usize,
        slot: Option<Slot>,
        notes: &mut Notes,
    ) -> Option<usize> {
        if let Some(slot) = slot
            && notes.spans[slot].end != 0
        {
            notes.forget_inside(slot);
        }
        let (byte, start) = self.next(at);
        let nested = |end: usize| Span {
            start: start as u32,
            end: end as u32,
            plain: false,
        };
        let span = match byte {
            b'{' | b'[' if depth == MAX_DEPTH => self.fail(Fault::TooDeep, start).map(nested),
            b'{' => self.object(start, depth + 1, slot, notes).map(nested),
            b'[' => self.array(start, depth + 1, slot, notes).map(nested),
            _ => self.scalar_from(byte, start),
        }?;
        if let Some(slot) = slot {
            notes.spans[slot] = span;
        }
        Some(span.end as usize)
    }

    /// Also returns whether it is ASCII without escapes.
    #[inline(always)]
    fn string(&self, quote: usize) -> Option<(usize, bool)> {
        let stop = self.end_of_plain_text(quote + 1);
        if self.byte(stop) == b'"' {
            Some((stop + 1, true))
        } else {
            Some((self.rest_of_string(stop)?, false))
        }
    }

    /// The next quote, backslash, control character or byte that is not ASCII; sixteen at a time.
    #[inline(always)]
    fn end_of_plain_text(&self, mut at: usize) -> usize {
        while let Some(chunk) = self.bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let stops = chunk::not_plain_text(chunk);
            if stops != 0 {
                return at + stops.trailing_zeros() as usize;
            }
            at += 16;
        }
        while matches!(self.byte(at), b' '..=0x7f) && !matches!(self.byte(at), b'"' | b'\\') {
            at += 1;
        }
        at
    }

    fn rest_of_string(&self, mut at: usize) -> Option<usize> {
        loop {
            let is_hex = |offset| self.byte(at + offset).is_ascii_hexdigit();
            let end = match (self.byte(at), self.byte(at + 1)) {
                (b'"', _) => return Some(at + 1),
                (b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => at + 2,
                (b'\\', b'u') if (2..6).all(is_hex) => at + 6,
                (b'\\', _) => return self.fail(Fault::BadEscape, at + 1),
                (0x80.., _) => {
                    let rest = &self.bytes[at..];
                    let len = rest.iter().position(u8::is_ascii).unwrap_or(rest.len());
                    if let Err(error) = str::from_utf8(&rest[..len]) {
                        return self.fail(Fault::NotUtf8, at + error.valid_up_to());
                    }
                    at + len
                }
                _ => return self.fail(Fault::ControlCharacter, at),
            };
            at = self.end_of_plain_text(end);
        }
    }

    #[inline(always)]
    fn number(&self, start: usize) -> Option<usize> {
        let first = start + usize::from(self.byte(start) == b'-');
        let mut at = self.end_of_digits(first);
        if at == first {
            return self.word(start);
        }
        if self.byte(first) == b'0' && at > first + 1 {
            return self.fail(Fault::BadNumber, start);
        }
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Some(at)
    }

    /// At least one digit.
    #[inline(always)]
    fn digits(&self, start: usize) -> Option<usize> {
        let end = self.end_of_digits(start);
        if end > start {
            Some(end)
        } else {
            self.fail(Fault::BadNumber, start)
        }
    }

    /// Counts digits without a branch for each, which would be mispredicted at every number.
    #[inline(always)]
    fn end_of_digits(&self, mut at: usize) -> usize {
        while let Some(chunk) = self.bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let count = chunk::not_digits(chunk).trailing_zeros();
            at += count as usize;
            if count < 16 {
                return at;
            }
        }
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        at
    }

    fn word(&self, at: usize) -> Option<usize> {
        let word: &[u8] = match self.byte(at) {
            b't' => b"true",
            b'f' => b"false",
            b'n' => b"null",
            b'N' => b"NaN",
            b'I' => b"Infinity",
            b'-' => b"-Infinity",
            _ => return self.fail(Fault::NoValue, at),
        };
        match &self.bytes[at..] {
            rest if rest.starts_with(word) => Some(at + word.len()),
            rest if word.starts_with(rest) => self.fail(Fault::CutShort, self.bytes.len()),
            _ => self.fail(Fault::NoValue, at),
        }
    }
}
