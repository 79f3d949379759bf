//! Events of several lines, which may go on after a rotation, a kill or the end of a run.

use std::time::{Duration, SystemTime};

use chrono::DateTime;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::helpers::binary::{json_lines, run};
use crate::helpers::pipe_tools::lines;
use crate::helpers::scratch::Scratch;

const CONTAINER: &str = "window --input container --key stream,log";
const TRACES: &str = "window --multiline --key message";

/// Long lines of two streams in parts that are shuffled together, and the rows that they give.
fn container_log(rng: &mut Rng) -> (Vec<String>, Vec<Value>) {
    let (mut log, mut rows, mut open) = (Vec::new(), Vec::new(), [String::new(), String::new()]);
    for n in 0..60 {
        let index = if n < 58 { rng.usize(..2) } else { n % 2 };
        let (stream, is_last) = (["stderr", "stdout"][index], n >= 58 || rng.bool());
        log.push(format!(
            "2024-01-15T10:00:00Z {stream} {} p{n:02}",
            if is_last { 'F' } else { 'P' }
        ));
        open[index] += &format!("p{n:02}");
        rows.extend(is_last.then(
            || json!({"stream": stream, "log": std::mem::take(&mut open[index]), "count": 1}),
        ));
    }
    rows.sort_by_key(|row| ["stream", "log"].map(|it| row[it].to_string()));
    (log, rows)
}

fn log_of_traces(rng: &mut Rng) -> (Vec<String>, Vec<Value>) {
    let line = |n| {
        if n == 0 || rng.u8(..3) == 0 {
            format!("2024-01-15T10:00:00Z e{n:02}")
        } else {
            format!("  at f{n}")
        }
    };
    let log: Vec<_> = (0..60).map(line).collect();
    let rows = run(TRACES, lines(&log)).exits(0).json();
    (log, rows)
}

fn each_log(mut check: impl FnMut(&str, &[String], &[Value], &mut Rng)) {
    for seed in 0..6 {
        let rng = &mut Rng::with_seed(seed);
        let (job, (log, rows)) = if seed % 2 == 0 {
            (CONTAINER, container_log(rng))
        } else {
            (TRACES, log_of_traces(rng))
        };
        println!("seed {seed}");
        check(job, &log, &rows, rng);
    }
}

fn rotate(dir: &Scratch, number: usize) {
    let name = format!("app.log-2024011{number}");
    dir.rename("app.log", &name);
    dir.date(
        &name,
        SystemTime::now() - Duration::from_secs(100 - number as u64),
    );
}

#[test]
fn an_event_goes_on_in_the_next_file_that_is_named() {
    each_log(|job, log, rows, rng| {
        assert_eq!(run(job, lines(log)).exits(0).json(), rows);
        let dir = Scratch::new();
        for (number, part) in log.chunks(rng.usize(8..30)).enumerate() {
            (number > 0).then(|| rotate(&dir, number));
            dir.write("app.log", lines(part));
        }
        assert_eq!(dir.run(&format!("{job} app.log*")).exits(0).json(), rows);
    });
}

#[test]
fn an_event_goes_on_across_runs_and_rotations() {
    each_log(|job, log, rows, rng| {
        let (dir, job) = (Scratch::with("app.log", ""), format!("{job} --state state"));
        for (number, part) in log.chunks(7).enumerate() {
            if number > 0 && rng.bool() {
                rotate(&dir, number);
                dir.write("app.log", "");
            }
            dir.append("app.log", lines(part));
            if number == 0 || rng.u8(..3) > 0 {
                dir.run(&format!("{job} app.log")).exits(0);
            }
        }
        assert_eq!(
            dir.run(&format!("{job} --flush app.log")).exits(0).json(),
            rows
        );
    });
}

#[test]
fn a_part_survives_the_kill_of_a_follower_and_a_rotation() {
    let part = |stream: &str, rest: &str| format!("2024-01-15T10:00:00Z {stream} {rest}\n");
    let dir = Scratch::with("app.log", part("stdout", "P a") + &part("stderr", "F x"));
    let job = format!("{CONTAINER} --state state -o out");
    for (events, more) in [
        (1, part("stdout", "P b") + &part("stderr", "F y")),
        (2, part("stdout", "F c")),
    ] {
        let follower = dir.follow(&format!("{job} app.log"));
        dir.wait_for_save(events);
        follower.signal("KILL");
        follower.finish();
        rotate(&dir, events);
        dir.write("app.log", more);
    }
    dir.run(&format!("{job} --flush app.log")).exits(0);
    let logs: Vec<_> = json_lines(&dir.read("out"))
        .iter()
        .map(|row| json!([row["log"], row["count"]]))
        .collect();
    assert_eq!(json!(logs), json!([["x", 1], ["y", 1], ["abc", 1]]));
}

#[test]
fn the_clock_cuts_an_event_only_once_its_window_closes() {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    for (age, rows_at_first) in [(0, 0), (3_600, 1)] {
        let time = DateTime::from_timestamp(now - age, 0).unwrap().to_rfc3339();
        let dir = Scratch::with("c.log", format!("{time} stdout P hello \n"));
        let job = format!("{CONTAINER} --size 1m --max-lag 10m --state state c.log");
        assert_eq!(dir.run(&job).exits(0).json().len(), rows_at_first);
        dir.append("c.log", format!("{time} stdout F world\n"));
        let last = dir.run(&format!("{job} --flush")).exits(0).json();
        assert_eq!(
            last.first().map(|row| row["log"].as_str()),
            (age == 0).then_some(Some("hello world"))
        );
    }
}
