//! Tells people about late and rejected events: the first ones at once, then a count now and then,
//! and at the end what would have kept them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Display;
use std::time::Instant;

use anyhow::{Result, bail};

use super::args::{InputArgs, OutputArgs};
use crate::decode::Rejection;
use crate::decode::options::Format;
use crate::decode::time_field::USUAL_NAMES;
use crate::diagnostics::console::{Console, say};
use crate::diagnostics::field_names::FieldNames;
use crate::diagnostics::jumps::Jumps;
use crate::diagnostics::warnings::Warnings;
use crate::io::explain;
use crate::io::frame::Frame;
use crate::json::{self, Raw};
use crate::plan::Plan;
use crate::stream::{Counters, Stream};
use crate::text::{counted, excerpt};
use crate::time::{Duration, Time};

const REJECTIONS_SHOWN: u64 = 5;
/// Field names are collected from so many rejected events.
const REJECTIONS_STUDIED: u64 = 100;
const COUNT_EVERY: std::time::Duration = std::time::Duration::from_secs(10);

pub struct Report {
    pub console: Console,
    pub warnings: Warnings,
    strict: bool,
    max_line: usize,
    has_format: bool,
    keeps_late: bool,
    keeps_rejects: bool,
    /// The counters when this run began, and at the last running count.
    start: Counters,
    told: (Counters, Instant),
    first_rejection: Option<String>,
    /// What has been said about some input. A thousand files alike need only one notice.
    told_of_inputs: HashSet<String>,
    /// The fields of events in which no time was found.
    fields_seen: FieldNames,
    /// How many of the rejections that were studied were for that cause.
    without_time: u64,
    /// What the input of the last rejection was read as.
    rejected_as: Option<Format>,
    /// How much more delay would have kept every late event.
    shortfall: Duration,
    pub jumps: Jumps,
    /// Whether inputs may have been given up as idle.
    has_idle: bool,
    has_lag: bool,
    /// Whether an earlier run on the same state has flushed.
    pub follows_a_flush: bool,
}

impl Report {
    pub fn new(console: Console, stream: &Stream, input: &InputArgs, args: &OutputArgs) -> Self {
        Self {
            console,
            warnings: Warnings::new(stream.plan()),
            strict: args.strict,
            max_line: input.limits.max_line,
            has_format: input.decode.format().is_some(),
            keeps_late: args.late.is_some(),
            keeps_rejects: args.rejects.is_some(),
            start: *stream.counters(),
            told: (*stream.counters(), Instant::now()),
            first_rejection: None,
            told_of_inputs: HashSet::new(),
            fields_seen: FieldNames::default(),
            without_time: 0,
            rejected_as: None,
            shortfall: Duration(0),
            jumps: Jumps::new(stream.plan(), stream.inputs().len()),
            has_idle: input.idle.is_some(),
            has_lag: input.max_lag.is_some(),
            follows_a_flush: false,
        }
    }

    pub fn is_strict(&self) -> bool {
        self.strict
    }

    /// Reports a late event, which the caller has already counted.
    pub fn late(
        &mut self,
        stream: &Stream,
        place: impl Display,
        time: Time,
        watermark: Time,
        deadline: Time,
    ) {
        if stream.counters().late == self.start.late + 1 {
            let [time, watermark] = [time, watermark].map(|time| stream.plan().zone.show(time));
            self.console.warn(format_args!(
                "{place}: late: its time is {time}, and the watermark is at {watermark}"
            ));
        }
        self.shortfall = self.shortfall.max(Duration(watermark.0 - deadline.0 + 1));
    }

    /// Reports a rejected frame, which the caller has already counted. Fails under `--strict`.
    pub fn rejected_frame(
        &mut self,
        counters: &Counters,
        name: &str,
        frame: &Frame,
        why: Rejection,
        format: Format,
        json: impl FnOnce() -> Vec<u8>,
    ) -> Result<()> {
        self.rejected_as = (!matches!(why, Rejection::Binary(_))).then_some(format);
        if counters.rejected - self.start.rejected > REJECTIONS_STUDIED {
            return Ok(());
        }
        let cause = match why {
            Rejection::NotJson(failure) => {
                explain::not_json(frame, failure) + explain::encoding_advice(&frame.bytes)
            }
            Rejection::TooLong => explain::too_long(self.max_line),
            Rejection::CutOff => format!(
                "a signal came before the end of the line: {}",
                excerpt(frame.json())
            ),
            Rejection::Malformed(cause) => format!("{cause}: {}", excerpt(frame.json())),
            Rejection::NotUtf8(field) => format!(
                "`{field}` is not UTF-8; name the encoding with --encoding, like --encoding latin1"
            ),
            Rejection::Utf16 => {
                "it looks like UTF-16; give --encoding utf-16le, or utf-16be".into()
            }
            Rejection::Binary(kind) => {
                let cause =
                    format!("it is {kind}, and only text is read; export it as CSV or JSON lines");
                if !self.told_of_inputs.insert(format!("{name}: {cause}")) {
                    return Ok(());
                }
                cause
            }
            Rejection::BadTime(cause) => cause,
            Rejection::NoTime(field) => self.without_time(Raw::new(&json()), field),
        };
        self.rejected(counters, format_args!("{name}:{}", frame.line), cause)
    }

