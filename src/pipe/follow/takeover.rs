//! Where a follower begins: which rotated files it reads, and what earlier runs know of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::folder::{self, Rotated, belongs_to};
use super::search::Search;
use crate::diagnostics::console::Console;
use crate::io::unpack::Fallback;
use crate::pipe::input::rotation::modified;
use crate::pipe::logs::claim::claim;
use crate::pipe::logs::log::Log;
use crate::pipe::resume::files::Files;

/// Takes the logs of `live` out of `files`, but none that is named after one of the `others`. The
/// first start begins with the oldest rotated file that is `named`, or that a run has begun to read.
pub fn take_over(
    live: &Path,
    named: &[PathBuf],
    others: &[&PathBuf],
    files: &mut Files,
    encoding: Fallback,
    console: &Console,
) -> Result<(Search, Vec<Log>)> {
    let rotated = folder::rotated_files(live)?;
    let stored = files.followed.done_until(live);
    let mut search = Search::new(live, encoding, stored.unwrap_or(i64::MIN));
    let (logs, oldest_known) = adopt(&search, &rotated, others, files)?;

    // A name that no file has is a pattern that matched nothing, or was rotated a moment ago.
    let names_all = named.iter().any(|path| !path.exists());
    let names: HashSet<_> = named.iter().map(|path| path.file_name()).collect();
    let is_named = |file: &&Rotated| names_all || names.contains(&file.path.file_name());
    let named_times = rotated.iter().filter(is_named).map(|file| file.modified);
    if stored.is_none() {
        let oldest = named_times.clone().chain(oldest_known).min();
        let newest = rotated.iter().map(|file| file.modified).max();
        search.done_until = oldest.map(|time| time - 1).or(newest).unwrap_or(i64::MIN);
    }

    let name = live.display();
    if stored.is_none() && named_times.count() > 0 {
        console.warn(format_args!(
            "the rotated files of {name} are read to their ends first, oldest first; then {name} \
             is followed"
        ));
    }
    if !live.exists() {
        console.warn(format_args!("{name} does not exist yet, and is waited for"));
    }
    Ok((search, logs))
}

/// Returns the known logs that belong to this followed log, by their bytes or their names, and the
/// time of the oldest rotated file that holds one of them.
fn adopt(
    search: &Search,
    rotated: &[Rotated],
    others: &[&PathBuf],
    files: &mut Files,
) -> Result<(Vec<Log>, Option<i64>)> {
    let in_last_run = files.inputs.len();
    // Earlier runs have already warned that these files are gone, so they count as finished.
    let absent = files.absent.drain(..).map(|log| Log {
        is_finished: true,
        ..log
    });
    let known: Vec<_> = files.inputs.drain(..).chain(absent).collect();

    // Opening a compressed file unpacks it, which is of no use while nothing is known.
    let opening = search.open(if known.is_empty() { &[] } else { rotated }, &known);
    if let Some((path, error)) = opening.failures.into_iter().find(|it| it.0 == search.live) {
        return Err(error).with_context(|| format!("cannot read {}", path.display()));
    }
    let is_free = |log: &Log| !others.iter().any(|other| belongs_to(&log.name, other));
    let mut free: Vec<_> = known
        .iter()
        .map(|log| is_free(log).then(|| log.clone()))
        .collect();
    let mut claimed = claim(opening.files, &mut free)?;
    claimed.retain(|it| it.known.is_some());
    let oldest = claimed
        .iter()
        .filter(|it| it.opened.path() != search.live)
        .map(|it| modified(&it.opened.metadata))
        .min();

    let mut ours = Vec::new();
    for (index, (log, unclaimed)) in known.into_iter().zip(free).enumerate() {
        let has_our_bytes = is_free(&log) && unclaimed.is_none();
        if has_our_bytes || (log.fingerprint.is_some() && belongs_to(&log.name, &search.live)) {
            ours.push(log);
        } else if index < in_last_run {
            files.inputs.push(log);
        } else {
            files.absent.push(log);
        }
    }
    Ok((ours, oldest))
}
