//! The messages that the node takes and gives. Values that it only passes on, or whose meaning
//! depends on its options, are [`Raw`]: valid JSON, as it was spelled.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::json::{Object, Raw};
use crate::stream::{Counters, Refusal};
use crate::time::TimeText;

/// A body that came without an envelope has neither address.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Envelope<'a, B> {
    #[serde(borrow)]
    pub src: Option<Raw<'a>>,
    pub dest: Option<Raw<'a>>,
    pub body: B,
}

#[derive(Debug)]
pub struct Body<'a> {
    pub msg_id: Option<Raw<'a>>,
    pub request: Request<'a>,
    /// It is itself an answer. Answering it could set two nodes talking for ever.
    pub is_reply: bool,
    /// The body as it was sent, if it is an object, and its members.
    pub text: Option<Raw<'a>>,
    pub members: Object<'a>,
}

/// The members that any body may have.
#[derive(Deserialize)]
struct Header<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Raw<'a>>,
    msg_id: Option<Raw<'a>>,
    in_reply_to: Option<Raw<'a>>,
}

/// A member is `None` if it is missing or `null`, except that `null` can be echoed. The handlers
/// check the members, so that an error can name the one at fault.
#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    Watermark(Watermark<'a>),
    Process(Process<'a>),
    Flush,
    Status,
    /// The members of this body are the options.
    Configure(Raw<'a>),
    Init(Init<'a>),
    Echo(Echo<'a>),
    /// The `type` is none of the above, or is not a string.
    Unknown(Option<Raw<'a>>),
    /// The body is missing, or is not an object.
    Missing,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Watermark<'a> {
    #[serde(borrow)]
    pub max_timestamp: Option<Raw<'a>>,
    pub allowed_lateness_ms: Option<Raw<'a>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Process<'a> {
    #[serde(borrow)]
    pub event: Option<Raw<'a>>,
    pub event_time: Option<Raw<'a>>,
    pub watermark: Option<Raw<'a>>,
    /// This is ignored. It is read only to tell the caller so.
    pub allowed_lateness_ms: Option<Raw<'a>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Init<'a> {
    #[serde(borrow)]
    pub node_id: Option<Raw<'a>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Echo<'a> {
    #[serde(borrow)]
    pub echo: Option<Raw<'a>>,
}

/// Deserializes a message, which is an envelope or a body by itself.
pub fn parse(message: Raw<'_>) -> Envelope<'_, Body<'_>> {
    let members = Object::of(message);
    let Envelope::<Option<Raw>> { src, dest, body } = members.read();
    let is_addressed = src.is_some() || dest.is_some();
    let is_envelope = match members.get("type") {
        Some(_) => is_addressed && body.is_some(),
        None => is_addressed || body.is_some(),
    };
    let address = |given: Option<_>| is_envelope.then(|| given.unwrap_or(Raw::NULL));
    Envelope {
        src: address(src),
        dest: address(dest),
        body: Body::parse(if is_envelope { body } else { Some(message) }),
    }
}

impl<'a> Body<'a> {
    fn parse(text: Option<Raw<'a>>) -> Self {
        let text = text.filter(|text| text.is_object());
        let mut members = Object::of(text.unwrap_or(Raw::NULL));
        members.0.retain(|name, it| !it.is_null() || name == "echo");
        let header: Header = members.read();
        let kind = header.kind.filter(|kind| kind.is_string());
        let name = kind.map(Raw::unquoted).unwrap_or_default();
        let request = match (&*name, text) {
            (_, None) => Request::Missing,
            (b"watermark", _) => Request::Watermark(members.read()),
            (b"process", _) => Request::Process(members.read()),
            (b"flush", _) => Request::Flush,
            (b"status", _) => Request::Status,
            (b"configure", Some(text)) => Request::Configure(text),
            (b"init", _) => Request::Init(members.read()),
            (b"echo", _) => Request::Echo(members.read()),
            _ => Request::Unknown(kind),
        };
        Self {
            msg_id: header.msg_id,
            request,
            is_reply: header.in_reply_to.is_some() || *name == *b"error" || name.ends_with(b"_ok"),
            text,
            members,
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Reply<'a> {
    Watermark {
        watermark: Option<TimeText>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        rows: Vec<Json>,
    },
    OnTimeEvent(Judged<'a>),
    /// The event was behind the watermark. A window may have taken it all the same.
    LateEvent(Judged<'a>),
    FlushOk {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        rows: Vec<Json>,
    },
    StatusOk {
        watermark: Option<TimeText>,
        open_windows: u64,
        #[serde(flatten)]
        counters: Counters,
    },
    ConfigureOk {
        /// False if the options were in force already.
        #[serde(skip)]
        is_new_stream: bool,
    },
    InitOk,
    EchoOk {
        echo: Raw<'a>,
    },
    Error(Failure),
}

#[derive(Debug, Serialize)]
pub struct Judged<'a> {
    pub event_id: Option<Raw<'a>>,
    pub handled: &'static str,
    /// Left out if the request had its own, and `null` for −∞.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermark: Option<Option<TimeText>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window_start: Option<TimeText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window_end: Option<TimeText>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<Json>,
}

/// Something that has been written already: a row, or the body of a reply.
pub type Json = Box<RawValue>;

impl Reply<'_> {
    /// The body as it is sent, and as it is kept for retries.
    pub fn to_body(&self, in_reply_to: Option<Raw>) -> Json {
        #[derive(Serialize)]
        struct Members<'a> {
            r#type: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            in_reply_to: Option<Raw<'a>>,
            #[serde(flatten)]
            reply: &'a Reply<'a>,
        }
        let r#type = match self {
            Reply::Watermark { .. } => "watermark",
            Reply::OnTimeEvent(_) => "on_time_event",
            Reply::LateEvent(_) => "late_event",
            Reply::FlushOk { .. } => "flush_ok",
            Reply::StatusOk { .. } => "status_ok",
            Reply::ConfigureOk { .. } => "configure_ok",
            Reply::InitOk => "init_ok",
            Reply::EchoOk { .. } => "echo_ok",
            Reply::Error(_) => "error",
        };
        let members = Members {
            r#type,
            in_reply_to,
            reply: self,
        };
        to_raw_value(&members).expect("a reply is made of valid JSON")
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    code: u16,
    text: String,
}

/// Maelstrom's error codes.
#[derive(Clone, Copy, Debug)]
pub enum Code {
    NotSupported = 10,
    TemporarilyUnavailable = 11,
    MalformedRequest = 12,
    Crash = 13,
    PreconditionFailed = 22,
    /// Codes from 1000 on are our own. This one says that a request has been carried out.
    ReplyForgotten = 1000,
}

impl Code {
    pub fn because(self, text: impl Display) -> Failure {
        Failure {
            code: self as u16,
            text: format!("{text:#}"),
        }
    }
}

impl Failure {
    pub fn bad_member(name: &str, problem: impl Display) -> Self {
        Code::MalformedRequest.because(format_args!("`{name}` {problem}"))
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::OutOfRange => {
                Failure::bad_member("event_time", format_args!("is unusable: {refusal}"))
            }
            Refusal::Full { .. } => Code::TemporarilyUnavailable.because(refusal),
        }
    }
}
