//! A short cut for objects that are laid out like earlier ones, as the lines of a log are.
//!
//! An object's *shape* is its text with a hole for each string, number or word that is a value.
//! Whatever has the shape of a valid object, with a valid scalar in each hole, is valid too and has
//! its members in the same holes. So names and punctuation need only be compared, sixteen bytes at
//! a time, instead of parsed and looked up. The shapes seen so far form a tree; an object that is
//! not in it takes the full scan, and is added.

pub mod lines;

use crate::json::found::{Found, Index, Span};
use crate::json::raw::Raw;
use crate::json::scan::{self, LEN, Pass};
use crate::json::text::Tokens;

/// Learning stops after so many steps, which bounds the tree and the time spent on objects that
/// are all different. It starts over after so many more misses, in case the log has changed.
const BUDGET: usize = 16_384;
const MISSES_UNTIL_RESET: usize = 50_000;
/// The steps that can follow one step are tried in turn. With more than this, as when a member is
/// named after an id, the full scan is faster.
const MOST_CHOICES: usize = 12;

/// A step looks at its text and at the start of the hole after it, with one check of the bounds.
pub const LOOK_AHEAD: usize = 3 * LEN + 1;
/// No step has this index.
const NONE: u32 = u32::MAX;

/// Some literal text, and what comes after it.
#[derive(Clone, Debug)]
struct Step {
    text: [u8; LEN],
    /// A bit for each byte that counts.
    mask: u16,
    /// The first step that can follow; after the last step, the index of the shape.
    next: u32,
    /// The step to try if this one does not fit.
    otherwise: u32,
    /// The number of the hole after the text, from 1, or else `MORE_TEXT` or `END`. The text
    /// before a hole is shorter than a chunk.
    then: u32,
    len: u8,
}

/// No span has these numbers, so looking for a step's span also tells whether it ends in a hole.
/// An enum would cost a second test at every step.
const MORE_TEXT: u32 = u32::MAX;
const END: u32 = u32::MAX - 1;

/// A position in any object of one shape: so far past the end of this hole, where hole 0 is the
/// start of the object.
#[derive(Clone, Copy, Debug)]
struct Past(usize, u32);

/// Where a shape has the wanted members.
#[derive(Clone, Debug, Default)]
struct Shape {
    index: Index,
    /// The spans that are objects or arrays, with their starts and ends.
    nested: Vec<(usize, Past, Past)>,
}

#[derive(Clone, Debug, Default)]
pub struct Shapes {
    /// The first is the root.
    steps: Vec<Step>,
    shapes: Vec<Shape>,
    /// Those of the current object: its holes, and then what is nested.
    spans: Vec<Span>,
    spent: usize,
}

impl Shapes {
    /// If `bytes` starts with an object of a known shape, returns that shape and the object's
    /// length.
    #[inline(never)]
    pub fn recognise(&mut self, bytes: &[u8]) -> Option<(u32, usize)> {
        let (steps, spans) = (&self.steps[..], &mut self.spans[..]);
        let last_start = bytes.len().checked_sub(LOOK_AHEAD)?;
        let (mut step, mut at) = (steps.first()?, 0);
        while at <= last_start {
            let ahead: &[u8; LOOK_AHEAD] = bytes[at..].first_chunk()?;
            if !scan::equal(ahead.first_chunk()?, &step.text) & u32::from(step.mask) != 0 {
                step = steps.get(step.otherwise as usize)?;
                continue;
            }
            let offset = usize::from(step.len) % LEN;
            let start = at + offset;
            if let Some(span) = spans.get_mut(step.then as usize) {
                if let Some(len) = short_scalar(ahead[offset..].first_chunk()?) {
                    at = start + len;
                    *span = Span::new(start..at, true);
                } else if let Some(end) = any_scalar(bytes, start, span) {
                    at = end;
                } else {
                    step = steps.get(step.otherwise as usize)?;
                    continue;
                }
            } else if step.then == MORE_TEXT {
                at += LEN;
            } else {
                return Some((step.next, start));
            }
            step = steps.get(step.next as usize)?;
        }
        None
    }

    /// The members of the object that has just been recognised.
    #[inline(always)]
    pub fn found<'a>(&'a mut self, shape: u32, text: &'a [u8]) -> Found<'a> {
        let Shape { index, nested } = &self.shapes[shape as usize];
        for &(span, start, end) in nested {
            let [start, end] = [start, end].map(|Past(hole, len)| self.spans[hole].end + len);
            self.spans[span] = Span {
                start,
                end,
                plain: false,
            };
        }
        Found {
            text,
            spans: &self.spans,
            index,
        }
    }

    /// Adds the shape of a valid object on one line.
    pub fn learn(&mut self, found: Found) {
        self.spent += 1;
        if self.spent > BUDGET + MISSES_UNTIL_RESET {
            *self = Self::default();
        }
        if self.spent > BUDGET {
            return;
        }
        let (object, holes) = (found.text, find_holes(found.text));
        let literal_len =
            object.len() - holes.iter().map(|(start, end)| end - start).sum::<usize>();
        let steps = holes.len() + literal_len / LEN;
        self.spent = (self.spent + steps).min(BUDGET + 1);
        if steps <= BUDGET {
            let shape = Shape::new(&holes, found);
            let spans = self.spans.len().max(holes.len() + shape.nested.len());
            self.spans.resize(spans, Span::default());
            self.add_steps(object, &holes, shape);
        }
    }

