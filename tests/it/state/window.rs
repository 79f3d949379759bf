//! `window --state`: logs that grow and rotate, and runs that are killed.

use std::fs;
use std::io::Read;
use std::process::{Child, Stdio};
use std::thread::{sleep, yield_now};
use std::time::Instant;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::helpers::binary::{Live, Run, command, json_lines, program, run_in, wait_until, words};
use crate::helpers::compression::{PACKINGS, Packing};
use crate::helpers::input_formats::{FORMATS, JOB};
use crate::helpers::node_client::{at, row};
use crate::helpers::scratch::{OUTPUTS, Scratch};
use crate::helpers::workload::{jobs, log, remembering_jobs, ticks};

const MINUTES: &str = "--size 1m --max-delay 0s --agg count,collect:id";

fn resumable(options: &str, rest: &str) -> String {
    format!("window {options} {OUTPUTS} --state state {rest}")
}

fn spawn(dir: &Scratch, args: &str) -> Child {
    let mut command = command(&words(args));
    command.current_dir(dir).stderr(Stdio::inherit()).arg("-q");
    command.spawn().unwrap()
}

/// Sends SIGKILL. False if the run had already come to its end.
fn kill(mut child: Child) -> bool {
    child.kill().unwrap();
    let code = child.wait().unwrap().code();
    assert!(matches!(code, None | Some(0)), "exit {code:?}");
    code.is_none()
}

fn events_read(dir: &Scratch) -> usize {
    json_lines(&dir.read("stats"))[0]["read"].as_u64().unwrap() as usize
}

/// The events that the last finished save accounts for.
fn events_saved(dir: &Scratch) -> usize {
    if !dir.path("state/state").exists() {
        return 0;
    }
    let state = dir.read("state/state");
    let payload = state.split(['\n', '\t']).nth(1).unwrap();
    let saved: Value = serde_json::from_str(payload).unwrap();
    saved["snapshot"]["stream"]["counters"]["read"]
        .as_u64()
        .unwrap() as usize
}

#[test]
#[ignore = "slow"]
fn slow_runs_on_a_growing_log_add_up_to_one_run() {
    for (options, seed) in jobs().iter().zip(0..) {
        println!("seed {seed}: {options}");
        let mut rng = Rng::with_seed(seed);
        // One long window gets enough values to outgrow exact percentiles.
        let count = if options.contains("1d") && seed % 5 == 0 {
            5000
        } else {
            250
        };
        let log = log(&mut rng, count, options);
        let mut cuts: Vec<usize> = (0..6).map(|_| rng.usize(..log.len())).collect();
        cuts.extend([0, rng.usize(..500), log.len()]);
        cuts.sort();

        let dir = Scratch::new();
        for cut in cuts.windows(2) {
            dir.append("log", &log.as_bytes()[cut[0]..cut[1]]);
            dir.run(&resumable(options, "log")).exits(0);
        }
        let expected = Scratch::after_one_run(options, &log);
        for _ in 0..2 {
            dir.run(&resumable(options, "--flush log")).exits(0);
            dir.assert_same_outputs(&expected);
        }
    }
}

/// Kills runs at random moments and restarts them, job after job, until `wanted` kills have landed
/// and a tenth as many have left a save unfinished.
fn survive_kills(jobs: &[String], packings: &[Packing], wanted: usize, events: usize) {
    survive_kills_on(jobs, packings, wanted, |rng, options| {
        // Each update writes a whole day's `collect` again, so such a job gets a shorter log.
        let is_quadratic = options.contains("1d") && options.contains("--update-for");
        log(
            rng,
            if is_quadratic { events / 10 } else { events },
            options,
        )
    });
}

