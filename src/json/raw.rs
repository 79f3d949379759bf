//! A value that has been checked but not decoded.

use std::borrow::Cow;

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
