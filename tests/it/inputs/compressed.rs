//! Inputs that are compressed, or in another encoding.

use std::fs;

use crate::helpers::binary::{Run, run, run_in};
use crate::helpers::compression::{PACKINGS, gzip, utf16, zstd};
use crate::helpers::scratch::{OUTPUTS, Scratch};
use crate::helpers::workload::ticks;

const OPTIONS: &str = "--size 1m --max-delay 0s --agg count,sum:id";

#[test]
#[ignore = "slow"]
fn slow_every_packing_gives_what_the_plain_text_does() {
    // Long enough for a file to be unpacked on a thread of its own.
    let log = ticks(0..100_000) + "nonsense ü\n" + ticks(5..7).trim_end();
    let expected = Scratch::after_one_run(OPTIONS, &log);
    for packing in &PACKINGS[1..] {
        let bytes = packing(&log);
        let dir = Scratch::with("log", &bytes);
        for input in ["log --threads 1", "log --threads 3", "-"] {
            let args = format!("window {OPTIONS} {OUTPUTS} {input}");
            run_in(&dir, &args, &bytes).exits(0).says(":100001");
            dir.assert_same_outputs(&expected);
        }
    }
}

#[test]
fn a_cut_or_damaged_input_is_an_error_that_names_it() {
    for (whole, format) in [(gzip(ticks(0..500)), "gzip"), (zstd(ticks(0..500)), "zstd")] {
        let mut damaged = whole.clone();
        damaged[whole.len() - 1] ^= 1;
        let cut = |len| (&whole[..len], "cut short");
        let len = whole.len();
        for (bytes, cause) in [cut(5), cut(len / 2), cut(len - 1), (&damaged, "damaged")] {
            let dir = Scratch::with("log", bytes);
            for (input, name) in [
                ("log", "log"),
                ("-", "stdin"),
                ("--state s --flush log", "log"),
            ] {
                run_in(&dir, &format!("window {OPTIONS} {input}"), bytes)
                    .exits(1)
                    .says(&format!("cannot read {name}: its {format} data is {cause}"));
            }
        }
    }
}

#[test]
fn other_compressions_are_named() {
    for (start, name) in [
        (&b"\xfd7zXZ\0\0\x04"[..], "with xz"),
        (b"BZh91AY&SY\x01", "with bzip2"),
        (b"PK\x03\x04\x14\0", "with zip"),
    ] {
        let dir = Scratch::with("log", start);
        for args in ["sort log", "sort -", "merge log"] {
            run_in(&dir, args, start).exits(1).says(name);
        }
    }
    run("sort", format!("BZh is a banner\n{}", ticks(0..3))).exits(0);
}

#[test]
fn a_line_in_another_encoding_names_the_option_that_reads_it() {
    let text = "{\"ts\":1705312800,\"city\":\"Köln\"}\n";
    let latin1: Vec<u8> = text.chars().map(|c| c as u8).collect();
    for (bytes, label) in [
        (latin1, "latin1"),
        (utf16(text, u16::to_le_bytes), "utf-16le"),
        (utf16(text, u16::to_be_bytes), "utf-16be"),
    ] {
        let job = "window --size 1m --key city";
        run(job, &bytes).exits(1).says("--encoding");
        let rows = run(&format!("{job} --encoding {label}"), &bytes).exits(0);
        assert_eq!(rows.json()[0]["city"], "Köln");
    }
    run("sort --encoding klingon", "").exits(2).says("latin1");
}

#[test]
fn lines_that_were_written_can_be_read_by_the_same_command() {
    let lines = [
        "{\"ts\":1705312900,\"a\":\"ä\"}\n",
        "{\"ts\":1705312800,\"a\":\"ö\"}\n",
        "ü\n",
    ];
    let dir = Scratch::with("log", utf16(&lines.concat(), u16::to_le_bytes));
    let job = "sort --max-delay 0s --encoding utf-16le";
    dir.run(&format!("{job} {OUTPUTS} log")).exits(0);
    for (name, line) in ["out", "late", "rejects"].into_iter().zip(lines) {
        assert_eq!(dir.read(name), format!("\u{feff}{line}"));
    }
    for name in ["out", "late"] {
        assert_eq!(dir.run(&format!("{job} {name}")).stdout, dir.read(name));
    }
}

