//! What a crash leaves is recovered from. Anything else is refused, and left as it was.

use std::fs;

use fastrand::Rng;
use serde_json::json;

use crate::helpers::binary::{command, run_in, words};
use crate::helpers::node_client::*;
use crate::helpers::scratch::{OUTPUTS, Scratch};
use crate::helpers::workload::log;

const OPTIONS: &str = "--size 10s --max-delay 2s";
const STATE: &str = "state/state";

fn node_args() -> String {
    format!("{OPTIONS} --state state")
}

fn window_args() -> String {
    format!("window {OPTIONS} {OUTPUTS} --state state log")
}

/// A node was killed here with three events in its journal.
fn after_node() -> Scratch {
    let dir = Scratch::new();
    let mut node = Client::start_in(&dir, &node_args());
    for msg_id in 1..=3 {
        node.ask(&numbered(msg_id, process("10:00:00")));
    }
    dir
}

/// `window` has failed here, and its log has grown since.
fn after_window() -> Scratch {
    let dir = Scratch::new();
    let log = log(&mut Rng::with_seed(1), 600, OPTIONS);
    let (read, unread) = log.as_bytes().split_at(log.len() / 2);
    dir.write("log", read);
    dir.run(&window_args()).exits(0);
    dir.append("log", unread);
    dir.run(&format!("{} --strict", window_args())).exits(1);
    dir
}

#[track_caller]
fn assert_refused(dir: &Scratch, args: &str, naming: &str) {
    let before = dir.contents();
    let run = run_in(dir, args, process("10:00:00").to_string());
    assert_eq!(run.exits(1).says(naming).stdout, "");
    assert!(dir.contents() == before, "files changed");
}

/// `state` with another digit, if it has one, in the JSON of one line, so that only the checksum can tell.
fn with_digit_changed(state: &str, line: usize) -> Option<String> {
    let mut lines: Vec<String> = state.lines().map(|line| format!("{line}\n")).collect();
    let json = lines[line].rsplit_once('\t').unwrap().0;
    let at = json.rfind(|c: char| c.is_ascii_digit())?;
    let other = if json[at..].starts_with('1') {
        "2"
    } else {
        "1"
    };
    lines[line].replace_range(at..=at, other);
    Some(lines.concat())
}

#[test]
fn a_torn_journal_line_is_dropped_and_the_journal_goes_on() {
    for lost_bytes in [1, 5, 20] {
        let dir = after_node();
        let state = dir.read(STATE);
        let last_event = state.rfind("process").unwrap();
        let line_end = last_event + state[last_event..].find('\n').unwrap() + 1;
        dir.write(STATE, &state[..line_end - lost_bytes]);
        let mut node = Client::start_in(&dir, &node_args());
        node.expect_status(json!({"read": 2}));
        for msg_id in 2..=4 {
            node.ask(&numbered(msg_id, process("10:00:00")));
        }
        drop(node);
        Client::start_in(&dir, &node_args()).expect_status(json!({"read": 4}));
    }
}

#[test]
fn an_unfinished_save_and_output_written_since_the_last_are_discarded() {
    let dir = after_node();
    dir.write("state/state.new", "highwater-state 1\n{\"half");
    Client::start_in(&dir, &node_args()).expect_status(json!({"read": 3}));

    let dir = after_window();
    for name in ["state/state.new", "out", "late", "rejects"] {
        dir.append(name, "{\"half".repeat(10_000));
    }
    dir.run(&format!("{} --flush", window_args())).exits(0);
    dir.assert_same_outputs(&Scratch::after_one_run(OPTIONS, &dir.read("log")));
}

#[test]
fn a_damaged_or_newer_state_is_refused() {
    for (dir, args) in [(after_node(), node_args()), (after_window(), window_args())] {
        let state = dir.read(STATE);
        let (header, rest) = state.split_once('\n').unwrap();
        let mut damaged = vec![
            String::new(),
            format!("{header}\n"),
            format!("{header}\n{}", &rest[..20]),
            format!("something else\n{rest}"),
            format!("{state}no checksum\n"),
        ];
        damaged
            .extend((1..state.lines().count()).filter_map(|line| with_digit_changed(&state, line)));
        for text in damaged {
            dir.write(STATE, text);
            assert_refused(&dir, &args, "damaged");
        }
        dir.write(STATE, format!("highwater-state 99\n{rest}"));
        assert_refused(&dir, &args, "newer");
    }
}

