//! What needs another row: `previous`, `total`, and the aggregates that go on from a last reading.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::helpers::binary::{json_lines, run};
use crate::helpers::node_client::{Client, request};
use crate::helpers::pipe_tools::{ORIGIN, event_with, events, lines, table, window};
use crate::helpers::scratch::Scratch;

const SIZE: i64 = 10;
const JOB: &str = "--size 10s --key k --agg 'count, rate:meter, time_avg:v, up=seconds if v > 4' \
    --agg 'peak=last:id by v, low=first:id by v' --column 'change=count - previous(count)' \
    --column 'so_far=count + coalesce(previous(so_far), 0)' --column 'before=previous(so_far, 30s)' \
    --column 'part=so_far / total(so_far)' --having 'count != 2'";

#[derive(Clone, Copy)]
struct Event {
    second: i64,
    id: usize,
    key: u8,
    v: i64,
}

impl Event {
    /// It never falls.
    fn meter(self) -> i64 {
        self.second * self.second
    }

    fn line(self) -> String {
        let Self { id, key, v, .. } = self;
        event_with(
            self.second,
            &format!(r#""id":{id},"k":{key},"v":{v},"meter":{}"#, self.meter()),
        )
    }
}

/// None is more than 5 s behind.
fn draw(rng: &mut Rng) -> Vec<Event> {
    let mut now = 5;
    let event = |id| {
        now += if rng.u8(..12) == 0 { 35 } else { rng.i64(0..3) };
        Event {
            second: now - rng.i64(0..=5),
            id,
            key: rng.u8(..3),
            v: rng.i64(0..10),
        }
    };
    (0..60).map(event).collect()
}

/// The aggregates of one window, from all the `events` of its key in order of time.
fn aggregates(events: &[Event], start: i64, newest: i64) -> Value {
    let own: Vec<_> = events
        .iter()
        .filter(|it| (start..start + SIZE).contains(&it.second))
        .collect();
    let latest_at = |second| events.iter().rfind(|it| it.second <= second);
    let held: Vec<_> = (start..newest.min(start + SIZE))
        .filter_map(latest_at)
        .map(|it| it.v)
        .collect();
    let time_avg = match held.len() {
        0 => latest_at(newest).unwrap().v as f64,
        seconds => held.iter().sum::<i64>() as f64 / seconds as f64,
    };
    let steps = latest_at(start - 1)
        .or(own.first().copied())
        .zip(own.last());
    let rate = steps
        .filter(|(from, to)| from.second < to.second)
        .map(|(from, to)| (to.meter() - from.meter()) as f64 / (to.second - from.second) as f64);
    json!({
        "count": own.len(),
        "rate_meter": rate,
        "time_avg_v": time_avg,
        "up": held.iter().filter(|v| **v > 4).count(),
        "peak": own.iter().max_by_key(|it| it.v).map(|it| it.id),
        "low": own.iter().min_by_key(|it| it.v).map(|it| it.id),
    })
}

fn model(events: &[Event], fills: bool) -> Vec<Value> {
    let newest = events.iter().map(|it| it.second).max().unwrap();
    let mut rows = BTreeMap::<(i64, u8), Value>::new();
    for key in 0..3 {
        let mut own: Vec<_> = events.iter().copied().filter(|it| it.key == key).collect();
        own.sort_by_key(|it| it.second);
        let (mut last, mut so_far) = (None, 0);
        for start in (own[0].second / SIZE * SIZE..=newest).step_by(SIZE as usize) {
            let mut row = aggregates(&own, start, newest);
            let count = row["count"].as_i64().unwrap();
            if count > 0 || fills {
                so_far += count;
                row["k"] = json!(key);
                row["change"] = json!(last.replace(count).map(|last| count - last));
                row["so_far"] = json!(so_far);
                row["before"] = json!(rows.get(&(start - 30, key)).map(|it| &it["so_far"]));
                rows.insert((start, key), row);
            }
        }
    }
    let so_far = |row: &Value| row["so_far"].as_f64().unwrap();
    let with_part = |(&(start, _), row): (&(i64, u8), &Value)| {
        let total: f64 = rows
            .range((start, 0)..(start + 1, 0))
            .map(|(_, it)| so_far(it))
            .sum();
        let mut row = row.clone();
        row["part"] = json!(so_far(&row) / total);
        row
    };
    rows.iter()
        .map(with_part)
        .filter(|it| it["count"] != 2)
        .collect()
}

fn without_bounds(mut rows: Vec<Value>) -> Vec<Value> {
    for row in &mut rows {
        row.as_object_mut()
            .unwrap()
            .retain(|name, _| !name.starts_with("window_"));
    }
    rows
}

#[test]
fn one_run_a_live_one_and_one_with_restarts_give_the_rows_of_the_model() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let (events, fills) = (draw(&mut rng), seed % 2 == 0);
        let job = format!("{JOB} {}", if fills { "--fill" } else { "" });
        let (expected, log) = (
            model(&events, fills),
            lines(events.iter().map(|it| it.line())),
        );
        for delay in ["", "--max-delay 5s"] {
            let rows = window(&format!("{job} {delay}"), &log).rows();
            assert_eq!(without_bounds(rows), expected, "seed {seed} {delay}");
        }

