//! Opens all the files of a followed log, recognises them, and decides which are to be read.
//!
//! Every file in the folder has a record, by its content, until it is gone. So a file is read if
//! its content is not known, and times decide only the order.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{iter, thread, time};

use anyhow::{Context, Result};

use super::Setup;
use super::file::LogFile;
use super::recognise::{Finding, Recognised, recognise, text_lengths, warn_of_likeness};
use super::record::{Memory, Record, Status};
use super::rotation::{Folder, absolute, has_just_changed, is_being_written, is_rotated, modified};
use crate::diagnostics::console::Console;

/// So many of the newest files are kept open, since they may be written to after they are moved
/// away.
pub const HELD: usize = 2;
/// So many vanished files are remembered, in case they come back.
const GONE_REMEMBERED: usize = 16;
/// With fewer bytes, a file that is being compressed cannot be told from text.
const MAGIC_LEN: u64 = 4;
const ROTATION_PAUSE: time::Duration = time::Duration::from_millis(10);

pub struct Surveyor {
    pub folder: Folder,
    /// The log's absolute path.
    log: String,
    /// The rotated files that the user has named.
    named: Vec<PathBuf>,
    leaves_out: LeavesOut,
    pub setup: Setup,
    /// The newest files that are empty. They have no records, so they are kept open to be known by.
    pub empty: Vec<Arc<LogFile>>,
    /// The files that cannot be read, and have had their warning.
    unreadable: HashSet<PathBuf>,
    /// Whether the last survey has passed over a file that is still being written.
    pub awaits_a_file: bool,
}

/// Which of the unknown rotated files the next survey leaves out.
#[derive(Clone, Copy, PartialEq)]
enum LeavesOut {
    /// At the first start: those before the first that is named or known.
    Older,
    /// Those that the time limit of an older state has ignored.
    ModifiedBy(i64),
    Nothing,
}

/// The records of a log, oldest first, and the files that may have text to read, each with the
/// index of its record.
pub struct Stock {
    pub records: Vec<Record>,
    pub files: Vec<(usize, Arc<LogFile>)>,
}

/// Whether a record is that of a file of this log, as far as names tell.
pub fn belongs_to(record: &Record, log: &str) -> bool {
    let name = record.log.clone().unwrap_or_else(|| absolute(&record.name));
    record.fingerprint.is_some() && (name == log || is_rotated(&name, |former| former == log))
}

impl Surveyor {
    /// `earlier` is what [`Memory::followed`] has of the log, unless this is its first start.
    pub fn new(
        live: PathBuf,
        named: Vec<PathBuf>,
        renamed: Vec<PathBuf>,
        earlier: Option<Option<i64>>,
        setup: &Setup,
    ) -> Self {
        Self {
            log: absolute(&live),
            folder: Folder::new(live, renamed, setup.outputs.clone()),
            named,
            leaves_out: match earlier {
                Some(limit) => limit.map_or(LeavesOut::Nothing, LeavesOut::ModifiedBy),
                None => LeavesOut::Older,
            },
            setup: setup.clone(),
            empty: Vec::new(),
            unreadable: HashSet::new(),
            awaits_a_file: false,
        }
    }

    pub fn name(&self) -> String {
        self.folder.live.display().to_string()
    }

    /// The first survey. It takes the records in `memory` that belong to this log, by their names
    /// or by their bytes.
    pub fn take_over(&mut self, memory: &mut Memory, console: &Console) -> Result<Stock> {
        let name = self.name();
        if let Err(error) = self.open(&self.folder.live)
            && error.kind() != ErrorKind::NotFound
        {
            return Err(error).with_context(|| format!("cannot read {name}"));
        }
        if self.leaves_out == LeavesOut::Older && self.named.iter().any(|path| path.exists()) {
            console.warn(format_args!(
                "the rotated files of {name} are read to their ends first, oldest first; then {name} \
                 is followed"
            ));
        }
        for record in memory
            .records
            .iter_mut()
            .filter(|it| belongs_to(it, &self.log))
        {
            record.log = Some(self.log.clone());
        }
        loop {
            if let Some(mut stock) = self.survey(&memory.records, iter::empty(), console)? {
                memory.records = stock.records.extract_if(.., |it| !self.owns(it)).collect();
                stock
                    .files
                    .iter_mut()
                    .for_each(|(index, _)| *index -= memory.records.len());
                return Ok(stock);
            }
            thread::sleep(ROTATION_PAUSE);
        }
    }

