//! Round times and numbers to label a chart with.

use std::ops::Range;

use highwater::WindowAssigner;

use super::history::Grid;
use crate::plan::options::Options;
use crate::plan::windows::Windows;
use crate::time::{Size, Time, Zone};

/// Distances between ticks, with the part of an RFC 3339 time that labels them.
const TICKS: [(&str, Range<usize>); 6] = [
    ("1ms 2ms 5ms 10ms 20ms 50ms 100ms 200ms 500ms", 11..23),
    ("1s 2s 5s 10s 15s 30s", 11..19),
    ("1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h", 11..16),
    ("1d 2d 1w 2w", 5..10),
    ("1mo 2mo 3mo 6mo", 0..7),
    (
        "12mo 24mo 60mo 120mo 240mo 600mo 1200mo 2400mo 6000mo 12000mo 24000mo",
        0..4,
    ),
];
const SPACE_BETWEEN_LABELS: usize = 3;

/// A rule with ticks, and the labels that start under them.
pub fn time_axis(grid: &Grid, zone: Zone, width: usize) -> [String; 2] {
    let (mut rule, mut labels) = (vec!['─'; width], String::new());
    for (column, label) in ticks(grid, zone, width).unwrap_or_default() {
        if column + label.len() <= width && (labels.is_empty() || labels.len() < column) {
            rule[column] = '┬';
            labels = format!("{labels:column$}{label}");
        }
    }
    [rule.into_iter().collect(), labels]
}

/// Ticks are where windows of a round size would start, so they follow the zone's clocks.
fn ticks(grid: &Grid, zone: Zone, width: usize) -> Option<Vec<(usize, String)>> {
    let columns_per_bucket = width as f64 / grid.bucket_count() as f64;
    let column_length = grid.step as f64 * grid.slots_per_bucket as f64 / columns_per_bucket;
    let (size, part) = TICKS.iter().find_map(|(sizes, part)| {
        let room = column_length * (part.len() + SPACE_BETWEEN_LABELS) as f64;
        let mut sizes = sizes
            .split(' ')
            .filter_map(|size| size.parse::<Size>().ok());
        let size = sizes.find(|size| size.length().0 >= grid.step.max(room as i64))?;
        Some((size, part))
    })?;
    let options = Options {
        size: Some(size),
        ..Options::default()
    };
    let windows = Windows::whole(&options, zone).ok()?;
    let first = windows.assign(grid.span.start).newest.start;
    let times = std::iter::successors(Some(first), |time| Some(windows.assign(*time).newest.end));
    let tick = |time| {
        let column = grid.position(time) * columns_per_bucket;
        // A rounding error must not move a tick into the column before.
        ((column + 1e-9) as usize, label(time, zone, part.clone()))
    };
    // The last window may reach far beyond the last column.
    let within = times.take(width).take_while(|time| *time < grid.span.end);
    Some(
        within
            .filter(|time| *time >= grid.span.start)
            .map(tick)
            .collect(),
    )
}

/// That part of the time, except that midnight is labelled with its date.
fn label(time: i64, zone: Zone, part: Range<usize>) -> String {
    let mut text = zone.show(Time(time));
    if !text.contains('.') {
        text.insert_str(19, ".000");
    }
    let is_midnight = part.start >= 11 && text.contains("T00:00:00.000");
    text[if is_midnight { 5..10 } else { part }].into()
}

/// A time as people write it, without its offset.
pub fn moment(time: i64, zone: Zone) -> String {
    let shown = zone.show(Time(time));
    let clock = shown[11..]
        .split(['Z', '+', '-'])
        .next()
        .unwrap_or_default();
    format!(
        "{} {}",
        &shown[..10],
        clock.strip_suffix(":00").unwrap_or(clock)
    )
}

/// The smallest round value that one line of text can stand for, so that `lines` lines cover the
/// range from `low` to `high` with zero on a boundary.
pub fn value_per_line(low: f64, high: f64, lines: usize) -> f64 {
    let power = (high.max(-low).max(1e-300).log10().floor() as i32) - 2;
    let round =
        (power..power + 4).flat_map(|power| [1.0, 2.0, 5.0].map(|it| it * 10f64.powi(power)));
    let mut large_enough =
        round.filter(|unit| (high / unit).ceil() + (-low / unit).ceil() <= lines as f64);
    large_enough.next().unwrap_or(f64::MAX).min(f64::MAX)
}

/// A whole number in full, and a fraction with about four digits.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if !(1e-4..1e15).contains(&size) => format!("{value:.2e}"),
        size => {
            let decimals = (3 - size.log10().floor() as i32).max(1) as usize;
            let text = format!("{value:.decimals$}");
            text.trim_end_matches('0').trim_end_matches('.').into()
        }
    }
}
