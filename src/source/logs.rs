//! Which logs `--follow` follows: those that are named, and those that its patterns find, at the
//! start and later. A rotated file is never a log of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use glob::{MatchOptions, Pattern};

use super::file::LogFile;
use super::follow::Follower;
use super::record::{Memory, Record};
use super::rotation::{absolute, former_names, is_rotated, leave_out_outputs};
use super::survey::{Surveyor, belongs_to};
use super::{Setup, Source, Start};
use crate::diagnostics::Usage;
use crate::diagnostics::console::Console;
use crate::io::identity::Identity;

const AS_IN_A_SHELL: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

pub fn is_pattern(name: &Path) -> bool {
    let is_one = |text: &str| text.contains(['*', '?', '[']) && Pattern::new(text).is_ok();
    name.to_str().is_some_and(is_one) && !name.exists()
}

pub fn matches(pattern: &Path) -> Vec<PathBuf> {
    if pattern.exists() {
        return vec![pattern.into()];
    }
    let found = glob::glob_with(&pattern.to_string_lossy(), AS_IN_A_SHELL);
    found
        .into_iter()
        .flatten()
        .flatten()
        .filter(|path| !path.is_dir())
        .collect()
}

/// A shell passes `app.log*` on if nothing matches it. That names `app.log`, which is waited for.
pub fn awaited_log(pattern: &Path) -> Option<PathBuf> {
    let name = pattern.to_str()?.strip_suffix('*')?;
    (name.ends_with(char::is_alphanumeric) && !is_pattern(name.as_ref())).then(|| name.into())
}

pub struct Watcher {
    pub patterns: Vec<PathBuf>,
    setup: Setup,
    /// The matches that cannot be read, and have had their warning.
    unreadable: HashSet<PathBuf>,
}

impl Watcher {
    pub fn new(patterns: Vec<PathBuf>, setup: &Setup) -> Self {
        Self {
            patterns,
            setup: setup.clone(),
            unreadable: HashSet::new(),
        }
    }

    /// The files that match now, apart from those that the run writes. Links come last, so that a
    /// log with two names is followed under its own.
    fn found(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = self.patterns.iter().flat_map(|it| matches(it)).collect();
        files.retain(|path| path.is_file());
        leave_out_outputs(&mut files, &self.setup.outputs);
        files.sort_by_cached_key(|path| path.is_symlink());
        let with_its_log = |path: PathBuf| self.missing_log_of(&path).into_iter().chain([path]);
        files.into_iter().flat_map(with_its_log).collect()
    }

    /// Right after a rotation, `*.log*` may find `app.log.1` and no `app.log`.
    fn missing_log_of(&self, rotated: &Path) -> Option<PathBuf> {
        let stems = self
            .patterns
            .iter()
            .filter_map(|it| Pattern::new(it.to_str()?.strip_suffix('*')?).ok());
        let is_log =
            |log: &&Path| log.extension().is_some() && stems.clone().any(|it| it.matches_path(log));
        let log = former_names(rotated.to_str()?)
            .map(Path::new)
            .find(is_log)?;
        (!log.exists()).then(|| log.into())
    }

