//! Behaving as a command-line tool should: files, signals, exit codes, tables and help.

use std::fs::{self, File};
use std::io::Write;

use crate::helpers::binary::{Run, command, run, run_in, words};
use crate::helpers::pipe_tools::{event, event_with, events, finished, lines, table, window};
use crate::helpers::scratch::Scratch;
use crate::helpers::terminal::{run_on_terminal, terminal_command};

#[test]
fn an_output_that_is_an_input_or_another_output_is_refused_before_anything_is_written() {
    let scratch = Scratch::with("in", events([0]));
    scratch.write("old", "precious");
    fs::hard_link(scratch.path("in"), scratch.path("link")).unwrap();
    for tool in ["window --size 1m", "sort"] {
        for outputs in [
            "-o in",
            "-o ./in",
            "-o link",
            "-o old --late in",
            "-o old --rejects in",
            "-o old --stats in",
            "-o old --late ./old",
            "--late new --rejects ./new",
        ] {
            let run = run_in(&scratch, &format!("{tool} {outputs} in"), "");
            assert_eq!(run.code, Some(2), "{outputs}: {run:?}");
            assert_eq!(run.stdout, "", "{outputs}");
            run.says(words(outputs).last().unwrap());
            assert_eq!(scratch.read("in"), events([0]), "{outputs}");
            assert_eq!(scratch.read("old"), "precious", "{outputs}");
        }
    }
}

#[test]
fn a_file_redirected_to_standard_input_is_not_overwritten() {
    let scratch = Scratch::with("in", events([0]));
    let mut command = scratch.command(&words("sort -o in"));
    let output = command
        .stdin(File::open(scratch.path("in")).unwrap())
        .output()
        .unwrap();
    finished(output).exits(2).says("also the input");
    assert_eq!(scratch.read("in"), events([0]));
}

