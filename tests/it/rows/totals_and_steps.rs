//! Rows without windows, and running totals.

use fastrand::Rng;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::helpers::binary::run;
use crate::helpers::pipe_tools::{event_with, events, lines, window};
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::{self, AGGREGATES, to_lines};

#[test]
fn totals_are_the_rows_of_a_window_that_holds_everything_and_nothing_is_late() {
    let log = workload::log(&mut Rng::with_seed(1), 500, "");
    for options in [
        "",
        "--key k --dedup tag",
        "--key k,tag --column 'half=count / 2' --having 'half > 4' --top 7",
    ] {
        let totals = window(&format!("{options} {AGGREGATES} --max-delay 0s"), &log);
        let whole = window(&format!("{options} {AGGREGATES} --size 12mo"), &log);
        let mut rows = whole.rows();
        for row in rows.iter_mut().filter_map(Value::as_object_mut) {
            row.retain(|name, _| !name.starts_with("window_"));
        }
        assert!(!rows.is_empty());
        assert_eq!((totals.rows(), totals.stats), (rows, whole.stats));
    }
}

#[test]
fn totals_have_no_bounds_and_no_length_in_any_format() {
    let input = lines([r#"{"ts":"0000-01-01"}"#, r#"{"ts":"9999-12-31T23:59:59Z"}"#]);
    for (format, expected) in [
        ("jsonl", "{\"count\":2,\"s\":null}\n"),
        ("csv", "count,s\r\n2,\r\n"),
        ("table", "  count        s\n      2     null\n"),
    ] {
        let options = format!("--column s=window_seconds --format {format}");
        assert_eq!(window(&options, &input).stdout, expected);
    }
}

#[test]
fn totals_under_a_state_come_at_the_flush_and_then_start_anew() {
    let dir = Scratch::with("log", events([50, 60]));
    let go = |more: &str| {
        dir.run(&format!("window --state state log {more}"))
            .exits(0)
            .stdout
    };
    assert_eq!(go(""), "");
    dir.append("log", events([1]));
    assert_eq!(go("--flush"), "{\"count\":3}\n");
    dir.append("log", events([2]));
    assert_eq!(go("--flush"), "{\"count\":1}\n");
}

#[test]
fn the_totals_of_shards_merge() {
    let events = workload::events(&mut Rng::with_seed(2), 300, "");
    let job = "window --key k --agg count,sum:n,p50:n,distinct:tag --column 'half=count / 2'";
    let partial = |shard: &[Value]| {
        run(&format!("{job} --partial"), to_lines(shard))
            .exits(0)
            .stdout
    };
    let merged = run("merge", events.chunks(70).map(partial).collect::<String>());
    assert_eq!(merged.exits(0).stdout, run(job, to_lines(&events)).stdout);
}

#[test]
fn totals_hold_one_entry_for_each_key() {
    let input = lines((0..300).map(|n| event_with(n * 86_400, &format!("\"k\":{}", n % 3))));
    assert_eq!(window("--key k --max-open 3", input).rows().len(), 3);
}

#[test]
fn steps_count_elapsed_time_and_the_last_is_cut_at_the_end_of_a_short_day() {
    let rows = window(
        "--size 1d --step 10h --tz America/New_York",
        lines(
            ["00:30", "12:00", "23:00"]
                .map(|time| json!({"ts": format!("2024-03-10 {time}")}).to_string()),
        ),
    );
    let row = |end: &str, count: u8| json!({"window_start": "2024-03-10T00:00:00-05:00", "window_end": end, "count": count});
    assert_eq!(
        rows.rows(),
        [
            row("2024-03-10T11:00:00-04:00", 1),
            row("2024-03-10T21:00:00-04:00", 2),
            row("2024-03-11T00:00:00-04:00", 3),
        ]
    );
}

#[test]
fn steps_count_many_distinct_values_although_some_come_late() {
    let events: Vec<(i64, i64)> = (0..6_000)
        .map(|n| (n / 10 - n % 7 * (n % 11), n * n % 1_999))
        .filter(|it| it.0 >= 0)
        .collect();
    let log = lines(
        events
            .iter()
            .map(|(second, id)| json!({"ts": 1_705_312_800 + second, "id": id}).to_string()),
    );
    let rows = window("--size 5m --step 5s --max-delay 0s --agg distinct:id", log).rows();
    assert_eq!(rows.len(), 120);
    for (row, end) in rows.iter().zip((5..).step_by(5)) {
        let in_time = events.iter().take_while(|it| it.0 < end);
        let ids: BTreeSet<_> = in_time
            .filter(|it| it.0 >= (end - 1) / 300 * 300)
            .map(|it| it.1)
            .collect();
        assert_eq!(row["distinct_id"], ids.len(), "{end}");
    }
}

#[test]
fn epoch_is_the_same_in_an_event_and_in_a_row_of_a_w3c_log() {
    let job = "--input w3c --tz Europe/Vienna --let 'at=epoch(date)' --agg last:at,last:date --column 'again=epoch(last_date)'";
    let rows = window(job, "#Fields: date time\n2024-01-15 10:00:00\n").rows();
    assert_eq!([&rows[0]["last_at"], &rows[0]["again"]], [1_705_276_800; 2]);
}
