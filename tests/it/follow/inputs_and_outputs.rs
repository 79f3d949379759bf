//! `--follow` with each kind of input, output and state.

use std::fs;
use std::ops::Range;

use fastrand::Rng;

use crate::helpers::binary::{Live, PATIENCE, run, wait_until};
use crate::helpers::compression::gzip;
use crate::helpers::follower::assert_calm;
use crate::helpers::input_formats::{self, FORMATS};
use crate::helpers::scratch::{OUTPUTS, Scratch};
use crate::helpers::workload::ticks;

const JOB: &str = "window --size 10s --max-delay 0s";
const SAVED: &str = "window --size 10s --max-delay 0s --state state -o out";

#[track_caller]
fn assert_counts(live: &mut Live, counts: &[u64]) {
    for count in counts {
        assert_eq!(live.next_json()["count"], *count);
    }
}

/// Ends a state's work without following, and compares its rows with those of one plain run.
#[track_caller]
fn assert_flushes_to(dir: &Scratch, seconds: Range<u64>) {
    assert_calm(
        &dir.run(&format!("{SAVED} --flush {}", dir.logs()))
            .exits(0)
            .stderr,
    );
    assert_eq!(dir.read("out"), run(JOB, ticks(seconds)).stdout);
}

#[test]
#[ignore = "slow"]
fn slow_every_format_is_followed_through_half_lines_and_rotations() {
    let events = input_formats::events(&mut Rng::with_seed(1), 90);
    for format in FORMATS {
        let options = format!("{} {}", input_formats::JOB, format.options());
        let (dir, job) = (
            Scratch::new(),
            format!("window {options} {OUTPUTS} --state state"),
        );
        let live = dir.follow(&format!("{job} app.log"));
        dir.wait_for_save(0);
        for (round, events) in events.chunks(30).enumerate() {
            let last = format.line(&events[29]);
            let (start, end) = last.split_at(last.len() - 3);
            dir.append("app.log", format.file(&events[..29]) + start);
            dir.wait_for_save(round * 30 + 29);
            dir.append("app.log", end);
            dir.rename("app.log", &format!("app.log-2024010{round}"));
        }
        dir.wait_for_save(90);
        assert_calm(&live.stop().stderr);
        dir.run(&format!("{job} --flush {}", dir.logs())).exits(0);
        dir.assert_same_outputs(&Scratch::after_one_run(&options, &format.file(&events)));
    }
}

#[test]
fn each_rotated_table_has_its_own_header_and_may_have_nothing_else() {
    let dir = Scratch::with("app.log", "ts,n\n1705312800,1\n1705312810,2\n");
    let mut live = dir.follow(&format!("{JOB} --agg sum:n app.log"));
    assert_eq!(live.next_json()["sum_n"], 1);
    let generations = [
        "ts,n\n",
        "n,ts\n",
        "n,ts\n4,1705312811\n",
        "ts,n\n1705312812,8\n1705312820,0\n",
    ];
    for (day, text) in generations.iter().enumerate() {
        dir.rename("app.log", &format!("app.log-2024010{day}"));
        dir.write("app.log", text);
    }
    assert_eq!(live.next_json()["sum_n"], 14);
    assert_calm(&live.stop().stderr);
}

#[test]
fn an_empty_or_missing_log_is_waited_for_and_holds_the_others_back() {
    let dir = Scratch::with("a", ticks(0..25));
    dir.write("b", "");
    let mut live = dir.follow(&format!("{JOB} a b later/c*"));
    let notice = live.stderr.recv_timeout(PATIENCE).unwrap();
    assert!(notice.contains("later/c does not exist yet"), "{notice}");
    dir.append("b", ticks(5..25));
    fs::create_dir(dir.path("later")).unwrap();
    dir.write("later/c", ticks(9..25));
    assert_counts(&mut live, &[16, 30]);
    assert_eq!(live.stop().json()[0]["count"], 15);
}

#[test]
fn logs_that_begin_alike_keep_their_own_places() {
    let dir = Scratch::with("a", ticks(0..5));
    dir.write("b", ticks(0..5));
    for (read, more) in [(10, 5..10), (20, 10..15)] {
        let live = dir.follow(&format!("{SAVED} --idle 1ms a b"));
        dir.wait_for_save(read);
        assert_calm(&live.stop().stderr);
        dir.append("a", ticks(more.clone()));
        dir.append("b", ticks(more));
    }
}

#[test]
fn silence_closes_and_fills_windows() {
    let dir = Scratch::with("app.log", ticks(0..1));
    let mut live = dir.follow("window --size 100ms --max-delay 0s --idle 50ms --fill app.log");
    assert_counts(&mut live, &[1, 0, 0]);
}

