//! Public data that the repository does not hold. To run these, set `HIGHWATER_TEST_DATA` and pass
//! `--ignored`.

use std::fs;

use serde_json::{Value, json};

use crate::helpers::binary::{json_lines, public_data, run};
use crate::helpers::pipe_tools::{event, event_with, lines, window};
use crate::helpers::scratch::Scratch;
use crate::recorded::cases::check_cases;

const PHONES: &str = "--time S.Client.Detection.Time";
const DAY_MS: i64 = 86_400_000;

fn data(name: &str) -> String {
    fs::read_to_string(public_data("data").join(name)).unwrap()
}

fn move_clock(phone_event: &mut Value, ms: i64) {
    let time = &mut phone_event["S.Client.Detection.Time"];
    *time = json!(time.as_i64().unwrap() + ms);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn real_streams_give_the_answers_of_flink() {
    assert_eq!(check_cases(&public_data("cases/flink-real.jsonl")), 4);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn common_log_formats_need_only_a_size() {
    for (name, year) in [
        ("access", "2015"),
        ("recentchange", "2023"),
        ("wikiticker", "2015"),
        ("loggers/bunyan", "2023"),
        ("loggers/caddy-access", "2024"),
        ("loggers/caddy-zap", "2025"),
        ("loggers/docker-json-file", "2016"),
        ("loggers/journald", "2018"),
        ("loggers/pino", "2025"),
        ("loggers/prometheus", "2023"),
        ("loggers/rust-tracing", "2025"),
    ] {
        let log = data(&format!("{name}.jsonl"));
        let outcome = window("--size 1m", &log);
        assert_eq!(
            outcome.fates(),
            [log.lines().count() as u64, 0, 0],
            "{name}"
        );
        let first = format!(r#"{{"window_start":"{year}"#);
        assert!(
            outcome.stdout.starts_with(&first),
            "{name}: {}",
            outcome.stdout
        );
    }
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn members_that_no_option_names_must_be_valid_json() {
    let tolerated: [&[u8]; 3] = [b"[NaN]", b"[Infinity]", b"[-Infinity]"];
    let mut misjudged = Vec::new();
    for case in json_lines(&data("conformance/json-parsing.jsonl")) {
        let hex = case["hex"].as_str().unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let document: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect();
        let around = lines([event_with(0, r#""unused":@"#), event(1)]);
        let (before, after) = around.split_once('@').unwrap();
        let outcome = window(
            "--size 1m",
            [before.as_bytes(), &document, after.as_bytes()].concat(),
        );
        let valid = case["valid"] == true || tolerated.contains(&&document[..]);
        let right = match outcome.fates() {
            [2, 0, 0] => valid,
            [1, 0, rejected] => rejected > 0 && !valid,
            _ => false,
        };
        if !right {
            misjudged.push((case["name"].clone(), outcome.fates()));
        }
    }
    assert_eq!(misjudged, []);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn flights_split_into_files_give_the_rows_of_the_whole_with_few_windows_open() {
    let job = "window --time actual_dep --max-delay 0s --size 1h --key origin \
               --agg count,sum:distance --max-open 12";
    let flights = data("flights.jsonl");
    let whole = Scratch::new().account(job, &flights);
    assert_eq!(whole.fates(), [6189, 0, 0]);

    let flights: Vec<&str> = flights.lines().collect();
    let from = |origin| {
        let member = format!(r#""origin":"{origin}""#);
        lines(flights.iter().filter(|line| line.contains(&member)))
    };
    let by_origin = ["EWR", "JFK", "LGA"].map(from).to_vec();
    let in_seven = flights
        .chunks(flights.len().div_ceil(7))
        .map(lines)
        .collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for pieces in [by_origin, in_seven] {
        let scratch = Scratch::new();
        let mut names: Vec<String> = (0..pieces.len()).map(|n| format!("piece{n}")).collect();
        for _ in 0..3 {
            rng.shuffle(&mut names);
            for (name, piece) in names.iter().zip(&pieces) {
                scratch.write(name, piece);
            }
            rng.shuffle(&mut names);
            let split = scratch.account(&format!("{job} {}", names.join(" ")), "");
            assert_eq!(split.fates(), whole.fates(), "{names:?}");
            assert_eq!(split.stdout, whole.stdout, "{names:?}");
        }
    }
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn a_phone_event_dated_years_ahead_makes_the_rest_late_unless_max_jump_is_given() {
    let job = format!("{PHONES} --size 10s --max-delay 6s");
    for line in [1, 3000] {
        let mut events = json_lines(&data("phones-d1.jsonl"));
        events.insert(line - 1, events[line - 1].clone());
        move_clock(&mut events[line - 1], 2000 * DAY_MS);
        let input = lines(events.iter().map(Value::to_string));

        let unguarded = window(&job, &input);
        assert_eq!(unguarded.stat("accepted"), line as u64);
        unguarded
            .says(&format!("stdin:{}", line + 1))
            .says("--max-jump");
        let guarded = window(&format!("{job} --max-jump 1h"), &input);
        assert_eq!(guarded.fates(), [9601, 0, 0]);
    }
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn a_phone_whose_clock_is_a_day_ahead_harms_no_other_under_per_key() {
    let mut events = json_lines(&data("phones-d1.jsonl"));
    for event in events
        .iter_mut()
        .filter(|event| event["S.Device.ID"] == "dev_15")
    {
        move_clock(event, DAY_MS);
    }
    let input = lines(events.iter().map(Value::to_string));
    let job = format!("{PHONES} --size 10s --max-delay 6s --key S.Device.ID");
    assert!(window(&job, &input).stat("late") > 8000);
    assert_eq!(
        window(&format!("{job} --per-key"), &input).fates(),
        [9600, 0, 0]
    );
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn advise_finds_the_disorder_that_the_authors_of_the_phone_data_publish() {
    for (name, out_of_order) in [("phones-d1.jsonl", 1544), ("phones-d3.jsonl", 3277)] {
        let advice = run(&format!("advise --json {PHONES}"), data(name)).exits(0);
        let advice: Value = serde_json::from_str(&advice.stdout).unwrap();
        assert_eq!(advice["events"], 9600, "{name}");
        assert_eq!(advice["out_of_order"], out_of_order, "{name}");
    }
}
