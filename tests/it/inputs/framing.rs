//! How bytes are cut into events, for files as people save or type them.

use crate::helpers::pipe_tools::{ORIGIN, Outcome, events, window};

/// Collects the member `n` of each event. In `text`, `@` stands for a time member.
fn read(text: impl AsRef<[u8]>) -> Outcome {
    let pieces: Vec<&[u8]> = text.as_ref().split(|&byte| byte == b'@').collect();
    let input = pieces.join(format!(r#""ts":{ORIGIN}"#).as_bytes());
    window("--size 1m --agg n=collect:n", input)
}

#[track_caller]
fn assert_read(outcome: &Outcome, numbers: &[u64], rejected: u64, case: &str) {
    let fates = [numbers.len() as u64, 0, rejected];
    assert_eq!(outcome.fates(), fates, "{case:?}: {}", outcome.stderr);
    assert_eq!(
        outcome.rows()[0]["n"],
        serde_json::json!(numbers),
        "{case:?}"
    );
}

#[test]
fn the_layout_of_a_file_does_not_change_its_events() {
    // `1`, `2` and `3` stand for events, and `<` and `>` for the halves of the second.
    for layout in [
        "1\n2\n3\n",
        "1\n2\n3",
        "1\r\n2\r\n3\r\n",
        "1\r2\r3\r",
        "\u{feff}1\n2\n3\n",
        "\n\n1\n \t\n2\r\n\r\n3\n\n",
        "  1\n\t2  \n 3\n",
        "123",
        "1 2\n3\n",
        "1,\n2,\n3,\n",
        "1\n<\n>\n3\n",
        "1\r\n<\r\n\r\n    >\r\n3\r\n",
        "1 <\n> 3\n",
        "[1,2,3]",
        "[1,\n2,\n3]\n",
        "[\n1,\n2,\n3\n]\n",
        "[\n  1,\n  <\n  >,\n  3,\n]\n",
        "\u{feff} [ 1 , 2 , 3 ]\r\n",
    ] {
        let expand = |c| match c {
            '1'..='3' => format!(r#"{{@,"n":{c}}}"#),
            '<' => "{@,".into(),
            '>' => r#""n":2}"#.into(),
            _ => c.to_string(),
        };
        let outcome = read(layout.chars().map(expand).collect::<String>());
        assert_read(&outcome, &[1, 2, 3], 0, layout);
    }
}

#[test]
fn an_object_may_hold_anything_that_is_json() {
    for text in [
        "{\n@,\n\"o\": {\n\"n\": 9\n},\n\"n\": 1\n}\n",
        "{\n  @,\n  \"list\": [\n    {\"n\": 9}\n  ],\n  \"n\": 1\n}\n",
        "{\n@,\n\"list\": [\n{\n\"n\": 9\n}\n],\n\"n\"\n:\n1\n}\n",
        r#"{"s":"}{ \" ] \\",@,"n":1}"#,
        r#"{ "" : [ ] , "e" : { } , @ , "\u006e" : 1 }"#,
        r#"{"s":"é😀\ud83d\ude00\u0000\/","x":[-0.0e+0,1E400,true,false,null],@,"n":1}"#,
        r#"{"x":[NaN,Infinity,-Infinity],@,"n":1}"#,
        r#"{"ts":"the last of two counts","n":9,@,"n":1}"#,
    ] {
        assert_read(&read(text), &[1], 0, text);
    }
}

#[test]
fn a_bad_line_costs_only_itself_and_is_reported_with_its_number() {
    let bad_lines: [&[u8]; _] = [
        b"plain text",
        b"42",
        b"null",
        b"\"text\"",
        b"[1,2]",
        b"}",
        b"{}",
        b"\0\0\0\0",
        b"{@} trailing",
        b"{@}}",
        b"{@,}",
        b"{@,'x':1}",
        b"{@,x:1}",
        b"{@ \"x\":1}",
        b"{@,\"x\":01}",
        b"{@,\"x\":1.}",
        b"{@,\"x\":+1}",
        b"{@,\"x\":True}",
        b"{@,\"x\":[1,]}",
        b"{@,\"x\":[1}}",
        b"{@,\"x\":\"\\q\"}",
        b"{@,\"x\":\"\\u12\"}",
        b"{@,\"x\":\"\t\"}",
        b"{@,\"x\":\"\xff\"}",
        b"{@,\"x\":\"\xed\xa0\x80\"}",
    ];
    for bad in bad_lines {
        let outcome = read([b"{@,\"n\":1}\n\n", bad, b"\n{@,\"n\":2}\n"].concat());
        assert_read(&outcome, &[1, 2], 1, &String::from_utf8_lossy(bad));
        outcome.says("stdin:3");
    }
}

#[test]
fn damage_spares_the_events_around_it_and_makes_none_of_its_inside() {
    for text in [
        "{@,\"n\":1}\rplain text\r{@,\"n\":2}\r",
        "{@,\"n\":1}\n\0\0\0\0\0{@,\"n\":2}\n",
        "{@,\"n\":1}\n{@,\"o\"\n  {@,\"n\":9}}\n{@,\"n\":2}\n",
    ] {
        assert_read(&read(text), &[1, 2], 1, text);
    }
}

#[test]
fn a_line_cut_at_any_byte_costs_only_itself() {
    let whole = r#"{"a":[1.5,{"b":null},"é\"\u00e9"],"o":{"p":true},"n":9,"ts":1700000040}"#;
    for cut in (1..whole.len()).map(|length| &whole.as_bytes()[..length]) {
        let outcome = read([b"{@,\"n\":1}\n", cut, b"\n{@,\"n\":2}\n{@,\"n\":3}\n", cut].concat());
        assert_read(&outcome, &[1, 2, 3], 2, &String::from_utf8_lossy(cut));
        assert_eq!(outcome.rejects, [cut, b"\n", cut, b"\n"].concat());
        outcome.says("stdin:2").says("stdin:5");
    }
}

#[test]
fn lines_are_counted_through_spread_objects() {
    let outcome = read("{\n@,\n\"n\":1\n}\r\n\n{@,\"n\":2}{@,\"n\":3}\n{\n\"ts\":\"soon\"\n}\n");
    assert_read(&outcome, &[1, 2, 3], 1, "");
    outcome.says("stdin:7");
}

#[test]
fn a_fence_or_comment_around_the_events_is_reported_and_loses_none() {
    for (top, bottom, rejected) in [
        ("```json", "```", 2),
        ("# exported on Monday", "", 1),
        ("// exported on Monday", "", 1),
        ("[INFO] starting, please wait", "", 1),
        ("[2024-01-15 10:00:00] starting", "", 1),
    ] {
        let outcome = read(format!("{top}\n{{@,\"n\":1}}\n{{@,\"n\":2}}\n{bottom}\n"));
        assert_read(&outcome, &[1, 2], rejected, top);
        outcome.says("stdin:1");
    }
}

#[test]
fn an_array_loses_only_its_bad_elements() {
    for text in [
        r#"[{@,"n":1},{"ts":"soon"},{@,"n":2}]"#,
        r#"[{@,"n":1},42,{@,"n":2}]"#,
        r#"[{@,"n":1},{@,"n":2},{@,"n"#,
        "[\n{@,\"n\":1},\n{@,\"n\":oops},\n{@,\"n\":2}\n]\n",
    ] {
        assert_read(&read(text), &[1, 2], 1, text);
    }
}

#[test]
fn an_array_on_one_line_may_be_longer_than_the_line_limit() {
    let array = format!("[{}]", events(0..50_000).trim_end().replace('\n', ","));
    assert_eq!(
        window("--size 1h --max-line 100", array).fates(),
        [50_000, 0, 0]
    );
}

#[test]
fn input_without_events_gives_no_rows_and_no_error() {
    for text in ["", "\n", " \r\n\n", "\u{feff}", "[]", "[\n]\n"] {
        let outcome = read(text);
        assert_eq!(
            (outcome.stat("read"), &*outcome.stdout),
            (0, ""),
            "{text:?}"
        );
    }
}
