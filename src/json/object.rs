//! Lets `serde` read and write values that stay as they were spelled.
//!
//! A struct is deserialized from a map of the members, and not straight from the text. That is why
//! the last of two members with one name counts, and a bare `NaN` or half a surrogate pair is no
//! obstacle: `serde_json` would refuse all three.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::value::{Error, MapDeserializer};
use serde::de::{IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, forward_to_deserialize_any, ser};
use serde_json::value::RawValue;

use super::raw::Raw;
use super::text::{members, write_compact};

/// The members of an object, by name. Any other value has none.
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
        <&[u8]>::deserialize(from).map(Raw::new)
    }
}

impl Serialize for Raw<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut compact = Vec::new();
        write_compact(&mut compact, *self);
        let json: &RawValue = serde_json::from_slice(&compact).map_err(ser::Error::custom)?;
        json.serialize(to)
    }
}
