//! Which files of a log are read, and what is remembered of those that have gone. Runs from cron
//! and followers both ask here.
//!
//! Every file of a log has a record, by its content, until it is gone. So a file is read if its
//! content is not known, and times decide only the order. The exception is a log's first start,
//! which leaves out the rotated files that are older than any that is named.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Setup;
use super::file::{LogFile, Mark};
use super::recognise::Finding;
use super::record::{Memory, Record, SKIMMED_LEN, Status};
use super::rotation::{Folder, absolute, is_rotated, modified};
use crate::diagnostics::console::Console;
use crate::text::counted;

/// So many vanished files of a log are remembered, in case they come back.
const GONE_REMEMBERED: usize = 16;

/// A live file and its rotated ones.
pub struct Log {
    pub folder: Folder,
    /// The absolute path of the live file.
    pub path: String,
    /// The rotated files that the user has named.
    pub named: Vec<PathBuf>,
    pub leaves_out: LeavesOut,
}

/// Which of the unknown rotated files are left out.
#[derive(Clone, Copy, PartialEq)]
pub enum LeavesOut {
    /// At the first start: those before the first that is named or known.
    Older,
    /// For a log that is new to a state: those that predate the last save and are not named.
    SavedAt(i64),
    /// Those that were last modified by this time.
    ModifiedBy(i64),
    Nothing,
}

impl LeavesOut {
    /// `followed` is what [`Memory::followed`] has of a log, and `has_records` whether the state
    /// has taken stock of its files before.
    pub fn of(followed: Option<Option<i64>>, has_records: bool, memory: &Memory) -> Self {
        match followed {
            Some(limit) => limit.map_or(Self::Nothing, Self::ModifiedBy),
            None if has_records => Self::Nothing,
            None => memory.last_save.map_or(Self::Older, Self::SavedAt),
        }
    }
}

/// Whether a record is that of a file of this log, as far as names tell.
pub fn belongs_to(record: &Record, log: &str) -> bool {
    let name = record.log();
    record.fingerprint.is_some() && (name == log || is_rotated(&name, |former| former == log))
}

impl Log {
    pub fn new(folder: Folder, named: Vec<PathBuf>, leaves_out: LeavesOut) -> Self {
        Self {
            path: absolute(&folder.live),
            folder,
            named,
            leaves_out,
        }
    }

    /// Whether a rotated file that is not named is left out unless it is known, whatever it holds.
    pub fn predates_its_start(&self, file: &Metadata) -> bool {
        match self.leaves_out {
            LeavesOut::Older => self.named.is_empty(),
            LeavesOut::SavedAt(limit) | LeavesOut::ModifiedBy(limit) => modified(file) <= limit,
            LeavesOut::Nothing => false,
        }
    }

