//! `window --partial` and `merge`: a job in pieces gives the rows of one run.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::helpers::binary::{run, run_in};
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::{AGGREGATES, WINDOW_KINDS, events, to_lines};

/// Without the marks at both ends.
fn partials(options: &str, events: &[Value]) -> Vec<String> {
    let mut lines = whole_run(options, events);
    lines.retain(|line| !line.contains(",\"mark\":"));
    lines
}

fn whole_run(options: &str, events: &[Value]) -> Vec<String> {
    let run = run(&format!("window --partial {options}"), to_lines(events)).exits(0);
    run.stdout.lines().map(|line| format!("{line}\n")).collect()
}

fn some_partials(options: &str) -> Vec<String> {
    partials(options, &events(&mut Rng::with_seed(0), 100, options))
}

fn route(line: &str) -> &str {
    line.split_once('\t').unwrap().0
}

/// The rows of a run, without the one order that goes by arrival.
fn rows(args: &str, input: String) -> Vec<Value> {
    let mut rows = run(args, input).exits(0).json();
    for tags in rows.iter_mut().filter_map(|row| row.get_mut("collect_tag")) {
        tags.as_array_mut().unwrap().sort_by_key(Value::to_string);
    }
    rows
}

#[test]
fn shards_windowed_apart_routed_and_merged_give_the_rows_of_one_run() {
    // The second of each pair decides only when a partial is written out.
    let variants = [
        ("", "--max-delay 0s"),
        ("--key k", ""),
        ("--key k --where n>300 --until 2024-11-03T06:01:00Z", ""),
        ("--key k,tag", "--max-open 5"),
    ];
    let jobs = WINDOW_KINDS
        .iter()
        .flat_map(|kind| variants.map(|variant| (kind, variant)));
    for ((kind, (keys, pressure)), seed) in jobs.zip(0..) {
        println!("seed {seed}: {kind} {keys} {pressure}");
        let options = format!("{kind} {keys} {AGGREGATES}");
        let mut rng = Rng::with_seed(seed);
        // A day without keys gets enough values to outgrow exact percentiles.
        let count = if kind.contains("1d") && keys.is_empty() {
            3000
        } else {
            300
        };
        let events = events(&mut rng, count, &options);
        let mut expected = rows(&format!("window {options}"), to_lines(&events));

        let mut shards = vec![Vec::new(); rng.usize(2..5)];
        for event in events {
            let shard = rng.usize(..shards.len());
            shards[shard].push(event);
        }
        let window = |shard: &Vec<Value>| whole_run(&format!("{options} {pressure}"), shard);
        let mut lines: Vec<String> = shards.iter().flat_map(window).collect();
        rng.shuffle(&mut lines);
        assert_eq!(rows("merge", lines.concat()), expected);

        let (mut reducers, mut chosen) = (vec![String::new(); 3], BTreeMap::new());
        for line in &lines {
            reducers[*chosen.entry(route(line)).or_insert(rng.usize(..3))] += line;
        }
        let mut merged: Vec<_> = reducers
            .into_iter()
            .flat_map(|input| rows("merge", input))
            .collect();
        merged.sort_by_cached_key(Value::to_string);
        expected.sort_by_cached_key(Value::to_string);
        assert_eq!(merged, expected);
    }
}

#[test]
fn tumbling_windows_are_routed_by_window_and_key_and_the_others_by_key() {
    let event = |i: u32| json!({"ts": 1_705_312_800 + i / 2 * 60, "k": i % 2});
    let events: Vec<Value> = (0..10).map(event).collect();
    for (options, routes) in [
        ("--size 1m", 5),
        ("--size 1m --key k", 10),
        ("--size 1m --slide 20s --key k", 2),
        ("--gap 10s --key k", 2),
    ] {
        let lines = partials(options, &events);
        let distinct: BTreeSet<_> = lines.iter().map(|line| route(line)).collect();
        assert_eq!(distinct.len(), routes, "{options}");
    }
}

