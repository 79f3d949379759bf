//! Times against `chrono`. The input is a line with a zone, a line with a `--time-format` or
//! nothing, and a time on each further line.

use chrono::{DateTime, Timelike};

use crate::time::{Time, TimeFormat, TimeReader, Timeline, Zone};

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.split('\n');
    let zone: Zone = lines
        .next()
        .and_then(|it| it.parse().ok())
        .unwrap_or_default();
    let format = lines.next().and_then(|it| it.parse::<TimeFormat>().ok());
    let new_reader = || TimeReader::new(format.as_ref(), zone).with_optional_year(true);
    let (mut reader, mut timeline) = (new_reader(), Timeline::default());
    timeline.begin(2024, None);

    for line in lines {
        let reading = reader.read_text(line.as_bytes());
        let time = reading.map(|it| it.time);
        // A reader remembers the last date, which must not show.
        assert_eq!(
            time,
            new_reader().read_text(line.as_bytes()).map(|it| it.time)
        );

        if format.is_none()
            && line.is_ascii()
            && let Ok(expected) = DateTime::parse_from_rfc3339(line)
            && expected.nanosecond() < 1_000_000_000
        {
            let expected = Some(Time(expected.timestamp_micros()));
            assert_eq!(time.ok(), expected.filter(|it| zone.range().contains(it)));
        }
        if let Ok(reading) = reading {
            let time = timeline.settle(reading, zone);
            let written = DateTime::parse_from_rfc3339(zone.format(time).as_str()).unwrap();
            assert_eq!(written.timestamp_micros(), time.0);
        }
    }
}
