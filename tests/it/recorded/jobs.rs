//! Whole jobs with their rows in order, their counters, their messages and their exit codes.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::helpers::binary::{Run, command, fixture, json_lines, public_data};
use crate::helpers::pipe_tools::lines;
use crate::helpers::scratch::Scratch;
use crate::recorded::cases::strings;

const FILES: [&str; 3] = ["jobs.jsonl", "more-jobs.jsonl", "answers.jsonl"];

/// Of the jobs with two meanings, these are refused. The others get their rows.
const REFUSED: [&str; 4] = [
    "zone-letters-of-perth",
    "a-spreadsheets-day-number",
    "json-after-many-lines-of-text",
    "a-clock-apart-from-its-date",
];

/// Runs the jobs of a topic that bring their own input, and returns how many there were.
pub fn check_jobs(topic: &str) -> usize {
    let check = |name| check_all(&fixture(name), |job| job["topic"] == topic);
    FILES.map(check).iter().sum()
}

/// As [`check_jobs`], for the jobs on files of the public data. For `#[ignore]`d tests.
pub fn check_jobs_on_files(topic: &str) -> usize {
    let is_wanted = |job: &Value| job["topic"] == topic && job["file"].is_string();
    let check = |name| check_all(&public_data("cases").join(name), is_wanted);
    FILES.map(check).iter().sum()
}

fn check_all(path: &Path, is_wanted: impl Fn(&Value) -> bool) -> usize {
    let mut jobs = json_lines(&fs::read_to_string(path).unwrap());
    jobs.retain(is_wanted);
    jobs.iter().for_each(check_job);
    jobs.len()
}

fn check_job(job: &Value) {
    // The test harness shows this if the job fails.
    println!("{}", job["name"]);
    let dir = Scratch::new();
    let mut command = command(&["window", "--stats", "stats"]);
    command.current_dir(&dir).args(strings(&job["args"]));
    command.args(job["file"].as_str().map(public_data));
    for (name, text) in job["files"].as_object().into_iter().flatten() {
        dir.write(
            name,
            text.as_str()
                .map_or_else(|| lines(strings(text)), String::from),
        );
    }
    if REFUSED.iter().any(|it| job["name"] == *it)
        || (job["refused"].is_array() && job["rows"].is_null())
    {
        let run = Run::of(command, input_of(job));
        assert!(
            matches!(run.code, Some(1 | 2)) && run.stdout.is_empty(),
            "{run:?}"
        );
        assert!(
            run.stderr.lines().count() <= 3 && run.stderr.len() < 260,
            "{run:?}"
        );
        let words = job
            .get("refused")
            .map_or_else(|| strings(&job["or_says"])[..1].to_vec(), strings);
        words.into_iter().fold(run, Run::says);
        return;
    }
    let exit = job["exit"].as_i64().unwrap_or(0) as i32;
    let run = Run::of(command, input_of(job)).exits(exit);

    let words = job.get("says").map(strings).unwrap_or_default();
    let run = words.into_iter().fold(run, Run::says);
    if exit != 0 {
        return;
    }
    let (rows, expected) = (run.json(), job["rows"].as_array().unwrap());
    assert_eq!(rows.len(), expected.len(), "{}", run.stdout);
    for (row, expected) in rows.iter().zip(expected) {
        let error = if job["exact"] == true { 0.0 } else { 1e-9 };
        assert!(agrees(row, expected, error), "{row} is not {expected}");
    }
    let stats: Value = serde_json::from_str(&dir.read("stats")).unwrap();
    let mut counters = job["stats"].as_object().cloned().unwrap_or_default();
    counters.entry("rejected").or_insert(0.into());
    for (name, count) in counters {
        assert_eq!(stats[&name], count, "{name}: {}", run.stderr);
    }
}

fn input_of(job: &Value) -> Vec<u8> {
    if let Some(hex) = job["hex"].as_str() {
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        return (0..hex.len()).step_by(2).map(byte).collect();
    }
    lines(job.get("input").map(strings).unwrap_or_default()).into()
}

/// Only the members that are expected are compared, and floats within a relative `error`.
fn agrees(found: &Value, expected: &Value, error: f64) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => expected
            .iter()
            .all(|(name, value)| found.get(name).is_some_and(|it| agrees(it, value, error))),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            let [a, b] = [a, b].map(|number| number.as_f64().unwrap());
            // Some are recorded to only eleven places.
            (a - b).abs() <= error * a.abs().max(b.abs()).max(0.01)
        }
        _ => found == expected,
    }
}

#[test]
fn jobs_about_times() {
    assert_eq!(check_jobs("times"), 8);
}

#[test]
fn jobs_about_rows() {
    assert_eq!(check_jobs("rows"), 11);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn jobs_about_rows_on_real_files() {
    assert_eq!(check_jobs_on_files("rows"), 2);
}

#[test]
fn jobs_about_inputs() {
    assert_eq!(check_jobs("inputs"), 7);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn jobs_about_inputs_on_real_files() {
    assert_eq!(check_jobs_on_files("inputs"), 9);
}

#[test]
fn jobs_with_values_that_could_be_misread() {
    assert_eq!(check_jobs("misreads"), 22);
}

#[test]
fn jobs_with_expressions() {
    assert_eq!(check_jobs("expressions"), 9);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn jobs_with_expressions_on_real_files() {
    assert_eq!(check_jobs_on_files("expressions"), 1);
}

#[test]
fn jobs_with_other_layouts() {
    assert_eq!(check_jobs("layouts"), 7);
}

#[test]
fn jobs_with_steps() {
    assert_eq!(check_jobs("steps"), 1);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn jobs_with_totals_on_real_files() {
    assert_eq!(check_jobs_on_files("steps"), 1);
}

#[test]
fn jobs_that_are_right_or_refused() {
    assert_eq!(check_jobs("refused"), 44);
}

#[test]
fn jobs_in_formats_as_their_sources_have_them() {
    assert_eq!(check_jobs("formats"), 9);
}

#[test]
fn jobs_with_exact_answers() {
    assert_eq!(check_jobs("exact"), 14);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn jobs_with_exact_answers_on_real_files() {
    assert_eq!(check_jobs_on_files("exact"), 2);
}

#[test]
fn jobs_that_need_another_row() {
    assert_eq!(check_jobs("across"), 13);
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn jobs_that_need_another_row_on_real_files() {
    assert_eq!(check_jobs_on_files("across"), 3);
}
