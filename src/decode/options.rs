//! The options that say how inputs are read.

use std::fmt;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize, Serializer};

use crate::expression::Patterns;
use crate::plan::fields::check_path;
use crate::plan::{Plan, lists};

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
    /// The field with the event's time, or DATE,TIME for two columns [default: found by its name
    /// or its value]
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

    /// As `multiline`, for any input that turns out to be text.
    #[arg(skip)]
    #[serde(skip)]
    pub keeps_all_lines: bool,
}

fn as_typed<S: Serializer>(pattern: &Option<Regex>, to: S) -> Result<S::Ok, S::Error> {
    pattern.as_ref().map(Regex::as_str).serialize(to)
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
            !self
                .time
                .as_ref()
                .is_some_and(|name| plan.fields.is_defined(name)),
            "--time cannot name a field of --let; --time-format and --pattern help with odd times"
        );
        for (option, kind, format) in self.implied() {
            if let Some(other) = self.format().filter(|other| *other != format) {
                bail!("{option} reads {kind}, but another option says that the --input is {other}");
            }
        }
        Ok(())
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

    /// What may stand between the cells of a table. If several fit equally well, the last is
    /// chosen.
    pub fn separators(&self) -> Vec<u8> {
        self.separator
            .map_or(b"|\t;,".into(), |given| vec![given as u8])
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
