//! The fields of some records, in the order in which they first came, and their kinds.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::decode::formats::{Splitter, cells_as_json};
use crate::json::{self, Raw};
use crate::plan::Plan;
use crate::text::excerpt;
use crate::time::TimeReader;
use crate::value::amount::{Numerals, Written};
use crate::value::duration::seconds_in_event;
use crate::value::number::Number;

const MOST_FIELDS: usize = 1_000;
const MOST_LEVELS: usize = 4;

pub struct Fields {
    pub all: Vec<Field>,
    pub numerals: Numerals,
    /// For each field that has one, a value such as `1,021`.
    pub may_be_grouped: BTreeMap<String, Vec<u8>>,
    numbers: HashMap<String, usize>,
    records: u64,
    /// For times in a usual spelling, and in that of `--time-format`.
    times: [TimeReader; 2],
}

#[derive(Default, Serialize)]
pub struct Field {
    pub name: String,
    /// All the kinds that it has, with `or` between them.
    pub kind: String,
    /// How many records have a value for it.
    pub events: u64,
    pub sample: Option<String>,
    #[serde(skip)]
    last_record: u64,
}

impl Fields {
    pub fn new(plan: &Plan) -> Self {
        let times = [TimeReader::new(None, plan.input_zone), plan.time_reader()];
        Self {
            all: Vec::new(),
            numerals: Numerals::default(),
            may_be_grouped: BTreeMap::new(),
            numbers: HashMap::new(),
            records: 0,
            times: times.map(|it| it.with_optional_year(true)),
        }
    }

    pub fn add(&mut self, record: &[u8], splitter: &mut Option<Splitter>) {
        let json = match splitter {
            Some(splitter) => cells_as_json(record, splitter),
            None => String::from_utf8_lossy(record.trim_ascii())
                .as_bytes()
                .into(),
        };
        self.records += 1;
        self.add_members(Raw::new(&json), "", splitter.is_some());
    }

    fn add_members(&mut self, object: Raw, prefix: &str, are_cells: bool) {
        for (name, value) in json::members(object) {
            let name = format!("{prefix}{name}");
            let has_members = value.is_object() && json::members(value).next().is_some();
            if has_members && name.matches('.').count() < MOST_LEVELS {
                self.add_members(value, &format!("{name}."), are_cells);
                continue;
            }
            if !self.numbers.contains_key(&name) && self.all.len() < MOST_FIELDS {
                self.numbers.insert(name.clone(), self.all.len());
                self.all.push(Field {
                    name: name.clone(),
                    ..Field::default()
                });
            }
            if let Some(number) = self.numbers.get(&name)
                && self.all[*number].last_record < self.records
                && !matches!(value.bytes, b"null" | b"\"\"")
            {
                self.add_value(*number, value, are_cells);
            }
        }
    }

    fn add_value(&mut self, number: usize, value: Raw, is_a_cell: bool) {
        let (field, text) = (&mut self.all[number], value.unquoted());
        (field.events, field.last_record) = (field.events + 1, self.records);
        field.sample.get_or_insert_with(|| excerpt(&text));
        let is_whole = matches!(Number::parse_short(&text), Some(Number::Int(_)));
        let may_have_marks = !is_whole && (is_a_cell || value.is_string());
        let written = may_have_marks.then(|| Written::parse(&text)).flatten();
        let kind = match value.bytes[0] {
            b'{' => "object",
            b'[' => "list",
            b't' | b'f' => "boolean",
            b'"' if is_whole || written.is_some() => "number",
            b'"' if self.times.iter_mut().any(|it| it.is_time(&text)) => "time",
            b'"' if seconds_in_event(&text).is_some() => "duration",
            b'"' => "text",
            _ => "number",
        };
        if !field.kind.contains(kind) {
            field.kind += &format!("{}{kind}", if field.kind.is_empty() { "" } else { " or " });
        }
        if let Some(written) = written {
            self.numerals.note(&field.name, &written);
            if written.may_group.is_some() && written.currency.is_none() {
                self.may_be_grouped
                    .entry(field.name.clone())
                    .or_insert(text.into());
            }
        }
    }
}
