//! Each line counts once in set-ups where a file's time, its name or its first KiB would mislead.

use std::fs;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use crate::helpers::binary::{Live, PATIENCE, Run, command, json_lines, program, run, words};
use crate::helpers::compression::gzip;
use crate::helpers::follower::assert_calm;
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::ticks;

const ROWS: &str = "window --size 1m --max-delay 0s --agg count,sum:id";
const JOB: &str = "window --size 1m --max-delay 0s --agg count,sum:id --state state -o out";
const HOUR: Duration = Duration::from_secs(3600);

impl Scratch {
    /// Sets the time at which a file was last modified.
    pub fn date(&self, name: &str, time: SystemTime) {
        let file = fs::File::open(self.path(name)).unwrap();
        file.set_modified(time).unwrap();
    }
}

/// Follows `names` until so many events have been counted in all, and stops.
#[track_caller]
fn follow_to(dir: &Scratch, names: &str, events: usize) {
    let follower = dir.follow(&format!("{JOB} {names}"));
    dir.wait_for_save(events);
    assert_calm(&follower.stop().stderr);
}

/// After a last run on `names`, the rows are those of the first `events` ticks.
#[track_caller]
fn assert_each_once(dir: &Scratch, names: &str, events: u64) {
    dir.run(&format!("{JOB} --flush {names}")).exits(0);
    assert_eq!(dir.read("out"), run(ROWS, ticks(0..events)).stdout);
    dir.wait_for_save(events as usize);
}

fn copy_and_truncate(dir: &Scratch, copy: &str) {
    fs::copy(dir.path("app.log"), dir.path(copy)).unwrap();
    dir.write("app.log", "");
}

/// The same events as [`ticks`], as the rows of a table with so many more columns.
fn rows(seconds: Range<u64>, more: usize) -> String {
    let row = |id| format!("{},{id}{}\n", 1_705_312_800 + id, ",x".repeat(more));
    seconds.map(row).collect()
}

fn wide_table(seconds: Range<u64>) -> String {
    let names: String = (0..60)
        .map(|it| format!(",a_long_column_name_{it}"))
        .collect();
    format!("ts,id{names}\n{}", rows(seconds, 60))
}

/// The run is held in the middle of the file by its rows, which nobody reads until the rotation.
#[test]
fn a_wide_table_that_is_truncated_and_refilled_during_a_run_goes_on_in_its_copy() {
    let dir = Scratch::with("app.log", wide_table(0..12_000));
    let job = "window --size 1s --max-delay 0s --threads 1 --state state";
    let mut first = command(&words(&format!("{job} app.log")));
    let mut child = first.current_dir(&dir).spawn().unwrap();
    let mut start = [0];
    child
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut start)
        .unwrap();
    copy_and_truncate(&dir, "app.log.1");
    dir.append("app.log", wide_table(12_000..25_000));
    let first = child.wait_with_output().unwrap();

    let said = String::from_utf8(first.stderr).unwrap();
    assert!(said.contains("truncated"), "{said}");
    assert!(!said.contains("not counted"), "{said}");
    let last = dir
        .run(&format!("{job} --flush app.log app.log.1"))
        .exits(0);
    let all = [&start, &first.stdout[..], last.stdout.as_bytes()].concat();
    let all = json_lines(&String::from_utf8(all).unwrap());
    assert_eq!(all.len(), 25_000);
    assert!(all.iter().all(|row| row["count"] == 1));
}

#[test]
fn a_followed_wide_table_is_copied_and_truncated_again_and_again() {
    let dir = Scratch::with("app.log", wide_table(0..2_000));
    let follower = dir.follow(&format!("{JOB} app.log"));
    dir.wait_for_save(2_000);
    for round in 1..5 {
        copy_and_truncate(&dir, &format!("app.log-2024010{round}"));
        dir.append("app.log", wide_table(round * 2_000..(round + 1) * 2_000));
        // These pauses let a rotation come before, during and after the reading.
        thread::sleep(Duration::from_millis(round * 40));
    }
    dir.wait_for_save(10_000);
    assert_calm(&follower.stop().stderr);
    assert_each_once(&dir, &dir.logs(), 10_000);
}

#[test]
fn a_truncated_table_goes_on_with_the_header_that_it_had() {
    let dir = Scratch::with("app.log", format!("ts,id\n{}", rows(0..100, 0)));
    let follower = dir.follow(&format!("{JOB} app.log"));
    dir.wait_for_save(100);
    copy_and_truncate(&dir, "app.log-20240101");
    dir.append("app.log", rows(100..200, 0));
    dir.wait_for_save(200);
    assert_calm(&follower.stop().stderr);

    copy_and_truncate(&dir, "app.log-20240102");
    dir.append("app.log", rows(200..300, 0));
    follow_to(&dir, "app.log", 300);
    copy_and_truncate(&dir, "app.log-20240103");
    dir.append("app.log", rows(300..400, 0));
    assert_each_once(&dir, &dir.logs(), 400);
}

