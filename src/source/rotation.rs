//! What rotation does to logs: it gives them names such as `app.log.2.gz` and `app.log-20240506`.
//! Here they are found, watched for changes and put in order.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::rc::{Rc, Weak};
use std::time::{Duration, UNIX_EPOCH};

use super::Setup;
use super::file::LogFile;
use super::kinds::{Kind, Style, former_names_of_any_style};
use crate::io::identity::folder_of;

/// The clock that stamps files ticks more often than this.
const CLOCK_STEP: Duration = Duration::from_millis(20);
/// How long to wait for a rotated file that ends in the middle of a line or of its compressed data.
const PATIENCE: Duration = Duration::from_secs(1);
const MOST_LINKS: usize = 8;
/// So many files with names of another kind are compared with a log that has moved.
const MOST_TRIED: usize = 64;

/// The names that a rotated file of this name may have had: what is before a `.` or `-` and a
/// digit, or before the extension of a compressor.
pub fn former_names(name: &str) -> impl Iterator<Item = &str> {
    let numbered = |at: &usize| name[at + 1..].starts_with(|next: char| next.is_ascii_digit());
    let ends = name
        .match_indices(['.', '-'])
        .map(|(at, _)| at)
        .filter(numbered);
    ends.filter(|at| !name[*at..].contains('/'))
        .map(|at| &name[..at])
        .chain(before_compression(name))
}

pub fn before_compression(name: &str) -> Option<&str> {
    [".gz", ".zst"].iter().find_map(|it| name.strip_suffix(it))
}

pub fn is_rotated(name: &str, is_log: impl Fn(&str) -> bool) -> bool {
    former_names(name).any(is_log)
}

/// Whether two files are of one log by their names: one is a rotated file of the other, or they
/// differ only in the numbers that rotation adds.
pub fn are_one_log(a: &Path, b: &Path) -> bool {
    let stem = |name: &str| {
        let name = before_compression(name).unwrap_or(name);
        let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
        let words = file.split(|c: char| c.is_ascii_digit() || ".-_".contains(c));
        (folder.to_owned(), words.collect::<String>())
    };
    let [a, b] = [a, b].map(absolute);
    stem(&a) == stem(&b) || is_rotated(&a, |it| it == b) || is_rotated(&b, |it| it == a)
}

/// A path as text. Bytes that are not UTF-8 are spelled out, so that no two paths have one text.
pub fn text_of(path: impl AsRef<Path>) -> String {
    let chunks = path.as_ref().as_os_str().as_encoded_bytes().utf8_chunks();
    chunks
        .map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii()))
        .collect()
}

/// A name for the path that is the same for `app.log` and `./app.log`.
pub fn absolute(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    text_of(path::absolute(path).as_deref().unwrap_or(path))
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

/// The rotated files that a folder had at one moment, under each name that they may have had.
struct Listing {
    stamp: Option<Stamp>,
    rotated: HashMap<String, Vec<(OsString, Style)>>,
    folders: Vec<OsString>,
}

impl Listing {
    /// The files that may be rotated ones of a file in this folder.
    fn files_of(&self, file: &Path) -> impl Iterator<Item = (PathBuf, Style)> {
        let names = self
            .rotated
            .get(&text_of(file.file_name().unwrap_or_default()));
        names
            .into_iter()
            .flatten()
            .map(move |(name, style)| (file.with_file_name(name), *style))
    }
}

/// The path that a file would have in a folder beside it.
fn in_folder(file: &Path, folder: &OsString) -> PathBuf {
    file.with_file_name(folder)
        .join(file.file_name().unwrap_or_default())
}

/// The last listing of each folder that is in use, so that a thousand logs in it share one.
#[derive(Clone, Default)]
pub struct Listings(Rc<RefCell<HashMap<PathBuf, Weak<Listing>>>>);

impl Listings {
    /// A folder that is not there yet has no files.
    fn of(&self, folder: &Path) -> io::Result<Rc<Listing>> {
        let (stamp, mut all) = (Stamp::of(fs::metadata(folder)), self.0.borrow_mut());
        let known = all.get(folder).and_then(Weak::upgrade);
        if let Some(listing) = known.filter(|it| stamp.is_some() && it.stamp == stamp) {
            return Ok(listing);
        }
        let mut rotated = HashMap::<_, Vec<_>>::new();
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            entries => Some(entries?),
        };
        let mut folders = Vec::new();
        for entry in entries.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name();
            for (former, style) in former_names_of_any_style(&text_of(&name)) {
                rotated
                    .entry(former)
                    .or_default()
                    .push((name.clone(), style));
            }
            folders.extend(entry.file_type()?.is_dir().then_some(name));
        }
        let listing = Rc::new(Listing {
            stamp,
            rotated,
            folders,
        });
        if all.insert(folder.into(), Rc::downgrade(&listing)).is_none() {
            all.retain(|_, listing| listing.strong_count() > 0);
        }
        Ok(listing)
    }
}

