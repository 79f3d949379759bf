//! Lines of the formats other than JSON as records: the wanted cells are written as JSON.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::Rejection;
use super::events::Spellings;
use super::extract::Decoded;
use super::formats::{Name, Splitter};
use super::json::Objects;
use super::layout::{Layout, TimeField};
use super::options::Context;
use crate::json::{Raw, Span, presence_bit};
use crate::time::Reading;
use crate::value::Record;
use crate::value::number::Number;
use crate::value::typing::{self, Commas, Spelling};

/// The record of the last line that was read.
#[derive(Clone, Debug)]
pub struct Cells {
    splitter: Splitter,
    values: Values,
    slot_of_field: Vec<usize>,
    /// Whether the time of day is in another field than the date.
    has_clock: bool,
}

/// A slot for each column, and then for each key that is wanted.
#[derive(Clone, Debug)]
struct Values {
    slots: Vec<Slot>,
    first_key: usize,
    slot_of_key: HashMap<Box<[u8]>, usize>,
    commas: Commas,
    /// What the line has for each slot.
    held: Vec<Held>,
    json: Vec<u8>,
    /// The text of the time, and of the time of day.
    times: [Vec<u8>; 2],
    present: u64,
    not_utf8: Option<usize>,
    spellings: Spellings,
}

#[derive(Clone, Copy, Debug)]
enum Held {
    Missing,
    /// A part of `json`.
    Json(Span),
    /// A short number in a slot that needs no typing. It is read once, and has no JSON.
    Int(i64),
    Float(f64),
}

#[derive(Clone, Debug, Default)]
struct Slot {
    name: String,
    is_wanted: bool,
    is_field: bool,
    /// Whether it is needed as more than a number, so that `007` and `7` must be told apart.
    needs_typing: bool,
    /// The [`presence_bit`] of each field that is read from this cell.
    presence_bits: u64,
    /// 0 if this cell holds the time or its date, and 1 if it holds a separate time of day.
    time_part: Option<usize>,
    /// If the cell is needed as a number, the bit of its field in [`Spellings`]; otherwise 0.
    number_bit: u64,
    /// If the cell may hold an object with wanted fields: what finds those, and their slots.
    inside: Option<Box<(Objects, Vec<usize>)>>,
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
        let mut slot_of_key = HashMap::new();
        let mut want = |name: &String| {
            let slot = column_named(columns.iter(), name).unwrap_or_else(|| {
                *slot_of_key
                    .entry(name.as_bytes().into())
                    .or_insert_with(|| {
                        slots.push(named(name));
                        slots.len() - 1
                    })
            });
            slots[slot].is_wanted = true;
            slot
        };
        let slot_of_field: Vec<_> = context.plan.fields.iter().map(&mut want).collect();
        let time_slots: Vec<_> = [&time.name]
            .into_iter()
            .chain(&time.clock)
            .map(&mut want)
            .collect();
        let mut paths = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        let names = context.plan.fields.iter().chain([&time.name]);
        for (name, &slot) in names.zip(slot_of_field.iter().chain(&time_slots)) {
            for (dot, _) in name.match_indices('.').filter(|_| slot >= columns.len()) {
                let (inner, slots) = paths.entry(want(&name[..dot].into())).or_default();
                inner.push(&name[dot + 1..]);
                slots.push(slot);
            }
        }
        for (outer, (inner, targets)) in paths {
            slots[outer].inside = Some((Objects::new(inner.into_iter()), targets).into());
        }
        for (part, slot) in time_slots.into_iter().enumerate() {
            slots[slot].time_part = Some(part);
        }
        for (field, slot) in slot_of_field.iter().enumerate() {
            slots[*slot].is_field = true;
            slots[*slot].presence_bits |= presence_bit(field);
        }
        for field in context.plan.typed_fields() {
            slots[slot_of_field[field]].needs_typing = true;
        }
        for field in context.plan.numeric_fields() {
            slots[slot_of_field[field]].number_bit = presence_bit(field.min(63));
        }
        let commas = match &layout.header {
            _ if context.options.decimal_comma => Commas::FractionWithGroups,
            Some(header) if header.separator == b';' => Commas::Fraction,
            _ => Commas::Nothing,
        };
        let values = Values {
            held: vec![Held::Missing; slots.len()],
            slots,
            first_key: columns.len(),
            slot_of_key,
            commas,
            json: Vec::new(),
            times: Default::default(),
            present: 0,
            not_utf8: None,
            spellings: Spellings::default(),
        };
        Self {
            splitter,
            values,
            slot_of_field,
            has_clock: time.clock.is_some(),
        }
    }

    /// Whether a wanted field is missing and may be a column whose name could not be decoded.
    pub fn misses_a_garbled_column(&self) -> bool {
        let (columns, keys) = self.values.slots.split_at(self.values.first_key);
        !keys.is_empty()
            && columns
                .iter()
                .any(|slot| slot.name.contains(char::REPLACEMENT_CHARACTER))
    }

    #[inline(always)]
    pub fn read(&mut self, line: &[u8]) -> Result<(), Rejection> {
        let values = &mut self.values;
        values.json.clear();
        values.times.iter_mut().for_each(Vec::clear);
        values.held.fill(Held::Missing);
        (values.present, values.not_utf8, values.spellings) = (0, None, Spellings::default());
        self.splitter
            .split(
                line,
                #[inline(always)]
                |name, cell| values.take(name, cell),
            )
            .map_err(Rejection::Malformed)?;
        if values.commas == Commas::Fraction && line.contains(&b',') {
            let has_comma = |cell: &[u8]| {
                matches!(
                    Commas::Fraction.respell(cell.trim_ascii(), false),
                    Some((Spelling::Comma, _))
                )
            };
            values.spellings.has_comma = line.split(|byte| b";\"".contains(byte)).any(has_comma);
        }
        if let Some(slot) = values.not_utf8 {
            return Err(Rejection::NotUtf8(values.slots[slot].name.clone()));
        }
        if self.has_clock {
            let [date, clock] = &mut values.times;
            if date.is_empty() || clock.is_empty() {
                date.clear();
            } else {
                date.push(b' ');
                date.append(clock);
            }
        }
        Ok(())
    }

    /// How the line spells its numbers.
    pub fn spellings(&self) -> Spellings {
        self.values.spellings
    }

    /// Adds what the line has shown about its time.
    pub fn with_doubt(&self, reading: Reading) -> Reading {
        let doubt = reading.doubt.or(self.splitter.doubt());
        Reading { doubt, ..reading }
    }

    pub fn time(&self) -> Option<&[u8]> {
        Some(&self.values.times[0][..]).filter(|time| !time.is_empty())
    }
}

