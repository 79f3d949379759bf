//! `highwater sort` puts events in time order and changes nothing else.

use fastrand::Rng;

use crate::helpers::binary::Live;
use crate::helpers::pipe_tools::{
    ORIGIN, disordered, event, event_with, events, lags, lines, sort,
};
use crate::helpers::scratch::Scratch;

#[test]
fn events_within_the_delay_come_in_stable_order_and_the_rest_are_late() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let events = disordered(&mut rng, 300);
        let lags = lags(&events);
        // Some event is exactly at the watermark.
        let delay = *rng.choice(&lags).unwrap();
        let input = lines(events.iter().map(|(_, line)| line));
        let outcome = sort(&format!("--max-delay {delay}ms"), input);

        let (mut kept, late): (Vec<_>, Vec<_>) =
            events.iter().zip(lags).partition(|&(_, lag)| lag <= delay);
        kept.sort_by_key(|((ms, _), _)| ms);
        let [kept, late] = [kept, late].map(|part| lines(part.iter().map(|((_, line), _)| line)));
        assert_eq!((outcome.stdout, outcome.late), (kept, late), "seed {seed}");
    }
}

#[test]
fn events_come_out_byte_for_byte() {
    let ordered = [
        "{ \"z\" : 1.50, \"ts\" : \"2023-11-14T23:14:00+01:00\", \"a\":\"\\u00e9\" }",
        "{\"ts\":1700000041,\"ts\":1700000041,\"v\":NaN}\r",
        "{\n  \"ts\": 1700000042000\n}",
        "  {\"ts\":\"1700000043\"} \t",
        "{\"ts\":1700000044}",
    ];
    let input = [4, 1, 3, 2, 0].map(|n| ordered[n]).join("\n");
    assert_eq!(sort("", input).stdout, lines(ordered));
}

#[test]
fn events_that_share_a_line_or_an_array_get_a_line_each() {
    let [a, b, c] = [3, 1, 2].map(event);
    for input in [format!("{a}{b} {c}"), format!("\u{feff}[{a},{b},{c}]")] {
        assert_eq!(sort("", input).stdout, events([1, 2, 3]));
    }
}

#[test]
fn an_event_comes_as_soon_as_its_time_is_before_the_watermark() {
    let mut live = Live::start("sort --max-delay 5s");
    live.send(events([3, 1, 8]));
    assert_eq!(live.next_json()["ts"], ORIGIN + 1);
    live.send(events([3, 9]));
    assert_eq!(
        [live.next_json()["ts"].take(), live.next_json()["ts"].take()],
        [ORIGIN + 3; 2]
    );
    assert_eq!(live.finish().exits(0).stdout, events([8, 9]));
}

#[test]
fn sorted_files_are_merged_with_few_events_held() {
    let scratch = Scratch::new();
    for (name, first) in [("a", 2), ("b", 0), ("c", 1)] {
        scratch.write(name, events((first..3000).step_by(3)));
    }
    let outcome = scratch.account("sort --max-delay 0s --max-open 10 c a b -o merged", "");
    assert_eq!(outcome.fates(), [3000, 0, 0]);
    assert_eq!(scratch.read("merged"), events(0..3000));
}

#[test]
fn losses_are_reported_as_by_window() {
    let input = events([1, 30, 2]) + "oops\n";
    let outcome = sort("--max-delay 1s", &input);
    assert_eq!(outcome.says("stdin:3").says("stdin:4").fates(), [2, 1, 1]);
    assert_eq!(
        (outcome.stat("rows_written"), &outcome.rejects[..]),
        (2, &b"oops\n"[..])
    );
    let mended = sort(&format!("--max-delay {}", outcome.advised_delay()), &input);
    assert_eq!(mended.stdout, events([1, 2, 30]));
}

#[test]
fn the_time_is_read_as_by_window() {
    let [early, later] =
        ["02.01.2024", "01.02.2024"].map(|day| event_with(0, &format!(r#""on":"{day}""#)));
    let outcome = sort(
        "--time on --time-format %d.%m.%Y --tz Asia/Tokyo",
        lines([&later, &early]),
    );
    assert_eq!(outcome.stdout, lines([early, later]));
}

#[test]
fn max_jump_keeps_a_bad_timestamp_for_the_end() {
    let input = events((0..20).chain([1_000_000]).chain(20..30));
    let outcome = sort("--max-delay 0s --max-jump 1h", input);
    assert_eq!(outcome.stdout, events((0..30).chain([1_000_000])));
}
