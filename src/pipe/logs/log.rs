//! What a state remembers of one input.

use std::io;

use highwater::WatermarkGenerator;
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use crate::decode::layout::Layout;
use crate::diagnostics::console::Console;
use crate::io::frame::Place;
use crate::pipe::input::feed::Opened;
use crate::pipe::input::log_file::{LogFile, Seal};
use crate::pipe::input::mark::Mark;
use crate::pipe::input::rotation::modified;
use crate::pipe::input::source::{Progress, Source};
use crate::text::counted;
use crate::time::Timeline;

/// What is known about an input.
#[derive(Clone, Serialize, Deserialize)]
pub struct Log {
    pub name: String,
    /// `None` for a pipe, which is known by its name.
    pub fingerprint: Option<Fingerprint>,
    /// The seal of the packed file that this log was last found in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seal: Option<Seal>,
    pub place: Place,
    /// Its length in the last run that was completed.
    pub completed_len: u64,
    #[serde(default)]
    pub layout: Option<Layout>,
    /// Version 1 knew only JSON, and had this in place of `layout`.
    #[serde(default, skip_serializing)]
    pub time_field: Option<String>,
    #[serde(default)]
    pub timeline: Timeline,
    pub generator: WatermarkGenerator,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipe_head: Option<Mark>,
    /// When its file was last written to, in nanoseconds since 1970.
    #[serde(default)]
    pub modified: i64,
    /// It has been followed to its end, and a newer file has taken over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_finished: bool,
}

impl Log {
    /// The log of an input, which continues the `known` one if there is any.
    pub fn of(opened: &Opened, known: Option<Log>, generator: &WatermarkGenerator) -> Self {
        let (
            file,
            Progress {
                place, timeline, ..
            },
        ) = (opened.file.as_ref(), Progress::default());
        let mut log = known.unwrap_or_else(|| Self {
            name: String::new(),
            fingerprint: None,
            seal: None,
            place,
            completed_len: 0,
            layout: None,
            time_field: None,
            timeline,
            generator: generator.clone(),
            pipe_head: None,
            modified: 0,
            is_finished: false,
        });
        (log.name, log.layout) = (opened.name.clone(), log.layout());
        log.fingerprint = file.map(|file| Fingerprint::of(file, log.fingerprint.take()));
        log.seal = file.and_then(|file| file.seal);
        log.modified = modified(&opened.metadata);
        log
    }

    pub fn progress(&self) -> Progress {
        Progress {
            place: self.place,
            layout: self.layout(),
            timeline: self.timeline,
            pipe_head: self.pipe_head,
        }
    }

    /// Records how far `source` has read. `is_at_end` says that it has read all that the input had.
    pub fn update(
        &mut self,
        source: &Source,
        generator: &WatermarkGenerator,
        is_at_end: bool,
    ) -> io::Result<()> {
        (self.generator, self.timeline) = (generator.clone(), source.timeline);
        self.layout = source.layout().cloned();
        self.pipe_head = source.pipe_head().or(self.pipe_head);
        let (Some(file), Some(fingerprint)) = (source.feed.file(), &mut self.fingerprint) else {
            return Ok(());
        };
        if self.place != source.place() {
            self.place = source.place();
            fingerprint.extend(file, self.place.offset)?;
        }
        if is_at_end && !source.was_cut() {
            self.completed_len = file.len;
        }
        Ok(())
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
        let is_finished =
            (self.is_finished || is_rotated || self.seal.is_some_and(|seal| seal.is_compressed))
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
