//! A file that is read as far as it reached when it was opened. With a state, each run goes on
//! where the last one stopped.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};

use anyhow::{Context, Result};
use highwater::WatermarkGenerator;

use super::blocks::FileBlocks;
use super::file::LogFile;
use super::recognise::{Finding, Recognised, recognise, text_lengths, warn_of_likeness};
use super::record::{FIRST_MARK, Memory, Record, Status};
use super::rotation::{absolute, former_names, is_rotated, modified};
use super::{End, Next, Setup, Source, Start, Supply};
use crate::decode::event_reader::Position;
use crate::decode::sample::More;
use crate::diagnostics::console::Console;
use crate::text::counted;

const GONE_REMEMBERED: usize = 256;

pub struct OnceFile {
    blocks: FileBlocks,
    record: Record,
    more: More,
    end: End,
}

impl OnceFile {
    pub fn start(file: LogFile, record: Record, is_dormant: bool, setup: &Setup) -> Start {
        // If a completed run left some bytes unread, they are an unfinished line, which only a
        // flush reads.
        let has_nothing_new =
            file.len == record.offset() || !(has_grown(&file, &record) || setup.flushes);
        let is_known_in_full = file.packing.is_some() && has_nothing_new;
        let mut blocks = FileBlocks::new(file.into(), record.offset(), setup.may_use_threads);
        if is_known_in_full {
            blocks.skip_the_rest();
        }
        Start {
            position: record.position.clone(),
            generator: record.generator.clone(),
            is_dormant,
            source: Box::new(Self {
                blocks,
                record,
                more: if setup.flushes {
                    More::Never
                } else {
                    More::Later
                },
                end: End::AllRead,
            }),
        }
    }
}

impl Source for OnceFile {
    fn name(&self) -> &str {
        &self.record.name
    }

    fn next_block(&mut self, len: u64) -> io::Result<Supply> {
        Ok(self
            .blocks
            .next(len)?
            .map_or(Supply::Dry(self.more), Supply::Block))
    }

    fn advance(&mut self, position: Position, end: End, console: &Console) -> Result<Next> {
        self.end = end;
        if end == End::Truncated {
            let (name, line) = (self.name(), position.place.line - 1);
            let fate = match self.record.fingerprint {
                Some(_) => "is left for a run that is given a copy of it",
                None => "is not counted",
            };
            console.warn(format_args!(
                "{name} was truncated while it was being read; what came after line {line} {fate}"
            ));
        }
        Ok(Next::Ended)
    }

    fn save(
        &mut self,
        position: Position,
        generator: &WatermarkGenerator,
        is_complete: bool,
    ) -> io::Result<Vec<Record>> {
        let (record, file) = (&mut self.record, &self.blocks.file);
        record.generator = generator.clone();
        record.read_to(position, file)?;
        if is_complete && self.end == End::AllRead && has_grown(file, record) {
            record.status = Status::Open(file.len);
        }
        Ok(vec![record.clone()])
    }

    fn is_live(&self) -> bool {
        false
    }

    fn progress(&self) -> (u64, u64) {
        (self.blocks.progress(), self.blocks.file.metadata.len())
    }
}

/// Whether it has changed since the last run that was completed.
pub fn has_grown(file: &LogFile, record: &Record) -> bool {
    ![Status::Open(file.len), Status::Finished(file.len)].contains(&record.status)
}

