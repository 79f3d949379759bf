//! `highwater advise` predicts what `window` and `sort` would lose.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::helpers::binary::{run, run_in};
use crate::helpers::pipe_tools::{disordered, events, lags, lines};
use crate::helpers::scratch::Scratch;

fn advice(scratch: &Scratch, options: &str) -> Value {
    let run = run_in(scratch, &format!("advise --json {options}"), "").exits(0);
    serde_json::from_str(&run.stdout).unwrap()
}

#[test]
fn the_counts_are_those_of_real_runs_at_every_delay_listed() {
    let jobs = [
        "sort a",
        "sort a b",
        "sort --max-jump 2s a",
        "window --size 10ms a",
        "window --size 1s a b",
        "window --size 700ms --offset 30ms a",
        "window --size 250ms --slide 100ms a",
        "window --size 100ms --update-for 150ms a",
        "window --size 100ms --key k --per-key a",
        "window --size 100ms --key k --per-key a b",
        "window --size 100ms --max-jump 2s a",
        "window --size 1s --tz Asia/Kathmandu a",
    ];
    let mut lossy_delays = 0;
    for (seed, job) in (0..).zip(jobs) {
        let mut rng = Rng::with_seed(seed);
        let scratch = Scratch::new();
        for name in ["a", "b"] {
            let events = disordered(&mut rng, 100);
            scratch.write(name, lines(events.iter().map(|(_, line)| line)) + "oops\n");
        }
        let advice = advice(&scratch, job.split_once(' ').unwrap().1);
        let delays = advice["delays"].as_array().unwrap();
        assert_eq!(delays[0]["max_delay"], "0s");
        let first_without_loss = delays.iter().position(|entry| entry["late"] == 0);
        assert_eq!(
            first_without_loss,
            Some(delays.len() - 1),
            "seed {seed}: {advice}"
        );
        for entry in delays {
            let job = format!("{job} --max-delay {}", entry["max_delay"].as_str().unwrap());
            assert_eq!(
                entry["late"],
                scratch.account(&job, "").stat("late"),
                "seed {seed}: {job}"
            );
        }
        lossy_delays += delays.len() - 1;
    }
    assert!(lossy_delays > 50, "the inputs are too tame");
}

#[test]
fn disorder_is_measured_against_the_newest_event_whatever_the_windows() {
    for seed in 0..8 {
        let events = disordered(&mut Rng::with_seed(seed), 200);
        let lags = lags(&events);
        let scratch = Scratch::with("in", lines(events.iter().map(|(_, line)| line)));
        for options in ["in", "--size 1m in"] {
            let advice = advice(&scratch, options);
            let behind = lags.iter().filter(|&&lag| lag > 0).count();
            let max_lag = lags.iter().max().map(|&lag| lag as f64);
            assert_eq!(advice["events"], 200);
            assert_eq!(advice["out_of_order"], behind, "seed {seed}");
            assert_eq!(advice["max_lag_ms"].as_f64(), max_lag, "seed {seed}");
        }
    }
}

#[test]
fn ordered_input_needs_no_delay() {
    for input in [events([1, 1, 2, 500]), String::new()] {
        let advice = advice(&Scratch::with("in", input), "in");
        assert_eq!(advice["out_of_order"], 0);
        assert_eq!(advice["delays"], json!([{"max_delay": "0s", "late": 0}]));
    }
}

#[test]
fn even_a_lag_of_millennia_ends_in_a_delay_that_loses_nothing() {
    let scratch = Scratch::with("in", r#"{"ts":"9999-01-01"} {"ts":"0001-01-01"}"#);
    let advice = advice(&scratch, "in");
    let last = advice["delays"].as_array().unwrap().last().unwrap();
    assert_eq!(last["late"], 0);
    let job = format!(
        "sort in --max-delay {}",
        last["max_delay"].as_str().unwrap()
    );
    assert_eq!(scratch.account(&job, "").fates(), [2, 0, 0]);
}

#[test]
fn the_chart_has_each_drop_in_loss_and_the_worst_lines_and_ends_with_the_option_to_paste() {
    let seconds = (0..41)
        .chain([1000])
        .chain(1001..1035)
        .chain([990, 1031, 1035]);
    let scratch = Scratch::with("app.log", events(seconds));
    let chart = run_in(&scratch, "advise app.log", "").exits(0).stdout;
    let advice = advice(&scratch, "app.log");
    let mut steps = advice["delays"].as_array().unwrap().clone();
    steps.dedup_by_key(|entry| entry["late"].as_u64());
    let delay = |entry: &Value| entry["max_delay"].as_str().unwrap().to_owned();
    assert_eq!(steps.len(), 3);
    for step in &steps {
        let cells = [delay(step), step["late"].to_string()];
        let shown = chart
            .lines()
            .any(|row| row.split_whitespace().take(2).eq(&cells));
        assert!(shown, "no {step} in: {chart}");
    }
    assert!(
        chart.contains("app.log:42") && chart.contains("app.log:77"),
        "{chart}"
    );
    let option = format!("--max-delay {}", delay(&steps[2]));
    assert!(
        chart.trim_end().lines().last().unwrap().contains(&option),
        "{chart}"
    );
}

#[test]
fn rejected_events_are_reported_and_alone_are_a_failure() {
    run("advise", events([1]) + "oops").exits(0).says("stdin:2");
    run("advise", "oops").exits(1).says("stdin:1");
}
