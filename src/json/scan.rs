//! The full scan: one pass over an object. It accepts exactly the grammar of RFC 8259 in UTF-8,
//! plus the bare `NaN`, `Infinity` and `-Infinity` that Python writes.

use std::cell::Cell;
use std::fmt;

use wide::{i8x16, u8x16};

use super::found::Span;
use super::names::Names;
use super::raw::Raw;
use super::select::{Selector, Slot};
use super::string_ends::StringEnds;

/// How deeply objects and arrays may nest, counting the outermost.
pub const MAX_DEPTH: usize = 256;

/// Why some bytes are not a JSON object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    CutShort,
    NotAnObject,
    NoName,
    NoColon,
    NoValue,
    NoComma,
    TrailingComma,
    BadNumber,
    BadEscape,
    ControlCharacter,
    NotUtf8,
    TooDeep,
    TextAfter,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Fault::CutShort => "the JSON is cut short",
            Fault::NotAnObject => "not a JSON object",
            Fault::NoName => "invalid JSON: expected a name in double quotes",
            Fault::NoColon => "invalid JSON: expected a colon",
            Fault::NoValue => "invalid JSON: expected a value",
            Fault::NoComma => "invalid JSON: expected a comma or a closing bracket",
            Fault::TrailingComma => "invalid JSON: a trailing comma",
            Fault::BadNumber => "invalid JSON: a malformed number",
            Fault::BadEscape => "invalid JSON: an unknown escape in a string",
            Fault::ControlCharacter => "invalid JSON: a raw control character in a string",
            Fault::NotUtf8 => "invalid UTF-8",
            Fault::TextAfter => "invalid JSON: more text after the object",
            Fault::TooDeep => {
                return write!(
                    f,
                    "JSON nesting is deeper than the limit of {MAX_DEPTH} levels"
                );
            }
        })
    }
}

/// What is wrong, and at which byte.
pub type Failure = (Fault, usize);

/// A byte and its position.
type ByteAt = (u8, usize);

/// What is wanted, and where it has been found.
pub(super) struct Notes<'a> {
    pub selector: &'a Selector,
    pub names: &'a mut Names,
    pub spans: &'a mut [Span],
}

impl Notes<'_> {
    /// If a name is repeated, the last member counts, and whatever was found inside the first is
    /// forgotten.
    fn forget_inside(&mut self, slot: Slot) {
        for inner in self.selector.inside(slot) {
            self.spans[inner] = Span::default();
            self.forget_inside(inner);
        }
    }
}

/// Each method takes the position where something starts and returns the position after it, or
/// `None` with the reason in `failure`.
pub(super) struct Pass<'a> {
    pub bytes: &'a [u8],
    multiline: bool,
    ends: StringEnds<'a>,
    failure: Cell<Failure>,
}

