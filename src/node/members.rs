//! Checks the members of requests, and words the errors.

use super::protocol::{Code, Failure};
use crate::json::{Decimal, Raw};
use crate::stream::Refusal;
use crate::text::excerpt;
use crate::time::Duration;

pub fn unknown(kind: Option<Raw>, has_body: bool) -> Failure {
    match kind {
        _ if !has_body => Failure::bad_member("body", "is missing, or not an object"),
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
