//! `highwater describe`: a first look at a file. What would stop another tool is shown as open.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use encoding_rs::{Encoding, UTF_8};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::decode::Rejection;
use crate::decode::dialect::Dialect;
use crate::decode::formats::{Splitter, cells_as_json};
use crate::decode::options::{Context, DecodeOptions, Format};
use crate::decode::reader::{Block, Item, Reader};
use crate::decode::sample::{More, binary_kind};
use crate::diagnostics::OrUsage;
use crate::diagnostics::console::Console;
use crate::io::frame::Frame;
use crate::io::output::Output;
use crate::io::{explain, unpack};
use crate::json::{self, Raw};
use crate::plan::Plan;
use crate::plan::options::{Limits, Options, TimeOptions};
use crate::run::args::encoding;
use crate::source::open::{Missing, Named};
use crate::text::{counted, excerpt, printable};
use crate::time::{Duration, Size, Time, TimeReader};
use crate::value::amount::{DecimalMark, Numerals, Written};
use crate::value::number::seconds_in_event;

const BLOCK_LEN: usize = 1 << 20;
const MOST_FIELDS: usize = 1_000;
const MOST_LEVELS: usize = 4;
/// The kind of a text is told from so many values of its field, since that is slow.
const VALUES_STUDIED: u64 = 1_000;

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
        let mut study = Study::default();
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
#[derive(Default)]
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
    fn read(&mut self, mut text: unpack::Reader, context: Context) -> io::Result<()> {
        let mut reader = Reader::new(Default::default(), false, context);
        loop {
            match reader.next(context) {
                Item::Events(events) => {
                    for at in events.range.clone() {
                        let time = events.batch.times[at];
                        let (first, last) = self.span.unwrap_or((time, time));
                        self.span = Some((first.min(time), last.max(time)));
                        self.fields
                            .add(events.text(at), &mut self.splitter, context);
                    }
                    let count = events.range.len();
                    self.events += count as u64;
                    reader.pass(count);
                }
                Item::Rejected(frame, why, _) => {
                    self.reject(frame, why, context);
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

    fn reject(&mut self, frame: &Frame, why: Rejection, context: Context) {
        self.unusable += 1;
        if let Rejection::NoTime(_) | Rejection::NotATime(_) | Rejection::Unreadable(_) = why {
            self.timeless.add(&frame.bytes, &mut self.splitter, context);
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
                "no time was found; name its field with --time, or put it together with --let"
                    .into()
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
            let value = Raw::new(value.as_bytes());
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

/// The fields of some records, in the order in which they first came.
#[derive(Default)]
struct Fields {
    all: Vec<Field>,
    numbers: HashMap<String, usize>,
    numerals: Numerals,
    /// For each field that has one, a value such as `1,021` as a JSON string.
    may_be_grouped: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Field {
    name: String,
    /// All the kinds that it has, with `or` between them.
    kind: String,
    /// How many records have a value for it.
    events: u64,
    sample: Option<String>,
}

impl Fields {
    fn add(&mut self, record: &[u8], splitter: &mut Option<Splitter>, context: Context) {
        let json = match splitter {
            Some(splitter) => cells_as_json(record, splitter),
            None => String::from_utf8_lossy(record.trim_ascii())
                .as_bytes()
                .into(),
        };
        self.add_members(Raw::new(&json), "", splitter.is_some(), context);
    }

    fn add_members(&mut self, object: Raw, prefix: &str, are_cells: bool, context: Context) {
        for (name, value) in json::members(object) {
            let name = format!("{prefix}{name}");
            if value.is_object() && name.matches('.').count() < MOST_LEVELS {
                self.add_members(value, &format!("{name}."), are_cells, context);
                continue;
            }
            if !self.numbers.contains_key(&name) && self.all.len() < MOST_FIELDS {
                self.numbers.insert(name.clone(), self.all.len());
                self.all.push(Field {
                    name: name.clone(),
                    kind: String::new(),
                    events: 0,
                    sample: None,
                });
            }
            let has_value = !matches!(value.bytes, b"null" | b"\"\"");
            let Some(field) = self
                .numbers
                .get(&name)
                .filter(|_| has_value)
                .map(|it| &mut self.all[*it])
            else {
                continue;
            };
            field.events += 1;
            if field.events > VALUES_STUDIED {
                continue;
            }
            let text = value.unquoted();
            field.sample.get_or_insert_with(|| excerpt(&text));
            let written = Written::parse(&text).filter(|_| are_cells || value.is_string());
            let kind = kind_of(value, written.is_some(), context);
            if !field.kind.contains(kind) {
                field.kind += &format!("{}{kind}", if field.kind.is_empty() { "" } else { " or " });
            }
            if let Some(written) = written.filter(|_| kind == "number") {
                self.numerals.note(&name, &written);
                if written.may_group.is_some() && written.currency.is_none() {
                    self.may_be_grouped.entry(name).or_insert_with(|| {
                        format!("\"{}\"", String::from_utf8_lossy(&text).trim())
                    });
                }
            }
        }
    }
}

fn kind_of(value: Raw, is_an_amount: bool, context: Context) -> &'static str {
    let (text, format) = (
        value.unquoted(),
        context.plan.options.time.time_format.as_ref(),
    );
    let is_time = |format| {
        TimeReader::new(format, context.plan.input_zone)
            .with_optional_year(true)
            .is_time(&text)
    };
    match value.bytes[0] {
        b'{' => "object",
        b'[' => "list",
        b't' | b'f' => "boolean",
        b'"' if is_an_amount => "number",
        b'"' if is_time(None) || is_time(format) => "time",
        b'"' if seconds_in_event(&text).is_some() => "duration",
        b'"' => "text",
        _ => "number",
    }
}

#[derive(Serialize)]
struct Description {
    file: String,
    format: Option<Format>,
    separator: Option<char>,
    decimal_mark: Option<DecimalMark>,
    time: Option<String>,
    /// That which times without an offset are taken to be in, if there are any.
    zone: Option<String>,
    events: u64,
    unusable: u64,
    first: Option<String>,
    last: Option<String>,
    fields: Vec<Field>,
    open: Vec<String>,
}

impl Description {
    fn to_text(&self) -> Result<String> {
        let mut format = self.format.map_or("not known".into(), |it| it.to_string());
        if let Some(separator) = self.separator {
            write!(format, ", separated by {separator:?}")?;
        }
        if self.decimal_mark == Some(DecimalMark::Comma) {
            format += ", with decimal commas";
        }
        let mut time = self.time.clone().unwrap_or("not found".into());
        if let Some(zone) = &self.zone {
            write!(
                time,
                ", taken to be in {zone}; --input-tz names another zone"
            )?;
        }
        let mut events = self.events.to_string();
        if let (Some(first), Some(last)) = (&self.first, &self.last) {
            write!(events, ", from {first} to {last}")?;
        }
        if self.unusable > 0 {
            write!(
                events,
                ", and {}",
                counted(self.unusable, "unusable record")
            )?;
        }
        let mut text = String::new();
        let facts = [
            ("file", &self.file),
            ("format", &format),
            ("time", &time),
            ("events", &events),
        ];
        for (label, fact) in facts
            .into_iter()
            .chain(self.open.iter().map(|it| ("note", it)))
        {
            writeln!(text, "{label:8}{}", printable(fact))?;
        }

        let cells = |it: &Field| {
            [
                &it.name,
                &it.kind,
                &it.events.to_string(),
                it.sample.as_deref().unwrap_or_default(),
            ]
            .map(printable)
        };
        let header = ["field", "kind", "events", "sample"].map(String::from);
        let rows: Vec<_> = [header]
            .into_iter()
            .chain(self.fields.iter().map(cells))
            .collect();
        let [names, kinds, counts] =
            [0, 1, 2].map(|at| rows.iter().map(|it| it[at].width()).max().unwrap_or(0));
        for [name, kind, count, sample] in rows.iter().filter(|_| !self.fields.is_empty()) {
            let space = " ".repeat(names - name.width());
            text +=
                format!("\n{name}{space}  {kind:kinds$}  {count:>counts$}  {sample}").trim_end();
        }
        Ok(text)
    }
}
