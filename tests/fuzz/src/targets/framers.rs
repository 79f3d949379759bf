//! The framers give the same frames however the bytes are split, and after a restart at any frame.

use crate::decode::dialect::{Dialect, Header};
use crate::decode::framing::Framing;
use crate::decode::options::{DecodeOptions, Format};
use crate::io::frame::{Array, Frame, Kind, Place};
use crate::job;
use crate::plan::options::Options;

const MAX_LEN: usize = 40;

pub fn check(bytes: &[u8]) {
    let header = Header {
        separator: b',',
        bytes: b"a,b,c".into(),
    };
    let table = Dialect {
        header: Some(header),
        ..Dialect::new(Format::Csv)
    };
    let plan = job::plan(Options::default()).unwrap();
    let options = DecodeOptions::default();
    for (dialect, array) in [
        (Dialect::json(None), Array::Possible),
        (Dialect::json(None), Array::Never),
        (Dialect::new(Format::Text), Array::Never),
        (table, Array::Never),
    ] {
        let read = |place: Place, read_len| {
            let framer = Framing::new(&dialect, place, job::context(&plan, &options, MAX_LEN));
            frames(framer, &bytes[place.offset as usize..], read_len)
        };
        let whole = read(Place::start(array), usize::MAX);
        for read_len in [1, 7] {
            assert_eq!(read(Place::start(array), read_len), whole);
        }
        for (index, frame) in whole.iter().enumerate().take(8) {
            assert_eq!(read(frame.after, usize::MAX), whole[index + 1..]);
        }
    }
}

/// The parts of something that is too long are joined, since each is passed on when it is read.
pub(super) fn frames(mut framer: Framing, mut bytes: &[u8], read_len: usize) -> Vec<Frame> {
    while !bytes.is_empty() {
        bytes = &bytes[framer.push_line(&bytes[..read_len.min(bytes.len())])..];
    }
    framer.finish();
    let (mut frames, mut parts) = (Vec::new(), Vec::new());
    while let Some(mut frame) = framer.pop() {
        parts.append(&mut frame.bytes);
        if frame.kind != Kind::Part {
            frame.bytes = std::mem::take(&mut parts);
            frames.push(frame);
        }
    }
    assert_eq!(parts, b"");
    frames
}
