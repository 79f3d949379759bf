//! A short cut for objects that are laid out like earlier ones, as the lines of a log are.
//!
//! An object's *shape* is its text with a hole for each string, number or word that is a value.
//! Whatever has the shape of a valid object, with a valid scalar in each hole, is valid too and has
//! its members in the same holes. So names and punctuation need only be compared, sixteen bytes at
//! a time, instead of parsed and looked up. The shapes seen so far form a tree; an object that is
//! not in it takes the full scan, and is added.

use super::chunk::{self, LEN};
use super::scan::Pass;
use super::select::{Found, Raw, Span};
use super::text::Tokens;

/// Learning stops after so many steps, which bounds the tree and the time spent on objects that
/// are all different. It starts over after so many more misses, in case the log has changed.
const BUDGET: usize = 16_384;
const MISSES_UNTIL_RESET: usize = 50_000;
/// The steps that can follow one step are tried in turn. With more than this, as when a member is
/// named after an id, the full scan is faster.
const MOST_CHOICES: usize = 12;
/// The most holes, wanted objects and wanted arrays that one shape may have, so that a byte can
/// index them.
const MOST_SPANS: usize = 256;
/// A step looks at its text and at the start of the hole after it, with one check of the bounds.
pub const LOOK_AHEAD: usize = 3 * LEN + 1;
/// No step or span has this index.
const NONE: u32 = u32::MAX;

