//! Finds the inputs of earlier runs among those of this one, by their bytes and not their names.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use highwater::WatermarkGenerator;
use serde::{Deserialize, Serialize};

use super::Resume;
use super::marks::{Head, Mark, SAMPLE_LEN};
use crate::io::console::Console;
use crate::io::framer::{Array, Place};
use crate::pipe::input::feed::Opened;
use crate::stream::plan::Plan;

const ABSENT_REMEMBERED: usize = 256;

/// What is known about an input.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Log {
    name: String,
    /// `None` for a pipe, which is known by its name.
    pub head: Option<Head>,
    pub place: Place,
    /// At the place's offset. `None` if the file was cut while it was being read.
    pub mark: Option<Mark>,
    /// Its length in the last run that was completed.
    pub completed_len: u64,
    pub time_field: Option<String>,
    pub generator: WatermarkGenerator,
}

/// Where this run takes up an input.
pub struct Start {
    pub opened: Opened,
    pub place: Place,
    pub time_field: Option<String>,
    pub generator: WatermarkGenerator,
    /// It has not grown while another has, so it does not hold the watermark back.
    pub is_dormant: bool,
}

impl Start {
    pub fn fresh(opened: Opened, plan: &Plan) -> Self {
        let place = Place::start(Array::Possible);
        Self {
            opened,
            place,
            time_field: None,
            generator: plan.generator(),
            is_dormant: false,
        }
    }
}

/// An input of this run.
struct Candidate {
    opened: Opened,
    head: Option<Head>,
    known: Option<Log>,
}

impl Candidate {
    fn file(&self) -> Option<(&File, &Head, u64)> {
        Some((
            self.opened.file.as_deref()?,
            self.head.as_ref()?,
            self.opened.metadata.len(),
        ))
    }

    /// Whether it has the bytes that have been read of `log`.
    fn continues(&self, log: &Log) -> io::Result<bool> {
        let (Some((file, head, len)), Some(old)) = (self.file(), &log.head) else {
            return Ok(self.head.is_none() && log.head.is_none() && self.opened.name == log.name);
        };
        // If nothing has been read, no harm can come of a mistake.
        let read = if log.place.offset == 0 {
            old.0.len() as u64
        } else {
            log.place.offset
        };
        let has_mark = |mark: Mark| Ok(Mark::of(file, mark.offset)? == mark);
        let fits = read > 0 && len >= read && head.agrees(old, read);
        if fits {
            log.mark.map_or(Ok(true), has_mark)
        } else {
            Ok(false)
        }
    }

    /// Whether it is the same, as far as it goes, as a file that is no shorter.
    fn is_copy_of(&self, other: &Candidate) -> io::Result<bool> {
        let (Some((file, head, len)), Some((other, other_head, other_len))) =
            (self.file(), other.file())
        else {
            return Ok(false);
        };
        Ok(len <= other_len
            && head.agrees(other_head, len)
            && Mark::of(file, len)? == Mark::of(other, len)?)
    }

    /// The name of a known input that this new one cannot be told from yet, and that one's length.
    fn double(&self, all: &[Candidate], absent: &[Log]) -> io::Result<Option<(String, u64)>> {
        let Some((_, head, len @ 1..)) = self.file().filter(|_| self.known.is_none()) else {
            return Ok(None);
        };
        for other in all.iter().filter(|other| other.known.is_some()) {
            if self.is_copy_of(other)? {
                return Ok(Some((
                    other.opened.name.clone(),
                    other.opened.metadata.len(),
                )));
            }
        }
        let starts_alike =
            |log: &&Log| len < log.place.offset && log.head.iter().any(|old| head.agrees(old, len));
        Ok(absent
            .iter()
            .find(starts_alike)
            .map(|log| (format!("the former {}", log.name), log.place.offset)))
    }
}

