//! Warnings about events that were taken, but perhaps not as their sender meant.

use std::mem::{replace, take};

use super::field_names::FieldNames;
use crate::decode::events::{Event, Value};
use crate::expression::Complaint;
use crate::json::{Object, Raw, presence_bit};
use crate::plan::Plan;
use crate::stream::{Fate, MOST_EMPTY_WINDOWS, Remarks, Stream};
use crate::text::{excerpt, spaces_advice};
use crate::time::{Doubt, Time};
use crate::value::typing::Commas;

/// Makes the text of each kind of warning, at most once. The caller prints it.
pub struct Warnings {
    /// The bits of [`Event::fields_present`] that no event has had.
    unseen: u64,
    events: u64,
    names: FieldNames,
    told_doubts: Vec<Doubt>,
    bad_inputs: Vec<bool>,
    told_of_units: Vec<bool>,
    told_complaints: Vec<Complaint>,
    /// The words that tests take as text, and that the first events may yet show to be fields.
    bare_words: Vec<String>,
    /// The words that `--column` and `--having` take as text, although a column has that name.
    bare_columns: Vec<String>,
    told_of_rows: Remarks,
    /// Whether `--decimal-comma` would change how the current event is read.
    pub may_take_commas: bool,
}

impl Warnings {
    /// Field names are collected from so many events, and then from ever fewer.
    const SAMPLE: u64 = 100;

    pub fn new(plan: &Plan) -> Self {
        Self {
            unseen: (0..plan.fields.len()).map(presence_bit).sum(),
            events: 0,
            names: FieldNames::default(),
            told_doubts: Vec::new(),
            bad_inputs: vec![false; plan.aggregates.inputs.len()],
            told_of_units: vec![false; plan.fields.len()],
            told_complaints: Vec::new(),
            bare_words: plan.fields.notes.bare_words.iter().cloned().collect(),
            bare_columns: plan
                .columns
                .notes
                .bare_words
                .iter()
                .filter(|it| plan.columns.named(it).is_ok())
                .cloned()
                .collect(),
            told_of_rows: Remarks::default(),
            may_take_commas: false,
        }
    }

    /// Whether [`Warnings::check`] has anything to do for this event.
    pub fn concern(&self, event: &Event) -> bool {
        self.unseen != 0 || !self.bare_words.is_empty() || event.is_odd()
    }

    /// The warnings about an event, which go after its place.
    pub fn check(
        &mut self,
        plan: &Plan,
        event: &Event,
        fate: Fate,
        json: impl Fn() -> Vec<u8>,
    ) -> Vec<String> {
        self.unseen &= !event.fields_present();
        self.events += 1;
        let is_sampled = self.events <= Self::SAMPLE || self.events.is_power_of_two();
        if is_sampled && (self.unseen != 0 || !self.bare_words.is_empty()) {
            self.names.add(Raw::new(&json()));
        }
        let is_field = |word: &mut String| self.names.has(word) || plan.fields.is_defined(word);
        let mut warnings: Vec<_> = self
            .bare_words
            .extract_if(.., is_field)
            .map(taken_as_text)
            .collect();
        if self.has_full_sample() {
            self.bare_words.clear();
        }
        if let Some(doubt) = event.doubt().filter(|it| !self.told_doubts.contains(it)) {
            let json = json();
            let message = Object::of(Raw::new(&json))
                .get("message")
                .unwrap_or(Raw::NULL);
            warnings.extend(self.doubtful_time(plan, event.time, doubt, &message.unquoted()));
        }
        if let Some(complaint) = event
            .complaint()
            .filter(|it| !self.told_complaints.contains(it))
        {
            self.told_complaints.push(complaint);
            warnings.push(
                plan.fields
                    .notes
                    .explain(complaint, "give both a unit, or neither"),
            );
        }
        if fate != Fate::Accepted {
            return warnings;
        }
        for (input, value) in plan.aggregates.inputs.iter().zip(event.values) {
            if let (Some(field), Value::Seconds(_)) = (input.field, value)
                && !replace(&mut self.told_of_units[field], true)
            {
                warnings.push(format!(
                    "`{}` has durations with units, which are taken as seconds",
                    plan.fields[field]
                ));
            }
        }
        for (input, text) in event.bad_values() {
            if !replace(&mut self.bad_inputs[input], true) {
                let what = self.describe_bad_value(plan, input, text);
                warnings.push(format!("{what}; such values are passed over and counted"));
            }
        }
        warnings
    }

