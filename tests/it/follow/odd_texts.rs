//! How a growing log is read does not depend on what it held at the first look, or on the run.

use std::ops::Range;

use serde_json::Value;

use crate::helpers::binary::{PATIENCE, json_lines};
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::ticks;

const JOB: &str = "window --size 1h --max-delay 0s";
const STATE: &str = "--state state -o out";

type Line = fn(u64) -> String;

/// Each has a `status` of 200.
const LOGFMT: Line = |second| format!("ts=2024-01-15T10:00:{second:02}Z status=200 path=/a\n");
const ACCESS: Line = |second| {
    format!("10.0.0.1 - - [15/Jan/2024:10:00:{second:02} +0000] \"GET /a HTTP/1.1\" 200 5\n")
};
const JSON: Line =
    |second| format!("{{\"ts\":\"2024-01-15T10:00:{second:02}Z\",\"status\":200}}\n");
const ROW: Line = |second| format!("2024-01-15T10:00:{second:02}Z,200\n");

fn lines(line: Line, seconds: Range<u64>) -> String {
    seconds.map(line).collect()
}

fn total(rows: &str, column: &str) -> u64 {
    let values = |row: &Value| row[column].as_u64();
    json_lines(rows).iter().filter_map(values).sum()
}

#[test]
fn a_start_up_line_does_not_fix_the_format() {
    let job = format!("{JOB} {STATE} --agg sum:status app.log");
    for first in [
        "Starting the server\n",
        "2024-01-15 10:00:00 listening on port 80\n",
    ] {
        for (line, follows) in [
            (LOGFMT, false),
            (LOGFMT, true),
            (ACCESS, false),
            (ACCESS, true),
        ] {
            let dir = Scratch::with("app.log", first);
            if follows {
                let follower = dir.follow(&job);
                dir.wait_for_save(usize::from(first.starts_with('2')));
                dir.append("app.log", lines(line, 0..50));
                dir.wait_for_save(51);
                follower.stop();
            } else {
                dir.run(&job);
                dir.append("app.log", lines(line, 0..50));
                dir.run(&job).exits(0);
            }
            dir.run(&format!("{job} --flush")).exits(0);
            assert_eq!(total(&dir.read("out"), "sum_status"), 50 * 200, "{first}");
        }
    }
}

#[test]
fn lines_that_are_being_read_are_not_said_to_wait_for_their_format() {
    let dir = Scratch::with("app.log", lines(LOGFMT, 0..2));
    let run = dir.run(&format!("{JOB} {STATE} app.log")).exits(0);
    dir.wait_for_save(2);
    assert!(!run.stderr.contains("not clear"), "{}", run.stderr);
}

#[test]
fn zeros_at_the_start_are_passed_over_in_every_format() {
    for (header, line) in [("", JSON), ("", LOGFMT), ("", ACCESS), ("ts,status\n", ROW)] {
        for (zeros, state) in [(1, ""), (5_000, "--state state --flush"), (300_000, "")] {
            let log = "\0".repeat(zeros) + header + &lines(line, 0..50);
            let dir = Scratch::with("app.log", log);
            let job = format!("{JOB} {state} --max-line 10000 --agg sum:status --rejects rejects");
            let run = dir.run(&format!("{job} app.log")).exits(0);
            assert_eq!(total(&run.stdout, "sum_status"), 50 * 200, "{zeros}");
            assert_eq!(dir.read("rejects"), "");
        }
    }
}

/// A writer that does not append goes on at its old offset after each truncation.
#[test]
fn a_followed_table_goes_on_behind_the_zeros_that_truncating_leaves() {
    let mut log = format!("ts,status\n{}", lines(ROW, 0..20));
    let dir = Scratch::with("app.log", &log);
    let job = format!("{JOB} {STATE} --agg sum:status");
    let follower = dir.follow(&format!("{job} app.log"));
    for end in [40, 60] {
        dir.wait_for_save(end as usize - 20);
        dir.write(&format!("app.log-202401{end}"), &log);
        log = "\0".repeat(log.len()) + &lines(ROW, end - 20..end);
        dir.write("app.log", &log);
    }
    dir.wait_for_save(60);
    follower.stop();
    dir.run(&format!("{job} --flush {}", dir.logs())).exits(0);
    assert_eq!(total(&dir.read("out"), "sum_status"), 60 * 200);
}

fn table_with_an_open_quote() -> Scratch {
    let (before, after) = (lines(ROW, 0..20), lines(ROW, 21..40));
    let log = format!("ts,status\n{before}2024-01-15T10:00:20Z,\"200\n{after}");
    Scratch::with("app.log", log)
}

#[test]
fn rows_behind_an_open_quote_get_a_notice_and_count_at_a_signal() {
    let dir = table_with_an_open_quote();
    let follower = dir.follow(&format!("{JOB} app.log"));
    while !follower
        .stderr
        .recv_timeout(PATIENCE)
        .unwrap()
        .contains("quote")
    {}
    let whole = dir.run(&format!("{JOB} --lenient app.log")).exits(0).stdout;
    assert!(total(&whole, "count") >= 39, "{whole}");
    assert_eq!(follower.stop().stdout, whole);
}

#[test]
fn with_a_state_rows_behind_an_open_quote_wait_for_the_flush() {
    let dir = table_with_an_open_quote();
    let job = format!("{JOB} {STATE} app.log");
    let follower = dir.follow(&job);
    dir.wait_for_save(20);
    follower.stop();
    dir.run(&job).exits(0).says("quote");
    dir.wait_for_save(20);
    dir.run(&format!("{job} --flush"))
        .exits(1)
        .says("never closed");
    dir.run(&format!("{job} --flush --lenient")).exits(0);
    assert_eq!(
        dir.read("out"),
        dir.run(&format!("{JOB} --lenient app.log")).stdout
    );
}

#[test]
fn a_state_refuses_other_options_for_reading() {
    let [one, other] = ["n", "m"].map(|name| format!("--pattern 'took.(?<{name}>[0-9]+)'"));
    let pairs = [
        ("--decimal-comma", "", "decimal-comma"),
        (&one, &other, "pattern"),
        (&one, "", "pattern"),
    ];
    for (first, second, named) in pairs {
        let dir = Scratch::with("app.log", "2024-01-15 10:00:00 took 5 ms\n".repeat(30));
        dir.run(&format!("{JOB} {STATE} {first} app.log")).exits(0);
        let before = dir.contents();
        dir.run(&format!("{JOB} {STATE} {second} app.log"))
            .exits(1)
            .says(named);
        assert_eq!(dir.contents(), before);
        let free = "--year 2025 --max-line 10000";
        dir.run(&format!("{JOB} {STATE} {first} {free} app.log"))
            .exits(0);
    }
}

#[test]
fn a_state_reads_a_new_file_with_its_own_time_field() {
    let log = |seconds| ticks(seconds).replace("{\"ts\"", "{\"ts\":1600000000,\"at\"");
    let dir = Scratch::with("app.log", log(0..10));
    dir.run(&format!("{JOB} {STATE} --time at --input json app.log"))
        .exits(0);
    dir.rename("app.log", "app.log.1");
    dir.write("app.log", log(10..20));
    dir.run(&format!("{JOB} {STATE} --flush app.log app.log.1"))
        .exits(0);
    assert_eq!(
        dir.read("out"),
        dir.run(&format!("{JOB} --time at app.log app.log.1"))
            .stdout
    );
}
