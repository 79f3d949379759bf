//! Finds the inputs of earlier runs among those of this one, by their bytes and not their names.

use std::collections::HashSet;
use std::io::ErrorKind;

use anyhow::{Context, Result};

use super::files::Files;
use crate::diagnostics::console::Console;
use crate::pipe::input::feed::Opened;
use crate::pipe::input::rotation::{is_rotated, modified};
use crate::pipe::input::start::Start;
use crate::pipe::logs::claim::{Again, Candidate, claim, without_twins};
use crate::pipe::logs::log::Log;
use crate::pipe::logs::packed::TextLengths;
use crate::stream::Stream;
use crate::time::Timeline;

const ABSENT_REMEMBERED: usize = 256;

impl Files {
    /// Says where each input is taken up, and leaves out those that are not read in this run.
    pub fn recognise(
        &mut self,
        opened: Vec<Opened>,
        stream: &Stream,
        flush: bool,
        console: &Console,
    ) -> Result<Vec<Start>> {
        let opened = self.measure(opened, flush, console)?;
        let unreadable = "cannot read an input";
        let names: HashSet<_> = self.inputs.iter().map(|log| log.name.clone()).collect();
        let in_last_run = self.inputs.len();
        let logs = self.inputs.drain(..).chain(self.absent.drain(..));
        let mut logs: Vec<_> = logs.map(Some).collect();
        let timeline = Timeline::after(logs.iter().flatten().map(|log| log.timeline));
        let candidates = claim(opened, &mut logs).context(unreadable)?;

        let is_file = |log: &Log| log.fingerprint.is_some();
        for log in logs[..in_last_run]
            .iter()
            .flatten()
            .filter(|log| is_file(log))
        {
            log.warn_of_vanishing(is_rotated(&log.name, |name| names.contains(name)), console);
        }
        if self.cut_off
            && candidates
                .iter()
                .any(|input| input.opened.file.is_none() && input.known.is_some())
        {
            console.warn(
                "the last run was cut off, and a pipe cannot be rewound: what it read after its \
                 last save is not counted",
            );
        }
        self.absent.extend(
            logs.into_iter()
                .flatten()
                .filter(|log| is_file(log) && log.place.offset > 0)
                .take(ABSENT_REMEMBERED),
        );

        let again = if flush { Again::Never } else { Again::NextRun };
        let inputs = without_twins(candidates, &self.absent, again, console).context(unreadable)?;
        let any_may_rest = !flush && inputs.iter().any(Candidate::has_grown);
        Ok(inputs
            .into_iter()
            .map(|input| self.take_up(input, stream, timeline, any_may_rest, flush))
            .collect())
    }

    /// Leaves out the files that a follower is done with, and those that are still being compressed.
    fn measure(&self, opened: Vec<Opened>, flush: bool, console: &Console) -> Result<Vec<Opened>> {
        let lengths = TextLengths::of(self.inputs.iter().chain(&self.absent));
        let mut whole = Vec::new();
        for mut input in opened {
            if self
                .followed
                .is_done_with(input.path(), modified(&input.metadata))
            {
                continue;
            }
            match lengths.measure(&mut input) {
                // There is no next run after a flush.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof && !flush => {
                    console.warn(format_args!(
                        "{} waits for the next run: {error}, so it may still be being written",
                        input.name
                    ));
                }
                measured => {
                    measured.with_context(|| format!("cannot read {}", input.name))?;
                    whole.push(input);
                }
            }
        }
        Ok(whole)
    }

    /// `timeline` is for an input that has had no event yet.
    fn take_up(
        &mut self,
        input: Candidate,
        stream: &Stream,
        timeline: Timeline,
        may_rest: bool,
        flush: bool,
    ) -> Start {
        let is_dormant = may_rest && !input.has_grown();
        let mut opened = input.opened;
        let mut log = Log::of(&opened, input.known, &stream.new_generator());
        if !log.timeline.has_begun() {
            log.timeline = timeline;
        }
        if let Some(file) = &mut opened.file {
            // If a completed run left some bytes unread, they are an unfinished line, which only a
            // flush reads.
            file.is_spent =
                file.len == log.place.offset || (file.len == log.completed_len && !flush);
        }
        let start = Start {
            opened,
            progress: log.progress(),
            generator: log.generator.clone(),
            is_dormant,
        };
        self.inputs.push(log);
        start
    }
}
