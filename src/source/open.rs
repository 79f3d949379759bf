//! From the names on the command line to sources.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::file::LogFile;
use super::logs::{Watcher, awaited_log};
use super::once::{self, OnceFile, has_grown};
use super::pattern::Pattern;
use super::pipe::{self, Pipe};
use super::record::{Memory, Record};
use super::rotation::{Folder, are_one_log, former_names, text_of};
use super::{Setup, Start, copies, leave_out_state};
use crate::diagnostics::Usage;
use crate::diagnostics::console::Console;
use crate::io::identity::{Identity, is_standard};
use crate::io::unpack::{self, Fallback, Reader};
use crate::time::Timeline;

/// Room for the standard streams, the outputs and a save in progress.
const OTHER_FILES: u64 = 24;

/// The inputs of a run, of which nothing has been read.
#[derive(Default)]
pub struct Named {
    files: Vec<LogFile>,
    pipes: Vec<(PathBuf, Metadata)>,
    followed: Vec<PathBuf>,
    /// Those of `--follow`.
    patterns: Vec<Pattern>,
    /// The names that no file has.
    missing: Vec<PathBuf>,
}

/// The sources that a run starts with, what finds more, and what is known of other files.
pub struct Sources {
    pub starts: Vec<Start>,
    pub watcher: Watcher,
    pub memory: Memory,
}

/// What to do about a name that no file has. With a state, a log may be missing for a while, as it
/// is between a rotation and the next write.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Refuse,
    RefuseIfAllAre,
    LeaveOut,
}

fn name_of(path: &Path) -> String {
    if is_standard(path) {
        "stdin".into()
    } else {
        text_of(path)
    }
}

impl Named {
    pub fn open(
        paths: &[PathBuf],
        follows: bool,
        missing: Missing,
        state: Option<&Path>,
        encoding: Fallback,
        console: &Console,
    ) -> Result<Self> {
        let (mut patterns, typed, mut paths) = (Vec::new(), paths, Vec::new());
        let mut matches = 0;
        if typed.is_empty() {
            paths.push("-".into());
        }
        for path in typed {
            let Some(pattern) = Pattern::new(path).filter(|_| !path.exists()) else {
                paths.push(path.clone());
                continue;
            };
            let mut found = pattern.files();
            leave_out_state(&mut found, state);
            match follows {
                true if found.is_empty() => paths.extend(awaited_log(&pattern)),
                true => matches += found.len(),
                false if found.is_empty() => paths.push(path.clone()),
                false => paths.extend(found),
            }
            patterns.extend(follows.then_some(pattern));
        }
        leave_out_state(&mut paths, state);
        paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        if paths.iter().filter(|path| is_standard(path)).count() > 1 {
            bail!(Usage("standard input (-) is named twice".into()));
        }
        // Every rotated file that is still to be read is open, and there may be thousands.
        let needed = (paths.len() + matches) as u64 + OTHER_FILES;
        let wanted = if follows || state.is_some() {
            u64::MAX
        } else {
            needed
        };
        if let Ok(limit) = rlimit::increase_nofile_limit(wanted)
            && limit < needed
        {
            bail!(
                "{} inputs need more than the limit of {limit} open files; raise it with ulimit -n, or LimitNOFILE in a service",
                paths.len() + matches
            );
        }
        let mut named = Self {
            patterns,
            ..Self::default()
        };
        for path in &paths {
            if follows && !is_standard(path) && fs::metadata(path).map_or(true, |it| it.is_file()) {
                named.followed.push(path.clone());
            } else if let Err(error) = named.add(path, encoding) {
                named.missing.push(path.clone());
                let is_refused = missing == Missing::Refuse
                    || (missing == Missing::RefuseIfAllAre && named.missing.len() == paths.len());
                if is_refused || error.kind() != ErrorKind::NotFound {
                    return Err(error).with_context(|| format!("cannot read {}", name_of(path)));
                }
            }
        }
        for path in &named.missing {
            console.warn(format_args!(
                "{} does not exist, and is left out of this run",
                name_of(path)
            ));
        }
        Ok(named)
    }

    fn add(&mut self, path: &Path, encoding: Fallback) -> io::Result<()> {
        let metadata = if is_standard(path) {
            pipe::open(path)?.metadata()?
        } else {
            fs::metadata(path)?
        };
        if metadata.is_dir() {
            return Err(io::Error::other("it is a directory"));
        }
        if metadata.is_file() {
            let mut file = pipe::open(path)?;
            // Another program may have read the start of our standard input.
            if file.stream_position()? == 0 {
                let mut file = LogFile::new(file.into(), path.into(), encoding)?;
                file.name = name_of(path);
                self.files.push(file);
                return Ok(());
            }
        }
        let is_it =
            |(_, it): &(_, Metadata)| (it.dev(), it.ino()) == (metadata.dev(), metadata.ino());
        if !self.pipes.iter().any(is_it) {
            self.pipes.push((path.into(), metadata));
        }
        Ok(())
    }

    pub fn has_pipes(&self) -> bool {
        !self.pipes.is_empty()
    }

