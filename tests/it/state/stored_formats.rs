//! States and partials that each version of their formats wrote. Every later release must go on
//! from them, so neither the fixtures nor the events and options in this file may change.

use std::fs;
use std::ops::Range;

use crate::helpers::binary::{fixture, run, run_in};
use crate::helpers::scratch::Scratch;

const COMMON: &str = "--key k --max-delay 2s --update-for 30s --max-jump 1h --agg count,count:r,\
    sum:n,sum:wide,avg:f,min:f,max:n,first:r,last:r,distinct:r,collect:r,p50:n,p99:f";
const JOBS: [(&str, &str); 2] = [
    ("sliding", "--size 2m --slide 1m"),
    ("sessions", "--gap 3s --per-key"),
];
/// The options whose memory version 2 of the state added.
const STAGES: &str = "--size 10s --key k --max-delay 2s --max-jump 1h --where n!=3 --dedup n,f \
    --fill-for 1m --top 3 --agg count,increase:f,duration,sequence:r";
/// The stored runs have seen the events before this one, the last two of them far ahead.
const STORED: u64 = 2_400;
const ALL: u64 = 3_000;

fn time(number: u64) -> u64 {
    let jump = if number >= STORED - 2 { 86_400_000 } else { 0 };
    let back = if number % 499 == 498 {
        20_000
    } else {
        number * 7 % 900
    };
    1_700_000_040_000 + number * 30 + number / 1_500 * 5_000 + jump - back
}

fn event(number: u64) -> String {
    let key = if number.is_multiple_of(10) {
        "200"
    } else {
        "\"é\""
    };
    let (f, wide) = (number as f64 / 8.0 - 100.0, u64::MAX);
    let rare = if number.is_multiple_of(167) {
        format!(",\"r\":[{number}],\"wide\":{wide}")
    } else {
        String::new()
    };
    format!(
        "{{\"ts\":{},\"k\":{key},\"n\":{},\"f\":{f}{rare}}}",
        time(number),
        number % 40
    )
}

fn log(numbers: Range<u64>) -> String {
    numbers.map(|number| event(number) + "\n").collect()
}

fn requests(numbers: Range<u64>) -> String {
    let request = |id| {
        format!(
            "{{\"type\":\"process\",\"msg_id\":{id},\"event\":{},\"event_time\":{}}}\n",
            event(id),
            time(id)
        )
    };
    numbers.map(request).collect()
}

fn stored(name: &str) -> String {
    let folder = if name.starts_with("stages") {
        "format-2"
    } else {
        "format-1"
    };
    fs::read_to_string(fixture(folder).join(name)).unwrap()
}

fn with_state(name: &str) -> Scratch {
    let dir = Scratch::new();
    fs::create_dir(dir.path("state")).unwrap();
    dir.write("state/state", stored(&format!("{name}.state")));
    dir
}

/// Going on from the state gives the rows and counts of one run over the whole log.
fn assert_ends_as_one_run(dir: &Scratch, args: &str) {
    dir.run(&format!(
        "{args} --state state --flush -o out --stats stats log"
    ))
    .exits(0);
    let whole = dir.run(&format!("{args} --stats whole log")).exits(0);
    assert_eq!(
        (dir.read("out"), dir.read("stats")),
        (whole.stdout, dir.read("whole"))
    );
}

#[test]
fn window_goes_on_from_a_stored_state() {
    for (name, windows) in JOBS {
        let dir = with_state(name);
        dir.write("out", stored(&format!("{name}.rows")));
        dir.write("log", log(0..ALL));
        let args = format!("window {windows} {COMMON}");
        assert_ends_as_one_run(&dir, &args);
    }
}