        let (dir, resumed) = (
            Scratch::new(),
            format!("window {job} --max-delay 5s --state s -o out log"),
        );
        for part in events.chunks(rng.usize(7..20)) {
            dir.append("log", lines(part.iter().map(|it| it.line())));
            dir.run(&resumed).exits(0);
        }
        dir.run(&format!("{resumed} --flush")).exits(0);
        assert_eq!(
            without_bounds(json_lines(&dir.read("out"))),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn a_node_that_is_killed_again_and_again_gives_the_rows_of_the_model() {
    let (events, dir) = (draw(&mut Rng::with_seed(1)), Scratch::new());
    let process = |it: &Event| {
        let event: Value = serde_json::from_str(&it.line()).unwrap();
        json!({"type": "process", "event_time": ORIGIN + it.second, "event": event})
    };
    let requests: Vec<_> = events
        .iter()
        .map(process)
        .chain([request("flush")])
        .collect();
    let mut rows = Vec::new();
    for part in requests.chunks(13) {
        let mut node = Client::start_in(&dir, &format!("{JOB} --fill --max-delay 5s --state s"));
        for request in part {
            rows.extend(
                node.ask(request)["rows"]
                    .as_array()
                    .cloned()
                    .unwrap_or_default(),
            );
        }
    }
    assert_eq!(without_bounds(rows), model(&events, true));
}

#[test]
fn a_value_holds_while_the_next_input_has_yet_to_begin_and_ends_with_the_range() {
    let dir = Scratch::with("a", event_with(30, r#""v":1"#) + "\n");
    dir.write("b", event_with(300, r#""v":1"#) + "\n");
    let until = format!("--until {}", ORIGIN + 40);
    for (options, seconds) in [("", 30), ("--max-delay 0s", 30), (&until, 10)] {
        let run = dir.run(&format!(
            "window --size 1m --agg 'seconds if v' {options} a b"
        ));
        assert_eq!(run.exits(0).json()[0]["seconds"], seconds, "{options}");
    }
}

#[test]
fn a_distance_in_days_or_months_goes_by_the_calendar() {
    // New York skips 02:00 on 10 March, and São Paulo skipped midnight on 4 November 2018.
    for [options, distance, earlier, later, finds] in table(
        "--size 1h --tz America/New_York  | 1d  | 2024-03-09 12:00 | 2024-03-10 12:00 | true
         --size 1h --tz America/New_York  | 24h | 2024-03-09 11:00 | 2024-03-10 12:00 | true
         --size 1h --tz America/New_York  | 1d  | 2024-03-10 03:00 | 2024-03-11 02:00 | false
         --size 1h --tz America/New_York  | 1d  | 2024-11-02 12:00 | 2024-11-03 12:00 | true
         --size 1d --tz America/Sao_Paulo | 1d  | 2018-11-03 12:00 | 2018-11-04 12:00 | true
         --size 1d --tz America/Sao_Paulo | 1d  | 2018-11-04 12:00 | 2018-11-05 12:00 | true
         --size 1d                        | 1mo | 2024-02-29 12:00 | 2024-03-29 12:00 | true
         --size 1d                        | 1mo | 2024-02-29 12:00 | 2024-03-31 12:00 | false
         --size 3mo --offset -1mo         | 12mo| 2023-02-28 12:00 | 2023-12-01 12:00 | true",
    ) {
        let job = format!("{options} --column 'before=previous(count, {distance})'");
        let rows = window(&job, format!("time\n{earlier}\n{later}\n")).rows();
        assert_eq!((rows[1]["before"] == 1).to_string(), finds, "{job} {later}");
    }
}

#[test]
fn earlier_rows_count_towards_the_limit_only_while_they_can_be_asked_for() {
    let job = |distance| {
        format!(
            "window --size 1s --max-delay 0s --max-open 20 --column 'p=previous(count, {distance})'"
        )
    };
    assert_eq!(run(&job("10s"), events(0..200)).exits(0).json().len(), 200);
    run(&job("30s"), events(0..200)).exits(1).says("--max-open");
}

#[test]
fn a_total_is_of_all_keys_and_of_the_column_as_it_then_is() {
    let input =
        lines([("a", 1), ("b", 3)].map(|(k, n)| event_with(0, &format!(r#""k":"{k}","n":{n}"#))));
    let job = "--key k --agg n=sum:n --column 'n=n / total(n)' --column 'all=total(n)' --top 1";
    assert_eq!(
        window(job, input).rows(),
        [json!({"k": "b", "n": 0.75, "all": 1.0})]
    );
}

#[test]
fn the_event_with_the_greatest_number_may_lack_the_field_and_survives_a_merge() {
    let dir = Scratch::with(
        "a",
        lines([
            event_with(0, r#""v":2,"who":"a""#),
            event_with(1, r#""v":9"#),
        ]),
    );
    dir.write("b", lines([event_with(2, r#""v":1.5,"who":"b""#)]));
    let partials = ["a", "b"].map(|it| {
        dir.run(&format!(
            "window --partial --agg 'first:who by v, last:who by v' {it}"
        ))
        .exits(0)
        .stdout
    });
    assert_eq!(
        run("merge", partials.concat()).json(),
        [json!({"first_who_by_v": "b", "last_who_by_v": null})]
    );
}

#[test]
fn what_cannot_work_is_refused_with_its_reason() {
    for [options, reason] in table(
        "--size 1m --update-for 1m --column p=previous(count) | could change
         --size 1m --update-for 1m --column p=total(count)    | could change
         --size 1m --partial --having previous(count)         | only some of the events
         --size 1m --partial --agg time_avg:v                 | only some of the events
         --size 1m --slide 1s --agg rate:v                    | back to back
         --gap 1m --column p=previous(count)                  | back to back
         --size 1m --step 1s --agg 'seconds if v'             | back to back
         --size 1m --key k --per-key --column p=total(count)  | another time for each key
         --column p=previous(count)                           | needs --size
         --size 1h --column p=previous(count,90m)             | a multiple of the size
         --size 1h --column p=previous(cont)                  | the nearest is `count`
         --let p=total(v)                                     | use it in --column
         --agg seconds                                        | takes a condition
         --size 1d --offset 1mo                               | --size in months",
    ) {
        run(&format!("window {options}"), "").exits(2).says(reason);
    }
}

#[test]
fn it_reads_its_own_rows_and_totals() {
    let input =
        lines([0, 0, 0, 1, 70].map(|second| event_with(second, &format!(r#""k":{second}"#))));
    for first in [
        "--size 1s",
        "--size 1s --format csv",
        "--key k",
        "--key k --agg 'count, at=first:when'",
    ] {
        let rows = window(first, &input).stdout;
        let again = window("--agg peak=max:count,all=sum:count", rows);
        assert_eq!(
            (again.rows(), &*again.stderr),
            (vec![json!({"peak": 3, "all": 5})], ""),
            "{first}"
        );
    }
    run("window --agg duration", "{\"count\":1}\n")
        .exits(1)
        .says("no time");
}

#[test]
fn a_value_from_before_the_range_holds_into_it() {
    let input = lines(
        (0..20)
            .map(|_| event_with(0, r#""v":1"#))
            .chain([event_with(90, r#""v":3"#), event_with(120, r#""v":3"#)]),
    );
    let job = format!(
        "--size 1m --agg 'time_avg:v, seconds if v = 1' --since {}",
        ORIGIN + 60
    );
    let rows = without_bounds(window(&job, input).rows());
    assert_eq!(rows[0], json!({"time_avg_v": 2.0, "seconds": 30}));
}