/// Lists the rotated files of one log.
pub struct Folder {
    pub live: PathBuf,
    /// Files that have been named or matched, and that belong to the log although their names do
    /// not say so.
    renamed: Vec<PathBuf>,
    /// The kinds of names that its rotated files have.
    kinds: Vec<Kind>,
    /// Keeps the listings that it uses from being dropped.
    listings: Vec<Rc<Listing>>,
}

impl Folder {
    pub fn new(live: PathBuf, renamed: Vec<PathBuf>) -> Self {
        Self {
            live,
            renamed,
            kinds: vec![Kind::USUAL],
            listings: Vec::new(),
        }
    }

    /// Takes a file for one of the log's, whatever its name.
    pub fn adopt(&mut self, path: &Path) {
        self.renamed.retain(|known| known != path && known.exists());
        self.renamed.push(path.into());
    }

    /// The rotated files in order of name, each with its metadata. If the log is a link, those
    /// beside its target count too.
    pub fn rotated_files(&mut self, setup: &Setup) -> io::Result<Vec<(PathBuf, Metadata)>> {
        let target = |link: &PathBuf| Some(link.with_file_name(fs::read_link(link).ok()?));
        let links = std::iter::successors(Some(self.live.clone()), target).take(MOST_LINKS);
        let (mut paths, mut listings) = (self.renamed.clone(), Vec::new());
        for live in links.chain(self.renamed.iter().cloned()) {
            for kind in &self.kinds {
                let beside = kind
                    .folder
                    .as_ref()
                    .map_or(live.clone(), |it| in_folder(&live, it));
                let listing = setup.listings.of(folder_of(&beside))?;
                paths.extend(
                    listing
                        .files_of(&beside)
                        .filter(|it| it.1 == kind.style)
                        .map(|it| it.0),
                );
                listings.push(listing);
            }
        }
        self.listings = listings;
        setup.leave_out_outputs(&mut paths);
        paths.sort();
        let with_metadata = |path: PathBuf| {
            let metadata = fs::metadata(&path).ok().filter(Metadata::is_file)?;
            Some((path, metadata))
        };
        Ok(paths.into_iter().filter_map(with_metadata).collect())
    }

    /// Takes the files that are named like this one for the log's too.
    pub fn learn(&mut self, rotated: &Path) {
        let kind = Kind::of(rotated, &self.live).filter(|it| !self.kinds.contains(it));
        self.kinds.extend(kind);
    }

    /// The files that would be the log's if their kinds of names were known.
    pub fn files_of_other_kinds(&self, setup: &Setup) -> Vec<PathBuf> {
        let folders = setup
            .listings
            .of(folder_of(&self.live))
            .map_or(Vec::new(), |it| it.folders.clone());
        let mut paths = Vec::new();
        for folder in folders.into_iter().map(Some).chain([None]) {
            let beside = folder
                .as_ref()
                .map_or(self.live.clone(), |it| in_folder(&self.live, it));
            let Ok(listing) = setup.listings.of(folder_of(&beside)) else {
                continue;
            };
            let is_other = |(_, style): &(_, Style)| {
                !self.kinds.contains(&Kind {
                    folder: folder.clone(),
                    style: *style,
                })
            };
            paths.extend(listing.files_of(&beside).filter(is_other).map(|it| it.0));
        }
        setup.leave_out_outputs(&mut paths);
        // The newest is the likeliest.
        paths.sort_by_cached_key(|it| Reverse(fs::metadata(it).map_or(0, |it| modified(&it))));
        paths.truncate(MOST_TRIED);
        paths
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
