//! What a scan has noted: where the value of each field is.

use super::raw::{Plain, Raw};
use super::select::Field;

/// Where a value is. An `end` of 0 means that it is missing.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub struct Span {
    pub start: u32,
    pub end: u32,
    pub plain: bool,
}

impl Span {
    /// `plain` says that, if it is a string, it is ASCII without escapes.
    #[inline(always)]
    pub fn new(range: std::ops::Range<usize>, plain: bool) -> Self {
        Self {
            start: range.start as u32,
            end: range.end as u32,
            plain,
        }
    }

    #[inline(always)]
    pub fn get(self, bytes: &[u8]) -> Option<Raw<'_>> {
        (self.end != 0).then(|| self.of(bytes))
    }

    #[inline(always)]
    pub fn of(self, bytes: &[u8]) -> Raw<'_> {
        Raw {
            bytes: &bytes[self.start as usize..self.end as usize],
            plain: self.plain.into(),
        }
    }
}

/// The bit of a field in a set of fields. Only the first 64 have one.
pub fn presence_bit(field: Field) -> u64 {
    if field < 64 { 1 << field } else { 0 }
}

/// Which span has each field. Objects of one shape share this, so it is worked out only once.
#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    /// A field that is missing has a number that no span has.
    spans: Vec<u32>,
    pub present: u64,
}

impl Index {
    pub fn clear(&mut self) {
        self.spans.clear();
        self.present = 0;
    }

    pub fn span_of(&self, field: Field) -> usize {
        self.spans[field] as usize
    }

    /// Adds the next field.
    pub fn push(&mut self, span: Option<usize>) {
        self.present |= span.map_or(0, |_| presence_bit(self.spans.len()));
        self.spans.push(span.map_or(u32::MAX, |span| span as u32));
    }
}

/// Some text, and where the fields are in it. The text of a scan is the whole object.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub text: &'a [u8],
    pub(super) spans: &'a [Span],
    pub(super) index: &'a Index,
}

impl<'a> Found<'a> {
    #[inline(always)]
    pub fn get(&self, field: Field) -> Option<Raw<'a>> {
        Some(self.span(field)?.of(self.text))
    }

    pub fn has(&self, field: Field) -> bool {
        self.span(field).is_some()
    }

    /// The [`presence_bit`] of each field that has been found.
    pub fn present(&self) -> u64 {
        self.index.present
    }

    #[inline(always)]
    pub fn span_of_each_field(self) -> impl Iterator<Item = Option<&'a Span>> {
        self.index
            .spans
            .iter()
            .map(|span| self.spans.get(*span as usize))
    }

    fn span(&self, field: Field) -> Option<&'a Span> {
        self.spans.get(self.index.spans[field] as usize)
    }
}

/// Copies of values from several texts, to be read as if one scan had found them.
#[derive(Clone, Debug, Default)]
pub struct Gathered {
    text: Vec<u8>,
    spans: Vec<Span>,
    index: Index,
}

impl Gathered {
    pub fn clear(&mut self) {
        self.text.clear();
        self.spans.clear();
        self.index.clear();
    }

    /// Adds the next field.
    #[inline(always)]
    pub fn push(&mut self, value: Option<Raw>) {
        self.index.push(value.map(|_| self.spans.len()));
        if let Some(Raw { bytes, plain }) = value {
            let start = self.text.len();
            self.text.extend_from_slice(bytes);
            self.spans
                .push(Span::new(start..self.text.len(), plain == Plain::Yes));
        }
    }

    pub fn found(&self) -> Found<'_> {
        Found {
            text: &self.text,
            spans: &self.spans,
            index: &self.index,
        }
    }
}
