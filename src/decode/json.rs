//! JSON objects as records.

use crate::json::{Failure, Field, Found, Raw, Scanner, Selector};
use crate::value::record::Record;

/// Finds some fields in objects.
#[derive(Clone, Debug)]
pub struct Objects {
    scanner: Scanner,
    fields: Vec<Field>,
}

pub struct Object<'a> {
    found: Found<'a>,
    fields: &'a [Field],
}

impl Objects {
    pub fn new<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut selector = Selector::default();
        let fields = paths
            .map(|path| selector.field(Selector::ROOT, path))
            .collect();
        Self {
            scanner: Scanner::new(selector),
            fields,
        }
    }

    /// `bytes` must be one object and nothing else.
    pub fn whole<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Object<'a>, Failure> {
        let (found, fields) = (self.scanner.whole(bytes)?, &self.fields);
        Ok(Object { found, fields })
    }

    /// The object that `bytes` starts with, if it is valid and ends on its first line.
    #[inline(always)]
    pub fn on_one_line<'a>(&'a mut self, bytes: &'a [u8]) -> Option<Object<'a>> {
        let (found, fields) = (self.scanner.on_one_line(bytes)?, &self.fields);
        Some(Object { found, fields })
    }
}

impl Object<'_> {
    pub fn bytes(&self) -> &[u8] {
        self.found.object
    }
}

impl Record for Object<'_> {
    #[inline(always)]
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        self.found.field(&self.fields[field])
    }
}