    /// The pattern that would find this log, and the name that it would give it.
    fn pattern_of(&self, log: &str) -> Option<(&PathBuf, PathBuf)> {
        self.patterns.iter().find_map(|pattern| {
            let here = if pattern.is_relative() {
                absolute(".")
            } else {
                String::new()
            };
            let name = Path::new(log).strip_prefix(here).ok()?;
            let glob = Pattern::new(pattern.strip_prefix(".").unwrap_or(pattern).to_str()?).ok()?;
            glob.matches_path_with(name, AS_IN_A_SHELL)
                .then(|| (pattern, name.into()))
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
        let remembered = memory
            .records
            .iter()
            .filter_map(|it| self.pattern_of(it.log.as_ref()?));
        let mut seen: HashSet<_> = paths.iter().map(|path| Identity::of_path(path)).collect();
        let others = self
            .found()
            .into_iter()
            .chain(remembered.map(|(_, name)| name));
        paths.extend(others.filter(|path| seen.insert(Identity::of_path(path))));

        let mut starts = Vec::new();
        for Log {
            live,
            rotated,
            renamed,
            records,
        } in sort_into_logs(&paths, memory, &self.setup)?
        {
            let log = absolute(&live);
            // `followed` has one entry for a pattern, and none for its logs, which come and go.
            let pattern = self.pattern_of(&log).filter(|_| !named.contains(&log));
            let earlier = match pattern {
                Some((pattern, _)) => memory
                    .followed
                    .remove(&log)
                    .or(memory.followed.get(&absolute(pattern)).copied()),
                None => memory.followed.insert(log, None),
            };
            memory.records.extend(records);
            let surveyor = Surveyor::new(live, rotated, renamed, earlier, &self.setup);
            starts.push(Follower::start(
                surveyor,
                pattern.is_some(),
                memory,
                console,
            )?);
        }
        for pattern in &self.patterns {
            memory.followed.insert(absolute(pattern), None);
            if matches(pattern).is_empty() && awaited_log(pattern).is_none() {
                console.warn(format_args!(
                    "{} does not exist yet, and is waited for",
                    pattern.display()
                ));
            }
        }
        Ok(starts)
    }

    /// The logs that have appeared. `running` are the sources with their given names.
    pub fn look(
        &mut self,
        running: &mut [(&str, &mut dyn Source)],
        console: &Console,
    ) -> Vec<Start> {
        let mut logs: HashSet<_> = running.iter().map(|(name, _)| absolute(name)).collect();
        let (warned, mut starts) = (std::mem::take(&mut self.unreadable), Vec::<Start>::new());
        for path in self.found() {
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
            let surveyor = Surveyor::new(
                path.clone(),
                Vec::new(),
                Vec::new(),
                Some(None),
                &self.setup,
            );
            match Follower::start(surveyor, true, &mut Memory::default(), console) {
                Ok(start) => starts.push(start),
                Err(error) => {
                    console.warn_all((!warned.contains(&path)).then(|| format!("{error:#}")));
                    self.unreadable.insert(path);
                }
            }
            logs.insert(log);
        }
        starts
    }
}

#[derive(Default)]
struct Log {
    live: PathBuf,
    /// The paths that are its rotated files by their names, and those that are by their content.
    rotated: Vec<PathBuf>,
    renamed: Vec<PathBuf>,
    /// The records that are this log's by their names. Other logs are not matched against them, so
    /// logs that begin alike keep their own places.
    records: Vec<Record>,
}

/// Takes the records of each log out of `memory`.
fn sort_into_logs(paths: &[PathBuf], memory: &mut Memory, setup: &Setup) -> Result<Vec<Log>> {
    let (mut logs, mut seen) = (Vec::new(), HashMap::new());
    for (live, rotated) in group(paths, memory) {
        if let Some(other) = Identity::of_path(&live).and_then(|it| seen.insert(it, live.clone())) {
            bail!(Usage(format!(
                "{} is also {}; name each followed log once",
                live.display(),
                other.display()
            )));
        }
        let log = absolute(&live);
        let records = memory
            .records
            .extract_if(.., |it| belongs_to(it, &log))
            .collect();
        logs.push(Log {
            live,
            rotated,
            records,
            ..Log::default()
        });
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
    Ok(known)
}

/// Each live file, with the paths that name its rotated files.
fn group(paths: &[PathBuf], memory: &Memory) -> BTreeMap<PathBuf, Vec<PathBuf>> {
    let named: HashMap<_, _> = paths.iter().map(|path| (absolute(path), path)).collect();
    // Right after a rotation, `app.log*` may match only the rotated files.
    let live_named = |name: &str| match named.get(&absolute(name)) {
        Some(&path) => Some(path.clone()),
        None => memory.followed.get(&absolute(name)).map(|_| name.into()),
    };
    let mut logs = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        match former_names(&path.to_string_lossy()).find_map(live_named) {
            Some(live) => logs.entry(live).or_default().push(path.clone()),
            None => drop(logs.entry(path.clone()).or_default()),
        }
    }
    logs
}
