//! A temporary directory in which the binary is run again and again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::helpers::binary::{Run, program, run_in, words};

/// Sends everything that `window` can write to a file.
pub const OUTPUTS: &str = "-o out --late late --rejects rejects --stats stats";

pub struct Scratch(TempDir);

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        self.0.path()
    }
}

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, bytes: impl AsRef<[u8]>) -> Scratch {
        let dir = Scratch::new();
        dir.write(name, bytes);
        dir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let file = File::options()
            .create(true)
            .append(true)
            .open(self.path(name));
        file.unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn make_named_pipe(&self, name: &str) {
        let mut mkfifo = program("mkfifo");
        mkfifo.arg(self.path(name));
        Run::of(mkfifo, "").exits(0);
    }

    pub fn run(&self, args: &str) -> Run {
        run_in(self, args, "")
    }

    /// A command whose writes fail, as on a full disk, once a file has about 16 KiB.
    pub fn cramped(&self, args: &str) -> Command {
        let mut sh = program("sh");
        sh.args(["-c", r#"trap '' XFSZ; ulimit -f 32; exec "$0" "$@""#]);
        sh.arg(env!("CARGO_BIN_EXE_highwater")).args(words(args));
        sh.current_dir(self);
        sh
    }

    /// Every file at any depth, with its bytes.
    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut pending) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else {
                files.insert(path.clone(), fs::read(path).unwrap());
            }
        }
        files
    }

    /// The directory after one plain `window` run over `log`.
    pub fn after_one_run(options: &str, log: &str) -> Scratch {
        let dir = Scratch::new();
        dir.write("log", log);
        dir.run(&format!("window {options} {OUTPUTS} log")).exits(0);
        dir
    }

    /// Compares the files of [`OUTPUTS`] byte for byte.
    #[track_caller]
    pub fn assert_same_outputs(&self, expected: &Scratch) {
        for name in ["out", "late", "rejects", "stats"] {
            let (ours, theirs) = (self.read(name), expected.read(name));
            let difference = ours.lines().zip(theirs.lines()).find(|(a, b)| a != b);
            let lengths = (ours.len(), theirs.len());
            assert!(ours == theirs, "{name}: {lengths:?} bytes, {difference:#?}");
        }
    }
}