impl Resume {
    pub fn recognise(
        &mut self,
        opened: Vec<Opened>,
        plan: &Plan,
        flush: bool,
        console: &Console,
    ) -> Result<Vec<Start>> {
        let last_run = self.files.inputs.len();
        let mut logs: Vec<_> = self
            .files
            .inputs
            .drain(..)
            .chain(self.files.absent.drain(..))
            .map(Some)
            .collect();
        let candidates = claim(opened, &mut logs).context("cannot read an input")?;

        let is_worth_keeping = |log: &Log| log.head.is_some() && log.place.offset > 0;
        for log in logs[..last_run]
            .iter()
            .flatten()
            .filter(|log| is_worth_keeping(log))
        {
            console.warn(format_args!(
                "the file that was {} has vanished, and anything added to it since the last run \
                 is not read; name the rotated files too",
                log.name
            ));
        }
        if !self.files.complete
            && candidates
                .iter()
                .any(|input| input.head.is_none() && input.known.is_some())
        {
            console.warn("the last run was cut off, and a pipe cannot be rewound: what it read after its last save is not counted");
        }
        self.files.absent = logs
            .into_iter()
            .flatten()
            .filter(is_worth_keeping)
            .take(ABSENT_REMEMBERED)
            .collect();

        let mut waits = Vec::new();
        for input in &candidates {
            let len = input.opened.metadata.len();
            // There is no next time after a flush, and a few lines are more likely new than a copy.
            let double = input.double(&candidates, &self.files.absent)?;
            let double =
                double.filter(|(_, other_len)| !(flush && len < SAMPLE_LEN.min(*other_len)));
            waits.push(
                double
                    .inspect(|(other, _)| {
                        let name = &input.opened.name;
                        console.warn(format_args!(
                            "{name} is so far the same as {other}, and is not read until it differs"
                        ));
                    })
                    .is_some(),
            );
        }
        let inputs = candidates
            .into_iter()
            .zip(waits)
            .filter(|(_, waits)| !waits);
        Ok(self.starts(inputs.map(|(input, _)| input).collect(), plan, flush))
    }

    fn starts(&mut self, inputs: Vec<Candidate>, plan: &Plan, flush: bool) -> Vec<Start> {
        let completed_len =
            |input: &Candidate| input.known.as_ref().map_or(0, |log| log.completed_len);
        let has_grown = |input: &Candidate| {
            input
                .file()
                .is_none_or(|(.., len)| len != completed_len(input))
        };
        let any_has_grown = inputs.iter().any(has_grown);
        let start = |input: Candidate| {
            let (is_dormant, completed_len) = (
                !flush && any_has_grown && !has_grown(&input),
                completed_len(&input),
            );
            let mut start = Start {
                is_dormant,
                ..Start::fresh(input.opened, plan)
            };
            let mut mark = None;
            if let Some(log) = input.known {
                (start.time_field, start.generator, mark) =
                    (log.time_field, log.generator, log.mark);
                start.place = if input.head.is_some() {
                    log.place
                } else {
                    start.place
                };
            }
            self.files.inputs.push(Log {
                name: start.opened.name.clone(),
                head: input.head,
                place: start.place,
                mark,
                completed_len,
                time_field: start.time_field.clone(),
                generator: start.generator.clone(),
            });
            start
        };
        inputs.into_iter().map(start).collect()
    }
}

/// Gives each input the log that it continues. The longest file chooses first, since a copy is
/// never longer than its original.
fn claim(opened: Vec<Opened>, logs: &mut [Option<Log>]) -> io::Result<Vec<Candidate>> {
    let mut seen = HashSet::new();
    let mut candidates = Vec::new();
    for opened in opened
        .into_iter()
        .filter(|input| seen.insert((input.metadata.dev(), input.metadata.ino())))
    {
        let head = opened
            .file
            .as_ref()
            .map(|file| Head::of(file, opened.metadata.len()))
            .transpose()?;
        candidates.push(Candidate {
            opened,
            head,
            known: None,
        });
    }

    let mut by_length: Vec<_> = candidates.iter_mut().collect();
    by_length.sort_by_key(|input| Reverse(input.opened.metadata.len()));
    for input in by_length {
        let mut best = None;
        for (index, log) in logs.iter().enumerate() {
            if let Some(log) = log
                && input.continues(log)?
            {
                best = best.max(Some((
                    log.place.offset,
                    log.name == input.opened.name,
                    Reverse(index),
                )));
            }
        }
        input.known = best.and_then(|(.., Reverse(index))| logs[index].take());
    }
    Ok(candidates)
}
