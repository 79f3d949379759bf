//! The options that the node and the pipe tools share. A field here is all that declares one: it
//! is a flag, a member of `configure`, and a setting in states and partials.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use serde::{Serialize, Serializer};

use super::lists;
use super::lookup::Lookup;
use crate::aggregate::Function;
use crate::time::{Delay, Duration, Offset, Size, Time, TimeFormat, Zone};

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize)]
#[command(next_help_heading = "Windows")]
#[group(skip)]
pub struct Options {
    /// Back-to-back (tumbling) windows of this length: 500ms, 30s, 5m, 1h30m, 1d, 1w, 1mo. Without
    /// it or --gap, `window` gives totals
    #[arg(long, alias = "window-size", value_name = "D")]
    #[arg(allow_hyphen_values = true)]
    pub size: Option<Size>,

    /// With --size: sliding windows, a new one this often
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub slide: Option<Size>,

    /// With --size: a running total, with a row from the window's start to the end of each step
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub step: Option<Duration>,

    /// Session windows, which end after this long without an event
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub gap: Option<Duration>,

    /// Shift the starts of windows, like 6h, -1d, or 1mo for a size in months
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub offset: Option<Offset>,

    /// Let a closed window take events for this long, and write its row again for each
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub update_for: Option<Duration>,

    /// Give each value of these fields its own rows, like status,path; a.b is the field b inside a
    #[arg(long, value_name = "FIELD", help_heading = "Columns")]
    #[serde(serialize_with = "as_fields")]
    pub key: Vec<String>,

    #[arg(long, value_name = "LIST", help_heading = "Columns", help = agg_help())]
    #[serde(serialize_with = "as_aggregates")]
    pub agg: Vec<String>,

    /// Give each row a column, like 'per_second=round(count / window_seconds, 2)'
    #[arg(long, value_name = "NAME=EXPR", help_heading = "Columns")]
    pub column: Vec<String>,

    #[command(flatten)]
    #[serde(flatten)]
    pub filter: FilterOptions,

    /// Drop an event if its key's window already has one with the same values in these fields
    #[arg(long, value_name = "FIELD", help_heading = "Choosing events")]
    #[serde(serialize_with = "as_fields")]
    pub dedup: Vec<String>,

    #[command(flatten)]
    #[serde(flatten)]
    pub rows: RowOptions,

    #[command(flatten)]
    #[serde(flatten)]
    pub time: TimeOptions,

    /// Give each key its own watermark
    #[arg(long, help_heading = "Time and watermark")]
    pub per_key: bool,
}

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize)]
#[command(next_help_heading = "Choosing events")]
#[command(arg = signpost("filter", "give --where to choose events, or --having to choose rows"))]
#[group(skip)]
pub struct FilterOptions {
    /// Give each event a field, like 'class=floor(status / 100)'
    #[arg(id = "let", long, value_name = "NAME=EXPR")]
    #[serde(rename = "let")]
    pub lets: Vec<String>,

    /// Keep only the events that meet this, like "status >= 500 and not path ~ '^/health'"
    #[arg(id = "where", long, value_name = "COND")]
    #[serde(rename = "where")]
    pub conditions: Vec<String>,

    /// Keep only the events at or after this time, or in the last 1h, say
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub since: Option<String>,

    /// Keep only the events before this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub until: Option<String>,

    /// The tables of `--lookup`, which only the pipe tools have.
    #[arg(skip)]
    #[serde(skip)]
    pub lookups: Vec<Arc<Lookup>>,

    /// Whether `--since` was given as a duration.
    #[arg(skip)]
    #[serde(skip)]
    pub looks_back: bool,
}

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize)]
#[command(next_help_heading = "Choosing rows")]
#[command(arg = signpost("limit", "give --top N for the greatest rows of each window"))]
#[group(skip)]
pub struct RowOptions {
    /// Give a window without events a row too
    #[arg(long)]
    pub fill: bool,

    /// Like --fill, but stop once a key has had no events for this long
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub fill_for: Option<Duration>,

    /// Keep only the rows whose columns meet this, like 'count > 100'
    #[arg(long, value_name = "COND")]
    pub having: Vec<String>,

    /// Keep only the N greatest rows of each window
    #[arg(long, value_name = "N", value_parser = up_to(u32::MAX.into()))]
    pub top: Option<usize>,

    /// The column that --top ranks and a chart draws [default: the first aggregate]
    #[arg(long, value_name = "COLUMN")]
    pub by: Option<String>,
}

