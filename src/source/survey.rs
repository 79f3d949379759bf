//! Opens and recognises all the files of a followed log, while a rotation may be going on.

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
use super::policy::{self, LeavesOut, Log, belongs_to};
use super::recognise::{Recognised, recognise, text_lengths};
use super::record::{Memory, Record, Status};
use super::rotation::{has_just_changed, is_being_written, text_of};
use crate::diagnostics::console::Console;
use crate::diagnostics::is_out_of_files;

/// So many of the newest files are kept open, since they may be written to after they are moved
/// away.
pub const HELD: usize = 2;
/// With fewer bytes, a file that is being compressed cannot be told from text.
const MAGIC_LEN: u64 = 4;
const ROTATION_PAUSE: time::Duration = time::Duration::from_millis(10);

pub struct Surveyor {
    pub log: Log,
    pub setup: Setup,
    /// The newest files that are empty. They have no records, so they are kept open to be known by.
    pub empty: Vec<Arc<LogFile>>,
    /// The files that cannot be read, and have had their warning.
    unreadable: HashSet<PathBuf>,
    /// Whether the last survey has passed over a file that is still being written.
    pub awaits_a_file: bool,
}

/// The records of a log, oldest first, and the files that may have text to read, each with the
/// index of its record.
pub struct Stock {
    pub records: Vec<Record>,
    pub files: Vec<(usize, Arc<LogFile>)>,
}

impl Surveyor {
    pub fn new(log: Log, setup: &Setup) -> Self {
        Self {
            log,
            setup: setup.clone(),
            empty: Vec::new(),
            unreadable: HashSet::new(),
            awaits_a_file: false,
        }
    }

    pub fn name(&self) -> String {
        text_of(&self.log.folder.live)
    }

    /// The first survey. It takes the records in `memory` that belong to this log, by their names
    /// or by their bytes.
    pub fn take_over(&mut self, memory: &mut Memory, console: &Console) -> Result<Stock> {
        let name = self.name();
        if let Err(error) = self.open(&self.log.folder.live)
            && error.kind() != ErrorKind::NotFound
        {
            return Err(error).with_context(|| format!("cannot read {name}"));
        }
        if self.log.leaves_out == LeavesOut::Older
            && self.log.named.iter().any(|path| path.exists())
        {
            console.warn(format_args!(
                "the rotated files of {name} are read to their ends first, oldest first; then {name} \
                 is followed"
            ));
        }
        for record in memory
            .records
            .iter_mut()
            .filter(|it| belongs_to(it, &self.log.path))
        {
            record.log = Some(self.log.path.clone());
        }
        loop {
            // Only the records that may be its own are compared, since there may be thousands.
            if let Some(files) = self.open_all(&memory.records, iter::empty(), console)? {
                let is_near =
                    |it: &mut Record| self.owns(it) || files.iter().any(|file| it.may_be_in(file));
                let near: Vec<_> = memory.records.extract_if(.., is_near).collect();
                let Some(mut stock) = self.take_stock(files, &near, console)? else {
                    memory.records.splice(..0, near);
                    continue;
                };
                let others: Vec<_> = stock.records.extract_if(.., |it| !self.owns(it)).collect();
                stock
                    .files
                    .iter_mut()
                    .for_each(|(index, _)| *index -= others.len());
                memory.records.splice(..0, others);
                return Ok(stock);
            }
            thread::sleep(ROTATION_PAUSE);
        }
    }

    fn owns(&self, record: &Record) -> bool {
        record.log.as_ref() == Some(&self.log.path)
    }

    fn open(&self, path: &Path) -> io::Result<LogFile> {
        LogFile::open(path, self.setup.encoding)
    }

    /// The live file, if it goes on from the `newest` record.
    pub fn grown_live(&self, newest: Option<&mut Record>) -> Option<LogFile> {
        let record = newest.filter(|it| matches!(it.status, Status::Open(_)))?;
        let file = LogFile::measured(&self.log.folder.live, self.setup.encoding)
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
        let files = self.open_all(known, held, console)?;
        files.map_or(Ok(None), |files| self.take_stock(files, known, console))
    }

    fn take_stock(
        &mut self,
        files: Vec<LogFile>,
        known: &[Record],
        console: &Console,
    ) -> Result<Option<Stock>> {
        let Recognised { files, absent } = recognise(files, known.to_vec())?;
        let found = self.log.decide(files, &self.setup, console)?;
        for (file, _) in &found {
            if !file.is_intact()? {
                return Ok(None);
            }
        }
        self.log.leaves_out = LeavesOut::Nothing;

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
            if record.is_to_be_read() {
                stock.files.push((stock.records.len(), file.into()));
            }
            stock.records.push(record);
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
        self.log.learn_names(known.iter(), &self.setup);
        let live = (
            self.log.folder.live.clone(),
            self.open(&self.log.folder.live),
        );
        let places = |files: Vec<(PathBuf, Metadata)>| -> HashMap<_, _> {
            files
                .into_iter()
                .map(|(path, it)| (path, it.ino()))
                .collect()
        };
        // A file that is renamed during a listing can be missed, so a second one must agree.
        let listed = self.log.folder.rotated_files(&self.setup)?;
        let rotated = places(self.log.folder.rotated_files(&self.setup)?);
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

        let (lengths, mut files) = (text_lengths(known.iter()), Vec::new());
        let warned = std::mem::take(&mut self.unreadable);
        self.awaits_a_file = false;
        for (path, file) in opened {
            let measured = file.and_then(|mut file| {
                let is_stub =
                    (1..MAGIC_LEN).contains(&file.metadata.len()) && path != self.log.folder.live;
                let has_original =
                    file.is_compressed && rotated.contains_key(&path.with_extension(""));
                if (is_stub || has_original) && is_being_written(&file.metadata) {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                self.log.measure(&mut file, &lengths).map(|()| file)
            });
            match measured {
                Ok(file) => files.push(file),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if is_out_of_files(&error) => return Err(error),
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

    /// Nothing is given up while the missing text may yet turn up.
    fn remember(&self, mut absent: Vec<Record>, has_files: bool, console: &Console) -> Vec<Record> {
        if !self.awaits_a_file {
            let own = absent.extract_if(.., |it| self.owns(it)).collect();
            absent.extend(policy::retire(own, has_files, console));
        }
        absent
    }
}
