//! The messages that the node takes and gives. Values that it only passes on, or whose meaning
//! depends on its options, are [`Raw`]: valid JSON, as it was spelled.

use std::fmt::Display;

use serde::{Serialize, Serializer};

use crate::json::{self, Embedded, Raw};
use crate::stream::Counters;
use crate::time::TimeText;

/// A body that came without an envelope has neither address.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Envelope<'a, Body> {
    pub src: Option<Raw<'a>>,
    pub dest: Option<Raw<'a>>,
    pub body: Body,
}

/// A member is `None` if it is missing or `null`.
#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    Watermark {
        max_timestamp: Option<Raw<'a>>,
        allowed_lateness_ms: Option<Raw<'a>>,
    },
    Process(Process<'a>),
    Flush,
    Status,
    /// The members of the body are the options.
    Configure {
        body: Raw<'a>,
    },
    Init {
        node_id: Option<Raw<'a>>,
    },
    /// This is the only request in which `null` is a value and not a missing member.
    Echo {
        echo: Option<Raw<'a>>,
    },
    /// None of the above.
    Unknown {
        kind: Option<Raw<'a>>,
        has_body: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Process<'a> {
    pub event: Option<Raw<'a>>,
    pub event_id: Option<Raw<'a>>,
    pub event_time: Option<Raw<'a>>,
    pub watermark: Option<Raw<'a>>,
    /// This is ignored. It is read only to tell the caller so.
    pub allowed_lateness_ms: Option<Raw<'a>>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Reply<'a> {
    Watermark {
        watermark: Option<TimeText>,
        #[serde(skip_serializing_if = "Option::is_none")]
        rows: Option<Rows>,
    },
    OnTimeEvent(Judged<'a>),
    LateEvent(Judged<'a>),
    FlushOk {
        #[serde(skip_serializing_if = "Option::is_none")]
        rows: Option<Rows>,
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

/// An array of rows, as `--format jsonl` writes them.
pub type Rows = Embedded;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Rows>,
}

/// A time needs no escapes, so it is embedded like other values that are JSON already.
impl Serialize for TimeText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (text, mut quoted) = (self.as_bytes(), [b'"'; size_of::<TimeText>()]);
        quoted[1..=text.len()].copy_from_slice(text);
        serializer.serialize_bytes(&quoted[..text.len() + 2])
    }
}

/// A reply as it is sent, and as it is kept for retries.
pub type Body = Embedded;

impl Reply<'_> {
    pub fn to_body(&self, in_reply_to: Option<Raw>) -> Body {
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
        let mut body = Vec::with_capacity(256);
        json::write_embedding(
            &mut body,
            &Members {
                r#type,
                in_reply_to,
                reply: self,
            },
        );
        Embedded(body)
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
