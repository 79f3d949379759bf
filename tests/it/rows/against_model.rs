//! Random mixes of the options that choose events and rows, against a model that keeps every event.
//! Times are whole hours since 1970.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::DateTime;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::helpers::binary::{json_lines, run_in};
use crate::helpers::naive_model::{Model, Row, Rules, Shape};
use crate::helpers::node_client::assert_has;
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::to_lines;

/// 2024-03-07, three days before New York's clocks go forward.
const START: i64 = 474_936;

type Condition = (&'static str, fn(&Value) -> bool);
type Aggregate = (&'static str, fn(&[&Value]) -> Value);

const ON_EVENTS: [Condition; 6] = [
    ("n >= 3", |e| e["n"].as_i64() >= Some(3)),
    ("not n < 5", |e| e["n"].as_i64().is_none_or(|n| n >= 5)),
    ("id != 2", |e| e["id"] != 2),
    ("took > 1s or id = null", |e| {
        e["took"] == "1m2s" || e["id"].is_null()
    }),
    ("took !~ \"^2,?5\" and n", |e| {
        e["took"] != "250ms" && !e["n"].is_null()
    }),
    ("k = 1 or (k = \"2\" and n <= 6)", |e| {
        e["k"] == 1 || e["k"] == 2 && e["n"].as_i64().is_some_and(|n| n <= 6)
    }),
];

const ON_ROWS: [Condition; 3] = [
    ("count = 0", |row| row["count"] == 0),
    ("count > 1 or share >= 0.5", |row| {
        row["count"].as_i64() > Some(1) || row["share"].as_f64() >= Some(0.5)
    }),
    ("not duration > 1h", |row| {
        row["duration"].as_f64() <= Some(3600.0)
    }),
];

/// Each is given its events in order of time, and then of arrival.
const AGGREGATES: [Aggregate; 5] = [
    ("count", |events| json!(events.len())),
    ("duration", |events| {
        let times = numbers(events, "ts");
        json!(times.last().map(|last| last - times[0]))
    }),
    ("median:n", |events| {
        let mut all = numbers(events, "n");
        all.sort();
        let upper = all.get(all.len() / 2);
        json!(upper.map(|upper| (all[(all.len() - 1) / 2] + upper) as f64 / 2.0))
    }),
    ("sequence:n", |events| json!(numbers(events, "n"))),
    ("max:took", |events| {
        let found = |(text, _): &(&str, f64)| events.iter().any(|e| e["took"] == *text);
        json!(DURATIONS.into_iter().rfind(found).map(|it| it.1))
    }),
];

const DURATIONS: [(&str, f64); 3] = [("250ms", 0.25), ("1s", 1.0), ("1m2s", 62.0)];

fn numbers(events: &[&Value], field: &str) -> Vec<i64> {
    events.iter().filter_map(|e| e[field].as_i64()).collect()
}

fn hour(event: &Value) -> i64 {
    event["ts"].as_i64().unwrap() / 3600
}

fn events(rng: &mut Rng) -> Vec<Value> {
    let (mut now, mut meter) = (START, 100);
    let event = |_| {
        now += if rng.u8(..25) == 0 { 60 } else { rng.i64(0..2) };
        meter = match rng.u8(..12) {
            0 => rng.i64(0..=meter),
            1 => meter - meter / 10,
            _ => meter + rng.i64(0..20),
        };
        let lag = if rng.u8(..8) == 0 { 30 } else { 3 };
        json!({
            "ts": (now - rng.i64(0..lag)) * 3600,
            "k": rng.u8(..4),
            "id": (rng.u8(..5) > 0).then_some(rng.u8(..4)),
            "n": (rng.u8(..5) > 0).then_some(rng.u8(..10)),
            "took": DURATIONS[rng.usize(..3)].0,
            "meter": (rng.u8(..5) > 0).then_some(meter),
        })
    };
    (0..100).map(event).collect()
}

/// The end of a window, its start, its key, and its events in order of arrival.
type Group = (i64, i64, u8, Vec<usize>);

struct Job {
    args: String,
    rules: Rules,
    is_keyed: bool,
    conditions: Vec<Condition>,
    times: Range<i64>,
    dedup: bool,
    /// The condition of `share`, and of a second column for each aggregate.
    only: Condition,
    increase: bool,
    fill_for: Option<i64>,
    having: Option<Condition>,
    top: Option<(usize, &'static str)>,
}

impl Job {
    fn draw(rng: &mut Rng, kind: usize) -> Job {
        let fixed = |size, slide| Shape::Fixed {
            size,
            slide,
            offset: 0,
        };
        let (windows, shape) = [
            ("--size 6h", fixed(6, 6)),
            (
                "--size 1d --tz America/New_York",
                Shape::Days(chrono_tz::America::New_York),
            ),
            ("--size 10h --slide 4h", fixed(10, 4)),
            ("--gap 2h", Shape::Session { gap: 2 }),
            (
                "--size 10h --step 4h",
                Shape::Steps {
                    size: 10,
                    step: 4,
                    offset: 0,
                },
            ),
        ][kind];
        let (delay, only) = (rng.i64(0..5), rng.choice(ON_EVENTS).unwrap());
        let mut args = format!("window --stats stats {windows} --max-delay {delay}h");
        for (call, _) in AGGREGATES {
            let (name, only) = (call.replace(':', "_"), only.0);
            args += &format!(" --agg '{call}, only_{name}={call} if {only}'");
        }
        args += &format!(" --agg 'share if {}'", only.0);

        let (first, second) = (
            rng.choice(ON_EVENTS).unwrap(),
            rng.choice(ON_EVENTS).unwrap(),
        );
        let (since, until) = (START + rng.i64(0..40), START + rng.i64(60..300));
        let (fill_for, having) = (rng.i64(0..50), rng.choice(ON_ROWS).unwrap());
        let (top, by) = (
            rng.usize(1..4),
            rng.choice(["count", "median_n", "share"]).unwrap(),
        );
        let iso = |hour| format!("{:?}", DateTime::from_timestamp(hour * 3600, 0).unwrap());
        let mut give = |is_allowed: bool, one_in: u8, option: &str| {
            let is_given = is_allowed && rng.u8(..one_in) == 0;
            args.extend(is_given.then(|| format!(" {option}")));
            is_given
        };
        let is_keyed = give(true, 2, "--key k");
        let (updates, per_key) = (
            give(true, 6, "--update-for 9h"),
            give(is_keyed, 6, "--per-key"),
        );
        let is_in_step = kind < 3 && !updates && !per_key;
        let fills = give(is_in_step, 3, "--fill").then_some(i64::MAX);
        let since = give(true, 4, &format!("--since {}", iso(since))).then_some(since);
        let until = give(true, 4, &format!("--until {}", iso(until))).then_some(until);
        Job {
            rules: Rules {
                shape,
                max_delay: Some(delay),
                update_for: if updates { 9 } else { 0 },
                max_jump: None,
                per_key,
                inputs: 1,
            },
            is_keyed,
            conditions: [first, second]
                .into_iter()
                .filter(|it| give(true, 3, &format!("--where '{}'", it.0)))
                .collect(),
            times: since.unwrap_or(0)..until.unwrap_or(i64::MAX),
            dedup: give(true, 2, "--dedup id"),
            only,
            increase: give(kind < 2 && !updates, 2, "--agg increase:meter"),
            fill_for: give(is_in_step, 3, &format!("--fill-for {fill_for}h"))
                .then_some(fill_for)
                .or(fills),
            having: give(!updates, 4, &format!("--having '{}'", having.0)).then_some(having),
            top: give(
                is_keyed && (is_in_step || kind == 4 && !updates && !per_key),
                2,
                &format!("--top {top} --by {by}"),
            )
            .then_some((top, by)),
            args,
        }
    }

    /// The windows, and the number of events that met each fate.
    fn window(&self, events: &[Value]) -> (Vec<Group>, BTreeMap<&str, usize>) {
        let (mut model, mut fates) = (Model::new(self.rules), Vec::new());
        for (number, event) in events.iter().enumerate() {
            let time = hour(event);
            let key = event["k"].as_u64().filter(|_| self.is_keyed).unwrap_or(0) as u8;
            let has_slices = self.args.contains("--slide") || self.args.contains("--step");
            let is_twin = |other: usize| {
                let its_time = hour(&events[other]);
                let shares = |window: &(i64, i64)| (window.0..window.1).contains(&its_time);
                fates[other] == "accepted"
                    && events[other]["id"] == event["id"]
                    && if has_slices {
                        model.windows_of(time).iter().any(shares)
                            && model.company(key, its_time).contains(&other)
                    } else {
                        model.company(key, time).contains(&other)
                    }
            };
            let has_id = self.dedup && !event["id"].is_null();
            let fate = if !self.times.contains(&time) {
                "filtered"
            } else if !self.conditions.iter().all(|it| it.1(event)) {
                if self.fill_for.is_some() && !self.is_keyed {
                    model.add(key, time, number);
                }
                "filtered"
            } else if has_id && (0..number).any(is_twin) {
                "duplicates"
            } else if model.add(key, time, number).0 == 0 {
                "late"
            } else {
                "accepted"
            };
            fates.push(fate);
            model.observe(key, time, Some(0));
        }
        let (newest, written) = (events.iter().map(hour).max().unwrap(), model.rows.len());
        model.flush();
        if let Shape::Steps { step, .. } = self.rules.shape {
            let has_begun =
                |row: &Row| row.start + (row.end - 1 - row.start) / step * step <= newest;
            let flushed = model.rows.split_off(written);
            model.rows.extend(flushed.into_iter().filter(has_begun));
        }

        let mut groups = Vec::new();
        for mut row in std::mem::take(&mut model.rows) {
            row.events.retain(|event| fates[*event] == "accepted");
            groups.push((row.end, row.start, row.key, row.events));
        }
        if let Some(limit) = self.fill_for {
            // Each of these is filled from: its end, the time from which to look, and its key.
            let mut seen: Vec<_> = groups.iter().map(|it| (it.0, it.1, it.2)).collect();
            let (since, until) = (self.times.start, self.times.end);
            if since > 0 {
                let first = model.windows_of(since)[0].0;
                let is_early = |e: &&Value| {
                    hour(e) < since
                        && first - hour(e) <= limit
                        && self.conditions.iter().all(|it| it.1(e))
                };
                let early = events
                    .iter()
                    .filter(is_early)
                    .map(|e| e["k"].as_u64().unwrap() as u8);
                let keys: Vec<u8> = if self.is_keyed {
                    early.collect()
                } else {
                    vec![0]
                };
                seen.extend(keys.into_iter().map(|key| (first, since, key)));
            }
            let last = if until < i64::MAX {
                newest.max(until - 1)
            } else {
                newest
            };
            for (end, start, key) in seen {
                let windows = (start.max(since)..=last).flat_map(|time| model.windows_of(time));
                let later = windows.filter(|(_, to)| *to > end);
                for (from, to) in later.take_while(|(_, to)| to - end <= limit) {
                    if from < self.times.end && !groups.iter().any(|it| (it.0, it.2) == (to, key)) {
                        groups.push((to, from, key, vec![]));
                    }
                }
            }
            groups.sort();
        }
        let mut counts = BTreeMap::new();
        fates
            .iter()
            .for_each(|fate| *counts.entry(*fate).or_default() += 1);
        (groups, counts)
    }

    fn rows(&self, groups: &[Group], events: &[Value]) -> Vec<Value> {
        let (mut rows, mut meters) = (Vec::new(), BTreeMap::new());
        for (end, start, key, members) in groups {
            let mut all: Vec<&Value> = members.iter().map(|at| &events[*at]).collect();
            all.sort_by_key(|event| hour(event));
            let some: Vec<&Value> = all.iter().copied().filter(|e| self.only.1(e)).collect();
            let share = some.len() as f64 / all.len() as f64;
            let mut row = json!({"window_start": start, "window_end": end, "share": share});
            if self.is_keyed {
                row["k"] = json!(key);
            }
            for (call, result) in AGGREGATES {
                let name = call.replace(':', "_");
                row[format!("only_{name}")] = result(&some);
                row[name] = result(&all);
            }
            if self.increase {
                let step = |value: i64| match meters.insert(key, value) {
                    None => 0,
                    Some(before) if 10 * (before - value) > before => value,
                    Some(before) => value - before,
                };
                let steps = numbers(&all, "meter").into_iter().map(step);
                row["increase_meter"] = json!(steps.reduce(|a, b| a + b));
            }
            rows.push(row);
        }
        rows.retain(|row| self.having.is_none_or(|it| it.1(row)));
        let Some((count, by)) = self.top else {
            return rows;
        };
        let best = |rows: &mut [Value]| {
            rows.sort_by(|a, b| b[by].as_f64().partial_cmp(&a[by].as_f64()).unwrap());
            rows[..count.min(rows.len())].to_vec()
        };
        let windows = rows.chunk_by_mut(|a, b| a["window_end"] == b["window_end"]);
        windows.flat_map(best).collect()
    }
}

/// A row with its times as hours and all its numbers as floats, and without what updates add.
fn plain(row: &Value) -> Value {
    let columns = row.as_object().unwrap().iter();
    let kept = columns.filter(|(name, _)| !["revision", "replaces"].contains(&name.as_str()));
    let plain = |value: &Value| match value {
        Value::String(time) => {
            json!(DateTime::parse_from_rfc3339(time).unwrap().timestamp() as f64 / 3600.0)
        }
        Value::Number(number) => json!(number.as_f64()),
        other => other.clone(),
    };
    kept.map(|(name, value)| (name, plain(value))).collect()
}

#[test]
fn random_mixes_of_options_give_the_rows_and_counters_of_the_model() {
    let dir = Scratch::new();
    for seed in 0..240 {
        let mut rng = Rng::with_seed(seed);
        let (job, events) = (Job::draw(&mut rng, seed as usize % 5), events(&mut rng));
        let what = format!("seed {seed}: {}", job.args);
        let (groups, counts) = job.window(&events);
        let expected = job.rows(&groups, &events);

        let rows = run_in(&dir, &job.args, to_lines(&events)).exits(0).json();
        for (row, expected) in rows.iter().zip(&expected) {
            assert_eq!(plain(row), plain(expected), "{what}");
        }
        assert_eq!(rows.len(), expected.len(), "{what}");
        let stats = &json_lines(&dir.read("stats"))[0];
        assert_has(stats, &json!(counts));
        assert_has(
            stats,
            &json!({"read": events.len(), "rows_written": rows.len()}),
        );
        let filters = !job.conditions.is_empty() || job.times != (0..i64::MAX);
        assert_eq!(stats.get("filtered").is_some(), filters, "{what}");
        assert_eq!(stats.get("duplicates").is_some(), job.dedup, "{what}");
    }
}
