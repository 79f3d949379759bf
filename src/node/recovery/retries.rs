//! The replies to recent requests, so that one that is sent again counts once.

use std::collections::VecDeque;

use hashbrown::hash_map::{Entry, HashMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::json::{self, Raw, Tokens};
use crate::node::protocol::{Body, Envelope};

const REMEMBERED: usize = 10_000;
/// Beyond this, the oldest replies are dropped. Their requests are still known as retries.
const MOST_REPLY_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub struct Answered {
    pub digest: Digest,
    pub reply: Option<String>,
    /// For a flush, how many events had been taken. Once another has been taken, the same request
    /// is a new flush and not a retry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<u64>,
}

#[derive(Default)]
pub struct Retries {
    /// Oldest first.
    answered: VecDeque<Answered>,
    /// The number of each request's latest entry among all that were ever made.
    numbers: HashMap<Digest, usize>,
    /// How many entries have been dropped, and how many have been dropped or lost their replies.
    dropped: usize,
    without_reply: usize,
    reply_bytes: usize,
}

impl Retries {
    /// `taken` is the number of events that have been taken by now.
    pub fn find(&self, request: Digest, taken: u64) -> Option<&Answered> {
        let first = &self.answered[self.numbers.get(&request)? - self.dropped];
        Some(first).filter(|first| first.accepted.is_none_or(|then| then == taken))
    }

    pub fn push(&mut self, mut new: Answered) {
        if self.answered.len() >= REMEMBERED
            && let Some(oldest) = self.answered.pop_front()
        {
            if let Entry::Occupied(latest) = self.numbers.entry(oldest.digest)
                && *latest.get() == self.dropped
            {
                latest.remove();
            }
            self.reply_bytes -= oldest.reply.map_or(0, |reply| reply.len());
            self.dropped += 1;
            self.without_reply = self.without_reply.max(self.dropped);
        }
        new.reply.take_if(|reply| reply.len() > MOST_REPLY_BYTES);
        self.reply_bytes += new.reply.as_ref().map_or(0, String::len);
        let number = self.dropped + self.answered.len();
        self.numbers.insert(new.digest, number);
        self.answered.push_back(new);
        while self.reply_bytes > MOST_REPLY_BYTES {
            let oldest = &mut self.answered[self.without_reply - self.dropped];
            self.reply_bytes -= oldest.reply.take().map_or(0, |reply| reply.len());
            self.without_reply += 1;
        }
    }
}

impl Serialize for Retries {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.answered.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Retries {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut retries = Retries::default();
        for answered in Vec::deserialize(from)? {
            retries.push(answered);
        }
        Ok(retries)
    }
}

/// Stands for a request, however it is spelled: the hash of its `src` and `msg_id`, and that of its
/// body. Digests are stored, so what goes into them must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(u64, u64);

impl Digest {
    /// `None` without a `msg_id`.
    pub fn of(message: &Envelope<Body>) -> Option<Self> {
        let sender = hash(message.src.as_deref().map_or(Raw::NULL, Raw::of), 0);
        let Body { msg_id, text, .. } = &message.body;
        Some(Self(
            hash(Raw::of(msg_id.as_ref()?), sender),
            hash(Raw::of(text), 0),
        ))
    }
}

fn hash(value: Raw, seed: u64) -> u64 {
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
