//! [`Node::handle`], without I/O.

use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::handle::Node;
use super::protocol::parse;
use crate::plan::options::{Limits, Options};

fn node(options: Value) -> Node {
    let options = Options::from_settings(options.as_object().unwrap()).unwrap();
    Node::new(&options, Limits::default()).unwrap()
}

fn reply(node: &mut Node, body: Value) -> Value {
    let request = parse(&to_raw_value(&body).unwrap()).unwrap().body.request;
    serde_json::from_str(node.handle(request).to(None).get()).unwrap()
}

fn event_at(time: &str) -> Value {
    json!({"type": "process", "event": {"id": 7}, "event_time": time})
}

fn watermark(newest: &str, lateness: &str) -> Value {
    json!({"type": "watermark", "max_timestamp": newest, "allowed_lateness_ms": lateness})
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
            reply(node, event_at(time)),
            json!({"type": kind, "event_id": 7, "handled": handled, "watermark": "2024-01-15T09:59:30Z"})
        );
    }
}

#[test]
fn a_watermark_closes_a_window_and_its_reply_has_the_row() {
    let node = &mut node(json!({"size": "1m"}));
    reply(node, event_at("1705312810"));
    assert_eq!(reply(node, watermark("1705312860", "1")).get("rows"), None);
    assert_eq!(
        reply(node, watermark("1705312860", "0"))["rows"],
        json!([{"window_start": "2024-01-15T10:00:00Z", "window_end": "2024-01-15T10:01:00Z", "count": 1}])
    );
}

#[test]
fn a_request_that_fails_changes_only_the_counters() {
    let node = &mut node(json!({"size": "1m"}));
    assert_eq!(reply(node, event_at("soon"))["code"], 12);
    assert_eq!(reply(node, watermark("1705312800", "-1"))["code"], 12);
    let status = reply(node, json!({"type": "status"}));
    assert_eq!(
        ["watermark", "open_windows", "read", "rejected"].map(|name| &status[name]),
        [&Value::Null, &json!(0), &json!(1), &json!(1)]
    );
}

#[test]
fn configure_takes_the_long_names_of_the_command_line() {
    let node = &mut node(json!({}));
    reply(
        node,
        json!({"type": "configure", "window_size": "1m", "max_out_of_orderness": "30s"}),
    );
    let judged = reply(node, event_at("2024-01-15T10:00:40Z"));
    assert_eq!(
        [&judged["watermark"], &judged["window_end"]],
        ["2024-01-15T10:00:10Z", "2024-01-15T10:01:00Z"]
    );
}
