//! Stored cases: Apache Flink's answers to generated inputs, and inputs that trip up other engines.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::helpers::binary::{fixture, json_lines, public_data};
use crate::helpers::pipe_tools::lines;
use crate::helpers::scratch::Scratch;

/// Runs the cases in a file, and returns how many there were.
pub fn check_cases(path: &Path) -> usize {
    let cases = json_lines(&fs::read_to_string(path).unwrap());
    cases.iter().for_each(check_case);
    cases.len()
}

fn check_case(case: &Value) {
    let name = &case["name"];
    let input = match case["file"].as_str() {
        Some(file) => fs::read_to_string(public_data(file)).unwrap(),
        None => lines(strings(&case["input"])),
    };
    let args = [vec!["window"], strings(&case["args"])].concat();
    let outcome = Scratch::new().account_args(&args, &input);

    // Rows may come in any order, and only the columns that the case gives are compared.
    let mut rows = outcome.rows();
    for expected in case["rows"].as_array().unwrap() {
        let columns = expected.as_object().unwrap();
        let agrees = |row: &Value| {
            columns
                .iter()
                .all(|(name, value)| row.get(name) == Some(value))
        };
        let Some(found) = rows.iter().position(agrees) else {
            panic!("{name}: no row {expected} in:\n{}", outcome.stdout);
        };
        rows.remove(found);
    }
    assert!(rows.is_empty(), "{name}: unexpected rows {rows:?}");

    let input: Vec<&str> = input.lines().collect();
    let numbers = case["late_lines"].as_array().unwrap();
    let late = numbers
        .iter()
        .map(|n| input[n.as_u64().unwrap() as usize - 1]);
    assert_eq!(outcome.late, lines(late), "{name}");
    assert_eq!(outcome.stat("rejected"), 0, "{name}");
}

pub fn strings(array: &Value) -> Vec<&str> {
    let items = array.as_array().unwrap();
    items.iter().map(|item| item.as_str().unwrap()).collect()
}

#[test]
fn rows_and_late_events_are_those_of_flink() {
    assert_eq!(check_cases(&fixture("flink-small.jsonl")), 60);
}

#[test]
fn known_pitfalls_are_avoided() {
    assert_eq!(check_cases(&fixture("pitfalls.jsonl")), 14);
}
