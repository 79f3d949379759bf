//! Amounts, log lines and files as real programs write them.

use serde_json::{Value, json};

use crate::helpers::binary::run;
use crate::helpers::compression::{gzip, zstd};
use crate::helpers::workload::ticks;

#[test]
fn an_amount_with_one_meaning_is_a_number_and_stays_text_as_a_key() {
    for (text, number) in [
        ("1,021.25", json!(1021.25)),
        ("1.021,25", json!(1021.25)),
        ("-1 021,5", json!(-1021.5)),
        ("1\u{202f}021", json!(1021)),
        ("1'021.5", json!(1021.5)),
        ("12,34,567", json!(1_234_567)),
        ("1.234.567", json!(1_234_567)),
        ("−3.5", json!(-3.5)),
        ("(3.5)", json!(-3.5)),
        ("3.5-", json!(-3.5)),
        ("１２．５", json!(12.5)),
        ("1,021", Value::Null),
        ("10.0.0.1", Value::Null),
        ("1,02.5", Value::Null),
        ("1 021 x", Value::Null),
    ] {
        let event = json!({"ts": 1_705_312_800, "v": text}).to_string();
        let run = run(
            "window --lenient --size 1h --key v --agg 'sum:v,n=count if v < 1e9'",
            event,
        )
        .exits(0);
        let row = &run.json()[0];
        assert_eq!((&row["v"], &row["sum_v"]), (&json!(text), &number));
        assert_eq!(row["n"], u8::from(!number.is_null()));
    }
}

#[test]
fn keys_may_be_quoted_and_users_have_brackets_and_escapes() {
    let logfmt = "time=2024-05-06T10:00:00Z \"a b\"=1\n";
    assert_eq!(
        run("window --size 1h --key 'a b'", logfmt).json()[0]["a b"],
        1
    );
    let rest = r#"[06/May/2024:10:00:00 +0000] "GET / HTTP/1.1" 200 1"#;
    for (who, user) in [
        ("::1 - a[1]", "a[1]"),
        (r"::1,10.0.0.1 - \x22o] [k", "\"o] [k"),
        (r"::1 - A\uwe", r"A\uwe"),
    ] {
        let rows = run(
            "window --size 1h --key client,user",
            format!("{who} {rest}\n"),
        )
        .json();
        assert_eq!(
            (&rows[0]["client"], &rows[0]["user"]),
            (&json!("::1"), &json!(user))
        );
    }
}

#[test]
fn a_binary_file_is_named_without_its_bytes() {
    let bytes: Vec<u8> = (0..=255).cycle().skip(1).take(3000).collect();
    for (start, kind) in [(&b"PAR1"[..], "a Parquet file"), (b"", "binary data")] {
        let said = run("window --size 1h", [start, &bytes].concat())
            .exits(1)
            .says(kind)
            .stderr;
        assert!(
            said.lines().count() == 1 && said.is_ascii() && !said.contains('\\'),
            "{said}"
        );
    }
}

#[test]
fn padding_and_skippable_frames_are_passed_over_and_a_long_window_is_named() {
    let padded = [
        gzip(ticks(0..2)),
        vec![0; 600],
        gzip(ticks(2..5)),
        vec![0; 9],
    ]
    .concat();
    let skipping = [&b"\x5e\x2a\x4d\x18\x01\0\0\0x"[..], &zstd(ticks(0..5))].concat();
    for bytes in [padded, skipping] {
        assert_eq!(
            run("window --size 1h", bytes).exits(0).json()[0]["count"],
            5
        );
    }
    run("sort", b"\x28\xb5\x2f\xfd\x00\xa0\x01\0\0")
        .exits(1)
        .says("unpacked first");
}

#[test]
fn csv_cells_cannot_be_split_into_a_formula() {
    let event = r#"{"ts":1705312800,"k":"x;=1+1;","j":"a\tb"}"#;
    let rows = run("window --size 1h --key k,j --format csv", event).stdout;
    assert!(rows.ends_with("\"x;=1+1;\",\"a\tb\",1\r\n"), "{rows}");
}

#[test]
fn a_field_is_offered_only_if_it_is_near() {
    for (key, hint) in [
        ("level", "there are"),
        ("user", "always empty"),
        ("usr", "nearest is `user`"),
    ] {
        run(
            &format!("window --size 1h --key {key}"),
            "time,user\n2024-05-06,\n",
        )
        .says(hint);
    }
}

#[test]
fn a_field_that_is_there_is_not_taken_for_arithmetic() {
    run("window --key c-ip", "time,c-ip\n2024-05-06,\n")
        .says("the field `c-ip`; it is there, but always empty");
}
