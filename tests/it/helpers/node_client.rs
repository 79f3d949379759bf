//! A client of the node, and the requests that it sends.

use std::path::Path;

use serde_json::{Value, json};

use crate::helpers::binary::{Live, command, words};

/// Asks one thing at a time, with the node's input left open, and checks each reply's envelope.
pub struct Client(pub Live);

impl Client {
    pub fn start(args: &str) -> Client {
        Client(Live::start(args))
    }

    pub fn start_in(dir: impl AsRef<Path>, args: &str) -> Client {
        let mut command = command(&words(args));
        command.current_dir(dir);
        Client(Live::of(command))
    }

    /// The body of the reply.
    #[track_caller]
    pub fn ask(&mut self, body: &Value) -> Value {
        self.0.send(envelope(body).to_string());
        let reply = self.0.next_json();
        let answer = reply["body"].clone();
        assert_eq!(reply, json!({"src": "n1", "dest": "c1", "body": answer}));
        assert_eq!(answer.get("in_reply_to"), body.get("msg_id"));
        answer
    }

    /// Asks, and checks those members of the reply that `expected` has.
    #[track_caller]
    pub fn expect(&mut self, body: &Value, expected: Value) -> Value {
        let reply = self.ask(body);
        assert_has(&reply, &expected);
        reply
    }

    #[track_caller]
    pub fn expect_status(&mut self, expected: Value) {
        self.expect(&request("status"), expected);
    }

    #[track_caller]
    pub fn expect_error(&mut self, body: &Value, code: u8, naming: &str) {
        let reply = self.expect(body, json!({"type": "error", "code": code}));
        let text = reply["text"].as_str().unwrap();
        assert!(text.contains(naming), "no {naming:?} in: {text}");
    }
}

#[track_caller]
pub fn assert_has(object: &Value, members: &Value) {
    for (name, value) in members.as_object().unwrap() {
        assert_eq!(object.get(name), Some(value), "{name} in {object}");
    }
}

pub fn envelope(body: &Value) -> Value {
    json!({"src": "c1", "dest": "n1", "body": body})
}

/// `time` on the one day that these tests use.
pub fn at(time: &str) -> String {
    format!("2024-01-15T{time}Z")
}

pub fn request(kind: &str) -> Value {
    json!({"type": kind})
}

pub fn init(node: &str) -> Value {
    json!({"type": "init", "node_id": node, "node_ids": [node]})
}

pub fn configure(options: Value) -> Value {
    with(options, "type", "configure")
}

pub fn watermark(time: &str) -> Value {
    json!({"type": "watermark", "max_timestamp": at(time)})
}

pub fn process(time: &str) -> Value {
    json!({"type": "process", "event": {}, "event_time": at(time)})
}

pub fn process_key(key: &str, time: &str) -> Value {
    with(process(time), "event", json!({"k": key}))
}

/// A numbered `process` for each event, at the time in its `field`, and then a `flush`.
pub fn replay(events: &[Value], field: &str) -> Vec<Value> {
    let process =
        |event: &Value| json!({"type": "process", "event": event, "event_time": event[field]});
    let bodies = events.iter().map(process).chain([request("flush")]);
    bodies
        .zip(1..)
        .map(|(body, id)| numbered(id, body))
        .collect()
}

pub fn numbered(msg_id: u64, body: Value) -> Value {
    with(body, "msg_id", msg_id)
}

pub fn with(mut body: Value, name: &str, value: impl Into<Value>) -> Value {
    body[name] = value.into();
    body
}

/// The row of a window without keys, under the default aggregate.
pub fn row(start: &str, end: &str, count: u64) -> Value {
    json!({"window_start": at(start), "window_end": at(end), "count": count})
}
