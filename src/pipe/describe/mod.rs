//! `highwater describe`: a first look at a file. What would stop another tool is shown as open.

mod description;
mod fields;

use std::io;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use encoding_rs::{Encoding, UTF_8};

use crate::decode::Rejection;
use crate::decode::dialect::Dialect;
use crate::decode::formats::{Splitter, as_json, text};
use crate::decode::options::{Context, DecodeOptions, Format};
use crate::decode::reader::{Block, Item, Reader};
use crate::decode::sample::{More, binary_kind};
use crate::diagnostics::console::Console;
use crate::diagnostics::field_names::FieldNames;
use crate::diagnostics::{OrUsage, Usage};
use crate::expression::Value;
use crate::io::frame::Frame;
use crate::io::output::Output;
use crate::io::{explain, unpack};
use crate::json::Raw;
use crate::plan::Plan;
use crate::plan::options::{Limits, Options, TimeOptions};
use crate::run::args::encoding;
use crate::source::open::{Missing, Named};
use crate::text::excerpt;
use crate::time::{Duration, Size, Time};
use crate::value::amount::Numerals;
use description::Description;
use fields::Fields;

const BLOCK_LEN: usize = 1 << 20;

#[derive(Args, Debug)]
#[command(mut_args = hide_if_unused)]
pub struct DescribeArgs {
    /// Files, patterns or pipes [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Write one JSON object for each file
    #[arg(long)]
    json: bool,

    /// The encoding of inputs without a byte order mark, such as latin1 [default: utf-8]
    #[arg(long, value_name = "LABEL", value_parser = encoding)]
    encoding: Option<&'static Encoding>,

    #[command(flatten)]
    decode: DecodeOptions,

    #[command(flatten)]
    time: TimeOptions,

    #[command(flatten)]
    limits: Limits,
}

fn hide_if_unused(arg: clap::Arg) -> clap::Arg {
    let is_unused =
        ["max_delay", "max_jump", "max_open", "lookup"].contains(&arg.get_id().as_str());
    if is_unused { arg.hide(true) } else { arg }
}

pub fn run(mut args: DescribeArgs) -> Result<()> {
    ensure!(
        args.decode.lookup.is_empty(),
        Usage("describe takes no --lookup; name that table as a file".into())
    );
    args.decode.only_looks = true;
    // With short windows, any doubt about the time of day comes up.
    let size = Some(Size::Fixed(Duration::MINUTE));
    let plan = Plan::new(
        Options {
            size,
            time: args.time,
            ..Options::default()
        },
        args.limits,
    )
    .or_usage()?;
    args.decode.check(&plan).or_usage()?;
    let encoding = args.encoding.filter(|it| *it != UTF_8);
    let inputs = Named::open(
        &args.files,
        false,
        Missing::Refuse,
        None,
        encoding,
        &Console::new(false),
    )?;
    let mut out = Output::stdout()?;
    for (number, (name, text)) in inputs.into_texts(encoding).enumerate() {
        let context = Context {
            plan: &plan,
            options: &args.decode,
            max_line: args.limits.max_line,
            file: &name,
            is_live: false,
        };
        let mut study = Study::new(&plan);
        if let Err(error) = text.and_then(|text| study.read(text, context)) {
            study.open.push(error.to_string());
        }
        let description = study.into_description(context);
        let text = match args.json {
            true => serde_json::to_string(&description)?,
            false => format!(
                "{}{}",
                if number > 0 { "\n" } else { "" },
                description.to_text()?
            ),
        };
        out.write_line(text.trim_end().as_bytes())?;
    }
    out.flush()
}

/// What one input has shown so far.
struct Study {
    dialect: Option<Dialect>,
    splitter: Option<Splitter>,
    events: u64,
    span: Option<(i64, i64)>,
    fields: Fields,
    /// The fields of records without a usable time. They are shown if there are no others.
    timeless: Fields,
    unusable: u64,
    /// Why the first unusable line is so, or the first that an option could save.
    first_unusable: Option<(bool, String)>,
    open: Vec<String>,
}

impl Study {
    fn new(plan: &Plan) -> Self {
        Self {
            dialect: None,
            splitter: None,
            events: 0,
            span: None,
            fields: Fields::new(plan),
            timeless: Fields::new(plan),
            unusable: 0,
            first_unusable: None,
            open: Vec::new(),
        }
    }

