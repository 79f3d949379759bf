//! How far a text has been read, with all that is needed to go on from there.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::dialect::Dialect;
use super::join::Unfinished;
use super::options::Format;
use super::sample::SAMPLE_LINES;
use super::strays::Tally;
use crate::io::frame::{Array, Place};
use crate::time::Timeline;

#[derive(Clone, Serialize, Deserialize)]
pub struct Position {
    pub place: Place,
    #[serde(rename = "layout")]
    pub dialect: Option<Dialect>,
    /// The format was told from only a few lines. Until it has held through this line, it is told
    /// again from the next ones.
    #[serde(default)]
    pub provisional_until: u64,
    #[serde(default)]
    pub timeline: Timeline,
    /// Where the text's first event is. Titles and a header may be the same in many texts, but
    /// another text with this event is the same text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_event: Option<Range<u64>>,
    #[serde(default)]
    pub tally: Tally,
    /// The lines before `place` that wait for the rest of their event.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfinished: Vec<Unfinished>,
}

impl Default for Position {
    fn default() -> Self {
        Self {
            place: Place::start(Array::Possible),
            dialect: None,
            provisional_until: 0,
            timeline: Timeline::default(),
            first_event: None,
            tally: Tally::default(),
            unfinished: Vec::new(),
        }
    }
}

impl Position {
    /// The dialect, if it is that of a table. The next file of the same log may have no header.
    pub fn table(&self) -> Option<Dialect> {
        self.dialect.clone().filter(|it| it.header.is_some())
    }

    /// The start of a text that goes on from this one.
    pub fn for_a_new_text(self) -> Self {
        let place = Self::default().place;
        Self {
            place,
            first_event: None,
            ..self
        }
    }

    /// Whether so few events have been read that more may settle what they have left open.
    pub(super) fn is_within_sample(&self) -> bool {
        self.tally.events < SAMPLE_LINES as u64
    }

    /// The dialect, if the format and the header need no sample.
    pub(super) fn known_format(&self) -> Option<&Dialect> {
        self.dialect
            .as_ref()
            .filter(|dialect| match dialect.format {
                // A new text may bring a new header.
                Format::Csv => self.place.line > 1,
                Format::Json => dialect.time.is_some(),
                Format::W3c => true,
                _ => dialect.time.is_some() && self.place.line > self.provisional_until,
            })
    }
}
