//! The shortcuts that keep large jobs cheap give the same answers as the long way.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::helpers::binary::{run, run_in};

const START: i64 = 1_711_843_200;

fn event(second: i64, key: u32, value: u32) -> String {
    format!("{}\n", json!({"ts": START + second, "k": key, "v": value}))
}

#[test]
fn each_revision_counts_the_distinct_values_that_it_collects() {
    let mut random = fastrand::Rng::with_seed(7);
    for (windows, values) in [
        ("--size 60s --slide 2s", 40),
        ("--size 50s --slide 20s", 300),
    ] {
        let mut input = String::new();
        for n in 0..700 {
            let delay = if n % 5 == 0 { random.i64(0..40) } else { 0 };
            input += &event(n / 5 - delay, random.u32(0..2), random.u32(0..values));
        }
        let options = "--max-delay 0s --update-for 30s --key k --agg distinct:v --agg collect:v";
        let rows = run(&format!("window {windows} {options}"), input)
            .exits(0)
            .json();
        assert!(rows.iter().any(|row| row["revision"].as_u64() > Some(5)));
        for row in rows {
            let all = row["collect_v"].as_array().unwrap();
            let distinct: BTreeSet<_> = all.iter().map(Value::as_u64).collect();
            assert_eq!(row["distinct_v"], distinct.len(), "{row}");
        }
    }
}

#[test]
fn status_counts_the_windows_that_a_flush_would_write() {
    let mut random = fastrand::Rng::with_seed(8);
    // The clocks in Berlin go forward an hour after `START`.
    for (windows, span) in [
        ("--size 100s --slide 7s", 3_000),
        ("--size 3h --slide 20m --tz Europe/Berlin", 100_000),
        ("--size 3mo --slide 1mo", 90_000_000),
        ("--gap 50s --update-for 1m", 3_000),
    ] {
        let times: Vec<_> = (0..40)
            .map(|_| (random.i64(-span..span), random.u32(0..4)))
            .collect();
        let (mut events, mut requests) = (String::new(), String::new());
        for (time, key) in times {
            let event = event(time, key, 0);
            let body = json!({"type": "process", "event_time": START + time, "event": {"k": key}});
            writeln!(
                requests,
                "{}",
                json!({"src": "c", "dest": "n", "body": body})
            )
            .unwrap();
            events += &event;
        }
        requests += r#"{"src":"c","dest":"n","body":{"type":"status"}}"#;
        let options = format!("{windows} --key k --max-delay 9000d");
        let rows = run(&format!("window {options}"), events).exits(0).json();
        let replies = run(&format!("--bare {options}"), requests).exits(0).json();
        assert_eq!(replies[40]["open_windows"], rows.len(), "{windows}");
    }
}

#[test]
fn a_state_of_many_keys_and_revisions_comes_back_whole() {
    let job =
        "window --size 20s --slide 5s --max-delay 0s --update-for 1m --key k --agg distinct:v";
    let pass = |second| (0..1_000).map(move |key| event(second, key, second as u32));
    let first: String = [0, 30, 7].into_iter().flat_map(pass).collect();
    let second: String = [12, 3, 31].into_iter().flat_map(pass).collect();
    let dir = tempfile::tempdir().unwrap();
    let mut rows = run_in(&dir, &format!("{job} --state s"), &first)
        .exits(0)
        .json();
    rows.extend(
        run_in(&dir, &format!("{job} --state s --flush"), &second)
            .exits(0)
            .json(),
    );
    assert!(rows == run(job, first + &second).exits(0).json());
}
