//! Signals end the input, and lose no row.

use std::process::Command;

use crate::helpers::binary::{Live, PATIENCE, program, words};
use crate::helpers::pipe_tools::{event, start_and_count};
use crate::helpers::scratch::Scratch;

const JOB: &str = "window --size 10s --max-delay 0s";

/// A run with a window open, which is known to listen for signals.
fn started(command: Command) -> Live {
    let mut live = Live::of(command);
    live.send(event(1));
    live.send(event(12));
    assert_eq!(start_and_count(&live.next_json()), (0, 1));
    live
}

#[test]
fn a_signal_or_several_together_end_the_input_and_the_last_rows_are_written() {
    let hang_up = cfg!(target_os = "linux").then_some(("HUP", 129));
    for (signals, code) in [("INT", 130), ("TERM", 143), ("TERM TERM TERM", 143)]
        .into_iter()
        .chain(hang_up)
    {
        let scratch = Scratch::new();
        let mut command = scratch.command(&words(JOB));
        // The tests themselves may run with a signal ignored, as a background job does.
        if cfg!(target_os = "linux") {
            command = through(&["env", "--default-signal"], &command);
        }
        let mut live = started(command);
        live.signal(signals);
        assert_eq!(start_and_count(&live.next_json()), (10, 1));
        assert!(live.stdout.recv_timeout(PATIENCE).is_err());
        let run = live.finish().exits(code).says("unfinished");
        assert_eq!(scratch.outcome(run).fates(), [2, 0, 0]);
    }
}

#[test]
fn half_a_line_in_a_pipe_is_rejected_at_a_signal() {
    let scratch = Scratch::new();
    let job = format!("{JOB} --input logfmt --agg sum:n");
    let mut live = Live::of(scratch.command(&words(&job)));
    live.send_bytes("ts=1705312801 n=100\nts=1705312812 n=100\nts=1705312813 n=1");
    assert_eq!(live.next_json()["sum_n"], 100);
    live.signal("TERM");
    assert_eq!(live.next_json()["sum_n"], 100);
    let run = live.finish().exits(143).says("before the end of the line");
    assert_eq!(scratch.outcome(run).fates(), [2, 0, 1]);
}

#[test]
fn half_a_line_of_text_gets_no_advice_about_joining_lines() {
    let mut live = Live::start(&format!("{JOB} --input text"));
    live.send_bytes("2024-01-15 10:00:01 a\n2024-01-15 10:00:12 b\n2024-01-15 10:00:13 c");
    live.next_json();
    live.signal("TERM");
    live.next_json();
    let run = live.finish().exits(143).says("before the end of the line");
    assert!(!run.stderr.contains("--multiline"), "{}", run.stderr);
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_that_was_ignored_stays_ignored() {
    let scratch = Scratch::new();
    let mut live = started(through(
        &["env", "--ignore-signal=HUP,INT"],
        &scratch.command(&words(JOB)),
    ));
    live.signal("HUP INT");
    live.send(event(25));
    assert_eq!(start_and_count(&live.next_json()), (10, 1));
    live.finish().exits(0);
}

fn through(wrapper: &[&str], command: &Command) -> Command {
    let mut wrapped = program(wrapper[0]);
    wrapped
        .args(&wrapper[1..])
        .arg(command.get_program())
        .args(command.get_args());
    wrapped.current_dir(command.get_current_dir().unwrap());

    wrapped
}
