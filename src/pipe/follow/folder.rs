//! What the file system shows of a log and its rotated files.

use std::cmp::Reverse;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::pipe::input::rotation::{is_rotated, modified};

#[derive(PartialEq)]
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

/// Changes whenever there may be something new to read, and costs only a few system calls.
#[derive(PartialEq)]
pub struct Glance(Vec<Option<(u64, u64, i64, i64)>>);

impl Glance {
    pub fn at<'a>(live: &Path, held: impl Iterator<Item = &'a File>) -> Self {
        let named = [live, folder_of(live)].into_iter().map(fs::metadata);
        let changed = |it: Metadata| (it.ino(), it.len(), it.ctime(), it.ctime_nsec());
        Self(
            named
                .chain(held.map(File::metadata))
                .map(|it| it.ok().map(changed))
                .collect(),
        )
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent()
        .filter(|it| !it.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
