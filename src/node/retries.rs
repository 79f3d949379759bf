//! The replies to recent requests, so that one that is sent again counts once.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::hash::Hash;

use hashbrown::{HashMap, hash_map};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::request::{Member, Request};
use crate::json::{self, Raw, Tokens};

const REMEMBERED: usize = 10_000;

/// A longer body is hashed at once instead of kept, so that memory does not follow its size.
const LONGEST_KEPT: usize = 512;

/// Stands for a request: the hash of its `src` and `msg_id`, and that of its body. Digests are
/// stored, so what goes into them must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(u64, u64);

/// What makes a request the same as another.
#[derive(Clone, Copy)]
pub struct Identity<'a> {
    id: u64,
    body: Raw<'a>,
}

impl<'a> Identity<'a> {
    /// `None` without a `msg_id`.
    #[inline]
    pub fn of(request: &Request<'a>) -> Option<Self> {
        let src = request
            .envelope
            .as_ref()
            .map_or(Raw::NULL, |envelope| envelope.src);
        Some(Self {
            id: hash(request.get(Member::MsgId)?, hash(src, 0)),
            body: request.body()?,
        })
    }

    pub fn digest(self) -> Digest {
        Digest(self.id, hash(self.body, 0))
    }
}

#[inline]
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

struct Entry {
    id: u64,
    /// The reply, and then the request's body unless that has been hashed. Hashing a body costs
    /// as much as all the rest of a request, and is needed only if its id comes again.
    text: Vec<u8>,
    reply_len: usize,
    body_hash: Option<u64>,
    /// For a flush, the count of accepted events: after one more, a flush is a new flush.
    accepted: Option<u64>,
}

impl Entry {
    fn digest(&self) -> Digest {
        let kept_body = Raw::new(&self.text[self.reply_len..]);
        Digest(
            self.id,
            self.body_hash.unwrap_or_else(|| hash(kept_body, 0)),
        )
    }
}

/// Positions count every entry that there has been.
#[derive(Default)]
pub struct Retries {
    /// Oldest first.
    entries: VecDeque<Entry>,
    first_position: usize,
    /// The latest entry with each id, and the entries whose id has come again since.
    latest: HashMap<u64, usize>,
    earlier: HashMap<Digest, usize>,
}

impl Retries {
    /// The first reply to a request, if it is a retry.
    #[inline]
    pub fn find(&self, request: Identity, accepted: u64) -> Option<&[u8]> {
        let at = |position: &usize| &self.entries[position - self.first_position];
        let latest = at(self.latest.get(&request.id)?);
        let digest = request.digest();
        let entry = if latest.digest() == digest {
            latest
        } else {
            at(self.earlier.get(&digest)?)
        };
        entry
            .accepted
            .is_none_or(|then| then == accepted)
            .then(|| &entry.text[..entry.reply_len])
    }

    pub fn remember(&mut self, request: Identity, reply: &[u8], accepted: Option<u64>) {
        let mut text = self.make_room();
        text.extend_from_slice(reply);
        let body_hash = (request.body.bytes.len() > LONGEST_KEPT).then(|| request.digest().1);
        if body_hash.is_none() {
            text.extend_from_slice(request.body.bytes);
        }
        self.push(Entry {
            id: request.id,
            text,
            reply_len: reply.len(),
            body_hash,
            accepted,
        });
    }

    fn push(&mut self, entry: Entry) {
        let position = self.first_position + self.entries.len();
        if let Some(previous) = self.latest.insert(entry.id, position) {
            let entry = &mut self.entries[previous - self.first_position];
            let digest = entry.digest();
            entry.body_hash = Some(digest.1);
            self.earlier.insert(digest, previous);
        }
        self.entries.push_back(entry);
    }

    /// Drops the oldest entry if need be, and returns an empty buffer for the next.
    fn make_room(&mut self) -> Vec<u8> {
        let is_full = self.entries.len() >= REMEMBERED;
        let Some(mut oldest) = is_full.then(|| self.entries.pop_front()).flatten() else {
            return Vec::new();
        };
        if !remove_at(&mut self.latest, oldest.id, self.first_position) {
            remove_at(&mut self.earlier, oldest.digest(), self.first_position);
        }
        self.first_position += 1;
        oldest.text.clear();
        oldest.text.shrink_to(2 * LONGEST_KEPT);
        oldest.text
    }
}

/// Removes a key if it leads to this position.
fn remove_at<K: Eq + Hash>(positions: &mut HashMap<K, usize>, key: K, position: usize) -> bool {
    match positions.entry(key) {
        hash_map::Entry::Occupied(found) if *found.get() == position => found.remove() == position,
        _ => false,
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    digest: Digest,
    reply: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    accepted: Option<u64>,
}

impl Serialize for Retries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.entries.iter().map(|entry| Stored {
            digest: entry.digest(),
            reply: String::from_utf8_lossy(&entry.text[..entry.reply_len]),
            accepted: entry.accepted,
        }))
    }
}

impl<'de> Deserialize<'de> for Retries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut retries = Retries::default();
        for Stored {
            digest: Digest(id, body),
            reply,
            accepted,
        } in Vec::deserialize(deserializer)?
        {
            let text = reply.into_owned().into_bytes();
            retries.push(Entry {
                id,
                reply_len: text.len(),
                text,
                body_hash: Some(body),
                accepted,
            });
        }
        Ok(retries)
    }
}
