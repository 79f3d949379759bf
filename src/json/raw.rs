//! A value that has been checked but not decoded, and how `serde` reads and writes it as it was
//! spelled.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::value::{Error, MapDeserializer};
use serde::de::{IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, forward_to_deserialize_any, ser};
use serde_json::value::RawValue;

use super::text::{Tokens, members, write_compact};

/// A valid JSON value, as it was spelled.
#[derive(Clone, Copy, Debug)]
pub struct Raw<'a> {
    pub bytes: &'a [u8],
    pub plain: Plain,
}

/// Whether a value, if it is a string, is known to be ASCII without escapes. This fills a word,
/// because copying a `bool` together with its padding stalls the processor.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(usize)]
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

/// The members of an object, by name. Any other value has none.
///
/// A struct is deserialized from this map, and not straight from the text. That is why the last of
/// two members with one name counts, and a bare `NaN` or half a surrogate pair is no obstacle:
/// `serde_json` would refuse all three.
#[derive(Debug)]
pub struct Object<'a>(pub BTreeMap<Cow<'a, str>, Raw<'a>>);

impl<'a> Object<'a> {
    pub fn of(value: Raw<'a>) -> Self {
        let mut object = BTreeMap::new();
        object.extend(members(value));
        Self(object)
    }

    pub fn get(&self, name: &str) -> Option<Raw<'a>> {
        self.0.get(name).copied()
    }

    /// Deserializes a struct whose fields are all `Option<Raw>`, which cannot fail.
    pub fn read<T: Deserialize<'a>>(&self) -> T {
        let members = self.0.iter().map(|(name, value)| (&**name, *value));
        T::deserialize(MapDeserializer::new(members)).expect("each field takes any value, or none")
    }
}

impl<'de> Deserializer<'de> for Raw<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_bytes(self.bytes)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de> for Raw<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Only for [`Object::read`], whose bytes are known to be JSON.
impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = Raw::new(<&[u8]>::deserialize(from)?);
        // Scanning a string again tells whether it is plain, which makes each use of it quicker.
        Ok(Tokens::of(value)
            .next()
            .filter(|it| it.is_string())
            .unwrap_or(value))
    }
}

impl Serialize for Raw<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if let Some(Ok(text)) = self.plain_text().map(str::from_utf8) {
            return to.serialize_str(text);
        }
        let mut compact = Vec::new();
        write_compact(&mut compact, *self);
        let json: &RawValue = serde_json::from_slice(&compact).map_err(ser::Error::custom)?;
        json.serialize(to)
    }
}
