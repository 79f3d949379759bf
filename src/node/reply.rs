//! Reply bodies, error codes and envelopes.

use std::fmt::Display;

use super::request::{Member, Request};
use crate::io::output::Output;
use crate::json::{self, Raw};

/// An error reply, with one of Maelstrom's codes.
#[derive(Debug)]
pub struct Failure {
    code: u8,
    text: String,
}

impl Failure {
    pub fn unknown_type(text: impl Display) -> Self {
        Self {
            code: 10,
            text: text.to_string(),
        }
    }

    pub fn unavailable(text: impl Display) -> Self {
        Self {
            code: 11,
            text: text.to_string(),
        }
    }

    pub fn malformed(text: impl Display) -> Self {
        Self {
            code: 12,
            text: format!("{text:#}"),
        }
    }

    pub fn bad(member: Member, problem: impl Display) -> Self {
        Self::malformed(format_args!("`{}` {problem}", member.name()))
    }

    pub fn crash(error: &anyhow::Error) -> Self {
        Self {
            code: 13,
            text: format!("{error:#}"),
        }
    }

    pub fn precondition(text: impl Display) -> Self {
        Self {
            code: 22,
            text: text.to_string(),
        }
    }

    pub fn body(&self, request: &Request) -> Vec<u8> {
        let mut body = Vec::new();
        begin(&mut body, request, "error");
        body.extend(format!(",\"code\":{},\"text\":", self.code).bytes());
        json::write_string(&mut body, &self.text);
        body.push(b'}');
        body
    }
}

/// Writes a body up to its `in_reply_to`, and leaves it open.
#[inline]
pub fn begin(body: &mut Vec<u8>, request: &Request, kind: &str) {
    body.extend_from_slice(b"{\"type\":\"");
    body.extend_from_slice(kind.as_bytes());
    body.push(b'"');
    if let Some(id) = request.get(Member::MsgId) {
        member(body, "in_reply_to", id);
    }
}

/// Writes `,"NAME":`.
#[inline]
pub fn name(body: &mut Vec<u8>, name: &str) {
    body.extend_from_slice(b",\"");
    body.extend_from_slice(name.as_bytes());
    body.extend_from_slice(b"\":");
}

#[inline]
pub fn member(body: &mut Vec<u8>, label: &str, value: Raw) {
    name(body, label);
    json::write_compact(body, value);
}

/// Replies on their way out.
pub struct Replies {
    pub out: Output,
    pub bare: bool,
}

impl Replies {
    /// Adds the line that carries `body` back to where `request` came from.
    #[inline]
    pub fn push(&mut self, request: &Request, body: &[u8], node_id: Option<&str>) {
        let out = &mut self.out.buffer;
        match &request.envelope {
            Some(envelope) if !self.bare => {
                out.extend_from_slice(b"{\"src\":");
                json::write_compact(
                    out,
                    node_id.map_or(envelope.dest, |id| Raw::new(id.as_bytes())),
                );
                member(out, "dest", envelope.src);
                name(out, "body");
                out.extend_from_slice(body);
                out.push(b'}');
            }
            _ => json::write_spaced(out, Raw::new(body)),
        }
        out.push(b'\n');
    }
}
