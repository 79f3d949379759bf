//! What a state remembers of one input.

use std::io;

use highwater::WatermarkGenerator;
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use crate::decode::layout::Layout;
use crate::diagnostics::console::Console;
use crate::io::frame::Place;
use crate::pipe::input::log_file::{LogFile, Seal};
use crate::pipe::input::mark::Mark;
use crate::pipe::input::start::Start;
use crate::text::counted;
use crate::time::Timeline;

/// What is known about an input.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Log {
    pub name: String,
    /// `None` for a pipe, which is known by its name.
    pub fingerprint: Option<Fingerprint>,
    /// Of the packed file that it was last found in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seal: Option<Seal>,
    pub place: Place,
    /// Its length in the last run that was completed.
    pub completed_len: u64,
    #[serde(default)]
    pub layout: Option<Layout>,
    /// Version 1 knew only JSON, and had this in place of `layout`.
    #[serde(default, skip_serializing)]
    time_field: Option<String>,
    #[serde(default)]
    pub timeline: Timeline,
    pub generator: WatermarkGenerator,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipe_head: Option<Mark>,
}

impl Log {
    /// Of an input that is taken up, with the samples that `earlier` runs have taken of it.
    pub fn of(start: &Start, earlier: Option<Fingerprint>, completed_len: u64) -> Self {
        let file = start.opened.file.as_ref();
        Self {
            name: start.opened.name.clone(),
            fingerprint: file.map(|file| Fingerprint::of(file, earlier)),
            seal: file.and_then(|file| file.seal),
            place: start.progress.place,
            completed_len,
            layout: start.progress.layout.clone(),
            time_field: None,
            timeline: start.progress.timeline,
            generator: start.generator.clone(),
            pipe_head: start.progress.pipe_head,
        }
    }

    pub fn layout(&self) -> Option<Layout> {
        let is_old = self.time_field.is_some() || self.place.offset > 0;
        self.layout
            .clone()
            .or_else(|| is_old.then(|| Layout::json(self.time_field.clone())))
    }

    /// How much of it a file must have to be the same: what has been read, or else its head.
    pub fn known_len(&self) -> u64 {
        match &self.fingerprint {
            Some(fingerprint) if self.place.offset == 0 => fingerprint.head_len(),
            _ => self.place.offset,
        }
    }

    /// Whether it is a file that is the same as `file` in the samples from the first `len` bytes.
    pub fn fits(&self, file: &LogFile, len: u64) -> io::Result<bool> {
        self.fingerprint
            .as_ref()
            .map_or(Ok(false), |samples| samples.fits(file, len))
    }

    /// Says nothing if all of it was read and it was not going to grow.
    pub fn warn_of_vanishing(&self, is_rotated: bool, console: &Console) {
        let len = self.seal.map_or(self.completed_len, |seal| seal.text_len);
        let is_finished = (is_rotated || self.seal.is_some_and(|seal| seal.is_compressed))
            && self.place.offset == len;
        let unread = match len.saturating_sub(self.place.offset) {
            0 if self.place.offset == 0 || is_finished => return,
            0 => String::new(),
            left if len == self.completed_len => {
                format!("its unfinished last line of {} and ", counted(left, "byte"))
            }
            left => format!("its last {} and ", counted(left, "byte")),
        };
        console.warn(format_args!(
            "the file that was {} has vanished, with {unread}anything added to it since the last \
             run; name the rotated files too",
            self.name
        ));
    }
}