fn survive_kills_on(
    jobs: &[String],
    packings: &[Packing],
    wanted: usize,
    log: impl Fn(&mut Rng, &str) -> String,
) {
    let (mut kills, mut while_saving, mut seed) = (0, 0, 0);
    while kills < wanted || while_saving < wanted.div_ceil(10) {
        assert!(
            seed < 10 * wanted,
            "only {kills} kills landed, {while_saving} of them in a save"
        );
        let mut rng = Rng::with_seed(seed as u64);
        let options = &jobs[seed * 7 % jobs.len()];
        assert!(
            !jobs.len().is_multiple_of(7),
            "some jobs would never be drawn"
        );
        let log = log(&mut rng, options);
        let started = Instant::now();
        let expected = Scratch::after_one_run(options, &log);
        let whole_run = started.elapsed();

        let dir = Scratch::new();
        dir.write("log", packings[seed % packings.len()](&log));
        let saving = || dir.path("state/state.new").exists();
        for attempt in 0.. {
            let mut child = spawn(&dir, &resumable(options, "--flush log"));
            // Ever more time, so that even the slowest machine gets to the end.
            sleep(whole_run.mul_f64(rng.f64() * (0.3 + 0.05 * f64::from(attempt))));
            // Saves are too brief to be hit by chance, so every third kill waits for one.
            while attempt % 3 == 0 && !saving() && child.try_wait().unwrap().is_none() {
                yield_now();
            }
            if !kill(child) {
                break;
            }
            kills += 1;
            while_saving += usize::from(saving());
        }
        dir.assert_same_outputs(&expected);
        seed += 1;
        println!(
            "{seed} jobs identical after {kills} kills, {while_saving} with a save unfinished"
        );
    }
}

#[test]
fn kills_change_nothing() {
    survive_kills(&jobs(), &PACKINGS[..1], 12, 5_000);
}

#[test]
#[ignore = "slow"]
fn slow_kills_change_nothing_in_compressed_or_utf16_logs() {
    for packing in &PACKINGS[1..] {
        survive_kills(&jobs(), &[*packing], 3, 5_000);
    }
}

#[test]
#[ignore = "slow"]
fn slow_kills_lose_no_id_filled_key_or_last_value() {
    for job in remembering_jobs() {
        survive_kills(&[job], &PACKINGS[..1], 3, 5_000);
    }
}

