//! What the file system shows of a log and its rotated files.

use std::cmp::Reverse;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::pipe::input::rotation::{is_rotated, modified};

/// The clock that stamps files ticks more often than this.
const CLOCK_STEP: Duration = Duration::from_millis(20);
/// How long to wait for a rotated file that ends in the middle of a line or of its compressed data.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Rotated {
    pub path: PathBuf,
    pub modified: i64,
    inode: u64,
}

/// The rotated files beside `live`, in order of name. A folder that is not there yet has none.
pub fn rotated_files(live: &Path) -> io::Result<Vec<Rotated>> {
    let entries = match fs::read_dir(folder_of(live)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let (live_name, mut files) = (
        live.file_name().unwrap_or_default().to_string_lossy(),
        Vec::new(),
    );
    for entry in entries {
        let name = entry?.file_name();
        if is_rotated(&name.to_string_lossy(), |former| former == live_name)
            && let path = live.with_file_name(name)
            && let Some(file) = fs::metadata(&path).ok().filter(Metadata::is_file)
        {
            files.push(Rotated {
                path,
                modified: modified(&file),
                inode: file.ino(),
            });
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

/// Whether two listings have the same files under the same names.
pub fn have_not_moved(before: &[Rotated], after: &[Rotated]) -> bool {
    let place = |file: &Rotated| (file.path.clone(), file.inode);
    before.iter().map(place).eq(after.iter().map(place))
}

/// Whether a file of this name is the log `live` or one of its rotated files.
pub fn belongs_to(name: &str, live: &Path) -> bool {
    let is_live = |name: &str| Path::new(name) == live;
    is_live(name) || is_rotated(name, is_live)
}

/// Orders the files of one log that were last written to at the same moment, the oldest first.
/// Counted files get higher numbers as they age, and dated ones have lower dates.
pub fn age_by_name(name: &str, live: &str) -> impl Ord + use<> {
    let suffix = name.strip_prefix(live).unwrap_or_default();
    let digits = suffix
        .get(1..)
        .unwrap_or_default()
        .split(|c: char| !c.is_ascii_digit())
        .next();
    let count = digits
        .filter(|digits| digits.len() < 4)
        .and_then(|digits| digits.parse::<u32>().ok());
    (Reverse(count), suffix.to_owned())
}

/// A summary of some files' metadata that changes whenever one of them does. It costs one system
/// call for each file.
#[derive(PartialEq)]
pub struct Glance(Vec<Option<(u64, u64, i64, i64)>>);

impl Glance {
    /// `None` if one has just changed, since a second change might then leave its time as it is.
    pub fn at(files: impl IntoIterator<Item = io::Result<Metadata>>) -> Option<Self> {
        let mut stamps = Vec::new();
        for file in files.into_iter().map(Result::ok) {
            if file
                .as_ref()
                .is_some_and(|it| is_newer_than(it, CLOCK_STEP))
            {
                return None;
            }
            stamps.push(file.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())));
        }
        Some(Self(stamps))
    }
}

pub fn is_being_written(file: &Metadata) -> bool {
    is_newer_than(file, PATIENCE)
}

fn is_newer_than(file: &Metadata, limit: Duration) -> bool {
    file.modified()
        .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < limit))
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent()
        .filter(|it| !it.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
