//! The splitters, on made-up lines and on public conformance suites.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Splitter;
use super::csv::Csv;
use crate::decode::dialect::Header;
use crate::decode::framing::LineFramer;
use crate::io::frame::Place;

/// The cells that are not empty, as `name=value|name=value`.
fn cells(splitter: &mut Splitter, line: &str) -> Result<String, &'static str> {
    let cells = splitter
        .list(line.as_bytes())?
        .into_iter()
        .filter(|(_, cell)| !cell.is_empty());
    let pairs = cells.map(|(name, cell)| format!("{name}={}", String::from_utf8_lossy(&cell)));
    Ok(pairs.collect::<Vec<_>>().join("|"))
}

fn table(header: &[u8]) -> Splitter {
    Splitter::Csv(
        Csv::with_header(
            &Header {
                separator: b',',
                bytes: header.into(),
            },
            &None,
        )
        .into(),
    )
}

#[test]
fn cells_of_a_table_lose_their_quotes_and_only_bare_ones_their_spaces() {
    let table = &mut table(b"a, b ,\"a\"");
    for (row, expected) in [
        ("1, 2 ,3", "a=1|b=2|a_2=3"),
        (r#" "x,""y"" " ,5" pipe,"""#, r#"a=x,"y" |b=5" pipe"#),
        ("1,,,,\r", "a=1"),
    ] {
        assert_eq!(cells(table, row).as_deref(), Ok(expected));
    }
    for (row, words) in [
        ("1,2,3,4", "more cells"),
        ("\"1,2", "never closed"),
        ("\"1\"2,3", "after"),
        ("\"1\"2\"", "after"),
    ] {
        assert!(cells(table, row).unwrap_err().contains(words), "{row}");
    }
}

#[test]
fn an_access_log_has_its_fields_in_all_common_forms() {
    for (line, expected) in [
        (
            r#"::1 - ann b [T] "GET /a%20b?q=1 HTTP/2.0" 200 - "-" "x \"y\" \xC3\xA9" "1.2.3.4" rt=0.5 up="a b""#,
            "client=::1|user=ann b|time=T|method=GET|path=/a%20b|query=q=1|protocol=HTTP/2.0|status=200|agent=x \"y\" é|rt=0.5|up=a b",
        ),
        (
            r#"example.org:80 10.0.0.1 - - [T] "-" 408 0"#,
            "client=10.0.0.1|time=T|status=408|bytes=0",
        ),
    ] {
        assert_eq!(cells(&mut Splitter::Access, line).as_deref(), Ok(expected));
    }
}

fn conformance(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("HIGHWATER_TEST_DATA").unwrap())
        .join("data/conformance")
        .join(name)
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn csv_spectrum_is_read_as_it_says() {
    let files = conformance("csv-spectrum")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: Vec<_> = files
        .filter(|path| path.extension().unwrap() == "csv")
        .collect();
    assert_eq!(files.len(), 11);
    for path in files {
        let framer = LineFramer::new(
            Place::at_line(0, 1),
            b'\n',
            usize::MAX,
            Some(Csv::new(b',')),
        );
        let rows = framer.frames_of(&std::fs::read(&path).unwrap());
        let mut table = table(&rows[0].bytes);
        let records = rows[1..].iter().map(|row| {
            let cells = table.list(&row.bytes).unwrap().into_iter();
            Value::Object(
                cells
                    .map(|(name, cell)| (name, json!(String::from_utf8(cell).unwrap())))
                    .collect(),
            )
        });
        let expected = std::fs::read(path.with_extension("json")).unwrap();
        assert_eq!(
            Value::from_iter(records),
            serde_json::from_slice::<Value>(&expected).unwrap(),
            "{path:?}"
        );
    }
}

#[test]
#[ignore = "needs HIGHWATER_TEST_DATA"]
fn logfmt_is_read_as_go_reads_it_but_for_quoted_keys_equals_signs_in_values_and_stray_backslashes()
{
    let cases = std::fs::read_to_string(conformance("logfmt.jsonl")).unwrap();
    assert_eq!(cases.lines().count(), 28);
    for case in cases
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let hex = case["input_hex"].as_str().unwrap_or_default();
        let mut input: Vec<u8> = (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
            .collect();
        input.extend(case["input"].as_str().unwrap_or_default().bytes());
        let pair = |(key, cell): (String, Vec<u8>)| {
            json!([
                key,
                String::from_utf8(cell).ok().filter(|it| !it.is_empty())
            ])
        };
        let record = |line| {
            Some(Value::from_iter(
                Splitter::Logfmt.list(line).ok()?.into_iter().map(pair),
            ))
        };
        let records: Option<Value> = input
            .split_inclusive(|&byte| byte == b'\n')
            .map(record)
            .collect();
        match &input[..] {
            b"a==" => assert_eq!(records, Some(json!([[["a", "="]]]))),
            b"a=1\nk=b=ar" => assert_eq!(records.unwrap()[1], json!([["k", "b=ar"]])),
            b"a=1\n\"k\"=bar" => assert_eq!(records.unwrap()[1], json!([["k", "bar"]])),
            br#"a="\u1""# => assert_eq!(records, Some(json!([[["a", r"\u1"]]]))),
            _ => assert_eq!(records.as_ref(), case.get("records"), "{case}"),
        }
    }
}
