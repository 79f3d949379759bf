//! Options that go by the machine's clock. The events are so old that no test has to wait for it.

use std::time::UNIX_EPOCH;

use serde_json::Value;

use crate::helpers::binary::{Live, run};
use crate::helpers::pipe_tools::{event, events, lines, seconds, start_and_count, window};
use crate::helpers::scratch::Scratch;

const HOUR: i64 = 3600;
const ALERT: &str = "--key k --fill-for 1d --having 'count = 0' --max-delay 1m --max-lag 30m";

fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

/// Hourly windows that put the watermark of [`ALERT`] in the middle of one, and a log whose events are
/// so many hours old.
fn hours_ago(ages: &[i64]) -> (String, String) {
    let event = |age| format!(r#"{{"ts":{},"k":"a"}}"#, now() - age * HOUR - HOUR / 2);
    let windows = format!("--size 1h --offset {}s", now() % HOUR);
    (windows, lines(ages.iter().map(event)))
}

/// How many hours ago the window of a row has ended.
fn age(row: &Value) -> i64 {
    (now() - seconds(&row["window_end"])) / HOUR
}

#[test]
fn a_duration_is_a_time_that_long_ago() {
    let (_, log) = hours_ago(&[3, 2, 1, 0]);
    assert_eq!(window("--since 3h --until 1h", &log).rows()[0]["count"], 2);
    assert_eq!(run("sort --since 1h", &log).stdout.lines().count(), 1);
    for job in ["window --partial", "window --state state", "--size 1m"] {
        let refused = Scratch::new().run(&format!("{job} --since 1h"));
        refused.exits(2).says("another time in each run");
    }
}

#[test]
fn cron_reports_an_outage_that_lasts_and_each_of_its_windows_once() {
    let (windows, log) = hours_ago(&[6, 5, 4]);
    let dir = Scratch::with("log", log);
    let go = || {
        dir.run(&format!("window {windows} {ALERT} --state state log"))
            .exits(0)
    };
    let first = go();
    assert_eq!(first.json().iter().map(age).collect::<Vec<_>>(), [3, 2, 1]);
    assert_eq!((first.stderr, go().stdout), Default::default());
}

#[test]
fn a_follower_reports_it_too_and_neither_a_signal_nor_a_restart_adds_an_alert() {
    let (windows, log) = hours_ago(&[4, 3]);
    let dir = Scratch::with("log", log);
    for state in ["", "--state state"] {
        let mut live = dir.follow(&format!("window {windows} {ALERT} {state} log"));
        assert_eq!([(); 2].map(|()| age(&live.next_json())), [2, 1]);
        assert_eq!(live.stop().stdout, "");
    }
    let live = dir.follow(&format!("window {windows} {ALERT} --state state log"));
    dir.append("log", hours_ago(&[0]).1);
    dir.wait_for_save(3);
    assert_eq!(live.stop().stdout, "");
}

#[test]
fn a_backlog_is_never_late_in_any_input_or_for_any_key() {
    let dir = Scratch::with("short", events(0..3));
    dir.write("long", events(0..30_000));
    for options in ["", "--key ts --per-key"] {
        let job = format!("window --size 1h --max-delay 0s --max-lag 0s {options} short long");
        assert_eq!(dir.account(&job, "").fates(), [30_003, 0, 0]);
    }
}

#[test]
fn a_pipe_is_at_its_end_when_it_is_idle() {
    run("window --size 1m --max-lag 1m", "")
        .exits(2)
        .says("--idle");
    // With `--update-for`, the row also comes if the pipe is idle before its first line.
    let mut live = Live::start("window --size 1h --max-lag 1m --idle 1ms --update-for 5000w");
    live.send(event(0));
    assert_eq!(live.next_json()["count"], 1);
    live.send(r#"{"ts":"1900-01-01"}"#);
    live.finish().exits(0).says("more of --max-lag");
}

#[test]
fn idle_says_so_where_it_has_no_effect() {
    let dir = Scratch::with("log", events([0]));
    for job in [
        "--max-delay 0s log",
        "--max-delay 0s --state state log",
        "-",
    ] {
        let run = dir.run(&format!("window --size 1m --idle 5s {job}"));
        run.exits(0).says("--idle has no effect").says("--max-lag");
    }
}

#[test]
fn a_signal_fills_no_window_that_ends_after_the_newest_event() {
    let dir = Scratch::with("log", "");
    let mut live = dir.follow("window --size 10s --max-delay 0s --key k --fill log");
    dir.append(
        "log",
        lines([event(1).replace('}', r#","k":"silent"}"#), event(12)]),
    );
    assert_eq!(start_and_count(&live.next_json()), (0, 1));
    let last_rows = live.stop().json();
    assert_eq!(
        last_rows.iter().map(start_and_count).collect::<Vec<_>>(),
        [(10, 1)]
    );
}

#[test]
fn filling_that_writes_nothing_stops_with_a_warning() {
    let input = lines([r#"{"ts":"2000-01-01"}"#, r#"{"ts":"9000-01-01"}"#]);
    let outcome = window("--size 1s --fill-for 100000w --having 'count > 0'", input);
    assert_eq!(outcome.says("filled no further").rows().len(), 2);
}
