//! What rotation does to logs: it gives them names such as `app.log.2.gz` and `app.log-20240506`,
//! and keeps the time at which each was last written to.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path};

use serde::{Deserialize, Serialize};

/// The names that a rotated file of this name may have had: what is before a `.` or `-` and a digit.
pub fn former_names(name: &str) -> impl Iterator<Item = &str> {
    let numbered = |at: &usize| name[at + 1..].starts_with(|next: char| next.is_ascii_digit());
    let ends = name
        .match_indices(['.', '-'])
        .map(|(at, _)| at)
        .filter(numbered);
    ends.filter(|at| !name[*at..].contains('/'))
        .map(|at| &name[..at])
}

pub fn is_rotated(name: &str, is_input: impl Fn(&str) -> bool) -> bool {
    former_names(name).any(is_input)
}

/// Nanoseconds since 1970.
pub fn modified(metadata: &Metadata) -> i64 {
    metadata
        .mtime()
        .saturating_mul(1_000_000_000)
        .saturating_add(metadata.mtime_nsec())
}

/// A time for each log that has been followed. Rotated files that were last written to by that time
/// are done with, so the state need not list them, however many there are.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Followed(BTreeMap<String, i64>);

impl Followed {
    pub fn done_until(&self, log: &Path) -> Option<i64> {
        self.0.get(&absolute(log)).copied()
    }

    pub fn set(&mut self, log: &Path, done_until: i64) {
        self.0.insert(absolute(log), done_until);
    }

    pub fn is_done_with(&self, file: &Path, modified: i64) -> bool {
        let is_done = |log: &str| self.0.get(log).is_some_and(|until| modified <= *until);
        !self.is_empty() && is_rotated(&absolute(file), is_done)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The same for `app.log` and `./app.log`.
pub fn absolute(path: &Path) -> String {
    path::absolute(path)
        .as_deref()
        .unwrap_or(path)
        .display()
        .to_string()
}
