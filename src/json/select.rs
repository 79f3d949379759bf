//! Which members a scan should note, and what it noted.

use std::borrow::Cow;

/// A place in a [`Found`].
pub type Slot = usize;

/// A tree of the member names that are wanted.
#[derive(Clone, Debug)]
pub struct Selector {
    /// The wanted members inside each slot's value, in order of name.
    inside: Vec<Vec<Wanted>>,
}

#[derive(Clone, Debug)]
pub(super) struct Wanted {
    pub name: Box<[u8]>,

    pub slot: Slot,
}

/// The slots where a dotted path may be, best first.
#[derive(Clone, Debug)]
pub struct Field {
    first: Slot,
    others: Vec<Slot>,
}

impl Default for Selector {
    fn default() -> Self {
        Self {
            inside: vec![Vec::new(); 2],
        }
    }
}

impl Selector {
    /// The scanned object itself, as a parent.
    pub const ROOT: Slot = 0;
    /// The slot of every member that is not wanted, so that a scan need not ask whether one is.
    pub(super) const UNWANTED: Slot = 1;
    /// The number of dots is limited, because each doubles the ways to read a path.
    pub const MAX_DOTS: usize = 12;

    /// Asks for the member `name` of the value in `parent`.
    pub fn member(&mut self, parent: Slot, name: &str) -> Slot {
        let at = match self.position(parent, name.as_bytes()) {
            Ok(at) => return self.inside[parent][at].slot,
            Err(at) => at,
        };
        let (name, slot) = (name.as_bytes().into(), self.inside.len());
        self.inside[parent].insert(at, Wanted { name, slot });
        self.inside.push(Vec::new());
        slot
    }

    /// Asks for a path: `a.b` is the member of that name, or else `b` inside `a`.
    pub fn field(&mut self, parent: Slot, path: &str) -> Field {
        let (first, mut others) = (self.member(parent, path), Vec::new());
        for (dot, _) in path.rmatch_indices('.') {
            let outer = self.member(parent, &path[..dot]);
            let inner = self.field(outer, &path[dot + 1..]);
            others.push(inner.first);
            others.extend(inner.others);
        }
        Field { first, others }
    }

    pub(super) fn slots(&self) -> usize {
        self.inside.len()
    }

    #[inline(never)]
    pub(super) fn slot_of(&self, parent: Slot, name: &[u8]) -> Slot {
        let found = self.position(parent, name);
        found.map_or(Self::UNWANTED, |at| self.inside[parent][at].slot)
    }

    fn position(&self, parent: Slot, name: &[u8]) -> Result<usize, usize> {
        self.inside[parent].binary_search_by(|member| (*member.name).cmp(name))
    }

    pub(super) fn inside(&self, parent: Slot) -> &[Wanted] {
        &self.inside[parent]
    }
}

/// Where a value is. An `end` of 0 means that it is missing.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub struct Span {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) plain: bool,
}

impl Span {
    /// `plain` says that, if it is a string, it is ASCII without escapes.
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
            plain: self.plain,
        }
    }
}

/// A valid object, and where its wanted members are.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub object: &'a [u8],
    pub(super) spans: &'a [Span],
    /// Which of the spans each slot has, if any.
    pub(super) index: &'a [u32],
}

impl<'a> Found<'a> {
    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Option<Raw<'a>> {
        self.spans.get(self.index[slot] as usize)?.get(self.object)
    }

    #[inline(always)]
    pub fn field(&self, field: &Field) -> Option<Raw<'a>> {
        self.get(field.first)
            .or_else(|| field.others.iter().find_map(|&slot| self.get(slot)))
    }
}

/// A valid JSON value, as it was spelled.
#[derive(Clone, Copy, Debug)]
pub struct Raw<'a> {
    pub bytes: &'a [u8],
    /// If it is a string: known to be ASCII without escapes.
    pub(super) plain: bool,
}

impl<'a> Raw<'a> {
    pub const NULL: Raw<'static> = Raw {
        bytes: b"null",
        plain: false,
    };

    /// `bytes` must be valid JSON without space around it.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            plain: false,
        }
    }

    pub fn is_null(self) -> bool {
        self.bytes.starts_with(b"n")
    }

    pub fn is_string(self) -> bool {
        self.bytes.starts_with(b"\"")
    }

    pub fn is_object(self) -> bool {
        self.bytes.starts_with(b"{")
    }

    /// What is between the quotes of a string that is known to be ASCII without escapes.
    pub fn plain_text(self) -> Option<&'a [u8]> {
        match self.bytes {
            [b'"', inner @ .., _] if self.plain => Some(inner),
            _ => None,
        }
    }

    /// A string's text. `None` for other values, and for a string with half a surrogate pair.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let [b'"', inner @ .., _] = self.bytes else {
            return None;
        };
        if self.plain || !inner.contains(&b'\\') {
            str::from_utf8(inner).ok().map(Cow::Borrowed)
        } else {
            serde_json::from_slice(self.bytes).ok().map(Cow::Owned)
        }
    }

    /// A string's text, or any other value as it was spelled.
    pub fn unquoted(self) -> Cow<'a, [u8]> {
        if !self.is_string() {
            return self.bytes.into();
        }
        if let Some(text) = self.plain_text() {
            return text.into();
        }
        match self.text() {
            Some(Cow::Borrowed(text)) => text.as_bytes().into(),
            Some(Cow::Owned(text)) => text.into_bytes().into(),
            None => self.bytes.into(),
        }
    }
}