    /// Takes note of the kinds of names that its `known` files have had. If one that may have grown
    /// is no longer the live file, it is looked for under names of the other kinds.
    pub fn learn_names<'a>(&mut self, known: impl Iterator<Item = &'a Record>, setup: &Setup) {
        let own: Vec<_> = known
            .filter(|it| it.log.as_ref() == Some(&self.path))
            .collect();
        own.iter()
            .for_each(|it| self.folder.learn(it.name.as_ref()));
        let was_live =
            |it: &&Record| matches!(it.status, Status::Open(_)) && absolute(&it.name) == self.path;
        let Some(record) = own.into_iter().rfind(was_live) else {
            return;
        };
        let has_it = |path: &PathBuf| {
            LogFile::measured(path, setup.encoding).filter(|file| record.has_rows_in(file))
        };
        if has_it(&self.folder.live).is_none()
            && let Some(file) = self
                .folder
                .files_of_other_kinds(setup)
                .iter()
                .find_map(has_it)
        {
            // The older files of that kind are from before the first start.
            self.leaves_out = LeavesOut::ModifiedBy(modified(&file.metadata) - 1);
            self.folder.learn(&file.path);
        }
    }

    fn names(&self, file: &LogFile) -> bool {
        let name = file.path.file_name();
        file.path == self.folder.live || self.named.iter().any(|it| it.file_name() == name)
    }

    /// [Measures](LogFile::measure) a file, with the `lengths` of those that are known. An old one
    /// need not be readable, and at a first start it is only skimmed.
    pub fn measure(&self, file: &mut LogFile, lengths: &HashMap<[Mark; 2], u64>) -> io::Result<()> {
        let is_old = file.is_compressed
            && self.predates_its_start(&file.metadata)
            && !self.names(file)
            && !self.folder.is_live(file);
        let skimmed = (is_old && self.leaves_out == LeavesOut::Older)
            .then(|| file.text_len_up_to(SKIMMED_LEN).unwrap_or(0));
        match file.measure(|ends| lengths.get(ends).copied().or(skimmed)) {
            Err(_) if is_old => file.measure(|_| Some(0)),
            measured => measured,
        }
    }

    /// The log's files, oldest first, each with its record. One that is empty, or cannot be told
    /// from another yet, gets none.
    pub fn decide(
        &self,
        mut files: Vec<(LogFile, Finding)>,
        setup: &Setup,
        console: &Console,
    ) -> Result<Vec<(LogFile, Option<Record>)>> {
        let is_unread = |(file, finding): &(LogFile, Finding)| match finding {
            Finding::Known(record) => record.offset() < file.len,
            finding => matches!(finding, Finding::New | Finding::Changed(_)) && file.len > 0,
        };
        self.folder.sort(&mut files, is_unread);
        // If a named file is missing, it was rotated a moment ago and may be any of these. So none
        // is left out.
        let mut has_begun = self.named.iter().any(|path| !path.exists());
        let names: HashSet<_> = self.named.iter().map(|path| path.file_name()).collect();
        let mut decided = Vec::new();
        for (file, finding) in files {
            let is_live = file.path == self.folder.live || self.folder.is_live(&file);
            let is_named = is_live || names.contains(&file.path.file_name());
            has_begun |= is_named || matches!(finding, Finding::Known(_));
            let is_old = match self.leaves_out {
                LeavesOut::Older => !has_begun,
                LeavesOut::SavedAt(limit) => !is_named && modified(&file.metadata) <= limit,
                LeavesOut::ModifiedBy(limit) => !is_live && modified(&file.metadata) <= limit,
                LeavesOut::Nothing => false,
            };
            let new = |status| {
                Some(Record {
                    status,
                    ..Record::new(&file.name, &setup.generator)
                })
            };
            // A follower's last run names all files, so it must not take up the old ones.
            let is_for_good = setup.follows || matches!(self.leaves_out, LeavesOut::ModifiedBy(_));
            let mut record = match finding {
                Finding::Known(old)
                    if old.status == Status::Unnamed && is_named && !setup.follows =>
                {
                    new(Status::Open(0))
                }
                Finding::Known(record) => Some(*record),
                _ if file.metadata.len() == 0 => None,
                Finding::ShortCopy if !is_live => new(Status::LeftOut),
                _ if is_old && is_for_good => new(Status::LeftOut),
                _ if is_old => new(Status::Unnamed),
                _ if file.len == 0 => None,
                Finding::New => new(Status::Open(0)),
                Finding::Changed(former) => {
                    allow_change(&file, &former, setup, console)?;
                    new(Status::Open(0))
                }
                Finding::Twin(other) if is_named && !setup.follows => {
                    console.warn(format_args!(
                        "{} is so far the same as {other}, and is not read until it differs",
                        file.name
                    ));
                    None
                }
                Finding::Twin(_) | Finding::ShortCopy => None,
            };
            if let Some(record) = &mut record {
                record.log = Some(self.path.clone());
                record.found_in(&file)?;
            }
            decided.push((file, record));
        }
        Ok(decided)
    }
}

/// A follower cannot ask, so it goes on.
fn allow_change(file: &LogFile, former: &str, setup: &Setup, console: &Console) -> Result<()> {
    let what = format!(
        "{} begins with the same event as the former {former}, and does not go on from it",
        file.name
    );
    if !setup.follows && !setup.is_lenient {
        bail!(
            "{what}, so events would count twice; give a new --state, or --lenient to read it as new"
        );
    }
    console.warn(format_args!(
        "{what}; it is read as new, so events that both have count twice"
    ));
    Ok(())
}

/// Takes the records of one log that no file goes on from, oldest first. Warns of those that may
/// have had more to read, and returns the ones to remember.
pub fn retire(mut absent: Vec<Record>, has_files: bool, console: &Console) -> Vec<Record> {
    for record in &mut absent {
        console.warn_all(loss(record));
        record.retire();
    }
    absent.retain(|it| it.offset() > 0 || it.packing.is_some());
    // If no file at all is there, the whole folder may be away for a while.
    if has_files {
        absent.drain(..absent.len().saturating_sub(GONE_REMEMBERED));
    }
    absent
}

/// What may be lost with a file: nothing, if all of it was read and it could not grow any more.
fn loss(record: &Record) -> Option<String> {
    if !record.position.unfinished.is_empty() && record.status != Status::Gone {
        return Some(format!(
            "the file that was {} has vanished, and its last event was unfinished; that and any after it are not counted",
            record.name
        ));
    }
    let Status::Open(completed_len) = record.status else {
        return None;
    };
    let len = record.packing.map_or(completed_len, |it| it.text_len);
    let is_final =
        absolute(&record.name) != record.log() || record.packing.is_some_and(|it| it.is_compressed);
    let unread = match len.saturating_sub(record.offset()) {
        0 if is_final && record.offset() == len && len > 0 => return None,
        0 => String::new(),
        left => format!(", at least {},", counted(left, "byte")),
    };
    Some(format!(
        "the file that was {} has vanished or been truncated, and no rotated copy of it was found; \
         anything after its line {}{unread} is not counted",
        record.name,
        record.position.place.line - 1
    ))
}
