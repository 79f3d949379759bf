//! Matches files with the logs that are known, and holds back those that may be copies.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io;

use super::fingerprint::Fingerprint;
use super::log::Log;
use crate::diagnostics::console::Console;
use crate::pipe::input::feed::Opened;
use crate::pipe::input::log_file::LogFile;

/// Gives each input the log that it continues. The longest file chooses first, since a copy is
/// never longer than its original.
pub fn claim(mut opened: Vec<Opened>, logs: &mut [Option<Log>]) -> io::Result<Vec<Candidate>> {
    let mut seen = HashSet::new();
    opened.retain(|input| seen.insert(input.identity()));
    let mut candidates: Vec<_> = opened
        .into_iter()
        .map(|opened| Candidate {
            opened,
            known: None,
        })
        .collect();

    let (by_head, mut matches) = (ByHead::new(&candidates), Vec::new());
    for (index, log) in logs.iter().enumerate() {
        let Some(log) = log else { continue };
        let head = log
            .fingerprint
            .as_ref()
            .map(|samples| samples.head(log.known_len()));
        if head.as_ref().is_some_and(Vec::is_empty) {
            continue;
        }
        for (input, candidate) in by_head.starting_with(&head.unwrap_or_default()) {
            if candidate.continues(log)? {
                let fit = (log.place.offset, log.name == candidate.opened.name);
                matches.push((Reverse(candidate.len()), input, Reverse(fit), index));
            }
        }
    }
    matches.sort();
    for (_, input, _, index) in matches {
        if candidates[input].known.is_none() {
            candidates[input].known = logs[index].take();
        }
    }
    Ok(candidates)
}

/// When a file that is held back would be looked at again.
#[derive(Clone, Copy, PartialEq)]
pub enum Again {
    InAMoment,
    NextRun,
    Never,
}

/// Leaves out the new files that cannot yet be told from another, or from one that is `absent`.
pub fn without_twins(
    candidates: Vec<Candidate>,
    absent: &[Log],
    again: Again,
    console: &Console,
) -> io::Result<Vec<Candidate>> {
    let by_head = ByHead::new(&candidates);
    let waits = candidates
        .iter()
        .map(|input| input.must_wait(&by_head, absent, again, console));
    let waits = waits.collect::<io::Result<Vec<_>>>()?;
    let inputs = candidates.into_iter().zip(waits);
    Ok(inputs
        .filter_map(|(input, waits)| (!waits).then_some(input))
        .collect())
}

/// An input, and the log that it continues.
pub struct Candidate {
    pub opened: Opened,
    pub known: Option<Log>,
}

impl Candidate {
    pub fn len(&self) -> u64 {
        self.opened.file.as_ref().map_or(0, |file| file.len)
    }

    /// A pipe has none.
    fn head(&self) -> &[u8] {
        self.opened.file.as_ref().map_or(&[], |file| &file.head)
    }

    /// Whether it has the bytes that have been read of `log`.
    pub fn continues(&self, log: &Log) -> io::Result<bool> {
        match (&self.opened.file, &log.fingerprint) {
            (Some(file), _) if file.seal.is_some() && file.seal == log.seal => Ok(true),
            (Some(file), Some(fingerprint)) => {
                let read = log.known_len();
                Ok(read > 0 && file.len >= read && fingerprint.fits(file, read)?)
            }
            (None, None) => Ok(self.opened.name == log.name),
            _ => Ok(false),
        }
    }

    fn completed_len(&self) -> u64 {
        self.known.as_ref().map_or(0, |log| log.completed_len)
    }

    pub fn has_grown(&self) -> bool {
        self.opened.file.is_none() || self.len() != self.completed_len()
    }

    /// Of two files that are so far the same, the one with the greater rank is read.
    fn rank(&self) -> impl Ord {
        (self.known.is_some(), self.len(), Reverse(&self.opened.name))
    }

    /// Whether a new file has to wait, because it cannot be told from another yet.
    fn must_wait(
        &self,
        all: &ByHead,
        absent: &[Log],
        again: Again,
        console: &Console,
    ) -> io::Result<bool> {
        let file = self.opened.file.as_ref();
        let Some(file) = file.filter(|file| file.len > 0 && self.known.is_none()) else {
            return Ok(false);
        };
        let name = &self.opened.name;
        let Some((other, other_len)) = self.twin(file, all, absent)? else {
            if let Some(Log { name: old, .. }) = near_miss(file, absent)? {
                console.warn(format_args!(
                    "{name} starts like the former {old} and then differs, so it is read from its \
                     start; events that both have count twice"
                ));
            }
            return Ok(false);
        };
        if again == Again::InAMoment {
            return Ok(true);
        }
        // No run follows a flush, so the file cannot wait. If it has only a few lines, it is more
        // likely to be new than a copy.
        let flush = again == Again::Never;
        let is_taken_as_new = flush && file.len < Fingerprint::FIRST_MARK.min(other_len);
        let fate = if is_taken_as_new {
            "is read for --flush; if it is a copy, its events count twice"
        } else if flush {
            "is not read"
        } else {
            "is not read until it differs"
        };
        console.warn(format_args!(
            "{name} is so far the same as {other}, and {fate}"
        ));
        Ok(!is_taken_as_new)
    }

    /// The name and length of a file, present or former, that starts with all of this one.
    fn twin(
        &self,
        file: &LogFile,
        all: &ByHead,
        absent: &[Log],
    ) -> io::Result<Option<(String, u64)>> {
        for (_, other) in all
            .starting_with(&file.head)
            .filter(|(_, other)| other.rank() > self.rank())
        {
            if let Some(other_file) = &other.opened.file
                && file.is_start_of(other_file)?
            {
                return Ok(Some((other.opened.name.clone(), other.len())));
            }
        }
        for log in absent.iter().filter(|log| file.len < log.place.offset) {
            if log.fits(file, file.len)? {
                return Ok(Some((format!("the former {}", log.name), log.place.offset)));
            }
        }
        Ok(None)
    }
}

/// The inputs in order of their first bytes, so that thousands need not be compared pair by pair.
struct ByHead<'a>(Vec<(usize, &'a Candidate)>);

impl<'a> ByHead<'a> {
    fn new(candidates: &'a [Candidate]) -> Self {
        let mut sorted: Vec<_> = candidates.iter().enumerate().collect();
        sorted.sort_by_key(|(_, input)| input.head());
        Self(sorted)
    }

    fn starting_with(&self, bytes: &[u8]) -> impl Iterator<Item = (usize, &'a Candidate)> {
        let first = self.0.partition_point(|(_, input)| input.head() < bytes);
        self.0[first..]
            .iter()
            .copied()
            .take_while(|(_, input)| input.head().starts_with(bytes))
    }
}

/// A former file with which `file` shares more than its head.
fn near_miss<'a>(file: &LogFile, absent: &'a [Log]) -> io::Result<Option<&'a Log>> {
    for log in absent {
        if file.len.min(log.place.offset) > Fingerprint::FIRST_MARK
            && log.fits(file, Fingerprint::FIRST_MARK)?
        {
            return Ok(Some(log));
        }
    }
    Ok(None)
}