/// The options that mean something without windows too.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize)]
#[command(next_help_heading = "Time and watermark")]
#[command(arg = signpost("allowed-lateness", ALLOWED_LATENESS))]
#[group(skip)]
pub struct TimeOptions {
    /// How long to wait for events that are out of order: the watermark trails the newest event by
    /// this much. inf waits for the end of the input [default: 0s in the node, inf elsewhere]
    #[arg(long, alias = "max-out-of-orderness", value_name = "D")]
    #[arg(allow_hyphen_values = true)]
    pub max_delay: Option<Delay>,

    /// Guard against wrong times: an event that is further ahead than this does not move the
    /// watermark, unless ten come in a row [default: 1h, for events from the future only]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub max_jump: Option<Duration>,

    /// How times are written: s, ms, us or ns for epoch numbers, days for a spreadsheet's day
    /// numbers, or a strftime pattern like
    /// '%m/%d/%Y %H:%M' [default: detected]
    #[arg(long, value_name = "FORMAT")]
    pub time_format: Option<TimeFormat>,

    /// The time zone of windows and rows, like Europe/Vienna [default: UTC]
    #[arg(long, value_name = "ZONE")]
    pub tz: Option<Zone>,

    /// The time zone of times that have no offset [default: that of --tz]
    #[arg(long, value_name = "ZONE")]
    pub input_tz: Option<Zone>,
}

fn agg_help() -> String {
    format!(
        "What to compute, like count,avg:bytes. Each is [NAME=]FN[:FIELD] [if COND], where FN is \
         {} or a percentile like p99 or approx_p99. 'last:F by G' is F where G is greatest [default: count]",
        Function::NAMES.join(", ")
    )
}

const ALLOWED_LATENESS: &str = "give --max-delay to make windows wait for stragglers before they \
    close, or --update-for to let closed windows take them";

/// A flag that other tools have, and that here only says what to give instead.
fn signpost(flag: &'static str, advice: &'static str) -> clap::Arg {
    let refuse = move |_: &str| Err::<(), _>(anyhow!(advice));
    let arg = clap::Arg::new(flag).long(flag).hide(true);
    arg.value_parser(refuse)
        .num_args(0..=1)
        .default_missing_value("")
}

const MAX_OPEN: usize = 5_000_000;
pub const MAX_LINE: usize = 16 << 20;

#[derive(Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The longest event or message
    #[arg(long, value_name = "BYTES", default_value_t = MAX_LINE, value_parser = up_to(1 << 30))]
    pub max_line: usize,

    /// The most to hold in memory: open windows × keys, per-key watermarks, or events in sort
    #[arg(long, value_name = "N", default_value_t = MAX_OPEN, value_parser = up_to(u64::MAX))]
    pub max_open: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_line: MAX_LINE,
            max_open: MAX_OPEN,
        }
    }
}

/// Reads a count from 1 to `most`.
pub fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

/// The duration that a bound is, if it is one. `0` is an epoch.
pub fn ago(bound: &str) -> Option<Duration> {
    bound.parse().ok().filter(|_| bound != "0")
}

impl FilterOptions {
    /// Turns a `--since` or `--until` that is a duration into the time that long before `now`.
    pub fn look_back_from(&mut self, now: Time) {
        self.looks_back = self.since.as_deref().and_then(ago).is_some();
        for bound in [&mut self.since, &mut self.until].into_iter().flatten() {
            if let Some(Duration(ago)) = ago(bound) {
                *bound = Zone::default().show(Time(now.0 - ago).max(Time::MIN));
            }
        }
    }

    pub fn chooses_events(&self) -> bool {
        !self.conditions.is_empty() || self.since.is_some() || self.until.is_some()
    }
}

impl Options {
    pub fn or_max_delay(mut self, default: Delay) -> Self {
        self.time.max_delay.get_or_insert(default);
        self
    }

    pub fn has_updates(&self) -> bool {
        self.update_for.is_some_and(|length| length.0 > 0)
    }

    pub fn is_sliding(&self) -> bool {
        self.slide.is_some_and(|slide| Some(slide) != self.size)
    }

    pub fn fills(&self) -> bool {
        self.rows.fill || self.rows.fill_for.is_some()
    }

    /// The size or the gap, or zero without windows.
    pub fn window_length(&self) -> Duration {
        self.size.map(Size::length).or(self.gap).unwrap_or_default()
    }
}

fn as_fields<S: Serializer>(lists: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(lists::fields(lists))
}

fn as_aggregates<S: Serializer>(lists: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(lists::aggregates(lists))
}

/// Values are stored as they would be typed.
macro_rules! serialize_as_typed {
    ($($value:ty),*) => {$(
        impl Serialize for $value {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}
serialize_as_typed!(Size, Duration, Offset, Delay, TimeFormat, Zone);
