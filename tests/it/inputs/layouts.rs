//! Tables without a header, W3C and container logs, and events of several lines.

use serde_json::{Value, json};

use crate::helpers::binary::{Live, Run, run};
use crate::helpers::compression::PACKINGS;
use crate::helpers::scratch::{OUTPUTS, Scratch};

const JOB: &str = "--size 1m --max-delay 5s";

/// The options that read it and add up its `n`, its first lines, and the lines of an event.
struct Layout(&'static str, &'static str, fn(&str, usize) -> String);

/// Cuts the text of a container's line into one to three parts.
fn parts(n: usize) -> Vec<String> {
    let text = format!(r#"{{"msg":"a \\n b","n":{n}}}"#);
    let chunks = text.as_bytes().chunks(text.len().div_ceil(1 + n % 3));
    chunks
        .map(|it| String::from_utf8(it.into()).unwrap())
        .collect()
}

const LAYOUTS: [Layout; 8] = [
    Layout(
        "--agg n=sum:n --separator ' '",
        "kind time n\n",
        |time, n| format!("-  {time} {n} \n"),
    ),
    Layout("--agg n=sum:n --header kind,time,n", "", |time, n| {
        format!("a;{time};{n};more;\"x\"\n")
    }),
    Layout(
        "--agg n=sum:n --header kind,time,n --separator ' '",
        "",
        |time, n| format!("\"a b\" {time} {n} \"stray\n"),
    ),
    Layout(
        "--agg n=sum:n --input w3c",
        "#Version: 1.0\n#Fields: date time agent n\n",
        |time, n| {
            format!(
                "{}\t{}\t\"a b\t{n}\n#Remark: {n}\n",
                &time[..10],
                &time[11..19]
            )
        },
    ),
    Layout("--agg n=sum:log.n --input container", "", |time, n| {
        let tags = ["P", "P", "F"][2 - n % 3..].iter();
        tags.zip(parts(n))
            .map(|(tag, part)| format!("{time} stdout {tag} {part}\n"))
            .collect()
    }),
    Layout("--agg n=sum:log.n --input container", "", |time, n| {
        let ends = ["", "", "\n"][2 - n % 3..].iter();
        let line =
            |(end, part)| json!({"log": format!("{part}{end}"), "stream": "stderr", "time": time});
        ends.zip(parts(n))
            .map(|it| format!("{}\n", line(it)))
            .collect()
    }),
    Layout(
        r"--agg n=sum:n --multiline --pattern n=(?<n>\d+)",
        "",
        |time, n| {
            format!(
                "{time} failed{} n={n}\n",
                "\n\tat a.b(C.java:1)\n".repeat(n % 3)
            )
        },
    ),
    Layout(
        r"--agg n=sum:n --multiline --pattern (?s)^\w+.(?<time>\S+).*n=(?<n>\d+)",
        "",
        |time, n| {
            format!(
                "E {time} n=0\r\n{}",
                format!("at line n={n}\r\n").repeat(1 + n % 2)
            )
        },
    ),
];

impl Layout {
    /// Ten events a second, numbered from 1.
    fn log(&self, events: usize) -> String {
        let time = |n: usize| format!("2024-01-15T10:{:02}:{:02}Z", n / 600, n / 10 % 60);
        let lines: String = (1..=events).map(|n| self.2(&time(n), n)).collect();
        format!("{}{lines}", self.1)
    }
}

fn total(run: &Run) -> usize {
    run.json()
        .iter()
        .map(|row| row["n"].as_u64().unwrap() as usize)
        .sum()
}

fn column(run: &Run, name: &str) -> Value {
    run.json().iter().map(|row| row[name].clone()).collect()
}

#[test]
#[ignore = "slow"]
fn slow_each_is_read_alike_from_a_pipe_packed_and_on_any_threads() {
    for (layout, pack) in LAYOUTS.iter().zip(PACKINGS.iter().cycle()) {
        let (job, log) = (format!("window {JOB} {}", layout.0), layout.log(6000));
        let piped = run(&job, &log).exits(0);
        assert_eq!((total(&piped), &*piped.stderr), (3000 * 6001, ""), "{job}");
        let dir = Scratch::with("log", &log);
        dir.write("packed", pack(&log));
        for rest in ["--threads 1 log", "--threads 3 packed"] {
            assert_eq!(
                dir.run(&format!("{job} {rest}")).stdout,
                piped.stdout,
                "{job} {rest}"
            );
        }
    }
}

#[test]
fn sort_and_late_write_whole_events_that_can_be_read_again() {
    for layout in &LAYOUTS {
        let log = layout.log(700) + &layout.2("2024-01-15T10:00:00Z", 1001);
        let (dir, reading) = (
            Scratch::with("log", &log),
            layout.0.split_once(" --").unwrap().1,
        );
        dir.run(&format!("window {JOB} {} {OUTPUTS} log", layout.0))
            .exits(0);
        dir.run(&format!("sort --{reading} -o sorted log")).exits(0);
        let again = |name| {
            total(
                &dir.run(&format!("window {JOB} {} {name}", layout.0))
                    .exits(0),
            )
        };
        assert_eq!(
            [again("late"), again("sorted")],
            [1001, 350 * 701 + 1001],
            "{reading}"
        );
    }
}

#[test]
#[ignore = "slow"]
fn slow_a_log_may_be_cut_anywhere_between_runs_or_while_it_is_followed() {
    let mut random = fastrand::Rng::with_seed(24);
    for (layout, follows) in LAYOUTS.iter().flat_map(|it| [(it, false), (it, true)]) {
        let (options, log) = (format!("{JOB} {}", layout.0), layout.log(5));
        let (dir, job) = (
            Scratch::with("log", ""),
            format!("window {options} {OUTPUTS} --state state log"),
        );
        let follower = follows.then(|| dir.follow(&job));
        let mut rest = log.as_bytes();
        while !rest.is_empty() {
            dir.append(
                "log",
                rest.split_off(..random.usize(1..80).min(rest.len()))
                    .unwrap(),
            );
            match follower {
                Some(_) => std::thread::sleep(std::time::Duration::from_millis(25)),
                None => drop(dir.run(&job).exits(0)),
            }
        }
        if let Some(follower) = follower {
            dir.wait_for_save(5 - usize::from(layout.0.contains("multiline")));
            follower.stop();
        }
        dir.run(&format!("{job} --flush")).exits(0);
        dir.assert_same_outputs(&Scratch::after_one_run(&options, &log));
    }
}

#[test]
fn the_last_event_of_a_live_input_is_whole_when_the_input_is_idle() {
    let job = "window --size 1s --max-delay 0s --idle 100ms --multiline --agg last:message";
    let event = "2024-01-15T10:00:00.9Z failed\n\tat a.b";
    let mut piped = Live::start(job);
    piped.send(event);
    assert_eq!(piped.next_json()["last_message"], "failed\n\tat a.b");

    let dir = Scratch::with("log", format!("{event}\n"));
    let mut follower = dir.follow(&format!("{job} --state state log"));
    assert_eq!(follower.next_json()["last_message"], "failed\n\tat a.b");
    dir.append("log", "2024-01-15T11:00:00.9Z again\n");
    assert_eq!(follower.next_json()["last_message"], "again");
    dir.wait_for_save(2);
    follower.stop();
    assert_eq!(
        dir.run(&format!("{job} --state state --flush log"))
            .exits(0)
            .stdout,
        ""
    );
    dir.wait_for_save(2);
}

#[test]
fn a_signal_ends_the_last_event() {
    let dir = Scratch::with(
        "log",
        "2024-01-15T10:00:00Z a\n2024-01-15T10:01:00Z b\n2024-01-15T10:02:00Z c\n",
    );
    let mut follower = dir.follow("window --size 1m --max-delay 0s --multiline log");
    follower.next_json();
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(follower.stop().json().len(), 2);
}

#[test]
fn a_joined_event_over_the_limit_is_rejected_whole() {
    let long = format!("2024-01-15T10:00:00Z a\n{}", "at a.b\n".repeat(100));
    let dir = Scratch::with("log", format!("{long}2024-01-15T10:00:01Z b\nat c\n"));
    let run = dir.run("window --size 1m --multiline --max-line 50 --rejects rejects log");
    assert_eq!(
        column(&run.says("log:1: passed over").says("--max-line"), "count"),
        json!([1])
    );
    assert_eq!(dir.read("rejects"), long);
}

#[test]
fn parts_are_joined_across_the_lines_of_the_other_stream() {
    let lines = [
        "stdout P a",
        "stderr F b",
        "stdout P c",
        "stdout F d",
        "stdout F",
        "stderr P e",
    ];
    for end in ["\n", "\r\n", "\r"] {
        let log = lines
            .map(|line| format!("2024-01-15T10:00:00Z {line}{end}"))
            .concat();
        let run = run(
            "window --size 1m --input container --agg count,sequence:log",
            log,
        )
        .exits(0);
        assert_eq!(column(&run, "sequence_log"), json!([["b", "acd", "e"]]));
        assert_eq!(column(&run, "count"), json!([4]));
    }
}

#[test]
fn w3c_names_may_change_and_its_times_are_in_utc() {
    let rows = |row: &str| format!("2024-01-15 10:00:00 {row}\n").repeat(5000);
    let log = format!(
        "#Fields: date time a n\n{}#Fields: date time n a\n{}",
        rows("- 1"),
        rows("2 7")
    );
    let (dir, job) = (
        Scratch::with("log", log),
        "window --size 1h --input w3c --agg n=sum:n --tz Asia/Tokyo",
    );
    let run = dir.run(&format!("{job} --threads 2 log")).exits(0);
    assert_eq!(
        (total(&run), column(&run, "window_start")),
        (15_000, json!(["2024-01-15T19:00:00+09:00"]))
    );
    let run = dir.run(&format!("{job} --input-tz Asia/Tokyo log"));
    assert_eq!(
        column(&run, "window_start"),
        json!(["2024-01-15T10:00:00+09:00"])
    );
    dir.run("sort --input w3c log")
        .exits(1)
        .says("#Fields of log change");
}

#[test]
fn without_its_option_one_notice_names_it() {
    let options = [
        "--separator",
        "--separator",
        "--header",
        "",
        "",
        "",
        "--multiline",
    ];
    for (layout, option) in LAYOUTS.iter().zip(options) {
        let stderr = run("window --size 1m", layout.log(20)).stderr;
        assert!(
            stderr.contains(option) && stderr.is_empty() == option.is_empty(),
            "{option}: {stderr}"
        );
        assert_eq!(
            stderr.contains("--multiline"),
            option == "--multiline",
            "{stderr}"
        );
    }
    let split_time = "2024-01-15\t10:00:00\t1\n2024-01-15\t10:00:01\t2\n";
    run(
        "window --size 1m --input csv --time-format '%Y-%m-%d %H:%M:%S'",
        split_time,
    )
    .says("--header");
}

#[test]
fn options_for_different_formats_are_refused() {
    for (options, reason) in [
        (
            "--separator ; --input w3c",
            "--separator reads a table, but another option says that the --input is w3c",
        ),
        (
            "--header a,b --multiline",
            "--header reads a table, but another option says that the --input is text",
        ),
        (
            "--multiline --input container",
            "--multiline reads text, but another option says that the --input is container",
        ),
        ("--separator ab", "give one ASCII character"),
    ] {
        run(&format!("window --size 1m {options}"), "")
            .exits(2)
            .says(reason);
    }
}
