//! Counts the junk that would have been events with other options. An input that has more of those
//! than events is not being read as it was meant.

use serde::{Deserialize, Serialize};

use super::Rejection;
use super::detect::{begins_an_event, starts_with_a_pair};
use super::dialect::Dialect;
use super::formats::Splitter;
use super::options::{Context, Format};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub events: u64,
    /// Records without a time.
    timeless: u64,
    /// Lines that are events of another format.
    foreign: u64,
}

pub enum Strays {
    Timeless,
    Foreign,
}

impl Tally {
    /// What most of the input has been, unless that is events.
    pub fn mostly(self) -> Option<Strays> {
        let kind = if self.foreign > self.timeless {
            Strays::Foreign
        } else {
            Strays::Timeless
        };
        // A row of units and a footer say nothing, even beside a single event.
        let allowed = if self.events == 0 {
            0
        } else {
            self.events.max(2)
        };
        (self.timeless.max(self.foreign) > allowed).then_some(kind)
    }
}

/// Tells whether a line is an event of another format than its input's.
pub struct OtherFormats {
    own: Format,
    splitters: Vec<Splitter>,
}

impl OtherFormats {
    pub fn new(own: Format, context: Context) -> Self {
        let others = [Format::Access, Format::Text]
            .into_iter()
            .filter(|it| *it != own);
        // A table's row may begin with a date, as a line of text does.
        let others = others.filter(|it| (own, *it) != (Format::Csv, Format::Text));
        let splitters = others.filter_map(|it| Splitter::new(&Dialect::new(it), context));
        Self {
            own,
            splitters: splitters.collect(),
        }
    }

    pub fn count(&mut self, tally: &mut Tally, line: &[u8], why: &Rejection, context: Context) {
        let is_timeless = matches!(why, Rejection::NoTime(_) | Rejection::NotATime(_));
        if !is_timeless && !matches!(why, Rejection::Malformed(_) | Rejection::NotJson(_)) {
            return;
        }
        let has_time_key = || {
            [&b"time="[..], b"ts="]
                .iter()
                .any(|key| memchr::memmem::find(line, key).is_some())
        };
        let is_foreign = (self.own != Format::Json && begins_an_event(line, context))
            || (self.own != Format::Logfmt && starts_with_a_pair(line) && has_time_key())
            || self.splitters.iter_mut().any(|it| it.recognises(line));
        // Any words are a record of logfmt, but a stack trace is not meant as one.
        let is_record = self.own != Format::Logfmt || starts_with_a_pair(line);
        tally.foreign = tally.foreign.saturating_add(is_foreign.into());
        tally.timeless = tally
            .timeless
            .saturating_add((!is_foreign && is_timeless && is_record).into());
    }
}
