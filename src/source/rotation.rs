//! What rotation does to logs: it gives them names such as `app.log.2.gz` and `app.log-20240506`.
//! Here they are found, watched for changes and put in order.

use std::cmp::Reverse;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use super::file::LogFile;
use crate::io::identity::Identity;

/// The clock that stamps files ticks more often than this.
const CLOCK_STEP: Duration = Duration::from_millis(20);
/// How long to wait for a rotated file that ends in the middle of a line or of its compressed data.
const PATIENCE: Duration = Duration::from_secs(1);
const MOST_LINKS: usize = 8;

/// The names that a rotated file of this name may have had: what is before a `.` or `-` and a
/// digit.
pub fn former_names(name: &str) -> impl Iterator<Item = &str> {
    let numbered = |at: &usize| name[at + 1..].starts_with(|next: char| next.is_ascii_digit());
    let ends = name
        .match_indices(['.', '-'])
        .map(|(at, _)| at)
        .filter(numbered);
    ends.filter(|at| !name[*at..].contains('/'))
        .map(|at| &name[..at])
}

pub fn is_rotated(name: &str, is_log: impl Fn(&str) -> bool) -> bool {
    former_names(name).any(is_log)
}

/// A name for the path that is the same for `app.log` and `./app.log`.
pub fn absolute(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    path::absolute(path)
        .as_deref()
        .unwrap_or(path)
        .display()
        .to_string()
}

/// A file that the run writes is never one of its logs, whatever its name.
pub fn leave_out_outputs(paths: &mut Vec<PathBuf>, outputs: &[PathBuf]) {
    let outputs: Vec<_> = outputs
        .iter()
        .filter_map(|it| Identity::of_path(it))
        .collect();
    paths.retain(|path| Identity::of_path(path).is_none_or(|it| !outputs.contains(&it)));
}

/// Nanoseconds since 1970.
pub fn modified(metadata: &Metadata) -> i64 {
    let seconds = metadata.mtime().saturating_mul(1_000_000_000);
    seconds.saturating_add(metadata.mtime_nsec())
}

pub fn is_being_written(file: &Metadata) -> bool {
    file.modified()
        .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < PATIENCE))
}

/// Whether the file has just been written to, renamed, or given other metadata.
pub fn has_just_changed(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| has_changed_within(&file, PATIENCE))
}

fn changed(file: &Metadata) -> Duration {
    Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32)
}

fn has_changed_within(file: &Metadata, limit: Duration) -> bool {
    UNIX_EPOCH
        .elapsed()
        .is_ok_and(|now| now.abs_diff(changed(file)) < limit)
}

/// Metadata that changes whenever a file or folder does. It is all zeros for one that is missing.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stamp {
    inode: u64,
    len: u64,
    changed: Duration,
}

impl Stamp {
    /// `None` if it has just changed, since a second change might then leave its time as it is.
    pub fn of(metadata: io::Result<Metadata>) -> Option<Self> {
        let Ok(file) = metadata else {
            return Some(Self::default());
        };
        (!has_changed_within(&file, CLOCK_STEP)).then_some(Self {
            inode: file.ino(),
            len: file.len(),
            changed: changed(&file),
        })
    }
}

/// Lists the rotated files of one log.
pub struct Folder {
    pub live: PathBuf,
    /// Files that have been named or matched, and that belong to the log although their names do
    /// not say so.
    renamed: Vec<PathBuf>,
    outputs: Arc<[PathBuf]>,
    /// The last listing, and the stamps of the folders that it is from.
    listed: Option<(Vec<Stamp>, Vec<PathBuf>)>,
}

impl Folder {
    pub fn new(live: PathBuf, renamed: Vec<PathBuf>, outputs: Arc<[PathBuf]>) -> Self {
        Self {
            live,
            renamed,
            outputs,
            listed: None,
        }
    }

