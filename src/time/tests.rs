//! The hand-written time code against `chrono`.

use chrono::{DateTime, Offset, SecondsFormat, TimeZone, Timelike};
use chrono_tz::Tz;
use fastrand::Rng;
use highwater::WindowAssigner;

use super::*;
use crate::json::{Raw, Tokens};

fn read(reader: &mut TimeReader, json: &str) -> Option<i64> {
    let value = Tokens::of(Raw::new(json.as_bytes())).next().unwrap();
    reader.read(value).ok().map(|reading| reading.time.0)
}

#[test]
fn rfc_3339_is_read_as_chrono_reads_it_even_when_damaged() {
    let (mut rng, mut refused) = (Rng::with_seed(3), 0);
    let mut reader = TimeReader::new(None, Zone::default());
    let mut day = 0;
    for _ in 0..60_000 {
        if rng.u32(..4) == 0 {
            day = rng.i64(Time::MIN.0 / DAY + 2..Time::MAX.0 / DAY - 2);
        }
        let time =
            DateTime::from_timestamp(day * 86_400 + rng.i64(0..86_400), rng.u32(..1_000_000_000));
        let offset =
            chrono::FixedOffset::east_opt(rng.i32(-1..=1) * rng.i32(0..1440) * 60).unwrap();
        let digits = [
            SecondsFormat::Secs,
            SecondsFormat::Millis,
            SecondsFormat::Micros,
            SecondsFormat::Nanos,
        ];
        let mut text = time
            .unwrap()
            .with_timezone(&offset)
            .to_rfc3339_opts(rng.choice(digits).unwrap(), rng.bool())
            .into_bytes();
        // Other digits, or bytes that no spelling has: we read more spellings than chrono does.
        let at = rng.usize(..text.len());
        match rng.u32(..3) {
            0 if text[at].is_ascii_digit() => text[at] = rng.u8(b'0'..=b'9'),
            1 => text[at] = *rng.choice(b"xq").unwrap(),
            _ => {}
        }
        let text = String::from_utf8(text).unwrap();
        let expected = DateTime::parse_from_rfc3339(&text)
            .ok()
            .filter(|time| time.nanosecond() < 1_000_000_000);
        let expected = expected
            .map(|time| time.timestamp_micros())
            .filter(|time| (Time::MIN.0..=Time::MAX.0).contains(time));
        assert_eq!(
            read(&mut reader, &format!("\"{text}\"")),
            expected,
            "{text}"
        );
        refused += u32::from(expected.is_none());
    }
    assert!((15_000..45_000).contains(&refused), "{refused}");
}

#[test]
fn the_usual_spelling_with_any_byte_changed_is_read_as_by_the_general_parser() {
    let (mut parser, mut taken) = (iso::IsoParser::default(), 0);
    for usual in [b"2024-01-15T23:59:59.999Z", b"2024-01-15T04:00:00.000Z"] {
        for (at, byte) in (0..usual.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut text = *usual;
            text[at] = byte;
            parser.parse(usual).unwrap();
            if let Some(Time(time)) = parser.parse_usual(&text) {
                let general = parser
                    .parse(&text)
                    .map(|it| (it.local.0, it.offset, it.leap));
                assert_eq!(general, Some((time, Some(0), false)), "{text:?}");
                taken += 1;
            }
        }
    }
    // For each: its 15 bytes that cannot vary, and the digits that its hour, its minute, its second
    // and its fraction can have.
    assert_eq!(taken, 2 * (15 + 16 + 16 + 30) + (3 + 4) + (2 + 10));
}

#[test]
fn times_are_written_as_chrono_writes_them() {
    let mut rng = Rng::with_seed(4);
    for (name, range) in [
        ("UTC", Time::MIN.0..Time::MAX.0),
        ("America/St_Johns", 0..100 * 365 * DAY),
    ] {
        let (zone, tz) = (name.parse::<Zone>().unwrap(), name.parse::<Tz>().unwrap());
        for _ in 0..10_000 {
            let unit = rng.choice([1, MILLISECOND, SECOND]).unwrap();
            let time = rng.i64(range.clone()) / unit * unit;
            let expected = DateTime::from_timestamp_micros(time)
                .unwrap()
                .with_timezone(&tz);
            assert_eq!(
                zone.show(Time(time)),
                expected.to_rfc3339_opts(SecondsFormat::AutoSi, true)
            );
        }
    }
}

#[test]
fn epochs_are_floored_without_a_float() {
    let mut rng = Rng::with_seed(5);
    let mut reader = TimeReader::new(Some(&"s".parse().unwrap()), Zone::default());
    let mut guesser = TimeReader::new(None, Zone::default()).taking_any_epoch();
    for _ in 0..10_000 {
        let nanos = rng.i64(..);
        let (sign, size) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
        let seconds = format!("{sign}{}.{:09}", size / 1_000_000_000, size % 1_000_000_000);
        assert_eq!(
            read(&mut reader, &seconds),
            Some(nanos.div_euclid(1000)),
            "{seconds}"
        );
        assert_eq!(
            read(&mut reader, &format!("{nanos}e-9")),
            Some(nanos.div_euclid(1000))
        );

        let micros = rng.i64(4 * 365 * DAY..200 * 365 * DAY);
        for unit in [1, MILLISECOND, SECOND] {
            assert_eq!(
                read(&mut guesser, &(micros / unit).to_string()),
                Some(micros / unit * unit)
            );
        }
    }
}

