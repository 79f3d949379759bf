//! Runs the examples in the README and the docs. In a `console` block, a line that starts with `$`
//! is a command, indented lines go on with it, and the rest is what it prints.

use std::fs;
use std::path::Path;

use crate::helpers::binary::{Run, program, run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(String, String)> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = docs.chain([Path::new(ROOT).join("README.md")]);
    paths
        .map(|path| {
            (
                path.display().to_string(),
                fs::read_to_string(path).unwrap(),
            )
        })
        .collect()
}

/// A block's commands, and what they print.
fn split(block: &str) -> (String, String) {
    let (mut script, mut printed, mut goes_on) = (String::new(), String::new(), false);
    for line in block.split_inclusive('\n') {
        match line.strip_prefix("$ ").or(goes_on.then_some(line)) {
            Some(command) => script += command,
            None => printed += line,
        }
        goes_on = script.ends_with("\\\n") || script.ends_with("|\n");
    }
    (script, printed)
}

#[test]
fn every_example_prints_what_the_page_shows() {
    let bin = Path::new(env!("CARGO_BIN_EXE_highwater")).parent().unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let mut blocks = 0;
    for (name, page) in pages() {
        for block in page.split("```console\n").skip(1) {
            let (script, printed) = split(block.split("```").next().unwrap());
            let dir = tempfile::tempdir().unwrap();
            std::os::unix::fs::symlink(
                Path::new(ROOT).join("examples"),
                dir.path().join("examples"),
            )
            .unwrap();
            let mut bash = program("bash");
            bash.args([
                "-ec",
                &format!("exec 2>&1\n{}", script.replace("cargo run -q", "highwater")),
            ]);
            bash.current_dir(&dir).env("PATH", &path);
            let run = Run::of(bash, "");
            assert_eq!(
                (run.code, run.stdout),
                (Some(0), printed),
                "{name}:\n{script}"
            );
            blocks += 1;
        }
    }
    assert!(blocks > 10, "{blocks}");
}

#[test]
fn every_option_is_in_the_docs() {
    let docs: String = pages().into_iter().map(|(_, page)| page).collect();
    for command in ["", "window", "advise", "sort", "merge"] {
        let help = run(&format!("{command} --help"), "").exits(0).stdout;
        let words = help.split(|c: char| c != '-' && !c.is_ascii_lowercase());
        for option in
            words.filter(|word| word.starts_with("--") && !["--help", "--version"].contains(word))
        {
            assert!(
                docs.contains(&format!("`{option}")),
                "{option} of {command:?}"
            );
        }
    }
}
