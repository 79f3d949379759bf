//! The options that the node and the pipe tools share, on a command line and as JSON.

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use serde_json::{Map, Value};

use crate::time::{Delay, Duration, Size, TimeFormat, Zone};

#[derive(Args, Clone, Debug, Default, PartialEq)]
#[group(skip)]
pub struct Options {
    /// Tumbling windows of this length: 500ms, 30s, 5m, 1h30m, 1d, 1w, 1mo
    #[arg(
        long,
        value_name = "D",
        help_heading = "Windows",
        allow_hyphen_values = true
    )]
    pub size: Option<Size>,

    /// With --size: sliding windows, a new one this often
    #[arg(
        long,
        value_name = "D",
        help_heading = "Windows",
        allow_hyphen_values = true
    )]
    pub slide: Option<Size>,

    /// Session windows, which end after this long without an event
    #[arg(
        long,
        value_name = "D",
        help_heading = "Windows",
        allow_hyphen_values = true
    )]
    pub gap: Option<Duration>,

    /// Shift the starts of windows; may be negative
    #[arg(
        long,
        value_name = "D",
        help_heading = "Windows",
        allow_hyphen_values = true
    )]
    #[arg(value_parser = Duration::parse_signed)]
    pub offset: Option<Duration>,

    /// Let a closed window take events for this long, and write its row again for each
    #[arg(
        long,
        value_name = "D",
        help_heading = "Windows",
        allow_hyphen_values = true
    )]
    pub update_for: Option<Duration>,

    /// Group by these fields; a.b looks inside a
    #[arg(long, value_name = "FIELD", help_heading = "Columns")]
    pub key: Vec<String>,

    /// A list of FN:FIELD or NAME=FN:FIELD, where FN is count, sum, min, max, avg, first, last,
    /// distinct, collect or a percentile like p99 [default: count]
    #[arg(long, value_name = "LIST", help_heading = "Columns")]
    pub agg: Vec<String>,

    #[command(flatten)]
    pub time: TimeOptions,

    /// Give each key its own watermark
    #[arg(long, help_heading = "Time and watermark")]
    pub per_key: bool,
}

/// The options that mean something without windows too.
#[derive(Args, Clone, Debug, Default, PartialEq)]
#[command(next_help_heading = "Time and watermark")]
#[group(skip)]
pub struct TimeOptions {
    /// How far the watermark trails the newest event; inf waits for the end [default: 0s in the
    /// node, inf elsewhere]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub max_delay: Option<Delay>,

    /// Do not let an event that is further ahead than this move the watermark, until ten agree
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub max_jump: Option<Duration>,

    /// s, ms, us or ns for epoch numbers, or a strftime pattern [default: recognised]
    #[arg(long, value_name = "FORMAT")]
    pub time_format: Option<TimeFormat>,

    /// The IANA time zone of windows, rows and times without an offset [default: UTC]
    #[arg(long, value_name = "ZONE")]
    pub tz: Option<Zone>,
}

#[derive(Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The longest event or message
    #[arg(long, value_name = "BYTES", default_value_t = 16 << 20, value_parser = up_to(1 << 30))]
    pub max_line: usize,

    /// The most windows × keys, per-key watermarks, or events in sort, held at once
    #[arg(long, value_name = "N", default_value_t = 5_000_000, value_parser = up_to(u64::MAX))]
    pub max_open: usize,
}

/// Reads a count from 1 to `most`.
pub fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

/// Options as a `configure` message has them. Equal options give equal maps.
pub type Settings = Map<String, Value>;

/// The items of an option that may be repeated or separated by commas.
pub fn items(lists: &[String]) -> impl Iterator<Item = &str> {
    lists.iter().flat_map(|list| list.split(',')).map(str::trim)
}

impl Options {
    pub fn or_max_delay(mut self, default: Delay) -> Self {
        self.time.max_delay.get_or_insert(default);
        self
    }

    pub fn from_settings(settings: &Settings) -> Result<Self> {
        let mut options = Self::default();
        for (name, value) in settings {
            options
                .set(name, value)
                .with_context(|| format!("`{name}`"))?;
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        fn parse<T>(value: &Value, parser: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
            match value {
                Value::Null => Ok(None),
                Value::String(text) => parser(text).map(Some),
                other => parser(&other.to_string()).map(Some),
            }
        }
        let list = || match value {
            Value::Null => Ok(Vec::new()),
            Value::String(text) => Ok(vec![text.clone()]),
            _ => serde_json::from_value(value.clone()).context("write a string or a list of them"),
        };
        match name {
            "size" => self.size = parse(value, str::parse)?,
            "slide" => self.slide = parse(value, str::parse)?,
            "gap" => self.gap = parse(value, str::parse)?,
            "offset" => self.offset = parse(value, Duration::parse_signed)?,
            "update_for" => self.update_for = parse(value, str::parse)?,
            "key" => self.key = list()?,
            "agg" => self.agg = list()?,
            "max_delay" => self.time.max_delay = parse(value, str::parse)?,
            "max_jump" => self.time.max_jump = parse(value, str::parse)?,
            "time_format" => self.time.time_format = parse(value, str::parse)?,
            "tz" => self.time.tz = parse(value, str::parse)?,
            "per_key" if value.is_null() => self.per_key = false,
            "per_key" => self.per_key = value.as_bool().context("write true or false")?,
            _ => bail!(
                "no such option; there are size, slide, gap, offset, update_for, key, agg, \
                 max_delay, max_jump, time_format, tz and per_key"
            ),
        }
        Ok(())
    }

    /// Leaves out whatever has its default value, except the max delay, whose default varies.
    pub fn to_settings(&self) -> Settings {
        fn text(value: Option<impl ToString>) -> Option<Value> {
            value.map(|value| value.to_string().into())
        }
        let nonzero = |length: Option<Duration>| text(length.filter(|length| length.0 != 0));
        let list = |lists| Some(items(lists).collect::<Vec<_>>()).filter(|list| !list.is_empty());
        let settings = [
            ("size", text(self.size)),
            (
                "slide",
                text(self.slide.filter(|slide| Some(*slide) != self.size)),
            ),
            ("gap", text(self.gap)),
            ("offset", nonzero(self.offset)),
            ("update_for", nonzero(self.update_for)),
            ("key", list(&self.key).map(Value::from)),
            (
                "agg",
                list(&self.agg)
                    .filter(|list| *list != ["count"])
                    .map(Value::from),
            ),
            ("max_delay", text(self.time.max_delay)),
            ("max_jump", text(self.time.max_jump)),
            ("time_format", text(self.time.time_format.as_ref())),
            ("tz", text(self.time.tz.filter(|zone| !zone.is_utc()))),
            ("per_key", self.per_key.then_some(true.into())),
        ];
        settings
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value?)))
            .collect()
    }
}

/// Settings as they would be typed, for a message.
pub fn as_flags(settings: &Settings) -> String {
    let flag = |(name, value): (&String, &Value)| {
        let words = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
        format!("--{} {}", name.replace('_', "-"), words.join(","))
            .trim_end()
            .to_owned()
    };
    settings.iter().map(flag).collect::<Vec<_>>().join(" ")
}
