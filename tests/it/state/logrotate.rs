//! The cron recipe, `app.log*`, against the real logrotate.

use std::process::Command;

use crate::helpers::binary::json_lines;
use crate::helpers::scratch::Scratch;
use crate::helpers::workload::ticks;

const ROUNDS: u64 = 6;
const LINES_PER_ROUND: u64 = 150;

fn update(dir: &Scratch, rest: &str) {
    let logs = dir.logs();
    let job = "window --size 1m --max-delay 0s --agg collect:id --state state -o out";
    let run = dir.run(&format!("{job} {rest} {logs}")).exits(0);
    assert!(!run.stderr.contains("vanished"), "{logs}: {}", run.stderr);
}

fn rotate(dir: &Scratch, directives: &[&str], round: u64) {
    // All rounds are on one day, so each gets a date of its own by hand.
    let config = format!(
        "\"{}\" {{\nrotate 3\ndateformat -2024050{round}\n{}\n}}\n",
        dir.path("app.log").display(),
        directives.join("\n")
    );
    dir.write("config", config);
    let mut logrotate = Command::new("logrotate");
    logrotate.args(["--force", "--state", "status", "config"]);
    let status = logrotate.current_dir(dir).status();
    assert!(status.expect("logrotate is not on the PATH").success());
}

#[test]
#[ignore = "needs logrotate"]
fn real_logrotate_loses_and_repeats_no_line() {
    for method in ["create", "copytruncate"] {
        for compression in ["nocompress", "compress", "compress\ndelaycompress"] {
            for naming in ["nodateext", "dateext"] {
                let (dir, directives) = (Scratch::new(), [method, compression, naming]);
                for round in 0..ROUNDS {
                    let first = round * LINES_PER_ROUND;
                    dir.append("app.log", ticks(first..first + 100));
                    // One log comes and is rotated without any run having seen it.
                    if round != 2 {
                        update(&dir, "");
                    }
                    dir.append("app.log", ticks(first + 100..first + LINES_PER_ROUND));
                    rotate(&dir, &directives, round);
                }
                update(&dir, "--flush");

                let rows = json_lines(&dir.read("out"));
                let ids = rows
                    .iter()
                    .flat_map(|row| row["collect_id"].as_array().unwrap());
                let mut ids: Vec<_> = ids.map(|id| id.as_u64().unwrap()).collect();
                ids.sort();
                let expected: Vec<_> = (0..ROUNDS * LINES_PER_ROUND).collect();
                assert_eq!(ids, expected, "{directives:?}");
            }
        }
    }
}
