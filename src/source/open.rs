//! From the names on the command line to sources.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::file::LogFile;
use super::logs::{Watcher, awaited_log, is_pattern, matches};
use super::once::{self, OnceFile, has_grown};
use super::pipe::{self, Pipe};
use super::record::{Memory, Record};
use super::{Setup, Start};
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
    patterns: Vec<PathBuf>,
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
        path.display().to_string()
    }
}

impl Named {
    pub fn open(
        paths: &[PathBuf],
        follows: bool,
        missing: Missing,
        encoding: Fallback,
        console: &Console,
    ) -> Result<Self> {
        let (mut patterns, mut paths): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|it| is_pattern(it));
        if let Some(odd) = paths
            .iter()
            .find(|it| name_of(it).contains("**") && !it.exists())
        {
            let name = odd.display();
            bail!(Usage(format!(
                "{name} is no pattern: write * for any name, or **/ for any folders"
            )));
        }
        if paths.is_empty() && patterns.is_empty() {
            paths.push("-".into());
        }
        for pattern in &patterns {
            match matches(pattern) {
                found if !found.is_empty() => paths.extend(found.into_iter().filter(|_| !follows)),
                _ if follows => paths.extend(awaited_log(pattern)),
                _ => paths.push(pattern.clone()),
            }
        }
        patterns.retain(|_| follows);
        paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        if paths.iter().filter(|path| is_standard(path)).count() > 1 {
            bail!(Usage("standard input (-) is named twice".into()));
        }
        // A follower has every rotated file open that is still to be read, and there may be
        // thousands.
        let needed = paths.len() as u64 + OTHER_FILES;
        let wanted = if follows { u64::MAX } else { needed };
        if let Ok(limit) = rlimit::increase_nofile_limit(wanted)
            && limit < needed
        {
            bail!(
                "{} inputs need more than the limit of {limit} open files; raise it with ulimit -n",
                paths.len()
            );
        }
        let (mut named, mut absent) = (
            Self {
                patterns,
                ..Self::default()
            },
            Vec::new(),
        );
        for path in &paths {
            if follows && !is_standard(path) && fs::metadata(path).map_or(true, |it| it.is_file()) {
                named.followed.push(path.clone());
            } else if let Err(error) = named.add(path, encoding) {
                absent.push(name_of(path));
                let is_refused = missing == Missing::Refuse
                    || (missing == Missing::RefuseIfAllAre && absent.len() == paths.len());
                if is_refused || error.kind() != ErrorKind::NotFound {
                    return Err(error).with_context(|| format!("cannot read {}", name_of(path)));
                }
            }
        }
        console.warn_all(
            absent
                .iter()
                .map(|name| format!("{name} does not exist, and is left out of this run")),
        );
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
        self.pipes.push((path.into(), metadata));
        Ok(())
    }

    pub fn has_pipes(&self) -> bool {
        !self.pipes.is_empty()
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
    pub fn into_texts(self) -> impl Iterator<Item = (String, io::Result<Reader>)> {
        let files = self
            .files
            .into_iter()
            .map(|it| (it.name.clone(), it.text(Arc::default())));
        let text = |path: &Path| unpack::text(pipe::open(path)?, None);
        files.chain(
            self.pipes
                .into_iter()
                .map(move |(path, _)| (name_of(&path), text(&path))),
        )
    }

    /// The sources in order of their paths, so that the order they were named in has no effect.
    /// Followed logs come last. With a `state`, what no source has taken over stays in it.
    pub fn into_starts(
        self,
        state: Option<&mut Memory>,
        setup: &Setup,
        console: &Console,
    ) -> Result<(Vec<Start>, Watcher)> {
        let (has_state, mut nothing) = (state.is_some(), Memory::default());
        let memory = state.unwrap_or(&mut nothing);
        let mut watcher = Watcher::new(self.patterns, setup);
        let followers = watcher.start_all(self.followed, memory, console)?;
        let timeline = Timeline::after(memory.records.iter().map(|it| it.position.timeline));
        let pipe_records: Vec<_> = memory
            .records
            .extract_if(.., |it| it.fingerprint.is_none())
            .collect();
        let files = match has_state {
            true => once::resume(self.files, memory, setup, console)?,
            false => all_fresh(self.files, setup, console)?,
        };
        let has_any_grown =
            !self.pipes.is_empty() || files.iter().any(|(file, record)| has_grown(file, record));
        let mut starts = Vec::new();
        for (file, record) in files {
            let is_dormant = has_any_grown && !setup.flushes && !has_grown(&file, &record);
            starts.push((
                file.path.clone(),
                OnceFile::start(file, record, is_dormant, setup),
            ));
        }
        for (path, _) in self.pipes {
            let name = name_of(&path);
            let known = pipe_records.iter().find(|it| it.name == name).cloned();
            let record = known.unwrap_or_else(|| Record::new(&name, &setup.generator));
            starts.push((path.clone(), Pipe::start(path, record, setup)));
        }
        starts.sort_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
        for (_, start) in starts
            .iter_mut()
            .filter(|(_, it)| !it.position.timeline.has_begun())
        {
            start.position.timeline = timeline;
        }
        let starts = starts.into_iter().map(|(_, start)| start);
        Ok((starts.chain(followers).collect(), watcher))
    }
}

/// Overlapping patterns easily name a file twice, which gets a warning.
fn all_fresh(
    files: Vec<LogFile>,
    setup: &Setup,
    console: &Console,
) -> Result<Vec<(LogFile, Record)>> {
    let mut seen = HashSet::new();
    let fresh = |file: LogFile| {
        if file.is_packed {
            file.text(Arc::default())
                .with_context(|| format!("cannot read {}", file.name))?;
        }
        if !seen.insert(file.identity()) {
            console.warn(format_args!(
                "{} is named twice, so its events count twice",
                file.name
            ));
        }
        let record = Record::new(&file.name, &setup.generator);
        Ok((file, record))
    };
    files.into_iter().map(fresh).collect()
}
