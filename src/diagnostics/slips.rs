//! Slips in a question that only the events can show: a misspelled field, or one taken for text.

use std::mem::take;

use super::field_names::FieldNames;
use crate::decode::batch::{Event, Marks};
use crate::decode::cells::column_named;
use crate::json::{Raw, presence_bit};
use crate::plan::Plan;
use crate::text::{excerpt, spaces_advice};

/// A shorter name is near too many others to be called misspelled.
const LEAST_MISSPELLED_LEN: usize = 5;

pub struct Slips {
    /// The bits of [`Marks::present`] that no event has had.
    unseen: u64,
    events: u64,
    names: FieldNames,
    /// What [`Marks::words`] has had, if the plan has any.
    words: u16,
    has_words: bool,
}

/// A field that no event has had.
pub struct MissingField {
    pub message: String,
    pub is_misspelled: bool,
}

impl Slips {
    /// Field names are collected from so many events, and then from ever fewer.
    const SAMPLE: u64 = 100;

    pub fn new(plan: &Plan) -> Self {
        let wanted = (0..plan.fields.len()).filter(|it| !plan.fields.only_watched.contains(it));
        let mut names = FieldNames::default();
        names.add_names(plan.fields.columns_of_tables());
        Self {
            unseen: wanted.map(presence_bit).sum(),
            events: 0,
            names,
            words: 0,
            has_words: !plan.fields.words.is_empty(),
        }
    }

    /// `json` gives the event at an index of `marks`.
    pub fn note(&mut self, marks: &[Marks], json: impl Fn(usize) -> Vec<u8>) {
        if self.has_words {
            marks.iter().for_each(|it| self.words |= it.words);
        }
        for (index, marks) in marks.iter().enumerate() {
            if self.unseen == 0 {
                return;
            }
            self.unseen &= !marks.present;
            self.events += 1;
            if self.unseen != 0 && (self.events <= Self::SAMPLE || self.events.is_power_of_two()) {
                self.names.add(Raw::new(&json(index)));
            }
        }
    }

    pub fn has_full_sample(&self) -> bool {
        self.events >= Self::SAMPLE
    }

    /// The test that has never held of its word as text, and has held of the field of that name.
    pub fn field_taken_for_text(&self, plan: &Plan) -> Option<String> {
        let mut words = plan.fields.words.iter().enumerate();
        let (_, (test, field)) = words.find(|(word, _)| self.words >> (2 * word) & 3 == 2)?;
        let word = &plan.fields[*field];
        Some(format!(
            "in {test}, {word} is text, which no event matches; write `{word}` in backticks for the field, or '{word}' in quotes"
        ))
    }

    /// Names the fields that no event has had so far, each only once.
    pub fn missing_fields(&mut self, plan: &Plan) -> Vec<MissingField> {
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
        let describe = |field: &String| {
            if let Some((table, key, _)) = plan.fields.table_with(field) {
                let message = format!("no event's `{}` is in {}", plan.fields[key], table.file);
                return MissingField {
                    message,
                    is_misspelled: false,
                };
            }
            let near = self.names.nearest(field);
            let hint = match near {
                Some(name) if name == field => "; it is there, but always empty".into(),
                _ => hint(field, plan, &self.names),
            };
            MissingField {
                message: format!("no event had the field `{field}`{hint}"),
                is_misspelled: plan.fields.table_for(field).is_some()
                    || field.contains(" by ")
                    || near.is_some_and(|name| name != field)
                        && field.chars().count() >= LEAST_MISSPELLED_LEN,
            }
        };
        missing.into_iter().map(describe).collect()
    }
}

/// The refusal of the first field that is none of the `columns` of the tables, nor inside one.
pub fn missing_column(plan: &Plan, columns: Vec<String>) -> Option<String> {
    let fields = &plan.fields;
    let is_named = |name: &str| column_named(columns.iter(), name).is_some();
    let is_missing = |name: &&String| {
        !is_named(name)
            && !name
                .match_indices('.')
                .any(|(dot, _)| is_named(&name[..dot]))
    };
    let missing = (fields.own())
        .filter(|(field, _)| !fields.only_watched.contains(field))
        .map(|(_, name)| name)
        .find(is_missing)
        .filter(|_| !columns.is_empty())?;
    if columns
        .iter()
        .any(|it| it.contains(char::REPLACEMENT_CHARACTER))
    {
        return Some(format!(
            "no table has a column `{missing}`, and a header is not UTF-8; name its encoding with --encoding, like --encoding latin1"
        ));
    }
    let mut names = FieldNames::default();
    names.add_names(columns.into_iter().chain(fields.columns_of_tables()));
    Some(format!(
        "no table has a column `{missing}`{}",
        hint(missing, plan, &names)
    ))
}

/// The first value of an event that should be a number, and is junk.
pub fn bad_value(event: Event, plan: &Plan) -> Option<String> {
    let (input, json) = event.bad_values().find(|(_, json)| !json.is_empty())?;
    let name = &plan.fields[plan.aggregates.inputs[input].field?];
    Some(format!(
        "`{name}` is {}, which is not a number",
        excerpt(json)
    ))
}

/// What to add about a field that is not among `names`.
fn hint(field: &str, plan: &Plan, names: &FieldNames) -> String {
    let looked_up = plan
        .fields
        .table_for(field)
        .map(|it| format!(", which {} looks up", it.file));
    let advice = if let Some(advice) = &looked_up {
        advice
    } else if plan.fields.defined(field).is_some() {
        "; a --let sees only the fields of those before it"
    } else if field.contains(" by ") {
        "; only first and last take `by`"
    } else if field.contains('(') {
        "; to compute a field, give --let"
    } else {
        spaces_advice(field)
    };
    match names.nearest(field) {
        Some(name) => format!("{advice}; the nearest is `{name}`"),
        None => format!("{advice}; there are: {}", names.list()),
    }
}
