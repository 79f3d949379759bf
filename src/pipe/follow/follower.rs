//! Follows one log. Whenever its files have changed, it recognises them as a new run would, and
//! hands out the oldest text that has not been read.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use highwater::WatermarkGenerator;

use super::folder::{self, Glance, Rotated};
use crate::diagnostics::console::Console;
use crate::io::unpack::Fallback;
use crate::pipe::input::feed::Opened;
use crate::pipe::input::rotation::{Followed, is_rotated};
use crate::pipe::input::source::{Progress, Source};
use crate::pipe::input::start::Stretch;
use crate::pipe::logs::claim::{Again, Candidate, claim, without_twins};
use crate::pipe::logs::log::Log;
use crate::pipe::logs::packed;
use crate::pipe::resume::files::Files;
use crate::plan::Plan;
use crate::time::Timeline;

/// So many of a log's files are remembered, apart from those that are still to be read.
const REMEMBERED: usize = 16;
/// So many of the newest are kept open, since they may be written to after they are moved away.
const HELD: usize = 2;
/// A rotated file that ends in the middle of something gets so long to be finished.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Follower {
    live: PathBuf,
    encoding: Fallback,
    /// One for each file that is known, oldest first.
    logs: Vec<Log>,
    /// Rotated files that have not been written to since are not looked at.
    done_until: i64,
    held: Vec<(PathBuf, File)>,
    /// The log that is being read, and whether that is through its last line.
    reading: Option<(usize, bool)>,
    /// These go on from each file into the next.
    pub generator: WatermarkGenerator,
    timeline: Timeline,
    /// What the files looked like when they last had nothing new.
    seen: Option<Glance>,
    /// The files that could not be read, and have had their warning.
    unreadable: HashSet<PathBuf>,
}

/// A log, and the file that has it now.
type Found = (Log, Option<Opened>);

impl Follower {
    /// Of the rotated files that are there at the first start, only those that are `named` are read.
    pub fn open(
        live: &Path,
        named: &[PathBuf],
        files: &mut Files,
        encoding: Fallback,
        plan: &Plan,
        console: &Console,
    ) -> Result<Self> {
        let rotated = folder::rotated_files(live)?;
        let is_named = |file: &&Rotated| {
            named
                .iter()
                .any(|path| *path == file.path || !path.exists())
        };
        let done_until = files.followed.done_until(live).unwrap_or_else(|| {
            let oldest_named = rotated
                .iter()
                .filter(is_named)
                .map(|file| file.modified - 1)
                .min();
            oldest_named
                .or(rotated.iter().map(|file| file.modified).max())
                .unwrap_or(i64::MIN)
        });
        let mut follower = Self {
            live: live.into(),
            encoding,
            logs: Vec::new(),
            done_until,
            held: Vec::new(),
            reading: None,
            generator: plan.generator(),
            timeline: Timeline::default(),
            seen: None,
            unreadable: HashSet::new(),
        };
        let name = follower.name();
        if rotated
            .iter()
            .any(|file| file.modified > done_until && is_named(&file))
        {
            console.warn(format_args!("the rotated files of {name} are read to their ends first, oldest first; then {name} is followed"));
        }
        if !live.exists() {
            console.warn(format_args!("{name} does not exist yet, and is waited for"));
        }
        follower.adopt(&rotated, files)?;
        Ok(follower)
    }

    /// Takes over the logs of earlier runs that are this one's, by their bytes or by their names.
    fn adopt(&mut self, rotated: &[Rotated], files: &mut Files) -> Result<()> {
        files
            .absent
            .iter_mut()
            .for_each(|log| log.is_finished = true);
        let (name, in_last_run) = (self.name(), files.inputs.len());
        let known: Vec<_> = files
            .inputs
            .drain(..)
            .chain(files.absent.drain(..))
            .collect();
        // Opening a compressed file unpacks it, which is of no use while nothing is known.
        let opened = self.open_files(if known.is_empty() { &[] } else { rotated }, &known, None)?;
        let mut logs: Vec<_> = known.into_iter().map(Some).collect();
        self.logs.extend(
            claim(opened, &mut logs)?
                .into_iter()
                .filter_map(|it| it.known),
        );
        for (index, log) in logs
            .into_iter()
            .enumerate()
            .filter_map(|(index, log)| Some((index, log?)))
        {
            if log.fingerprint.is_some()
                && (log.name == name || is_rotated(&log.name, |it| it == name))
            {
                self.logs.push(log);
            } else if index < in_last_run {
                files.inputs.push(log);
            } else {
                files.absent.push(log);
            }
        }
        let furthest = self.logs.iter().max_by_key(|log| {
            (
                log.generator.max_timestamp_seen(),
                log.place.offset > 0,
                log.modified,
            )
        });
        if let Some(log) = furthest {
            (self.generator, self.timeline) = (log.generator.clone(), log.timeline);
        }
        Ok(())
    }

