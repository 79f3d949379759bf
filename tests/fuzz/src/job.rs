//! What the targets share: options from words, and a stream's way from events to output.

use clap::{Args, Command, FromArgMatches, ValueEnum};
use highwater::Origin;
use serde_json::value::RawValue;

use crate::decode::batch::Batch;
use crate::decode::decoder::Decoder;
use crate::decode::dialect::Dialect;
use crate::decode::options::{Context, DecodeOptions};
use crate::plan::Plan;
use crate::plan::options::{Limits, Options};
use crate::render::{Format, Target};
use crate::stream::Stream;
use crate::stream::row::Row;
use crate::time::Size;

/// Small slides and `--fill` can rightly ask for billions of rows.
const MOST_ROWS: usize = 100;

const EVENTS: &[u8] = br#"{"ts":1700000050,"k":"a","n":1,"f":0.5,"r":[1]}
{"ts":1700000110,"k":200,"n":"7","f":"250ms","r":"x"}
{"ts":1700000051,"k":"a","n":-170141183460469231731687303715884105728,"f":1e308,"r":null}
{"ts":1700000400,"k":{"b":true},"n":"many","f":-1e308}
"#;

pub fn parse<'a, A: Args + FromArgMatches>(words: impl IntoIterator<Item = &'a str>) -> Option<A> {
    let command = A::augment_args(Command::new("").no_binary_name(true));
    A::from_arg_matches(&command.try_get_matches_from(words).ok()?).ok()
}

pub fn plan(options: Options) -> anyhow::Result<Plan> {
    Plan::for_rows(options, Limits::default())
}

pub fn context<'a>(plan: &'a Plan, options: &'a DecodeOptions, max_line: usize) -> Context<'a> {
    Context {
        plan,
        options,
        max_line,
        file: "app.log",
        is_live: false,
    }
}

/// Adds a few events, closes the windows, and writes their rows.
pub fn go_on(mut stream: Stream) {
    let plan = stream.plan().clone();
    let options = DecodeOptions::default();
    let context = context(&plan, &options, EVENTS.len());
    let mut decoder = Decoder::new(&Dialect::json(Some("ts".into())), context).unwrap();
    let (mut batch, mut rows) = (Batch::default(), Vec::new());
    decoder.read_lines(EVENTS, &mut batch);
    let input = stream.inputs().first().cloned();
    stream.set_inputs(vec![input.unwrap_or(plan.generator())]);
    for index in 0..batch.len() {
        _ = stream.add(batch.event(index), Origin::Input(0));
        if !take_rows(&mut stream, &mut rows) {
            break;
        }
    }
    finish(stream, rows);
}

/// Returns whether there is room for more.
pub fn take_rows(stream: &mut Stream, rows: &mut Vec<Row>) -> bool {
    rows.extend(std::iter::from_fn(|| stream.next_row()).take(MOST_ROWS - rows.len()));
    rows.len() < MOST_ROWS
}

/// Closes the windows, and writes the rows in every format that goes with the plan.
pub fn finish(mut stream: Stream, mut rows: Vec<Row>) {
    let plan = stream.plan().clone();
    if rows.len() < MOST_ROWS {
        stream.flush();
        take_rows(&mut stream, &mut rows);
    }
    let formats = Format::value_variants().iter();
    for &format in formats.filter(|format| format.check(&plan).is_ok()) {
        let (mut renderer, mut out) = (format.renderer(&plan, Target::default()), Vec::new());
        renderer.begin(&mut out);
        rows.iter().for_each(|row| renderer.row(row, &mut out));
        renderer.finish(&mut out);
        if format == Format::Jsonl {
            for row in str::from_utf8(&out).unwrap().lines() {
                assert!(serde_json::from_str::<&RawValue>(row).is_ok(), "{row}");
            }
        }
    }
}

/// Whether one event falls into so many windows that the work would look like a hang.
pub fn is_slow(plan: &Plan) -> bool {
    let options = &plan.options;
    let stride = options.slide.map(Size::length).or(options.step);
    stride.is_some_and(|stride| options.window_length().0 / stride.0 > 1_000)
}
