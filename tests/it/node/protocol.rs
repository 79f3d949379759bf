//! The node's protocol: what each request does, and what comes back.

use serde_json::{Value, json};

use crate::helpers::binary::{Run, command, run};
use crate::helpers::node_client::*;

/// A request, its reply, and its reply under `--bare`.
const EXCHANGES: [[&str; 3]; 2] = [
    [
        r#"{"src":"generator","dest":"processor","body":{"type":"watermark","msg_id":1,"max_timestamp":"2024-01-15T10:00:00Z","allowed_lateness_ms":30000}}"#,
        r#"{"src":"processor","dest":"generator","body":{"type":"watermark","in_reply_to":1,"watermark":"2024-01-15T09:59:30Z"}}"#,
        r#"{"type": "watermark", "in_reply_to": 1, "watermark": "2024-01-15T09:59:30Z"}"#,
    ],
    [
        r#"{"src":"stream","dest":"processor","body":{"type":"process","msg_id":1,"event":{"id":1},"event_time":"2024-01-15T10:00:00Z","watermark":"2024-01-15T10:00:30Z"}}"#,
        r#"{"src":"processor","dest":"stream","body":{"type":"late_event","in_reply_to":1,"event_id":1,"handled":"dropped"}}"#,
        r#"{"type": "late_event", "in_reply_to": 1, "event_id": 1, "handled": "dropped"}"#,
    ],
];

#[test]
fn the_two_basic_exchanges_hold_to_the_byte_in_either_order() {
    for order in [[0, 1], [1, 0]] {
        let column = |n: usize| order.map(|i| format!("{}\n", EXCHANGES[i][n])).concat();
        let mut bare_by_variable = command(&[]);
        bare_by_variable.env("HIGHWATER_BARE", "1");
        for (run, expected) in [
            (run("", column(0)), column(1)),
            (run("--bare", column(0)), column(2)),
            (Run::of(bare_by_variable, column(0)), column(2)),
        ] {
            let run = run.exits(0);
            assert_eq!((run.stdout, run.stderr), (expected, String::new()));
        }
    }
}

#[test]
fn a_body_without_an_envelope_gets_a_body_back() {
    for [request, _, bare] in EXCHANGES {
        let request: Value = serde_json::from_str(request).unwrap();
        let run = run("", request["body"].to_string()).exits(0);
        assert_eq!(run.stdout, format!("{bare}\n"));
    }
}

#[test]
fn init_names_the_node_and_unknown_members_are_ignored() {
    let input = r#"
        {"id":4,"src":"c0","dest":"any","body":{"type":"init","msg_id":1,"node_id":"n7","node_ids":["n7"]}}
        {"src":"c1","dest":"any","body":{"type":"echo","msg_id":2,"echo":{"a":[1,"é\n"]},"more":0}}"#;
    let echo = json!({"type": "echo_ok", "in_reply_to": 2, "echo": {"a": [1, "é\n"]}});
    let expected = [
        json!({"src": "n7", "dest": "c0", "body": {"type": "init_ok", "in_reply_to": 1}}),
        json!({"src": "n7", "dest": "c1", "body": echo}),
    ];
    assert_eq!(run("", input).exits(0).json(), expected);
}

#[test]
fn replies_and_errors_get_no_answer() {
    let mut node = Client::start("");
    for body in [
        with(process("10:00:00"), "in_reply_to", 1),
        numbered(2, request("error")),
        numbered(3, request("anything_ok")),
    ] {
        node.0.send(envelope(&body).to_string());
    }
    node.expect_status(json!({"type": "status_ok", "read": 0, "watermark": null}));
    assert_eq!(node.0.finish().exits(0).stdout, "");
}

