//! Whole streams through the node, and its watermark policies.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::helpers::binary::{json_lines, public_data, run, run_in};
use crate::helpers::node_client::*;
use crate::helpers::workload::{events, jobs, to_lines};

/// What a node made of a stream.
struct Outcome {
    rows: Vec<Value>,
    /// Positions in the stream, from 0.
    dropped: Vec<usize>,
    status: Value,
}

fn through_node(options: &str, events: &[Value], time_field: &str) -> Outcome {
    let mut requests = replay(events, time_field);
    requests.push(request("status"));
    let mut replies = run(options, to_lines(&requests)).exits(0).json();
    assert_eq!(replies.len(), requests.len());
    let rows = replies.iter().filter_map(|reply| reply["rows"].as_array());
    Outcome {
        rows: rows.flatten().cloned().collect(),
        dropped: (0..events.len())
            .filter(|&i| replies[i]["handled"] == "dropped")
            .collect(),
        status: replies.pop().unwrap(),
    }
}

#[test]
fn the_node_and_window_agree() {
    let dir = tempfile::tempdir().unwrap();
    let read = |name| json_lines(&fs::read_to_string(dir.path().join(name)).unwrap());
    let mut dropped = 0;
    for (options, seed) in jobs().iter().zip(0..) {
        println!("seed {seed}: {options}");
        let events = events(&mut Rng::with_seed(seed), 300, options);
        let node = through_node(options, &events, "ts");
        let args = format!("window {options} --late late --stats stats");
        let rows = run_in(&dir, &args, to_lines(&events)).exits(0).json();
        assert_eq!(node.rows, rows);
        let late = json_lines(&to_lines(node.dropped.iter().map(|&i| &events[i])));
        assert_eq!(late, read("late"));
        assert_has(&node.status, &read("stats")[0]);
        dropped += late.len();
    }
    assert!(dropped > 0);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn a_week_of_flights_gives_flinks_rows_and_drops() {
    let read = |name| json_lines(&fs::read_to_string(public_data(name)).unwrap());
    let cases = read("cases/flink-real.jsonl");
    let case = cases
        .iter()
        .find(|c| c["name"] == "flights-hourly")
        .unwrap();
    let args: Vec<String> = serde_json::from_value(case["args"].clone()).unwrap();
    assert_eq!(args[0], "--time");
    let node = through_node(&args[2..].join(" "), &read("data/flights.jsonl"), &args[1]);

    let sorted = |rows: &[Value]| {
        let mut rows = rows.to_vec();
        rows.sort_by_key(|row| format!("{} {}", row["window_start"], row["origin"]));
        rows
    };
    assert_eq!((node.rows.len(), node.dropped.len()), (376, 507));
    assert_eq!(sorted(&node.rows), sorted(case["rows"].as_array().unwrap()));
    let lines: Value = node.dropped.iter().map(|i| i + 1).collect();
    assert_eq!(lines, case["late_lines"]);
}

#[test]
fn each_key_has_its_own_watermark_and_the_caller_raises_them_all() {
    let mut node = Client::start("--size 1m --key k --per-key");
    for (key, time) in [("a", "10:00:10"), ("b", "15:00:00"), ("a", "10:00:20")] {
        let expected = json!({"type": "on_time_event", "watermark": at(time)});
        let reply = node.expect(&process_key(key, time), expected);
        assert_eq!(reply.get("rows"), None);
    }
    let rows = [with(row("10:00:00", "10:01:00", 2), "k", "a")];
    node.expect(&watermark("12:00:00"), json!({"rows": rows}));
    for (key, mark) in [("a", "12:00:00"), ("b", "15:00:00"), ("new", "12:00:00")] {
        let expected = json!({"handled": "dropped", "watermark": at(mark)});
        node.expect(&process_key(key, "11:00:00"), expected);
    }
}

#[test]
fn events_that_came_with_a_watermark_do_not_move_it_when_a_jump_is_confirmed() {
    let mut node = Client::start("--size 1m --max-jump 1h");
    for _ in 0..9 {
        node.ask(&with(process("10:30:00"), "watermark", at("10:00:00")));
    }
    for time in ["10:00:05", "10:00:06"] {
        node.expect(
            &process(time),
            json!({"handled": "accepted", "watermark": at(time)}),
        );
    }
}

#[test]
fn a_jump_that_an_event_with_a_watermark_confirms_counts_from_the_next_event_on() {
    let mut node = Client::start("--size 1m --max-jump 1h");
    for _ in 0..9 {
        node.ask(&process("10:30:00"));
    }
    node.ask(&with(process("10:40:00"), "watermark", at("10:00:00")));
    node.expect_status(json!({"watermark": at("10:00:00")}));
    node.expect(&process("10:10:00"), json!({"watermark": at("10:30:00")}));
}

#[test]
fn the_delay_that_a_watermark_request_has_set_is_in_force_too() {
    let mut node = Client::start("--size 1m --max-delay 30s");
    node.ask(&with(watermark("10:00:00"), "allowed_lateness_ms", 5_000));
    node.ask(&process("10:00:10"));
    let with_delay = |delay| configure(json!({"size": "1m", "max_delay": delay}));
    for delay in ["30s", "5s"] {
        node.expect(&with_delay(delay), json!({"type": "configure_ok"}));
    }
    node.expect_error(&with_delay("6s"), 22, "flush");
    node.expect(&process("10:00:20"), json!({"watermark": at("10:00:15")}));
}

#[test]
fn a_jump_moves_the_watermark_only_once_ten_events_in_a_row_confirm_it() {
    let mut node = Client::start("--size 1m --max-jump 1h");
    let mut send = |times, time, mark: Option<&str>| {
        for _ in 0..times {
            let expected = json!({"handled": "accepted", "watermark": mark.map(at)});
            node.expect(&process(time), expected);
        }
    };
    send(9, "10:00:00", None);
    send(1, "10:00:00", Some("10:00:00"));
    send(9, "20:00:00", Some("10:00:00"));
    send(1, "11:00:00", Some("11:00:00"));
    send(9, "15:00:00", Some("11:00:00"));
    send(1, "15:00:30", Some("15:00:30"));
    let rows = [
        row("15:00:00", "15:01:00", 10),
        row("20:00:00", "20:01:00", 9),
    ];
    node.expect(&request("flush"), json!({"rows": rows}));
    node.expect_status(json!({"watermark": at("15:01:00")}));
}
