//! [`Node::handle`], with typed requests and no I/O.

use serde_json::{Value, json};

use super::handle::{Node, Notice};
use super::protocol::{Process, Request, Watermark};
use crate::json::Raw;
use crate::plan::options::Options;

fn raw(json: &str) -> Option<Raw<'_>> {
    Some(Raw::new(json.as_bytes()))
}

fn node(options: Value) -> Node {
    let options = Options::from_settings(options.as_object().unwrap()).unwrap();
    Node::new(
        &options,
        crate::plan::options::Limits {
            max_line: 1000,
            max_open: 10,
        },
    )
    .unwrap()
}

fn reply(node: &mut Node, request: Request) -> Value {
    serde_json::from_str(node.handle(request).to_body(None).get()).unwrap()
}

fn event_at(time: &str) -> Process<'_> {
    Process {
        event: raw(r#"{"id":7}"#),
        event_time: raw(time),
        watermark: None,
        allowed_lateness_ms: None,
    }
}

fn watermark<'a>(newest: &'a str, lateness: &'a str) -> Request<'a> {
    Request::Watermark(Watermark {
        max_timestamp: raw(newest),
        allowed_lateness_ms: raw(lateness),
    })
}

#[test]
fn an_event_at_the_watermark_is_on_time_and_one_before_it_is_late() {
    let node = &mut node(json!({}));
    assert_eq!(
        reply(node, watermark("1705312800", "30000")),
        json!({"type": "watermark", "watermark": "2024-01-15T09:59:30Z"})
    );
    for (time, kind, handled) in [
        ("1705312770", "on_time_event", "accepted"),
        ("1705312769", "late_event", "dropped"),
    ] {
        assert_eq!(
            reply(node, Request::Process(event_at(time))),
            json!({"type": kind, "event_id": 7, "handled": handled, "watermark": "2024-01-15T09:59:30Z"})
        );
    }
}

#[test]
fn a_watermark_closes_a_window_and_its_reply_has_the_row() {
    let node = &mut node(json!({"size": "1m"}));
    reply(node, Request::Process(event_at("1705312810")));
    assert_eq!(reply(node, watermark("1705312860", "1")).get("rows"), None);
    assert_eq!(
        reply(node, watermark("1705312860", "0"))["rows"],
        json!([{"window_start": "2024-01-15T10:00:00Z", "window_end": "2024-01-15T10:01:00Z", "count": 1}])
    );
}

#[test]
fn a_request_that_fails_changes_only_the_counters() {
    let node = &mut node(json!({"size": "1m"}));
    assert_eq!(
        reply(node, Request::Process(event_at("\"soon\"")))["code"],
        12
    );
    assert_eq!(reply(node, watermark("1705312800", "-1"))["code"], 12);
    let status = reply(node, Request::Status);
    assert_eq!(
        ["watermark", "open_windows", "read", "rejected"].map(|name| &status[name]),
        [&Value::Null, &json!(0), &json!(1), &json!(1)]
    );
}

#[test]
fn a_lateness_on_an_event_gets_one_notice() {
    let with_lateness = Process {
        allowed_lateness_ms: raw("5000"),
        ..event_at("1705312800")
    };
    let node = &mut node(json!({}));
    for _ in 0..2 {
        node.handle(Request::Process(with_lateness));
    }
    let notices = node.take_notices();
    assert!(
        matches!(&notices[..], [Notice::AboutRequest(text)] if text.contains("is ignored")),
        "{notices:?}"
    );
}
