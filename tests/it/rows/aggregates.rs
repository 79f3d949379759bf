//! What a row holds: keys, aggregates, and the fields that they are taken from.

use fastrand::Rng;
use serde_json::json;

use crate::helpers::binary::{run, words};
use crate::helpers::pipe_tools::{Outcome, event, event_with, events, lines, table, window};

/// An event for each word, with the word as its member `v`. For `_` there is no such member.
fn values(text: &str) -> String {
    lines(words(text).into_iter().map(|value| match value {
        "_" => event(0),
        _ => event_with(0, &format!(r#""v":{value}"#)),
    }))
}

/// Each row after its bounds, as text, so that order and spelling count.
fn columns(outcome: &Outcome) -> Vec<&str> {
    let rows = outcome
        .stdout
        .lines()
        .map(|row| row.strip_suffix('}').unwrap());
    rows.map(|row| row.splitn(3, ',').last().unwrap()).collect()
}

#[test]
fn a_row_is_bounds_then_keys_then_aggregates() {
    let input = event_with(1, r#""v":2,"b":"x","a":true,"o":{"p":3}"#);
    let row = concat!(
        r#"{"window_start":"2023-11-14T22:14:00Z","window_end":"2023-11-14T22:15:00Z","b":"x","#,
        r#""a":true,"total":2,"count":1,"count_v":1,"max_o.p":3,"p99.9_v":2,"n":1}"#
    );
    for options in [
        "--key b,a --agg total=sum:v,count,count:v,max:o.p,p99.9:v,n=count",
        "--agg total=sum:v --key b --agg count,count:v --key a --agg max:o.p,p99.9:v,n=count",
    ] {
        assert_eq!(
            window(&format!("--size 1m {options}"), &input).stdout,
            lines([row])
        );
    }
}

#[test]
fn each_aggregate_gives_its_value() {
    for [function, input, expected] in table(
        r#"
        count    | 1 "n/a" false [] null "" _                 | 4
        sum      | 1 2 -5 null "" _                           | -2
        sum      | 1 "2" "-4"                                 | -1
        sum      | 1 0.5 "1.5"                                | 3.0
        sum      | 9007199254740992 1                         | 9007199254740993
        sum      | 9223372036854775807 "9223372036854775807"  | 18446744073709551614
        sum      | 170141183460469231731687303715884105726 1  | 170141183460469231731687303715884105727
        min      | 3 "-10" 2.5 null                           | -10
        min      | 9007199254740993 9007199254740992          | 9007199254740992
        max      | 9 "10" 2.5                                 | 10
        max      | -3 -2.5                                    | -2.5
        max      | 9007199254740992.0 9007199254740993        | 9007199254740993
        avg      | 1 2 null "" _                              | 1.5
        avg      | 2 "4"                                      | 3.0
        first    | null "" "a" "b"                            | "a"
        last     | 1 {"a":[1]} null "" _                      | {"a":[1]}
        distinct | 200 2e2 200.0 "200" null "" _              | 2
        distinct | "é" "\u00e9" "e\u0301" "É"                 | 2
        distinct | 9007199254740992 9007199254740993          | 2
        collect  | 3 "a" null 3 [1] "" false _                | [3,"a",3,[1],false]
        p50      | 40 10 "30" 20                              | 20
        p51      | 40 10 30 20                                | 30
        p100     | 1.5 2.5                                    | 2.5
        p0.1     | 2 9007199254740993 -9007199254740993       | -9007199254740993
        "#,
    ) {
        let outcome = window(&format!("--size 1m --agg x={function}:v"), values(input));
        assert_eq!(
            columns(&outcome),
            [format!(r#""x":{expected}"#)],
            "{function} of {input}"
        );
        assert_eq!(outcome.stat("bad_values"), 0, "{function} of {input}");
    }
}

#[test]
fn an_aggregate_without_values_is_null_zero_or_empty() {
    for (functions, expected) in [
        ("sum min max avg first last p50", json!(null)),
        ("count distinct", json!(0)),
        ("collect", json!([])),
    ] {
        for function in words(functions) {
            let outcome = window(
                &format!("--size 1m --agg x={function}:v"),
                values(r#"null "" _"#),
            );
            assert_eq!(outcome.rows()[0].get("x"), Some(&expected), "{function}");
        }
    }
}

#[test]
fn a_sum_past_128_bits_does_not_wrap() {
    let outcome = window(
        "--size 1m --agg sum:v",
        values(&format!("{0} {0}", i128::MAX)),
    );
    assert_eq!(outcome.rows()[0]["sum_v"].as_f64(), Some(2f64.powi(128)));
}

#[test]
fn a_bad_value_is_passed_over_counted_once_and_reported() {
    for bad in words(r#""n/a" NaN Infinity -Infinity 1e999 "NaN" "inf" "1,5,6" "0x10" true [1] {}"#)
    {
        let input = values(&format!("1 {bad} 3")).replace(r#""v""#, r#""latency""#);
        let outcome = window(
            "--size 1m --agg count,s=sum:latency,a=avg:latency,p=p99:latency",
            input,
        );
        assert_eq!(
            columns(&outcome),
            [r#""count":3,"s":4,"a":2.0,"p":3"#],
            "{bad}"
        );
        assert_eq!(outcome.stat("bad_values"), 1, "{bad}");
        outcome.says("latency").says("stdin:2");
    }
    let two_fields = event_with(0, r#""a":"x","b":"y""#);
    let outcome = window("--size 1m --slide 10s --agg sum:a,sum:b", two_fields);
    assert_eq!(outcome.stat("bad_values"), 2);
}

#[test]
fn a_bare_nan_never_reaches_a_row() {
    let input = values(r#"NaN [NaN] {"a":-Infinity}"#);
    for options in ["--key v", "--agg first:v,last:v,collect:v"] {
        let outcome = window(&format!("--size 1m {options}"), &input);
        assert_eq!(outcome.fates(), [3, 0, 0]);
        assert!(!outcome.rows().is_empty(), "the rows are valid JSON");
    }
}

#[test]
fn first_and_last_go_by_time_and_collect_by_arrival_across_slices_and_merged_sessions() {
    let arrivals = [(9, 1), (1, 2), (9, 3), (1, 4), (5, 5)];
    let input = lines(arrivals.map(|(second, v)| event_with(second, &format!(r#""v":{v}"#))));
    let all =
        r#""count":5,"first_v":2,"last_v":3,"collect_v":[1,2,3,4,5],"distinct_v":5,"p50_v":3"#;
    for kind in ["--size 10s", "--size 10s --slide 2s", "--gap 4s"] {
        let options = format!("{kind} --agg count,first:v,last:v,collect:v,distinct:v,p50:v");
        let outcome = window(&options, &input);
        assert!(
            columns(&outcome).contains(&all),
            "{kind}: {}",
            outcome.stdout
        );
    }
}

#[test]
fn a_huge_value_leaves_no_trace_in_the_sliding_windows_after_it() {
    let input = lines([event_with(0, r#""v":1e30"#), event_with(1, r#""v":0.25"#)]);
    let outcome = window("--size 2s --slide 1s --agg sum:v", input);
    assert_eq!(columns(&outcome).last(), Some(&r#""sum_v":0.25"#));
}

/// Percentiles in thousandths, so that their ranks can be found without rounding.
const PERMILLES: [usize; 9] = [1, 70, 250, 500, 570, 900, 990, 999, 1000];

/// Each percentile as written, beside the value of its nearest rank. The values are spread over ten
/// seconds, and the row is the one that has them all.
fn percentiles(kind: &str, values: &[f64]) -> [(f64, f64); 9] {
    let aggregates =
        PERMILLES.map(|permille| format!("at{permille}=p{}:v", permille as f64 / 10.0));
    let event = |(n, v): (i64, &f64)| event_with(n * 7 % 10, &format!(r#""v":{v:e}"#));
    let options = format!("{kind} --agg count,{}", aggregates.join(","));
    let rows = window(&options, lines((0..).zip(values).map(event))).rows();
    let row = rows
        .iter()
        .find(|row| row["count"] == values.len())
        .unwrap();
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    PERMILLES.map(|permille| {
        let rank = (permille * values.len()).div_ceil(1000);
        (
            row[format!("at{permille}")].as_f64().unwrap(),
            sorted[rank - 1],
        )
    })
}

#[test]
fn percentiles_are_exact_up_to_1000_values() {
    let mut rng = Rng::with_seed(1);
    for count in [1, 2, 100, 999, 1000] {
        let values: Vec<f64> = (0..count).map(|_| f64::from(rng.i32(..)) / 8.0).collect();
        for kind in ["--size 10s", "--size 10s --slide 5s"] {
            for (found, exact) in percentiles(kind, &values) {
                assert_eq!(found, exact, "{count} values, {kind}");
            }
        }
    }
}

#[test]
fn percentiles_of_more_values_are_within_one_percent_in_any_order() {
    type Draw = fn(&mut Rng) -> f64;
    let draws: [(usize, Draw); _] = [
        (1001, |rng| rng.f64() * 1000.0),
        (3000, |rng| 10f64.powf(rng.f64() * 24.0 - 12.0)),
        (3000, |rng| -10f64.powf(rng.f64() * 600.0 - 300.0)),
        (3000, |rng| {
            f64::from(rng.i8(-1..=1)) * 10f64.powi(rng.i32(-30..30))
        }),
        (3000, |rng| if rng.u8(..100) == 0 { 1e9 } else { 0.0 }),
    ];
    for (seed, (count, draw)) in (0..).zip(draws) {
        let mut rng = Rng::with_seed(seed);
        let mut values: Vec<f64> = (0..count).map(|_| draw(&mut rng)).collect();
        let mut found = percentiles("--size 10s --slide 5s", &values).to_vec();
        found.extend(percentiles("--gap 1s", &values));
        values.sort_by(f64::total_cmp);
        found.extend(percentiles("--size 10s", &values));
        values.reverse();
        found.extend(percentiles("--size 10s", &values));
        for (found, exact) in found {
            assert!(
                (found - exact).abs() <= exact.abs() / 100.0,
                "seed {seed}: {found:e} for {exact:e}"
            );
        }
    }
}

#[test]
fn equal_values_are_one_key_written_one_way() {
    for spellings in [
        "200 2e2 200.0 20000E-2",
        "0 -0 0.0 -0.0 0e5",
        "0.5 5e-1 0.50",
        "100000000000000000000 1e20",
        r#""é" "\u00e9" "\u00E9" "e\u0301""#,
        r#""😀/\n" "\ud83d\ude00\/\u000a""#,
        "null _",
        r#"[1,"é"] [1.0,"e\u0301"]"#,
        r#"{"a":1,"b":2} {"b":2e0,"\u0061":1}"#,
    ] {
        let together = window("--size 1m --key v", values(spellings)).rows();
        assert_eq!(together.len(), 1, "{spellings}");
        let alone = |spelling| window("--size 1m --key v", values(spelling)).stdout;
        let written: Vec<String> = words(spellings).into_iter().map(alone).collect();
        assert!(written.iter().all(|row| *row == written[0]), "{written:?}");
    }
}

#[test]
fn keys_keep_their_type_and_are_ordered_by_it() {
    let keys = concat!(
        "null|false|true|-10|-1.5|2|10|9007199254740992|9007199254740993|",
        r#"""|" a"|"10"|"2"|"A"|"a"|"a "|"null"|"é"|[1]"#
    );
    let mut input: Vec<String> = keys
        .split('|')
        .map(|key| event_with(0, &format!(r#""k":{key}"#)))
        .collect();
    Rng::with_seed(1).shuffle(&mut input);
    let expected: Vec<String> = keys
        .split('|')
        .map(|key| format!(r#""k":{key},"count":1"#))
        .collect();
    assert_eq!(
        columns(&window("--size 1m --key k", lines(input))),
        expected
    );
}

#[test]
fn several_keys_are_compared_one_by_one() {
    let ordered = [
        r#""a":null,"b":"x""#,
        r#""a":1,"b":23"#,
        r#""a":12,"b":3"#,
        r#""a":"x","b":null"#,
        r#""a":"x","b":"yz""#,
        r#""a":"xy","b":"z""#,
    ];
    let input = lines(ordered.iter().rev().map(|keys| event_with(0, keys)));
    let expected = ordered.map(|keys| format!(r#"{keys},"count":1"#));
    assert_eq!(columns(&window("--size 1m --key a,b", input)), expected);
}

#[test]
fn a_field_is_a_member_of_that_name_or_else_a_path() {
    for [field, members, expected] in table(
        r#"
        a.b      | "a":{"b":1}                   | 1
        a.b      | "a":{"b":1},"a.b":2           | 2
        a.b      | "a.b":2,"a":{"b":1}           | 2
        a.b      | "a":{"b":1},"a":{"c":2}       | null
        a.b      | "a":7,"b":1                   | null
        a.b.c    | "a":{"b":{"c":1}}             | 1
        a.b.c    | "a":{"b.c":1}                 | 1
        b        | "a":{"b":1}                   | null
        coords.2 | "coords":[5,[6,6,6],7]        | 7
        coords.3 | "coords":[5,6,7]              | null
        coords.2 | "coords":{"2":7}              | 7
        a.1.b    | "a":[{"b":1},{"b":2}]         | 2
        größe    | "gr\u00f6\u00dfe":1           | 1
        ts       | "a":1                         | 1700000040
        "#,
    ) {
        let options = format!("--size 1m --key {field} --agg x=max:{field}");
        let outcome = window(&options, event_with(0, members));
        assert_eq!(
            columns(&outcome),
            [format!(r#""{field}":{expected},"x":{expected}"#)],
            "{members}"
        );
    }
}

#[test]
fn a_field_that_no_event_has_is_reported_with_the_nearest_one() {
    let input = lines([
        event(0),
        event_with(1, r#""status":200,"http":{"latency":5}"#),
    ]);
    for [options, missing, nearest] in table(
        "
        --key stauts           | stauts       | status
        --agg sum:Status       | Status       | status
        --agg p99:http.latncy  | http.latncy  | http.latency
        ",
    ) {
        window(&format!("--size 1m {options}"), &input)
            .says(missing)
            .says(nearest);
    }
    let present = window("--size 1m --key status", &input);
    assert!(!present.stderr.contains("status"), "{}", present.stderr);
}

#[test]
fn unknown_aggregates_and_clashing_columns_are_refused() {
    for [options, named] in table(
        "
        --agg frobnicate:v                   | frobnicate
        --agg sum                            | sum
        --agg sum:                           | sum
        --agg p101:v                         | p101
        --agg p-1:v                          | p-1
        --agg count,count                    | count
        --agg twice=min:v,twice=max:v        | twice
        --key count                          | count
        --key page,page                      | page
        --key sum_v --agg sum:v              | sum_v
        --agg window_end=max:v               | window_end
        --key revision --update-for 1s       | revision
        ",
    ) {
        let run = run(&format!("window --size 1m {options}"), events([0]));
        assert_eq!((run.code, &*run.stdout), (Some(2), ""), "{options}");
        run.says(named);
    }
}
