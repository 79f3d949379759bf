//! A file that is read as far as it reached when it was opened. With a state, each run goes on
//! where the last one stopped.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use highwater::WatermarkGenerator;

use super::blocks::FileBlocks;
use super::file::LogFile;
use super::logs::group;
use super::policy::{self, LeavesOut, Log};
use super::recognise::{Recognised, recognise, text_lengths};
use super::record::{Memory, Record, Status};
use super::rotation::{Folder, absolute, former_names, text_of};
use super::{End, Next, Setup, Source, Start, Supply};
use crate::decode::position::Position;
use crate::decode::sample::More;
use crate::diagnostics::console::Console;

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
            previous: None,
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

    fn next_block(&mut self, len: u64) -> Result<Supply> {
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

/// Gives each file that is to be read in this run, with its record: the `named` ones, and the
/// rotated ones of those and of the `missing`. The other records stay in `memory`.
pub fn resume(
    named: Vec<LogFile>,
    missing: &[PathBuf],
    memory: &mut Memory,
    setup: &Setup,
    console: &Console,
) -> Result<Vec<(LogFile, Record)>> {
    let mut logs = logs_of(&named, missing, memory);
    let mut of_each = HashMap::<_, Vec<_>>::new();
    memory
        .records
        .iter()
        .for_each(|it| of_each.entry(it.log.as_ref()).or_default().push(it));
    for log in &mut logs {
        let known = of_each.get(&Some(&log.path)).cloned().unwrap_or_default();
        log.learn_names(known.into_iter(), setup);
    }
    let (files, log_of_file, is_one_unfinished) =
        open_all(named, &mut logs, memory, setup, console)?;
    // The next file of a table may have no header.
    let earlier = memory.records.iter().filter(|it| it.status != Status::Gone);
    let tables: HashMap<_, _> = earlier
        .filter_map(|it| Some((it.name.clone(), it.position.table()?)))
        .collect();
    let Recognised { files, absent } = recognise(files, memory.records.split_off(0))?;
    let mut of_each_log: Vec<_> = logs.iter().map(|_| Vec::new()).collect();
    for (file, finding) in files {
        of_each_log[log_of_file[&file.path]].push((file, finding));
    }

    let (mut inputs, mut present) = (Vec::new(), HashSet::new());
    for (log, files) in logs.iter().zip(of_each_log) {
        present.extend((!files.is_empty()).then_some(&log.path));
        for (file, record) in log.decide(files, setup, console)? {
            match record {
                Some(record) if !record.is_to_be_read() => memory.records.push(record),
                Some(mut record) => {
                    if record.offset() == 0 && record.position.dialect.is_none() {
                        let names = former_names(&file.name).chain([&*file.name]);
                        record.position.dialect =
                            names.filter_map(|it| tables.get(it)).last().cloned();
                    }
                    inputs.push((file, record));
                }
                None => {}
            }
        }
    }

    // The logs that have been gone longest come last.
    let (mut order, mut absent_of) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
    for record in absent {
        let next = order.len();
        absent_of
            .entry(*order.entry(record.log()).or_insert(next))
            .or_default()
            .push(record);
    }
    let (mut kept, mut gone) = (memory.records.split_off(0), Vec::new());
    for mut records in absent_of.into_values() {
        let has_files = present.contains(&records[0].log());
        // The file that is still being compressed may be the one that is missed.
        if !is_one_unfinished && records[0].fingerprint.is_some() {
            records.reverse();
            records = policy::retire(records, has_files, console);
            records.reverse();
        }
        if has_files { &mut kept } else { &mut gone }.extend(records);
    }
    memory.count_logs(present.len());
    memory.remember(gone);
    memory.records.splice(..0, kept);
    Ok(inputs)
}

fn logs_of(named: &[LogFile], missing: &[PathBuf], memory: &Memory) -> Vec<Log> {
    let paths: Vec<_> = named
        .iter()
        .map(|it| &it.path)
        .chain(missing)
        .cloned()
        .collect();
    let known: HashSet<_> = memory.records.iter().flat_map(|it| &it.log).collect();
    let log = |(live, mut rotated): (PathBuf, Vec<_>)| {
        let path = absolute(&live);
        let leaves_out = LeavesOut::of(
            memory.followed.get(&path).copied(),
            known.contains(&path),
            memory,
        );
        rotated.retain(|it| !missing.contains(it));
        Log::new(Folder::new(live, Vec::new()), rotated, leaves_out)
    };
    group(&paths, memory).into_iter().map(log).collect()
}

/// Opens the rotated files that are not named, and measures all. Nothing is counted from a
/// compressed file before its checksum has been seen to be right. Returns the files, the log of
/// each, and whether one was left out since it is still being compressed.
fn open_all(
    named: Vec<LogFile>,
    logs: &mut [Log],
    memory: &Memory,
    setup: &Setup,
    console: &Console,
) -> Result<(Vec<LogFile>, HashMap<PathBuf, usize>, bool)> {
    let mut named: HashMap<_, _> = named.into_iter().map(|it| (it.path.clone(), it)).collect();
    let all_lengths = text_lengths(memory.records.iter());
    // An old file that is named at last may only have been skimmed.
    let true_lengths = text_lengths(
        memory
            .records
            .iter()
            .filter(|it| it.status != Status::Unnamed),
    );
    let (mut whole, mut log_of_file, mut is_one_unfinished) = (Vec::new(), HashMap::new(), false);
    for (index, log) in logs.iter_mut().enumerate() {
        let given = [&log.folder.live].into_iter().chain(&log.named);
        let mut files: Vec<_> = given.filter_map(|path| named.remove(path)).collect();
        let given: HashSet<_> = files.iter().map(LogFile::identity).collect();
        let rotated = log.folder.rotated_files(setup);
        for (path, it) in
            rotated.with_context(|| format!("cannot list the files of {}", log.path))?
        {
            if given.contains(&(it.dev(), it.ino())) {
                continue;
            }
            match LogFile::open(&path, setup.encoding) {
                Err(error) if error.kind() == ErrorKind::NotFound => is_one_unfinished = true,
                Err(_) if log.predates_its_start(&it) => {}
                file => {
                    files.push(file.with_context(|| format!("cannot read {}", text_of(&path)))?)
                }
            }
        }
        for mut file in files {
            let lengths = if given.contains(&file.identity()) {
                &true_lengths
            } else {
                &all_lengths
            };
            match log.measure(&mut file, lengths) {
                // There is no next run after a flush.
                Err(error)
                    if error.kind() == ErrorKind::UnexpectedEof
                        && !setup.flushes
                        && may_be_unfinished(&file) =>
                {
                    is_one_unfinished = true;
                    console.warn(format_args!(
                        "{} waits for the next run: {error}, so it may still be being written",
                        file.name
                    ));
                }
                measured => {
                    measured.with_context(|| format!("cannot read {}", file.name))?;
                    log_of_file.entry(file.path.clone()).or_insert(index);
                    whole.push(file);
                }
            }
        }
    }
    // Of two names for one file, the first is kept.
    whole.sort_by_cached_key(|file| file.path.is_symlink());
    Ok((whole, log_of_file, is_one_unfinished))
}

/// Whether a compressor may still be at work on a file: it has changed within a minute, or its
/// original is still there.
fn may_be_unfinished(file: &LogFile) -> bool {
    let age = file
        .metadata
        .modified()
        .ok()
        .and_then(|time| time.elapsed().ok());
    age.is_none_or(|age| age.as_secs() < 60)
        || file.path.with_extension("").exists() && file.path.with_extension("") != file.path
}