/// Gives the record of each file that is to be read in this run. The others stay in `memory`.
pub fn resume(
    files: Vec<LogFile>,
    memory: &mut Memory,
    setup: &Setup,
    console: &Console,
) -> Result<Vec<(LogFile, Record)>> {
    let names: HashSet<_> = files.iter().map(|file| file.name.clone()).collect();
    let whole = measure(files, memory, setup, console)?;
    let is_one_unfinished = whole.len() < names.len();
    let earlier: Vec<_> = memory
        .records
        .iter()
        .filter(|it| it.status != Status::Gone)
        .collect();
    let earlier_names: HashSet<_> = earlier.iter().map(|it| it.name.clone()).collect();
    let tables: HashMap<_, _> = earlier
        .iter()
        .filter_map(|it| Some((it.name.clone(), it.position.table()?)))
        .collect();
    let Recognised { files, mut absent } = recognise(whole, memory.records.split_off(0))?;

    // The file that is still being compressed may be the one that is missed.
    for record in absent.iter_mut().filter(|_| !is_one_unfinished) {
        let was_rotated = is_rotated(&record.name, |name| earlier_names.contains(name));
        let has_rotated_files = || {
            was_rotated
                || names
                    .iter()
                    .any(|it| is_rotated(it, |name| name == record.name))
        };
        console.warn_all(
            vanished(record, was_rotated).map(|what| match has_rotated_files() {
                true => what,
                false => what + "; name the rotated files too",
            }),
        );
        record.retire();
    }

    let mut inputs = Vec::new();
    for (file, finding) in files {
        let mut record = Record::new(&file.name, &setup.generator);
        let logs = former_names(&file.name).chain([&*file.name]);
        record.position.layout = logs.filter_map(|log| tables.get(log)).last().cloned();
        match (finding, ignoring_log(&file, memory)) {
            (Finding::Known(known), _) => record = *known,
            (Finding::ShortCopy { log }, _) | (_, log @ Some(_)) => {
                record = Record {
                    log,
                    ..Record::left_out(&file, &setup.generator)
                }
            }
            (Finding::New { starts_like }, _) => warn_of_likeness(&file, starts_like, console),
            (Finding::Twin(other, len), _) if reads_twin(&file, &other, len, setup, console) => {}
            (Finding::Twin(..), _) => continue,
        }
        record.found_in(&file)?;
        match record.status {
            Status::LeftOut => memory.records.push(record),
            _ => inputs.push((file, record)),
        }
    }

    // Only a follower can tell that a file of its log is gone, since it sees the whole folder.
    let (followed, others): (Vec<_>, _) = absent.into_iter().partition(|it| it.log.is_some());
    let begun = others.into_iter().filter(|it| it.offset() > 0);
    // If no file at all is there, the whole folder may be away for a while.
    let most = if names.is_empty() {
        usize::MAX
    } else {
        GONE_REMEMBERED
    };
    memory.records.extend(begun.take(most).chain(followed));
    Ok(inputs)
}

/// Nothing is counted from a compressed file before its checksum has been seen to be right. Those
/// that are still being compressed are left out.
fn measure(
    files: Vec<LogFile>,
    memory: &Memory,
    setup: &Setup,
    console: &Console,
) -> Result<Vec<LogFile>> {
    let (lengths, mut whole) = (text_lengths(&memory.records), Vec::new());
    for mut file in files {
        match file.measure(|ends| lengths.get(ends).copied()) {
            // There is no next run after a flush.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && !setup.flushes => {
                console.warn(format_args!(
                    "{} waits for the next run: {error}, so it may still be being written",
                    file.name
                ));
            }
            measured => {
                measured.with_context(|| format!("cannot read {}", file.name))?;
                whole.push(file);
            }
        }
    }
    Ok(whole)
}

/// The followed log whose time limit from an older state rules this file out.
fn ignoring_log(file: &LogFile, memory: &Memory) -> Option<String> {
    let is_limited =
        |log: &&str| memory.followed.get(*log) >= Some(&Some(modified(&file.metadata)));
    former_names(&absolute(&file.name))
        .find(is_limited)
        .map(String::from)
}

/// Says what becomes of a new file that cannot yet be told from another.
fn reads_twin(
    file: &LogFile,
    other: &str,
    other_len: u64,
    setup: &Setup,
    console: &Console,
) -> bool {
    // No run follows a flush, so the file cannot wait. If it has only a few lines, it is more
    // likely to be new than a copy.
    let is_read = setup.flushes && file.len < FIRST_MARK.min(other_len);
    let fate = match setup.flushes {
        true if is_read => "is read for --flush; if it is a copy, its events count twice",
        true => "is not read",
        false => "is not read until it differs",
    };
    console.warn(format_args!(
        "{} is so far the same as {other}, and {fate}",
        file.name
    ));
    is_read
}

/// The warning for a file that has vanished. There is none if all of it was read and it could not
/// grow any more.
fn vanished(record: &Record, was_rotated: bool) -> Option<String> {
    let Status::Open(completed_len) = record.status else {
        return None;
    };
    let len = record.packing.map_or(completed_len, |it| it.text_len);
    let is_final = was_rotated || record.packing.is_some_and(|it| it.is_compressed);
    let unread = match len.saturating_sub(record.offset()) {
        0 if record.offset() == 0 || (is_final && record.offset() == len) => return None,
        0 => String::new(),
        left if len == completed_len => {
            format!("its unfinished last line of {} and ", counted(left, "byte"))
        }
        left => format!("its last {} and ", counted(left, "byte")),
    };
    Some(format!(
        "the file that was {} has vanished, with {unread}anything added to it since the last run",
        record.name
    ))
}
