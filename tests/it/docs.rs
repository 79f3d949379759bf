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

/// Runs a script in a folder that has `examples`. What it prints is all in `stdout`.
fn run_script(script: &str) -> Run {
    let bin = Path::new(env!("CARGO_BIN_EXE_highwater")).parent().unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let dir = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(
        Path::new(ROOT).join("examples"),
        dir.path().join("examples"),
    )
    .unwrap();
    let mut bash = program("bash");
    bash.args(["-ec", &format!("exec 2>&1\n{script}")]);
    bash.current_dir(&dir).env("PATH", &path);
    Run::of(bash, "")
}

#[test]
fn every_example_prints_what_the_page_shows() {
    let mut blocks = 0;
    for (name, page) in pages() {
        for block in page.split("```console\n").skip(1) {
            let (script, printed) = split(block.split("```").next().unwrap());
            let run = run_script(&script);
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
#[ignore = "needs duckdb"]
fn real_duckdb_reads_and_writes_parquet_as_the_guide_shows() {
    let guide = fs::read_to_string(Path::new(ROOT).join("docs/guide.md")).unwrap();
    let recipe = guide.split("```").find_map(|it| {
        it.strip_prefix("sh\n")
            .filter(|it| it.starts_with("duckdb"))
    });
    let run = run_script(&format!(
        "set -o pipefail
        duckdb -c \"COPY (FROM 'examples/app.jsonl') TO 'app.parquet'\"
        {}
        duckdb -csv -noheader -c \"SELECT count(*), sum(count) FROM 'rows.parquet'\"",
        recipe.unwrap()
    ));
    assert_eq!((run.code, &*run.stdout), (Some(0), "4,291\n"));
}

fn options_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c != '-' && !c.is_ascii_lowercase());
    words.filter(|word| word.starts_with("--") && word.len() > 2)
}

#[test]
fn every_option_is_in_the_docs() {
    let page = |name| fs::read_to_string(Path::new(ROOT).join("docs").join(name)).unwrap();
    let docs = page("reference.md") + &page("protocol.md");
    let known: Vec<_> = options_in(&docs).chain(["--help", "--version"]).collect();
    for command in ["", "window", "describe", "advise", "sort", "merge"] {
        let help = run(&format!("help {command}"), "").exits(0).stdout;
        assert!(options_in(&help).count() > 3, "{help}");
        for option in options_in(&help) {
            assert!(known.contains(&option), "{option} of {command:?}");
        }
    }
}