    /// Only the first such event has its fields listed.
    fn without_time(&mut self, event: Raw, field: Option<String>) -> String {
        let mut cause = match field {
            Some(field) => format!("it has no time field `{field}`"),
            None => "no time was found under a usual name, such as `time`".into(),
        };
        let is_first = self.fields_seen.is_empty();
        self.fields_seen.add(event);
        self.without_time += 1;
        if is_first {
            cause += &format!("; it has: {}", self.fields_seen.list());
            if let Some(name) = wrapped_array(event) {
                cause += &format!(
                    "; if the events are inside, unwrap them with `jq -c '.{name}[]' FILE`"
                );
            }
        }
        cause
    }

    /// Reports a rejected event, which the caller has already counted. Fails under `--strict`.
    pub fn rejected(
        &mut self,
        counters: &Counters,
        place: impl Display,
        cause: impl Display,
    ) -> Result<()> {
        if self.strict {
            bail!("{place}: rejected: {cause} (stopped by --strict)");
        }
        self.first_rejection
            .get_or_insert_with(|| format!("{place}: {cause}"));
        if counters.rejected - self.start.rejected <= REJECTIONS_SHOWN {
            self.console
                .warn(format_args!("{place}: rejected: {cause}"));
        }
        Ok(())
    }

    pub fn about_input(&mut self, name: &str, notices: impl IntoIterator<Item = String>) {
        for notice in notices {
            if self.told_of_inputs.insert(notice.clone()) {
                self.console.warn(format_args!("{name}: {notice}"));
            }
        }
    }

    pub fn missing_fields(&mut self, plan: &Plan) {
        let warnings = self.warnings.missing_fields(plan);
        if self.strict {
            // With `--strict` these are printed even under `--quiet`, since a misspelled field
            // would silently give a column of zeros.
            warnings.into_iter().for_each(say);
        } else {
            self.console.warn_all(warnings);
        }
    }

    pub fn now_and_then(&mut self, stream: &Stream, now: Instant) {
        self.console.warn_all(self.warnings.about_rows(stream));
        let counters = stream.counters();
        let (told, when) = self.told;
        if now - when >= COUNT_EVERY
            && (told.late, told.rejected) != (counters.late, counters.rejected)
        {
            self.told = (*counters, now);
            self.console
                .warn(format_args!("so far: {}", self.tally(counters)));
        }
    }

    /// The line under a live chart.
    pub fn status(&self, stream: &Stream) -> String {
        let show = |time| stream.plan().zone.show(Time(time));
        let watermark = stream.watermark().time().map_or("none".into(), show);
        let Counters {
            read,
            late,
            rejected,
            ..
        } = stream.counters();
        format!("watermark {watermark}; {read} read, {late} late, {rejected} rejected")
    }

    fn tally(&self, counters: &Counters) -> String {
        let since = |count: fn(&Counters) -> u64| count(counters) - count(&self.start);
        let optional = |name, count: fn(&Counters) -> Option<u64>| {
            count(counters).map_or(String::new(), |now| {
                format!(", {} {name}", now - count(&self.start).unwrap_or(0))
            })
        };
        format!(
            "{} read: {} accepted, {} late, {} rejected{}{}",
            counted(since(|c| c.read), "event"),
            since(|c| c.accepted),
            since(|c| c.late),
            since(|c| c.rejected),
            optional("filtered", |c| c.filtered),
            optional("duplicates", |c| c.duplicates)
        )
    }

