//! Warns of members that a request has in vain.

use std::collections::BTreeSet;

use super::protocol::{Body, Request};
use crate::json::{self, Raw};

const LATENESS: &str = "allowed_lateness_ms";

/// The names that there has been a warning about.
#[derive(Default)]
pub struct Typos(BTreeSet<String>);

impl Typos {
    const MOST: usize = 100;

    /// A warning for each unknown member that is nearly a known one which the request lacks.
    pub fn check(&mut self, body: &Body) -> Vec<String> {
        let kind = match &body.request {
            Request::Watermark(_) => "watermark",
            Request::Process(_) => "process",
            Request::Configure(_) => return Vec::new(),
            Request::Malformed(kind, _) => kind,
            _ => "other",
        };
        let known: &[&str] = match kind {
            "watermark" => &["type", "msg_id", "max_timestamp", LATENESS],
            "process" => &["type", "msg_id", "event", "event_time", "watermark"],
            _ => &["type", "msg_id", "node_id", "echo"],
        };
        let (text, mut warnings) = (Raw::of(&body.text), Vec::new());
        for (name, _) in json::members(text).filter(|(name, _)| !known.contains(&&**name)) {
            let is_meant = |it: &&&str| is_nearly(&name, it) && text.member(it).is_none();
            let warning = match known.iter().find(is_meant) {
                Some(meant) => format!(
                    "the member `{name}` is unknown, and is ignored; did you mean `{meant}`?"
                ),
                None if kind == "process" && name == LATENESS => format!(
                    "`{LATENESS}` is ignored in a process request; send it in a watermark request, or give --max-delay"
                ),
                None => continue,
            };
            if self.0.len() < Self::MOST && self.0.insert(name.into()) {
                warnings.push(warning);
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
