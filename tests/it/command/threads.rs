//! The result does not depend on the number of threads, or on how the input is cut into blocks.

use std::fs::File;

use fastrand::Rng;

use crate::helpers::binary::words;
use crate::helpers::pipe_tools::{ORIGIN, Outcome, event, event_with, finished, lines};
use crate::helpers::scratch::Scratch;

/// About 3 MB in which most line ends are inside an object or after a bad line, so that block
/// boundaries fall there. Returns the number of sound events too.
fn messy_log(seed: u64) -> (String, u64) {
    let mut rng = Rng::with_seed(seed);
    let (mut log, mut sound) = (String::new(), 0);
    for n in 0..9000 {
        let (ts, k) = (ORIGIN + n / 10 - rng.i64(0..20), rng.u8(..5));
        let pad = "x".repeat(if n == 4000 { 600_000 } else { rng.usize(..400) });
        let members = format!(r#""ts":{ts}, "k":{k}, "v":{}, "pad":"{pad}""#, rng.f64());
        let spread = |separator| members.replace(", ", separator);
        let (text, events) = match rng.u8(..10) {
            0 => (format!("{{{members}}}\r\n"), 1),
            1 => (format!("{{{members}}} {{\n{members}}}"), 2),
            2 | 3 => (format!("{{\n{}\n}}", spread(",\n")), 1),
            4 | 5 => (
                format!(
                    "{{\n  \"in\": [\n    {}\n  ],\n  {}\n}}",
                    event(0),
                    spread(",\n  ")
                ),
                1,
            ),
            6 => (format!("{{\"in\":\n{{\n\"ts\":0\n}},\n{members}}}"), 1),
            7 => (
                format!(
                    "{{{}\n{{{members}}}",
                    &members[..rng.usize(..members.len())]
                ),
                1,
            ),
            8 => (format!("{{{members},\"in\":[\n{{{members}}}"), 1),
            _ => (format!("panic: {pad}"), 0),
        };
        log += &lines([text]);
        sound += events;
    }
    (log, sound)
}

/// Runs a job on a pipe with one thread, then on a pipe and a file with more, and compares all that
/// they write. The file is standard input too, so that messages give it the same name.
fn same_every_way(job: &str, input: &str) -> Outcome {
    let scratch = Scratch::with("in", input);
    let on_pipe = |threads| scratch.account(&format!("{job} --threads {threads}"), input);
    let on_file = |threads| {
        let mut command = scratch.command(&words(&format!("{job} --threads {threads}")));
        let file = File::open(scratch.path("in")).unwrap();
        scratch.outcome(finished(command.stdin(file).output().unwrap()).exits(0))
    };
    let first = on_pipe(1);
    for (way, other) in [
        ("a pipe and 8 threads", on_pipe(8)),
        ("a file and 1 thread", on_file(1)),
        ("a file and 2 threads", on_file(2)),
        ("a file and 8 threads", on_file(8)),
    ] {
        assert_eq!(other.stats, first.stats, "{way}");
        assert_eq!(other.stderr, first.stderr, "{way}");
        assert!(
            other.stdout == first.stdout,
            "the output differs with {way}"
        );
        assert!(
            other.late == first.late,
            "the late events differ with {way}"
        );
        assert!(
            other.rejects == first.rejects,
            "the rejects differ with {way}"
        );
    }
    first
}

#[test]
#[ignore = "slow"]
fn slow_a_messy_log_gives_the_same_bytes_every_way() {
    let jobs = [
        "window --size 10s --key k --agg count,sum:v,last:v,p90:v",
        "sort",
    ];
    for (seed, job) in (0..).zip(jobs) {
        let (log, sound) = messy_log(seed);
        let [accepted, late, rejected] =
            same_every_way(&format!("{job} --max-delay 5s"), &log).fates();
        assert_eq!(accepted + late, sound, "{job}");
        assert!(late > 100 && rejected > 100, "{job}");
    }
}

#[test]
fn line_numbers_hold_deep_into_the_input() {
    let spread = event_with(30, &format!("\n\n\"pad\":\"{:300}\"\n", ""));
    let filler = lines([spread]).repeat(2000);
    let input = format!("{filler}oops\n{filler}{}\n{filler}", event(0));
    let outcome = same_every_way("window --size 10s --max-delay 0s", &input);
    assert_eq!(
        outcome.says("stdin:8001").says("stdin:16002").fates(),
        [6000, 1, 1]
    );
}

#[test]
fn the_time_field_of_the_first_lines_holds_in_every_block() {
    let both = event_with(
        0,
        &format!(r#""event_time":"2001-01-01","pad":"{:300}""#, ""),
    );
    let input = lines([event(0)]).repeat(100) + &lines([both]).repeat(3901);
    assert_eq!(
        same_every_way("window --size 10s --max-delay 0s", &input).counts(),
        [(0, 4001)]
    );
}

#[test]
fn an_array_gives_the_same_bytes_every_way() {
    let element = |n: i64| event_with(n / 100, &format!("\n\"pad\":\"}},{{{:300}\"", ""));
    let elements: Vec<String> = (0..4000).map(element).collect();
    let outcome = same_every_way(
        "window --size 10s --max-delay 0s",
        &format!("[{}]", elements.join(",")),
    );
    assert_eq!(outcome.counts(), [0, 10, 20, 30].map(|start| (start, 1000)));
}

#[test]
fn a_header_is_passed_over_wherever_it_comes_again() {
    let row = |n: u32| {
        if n.is_multiple_of(100) {
            "ts,v".into()
        } else {
            format!("{ORIGIN},{n}")
        }
    };
    assert_eq!(
        same_every_way("window", &lines((0..60_000).map(row))).fates(),
        [59_400, 0, 0]
    );
}

#[test]
fn large_windows_come_out_whole_and_in_order_between_small_ones() {
    let keys = |minute: i64| if minute % 3 == 1 { 3 } else { 2_500 };
    let name = |key: i64| {
        format!(
            "{}{:05}",
            "one long beginning ".repeat(key as usize % 3),
            key * 7 % 2_500
        )
    };
    let minute = |minute| {
        (0..keys(minute))
            .map(move |key| event_with(60 * minute, &format!(r#""k":"{}""#, name(key))))
    };
    let log = lines((0..6).flat_map(minute));
    let rows = same_every_way("window --size 1m --max-delay 0s --key k", &log).rows();
    let order: Vec<_> = rows
        .iter()
        .map(|row| ["window_start", "k"].map(|it| row[it].as_str()))
        .collect();
    assert!(order.is_sorted_by(|a, b| a < b));
    assert_eq!(rows.len(), 10_006);
}
