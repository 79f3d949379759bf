//! Finds the files of one followed log, and recognises them as a new run would.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use highwater::WatermarkGenerator;

use super::folder::{self, Glance, Rotated};
use crate::diagnostics::console::Console;
use crate::io::unpack::Fallback;
use crate::pipe::input::feed::Opened;
use crate::pipe::input::rotation::modified;
use crate::pipe::logs::claim::{Again, Candidate, claim, without_twins};
use crate::pipe::logs::log::Log;
use crate::pipe::logs::packed::TextLengths;

/// So many of the newest files are kept open, since they may be written to after they are moved away.
const HELD: usize = 2;
/// With fewer bytes, a file that is being compressed cannot be told from text.
const MAGIC_LEN: u64 = 4;

pub struct Search {
    pub live: PathBuf,
    /// Rotated files that were last written to by this time are skipped, unless reading them has
    /// begun.
    pub done_until: i64,
    encoding: Fallback,
    held: Vec<(PathBuf, File)>,
    /// What the folder looked like when it was last searched.
    searched: Option<Glance>,
    /// The files that cannot be read, and have had their warning.
    unreadable: HashSet<PathBuf>,
}

/// A log, and the file that has it now.
pub type Found = (Log, Option<Opened>);

#[derive(Default)]
pub struct Opening {
    pub files: Vec<Opened>,
    pub failures: Vec<(PathBuf, io::Error)>,
}

/// The files, and the logs that none of them has.
struct Recognised {
    candidates: Vec<Candidate>,
    absent: Vec<Log>,
    failures: Vec<(PathBuf, io::Error)>,
}

impl Search {
    pub fn new(live: &Path, encoding: Fallback, done_until: i64) -> Self {
        Self {
            live: live.into(),
            done_until,
            encoding,
            held: Vec::new(),
            searched: None,
            unreadable: HashSet::new(),
        }
    }

    /// Changes whenever there may be something new to read. `None` if that cannot be told.
    pub fn glance(&self) -> Option<Glance> {
        let named = [&self.live, folder::folder_of(&self.live)].map(fs::metadata);
        let held = self.held.iter().map(|(_, file)| file.metadata());
        Glance::at(named.into_iter().chain(held))
    }

    /// Whether the folder need not be searched again until it changes.
    pub fn is_settled(&self) -> bool {
        self.searched.is_some()
    }

    /// The `known` logs and the new ones, oldest first. `None` if a rotation has got in the way.
    pub fn find(
        &mut self,
        known: &[Log],
        generator: &WatermarkGenerator,
        console: &Console,
    ) -> Result<Option<Vec<Found>>> {
        let Some(Recognised {
            candidates,
            mut absent,
            ..
        }) = self.survey(known, console)?
        else {
            return Ok(None);
        };
        account_for(&mut absent, &candidates, &self.live)?;
        let files = candidates.iter().flat_map(|it| &it.opened.file);
        let compared: Vec<_> = files.map(|file| file.stored.clone()).collect();
        let candidates = without_twins(candidates, &absent, Again::InAMoment, console)?;
        for stored in compared {
            if !stored.is_intact()? {
                return Ok(None);
            }
        }

        let mut found: Vec<Found> = absent.into_iter().map(|log| (log, None)).collect();
        for Candidate { opened, known } in candidates.into_iter().filter(|it| it.len() > 0) {
            found.push((Log::of(&opened, known, generator), Some(opened)));
        }
        let name = self.live.display().to_string();
        found.sort_by_cached_key(|(log, file)| {
            let is_live = file.as_ref().is_some_and(|it| self.is_live(it));
            (is_live, log.modified, folder::age_by_name(&log.name, &name))
        });
        self.hold(&found)?;
        Ok(Some(found))
    }

    /// Searches the folder, unless the live file has only grown, as it nearly always has.
    fn survey(&mut self, known: &[Log], console: &Console) -> Result<Option<Recognised>> {
        let mut glance = Glance::at([fs::metadata(folder::folder_of(&self.live))]);
        if self.searched.is_some() && self.searched == glance {
            let seen = self.recognise(&[], known)?;
            let goes_on = |it: &Candidate| it.known.is_some() && self.is_live(&it.opened);
            if seen.candidates.iter().any(goes_on) && seen.absent.iter().all(|log| log.is_finished)
            {
                return Ok(Some(seen));
            }
        }

        self.searched = None;
        let rotated = folder::rotated_files(&self.live)?;
        let seen = self.recognise(&rotated, known)?;
        if !folder::have_not_moved(&rotated, &folder::rotated_files(&self.live)?) {
            return Ok(None);
        }
        let warned = std::mem::take(&mut self.unreadable);
        for (path, error) in &seen.failures {
            // The file may be unreadable only for a moment, while it is being compressed or given
            // its owner.
            if fs::metadata(path).is_ok_and(|file| folder::is_being_written(&file))
                && !warned.contains(path)
            {
                glance = None;
                continue;
            }
            if !warned.contains(path) {
                console.warn(format_args!(
                    "cannot read {} for now: {error}",
                    path.display()
                ));
            }
            self.unreadable.insert(path.clone());
        }
        self.searched = glance;
        Ok(Some(seen))
    }

