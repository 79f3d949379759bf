//! Times that are put together with `--let` or found under an unusual name, and pairs in text.

use serde_json::json;

use crate::helpers::binary::run;
use crate::helpers::pipe_tools::{lines, table, window};
use crate::helpers::scratch::Scratch;

const JOB: &str = r#"--size 1h --let 't=concat(day, " ", hour, ":00")' --time t --agg sum:v"#;

fn sums(rows: &[serde_json::Value]) -> Vec<(&str, i64)> {
    rows.iter()
        .map(|it| {
            (
                &it["window_start"].as_str().unwrap()[11..16],
                it["sum_v"].as_i64().unwrap(),
            )
        })
        .collect()
}

#[test]
fn a_time_is_put_together_in_any_format_and_on_any_thread() {
    for (header, line) in [
        ("", r#"{"day":"2024-05-06","hour":H,"v":1}"#),
        ("Report\n\nDay;Hour;V\n", "06.05.2024;H;1"),
        ("", "day=2024-05-06 hour=H v=1"),
        ("", "worker: done v=1, day=2024-05-06 hour=H"),
    ] {
        let events = lines((0..20_000).map(|n| line.replace('H', &(9 + n / 15_000).to_string())));
        let dir = Scratch::with("log", format!("{header}{events}"));
        let run = dir.run(&format!("window {JOB} --threads 3 log")).exits(0);
        assert_eq!(
            sums(&run.json()),
            [("09:00", 15_000), ("10:00", 5_000)],
            "{line}"
        );
    }
}

#[test]
fn a_short_table_with_a_computed_time_goes_on_from_a_state_also_without_its_header() {
    let dir = Scratch::with("log", "day,hour,v\n2024-05-06,9,1\n2024-05-06,10,2\n");
    let job = format!("window {JOB} --max-delay 0s --state s log");
    assert_eq!(sums(&dir.run(&job).exits(0).json()), [("09:00", 1)]);
    std::fs::rename(dir.path("log"), dir.path("log.1")).unwrap();
    dir.write("log", "2024-05-06,10,4\n2024-05-06,11,8\n");
    assert_eq!(sums(&dir.run(&job).exits(0).json()), [("10:00", 6)]);
}

#[test]
fn a_time_that_lacks_a_part_is_never_guessed() {
    let job = r#"--size 1d --let 't=concat("2024-05-06 ", extract(line(), "^[0-9:]+"))' --time t"#;
    assert_eq!(
        window(job, "10:07:11 start\n  at main\n10:07:12 end\n").fates(),
        [2, 0, 1]
    );
    run(
        &format!("window {JOB}"),
        "day,hour,v\n2024-05-06,9,1\n2024-05-06,,1\n",
    )
    .exits(1)
    .says("stdin:3");
    run(&format!("window {JOB} --multiline"), "")
        .exits(2)
        .says("--pattern");
}

#[test]
fn json_falls_back_on_the_first_field_that_spells_a_time() {
    let line = r#"{"id":1700000000,"created":"2024-05-06T10:00:00Z","due":"2025-01-01"}"#;
    let outcome = window("--size 1h", lines([line]));
    assert_eq!(
        outcome.says("`created`").rows()[0]["window_start"],
        "2024-05-06T10:00:00Z"
    );
}

#[test]
fn pairs_in_text_replace_neither_the_time_nor_the_message_nor_a_group() {
    let line = r#"2024-05-06 10:00:00 WARN level=x timestamp=2020-01-01 message=y n=5, user="a b" it"s "open n2=1"#;
    let job =
        "--size 1h --pattern (?<level>WARN) --key level,user,n,n2 --agg 'count if message ~ WARN'";
    let expected = json!({
        "window_start": "2024-05-06T10:00:00Z", "window_end": "2024-05-06T11:00:00Z",
        "level": "WARN", "user": "a b", "n": 5, "n2": 1, "count": 1,
    });
    assert_eq!(window(job, lines([line])).rows(), [expected]);
}

#[test]
fn powers_and_logarithms_are_exact_where_they_can_be_and_times_are_spelled_in_the_zone() {
    for (expression, expected) in [
        ("log(1000, 10)", json!(3)),
        ("log(0.001, 10)", json!(-3)),
        ("floor(log(999999999999999, 10))", json!(14)),
        ("log(0, 10)", json!(null)),
        ("log(5, 1)", json!(null)),
        ("pow(1.1, 2)", json!(1.21)),
        ("pow(2, -2)", json!(0.25)),
        ("pow(9, 0.5)", json!(3)),
        ("pow(10, 400)", json!(null)),
        (r#"strftime(ts, "%a %H:%M %:z")"#, json!("Tue 07:30 +09:00")),
        (r#"strftime(ts, "%-H")"#, json!(7)),
    ] {
        let rows = window(
            &format!("--tz Asia/Tokyo --let 'x={expression}' --key x"),
            r#"{"ts":"2024-05-06T22:30:00Z"}"#,
        )
        .rows();
        assert_eq!(rows[0]["x"], expected, "{expression}");
    }
    run(r#"window --let 'x=strftime(ts, "%Q")'"#, "")
        .exits(2)
        .says("a pattern like");
}

#[test]
fn a_pair_is_found_in_the_punctuation_of_a_sentence() {
    let messages = [
        "done (user=bob status=500)",
        "Order{user=bob, status=500}",
        "user=bob; status=500; next",
        "[user='bob',status=500] /a?user=eve&status=1",
        "\x1b[1muser\x1b[0m=\x1b[32mbob\x1b[0m status=500, caused by status=200",
        r#"path="C:\users\x" user="bob" status=500"#,
    ];
    let log = lines(messages.map(|it| format!("2024-05-06 10:00:00 {it}")));
    assert_eq!(
        window("--key user,status", log).rows(),
        [json!({"user": "bob", "status": 500, "count": 6})]
    );
}

#[test]
fn a_time_from_the_name_of_a_table_makes_no_event_of_a_header_or_a_blank_line() {
    let dir = Scratch::with("2024-11-5.csv", "host,v\na,1\n\n".repeat(20_000));
    let job = r#"window --size 1d --let 't=extract(file(), "[0-9-]+")' --time t --key host 2024-11-5.csv"#;
    let rows = dir.run(job).exits(0).json();
    assert_eq!((rows.len(), &rows[0]["count"]), (1, &json!(20_000)));
}

#[test]
fn a_time_that_cannot_be_computed_does_not_matter_in_an_event_that_is_left_out() {
    let log = "k,s\na,2024-05-06\nb,2024-13-45\n";
    let job = "window --size 1d --let t=epoch(s) --time t";
    run(job, log).exits(1).says("stdin:3");
    assert_eq!(
        run(&format!("{job} --where k=a"), log)
            .exits(0)
            .json()
            .len(),
        1
    );
    run("window --size 1h", "time\n2024-01-15 +05:30\n")
        .exits(1)
        .says("--time-format");
}

#[test]
fn an_expression_reads_the_time_field_as_the_event_does_or_is_refused() {
    for [options, log, pattern, expected] in table(
        "--time-format %m.%d.%Y | time/03.04.2024       | %F  | 2024-03-04
         --year 2024            | Jan 15 10:00:01 up    | %R  | 10:00
         --year 2024            | Jan 15 10:00:01 up    | %a  | needs the year
         --tz Europe/Vienna     | time/2023-10-29 02:30 | %R  | 02:30
         --tz Europe/Vienna     | time/2023-10-29 02:30 | %s  | show it twice",
    ) {
        let job = format!(r#"window {options} --let 'x=strftime(time, "{pattern}")' --key x"#);
        let run = run(&job, log.replace('/', "\n") + "\n");
        match expected.contains(' ') {
            true => drop(run.exits(1).says(expected)),
            false => assert_eq!(run.exits(0).json()[0]["x"], expected),
        }
    }
}

#[test]
fn totals_of_json_take_no_field_for_a_time_that_would_lose_records() {
    assert_eq!(
        window("--agg avg:time", "{\"time\":0.35}\n").rows(),
        [json!({"avg_time": 0.35})]
    );
    let log = "{\"born\":\"2001-01-01\",\"v\":1}\n{\"born\":\"1999-01-01\",\"v\":2}\n{\"v\":3}\n";
    assert_eq!(
        window("--agg count,last:v", log).rows(),
        [json!({"count": 3, "last_v": 3})]
    );
}
