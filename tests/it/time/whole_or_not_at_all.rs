//! A time is read whole, or there is a message.

use crate::helpers::binary::run;
use crate::helpers::pipe_tools::{table, window};

fn start_of(args: &str, input: &str) -> (String, String) {
    let run = run(&format!("window --size 1s {args}"), format!("{input}\n")).exits(0);
    (
        run.json()[0]["window_start"].as_str().unwrap().into(),
        run.stderr,
    )
}

#[test]
fn spellings_with_one_meaning_are_read_in_values_and_at_the_start_of_lines() {
    for spelling in [
        "2024-05-06 9:05:02 PM",
        "2024/5/6 21:05:02",
        "6.5.2024, 21.05.02",
        "06-May-2024 21:05:02",
        "May 6, 2024 at 9:05:02\u{202f}p.m.",
        "Monday, 6 MAY 2024 21:05:02",
        "2024-05-06_21-05-02",
        "2024-05-06 - 21:05:02",
        "20240506T210502Z",
        "Mon May 06 2024 23:05:02 GMT+0200",
        "Mon May  6 21:05:02 UTC 2024",
        "2024-05-06T18:05:02−03",
    ] {
        for input in [
            format!(r#"{{"ts":"{spelling}"}}"#),
            format!("{spelling} ready"),
            format!("[{spelling}] ready"),
            format!("\x1b[2m{spelling}\x1b[0m ready"),
        ] {
            assert_eq!(
                start_of("", &input),
                ("2024-05-06T21:05:02Z".into(), String::new()),
                "{input}"
            );
        }
    }
}

#[test]
fn what_may_be_a_part_of_the_time_is_used_or_refused() {
    let cases = "
        --input-tz America/Sao_Paulo | 2024-05-06 07:00:00 -03 up                | 10:00:00
        --input-tz Australia/Perth   | 2024-05-06 18:00:00 AWST up               | 10:00:00
        --input-tz Europe/Lisbon     | 2024-05-06 11:00:00 WEST up               | 10:00:00
        --input-tz Asia/Shanghai     | Mon, 6 May 2024 18:00:00 CST up           | 10:00:00
        --input-tz UTC               | 2024-05-06 10:00:00 -12 items             | 10:00:00
                                     | {\"ts\":\"Mon, 6 May 2024 04:00:00 CST\"} | 10:00:00
                                     | 2024-05-06 10:00:00 am-web1 up            | 10:00:00
                                     | 2024-05-06 10:00:00 IST-FW01 up           | 10:00:00
                                     | 2024-05-06 10:00:00:123 up                | 10:00:00
                                     | {\"ts\":\"06.05.2024 04:45-05:00\"}       | 04:45:00
                                     | {\"ts\":\"2024-05-06 11:00-05:00\"}       | 16:00:00";
    for [args, input, clock] in table(cases) {
        assert_eq!(
            start_of(args, input),
            (format!("2024-05-06T{clock}Z"), String::new()),
            "{input}"
        );
    }
    for (line, option) in [
        ("10:00:00 WEST is up", "--input-tz"),
        ("Mon 10:00:00 up", "--time-format"),
    ] {
        run("window --size 1h", format!("2024-05-06 {line}\n"))
            .exits(1)
            .says(option);
    }
}

#[test]
fn a_date_is_not_used_without_its_clock_in_silence() {
    run("window --size 1h", "Date,Time\n2024-05-06,9:00 vorm.\n")
        .exits(1)
        .says("9:00 vorm.");
    run("window --size 1h", "Time,Date\n09:00,2024-05-06\n")
        .exits(1)
        .says("--time 'Date,Time'");
    let (start, _) = start_of("", "Date,Time,Half\n2024-05-06,09:00,PM");
    assert_eq!(start, "2024-05-06T21:00:00Z");
}

#[test]
fn a_pattern_without_a_year_needs_one_beside_it() {
    let format = "--time-format '%a %m%d'";
    run(&format!("window --size 1d {format}"), "")
        .exits(2)
        .says("--year");
    run(format, "").exits(2).says("year");
    let (start, _) = start_of(&format!("{format} --year 2023"), "Sun 1231 up");
    assert_eq!(start, "2023-12-31T00:00:00Z");
}

#[test]
fn the_node_has_a_zone_for_its_input_too() {
    let request = r#"{"type":"watermark","max_timestamp":"2024-05-06 12:00"}"#;
    let reply = run("--input-tz Europe/Vienna", request)
        .exits(0)
        .json()
        .remove(0);
    assert_eq!(reply["watermark"], "2024-05-06T10:00:00Z");
}

#[test]
fn words_after_a_time_in_utc_are_not_passed_over() {
    for rest in ["Z failed", " UTC job done", "Z (retry)"] {
        let event = format!(r#"{{"ts":"2024-01-15T10:00:00{rest}"}}"#);
        assert_eq!(window("--size 1m", event).fates(), [0, 0, 1], "{rest}");
    }
}
