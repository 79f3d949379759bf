//! Tables and logs as people have them.

use serde_json::{Value, json};

use crate::helpers::binary::{Run, json_lines, run, run_in};
use crate::helpers::node_client::assert_has;
use crate::helpers::scratch::Scratch;

const SUM: &str = "window --size 1d --agg sum:v";

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn the_header_is_found_below_any_titles() {
    for titles in [
        "",
        "Report\n\n",
        "Made by Smith, Jones, and Sons, Vienna\n",
        "Meter,7\nFrom,2024-01-01\nTo,2024-02-01\n",
        "Meter,A,,\nFrom,2024-01-01,,\n,,,\n",
    ] {
        for table in [
            "Time,v\n2024-01-15 10:00,1\n2024-01-15 11:00,2\n",
            "time,7,v\n2024-01-15 10:00,0,1\n\n,,\ntime,7,v\n2024-01-15 11:00,0,2\n",
            "Date,Time,v\n15.01.2024,10:00,1\n15.01.2024,11:00,2",
            "\"time\",\"v\"\n\"2024-01-15 10:00\",\"3\"\n",
            "time,at,v\n2024-01-15 10:00:00,221 Baker St,3\n",
            "v,ts\n1,1705312800\n2,1705312801\n",
        ] {
            let run = run(&format!("{SUM} --strict"), format!("{titles}{table}")).exits(0);
            assert_eq!(column(&run.json(), "sum_v"), json!([3]), "{titles}{table}");
        }
    }
}

#[test]
fn a_damaged_first_row_is_rejected_and_not_taken_for_the_header() {
    for row in ["soon,5", "soon,5,6", "a remark", ",kWh", "UTC,kWh"] {
        let run = run(SUM, format!("time,v\n{row}\n2024-01-15 10:00,1\n")).exits(0);
        assert_eq!(run.says(":2: rejected").json()[0]["sum_v"], 1, "{row}");
    }
}

#[test]
fn a_text_log_below_a_banner_is_no_table() {
    for banner in ["Starting", "Starting, please wait"] {
        for rest in [",123 INFO up", " | INFO | up", " up, at last"] {
            let log = format!("{banner}\n2024-01-15 10:00:00{rest}\n");
            let run = run("window --size 1d --key message", &log).exits(0);
            let message = rest.trim_start_matches(",123").trim();
            assert_eq!(run.json()[0]["message"], message, "{log}");
        }
    }
}

#[test]
fn what_cannot_be_read_names_the_option_that_helps() {
    let table = "Title\nn,Read at,v\n1,05/14/21 07:19,1\n2,05/14/21 07:20,2\n";
    let utf16: Vec<u8> = table.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (input, advice) in [
        (table.as_bytes(), "--time-format"),
        (b"t,v\n1705312800,1\n", "--time t"),
        (b"Jan 15 10:00:00 host up\n", "--year"),
        (b"2024-01-15 10:00:00x up\n", "--time-format"),
        (b"03/04/2024 10:00:00 up\n", "--time-format"),
        (b"2024-01-15 10:00:00 CET up\n", "--input-tz"),
        (&utf16, "--encoding"),
    ] {
        let Run { stderr, .. } = run(SUM, input).exits(1);
        let last = stderr.lines().last().unwrap();
        assert!(
            last.contains(advice) && stderr.lines().count() == 1,
            "{stderr}"
        );
    }
    run(SUM, "INFO 2024-01-15 10:00:00 up\n".repeat(2)).says("--pattern");
    let headless = "2024-01-15 10:00,1\n2024-01-15 11:00,2\n";
    run("window --size 1d --input csv", headless)
        .exits(1)
        .says("--header");
}

#[test]
fn a_text_log_may_name_its_zone() {
    let log = "2024-01-15 10:00:00 CET up\n2024-01-15 09:00:00 UTC up\n2024-01-15 10:00:00 GET /\n";
    let rows = run("window --size 1m --tz Europe/Vienna --key message", log).json();
    assert_eq!(column(&rows, "message"), json!(["GET /", "up"]));
    assert_eq!(column(&rows, "count"), json!([1, 2]));
}

#[test]
fn a_path_looks_inside_a_string_that_holds_an_object() {
    let logs = [
        json!("{\"level\":\"warn\",\"took\":{\"ms\":2}}\n"),
        json!({"level": "warn", "took": {"ms": 3}}),
        json!(json!({"level": "warn", "took": "{\"ms\":4}"}).to_string()),
        json!("plain text"),
        json!("{\"level\":\"cut"),
    ];
    let lines = logs.map(|log| format!("{}\n", json!({"ts": 1_705_312_800, "log": log})));
    let job = "window --size 1d --key log.level --agg count,sum:log.took.ms";
    let rows = run(job, lines.concat()).exits(0).json();
    let of = |level: Value| rows.iter().find(|row| row["log.level"] == level).unwrap();
    assert_eq!(of(json!("warn"))["sum_log.took.ms"], 9, "{rows:?}");
    assert_eq!(of(Value::Null)["count"], 2);
}

#[test]
fn a_path_tries_a_string_when_an_object_of_the_same_name_lacks_the_member() {
    let line = json!({"ts": 1_705_312_800, "a.b": {}, "a": {"b": "{\"c\":1}"}});
    let rows = run("window --size 1d --key a.b.c", line.to_string()).json();
    assert_eq!(rows[0]["a.b.c"], 1);
}

