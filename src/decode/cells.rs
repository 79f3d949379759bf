//! Lines of the formats other than JSON as records: the wanted cells are written as JSON.

use super::events::{Spellings, presence_bit};
use super::formats::{Name, Splitter};
use super::layout::{Layout, TimeField};
use super::options::Context;
use super::rejection::Rejection;
use super::typing::{self, Commas, Spelling};
use crate::json::{Raw, Span};
use crate::value::record::Record;

/// The record of the last line that was read. Its fields are the plan's, and then the time.
#[derive(Clone, Debug)]
pub struct Cells {
    splitter: Splitter,
    values: Values,
    /// The slot of each field, and that of the time of day if it stands apart.
    slot_of_field: Vec<usize>,
    clock: Option<usize>,
}

/// A slot for each column, and then for each key that is wanted.
#[derive(Clone, Debug)]
struct Values {
    slots: Vec<Slot>,
    first_key: usize,
    commas: Commas,
    /// Where in `json` each slot has its value.
    spans: Vec<Span>,
    json: Vec<u8>,
    not_utf8: Option<usize>,
    spellings: Spellings,
}

#[derive(Clone, Debug, Default)]
struct Slot {
    name: String,
    is_wanted: bool,
    /// The bit of a field that it serves and that is needed as a number, or 0.
    number_bit: u64,
}

/// The column of this name: exactly, or else ignoring case and outer spaces.
pub fn column_named<'a>(
    mut columns: impl Iterator<Item = &'a String> + Clone,
    name: &str,
) -> Option<usize> {
    let loose = name.trim().to_lowercase();
    (columns.clone().position(|column| column == name))
        .or_else(|| columns.position(|column| column.trim().to_lowercase() == loose))
}

impl Cells {
    pub fn new(splitter: Splitter, layout: &Layout, time: &TimeField, context: Context) -> Self {
        let columns = splitter.columns();
        let named = |name: &String| Slot {
            name: name.clone(),
            ..Slot::default()
        };
        let mut slots: Vec<_> = columns.iter().map(named).collect();
        let mut want = |name: &String| {
            let known = column_named(columns.iter(), name)
                .or_else(|| slots.iter().position(|slot| slot.name == *name));
            let slot = known.unwrap_or_else(|| {
                slots.push(named(name));
                slots.len() - 1
            });
            slots[slot].is_wanted = true;
            slot
        };
        let slot_of_field: Vec<_> = context
            .plan
            .fields
            .iter()
            .chain([&time.name])
            .map(&mut want)
            .collect();
        let clock = time.clock.as_ref().map(want);
        for field in context.plan.numeric_fields() {
            slots[slot_of_field[field]].number_bit = presence_bit(field.min(63));
        }
        let commas = match &layout.header {
            _ if context.options.decimal_comma => Commas::FractionWithGroups,
            Some(header) if header.separator == b';' => Commas::Fraction,
            _ => Commas::Nothing,
        };
        let values = Values {
            spans: vec![Span::default(); slots.len()],
            slots,
            first_key: columns.len(),
            commas,
            json: Vec::new(),
            not_utf8: None,
            spellings: Spellings::default(),
        };
        Self {
            splitter,
            values,
            slot_of_field,
            clock,
        }
    }

    /// Whether a field is missing that might be there if the header could be read.
    pub fn misses_a_garbled_column(&self) -> bool {
        let (columns, keys) = self.values.slots.split_at(self.values.first_key);
        !keys.is_empty()
            && columns
                .iter()
                .any(|slot| slot.name.contains(char::REPLACEMENT_CHARACTER))
    }

    /// Returns how the line spells its numbers.
    #[inline]
    pub fn read(&mut self, line: &[u8]) -> Result<Spellings, Rejection> {
        let values = &mut self.values;
        values.json.clear();
        values.spans.fill(Span::default());
        (values.not_utf8, values.spellings) = (None, Spellings::default());
        self.splitter
            .split(line, |name, cell| values.take(name, cell))
            .map_err(Rejection::Malformed)?;
        if let Some(slot) = values.not_utf8 {
            return Err(Rejection::NotUtf8(values.slots[slot].name.clone()));
        }
        if let (Some(clock), Some(&date)) = (self.clock, self.slot_of_field.last()) {
            self.join(date, clock);
        }
        Ok(self.values.spellings)
    }

    /// Gives the time a slot of its own, since the date may also be a key.
    fn join(&mut self, date: usize, clock: usize) {
        let values = &mut self.values;
        let text = |slot: usize| values.spans[slot].get(&values.json).map(Raw::unquoted);
        let joined = text(date)
            .zip(text(clock))
            .map(|(date, clock)| [&*date, &*clock].join(&b' '));
        let span = joined.and_then(|joined| typing::write_json(&joined, &mut values.json));
        values.spans.truncate(values.slots.len());
        values.spans.push(span.unwrap_or_default());
    }

    #[inline]
    pub fn time(&self) -> Option<Raw<'_>> {
        match self.clock {
            Some(_) => self.values.spans.last()?.get(&self.values.json),
            None => self.get(self.slot_of_field.len() - 1),
        }
    }
}

impl Record for Cells {
    #[inline]
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        self.values.spans[self.slot_of_field[field]].get(&self.values.json)
    }
}

impl Values {
    #[inline]
    fn take(&mut self, name: Name, cell: &[u8]) {
        let slot = match name {
            Name::Column(column) => Some(column).filter(|column| self.slots[*column].is_wanted),
            Name::Key(key) => (self.first_key..self.slots.len())
                .find(|slot| self.slots[*slot].name.as_bytes() == key),
        };
        if let Some(slot) = slot.filter(|_| !cell.is_empty()) {
            self.set(slot, cell);
        }
    }

    fn set(&mut self, slot: usize, cell: &[u8]) {
        let bit = self.slots[slot].number_bit;
        let respelled = (self.commas != Commas::Nothing)
            .then(|| self.commas.respell(cell, bit != 0))
            .flatten();
        match (self.commas, &respelled) {
            (Commas::Fraction, Some((Spelling::Comma, _))) => self.spellings.with_comma |= bit,
            (Commas::Fraction, Some((Spelling::Dot, _))) => self.spellings.with_dot |= bit,
            _ => {}
        }
        let cell = respelled.as_ref().map_or(cell, |(_, number)| number);
        match typing::write_json(cell, &mut self.json) {
            Some(span) => self.spans[slot] = span,
            None => self.not_utf8 = Some(slot),
        }
    }
}