    fn recognise(&self, rotated: &[Rotated], known: &[Log]) -> io::Result<Recognised> {
        let Opening { files, failures } = self.open(rotated, known);
        let mut logs: Vec<_> = known.iter().cloned().map(Some).collect();
        let mut candidates = claim(files, &mut logs)?;
        candidates.retain(|Candidate { opened, known }| {
            known.is_some()
                || opened.path() == self.live
                || modified(&opened.metadata) > self.done_until
        });
        let absent = logs.into_iter().flatten().collect();
        Ok(Recognised {
            candidates,
            absent,
            failures,
        })
    }

    /// Opens the live file before the rotated ones. If it has been truncated by then, the copy that
    /// was made of it is already complete.
    pub fn open(&self, rotated: &[Rotated], known: &[Log]) -> Opening {
        // A file that has been begun is finished, even if it is no newer than those that are done.
        let begun = known.iter().filter(|log| !log.is_finished);
        let since = begun
            .map(|log| log.modified)
            .fold(self.done_until + 1, i64::min);
        let recent = rotated.iter().filter(|file| file.modified >= since);
        let paths = [&self.live]
            .into_iter()
            .chain(recent.map(|file| &file.path));
        let named = paths.map(|path| (path, File::open(path)));
        let held = self
            .held
            .iter()
            .map(|(path, file)| (path, file.try_clone()));

        let (lengths, mut opening) = (TextLengths::of(known), Opening::default());
        for (path, file) in named.chain(held) {
            let opened = file.and_then(|file| {
                let mut opened = Opened::of_file(file, path.clone(), self.encoding)?;
                let is_stub = (1..MAGIC_LEN).contains(&opened.metadata.len());
                if is_stub && *path != self.live && folder::is_being_written(&opened.metadata) {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                lengths.measure(&mut opened).map(|()| opened)
            });
            match opened {
                Ok(opened) => opening.files.push(opened),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => opening.failures.push((path.clone(), error)),
            }
        }
        opening
    }

    fn is_live(&self, opened: &Opened) -> bool {
        opened.path() == self.live
            && fs::metadata(&self.live).is_ok_and(|it| (it.dev(), it.ino()) == opened.identity())
    }

    /// A deleted file is let go once it is finished, so that its space is freed.
    fn hold(&mut self, found: &[Found]) -> io::Result<()> {
        let needed = found.iter().rev().filter_map(|(log, opened)| {
            let opened = opened.as_ref()?;
            let file = &opened.file.as_ref()?.stored.file;
            (!log.is_finished || opened.metadata.nlink() > 0).then_some((opened.path(), file))
        });
        let held = needed
            .take(HELD)
            .map(|(path, file)| Ok((path.into(), file.try_clone()?)));
        self.held = held.collect::<io::Result<_>>()?;
        Ok(())
    }
}

/// Marks as finished the logs that no file was matched with, but whose text is in one of the files
/// after all.
fn account_for(absent: &mut [Log], files: &[Candidate], live: &Path) -> io::Result<()> {
    for log in absent.iter_mut().filter(|log| !log.is_finished) {
        for file in files {
            if file.known.is_none() && file.opened.path() != live && is_short_copy(file, log)? {
                // The log takes the time of its copy, so that it is remembered for as long as the
                // copy could be mistaken for a new file.
                log.modified = log.modified.max(modified(&file.opened.metadata));
                log.is_finished = true;
            }
            // A log with little more than a header fits many files, so its own may have been
            // matched with another log.
            log.is_finished |= file.continues(log)?;
        }
    }
    Ok(())
}

/// Whether `file` is a copy of `log` that lacks its last lines. That happens when lines are
/// written, and read by us, between the copying and the truncating of a rotation.
fn is_short_copy(file: &Candidate, log: &Log) -> io::Result<bool> {
    // Every file of a table starts with its header, and at most two bytes that end the line.
    let header = log.layout.as_ref().and_then(|it| it.header.as_ref());
    let shared = header.map_or(0, |header| header.bytes.len() as u64 + 2);
    match &file.opened.file {
        Some(copy) if shared < copy.len && copy.len < log.place.offset => log.fits(copy, copy.len),
        _ => Ok(false),
    }
}
