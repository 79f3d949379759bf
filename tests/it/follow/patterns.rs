//! Names with `*`, `?` or `[`, and logs that come and go.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::helpers::binary::wait_until;
use crate::helpers::follower::assert_calm;
use crate::helpers::scratch::Scratch;

const JOB: &str = "window --size 1m --max-delay 0s --let pod=file() --key pod";

/// A line that no other pod has.
fn line(minute: usize, pod: &str) -> String {
    format!(
        "{}\n",
        json!({"ts": 1_705_312_800 + 60 * minute, "by": pod})
    )
}

#[test]
fn a_pattern_names_the_files_that_match_unless_a_file_has_its_name() {
    let dir = Scratch::new();
    for name in ["a.log", "b.log", "[a].log", ".c.log"] {
        dir.write(name, line(0, name));
    }
    let pods = |pattern| {
        let rows = dir.run(&format!("{JOB} {pattern}")).exits(0).json();
        json!(rows.iter().map(|row| &row["pod"]).collect::<Vec<_>>())
    };
    assert_eq!(pods("?.log"), json!(["a.log", "b.log"]));
    assert_eq!(pods("*.log"), json!(["[a].log", "a.log", "b.log"]));
    assert_eq!(pods("[a].log"), json!(["[a].log"]));
    dir.run(&format!("{JOB} *.txt")).exits(1).says("*.txt");
    assert_eq!(pods("**.log"), pods("*.log"));
}

#[test]
fn a_later_log_is_picked_up_and_a_deleted_one_holds_nothing_back() {
    let dir = Scratch::with("a.log", line(0, "a"));
    let mut follower = dir.follow(&format!("{JOB} --late late.log *.log"));
    fs::create_dir(dir.path("pods")).unwrap();
    dir.write("pods/0.log", line(1, "b") + &line(5, "b"));
    symlink("pods/0.log", dir.path("b.log")).unwrap();
    dir.append("a.log", line(1, "a"));
    assert_eq!(follower.next_json()["pod"], "a.log");
    dir.append("a.log", line(1, "a").trim_end());
    fs::remove_file(dir.path("a.log")).unwrap();
    let rows = [follower.next_json(), follower.next_json()];
    assert_eq!(
        json!(rows.each_ref().map(|row| [&row["pod"], &row["count"]])),
        json!([["a.log", 2], ["b.log", 1]])
    );
    assert_calm(&follower.stop().stderr);
}

#[test]
fn a_rotated_file_is_no_log_of_its_own() {
    for (pattern, rotated) in [("*.log*", "app.log.1"), ("*.log", "app.20240115.log")] {
        let (dir, job) = (
            Scratch::with("app.log", line(0, "a")),
            format!("{JOB} --idle 10ms --state state {pattern}"),
        );
        let follower = dir.follow(&job);
        dir.wait_for_save(1);
        dir.rename("app.log", rotated);
        dir.write("other.log", line(1, "other"));
        dir.wait_for_save(2);
        follower.stop();

        let follower = dir.follow(&job);
        dir.write("app.log", line(2, "a"));
        dir.write("third.log", line(2, "third"));
        dir.wait_for_save(4);
        assert_calm(&follower.stop().stderr);
        dir.wait_for_save(4);
    }
}

#[test]
fn a_log_with_two_names_counts_once_even_if_it_starts_empty() {
    let dir = Scratch::with("app.log", "");
    dir.write("other.log", line(0, "other"));
    symlink("app.log", dir.path("alias.log")).unwrap();
    let follower = dir.follow(&format!("{JOB} --idle 10ms --state state *.log"));
    dir.wait_for_save(1);
    symlink("app.log", dir.path("later.log")).unwrap();
    dir.write("third.log", line(0, "third"));
    dir.wait_for_save(2);
    dir.append("app.log", line(1, "a"));
    dir.wait_for_save(3);
    assert_calm(&follower.stop().stderr);
    dir.wait_for_save(3);
}

#[test]
#[ignore = "slow"]
fn slow_logs_that_have_come_and_gone_are_closed() {
    let dir = Scratch::new();
    let follower = dir.follow("window --size 1m --max-delay 0s --idle 10ms --state state *.log");
    let open_logs = || {
        let all = fs::read_dir(format!("/proc/{}/fd", follower.child.id())).unwrap();
        let targets = all.filter_map(|it| fs::read_link(it.ok()?.path()).ok());
        targets
            .filter(|it| it.to_string_lossy().contains(".log"))
            .count()
    };
    for round in 0..2 {
        let names: Vec<_> = (0..20).map(|pod| format!("pod{round}x{pod}.log")).collect();
        names
            .iter()
            .for_each(|name| dir.write(name, line(round, name)));
        dir.wait_for_save(20 * (round + 1));
        assert!(open_logs() >= 20);
        names
            .iter()
            .for_each(|name| fs::remove_file(dir.path(name)).unwrap());
        wait_until("the logs are closed", || open_logs() == 0);
    }
    assert_calm(&follower.stop().stderr);
}
