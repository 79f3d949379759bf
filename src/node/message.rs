//! From the text of a message to a typed [`Request`].
//!
//! This uses our scanner and not `serde`, which refuses the bare `NaN` that Python writes and
//! members that are repeated.

use super::protocol::{Envelope, Process, Request};
use crate::json::{Failure, Field, Found, Raw, Scanner, Selector};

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
    fields: Fields,
}

/// The members of a message, which may or may not have an envelope.
struct Fields {
    src: Field,
    dest: Field,
    body: Field,
    enveloped: BodyFields,
    bare: BodyFields,
}

struct BodyFields {
    kind: Field,
    msg_id: Field,
    in_reply_to: Field,
    event: Field,
    event_id: Field,
    event_time: Field,
    watermark: Field,
    max_timestamp: Field,
    allowed_lateness_ms: Field,
    node_id: Field,
    echo: Field,
}

impl BodyFields {
    fn new(selector: &mut Selector, body: &[&str]) -> Self {
        let mut member = |names: &[&str]| selector.member(&[body, names].concat());
        Self {
            kind: member(&["type"]),
            msg_id: member(&["msg_id"]),
            in_reply_to: member(&["in_reply_to"]),
            event: member(&["event"]),
            event_id: member(&["event", "id"]),
            event_time: member(&["event_time"]),
            watermark: member(&["watermark"]),
            max_timestamp: member(&["max_timestamp"]),
            allowed_lateness_ms: member(&["allowed_lateness_ms"]),
            node_id: member(&["node_id"]),
            echo: member(&["echo"]),
        }
    }
}

impl Parser {
    pub fn new() -> Self {
        let mut selector = Selector::default();
        let [src, dest, body] = ["src", "dest", "body"].map(|name| selector.member(&[name]));
        let [enveloped, bare] =
            [&["body"][..], &[]].map(|body| BodyFields::new(&mut selector, body));
        Self {
            scanner: Scanner::new(selector),
            fields: Fields {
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
        Some(self.fields.read(self.scanner.on_one_line(bytes)?))
    }

    pub fn whole<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Message<'a>, Failure> {
        Ok(self.fields.read(self.scanner.whole(bytes)?))
    }
}

impl Fields {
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
        let (fields, body) = if has_envelope {
            (&self.enveloped, inner.filter(|body| body.is_object()))
        } else {
            (&self.bare, Some(Raw::new(found.text)))
        };
        let address = |given: Option<Raw<'a>>| has_envelope.then(|| given.unwrap_or(Raw::NULL));

        let get = |field| found.get(field).filter(|value| !value.is_null());
        let kind = get(fields.kind).filter(|kind| kind.is_string());
        let name = kind.map(Raw::unquoted).unwrap_or_default();
        let request = match (&*name, body) {
            (b"watermark", _) => Request::Watermark {
                max_timestamp: get(fields.max_timestamp),
                allowed_lateness_ms: get(fields.allowed_lateness_ms),
            },
            (b"process", _) => Request::Process(Process {
                event: get(fields.event),
                event_id: get(fields.event_id),
                event_time: get(fields.event_time),
                watermark: get(fields.watermark),
                allowed_lateness_ms: get(fields.allowed_lateness_ms),
            }),
            (b"flush", _) => Request::Flush,
            (b"status", _) => Request::Status,
            (b"configure", Some(body)) => Request::Configure { body },
            (b"init", _) => Request::Init {
                node_id: get(fields.node_id),
            },
            (b"echo", _) => Request::Echo {
                echo: found.get(fields.echo),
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
            msg_id: get(fields.msg_id),
            is_reply: get(fields.in_reply_to).is_some()
                || *name == *b"error"
                || name.ends_with(b"_ok"),
            body,
            text: found.text,
        }
    }
}
