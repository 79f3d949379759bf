//! Compares highwater's JSON scanner with `jiter` and `serde_json` on a file of JSON lines:
//!
//!     cargo bench --bench parsers -- FILE events|logs
//!
//! Each checks every line and finds the members that the benchmark's job needs of that kind of
//! input, on one thread, from memory.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

#[allow(dead_code, unused_imports)]
#[path = "../src/json/mod.rs"]
mod json;

const RUNS: usize = 7;

/// Each parser returns the bytes in the wanted members, so that they can be seen to agree.
type Parser = fn(&[u8], &[&str]) -> Option<usize>;

fn ours(mut bytes: &[u8], names: &[&str]) -> Option<usize> {
    let mut selector = json::Selector::default();
    let slots: Vec<_> = names.iter().map(|name| selector.path(name)).collect();
    let (mut scanner, mut total) = (json::Scanner::new(selector), 0);
    while !bytes.is_empty() {
        let found = scanner.on_one_line(bytes)?;
        total += slots
            .iter()
            .filter_map(|slot| found.get(*slot))
            .map(|raw| raw.bytes.len())
            .sum::<usize>();
        bytes = bytes[found.text.len()..].trim_ascii_start();
    }
    Some(total)
}

/// It does not check the UTF-8 of what it skips, which is in its favour.
fn jiter(bytes: &[u8], names: &[&str]) -> Option<usize> {
    let (mut parser, mut total) = (jiter::Jiter::new(bytes), 0);
    while parser.finish().is_err() {
        let is_wanted = |name: &[u8]| names.iter().any(|wanted| wanted.as_bytes() == name);
        let mut member = parser.next_object_bytes().ok()?.map(is_wanted);
        while let Some(wanted) = member {
            let (peek, start) = (parser.peek().ok()?, parser.current_index());
            parser.known_skip(peek).ok()?;
            total += if wanted {
                parser.current_index() - start
            } else {
                0
            };
            member = parser.next_key_bytes().ok()?.map(is_wanted);
        }
    }
    Some(total)
}

/// The members stay raw, since the other parsers do not convert them either.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    ts: &'a RawValue,
    page: &'a RawValue,
    bytes: &'a RawValue,
    latency_ms: &'a RawValue,
}

#[derive(Deserialize)]
struct Log<'a> {
    #[serde(borrow)]
    ts: &'a RawValue,
    http: &'a RawValue,
    latency_ms: &'a RawValue,
}

/// The UTF-8 is checked once, which is faster than for each member.
fn derived<'a, T: Deserialize<'a>, const N: usize>(
    bytes: &'a [u8],
    members: impl Fn(T) -> [&'a RawValue; N],
) -> Option<usize> {
    let lines = serde_json::Deserializer::from_str(str::from_utf8(bytes).ok()?).into_iter();
    let len = |line| {
        members(line)
            .iter()
            .map(|raw| raw.get().len())
            .sum::<usize>()
    };
    lines.map(|line| line.ok().map(len)).sum()
}

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1).filter(|arg| arg != "--bench");
    let (Some(path), Some(kind)) = (args.next(), args.next()) else {
        eprintln!("usage: cargo bench --bench parsers -- FILE events|logs");
        return Ok(());
    };
    let (names, serde_json): (&[&str], Parser) = match kind.as_str() {
        "events" => (&["ts", "page", "bytes", "latency_ms"], |bytes, _| {
            derived(bytes, |it: Event| [it.ts, it.page, it.bytes, it.latency_ms])
        }),
        "logs" => (&["ts", "http", "latency_ms"], |bytes, _| {
            derived(bytes, |it: Log| [it.ts, it.http, it.latency_ms])
        }),
        _ => bail!("the kind of input is `events` or `logs`, not `{kind}`"),
    };
    let bytes = std::fs::read(path)?;
    let lines = memchr::memchr_iter(b'\n', &bytes).count();
    let parsers: [(&str, Parser); 3] = [
        ("highwater", ours),
        ("jiter", jiter),
        ("serde_json", serde_json),
    ];
    let mut times = parsers.map(|_| Vec::new());
    let expected = ours(&bytes, names).context("a line is not a JSON object")?;
    for _ in 0..RUNS {
        for ((name, parser), times) in parsers.iter().zip(&mut times) {
            let start = Instant::now();
            ensure!(
                parser(black_box(&bytes), names) == Some(expected),
                "{name} disagrees"
            );
            times.push(start.elapsed());
        }
    }
    for ((name, _), mut times) in parsers.into_iter().zip(times) {
        times.sort();
        println!(
            "{name}: {} ns a line",
            times[RUNS / 2].as_nanos() / lines.max(1) as u128
        );
    }
    Ok(())
}
