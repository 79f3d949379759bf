//! Any input, from telling its format to its rows. The short cut that threads take must find the
//! events that the framer does.

use super::framers::frames;
use crate::decode::decoder::Decoder;
use crate::decode::detect::detect;
use crate::decode::batch::Events;
use crate::decode::framing::Framing;
use crate::decode::options::{Context, DecodeOptions};
use crate::decode::reader::{FrameReader, as_json};
use crate::decode::sample::More;
use crate::io::frame::{Array, Frame, Kind, Place};
use crate::job;
use crate::plan::Plan;
use crate::stream::Stream;
use crate::time::Timeline;

const YEAR: i32 = 2024;
const JOB: &str = "--size=1h --tz=Europe/Berlin --key=level,status --where=path!=/ \
    --agg=count,sum:bytes,p50:took,last:message,distinct:user";

/// What is never detected. A digit and a `#` before the input chooses one.
const OPTIONS: [&str; 6] = [
    "--input=w3c",
    "--input=container",
    "--multiline",
    "--separator= ",
    "--header=time,level,bytes",
    r"--pattern=(?<level>[A-Z]+) (?<took>\S+)",
];

thread_local! {
    static PLAN: Plan = Plan::new(job::parse(JOB.split(' ')).unwrap()).unwrap();
}

pub fn check(bytes: &[u8]) {
    let plan = PLAN.with(Plan::clone);
    let (options, bytes) = match bytes {
        [choice @ b'0'..=b'5', b'#', rest @ ..] => {
            (Some(OPTIONS[usize::from(choice - b'0')]), rest)
        }
        _ => (None, bytes),
    };
    let options = DecodeOptions {
        year: Some(YEAR),
        decimal_comma: bytes.len() % 2 == 1,
        ..job::parse(options).unwrap()
    };
    let context = job::context(&plan, &options, 300);
    detect(bytes, More::Coming, None, context);
    let Some(detected) = detect(bytes, More::Never, None, context) else {
        return;
    };
    let place = detected.body.unwrap_or(Place::start(Array::Possible));
    let framer = Framing::new(&detected.dialect, place, context);
    let frames = frames(framer, &bytes[place.offset as usize..], usize::MAX);

    let mut reader = FrameReader::new(detected.dialect, context);
    let (mut events, mut count) = (Events::default(), 0);
    for frame in frames.iter().filter(|frame| frame.kind == Kind::Whole) {
        if let Some(dialect) = reader.dialect().below(&frame.bytes) {
            reader = FrameReader::new(dialect, context);
        } else if !reader.dialect().passes_over(&frame.bytes) {
            as_json(&frame.bytes, reader.dialect(), context);
            count += usize::from(
                reader
                    .read(frame, context, &mut events, &mut Vec::new())
                    .is_ok(),
            );
        }
    }
    let mut timeline = Timeline::default();
    timeline.begin(YEAR, None);
    job::finish(
        Stream::new(plan.clone(), usize::MAX),
        &events,
        count,
        timeline,
    );

    detect(bytes, More::Later, Some(reader.dialect()), context);
    if let Some(decoder) = reader.shared_decoder() {
        compare_short_cut(Decoder::clone(decoder), bytes, context);
    }
}

fn compare_short_cut(mut decoder: Decoder, bytes: &[u8], context: Context) {
    let (mut lines, mut quick) = (Vec::new(), Events::default());
    decoder.read_lines(bytes, &mut lines, &mut quick);
    for (index, bounds) in lines.into_iter().enumerate() {
        let [start, text_end, end, _] = bounds.map(|at| at as usize);
        let framer = Framing::new(&decoder.dialect, Place::at_line(1, 2), context);
        let [
            frame @ Frame {
                kind: Kind::Whole, ..
            },
        ] = &frames(framer, &bytes[start..end], usize::MAX)[..]
        else {
            panic!("the line at {start} is not one frame");
        };
        assert_eq!(frame.bytes, bytes[start..text_end]);
        let mut slow = Events::default();
        assert!(decoder.read(frame, &mut slow).is_ok());
        let [quick, slow] = [(&quick, index), (&slow, 0)]
            .map(|(events, index)| events.get(index, &mut Timeline::default(), context.plan.zone));
        assert_eq!((quick.time, quick.key()), (slow.time, slow.key()));
    }
}