    /// `rest` is what follows the time in a line of text.
    pub fn doubtful_time(
        &mut self,
        plan: &Plan,
        time: Time,
        doubt: Doubt,
        rest: &[u8],
    ) -> Option<String> {
        if self.told_doubts.contains(&doubt) {
            return None;
        }
        self.told_doubts.push(doubt);
        let why = doubt.explanation(rest)?;
        Some(format!("read as {}, {why}", plan.zone.show(time)))
    }

    pub fn describe_bad_value(&self, plan: &Plan, input: usize, json: &[u8]) -> String {
        let advice = match Commas::FractionWithGroups.respell(&Raw::new(json).unquoted(), true) {
            Some(_) if self.may_take_commas => {
                " (--decimal-comma reads a comma as the decimal point)"
            }
            _ => "",
        };
        let field = plan.aggregates.inputs[input].field;
        let (name, value) = (field.map_or("", |field| &plan.fields[field]), excerpt(json));
        format!("`{name}` is {value}, which is not a finite number{advice}")
    }

    /// Names the fields that no event has had so far.
    pub fn missing_fields(&mut self, plan: &Plan) -> Vec<String> {
        let unseen = if self.events == 0 {
            0
        } else {
            take(&mut self.unseen)
        };
        let mut missing: Vec<_> = (0..plan.fields.len())
            .filter(|field| unseen & presence_bit(*field) != 0)
            .map(|field| &plan.fields[field])
            .collect();
        missing.sort();
        let warning = |field: &String| {
            let hint = match self.names.nearest(field) {
                Some(name) if name == field => {
                    return format!(
                        "no event had the field `{field}`; it is there, but always empty"
                    );
                }
                Some(name) => format!("; the nearest is `{name}`, of: {}", self.names.list()),
                None => format!("; they have: {}", self.names.list()),
            };
            let condition = if field.contains(" if ") {
                "; after a field, a condition needs a comparison, like `if error = true`"
            } else if plan.fields.is_defined(field) {
                "; a --let sees only the fields of those before it"
            } else if field.contains('(') {
                "; to compute a field, give --let"
            } else {
                spaces_advice(field)
            };
            format!("no event had the field `{field}`{condition}{hint}")
        };
        missing.into_iter().map(warning).collect()
    }

    pub fn has_full_sample(&self) -> bool {
        self.events >= Self::SAMPLE
    }

    pub fn about_rows(&mut self, stream: &Stream) -> Vec<String> {
        let (plan, now) = (stream.plan(), stream.remarks());
        let told = replace(&mut self.told_of_rows, now);
        let name = |aggregate: usize| &plan.aggregates.columns[aggregate].name;
        let mut warnings: Vec<_> = self.bare_columns.drain(..).map(taken_as_text).collect();
        if let (None, Some(aggregate)) = (told.too_large, now.too_large) {
            warnings.push(format!(
                "a sum for `{}` is beyond 1.8e308 and is written as null",
                name(aggregate)
            ));
        }
        if let (None, Some((aggregate, time))) = (told.reset, now.reset) {
            warnings.push(format!(
                "the counter of `{}` fell by more than a tenth at {}; such a fall is taken as a reset to 0, and --where can drop a meter's false zeros",
                name(aggregate),
                plan.zone.show(time)
            ));
        }
        if let (None, Some((aggregate, time))) = (told.fall, now.fall) {
            warnings.push(format!(
                "the counter of `{}` fell a little at {}; such a fall lowers the increase",
                name(aggregate),
                plan.zone.show(time)
            ));
        }
        if let (None, Some(complaint)) = (told.complaint, now.complaint) {
            let units = "a column has no unit, and is in seconds if its values had units";
            let option = if plan.columns.computed.is_empty() {
                "--having"
            } else {
                "in a row"
            };
            warnings.push(format!(
                "{option}: {}",
                plan.columns.notes.explain(complaint, units)
            ));
        }
        if now.stopped_filling && !told.stopped_filling {
            let remedy = match plan.options.rows.fill_for {
                Some(_) => "--having kept none of those rows",
                None => "--fill-for sets another limit",
            };
            warnings.push(format!(
                "a key had no events in {MOST_EMPTY_WINDOWS} windows, and is filled no further; a time may be wrong, and {remedy}"
            ));
        }
        warnings
    }
}

fn taken_as_text(word: String) -> String {
    format!(
        "{word} is taken as text to the right of a test, though a field has that name; write `{word}` \
         in backticks for the field, or '{word}' in quotes for plain text"
    )
}
