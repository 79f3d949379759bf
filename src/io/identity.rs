//! Whether two names are one file, such as an output that is also an input.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::output::unbuffered;

/// Whether it stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// Whether it names something that was opened for us, such as `/dev/stderr`. What that holds
/// already is not ours to cut off.
pub fn is_inherited(path: &Path) -> bool {
    is_standard(path)
        || ["/dev/stdout", "/dev/stderr", "/dev/fd"]
            .iter()
            .any(|it| path.starts_with(it))
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent()
        .filter(|it| !it.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// What makes two names the same file.
#[derive(PartialEq, Eq, Hash)]
pub enum Identity {
    Existing { device: u64, inode: u64 },
    ToBeMade(PathBuf),
    StandardOutput,
}

impl Identity {
    /// `None` for devices and pipes, which any number of outputs can share.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Identity::Existing {
            device: metadata.dev(),
            inode: metadata.ino(),
        })
    }

    pub fn of_folder(path: &Path) -> Option<(u64, u64)> {
        fs::metadata(path).ok().map(|it| (it.dev(), it.ino()))
    }

    pub fn of_path(path: &Path) -> Option<Self> {
        if is_standard(path) {
            let metadata = unbuffered(io::stdout()).and_then(|file| file.metadata());
            let file = metadata.ok().and_then(|it| Identity::of(&it));
            return file.or(Some(Identity::StandardOutput));
        }
        if let Ok(metadata) = fs::metadata(path) {
            return Identity::of(&metadata);
        }
        let mut path = std::path::absolute(path).ok()?;
        if let Ok(target) = fs::read_link(&path) {
            path = path.parent()?.join(target);
        }
        let resolved = path.parent()?.canonicalize().ok().zip(path.file_name());
        Some(Identity::ToBeMade(
            resolved.map_or(path.clone(), |(dir, name)| dir.join(name)),
        ))
    }
}
