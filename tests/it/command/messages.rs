//! Whether messages lead to the right cause.

use serde_json::json;

use crate::helpers::binary::{Live, PATIENCE, run};
use crate::helpers::node_client::Client;
use crate::helpers::pipe_tools::events;

/// Far ahead of the other events, and twice that is still in the past.
const FAR: i64 = 40_000_000;

/// Twenty seconds, then `bad`, then twenty more.
fn around(bad: &[i64]) -> String {
    events((0..20).chain(bad.iter().copied()).chain(20..40))
}

#[test]
fn the_guard_keeps_the_events_that_a_jump_makes_late_and_advise_names_the_jump() {
    for input in [
        around(&[FAR, FAR + 1]),
        around(&[FAR, 20, 2 * FAR, 20]),
        events([FAR].into_iter().chain(0..30)),
    ] {
        let job = "window --size 1s --max-delay 1s";
        run(job, &input).exits(0).says("late").says("--max-jump");
        assert_eq!(
            run(&format!("{job} --max-jump 1h"), &input).exits(0).stderr,
            ""
        );
    }
    for (input, line) in [(around(&[FAR]), 21), (events([FAR, 0, 1, 2]), 1)] {
        let advice = run("advise", input).stdout;
        assert!(
            advice.contains(&format!("Furthest ahead:  stdin:{line} ")),
            "{advice}"
        );
        assert!(advice.contains("--max-jump"), "{advice}");
    }
}

#[test]
fn an_array_without_its_end_is_refused() {
    run("window --size 1m", format!("[\n{}", events([1])))
        .exits(1)
        .says("no closing ]");
}

#[test]
fn a_rejection_that_takes_other_events_with_it_says_how_far_it_goes() {
    let indented = events(1..4).replace('{', " {");
    run(
        "window --size 1m",
        format!("{{\"a\":\n{indented}{}", events([4])),
    )
    .says("lines 1 to 4");
    let array = r#"[{"ts":1700000000},{"m":"5" disk"},{"ts":1700000002}]"#;
    run("window --size 1m --lenient", array)
        .says("34 bytes")
        .says("a damaged event");
}

#[test]
fn events_without_a_time_point_to_a_nested_one_or_to_their_wrapper() {
    let nested = "{\"id\":1,\"meta\":{\"time\":1700000000}}\n".repeat(5);
    let said = run("window --size 1m", nested)
        .exits(1)
        .says("--time meta.time")
        .stderr;
    assert_eq!(said.lines().count(), 1, "{said}");
    run("window --size 1m", r#"{"Records": [ {"ts":1700000000}]}"#).says("jq -c '.Records[]'");
}

#[test]
fn a_misspelled_field_is_reported_while_a_slow_stream_is_open() {
    let mut live = Live::start("window --size 1s --max-delay 0s --key stauts");
    live.send(events(0..2).replace('}', ",\"status\":1}"));
    let warning = live.stderr.recv_timeout(PATIENCE).unwrap();
    assert!(warning.contains("nearest is `status`"), "{warning}");
}

#[test]
fn a_year_of_two_digits_is_not_taken_for_the_first_century() {
    let read = |pattern, time| {
        run(
            &format!("window --size 1d --time-format {pattern}"),
            format!("{{\"ts\":\"{time}\"}}"),
        )
    };
    read("%d/%m/%Y", "03/04/24").exits(1).says("%y");
    run("window --size 1d", r#"{"ts":"17/May/15:10:05:03 +0000"}"#)
        .exits(1)
        .says("%y");
    for (pattern, time, year) in [
        ("%d/%m/%y", "03/04/24", "2024"),
        ("%d/%m/%Y", "03/04/0024", "0024"),
    ] {
        assert_eq!(
            read(pattern, time).json()[0]["window_start"],
            format!("{year}-04-03T00:00:00Z")
        );
    }
}

#[test]
fn percent_f_in_a_pattern_is_the_fraction_of_a_second() {
    for (pattern, spelled) in [
        (".%f", ".9"),
        (".%f", ".900000"),
        (",%f", ",900"),
        ("%f", "900000"),
    ] {
        let args = format!("window --size 1us --time-format %F_%T{pattern}");
        let rows = run(
            &args,
            format!("{{\"ts\":\"2024-01-15_10:00:00{spelled}\"}}"),
        )
        .exits(0)
        .json();
        assert_eq!(rows[0]["window_start"], "2024-01-15T10:00:00.900Z");
    }
}

#[test]
fn a_table_keeps_different_keys_apart() {
    let keys = ["200", "\"200\"", "\"a\"", "\"a \""];
    let input: String = keys
        .map(|key| format!("{{\"ts\":1700000040,\"k\":{key}}}\n"))
        .concat();
    let table = run("window --size 1m --key k --format table", input)
        .exits(0)
        .stdout;
    let cells: Vec<_> = table
        .lines()
        .skip(1)
        .map(|line| line[44..].trim_end_matches('1').trim())
        .collect();
    assert_eq!(cells, ["200", "\"200\"", "a", "\"a \""]);
}

#[test]
fn a_full_node_confirms_a_gap_instead_of_jamming() {
    let mut node = Client::start("--size 1m --max-open 2 --max-jump 1h");
    for minute in (0..15).chain(10_000..10_015) {
        let time = 1_700_000_040 + minute * 60;
        node.expect(
            &json!({"type": "process", "event": {}, "event_time": time}),
            json!({"handled": "accepted"}),
        );
    }
}