    fn read(&mut self, mut text: unpack::Reader, context: Context) -> io::Result<()> {
        let mut reader = Reader::new(Default::default(), false, context);
        if let Some(year) = context.options.year {
            reader.timeline().begin(year, None);
        }
        loop {
            match reader.next(context) {
                Item::Events(events) => {
                    for at in events.range.clone() {
                        let time = events.batch.times[at];
                        let (first, last) = self.span.unwrap_or((time, time));
                        self.span = Some((first.min(time), last.max(time)));
                        self.fields.add(events.text(at), &mut self.splitter);
                    }
                    let count = events.range.len();
                    self.events += count as u64;
                    reader.pass(count);
                }
                Item::Rejected(frame, why, dialect) => {
                    self.reject(frame, why, dialect, context);
                    reader.pass(1);
                }
                Item::Dialect(dialect) => {
                    (self.splitter, self.dialect) =
                        (Splitter::new(dialect, context), Some(dialect.clone()));
                }
                Item::Notice(notice) => self.open.push(notice),
                Item::Refused(_, why) => break self.open.push(why),
                Item::Part(_) | Item::Spilled(_) => {}
                Item::UsedUp => match unpack::block(&mut text, BLOCK_LEN)? {
                    bytes if !bytes.is_empty() => {
                        if reader.is_sampling() && is_in_another_encoding(&bytes) {
                            self.open.push(
                                "it is not UTF-8; give its --encoding, like latin1 or utf-16le"
                                    .into(),
                            );
                        }
                        reader.push(
                            Block {
                                bytes: bytes.into(),
                                ..Block::default()
                            },
                            context,
                        );
                    }
                    _ if reader.run_dry(More::Never, false, context) => {}
                    _ => break,
                },
            }
        }
        Ok(())
    }

    fn reject(&mut self, frame: &Frame, why: Rejection, dialect: &Dialect, context: Context) {
        self.unusable += 1;
        if let Rejection::NoTime(_) | Rejection::NotATime(_) | Rejection::Unreadable(_) = why {
            self.timeless.add(&frame.bytes, &mut self.splitter);
        }
        let has_remedy = matches!(why, Rejection::Unreadable(_));
        if self
            .first_unusable
            .as_ref()
            .is_some_and(|(other, _)| *other || !has_remedy)
        {
            return;
        }
        let cause = match why {
            Rejection::Unreadable(what) => what.message,
            Rejection::NotATime(cause) => cause,
            Rejection::NoTime(Some(field)) => {
                format!("it has no time in `{field}`; --time names another field")
            }
            Rejection::NoTime(None) => {
                let mut names = FieldNames::default();
                names.add(Raw::new(&as_json(&frame.bytes, dialect, context)));
                match names.times() {
                    [] => "no time was found; --time names its field, which in `window` may be one of --let".into(),
                    times => format!("no time was found; name its field, like --time {}", times.join(" or ")),
                }
            }
            Rejection::Malformed(cause @ text::NO_TIME) => {
                format!("{cause}; --multiline joins it to the event above")
            }
            Rejection::Binary(kind) => format!("it is {kind}; export it as CSV or JSON lines"),
            Rejection::NotJson(failure) => explain::not_json(frame, failure),
            Rejection::Malformed(cause) => cause.into(),
            Rejection::TooLong | Rejection::CutOff => explain::too_long(context.max_line),
        };
        self.first_unusable = Some((has_remedy, format!("line {}: {cause}", frame.line)));
    }

    fn into_description(mut self, context: Context) -> Description {
        let mut fields = if self.events > 0 {
            self.fields
        } else {
            self.timeless
        };
        // Lines that are in no known format are tried as JSON.
        let dialect = self
            .dialect
            .filter(|it| it.format != Format::Json || !fields.all.is_empty());
        if dialect.is_some() || self.open.is_empty() {
            self.open
                .extend(self.first_unusable.map(|(_, cause)| cause));
        }
        let time = dialect.as_ref().and_then(|it| it.time.clone());
        for field in &mut fields.all {
            if time
                .iter()
                .flat_map(|it| it.parts())
                .any(|part| *part == field.name)
            {
                field.kind = "time".into();
            }
        }
        let numerals = dialect.as_ref().map(|dialect| {
            let numerals = dialect.conventions(context).numerals;
            Numerals {
                mark: numerals.mark.or(fields.numerals.mark),
                ..numerals
            }
        });
        for (name, value) in &fields.may_be_grouped {
            let value = Value::text(value);
            let value = value.raw();
            if let Some(Err(why)) = numerals.as_ref().map(|it| it.amount(value, None)) {
                self.open.push(format!(
                    "`{name}` is {}, which {}",
                    excerpt(value.bytes),
                    why.explanation()
                ));
            }
        }
        let show = |time| context.plan.zone.show(Time(time));
        let header = dialect.as_ref().and_then(|it| it.header.as_ref());
        Description {
            file: context.file.into(),
            format: dialect.as_ref().map(|it| it.format),
            separator: header.map(|it| it.separator.into()),
            decimal_mark: numerals.and_then(|it| it.mark).filter(|_| header.is_some()),
            time: time.map(|it| it.to_string()),
            zone: dialect
                .filter(|it| it.style.has_local_times)
                .map(|_| context.plan.input_zone.to_string()),
            events: self.events,
            unusable: self.unusable,
            first: self.span.map(|(first, _)| show(first)),
            last: self.span.map(|(_, last)| show(last)),
            fields: fields.all,
            open: self.open,
        }
    }
}

/// The start of an input may end in the middle of a character. UTF-16 has zeros between its letters.
fn is_in_another_encoding(start: &[u8]) -> bool {
    let is_broken = str::from_utf8(start).is_err_and(|it| it.error_len().is_some());
    let has_zeros = matches!(start, [b' '..=b'~', 0, _, 0, ..] | [0, b' '..=b'~', 0, ..]);
    (is_broken || has_zeros) && binary_kind(start).is_none()
}
