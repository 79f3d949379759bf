//! Refuses a file that has two parts in one run, such as an output that is also an input.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::args::{OutputArgs, Role};
use super::input::feed::{Opened, is_standard};
use crate::diagnostics::Usage;
use crate::io::output::unbuffered;

/// What makes two names the same file.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Existing { device: u64, inode: u64 },
    ToBeMade(PathBuf),
    StandardOutput,
}

impl Identity {
    /// `None` for devices and pipes, which any number of outputs can share.
    fn of(metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Identity::Existing {
            device: metadata.dev(),
            inode: metadata.ino(),
        })
    }

    fn of_path(path: &Path) -> Option<Self> {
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

/// Refuses to follow one log under two names, which would count each of its events twice.
pub fn refuse_two_names<'a>(logs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let mut seen = HashMap::new();
    for log in logs {
        if let Some(other) = Identity::of_path(log).and_then(|it| seen.insert(it, log)) {
            bail!(Usage(format!(
                "{} is also {}; name each followed log once",
                log.display(),
                other.display()
            )));
        }
    }
    Ok(())
}

impl OutputArgs {
    /// Refuses an output that is also an input, another output, or one of `reserved`.
    pub fn refuse_same_file(
        &self,
        inputs: &[Opened],
        followed: &[PathBuf],
        reserved: &[PathBuf],
    ) -> Result<()> {
        let mut taken = Vec::new();
        for Opened { metadata, name, .. } in inputs {
            taken.push((Identity::of(metadata), format!("the input {name}")));
        }
        for path in followed {
            let name = format!("the input {}", path.display());
            taken.push((Identity::of_path(path), name));
        }
        for path in reserved {
            taken.push((Identity::of_path(path), "part of --state".into()));
        }
        for role in Role::ALL {
            let Some(path) = self.path(role) else {
                continue;
            };
            let name = match role {
                Role::Output if self.output.is_none() => "standard output".into(),
                _ => format!("{} {}", role.option(), path.display()),
            };
            let identity = Identity::of_path(path);
            if let Some((_, other)) = taken
                .iter()
                .find(|(known, _)| known.is_some() && *known == identity)
            {
                bail!(Usage(format!(
                    "{name} is also {other}; choose another file"
                )));
            }
            taken.push((identity, name));
        }
        Ok(())
    }
}
