//! Refuses outputs that would destroy a file.
//!
//! `--stats`, `--late` and `--rejects` are easily typed as if they were switches, and then take
//! the first log of `app.log*` for their file.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::diagnostics::Usage;
use crate::io::identity::{Identity, is_inherited};
use crate::run::args::{OutputArgs, Role};
use crate::source::open::Named;
use crate::stream::Counters;

const MOST_COUNTERS_LEN: u64 = 4096;

/// `state_files` is empty without `--state`.
pub fn refuse(
    outputs: &OutputArgs,
    inputs: &Named,
    lookups: &[PathBuf],
    state_files: &[PathBuf],
) -> Result<()> {
    let as_input = |(identity, name)| (identity, format!("the input {name}"));
    let mut taken: Vec<_> = inputs.identities().map(as_input).collect();
    for path in lookups {
        taken.push((Identity::of_path(path), "a table of --lookup".into()));
    }
    for path in state_files {
        taken.push((Identity::of_path(path), "part of --state".into()));
    }
    for role in Role::ALL {
        let Some(path) = outputs.path(role) else {
            continue;
        };
        let name = match role {
            Role::Output if outputs.output.is_none() => "standard output".into(),
            _ => format!("{} {}", role.option(), path.display()),
        };
        let identity = Identity::of_path(path);
        if let Some((_, other)) = taken.iter().find(|(it, _)| it.is_some() && *it == identity) {
            bail!(Usage(format!(
                "{name} is also {other}; choose another file"
            )));
        }
        let has_contents = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0);
        let is_foreign = match role {
            _ if !has_contents || is_inherited(path) => false,
            Role::Output => false,
            Role::Stats => !holds_counters(path),
            // A state knows which bytes are its own.
            Role::Late | Role::Rejects => state_files.is_empty() && inputs.may_lack(path),
        };
        if is_foreign {
            bail!(Usage(format!(
                "{name} would write over that file; put the name of a new file after {}",
                role.option()
            )));
        }
        taken.push((identity, name));
    }
    Ok(())
}

fn holds_counters(path: &Path) -> bool {
    let mut text = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(MOST_COUNTERS_LEN).read_to_end(&mut text));
    read.is_ok() && serde_json::from_slice::<Counters>(&text).is_ok()
}