    pub fn name(&self) -> String {
        self.live.display().to_string()
    }

    /// Notes how far the last stretch has been read.
    pub fn note(
        &mut self,
        source: &Source,
        generator: &WatermarkGenerator,
        is_at_end: bool,
    ) -> io::Result<()> {
        self.generator = generator.clone();
        let Some((index, takes_last_line)) = self.reading else {
            return Ok(());
        };
        let log = &mut self.logs[index];
        log.update(source, generator, is_at_end)?;
        self.timeline = log.timeline;
        if is_at_end {
            log.is_finished = takes_last_line && !source.was_cut();
            self.reading = None;
        }
        Ok(())
    }

    pub fn save(&self, logs: &mut Vec<Log>, followed: &mut Followed) {
        let (generator, timeline) = (&self.generator, self.timeline);
        logs.extend(self.logs.iter().map(|log| Log {
            generator: generator.clone(),
            timeline,
            ..log.clone()
        }));
        followed.set(&self.live, self.done_until);
    }

    /// The oldest text that has not been read, if there is any.
    pub fn next(&mut self, console: &Console) -> Result<Option<Stretch>> {
        let glance = Glance::at(&self.live, self.held.iter().map(|(_, file)| file));
        if self.seen.take().is_some_and(|seen| seen == glance) {
            self.seen = Some(glance);
            return Ok(None);
        }
        let Some(found) = self.look(console)? else {
            return Ok(None);
        };
        let mut files = self.remember(found, console)?;

        let newest = files.iter().rposition(Option::is_some);
        for (index, (log, file)) in self.logs.iter_mut().zip(&mut files).enumerate() {
            let Some(opened) = file.take() else { continue };
            let len = opened.file.as_ref().map_or(0, |file| file.len);
            let (has_grown, is_replaced) = (len != log.completed_len, Some(index) < newest);
            log.is_finished =
                !has_grown && is_replaced && (log.is_finished || log.place.offset == len);
            if log.is_finished || !(has_grown || is_replaced) {
                continue;
            }
            if !has_grown && is_being_written(&opened.metadata) {
                return Ok(None);
            }
            self.reading = Some((index, !has_grown));
            let progress = Progress {
                timeline: self.timeline,
                ..log.progress()
            };
            return Ok(Some(Stretch {
                opened,
                progress,
                takes_last_line: !has_grown,
            }));
        }
        self.seen = Some(glance);
        Ok(None)
    }

    /// Finds the file of each log, and the new ones. `None` if a rotation has got in the way.
    fn look(&mut self, console: &Console) -> Result<Option<Vec<Found>>> {
        // Nearly always the live file has just grown, and the folder need not be searched.
        let (mut candidates, mut absent) = self.recognise(&[], console)?;
        let has_only_grown = candidates
            .iter()
            .any(|it| it.known.is_some() && self.is_live(&it.opened));
        if !has_only_grown || absent.iter().any(|log| !log.is_finished) {
            let rotated = folder::rotated_files(&self.live)?;
            (candidates, absent) = self.recognise(&rotated, console)?;
            if !folder::have_not_moved(&rotated, &folder::rotated_files(&self.live)?) {
                return Ok(None);
            }
        }
        let everything: Vec<_> = candidates
            .iter()
            .filter_map(|it| Some(it.opened.file.as_ref()?.stored.clone()))
            .collect();
        let candidates = without_twins(candidates, &absent, Again::InAMoment, console)?;
        for stored in everything {
            if !stored.is_intact()? {
                return Ok(None);
            }
        }
        let present = candidates.into_iter().filter(|it| it.len() > 0);
        let present = present.map(|it| {
            (
                Log::of(&it.opened, it.known, &self.generator),
                Some(it.opened),
            )
        });
        Ok(Some(
            absent
                .into_iter()
                .map(|log| (log, None))
                .chain(present)
                .collect(),
        ))
    }

