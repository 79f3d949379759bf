//! Ways to run the real binary.

use std::env;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

/// How long a test waits for something that should come at once. Only a hang reaches it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks `is_done` every millisecond until it says yes.
#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

/// The binary, or a program that starts it, with pipes on all sides. It inherits only `PATH`:
/// variables such as `CI`, `NO_COLOR`, `COLUMNS` and `TZDIR` change what the binary prints.
pub fn program(name: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(name);
    command
        .env_clear()
        .envs(env::var_os("PATH").map(|path| ("PATH", path)))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

pub fn command(args: &[&str]) -> Command {
    let mut command = program(env!("CARGO_BIN_EXE_highwater"));
    command.args(args);
    command
}

/// Splits a command line at its spaces. A whole word may be in single quotes.
pub fn words(line: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), line.trim_start());
    while !rest.is_empty() {
        let (word, after) = match rest.strip_prefix('\'') {
            Some(quoted) => quoted.split_once('\'').expect(line),
            None => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        words.push(word);
        rest = after.trim_start();
    }
    words
}

/// A finished run.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(mut command: Command, input: impl AsRef<[u8]>) -> Run {
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let input = input.as_ref();
        let output = thread::scope(|scope| {
            // The program may rightly stop reading early.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        Run {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Run {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in: {}",
            self.stderr
        );
        self
    }

    /// Standard output as JSON lines.
    pub fn json(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }
}

/// Runs `highwater ARGS` to its end on `input`.
pub fn run(args: &str, input: impl AsRef<[u8]>) -> Run {
    Run::of(command(&words(args)), input)
}

/// As [`run`], with file names relative to `dir`.
pub fn run_in(dir: impl AsRef<Path>, args: &str, input: impl AsRef<[u8]>) -> Run {
    let mut command = command(&words(args));
    command.current_dir(dir);
    Run::of(command, input)
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).expect(line))
        .collect()
}

/// A running program whose input stays open.
pub struct Live {
    pub child: Child,
    stdin: Option<ChildStdin>,
    pub stdout: Receiver<String>,
    pub stderr: Receiver<String>,
}

impl Live {
    pub fn start(args: &str) -> Live {
        Live::of(command(&words(args)))
    }

    /// Sends each of the signals, which are named as in `"TERM INT"`.
    pub fn signal(&self, names: &str) {
        let id = self.child.id();
        let mut sh = program("sh");
        sh.args([
            "-c",
            &format!("for s in {names}; do kill -$s {id} || :; done"),
        ]);
        Run::of(sh, "").exits(0);
    }

    pub fn of(mut command: Command) -> Live {
        let mut child = command.spawn().unwrap();
        Live {
            stdin: child.stdin.take(),
            stdout: lines_of(child.stdout.take().unwrap()),
            stderr: lines_of(child.stderr.take().unwrap()),
            child,
        }
    }

    /// Writes `line` and a newline.
    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        self.send_bytes([line.as_ref(), b"\n"].concat());
    }

    pub fn send_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        let stdin = self.stdin.as_mut().unwrap();
        stdin.write_all(bytes.as_ref()).unwrap();
    }

    #[track_caller]
    pub fn next_json(&mut self) -> Value {
        let line = self.stdout.recv_timeout(PATIENCE).expect("no line came");
        serde_json::from_str(&line).expect(&line)
    }

    /// Ends the input and collects the output that has not been taken yet.
    pub fn finish(mut self) -> Run {
        self.stdin = None;
        let rest = |lines: &Receiver<String>| lines.iter().map(|line| line + "\n").collect();
        let (stdout, stderr) = (rest(&self.stdout), rest(&self.stderr));
        Run {
            code: self.child.wait().unwrap().code(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    let mut lines = BufReader::new(pipe).lines().map_while(Result::ok);
    thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
    receiver
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

/// A file of the public test data, such as `data/flights.jsonl`. For `#[ignore]`d tests.
pub fn public_data(name: &str) -> PathBuf {
    let root = std::env::var_os("HIGHWATER_TEST_DATA");
    Path::new(&root.expect("set HIGHWATER_TEST_DATA to the folder with cases/ and data/"))
        .join(name)
}