    /// Says nothing if nothing was lost. Fails if no input, in any run, has been usable.
    pub fn summary(&mut self, stream: &Stream, names: &[String]) -> Result<()> {
        let (counters, start, plan) = (stream.counters(), self.start, stream.plan());
        let rejected = counters.rejected - start.rejected;
        if let Some(format) = self
            .rejected_as
            .filter(|_| 2 * rejected > counters.read - start.read)
        {
            let advice = if self.has_format {
                ""
            } else {
                "; if that is wrong, --input names its format"
            };
            self.console.warn(format_args!(
                "most of the input was rejected; it was read as {format}{advice}"
            ));
        }
        if counters.are_all_rejected() {
            bail!(
                "all input was rejected ({}){}",
                counted(counters.read, "event"),
                self.why_all_rejected(rejected)
            );
        }
        self.missing_fields(plan);
        self.console.warn_all(self.warnings.about_rows(stream));
        let late = counters.late - start.late;
        let warn = |message: String| self.console.warn(message);
        let is_all_filtered = counters.accepted == 0 && counters.filtered > Some(0);
        if late + rejected > 0 || is_all_filtered {
            warn(self.tally(counters));
        }
        if late > 0 {
            self.advise(plan, names, late);
        }
        if rejected > REJECTIONS_SHOWN && !self.keeps_rejects {
            warn("--rejects FILE saves the rejected input".into());
        }
        if let count @ 1.. = counters.partly_late - start.partly_late {
            warn(format!(
                "{} missed some windows; a longer --max-delay avoids that",
                counted(count, "accepted event")
            ));
        }
        if let count @ 1.. = counters.bad_values - start.bad_values {
            warn(format!("{} passed over", counted(count, "bad value")));
        }
        Ok(())
    }

    fn why_all_rejected(&self, rejected: u64) -> String {
        if self.fields_seen.is_empty() || 2 * self.without_time < rejected.min(REJECTIONS_STUDIED) {
            return self
                .first_rejection
                .as_ref()
                .map_or(String::new(), |first| format!("; the first at {first}"));
        }
        let likely = self.fields_seen.nested(&USUAL_NAMES);
        let times = match self.fields_seen.times() {
            [] => String::new(),
            fields => format!(" These hold a time: {}.", fields.join(", ")),
        };
        format!(
            "; name the time field with --time{} (without it, these are tried: {}).{times} The fields seen are: {}",
            likely.map_or(String::new(), |field| format!(", perhaps `{field}`")),
            USUAL_NAMES.join(", "),
            self.fields_seen.list()
        )
    }

    /// Says what would have kept the late events.
    fn advise(&self, plan: &Plan, names: &[String], late: u64) {
        if let Some((jump, guard)) = self.jumps.culprit(late) {
            let has_keys = !plan.keys.is_empty() && !plan.options.per_key;
            self.console.warn(format_args!(
                "{}:{} jumped ahead to {} and made {} late; if its time is wrong, --max-jump {guard} \
                 guards against that{}",
                names[jump.input],
                jump.line,
                plan.zone.show(jump.to),
                counted(jump.made_late, "event"),
                if has_keys { ", and --per-key if it is one key's clock" } else { "" }
            ));
        }
        let saving = if self.keeps_late {
            ""
        } else {
            "; --late FILE saves them"
        };
        let or_else = if self.follows_a_flush {
            ", unless an earlier --flush has closed their windows"
        } else if self.has_idle {
            ", and so may a longer --idle"
        } else {
            ""
        };
        self.console.warn(match plan.max_delay() {
            _ if self.has_lag => format!(
                "{} more of --max-lag and of --max-delay would have kept the {}{or_else}{saving}",
                self.shortfall.rounded_up(),
                counted(late, "late event")
            ),
            Some(delay) => {
                let (enough, late) = (
                    Duration(delay.0 + self.shortfall.0).rounded_up(),
                    counted(late, "late event"),
                );
                format!("--max-delay {enough} would have kept the {late}{or_else}{saving}")
            }
            None => format!("the late events came after a flush{saving}"),
        });
    }
}

/// The member that is an array of objects, if its name is safe to put into a command.
fn wrapped_array(event: Raw) -> Option<String> {
    let is_it = |(name, value): &(Cow<str>, Raw)| {
        let items = value.bytes.strip_prefix(b"[").unwrap_or_default();
        let is_plain = name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        is_plain && (1..=40).contains(&name.len()) && items.trim_ascii().starts_with(b"{")
    };
    json::members(event)
        .find(is_it)
        .map(|(name, _)| name.into())
}