#[test]
fn a_file_that_cannot_be_opened_is_named_and_spares_the_old_output() {
    let scratch = Scratch::with("in", events([0]));
    scratch.write("old", "precious");
    fs::create_dir(scratch.path("folder")).unwrap();
    scratch.write("packed", b"\x1f\x8b\x08");
    for [files, named] in table(
        "
        in packed -o old  | packed
        in absent -o old  | absent
        folder -o old     | folder
        in -o absent/rows | absent/rows
        ",
    ) {
        run_in(&scratch, &format!("window --size 1m {files}"), "")
            .exits(1)
            .says(named);
        assert_eq!(scratch.read("old"), "precious", "{files}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure_that_names_the_file() {
    for tool in ["window --size 10s", "sort"] {
        for option in ["--output", "--late", "--rejects", "--stats"] {
            let job = format!("{tool} --max-delay 0s {option} /dev/full");
            run(&job, events([30, 1]) + "oops")
                .exits(1)
                .says("/dev/full");
        }
    }
}

#[test]
#[cfg(unix)]
fn several_outputs_may_be_discarded() {
    let job = "window --size 10s --late /dev/null --rejects /dev/null";
    assert_eq!(run(job, events([0])).exits(0).json().len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn an_output_named_dev_stderr_keeps_what_the_shell_has_there() {
    let dir = Scratch::with("errors", "earlier\n");
    let errors = File::options().append(true).open(dir.path("errors"));
    let mut job = command(&words("window -q --size 10s --rejects /dev/stderr"));
    job.stderr(errors.unwrap());
    Run::of(job, events([0]) + "oops\n").exits(0);
    assert_eq!(dir.read("errors"), "earlier\noops\n");
}

#[test]
fn the_run_ends_quietly_when_its_reader_has_gone() {
    for job in ["window --size 1s --max-delay 0s", "sort --max-delay 0s"] {
        let mut child = command(&words(job)).spawn().unwrap();
        drop(child.stdout.take());
        let mut stdin = child.stdin.take().unwrap();
        let mut batches = (0..2000).map(|n| events(n * 1000..(n + 1) * 1000));
        let stopped = batches.any(|batch| stdin.write_all(batch.as_bytes()).is_err());
        assert!(stopped, "{job} went on reading");
        let run = finished(child.wait_with_output().unwrap());
        assert_eq!(run.exits(0).stderr, "", "{job}");
    }
}

#[test]
fn a_table_has_a_header_and_aligned_columns() {
    let pages = ["/", "/a/much/longer/path", "/größe"];
    let input = lines(pages.map(|page| event_with(0, &format!(r#""page":"{page}","v":7"#))));
    let outcome = window("--size 1m --key page --agg x=sum:v --format table", input);
    let header = outcome.stdout.lines().next().unwrap();
    assert_eq!(words(header), ["window_start", "window_end", "page", "x"]);
    let column = |line: &str, text| line[..line.rfind(text).expect(line)].chars().count();
    for page in pages {
        let row = outcome
            .stdout
            .lines()
            .find(|row| words(row).contains(&page))
            .expect(page);
        assert_eq!(column(row, "7"), column(header, "x"), "{}", outcome.stdout);
    }
}

#[test]
fn a_table_escapes_control_characters() {
    let input = event_with(0, r#""k":"one\u001b[2J\n\r\t\u007f\u009btwo""#);
    let outcome = window("--size 1m --key k --agg collect:k --format table", input);
    let row = outcome.stdout.lines().last().unwrap();
    assert!(row.contains("one") && row.contains("two"), "{row:?}");
    assert!(!row.contains(char::is_control), "{row:?}");
}

#[test]
fn help_has_examples_and_the_options_of_its_tool() {
    for [tool, options] in table(
        "
        window | --size --slide --gap --offset --tz --max-delay --update-for --key --agg
        window | --time --time-format --per-key --max-jump --idle --output --format --late
        window | --rejects --stats --strict --threads --quiet --max-line --max-open
        sort   | --max-delay --time --late --rejects --stats
        advise | --size --time --json
        ",
    ) {
        let help = run(&format!("{tool} --help"), "").exits(0).stdout;
        assert!(help.to_lowercase().contains("example"), "{help}");
        for option in words(options) {
            assert!(help.contains(option), "no {option} in: {help}");
        }
    }
}

#[test]
fn the_short_help_fits_a_screen_and_the_long_one_has_functions_and_fields() {
    let [short, long] = ["-h", "--help"].map(|it| run(&format!("window {it}"), "").exits(0).stdout);
    assert!(short.lines().count() < 24 && short.lines().all(|line| line.len() < 80));
    for line in short.lines().filter(|line| line.starts_with("  --")) {
        let [option, value] = [0, 1].map(|word| line.split(' ').nth(2 + word).unwrap());
        let value = if value.is_empty() {
            String::new()
        } else {
            format!(" <{value}>")
        };
        assert!(long.contains(&format!(" {option}{value}")), "{line}");
    }
    for word in [
        "--max-jump",
        "split(s, separator, n)",
        "line()",
        "referer",
        "stream, log",
    ] {
        assert!(long.contains(word) && !short.contains(word), "{word}");
    }
}

#[test]
fn completions_cover_the_tools_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = run(&format!("completions {shell}"), "").exits(0).stdout;
        assert!(
            script.contains("advise") && script.contains("max-delay"),
            "{shell}"
        );
    }
    run("completions teletype", "").exits(2).says("bash");
}

#[test]
fn styles_are_for_a_terminal_without_no_color() {
    let input = events([30, 1]) + "oops";
    for job in [
        "window --size 10s --max-delay 0s --format table",
        "window --help",
    ] {
        for (name, value, styled) in [
            ("NO_COLOR", "", true),
            ("NO_COLOR", "1", false),
            ("TERM", "dumb", false),
        ] {
            let mut command = terminal_command(job);
            command.env(name, value);
            let shown = run_on_terminal(command, 100, &input).exits(0).stdout;
            assert!(shown.contains("window"), "{job}: {shown:?}");
            assert_eq!(
                shown.contains('\u{1b}'),
                styled,
                "{name}={value} {job}: {shown:?}"
            );
        }
        let piped = Run::of(terminal_command(job), &input).exits(0);
        assert!(!(piped.stdout + &piped.stderr).contains('\u{1b}'), "{job}");
    }
}

#[test]
fn help_fits_the_width_of_the_terminal() {
    let widest = |columns| {
        let mut command = terminal_command("merge --help");
        command.env("NO_COLOR", "1");
        let help = run_on_terminal(command, columns, "").exits(0).stdout;
        help.lines().map(str::len).max().unwrap()
    };
    assert!(widest(70) <= 70 && widest(100) > 70);
}

#[test]
fn a_mistake_in_the_arguments_is_exit_2() {
    for [args, named] in table(
        "
        window --sise 1m                | --size
        window --size 1m --format xml   | jsonl
        window --size 1m --threads 0    | --threads
        window --size 1m --max-open few | --max-open
        sort --size 1m                  | --size
        advise --gap 1m                 | --gap
        ",
    ) {
        let run = run(args, "");
        assert_eq!(run.code, Some(2), "{args}");
        run.says(named);
    }
}

#[test]
fn the_flags_of_other_tools_work_or_lead_to_ours() {
    let events = "{\"ts\":1705312890}\n{\"ts\":1705312800}\n";
    let ours = run("window --size 1m --max-delay 10s", events).exits(0);
    let theirs = run("window --window-size 1m --max-out-of-orderness 10s", events).exits(0);
    assert_eq!((theirs.json().len(), theirs.stdout), (1, ours.stdout));
    assert!(!run("window --help", "").stdout.contains("--window-size"));
    for args in [
        "--allowed-lateness 5s",
        "window --allowed-lateness=5s",
        "sort --allowed-lateness",
    ] {
        run(args, "")
            .exits(2)
            .says("--max-delay")
            .says("--update-for");
    }
}

#[test]
fn strict_names_a_field_that_no_event_has_even_when_quiet() {
    let job = "window -q --size 1m --agg count:user";
    assert_eq!(run(job, event(0)).exits(0).stderr, "");
    run(&format!("{job} --strict"), event(0))
        .exits(0)
        .says("no event had the field `user`");
}
