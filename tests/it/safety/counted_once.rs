//! A line counts once, or the run is refused before it counts any.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::time::UNIX_EPOCH;

use crate::helpers::binary::{Live, Run, run_in, wait_until};
use crate::helpers::compression::{gzip, zstd};
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::ticks;

const SAVED: &str = "window --state state";

#[track_caller]
fn count(run: Run) -> u64 {
    run.exits(0).json()[0]["count"].as_u64().unwrap()
}

#[test]
fn a_file_under_two_names_or_beside_its_copy_is_read_once() {
    let dir = Scratch::with("app.log", ticks(0..100));
    symlink("app.log", dir.path("link")).unwrap();
    dir.write("app.log.gz", gzip(ticks(0..100)));
    dir.write("app.log.zst", zstd(ticks(0..100)));
    dir.write("backup.gz", gzip(ticks(0..70)));
    dir.write("app.log.1", ticks(0..90));
    for (names, state) in [
        "app.log app*",
        "link ./app.log",
        "app.log.gz app.log.zst",
        "backup.gz app.log",
        "app.log app.log.1",
    ]
    .iter()
    .zip(0..)
    {
        assert_eq!(count(dir.run(&format!("window {names}"))), 100, "{names}");
        let job = format!("window --state s{state} --flush {names}");
        assert_eq!(count(dir.run(&job)), 100, "{names}");
    }
    let follower = dir.follow(&format!("{SAVED} link app.log ./app.log app.log.gz"));
    dir.wait_for_save(100);
    follower.stop();
    dir.wait_for_save(100);
    assert_eq!(
        count(run_in(&dir, "window - /dev/stdin", ticks(0..50_000))),
        50_000
    );
}

#[test]
fn files_that_only_begin_alike_or_are_two_logs_are_both_read() {
    let dir = Scratch::with("app.log", ticks(0..100));
    dir.write("app.log.gz", gzip(ticks(0..99) + &ticks(0..1)));
    dir.write("other.log", ticks(0..100));
    assert_eq!(count(dir.run("window app.log app.log.gz")), 200);
    assert_eq!(count(dir.run("window app.log other.log")), 200);
}

#[test]
fn patterns_follow_no_link_and_take_any_name_but_the_state() {
    let dir = Scratch::new();
    fs::create_dir_all(dir.path("l/a")).unwrap();
    dir.write("l/a/x1.log", ticks(0..1));
    dir.write("l/a/x2.log", ticks(1..3));
    for (name, seconds) in [(b"caf\xe9.txt", 3..7), (b"caf\xfc.txt", 7..15)] {
        fs::write(dir.path("l").join(OsStr::from_bytes(name)), ticks(seconds)).unwrap();
    }
    for name in ["l/a/up", "l/a/up2"] {
        symlink("..", dir.path(name)).unwrap();
    }
    for (pattern, events) in [
        ("l/**/*.log", 3),
        ("l/a/x[^1].log", 2),
        ("l/a/x[[:digit:]].*", 3),
        ("l/*", 12),
    ] {
        assert_eq!(
            count(dir.run(&format!("window {pattern}"))),
            events,
            "{pattern}"
        );
    }
    for events in [16, 17] {
        dir.append("l/a/x2.log", ticks(events..events + 1));
        let follower = dir.follow(&format!("{SAVED} --idle 1ms **"));
        dir.wait_for_save(events as usize);
        follower.stop();
    }
    assert_eq!(count(dir.run(&format!("{SAVED} --flush **"))), 17);
}

#[test]
fn a_pipe_that_is_sent_again_is_refused_and_changes_nothing() {
    let table =
        |title: &str, rows| format!("{title}\nts,{}\n{}", "wide".repeat(300), rows_of(rows));
    for (first, again) in [
        (ticks(0..100), ticks(0..100)),
        (ticks(0..100), ticks(0..150)),
        (ticks(0..100), ticks(0..2)),
        (ticks(0..2), ticks(0..100)),
        (table("Monday", 0..100), table("Wednesday", 0..150)),
    ] {
        let dir = Scratch::new();
        run_in(&dir, SAVED, &first).exits(0);
        run_in(&dir, SAVED, "").exits(0);
        let before = dir.contents();
        for _ in 0..2 {
            run_in(&dir, SAVED, &again).exits(1).says("--lenient");
            assert!(dir.contents() == before);
        }
        let both = count(run_in(&dir, &format!("{SAVED} --lenient --flush"), &again));
        let each = [first, again].map(|text| count(run_in(&dir, "window", text)));
        assert_eq!(both, each[0] + each[1]);
    }
    let dir = Scratch::new();
    run_in(&dir, SAVED, table("Monday", 0..100)).exits(0);
    run_in(&dir, SAVED, table("Monday", 0..0)).exits(0);
    assert_eq!(
        count(run_in(
            &dir,
            &format!("{SAVED} --flush"),
            table("Monday", 100..150)
        )),
        150
    );
}

fn rows_of(seconds: std::ops::Range<u64>) -> String {
    seconds
        .map(|it| format!("{},1\n", 1_705_312_800 + it))
        .collect()
}

#[test]
fn a_text_does_not_count_once_as_a_file_and_again_as_a_pipe() {
    for [first, second] in [["-", "app.log"], ["app.log", "-"]] {
        let dir = Scratch::with("app.log", ticks(0..100));
        run_in(&dir, &format!("{SAVED} {first}"), ticks(0..100)).exits(0);
        run_in(&dir, &format!("{SAVED} {second}"), ticks(0..100))
            .exits(1)
            .says("twice");
    }
}