#[test]
fn fields_inside_and_outside_a_string_are_read_together() {
    let inner = json!({"level": "inner", "n": 1}).to_string();
    let line = json!({"ts": 1_705_312_800, "log": inner, "log.level": "outer", "v": 2});
    let job = "window --size 1d --key log.level --agg sum:log.n,sum:v,sum:log.absent";
    // So many lines are read by their layout.
    let done = run(job, format!("{line}\n").repeat(3_000)).exits(0);
    let row = &done.json()[0];
    assert_eq!(
        json!([
            row["log.level"],
            row["sum_log.n"],
            row["sum_v"],
            row["sum_log.absent"]
        ]),
        json!(["outer", 3_000, 6_000, null])
    );
    assert!(!done.stderr.contains("`log.n`"), "{}", done.stderr);
    done.says("`log.absent`");
}

#[test]
fn a_pipe_goes_on_below_the_header_of_the_last_run_or_brings_its_own() {
    let dir = Scratch::new();
    let job = format!("{SUM} --max-delay 0s --state state");
    for piece in [
        "time,v\n2024-01-15 10:00,1\n",
        "2024-01-15 11:00,2\nsome,words\n2024-01-15 12:00,4\n",
        "v;time\n8;2024-01-15 13:00\n",
    ] {
        run_in(&dir, &job, piece).exits(0);
    }
    assert_eq!(dir.run(&format!("{job} --flush")).json()[0]["sum_v"], 15);
}

const DAYS: &str = "window --size 1d --max-delay 0s --year 2023";

fn days(rows: &str) -> Vec<String> {
    let day = |row: &Value| row["window_start"].as_str().unwrap()[..10].to_owned();
    json_lines(rows).iter().map(day).collect()
}

#[test]
fn the_year_is_that_of_the_earliest_input() {
    let dir = Scratch::with("b", "Dec 30 10:00:00 a\nDec 31 23:59:58 b\n");
    dir.write("a", "Jan  1 00:00:01 c\n");
    dir.write("c", dir.read("a"));
    dir.write("0", "");
    for (files, expected) in [
        ("b c", ["2023-12-30", "2023-12-31", "2024-01-01"]),
        ("c b 0", ["2023-12-30", "2023-12-31", "2024-01-01"]),
        ("a b", ["2023-12-30", "2023-12-31", "2024-01-01"]),
    ] {
        let run = dir.run(&format!("{DAYS} {files}")).exits(0);
        assert_eq!(days(&run.stdout), expected, "{files}");
    }
}

#[test]
fn the_year_goes_on_across_a_restart() {
    let (old, new) = ("Dec 31 23:59:58 a\n", "Jan  1 00:00:01 b\n");
    let grown = format!("{old}{new}");
    // The log has grown, has been rotated, or has been replaced.
    for (log, rotated) in [(&grown[..], ""), (new, old), (new, "")] {
        let dir = Scratch::with("log", old);
        dir.write("log.1", "");
        let job = format!("{DAYS} --state state -o out log log.1");
        dir.run(&job).exits(0);
        dir.write("log", log);
        dir.write("log.1", rotated);
        dir.run(&format!("{job} --flush")).exits(0);
        let expected = ["2023-12-31", "2024-01-01"];
        assert_eq!(days(&dir.read("out")), expected, "{log:?}, {rotated:?}");
    }
}

#[test]
fn formats_are_read_as_their_own_sources_have_them() {
    let hour = |time: &str| json!({"window_start": format!("2024-01-{time}:00:00Z")});
    for (options, input, expected) in [
        (
            "",
            "#Date: 15-Jan-2024 22:10:00\n#Fields: time uri\n22:05:00 /\n00:30:00 /\n#Date: 2024-01-20\n05:00:00 /",
            vec![hour("15T22"), hour("16T00"), hour("20T05")],
        ),
        (
            "--key id",
            "#Fields: date-time,id,subject\n2024-01-15T10:00:00.000Z,7,\"a, b\"",
            vec![json!({"id": 7})],
        ),
        (
            "--key n",
            "#Fields: date time a b n\n2024-01-15 10:00:00 \"x y\" 1\n2024-01-15 10:00:00 \"x y\" z 2",
            vec![json!({"n": 1}), json!({"n": 2})],
        ),
        (
            "--key n",
            "ts\ta\tb\tn\n2024-01-15 10:00\t\"x\ty\"\t1\n2024-01-15 10:00\t\"x\" z\ty\t2",
            vec![json!({"n": 1}), json!({"n": 2})],
        ),
        (
            "--key q",
            "ts\tq\n2024-01-15 10:00\t\"a\n2024-01-15 10:00\tb\"\n2024-01-15 10:00\t\"c\nd\"",
            ["\"a", "b\"", "c\nd"].map(|q| json!({"q": q})).into(),
        ),
        (
            "--key attrs.tag",
            r#"{"log":"hi\n","stream":"stdout","attrs":{"tag":"web"},"time":"2024-01-15T10:00:00Z"}"#,
            vec![json!({"attrs.tag": "web"})],
        ),
        (
            "--time-format '%F %r'",
            "2024-01-15 03:04:05 PM up",
            vec![hour("15T15")],
        ),
        (
            "--time-format %c",
            "Mon Jan 15 10:00:00 2024 up",
            vec![hour("15T10")],
        ),
        ("", r#"{"ts":"2024-01-15+01:00"}"#, vec![hour("14T23")]),
        (
            "--year 2024",
            "Jan 15 10:00:00 pm sshd[1]: up\nJan 15 3:00:00 pm up",
            vec![hour("15T10"), hour("15T15")],
        ),
    ] {
        let rows = run(&format!("window --size 1h {options}"), input)
            .exits(0)
            .json();
        assert_eq!(rows.len(), expected.len(), "{input}");
        rows.iter()
            .zip(&expected)
            .for_each(|(row, expected)| assert_has(row, expected));
    }
}
