//! Any input, from telling its format to its rows. The events that threads read ahead must be those
//! that the framer finds, wherever the blocks are cut.

use crate::decode::decoder::Decoder;
use crate::decode::formats::as_json;
use crate::decode::options::{Context, DecodeOptions};
use crate::decode::reader::{Block, Item, Reader};
use crate::decode::sample::More;
use crate::job;
use crate::plan::Plan;
use crate::stream::Stream;
use crate::value::key::Key;

const YEAR: i32 = 2024;
const JOB: &str = "--size=1h --tz=Europe/Berlin --key=level,status --where=path!=/ \
    --let=t=concat(day,clock) --agg=count,sum:bytes,p50:took,last:message,distinct:user";

/// A digit and a `#` before the input chooses one.
const OPTIONS: [&str; 7] = [
    "--input=w3c",
    "--input=container",
    "--multiline",
    "--separator= ",
    "--header=time,level,bytes",
    r"--pattern=(?<level>[A-Z]+) (?<took>\S+)",
    "--time=t",
];

thread_local! {
    static PLAN: Plan = job::plan(job::parse(JOB.split(' ')).unwrap()).unwrap();
}

pub fn check(bytes: &[u8]) {
    let plan = PLAN.with(Plan::clone);
    let (options, bytes) = match bytes {
        [choice @ b'0'..=b'6', b'#', rest @ ..] => {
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
    // Empty lines fill the sample, so that the second copy comes in blocks of its own.
    let sample = [bytes, &[b'\n'; 100]].concat();
    let framed = read([&sample[..], bytes].into_iter(), false, false, context);
    for len in [usize::MAX, 150] {
        let blocks = [&sample[..]].into_iter().chain(bytes.chunks(len));
        assert_eq!(read(blocks, true, false, context), framed);
    }
    read(bytes.chunks(40), true, true, context);
}

/// The line of each event with its time and key, and that of each rejected record.
fn read<'a>(
    mut blocks: impl Iterator<Item = &'a [u8]>,
    reads_ahead: bool,
    is_hurried: bool,
    context: Context,
) -> Vec<(u64, Option<(i64, Key)>)> {
    let mut reader = Reader::new(Default::default(), is_hurried, context);
    reader.timeline().begin(YEAR, None);
    let (mut stream, mut rows, mut found) =
        (Stream::new(context.plan.clone()), Vec::new(), Vec::new());
    loop {
        match reader.next(context) {
            Item::Events(events) => {
                let taken = stream.add_run(events.batch, events.range.clone(), 0).count;
                for at in events.range.clone().take(taken) {
                    let event = events.batch.event(at);
                    found.push((events.line(at), Some((event.time().0, event.key().into()))));
                }
                job::take_rows(&mut stream, &mut rows);
                reader.pass(taken);
            }
            Item::Rejected(frame, _, dialect) => {
                as_json(&frame.bytes, dialect, context);
                found.push((frame.line, None));
                reader.pass(1);
            }
            Item::Refused(..) => break,
            Item::UsedUp => match blocks.next() {
                Some(bytes) => {
                    let decoder = reader.shared_decoder().filter(|_| reads_ahead).cloned();
                    let mut block = Block {
                        bytes: bytes.to_vec().into(),
                        decoder,
                        ..Block::default()
                    };
                    if let Some(decoder) = &block.decoder {
                        Decoder::clone(decoder).read_lines(bytes, &mut block.batch);
                    }
                    reader.push(block, context);
                }
                None if reader.run_dry(More::Never, false, context) => {}
                None => break,
            },
            _ => {}
        }
    }
    job::finish(stream, rows);
    found
}
