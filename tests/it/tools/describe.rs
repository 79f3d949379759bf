//! `highwater describe`.

use serde_json::{Value, json};

use crate::helpers::binary::run;
use crate::helpers::node_client::assert_has;

fn describe(input: impl AsRef<[u8]>) -> Value {
    assert!(
        run("describe", &input)
            .exits(0)
            .stdout
            .starts_with("file    stdin\n")
    );
    run("describe --json", input).exits(0).json().remove(0)
}

#[test]
fn a_table_is_shown_with_its_dialect_its_span_and_its_fields_in_order() {
    let found =
        describe("Report\n\nwhen;city;kWh\n07.05.2024 10:00;Graz;0,5\n06.05.2024 10:00;;n/a\n");
    let expected = json!({
        "format": "csv", "separator": ";", "decimal_mark": "comma", "time": "when", "events": 2,
        "first": "2024-05-06T10:00:00Z", "last": "2024-05-07T10:00:00Z",
        "fields": [
            {"name": "when", "kind": "time", "events": 2, "sample": "07.05.2024 10:00"},
            {"name": "city", "kind": "text", "events": 1, "sample": "Graz"},
            {"name": "kWh", "kind": "number or text", "events": 2, "sample": "0,5"},
        ],
    });
    assert_has(&found, &expected);
}

#[test]
fn fields_have_the_names_that_options_take() {
    for (input, names) in [
        (
            r#"{"ts":1700000000,"http":{"status":200},"tags":[]}"#,
            ["ts", "http.status", "tags"],
        ),
        (
            "2024-05-06 10:00:00 done took=5ms",
            ["time", "message", "took"],
        ),
        ("a,b,c\n1,2,3\n4,5,6\n", ["a", "b", "c"]),
    ] {
        let found = describe(input);
        let fields = found["fields"].as_array().unwrap().iter();
        assert_eq!(fields.map(|it| &it["name"]).collect::<Vec<_>>(), names);
    }
}

#[test]
fn what_another_tool_would_refuse_is_shown_with_its_remedy() {
    for (input, remedy) in [
        (&b"d,v\n03/04/2024,1\n"[..], "--time-format"),
        (b"d,v\n2024-03-04,\"1,021\"\n", "--decimal-point"),
        (b"date,v,clock\n2024-03-04,1,10:00\n", "--time 'date,clock'"),
        (b"a,2024-03-04,1\nb,2024-03-05,2\n", "--header"),
        (b"Jan 15 10:00:01 db1 started\n", "--year"),
        (b"{\"n\":1}\n", "--time"),
        (b"d,city\n2024-03-04,K\xf6ln\n", "--encoding"),
        (b"d\0,\0v\0\n\0", "--encoding"),
        (b"some words\nand more\n", "--pattern"),
        (b"PAR1\x15\x04\x15", "Parquet"),
        (b"\xfd7zXZ\0\0", "unpack"),
    ] {
        let found = describe(input);
        assert!(found["open"].to_string().contains(remedy), "{found}");
    }
    assert_eq!(
        run("describe --json --year 2024", "Jan 15 10:00:01 up\n").json()[0]["first"],
        "2024-01-15T10:00:01Z"
    );
    assert_has(&describe(""), &json!({"events": 0, "format": null}));
}
