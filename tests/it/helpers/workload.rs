//! Seeded, disorderly events, and the options that put them through every kind of state.

use fastrand::Rng;
use serde_json::{Value, json};

/// 2024-11-03T05:59:00Z: a minute before midnight in Mexico City, and before New York's clocks go
/// back.
const START_MS: i64 = 1_730_613_540_000;

pub const WINDOW_KINDS: [&str; 6] = [
    "--size 10s",
    "--size 10s --slide 4s --offset 1s",
    "--gap 2s",
    "--size 1m --tz America/New_York",
    "--size 1d --tz America/Mexico_City",
    "--size 1m --step 25s --tz America/New_York",
];

/// Every function that works in any window. Only `collect_tag` depends on the order of arrival.
pub const AGGREGATES: &str = "--agg count,count:n,sum:n,avg:n,min:x,max:x,first:ts,last:ts \
    --agg distinct:tag,collect:tag,p50:n,p99.9:x,median:n,duration,sequence:ts \
    --agg 'high=share if n > 500, low=max:n if n < 500'";

/// Each window kind under each watermark policy, with aggregates that show any change of order.
pub fn jobs() -> Vec<String> {
    let policies = [
        "",
        "--update-for 8s",
        "--per-key",
        "--max-jump 1m",
        "--per-key --max-jump 1m --update-for 8s",
    ];
    let common = format!("--max-delay 2s --key k {AGGREGATES} --agg sum:x,first:id,last:id");
    WINDOW_KINDS
        .iter()
        .flat_map(|kind| policies.map(|policy| format!("{kind} {policy} {common}")))
        .chain(remembering_jobs())
        .collect()
}

/// Jobs that remember ids, silent keys, last readings and earlier rows.
pub fn remembering_jobs() -> Vec<String> {
    let jobs = [
        "--size 10s --key k --dedup tag --fill --where n>200 --agg count,increase:n",
        "--size 10s --slide 4s --key k --dedup tag --fill-for 30s --top 2",
        "--gap 2s --key k --dedup tag --update-for 8s --where n>200",
        "--size 2s --fill --max-jump 1m --where n>900 --agg count --having count<2",
        "--size 10s --key k --per-key --dedup k,tag --since 2024-11-03T05:59:10Z --agg increase:x",
        "--size 5s --key k --fill --agg 'count, rate:n, time_avg:x, seconds if n > 500, last:id by n' \
            --column 'so_far=count / total(count) + coalesce(previous(so_far), 0)' \
            --column 'before=previous(count, 20s)'",
    ];
    jobs.map(|job| format!("{job} --max-delay 2s --agg sequence:id"))
        .into()
}

/// Events with ties, stragglers, bad values and silences, fit to be windowed with `options`.
pub fn events(rng: &mut Rng, count: usize, options: &str) -> Vec<Value> {
    let keys = [json!("a"), json!("é\t\""), json!(200), json!(null)];
    // Unguarded, one wrong clock would make all the rest late.
    let wrong_clocks = options.contains("--max-jump");
    let mut now = START_MS;
    let event = |id| {
        now += match rng.u8(..100) {
            0 => 90_000,
            _ => 500 * rng.i64(0..3),
        };
        let ts = match rng.u8(..40) {
            0 if wrong_clocks => now + 3_600_000,
            1..8 => now - 500 * rng.i64(0..50),
            _ => now - 500 * rng.i64(0..5),
        };
        let n = match rng.u8(..30) {
            0 => json!("n/a"),
            1 => json!(null),
            _ => json!(rng.i64(-50..1000)),
        };
        let (k, x) = (&keys[rng.usize(..keys.len())], rng.f64() * 200.0 - 20.0);
        let tag = format!("t{}", rng.u8(..12));
        json!({"ts": ts, "id": id, "k": k, "n": n, "x": x, "tag": tag})
    };
    (0..count).map(event).collect()
}

/// [`events`] as a file, with a line to reject now and then.
pub fn log(rng: &mut Rng, count: usize, options: &str) -> String {
    let mut log = String::new();
    for event in events(rng, count, options) {
        log += &format!("{event}\n");
        log += match rng.u8(..60) {
            0 => "not JSON\n",
            1 => "{\"ts\":\"yesterday\"}\n",
            _ => "",
        };
    }
    log
}

pub fn to_lines<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values
        .into_iter()
        .map(|value| format!("{value}\n"))
        .collect()
}

/// One event for each of these seconds after 10:00.
pub fn ticks(seconds: std::ops::Range<u64>) -> String {
    let line = |id| format!("{{\"ts\":{},\"id\":{id}}}\n", 1_705_312_800 + id);
    seconds.map(line).collect()
}