    fn owns(&self, record: &Record) -> bool {
        record.log.as_ref() == Some(&self.log)
    }

    fn open(&self, path: &Path) -> io::Result<LogFile> {
        LogFile::open(path, self.setup.encoding)
    }

    /// The live file, if it goes on from the `newest` record.
    pub fn grown_live(&self, newest: Option<&mut Record>) -> Option<LogFile> {
        let record = newest.filter(|it| matches!(it.status, Status::Open(_)))?;
        let file = LogFile::measured(&self.folder.live, self.setup.encoding)
            .filter(|it| record.has_rows_in(it))?;
        record.found_in(&file).ok().map(|()| file)
    }

    /// `None` if a rotation has got in the way. The `held` files may have lost their names.
    pub fn survey<'a>(
        &mut self,
        known: &[Record],
        held: impl Iterator<Item = &'a LogFile>,
        console: &Console,
    ) -> Result<Option<Stock>> {
        let Some(files) = self.open_all(known, held, console)? else {
            return Ok(None);
        };
        let Recognised { mut files, absent } = recognise(files, known.to_vec())?;
        let is_unread = |(file, finding): &(LogFile, Finding)| match finding {
            Finding::Known(record) => record.offset() < file.len,
            finding => matches!(finding, Finding::New { .. }) && file.len > 0,
        };
        self.folder.sort(&mut files, is_unread);
        let found = self.records_of(files, console)?;
        for (file, _) in &found {
            if !file.is_intact()? {
                return Ok(None);
            }
        }
        self.leaves_out = LeavesOut::Nothing;

        let mut stock = Stock {
            records: self.remember(absent, !found.is_empty(), console),
            files: Vec::new(),
        };
        self.empty.clear();
        for (file, record) in found {
            let Some(record) = record else {
                self.empty
                    .extend((file.metadata.len() == 0).then(|| file.into()));
                continue;
            };
            if record.status != Status::LeftOut {
                stock.files.push((stock.records.len(), file.into()));
            }
            let log = Some(self.log.clone());
            stock.records.push(Record { log, ..record });
        }
        self.empty.drain(..self.empty.len().saturating_sub(HELD));
        Ok(Some(stock))
    }

    /// The live file is opened before the others are listed. If it has been truncated by then, the
    /// copy that was made of it is already complete.
    fn open_all<'a>(
        &mut self,
        known: &[Record],
        held: impl Iterator<Item = &'a LogFile>,
        console: &Console,
    ) -> io::Result<Option<Vec<LogFile>>> {
        let live = (self.folder.live.clone(), self.open(&self.folder.live));
        let places = |files: Vec<(PathBuf, Metadata)>| -> HashMap<_, _> {
            files
                .into_iter()
                .map(|(path, it)| (path, it.ino()))
                .collect()
        };
        // A file that is renamed during a listing can be missed, so a second one must agree.
        let listed = self.folder.rotated_files()?;
        let rotated = places(self.folder.rotated_files()?);
        let mut opened: Vec<_> = listed
            .iter()
            .map(|(path, _)| (path.clone(), self.open(path)))
            .collect();
        let has_moved = |(path, file): &(PathBuf, io::Result<LogFile>)| match file {
            Ok(file) => rotated.get(path) != Some(&file.metadata.ino()),
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        if opened.iter().any(has_moved) || places(listed) != rotated {
            return Ok(None);
        }
        opened.push(live);
        let anew = |it: &LogFile| {
            let file = LogFile::new(it.file.clone(), it.path.clone(), self.setup.encoding);
            (it.path.clone(), file)
        };
        opened.extend(held.map(anew).chain(self.empty.iter().map(|it| anew(it))));

        // Unpacking is of no use for a file that is left out whatever it holds.
        let are_all_old =
            self.leaves_out == LeavesOut::Older && known.is_empty() && self.named.is_empty();
        let (lengths, mut files) = (text_lengths(known), Vec::new());
        let warned = std::mem::take(&mut self.unreadable);
        self.awaits_a_file = false;
        for (path, file) in opened {
            let measured = file.and_then(|mut file| {
                let is_old = are_all_old && file.is_compressed && !self.folder.is_live(&file);
                let is_stub =
                    (1..MAGIC_LEN).contains(&file.metadata.len()) && path != self.folder.live;
                let has_original =
                    file.is_compressed && rotated.contains_key(&path.with_extension(""));
                if (is_stub || has_original) && is_being_written(&file.metadata) {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                file.measure(|ends| lengths.get(ends).copied().or(is_old.then_some(0)))
                    .map(|()| file)
            });
            match measured {
                Ok(file) => files.push(file),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                // It may be unreadable only for a moment, while it is compressed or given its
                // owner.
                Err(_)
                    if (has_just_changed(&path) || !path.exists()) && !warned.contains(&path) =>
                {
                    self.awaits_a_file = true;
                }
                Err(error) => {
                    if !warned.contains(&path) {
                        console.warn(format_args!(
                            "cannot read {} for now: {error}",
                            path.display()
                        ));
                    }
                    self.unreadable.insert(path);
                }
            }
        }
        Ok(Some(files))
    }

    /// A file that is empty, or cannot be told from another yet, gets no record.
    fn records_of(
        &self,
        files: Vec<(LogFile, Finding)>,
        console: &Console,
    ) -> io::Result<Vec<(LogFile, Option<Record>)>> {
        // If a named file is missing, it was rotated a moment ago and may be any of these. So none
        // is left out.
        let mut has_begun = self.named.iter().any(|path| !path.exists());
        let names: HashSet<_> = self.named.iter().map(|path| path.file_name()).collect();
        let mut found = Vec::new();
        for (file, finding) in files {
            has_begun |=
                matches!(finding, Finding::Known(_)) || names.contains(&file.path.file_name());
            let is_old = match self.leaves_out {
                LeavesOut::Older => !has_begun,
                LeavesOut::ModifiedBy(limit) => modified(&file.metadata) <= limit,
                LeavesOut::Nothing => false,
            };
            let is_left_out = matches!(finding, Finding::ShortCopy { .. })
                || (is_old && file.path != self.folder.live);
            let mut record = match finding {
                Finding::Known(record) => Some(*record),
                _ if file.metadata.len() == 0 => None,
                _ if is_left_out && !self.folder.is_live(&file) => {
                    Some(Record::left_out(&file, &self.setup.generator))
                }
                Finding::New { starts_like } if file.len > 0 => {
                    warn_of_likeness(&file, starts_like, console);
                    Some(Record::new(&file.name, &self.setup.generator))
                }
                _ => None,
            };
            record.iter_mut().try_for_each(|it| it.found_in(&file))?;
            found.push((file, record));
        }
        Ok(found)
    }

    /// Warns of the files that have vanished with text that may not have been read, and forgets the
    /// oldest. Neither is done while the missing text may yet turn up.
    fn remember(&self, mut absent: Vec<Record>, has_files: bool, console: &Console) -> Vec<Record> {
        if self.awaits_a_file {
            return absent;
        }
        let name = self.name();
        for record in absent.iter_mut().filter(|it| self.owns(it)) {
            if let Status::Open(len) = record.status
                && (record.name == name || len == 0 || record.offset() != len)
            {
                console.warn(format_args!(
                    "the file that was {} has vanished or been truncated, and no rotated copy of it is \
                     beside {name}; anything after its line {} is not counted",
                    record.name,
                    record.position.place.line - 1
                ));
            }
            record.retire();
        }
        absent.retain(|it| !self.owns(it) || it.offset() > 0 || it.packing.is_some());
        let own = absent.iter().filter(|it| self.owns(it)).count();
        // If no file at all is there, the whole folder may be away for a while.
        if has_files {
            let oldest = absent.extract_if(.., |it| self.owns(it));
            oldest
                .take(own.saturating_sub(GONE_REMEMBERED))
                .for_each(drop);
        }
        absent
    }
}
