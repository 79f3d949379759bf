//! Runs of the pipe tools that account for every event, and small inputs for them.

use std::fs;
use std::process::{Command, Output};

use chrono::DateTime;
use fastrand::Rng;
use serde_json::Value;

use crate::helpers::binary::{Run, command, json_lines, words};
use crate::helpers::scratch::Scratch;

/// 2023-11-14T22:14:00Z in seconds. Small inputs and their rows give times relative to it.
pub const ORIGIN: i64 = 1_700_000_040;

pub fn event(second: i64) -> String {
    format!(r#"{{"ts":{}}}"#, ORIGIN + second)
}

/// An event with further members, such as `"k":1`.
pub fn event_with(second: i64, members: &str) -> String {
    format!(r#"{{"ts":{},{members}}}"#, ORIGIN + second)
}

pub fn events(seconds: impl IntoIterator<Item = i64>) -> String {
    lines(seconds.into_iter().map(event))
}

/// Numbered events whose times mostly rise, with ties, and with lags of every order of magnitude up
/// to a limit that is drawn too. Each comes with its time in milliseconds.
pub fn disordered(rng: &mut Rng, count: usize) -> Vec<(i64, String)> {
    let (grain, magnitudes) = (10i64.pow(rng.u32(0..4)), rng.u32(1..4));
    let mut now = ORIGIN * 1000;
    let event = |n| {
        now += grain * rng.i64(0..4);
        let reach = 10i64.pow(rng.u32(0..=magnitudes));
        let ms = now - grain * rng.i64(0..reach);
        (ms, format!(r#"{{"ts":{ms},"n":{n},"k":{}}}"#, rng.u8(..3)))
    };
    (0..count).map(event).collect()
}

/// How far each event is behind the newest so far.
pub fn lags(events: &[(i64, String)]) -> Vec<i64> {
    let mut newest = i64::MIN;
    let lag = |&(ms, _): &(i64, String)| {
        newest = newest.max(ms);
        newest - ms
    };
    events.iter().map(lag).collect()
}

/// Ends each item with a newline.
pub fn lines(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let ended = |item: &str| format!("{item}\n");
    items.into_iter().map(|item| ended(item.as_ref())).collect()
}

/// The cells of a table that has a row on each line and `|` between columns.
pub fn table<const COLUMNS: usize>(text: &str) -> impl Iterator<Item = [&str; COLUMNS]> {
    text.trim().lines().map(|row| {
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        cells.try_into().expect(row)
    })
}

/// An RFC 3339 time, in seconds since 1970.
pub fn seconds(time: &Value) -> i64 {
    let time = DateTime::parse_from_rfc3339(time.as_str().unwrap());
    time.unwrap().timestamp()
}

/// A row's start, relative to [`ORIGIN`], and its count.
pub fn start_and_count(row: &Value) -> (i64, u64) {
    let count = row["count"].as_u64().unwrap();
    (seconds(&row["window_start"]) - ORIGIN, count)
}

/// `highwater window ARGS` on standard input.
#[track_caller]
pub fn window(args: &str, input: impl AsRef<[u8]>) -> Outcome {
    Scratch::new().account(&format!("window {args}"), input)
}

/// `highwater sort ARGS` on standard input.
#[track_caller]
pub fn sort(args: &str, input: impl AsRef<[u8]>) -> Outcome {
    Scratch::new().account(&format!("sort {args}"), input)
}

/// The run of a process that a test has started in its own way.
pub fn finished(output: Output) -> Run {
    Run {
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Scratch {
    /// `window` or `sort`, leaving the files that [`Scratch::outcome`] reads.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = command(args);
        command.args(words("--stats .stats --late .late --rejects .rejects"));
        command.current_dir(self);
        command
    }

    #[track_caller]
    pub fn account(&self, args: &str, input: impl AsRef<[u8]>) -> Outcome {
        self.account_args(&words(args), input)
    }

    /// Runs to the end of the input, which is a failure only if all of it was rejected.
    #[track_caller]
    pub fn account_args(&self, args: &[&str], input: impl AsRef<[u8]>) -> Outcome {
        let run = Run::of(self.command(args), input);
        let code = run.code;
        let outcome = self.outcome(run);
        let [accepted, late, rejected] = outcome.fates();
        let failed = rejected > 0 && accepted + late == 0;
        assert_eq!(code, Some(failed.into()), "{args:?}: {}", outcome.stderr);
        outcome
    }

    /// Collects what a run left behind, and checks that its counters add up.
    #[track_caller]
    pub fn outcome(&self, run: Run) -> Outcome {
        let bytes = |name| fs::read(self.path(name)).unwrap_or_default();
        let Ok(stats) = serde_json::from_slice(&bytes(".stats")) else {
            panic!("no stats after exit {:?}: {}", run.code, run.stderr);
        };
        let outcome = Outcome {
            stdout: run.stdout,
            stderr: run.stderr,
            late: String::from_utf8(bytes(".late")).unwrap(),
            rejects: bytes(".rejects"),
            stats,
        };
        let left_out =
            ["filtered", "duplicates"].map(|name| outcome.stats[name].as_u64().unwrap_or(0));
        let sum: u64 = outcome.fates().iter().chain(&left_out).sum();
        assert_eq!(outcome.stat("read"), sum, "{}", outcome.stats);
        outcome
    }
}

/// Everything that a run wrote.
pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    pub late: String,
    pub rejects: Vec<u8>,
    pub stats: Value,
}

impl Outcome {
    pub fn stat(&self, name: &str) -> u64 {
        self.stats[name].as_u64().expect(name)
    }

    /// How many events were accepted, late and rejected.
    pub fn fates(&self) -> [u64; 3] {
        ["accepted", "late", "rejected"].map(|name| self.stat(name))
    }

    pub fn rows(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }

    pub fn counts(&self) -> Vec<(i64, u64)> {
        self.rows().iter().map(start_and_count).collect()
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Outcome {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in: {}",
            self.stderr
        );
        self
    }

    /// The duration that standard error offers for `--max-delay`.
    #[track_caller]
    pub fn advised_delay(&self) -> &str {
        let after_option = self.stderr.split("--max-delay ").skip(1);
        let mut words = after_option.filter_map(|rest| rest.split_whitespace().next());
        let delay = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        delay.expect(&self.stderr)
    }
}
