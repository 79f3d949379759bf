//! No event is lost in silence: counters, the files of late and rejected events, and warnings.

use serde_json::json;

use crate::helpers::binary::{Live, PATIENCE, run};
use crate::helpers::pipe_tools::{event, event_with, events, lines, window};
use crate::helpers::scratch::Scratch;

const PROMPT: &str = "--size 10s --max-delay 0s";

#[test]
fn stats_count_everything_that_happened() {
    let bad_value = event_with(21, r#""v":"n/a""#);
    let input = events([1, 12, 8, 3]) + &lines(["oops", "{}", "", &bad_value]);
    let outcome = window(&format!("{PROMPT} --slide 5s --agg count,sum:v"), input);
    let stats = json!({
        "read": 7, "accepted": 4, "late": 1, "rejected": 2,
        "partly_late": 1, "bad_values": 1, "rows_written": 6,
    });
    assert_eq!(outcome.stats, stats);
    assert_eq!(
        outcome.counts(),
        [(-5, 1), (0, 1), (5, 2), (10, 1), (15, 1), (20, 1)]
    );
}

#[test]
fn late_events_are_kept_as_read_and_can_be_fed_in_again() {
    let late =
        "{ \"ts\" : 1700000041, \"s\":\"\\u00e9\", \"n\":1.50 }\r\n{\n  \"ts\": 1700000052\n}\n";
    let outcome = window(PROMPT, events([30]) + late + &event(3));
    assert_eq!(outcome.late, late.to_owned() + &events([3]));
    assert_eq!(
        window("--size 10s", &outcome.late).counts(),
        [(0, 2), (10, 1)]
    );
}

#[test]
fn late_elements_of_an_array_can_be_fed_in_again() {
    let outcome = window(PROMPT, format!("[{},{},{}]", event(30), event(1), event(2)));
    assert_eq!(outcome.late, events([1, 2]));
}

#[test]
fn rejected_events_are_kept_as_read_and_can_be_fed_in_again() {
    let bad = b"{\"ts\":\"14/11/23 22:14\"}\r\nnot \xff JSON\n{\n \"ts\":\"14/11/23 22:15\"\n}\n";
    let outcome = window(
        "--size 1m",
        [events([0]).as_bytes(), bad, event(1).as_bytes()].concat(),
    );
    assert_eq!(
        (outcome.fates(), &outcome.rejects[..]),
        ([2, 0, 3], &bad[..])
    );
    let args = ["window", "--size", "1m", "--time-format", "%d/%m/%y %H:%M"];
    assert_eq!(
        Scratch::new().account_args(&args, outcome.rejects).counts(),
        [(0, 1), (60, 1)]
    );
}

#[test]
fn output_files_hold_nothing_from_an_earlier_run() {
    let scratch = Scratch::new();
    let job = format!("window {PROMPT} -o rows");
    assert_eq!(
        scratch
            .account(&job, events([1, 12, 23, 2]) + "oops")
            .fates(),
        [3, 1, 1]
    );
    let outcome = scratch.account(&job, events([1]));
    assert_eq!(
        (&*outcome.stdout, &*outcome.late, outcome.rejects.len()),
        ("", "", 0)
    );
    assert_eq!(scratch.read("rows"), window(PROMPT, events([1])).stdout);
}

#[test]
fn without_a_max_delay_nothing_is_late() {
    for options in ["--size 10s", "--size 10s --max-delay inf"] {
        let outcome = window(options, events([10_000_000, 1]));
        assert_eq!(outcome.counts(), [(0, 1), (10_000_000, 1)]);
    }
}

#[test]
fn strict_stops_at_the_first_rejected_event_or_bad_value() {
    let job = format!("window {PROMPT} --agg sum:v --strict");
    for bad in ["oops".into(), "{}".into(), event_with(2, r#""v":"n/a""#)] {
        let input = lines([&event(1), &bad, "later"]) + &events([25, 45]);
        let run = run(&job, input).exits(1).says("stdin:2");
        assert!(!run.stderr.contains("stdin:3"), "{run:?}");
        assert!(!run.stdout.contains("22:14:20"), "{run:?}");
    }
    assert_eq!(
        Scratch::new().account(&job, events([30, 1])).fates(),
        [1, 1, 0]
    );
}

#[test]
fn losses_are_reported_with_file_line_and_cause() {
    let input = events([1, 12, 2]) + &lines([r#"{"ts":"teatime"}"#, "oops"]);
    let outcome = Scratch::with("app.log", input).account(&format!("window {PROMPT} app.log"), "");
    for (place, cause) in [
        ("app.log:3", "late"),
        ("app.log:4", "teatime"),
        ("app.log:5", "JSON"),
    ] {
        let mut reports = outcome.stderr.lines();
        assert!(
            reports.any(|line| line.contains(place) && line.contains(cause)),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn losses_are_reported_while_the_input_is_open() {
    let mut live = Live::start(&format!("window {PROMPT}"));
    live.send(event(30));
    for (line, place) in [(&*event(1), "stdin:2"), ("oops", "stdin:3")] {
        live.send(line);
        while !live
            .stderr
            .recv_timeout(PATIENCE)
            .expect(place)
            .contains(place)
        {}
    }
}

#[test]
fn thousands_of_losses_do_not_flood_the_terminal() {
    let losses = lines([&event(1), "oops", &event_with(30, r#""v":"n/a""#)]);
    let outcome = window(
        &format!("{PROMPT} --agg sum:v"),
        events([30]) + &losses.repeat(987) + &events([1, 1]),
    );
    assert_eq!(outcome.fates(), [988, 989, 987]);
    assert!(outcome.stderr.lines().count() < 40, "{}", outcome.stderr);
    outcome.says("989").says("987");
}

#[test]
fn a_warning_neither_repeats_a_long_line_nor_its_control_characters() {
    let time = format!("\\u001b[2J{}", "x".repeat(50_000));
    let bad = [format!(r#"{{"ts":"{time}"}}"#), format!("\u{1b}[2J{time}")];
    let outcome = window("--size 1m", events([0]) + &lines(bad));
    outcome.says("stdin:2").says("stdin:3");
    assert!(outcome.stderr.len() < 2000 && !outcome.stderr.contains('\u{1b}'));
}

#[test]
fn the_summary_names_a_max_delay_that_keeps_every_event() {
    let input = events((0..300).step_by(3).chain([290, 205, 270]));
    for kind in ["--size 10s", "--size 20s --slide 5s", "--gap 1s"] {
        let lossy = window(&format!("{kind} --max-delay 1s"), &input);
        assert!(lossy.stat("late") > 0, "{kind}");
        let delay = lossy.advised_delay();
        let mended = window(&format!("{kind} --max-delay {delay}"), &input);
        assert_eq!(mended.stat("late"), 0, "{kind}: {}", lossy.stderr);
    }
}

#[test]
fn the_summary_of_late_events_names_the_guard_unless_it_is_given() {
    let input = events((0..76).chain([10_000_000]).chain(76..99));
    assert_eq!(
        window(PROMPT, &input).says("--max-jump").fates(),
        [77, 23, 0]
    );
    let straggler = window(
        &format!("{PROMPT} --max-jump 1h"),
        events((0..76).chain([5]).chain(76..99)),
    );
    assert_eq!(straggler.fates(), [99, 1, 0]);
    assert!(
        !straggler.stderr.contains("--max-jump"),
        "{}",
        straggler.stderr
    );
}

#[test]
fn quiet_leaves_only_errors() {
    let input = events([30, 1]) + "oops";
    for flag in ["-q", "--quiet"] {
        let outcome = window(&format!("{PROMPT} --key missing {flag}"), &input);
        assert_eq!((outcome.fates(), &*outcome.stderr), ([1, 1, 1], ""));
    }
    Scratch::new()
        .run("window -q --size 1m absent.log")
        .exits(1)
        .says("absent.log");
    assert_ne!(run("window -q --size 1m", "oops").exits(1).stderr, "");
}
