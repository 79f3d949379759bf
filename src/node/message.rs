//! From the text of a message to a typed [`Request`].
//!
//! This uses our scanner and not `serde`, which refuses the bare `NaN` that Python writes and
//! members that are repeated.

use super::protocol::{Envelope, Process, Request};
use crate::json::{Failure, Found, Raw, Scanner, Selector, Slot};

pub struct Message<'a> {
    pub envelope: Envelope<'a, Request<'a>>,
    pub msg_id: Option<Raw<'a>>,
    /// It is itself an answer. Answering it could set two nodes talking for ever.
    pub is_reply: bool,
    /// The body, if it is an object, and the whole message, as they were sent.
    pub body: Option<Raw<'a>>,
    pub text: &'a [u8],
}

pub struct Parser {
    scanner: Scanner,
    slots: Slots,
}

/// Where a scan notes the members of a message, which may or may not have an envelope.
struct Slots {
    src: Slot,
    dest: Slot,
    body: Slot,
    enveloped: BodySlots,
    bare: BodySlots,
}

struct BodySlots {
    kind: Slot,
    msg_id: Slot,
    in_reply_to: Slot,
    event: Slot,
    event_id: Slot,
    event_time: Slot,
    watermark: Slot,
    max_timestamp: Slot,
    allowed_lateness_ms: Slot,
    node_id: Slot,
    echo: Slot,
}

impl BodySlots {
    fn new(selector: &mut Selector, body: Slot) -> Self {
        let event = selector.member(body, "event");
        Self {
            kind: selector.member(body, "type"),
            msg_id: selector.member(body, "msg_id"),
            in_reply_to: selector.member(body, "in_reply_to"),
            event,
            event_id: selector.member(event, "id"),
            event_time: selector.member(body, "event_time"),
            watermark: selector.member(body, "watermark"),
            max_timestamp: selector.member(body, "max_timestamp"),
            allowed_lateness_ms: selector.member(body, "allowed_lateness_ms"),
            node_id: selector.member(body, "node_id"),
            echo: selector.member(body, "echo"),
        }
    }
}

impl Parser {
    pub fn new() -> Self {
        let mut selector = Selector::default();
        let [src, dest, body] =
            ["src", "dest", "body"].map(|name| selector.member(Selector::ROOT, name));
        let [enveloped, bare] =
            [body, Selector::ROOT].map(|body| BodySlots::new(&mut selector, body));
        Self {
            scanner: Scanner::new(selector),
            slots: Slots {
                src,
                dest,
                body,
                enveloped,
                bare,
            },
        }
    }

    /// The message that `bytes` starts with, if it is valid and ends on its first line.
    pub fn on_one_line<'a>(&'a mut self, bytes: &'a [u8]) -> Option<Message<'a>> {
        Some(self.slots.read(self.scanner.on_one_line(bytes)?))
    }

    pub fn whole<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Message<'a>, Failure> {
        Ok(self.slots.read(self.scanner.whole(bytes)?))
    }
}

impl Slots {
    fn read<'a>(&self, found: Found<'a>) -> Message<'a> {
        let (src, dest, inner) = (
            found.get(self.src),
            found.get(self.dest),
            found.get(self.body),
        );
        let is_addressed = src.is_some() || dest.is_some();
        let has_envelope = match found.get(self.bare.kind) {
            Some(_) => is_addressed && inner.is_some(),
            None => is_addressed || inner.is_some(),
        };
        let (slots, body) = if has_envelope {
            (&self.enveloped, inner.filter(|body| body.is_object()))
        } else {
            (&self.bare, Some(Raw::new(found.object)))
        };
        let address = |given: Option<Raw<'a>>| has_envelope.then(|| given.unwrap_or(Raw::NULL));

        let get = |slot| found.get(slot).filter(|value| !value.is_null());
        let kind = get(slots.kind).filter(|kind| kind.is_string());
        let name = kind.map(Raw::unquoted).unwrap_or_default();
        let request = match (&*name, body) {
            (b"watermark", _) => Request::Watermark {
                max_timestamp: get(slots.max_timestamp),
                allowed_lateness_ms: get(slots.allowed_lateness_ms),
            },
            (b"process", _) => Request::Process(Process {
                event: get(slots.event),
                event_id: get(slots.event_id),
                event_time: get(slots.event_time),
                watermark: get(slots.watermark),
                allowed_lateness_ms: get(slots.allowed_lateness_ms),
            }),
            (b"flush", _) => Request::Flush,
            (b"status", _) => Request::Status,
            (b"configure", Some(body)) => Request::Configure { body },
            (b"init", _) => Request::Init {
                node_id: get(slots.node_id),
            },
            (b"echo", _) => Request::Echo {
                echo: found.get(slots.echo),
            },
            _ => Request::Unknown {
                kind,
                has_body: body.is_some(),
            },
        };
        Message {
            envelope: Envelope {
                src: address(src),
                dest: address(dest),
                body: request,
            },
            msg_id: get(slots.msg_id),
            is_reply: get(slots.in_reply_to).is_some()
                || *name == *b"error"
                || name.ends_with(b"_ok"),
            body,
            text: found.object,
        }
    }
}