/// Some literal text, and what comes after it.
#[derive(Clone, Debug)]
struct Step {
    text: [u8; LEN],
    /// A bit for each byte that counts.
    mask: u32,
    /// The first step that can follow; after the last step, the index of the shape.
    next: u32,
    /// The step to try if this one does not fit.
    otherwise: u32,
    then: Then,
    len: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Then {
    /// The hole with this number, from 1. The text before it is shorter than a chunk.
    Hole(u8),
    MoreText,
    End,
}

/// A position in any object of one shape: so far past the end of this hole, where hole 0 is the
/// start of the object.
#[derive(Clone, Copy, Debug)]
struct Past(u8, u32);

/// Where a shape has the wanted members.
#[derive(Clone, Debug, Default)]
struct Shape {
    /// The span of each slot.
    index: Vec<u32>,
    /// The spans that are objects or arrays, with their starts and ends.
    nested: Vec<(u8, Past, Past)>,
}

#[derive(Clone, Debug)]
pub struct Shapes {
    /// The first is the root.
    steps: Vec<Step>,
    shapes: Vec<Shape>,
    /// Those of the current object: its holes, and then what is nested.
    spans: Box<[Span; MOST_SPANS]>,
    spent: usize,
}

impl Default for Shapes {
    fn default() -> Self {
        let spans = Box::new([Span::default(); MOST_SPANS]);
        Self {
            steps: Vec::new(),
            shapes: Vec::new(),
            spans,
            spent: 0,
        }
    }
}

impl Shapes {
    /// If `bytes` starts with an object of a known shape, returns that shape and the object's length.
    #[inline(never)]
    pub fn recognise(&mut self, bytes: &[u8]) -> Option<(u32, usize)> {
        let (steps, spans) = (&self.steps[..], &mut *self.spans);
        let last_start = bytes.len().checked_sub(LOOK_AHEAD)?;
        let (mut step, mut at) = (steps.first()?, 0);
        while at <= last_start {
            let ahead: &[u8; LOOK_AHEAD] = bytes[at..].first_chunk()?;
            if !chunk::equal(ahead.first_chunk()?, &step.text) & step.mask != 0 {
                step = steps.get(step.otherwise as usize)?;
                continue;
            }
            let offset = usize::from(step.len) % LEN;
            let start = at + offset;
            if let Then::Hole(hole) = step.then {
                let span = &mut spans[usize::from(hole)];
                if let Some(len) = short_scalar(ahead[offset..].first_chunk()?) {
                    at = start + len;
                    *span = Span {
                        start: start as u32,
                        end: at as u32,
                        plain: true,
                    };
                } else if let Some(end) = any_scalar(bytes, start, span) {
                    at = end;
                } else {
                    step = steps.get(step.otherwise as usize)?;
                    continue;
                }
            } else if step.then == Then::MoreText {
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
    pub fn found<'a>(&'a mut self, shape: u32, object: &'a [u8]) -> Found<'a> {
        let Shape { index, nested } = &self.shapes[shape as usize];
        for &(span, start, end) in nested {
            let [start, end] =
                [start, end].map(|Past(hole, len)| self.spans[usize::from(hole)].end + len);
            self.spans[usize::from(span)] = Span {
                start,
                end,
                plain: false,
            };
        }
        Found {
            object,
            spans: &*self.spans,
            index,
        }
    }

    /// Adds the shape of a valid object on one line, whose members are at `spans`.
    pub fn learn(&mut self, object: &[u8], spans: &[Span]) {
        self.spent += 1;
        if self.spent > BUDGET + MISSES_UNTIL_RESET {
            *self = Self::default();
        }
        if self.spent > BUDGET {
            return;
        }
        let holes = find_holes(object);
        let literal_len =
            object.len() - holes.iter().map(|(start, end)| end - start).sum::<usize>();
        let steps = holes.len() + literal_len / LEN;
        self.spent = (self.spent + steps).min(BUDGET + 1);
        let Some(shape) = Shape::new(&holes, spans).filter(|_| steps <= BUDGET) else {
            return;
        };

        self.add_steps(object, &holes, shape);
    }

    /// Gives up at a step that has too many choices already.
    fn add_steps(&mut self, object: &[u8], holes: &[(usize, usize)], shape: Shape) -> Option<()> {
        let mut previous = None;
        for (index, &(_, from)) in holes.iter().enumerate() {
            let (until, then) = match holes.get(index + 1) {
                Some(&(start, _)) => (start, Then::Hole(index as u8 + 1)),
                None => (object.len(), Then::End),
            };
            let (chunks, rest) = object[from..until].as_chunks::<LEN>();
            for chunk in chunks {
                previous = Some(self.step_after(previous, chunk, Then::MoreText)?);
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
    fn step_after(&mut self, previous: Option<usize>, literal: &[u8], then: Then) -> Option<usize> {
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
            mask: (1 << len) - 1,
            len,
            then,
            next: NONE,
            otherwise: NONE,
        });
        Some(new)
    }
}

impl Shape {
    /// `None` if it would need too many spans.
    fn new(holes: &[(usize, usize)], found: &[Span]) -> Option<Self> {
        let mut last_span = u8::try_from(holes.len() - 1).ok()?;
        let past = |position: u32| {
            let hole = holes.partition_point(|(_, end)| *end <= position as usize) - 1;
            Past(hole as u8, position - holes[hole].1 as u32)
        };
        let mut shape = Shape::default();
        for span in found {
            shape.index.push(match past(span.end) {
                Past(0, 0) => NONE,
                Past(hole, 0) => hole.into(),
                // An object or array ends with its bracket, past its last hole.
                end => {
                    last_span = last_span.checked_add(1)?;
                    shape.nested.push((last_span, past(span.start), end));
                    last_span.into()
                }
            });
        }
        Some(shape)
    }
}

/// The length of the plain string or simple number that `bytes` starts with, if it is a short one.
#[inline(always)]
fn short_scalar(bytes: &[u8; 2 * LEN + 2]) -> Option<usize> {
    if bytes[0] == b'"' {
        let mut stops = chunk::not_plain_text(bytes[1..].first_chunk()?);
        if stops == 0 {
            stops = chunk::not_plain_text(bytes[1 + LEN..].first_chunk()?) << LEN;
        }
        let quote = 1 + stops.trailing_zeros() as usize;
        return (bytes[quote] == b'"').then_some(quote + 1);
    }
    let others = chunk::not_digits(bytes.first_chunk()?);
    let whole = others.trailing_zeros() as usize;
    if whole == 0 || (bytes[0] == b'0' && whole > 1) {
        return None;
    }
    // A branch is faster here than arithmetic. It is well predicted, so the next step need not wait
    // for this result.
    let len = match bytes[whole] {
        b',' | b'}' | b']' => whole,
        b'.' => Some((others & (others - 1)).trailing_zeros() as usize)
            .filter(|&len| len > whole + 1 && bytes[len] | 0x20 != b'e')?,
        _ => return None,
    };
    (len < LEN).then_some(len)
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