#[test]
fn a_table_is_written_with_one_byte_order_mark_above_its_header() {
    let table = "\u{feff}time,Größe\n2024-01-15T10:00:00Z,1\n";
    let latin1: Vec<u8> = table.chars().skip(1).map(|c| c as u8).collect();
    for input in [&latin1, table.as_bytes()] {
        assert_eq!(run("sort --encoding latin1", input).exits(0).stdout, table);
    }
}

#[test]
fn partials_may_be_compressed() {
    let partials = run("window --size 1m --partial", ticks(0..200))
        .exits(0)
        .stdout;
    let dir = Scratch::with("partials", gzip(partials));
    let expected = run("window --size 1m", ticks(0..200)).stdout;
    assert_eq!(dir.run("merge partials").exits(0).stdout, expected);
}

fn update(dir: &Scratch, rest: &str) -> Run {
    dir.run(&format!("window {OPTIONS} {OUTPUTS} --state state {rest}"))
}

#[test]
fn a_log_goes_on_in_its_compressed_copy_however_far_gzip_has_got() {
    let (dir, whole) = (Scratch::with("log", ticks(0..300)), gzip(ticks(0..700)));
    update(&dir, "log").exits(0);
    dir.write("log", ticks(700..710));
    dir.write("log.1", ticks(0..700));
    for len in [0, 2, 3, whole.len() / 2, whole.len() - 1, whole.len()] {
        dir.write("log.1.gz", &whole[..len]);
        let run = update(&dir, "log log.1 log.1.gz").exits(0);
        let is_half = (2..whole.len()).contains(&len);
        assert_eq!(run.stderr.contains("log.1.gz waits"), is_half, "{run:?}");
        assert!(!run.stderr.contains("vanished"), "{run:?}");
    }
    fs::remove_file(dir.path("log.1")).unwrap();
    for rest in ["log log.1.gz", "log --flush"] {
        let run = update(&dir, rest).exits(0);
        assert!(!run.stderr.contains("log.1"), "{run:?}");
    }
    dir.assert_same_outputs(&Scratch::after_one_run(OPTIONS, &ticks(0..710)));
}

#[test]
fn a_finished_file_is_not_unpacked_again() {
    for log in [ticks(0..50_000), ticks(0..50_000) + "{\"ts\""] {
        let mut bytes = gzip(log);
        let dir = Scratch::with("log.gz", &bytes);
        update(&dir, "log.gz").exits(0);
        let stats = dir.read("stats");
        // Only unpacking could find this damage.
        let middle = bytes.len() / 2;
        bytes[middle..middle + 100].fill(0xff);
        dir.write("log.2.gz", bytes);
        update(&dir, "log.2.gz").exits(0);
        assert_eq!(dir.read("stats"), stats);
    }
}

#[test]
fn a_packed_log_may_grow_and_its_last_line_waits() {
    let log = ticks(0..400);
    let log = log.trim_end();
    for packing in PACKINGS {
        let (dir, bytes) = (Scratch::new(), packing(log));
        for len in (0..bytes.len())
            .step_by(bytes.len() / 10 * 2 + 1)
            .chain([bytes.len()])
        {
            dir.write("log", &bytes[..len]);
            update(&dir, "log").exits(0);
        }
        assert!(dir.read("stats").contains("\"read\":399"));
        update(&dir, "log --flush").exits(0);
        dir.assert_same_outputs(&Scratch::after_one_run(OPTIONS, log));
        update(&dir, "log --encoding latin1")
            .exits(1)
            .says("--encoding");
    }
}