    /// Gives up at a step that has too many choices already.
    fn add_steps(&mut self, object: &[u8], holes: &[(usize, usize)], shape: Shape) -> Option<()> {
        let mut previous = None;
        for (index, &(_, from)) in holes.iter().enumerate() {
            let (until, then) = match holes.get(index + 1) {
                Some(&(start, _)) => (start, index as u32 + 1),
                None => (object.len(), END),
            };
            let (chunks, rest) = object[from..until].as_chunks::<LEN>();
            for chunk in chunks {
                previous = Some(self.step_after(previous, chunk, MORE_TEXT)?);
            }
            previous = Some(self.step_after(previous, rest, then)?);
        }
        if let Some(end) = previous.filter(|&end| self.steps[end].next == NONE) {
            self.steps[end].next = self.shapes.len() as u32;
            self.shapes.push(shape);
        }
        Some(())
    }

    /// Finds or adds a step among those that follow `previous`.
    fn step_after(&mut self, previous: Option<usize>, literal: &[u8], then: u32) -> Option<usize> {
        let (mut text, len, new) = ([0; LEN], literal.len() as u8, self.steps.len());
        text[..literal.len()].copy_from_slice(literal);

        let (mut index, mut last) = (
            previous.map_or(0, |previous| self.steps[previous].next),
            None,
        );
        let mut choices = 0;
        while let Some(step) = self.steps.get(index as usize) {
            choices += 1;
            if (step.text, step.len, step.then) == (text, len, then) {
                return Some(index as usize);
            }
            if choices == MOST_CHOICES {
                return None;
            }
            (last, index) = (Some(index as usize), step.otherwise);
        }
        match (last, previous) {
            (Some(last), _) => self.steps[last].otherwise = new as u32,
            (None, Some(previous)) => self.steps[previous].next = new as u32,
            (None, None) => {}
        }
        self.steps.push(Step {
            text,
            mask: ((1u32 << len) - 1) as u16,
            len,
            then,
            next: NONE,
            otherwise: NONE,
        });
        Some(new)
    }
}

impl Shape {
    fn new(holes: &[(usize, usize)], found: Found) -> Self {
        let past = |position: u32| {
            let hole = holes.partition_point(|(_, end)| *end <= position as usize) - 1;
            Past(hole, position - holes[hole].1 as u32)
        };
        let mut shape = Shape::default();
        for span in found.span_of_each_field() {
            shape.index.push(span.map(|span| match past(span.end) {
                Past(hole, 0) => hole,
                // An object or array ends with its bracket, past its last hole.
                end => {
                    let number = holes.len() + shape.nested.len();
                    shape.nested.push((number, past(span.start), end));
                    number
                }
            }));
        }
        shape
    }
}

/// The length of the plain string or simple number that `bytes` starts with, if it is a short one.
#[inline(always)]
fn short_scalar(bytes: &[u8; 2 * LEN + 2]) -> Option<usize> {
    if bytes[0] == b'"' {
        let mut stops = scan::not_plain_text(bytes[1..].first_chunk()?);
        if stops == 0 {
            stops = scan::not_plain_text(bytes[1 + LEN..].first_chunk()?) << LEN;
        }
        let quote = 1 + stops.trailing_zeros() as usize;
        return (bytes[quote] == b'"').then_some(quote + 1);
    }
    let others = scan::not_digits(bytes.first_chunk()?);
    let whole = others.trailing_zeros() as usize;
    if whole == 0 || (bytes[0] == b'0' && whole > 1) {
        return None;
    }
    // A branch is faster here than arithmetic. It is well predicted, so the next step need not wait
    // for this result.
    let len = match bytes[whole] {
        b'.' => Some((others & (others - 1)).trailing_zeros() as usize)
            .filter(|&len| len > whole + 1)?,
        _ => whole,
    };
    (len < LEN && bytes[len] | 0x20 != b'e').then_some(len)
}

#[cold]
fn any_scalar(bytes: &[u8], start: usize, span: &mut Span) -> Option<usize> {
    *span = Pass::new(bytes, false).scalar(start)?;
    Some(span.end as usize)
}

/// The start and end of each scalar value, after an empty hole at the start of the object.
fn find_holes(object: &[u8]) -> Vec<(usize, usize)> {
    let (mut holes, mut tokens) = (vec![(0, 0)], Tokens::of(Raw::new(object)));
    while let Some(token) = tokens.next() {
        let end = object.len() - tokens.bytes_left();
        match token.bytes {
            // What came before it was a name.
            b":" => drop(holes.pop()),
            b"{" | b"}" | b"[" | b"]" | b"," => {}
            scalar => holes.push((end - scalar.len(), end)),
        }
    }
    holes
}
