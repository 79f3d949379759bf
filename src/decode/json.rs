//! JSON objects as records.

use crate::json::{Alike, Failure, Field, Found, Gathered, Raw, Scanner, Selector};

/// Finds some fields in objects.
#[derive(Clone, Debug)]
pub struct Objects {
    scanner: Scanner,
    embedded: EmbeddedFields,
}

#[derive(Clone, Debug)]
struct EmbeddedFields {
    /// In the order of their fields, and for each field the best first.
    all: Vec<EmbeddedField>,
    field_count: usize,
    /// The fields of the last object that needed a look inside a string.
    values: Gathered,
}

/// A field `a.b` that may be inside a string `a` that holds an object, as Docker's logs have them.
#[derive(Clone, Debug)]
struct EmbeddedField {
    field: Field,
    string: Field,
    rest_of_path: String,
    /// Made when such a string is first met.
    inner: Option<Box<Objects>>,
}

impl Objects {
    pub fn new<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let (mut selector, mut all) = (Selector::default(), Vec::new());
        let fields: Vec<_> = paths.map(|path| (selector.path(path), path)).collect();
        for &(field, path) in &fields {
            all.extend(path.rmatch_indices('.').map(|(dot, _)| EmbeddedField {
                field,
                string: selector.scalar(&path[..dot]),
                rest_of_path: path[dot + 1..].into(),
                inner: None,
            }));
        }
        Self {
            scanner: Scanner::new(selector),
            embedded: EmbeddedFields {
                all,
                field_count: fields.len(),
                values: Gathered::default(),
            },
        }
    }

    /// `bytes` must be one object and nothing else.
    pub fn whole<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Found<'a>, Failure> {
        Ok(self.embedded.complete(self.scanner.whole(bytes)?))
    }

    /// The fields of the object that a string's `text` holds, if it holds one.
    pub fn inside<'a>(&'a mut self, text: &'a [u8]) -> Option<Found<'a>> {
        self.whole(text.trim_ascii()).ok()
    }

    /// As [`Scanner::known_lines`], but for the lines in which a field may be inside a string.
    pub fn known_lines(&mut self, bytes: &[u8], starts: &[u32], mut found: impl FnMut(Alike)) {
        self.scanner.known_lines(bytes, starts, |alike| {
            let is_needed = |it: &EmbeddedField| {
                alike.spans(it.string).is_some() && alike.spans(it.field).is_none()
            };
            if !self.embedded.all.iter().any(is_needed) {
                found(alike);
            }
        });
    }

    /// The fields and the length of the object that `bytes` starts with, if it is valid and ends on
    /// its first line.
    #[inline(always)]
    pub fn on_one_line<'a>(&'a mut self, bytes: &'a [u8]) -> Option<(Found<'a>, usize)> {
        let found = self.scanner.on_one_line(bytes)?;
        Some((self.embedded.complete(found), found.text.len()))
    }
}

impl EmbeddedFields {
    /// Adds the fields that are inside strings.
    #[inline(always)]
    fn complete<'a>(&'a mut self, found: Found<'a>) -> Found<'a> {
        let is_needed = |it: &EmbeddedField| found.has(it.string) && !found.has(it.field);
        if self.all.iter().any(is_needed) {
            self.gather(found);
            return self.values.found();
        }
        found
    }

    #[cold]
    fn gather(&mut self, found: Found) {
        self.values.clear();
        let mut rest = &mut self.all[..];
        for field in 0..self.field_count {
            let own;
            (own, rest) = rest.split_at_mut(rest.partition_point(|it| it.field == field));
            let direct = found.get(field);
            if direct.is_some()
                || !own
                    .iter_mut()
                    .any(|it| it.look_inside(found, &mut self.values))
            {
                self.values.push(direct);
            }
        }
    }
}

impl EmbeddedField {
    /// Returns whether the string has the value, which has then been added to `values`.
    fn look_inside(&mut self, found: Found, values: &mut Gathered) -> bool {
        let text = found
            .get(self.string)
            .map(Raw::unquoted)
            .unwrap_or_default();
        if !text.trim_ascii_start().starts_with(b"{") {
            return false;
        }
        let new = || Objects::new([self.rest_of_path.as_str()].into_iter()).into();
        let inner = self.inner.get_or_insert_with(new).inside(&text);
        let value = inner.and_then(|it| it.get(0));
        if value.is_some() {
            values.push(value);
        }
        value.is_some()
    }
}

pub fn check_object(json: &[u8]) -> Result<(), Failure> {
    Objects::new([].into_iter()).whole(json).map(drop)
}
