//! States and partials that each version of their formats wrote. Every later release must go on
//! from them, so neither the fixtures nor the events and options in this file may change.

use std::fs;
use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use crate::helpers::binary::{fixture, json_lines, run, run_in};
use crate::helpers::compression::gzip;
use crate::helpers::follower::assert_calm;
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::to_lines;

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
    stored_in(folder, name)
}

fn stored_in(folder: &str, name: &str) -> String {
    fs::read_to_string(fixture(folder).join(name)).unwrap()
}

fn with_state(name: &str) -> Scratch {
    holding(stored(&format!("{name}.state")))
}

fn holding(state: String) -> Scratch {
    let dir = Scratch::new();
    fs::create_dir(dir.path("state")).unwrap();
    dir.write("state/state", state);
    dir
}

/// Going on from the state gives the rows and counts of one run over the whole log.
fn assert_ends_as_one_run(dir: &Scratch, args: &str) {
    dir.run(&format!(
        "{args} --state state --flush -o out --stats stats log"
    ))
    .exits(0);
    let whole = dir.run(&format!("{args} --stats whole log")).exits(0);
    assert_eq!(dir.read("stats"), dir.read("whole"));
    if args.contains("p50") {
        assert_close(&dir.read("out"), &whole.stdout);
    } else {
        assert_eq!(dir.read("out"), whole.stdout);
    }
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
    assert_close(&dir.read("out"), &run(&args, log(0..ALL)).stdout);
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
        let settled = |mut rows: Vec<Value>| {
            for row in &mut rows {
                row["collect_r"]
                    .as_array_mut()
                    .unwrap()
                    .sort_by_key(|value| value[0].as_u64());
            }
            to_lines(&rows)
        };
        assert_close(&settled(merged), &settled(whole));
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

const FOLLOWED: &str = "window --size 1m --max-delay 0s --agg count,sum:id";

/// One event for each of these seconds.
fn seconds(ids: Range<u64>) -> String {
    let line = |id| format!("{{\"ts\":{},\"id\":{id}}}\n", 1_705_312_800 + id);
    ids.map(line).collect()
}

/// A follower in `/tmp/logs` left out `app.log.21`, read the twenty files after it and 11 lines of
/// `app.log`, and was stopped. Version 2 remembers only the newest 16, and a time for the rest.
/// Since then, the log has been rotated once more, and the two oldest files have been compressed.
fn followed_and_rotated(version: &str) -> Scratch {
    let (dir, stored) = (Scratch::new(), |name| {
        fs::read_to_string(fixture(version).join(name)).unwrap()
    });
    let (state, here) = (
        stored("followed.state"),
        dir.path("").canonicalize().unwrap(),
    );
    let (first_line, rest) = state.split_once('\n').unwrap();
    let (snapshot, _) = rest.rsplit_once('\t').unwrap();
    let snapshot = snapshot.replace("/tmp/logs", here.to_str().unwrap());
    let checksum = crc32fast::hash(snapshot.as_bytes());
    fs::create_dir(dir.path("state")).unwrap();
    dir.write(
        "state/state",
        format!("{first_line}\n{snapshot}\t{checksum:08x}\n"),
    );
    dir.write("out", stored("followed.rows"));
    for index in 0..22 {
        let text = seconds(index * 20..(index + 1) * 20);
        let (name, bytes) = match index {
            0 | 1 => (format!("app.log.{}.gz", 22 - index), gzip(text)),
            _ => (format!("app.log.{}", 22 - index), text.into()),
        };
        dir.write(&name, bytes);
        dir.date(
            &name,
            UNIX_EPOCH + Duration::from_secs(1_705_312_820 + index * 20),
        );
    }
    dir.write("app.log", seconds(440..450));
    dir
}

#[test]
fn a_followed_log_goes_on_from_a_stored_state_without_the_file_that_was_left_out() {
    let job = format!("{FOLLOWED} --state state -o out");
    for version in ["format-2", "format-3"] {
        for restarts in [0, 2] {
            let dir = followed_and_rotated(version);
            for end in 451..451 + restarts {
                dir.append("app.log", seconds(end - 1..end));
                let follower = dir.follow(&format!("{job} app.log"));
                dir.wait_for_save(end as usize - 20);
                assert_calm(&follower.stop().stderr);
            }
            let last = dir.run(&format!("{job} --flush {}", dir.logs())).exits(0);
            assert_calm(&last.stderr);
            dir.wait_for_save(430 + restarts as usize);
            let whole = run(FOLLOWED, seconds(20..450 + restarts));
            assert_eq!(dir.read("out"), whole.stdout, "{version}");
        }
    }
}

#[test]
fn an_older_state_takes_the_options_for_reading_of_its_next_run() {
    let dir = followed_and_rotated("format-2");
    let job = format!("{FOLLOWED} --state state -o out {}", dir.logs());
    dir.run(&format!("{job} --decimal-comma")).exits(0);
    dir.run(&job).exits(1).says("decimal-comma");
}

/// The runs of version 3 have seen the readings before this one.
const READ: u64 = 4_400;
const READINGS: u64 = 6_000;

/// A time, a key, and two decimals that no float holds exactly.
fn reading(n: u64) -> (u64, &'static str, String, String) {
    let tenths = |count: u64| format!("{}.{}", count / 10, count % 10);
    let key = if n.is_multiple_of(7) { "b" } else { "a" };
    (
        1_705_312_800_000 + n * 40,
        key,
        tenths(n * 37 % 1000),
        tenths(n),
    )
}

fn readings(numbers: Range<u64>) -> String {
    let line =
        |(ts, k, v, meter)| format!("{{\"ts\":{ts},\"k\":\"{k}\",\"v\":{v},\"meter\":{meter}}}\n");
    numbers.map(reading).map(line).collect()
}

fn table_of_readings(numbers: Range<u64>) -> String {
    let row = |(ts, k, v, meter)| format!("{ts},{k},{v},{meter}\n");
    "ts,k,v,meter\n".to_owned() + &numbers.map(reading).map(row).collect::<String>()
}

/// A stored sum of floats is right to nine digits, and a stored sketch to a hundredth.
#[track_caller]
fn assert_close(found: &str, expected: &str) {
    let (found, expected) = (json_lines(found), json_lines(expected));
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(&expected) {
        for (name, value) in expected.as_object().unwrap() {
            let is_sketched = name.starts_with('p') || name.starts_with("median");
            let error = if is_sketched { 0.011 } else { 1e-9 };
            match (found[name].as_f64(), value.as_f64()) {
                (Some(a), Some(b)) => assert!((a - b).abs() <= error * b.abs(), "{name}: {a} {b}"),
                _ => assert_eq!(&found[name], value),
            }
        }
    }
}

#[test]
fn window_goes_on_from_stored_sketches_floats_steps_totals_and_tables() {
    for [name, options] in crate::helpers::pipe_tools::table(
        "
        percentiles | --size 2m --slide 1m --max-delay 2s --agg count,p50:v,p99:v
        floats      | --size 1m --max-delay 2s --key k --agg sum:v,avg:v,stddev:v,increase:meter
        steps       | --size 2m --step 30s --max-delay 2s --agg count,sum:v,distinct:k
        totals      | --key k --agg count,sum:v,median:v,last:v
        table       | --size 1m --max-delay 2s --key k --agg count,sum:v
        misnamed    | --size 1m --max-delay 2s
        ",
    ) {
        println!("{name}");
        let dir = holding(stored_in("format-3", &format!("{name}.state")));
        let out = if name == "misnamed" { "out.csv" } else { "out" };
        dir.write(out, stored_in("format-3", &format!("{name}.rows")));
        let log = if name == "table" {
            table_of_readings
        } else {
            readings
        };
        for (end, flush) in [(READ + 100, ""), (READINGS, "--flush")] {
            dir.write("log", log(0..end));
            dir.run(&format!(
                "window {options} --state state -o {out} {flush} log"
            ))
            .exits(0);
        }
        assert_close(
            &dir.read(out),
            &dir.run(&format!("window {options} log")).stdout,
        );
    }
}

#[test]
fn a_stored_sketch_and_sum_of_floats_merge_with_new_partials() {
    let job = "window --size 2m --slide 1m --agg count,sum:v,p50:v";
    let new = run(&format!("{job} --partial"), readings(READ..READINGS)).stdout;
    let merged = run(
        "merge",
        stored_in("format-3", "percentiles.partials") + &new,
    );
    assert_close(
        &merged.exits(0).stdout,
        &run(job, readings(0..READINGS)).stdout,
    );
}

#[test]
fn a_stored_pipe_goes_on_and_is_known_when_it_is_sent_again() {
    let dir = holding(stored_in("format-3", "pipe.state"));
    run_in(&dir, "window --state state", readings(0..READINGS))
        .exits(1)
        .says("--lenient");
    let last = run_in(
        &dir,
        "window --state state --flush",
        readings(READ..READINGS),
    );
    assert_eq!(last.exits(0).json()[0]["count"], READINGS);
}

/// The node took the readings 1540 to 1559 and was killed, with all of them in its journal.
#[test]
fn the_node_replays_a_stored_journal_of_decimals() {
    let request = |n| {
        let (event, time) = (readings(n..n + 1), reading(n).0);
        let event = event.trim_end();
        format!("{{\"type\":\"process\",\"msg_id\":{n},\"event\":{event},\"event_time\":{time}}}\n")
    };
    let input = (1540..1570).map(request).collect::<String>() + "{\"type\":\"flush\"}\n";
    let whole = run(
        "--size 1m --max-delay 2s --key k --agg count,sum:v,p50:v",
        &input,
    );
    let dir = holding(stored_in("format-3", "node.state"));
    assert_eq!(
        run_in(&dir, "--state state", &input).exits(0).stdout,
        whole.stdout
    );
}

/// The node was given this aggregate, and an event in a request that had `event_time` twice.
#[test]
fn a_stored_field_with_if_in_its_name_keeps_its_meaning() {
    let row = r#"{"window_start":"2024-01-15T10:00:00Z","window_end":"2024-01-15T10:01:00Z","sum_bytes if cached":7}"#;
    let dir = holding(stored_in("format-3", "if-node.state"));
    let flushed = run_in(&dir, "--state state", r#"{"type":"flush"}"#)
        .exits(0)
        .json();
    assert_eq!(flushed[0]["rows"][0], json_lines(row)[0]);

    let dir = holding(stored_in("format-3", "if.state"));
    let job = "window --size 1m --max-delay 0s --agg 'sum:`bytes if cached`' --state state --flush";
    assert_eq!(run_in(&dir, job, "").exits(0).stdout.trim_end(), row);
    assert_eq!(
        run("merge", stored_in("format-3", "if.partials"))
            .exits(0)
            .stdout
            .trim_end(),
        row
    );
}

const EARLIER: &str = "--size 10s --max-delay 2s --key k --fill \
    --agg 'count, sum:v, p50:v, rate:meter, time_avg:v, seconds if v > 50, last:meter by v, first:meter by v' \
    --column 'so_far=sum_v / total(count) + coalesce(previous(so_far), 0)' --column 'before=previous(count, 30s)'";

/// Each reading as a line of text, and its meter on a line below.
fn text_of_readings(numbers: Range<u64>) -> String {
    let lines = |(ts, k, v, meter)| format!("{ts} k={k} v={v}\n  meter={meter}\n");
    numbers.map(reading).map(lines).collect()
}

/// The stored runs of version 4 have also seen the readings before [`READ`].
#[test]
fn window_goes_on_from_stored_earlier_rows_unfinished_events_and_computed_or_absent_times() {
    let timeless = |numbers| readings(numbers).replace("\"ts\"", "\"n\"");
    let jobs: [(_, _, &dyn Fn(Range<u64>) -> String); 4] = [
        ("earlier", EARLIER, &readings),
        (
            "computed",
            "--size 10s --max-delay 2s --let 't=ts + 1' --time t --agg avg:v --format table",
            &table_of_readings,
        ),
        (
            "multiline",
            "--size 1m --max-delay 2s --multiline --time-format ms --agg sum:v,max:meter",
            &text_of_readings,
        ),
        (
            "timeless",
            "--key k --agg count,sum:v,p50:v,approx_p90:meter",
            &timeless,
        ),
    ];
    for (name, options, log) in jobs {
        let dir = holding(stored_in("format-4", &format!("{name}.state")));
        dir.write("out", stored_in("format-4", &format!("{name}.rows")));
        dir.write("log", log(0..READINGS));
        dir.run(&format!(
            "window {options} --state state -o out --flush log"
        ))
        .exits(0);
        let whole = dir.run(&format!("window {options} log")).exits(0).stdout;
        assert!(
            dir.read("out")
                .split_whitespace()
                .eq(whole.split_whitespace()),
            "{name}"
        );
    }
}

/// The node took the readings 1000 to 1559, and its input ended.
#[test]
fn the_node_goes_on_from_stored_earlier_rows() {
    let request = |n| {
        format!(
            "{{\"type\":\"process\",\"event\":{},\"event_time\":{}}}\n",
            readings(n..n + 1).trim_end(),
            reading(n).0
        )
    };
    let requests =
        |numbers: Range<u64>| numbers.map(request).collect::<String>() + "{\"type\":\"flush\"}\n";
    let whole = run(EARLIER, requests(1000..2100)).exits(0).stdout;
    let dir = holding(stored_in("format-4", "node.state"));
    let resumed = run_in(&dir, "--state state", requests(1560..2100));
    assert!(resumed.exits(0).stdout.lines().eq(whole.lines().skip(560)));
}

#[test]
fn stored_partials_with_marks_merge_with_new_ones() {
    let job = "window --size 2m --step 1m --key k --agg 'count, sum:v, p50:v, last:meter by v'";
    let new = run(&format!("{job} --partial"), readings(READ..READINGS)).stdout;
    let merged = run("merge", stored_in("format-4", "steps.partials") + &new);
    assert_eq!(
        merged.exits(0).stdout,
        run(job, readings(0..READINGS)).stdout
    );
}

#[test]
fn a_stored_field_with_by_in_its_name_is_still_that_field() {
    let merged = run("merge", stored_in("format-3", "by.partials")).exits(0);
    assert_eq!(merged.stdout, "{\"last_sold by whom\":\"ana\"}\n");
}
