//! `--let` and `--column` in every command, with their mistakes and their limits.

use serde_json::{Value, json};

use crate::helpers::binary::{Run, command, run, run_in};
use crate::helpers::node_client::*;
use crate::helpers::scratch::Scratch;

const EVENT: &str = r#"{"ts":1705312800,"a":7,"b":2,"s":"Ab/12","took":"250ms"}"#;
const JOB: &str = "--size 1m --let 'odd=n % 2' --let 'n=n * 10' --key odd --agg count,sum:n,stddev:n \
    --column 'rate=sum_n / window_seconds' --column 'stddev_n=round(stddev_n, 3)'";

/// An event every ten seconds, with its number as `n`.
fn events(numbers: std::ops::Range<i64>) -> String {
    let line = |n| format!("{}\n", json!({"ts": 1_705_312_800 + 10 * n, "n": n}));
    numbers.map(line).collect()
}

/// For options that have both kinds of quotes.
fn window(args: &[&str], input: &str) -> Run {
    let args = [&["window", "--size", "1m"], args].concat();
    Run::of(command(&args), input)
}

fn compute(expression: &str) -> Run {
    window(&["--let", &format!("v={expression}"), "--key", "v"], EVENT)
}

fn column(run: &Run, name: &str) -> Value {
    run.json().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn operators_and_functions_keep_their_rules() {
    for (expression, value) in [
        ("a - b * 3 % 4", json!(5)),
        ("a % 0", json!(null)),
        ("1e308 * 10", json!(null)),
        (
            "170141183460469231731687303715884105727 + 1",
            json!(2f64.powi(127)),
        ),
        ("a > `b` and not s = /", json!(true)),
        ("took * 4 = 1s", json!(true)),
        ("round(1.005, 2)", json!(1.01)),
        ("round(-2.5)", json!(-3)),
        ("round(-15, -1)", json!(-20)),
        ("round(12345678901234567891, -1) % 1000", json!(890)),
        ("if(took > 1ms, a, b) > 5", json!(true)),
        ("floor(-0.5)", json!(-1)),
        ("if(absent, 1, coalesce(absent, null, b))", json!(2)),
        ("lower(absent)", json!(null)),
        ("replace(s, '([0-9])', '$1x$$')", json!("Ab/1x$2x$")),
        ("replace(s, '/', '$name')", json!("Ab$name12")),
        ("replace(a, '7', '8')", json!("8")),
        ("extract(s, '[0-9]+')", json!(12)),
        ("split(s, '/', 3)", json!(null)),
        (
            "epoch('2024-01-15T10:00:01Z') - epoch(ts) = 1s",
            json!(true),
        ),
        ("file()", json!("stdin")),
        ("line()", json!(EVENT)),
    ] {
        let run = compute(expression).exits(0);
        assert_eq!(column(&run, "v"), json!([value]), "{expression}");
    }
}

#[test]
fn a_value_that_is_no_number_is_refused_or_gives_null() {
    let input = format!("{EVENT}\n").repeat(3);
    window(&["--let", "v=s + 1", "--key", "v"], &input)
        .exits(1)
        .says("Ab/12");
    window(&["--let", "v=s + 1"], &input).exits(0);
    let run = window(&["--let", "v=s + 1", "--key", "v", "--lenient"], &input).exits(0);
    assert_eq!(column(&run, "v"), json!([null]));
}

#[test]
fn a_let_hides_a_field_only_from_what_follows() {
    let lets = "--let before=a --let 'a=a * 2' --let after=a";
    let args = format!("window --size 1m --where 'a = 14' {lets} --key before,a,after");
    let rows = run(&args, EVENT).exits(0).json();
    assert_has(&rows[0], &json!({"before": 7, "a": 14, "after": 14}));
    window(&["--let", "x=y + 1", "--let", "y=a", "--key", "x"], EVENT).says("those before it");
}

#[test]
fn columns_come_after_fill_and_before_having_and_top() {
    let input = events(0..1) + &events(12..14);
    let job =
        "window --size 1m --let k=1 --key k --fill --column 'spare=2 - count' --top 1 --by spare";
    let args = format!("{job} --having 'spare > 0 and window_seconds = 1m'");
    assert_eq!(column(&run(&args, input).exits(0), "spare"), json!([1, 2]));
}

#[test]
fn the_node_computes_fields_and_columns() {
    let mut node = Client::start("");
    let options = json!({"size": "1m", "let": ["k=lower(k)", "n=2"], "key": "k", "agg": "sum:n",
        "column": "rate=round(sum_n / window_seconds, 2)"});
    node.expect(&configure(options), json!({"type": "configure_ok"}));
    node.ask(&process_key("A", "10:00:00"));
    node.ask(&process_key("a", "10:00:01"));
    let row = json!({"window_start": at("10:00:00"), "window_end": at("10:01:00"), "k": "a",
        "sum_n": 4, "rate": 0.07});
    node.expect(&request("flush"), json!({"rows": [row]}));

    for (text, naming) in [("v=file()", "file"), ("v=line()", "line"), ("v=a +", "^")] {
        node.expect_error(&configure(json!({"size": "1m", "let": text})), 12, naming);
    }
}

#[test]
fn a_state_keeps_the_expressions() {
    let whole = run(&format!("window {JOB}"), events(0..20)).exits(0);
    assert_has(
        &whole.json()[0],
        &json!({"odd": 0, "sum_n": 60, "rate": 1.0}),
    );
    let dir = Scratch::with("log", events(0..9));
    let job = format!("window {JOB} --max-delay 0s --state state -o out log");
    dir.run(&job).exits(0);
    dir.append("log", events(9..20));
    for (old, new, option) in [("n % 2", "n % 3", "let"), (", 3)", ", 1)", "column")] {
        let refused = dir.run(&job.replace(old, new));
        assert_ne!(refused.says(option).code, Some(0));
    }
    dir.run(&format!("{job} --flush")).exits(0);
    assert_eq!(dir.read("out"), whole.stdout);
}

#[test]
fn partials_carry_the_expressions_to_merge() {
    let whole = run(&format!("window {JOB}"), events(0..20)).exits(0);
    let shard = |job: &str, part| run(&format!("window {job} --partial"), events(part)).stdout;
    let merged = run("merge", shard(JOB, 9..20) + &shard(JOB, 0..9)).exits(0);
    assert_eq!(merged.stdout, whole.stdout);
    let other = JOB.replace("n % 2", "n % 3");
    run("merge", shard(&other, 9..20) + &shard(JOB, 0..9)).exits(1);
}

#[test]
fn sort_and_advise_choose_by_a_let() {
    let options = "--let 'third=n % 3' --where 'third = 0'";
    let sorted = run(&format!("sort {options}"), events(2..5) + &events(0..2)).exits(0);
    assert_eq!(sorted.stdout, events(0..1) + &events(3..4));
    let advice = run(&format!("advise --json {options}"), events(0..9)).exits(0);
    assert_eq!(advice.json()[0]["events"], 3);
}

#[test]
fn each_event_knows_its_file_and_its_line() {
    let dir = Scratch::with("a.csv", "ts,n\r\n1705312800,1\r\n");
    dir.write("b.log", "2024-01-15 10:00:01 up\n");
    let args = "window --size 1m --let f=file() --let l=line() --key f,l ./a.csv b.log -";
    let run = run_in(&dir, args, EVENT).exits(0);
    assert_eq!(column(&run, "f"), json!(["./a.csv", "b.log", "stdin"]));
    let lines = json!(["1705312800,1", "2024-01-15 10:00:01 up", EVENT]);
    assert_eq!(column(&run, "l"), lines);
}

#[test]
fn a_dotted_name_looks_inside_a_string_in_every_format() {
    for (options, input) in [
        ("--input csv", "ts,j\n1705312800,\"{\"\"a\"\":[4,5]}\"\n"),
        ("--input logfmt", r#"ts=1705312800 j="{\"a\":[4,5]}""#),
        (
            "--pattern (?<j>[{].*)",
            r#"2024-01-15 10:00:00 x {"a":[4,5]}"#,
        ),
        ("--let j=raw", r#"{"ts":1705312800,"raw":"{\"a\":[4,5]}"}"#),
    ] {
        let run = run(&format!("window --size 1m --key j.a.1 {options}"), input).exits(0);
        assert_eq!(column(&run, "j.a.1"), json!([5]), "{options}");
    }
}

#[test]
fn a_comma_inside_a_call_does_not_split_aggregates() {
    let list = "n=count if coalesce(absent, a) > 1,sum:a(b,count";
    let rows = window(&["--agg", list], EVENT).exits(0).json();
    assert_has(&rows[0], &json!({"n": 1, "sum_a(b": null, "count": 1}));
}

#[test]
fn a_mistake_is_marked_before_anything_is_read() {
    // The mark belongs under the first character of `rest`.
    for (option, text, rest, words) in [
        ("--let", "v=1 + flor(a)", "flor(a)", "`floor`"),
        ("--let", "v=(a + 1", "", ")"),
        (
            "--let",
            "v=replace(s, '(', '')",
            "'(', '')",
            "regular expression",
        ),
        ("--column", "v=1 + cuont", "cuont", "`count`"),
        ("--column", "v=count/60", "count/60", "space"),
        ("--column", "v=line()", "line()", "line"),
        ("--where", "a > 'b'", "'b'", "a number"),
        ("--let", "x=a,y=b", ",y=b", "again"),
    ] {
        let run = window(&[option, text, "no-such-file"], "").exits(2);
        let run = run.says(option).says(words);
        let lines: Vec<_> = run.stderr.lines().collect();
        let place = lines[2].find('^').unwrap();
        assert_eq!(&lines[1][place..], rest, "{}", run.stderr);
    }
}

#[test]
fn definitions_that_cannot_work_are_refused() {
    for (args, words) in [
        (["--let", "a + 1"], "NAME="),
        (["--let", "v=floor(a, b)"], "floor"),
        (["--let", "v=extract(s, b)"], "quotes"),
        (["--column", "s=1"], "`s`"),
        (["--column", "window_end=1"], "`window_end`"),
        (["--where", "'a' = 1"], "backticks"),
    ] {
        let args = [&args[..], &["--key", "s", "no-such-file"]].concat();
        window(&args, "").exits(2).says(words);
    }
}

#[test]
fn nesting_is_limited_and_chains_are_not() {
    for opening in ["(", "abs("] {
        let nested = |depth| format!("{}a{}", opening.repeat(depth), ")".repeat(depth));
        assert_eq!(column(&compute(&nested(32)).exits(0), "v"), json!([7]));
        for depth in [33, 20_000] {
            compute(&nested(depth)).exits(2).says("limit of 32 levels");
        }
    }
    for (link, value) in [
        (" + 1", json!(20_007)),
        (" * 1", json!(7)),
        (" or b", json!(true)),
    ] {
        let run = compute(&format!("a{}", link.repeat(20_000))).exits(0);
        assert_eq!(column(&run, "v"), json!([value]));
    }
}

#[test]
fn text_cannot_grow_past_the_longest_line() {
    let doubling = ["--let", "s=concat(s, s)"].repeat(60);
    let squaring = ["--let", "s=replace(s, '(.*)', '$1$1$1$1$1$1$1$1')"].repeat(20);
    let spreading = ["--let", "s=replace(s, '', '0123456789')"].repeat(20);
    for lets in [doubling, squaring, spreading] {
        let args = [&lets[..], &["--max-line", "1000", "--key", "s"]].concat();
        assert_eq!(window(&args, EVENT).exits(1).says("--max-line").stdout, "");
    }
}