#[test]
fn spellings_of_one_key_meet_on_one_route() {
    for spellings in [["200", "2e2"], [r#""é""#, r#""e\u0301""#]] {
        let [a, b] = spellings.map(|key| {
            let event = format!(r#"{{"ts":1705312800,"k":{key}}}"#);
            run("window --partial --size 1m --key k", event)
                .exits(0)
                .stdout
        });
        let [ours, theirs] = [&a, &b].map(|run| route(run.lines().nth(1).unwrap()));
        assert_eq!(ours, theirs);
        assert_eq!(rows("merge", a + &b)[0]["count"], 2);
    }
}

#[test]
fn merge_reads_files_and_standard_input_together() {
    let lines = some_partials("--size 10s");
    let dir = Scratch::new();
    dir.write("a", &lines[0]);
    dir.write("empty", "");
    dir.write("b", lines[1].replace('\n', "\r\n"));
    let merged = run_in(&dir, "merge b empty - a", lines[2..].concat());
    assert_eq!(merged.exits(0).json(), rows("merge", lines.concat()));
    assert_eq!(dir.run("merge empty").exits(0).stdout, "");
    dir.run("merge a missing").exits(1).says("missing");
}

#[test]
#[ignore = "slow"]
fn slow_merge_reads_a_partial_that_is_longer_than_any_event_may_be() {
    let event = json!({"ts": 1_705_312_800, "text": "x".repeat(1 << 20)});
    let lines = partials("--size 1m --agg collect:text", &vec![event; 17]);
    let merged = run("merge", lines.concat()).exits(0).stdout;
    assert_eq!((merged.lines().count(), merged.len() >> 20), (1, 17));
}

#[test]
fn a_damaged_line_fails_the_merge_before_any_row() {
    let lines = some_partials("--size 10s");
    let line = lines[1].trim_end();
    let (route, json) = line.split_once('\t').unwrap();
    assert!(serde_json::from_str::<Value>(json).is_ok(), "{json}");
    let mut damaged = vec![
        "garbage".to_owned(),
        json.to_owned(),
        format!("{route}\t{{}}"),
        line[..line.len() - 1].to_owned(),
        format!("{line}{line}"),
    ];
    for (at, digit) in json.match_indices(|c: char| c.is_ascii_digit()).step_by(3) {
        let other = if digit == "1" { 2 } else { 1 };
        damaged.push(format!(
            "{route}\t{}{other}{}",
            &json[..at],
            &json[at + 1..]
        ));
    }
    for bad in damaged {
        let run = run("merge", format!("{}{bad}\n{}", lines[0], lines[2]));
        assert_eq!((run.code, run.stdout.as_str()), (Some(1), ""), "{bad}");
        run.says("stdin:2");
    }
}

#[test]
fn a_mix_of_options_fails_the_merge() {
    let first = &some_partials("--size 10s")[0];
    for other in [
        "--size 20s",
        "--gap 10s",
        "--size 10s --slide 5s",
        "--size 10s --offset 1s",
        "--size 10s --tz Asia/Tokyo",
        "--size 10s --key k",
        "--size 10s --agg count:n",
    ] {
        let run = run("merge", format!("{first}{}", some_partials(other)[0]));
        assert_eq!(run.exits(1).says("stdin:2").says("options").stdout, "");
    }
    run("merge", format!("{first}{}", some_partials("")[0]))
        .says("the options (none), and those before it with `--size 10s`");
}

#[test]
fn options_that_do_not_go_with_partials_are_usage_errors() {
    let dir = Scratch::new();
    for (args, naming) in [
        ("merge --size 1m", "--size"),
        ("merge --key k", "--key"),
        ("window --partial --top 3", "--top"),
        (
            "window --partial --size 1m --max-delay 0s --state state",
            "--state",
        ),
    ] {
        dir.run(args).exits(2).says(naming);
    }
}

#[test]
fn partials_reject_an_event_whose_last_window_would_end_after_9999() {
    let events = ["2024-01-01T00:00:00Z", "9999-12-30T12:00:00Z"].map(|ts| json!({"ts": ts}));
    let options = "--size 7d --slide 1d --lenient";
    let merged = rows("merge", partials(options, &events).concat());
    assert_eq!(merged.len(), 7);
    assert_eq!(
        merged,
        rows(&format!("window {options}"), to_lines(&events))
    );
}

#[test]
fn a_column_that_reads_a_time_has_the_zone_of_the_input_in_merge_too() {
    let events = [json!({"ts": "2024-01-15 10:00:00"})];
    let options = "--size 1m --input-tz Asia/Tokyo --agg first:ts --column at=epoch(first_ts)";
    let merged = rows("merge", partials(options, &events).concat());
    assert_eq!(merged[0]["at"], 1_705_280_400);
}
