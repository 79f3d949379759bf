//! Bytes that highwater did not write are never cut, and a state is private.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::helpers::binary::{Live, Run, command, program, run_in, words};
use crate::helpers::node_client::process;
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::ticks;

const SAVED: &str = "window --size 1m --max-delay 0s --state state";

#[test]
fn a_file_can_be_sorted_in_place_through_a_pipe() {
    for options in ["", "--max-delay 1m"] {
        let dir = Scratch::with("a.log", ticks(10..20) + &ticks(0..10) + &ticks(20..100_000));
        let mut sh = program("sh");
        sh.args([
            "-c",
            &format!("(sleep 0.2; cat a.log) | \"$0\" sort {options} -o a.log"),
        ]);
        sh.arg(env!("CARGO_BIN_EXE_highwater")).current_dir(&dir);
        Run::of(sh, "").exits(0);
        assert!(dir.read("a.log") == ticks(0..100_000), "{options}");
    }
}

#[test]
fn a_failed_run_leaves_the_old_report_and_a_good_one_replaces_it_even_by_nothing() {
    for format in ["jsonl", "csv", "table", "chart"] {
        let dir = Scratch::with("report", "old");
        dir.write("late", "old");
        let job = format!("window --size 1m --format {format} -o report --late late");
        run_in(&dir, &job, "nonsense\n").exits(1);
        run_in(&dir, &format!("{job} --strict"), ticks(0..5) + "nonsense\n").exits(1);
        assert_eq!(
            [dir.read("report"), dir.read("late")],
            ["old", "old"],
            "{format}"
        );
        run_in(&dir, &job, "").exits(0);
        assert!(!dir.read("report").contains("old") && dir.read("late").is_empty());
    }
}

#[test]
fn an_option_that_is_typed_as_a_switch_spares_the_first_log() {
    for [first, second] in [
        ["app.log", "app.log.1"],
        ["app.log.1", "app.log.2.gz"],
        ["app-20240114.log", "app-20240115.log"],
    ] {
        let dir = Scratch::with(first, ticks(100..200));
        dir.write(second, ticks(0..100));
        for option in ["--stats", "--late", "--rejects"] {
            for tool in ["window", "sort", "window --state state"] {
                let run = dir.run(&format!("{tool} {option} {first} {second}"));
                assert_ne!(run.says(first).code, Some(0));
            }
            let mut alone = command(&["window", option, first]);
            let output = alone
                .current_dir(&dir)
                .stdin(fs::File::open("/dev/null").unwrap())
                .output();
            assert_eq!(output.unwrap().status.code(), Some(2));
            assert_eq!(dir.read(first), ticks(100..200));
        }
    }
}

#[test]
fn a_second_run_replaces_its_own_counters_and_late_events() {
    let dir = Scratch::with("day-1.log", ticks(100..101) + &ticks(0..1));
    for _ in 0..2 {
        dir.run("window --size 1m --max-delay 0s --stats stats --late day-1.late day-1.log")
            .exits(0);
        assert_eq!(dir.read("day-1.late"), ticks(0..1));
        assert_eq!(dir.read("stats").lines().count(), 1);
    }
}

#[test]
fn a_state_refuses_an_output_with_bytes_that_it_did_not_write() {
    for option in ["-o", "--late", "--rejects"] {
        let dir = Scratch::with("app.log", ticks(0..100));
        let job = format!("{SAVED} {option} file app.log");
        dir.write("file", "last year\n");
        dir.run(&job).exits(1).says("file has 10 bytes");
        assert_eq!(dir.read("file"), "last year\n");
        dir.write("file", "");
        dir.run(&job).exits(0);
        dir.append("file", "a note\n");
        let before = dir.contents();
        dir.run(&job).exits(1).says("file has 7 bytes");
        assert!(dir.contents() == before);
    }
}

#[test]
fn a_killed_run_cuts_only_the_file_that_it_was_writing() {
    let dir = Scratch::with("app.log", "");
    dir.write("precious", "last year\n");
    let follower = dir.follow(&format!("{SAVED} -o rows.csv app.log"));
    dir.wait_for_save(0);
    drop(follower);
    dir.run(&format!("{SAVED} -o precious app.log"))
        .exits(1)
        .says("rows.csv");
    assert_eq!(dir.read("precious"), "last year\n");
    dir.append("rows.csv", "half a ro");
    dir.run(&format!("{SAVED} -o ./rows.csv app.log")).exits(0);
    assert_eq!(dir.read("rows.csv"), "window_start,window_end,count\r\n");
}

#[test]
fn the_extension_names_the_format() {
    let dir = Scratch::with("a.log", ticks(0..10));
    dir.run("window --partial -o partials a.log").exits(0);
    for tool in ["window a.log", "merge partials"] {
        for name in ["out.csv", "OUT.CSV"] {
            dir.run(&format!("{tool} -o {name}")).exits(0);
            assert_eq!(dir.read(name), "count\r\n10\r\n");
        }
        for name in ["a.parquet", "a.xlsx", "a.svg", "a.png", "a.tsv", "a.csv.gz"] {
            dir.run(&format!("{tool} -o {name}"))
                .exits(2)
                .says("--format");
            assert!(!dir.path(name).exists());
        }
        for name in ["given.csv", "given.tsv"] {
            dir.run(&format!("{tool} -o {name} --format jsonl"))
                .exits(0);
            assert_eq!(dir.read(name), "{\"count\":10}\n");
        }
    }
}

#[test]
fn only_its_owner_can_read_a_state() {
    let dir = Scratch::with("app.log", ticks(0..100));
    let mode = |name: &str| dir.path(name).metadata().unwrap().permissions().mode() & 0o777;
    let open_up =
        |name: &str| fs::set_permissions(dir.path(name), Permissions::from_mode(0o755)).unwrap();
    for (job, folder) in [
        (&*format!("{SAVED} app.log"), "state"),
        ("--state node", "node"),
    ] {
        let file = format!("{folder}/state");
        for _ in 0..2 {
            let mut command = command(&words(job));
            command.current_dir(&dir);
            let mut run = Live::of(command);
            if folder == "node" {
                run.send(process("10:00:00").to_string());
            }
            run.finish().exits(0);
            assert_eq!([mode(folder), mode(&file)], [0o700, 0o600]);
            open_up(folder);
            open_up(&file);
        }
    }
    // A folder that has other uses stays as it is.
    open_up("");
    fs::remove_dir_all(dir.path("state")).unwrap();
    dir.run("window --state . app.log").exits(0);
    assert_eq!([mode(""), mode("state")], [0o755, 0o600]);
}
