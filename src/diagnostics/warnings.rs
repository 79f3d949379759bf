//! Warnings about events that were taken, but perhaps not as their sender meant.

use std::mem::{replace, take};

use super::field_names::FieldNames;
use crate::decode::events::{Event, Value, presence_bit};
use crate::json::Raw;
use crate::plan::Plan;
use crate::stream::Stream;
use crate::text::excerpt;
use crate::time::{Doubt, Time};

/// Words each kind of warning once. The caller says it.
pub struct Warnings {
    /// The bits of [`Event::fields_present`] that no event has had.
    unseen: u64,
    events: u64,
    names: FieldNames,
    told_doubts: Vec<Doubt>,
    bad_inputs: Vec<bool>,
    told_overflow: bool,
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
            told_overflow: false,
        }
    }

    /// Whether [`Warnings::check`] has anything to do for this event.
    #[inline]
    pub fn concern(&self, event: &Event) -> bool {
        self.unseen != 0 || event.bad_values() > 0 || event.doubt().is_some()
    }

    /// The warnings about an event, which go after its place.
    pub fn check(&mut self, plan: &Plan, event: &Event, json: &[u8]) -> Vec<String> {
        self.unseen &= !event.fields_present();
        self.events += 1;
        if self.unseen != 0 && (self.events <= Self::SAMPLE || self.events.is_power_of_two()) {
            self.names.add(Raw::new(json.trim_ascii()));
        }
        let mut warnings = Vec::new();
        if let Some(doubt) = event.doubt() {
            warnings.extend(self.doubtful_time(plan, event.time, doubt));
        }
        for (input, text) in bad_values(event) {
            if !replace(&mut self.bad_inputs[input], true) {
                let what = describe_bad_value(plan, input, text);
                warnings.push(format!("{what}; such values are passed over and counted"));
            }
        }
        warnings
    }

    pub fn doubtful_time(&mut self, plan: &Plan, time: Time, doubt: Doubt) -> Option<String> {
        if self.told_doubts.contains(&doubt) {
            return None;
        }
        self.told_doubts.push(doubt);
        let why = match doubt {
            Doubt::EarlyEpoch => {
                "which is before 1980; if that is wrong, say what it is with --time-format: s, ms, \
                 us, ns or a pattern"
            }
            Doubt::SpellsAnHour => {
                "but the number also spells a date and an hour; say which it is with \
                 --time-format: s or %Y%m%d%H"
            }
            Doubt::RepeatedHour => {
                "but the clocks show that time twice; each such time is taken as the instant \
                 nearer to the event before it"
            }
        };
        Some(format!("read as {}, {why}", plan.zone.show(time)))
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
            let nearest = self.names.nearest(field);
            let hint =
                nearest.map(|name| format!("; the nearest is `{name}`, of: {}", self.names.list()));
            format!(
                "no event had the field `{field}`{}",
                hint.unwrap_or_default()
            )
        };
        missing.into_iter().map(warning).collect()
    }

    pub fn has_full_sample(&self) -> bool {
        self.events >= Self::SAMPLE
    }

    pub fn about_rows(&mut self, stream: &Stream) -> Option<String> {
        let column = stream.column_too_large()?;
        (!replace(&mut self.told_overflow, true))
            .then(|| format!("a sum for `{column}` is beyond 1.8e308 and is written as null"))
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
    let field = &plan.fields[plan.aggregates.inputs[input].field];
    format!(
        "`{field}` is {}, which is not a finite number",
        excerpt(json)
    )
}