#[test]
fn the_event_id_comes_back_as_it_was_sent() {
    for id in [
        "\"a\"",
        "1.50",
        "123456789012345678901234567890",
        "[1]",
        "null",
    ] {
        let body = format!(r#"{{"type":"process","event":{{"id":{id}}},"event_time":1705312800}}"#);
        let reply = run("", body).exits(0).stdout;
        assert!(reply.contains(&format!("\"event_id\": {id},")), "{reply}");
    }
}

#[test]
fn a_window_takes_stragglers_until_the_watermark_reaches_its_end() {
    let first = ("10:00:00", "10:01:00");
    let second = ("10:01:00", "10:02:00");
    let mut node = Client::start("--size 1m --max-delay 30s");
    for (time, kind, handled, mark, (start, end)) in [
        ("10:00:10", "on_time_event", "accepted", "09:59:40", first),
        ("10:00:30", "on_time_event", "accepted", "10:00:00", first),
        ("10:00:00", "on_time_event", "accepted", "10:00:00", first),
        ("10:01:00", "on_time_event", "accepted", "10:00:30", second),
        ("10:00:05", "late_event", "accepted", "10:00:30", first),
        ("10:01:30", "on_time_event", "accepted", "10:01:00", second),
        ("10:00:59", "late_event", "dropped", "10:01:00", first),
    ] {
        let mut expected = json!({
            "type": kind, "event_id": null, "handled": handled, "watermark": at(mark),
            "window_start": at(start), "window_end": at(end),
        });
        if time == "10:01:30" {
            expected["rows"] = json!([row(first.0, first.1, 4)]);
        }
        assert_eq!(node.ask(&process(time)), expected, "{time}");
    }
    node.expect_status(json!({
        "watermark": at("10:01:00"), "open_windows": 1, "read": 7, "accepted": 6, "late": 1,
        "rejected": 0, "partly_late": 0, "bad_values": 0, "rows_written": 1,
    }));
    node.0.finish().exits(0).says("flush");
}

#[test]
fn a_watermark_request_never_lowers_the_watermark_and_sets_the_max_delay() {
    let trailing = |time, ms: u32| with(watermark(time), "allowed_lateness_ms", ms);
    let mut node = Client::start("");
    for (body, mark) in [
        (watermark("09:00:00"), "09:00:00"),
        (trailing("10:00:00", 30_000), "09:59:30"),
        (watermark("09:30:00"), "09:59:30"),
        (watermark("10:01:00"), "10:00:30"),
        (process("10:02:00"), "10:01:30"),
        (trailing("10:02:00", 600_000), "10:01:30"),
        (process("10:20:00"), "10:10:00"),
        (trailing("10:20:00", 250), "10:19:59.750"),
    ] {
        node.expect(&body, json!({"watermark": at(mark)}));
    }
}

#[test]
fn without_windows_an_event_is_judged_against_the_callers_watermark_alone() {
    let mut node = Client::start("");
    node.ask(&watermark("11:00:00"));
    for (time, mark, kind, handled) in [
        ("10:00:00", "10:00:00", "on_time_event", "accepted"),
        ("09:59:59.999999", "10:00:00", "late_event", "dropped"),
        ("13:00:00", "12:00:00", "on_time_event", "accepted"),
    ] {
        let reply = node.ask(&with(process(time), "watermark", at(mark)));
        assert_eq!(
            reply,
            json!({"type": kind, "event_id": null, "handled": handled})
        );
    }
    node.expect(&process("10:59:59"), json!({"handled": "dropped"}));
    node.expect_status(json!({"watermark": at("11:00:00"), "accepted": 2, "late": 2}));
}

#[test]
fn with_windows_the_callers_watermark_raises_the_nodes_and_the_event_does_not() {
    let closed = json!([row("10:00:00", "10:01:00", 1)]);
    let mut node = Client::start("--size 1m");
    for (time, mark, kind, handled, rows) in [
        ("10:05:00", "10:00:00", "on_time_event", "accepted", None),
        ("10:00:10", "10:00:30", "late_event", "accepted", None),
        (
            "10:00:20",
            "10:01:00",
            "late_event",
            "dropped",
            Some(&closed),
        ),
        ("10:00:30", "09:00:00", "late_event", "dropped", None),
    ] {
        let body = with(process(time), "watermark", at(mark));
        let reply = node.expect(&body, json!({"type": kind, "handled": handled}));
        assert_eq!((reply.get("rows"), reply.get("watermark")), (rows, None));
    }
    node.expect_status(json!({"watermark": at("10:01:00"), "open_windows": 1}));
}

#[test]
fn a_reply_names_the_newest_window_of_its_event() {
    for (args, start, end) in [
        ("--size 1m --slide 20s", "10:00:40", "10:01:40"),
        ("--size 1m --offset -15s", "10:00:45", "10:01:45"),
        ("--gap 1m", "10:00:10", "10:01:50"),
    ] {
        let mut node = Client::start(args);
        node.ask(&process("10:00:10"));
        let window = json!({"window_start": at(start), "window_end": at(end)});
        node.expect(&process("10:00:50"), window);
    }
}

#[test]
fn watermark_and_flush_close_windows_once() {
    let mut node = Client::start("--size 1m --max-delay inf");
    for time in ["10:00:10", "10:01:10", "10:02:10"] {
        node.expect(&process(time), json!({"watermark": null}));
    }
    let rows = [row("10:00:00", "10:01:00", 1)];
    let body = with(watermark("10:01:00"), "allowed_lateness_ms", 0);
    node.expect(&body, json!({"rows": rows}));
    let rows = [
        row("10:01:00", "10:02:00", 1),
        row("10:02:00", "10:03:00", 1),
    ];
    node.expect(&request("flush"), json!({"type": "flush_ok", "rows": rows}));
    node.expect_status(json!({"watermark": at("10:03:00"), "open_windows": 0}));
    node.expect(&process("10:02:59"), json!({"handled": "dropped"}));
    assert_eq!(node.ask(&request("flush")), request("flush_ok"));
    assert!(!node.0.finish().exits(0).stderr.contains("flush"));
}

#[test]
fn configure_starts_a_new_stream_with_just_its_options() {
    let mut node = Client::start("--size 1h --key k --max-delay 5m");
    node.ask(&process("12:00:00"));
    let minutes = configure(json!({"size": "1m"}));
    node.expect_error(&minutes, 22, "flush");
    node.expect_status(json!({"read": 1, "open_windows": 1}));
    node.ask(&request("flush"));
    assert_eq!(node.ask(&minutes), request("configure_ok"));
    node.expect_status(json!({"watermark": null, "read": 0, "rows_written": 0}));
    node.expect(&process("10:00:10"), json!({"watermark": at("10:00:10")}));
    let rows = [row("10:00:00", "10:01:00", 1)];
    node.expect(&request("flush"), json!({"rows": rows}));
}

#[test]
fn configure_with_the_options_in_force_changes_nothing() {
    let mut node = Client::start("--size 1m --max-delay 30s --key a,b");
    node.ask(&process("10:00:30"));
    for options in [
        json!({"size": "1m", "max_delay": "30s", "key": "a,b"}),
        json!({"size": "60s", "max_delay": "30s", "key": ["a", "b"], "agg": "count"}),
    ] {
        node.expect(&configure(options), request("configure_ok"));
        node.expect_status(json!({"watermark": at("10:00:00"), "read": 1, "open_windows": 1}));
    }
}

#[test]
fn a_bad_request_is_told_what_is_wrong_and_changes_only_the_counters() {
    let process = |name, value| with(process("12:00:00"), name, value);
    let lateness = |ms| with(watermark("12:00:00"), "allowed_lateness_ms", ms);
    let cases = [
        (request("frobnicate"), 10, "frobnicate"),
        (json!({}), 12, "type"),
        (json!({"type": 7}), 12, "type"),
        (request("init"), 12, "node_id"),
        (request("echo"), 12, "echo"),
        (request("watermark"), 12, "max_timestamp"),
        (watermark("25:00:00"), 12, "max_timestamp"),
        (lateness(json!(-1)), 12, "allowed_lateness_ms"),
        (lateness(json!("soon")), 12, "allowed_lateness_ms"),
        (lateness(json!(u64::MAX)), 12, "allowed_lateness_ms"),
        (lateness(json!(1e300)), 12, "allowed_lateness_ms"),
        (json!({"type": "process", "event": {}}), 12, "event_time"),
        (
            json!({"type": "process", "event_time": at("12:00:00")}),
            12,
            "event",
        ),
        (process("event", json!([1])), 12, "event"),
        (process("watermark", json!("never")), 12, "watermark"),
        (process("event_time", json!("03/04/2024")), 12, "event_time"),
        (process("event_time", json!(i64::MAX)), 12, "event_time"),
        (process("event_time", json!(-1e300)), 12, "event_time"),
        (
            process("event_time", json!("9999-12-31T23:59:59Z")),
            12,
            "event_time",
        ),
        (
            process("event_time", json!("0000-01-01T00:00:00+01:00")),
            12,
            "event_time",
        ),
        (configure(json!({"size": "60"})), 12, "size"),
        (configure(json!({"size": "99999999999999999w"})), 12, "size"),
        (configure(json!({"size": "1m", "slide": "2m"})), 12, "slide"),
        (configure(json!({"size": "1m", "gap": "1m"})), 12, "gap"),
        (
            configure(json!({"size": "1d", "tz": "Mars/Olympus"})),
            12,
            "tz",
        ),
        (configure(json!({"size": "1m", "agg": "mode:x"})), 12, "agg"),
        (configure(json!({"sise": "1m"})), 12, "sise"),
        (
            configure(json!({"size": "1m", "state": "dir"})),
            12,
            "state",
        ),
        (
            configure(json!({"size": "1m", "output": "file"})),
            12,
            "output",
        ),
    ];
    let mut node = Client::start("--size 1m");
    node.ask(&watermark("10:00:00"));
    let mut rejected = 0;
    for ((body, code, naming), msg_id) in cases.into_iter().zip(1..) {
        rejected += u32::from(body["type"] == "process");
        node.expect_error(&numbered(msg_id, body), code, naming);
        node.expect_status(json!({
            "watermark": at("10:00:00"), "open_windows": 0, "read": rejected, "rejected": rejected,
        }));
    }
    node.0.finish().exits(0);
}

#[test]
fn a_rejected_event_does_not_apply_the_watermark_that_it_carries() {
    let mut node = Client::start("--size 1m");
    node.ask(&process("10:00:00"));
    for time in ["noon", "9999-12-31T23:59:59Z"] {
        let body = with(process("12:00:00"), "watermark", at("12:00:00"));
        node.expect_error(&with(body, "event_time", time), 12, "event_time");
        node.expect_status(json!({"watermark": at("10:00:00"), "open_windows": 1}));
    }
}

#[test]
fn a_full_node_refuses_new_windows_but_does_not_jam() {
    for window in ["--size 1m", "--gap 1m"] {
        let mut node = Client::start(&format!("{window} --key k --max-open 2"));
        let accepted = || json!({"handled": "accepted"});
        node.expect(&process_key("a", "10:00:00"), accepted());
        node.expect(&process_key("b", "10:00:00"), accepted());
        node.expect_error(&process_key("c", "10:00:30"), 11, "--max-open");
        node.expect_status(json!({"watermark": at("10:00:00"), "read": 3, "rejected": 1}));
        node.expect(&process_key("a", "10:00:00"), accepted());
        let reply = node.expect(&process_key("c", "10:01:00"), accepted());
        assert_eq!(reply["rows"].as_array().unwrap().len(), 2);
        node.expect(&process_key("d", "10:01:00"), accepted());
        let closing = with(process_key("e", "10:02:00"), "watermark", at("10:02:00"));
        node.expect(&closing, accepted());
        node.expect_status(json!({"open_windows": 1, "rows_written": 4}));
    }
}
