//! The node with `--state`. Dropping a [`Client`] kills its node.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::helpers::binary::{Live, run, run_in};
use crate::helpers::node_client::*;
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::{events, jobs, to_lines};

#[test]
fn a_node_killed_with_requests_in_flight_replies_as_if_it_never_was() {
    for (options, seed) in jobs().iter().zip(0..) {
        println!("seed {seed}: {options}");
        let mut rng = Rng::with_seed(seed);
        let events = events(&mut rng, 80, options);
        let mut bodies = replay(&events, "ts");
        let mark = json!({"type": "watermark", "max_timestamp": events[50]["ts"], "allowed_lateness_ms": 3000});
        bodies.insert(60, numbered(1000, mark));
        bodies.push(request("status"));
        let requests: Vec<Value> = bodies.iter().map(envelope).collect();
        let expected = run(options, to_lines(&requests)).exits(0).json();

        let dir = Scratch::new();
        let mut replies: Vec<Value> = Vec::new();
        while replies.len() < requests.len() {
            let Client(mut node) = Client::start_in(&dir, &format!("{options} --state state"));
            let unanswered = &requests[replies.len()..];
            let sent = rng.usize(1..=60).min(unanswered.len());
            for request in &unanswered[..sent] {
                node.send(request.to_string());
            }
            replies.extend((0..rng.usize(..=sent)).map(|_| node.next_json()));
            sleep(Duration::from_micros(rng.u64(..2000)));
            node.child.kill().unwrap();
            // The kill may cut the last reply short, and the network may lose the rest.
            let written = node.finish().stdout;
            let whole = written
                .lines()
                .map_while(|line| serde_json::from_str::<Value>(line).ok());
            replies.extend(whole.take(rng.usize(..=sent)));
        }
        for (reply, expected) in replies.iter().zip(&expected) {
            assert_eq!(reply, expected);
        }
    }
}

#[test]
fn windows_retries_and_counters_outlive_the_end_of_input() {
    let dir = Scratch::new();
    let event = numbered(1, process("10:00:10"));
    let requests = to_lines(&[event, request("status")]);
    let start = || {
        run_in(&dir, "--size 1m --state state", &requests)
            .exits(0)
            .json()
    };
    let first = start();
    assert_has(&first[1], &json!({"read": 1, "open_windows": 1}));
    assert_eq!(start(), first);
}

#[test]
fn a_rejected_request_stays_counted_after_a_kill() {
    let dir = Scratch::new();
    let start = || Client::start_in(&dir, "--size 1m --state state");
    start().expect_error(&request("process"), 12, "event");
    start().expect_status(json!({"read": 1, "rejected": 1}));
}

#[test]
fn a_restart_goes_on_with_the_last_configure() {
    let dir = Scratch::new();
    let start = |options| Client::start_in(&dir, &format!("{options} --state state"));
    start("--size 1h").expect(&configure(json!({"size": "1m"})), request("configure_ok"));
    for options in ["", "--size 1h", "--size 1m"] {
        start(options).expect(&process("10:00:10"), json!({"window_end": at("10:01:00")}));
    }
    dir.run("--size 5m --state state").exits(1).says("--size");
    let rows = [row("10:00:00", "10:01:00", 3)];
    start("").expect(&request("flush"), json!({"rows": rows}));
}

#[test]
fn each_node_id_has_a_directory_of_its_own() {
    let dir = Scratch::new();
    for (node, read) in [("n1", 1), ("N-2_b", 1), ("n1", 2)] {
        let requests = to_lines(&[init(node), process("10:00:00"), request("status")]);
        let replies = run_in(&dir, "--size 1m --state all/{node}", requests)
            .exits(0)
            .json();
        assert_eq!(replies[2]["read"], read);
        assert!(dir.path(&format!("all/{node}/state")).is_file());
    }
}

#[test]
fn a_directory_per_node_waits_for_an_init_with_a_plain_name() {
    let dir = Scratch::new();
    let mut node = Client::start_in(&dir, "--size 1m --state all/{node}");
    node.expect(&with(request("echo"), "echo", 1), request("echo_ok"));
    for name in ["", "..", "../n1", "a/b", "a b", "é"] {
        node.expect_error(&init(name), 12, "node_id");
    }
    for body in [process("10:00:00"), request("status"), request("flush")] {
        node.expect_error(&body, 11, "init");
    }
    assert!(dir.contents().is_empty());
    node.expect(&init("n1"), request("init_ok"));
    node.expect(&process("10:00:00"), json!({"handled": "accepted"}));
}

#[test]
#[ignore = "slow"]
fn slow_the_directory_does_not_grow_with_the_number_of_messages() {
    let dir = Scratch::new();
    let start = || Client::start_in(&dir, "--size 1m --agg last:text --state state");
    let body = with(
        process("10:00:00"),
        "event",
        json!({"text": "x".repeat(100_000)}),
    );
    let mut node = start();
    for _ in 0..180 {
        node.expect(&body, json!({"handled": "accepted"}));
        let files = dir.path("state").read_dir().unwrap();
        let bytes: u64 = files
            .map(|file| file.unwrap().metadata().map_or(0, |m| m.len()))
            .sum();
        assert!(bytes < 9 << 20, "{bytes} bytes");
    }
    drop(node);
    start().expect_status(json!({"accepted": 180}));
}

#[test]
fn what_could_not_be_written_is_not_acknowledged() {
    let dir = Scratch::new();
    let args = "--size 1m --state state";
    let mut node = Client(Live::of(dir.cramped(args)));
    // The disk is full in the middle of a request, and not of the short line that follows it.
    let event = |msg_id| numbered(msg_id, process_key(&"k".repeat(5000), "10:00:00"));
    let mut replies = (1..10_000).map(|msg_id| (msg_id, node.ask(&event(msg_id))));
    let (failed, reply) = replies
        .find(|(_, reply)| reply["handled"] != "accepted")
        .unwrap();
    assert_has(&reply, &json!({"type": "error", "code": 13}));
    node.0.finish().exits(1).says("state");

    let mut node = Client::start_in(&dir, args);
    node.expect(&event(failed), json!({"handled": "accepted"}));
    node.expect_status(json!({"read": failed, "accepted": failed}));
}
