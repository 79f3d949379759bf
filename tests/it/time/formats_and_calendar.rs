//! Reading and writing times, durations, and windows on the calendar.

use std::collections::BTreeMap;

use chrono::{DateTime, Offset};
use chrono_tz::Tz;
use serde_json::json;

use crate::helpers::binary::{Run, run, words};
use crate::helpers::pipe_tools::{events, lines, seconds, table, window};
use crate::helpers::scratch::Scratch;

/// The time that a JSON value is read as, or `rejected`.
fn time_read(options: &[&str], value: &str) -> String {
    let args = [&["window", "--size", "1us"], options].concat();
    let outcome = Scratch::new().account_args(&args, format!(r#"{{"ts":{value}}}"#));
    match outcome.rows().first() {
        Some(row) => row["window_start"].as_str().unwrap().into(),
        None => "rejected".into(),
    }
}

#[test]
fn common_spellings_are_read_and_written_with_the_digits_needed() {
    for [text, time] in table(
        "
        2024-01-15T10:00:00Z                 | 2024-01-15T10:00:00Z
        2024-01-15t10:00:00z                 | 2024-01-15T10:00:00Z
        2024-01-15T10:00:00.000Z             | 2024-01-15T10:00:00Z
        2024-01-15T10:00:00.5Z               | 2024-01-15T10:00:00.500Z
        2024-01-15T10:00:00.1234Z            | 2024-01-15T10:00:00.123400Z
        2024-01-15T10:00:00.999999999999Z    | 2024-01-15T10:00:00.999999Z
        1969-12-31T23:59:59.9999999Z         | 1969-12-31T23:59:59.999999Z
        2024-01-15T10:00:00+05:45            | 2024-01-15T04:15:00Z
        2024-01-15T10:00:00-00:30            | 2024-01-15T10:30:00Z
        2024-01-15T10:00:00+0100             | 2024-01-15T09:00:00Z
        2024-01-15 10:00:00+01               | 2024-01-15T09:00:00Z
        2024-01-15 10:00:00,250              | 2024-01-15T10:00:00.250Z
        2024-01-15T10:00:00                  | 2024-01-15T10:00:00Z
        2024-02-29                           | 2024-02-29T00:00:00Z
        1998-12-31T23:59:60Z                 | 1998-12-31T23:59:59.999999Z
        1998-12-31T15:59:60.123-08:00        | 1998-12-31T23:59:59.999999Z
        Mon, 15 Jan 2024 10:00:00 +0100      | 2024-01-15T09:00:00Z
        Mon, 15 Jan 2024 10:00:00 GMT        | 2024-01-15T10:00:00Z
        5 Jan 2024 10:00 -0500               | 2024-01-05T15:00:00Z
        17/May/2015:10:05:03 +0200           | 2015-05-17T08:05:03Z
        7/may/2015:10:05:03 +0200            | 2015-05-07T08:05:03Z
        31/Dec/2015:10:05:03.25 -0130        | 2015-12-31T11:35:03.250Z
        06.05.2024 10:00                     | 2024-05-06T10:00:00Z
        2024-12-31T24:00:00+01:00            | 2024-12-31T23:00:00Z
        2024-05-06T10:00Z[UTC]               | 2024-05-06T10:00:00Z
        2024-05-06 10:00:00 +0300 +03 m=+0.1 | 2024-05-06T07:00:00Z
        0000-01-01T00:00:00Z                 | 0000-01-01T00:00:00Z
        9999-12-31T23:59:59.999998Z          | 9999-12-31T23:59:59.999998Z
        \\u0032024-01-15T10:00:00\\u002b01:00 | 2024-01-15T09:00:00Z
        ",
    ) {
        assert_eq!(time_read(&[], &format!("\"{text}\"")), time, "{text}");
    }
}

#[test]
fn what_is_not_certainly_a_time_is_rejected() {
    let texts = "
        03/04/2024 13/13/2024 yesterday 10:00:00 1700000040x 2023-02-29 2024-13-01
        2024-04-31T10:00:00Z 2024-01-15T24:00:01Z 2024-01-15T24:00:00.5Z 31/Apr/2015:10:05:03Z 2024-01-15T10:60:00Z
        1998-12-31T23:58:60Z 1998-12-31T23:59:61Z 1998-12-31T23:59:60+01:00
        2024-01-15T10:00:00+24:00 2024-01-15T10:00:00+01:60
        2024-01-15T10:00:00Zx 2024-01-15T10:00:00.Z 2024-01-1৪T10:00:00Z
        0000-01-01T00:00:00+01:00 9999-12-31T23:59:59-01:00";
    let others = words(r#""" null true [1700000040] {} NaN Infinity 1e999 -1e30"#);
    let quoted = words(texts).into_iter().map(|text| format!("\"{text}\""));
    for value in quoted.chain(others.into_iter().map(String::from)) {
        assert_eq!(time_read(&[], &value), "rejected", "{value}");
    }
}

#[test]
fn an_epoch_is_read_exactly_in_the_unit_of_its_magnitude() {
    for [number, time] in table(
        "
        1705312800             | 2024-01-15T10:00:00Z
        1705312800.000001      | 2024-01-15T10:00:00.000001Z
        1705312800.99999999999 | 2024-01-15T10:00:00.999999Z
        1.7053128e9            | 2024-01-15T10:00:00Z
        17053128001E-1         | 2024-01-15T10:00:00.100Z
        1705312800123          | 2024-01-15T10:00:00.123Z
        1705312800123.4569     | 2024-01-15T10:00:00.123456Z
        1705312800123456       | 2024-01-15T10:00:00.123456Z
        1705312800123456999    | 2024-01-15T10:00:00.123456Z
        -0.0000001             | rejected
        99999999999            | rejected
        100000000000           | rejected
        99999999999999         | rejected
        100000000000000        | rejected
        99999999999999999      | rejected
        100000000000000000     | rejected
        ",
    ) {
        assert_eq!(time_read(&[], number), time, "{number}");
        assert_eq!(
            time_read(&[], &format!("\"{number}\"")),
            time,
            "{number} in quotes"
        );
    }
}

#[test]
fn a_doubtful_guess_at_the_unit_names_time_format() {
    let early = lines((0..50).map(|ts| json!({"ts": ts}).to_string()));
    run("window --size 1m", &early)
        .exits(1)
        .says("--time-format");
    let told = window("--size 1m --time-format s", &early);
    assert!(!told.stderr.contains("--time-format"), "{}", told.stderr);

    let far = window("--size 1m", events([0, 9_000_000_000]));
    assert_eq!(far.says("--time-format").fates(), [1, 0, 1]);
}

#[test]
fn time_format_replaces_every_guess() {
    for [format, value, time] in table(
        r#"
        s                       | 99999999999                     | 5138-11-16T09:46:39Z
        s                       | 253402300800                    | rejected
        s                       | -62167219201                    | rejected
        s                       | 9223372036854775807             | rejected
        ms                      | 1500                            | 1970-01-01T00:00:01.500Z
        us                      | "1500"                          | 1970-01-01T00:00:00.001500Z
        us                      | -9223372036854775808            | rejected
        ns                      | -1                              | 1969-12-31T23:59:59.999999Z
        ns                      | 32503680000000000000            | 3000-01-01T00:00:00Z
        %d/%m/%Y                | "03/04/2024"                    | 2024-04-03T00:00:00Z
        %m/%d/%Y %I:%M %p       | "03/04/2024 01:05 PM"           | 2024-03-04T13:05:00Z
        %d.%m.%Y %H:%M:%S%.f %z | "03.04.2024 10:00:00.25 +0200"  | 2024-04-03T08:00:00.250Z
        %Y%m%d%H%M%S            | 20240403100000                  | 2024-04-03T10:00:00Z
        %F %T,%f%z              | "2024-04-03 10:00:00,5Z"        | 2024-04-03T10:00:00.500Z
        %F %T %f                | "2024-04-03 10:00:00 1234567891" | 2024-04-03T10:00:00.123456Z
        %m/%d/%Y %R             | "03/04/2024 24:00"              | 2024-03-05T00:00:00Z
        %m/%d/%Y %R             | "03/04/2024 24:01"              | rejected
        %F %R %Z                | "2024-04-03 10:00 CET"          | rejected
        %d/%m/%Y                | "2024-04-03"                    | rejected
        "#,
    ) {
        assert_eq!(
            time_read(&["--time-format", format], value),
            time,
            "{format} {value}"
        );
    }
}

#[test]
fn times_are_read_and_written_in_the_zone_given() {
    for [zone, text, time] in table(
        "
        Europe/Berlin       | 2024-07-01T10:00:00Z | 2024-07-01T12:00:00+02:00
        Europe/Berlin       | 2024-07-01 10:00:00  | 2024-07-01T10:00:00+02:00
        Europe/Berlin       | 2024-01-15           | 2024-01-15T00:00:00+01:00
        Europe/Berlin       | 1705312800           | 2024-01-15T11:00:00+01:00
        Europe/Berlin       | 2024-10-27 02:30:00  | 2024-10-27T02:30:00+02:00
        Europe/Berlin       | 2024-03-31 02:30:00  | rejected
        Australia/Lord_Howe | 2026-04-05 01:45:00  | 2026-04-05T01:45:00+11:00
        Australia/Lord_Howe | 2026-10-04 02:15:00  | rejected
        America/St_Johns    | 2024-01-15T10:00:00Z | 2024-01-15T06:30:00-03:30
        Europe/Berlin       | 2024-07-01 10:00 CET | 2024-07-01T11:00:00+02:00
        Europe/Berlin       | 2024-07-01 10:00 EST | rejected
        Europe/Berlin       | Mon, 15 Jan 2024 10:00:00 CET | 2024-01-15T10:00:00+01:00
        Europe/Berlin       | 2500-07-01T10:00:00Z | 2500-07-01T12:00:00+02:00
        Europe/Berlin       | 9999-12-31 23:00:00  | 9999-12-31T23:00:00+01:00
        UTC                 | 2024-01-15 10:00:00  | 2024-01-15T10:00:00Z
        ",
    ) {
        assert_eq!(
            time_read(&["--tz", zone], &format!("\"{text}\"")),
            time,
            "{zone} {text}"
        );
    }
}

#[test]
fn a_pattern_reads_the_letters_of_the_zone() {
    let options = [
        "--tz",
        "Europe/Berlin",
        "--time-format",
        "%a %b %e %T %Z %Y",
    ];
    for (letters, offset) in [("CEST", "+02:00"), ("CET", "+01:00")] {
        let time = time_read(&options, &format!("\"Sun Oct 27 02:30:00 {letters} 2024\""));
        assert_eq!(time, format!("2024-10-27T02:30:00{offset}"));
    }
}

#[test]
fn the_zone_of_the_machine_is_ignored() {
    let scratch = Scratch::new();
    let mut command = scratch.command(&words("window --size 1d"));
    command.env("TZ", "Asia/Tokyo");
    let outcome = scratch.outcome(Run::of(command, r#"{"ts":"2024-01-15 03:00:00"}"#));
    assert_eq!(outcome.rows()[0]["window_start"], "2024-01-15T00:00:00Z");
}

#[test]
fn durations_have_units_and_add_up() {
    for [options, start, end] in table(
        "
        --size 250us             | 2024-01-17T10:07:00Z | 2024-01-17T10:07:00.000250Z
        --size 500ms             | 2024-01-17T10:07:00Z | 2024-01-17T10:07:00.500Z
        --size 5m --offset 0     | 2024-01-17T10:05:00Z | 2024-01-17T10:10:00Z
        --size 1h30m             | 2024-01-17T09:00:00Z | 2024-01-17T10:30:00Z
        --size 1h --offset 15m   | 2024-01-17T09:15:00Z | 2024-01-17T10:15:00Z
        --size 1h --offset -15m  | 2024-01-17T09:45:00Z | 2024-01-17T10:45:00Z
        --size 1h --offset 2h5m  | 2024-01-17T10:05:00Z | 2024-01-17T11:05:00Z
        --gap 30s                | 2024-01-17T10:07:00Z | 2024-01-17T10:07:30Z
        --size 7d                | 2024-01-11T00:00:00Z | 2024-01-18T00:00:00Z
        --size 1w                | 2024-01-15T00:00:00Z | 2024-01-22T00:00:00Z
        --size 2w                | 2024-01-08T00:00:00Z | 2024-01-22T00:00:00Z
        --size 3mo               | 2024-01-01T00:00:00Z | 2024-04-01T00:00:00Z
        --size 5mo               | 2023-10-01T00:00:00Z | 2024-03-01T00:00:00Z
        ",
    ) {
        assert_window(options, "2024-01-17T10:07:00Z", start, end);
    }
}

#[test]
fn windows_follow_the_local_calendar() {
    for [size, zone, time, start, end] in table(
        "
        1d  | America/New_York    | 2026-11-01T12:00:00Z | 2026-11-01T00:00:00-04:00 | 2026-11-02T00:00:00-05:00
        1h  | America/New_York    | 2026-11-01T05:30:00Z | 2026-11-01T01:00:00-04:00 | 2026-11-01T01:00:00-05:00
        2h  | America/New_York    | 2026-03-08T06:30:00Z | 2026-03-08T00:00:00-05:00 | 2026-03-08T03:00:00-04:00
        1h  | Australia/Lord_Howe | 2026-04-04T15:10:00Z | 2026-04-05T01:00:00+11:00 | 2026-04-05T02:00:00+10:30
        1h  | Australia/Lord_Howe | 2026-10-03T15:40:00Z | 2026-10-04T02:30:00+11:00 | 2026-10-04T03:00:00+11:00
        1d  | America/Sao_Paulo   | 2017-10-15T12:00:00Z | 2017-10-15T01:00:00-02:00 | 2017-10-16T00:00:00-02:00
        1d  | America/Havana      | 2024-11-03T05:30:00Z | 2024-11-03T00:00:00-04:00 | 2024-11-04T00:00:00-05:00
        1d  | Pacific/Apia        | 2011-12-29T20:00:00Z | 2011-12-29T00:00:00-10:00 | 2011-12-31T00:00:00+14:00
        1w  | Europe/Berlin       | 2024-03-31T21:59:59Z | 2024-03-25T00:00:00+01:00 | 2024-04-01T00:00:00+02:00
        1mo | Europe/Berlin       | 2024-02-29T23:00:00Z | 2024-03-01T00:00:00+01:00 | 2024-04-01T00:00:00+02:00
        3mo | Asia/Tokyo          | 1969-11-15T00:00:00Z | 1969-10-01T00:00:00+09:00 | 1970-01-01T00:00:00+09:00
        ",
    ) {
        assert_window(&format!("--size {size} --tz {zone}"), time, start, end);
    }
}

#[track_caller]
fn assert_window(options: &str, time: &str, start: &str, end: &str) {
    let rows = window(options, json!({"ts": time}).to_string()).rows();
    let row = json!({"window_start": start, "window_end": end, "count": 1});
    assert_eq!(rows, [row], "{options} at {time}");
}

#[test]
fn a_part_of_a_day_begins_when_the_local_clock_shows_or_skips_a_multiple() {
    const STEP: i64 = 300;
    for [zone, change] in table(
        "
        America/New_York    | 2026-03-08T07:00:00Z
        America/New_York    | 2026-11-01T06:00:00Z
        Australia/Lord_Howe | 2026-04-04T15:00:00Z
        Australia/Lord_Howe | 2026-10-03T15:30:00Z
        America/Sao_Paulo   | 2018-02-18T02:00:00Z
        Asia/Kathmandu      | 1985-12-31T18:30:00Z
        ",
    ) {
        let tz: Tz = zone.parse().unwrap();
        let clock = |time: i64| {
            let local = DateTime::from_timestamp(time, 0)
                .unwrap()
                .with_timezone(&tz);
            time + i64::from(local.offset().fix().local_minus_utc())
        };
        let change = seconds(&json!(change));
        assert_ne!(clock(change), clock(change - 1) + 1, "{zone}");
        let mut times: Vec<i64> = (-200..200).map(|step| change + step * STEP).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut times);
        let input = lines(times.iter().map(|ts| json!({"ts": ts}).to_string()));

        for size in [20, 30, 45, 60, 90, 120, 720].map(|minutes| minutes * 60) {
            let begins = |&time: &i64| {
                let (before, now) = (clock(time - 1), clock(time));
                now % size == 0 || now / size > before / size
            };
            let mut expected = BTreeMap::new();
            for time in &times {
                let start = (0..).map(|step| time - step * STEP).find(begins).unwrap();
                let end = (1..).map(|step| time + step * STEP).find(begins).unwrap();
                *expected.entry((start, end)).or_insert(0) += 1;
            }
            let rows = window(&format!("--size {size}s --tz {zone}"), &input).rows();
            let found = rows.iter().map(|row| {
                let bounds = (seconds(&row["window_start"]), seconds(&row["window_end"]));
                (bounds, row["count"].as_u64().unwrap())
            });
            assert_eq!(
                Vec::from_iter(found),
                Vec::from_iter(expected),
                "{size}s in {zone}"
            );
        }
    }
}

#[test]
fn an_event_whose_window_leaves_the_years_0000_to_9999_is_rejected_and_moves_nothing() {
    for [options, time] in table(
        "
        --size 1d                   | 9999-12-31T12:00:00Z
        --size 1mo                  | 9999-12-15T00:00:00Z
        --size 1d --tz Asia/Tokyo   | 9999-12-31T20:00:00Z
        --size 2d --slide 1d        | 0000-01-01T12:00:00Z
        --size 1w                   | 0000-01-01T12:00:00Z
        --gap 1h                    | 9999-12-31T23:30:00Z
        ",
    ) {
        let input = format!("{}\n{}", json!({"ts": time}), events([0]));
        let outcome = window(&format!("{options} --max-delay 0s"), input);
        assert_eq!(outcome.fates(), [1, 0, 1], "{options}");
    }
}

#[test]
fn options_that_cannot_be_honoured_are_refused() {
    for [options, named] in table(
        "
        --step 1m                           | --size
        --size 1m --step 0s                 | --step
        --size 100001s --step 1s            | --step
        --size 1m --step 1s --slide 2s      | --slide
        --size 1m --step 1s --fill          | --fill
        --gap 1m --step 1s                  | --step
        --size 1m --step 1s --agg increase:n | increase
        --fill                              | --size
        --update-for 1m                     | --size
        --format chart                      | --size
        --size 60                           | ms
        --size 1m --max-delay 5             | ms
        --size 0s                           | --size
        --size=-1m                          | --size
        --size inf                          | --size
        --size 1y                           | --size
        --size 99999999999999999999w        | --size
        --size 1mo1d                        | --size
        --gap 0s                            | --gap
        --gap 1mo                           | --gap
        --size 1m --gap 1m                  | --gap
        --gap 1m --slide 1s                 | --slide
        --gap 1m --offset 1s                | --offset
        --size 1m --slide 61s               | --slide
        --size 1m --slide 0s                | --slide
        --size 1mo --slide 1d               | --slide
        --size 1m --max-delay=-1s           | --max-delay
        --size 1m --max-delay 1mo           | --max-delay
        --size 1m --update-for=-1s          | --update-for
        --size 1d --tz Mars/Olympus         | Mars/Olympus
        --size 7m --tz Europe/Berlin        | --tz
        --size 24h --tz Europe/Berlin       | --tz
        --size 36h --tz Europe/Berlin       | --tz
        --size 1m --time-format %Q          | --time-format
        --size 1m --time-format millis      | --time-format
        ",
    ) {
        let run = run(&format!("window {options}"), events([0]));
        assert_eq!((run.code, &*run.stdout), (Some(2), ""), "{options}");
        run.says(named);
    }
}

#[test]
fn the_time_field_is_the_first_usual_name_in_the_first_event_that_has_one() {
    let names = words(
        "event_time timestamp @timestamp ts time __REALTIME_TIMESTAMP @t Timestamp t.$date \
        asctime eventTime timeUnixNano",
    );
    for first in 0..names.len() {
        let member = |n: usize| format!(r#""{}":"20{n:02}-01-01""#, names[n]);
        let members: Vec<String> = (first..names.len()).rev().map(member).collect();
        let outcome = window(
            "--size 1d",
            format!("{{\"no\":1}}\n{{{}}}", members.join(",")),
        );
        assert_eq!(outcome.fates(), [1, 0, 1]);
        assert_eq!(
            outcome.rows()[0]["window_start"],
            format!("20{first:02}-01-01T00:00:00Z")
        );
    }
}

#[test]
fn the_time_field_stays_the_same_within_a_file() {
    let input = r#"{"ts":1700000040} {"event_time":0,"ts":1700000041} {"time":1700000042}"#;
    let outcome = window("--size 1m", input);
    assert_eq!(
        (outcome.counts(), outcome.fates()),
        (vec![(0, 2)], [2, 0, 1])
    );
}

#[test]
fn without_a_time_field_the_error_lists_the_fields_seen() {
    let input = r#"{"created":1700000040,"meta":{"at":1700000100}}"#;
    let outcome = window("--size 1m", input);
    assert_eq!(outcome.fates(), [0, 0, 1]);
    outcome.says("--time").says("created or meta.at");
    window("--size 1m --time craeted", input).says("created");
    assert_eq!(
        window("--size 1m --time meta.at", input).counts(),
        [(60, 1)]
    );
}