impl Record for Cells {
    #[inline(always)]
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        match self.values.held[self.slot_of_field[field]] {
            Held::Json(span) => Some(span.of(&self.values.json)),
            _ => None,
        }
    }
}

impl Decoded for &Cells {
    fn present(&self) -> u64 {
        self.values.present
    }

    #[inline(always)]
    fn short_number(&self, field: usize) -> Option<Number> {
        match self.values.held[self.slot_of_field[field]] {
            Held::Missing => None,
            Held::Json(span) => Number::parse_short(span.of(&self.values.json).bytes),
            Held::Int(int) => Some(Number::Int(int.into())),
            Held::Float(float) => Some(Number::Float(float)),
        }
    }
}

impl Values {
    #[inline(always)]
    fn take(&mut self, name: Name, cell: &[u8]) {
        let slot = match name {
            Name::Column(column) => Some(column).filter(|column| self.slots[*column].is_wanted),
            Name::Key(key) => self.slot_of_key.get(key).copied(),
        };
        if let Some(slot) = slot.filter(|_| !cell.is_empty()) {
            match self.commas {
                Commas::Nothing => self.store(slot, cell),
                _ => self.store_respelled(slot, cell),
            }
        }
    }

    fn store_respelled(&mut self, slot: usize, cell: &[u8]) {
        let bit = self.slots[slot].number_bit;
        let respelled = self.commas.respell(cell, bit != 0);
        if let (Commas::Fraction, Some((Spelling::Dot, _))) = (self.commas, &respelled) {
            self.spellings.with_dot |= bit;
        }
        self.store(slot, respelled.as_ref().map_or(cell, |(_, number)| number));
    }

    /// Takes the wanted fields out of a cell that holds a JSON object, unless the line has fields
    /// of those names itself.
    #[cold]
    fn look_inside(&mut self, slot: usize, cell: &[u8]) {
        let mut inside = self.slots[slot].inside.take();
        if let Some((objects, targets)) = inside.as_deref_mut()
            && let Some(found) = objects.inside(cell)
        {
            for (field, &target) in targets.iter().enumerate() {
                let Some(value) = found
                    .get(field)
                    .filter(|_| matches!(self.held[target], Held::Missing))
                else {
                    continue;
                };
                let start = self.json.len();
                self.json.extend_from_slice(value.bytes);
                let span = Span::new(start..self.json.len(), value.plain_text().is_some());
                self.held[target] = Held::Json(span);
                self.present |= self.slots[target].presence_bits;
                if let Some(part) = self.slots[target].time_part {
                    self.times[part] = value.unquoted().into();
                }
            }
        }
        self.slots[slot].inside = inside;
    }

    #[inline(always)]
    fn store(&mut self, slot: usize, cell: &[u8]) {
        let Slot {
            is_field,
            needs_typing,
            presence_bits,
            time_part,
            ..
        } = self.slots[slot];
        if self.slots[slot].inside.is_some() {
            self.look_inside(slot, cell);
        }
        // Of two keys with the name of the time, the first is the logger's own.
        if let Some(part) =
            time_part.filter(|part| slot < self.first_key || self.times[*part].is_empty())
        {
            self.times[part].clear();
            self.times[part].extend_from_slice(cell);
        }
        if !is_field {
            return;
        }
        self.present |= presence_bits;
        match Some(cell)
            .filter(|_| !needs_typing)
            .and_then(Number::parse_short)
        {
            Some(Number::Int(int)) => self.held[slot] = Held::Int(int as i64),
            Some(Number::Float(float)) => self.held[slot] = Held::Float(float),
            None => match typing::write_json(cell, &mut self.json) {
                Some(span) => self.held[slot] = Held::Json(span),
                None => self.not_utf8 = Some(slot),
            },
        }
    }
}
