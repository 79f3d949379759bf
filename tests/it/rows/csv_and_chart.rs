//! `--format csv` and `--format chart`.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::helpers::binary::{Run, run};
use crate::helpers::scratch::Scratch;
use crate::helpers::terminal::{open_terminal, run_on_terminal, terminal_command};

/// Events at so many seconds after 2024-01-15T10:00:00Z, with a key `k` and a value `v`.
fn events<'a, V: Into<Value>>(all: impl IntoIterator<Item = (i64, &'a str, V)>) -> String {
    let line = |(second, key, value): (i64, &str, V)| {
        format!(
            "{}\n",
            json!({"ts": 1_705_312_800 + second, "k": key, "v": value.into()})
        )
    };
    all.into_iter().map(line).collect()
}

fn chart(options: &str, columns: u16, input: &str) -> String {
    let mut command = terminal_command(&format!("window --format chart {options}"));
    command.env("COLUMNS", columns.to_string());
    Run::of(command, input).exits(0).stdout
}

#[track_caller]
fn assert_shows(chart: &str, texts: &[&str]) {
    for text in texts {
        assert!(chart.contains(text), "no {text:?} in:\n{chart}");
    }
}

#[test]
fn csv_is_quoted_and_holds_no_formula() {
    let input = events([
        (0, "=1+1", json!(-5)),
        (0, "a,\"b\"\n", json!(null)),
        (0, "-7", json!("@x")),
    ]);
    let options = "window --size 1m --key k,@k --agg first:v,collect:v --format csv";
    let window = "2024-01-15T10:00:00Z,2024-01-15T10:01:00Z";
    assert_eq!(
        run(options, input).exits(0).stdout,
        format!(
            "window_start,window_end,k,'@k,first_v,collect_v\r\n\
             {window},-7,,'@x,\"[\"\"@x\"\"]\"\r\n\
             {window},'=1+1,,-5,[-5]\r\n\
             {window},\"a,\"\"b\"\"\n\",,,[]\r\n"
        )
    );
}

#[test]
fn csv_has_one_header_across_restarts_and_a_state_keeps_to_its_format() {
    let dir = Scratch::with("log", "");
    let options = "window --size 1m --max-delay 0s --state state -o rows log --format";
    let go = |format: &str| dir.run(&format!("{options} {format}"));
    go("csv").exits(0);
    assert_eq!(dir.read("rows"), "window_start,window_end,count\r\n");
    for second in [0, 60, 120] {
        dir.append("log", events([(second, "a", 1)]));
        go("csv").exits(0);
    }
    go("jsonl").exits(1).says("another --format");
    go("table").exits(1).says("another --format");
    go("chart").exits(2).says("a chart cannot be added to");
    go("csv --flush").exits(0);
    assert_eq!(
        dir.read("rows"),
        dir.run("window --size 1m --format csv log").stdout
    );
}

#[test]
fn merge_writes_what_one_run_would() {
    let input = events([(0, "a", 1), (70, "b", 2), (200, "a", 3)]);
    let partials = run(
        "window --size 1m --key k --agg count,max:v --partial",
        &input,
    )
    .stdout;
    for format in ["csv", "chart", "chart --by max_v"] {
        let whole = run(
            &format!("window --size 1m --key k --agg count,max:v --format {format}"),
            &input,
        );
        let merged = run(&format!("merge --format {format}"), &partials);
        assert_eq!(merged.exits(0).stdout, whole.exits(0).stdout);
    }
    let drawn = run("merge --format chart --by max_v", &partials).stdout;
    assert_shows(&drawn, &["max_v by k", "   3     3\n"]);
}

#[test]
fn bars_tell_zero_from_a_gap_and_hang_below_zero() {
    let input = events([(0, "", 2), (60, "", 0), (180, "", -1), (240, "", 1)]);
    assert_shows(
        &chart("--size 1m --agg max:v --tz Asia/Kolkata", 54, &input),
        &[
            "max_v, in 1m windows\n2024-01-15 15:30 to 2024-01-15 15:35, Asia/Kolkata\n",
            " 2 ┤██████████\n",
            " 1 ┤██████████                              ██████████\n",
            " 0 ┼──────────..........──────────────────────────────\n",
            "-1 ┤                              ██████████\n",
            "    15:30     15:31     15:32     15:33     15:34\n",
            "peak 2 at 2024-01-15 15:30, last 1\n",
        ],
    );
}

#[test]
fn a_revision_replaces_the_row_before_it() {
    let input = events([
        (0, "a", 90),
        (100, "a", 5),
        (20, "a", 0),
        (45, "a", 0),
        (900, "a", 1),
    ]);
    for windows in ["--size 1m", "--gap 30s"] {
        let options = format!("{windows} --agg avg:v");
        let revised = chart(
            &format!("{options} --max-delay 0s --update-for 5m"),
            80,
            &input,
        );
        assert_shows(&revised, &["peak 30 at"]);
        assert_eq!(revised, chart(&options, 80, &input));
    }
}

#[test]
fn a_long_stream_keeps_its_spike_and_its_outage() {
    let seconds = (0..20_000).filter(|second| !(5_000..10_000).contains(second));
    let input = events(seconds.map(|it| (it, "", if it == 17_001 { 9 } else { 1 })));
    let chart = chart("--size 1s --agg max:v", 80, &input);
    let outage = format!("█{}█", " ".repeat(18));
    assert_shows(
        &chart,
        &["peak 9 at 2024-01-15 14:43:21", "peak of up to", &outage],
    );
    let top = chart.lines().nth(2).unwrap();
    assert_eq!(top, format!("9 ┤{}█", " ".repeat(65)));
}

