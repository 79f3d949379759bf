//! Sums, means and percentiles are those of exact arithmetic, and ranges are whole.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::helpers::binary::{Run, run};
use crate::helpers::pipe_tools::{ORIGIN, event_with, events, lines, table};
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::ticks;

/// The values of the property test are so many units of `10^-SCALE`.
const SCALE: usize = 18;
const AGGREGATES: &str = "--agg sum:v,avg:v,p1:v,p95:v,median:v";

/// Without zeros at the end of its fraction.
fn spelled(units: i128, scale: usize) -> String {
    let digits = format!("{:01$}", units.unsigned_abs(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let text = format!("{}{whole}.{fraction}", if units < 0 { "-" } else { "" });
    text.trim_end_matches('0').trim_end_matches('.').into()
}

/// What the sum, the mean, two percentiles and the median must be.
fn exact_results(mut values: Vec<i128>) -> [String; 5] {
    values.sort_unstable();
    let (sum, count) = (values.iter().sum::<i128>(), values.len());
    let mean: f64 = spelled(sum * 10i128.pow(12) / count as i128, SCALE + 12)
        .parse()
        .unwrap();
    let [p1, p95] = [1, 95].map(|rank| spelled(values[(rank * count).div_ceil(100) - 1], SCALE));
    let median = spelled(5 * (values[(count - 1) / 2] + values[count / 2]), SCALE + 1);
    [spelled(sum, SCALE), mean.to_string(), p1, p95, median]
}

/// The digits of each row's results, which no float has rounded.
fn results(run: Run) -> Vec<[String; 5]> {
    let row = |line: &str| {
        let members = line.trim_end_matches('}').split(',').skip(2);
        let mut numbers: Vec<_> = members
            .map(|it| {
                it.split_once(':')
                    .unwrap()
                    .1
                    .trim_end_matches(".0")
                    .to_owned()
            })
            .collect();
        numbers[1] = numbers[1].parse::<f64>().unwrap().to_string();
        numbers.try_into().unwrap()
    };
    run.exits(0).stdout.lines().map(row).collect()
}

#[test]
fn results_are_exact_in_any_order_across_slices_through_a_state_and_through_merge() {
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let most_digits = [2, 5, SCALE][seed as usize % 3] as u32;
        let event = |_| {
            let step = 10i128.pow(SCALE as u32 - rng.u32(0..=most_digits));
            (
                rng.i64(0..40),
                rng.i128(-10i128.pow(20)..10i128.pow(21)) / step * step,
            )
        };
        let mut all: Vec<_> = (0..[60, 3_000][seed as usize / 3]).map(event).collect();
        let mut windows = BTreeMap::<_, Vec<_>>::new();
        for (second, value) in &all {
            (0..2).for_each(|back| windows.entry(second / 10 - back).or_default().push(*value));
        }
        let expected: Vec<_> = windows.into_values().map(exact_results).collect();
        let job = format!("window --size 20s --slide 10s {AGGREGATES}");
        let log =
            |part: &[(i64, i128)]| {
                lines(part.iter().map(|(second, v)| {
                    event_with(*second, &format!("\"v\":{}", spelled(*v, SCALE)))
                }))
            };
        assert_eq!(results(run(&job, log(&all))), expected, "seed {seed}");

        rng.shuffle(&mut all);
        let (dir, mut partials) = (Scratch::new(), String::new());
        let saved = format!("{job} --max-delay 1h --state state log");
        for part in all.chunks(all.len() / 3) {
            partials += &run(&format!("{job} --partial"), log(part)).exits(0).stdout;
            dir.append("log", log(part));
            dir.run(&saved).exits(0);
        }
        assert_eq!(results(run("merge", partials)), expected, "seed {seed}");
        assert_eq!(
            results(dir.run(&format!("{saved} --flush"))),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn arithmetic_is_exact_until_a_division_is_not() {
    for [expression, value] in table(
        "
        0.1 + 0.2 - 0.3               | 0.0
        floor(29 / 100 * 100)         | 29
        1.1 * 1.1                     | 1.21
        0.3 / 0.1                     | 3.0
        5.5 % 0.2                     | 0.1
        (1 / 3) * 3                   | 1.0
        12345678901234567.89 + 0.01   | 12345678901234567.9
        round(2.675, 2)               | 2.68
        1e200 * 2                     | 2e+200
        ",
    ) {
        let row = run(&format!("window --column 'x={expression}'"), events([0]))
            .exits(0)
            .stdout;
        assert_eq!(
            row,
            format!("{{\"count\":1,\"x\":{value}}}\n"),
            "{expression}"
        );
    }
}

#[test]
fn a_percentile_may_become_approximate_on_a_state_and_not_the_reverse() {
    let dir = Scratch::with("log", ticks(0..3_000));
    let job = |aggregates| format!("window --state state --agg a=p50:id,count,{aggregates} log");
    dir.run(&job("b=p95:id")).exits(0);
    dir.append("log", ticks(3_000..4_000));
    dir.run(&job("b=approx_p95:id")).exits(0);
    assert!(dir.read("state/state").contains("sketch"));
    dir.run(&job("b=p95:id")).exits(1).says("options");
    let row = dir
        .run(&(job("b=approx_p95:id") + " --flush"))
        .exits(0)
        .json()
        .remove(0);
    assert_eq!(row["a"], 1_999);
    assert!(
        (row["b"].as_f64().unwrap() / 3_799.0 - 1.0).abs() < 0.01,
        "{row}"
    );
}

fn counts(rows: &[Value]) -> Value {
    rows.iter().map(|row| row["count"].clone()).collect()
}

#[test]
fn one_wrong_stamp_does_not_ruin_a_state_and_the_guard_may_change() {
    for more in ["", "--let k=1 --key k --per-key"] {
        let dir = Scratch::with(
            "log",
            ticks(0..20) + "{\"ts\":5273392800}\n" + &ticks(20..200),
        );
        let job = format!("window --size 1m --max-delay 30s --state state {more} log");
        assert_eq!(counts(&dir.run(&job).exits(0).json()), json!([60, 60]));
        dir.append(
            "log",
            ticks(200..220) + &ticks(900_000..900_001) + &ticks(220..300),
        );
        assert_eq!(
            counts(&dir.run(&format!("{job} --max-jump 1d")).exits(0).json()),
            json!([60, 60])
        );
        dir.append("log", ticks(300..400));
        assert_eq!(counts(&dir.run(&job).exits(0).json()), json!([60, 60]));
    }
}

fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

#[test]
fn a_time_without_a_zone_may_be_up_to_a_day_ahead() {
    let at = |hours: i64| {
        chrono::DateTime::from_timestamp(now() + 3600 * hours, 0)
            .unwrap()
            .format("{\"ts\":\"%F %T\"}")
            .to_string()
    };
    let late = |options, hours| {
        let run = run(
            &format!("window --size 1m --max-delay 0s {options}"),
            lines([at(0), at(hours), at(0)]),
        );
        run.exits(0).stderr.contains("1 late")
    };
    assert_eq!(
        [late("", 5), late("", 30), late("--tz UTC", 5)],
        [true, false, false]
    );
}

#[test]
fn an_outage_over_the_whole_range_gets_its_rows_but_the_future_does_not() {
    let job = "window --size 1m --fill --having count=0";
    let range = format!("--since {ORIGIN} --until {}", ORIGIN + 180);
    for input in [String::new(), events([-500]), events([900])] {
        assert_eq!(
            run(&format!("{job} {range}"), input).exits(0).json().len(),
            3
        );
    }
    let rows = run(
        &format!("{job} --since {} --until {}", now() - 600, now() + 6_000),
        "",
    )
    .json();
    assert!((10..=12).contains(&rows.len()), "{}", rows.len());
}

#[test]
fn looking_back_begins_with_a_whole_window_and_fills_up_to_now() {
    let start = (now() - 7_200) / 3_600 * 3_600;
    let input = format!("{{\"ts\":{start}}}\n");
    let rows = run("window --size 1h --since 2h --fill", &input)
        .exits(0)
        .json();
    // The clock may have passed a full hour meanwhile.
    assert!(
        counts(&rows) == json!([1, 0]) || start != (now() - 7_200) / 3_600 * 3_600,
        "{rows:?}"
    );
    assert_eq!(counts(&run("window --since 0", input).json()), json!([1]));
}

#[test]
fn a_false_zero_is_passed_over_wherever_the_windows_are_cut() {
    let readings = [
        (0, "11000.1"),
        (50, "0"),
        (70, "0"),
        (130, "11002.3"),
        (140, "0"),
        (200, "5"),
    ];
    let input = lines(readings.map(|(second, v)| event_with(second, &format!("\"v\":{v}"))));
    let rows = run("window --size 1m --agg n=increase:v", input)
        .exits(0)
        .json();
    let steps: Vec<_> = rows.iter().map(|row| row["n"].as_f64().unwrap()).collect();
    assert_eq!(steps, [0.0, 0.0, 2.2, 5.0]);
}

#[test]
fn the_last_value_of_a_table_with_decimal_commas_is_the_number_that_a_sum_would_take() {
    let rows = |cells: &str| {
        run(
            "window --agg last:v",
            format!("time;v\n{cells}2024-05-07;1.234\n"),
        )
    };
    assert_eq!(
        rows("2024-05-06;2,5\n").exits(0).stdout,
        "{\"last_v\":1234}\n"
    );
    assert_eq!(
        rows("2024-05-06;2.5\n").exits(0).stdout,
        "{\"last_v\":1.234}\n"
    );
    rows("").exits(1).says("--decimal-point");
}

#[test]
fn durations_rank_as_seconds_and_a_plain_number_is_none_behind_a_call() {
    let log = "time,k,t,n\n2024-05-06,a,900ms,250\n2024-05-06,b,10s,1\n";
    assert_eq!(
        run("window --key k --agg last:t --top 1", log).json()[0]["k"],
        "b"
    );
    for rest in [
        "--having 'coalesce(max_n, 0) > 1s'",
        "--column x=max_n --having 'x > 1s'",
    ] {
        run(&format!("window --agg max:n {rest}"), log)
            .exits(1)
            .says("plain number");
    }
}