    /// The second name of a file that has two.
    pub fn named_twice(&self) -> Option<&str> {
        let mut seen = HashSet::new();
        let file = self
            .files
            .iter()
            .find(|file| !seen.insert(file.identity()))?;
        Some(&file.name)
    }

    /// Whether this file may have been meant as an input: it is of the same log as one, or the
    /// input is a terminal because nothing else is named.
    pub fn may_lack(&self, file: &Path) -> bool {
        let is_terminal =
            |(path, it): &(PathBuf, Metadata)| is_standard(path) && it.file_type().is_char_device();
        let mut paths = self.files.iter().map(|it| &it.path).chain(&self.followed);
        self.pipes.iter().any(is_terminal)
            || paths.any(|path| !is_standard(path) && are_one_log(path, file))
    }

    /// What each input is, and its name.
    pub fn identities(&self) -> impl Iterator<Item = (Option<Identity>, String)> {
        let files = self
            .files
            .iter()
            .map(|it| (Identity::of(&it.metadata), it.name.clone()));
        let pipes = self
            .pipes
            .iter()
            .map(|(path, it)| (Identity::of(it), name_of(path)));
        let followed = self
            .followed
            .iter()
            .map(|path| (Identity::of_path(path), name_of(path)));
        files.chain(pipes).chain(followed)
    }

    /// Reads each input from front to back, whatever it is.
    pub fn into_texts(
        self,
        encoding: Fallback,
    ) -> impl Iterator<Item = (String, io::Result<Reader>)> {
        let files = self
            .files
            .into_iter()
            .map(|it| (it.name.clone(), it.text(Arc::default())));
        let text = move |path: &Path| unpack::text(pipe::open(path)?, encoding);
        files.chain(
            self.pipes
                .into_iter()
                .map(move |(path, _)| (name_of(&path), text(&path))),
        )
    }

    /// The sources in order of their paths, so that the order they were named in has no effect.
    /// Followed logs come last.
    pub fn into_sources(
        self,
        state: Option<Memory>,
        setup: &Setup,
        console: &Console,
    ) -> Result<Sources> {
        let (has_state, mut memory) = (state.is_some(), state.unwrap_or_default());
        let openings: Vec<_> = memory
            .records
            .iter()
            .filter_map(|it| Some((it.name.clone(), it.opening()?)))
            .collect();
        let mut watcher = Watcher::new(self.patterns, setup);
        let followers = watcher.start_all(self.followed, &mut memory, console)?;
        let timeline = Timeline::after(memory.records.iter().map(|it| it.position.timeline));
        let is_read = |it: &mut Record| {
            it.fingerprint.is_none() && self.pipes.iter().any(|(path, _)| name_of(path) == it.name)
        };
        let pipe_records: Vec<_> = memory.records.extract_if(.., is_read).collect();
        let files = match has_state {
            true => once::resume(self.files, &self.missing, &mut memory, setup, console)?,
            false => {
                let fresh = |file: LogFile| {
                    let record = Record::new(&file.name, &setup.generator);
                    (file, record)
                };
                copies::leave_out(self.files)?
                    .into_iter()
                    .map(fresh)
                    .collect()
            }
        };
        let has_any_grown =
            !self.pipes.is_empty() || files.iter().any(|(file, record)| has_grown(file, record));
        let mut starts = Vec::new();
        for log in by_log(files) {
            let mut last = None;
            for (file, record) in log {
                let is_dormant = has_any_grown && !setup.flushes && !has_grown(&file, &record);
                let (path, previous) = (file.path.clone(), last.replace(record.name.clone()));
                starts.push((
                    path,
                    Start {
                        previous,
                        ..OnceFile::start(file, record, is_dormant, setup)
                    },
                ));
            }
        }
        for (path, _) in self.pipes {
            let name = name_of(&path);
            let known = pipe_records.iter().find(|it| it.name == name).cloned();
            let record = known.unwrap_or_else(|| Record::new(&name, &setup.generator));
            starts.push((
                path.clone(),
                Pipe::start(path, record, openings.clone(), setup),
            ));
        }
        starts.sort_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
        for (_, start) in starts
            .iter_mut()
            .filter(|(_, it)| !it.position.timeline.has_begun())
        {
            start.position.timeline = timeline;
        }
        let starts = starts.into_iter().map(|(_, start)| start);
        Ok(Sources {
            starts: starts.chain(followers).collect(),
            watcher,
            memory,
        })
    }
}

/// The files of each log, oldest first.
fn by_log(files: Vec<(LogFile, Record)>) -> impl Iterator<Item = Vec<(LogFile, Record)>> {
    let names: HashSet<_> = files.iter().map(|(file, _)| file.name.clone()).collect();
    let mut logs = HashMap::<_, Vec<_>>::new();
    for (file, record) in files {
        let named = former_names(&file.name)
            .find(|it| names.contains(*it))
            .unwrap_or(&file.name);
        logs.entry(record.log.clone().unwrap_or(named.into()))
            .or_default()
            .push((file, record));
    }
    logs.into_iter().map(|(live, mut files)| {
        if files.len() > 1 {
            Folder::new(live.into(), Vec::new()).sort(&mut files, |_| true);
        }
        files
    })
}
