//! The replies to recent requests, so that one that is sent again counts once.

use std::collections::VecDeque;

use hashbrown::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::request::{Member, Request};
use crate::json::{self, Raw, Tokens};

const REMEMBERED: usize = 10_000;

/// Stands for a request's `src`, `msg_id` and body, so that memory does not follow their size. Two
/// requests can only be confused if they have the same `msg_id` and sender too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(u64, u64);

/// `None` without a `msg_id`. Digests are stored, so what goes into them must never change.
pub fn digest(request: &Request) -> Option<Digest> {
    let hash = |value, seed| {
        let mut tokens = Tokens::of(value);
        tokens
            .next()
            .map_or(seed, |first| hash_value(first, &mut tokens, seed))
    };
    let src = request
        .envelope
        .as_ref()
        .map_or(Raw::NULL, |envelope| envelope.src);
    Some(Digest(
        hash(request.get(Member::MsgId)?, hash(src, 0)),
        hash(request.body()?, 0),
    ))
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

#[derive(Serialize, Deserialize)]
struct Entry {
    digest: Digest,
    #[serde(with = "text")]
    reply: Vec<u8>,
    /// For a flush, the count of accepted events: after one more, a flush is a new flush.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    accepted: Option<u64>,
}

#[derive(Default)]
pub struct Retries {
    /// Oldest first.
    entries: VecDeque<Entry>,
    /// How many entries have been dropped from the front.
    dropped: usize,
    /// The latest entry for each digest, counting the dropped ones.
    positions: HashMap<Digest, usize>,
}

impl Retries {
    pub fn find(&self, digest: Digest, accepted: u64) -> Option<&[u8]> {
        let entry = &self.entries[self.positions.get(&digest)? - self.dropped];
        entry
            .accepted
            .is_none_or(|then| then == accepted)
            .then_some(&entry.reply)
    }

    pub fn remember(&mut self, digest: Digest, reply: &[u8], accepted: Option<u64>) {
        if self.entries.len() == REMEMBERED
            && let Some(oldest) = self.entries.pop_front()
        {
            if let Some(later) = self
                .positions
                .remove(&oldest.digest)
                .filter(|at| *at != self.dropped)
            {
                self.positions.insert(oldest.digest, later);
            }
            self.dropped += 1;
        }
        self.positions
            .insert(digest, self.dropped + self.entries.len());
        self.entries.push_back(Entry {
            digest,
            reply: reply.to_vec(),
            accepted,
        });
    }
}

impl Serialize for Retries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entries.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Retries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut retries = Retries::default();
        for entry in Vec::<Entry>::deserialize(deserializer)? {
            retries.remember(entry.digest, &entry.reply, entry.accepted);
        }
        Ok(retries)
    }
}

/// Stores bytes that are UTF-8 as a string.
mod text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(str::from_utf8(bytes).map_err(serde::ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        String::deserialize(from).map(String::into_bytes)
    }
}