    /// Takes a file for one of the log's, whatever its name.
    pub fn adopt(&mut self, path: &Path) {
        self.renamed.retain(|known| known != path && known.exists());
        self.renamed.push(path.into());
        self.listed = None;
    }

    /// The rotated files in order of name, each with its metadata. If the log is a link, those
    /// beside its target count too.
    pub fn rotated_files(&mut self) -> io::Result<Vec<(PathBuf, Metadata)>> {
        let target = |link: &PathBuf| Some(link.with_file_name(fs::read_link(link).ok()?));
        let names: Vec<_> = std::iter::successors(Some(self.live.clone()), target)
            .take(MOST_LINKS)
            .chain(self.renamed.iter().cloned())
            .collect();
        let stamps: Option<Vec<_>> = names
            .iter()
            .map(|name| Stamp::of(fs::metadata(folder_of(name))))
            .collect();
        let paths = match self.listed.take() {
            Some((before, paths)) if Some(&before) == stamps.as_ref() => paths,
            _ => self.list(&names)?,
        };
        let with_metadata = |path: &PathBuf| {
            Some((
                path.clone(),
                fs::metadata(path).ok().filter(Metadata::is_file)?,
            ))
        };
        let files = paths.iter().filter_map(with_metadata).collect();
        self.listed = stamps.map(|stamps| (stamps, paths));
        Ok(files)
    }

    /// A folder that is not there yet has no files.
    fn list(&self, names: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
        let mut paths = self.renamed.clone();
        for live in names {
            let entries = match fs::read_dir(folder_of(live)) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                entries => entries?,
            };
            let live_name = live.file_name().unwrap_or_default().to_string_lossy();
            for entry in entries {
                let name = entry?.file_name();
                if is_rotated(&name.to_string_lossy(), |former| former == live_name) {
                    paths.push(live.with_file_name(name));
                }
            }
        }
        leave_out_outputs(&mut paths, &self.outputs);
        paths.sort();
        Ok(paths)
    }

    pub fn is_live(&self, file: &LogFile) -> bool {
        fs::metadata(&self.live).is_ok_and(|live| (live.dev(), live.ino()) == file.identity())
    }

    /// Puts files in the order in which they were written: by the dates in their names if all that
    /// are `unread` have one, and otherwise by when they were last modified.
    pub fn sort<T>(&self, files: &mut [(LogFile, T)], is_unread: impl Fn(&(LogFile, T)) -> bool) {
        let mut unread = files
            .iter()
            .filter(|it| is_unread(it) && !self.is_live(&it.0));
        let has_dates = unread.all(|(file, _)| is_date(&suffix_numbers(file)));
        files.sort_by_cached_key(|(file, _)| {
            let numbers = suffix_numbers(file);
            let date = Some(numbers.clone()).filter(|it| has_dates && is_date(it));
            // Counted files get higher numbers as they age.
            let count = numbers.first().copied().filter(|_| !is_date(&numbers));
            (
                self.is_live(file),
                date,
                modified(&file.metadata),
                Reverse(count),
                numbers,
            )
        });
    }
}

/// The numbers at the end of a rotated file's name, as in `-2024-05-06.2.gz`.
fn suffix_numbers(file: &LogFile) -> Vec<u64> {
    let name = match file.is_compressed {
        true => file.name.trim_end_matches(char::is_alphabetic),
        false => &file.name,
    };
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_T:".contains(c));
    let suffix = name[stem.len()..].trim_start_matches(|c| c != '.' && c != '-');
    suffix
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}

/// Whether they begin with a year, or are seconds since 1970, so that their order is that of time.
fn is_date(numbers: &[u64]) -> bool {
    let first = numbers.first().map_or(String::new(), u64::to_string);
    match first.len() {
        4 => first.starts_with("20") && numbers.len() > 1,
        10 | 13 => true,
        len => len >= 6 && first.starts_with("20"),
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent()
        .filter(|it| !it.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