#[test]
fn of_very_many_keys_the_largest_are_shown_and_forgotten_rows_are_no_gap() {
    let keys: Vec<_> = (0..5000).map(|key| format!("k{key}")).collect();
    let all = keys
        .iter()
        .zip(0..)
        .map(|(key, value)| (0, key.as_str(), value));
    let input = events(all.chain([(60, "k0", 9000)]));
    let chart = chart("--size 1m --key k --agg max:v", 80, &input);
    let lines: Vec<_> = chart.lines().collect();
    assert!(lines[3].starts_with("k0    │???"), "{chart}");
    assert!(lines[4].starts_with("k4999 │███"), "{chart}");
    assert_shows(&chart, &["at least", "more series not shown"]);
}

#[test]
fn last_is_the_value_in_the_last_window_and_a_step_is_drawn_where_it_ends() {
    let input = events([(0, "gone", 1), (0, "stays", 1), (130, "stays", 1)]);
    let by_key = chart("--size 1m --key k", 30, &input);
    assert_shows(&by_key, &["     1     -\n", "     1     1\n"]);
    let steps = chart("--size 3m --step 1m", 9, &input);
    assert_shows(&steps, &["3 ┤    ██\n2 ┤██████\n"]);
}

#[test]
fn a_chart_takes_the_height_that_it_is_given() {
    for (height, key) in [(24, ""), (50, ""), (50, "--key k")] {
        let mut command = terminal_command(&format!("window --size 1m --format chart {key}"));
        command.env("LINES", height.to_string());
        let lines = Run::of(command, events([(0, "a", 1), (60, "b", 1)]))
            .stdout
            .lines()
            .count();
        assert!((height - 8..height).contains(&lines), "{lines} of {height}");
    }
}

#[test]
fn a_chart_says_when_there_is_nothing_to_draw() {
    assert_eq!(
        chart("--size 1m", 80, ""),
        "count, in 1m windows\nno rows\n"
    );
    let words = chart("--size 1m --agg first:k", 80, &events([(0, "a", 1)]));
    assert_shows(&words, &["no row has a number"]);
}

#[test]
fn a_chart_fits_any_terminal_and_keys_stay_text() {
    let long = "東京".repeat(50);
    let input = events([
        (0, "\x1b[2J", -1e308),
        (60, &long, 1e308),
        (120, &long, 1e-320),
    ]);
    for (columns, key) in [1, 9, 40, 160]
        .into_iter()
        .flat_map(|it| [(it, ""), (it, "--key k")])
    {
        let mut command = terminal_command(&format!(
            "window --size 1m --agg max:v {key} --format chart"
        ));
        command.env("NO_COLOR", "1");
        let shown = run_on_terminal(command, columns, &input).exits(0).stdout;
        // A slow start may have drawn a live chart first.
        let last = shown.rsplit("\x1b[J").next().unwrap();
        let width = |line: &str| line.chars().count() + line.matches(['東', '京']).count();
        assert_eq!(
            last.lines().map(width).max(),
            Some(columns.into()),
            "{last}"
        );
        assert!(!last.contains('\x1b'), "{last}");
    }
}

#[test]
fn a_live_chart_is_redrawn_without_rows_and_makes_way_for_a_warning() {
    let (mut screen, device) = open_terminal(80);
    let mut command = terminal_command("window --size 1h --max-delay 0s --format chart");
    command.stdout(device.try_clone().unwrap()).stderr(device);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut stdin = child.stdin.take().unwrap();
    let mut expect = |input: &str, text: &str| {
        stdin.write_all(input.as_bytes()).unwrap();
        let (mut shown, mut byte) = (Vec::new(), [0]);
        while !shown.ends_with(text.as_bytes()) {
            // Frames keep coming, so this ends the wait for one that is wrong.
            assert!(
                shown.len() < 20_000,
                "no {text:?} in {}",
                shown.escape_ascii()
            );
            screen.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
    };
    expect(
        &events([(5, "a", 1)]),
        "watermark 2024-01-15T10:00:05Z; 1 read",
    );
    expect("junk\n", "\x1b[3A\x1b[Jhighwater: stdin:2: rejected");
    expect(&events([(3600, "a", 1)]), "peak 1 at");
    // Each of the newest windows has a column, so the first ones have scrolled out.
    expect(
        &events([(3600, "a", 1), (360_000, "a", 1), (363_600, "a", 1)]),
        "peak 1 at 2024-01-19",
    );
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_table_shows_the_numbers_of_a_column_with_the_same_digits_also_after_a_restart() {
    let job =
        "window --size 1m --max-delay 0s --agg sum:v,avg:v --format table --state s -o out log";
    let dir = crate::helpers::scratch::Scratch::with("log", "ts,v\n");
    for (minute, values) in [&["0.25", "1", "0"][..], &["2"], &["10.5"], &["0"]]
        .iter()
        .enumerate()
    {
        for value in *values {
            dir.append("log", format!("2024-01-15 10:0{minute},{value}\n"));
        }
        dir.run(job).exits(0);
    }
    let table = dir.read("out");
    let rows = table.lines().filter(|it| it.starts_with("2024"));
    let cells: Vec<_> = rows.flat_map(|it| it.split_whitespace().skip(2)).collect();
    assert_eq!(
        cells,
        ["1.25", "0.416667", "2.00", "2.000000", "10.50", "10.500000"]
    );
}
