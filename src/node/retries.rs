//! The replies to recent requests, so that one that is sent again counts once.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::hash::Hash;

use hashbrown::{HashMap, hash_map};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::handle::Node;
use super::identity::{Digest, Identity};
use super::message::Message;
use super::protocol::{Body, Code, Reply, Request};
use crate::json::{Embedded, Raw};

const REMEMBERED: usize = 10_000;
/// Beyond this, the oldest replies are dropped. Their requests are still known as retries.
const MOST_REPLY_BYTES: usize = 64 << 20;

/// A longer body is hashed at once instead of kept, so that memory does not follow its size.
const LONGEST_KEPT: usize = 512;

const FORGOTTEN: &str = "this is a retry, and the request has been counted once; its first reply \
    is gone, because only the latest 64 MiB of replies are kept";

struct Entry {
    id: u64,
    request: Kept,
    reply: Option<Body>,
    /// For a flush, how many events had been taken. Once another has been taken, the same request
    /// is a new flush and not a retry.
    accepted: Option<u64>,
}

/// Hashing a body costs as much as all the rest of a request, and is needed only if its id comes
/// again. So a short one is kept as it is until then.
enum Kept {
    Body(Box<[u8]>),
    Hash(u64),
}

impl Entry {
    fn reply_len(&self) -> usize {
        self.reply.as_ref().map_or(0, |reply| reply.0.len())
    }

    fn digest(&self) -> Digest {
        match &self.request {
            Kept::Body(body) => Identity {
                id: self.id,
                body: Raw::new(body),
            }
            .digest(),
            Kept::Hash(hash) => Digest(self.id, *hash),
        }
    }
}

/// An entry's position is its number among all entries ever made, so it stays the same when older
/// ones are dropped.
#[derive(Default)]
pub struct Retries {
    /// Oldest first.
    entries: VecDeque<Entry>,
    first_position: usize,
    /// The entries before this position have no replies; the others have so many bytes of them.
    first_with_reply: usize,
    reply_bytes: usize,
    /// The latest entry with each id, and the entries whose id has come again since.
    latest: HashMap<u64, usize>,
    earlier: HashMap<Digest, usize>,
}

impl Retries {
    /// The first reply to a request if it is a retry, and else what `handle` gives.
    pub fn once<'a>(
        &mut self,
        message: &Message,
        node: &mut Node,
        handle: impl FnOnce(&mut Node) -> Reply<'a>,
    ) -> Body {
        let request = message.envelope.body;
        let can_be_retried = !node.stream().plan().windows.is_global()
            && matches!(
                request,
                Request::Process(_) | Request::Watermark { .. } | Request::Flush
            );
        let identity = can_be_retried.then(|| Identity::of(message)).flatten();
        let accepted = node.stream().counters().taken();
        if let Some(first) = identity.and_then(|identity| self.find(identity, accepted)) {
            let forgotten =
                || Reply::Error(Code::ReplyForgotten.because(FORGOTTEN)).to_body(message.msg_id);
            return first.reply.clone().unwrap_or_else(forgotten);
        }

        let reply = handle(node);
        let body = reply.to_body(message.msg_id);
        match (reply, identity) {
            (
                Reply::ConfigureOk {
                    is_new_stream: true,
                },
                _,
            ) => *self = Self::default(),
            (Reply::Error(_), _) | (_, None) => {}
            (_, Some(identity)) => self.push(Entry {
                id: identity.id,
                request: match identity.body.bytes {
                    body if body.len() <= LONGEST_KEPT => Kept::Body(body.into()),
                    _ => Kept::Hash(identity.digest().1),
                },
                reply: (body.0.len() <= MOST_REPLY_BYTES).then(|| body.clone()),
                accepted: matches!(request, Request::Flush).then_some(accepted),
            }),
        }
        body
    }

    fn find(&self, request: Identity, accepted: u64) -> Option<&Entry> {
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
            .then_some(entry)
    }

    fn push(&mut self, entry: Entry) {
        if self.entries.len() >= REMEMBERED
            && let Some(oldest) = self.entries.pop_front()
        {
            if !remove_at(&mut self.latest, oldest.id, self.first_position) {
                remove_at(&mut self.earlier, oldest.digest(), self.first_position);
            }
            self.reply_bytes -= oldest.reply_len();
            self.first_position += 1;
        }
        let position = self.first_position + self.entries.len();
        if let Some(previous) = self.latest.insert(entry.id, position) {
            let entry = &mut self.entries[previous - self.first_position];
            let digest = entry.digest();
            entry.request = Kept::Hash(digest.1);
            self.earlier.insert(digest, previous);
        }
        self.reply_bytes += entry.reply_len();
        self.entries.push_back(entry);
        self.first_with_reply = self.first_with_reply.max(self.first_position);
        while self.reply_bytes > MOST_REPLY_BYTES {
            let oldest = &mut self.entries[self.first_with_reply - self.first_position];
            self.reply_bytes -= oldest.reply_len();
            oldest.reply = None;
            self.first_with_reply += 1;
        }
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
    reply: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    accepted: Option<u64>,
}

impl Serialize for Retries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.entries.iter().map(|entry| {
            Stored {
                digest: entry.digest(),
                reply: entry
                    .reply
                    .as_ref()
                    .map(|reply| String::from_utf8_lossy(&reply.0)),
                accepted: entry.accepted,
            }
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
            retries.push(Entry {
                id,
                request: Kept::Hash(body),
                reply: reply.map(|reply| Embedded(reply.into_owned().into())),
                accepted,
            });
        }
        Ok(retries)
    }
}
