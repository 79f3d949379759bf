//! Which repeated requests get their first reply again, and count once.

use serde_json::{Value, json};

use crate::helpers::binary::run;
use crate::helpers::node_client::*;
use crate::helpers::workload::to_lines;

fn initialised(args: &str) -> Client {
    let mut node = Client::start(args);
    node.ask(&init("n1"));
    node
}

#[test]
fn a_retry_gets_the_first_reply_with_its_rows() {
    let mut node = initialised("--size 1m");
    let requests = [
        numbered(1, process("10:00:10")),
        numbered(2, process("10:01:10")),
        numbered(3, watermark("10:02:00")),
        numbered(4, process("10:02:10")),
        numbered(5, request("flush")),
        numbered(6, process("10:00:00")),
    ];
    let mut ask_all = || requests.each_ref().map(|body| node.ask(body));
    assert_eq!(ask_all(), ask_all());
    node.expect_status(json!({"read": 4, "accepted": 3, "late": 1, "rows_written": 3}));
}

#[test]
fn a_retry_has_the_same_sender_number_and_values() {
    let first = r#"{"src":"c1","dest":"n1","body":{"type":"process","msg_id":1,"event":{"a":200,"b":"é"},"event_time":1705312800}}"#;
    for (from, to, read) in [
        (r#"{"src""#, r#"{"id":9,"src""#, 1),
        (r#""a":200,"b":"é""#, r#" "b": "\u00e9", "a": 2e2 "#, 1),
        (
            r#""type":"process","msg_id":1"#,
            r#""msg_id":1,"type":"process""#,
            1,
        ),
        ("c1", "c2", 2),
        (r#""msg_id":1"#, r#""msg_id":2"#, 2),
        ("200", "201", 2),
        ("1705312800", "1705312801", 2),
    ] {
        let mut node = initialised("--size 1m");
        for line in [first, &first.replace(from, to)] {
            node.0.send(line);
            assert_eq!(node.0.next_json()["body"]["handled"], "accepted");
        }
        assert_eq!(node.ask(&request("status"))["read"], read, "{to}");
    }
}

#[test]
fn retries_need_a_msg_id_and_either_init_or_state() {
    let dir = tempfile::tempdir().unwrap();
    let (plain, with_id) = (process("10:00:00"), numbered(1, process("10:00:00")));
    for (mut node, body, read) in [
        (initialised("--size 1m"), &with_id, 1),
        (Client::start_in(&dir, "--size 1m --state s"), &with_id, 1),
        (Client::start("--size 1m"), &with_id, 2),
        (initialised(""), &with_id, 1),
        (Client::start(""), &with_id, 2),
        (initialised("--size 1m"), &plain, 2),
    ] {
        node.ask(body);
        node.ask(body);
        node.expect_status(json!({"read": read}));
    }
}

#[test]
fn without_windows_a_retry_is_not_judged_again() {
    let mut node = initialised("");
    let first = numbered(1, process("10:00:00"));
    let reply = node.expect(&first, json!({"handled": "accepted"}));
    node.ask(&numbered(2, process("10:05:00")));
    assert_eq!(node.ask(&first), reply);
}

#[test]
fn the_last_ten_thousand_requests_are_remembered() {
    let event = |msg_id| numbered(msg_id, process("10:00:00"));
    let mut bodies = vec![init("n1")];
    bodies.extend((1..=10_000).map(event));
    for msg_id in [1, 10_001, 2, 1] {
        bodies.extend([event(msg_id), request("status")]);
    }
    let envelopes: Vec<Value> = bodies.iter().map(envelope).collect();
    let replies = run("--size 1m --bare", to_lines(&envelopes))
        .exits(0)
        .json();
    let read: Vec<_> = replies.iter().filter_map(|r| r["read"].as_u64()).collect();
    assert_eq!(read, [10_000, 10_001, 10_001, 10_002]);
}

#[test]
fn a_flush_is_no_retry_once_a_later_event_was_accepted() {
    let mut node = initialised("--size 1m");
    for (start, end) in [("10:00:00", "10:01:00"), ("10:05:00", "10:06:00")] {
        node.ask(&process(start));
        for _ in 0..2 {
            let rows = [row(start, end, 1)];
            node.expect(&numbered(1, request("flush")), json!({"rows": rows}));
        }
    }
}

#[test]
fn a_request_that_failed_is_tried_afresh() {
    let mut node = initialised("--size 1m --max-delay 1h --max-open 1");
    node.ask(&process("10:00:00"));
    let body = numbered(1, process("10:05:00"));
    node.expect_error(&body, 11, "--max-open");
    node.ask(&request("flush"));
    node.expect(&body, json!({"handled": "accepted"}));
}

#[test]
fn only_a_configure_that_changes_the_options_forgets_retries() {
    let mut node = initialised("--size 1m");
    let body = numbered(1, process("10:00:00"));
    for (size, end) in [("1m", "10:01:00"), ("1m", "10:01:00"), ("1h", "11:00:00")] {
        node.expect(&configure(json!({"size": size})), request("configure_ok"));
        node.expect(&body, json!({"handled": "accepted", "window_end": at(end)}));
        node.expect_status(json!({"read": 1}));
        node.ask(&request("flush"));
    }
}

#[test]
#[ignore = "slow"]
fn slow_a_retry_whose_reply_has_gone_still_counts_once() {
    // Each reply echoes an id of 1 MiB, so that the first of 65 is pushed out.
    let request = |id| {
        let event = format!(r#"{{"id":"{}"}}"#, "x".repeat(1 << 20));
        format!(
            "{{\"src\":\"c1\",\"body\":{{\"type\":\"process\",\"msg_id\":{id},\"event\":{event},\"event_time\":1705312800}}}}\n"
        )
    };
    let requests: String = (1..=65).chain([1, 65]).map(request).collect();
    let input = to_lines([&init("n1")]) + &requests + "{\"type\":\"status\"}\n";
    let output = run("--size 1m", input).exits(0).stdout;
    let replies: Vec<&str> = output.lines().collect();
    assert!(
        replies[66].contains(r#""code":1000,"text":"this is a retry"#),
        "{:.200}",
        replies[66]
    );
    assert!(replies[67] == replies[65]);
    assert!(replies[68].contains(r#""read": 65"#), "{}", replies[68]);
}
