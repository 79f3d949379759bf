//! Whether messages lead to the right cause.

use serde_json::json;

use crate::client::Client;
use crate::scratch::Scratch;
use crate::support::run;

const YEARS: i64 = 100_000_000;

fn events(seconds: impl IntoIterator<Item = i64>) -> String {
    seconds
        .into_iter()
        .map(|second| format!("{{\"ts\":{}}}\n", 1_700_000_040 + second))
        .collect()
}

/// Twenty seconds, then `bad`, then twenty more.
fn around(bad: &[i64]) -> String {
    events((0..20).chain(bad.iter().copied()).chain(20..40))
}

#[test]
fn a_jump_that_makes_events_late_is_named_and_the_advised_guard_keeps_them() {
    for (options, input, place) in [
        (
            "--size 1s --max-delay 1s",
            around(&[YEARS, YEARS + 1]),
            "stdin:21 ",
        ),
        (
            "--size 1s --max-delay 1s",
            around(&[YEARS, 20, 2 * YEARS, 20, 3 * YEARS]),
            "stdin:21 ",
        ),
        ("--size 1d --max-delay 1h", around(&[172_800]), "stdin:21 "),
        (
            "--size 1s --max-delay 0s",
            events([YEARS].into_iter().chain(0..30)),
            "stdin:1 ",
        ),
    ] {
        let first = run(&format!("window {options}"), &input)
            .exits(0)
            .says(&format!("{place}jumped"));
        let guard = first
            .stderr
            .split("--max-jump ")
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .unwrap();
        assert_eq!(
            run(&format!("window {options} --max-jump {guard}"), &input)
                .exits(0)
                .stderr,
            ""
        );
    }
    run(
        "window --size 1s --max-delay 0s --max-jump 1d",
        around(&[7_200]),
    )
    .says("stdin:21 jumped");
    run(
        "window --size 1s --max-delay 0s --key device",
        around(&[86_400]),
    )
    .says("--per-key");
    assert!(
        run("advise", around(&[YEARS]))
            .stdout
            .contains("--max-jump")
    );
}

#[test]
fn no_line_is_blamed_for_an_event_that_is_simply_old() {
    for input in [
        events([100, -YEARS, 101]),
        around(&[-YEARS]),
        events([1, 12, 3]),
    ] {
        let said = run("window --size 10s --max-delay 0s", input)
            .says("1 late")
            .stderr;
        assert!(!said.contains("--max-jump"), "{said}");
    }
}

#[test]
fn an_array_without_its_end_and_a_file_named_twice_are_pointed_out() {
    run("window --size 1m", format!("[\n{}", events([1])))
        .exits(0)
        .says("no closing ]");
    let dir = Scratch::new();
    dir.write("log", events([1]));
    dir.run("window --size 1m log ./log").exits(0).says("twice");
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
