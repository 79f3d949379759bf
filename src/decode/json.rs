//! JSON objects as records.

use crate::json::{Failure, Field, Found, Raw, Scanner, Selector};
use crate::value::record::Record;

/// Finds some fields in objects.
#[derive(Clone, Debug)]
pub struct Objects {
    scanner: Scanner,
    fields: Vec<Field>,
    detours: Vec<Detour>,
}

/// A way to a field `a.b` through a string `a` that holds an object, as Docker's logs have them.
#[derive(Clone, Debug)]
struct Detour {
    field: usize,
    string: Field,
    rest_of_path: String,
    /// Made when such a string is first met.
    inner: Option<Box<Objects>>,
    /// What it has led to in the last object, if anything.
    value: Vec<u8>,
}

pub struct Object<'a> {
    found: Found<'a>,
    fields: &'a [Field],
    detours: &'a [Detour],
}

impl Objects {
    pub fn new<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let (mut selector, mut fields, mut detours) = (Selector::default(), Vec::new(), Vec::new());
        for (field, path) in paths.enumerate() {
            fields.push(selector.field(Selector::ROOT, path));
            detours.extend(path.rmatch_indices('.').map(|(dot, _)| Detour {
                field,
                string: selector.field(Selector::ROOT, &path[..dot]),
                rest_of_path: path[dot + 1..].into(),
                inner: None,
                value: Vec::new(),
            }));
        }
        Self {
            scanner: Scanner::new(selector),
            fields,
            detours,
        }
    }

    /// `bytes` must be one object and nothing else.
    pub fn whole<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Object<'a>, Failure> {
        Ok(Object::new(
            self.scanner.whole(bytes)?,
            &self.fields,
            &mut self.detours,
        ))
    }

    /// The object that `bytes` starts with, if it is valid and ends on its first line.
    #[inline(always)]
    pub fn on_one_line<'a>(&'a mut self, bytes: &'a [u8]) -> Option<Object<'a>> {
        Some(Object::new(
            self.scanner.on_one_line(bytes)?,
            &self.fields,
            &mut self.detours,
        ))
    }
}

impl<'a> Object<'a> {
    #[inline(always)]
    fn new(found: Found<'a>, fields: &'a [Field], detours: &'a mut [Detour]) -> Self {
        for detour in &mut *detours {
            detour.value.clear();
            if let Some(string) = found.field(&detour.string).filter(|it| it.is_string()) {
                detour.follow(string);
            }
        }
        Self {
            found,
            fields,
            detours,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        self.found.object
    }

    #[cold]
    fn by_detour(&self, field: usize) -> Option<Raw<'_>> {
        let first = self.detours.partition_point(|detour| detour.field < field);
        let mut detours = self.detours[first..]
            .iter()
            .take_while(|detour| detour.field == field);
        detours
            .find(|detour| !detour.value.is_empty())
            .map(|detour| Raw::new(&detour.value))
    }
}

impl Detour {
    fn follow(&mut self, string: Raw) {
        let text = string.unquoted();
        if text.trim_ascii().starts_with(b"{") {
            let new = || Objects::new([self.rest_of_path.as_str()].into_iter()).into();
            let object = self
                .inner
                .get_or_insert_with(new)
                .whole(text.trim_ascii())
                .ok();
            self.value.extend(
                object
                    .as_ref()
                    .and_then(|it| it.get(0))
                    .map_or(&[][..], |it| it.bytes),
            );
        }
    }
}

impl Record for Object<'_> {
    #[inline(always)]
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        self.found
            .field(&self.fields[field])
            .or_else(|| self.by_detour(field))
    }
}
