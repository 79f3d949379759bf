//! Finds the members of a request, with or without its envelope, in one pass.

use super::handlers::Node;
use crate::json::{Fault, Found, Raw, Scanner, Selector, Slot};
use crate::stream::event::{Events, Fields};
use crate::stream::plan::Plan;
use crate::time::Reading;

/// The members of a body that some request has.
#[derive(Clone, Copy)]
pub enum Member {
    Type,
    MsgId,
    Event,
    EventTime,
    Watermark,
    InReplyTo,
    MaxTimestamp,
    AllowedLatenessMs,
    NodeId,
    Echo,
}

const NAMES: [&str; 10] = [
    "type",
    "msg_id",
    "event",
    "event_time",
    "watermark",
    "in_reply_to",
    "max_timestamp",
    "allowed_lateness_ms",
    "node_id",
    "echo",
];

impl Member {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

/// Where the parts of a body are.
struct Body {
    whole: Slot,
    members: [Slot; NAMES.len()],
    event_id: Slot,
    fields: Fields,
}

struct Layout {
    src: Slot,
    dest: Slot,
    enveloped: Body,
    bare: Body,
}

pub struct Parser {
    scanner: Scanner,
    layout: Layout,
}

impl Parser {
    pub fn new(plan: &Plan) -> Self {
        let mut selector = Selector::default();
        let [src, dest, body] =
            ["src", "dest", "body"].map(|name| selector.member(Selector::ROOT, name));
        let [enveloped, bare] = [body, Selector::ROOT].map(|whole| {
            let members = NAMES.map(|name| selector.member(whole, name));
            let event = members[Member::Event as usize];
            let event_id = selector.member(event, "id");
            Body {
                whole,
                members,
                event_id,
                fields: Fields::new(plan, &mut selector, event),
            }
        });
        Self {
            scanner: Scanner::new(selector),
            layout: Layout {
                src,
                dest,
                enveloped,
                bare,
            },
        }
    }

    /// Looks for other fields in events if the node has been given other options.
    #[inline]
    pub fn follow(&mut self, node: &mut Node) {
        if std::mem::take(&mut node.plan_is_new) {
            *self = Self::new(&node.stream.plan);
        }
    }

    #[inline]
    pub fn on_one_line<'a>(&'a mut self, bytes: &'a [u8]) -> Option<Request<'a>> {
        Some(Request::new(self.scanner.on_one_line(bytes)?, &self.layout))
    }

    pub fn whole<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Request<'a>, (Fault, usize)> {
        Ok(Request::new(self.scanner.whole(bytes)?, &self.layout))
    }
}

pub struct Envelope<'a> {
    pub src: Raw<'a>,
    pub dest: Raw<'a>,
}

pub struct Request<'a> {
    pub envelope: Option<Envelope<'a>>,
    found: Found<'a>,
    body: &'a Body,
}

impl<'a> Request<'a> {
    #[inline]
    fn new(found: Found<'a>, layout: &'a Layout) -> Self {
        let [src, dest, body] =
            [layout.src, layout.dest, layout.enveloped.whole].map(|slot| found.get(slot));
        let addressed = src.is_some() || dest.is_some();
        let enveloped = match found.get(layout.bare.members[Member::Type as usize]) {
            Some(_) => addressed && body.is_some(),
            None => addressed || body.is_some(),
        };
        let (src, dest) = (src.unwrap_or(Raw::NULL), dest.unwrap_or(Raw::NULL));
        let body = if enveloped {
            &layout.enveloped
        } else {
            &layout.bare
        };
        Self {
            envelope: enveloped.then_some(Envelope { src, dest }),
            found,
            body,
        }
    }

    /// The whole message.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.found.object
    }

    pub fn body(&self) -> Option<Raw<'a>> {
        match self.envelope {
            Some(_) => self
                .found
                .get(self.body.whole)
                .filter(|body| body.is_object()),
            None => Some(Raw::new(self.bytes())),
        }
    }

    /// A member, even if it is `null`.
    #[inline]
    pub fn raw(&self, member: Member) -> Option<Raw<'a>> {
        self.found.get(self.body.members[member as usize])
    }

    /// A member that is not `null`.
    #[inline]
    pub fn get(&self, member: Member) -> Option<Raw<'a>> {
        self.raw(member).filter(|value| !value.is_null())
    }

    /// The type, or nothing if that is not a string.
    #[inline]
    pub fn kind(&self) -> std::borrow::Cow<'a, [u8]> {
        self.get(Member::Type)
            .filter(|kind| kind.is_string())
            .map(Raw::unquoted)
            .unwrap_or_default()
    }

    /// Answering these could set two nodes talking for ever.
    #[inline]
    pub fn is_reply(&self) -> bool {
        let kind = self.kind();
        self.get(Member::InReplyTo).is_some() || *kind == *b"error" || kind.ends_with(b"_ok")
    }

    #[inline]
    pub fn event_id(&self) -> Raw<'a> {
        self.found.get(self.body.event_id).unwrap_or(Raw::NULL)
    }

    /// Makes this request's event the only one in `events`.
    #[inline]
    pub fn extract_event(&self, reading: Reading, events: &mut Events) {
        events.clear();
        self.body.fields.extract(&self.found, reading, events);
    }
}