impl<'a> Pass<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], multiline: bool) -> Self {
        Self {
            bytes,
            multiline,
            ends: StringEnds::default(),
            failure: Cell::new((Fault::CutShort, 0)),
        }
    }

    /// For an object that must end on the first line, whose strings may end at `ends`.
    pub fn over_line(bytes: &'a [u8], ends: StringEnds<'a>) -> Self {
        Self {
            ends,
            ..Self::new(bytes, false)
        }
    }

    /// The object that the bytes start with.
    pub fn top_object(self, mut notes: Notes) -> Result<usize, Failure> {
        if self.byte(0) != b'{' {
            return Err((Fault::NotAnObject, 0));
        }
        notes.spans.fill(Span::default());
        let end = self.object(0, 1, Selector::ROOT, &mut notes);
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
        Some(Span::new(start..end, plain))
    }

    /// The byte at `at`, or 0 past the end, which no rule accepts.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn chunk(&self, at: usize) -> Option<&'a [u8; LEN]> {
        self.bytes.get(at..)?.first_chunk()
    }

    #[cold]
    fn fail(&self, fault: Fault, at: usize) -> Option<usize> {
        let is_cut = at >= self.bytes.len();
        self.failure
            .set((if is_cut { Fault::CutShort } else { fault }, at));
        None
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn next(&self, at: usize) -> ByteAt {
        match self.byte(at) {
            byte @ b'!'.. => (byte, at),
            _ => self.after_any_space(at),
        }
    }

    /// What comes after `separator`, if that comes next, or else what does.
    #[inline(always)]
    fn after(&self, separator: u8, at: usize) -> Result<ByteAt, ByteAt> {
        match self.bytes.get(at..).and_then(<[u8]>::first_chunk) {
            Some(&[first, byte @ b'!'..=0xff, _]) if first == separator => Ok((byte, at + 1)),
            Some(&[first, b' ', byte @ b'!'..=0xff]) if first == separator => Ok((byte, at + 2)),
            _ => match self.next(at) {
                (first, at) if first == separator => Ok(self.next(at + 1)),
                other => Err(other),
            },
        }
    }

    #[inline(never)]
    fn after_any_space(&self, mut at: usize) -> ByteAt {
        loop {
            match self.byte(at) {
                b' ' | b'\t' | b'\r' => at += 1,
                b'\n' if self.multiline => at += 1,
                byte => return (byte, at),
            }
        }
    }

    fn object(&self, open: usize, depth: usize, parent: Slot, notes: &mut Notes) -> Option<usize> {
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
            let (end, slot) = self.name(at, parent, notes)?;
            let first = match self.after(b':', end) {
                Ok(first) => first,
                Err((_, at)) => return self.fail(Fault::NoColon, at),
            };
            match self.after(b',', self.value(first, depth, slot, notes)?) {
                Ok(next) => (byte, at) = next,
                Err((b'}', close)) => return Some(close + 1),
                Err((_, other)) => return self.fail(Fault::NoComma, other),
            }
        }
    }

    /// Also returns the member's slot.
    #[inline(always)]
    fn name(&self, quote: usize, parent: Slot, notes: &mut Notes) -> Option<(usize, Slot)> {
        let (end, plain) = self.string(quote)?;
        let slot = match (self.chunk(quote + 1), end - quote - 2) {
            _ if parent == Selector::UNWANTED => parent,
            (Some(ahead), len @ ..LEN) if plain => {
                notes.names.slot(notes.selector, parent, ahead, len)
            }
            _ => {
                let bytes = &self.bytes[quote..end];
                notes.selector.slot_of(
                    parent,
                    &Raw {
                        bytes,
                        plain: plain.into(),
                    }
                    .unquoted(),
                )
            }
        };
        Some((end, slot))
    }

    fn array(&self, open: usize, depth: usize, parent: Slot, notes: &mut Notes) -> Option<usize> {
        let wants_items = notes.selector.inside(parent).len() > 0;
        let (mut first, mut index) = (self.next(open + 1), 0usize);
        if let (b']', close) = first {
            return Some(close + 1);
        }
        loop {
            let slot = if wants_items {
                notes
                    .selector
                    .slot_of(parent, itoa::Buffer::new().format(index).as_bytes())
            } else {
                Selector::UNWANTED
            };
            match self.after(b',', self.value(first, depth, slot, notes)?) {
                Ok((b']', close)) => return self.fail(Fault::TrailingComma, close),
                Ok(next) => (first, index) = (next, index + 1),
                Err((b']', close)) => return Some(close + 1),
                Err((_, other)) => return self.fail(Fault::NoComma, other),
            }
        }
    }

    /// A value inside `depth` levels.
    #[inline(always)]
    fn value(
        &self,
        (byte, start): ByteAt,
        depth: usize,
        slot: Slot,
        notes: &mut Notes,
    ) -> Option<usize> {
        if notes.spans[slot].end != 0 {
            notes.forget_inside(slot);
        }
        let nested = |end| Span::new(start..end, false);
        let span = match byte {
            b'{' | b'[' if depth == MAX_DEPTH => self.fail(Fault::TooDeep, start).map(nested),
            b'{' => self.object(start, depth + 1, slot, notes).map(nested),
            b'[' => self.array(start, depth + 1, slot, notes).map(nested),
            _ => self.scalar_from(byte, start),
        }?;
        notes.spans[slot] = span;
        // All unwanted members share one slot. It is kept empty, because a slot that is
        // already filled is taken as the sign of a repeated member.
        notes.spans[Selector::UNWANTED].end = 0;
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

    /// The next quote, backslash, control character or byte that is not ASCII.
    #[inline(always)]
    fn end_of_plain_text(&self, mut at: usize) -> usize {
        if let Some(stop) = self.ends.next(at) {
            return stop;
        }
        while let Some(chunk) = self.chunk(at) {
            let stops = not_plain_text(chunk);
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
        while let Some(chunk) = self.chunk(at) {
            let count = not_digits(chunk).trailing_zeros();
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

/// Whether stored text is one value on one line, and so may be treated as a [`Raw`].
pub fn is_value(text: &str) -> bool {
    let pass = Pass::new(text.as_bytes(), false);
    let mut notes = Notes {
        names: &mut Names::default(),
        selector: &Selector::default(),
        spans: &mut [Span::default(); 2],
    };
    pass.value((pass.byte(0), 0), 1, Selector::UNWANTED, &mut notes) == Some(text.len())
}

/// A chunk is so many bytes, which are tested at once. Each of the tests below returns a bit for
/// each byte, the first lowest.
pub const LEN: usize = 16;

/// Quotes, backslashes, control characters and bytes that are not ASCII.
#[inline(always)]
pub fn not_plain_text(chunk: &[u8; LEN]) -> u32 {
    let chunk = u8x16::new(*chunk).cast_signed();
    // Flipping one bit puts the quote right after the control characters, and bytes outside ASCII
    // are negative, so one comparison finds all three.
    let low = (chunk ^ i8x16::splat(0x02)).simd_lt(i8x16::splat(0x21));
    (chunk.simd_eq(i8x16::splat(b'\\' as i8)) | low).to_bitmask()
}

/// Whatever is not a digit; the bits above the sixteenth are set too.
#[inline(always)]
pub fn not_digits(chunk: &[u8; LEN]) -> u32 {
    let values = u8x16::new(*chunk) - u8x16::splat(b'0');
    !values.min(u8x16::splat(9)).simd_eq(values).to_bitmask()
}

#[inline(always)]
pub fn equal(a: &[u8; LEN], b: &[u8; LEN]) -> u32 {
    u8x16::new(*a).simd_eq(u8x16::new(*b)).to_bitmask()
}

/// The length of the string that `bytes` starts with, if that is valid.
#[inline(always)]
pub fn string_len(bytes: &[u8]) -> Option<usize> {
    Some(Pass::new(bytes, false).scalar(0)?.end as usize)
}