#[test]
#[ignore = "slow"]
fn slow_kills_change_nothing_in_any_format() {
    for (format, packing) in FORMATS.into_iter().zip(PACKINGS.into_iter().cycle()) {
        let job = format!("{JOB} {}", format.options());
        survive_kills_on(&[job], &[packing], 3, |rng, _| format.log(rng, 5_000));
    }
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_kills_change_nothing() {
    survive_kills(&jobs(), &PACKINGS, 1_000, 50_000);
}

#[test]
fn a_killed_run_keeps_its_progress() {
    const EVENTS: usize = 400_000;
    const JOB: &str = "window --size 1s --max-delay 0s --state state --stats stats log";
    let dir = Scratch::with("log", ticks(0..EVENTS as u64));
    let mut child = spawn(&dir, JOB);
    // The run cannot get far ahead of the reader of its rows, who stops at the save it waits for.
    let mut rows = child.stdout.take().unwrap();
    let mut saved = 0;
    for _ in 0..2 {
        let earlier = saved;
        wait_until("more events are saved", || {
            rows.read_exact(&mut [0; 4096])
                .expect("the run ended without saving on its way");
            saved = events_saved(&dir);
            saved > earlier
        });
    }
    assert!(kill(child));

    // With nothing new to read, the counters are those that were saved.
    dir.write("log", "");
    dir.run(JOB).exits(0);
    let kept = events_read(&dir);
    assert!(
        (saved..EVENTS).contains(&kept),
        "saved {saved}, kept {kept}"
    );
}

#[test]
fn a_run_that_could_not_write_is_made_good_by_the_next() {
    let (dir, log) = (Scratch::new(), ticks(0..6000));
    dir.write("log", &log);
    let args = resumable(MINUTES, "--flush log");
    Run::of(dir.cramped(&args), "").exits(1).says("out");
    dir.run(&args).exits(0);
    dir.assert_same_outputs(&Scratch::after_one_run(MINUTES, &log));
}

#[test]
fn rotated_logs_are_read_once_each() {
    // Two files are interleaved, so the order of arrival is not that of one.
    let options = "--size 1m --max-delay 0s --agg count,sum:id";
    type Rotate = fn(&Scratch);
    let rename: Rotate = |dir| fs::rename(dir.path("log"), dir.path("log.1")).unwrap();
    let copy_and_truncate: Rotate = |dir| {
        dir.write("log.1", dir.read("log"));
        dir.write("log", "");
    };
    // The new log is empty at first, shorter than the old one, or longer.
    for (rotate, fresh) in [rename, copy_and_truncate]
        .into_iter()
        .flat_map(|r| [(r, 0), (r, 5), (r, 300)])
    {
        let dir = Scratch::new();
        dir.write("log.1", "");
        dir.write("log", ticks(0..100));
        dir.run(&resumable(options, "log log.1")).exits(0);
        dir.append("log", ticks(100..200));
        rotate(&dir);
        dir.append("log", ticks(200..200 + fresh));
        dir.run(&resumable(options, "log log.1")).exits(0);
        assert_eq!(events_read(&dir), 200 + fresh as usize);
        dir.append("log", ticks(200 + fresh..600));
        dir.run(&resumable(options, "--flush log log.1")).exits(0);
        dir.assert_same_outputs(&Scratch::after_one_run(options, &ticks(0..600)));
    }
}

#[test]
fn a_file_too_short_to_tell_from_another_is_not_taken_for_it() {
    let options = "--size 1m --max-delay 1h --agg count,sum:id";
    let (old, new) = (ticks(0..100), ticks(0..1) + &ticks(100..200));
    let expected = Scratch::after_one_run(options, &format!("{old}{new}"));
    for seen in [0, 8, ticks(0..1).len(), ticks(0..1).len() + 8] {
        let dir = Scratch::new();
        dir.write("log", &old[..seen]);
        dir.run(&resumable(options, "log")).exits(0);
        dir.write("log.1", &old);
        dir.write("log", &new);
        dir.run(&resumable(options, "log log.1")).exits(0);
        dir.run(&resumable(options, "--flush log.1 log")).exits(0);
        dir.assert_same_outputs(&expected);
    }
}

#[test]
fn a_vanished_file_is_finished_with_one_warning() {
    let dir = Scratch::new();
    dir.write("log", ticks(0..90));
    dir.run(&resumable(MINUTES, "log")).exits(0);
    dir.write("log", ticks(90..200));
    dir.run(&resumable(MINUTES, "log")).exits(0).says("rotated");
    assert_eq!(dir.read("out").lines().count(), 3);
    let last = dir.run(&resumable(MINUTES, "--flush log")).exits(0);
    assert!(!last.stderr.contains("rotated"), "{}", last.stderr);
    dir.assert_same_outputs(&Scratch::after_one_run(MINUTES, &ticks(0..200)));
}

#[test]
fn a_log_may_be_missing_for_a_run_and_goes_on_where_it_was_when_named_again() {
    let dir = Scratch::new();
    dir.run(&resumable(MINUTES, "log")).exits(1).says("log");
    dir.write("log", ticks(0..90));
    dir.run(&resumable(MINUTES, "log log.1"))
        .exits(0)
        .says("log.1 does not exist");
    dir.append("log", ticks(90..200));
    std::fs::rename(dir.path("log"), dir.path("log.1")).unwrap();
    dir.run(&resumable(MINUTES, "log")).exits(0);
    assert_eq!(events_read(&dir), 200);
    dir.run(&resumable(MINUTES, "--flush log log.1")).exits(0);
    dir.assert_same_outputs(&Scratch::after_one_run(MINUTES, &ticks(0..200)));
}

#[test]
fn hundreds_of_logs_are_remembered_while_their_folder_is_away() {
    let dir = Scratch::new();
    fs::create_dir(dir.path("logs")).unwrap();
    let names: Vec<_> = (0..300).map(|it| format!("logs/{it}")).collect();
    for (name, second) in names.iter().zip(0..) {
        dir.write(name, ticks(second..second + 1));
    }
    let job = resumable(MINUTES, &names.join(" "));
    dir.run(&job).exits(0);
    dir.rename("logs", "away");
    dir.run(&job).exits(0);
    dir.rename("away", "logs");
    dir.run(&job).exits(0);
    assert_eq!(events_read(&dir), 300);
}

#[test]
fn a_file_at_its_end_holds_the_watermark_back_until_only_others_grow() {
    let dir = Scratch::new();
    for (slow, fast, rows) in [
        (0..70, 1..200, 1),
        (0..0, 0..0, 1),
        (70..130, 200..250, 2),
        (0..0, 250..310, 5),
    ] {
        dir.append("slow", ticks(slow));
        dir.append("fast", ticks(fast));
        dir.run(&resumable(MINUTES, "slow fast")).exits(0);
        assert_eq!(dir.read("out").lines().count(), rows);
    }
}

#[test]
fn an_unfinished_last_line_waits_and_keeps_its_number() {
    let dir = Scratch::new();
    dir.write("log", ticks(0..2) + "{\"ts\":");
    dir.run(&resumable(MINUTES, "log")).exits(0);
    assert_eq!(events_read(&dir), 2);
    dir.append("log", "\"noon\"}\n");
    dir.run(&resumable(MINUTES, "log")).exits(0).says("log:3");
    assert_eq!(dir.read("rejects"), "{\"ts\":\"noon\"}\n");
}

#[test]
fn a_signal_or_the_end_of_a_pipe_saves_the_open_windows() {
    let dir = Scratch::new();
    let args = "window --size 1m --max-delay 0s --state state";
    let mut command = command(&words(args));
    command.current_dir(&dir);
    let mut first = Live::of(command);
    first.send(ticks(0..61));
    assert_eq!(first.next_json(), row("10:00:00", "10:01:00", 60));
    first.signal("TERM");
    first.child.wait().unwrap();
    assert_eq!(first.finish().exits(143).stdout, "");

    assert_eq!(run_in(&dir, args, ticks(61..70)).exits(0).stdout, "");
    let event = json!({"ts": at("10:01:30")}).to_string();
    let rows = run_in(&dir, &format!("{args} --flush"), event)
        .exits(0)
        .json();
    assert_eq!(rows, [row("10:01:00", "10:02:00", 11)]);
}

#[test]
fn state_needs_a_max_delay() {
    let dir = Scratch::new();
    dir.write("log", ticks(0..1));
    dir.run(&resumable("--size 1m", "log"))
        .exits(2)
        .says("--max-delay");
    assert_eq!(dir.contents().len(), 1);
}

#[test]
#[ignore = "slow"]
fn slow_a_log_that_is_copied_and_truncated_during_a_run_is_finished_from_its_copy() {
    const OPTIONS: &str = "window --size 1s --max-delay 0s --threads 1 --state state --stats stats";
    for written_anew in [0..0, 60_000..130_000] {
        let dir = Scratch::new();
        dir.write("log", ticks(0..60_000));
        let mut command = command(&words(&format!("{OPTIONS} log")));
        let mut child = command.current_dir(&dir).spawn().unwrap();
        // The run has begun, and cannot get far while nobody takes its rows.
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        fs::copy(dir.path("log"), dir.path("log.1")).unwrap();
        dir.write("log", ticks(written_anew.clone()));
        let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(said.contains("truncated"), "{said}");

        let end = written_anew.end.max(60_000);
        dir.append("log", ticks(end..end + 10));
        dir.run(&format!("{OPTIONS} log log.1")).exits(0);
        let stats = &json_lines(&dir.read("stats"))[0];
        assert_eq!(
            (&stats["read"], &stats["accepted"]),
            (&json!(end + 10), &json!(end + 10))
        );
    }
}

#[test]
fn a_new_log_is_told_from_a_vanished_one_that_has_the_same_long_banner() {
    let dir = Scratch::new();
    let banner = format!("# {}\n", "=".repeat(1_100));
    dir.write("log", banner.clone() + &ticks(0..1_000));
    dir.run(&resumable(MINUTES, "log")).exits(0);
    dir.write("log", banner + &ticks(1_000..1_500));
    dir.run(&resumable(MINUTES, "log")).exits(0);
    assert_eq!(events_read(&dir), 1_502);
}

#[test]
fn a_run_fails_as_long_as_all_input_has_been_rejected() {
    let dir = Scratch::new();
    for (added, code) in [
        ("bad\n".into(), 1),
        (String::new(), 1),
        (ticks(0..1), 0),
        ("bad\n".into(), 0),
    ] {
        dir.append("log", added);
        dir.run(&resumable(MINUTES, "log")).exits(code);
    }
}

#[test]
fn a_state_that_has_rejected_everything_says_so_until_it_is_replaced() {
    let dir = Scratch::new();
    dir.write("log", ticks(0..200).replace("ts", "when"));
    for options in ["log", "--time when --flush log"] {
        dir.run(&resumable(MINUTES, options))
            .exits(1)
            .says("no time")
            .says("a new --state");
        assert_eq!(dir.read("rejects"), dir.read("log"));
    }
}

#[test]
fn a_log_and_its_copy_count_once_even_if_both_are_new() {
    for copied in [20, 200] {
        let dir = Scratch::new();
        dir.write("log", ticks(0..200));
        dir.write("log.1", ticks(0..copied));
        dir.run(&resumable(MINUTES, "log log.1"))
            .exits(0)
            .says("log.1 is so far the same");
        dir.write("log.1", ticks(0..200));
        dir.write("log", "");
        dir.run(&resumable(MINUTES, "--flush log log.1")).exits(0);
        dir.assert_same_outputs(&Scratch::after_one_run(MINUTES, &ticks(0..200)));
    }
}

#[test]
fn logs_that_differ_only_in_the_middle_are_both_read() {
    let dir = Scratch::new();
    dir.write("a", ticks(0..3_000));
    dir.write("b", ticks(0..3_000).replace(":2500}", ":2499}"));
    assert_ne!(dir.read("a"), dir.read("b"));
    dir.run(&resumable(MINUTES, "a b")).exits(0);
    assert_eq!(events_read(&dir), 6_000);
}

#[test]
fn what_may_be_lost_between_runs_is_said() {
    let dir = Scratch::new();
    dir.write("log", ticks(0..1).trim_end());
    dir.run(&resumable(MINUTES, "log")).exits(0);
    dir.write("log", ticks(10..20));
    dir.run(&resumable(MINUTES, "log"))
        .exits(0)
        .says("at least 24 bytes");
    dir.write("log", ticks(10..12));
    dir.run(&resumable(MINUTES, "--flush log"))
        .exits(0)
        .says("the same as the former log");
    dir.write("log", ticks(10..21));
    dir.run(&resumable(MINUTES, "log"))
        .exits(0)
        .says("an earlier --flush");
}

#[test]
fn an_output_gets_a_new_name_only_once_the_run_that_wrote_it_has_finished() {
    let dir = Scratch::new();
    dir.write("log", ticks(0..90) + "bad\n");
    let run = |rest| dir.run(&format!("window {MINUTES} --state state log {rest}"));
    run("-o monday --strict").exits(1);
    run("-o tuesday")
        .exits(1)
        .says("once more with --output monday");
    run("-o monday").exits(0);
    run("-o tuesday --flush").exits(0);
    assert_eq!(
        ["monday", "tuesday"].map(|name| dir.read(name).lines().count()),
        [1, 1]
    );
}

#[test]
fn more_logs_than_the_soft_limit_on_open_files_leave_room_for_saving() {
    let dir = Scratch::new();
    for number in 0..50 {
        dir.write(&format!("log.{number}"), ticks(number..number + 1));
    }
    let script = format!("ulimit -Sn 20; exec \"$0\" {}", resumable(MINUTES, "log.*"));
    let mut sh = program("sh");
    sh.args(["-c", &script, env!("CARGO_BIN_EXE_highwater")]);
    sh.current_dir(&dir);
    Run::of(sh, "").exits(0);
    assert_eq!(events_read(&dir), 50);
}