    /// Also returns the logs that no file has.
    fn recognise(
        &mut self,
        rotated: &[Rotated],
        console: &Console,
    ) -> Result<(Vec<Candidate>, Vec<Log>)> {
        let known = self.logs.clone();
        let opened = self.open_files(rotated, &known, Some(console))?;
        let mut logs: Vec<_> = known.into_iter().map(Some).collect();
        let candidates = claim(opened, &mut logs)?;
        Ok((candidates, logs.into_iter().flatten().collect()))
    }

    /// The live file comes first: if it has been cut by then, its copy is whole. A file that cannot
    /// be read is an error at the start, and a warning once there is a `console`.
    fn open_files(
        &mut self,
        rotated: &[Rotated],
        known: &[Log],
        console: Option<&Console>,
    ) -> Result<Vec<Opened>> {
        let recent = rotated
            .iter()
            .filter(|file| file.modified > self.done_until);
        let named = [&self.live]
            .into_iter()
            .chain(recent.map(|file| &file.path))
            .map(|path| (path, File::open(path)));
        let mut all = Vec::new();
        for (path, file) in named.chain(
            self.held
                .iter()
                .map(|(path, file)| (path, file.try_clone())),
        ) {
            let opened = file.and_then(|file| {
                let mut opened = Opened::of_file(file, path.clone(), self.encoding)?;
                packed::measure_one(&mut opened, known)?;
                Ok(opened)
            });
            match (opened, console) {
                (Ok(opened), _) => all.push(opened),
                (Err(error), _) if error.kind() == ErrorKind::NotFound => {}
                // A compressor is still writing it.
                (Err(error), _)
                    if error.kind() == ErrorKind::UnexpectedEof
                        && (console.is_none()
                            || fs::metadata(path).is_ok_and(|it| is_being_written(&it))) => {}
                (Err(error), None) => {
                    return Err(error).with_context(|| format!("cannot read {}", path.display()));
                }
                (Err(error), Some(console)) if self.unreadable.insert(path.clone()) => {
                    console.warn(format_args!(
                        "cannot read {} for now: {error}",
                        path.display()
                    ));
                }
                (Err(_), Some(_)) => {}
            }
        }
        Ok(all)
    }

    fn is_live(&self, opened: &Opened) -> bool {
        fs::metadata(&self.live).is_ok_and(|it| (it.dev(), it.ino()) == opened.identity())
    }

    /// Puts the logs in order, and lets the oldest go. Returns the file of each that is left.
    fn remember(
        &mut self,
        mut found: Vec<Found>,
        console: &Console,
    ) -> io::Result<Vec<Option<Opened>>> {
        let name = self.name();
        found.sort_by_cached_key(|(log, file)| {
            (
                file.as_ref().is_some_and(|it| self.is_live(it)),
                log.modified,
                folder::age_by_name(&log.name, &name),
            )
        });
        for (log, _) in found
            .iter_mut()
            .filter(|(log, file)| file.is_none() && !log.is_finished)
        {
            log.is_finished = true;
            console.warn(format_args!(
                "the file that was {} has vanished or been truncated, and no rotated copy of it is beside {name}; anything after its line {} is not counted",
                log.name,
                log.place.line - 1
            ));
        }
        found.retain(|(log, file)| file.is_some() || log.place.offset > 0);
        let excess = found.len().saturating_sub(REMEMBERED);
        let forgotten = found
            .iter()
            .take(excess)
            .take_while(|(log, _)| log.is_finished)
            .count();
        for (log, _) in found.drain(..forgotten) {
            self.done_until = self.done_until.max(log.modified);
        }

        self.held.clear();
        let is_needed = |(log, file): &&Found| {
            file.as_ref()
                .is_some_and(|it| !log.is_finished || it.metadata.nlink() > 0)
        };
        for opened in found
            .iter()
            .rev()
            .filter(is_needed)
            .take(HELD)
            .flat_map(|(_, file)| file)
        {
            if let Some(file) = &opened.file {
                self.held
                    .push((opened.path().into(), file.stored.file.try_clone()?));
            }
        }
        let files;
        (self.logs, files) = found.into_iter().unzip();
        Ok(files)
    }
}

fn is_being_written(file: &Metadata) -> bool {
    file.modified()
        .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < PATIENCE))
}
