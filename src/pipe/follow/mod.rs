//! `--follow`. A followed log is one input with one watermark, whose text is that of its rotated
//! files, oldest first, and then that of the live one. So its rows do not depend on when it was
//! rotated, or on when the follower was running.

mod folder;
mod follower;
mod search;
mod takeover;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use highwater::WatermarkGenerator;

use super::args::InputArgs;
use super::input::Inputs;
use super::input::feed::is_standard;
use super::input::rotation::{Followed, absolute, former_names};
use super::input::source::Source;
use super::logs::log::Log;
use super::resume::files::Files;
use super::same_file::refuse_two_names;
use crate::diagnostics::console::Console;
use crate::stream::Stream;
use follower::{Follower, Next};

/// What came of looking for more text in the followed logs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Supply {
    Nothing,
    /// A rotation is under way.
    Soon,
    Text,
}

/// The followed logs of a run. They are numbered after all its other inputs.
pub struct Followers {
    all: Vec<Follower>,
    first_input: usize,
}

/// Splits the paths into those that are followed and those that are read once.
pub fn split(args: &InputArgs) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let is_file =
        |path: &PathBuf| !is_standard(path) && fs::metadata(path).map_or(true, |it| it.is_file());
    args.files
        .iter()
        .cloned()
        .partition(|path| args.follow && is_file(path))
}

impl Followers {
    /// Takes what it knows of its logs out of `files`.
    pub fn open(
        paths: &[PathBuf],
        files: &mut Files,
        args: &InputArgs,
        stream: &Stream,
        console: &Console,
    ) -> Result<Self> {
        let (logs, mut all) = (group(paths, &files.followed), Vec::new());
        refuse_two_names(logs.keys())?;
        if !logs.is_empty() {
            // Every rotated file that is still to be read is open, and there may be thousands.
            rlimit::increase_nofile_limit(u64::MAX)
                .context("cannot raise the limit of open files")?;
        }
        for (live, named) in &logs {
            let others: Vec<_> = logs.keys().filter(|other| *other != live).collect();
            let (search, known) =
                takeover::take_over(live, named, &others, files, args.encoding(), console)
                    .with_context(|| format!("cannot follow {}", live.display()))?;
            all.push(Follower::new(search, known, stream));
        }
        Ok(Self {
            all,
            first_input: 0,
        })
    }

    /// Numbers the logs after `others` ordinary inputs, and returns the name and watermark
    /// generator of each.
    pub fn enlist(&mut self, others: usize) -> Vec<(String, WatermarkGenerator)> {
        self.first_input = others;
        self.all
            .iter()
            .map(|it| (it.name(), it.generator.clone()))
            .collect()
    }

    pub fn first_input(&self) -> usize {
        self.first_input
    }

    /// Gives more text to each input that waits for it, if there is any.
    pub fn supply(
        &mut self,
        inputs: &mut Inputs,
        args: &InputArgs,
        stream: &Stream,
        console: &Console,
    ) -> Result<Supply> {
        let mut supply = Supply::Nothing;
        for (follower, input) in self.all.iter_mut().zip(self.first_input..) {
            if inputs.waits_for_its_file(input) {
                follower.note(&inputs.sources[input], &stream.inputs()[input], true)?;
                let next = follower
                    .next(console)
                    .with_context(|| format!("cannot follow {}", follower.name()))?;
                supply = supply.max(match next {
                    Next::Nothing => Supply::Nothing,
                    Next::Soon => Supply::Soon,
                    Next::Text(stretch) => {
                        inputs.go_on(input, *stretch, args, stream.plan())?;
                        Supply::Text
                    }
                });
            }
        }
        Ok(supply)
    }

    pub fn save(
        &mut self,
        sources: &[Source],
        stream: &Stream,
        logs: &mut Vec<Log>,
        followed: &mut Followed,
    ) -> Result<()> {
        for (follower, input) in self.all.iter_mut().zip(self.first_input..) {
            follower.note(&sources[input], &stream.inputs()[input], false)?;
            follower.save(logs, followed);
        }
        Ok(())
    }
}

/// Each live file, with the paths that name its rotated files.
fn group(paths: &[PathBuf], followed: &Followed) -> BTreeMap<PathBuf, Vec<PathBuf>> {
    let named: HashMap<_, _> = paths.iter().map(|path| (absolute(path), path)).collect();
    // Right after a rotation, `app.log*` may match only the rotated files.
    let live_named = |name: &str| match named.get(&absolute(name.as_ref())) {
        Some(&path) => Some(path.clone()),
        None => followed.done_until(name.as_ref()).map(|_| name.into()),
    };
    let mut logs = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        let name = path.to_string_lossy();
        // A shell leaves `app.log*` as it is while nothing matches.
        let unmatched = name.strip_suffix('*').filter(|_| !path.exists());
        match unmatched
            .map(PathBuf::from)
            .or_else(|| former_names(&name).find_map(live_named))
        {
            Some(live) => logs.entry(live).or_default().push(path.clone()),
            None => drop(logs.entry(path.clone()).or_default()),
        }
    }
    logs
}