#[test]
fn an_old_file_that_is_dated_tomorrow_hides_no_later_one() {
    let dir = Scratch::with("app.log.9", ticks(5_000..5_100));
    dir.date("app.log.9", SystemTime::now() + 24 * HOUR);
    dir.write("app.log", ticks(0..100));
    follow_to(&dir, "app.log", 100);
    dir.append("app.log", ticks(100..150));
    dir.rename("app.log", "app.log.2");
    dir.write("app.log.1", ticks(150..250));
    dir.write("app.log", ticks(250..300));
    follow_to(&dir, "app.log", 300);
    assert_each_once(&dir, &dir.logs(), 300);
}

#[test]
fn the_kubelets_files_are_read_by_the_dates_in_their_names() {
    let dir = Scratch::with("0.log", ticks(0..30));
    follow_to(&dir, "0.log", 30);
    fs::remove_file(dir.path("0.log")).unwrap();
    let names = "0.log.20240115-100200.gz 0.log.20240115-100300 0.log";
    dir.write("0.log.20240115-100300", ticks(120..180));
    dir.date("0.log.20240115-100300", SystemTime::now() - HOUR);
    dir.write("0.log.20240115-100200.gz", gzip(ticks(0..120)));
    dir.write("0.log", ticks(180..200));
    follow_to(&dir, "0.log", 200);
    assert_each_once(&dir, names, 200);
}

#[test]
fn the_rotated_files_of_a_link_are_found_beside_its_target() {
    let dir = Scratch::new();
    for folder in ["pods", "containers"] {
        fs::create_dir(dir.path(folder)).unwrap();
    }
    dir.write("pods/0.log", ticks(0..100));
    symlink("../pods/0.log", dir.path("containers/app.log")).unwrap();
    follow_to(&dir, "containers/app.log", 100);
    dir.append("pods/0.log", ticks(100..150));
    dir.rename("pods/0.log", "pods/0.log.20240115-100230");
    dir.write("pods/0.log", ticks(150..200));
    follow_to(&dir, "containers/app.log", 200);
    assert_each_once(&dir, "containers/app.log", 200);
}

#[test]
fn a_named_file_with_the_former_text_of_a_log_belongs_to_it() {
    let (dir, both) = (
        Scratch::with("app.log", ticks(0..500)),
        "app.20240115.log app.log",
    );
    follow_to(&dir, "app.log", 500);
    dir.append("app.log", ticks(500..501));
    dir.rename("app.log", "app.20240115.log");
    for end in [502, 503] {
        dir.append("app.log", ticks(end - 1..end));
        follow_to(&dir, both, end as usize);
    }
    assert_each_once(&dir, both, 503);
}

#[test]
fn a_last_run_does_not_count_a_short_copy_again() {
    // The second copy lacks lines that were written, and read, just before the truncation.
    for copied in [10, 8] {
        let dir = Scratch::with("app.log", ticks(0..10));
        let follower = dir.follow(&format!("{JOB} app.log"));
        dir.wait_for_save(10);
        dir.write("app.log.1", ticks(0..copied));
        dir.write("app.log", ticks(10..15));
        dir.wait_for_save(15);
        assert_calm(&follower.stop().stderr);
        assert_each_once(&dir, &dir.logs(), 15);
    }
}

#[test]
fn a_file_that_is_renamed_as_a_run_starts_does_not_fail_it() {
    let (dir, is_done) = (
        Scratch::with("app.log.1", ticks(0..100)),
        AtomicBool::new(false),
    );
    dir.write("app.log", ticks(100..110));
    let job = format!("{JOB} app.log app.log.1 app.log.2");
    dir.run(&job).exits(0).says("app.log.2 does not exist");
    let runs: Vec<Run> = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                dir.rename("app.log.1", "app.log.2");
                dir.rename("app.log.2", "app.log.1");
            }
        });
        let one_run = |second| {
            dir.append("app.log", ticks(second..second + 1));
            dir.run(&job)
        };
        let runs = (110..130).map(one_run).collect();
        is_done.store(true, Ordering::Relaxed);
        runs
    });
    for run in runs {
        run.exits(0);
    }
    assert_each_once(&dir, &dir.logs(), 130);
}

#[test]
fn an_output_is_never_read_as_a_rotated_file() {
    let dir = Scratch::with("app.log", ticks(0..100) + "not JSON\n" + &ticks(0..1));
    let outputs = "--rejects app.log.1s.rejects --late app.log.1s.late --stats app.log.1s.stats";
    let job = format!("{ROWS} --state state {outputs} --follow app.log");
    let mut sh = program("sh");
    sh.args([
        "-c",
        r#"exec "$0" "$@" > app.log.1s.rows 2> app.log.1s.said"#,
    ]);
    sh.arg(env!("CARGO_BIN_EXE_highwater")).args(words(&job));
    sh.current_dir(&dir);
    let follower = Live::of(sh);
    dir.wait_for_save(102);
    for second in 100..103 {
        dir.append("app.log", ticks(second..second + 1));
        dir.wait_for_save(second as usize + 3);
    }
    follower.stop();
    assert_eq!(dir.read("app.log.1s.rejects").lines().count(), 1);
    assert_eq!(dir.read("app.log.1s.late"), ticks(0..1));
}

