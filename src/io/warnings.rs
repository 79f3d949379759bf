//! Warnings about events that were taken, but perhaps not as their sender meant.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::console::{Console, excerpt};
use crate::json::{self, Raw};
use crate::stream::event::{Event, Value, presence_bit};
use crate::stream::plan::Plan;
use crate::stream::row::RowWriter;

/// The names of the fields in some events.
#[derive(Default)]
pub struct FieldNames(BTreeSet<String>);

impl FieldNames {
    const MOST: usize = 500;
    const MOST_LEVELS: usize = 4;
    const MOST_LISTED: usize = 30;
    const LONGEST_NAME: usize = 200;

    pub fn add(&mut self, event: Raw) {
        self.add_inside(event, "", 1);
    }

    fn add_inside(&mut self, object: Raw, prefix: &str, level: usize) {
        for (name, value) in json::members(object) {
            if self.0.len() < Self::MOST && name.len() <= Self::LONGEST_NAME {
                if level < Self::MOST_LEVELS {
                    self.add_inside(value, &format!("{prefix}{name}."), level + 1);
                }
                self.0.insert(format!("{prefix}{name}"));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Outer fields first.
    pub fn list(&self) -> String {
        let mut names: Vec<&str> = self.0.iter().map(String::as_str).collect();
        names.sort_by_key(|name| name.matches('.').count());
        if names.len() > Self::MOST_LISTED {
            names.splice(Self::MOST_LISTED.., ["…"]);
        }
        if names.is_empty() {
            "none".into()
        } else {
            names.join(", ")
        }
    }

    /// A nested field whose own name is one of `names`.
    pub fn nested(&self, names: &[&str]) -> Option<&String> {
        let is_it = |path: &&String| {
            path.rsplit_once('.')
                .is_some_and(|(_, last)| names.contains(&last))
        };
        self.0.iter().find(is_it)
    }

    /// A field of the same name at another level counts as a near miss.
    fn nearest(&self, wanted: &str) -> Option<&String> {
        let distance =
            |a: &str, b: &str| strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase());
        self.0.iter().min_by_key(|name| {
            let last_part = name.rsplit('.').next().unwrap_or(name);
            (2 * distance(name, wanted)).min(2 * distance(last_part, wanted) + 1)
        })
    }
}

/// Gives each kind of warning once.
pub struct Warnings {
    /// The bits of [`Event::fields_present`] that no event has had.
    unseen: u64,
    events: u64,
    names: FieldNames,
    doubted_time: bool,
    bad_inputs: Vec<bool>,
    told_overflow: bool,
}

impl Warnings {
    /// Field names are collected from so many events, and then from ever fewer.
    const SAMPLE: u64 = 100;

    pub fn new(plan: &Plan) -> Self {
        Self {
            unseen: (0..plan.fields().count()).map(presence_bit).sum(),
            events: 0,
            names: FieldNames::default(),
            doubted_time: false,
            bad_inputs: vec![false; plan.aggregates.inputs.len()],
            told_overflow: false,
        }
    }

    /// Whether [`Warnings::check`] has anything to do for this event.
    #[inline]
    pub fn concern(&self, event: &Event) -> bool {
        self.unseen != 0 || event.bad_values() > 0 || event.has_doubtful_time()
    }

    pub fn check(
        &mut self,
        console: &Console,
        plan: &Plan,
        event: &Event,
        json: &[u8],
        place: impl Display,
    ) {
        self.unseen &= !event.fields_present();
        self.events += 1;
        if self.unseen != 0 && (self.events <= Self::SAMPLE || self.events.is_power_of_two()) {
            self.names.add(Raw::new(json.trim_ascii()));
        }
        if event.has_doubtful_time() && !std::mem::replace(&mut self.doubted_time, true) {
            console.warn(format_args!(
                "{place}: read as {}, which is before 1980; if that is wrong, say what it is \
                 with --time-format: s, ms, us, ns or a pattern",
                plan.zone.show(event.time)
            ));
        }
        for (input, text) in bad_values(event) {
            if !std::mem::replace(&mut self.bad_inputs[input], true) {
                let what = describe_bad_value(plan, input, text);
                console.warn(format_args!(
                    "{place}: {what}; such values are passed over and counted"
                ));
            }
        }
    }

    /// Names the fields that no event has had so far.
    pub fn report_missing_fields(&mut self, console: &Console, plan: &Plan) {
        if self.events == 0 {
            return;
        }
        let unseen = std::mem::take(&mut self.unseen);
        let missing = plan
            .fields()
            .enumerate()
            .filter(|(index, _)| unseen & presence_bit(*index) != 0);
        for field in missing.map(|(_, field)| field).collect::<BTreeSet<_>>() {
            let hint = self
                .names
                .nearest(field)
                .map(|name| format!("; the nearest is `{name}`, of: {}", self.names.list()));
            console.warn(format_args!(
                "no event had the field `{field}`{}",
                hint.unwrap_or_default()
            ));
        }
    }

    pub fn has_full_sample(&self) -> bool {
        self.events >= Self::SAMPLE
    }

    pub fn check_rows(&mut self, console: &Console, rows: &RowWriter) {
        if let Some(column) = &rows.overflowed
            && !std::mem::replace(&mut self.told_overflow, true)
        {
            console.warn(format_args!(
                "a sum for `{column}` is beyond 1.8e308 and is written as null"
            ));
        }
    }
}

/// The inputs of `event` that are not the numbers they should be, with their JSON.
pub fn bad_values<'a>(event: &Event<'a>) -> impl Iterator<Item = (usize, &'a [u8])> {
    event
        .values
        .iter()
        .enumerate()
        .filter_map(|(input, value)| match value {
            Value::Bad(at) => Some((input, event.bytes(*at))),
            _ => None,
        })
}

pub fn describe_bad_value(plan: &Plan, input: usize, json: &[u8]) -> String {
    let field = &plan.aggregates.inputs[input].field;
    format!(
        "`{field}` is {}, which is not a finite number",
        excerpt(json)
    )
}