#[test]
fn catching_up_is_not_silence_and_a_quiet_follower_does_not_save() {
    let dir = Scratch::with("a.2.gz", gzip(ticks(0..5000)));
    // The follower pauses here, in case the line is going to be ended.
    dir.write("a.1", ticks(5000..10_000).trim_end());
    dir.write("a", ticks(10_000..15_000));
    dir.write("b", ticks(0..15_000));
    let live = dir.follow(&format!("{SAVED} --idle 1ms --stats stats a a.1 a.2.gz b"));
    dir.wait_for_save(30_000);
    let saved_at = || {
        dir.path("state/state")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    let before = saved_at();
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(saved_at(), before);
    live.stop();
    assert!(dir.read("stats").contains("\"late\":0,\"rejected\":0"));
}

#[test]
fn a_chart_that_is_not_on_a_terminal_is_drawn_at_the_signal() {
    let (dir, job) = (
        Scratch::with("app.log", ticks(3..11)),
        format!("{JOB} --format chart"),
    );
    let live = dir.follow(&format!("{job} --late late app.log"));
    dir.append("app.log", ticks(11..21) + &ticks(0..1));
    wait_until("the last line is read", || {
        dir.path("late").metadata().is_ok_and(|it| it.len() > 0)
    });
    let chart = live.stop().stdout;
    assert!(chart.contains("peak 10"), "{chart}");
    assert_eq!(chart, run(&job, ticks(3..21)).stdout);
}

#[test]
fn sort_orders_events_across_a_rotation() {
    let dir = Scratch::with("app.log", ticks(0..1) + &ticks(7..9));
    let mut live = dir.follow("sort --max-delay 5s app.log");
    assert_eq!(live.next_json()["id"], 0);
    dir.rename("app.log", "app.log.1");
    dir.write("app.log", ticks(5..7) + &ticks(20..21));
    assert_eq!(
        [(); 4].map(|()| live.next_json()["id"].clone()),
        [5, 6, 7, 8]
    );
    assert_eq!(live.stop().stdout, ticks(20..21));
}

#[test]
fn a_pipe_is_read_to_its_end() {
    for input in ["", "-", "/dev/stdin"] {
        let followed = run(&format!("{JOB} --follow {input}"), ticks(0..25)).exits(0);
        assert_eq!(followed.stdout, run(JOB, ticks(0..25)).stdout);
    }
}

#[test]
fn a_full_disk_is_exit_1_and_the_next_start_goes_on() {
    let dir = Scratch::with("app.log", ticks(0..100));
    let cramped = Live::of(dir.cramped(&format!("{SAVED} --follow app.log")));
    dir.wait_for_save(100);
    dir.append("app.log", ticks(100..9000));
    cramped.finish().exits(1).says("out");
    let live = dir.follow(&format!("{SAVED} app.log"));
    dir.wait_for_save(9000);
    live.stop();
    assert_flushes_to(&dir, 0..9000);
}

#[test]
fn the_first_start_reads_only_the_rotated_files_that_are_named() {
    for (names, count) in [("app.log", 2), ("app.log app.log.1", 5)] {
        let dir = Scratch::with("app.log.2", ticks(0..5));
        let long_ago = std::time::UNIX_EPOCH;
        fs::File::open(dir.path("app.log.2"))
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
        dir.write("app.log.1", ticks(5..8));
        dir.write("app.log", ticks(8..11));
        assert_counts(&mut dir.follow(&format!("{JOB} {names}")), &[count]);
    }
}

#[test]
fn a_follower_and_plain_runs_go_on_from_each_other() {
    let dir = Scratch::with("app.log", ticks(0..15));
    dir.run(&format!("{SAVED} app.log")).exits(0);
    dir.append("app.log", ticks(15..20));
    dir.rename("app.log", "app.log.2");
    dir.write("app.log.1", ticks(20..30));
    dir.write("app.log", ticks(30..45));
    let live = dir.follow(&format!("{SAVED} app.log"));
    dir.wait_for_save(45);
    assert_calm(&live.stop().stderr);
    dir.append("app.log", ticks(45..70));
    assert_flushes_to(&dir, 0..70);
}

#[test]
fn a_writer_may_go_on_in_the_renamed_file_even_while_the_follower_is_down() {
    let dir = Scratch::with("app.log", ticks(0..2));
    let live = dir.follow(&format!("{SAVED} app.log"));
    dir.wait_for_save(2);
    dir.rename("app.log", "app.log.1");
    dir.write("app.log", ticks(2..4));
    dir.wait_for_save(4);
    dir.append("app.log.1", ticks(4..6));
    dir.wait_for_save(6);
    live.stop();
    dir.append("app.log.1", ticks(6..8));
    let live = dir.follow(&format!("{SAVED} app.log"));
    dir.wait_for_save(8);
    assert_calm(&live.stop().stderr);
    assert_flushes_to(&dir, 0..8);
}

#[test]
fn the_year_goes_on_into_the_next_file() {
    let dir = Scratch::with("app.log.1", "Dec 31 23:59:58 host app: old\n");
    dir.write(
        "app.log",
        "Jan  1 00:00:01 host app: new\nJan  1 00:00:11 host app: new\n",
    );
    let mut live = dir.follow(&format!("{JOB} --year 2023 app.log app.log.1"));
    for start in ["2023-12-31T23:59:50Z", "2024-01-01T00:00:00Z"] {
        assert_eq!(live.next_json()["window_start"], start);
    }
}

#[test]
fn a_log_that_is_truncated_without_a_copy_gets_a_warning() {
    let dir = Scratch::with("app.log", ticks(0..11));
    let mut live = dir.follow(&format!("{JOB} app.log"));
    assert_counts(&mut live, &[10]);
    dir.write("app.log", ticks(15..21));
    assert_counts(&mut live, &[6]);
    live.stop()
        .says("anything after its line 11 is not counted");
}

#[test]
fn a_rotated_file_belongs_to_its_log_however_its_folder_is_spelled() {
    for names in ["app.log ./app.log.1", "./app.log app.log.1 ./app.log.1"] {
        let dir = Scratch::new();
        dir.write("app.log.1", ticks(0..15));
        dir.write("app.log", ticks(15..31));
        let mut live = dir.follow(&format!("{JOB} {names}"));
        assert_counts(&mut live, &[10, 10, 10]);
        assert_calm(&live.stop().stderr);
    }
}