#[test]
fn a_journal_with_a_line_missing_is_refused() {
    let dir = after_node();
    let state = dir.read(STATE);
    let mut lines: Vec<_> = state.split_inclusive('\n').collect();
    lines.drain(2..4);
    dir.write(STATE, lines.concat());
    assert_refused(&dir, &node_args(), "damaged");
}

#[test]
fn other_options_are_refused_by_name() {
    for (dir, args) in [(after_node(), node_args()), (after_window(), window_args())] {
        for (options, naming) in [
            ("--size 20s --max-delay 2s", "--size"),
            ("--gap 10s --max-delay 2s", "--gap"),
            ("--size 10s --max-delay 3s", "--max-delay"),
        ] {
            assert_refused(&dir, &args.replace(OPTIONS, options), naming);
        }
        for (option, value) in [
            ("--slide", "5s"),
            ("--offset", "1s"),
            ("--tz", "Asia/Tokyo"),
            ("--update-for", "1s"),
            ("--key", "k"),
            ("--agg", "sum:n"),
        ] {
            assert_refused(&dir, &format!("{args} {option} {value}"), option);
        }
        let respelled = "--max-delay 2000ms --size 10s --agg count --max-open 1000";
        dir.run(&args.replace(OPTIONS, respelled)).exits(0);
    }
}

#[test]
fn an_option_at_its_default_value_is_still_another_option() {
    let args = node_args().replace(OPTIONS, "--max-delay 0s");
    assert_refused(&after_node(), &args, "--max-delay");
}

#[test]
fn another_time_field_or_format_is_refused() {
    let dir = after_window();
    assert_refused(&dir, &format!("{} --time other", window_args()), "--time");
    assert_refused(
        &dir,
        &format!("{} --format table", window_args()),
        "--format",
    );
}

#[test]
fn the_node_and_window_refuse_each_others_state() {
    assert_refused(&after_window(), &node_args(), "window");
    let dir = after_node();
    dir.write("log", "");
    assert_refused(&dir, &window_args(), "node");
}

#[test]
fn an_output_that_is_shorter_than_remembered_or_gone_is_refused() {
    let outputs = ["out", "late", "rejects"];
    for name in outputs {
        let dir = after_window();
        let text = dir.read(name);
        // A run that went ahead would cut these tails off.
        for other in outputs {
            dir.append(other, "tail");
        }
        dir.write(name, &text[..text.len() / 2]);
        assert_refused(&dir, &window_args(), name);
        fs::remove_file(dir.path(name)).unwrap();
        assert_refused(&dir, &window_args(), name);
    }
}

#[test]
fn a_directory_in_use_is_refused() {
    let dir = after_node();
    dir.write("log", "");
    let mut first = Client::start_in(&dir, &node_args());
    first.expect_status(json!({"read": 3}));
    for args in [node_args(), window_args()] {
        assert_refused(&dir, &args, "in use");
    }
    first.expect(&process("10:00:00"), json!({"handled": "accepted"}));
}

#[test]
fn a_power_cut_may_tear_the_unsynced_mark_together_with_the_batch_after_it() {
    let dir = after_node();
    let state = dir.read(STATE);
    let lines: Vec<_> = state.split_inclusive('\n').take(7).collect();
    dir.write(
        STATE,
        lines[..5].concat() + &lines[5].replace("answered", "\0\0\0\0\0\0\0\0") + lines[6],
    );
    Client::start_in(&dir, &node_args()).expect_status(json!({"read": 2}));
}

#[test]
#[cfg(target_os = "linux")]
fn replies_that_a_kill_cut_off_are_given_in_whatever_order_they_are_asked_for() {
    let requests = [
        process("10:00:00"),
        request("flush"),
        process("10:00:10"),
        request("status"),
    ];
    let lines: Vec<_> = (1..)
        .zip(requests)
        .map(|(id, body)| format!("{}\n", numbered(id, body)))
        .collect();
    let uninterrupted = run_in(Scratch::new().as_ref(), &node_args(), lines.concat()).json();

    let dir = Scratch::new();
    dir.write("requests", lines.concat());
    let mut command = command(&words(&node_args()));
    command
        .current_dir(&dir)
        .stdin(fs::File::open(dir.path("requests")).unwrap());
    let no_room_for_replies = fs::File::create("/dev/full").unwrap();
    assert_eq!(
        command
            .stdout(no_room_for_replies)
            .output()
            .unwrap()
            .status
            .code(),
        Some(1)
    );

    let backwards: String = lines.iter().rev().map(String::as_str).collect();
    let mut replies = run_in(&dir, &node_args(), backwards).exits(0).json();
    replies.reverse();
    assert_eq!(replies, uninterrupted);
}
