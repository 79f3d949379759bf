//! Checks objects and finds their wanted members: by a known shape, or else by a full scan.

use super::fault::Fault;
use super::names::Names;
use super::scan::{Failure, Notes, Pass};
use super::select::{Found, Selector, Span};
use super::shapes::{self, Shapes};
use super::string_ends::StringEnds;

const PATIENCE: u64 = 16;

/// Scans objects for the members that a [`Selector`] asks for.
#[derive(Clone, Debug)]
pub struct Scanner {
    selector: Selector,
    /// What a full scan has found: a span for each slot, and so an index that maps each to itself.
    spans: Vec<Span>,
    index: Vec<u32>,
    names: Names,
    shapes: Shapes,
    /// The objects since one was last recognised.
    misses: u64,
}

impl Scanner {
    pub fn new(selector: Selector) -> Self {
        let (spans, index) = (0..selector.slots())
            .map(|slot| (Span::default(), slot as u32))
            .unzip();
        Self {
            selector,
            spans,
            index,
            names: Names::default(),
            shapes: Shapes::default(),
            misses: 0,
        }
    }

    /// Scans `bytes`, which must be one object and nothing else.
    pub fn whole<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Found<'a>, Failure> {
        match self.scan(Pass::new(bytes, true))? {
            end if end < bytes.len() => Err((Fault::TextAfter, end)),
            _ => Ok(self.found(bytes)),
        }
    }

    /// Scans the object that `bytes` starts with, if it is valid and ends on its first line.
    #[inline(always)]
    pub fn on_one_line<'a>(&'a mut self, bytes: &'a [u8]) -> Option<Found<'a>> {
        if self.tries_shapes()
            && let Some((shape, end)) = self.shapes.recognise(bytes)
        {
            self.misses = 0;
            return Some(self.shapes.found(shape, &bytes[..end]));
        }
        self.scan_and_learn(bytes)
            .map(|end| self.found(&bytes[..end]))
    }

    /// While no shape fits, only every few objects are tried.
    #[inline(always)]
    fn tries_shapes(&self) -> bool {
        self.misses < PATIENCE || self.misses.is_multiple_of(PATIENCE)
    }

    #[inline(never)]
    fn scan_and_learn(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut room = [0; _];
        let ends = StringEnds::of_first_line(bytes, &mut room);
        let end = self.scan(Pass::over_line(bytes, ends)).ok()?;
        // Close to the end of the bytes, even a known shape is not recognised.
        if self.tries_shapes() && bytes.len() - end >= shapes::LOOK_AHEAD {
            self.shapes.learn(&bytes[..end], &self.spans);
        }
        self.misses += 1;
        Some(end)
    }

    fn found<'a>(&'a self, object: &'a [u8]) -> Found<'a> {
        Found {
            object,
            spans: &self.spans,
            index: &self.index,
        }
    }

    fn scan(&mut self, pass: Pass) -> Result<usize, Failure> {
        pass.top_object(Notes {
            selector: &self.selector,
            names: &mut self.names,
            spans: &mut self.spans,
        })
    }
}

/// Whether stored text is one value on one line, and so may be treated as a [`Raw`](super::Raw).
pub fn is_value(text: &str) -> bool {
    let text = text.as_bytes();
    if !matches!(text, [b'{' | b'[', ..]) {
        let scalar = Pass::new(text, true).scalar(0);
        return scalar.is_some_and(|span| span.of(text).bytes == text);
    }
    let mut selector = Selector::default();
    let slot = selector.member(Selector::ROOT, "v");
    let (mut scanner, object) = (Scanner::new(selector), [br#"{"v":"#, text, b"}"].concat());
    let value = scanner.on_one_line(&object).and_then(|it| it.get(slot));
    value.is_some_and(|value| value.bytes == text)
}