#[test]
fn a_follower_goes_on_from_a_stored_state_after_a_rotation() {
    let dir = with_state("sliding");
    dir.write("out", stored("sliding.rows"));
    dir.write("log.1", log(0..STORED + 100));
    dir.write("log", log(STORED + 100..ALL));
    let args = format!("window {} {COMMON}", JOBS[0].1);
    let follower = dir.follow(&format!("{args} --state state -o out log"));
    dir.wait_for_save(ALL as usize);
    follower.stop();
    dir.run(&format!("{args} --state state -o out --flush log log.1"))
        .exits(0);
    assert_eq!(dir.read("out"), run(&args, log(0..ALL)).stdout);
}

/// The node was configured, took the requests `FIRST..STORED`, and was killed with some in its
/// journal. It is sent them all again, and more.
#[test]
fn the_node_goes_on_from_a_stored_state_with_its_journal_and_retries() {
    const FIRST: u64 = STORED - 20;
    let input = requests(FIRST..STORED + 20) + "{\"type\":\"status\"}\n{\"type\":\"flush\"}\n";
    let whole = run(&format!("{} {COMMON}", JOBS[0].1), &input).exits(0);
    let dir = with_state("node");
    let resumed = run_in(&dir, "--state state", &input).exits(0);
    assert_eq!(resumed.stdout, whole.stdout);
}

#[test]
fn stored_partials_merge_with_new_ones() {
    for (name, windows) in JOBS {
        let args = format!("window {windows} {COMMON}");
        let new = run(&format!("{args} --partial"), log(STORED..ALL))
            .exits(0)
            .stdout;
        let merged = run("merge", stored(&format!("{name}.partials")) + &new)
            .exits(0)
            .json();
        let whole = run(&args.replace("--max-delay 2s", ""), log(0..ALL))
            .exits(0)
            .json();
        // The order of collected values goes by arrival, which shards count apart.
        let settled = |mut rows: Vec<serde_json::Value>| {
            for row in &mut rows {
                row["collect_r"]
                    .as_array_mut()
                    .unwrap()
                    .sort_by_key(|value| value[0].as_u64());
            }
            rows
        };
        assert_eq!(settled(merged), settled(whole));
    }
}

/// The same events as a table. One key falls silent, and every seventh row comes twice.
fn table(numbers: Range<u64>) -> String {
    let row = |number: u64| {
        let key = if number < STORED - 600 && number.is_multiple_of(10) {
            "200"
        } else {
            "é"
        };
        let rare = if number.is_multiple_of(167) { "x" } else { "" };
        let row = format!("{};{key};{};{number};{rare}\n", time(number), number % 40);
        row.repeat(1 + usize::from(number.is_multiple_of(7)))
    };
    numbers.map(row).collect()
}

/// A follower read the table up to `STORED` and was stopped.
#[test]
fn window_goes_on_from_a_stored_table_with_ids_filled_keys_and_counters() {
    let dir = with_state("stages");
    dir.write("out", stored("stages.rows"));
    let repeated = table(STORED - 10..STORED - 5);
    dir.write(
        "log",
        format!(
            "ts;k;n;f;r\n{}{repeated}{}",
            table(0..STORED),
            table(STORED..ALL)
        ),
    );
    let args = format!("window {STAGES} --format csv");
    assert_ends_as_one_run(&dir, &args);
}

/// The node took the requests `FIRST..STORED`, and its input ended.
#[test]
fn the_node_goes_on_from_stored_ids_filled_keys_and_counters() {
    const FIRST: u64 = STORED - 300;
    let again = requests(STORED - 10..STORED - 5).replace("\"msg_id\":", "\"msg_id\":1");
    let rest = again + &requests(STORED..STORED + 20) + "{\"type\":\"flush\"}\n";
    let whole = run(STAGES, requests(FIRST..STORED) + &rest).exits(0).stdout;
    let dir = with_state("stages-node");
    let resumed = run_in(&dir, "--state state", &rest).exits(0).stdout;
    let expected: Vec<_> = whole.lines().skip((STORED - FIRST) as usize).collect();
    assert_eq!(resumed.lines().collect::<Vec<_>>(), expected);
}
