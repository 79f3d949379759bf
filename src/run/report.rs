//! Decides what stops a run, and tells people about the rest: late events, junk and slips.
//!
//! A run that is not live holds its notices back until it has succeeded, so that a refusal stands
//! alone.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};

use crate::decode::Rejection;
use crate::decode::dialect::Dialect;
use crate::decode::strays::{Strays, Tally};
use crate::diagnostics::Unreadable;
use crate::diagnostics::console::{Console, say};
use crate::diagnostics::field_names::FieldNames;
use crate::diagnostics::slips::{MissingField, Slips};
use crate::io::explain;
use crate::io::frame::Frame;
use crate::json::{self, Raw};
use crate::plan::Plan;
use crate::run::args::{InputArgs, OutputArgs};
use crate::stream::{Counters, Stream};
use crate::text::{counted, excerpt};
use crate::time::{Duration, Time};
use crate::value::amount::Numerals;

const REJECTIONS_SHOWN: u64 = 5;
/// Field names are collected from so many rejected events.
const REJECTIONS_STUDIED: u64 = 100;
const COUNT_EVERY: std::time::Duration = std::time::Duration::from_secs(10);

/// Ends a run before something that it cannot read. A state is saved as it was just before.
#[derive(Debug)]
pub struct Stop(pub String);

impl Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Stop {}

/// What a run does about what it cannot read.
#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    /// It stops at junk too.
    Strict,
    Usual,
    /// It goes on, and fails if its input ends.
    Live,
    Lenient,
}

