//! Which logs `--follow` follows: those that are named, and those that its patterns find, at the
//! start and later. A rotated file is never a log of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::file::LogFile;
use super::follow::Follower;
use super::pattern::Pattern;
use super::policy::{LeavesOut, Log};
use super::record::{Memory, Record, Status};
use super::rotation::{Folder, absolute, former_names, is_rotated, text_of};
use super::survey::Surveyor;
use super::{Setup, Source, Start};
use crate::diagnostics::console::Console;
use crate::diagnostics::is_out_of_files;
use crate::io::identity::Identity;

/// A shell passes `app.log*` on if nothing matches it. That names `app.log`, which is waited for.
pub fn awaited_log(pattern: &Pattern) -> Option<PathBuf> {
    let name = pattern.typed.to_str()?.strip_suffix('*')?;
    (name.ends_with(char::is_alphanumeric) && Pattern::new(name.as_ref()).is_none())
        .then(|| name.into())
}

pub struct Watcher {
    pub patterns: Vec<Pattern>,
    /// Those of them that end in `*`, without it.
    stems: Vec<Pattern>,
    setup: Setup,
    /// The matches that cannot be read, and have had their warning.
    unreadable: HashSet<PathBuf>,
}

impl Watcher {
    pub fn new(patterns: Vec<Pattern>, setup: &Setup) -> Self {
        let stem = |it: &Pattern| {
            Some(Pattern::or_name(
                it.typed.to_str()?.strip_suffix('*')?.as_ref(),
            ))
        };
        Self {
            stems: patterns.iter().filter_map(stem).collect(),
            patterns,
            setup: setup.clone(),
            unreadable: HashSet::new(),
        }
    }

    /// The files that match now, apart from those that the run writes. Links come last, so that a
    /// log with two names is followed under its own.
    fn found(&self, is_new: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut files: Vec<_> = self.patterns.iter().flat_map(Pattern::files).collect();
        files.retain(|path| is_new(path) && path.is_file());
        self.setup.leave_out_outputs(&mut files);
        files.sort_by_cached_key(|path| path.is_symlink());
        let with_its_log = |path: PathBuf| self.missing_log_of(&path).into_iter().chain([path]);
        files.into_iter().flat_map(with_its_log).collect()
    }

    /// Right after a rotation, `*.log*` may find `app.log.1` and no `app.log`.
    fn missing_log_of(&self, rotated: &Path) -> Option<PathBuf> {
        let is_log =
            |log: &&Path| log.extension().is_some() && self.stems.iter().any(|it| it.matches(log));
        let log = former_names(rotated.to_str()?)
            .map(Path::new)
            .find(is_log)?;
        (!log.exists()).then(|| log.into())
    }

    /// The pattern that would find this log, and the name that it would give it.
    fn pattern_of(&self, log: &str) -> Option<(&PathBuf, PathBuf)> {
        self.patterns.iter().find_map(|pattern| {
            let here = if pattern.typed.is_relative() {
                absolute(".")
            } else {
                String::new()
            };
            let name = Path::new(log).strip_prefix(here).ok()?;
            pattern.matches(name).then(|| (&pattern.typed, name.into()))
        })
    }

    /// The logs that are there when a run starts, or were when the last one stopped.
    pub fn start_all(
        &mut self,
        mut paths: Vec<PathBuf>,
        memory: &mut Memory,
        console: &Console,
    ) -> Result<Vec<Start>> {
        let named: HashSet<_> = paths.iter().map(absolute).collect();
        // A log that has gone with text still to be read may have left rotated files.
        let open = memory
            .records
            .iter()
            .filter(|it| matches!(it.status, Status::Open(_)));
        let remembered = open.filter_map(|it| self.pattern_of(it.log.as_ref()?));
        paths.sort_by_cached_key(|path| path.is_symlink());
        paths.extend(
            self.found(|_| true)
                .into_iter()
                .chain(remembered.map(|(_, name)| name)),
        );
        let (mut files, mut names) = (HashSet::new(), HashSet::new());
        paths.retain(|path| names.insert(absolute(path)) && files.insert(Identity::of_path(path)));

        let mut starts = Vec::new();
        for Paths {
            live,
            rotated,
            renamed,
            records,
        } in sort_into_logs(&paths, memory, &self.setup)
        {
            let log = absolute(&live);
            let has_records = records.iter().any(|it| it.log.as_ref() == Some(&log));
            // `followed` has one entry for a pattern, and none for its logs, which come and go.
            let pattern = self.pattern_of(&log).filter(|_| !named.contains(&log));
            let followed = match pattern {
                Some((pattern, _)) => memory
                    .followed
                    .remove(&log)
                    .or(memory.followed.get(&absolute(pattern)).copied()),
                None => memory.followed.insert(log, None),
            };
            let leaves_out = LeavesOut::of(followed, has_records, memory);
            memory.records.extend(records);
            let log = Log::new(Folder::new(live, renamed), rotated, leaves_out);
            let surveyor = Surveyor::new(log, &self.setup);
            starts.push(Follower::start(
                surveyor,
                pattern.is_some(),
                memory,
                console,
            )?);
        }
        memory.count_logs(starts.len());
        for pattern in &self.patterns {
            memory.followed.insert(absolute(&pattern.typed), None);
            if pattern.files().is_empty() && awaited_log(pattern).is_none() {
                console.warn(format_args!(
                    "{} does not exist yet, and is waited for",
                    pattern.typed.display()
                ));
            }
        }
        Ok(starts)
    }

