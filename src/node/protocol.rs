//! The messages that the node takes and gives.

use std::fmt::Display;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::json::{Decimal, Raw};
use crate::plan::settings::Settings;
use crate::stream::Counters;
use crate::time::{Duration, TimeText};

/// A value as it was spelled. The node passes it on, or reads it as its options say.
pub type Json = Box<RawValue>;

#[derive(Debug, Deserialize, Serialize)]
pub struct Envelope<B> {
    pub src: Option<Json>,
    pub dest: Option<Json>,
    pub body: B,
}

#[derive(Debug)]
pub struct Body {
    pub msg_id: Option<Json>,
    pub request: Request,
    /// The body as it was sent.
    pub text: Json,
    /// Whether it came without an envelope. Its reply then has none.
    pub is_bare: bool,
}

#[derive(Debug)]
pub enum Request {
    Watermark(Watermark),
    Process(Process),
    Flush,
    Status,
    /// The members of its body are the options.
    Configure(Settings),
    Init(Init),
    Echo(Echo),
    /// It has this `type`, and cannot be read.
    Malformed(String, Failure),
}

#[derive(Debug, Deserialize)]
pub struct Watermark {
    pub max_timestamp: Json,
    pub allowed_lateness_ms: Option<Millis>,
}

#[derive(Debug, Deserialize)]
pub struct Process {
    pub event: Json,
    pub event_time: Json,
    pub watermark: Option<Json>,
}

#[derive(Debug, Deserialize)]
pub struct Init {
    pub node_id: Json,
}

#[derive(Debug, Deserialize)]
pub struct Echo {
    pub echo: Json,
}

/// Deserializes an envelope, or a body by itself. `None` for a message that is itself an answer,
/// since answering it could set two nodes talking for ever.
pub fn parse(text: &RawValue) -> Option<Envelope<Body>> {
    /// The members that any body may have.
    #[derive(Default, Deserialize)]
    struct Header {
        r#type: Option<serde_json::Value>,
        msg_id: Option<Json>,
        in_reply_to: Option<IgnoredAny>,
    }

    let envelope = open_envelope(text);
    let is_bare = envelope.is_none();
    let (src, dest, text) = match envelope {
        Some(Envelope { src, dest, body }) => (src, dest, body.unwrap_or_default()),
        None => (None, None, text.to_owned()),
    };
    let (header, failure) = match read::<Header>(&text) {
        Ok(header) => (header, None),
        Err(failure) => (Header::default(), Some(failure)),
    };
    let kind = header.r#type.as_ref().and_then(|kind| kind.as_str());
    if header.in_reply_to.is_some() || kind.is_some_and(|it| it == "error" || it.ends_with("_ok")) {
        return None;
    }
    let request = failure.map_or_else(|| read_request(kind, &text), Err);
    let body = Body {
        msg_id: header.msg_id,
        request: request.unwrap_or_else(|why| Request::Malformed(kind.unwrap_or("").into(), why)),
        text,
        is_bare,
    };
    Some(Envelope { src, dest, body })
}

/// `None` if the message is a body by itself.
pub fn open_envelope(text: &RawValue) -> Option<Envelope<Option<Json>>> {
    let envelope: Envelope<Option<Json>> = read(text).ok()?;
    let is_addressed = envelope.src.is_some() || envelope.dest.is_some();
    let has_both = is_addressed && envelope.body.is_some();
    let lacks_type = || Raw::of(text).member("type").is_none();
    (has_both || (is_addressed || envelope.body.is_some()) && lacks_type()).then_some(envelope)
}

fn read_request(kind: Option<&str>, body: &RawValue) -> Result<Request, Failure> {
    match kind {
        Some("watermark") => read(body).map(Request::Watermark),
        Some("process") => read(body).map(Request::Process),
        Some("flush") => Ok(Request::Flush),
        Some("status") => Ok(Request::Status),
        Some("configure") => read(body).map(Request::Configure),
        Some("init") => read(body).map(Request::Init),
        Some("echo") => read(body).map(Request::Echo),
        Some(other) => Err(Code::NotSupported.because(format_args!(
            "unknown type \"{}\"; there are init, echo, watermark, process, configure, flush and status",
            crate::text::excerpt(other.as_bytes())
        ))),
        None => Err(Failure::bad_member(
            "type",
            "is missing, or not a string; plain events are for `highwater window`",
        )),
    }
}

fn read<T: DeserializeOwned>(body: &RawValue) -> Result<T, Failure> {
    if !Raw::of(body).is_object() {
        return Err(Failure::bad_member("body", "is missing, or not an object"));
    }
    serde_json::from_str(body.get()).map_err(|error| Code::MalformedRequest.because(error))
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Json")]
pub struct Millis(pub Duration);

impl TryFrom<Json> for Millis {
    type Error = &'static str;

    fn try_from(value: Json) -> Result<Self, Self::Error> {
        let micros = Decimal::parse(&Raw::of(&value).unquoted()).and_then(|it| it.floor_scaled(3));
        match micros.map(Duration) {
            Some(length) if (Duration(0)..=Duration::MAX).contains(&length) => Ok(Self(length)),
            _ => Err(
                "`allowed_lateness_ms` must be a number of milliseconds, from 0 to 10,000 years",
            ),
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Reply {
    Watermark {
        watermark: Option<TimeText>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        rows: Vec<Json>,
    },
    OnTimeEvent(Judged),
    /// The event was behind the watermark. A window may have taken it all the same.
    LateEvent(Judged),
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
        echo: Json,
    },
    Error(Failure),
}

#[derive(Debug, Serialize)]
pub struct Judged {
    pub event_id: Option<Json>,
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

impl Reply {
    /// The body of this reply to the request `msg_id`.
    pub fn to(&self, msg_id: Option<&RawValue>) -> Json {
        // Harnesses compare bodies as text, so `type` is first and `in_reply_to` second.
        #[derive(Serialize)]
        struct Members<'a> {
            r#type: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            in_reply_to: Option<&'a RawValue>,
            #[serde(flatten)]
            reply: &'a Reply,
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
            in_reply_to: msg_id,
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
