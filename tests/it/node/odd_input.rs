//! The node as it is used by hand, and on input that is no message at all.

use serde_json::json;

use crate::helpers::binary::{Live, run};

const ECHO: &str = r#"{"type":"echo","echo":1}"#;
const ECHO_OK: &str = "{\"type\": \"echo_ok\", \"echo\": 1}\n";

/// An `echo` request of `length` bytes.
fn padded(length: usize) -> String {
    let around = |pad: &str| format!(r#"{{"type":"echo","echo":1,"pad":"{pad}"}}"#);
    around(&"x".repeat(length - around("").len()))
}

/// An `echo` request that is nested `levels` deep, counting itself.
fn nested(levels: usize) -> String {
    let (open, close) = ("[".repeat(levels - 1), "]".repeat(levels - 1));
    format!(r#"{{"type":"echo","echo":1,"deep":{open}{close}}}"#)
}

#[test]
fn messages_are_read_as_people_type_and_save_them() {
    for (input, replies) in [
        (String::new(), 0),
        (ECHO.to_owned(), 1),
        (format!("\u{feff}{ECHO}\r\n{ECHO}\r\n"), 2),
        (format!("\n  \n\t{ECHO}\n\r\n"), 1),
        (format!("{ECHO}{ECHO} {ECHO}\n"), 3),
        ("{\n\"type\":\n\"echo\",\r\n\n\"echo\": 1\n}\n".repeat(2), 2),
        (nested(256), 1),
    ] {
        let run = run("", &input).exits(0);
        assert_eq!(run.stdout, ECHO_OK.repeat(replies), "{input:?}");
        assert_eq!(run.stderr, "", "{input:?}");
    }
}

#[test]
fn a_pasted_message_is_answered_on_one_line_as_soon_as_it_is_whole() {
    let echo = json!({"a": [1, {"b": "}"}]});
    let message = json!({"src": "c1", "dest": "n1", "body": {"type": "echo", "echo": echo}});
    let mut node = Live::start("");
    for line in format!("{message:#}").lines() {
        node.send(line);
    }
    assert_eq!(node.next_json()["body"]["echo"], echo);
}

#[test]
fn a_bad_line_is_reported_with_its_number_and_costs_only_itself() {
    let (too_deep, far_too_deep) = (nested(257), nested(200_000));
    let cases: [&[u8]; 11] = [
        b"hello",
        b"42",
        b"[1, 2]",
        b"\0\0\0",
        b"{\"type\":\"echo\",\"echo\":\"\xff\"}",
        b"{'type': 'echo'}",
        br#"{"type":"echo","echo":"cut"#,
        br#"{"type":"echo","echo":"#,
        br#"{"type":"echo","echo":[1,"#,
        too_deep.as_bytes(),
        far_too_deep.as_bytes(),
    ];
    for bad in cases {
        let mut node = Live::start("");
        for line in [ECHO.as_bytes(), bad, ECHO.as_bytes()] {
            node.send(line);
        }
        for _ in 0..2 {
            assert_eq!(node.next_json()["type"], "echo_ok");
        }
        let run = node.finish().exits(0).says("stdin:2");
        assert_eq!(run.stdout, "", "{}", run.stderr);
        assert!(run.stderr.len() < 1000, "{}", run.stderr);
    }
}

#[test]
fn a_message_cut_off_by_the_end_of_input_is_reported() {
    let run = run("", format!("{ECHO}\n{{\"type\":")).exits(0);
    assert_eq!(run.says("stdin:2").stdout, ECHO_OK);
}

#[test]
fn a_message_may_be_as_long_as_the_limit_and_no_longer() {
    for (args, fits, too_long) in [("--max-line 100", 100, 101), ("", 16 << 20, 100_000_000)] {
        let input = [padded(fits), padded(too_long), ECHO.to_owned()].join("\n");
        let run = run(args, input).exits(0).says("stdin:2").says("--max-line");
        assert_eq!(run.stdout, ECHO_OK.repeat(2));
    }
}

#[test]
fn a_watermark_before_the_year_zero_does_not_wrap() {
    let first = json!({"type": "process", "event": {}, "event_time": "0000-01-01T00:00:00Z"});
    let replies = run("--max-delay 1w", format!("{first}\n{first}"))
        .exits(0)
        .json();
    assert_eq!(replies.len(), 2);
    for reply in replies {
        assert_eq!(reply["type"], "on_time_event");
        let mark = &reply["watermark"];
        assert!(mark.is_null() || *mark == first["event_time"], "{mark}");
    }
}

#[test]
fn values_come_back_as_they_were_spelled() {
    for (sent, back) in [
        ("1.50", "1.50"),
        (
            "123456789012345678901234567890",
            "123456789012345678901234567890",
        ),
        ("1e999", "1e999"),
        (r#""\u00e9\ud800""#, r#""\u00e9\ud800""#),
        ("NaN", r#""NaN""#),
        ("[ -Infinity ]", r#"["-Infinity"]"#),
    ] {
        let input = format!(
            r#"{{"src":{sent},"body":{{"type":"echo","msg_id":{sent},"echo":{sent}}}}}
{{"type":"process","event":{{"id":{sent}}},"event_time":1705312800,"watermark":1705312800}}"#
        );
        let expected = format!(
            r#"{{"src":null,"dest":{back},"body":{{"type":"echo_ok","in_reply_to":{back},"echo":{back}}}}}
{{"type": "on_time_event", "event_id": {back}, "handled": "accepted"}}
"#
        );
        assert_eq!(run("", input).exits(0).stdout, expected);
    }
}

#[test]
fn a_member_that_comes_twice_is_named() {
    let reply = &run("", r#"{"type":"echo","msg_id":5,"echo":2,"\u0065cho":1}"#).json()[0];
    assert_eq!([&reply["code"], &reply["in_reply_to"]], [12, 5]);
    assert!(
        reply["text"].as_str().unwrap().contains("`echo`"),
        "{reply}"
    );
}

#[test]
fn in_reply_to_may_be_null_in_any_request() {
    let replies = run("", r#"{"type":"configure","in_reply_to":null,"size":"1m"}"#).json();
    assert_eq!(replies, [json!({"type": "configure_ok"})]);
}

#[test]
fn a_member_that_is_nearly_a_missing_one_gets_one_warning() {
    let watermark = json!({"type": "watermark", "max_timestamp": 1705312800});
    let process = json!({"type": "process", "event": {}, "event_time": 1705312800});
    for (request, name, meant) in [
        (&watermark, "allowed_lateness", Some("allowed_lateness_ms")),
        (&watermark, "allowedLatenessMs", Some("allowed_lateness_ms")),
        (&process, "watermrk", Some("watermark")),
        (&process, "event_times", None),
        (&process, "id", None),
        (&process, "trace", None),
    ] {
        let mut sent = request.clone();
        sent[name] = 30000.into();
        let plain = run("", format!("{request}\n{request}"));
        let typed = run("", format!("{sent}\n{sent}"));
        assert_eq!(typed.stdout, plain.stdout);
        let warning = meant.map(|meant| {
            format!("highwater: stdin:1: the member `{name}` is unknown, and is ignored; did you mean `{meant}`?\n")
        });
        assert_eq!(typed.stderr, warning.unwrap_or_default());
    }
}

#[test]
fn a_file_that_is_given_to_the_node_leads_to_window() {
    for args in ["--size 1h app.log", "app.log"] {
        run(args, "")
            .exits(2)
            .says("`highwater window` reads files");
    }
}

#[test]
fn help_fits_a_screen_and_shows_examples_before_options() {
    let [short, long] = ["--help", "help"].map(|it| run(it, "").exits(0).stdout);
    assert!(short.lines().count() < 24 && short.lines().all(|line| line.len() <= 80));
    assert!(short.find("\"type\"").unwrap() < short.find("--bare").unwrap());
    assert!(long.contains("--max-line") && long.contains("completions"));
    for line in short.lines().filter(|line| line.starts_with("  --")) {
        let option = line.split_whitespace().next().unwrap();
        assert!(long.contains(&format!(" {option}")), "{line}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_the_node_gives_a_hint_on_standard_error() {
    use crate::helpers::binary::{Run, program};

    // util-linux's `script` lends the terminal, and copies what appears on it.
    let mut script = program("script");
    script.args(["-qec", "\"$NODE\" >/dev/null", "/dev/null"]);
    script.env("NODE", env!("CARGO_BIN_EXE_highwater"));

    let screen = Run::of(script, "").exits(0).stdout;
    assert!(screen.contains("--help"), "{screen}");
}
