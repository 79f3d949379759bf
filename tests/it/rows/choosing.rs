//! The options that choose events and rows: their mistakes, their limits and their quoting.

use serde_json::{Value, json};

use crate::helpers::binary::{Live, Run, json_lines, run, run_in};
use crate::helpers::node_client::*;
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::to_lines;

/// Events at so many seconds after 10:00, each with its key `k` and the seconds again as `n`.
fn events(all: &[(i64, &str)]) -> String {
    let line =
        |(n, k): &(i64, &str)| format!("{}\n", json!({"ts": 1_705_312_800 + n, "k": k, "n": n}));
    all.iter().map(line).collect()
}

fn column(run: &Run, name: &str) -> Value {
    run.json().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn a_broken_condition_is_marked_before_anything_is_read() {
    let mark = "\n  count >> 1\n         ^";
    for args in [
        "window --size 1m --where 'count >> 1'",
        "window --size 1m --having 'count >> 1'",
        "window --size 1m --agg 'share if count >> 1'",
        "sort --where 'count >> 1'",
        "advise --size 1m --where 'count >> 1'",
    ] {
        run(&format!("{args} no-such-file"), "").exits(2).says(mark);
    }
    let broken = configure(json!({"size": "1m", "where": "count >> 1"}));
    Client::start("").expect_error(&broken, 12, mark);
}

#[test]
fn mistakes_name_their_cure() {
    let deep = format!("--where {}a", "(".repeat(50_000));
    for (args, words) in [
        (deep.as_str(), "limit of 32 levels"),
        (r"--where a~\w{999}{999}", "limit of 10 MiB"),
        ("--where ts>2024-01-15", "--since"),
        ("--filter a=1", "--where"),
        ("--limit 5", "--top"),
        ("--having cuont>1", "no column `cuont`"),
        ("--top 1 --by cuont", "no column `cuont`"),
        ("--top 0", "--top"),
        ("--by count", "--by needs --top"),
        ("--since noon", "--since"),
        ("--since 2024-01-02 --until 2024-01-01", "before --until"),
        ("--agg share", "share if"),
        ("--agg duration:n", "no field"),
        ("--agg 'sum if n=1'", "name a field"),
    ] {
        run(&format!("window --size 1m {args}"), "")
            .exits(2)
            .says(words);
    }
}

#[test]
fn options_that_do_not_go_together_are_both_named() {
    for (these, those) in [
        ("fill fill-for having top increase", "update-for partial"),
        ("dedup by", "partial"),
        ("fill fill-for top", "gap per-key"),
        ("increase", "gap slide"),
    ] {
        let typed = |name| match name {
            "increase" => "--agg increase:n".into(),
            "having" | "dedup" | "by" => format!("--{name} count"),
            "top" => "--top 1".into(),
            "fill" | "partial" | "per-key" => format!("--{name}"),
            _ => format!("--{name} 10s"),
        };
        for (this, that) in these
            .split(' ')
            .flat_map(|a| those.split(' ').map(move |b| (a, b)))
        {
            let size = if that == "gap" { "" } else { "--size 1m" };
            let args = format!("window --key k {size} {} {}", typed(this), typed(that));
            run(&args, "")
                .exits(2)
                .says(&format!("{this} does not go with --{that}"));
        }
    }
}

#[test]
fn a_field_that_no_event_has_gets_the_nearest_name() {
    for args in [
        "window --size 1m --where staus=1",
        "window --size 1m --agg 'count if staus = 1'",
        "window --size 1m --dedup staus",
        "window --size 1m --partial --where staus=1",
        "sort --where staus=1",
        "advise --size 1m --where staus=1",
    ] {
        let run = run(args, r#"{"ts":1705312800,"status":1}"#);
        run.says("`staus`; the nearest is `status`");
    }
}

#[test]
fn a_duration_against_a_bare_number_is_refused() {
    let input = "{\"ts\":1705312800,\"n\":5,\"took\":\"5s\"}\n".repeat(3);
    for option in [
        "--where n>1s",
        "--where n=5s",
        "--where took>1",
        "--where took=5",
        "--having count>1s",
        "--agg max:n --having max_n>1s",
    ] {
        let run = run(&format!("window --size 1m {option}"), &input).exits(1);
        assert_eq!(run.stdout, "");
        assert_eq!(run.stderr.matches("plain number").count(), 1, "{option}");
    }
    let args = "window --gap 1m --agg duration --having 'duration = 30s and duration > 29'";
    let run = run(args, events(&[(0, "a"), (30, "a"), (200, "a")]));
    assert_eq!(run.json().len(), 1);
}

#[test]
fn sort_and_advise_choose_events_too() {
    let input = events(&[
        (30, "a"),
        (5, "b"),
        (10, "a"),
        (9, "a"),
        (40, "a"),
        (20, "a"),
    ]);
    let choice =
        "--where k=a --tz Europe/Paris --since '2024-01-15 11:00:10' --until 2024-01-15T10:00:40Z";
    let sorted = run(&format!("sort {choice}"), &input).exits(0);
    assert_eq!(column(&sorted, "n"), json!([10, 20, 30]));

    // Only the events that are left out are out of order here.
    let input = events(&[(10, "a"), (30, "a"), (15, "b"), (9, "a"), (35, "a")]);
    let advice = |more| {
        run(&format!("advise --json --size 1s {more}"), &input)
            .exits(0)
            .json()
    };
    assert_eq!(advice("")[0]["out_of_order"], 2);
    assert_eq!(advice(choice)[0]["out_of_order"], 0);
    assert_eq!(
        advice("--dedup k --fill --top 1 --having count>1"),
        advice("")
    );
}

#[test]
fn shards_count_what_they_filter() {
    let (dir, input) = (Scratch::new(), events(&[(0, "a"), (1, "b"), (2, "b")]));
    run_in(
        &dir,
        "window --size 1m --partial --where k=a --stats stats",
        input,
    )
    .exits(0);
    let counters = json!({"read": 3, "accepted": 1, "filtered": 2});
    assert_has(&json_lines(&dir.read("stats"))[0], &counters);
}

#[test]
fn the_node_names_what_it_left_out_and_still_closes_windows() {
    let mut node = Client::start("--size 1m --where k=a --dedup k");
    node.expect(
        &process_key("a", "10:00:00"),
        json!({"handled": "accepted"}),
    );
    node.expect(
        &process_key("a", "10:00:01"),
        json!({"handled": "duplicate"}),
    );
    let closing = json!({"handled": "filtered", "rows": [row("10:00:00", "10:01:00", 1)]});
    node.expect(&process_key("b", "10:01:00"), closing);
    node.expect(
        &process_key("b", "09:00:00"),
        json!({"handled": "filtered"}),
    );
    node.expect_status(json!({"read": 4, "late": 0, "filtered": 2, "duplicates": 1}));
}

#[test]
fn an_outage_shows_as_zeros_while_it_lasts() {
    let mut live = Live::start("window --size 100ms --max-delay 0s --idle 50ms --key k --fill");
    live.send(events(&[(0, "a")]).trim_end());
    for count in [1, 0, 0, 0] {
        assert_has(&live.next_json(), &json!({"k": "a", "count": count}));
    }
}

#[test]
fn a_time_centuries_ahead_is_not_filled_up_to() {
    let input = events(&[(0, "a"), (2, "a"), (7_000_000_000, "a")]);
    let window = |more| {
        run(
            &format!("window --size 1s --time-format s --max-delay 0s {more}"),
            &input,
        )
        .exits(0)
    };
    let unguarded = window("--fill").says("100000 windows").says("--fill-for");
    assert_eq!(unguarded.stdout.lines().count(), 100_004);
    assert_eq!(
        column(&window("--fill-for 2s"), "count"),
        json!([1, 0, 1, 0, 0, 1])
    );
    assert_eq!(
        column(&window("--fill --max-jump 1m"), "count"),
        json!([1, 0, 1, 1])
    );
}

#[test]
fn a_guarded_flush_fills_up_to_an_event_that_was_left_out() {
    let args = "window --size 1s --max-delay 0s --max-jump 1m --key k --where k=a --fill";
    for first_events in [1, 20] {
        let input = events(&[(0, "a")]).repeat(first_events) + &events(&[(2, "b"), (999, "b")]);
        assert_eq!(
            column(&run(args, input), "count"),
            json!([first_events, 0, 0])
        );
    }
}

#[test]
fn remembered_keys_and_last_values_count_towards_the_limit() {
    let input = events(&[
        (0, "a"),
        (10, "b"),
        (20, "c"),
        (30, "d"),
        (40, "e"),
        (40, "f"),
    ]);
    let window = |more| {
        run(
            &format!("window --size 1s --max-delay 0s --key k --max-open 4 {more}"),
            &input,
        )
    };
    window("").exits(0);
    window("--fill-for 2s").exits(0);
    for more in ["--fill", "--agg increase:n"] {
        window(more)
            .exits(1)
            .says("keys remembered")
            .says("--max-open");
    }
}

#[test]
fn backticks_quote_a_name_in_every_option() {
    let event = |n| json!({"t, s": 1_705_312_800, "a, b": n % 2, "c if d=": n, "and": true});
    let args = "window --size 1m --time '`t, s`' --key '`a, b`,`and`' --dedup '`c if d=`' \
        --where '`and` and `c if d=` < 5' --agg 'count, `x:y, z`=sum:`c if d=` if `and`' \
        --having '`x:y, z` > 0' --top 1 --by '`x:y, z`'";
    let rows = run(args, to_lines(&[1, 2, 3, 3, 4, 4, 5].map(event)))
        .exits(0)
        .json();
    assert_eq!(rows.len(), 1);
    assert_has(
        &rows[0],
        &json!({"a, b": 0, "and": true, "count": 2, "x:y, z": 6}),
    );
}

#[test]
fn a_word_after_if_is_a_condition() {
    let log = "{\"ts\":1705312800,\"bytes\":5,\"cached\":true}\n{\"ts\":1705312800,\"bytes\":7,\"cached\":false}";
    assert_eq!(
        run("window --agg 'sum:bytes if cached'", log)
            .exits(0)
            .stdout,
        "{\"sum_bytes\":5}\n"
    );
}

/// The fixture has what the first release wrote for these options with `--partial`.
#[test]
fn odd_names_mean_what_they_always_did() {
    let args = |more: &[&str]| {
        let aggregates = "sum:`a if b`, last:it's,first:it's,n if any=count,m if x=max:a=b,sum:p`q,sum:r`s,z =min: y";
        let options = [
            "window",
            "--size",
            "1m",
            "--key",
            "p`q,r`s, \"u,v\"",
            "--agg",
            aggregates,
        ];
        let event = r#"{"ts":1705312800,"a if b":1,"it's":2,"a=b":3,"p`q":4,"r`s":5," y":6,"\"u":7,"v\"":8}"#;
        Run::of(
            crate::helpers::binary::command(&[&options, more].concat()),
            event,
        )
        .exits(0)
    };
    let stored =
        std::fs::read_to_string(crate::helpers::binary::fixture("odd-names.partial")).unwrap();
    assert_eq!(run("merge", stored).exits(0).stdout, args(&[]).stdout);
    let row = json!({
        "window_start": at("10:00:00"), "window_end": at("10:01:00"),
        "p`q": 4, "r`s": 5, "\"u": 7, "v\"": 8,
        "sum_a if b": 1, "last_it's": 2, "first_it's": 2, "n if any": 1, "m if x": 3,
        "sum_p`q": 4, "sum_r`s": 5, "z ": 6,
    });
    assert_eq!(args(&[]).json(), [row]);
}
