//! The options that say how inputs are read.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize, Serializer};

use crate::expression::Patterns;
use crate::plan::fields::check_path;
use crate::plan::{Plan, lists};
use crate::value::amount::DecimalMark;

/// What may stand between the cells of a table. If several fit equally well, the last is chosen.
pub const SEPARATORS: &[u8] = b"|\t;,";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Json,
    #[value(alias = "tsv")]
    Csv,
    Logfmt,
    Access,
    Text,
    W3c,
    Container,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().unwrap_or_default().get_name())
    }
}

// A state keeps these, as it keeps the stream's options.
#[derive(Args, Clone, Debug, Default, Serialize)]
#[group(skip)]
pub struct DecodeOptions {
    /// The field with the event's time, which may be one of --let, or DATE,TIME for two columns
    /// [default: found by its name or its value]
    #[arg(long, value_name = "FIELD", value_parser = field)]
    pub time: Option<String>,

    /// The format of the inputs [default: detected from the first 100 lines of each]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub input: Option<Format>,

    /// Read a table with this character between its cells; \t is a tab
    #[arg(long, value_name = "C", value_parser = separator, allow_hyphen_values = true)]
    pub separator: Option<char>,

    /// Read a table that has no header, and give its columns these names
    #[arg(long, value_name = "A,B,C")]
    pub header: Option<String>,

    /// Read text, in which a line without a time belongs to the event above it
    #[arg(long)]
    pub multiline: bool,

    /// Read text, and make a field of each named group of this regular expression
    #[arg(long, value_name = "REGEX", value_parser = pattern, allow_hyphen_values = true)]
    #[serde(serialize_with = "as_typed")]
    pub pattern: Option<Regex>,

    /// The year of the first event, for times that have none, like syslog's
    #[arg(long, value_parser = clap::value_parser!(i32).range(1000..=9998))]
    // From cron, it may be given anew each year.
    #[serde(skip)]
    pub year: Option<i32>,

    /// Read 1.234 as 1234, and 1,021 as 1.021 [default: as the first lines show]
    #[arg(long)]
    pub decimal_comma: bool,

    /// Read 1,021 as 1021, and 1.234 as it is
    #[arg(long, conflicts_with = "decimal_comma")]
    pub decimal_point: bool,

    /// Give events the columns of this table, whose first column names a field to match
    #[arg(long, value_name = "FILE", help_heading = "Choosing events")]
    #[serde(
        serialize_with = "as_file_names",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub lookup: Vec<PathBuf>,

    /// Whether the input is only looked at, so that what is open is noted and not refused.
    #[arg(skip)]
    #[serde(skip)]
    pub only_looks: bool,

    /// As `multiline`, for any input that turns out to be text.
    #[arg(skip)]
    #[serde(skip)]
    pub keeps_all_lines: bool,
}

fn as_typed<S: Serializer>(pattern: &Option<Regex>, to: S) -> Result<S::Ok, S::Error> {
    pattern.as_ref().map(Regex::as_str).serialize(to)
}

/// A table may change and move between runs.
fn as_file_names<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(
        paths
            .iter()
            .map(|it| it.file_name().unwrap_or_default().to_string_lossy()),
    )
}

fn pattern(typed: &str) -> Result<Regex> {
    Patterns::default().compile(typed)
}

fn field(typed: &str) -> Result<String> {
    let name = lists::unquoted(typed);
    check_path(name).map(|()| name.into())
}

fn separator(typed: &str) -> Result<char> {
    match typed.as_bytes() {
        br"\t" => Ok('\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(char::from(*byte)),
        _ => bail!(r"give one ASCII character other than a quote, like ';', ' ' or '\t'"),
    }
}

impl DecodeOptions {
    pub fn check(&self, plan: &Plan) -> Result<()> {
        self.year.map_or_else(|| plan.check_year(), |_| Ok(()))?;
        ensure!(
            !(self.multiline && self.computed_time(plan).is_some()),
            "--multiline finds events by a time in their first line, so --time cannot name a --let; cut it out with a --pattern that has a group `time`"
        );
        for (option, kind, format) in self.implied() {
            if let Some(other) = self.format().filter(|other| *other != format) {
                bail!("{option} reads {kind}, but another option says that the --input is {other}");
            }
        }
        Ok(())
    }

    /// The field of `--let` that `--time` names, if it names one.
    pub fn computed_time(&self, plan: &Plan) -> Option<usize> {
        plan.fields.defined(self.time.as_ref()?)
    }

    pub fn decimal_mark(&self) -> Option<DecimalMark> {
        let comma = self.decimal_comma.then_some(DecimalMark::Comma);
        comma.or(self.decimal_point.then_some(DecimalMark::Point))
    }

    /// Each option that is for one format alone, with that format in words and as it is.
    fn implied(&self) -> impl Iterator<Item = (&str, &str, Format)> {
        let options = [
            self.pattern
                .is_some()
                .then_some(("--pattern", "text", Format::Text)),
            self.multiline
                .then_some(("--multiline", "text", Format::Text)),
            self.separator
                .is_some()
                .then_some(("--separator", "a table", Format::Csv)),
            self.header
                .is_some()
                .then_some(("--header", "a table", Format::Csv)),
        ];
        options.into_iter().flatten()
    }

    /// The format, if the options settle it.
    pub fn format(&self) -> Option<Format> {
        self.input
            .or(self.implied().next().map(|(.., format)| format))
    }

    pub fn separators(&self) -> Vec<u8> {
        self.separator
            .map_or(SEPARATORS.into(), |given| vec![given as u8])
    }
}

/// What decoding an input goes by.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub plan: &'a Plan,
    pub options: &'a DecodeOptions,
    pub max_line: usize,
    /// The name of the input as it was given.
    pub file: &'a str,
    /// Whether rows are wanted while the input is still being written.
    pub is_live: bool,
}

impl Context<'_> {
    pub fn computed_time(self) -> Option<usize> {
        self.options.computed_time(self.plan)
    }
}