pub struct Report {
    pub console: Console,
    pub slips: Slips,
    tolerance: Tolerance,
    max_line: usize,
    keeps_late: bool,
    keeps_rejects: bool,
    /// The counters when this run began, and at the last running count.
    start: Counters,
    told: (Counters, Instant),
    /// `None` in a live run, which says everything at once.
    held_back: Option<Vec<String>>,
    /// How much junk this run has met, and how much that is unreadable.
    junk: u64,
    unreadable: u64,
    first_rejection: Option<String>,
    first_unreadable: Option<String>,
    has_told_of_a_value: bool,
    currencies: HashMap<Arc<str>, String>,
    /// What has been said about some input. A thousand files alike need only one notice.
    told_of_inputs: HashSet<String>,
    /// The fields of the first records in which no time was found, and the first time that was not
    /// one.
    fields_seen: FieldNames,
    wrapped_array: Option<String>,
    first_bad_time: Option<String>,
    /// How much more delay would have kept every late event.
    shortfall: Duration,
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
            slips: Slips::new(stream.plan()),
            tolerance: match () {
                () if args.strict => Tolerance::Strict,
                () if args.lenient || args.rejects.is_some() => Tolerance::Lenient,
                () if input.is_live => Tolerance::Live,
                () => Tolerance::Usual,
            },
            max_line: input.limits.max_line,
            keeps_late: args.late.is_some(),
            keeps_rejects: args.rejects.is_some(),
            start: *stream.counters(),
            told: (*stream.counters(), Instant::now()),
            held_back: (!input.is_live).then(Vec::new),
            junk: 0,
            unreadable: 0,
            first_rejection: None,
            first_unreadable: None,
            has_told_of_a_value: false,
            currencies: HashMap::new(),
            told_of_inputs: HashSet::new(),
            fields_seen: FieldNames::default(),
            wrapped_array: None,
            first_bad_time: None,
            shortfall: Duration(0),
            has_idle: input.idle.is_some(),
            has_lag: input.max_lag.is_some(),
            follows_a_flush: false,
        }
    }

    pub fn stops_at_unreadable(&self) -> bool {
        matches!(self.tolerance, Tolerance::Strict | Tolerance::Usual)
    }

    fn tell(&mut self, notice: String) {
        match &mut self.held_back {
            Some(notices) => notices.push(notice),
            None => self.console.warn(notice),
        }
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
            self.tell(format!(
                "{place}: late: its time is {time}, and the watermark is at {watermark}"
            ));
        }
        self.shortfall = self.shortfall.max(Duration(watermark.0 - deadline.0 + 1));
    }

    /// Fails with [`Stop`] unless the run passes over what is unreadable.
    pub fn unreadable(&mut self, place: impl Display, what: &Unreadable) -> Result<()> {
        if self.stops_at_unreadable() || (what.is_open && self.tolerance == Tolerance::Live) {
            bail!(Stop(format!("{place}: {}", what.message)));
        }
        self.unreadable += 1;
        if self.unreadable <= REJECTIONS_SHOWN {
            self.first_unreadable
                .get_or_insert_with(|| format!("{place}: {}", what.message));
            // A run that passes it over needs no advice on how to.
            let message = what
                .message
                .split(", or pass it over with --lenient")
                .collect::<String>();
            let message = message.replace("; pass it over with --lenient", "");
            self.first_rejection
                .get_or_insert_with(|| format!("{place}: {message}"));
            self.tell(format!("{place}: passed over: {message}"));
        }
        Ok(())
    }

    /// All inputs must have the same currency in a field.
    pub fn check_currencies(&mut self, name: &str, numerals: &Numerals) -> Result<()> {
        for (field, sign) in &numerals.currencies {
            let first = self
                .currencies
                .entry(field.clone())
                .or_insert_with(|| sign.clone());
            if first != sign {
                bail!(Stop(format!(
                    "{name}: `{field}` is in {sign}, and in {first} in another input; take the number out with --let"
                )));
            }
        }
        Ok(())
    }

    /// Only the first is reported.
    pub fn wants_junk_value(&self) -> bool {
        !self.has_told_of_a_value
    }

    /// An event has junk where a number is needed. Fails under `--strict`.
    pub fn junk_value(&mut self, place: impl Display, what: &str) -> Result<()> {
        if self.tolerance == Tolerance::Strict {
            bail!(Stop(format!("{place}: {what} (stopped by --strict)")));
        }
        self.has_told_of_a_value = true;
        self.tell(format!(
            "{place}: {what}; such values are passed over and counted"
        ));
        Ok(())
    }

    /// Reports a frame that is no event. It is to be counted unless that gives a [`Stop`].
    pub fn rejected_frame(
        &mut self,
        name: &str,
        frame: &Frame,
        why: Rejection,
        json: impl FnOnce() -> Vec<u8>,
    ) -> Result<()> {
        let place = format_args!("{name}:{}", frame.line);
        let cause = match why {
            Rejection::Unreadable(what) => return self.unreadable(place, &what),
            Rejection::TooLong => {
                return self.unreadable(place, &Unreadable::new(explain::too_long(self.max_line)));
            }
            _ if self.junk >= REJECTIONS_STUDIED => return Ok(()),
            Rejection::NotJson(failure) => explain::not_json(frame, failure),
            Rejection::CutOff => format!(
                "a signal came before the end of the line: {}",
                excerpt(frame.json())
            ),
            Rejection::Malformed(cause) => format!("{cause}: {}", excerpt(frame.json())),
            Rejection::Binary(kind) => {
                let cause =
                    format!("it is {kind}, and only text is read; export it as CSV or JSON lines");
                if !self.told_of_inputs.insert(format!("{name}: {cause}")) {
                    return Ok(());
                }
                return self.unreadable(name, &Unreadable::new(cause));
            }
            Rejection::NotATime(cause) => {
                self.first_bad_time
                    .get_or_insert_with(|| format!("{place}: {cause}"));
                cause
            }
            Rejection::NoTime(field) => {
                let json = json();
                self.fields_seen.add(Raw::new(&json));
                self.wrapped_array = self.wrapped_array.take().or(wrapped_array(Raw::new(&json)));
                match field {
                    Some(field) => format!("it has no time field `{field}`"),
                    None => "no time was found under a usual name, such as `time`".into(),
                }
            }
        };
        if self.tolerance == Tolerance::Strict {
            bail!("{place}: rejected: {cause} (stopped by --strict)");
        }
        self.junk += 1;
        self.first_rejection
            .get_or_insert_with(|| format!("{place}: {cause}"));
        if self.junk <= REJECTIONS_SHOWN {
            self.tell(format!("{place}: rejected: {cause}"));
        }
        Ok(())
    }

    pub fn about_input(&mut self, name: &str, notices: impl IntoIterator<Item = String>) {
        for notice in notices {
            if self.told_of_inputs.insert(notice.clone()) {
                self.tell(format!("{name}: {notice}"));
            }
        }
    }

    /// Refuses a run whose inputs have ended, if they or the question were not what was meant.
    pub fn check_all<'a>(
        &mut self,
        stream: &Stream,
        mut inputs: impl Iterator<Item = (&'a str, Tally, Option<&'a Dialect>)>,
        has_state: bool,
    ) -> Result<()> {
        let (counters, plan) = (stream.counters(), stream.plan());
        let has_failed = counters.are_all_rejected();
        let strays =
            inputs.find_map(|(name, tally, dialect)| Some((name, tally.mostly()?, dialect)));
        let refusal = match strays.filter(|_| has_failed || self.tolerance != Tolerance::Lenient) {
            Some((name, Strays::Timeless, _)) => Some(self.why_no_times(name)),
            Some((name, Strays::Foreign, dialect)) => {
                let format = dialect.map_or(String::new(), |it| format!(" than {}", it.format));
                Some(format!(
                    "{name}: most lines are events of another format{format}; name it with --input, or pass them over with --lenient"
                ))
            }
            None if has_failed => {
                let notice = self
                    .told_of_inputs
                    .iter()
                    .find(|it| it.contains("--separator"));
                let cause = notice
                    .or(self.first_rejection.as_ref())
                    .map_or(String::new(), |it| format!("; {it}"));
                let is_garbled = cause.contains(['\0', char::REPLACEMENT_CHARACTER]);
                let advice = if is_garbled {
                    "; if it is not UTF-8, give its --encoding"
                } else {
                    ""
                };
                Some(format!(
                    "all input was rejected ({}){cause}{advice}",
                    counted(counters.read, "event")
                ))
            }
            None => None,
        };
        if let Some(refusal) = refusal {
            let advice = if has_state {
                "; to read it again, give a new --state"
            } else {
                ""
            };
            bail!(Stop(refusal + advice));
        }
        if self.tolerance == Tolerance::Lenient {
            return Ok(());
        }
        if let Some(slip) = self
            .slips
            .field_taken_for_text(plan)
            .filter(|_| self.start.read == 0)
        {
            bail!(Stop(slip));
        }
        // Of a stream that goes on, a field may just not have come yet.
        if !has_state && self.held_back.is_some() {
            let missing = self.slips.missing_fields(plan);
            if let Some(field) = missing.iter().find(|it| it.is_misspelled) {
                bail!(Stop(format!(
                    "{}; if it is only rare, give --lenient",
                    field.message
                )));
            }
            self.tell_of_fields(missing);
        }
        Ok(())
    }

    fn why_no_times(&self, name: &str) -> String {
        let advice = match (
            self.fields_seen.times(),
            &self.wrapped_array,
            &self.first_bad_time,
        ) {
            (_, _, Some(first)) if self.fields_seen.is_empty() => {
                return format!("{first}; or name another field with --time");
            }
            ([], Some(array), _) => {
                format!("if the events are inside, unwrap them with `jq -c '.{array}[]' FILE`")
            }
            ([], ..) if self.fields_seen.is_empty() => "name their field with --time".into(),
            ([], ..) => format!(
                "name their field with --time, of: {}",
                self.fields_seen.list()
            ),
            (times, ..) => format!("name their field, like --time {}", times.join(" or ")),
        };
        format!("{name}: most records have no time; {advice}")
    }

    pub fn missing_fields(&mut self, plan: &Plan) {
        let missing = self.slips.missing_fields(plan);
        self.tell_of_fields(missing);
    }

    fn tell_of_fields(&mut self, missing: Vec<MissingField>) {
        for MissingField { message, .. } in missing {
            // With `--strict` these are printed even under `--quiet`.
            match self.tolerance {
                Tolerance::Strict => say(message),
                _ => self.tell(message),
            }
        }
    }

    fn about_rows(&mut self, stream: &mut Stream) {
        if let Some(unreadable) = stream.remarks().unreadable.take() {
            self.unreadable("in a row", &Unreadable::new(unreadable.message))
                .ok();
        }
        stream
            .remarks()
            .take_notices()
            .for_each(|notice| self.tell(notice));
    }

    pub fn now_and_then(&mut self, stream: &mut Stream, now: Instant) {
        self.about_rows(stream);
        let counters = stream.counters();
        let (told, when) = self.told;
        if now - when >= COUNT_EVERY
            && (told.late, told.rejected) != (counters.late, counters.rejected)
        {
            self.told = (*counters, now);
            self.console
                .warn_all(self.held_back.iter_mut().flat_map(|it| it.drain(..)));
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

    /// Says nothing if nothing was lost. Fails if a live run has passed over what it could not read.
    pub fn summary(&mut self, stream: &mut Stream) -> Result<()> {
        self.missing_fields(stream.plan());
        self.about_rows(stream);
        self.console
            .warn_all(self.held_back.take().unwrap_or_default());
        let (counters, start, plan) = (stream.counters(), self.start, stream.plan());
        let rejected = counters.rejected - start.rejected;
        let late = counters.late - start.late;
        let warn = |message: String| self.console.warn(message);
        let is_all_filtered = counters.accepted == 0 && counters.filtered > Some(0);
        if late + rejected > 0 || is_all_filtered {
            warn(self.tally(counters));
        }
        if late > 0 {
            self.advise(plan, late);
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
        if self.tolerance == Tolerance::Live && self.unreadable > 0 {
            let first = self.first_unreadable.as_deref().unwrap_or_default();
            bail!(
                "the rows lack {} that could not be read, the first at {first}",
                counted(self.unreadable, "value")
            );
        }
        Ok(())
    }

    /// Says what would have kept the late events.
    fn advise(&self, plan: &Plan, late: u64) {
        let saving = if self.keeps_late {
            ""
        } else {
            "; --late FILE saves them"
        };
        let or_else = if self.follows_a_flush {
            ", unless an earlier --flush has closed their windows"
        } else if self.has_idle {
            ", and so may a longer --idle"
        } else if plan.options.time.max_jump.is_none() {
            ", or --max-jump if a time far ahead is wrong"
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
