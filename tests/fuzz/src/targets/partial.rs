//! `merge`, on partials whose checksums have been made right.

use std::fmt::Write;
use std::fs;

use serde_json::value::RawValue;

use crate::job;
use crate::pipe::merge;

pub fn check(bytes: &[u8]) {
    let mut partials = String::new();
    for line in String::from_utf8_lossy(bytes).lines() {
        let summed = line.rsplit_once(",\"crc32\":").map_or(line, |it| it.0);
        let checksum = crc32fast::hash(summed.as_bytes());
        writeln!(partials, "{summed},\"crc32\":{checksum}}}").unwrap();
    }
    // These can rightly ask for billions of rows, and `merge` writes them all.
    if partials.contains("fill")
        || partials.contains("step")
        || partials.contains("\"slide\"") && !partials.contains(r#""size":"2m","slide":"1m""#)
    {
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let [input, output] = ["in", "out"].map(|name| dir.path().join(name).display().to_string());
    fs::write(&input, &partials).unwrap();
    for format in ["chart", "table", "csv", "jsonl"] {
        let args = job::parse([&input, "--quiet", "--format", format, "--output", &output]);
        if merge::run(args.unwrap()).is_err() {
            return;
        }
    }
    for row in fs::read_to_string(output).unwrap().lines() {
        assert!(serde_json::from_str::<&RawValue>(row).is_ok(), "{row}");
    }
}
