//! Each limit, at its value and one past it.

use crate::helpers::binary::run;
use crate::helpers::pipe_tools::{event, event_with, events, lines, window};
use crate::helpers::scratch::Scratch;

fn event_of_length(bytes: usize) -> String {
    let padded = |length| event_with(0, &format!(r#""pad":"{}""#, "x".repeat(length)));
    padded(bytes - padded(0).len())
}

#[test]
fn max_line_bounds_the_bytes_of_an_event_without_its_line_end() {
    for end in ["\n", "\r\n", ""] {
        for (bytes, fates) in [(100, [2, 0, 0]), (101, [1, 0, 1])] {
            let input = events([0]) + &event_of_length(bytes) + end;
            assert_eq!(
                window("--size 1m --max-line 100", input).fates(),
                fates,
                "{bytes} {end:?}"
            );
        }
    }
}

#[test]
fn reading_goes_on_after_an_event_that_is_too_long() {
    for long in [101, 2_000_000].map(event_of_length) {
        let outcome = window(
            "--size 1m --max-line 100",
            lines([&event(0), &long, &event(1)]),
        );
        assert_eq!(
            outcome.says("stdin:2").says("--max-line").fates(),
            [2, 0, 1]
        );
    }
}

#[test]
fn a_spread_event_that_is_too_long_is_one_rejection_indented_or_not() {
    for indent in ["  ", ""] {
        let list = format!("{indent}1,\n").repeat(100);
        let long = event_with(0, &format!("\n{indent}\"list\":[\n{list}{indent}0]\n"));
        let outcome = window(
            "--size 1m --max-line 100",
            lines([event(0), long, event(1)]),
        );
        assert_eq!(outcome.says("--max-line").fates(), [2, 0, 1], "{indent:?}");
    }
}

#[test]
fn an_event_may_have_16_mib_by_default() {
    let input = lines([16 << 20, (16 << 20) + 1, 100].map(event_of_length));
    let outcome = window("--size 1m", input);
    assert_eq!(
        outcome.says("stdin:2").says("--max-line").fates(),
        [2, 0, 1]
    );
}

#[test]
fn json_may_nest_256_levels() {
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        let nested = |levels: usize| {
            let (open, close) = (open.repeat(levels - 1), close.repeat(levels - 1));
            event_with(0, &format!(r#""v":{open}1{close}"#))
        };
        let input = lines([256, 257, 100_000, 2].map(nested));
        for options in ["", "--key v --agg collect:v,distinct:v"] {
            let outcome = window(&format!("--size 1m {options}"), &input);
            assert_eq!(
                outcome.says("stdin:2").says("256").fates(),
                [2, 0, 2],
                "{options}"
            );
        }
    }
}

#[test]
fn max_open_bounds_what_is_held() {
    let keyed = |step: i64| lines((0..6).map(|k| event_with(k * step, &format!(r#""k":{k}"#))));
    let apart = events((0..6).map(|n| n * 10));
    for (job, input) in [
        ("window --size 10s", apart.repeat(2)),
        ("window --size 10s --key k", keyed(0).repeat(2)),
        ("window --size 1m --slide 10s", apart.clone()),
        ("window --gap 5s", apart.repeat(2)),
        (
            "window --size 10s --max-delay 0s --update-for 1h",
            apart.clone(),
        ),
        (
            "window --size 10s --max-delay 0s --key k --per-key",
            keyed(100),
        ),
        ("sort", apart.clone()),
    ] {
        let at_limit = Scratch::new().account(&format!("{job} --max-open 6"), &input);
        assert_eq!(
            at_limit.stat("accepted"),
            input.lines().count() as u64,
            "{job}"
        );
        let past = run(&format!("{job} --max-open 5"), &input);
        assert_eq!(past.code, Some(1), "{job}");
        past.says("--max-open");
    }
}

#[test]
fn what_has_been_written_does_not_count_against_max_open() {
    for job in [
        "window --size 1s",
        "window --size 2s --slide 1s",
        "window --gap 500ms",
        "sort",
    ] {
        let outcome = Scratch::new().account(
            &format!("{job} --max-delay 0s --max-open 3"),
            events(0..500),
        );
        assert_eq!(outcome.fates(), [500, 0, 0], "{job}");
    }
}

#[test]
fn an_event_may_be_in_100_000_windows() {
    let outcome = window("--size 100000s --slide 1s", events([0]));
    assert_eq!(outcome.stdout.lines().count(), 100_000);
    run("window --size 100001s --slide 1s", events([0]))
        .exits(2)
        .says("--slide");
}

#[test]
#[ignore = "slow"]
fn slow_a_table_may_have_100_000_columns() {
    for (columns, fates) in [(100_000, [2, 0, 0]), (100_001, [1, 0, 1])] {
        let [names, cells] = [",a", ",1"].map(|cell| cell.repeat(columns - 1));
        let table = format!("ts{names}\n1700000000,1\n1700000001{cells}\n");
        let outcome = window("--size 1m --input csv --separator ,", table);
        assert_eq!(outcome.fates(), fates);
        assert_eq!(outcome.stderr.contains("limit of 100,000"), fates[2] == 1);
    }
}

#[test]
#[ignore = "slow"]
fn slow_patterns_are_limited_in_size_and_in_number() {
    let job = |count: usize, repeats| {
        let test = |n| format!("--where a~'{n}.{{{repeats}}}' ");
        run(
            &format!("window {}", String::from_iter((0..count).map(test))),
            "",
        )
    };
    job(1, 4_000).exits(0);
    job(100, 1).exits(0);
    job(101, 1)
        .exits(2)
        .says("more patterns than the limit of 100");
    job(1, 40_000).exits(2).says("limit of 10 MiB");
}

#[test]
fn long_lines_are_read_alike_whatever_blocks_they_fall_into() {
    let input = lines((0..60).map(|n| event_of_length(40_000 + 997 * n)));
    let scratch = Scratch::with("log", &input);
    for threads in [1, 3] {
        let sorted = scratch.run(&format!("sort --threads {threads} log"));
        assert!(sorted.exits(0).stdout == input);
    }
}