/// Watches the clock minute by minute across changes of an hour, half an hour and a whole day.
#[test]
fn windows_begin_when_the_clock_shows_or_skips_a_multiple() {
    for (name, change) in [
        ("America/New_York", "2026-03-08T07:00:00Z"),
        ("America/New_York", "2026-11-01T06:00:00Z"),
        ("Australia/Lord_Howe", "2026-04-04T15:00:00Z"),
        ("Australia/Lord_Howe", "2026-10-03T15:30:00Z"),
        ("America/Sao_Paulo", "2017-10-15T03:00:00Z"),
        ("Pacific/Apia", "2011-12-30T10:00:00Z"),
    ] {
        let change = DateTime::parse_from_rfc3339(change).unwrap().timestamp() / 60;
        let tz: Tz = name.parse().unwrap();
        let clock = |minute: i64| {
            minute
                + i64::from(
                    tz.timestamp_opt(minute * 60, 0)
                        .unwrap()
                        .offset()
                        .fix()
                        .local_minus_utc()
                        / 60,
                )
        };
        assert_ne!(clock(change), clock(change - 1) + 1);
        for (size, offset) in [
            ("20m", 0),
            ("1h", 0),
            ("2h", 0),
            ("2h", 30),
            ("8h", -60),
            ("1d", 0),
        ] {
            let size: Size = size.parse().unwrap();
            let step = size.length().0 / MINUTE;
            let calendar = Calendar::new(
                size,
                size,
                0,
                Duration(offset * MINUTE),
                name.parse().unwrap(),
            )
            .unwrap();
            let is_start = |minute: &i64| {
                (clock(minute - 1) + 1).min(clock(*minute))
                    <= clock(*minute) - (clock(*minute) - offset).rem_euclid(step)
            };
            let starts: Vec<_> = (change - 3000..change + 3000).filter(is_start).collect();
            for pair in starts.windows(2) {
                let (start, end) = (pair[0] * MINUTE, pair[1] * MINUTE);
                for time in [start, start.midpoint(end), end - 1] {
                    let window = calendar.clone().assign(time).newest;
                    assert_eq!(
                        (window.start, window.end),
                        (start, end),
                        "{name} {size} {offset}"
                    );
                }
            }
        }
    }
}

/// Whatever the first reading of a damaged time is, it must not be another time in silence.
#[test]
fn a_time_that_is_cut_or_extended_is_the_same_time_or_gets_a_message() {
    let spellings = [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%-m/%-d %-H:%M:%S",
        "%d.%m.%Y, %H:%M:%S",
        "%d-%b-%Y %H:%M:%S",
        "%B %-d, %Y at %-I:%M:%S %p",
        "%a %b %e %H:%M:%S %Y",
        "%Y-%m-%d_%H-%M-%S",
        "%Y%m%dT%H%M%S",
        "%d/%b/%Y:%H:%M:%S",
        "%Y-%m-%d][%I:%M:%S %P",
    ];
    // What follows a time, and the minutes by which that is ahead of UTC if it is a zone.
    let endings = [
        ("", 0),
        ("Z", 0),
        (" UTC", 0),
        (" -03", -180),
        ("+05:30", 330),
        (" +0100", 60),
        (" GMT+2", 120),
        (" AWST", 480),
        (" WEST", 60),
        (" EST", -300),
        (" CET", 60),
        ("7", 0),
        ("x", 0),
        (":", 0),
        (" am-web1", 0),
        (" IST-FW01", 0),
    ];
    let (mut rng, mut read) = (Rng::with_seed(6), 0);
    let mut reader = TimeReader::new(None, Zone::default());
    for _ in 0..20_000 {
        let time = DateTime::from_timestamp(rng.i64(1_000_000_000..2_000_000_000), 0).unwrap();
        let (spelling, (ending, ahead)) =
            (rng.choice(spellings).unwrap(), rng.choice(endings).unwrap());
        let mut text = time.format(spelling).to_string();
        let local = time.timestamp() * SECOND;
        let mut allowed = vec![local - ahead * MINUTE];
        // `PM7` is another word, and the year comes after a zone.
        if spelling.contains('I') && ending.starts_with(char::is_alphanumeric)
            || spelling.ends_with("%Y") && ahead != 0
        {
            continue;
        } else if rng.bool() {
            text += ending;
        } else if !spelling.contains('I') {
            // A cut may leave a whole date, or a whole minute.
            text.truncate(rng.usize(9..text.len()));
            allowed = [DAY, MINUTE].map(|unit| local / unit * unit).into();
            if spelling.contains("%-d") && text.len() < 11 {
                continue;
            }
        } else {
            allowed = vec![local];
        }
        let line = format!("{text} ready");
        let leading = reader.leading(line.as_bytes()).filter(|it| it.2.is_none());
        for value in [Some(&*text), leading.map(|(len, ..)| &line[..len])]
            .into_iter()
            .flatten()
        {
            if let Ok(Reading {
                time,
                unsettled: None,
            }) = reader.read_text(value.as_bytes())
            {
                assert!(allowed.contains(&time.0), "{value:?} of {text:?}");
                read += 1;
            }
        }
    }
    assert!((10_000..30_000).contains(&read), "{read}");
}
