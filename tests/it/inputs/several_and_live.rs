//! Several inputs, live inputs, and the guards against bad clocks and silence.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::helpers::binary::{Live, PATIENCE, wait_until, words};
use crate::helpers::pipe_tools::{
    ORIGIN, event, event_with, events, finished, lines, start_and_count, window,
};
use crate::helpers::scratch::Scratch;

const PROMPT: &str = "window --size 10s --max-delay 0s";

#[test]
fn files_named_in_any_order_give_the_same_bytes() {
    let scratch = Scratch::with("empty", "");
    for (name, seconds) in [
        ("a", [1, 5, 31, 2]),
        ("b", [1, 5, 12, 45]),
        ("c", [60, 61, 75, 99]),
    ] {
        scratch.write(
            name,
            lines(seconds.map(|second| event_with(second, &format!(r#""in":"{name}""#)))),
        );
    }
    let run = |names| scratch.account(&format!("{PROMPT} --agg count,collect:in {names}"), "");
    let first = run("a b c empty");
    assert_eq!(
        first.rows()[0]["collect_in"],
        serde_json::json!(["a", "b", "a", "b"])
    );
    assert_eq!(first.says("a:4").fates(), [11, 1, 0]);
    for names in ["empty c b a", "b empty a c", "c a b"] {
        let other = run(names);
        assert_eq!(
            (&other.stdout, &other.late),
            (&first.stdout, &first.late),
            "{names}"
        );
    }
}

#[test]
fn three_hundred_files_are_read_with_few_windows_open() {
    type Deal = fn(i64, i64) -> i64;
    let (per_host, rotated): (Deal, Deal) = (|file, n| n * 10 + file % 10, |file, n| file * 10 + n);
    // Each rotated file holds a window open for its first event, which tells when its turn is.
    for (deal, max_open) in [(per_host, 3), (rotated, 301)] {
        let scratch = Scratch::new();
        let mut names: Vec<String> = (0..300).map(|file| format!("log.{file}")).collect();
        Rng::with_seed(1).shuffle(&mut names);
        let content = |file| events((0..10).map(|n| deal(file, n)));
        for (file, name) in (0..).zip(&names) {
            scratch.write(name, content(file));
        }
        let job = format!(
            "window --size 1s --max-delay 0s --max-open {} {}",
            max_open + 10,
            names.join(" ")
        );
        let outcome = scratch.account(&job, "");
        assert_eq!(outcome.fates(), [3000, 0, 0]);
        assert_eq!(
            outcome.stdout,
            window("--size 1s", (0..300).map(content).collect::<String>()).stdout
        );
    }
}

#[test]
fn each_file_has_its_own_time_field_framing_and_line_numbers() {
    let scratch = Scratch::with("cut", events([1]) + r#"{"ts":"#);
    scratch.write(
        "array",
        format!("\u{feff}[{}]", event(2).replace("ts", "time")),
    );
    let outcome = scratch.account(&format!("{PROMPT} cut - array"), events([3, 4]) + "oops");
    assert_eq!(outcome.says("cut:2").says("stdin:3").fates(), [4, 0, 2]);
}

#[test]
fn a_row_comes_the_moment_its_window_closes() {
    for threads in [1, 4] {
        let mut live = Live::start(&format!(
            "window --size 10s --max-delay 5s --threads {threads}"
        ));
        live.send(events([1, 14, 9]) + &event(15));
        assert_eq!(start_and_count(&live.next_json()), (0, 2));
        live.send(format!("{{\"ts\":\n{}\n}}", ORIGIN + 25));
        assert_eq!(start_and_count(&live.next_json()), (10, 2));
        assert_eq!(start_and_count(&live.finish().exits(0).json()[0]), (20, 1));
    }
}

#[test]
fn an_open_stream_without_a_max_delay_gets_a_notice() {
    let mut live = Live::start("window --size 10s");
    live.send(events([1, 100]));
    let notice = live.stderr.recv_timeout(PATIENCE).unwrap();
    assert!(notice.contains("--max-delay"), "{notice}");
    assert!(live.stdout.try_recv().is_err());
    assert_eq!(live.finish().exits(0).json().len(), 2);
}

#[test]
fn a_slow_input_holds_the_watermark_back_and_a_finished_one_does_not() {
    let scratch = Scratch::with("fast", events(0..100));
    scratch.write("short", events([0]));
    let mut live = Live::of(scratch.command(&words(&format!("{PROMPT} fast short -"))));
    live.send(events([1, 12]));
    assert_eq!(start_and_count(&live.next_json()), (0, 12));
    live.send(events([13, 25]));
    assert_eq!(start_and_count(&live.next_json()), (10, 12));
    assert_eq!(scratch.outcome(live.finish().exits(0)).fates(), [105, 0, 0]);
}

#[test]
fn max_jump_trusts_a_leap_only_after_ten_events_in_a_row() {
    const FAR: i64 = 1_000_000;
    let late = |parts: &[std::ops::Range<i64>]| {
        let input = events(parts.iter().cloned().flatten());
        window("--size 10s --max-delay 0s --max-jump 1h", input).stat("late")
    };
    assert_eq!(late(&[0..20, FAR..FAR + 9, 20..25]), 0);
    assert_eq!(late(&[0..20, FAR..FAR + 10, 20..25]), 5);
    assert_eq!(
        late(&[0..20, FAR..FAR + 9, 20..21, FAR..FAR + 9, 21..25]),
        0
    );
    assert_eq!(
        late(&[0..20, 3619..3620, 20..25]),
        5,
        "exactly the limit ahead"
    );
    assert_eq!(late(&[0..20, 3620..3621, 20..25]), 0);
    assert_eq!(late(&[FAR..FAR + 1, 0..30, 0..1]), 1, "a bad first event");
}

#[test]
fn per_key_lets_one_key_upload_a_backlog() {
    let arrivals = [(500, 1), (1, 2), (12, 2), (511, 1), (2, 2), (13, 2)];
    let input = lines(arrivals.map(|(second, k)| event_with(second, &format!(r#""k":{k}"#))));
    let outcome = Scratch::new().account(&format!("{PROMPT} --key k --per-key"), input);
    assert_eq!(outcome.counts(), [(0, 1), (500, 1), (10, 2), (510, 1)]);
    assert_eq!(outcome.late, lines([event_with(2, r#""k":2"#)]));
}

#[test]
fn idle_closes_the_last_window_while_the_input_is_open() {
    for kind in ["--size 1s", "--gap 500ms", "--size 1s --key k --per-key"] {
        let mut live = Live::start(&format!("window {kind} --max-delay 0s --idle 50ms"));
        live.send(event(0));
        assert_eq!(start_and_count(&live.next_json()), (0, 1), "{kind}");
        assert_eq!(live.finish().exits(0).stdout, "", "{kind}");
    }
}

#[test]
fn idle_does_not_close_a_window_before_it_is_due() {
    let mut live = Live::start("window --size 1h --max-delay 0s --idle 10ms");
    live.send(events([-3600, 0]));
    live.next_json();
    assert!(
        live.stdout
            .recv_timeout(Duration::from_millis(300))
            .is_err()
    );
    live.send(event(1));
    assert_eq!(live.finish().exits(0).json()[0]["count"], 2);
}

#[test]
fn a_stalled_reader_is_not_taken_for_a_silent_input() {
    let scratch = Scratch::new();
    let job = words("window --size 1ms --max-delay 0s --idle 1s");
    let (mut rows, pipe) = io::pipe().unwrap();
    let mut child = scratch
        .command(&job)
        .stdout(pipe.try_clone().unwrap())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let input =
        lines((0..20_000).map(|ms| format!(r#"{{"ts":{}{:200}}}"#, ORIGIN * 1000 + ms, "")));
    let writer = thread::spawn(move || stdin.write_all(input.as_bytes()));
    wait_until("the rows fill their pipe", || {
        let mut has_room = [PollFd::new(&pipe, PollFlags::OUT)];
        poll(&mut has_room, Some(&Timespec::default())) == Ok(0)
    });
    // The stall has begun, and now lasts longer than `--idle`.
    thread::sleep(Duration::from_millis(1500));
    drop(pipe);
    io::copy(&mut rows, &mut io::sink()).unwrap();
    let run = finished(child.wait_with_output().unwrap());
    writer.join().unwrap().unwrap();
    assert_eq!(scratch.outcome(run.exits(0)).fates(), [20_000, 0, 0]);
}

#[cfg(unix)]
mod named_pipes {
    use std::fs::File;
    use std::sync::mpsc::{self, Sender};

    use super::*;

    /// Makes a named pipe that carries what is sent, and ends when the sender is dropped.
    fn fifo(scratch: &Scratch, name: &str) -> Sender<String> {
        scratch.make_named_pipe(name);
        let path = scratch.path(name);
        let (sender, texts) = mpsc::channel::<String>();
        thread::spawn(move || {
            let mut pipe = File::options().write(true).open(path)?;
            texts
                .iter()
                .try_for_each(|text| pipe.write_all(text.as_bytes()))
        });
        sender
    }

    #[test]
    fn pipes_give_the_same_result_as_files() {
        let (files, pipes) = (Scratch::new(), Scratch::new());
        let mut rng = Rng::with_seed(1);
        for (name, step) in [("a", 1), ("b", 2), ("c", 5)] {
            let input = events((0..8000).map(|n| n * step - rng.i64(0..15)));
            files.write(name, &input);
            fifo(&pipes, name).send(input).unwrap();
        }
        let [files, pipes] = [files, pipes].map(|dir| dir.account(&format!("{PROMPT} c a b"), ""));
        assert!(files.stat("late") > 0);
        assert_eq!(pipes.stats, files.stats);
        assert!(pipes.stdout == files.stdout && pipes.late == files.late);
    }

    #[test]
    fn one_writer_may_fill_a_pipe_that_is_ahead_before_it_turns_to_the_other() {
        let scratch = Scratch::new();
        let behind = fifo(&scratch, "behind");
        let mut live = Live::of(scratch.command(&words(&format!("{PROMPT} behind -"))));
        live.send(events([100]).repeat(20_000));
        behind.send(events([1, 12])).unwrap();
        assert_eq!(start_and_count(&live.next_json()), (0, 1));
        drop(behind);
        assert_eq!(
            scratch.outcome(live.finish().exits(0)).fates(),
            [20_002, 0, 0]
        );
    }

    #[test]
    fn idle_stops_a_silent_pipe_from_holding_the_others_back() {
        let scratch = Scratch::new();
        let silent = fifo(&scratch, "silent");
        let job = words("window --size 1h --max-delay 0s --idle 100ms silent -");
        let mut live = Live::of(scratch.command(&job));
        live.send(events([0, 1, 7200]));
        assert_eq!(live.next_json()["count"], 2);
        silent.send(events([2, 7201])).unwrap();
        drop(silent);
        let outcome = scratch.outcome(live.finish().exits(0));
        assert_eq!((outcome.fates(), outcome.late), ([4, 1, 0], events([2])));
    }
}