#[test]
fn a_new_log_with_the_banner_of_another_is_a_log_of_its_own() {
    let job = "window --size 1h --max-delay 1h --idle 1ms --state state a.log";
    let dir = Scratch::with("a.log", ticks(0..1));
    let follow_until = |names: &str, events| {
        let live = dir.follow(&format!("{job} {names}"));
        dir.wait_for_save(events);
        assert_calm(&live.stop().stderr);
    };
    follow_until("", 1);
    dir.write("b.log", ticks(0..11));
    follow_until("b.log", 12);
    dir.append("b.log", ticks(11..21));
    dir.rename("b.log", "b.log.1");
    dir.write("b.log", ticks(21..31));
    follow_until("b.log", 32);
}

#[test]
fn an_empty_log_that_is_moved_to_another_folder_is_still_read() {
    let dir = Scratch::with("app.log", "");
    dir.write("other.log", ticks(0..1));
    fs::create_dir(dir.path("old")).unwrap();
    let follower = dir.follow(&format!("{JOB} --idle 10ms app.log other.log"));
    dir.wait_for_save(1);
    dir.rename("app.log", "old/app.log");
    dir.write("app.log", "");
    dir.append("old/app.log", ticks(1..10));
    dir.wait_for_save(10);
    assert_calm(&follower.stop().stderr);
}

#[test]
fn a_named_pipe_in_the_place_of_a_log_is_reported_and_not_waited_for() {
    let dir = Scratch::with("app.log", ticks(0..10));
    let follower = dir.follow(&format!("{JOB} app.log"));
    dir.wait_for_save(10);
    dir.rename("app.log", "app.log.1");
    dir.make_named_pipe("app.log");
    let warning = follower.stderr.recv_timeout(PATIENCE).unwrap();
    assert!(warning.contains("not a regular file"), "{warning}");
    dir.append("app.log.1", ticks(10..20));
    dir.wait_for_save(20);
    follower.stop();
}

#[test]
fn other_kinds_of_names_count_once_a_file_of_theirs_has_had_the_log() {
    for pattern in [
        "old/app.log.N",
        "app.N.log",
        "app.log_170531299N",
        "old/app-2024010N.log",
    ] {
        let (dir, name) = (Scratch::new(), |n: u8| pattern.replace('N', &n.to_string()));
        fs::create_dir(dir.path("old")).unwrap();
        dir.write(&name(1), ticks(900..950));
        dir.date(&name(1), SystemTime::UNIX_EPOCH);
        dir.write("app.log", ticks(0..100));
        let follower = dir.follow("window --state state app.log");
        dir.wait_for_save(100);
        follower.stop();
        // The second rotated file is one that no run has seen.
        for (n, more, new) in [(2, 100..150, 150..200), (3, 200..210, 210..220)] {
            dir.append("app.log", ticks(more));
            dir.rename("app.log", &name(n));
            dir.write("app.log", ticks(new));
        }
        dir.run("window --state state app.log").exits(0);
        dir.append("app.log", ticks(220..230));
        dir.rename("app.log", &name(4));
        dir.write("app.log", ticks(230..240));
        let last = dir.run("window --state state --flush app.log").exits(0);
        assert_eq!(
            (last.json()[0]["count"].as_u64(), &*last.stderr),
            (Some(240), ""),
            "{pattern}"
        );
    }
}

#[test]
fn an_old_rotated_file_that_is_cut_short_stops_a_run() {
    let dir = Scratch::with("app.log", ticks(0..10));
    dir.run("window --state state app.log").exits(0);
    let packed = gzip(ticks(10..500));
    dir.write("app.log.1.gz", &packed[..packed.len() / 2]);
    dir.run("window --state state app.log")
        .exits(0)
        .says("waits for the next run");
    dir.date("app.log.1.gz", SystemTime::now() - Duration::from_secs(120));
    dir.run("window --state state app.log")
        .exits(1)
        .says("app.log.1.gz");
}

#[test]
fn too_few_open_files_name_their_limit() {
    let dir = Scratch::new();
    (0..60).for_each(|n| dir.write(&format!("{n}x.log"), ticks(n..n + 1)));
    let mut sh = program("sh");
    sh.args([
        "-c",
        r#"ulimit -n 40; exec "$0" window --follow '*.log'"#,
        env!("CARGO_BIN_EXE_highwater"),
    ])
    .current_dir(&dir);
    Run::of(sh, "").exits(1).says("ulimit -n");
}
