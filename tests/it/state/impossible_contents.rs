//! States and partials whose checksums are right, and whose contents no run could have made.

use crate::helpers::binary::{Run, run, run_in};
use crate::helpers::scratch::Scratch;

const EVENTS: &str = r#"{"ts":1700000000,"k":"a","n":7}
{"ts":1700000070,"k":"a","n":7}
"#;
const JOB: &str = "window --size 1m --key k --agg count:n,sum:n,first:n,collect:n,p50:n,duration";

/// Some text of a window, and what takes its place.
const WINDOW_EDITS: [(&str, &str); 14] = [
    (r#""events":1"#, r#""events":18446744073709551615"#),
    (r#""events":1"#, r#""events":0"#),
    (r#"{"count":1},"#, ""),
    (r#"{"count":1}"#, r#"{"count":18446744073709551615}"#),
    (r#""sum":[1,"#, r#""sum":[18446744073709551615,"#),
    (r#""7"]}"#, r#"","]}"#),
    (r#""7"]]"#, r#""[1"]]"#),
    (r#""7"]]"#, r#""[1],\"a\":2"]]"#),
    (
        r#""exact":[7]"#,
        r#""sketch":{"min":1,"max":2,"buckets":[]}"#,
    ),
    (
        r#""duration":[1700000070000000"#,
        r#""duration":[-9223372036854775808"#,
    ),
    (r#""key":["\"a\""]"#, r#""key":[]"#),
    (r#""key":["\"a\""]"#, r#""key":["1","2"]"#),
    (r#""key":["\"a\""]"#, r#""key":["2[]"]"#),
    (r#""key":["\"a\""]"#, r#""key":["{"]"#),
];

/// Changes the last place that has `old`.
fn edited(text: &str, (old, new): (&str, &str)) -> String {
    let (before, after) = text.rsplit_once(old).expect(old);
    format!("{before}{new}{after}")
}

fn edit_snapshot(dir: &Scratch, state: &str, edit: (&str, &str)) {
    let (header, rest) = state.split_once('\n').unwrap();
    let snapshot = edited(rest.split_once('\t').unwrap().0, edit);
    let checksum = crc32fast::hash(snapshot.as_bytes());
    dir.write(
        "state/state",
        format!("{header}\n{snapshot}\t{checksum:08x}\n"),
    );
}

#[test]
fn a_partial_that_makes_no_sense_is_damaged() {
    let partials = run(&format!("{JOB} --partial"), EVENTS).exits(0).stdout;
    let last = partials.lines().nth_back(1).unwrap();
    for edit in WINDOW_EDITS {
        let line = edited(last.rsplit_once(",\"crc32\"").unwrap().0, edit);
        let checksum = crc32fast::hash(line.as_bytes());
        let merged = run("merge", format!("{line},\"crc32\":{checksum}}}\n"));
        assert_eq!(merged.exits(1).says("damaged").stdout, "");
    }
}

#[test]
fn a_state_that_makes_no_sense_is_damaged() {
    let (dir, job) = (
        Scratch::new(),
        format!("{JOB} --max-delay 0s --state state log"),
    );
    dir.write("log", EVENTS);
    dir.run(&job).exits(0);
    let state = dir.read("state/state");
    for edit in WINDOW_EDITS.into_iter().chain([
        (r#""line":3"#, r#""line":18446744073709551615"#),
        (
            r#""table_widths":[]"#,
            r#""table_widths":[9223372036854775807]"#,
        ),
        (r#""read":2"#, r#""read":18446744073709551615"#),
        (r#""end":1700000100000000"#, r#""end":-9223372036854775808"#),
    ]) {
        edit_snapshot(&dir, &state, edit);
        let flushed = run_in(&dir, &format!("{job} --flush"), "");
        assert_eq!(flushed.exits(1).says("damaged").stdout, "");
    }
}

#[test]
fn a_node_does_not_answer_from_a_state_that_makes_no_sense() {
    let (dir, node) = (Scratch::new(), "--size 1m --key k --state state");
    let requests = r#"{"type":"init","msg_id":1,"node_id":"n1"}
        {"type":"process","msg_id":2,"event":{"k":"a"},"event_time":1700000000}"#;
    run_in(&dir, node, requests).exits(0);
    let state = dir.read("state/state");
    for edit in [
        (r#""key":["\"a\""]"#, r#""key":["1","2"]"#),
        (r#""node_id":"\"n1\"""#, r#""node_id":"\"""#),
    ] {
        edit_snapshot(&dir, &state, edit);
        let flushed = run_in(&dir, node, r#"{"type":"flush","msg_id":3}"#);
        assert_eq!(flushed.exits(1).says("damaged").stdout, "");
    }
}

/// Edits the state that `job` leaves after `EVENTS`, and runs it once more with `--flush`.
fn flush_edited(job: &str, edit: (&str, &str), more_events: &str) -> Run {
    let (dir, job) = (
        Scratch::new(),
        format!("window --size 1m --key k --max-delay 0s --state state {job} log"),
    );
    dir.write("log", EVENTS);
    dir.run(&job).exits(0);
    edit_snapshot(&dir, &dir.read("state/state"), edit);
    dir.write("log", format!("{EVENTS}{more_events}"));
    run_in(&dir, &format!("{job} --flush"), "")
}

#[test]
fn what_fill_remembers_must_be_times_and_keys_of_the_job() {
    for edit in [
        (
            r#""window":{"start":1700000040000000"#,
            r#""window":{"start":-9223372036854775808"#,
        ),
        (
            r#""end":1700000100000000},"waiting""#,
            r#""end":9223372036854775807},"waiting""#,
        ),
        (
            r#""last_end":1700000040000000"#,
            r#""last_end":-9223372036854775808"#,
        ),
        (r#"["\"a\""],"last_end""#, r#"["1","2"],"last_end""#),
    ] {
        let flushed = flush_edited("--fill", edit, "").exits(1);
        assert_eq!(flushed.says("damaged: what --fill remembers").stdout, "");
    }
}

#[test]
fn the_samples_of_a_counter_must_have_real_times() {
    for time in [i64::MIN, i64::MAX] {
        let new = format!(r#""increase":[[{time}"#);
        let edit = (r#""increase":[[1700000070000000"#, &*new);
        let flushed = flush_edited("--agg increase:n", edit, "").exits(1);
        assert_eq!(flushed.says("damaged").stdout, "");
    }
}

#[test]
fn a_revision_count_at_its_limit_stays_there() {
    let edit = ("},0]]", "},18446744073709551615]]");
    let rows = flush_edited("--update-for 1h", edit, EVENTS)
        .exits(0)
        .json();
    assert_eq!(rows[0]["revision"], u64::MAX);
    assert_eq!(rows[0]["count"], 2);
}

#[test]
fn totals_with_another_span_than_all_time_are_damaged() {
    let dir = Scratch::with("log", EVENTS);
    dir.run("window --state state log").exits(0);
    let edit = ("[[-62167219200000000,", "[[-9223372036854775808,");
    edit_snapshot(&dir, &dir.read("state/state"), edit);
    dir.run("window --state state log").exits(1).says("damaged");
}
