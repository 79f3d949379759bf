//! A value that has been checked but not decoded.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::text::{members, write_compact};

/// A valid JSON value, as it was spelled.
#[derive(Clone, Copy, Debug)]
pub struct Raw<'a> {
    pub bytes: &'a [u8],
    pub plain: Plain,
}

/// Whether a value, if it is a string, is known to be ASCII without escapes. This fills half a
/// word, because copying a `bool` together with its padding stalls the processor.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum Plain {
    No,
    Yes,
    /// It is no string, but a computed number whose last digits are those of a float.
    Rounded,
}

impl From<bool> for Plain {
    fn from(is_plain: bool) -> Self {
        if is_plain { Self::Yes } else { Self::No }
    }
}

impl<'a> Raw<'a> {
    pub const NULL: Raw<'static> = Raw {
        bytes: b"null",
        plain: Plain::No,
    };

    /// `bytes` must be valid JSON without space around it.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            plain: Plain::No,
        }
    }

    pub fn of(value: &'a RawValue) -> Self {
        Self::new(value.get().as_bytes())
    }

    /// Without its white space, and with a bare `NaN` or `Infinity` in quotes.
    pub fn to_json(self) -> Box<RawValue> {
        let mut compact = Vec::with_capacity(self.bytes.len());
        write_compact(&mut compact, self);
        let text = String::from_utf8(compact).expect("valid JSON is UTF-8");
        RawValue::from_string(text).expect("it has been checked")
    }

    /// The last member of an object that has this name.
    pub fn member(self, wanted: &str) -> Option<Self> {
        let named = members(self).filter(|(name, _)| name == wanted);
        named.last().map(|(_, value)| value)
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
            [b'"', inner @ .., _] if self.plain == Plain::Yes => Some(inner),
            _ => None,
        }
    }

    /// A string's text. `None` for other values, and for a string with half a surrogate pair.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let [b'"', inner @ .., _] = self.bytes else {
            return None;
        };
        if self.plain == Plain::Yes || !inner.contains(&b'\\') {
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