#[test]
fn a_file_that_has_changed_behind_its_first_event_is_refused_unless_it_is_followed() {
    for len in [3, 500] {
        let dir = Scratch::with("app.log", ticks(0..len));
        let job = format!("{SAVED} app.log");
        dir.run(&job).exits(0);
        dir.write("app.log", ticks(0..1) + &ticks(2..len + 1));
        let before = dir.contents();
        dir.run(&job).exits(1).says("--lenient");
        assert!(dir.contents() == before);
        dir.run(&format!("{job} --lenient")).exits(0);
        dir.write("app.log", ticks(0..1) + &ticks(3..len + 2));
        let follower = dir.follow(&job);
        dir.wait_for_save(3 * len as usize);
        follower.stop().says("read as new");
    }
}

#[test]
fn rotated_files_are_found_and_those_before_the_first_run_are_read_only_if_named() {
    let dir = Scratch::with("app.log", ticks(5_000..5_100));
    dir.write("app.log.5.gz", gzip(ticks(0..5_000)));
    dir.write("app.log.6.xz", b"\xfd7zXZ\0\0\x04");
    dir.run(&format!("{SAVED} app.log")).exits(0);
    dir.append("app.log", ticks(5_100..5_150));
    dir.rename("app.log", "app.log.2");
    dir.write("app.log.1.gz", gzip(ticks(5_150..5_170)));
    dir.run(&format!("{SAVED} app.log")).exits(0);
    dir.wait_for_save(170);
    dir.write("app.log", ticks(5_170..5_200));
    dir.run(&format!("{SAVED} app.log")).exits(0);
    dir.wait_for_save(200);
    assert_eq!(
        count(dir.run(&format!("{SAVED} --flush app.log app.log.5.gz"))),
        5_200
    );
}

#[test]
fn a_log_that_is_new_to_a_state_leaves_out_the_rotated_files_from_before_its_last_save() {
    let dir = Scratch::with("other", ticks(0..1));
    dir.run(&format!("{SAVED} other")).exits(0);
    dir.date(
        "state/state",
        UNIX_EPOCH + std::time::Duration::from_secs(1),
    );
    dir.write("app.log.2", ticks(1..11));
    dir.date("app.log.2", UNIX_EPOCH);
    dir.write("app.log.1", ticks(11..111));
    dir.write("app.log", ticks(111..1_111));
    assert_eq!(
        count(dir.run(&format!("{SAVED} --flush other app.log"))),
        1_101
    );
}

#[test]
fn a_compressed_file_that_was_left_out_stays_so_when_it_is_unpacked() {
    for old in [ticks(0..10), ticks(0..5_000)] {
        let dir = Scratch::with("app.log.1.gz", gzip(&old));
        dir.write("app.log", ticks(5_000..5_001));
        let follower = dir.follow(&format!("{SAVED} app.log"));
        dir.wait_for_save(1);
        follower.stop();
        fs::remove_file(dir.path("app.log.1.gz")).unwrap();
        dir.write("app.log.1", old);
        dir.run(&format!("{SAVED} app.log")).exits(0);
        assert_eq!(count(dir.run(&format!("{SAVED} --flush app.log*"))), 1);
    }
}

#[test]
fn a_followed_folder_that_was_away_is_not_counted_again() {
    for restarts in [false, true] {
        let dir = Scratch::new();
        fs::create_dir(dir.path("l")).unwrap();
        dir.write("l/a.log", ticks(0..3));
        let start = || dir.follow(&format!("{SAVED} l/*.log"));
        let mut follower = start();
        dir.wait_for_save(3);
        dir.rename("l", "away");
        wait_until("the log is given up", || !has_a_log_open(&follower));
        if restarts {
            follower.stop();
            follower = start();
        }
        dir.append("away/a.log", ticks(3..4));
        dir.rename("away", "l");
        dir.wait_for_save(4);
        follower.stop();
        dir.wait_for_save(4);
    }
}

fn has_a_log_open(follower: &Live) -> bool {
    let all = fs::read_dir(format!("/proc/{}/fd", follower.child.id())).unwrap();
    let mut targets = all.filter_map(|it| fs::read_link(it.ok()?.path()).ok());
    targets.any(|it| it.extension().is_some_and(|it| it == "log"))
}

#[test]
fn merge_refuses_a_partial_twice_or_unfinished() {
    let dir = Scratch::with("log", ticks(0..100));
    let job = "window --partial --size 10s";
    dir.run(&format!("{job} -o whole log")).exits(0);
    let whole = dir.read("whole");
    dir.write("again", run_in(&dir, job, ticks(0..100)).stdout);
    dir.write(
        "cut",
        whole.split_inclusive('\n').take(5).collect::<String>(),
    );
    dir.write(
        "tail",
        whole.split_inclusive('\n').skip(5).collect::<String>(),
    );
    dir.write(
        "failed",
        run_in(&dir, &format!("{job} --strict"), ticks(0..5) + "bad\n").stdout,
    );
    dir.write("rejected", run_in(&dir, job, "bad\n").stdout);
    let interrupted = Live::start(job);
    let first = interrupted.stdout.recv().unwrap();
    dir.write(
        "interrupted",
        format!("{first}\n{}", interrupted.stop().stdout),
    );
    for names in [
        "whole whole",
        "again whole",
        "cut",
        "tail",
        "failed",
        "rejected",
        "interrupted",
    ] {
        let run = dir.run(&format!("merge {names}")).exits(1);
        assert_eq!(run.says(names.split(' ').next().unwrap()).stdout, "");
    }
    for name in ["empty", "empty-too"] {
        dir.write(name, run_in(&dir, job, "").stdout);
    }
    assert_eq!(
        dir.run("merge cut empty empty-too tail")
            .exits(0)
            .json()
            .len(),
        10
    );
}
