//! Lets `serde` write values that are JSON already. `serde_json`'s `RawValue` would parse each of
//! them again, which takes a tenth of the node's time, and refuses a bare `NaN`.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::raw::Raw;
use super::text::write_compact;

/// Compact JSON. Like [`Raw`], it must be serialized by [`write_embedding`].
#[derive(Clone, Debug)]
pub struct Embedded(pub Vec<u8>);

impl Serialize for Embedded {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl Serialize for Raw<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let [b'"' | b'0'..=b'9', ..] = self.bytes {
            return serializer.serialize_bytes(self.bytes);
        }
        let mut compact = Vec::new();
        write_compact(&mut compact, *self);
        serializer.serialize_bytes(&compact)
    }
}

/// Writes compact JSON, in which bytes stand for themselves.
pub fn write_embedding(out: &mut Vec<u8>, value: &impl Serialize) {
    struct Verbatim;
    impl Formatter for Verbatim {
        fn write_byte_array<W: Write + ?Sized>(
            &mut self,
            out: &mut W,
            json: &[u8],
        ) -> io::Result<()> {
            out.write_all(json)
        }
    }
    let mut serializer = serde_json::Serializer::with_formatter(out, Verbatim);
    value
        .serialize(&mut serializer)
        .expect("a vector takes any JSON");
}
