//! Without a state, finds the files whose lines another file of the run has too.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::{Context, Result};

use super::file::LogFile;
use super::recognise::ByHead;
use super::rotation::{absolute, before_compression, is_rotated};

/// Leaves out a second name of a file, and a copy that compression or rotation has made. Other
/// files may rightly be the same, such as the logs of two machines.
pub fn leave_out(mut files: Vec<LogFile>) -> Result<Vec<LogFile>> {
    let mut seen = HashSet::new();
    files.sort_by_cached_key(|file| file.path.is_symlink());
    files.retain(|file| seen.insert(file.identity()));
    for file in &mut files {
        file.read_head().with_context(|| cannot_read(file))?;
    }
    let (by_head, mut pairs) = (ByHead::new(&files), Vec::new());
    for (at, file) in files
        .iter()
        .enumerate()
        .filter(|(_, it)| !it.head.is_empty())
    {
        let alike = by_head.starting_with(&file.head);
        let others = alike.filter(|other| *other != at && may_be_copies(file, &files[*other]));
        pairs.extend(others.map(|other| (at, other)));
    }
    let mut is_copy = vec![false; files.len()];
    for (at, other) in pairs {
        if is_copy[at] {
            continue;
        }
        for index in [at, other] {
            let file = &mut files[index];
            if file.is_packed && file.packing.is_none() {
                file.measure(|_| None).with_context(|| cannot_read(file))?;
            }
        }
        // Of two that are the same, the one with the greater rank is read.
        let rank = |at: usize| (files[at].len, !files[at].is_packed, Reverse(at));
        is_copy[at] = rank(other) > rank(at)
            && (files[at].is_start_of(&files[other])).with_context(|| cannot_read(&files[at]))?;
    }
    let files = files.into_iter().zip(is_copy);
    Ok(files
        .filter_map(|(file, is_copy)| (!is_copy).then_some(file))
        .collect())
}

fn may_be_copies(a: &LogFile, b: &LogFile) -> bool {
    let [a_name, b_name] = [a, b].map(|file| absolute(&file.path));
    a.is_compressed != b.is_compressed
        || before_compression(&a_name).is_some_and(|it| Some(it) == before_compression(&b_name))
        || is_rotated(&a_name, |it| it == b_name)
        || is_rotated(&b_name, |it| it == a_name)
}

fn cannot_read(file: &LogFile) -> String {
    format!("cannot read {}", file.name)
}
