//! The framer: its result depends on the bytes alone, whatever the reads, short cuts and restarts.

use fastrand::Rng;

use super::frame::{self, Array, Frame, Kind, LineExtent, Place};
use super::framer::Framer;
use crate::json::{Scanner, Selector};

const MAX_LEN: usize = 40;
/// Separated by `|`.
const PIECES: &str = "{\"a\":1}|{\"a\":1}\n|{\"b\":[{}]}\r\n|\n|\n|\n| |  |\r|{|}|[|]|,|\"|\\|\"a\":|\
    {\"a\":|7|text|\0\0|\u{feff}|{\"a\":\"a string that takes the object over the limit\"}";

fn frames(place: Place, bytes: &[u8], mut read_len: impl FnMut() -> usize) -> Vec<Frame> {
    let (mut framer, mut rest) = (Framer::new(place, MAX_LEN), bytes);
    while !rest.is_empty() {
        rest = &rest[framer.push_line(&rest[..read_len().min(rest.len())])..];
    }
    framer.finish();
    std::iter::from_fn(|| framer.pop()).collect()
}

fn inputs() -> impl Iterator<Item = Vec<u8>> {
    let (mut rng, pieces) = (Rng::with_seed(7), PIECES.split('|').collect::<Vec<_>>());
    (0..10_000).map(move |_| {
        (0..rng.u32(..24))
            .flat_map(|_| rng.choice(&pieces).unwrap().bytes())
            .collect()
    })
}

fn whole(bytes: &[u8], array: Array) -> Vec<Frame> {
    frames(Place::start(array), bytes, || usize::MAX)
}

#[test]
fn the_size_of_reads_does_not_matter_and_reading_can_go_on_after_any_frame() {
    let mut rng = Rng::with_seed(8);
    for bytes in inputs() {
        let (expected, text) = (
            whole(&bytes, Array::Possible),
            String::from_utf8_lossy(&bytes),
        );
        assert_eq!(
            frames(Place::start(Array::Possible), &bytes, || rng.usize(1..6)),
            expected,
            "{text:?}"
        );
        for (index, Frame { after, .. }) in expected.iter().enumerate() {
            let rest = frames(*after, &bytes[after.offset as usize..], || usize::MAX);
            assert_eq!(rest, expected[index + 1..], "{text:?}");
        }
    }
}

#[test]
fn no_byte_is_lost_but_space_and_separators() {
    let meaningful = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes).replace([' ', '\r', '\n', ',', '\u{feff}'], "")
    };
    for bytes in inputs() {
        let framed: Vec<u8> = whole(&bytes, Array::Never)
            .into_iter()
            .flat_map(|frame| frame.bytes)
            .collect();
        assert_eq!(meaningful(&framed), meaningful(&bytes));
    }
}

#[test]
fn a_line_with_a_whole_object_is_a_frame_whatever_came_before_and_the_short_cut_agrees() {
    let (mut scanner, mut checked) = (Scanner::new(Selector::default()), 0);
    for bytes in inputs() {
        let frames = whole(&bytes, Array::Possible);
        let mut before = Framer::new(Place::start(Array::Possible), MAX_LEN);
        for (line, number) in bytes.split_inclusive(|&byte| byte == b'\n').zip(1..) {
            let indent = frame::spaces(line);
            if let Some(found) = scanner.on_one_line(&line[indent..])
                && let Some(short) =
                    LineExtent::around(line, indent..indent + found.text.len(), MAX_LEN)
                && (indent == 0 || before.settled().is_some_and(Place::is_at_start_of_line))
            {
                let frame = frames.iter().find(|frame| frame.line == number);
                let frame = frame.map(|frame| (frame.kind, &frame.bytes[..]));
                assert_eq!(
                    frame,
                    Some((Kind::Whole, &line[..short.text_len])),
                    "{:?}",
                    String::from_utf8_lossy(&bytes)
                );
                checked += 1;
            }
            before.push_line(line);
            while before.pop().is_some() {}
        }
    }
    assert!(checked > 1_000, "{checked}");
}