    /// The logs that have appeared. `running` are the sources with their given names.
    pub fn look(
        &mut self,
        running: &mut [(&str, &mut dyn Source)],
        memory: &mut Memory,
        console: &Console,
    ) -> Result<Vec<Start>> {
        let names: HashSet<&str> = running.iter().map(|(name, _)| *name).collect();
        let is_known =
            |name: &str| names.contains(name) || is_rotated(name, |former| names.contains(former));
        let found = self.found(|path| !is_known(&text_of(path)));
        let mut logs: HashSet<_> = names
            .iter()
            .filter(|_| !found.is_empty())
            .map(absolute)
            .collect();
        let (warned, mut starts) = (std::mem::take(&mut self.unreadable), Vec::<Start>::new());
        for path in found {
            let log = absolute(&path);
            if logs.contains(&log) || is_rotated(&log, |former| logs.contains(former)) {
                continue;
            }
            if let Some(file) = LogFile::measured(&path, self.setup.encoding)
                && (running.iter_mut().any(|(_, source)| source.claims(&file))
                    || starts.iter_mut().any(|it| it.source.claims(&file)))
            {
                continue;
            }
            let folder = Folder::new(path.clone(), Vec::new());
            let surveyor = Surveyor::new(
                Log::new(folder, Vec::new(), LeavesOut::Nothing),
                &self.setup,
            );
            match Follower::start(surveyor, true, memory, console) {
                Ok(start) => starts.push(start),
                Err(error) if error.downcast_ref().is_some_and(is_out_of_files) => {
                    return Err(error);
                }
                Err(error) => {
                    console.warn_all((!warned.contains(&path)).then(|| format!("{error:#}")));
                    self.unreadable.insert(path);
                }
            }
            logs.insert(log);
        }
        Ok(starts)
    }
}

/// What has been named or found of one log.
#[derive(Default)]
struct Paths {
    live: PathBuf,
    /// The paths that are its rotated files by their names, and those that are by their content.
    rotated: Vec<PathBuf>,
    renamed: Vec<PathBuf>,
    /// The records that are this log's by their names. Other logs are not matched against them, so
    /// logs that begin alike keep their own places.
    records: Vec<Record>,
}

/// Takes the records of each log out of `memory`.
fn sort_into_logs(paths: &[PathBuf], memory: &mut Memory, setup: &Setup) -> Vec<Paths> {
    let new = |(live, rotated)| Paths {
        live,
        rotated,
        ..Paths::default()
    };
    let mut logs: Vec<_> = group(paths, memory).into_iter().map(new).collect();
    let places: HashMap<_, _> = logs
        .iter()
        .map(|it| absolute(&it.live))
        .zip(0usize..)
        .collect();
    for record in memory.records.split_off(0) {
        let name = record.log();
        let place = former_names(&name)
            .chain([&*name])
            .find_map(|it| places.get(it));
        match place.filter(|_| record.fingerprint.is_some()) {
            Some(place) => logs[*place].records.push(record),
            None => memory.records.push(record),
        }
    }
    let (mut known, new): (Vec<_>, Vec<_>) =
        logs.into_iter().partition(|it| !it.records.is_empty());
    for log in new {
        let may_be_renamed =
            !known.is_empty() && !memory.followed.contains_key(&absolute(&log.live));
        let file = may_be_renamed
            .then(|| LogFile::measured(&log.live, setup.encoding))
            .flatten();
        let has_moved = |it: &Record| {
            file.as_ref()
                .is_some_and(|file| it.has_rows_in(file) && !it.is_also_elsewhere(file))
        };
        match known.iter_mut().find(|it| it.records.iter().any(has_moved)) {
            Some(former) => former.renamed.push(log.live),
            None => known.push(log),
        }
    }
    known.sort_by(|a, b| a.live.cmp(&b.live));
    known
}

/// Each live file, with the paths that name its rotated files.
pub fn group(paths: &[PathBuf], memory: &Memory) -> BTreeMap<PathBuf, Vec<PathBuf>> {
    let named: HashMap<_, _> = paths.iter().map(|path| (absolute(path), path)).collect();
    // Right after a rotation, `app.log*` may match only the rotated files.
    let live_named = |name: &str| match named.get(&absolute(name)) {
        Some(&path) => Some(path.clone()),
        None => memory.followed.get(&absolute(name)).map(|_| name.into()),
    };
    let mut logs = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        match former_names(&text_of(path)).find_map(live_named) {
            Some(live) => logs.entry(live).or_default().push(path.clone()),
            None => drop(logs.entry(path.clone()).or_default()),
        }
    }
    logs
}
