//! What holds whichever format the events are in.

use std::io::Write;

use fastrand::Rng;

use crate::helpers::binary::{Live, PATIENCE, command, json_lines, words};
use crate::helpers::compression::{PACKINGS, gzip};
use crate::helpers::input_formats::{Event, FORMATS, Format, JOB, events};
use crate::helpers::scratch::{OUTPUTS, Scratch};

const CSV: Format = Format::Table(',');

fn window(format: Format, rest: &str) -> String {
    format!("window {JOB} {} {OUTPUTS} {rest}", format.options())
}

fn rows_and_counters(dir: &Scratch) -> (String, String) {
    (dir.read("out"), dir.read("stats"))
}

fn of_file(format: Format, bytes: impl AsRef<[u8]>, threads: usize) -> (String, String) {
    let dir = Scratch::with("log", bytes);
    let args = window(format, &format!("--threads {threads} log"));
    dir.run(&args).exits(0);
    rows_and_counters(&dir)
}

/// The first writes are tiny, so that the format is told from every kind of beginning.
fn of_pipe(format: Format, mut bytes: &[u8], rng: &mut Rng) -> (String, String) {
    let dir = Scratch::new();
    let args = window(format, &format!("-q --threads {}", rng.usize(1..5)));
    let mut child = command(&words(&args)).current_dir(&dir).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    for longest in (1..).map(|write| write * write) {
        let (piece, rest) = bytes.split_at(rng.usize(1..=longest).min(bytes.len()));
        stdin.write_all(piece).unwrap();
        std::thread::sleep(std::time::Duration::from_micros(300));
        bytes = rest;
        if bytes.is_empty() {
            break;
        }
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
    rows_and_counters(&dir)
}

#[test]
fn the_same_events_give_the_same_rows_and_counters_every_way() {
    for (count, seed) in [1, 40, 1500].into_iter().zip(0..) {
        let mut rng = Rng::with_seed(seed);
        let events = events(&mut rng, count);
        let expected = of_file(Format::Json, Format::Json.file(&events), 1);
        assert_eq!(json_lines(&expected.1)[0]["read"], count);
        for (index, format) in FORMATS.into_iter().enumerate() {
            let text = format.file(&events);
            // The many events are packed in one way for each format, and the few in every way.
            let is_tried = |packing| count < 1500 || packing == index % PACKINGS.len();
            for (packing, pack) in PACKINGS.iter().enumerate().filter(|it| is_tried(it.0)) {
                let bytes = &pack(&text);
                let case = format!("seed {seed}, {format:?}, packing {packing}");
                let threads = rng.usize(1..5);
                assert!(of_file(format, bytes, threads) == expected, "file: {case}");
                assert!(of_pipe(format, bytes, &mut rng) == expected, "pipe: {case}");
            }
        }
    }
}

#[test]
fn a_block_may_end_within_a_quoted_cell_that_is_full_of_rows() {
    // Nearly all newlines are quoted, and so are those at which blocks end.
    let mut events = events(&mut Rng::with_seed(1), 300);
    for (index, event) in events.iter_mut().enumerate() {
        event.agent = "2024-01-15T10:00:00Z,ann,200,1,x\n".repeat(index % 7 * 30);
    }
    let expected = of_file(Format::Json, Format::Json.file(&events), 1);
    for threads in [1, 4] {
        assert!(of_file(CSV, CSV.file(&events), threads) == expected);
    }
}

#[test]
fn a_quoted_cell_may_span_lines_in_a_column_that_has_been_given_no_name() {
    for separator in [",", "\t"] {
        let row = "2024-01-15T10:00:00Z,1,\"first\n2024-01-15T10:00:01Z\nlast\"\n";
        let dir = Scratch::with("log", row.replace(',', separator).repeat(20_000));
        for threads in [1, 4] {
            let job = format!("window --header time,n --threads {threads} --strict log");
            let rows = dir.run(&job).exits(0).json();
            assert_eq!(rows[0]["count"], 20_000, "{separator:?}, {threads} threads");
        }
    }
}

#[test]
fn messages_name_the_line_of_the_file() {
    let events = events(&mut Rng::with_seed(2), 5000);
    for format in FORMATS {
        let good = format.file(&events) + "\n";
        let dir = Scratch::with(
            "log",
            format!("{good}no event\n{}", format.line(&events[0])),
        );
        let run = dir.run(&window(format, "log")).exits(0);
        run.says(&format!("log:{}: rejected", good.lines().count() + 1));
    }
}

#[test]
fn late_and_rejected_lines_are_kept_below_their_header_and_can_be_fed_in_again() {
    let mut events = events(&mut Rng::with_seed(3), 200);
    events.sort_by_key(|event| event.second);
    let (early, rest) = events.split_at(20);
    let long = [Event {
        agent: "x".repeat(500),
        ..crate::helpers::input_formats::events(&mut Rng::with_seed(4), 1).remove(0)
    }];
    for format in FORMATS {
        let log = format.file(rest) + &format.lines(early) + &format.lines(&long);
        let dir = Scratch::with("log", gzip(log));
        let run = dir.run(&window(format, "--max-line 400 log"));
        run.exits(0).says("--max-line");
        assert_eq!(dir.read("late"), format.file(early), "{format:?}");
        assert_eq!(dir.read("rejects"), format.file(&long), "{format:?}");

        let again = format!("window --size 1h {} late rejects", format.options());
        let rows = dir.run(&again).exits(0).json();
        let counts = rows.iter().map(|row| row["count"].as_u64().unwrap());
        assert_eq!(counts.sum::<u64>(), 21, "{format:?}");
    }
}

#[test]
fn sort_writes_the_lines_of_all_inputs_below_one_header() {
    let mut events = events(&mut Rng::with_seed(5), 200);
    events.sort_by_key(|event| event.second);
    events.dedup_by_key(|event| event.second);
    let (early, rest) = events.split_at(20);
    for format in FORMATS {
        let dir = Scratch::with("a", format.file(&rest[9..]) + &format.lines(early));
        dir.write("b", format.file(&rest[..9]));
        let sorted = dir.run("sort --max-delay 1h a b").exits(0).stdout;
        assert_eq!(sorted, format.file(&events), "{format:?}");
    }
}

#[test]
fn different_headers_are_refused_only_where_lines_are_written_and_before_any_row() {
    let events = events(&mut Rng::with_seed(6), 200);
    for other in [Format::Table(';'), Format::Json] {
        let dir = Scratch::with("a", CSV.file(&events));
        dir.write("b", other.file(&events));
        let job = format!("window {JOB}");
        dir.run(&format!("{job} a b")).exits(0);
        for tool in [
            "sort --max-delay 1s".into(),
            format!("{job} --late late"),
            format!("{job} --rejects rejects"),
        ] {
            let run = dir.run(&format!("{tool} a b")).exits(1);
            let stdout = run.says("b has another header than a").stdout;
            assert_eq!(stdout.replace(&CSV.header(), ""), "", "{tool}");
        }
    }
}

#[test]
fn runs_on_a_growing_file_add_up_to_one_run() {
    for (format, seed) in FORMATS.into_iter().zip(0..) {
        println!("{format:?}");
        let mut rng = Rng::with_seed(seed);
        let log = format.log(&mut rng, 250);
        let mut cuts: Vec<usize> = (0..6).map(|_| rng.usize(..log.len())).collect();
        let header = format.header().len();
        cuts.extend([0, 3, header, header + 25, rng.usize(..500), log.len()]);
        cuts.sort();
        let dir = Scratch::new();
        for cut in cuts.windows(2) {
            dir.append("log", &log.as_bytes()[cut[0]..cut[1]]);
            dir.run(&window(format, "--state state log")).exits(0);
        }
        dir.run(&window(format, "--state state --flush log"))
            .exits(0);
        let options = format!("{JOB} {}", format.options());
        dir.assert_same_outputs(&Scratch::after_one_run(&options, &log));
    }
}

#[test]
fn a_banner_alone_in_the_first_run_does_not_settle_the_format() {
    let events = events(&mut Rng::with_seed(7), 50);
    let expected = of_file(Format::Json, Format::Json.file(&events), 1).0;
    for banner in ["Starting\n", "mode=fast\n", "Meter;7\nFrom;01.01.2024\n"] {
        for format in FORMATS {
            let dir = Scratch::with("log", banner);
            let job = format!("window {JOB} {} --state state -o out log", format.options());
            dir.run(&job);
            dir.append("log", format.file(&events[..20]));
            dir.run(&job).exits(0);
            dir.append("log", format.lines(&events[20..]));
            dir.run(&format!("{job} --flush")).exits(0);
            assert_eq!(dir.read("out"), expected, "{banner:?}, {format:?}");
        }
    }
}

#[test]
fn a_slow_pipe_gets_a_notice_that_names_input() {
    let mut live = Live::start("window --size 1s --max-delay 0s");
    live.send("time,v\n2024-01-15T10:00:00Z,1");
    let notice = live.stderr.recv_timeout(PATIENCE).unwrap();
    assert!(notice.contains("--input"), "{notice}");
    assert_eq!(live.finish().exits(0).json()[0]["count"], 1);
}

#[test]
fn input_decides_at_once() {
    let mut events = events(&mut Rng::with_seed(8), 2);
    events[1].second += 60;
    for (name, title, format) in [
        ("csv", "", CSV),
        (
            "csv",
            "Meter;7\nFrom;01.01.2024 10:00\n",
            Format::Table(';'),
        ),
        ("logfmt", "", Format::Logfmt),
        ("access", "", Format::Access),
        ("text", "", Format::Text),
    ] {
        let mut live = Live::start(&format!("window --size 1s --max-delay 0s --input {name}"));
        live.send(title.to_owned() + &format.file(&events));
        assert_eq!(live.next_json()["count"], 1, "{name}");
    }
}
