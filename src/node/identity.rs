//! What makes a request the same as an earlier one, however it is spelled.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::message::Message;
use crate::json::{self, Raw, Tokens};

/// Stands for a request: the hash of its `src` and `msg_id`, and that of its body. Digests are
/// stored, so what goes into them must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(pub u64, pub u64);

/// What makes a request the same as another.
#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub id: u64,
    pub body: Raw<'a>,
}

impl<'a> Identity<'a> {
    /// `None` without a `msg_id`.
    pub fn of(message: &Message<'a>) -> Option<Self> {
        let src = message.envelope.src.unwrap_or(Raw::NULL);
        Some(Self {
            id: hash(message.msg_id?, hash(src, 0)),
            body: message.body?,
        })
    }

    pub fn digest(self) -> Digest {
        Digest(self.id, hash(self.body, 0))
    }
}

fn hash(value: Raw, seed: u64) -> u64 {
    if json::is_canonical(value) {
        return xxh3_64_with_seed(value.bytes, seed);
    }
    let mut tokens = Tokens::of(value);
    tokens
        .next()
        .map_or(seed, |first| hash_value(first, &mut tokens, seed))
}

/// The same for equal values, whatever their spacing, escapes and order of members.
fn hash_value(first: Raw, rest: &mut Tokens, seed: u64) -> u64 {
    let (mut members, mut last) = (0u64, 0);
    match first.bytes {
        b"{" => {
            while let Some(name) = rest
                .find(|token| token.bytes != b",")
                .filter(|name| name.is_string())
                && let Some(value) = rest.nth(1)
            {
                let name = hash_value(name, rest, 0);
                members = members.wrapping_add(hash_value(value, rest, name));
            }
        }
        b"[" => {
            last = 1;
            while let Some(item) = rest
                .find(|token| token.bytes != b",")
                .filter(|item| item.bytes != b"]")
            {
                last = hash_value(item, rest, last);
            }
        }
        bytes if json::is_canonical(first) => return xxh3_64_with_seed(bytes, seed),
        _ => {
            let mut canonical = Vec::new();
            json::write_canonical(&mut canonical, first);
            return xxh3_64_with_seed(&canonical, seed);
        }
    }
    xxh3_64_with_seed(
        [members.to_le_bytes(), last.to_le_bytes()].as_flattened(),
        seed,
    )
}
