//! Checks the members of requests, and words what is wrong with them.

use std::collections::BTreeSet;

use super::protocol::{Body, Code, Failure, Request};
use crate::json::{Decimal, Raw};
use crate::text::excerpt;
use crate::time::Duration;

pub fn unknown(kind: Option<Raw>) -> Failure {
    match kind {
        Some(kind) => Code::NotSupported.because(format_args!(
            "unknown type {}; there are init, echo, watermark, process, configure, flush and status",
            excerpt(kind.bytes)
        )),
        None => Failure::bad_member("type", "is missing, or not a string; plain events are for `highwater window`"),
    }
}

pub fn required<'a>(name: &str, member: Option<Raw<'a>>) -> Result<Raw<'a>, Failure> {
    member.ok_or_else(|| Failure::bad_member(name, "is missing"))
}

pub fn bad_time(name: &str, value: Raw, why: impl std::fmt::Display) -> Failure {
    Failure::bad_member(name, format_args!("{} {why}", excerpt(value.bytes)))
}

pub fn milliseconds(value: Raw) -> Result<Duration, Failure> {
    let micros = Decimal::parse(&value.unquoted()).and_then(|number| number.floor_scaled(3));
    let length = micros
        .map(Duration)
        .filter(|length| (Duration(0)..=Duration::MAX).contains(length));
    let problem = "must be a number of milliseconds, from 0 to 10,000 years";
    length.ok_or_else(|| Failure::bad_member("allowed_lateness_ms", problem))
}

/// Turns the flags in a message into the names that `configure` has for them.
pub fn as_members(message: &str) -> String {
    let word = |word: &str| match word.strip_prefix("--") {
        Some(flag) => flag.replace('-', "_"),
        None => word.into(),
    };
    // Further lines quote a condition.
    let (first, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
    first.split(' ').map(word).collect::<Vec<_>>().join(" ") + rest
}

/// The misspelled names that there has been a warning about.
#[derive(Default)]
pub struct Typos(BTreeSet<String>);

impl Typos {
    const MOST: usize = 100;

    /// A warning for each unknown member that is nearly a known one which the request lacks.
    pub fn check(&mut self, body: &Body) -> Vec<String> {
        let known: &[&str] = match body.request {
            Request::Watermark(_) => &["msg_id", "max_timestamp", "allowed_lateness_ms"],
            Request::Process(_) => &["msg_id", "event", "event_time", "watermark"],
            Request::Init(_) => &["msg_id", "node_id"],
            Request::Echo(_) => &["msg_id", "echo"],
            Request::Flush | Request::Status => &["msg_id"],
            Request::Unknown(None) => &["type"],
            Request::Configure(_) | Request::Unknown(_) | Request::Missing => &[],
        };
        let mut warnings = Vec::new();
        for name in body.members.0.keys() {
            let is_meant = |it: &&&str| body.members.get(it).is_none() && is_nearly(name, it);
            if !(name == "type" || known.contains(&&**name))
                && let Some(meant) = known.iter().find(is_meant)
                && self.0.len() < Self::MOST
                && self.0.insert(name.to_string())
            {
                warnings.push(format!(
                    "the member `{name}` is unknown, and is ignored; did you mean `{meant}`?"
                ));
            }
        }
        warnings
    }
}

/// Case and underscores aside, a long name may be two letters off, and a short one only one.
fn is_nearly(name: &str, known: &str) -> bool {
    let bare = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let most = if known.len() > 6 { 2 } else { 1 };
    name.len() < 2 * known.len() && strsim::osa_distance(&bare(name), &bare(known)) <= most
}
