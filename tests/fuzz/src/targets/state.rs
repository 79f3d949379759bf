//! States whose checksums have been made right. The input is a snapshot and the lines of a journal.
//! A state that opens must take more events and give its rows.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use crate::plan::options::Options;
use crate::plan::settings::Settings;
use crate::state::{FILE_NAMES, Store};
use crate::stream::{Snapshot, Stream};
use crate::{job, node};

/// What the snapshots of `window` and the node have in common.
#[derive(Deserialize)]
struct Saved {
    options: Settings,
    stream: Snapshot,
}

pub fn check(bytes: &[u8]) {
    let (mut state, mut sum) = (b"highwater-state 1\n".to_vec(), crc32fast::Hasher::new());
    for line in bytes.trim_ascii_end().split(|byte| *byte == b'\n') {
        sum.update(line);
        state.extend(line);
        state.extend(format!("\t{:08x}\n", sum.clone().finalize()).bytes());
    }
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(FILE_NAMES[0]), state).unwrap();

    if let Ok(stream) = open(dir.path(), "window") {
        job::go_on(stream);
    } else if open(dir.path(), "node").is_ok() {
        // With nothing on standard input, the node replays its journal and saves a new snapshot.
        let args = job::parse(["--state", dir.path().to_str().unwrap()]);
        if node::run(args.unwrap()).is_ok() {
            open(dir.path(), "node").map(job::go_on).ok();
        }
    }
}

fn open(dir: &Path, tool: &str) -> Result<Stream> {
    let saved: Saved = Store::open(dir)?.1.unwrap().snapshot(tool)?;
    let plan = job::plan(Options::from_settings(&saved.options)?)?;
    anyhow::ensure!(!job::is_slow(&plan));
    let mut stream = Stream::new(plan);
    stream.restore(saved.stream)?;
    Ok(stream)
}
