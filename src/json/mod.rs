//! JSON without a tree: one pass checks a whole object and notes where the wanted members are.
//! Values stay the bytes that they were sent as until something needs them.

mod decimal;
mod found;
mod names;
mod raw;
mod scan;
mod select;
mod shapes;
mod string_ends;
mod text;

pub use decimal::Decimal;
pub use found::{Found, Gathered, Span, presence_bit};
pub use raw::{Plain, Raw};
pub use scan::{Failure, Fault, MAX_DEPTH, is_value, not_plain_text, string_len};
pub use select::{Field, Selector};
pub use shapes::lines::{Alike, MOST_LINES, line_starts};
pub use text::{
    Tokens, is_canonical, members, write_canonical, write_compact, write_spaced, write_string,
};

use found::Index;
use names::Names;
use scan::{Notes, Pass};
use select::Wanted;
use shapes::Shapes;
use shapes::lines::Walk;
use string_ends::StringEnds;

/// After so many objects in a row without a known shape, only one in so many is tried.
const PATIENCE: u64 = 16;

/// Scans objects for the members that a [`Selector`] asks for: by a known shape, or else by a
/// full scan.
#[derive(Clone, Debug)]
pub struct Scanner {
    selector: Selector,
    /// What a full scan has found: a span for each slot, and which of them the fields are.
    spans: Vec<Span>,
    index: Index,
    names: Names,
    shapes: Shapes,
    walk: Walk,
    /// The objects since one was last recognised.
    misses: u64,
}

impl Scanner {
    pub fn new(selector: Selector) -> Self {
        Self {
            spans: vec![Span::default(); selector.slots()],
            selector,
            index: Index::default(),
            names: Names::default(),
            shapes: Shapes::default(),
            walk: Walk::default(),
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

    /// Gives `found` those of the lines at these `starts` that begin with an object of a known shape.
    pub fn known_lines(&mut self, bytes: &[u8], starts: &[u32], mut found: impl FnMut(Alike)) {
        if self.misses < PATIENCE {
            self.shapes
                .recognise_lines(bytes, starts, &mut self.walk, |alike| {
                    self.misses = 0;
                    found(alike)
                });
        }
    }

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
            self.shapes.learn(Found {
                text: &bytes[..end],
                spans: &self.spans,
                index: &self.index,
            });
        }
        self.misses += 1;
        Some(end)
    }

    fn found<'a>(&'a self, text: &'a [u8]) -> Found<'a> {
        Found {
            text,
            spans: &self.spans,
            index: &self.index,
        }
    }

    #[inline(always)]
    fn scan(&mut self, pass: Pass) -> Result<usize, Failure> {
        let bytes = pass.bytes;
        let end = pass.top_object(Notes {
            selector: &self.selector,
            names: &mut self.names,
            spans: &mut self.spans,
        })?;
        self.index.clear();
        for Wanted { slots, only_scalar } in &self.selector.fields {
            let counts = |value: Raw| !only_scalar || !matches!(value.bytes, [b'{' | b'[', ..]);
            let has_it = |slot: &usize| self.spans[*slot].get(bytes).is_some_and(counts);
            self.index.push(slots.iter().copied().find(has_it));
        }
        Ok(end)
    }
}

#[cfg(test)]
mod tests;
