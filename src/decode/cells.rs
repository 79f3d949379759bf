//! Lines of the formats other than JSON as records: the wanted cells are written as JSON.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::Rejection;
use super::dialect::{Dialect, TimeField};
use super::fields::{Fields, Held};
use super::formats::{Malformed, Name, Splitter, find, text};
use super::json::Objects;
use super::options::{Context, Format};
use crate::diagnostics::Unreadable;
use crate::json::{Decimal, Span, presence_bit};
use crate::text::excerpt;
use crate::time::{TimeError, has_shape_of_date};
use crate::value::amount::{Numerals, Written};
use crate::value::number::Number;
use crate::value::typing;

/// The record of the last line that was read.
#[derive(Clone, Debug)]
pub struct Cells {
    splitter: Splitter,
    values: Values,
    slot_of_field: Vec<usize>,
    /// How many parts a time must have: 2 if the time of day is in another field than the date.
    needed_parts: usize,
    is_table: bool,
}

/// A slot for each column, and then for each key that is wanted.
#[derive(Clone, Debug)]
struct Values {
    slots: Vec<Slot>,
    first_key: usize,
    slot_of_key: HashMap<Box<[u8]>, usize>,
    /// Set if numbers are not written as in JSON.
    numerals: Option<Numerals>,
    /// Whether a cell that is not UTF-8 is read all the same, as in a log.
    is_lossy: bool,
    /// In text, a key that comes again is more likely a quotation than a correction.
    keeps_first_key: bool,
    /// What the line has for each slot.
    held: Vec<Held>,
    json: Vec<u8>,
    /// The text of each part of the time.
    times: Vec<Vec<u8>>,
    present: u64,
    not_utf8: Option<usize>,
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
    /// Which part of the time this cell holds.
    time_part: Option<usize>,
    needs_number: bool,
    /// Whether an aggregate such as `last` gives its value.
    is_given_out: bool,
    /// Whether a function works on its text, which must then stay as it is.
    needs_text: bool,
    /// If the cell may hold an object with wanted fields: what finds those, and their slots.
    inside: Option<Box<(Objects, Vec<usize>)>>,
}

/// The column of this name: exactly, or else ignoring case and outer spaces.
pub fn column_named<'a>(
    mut columns: impl Iterator<Item = &'a String> + Clone,
    name: &str,
) -> Option<usize> {
    fn loose(name: &str) -> impl Iterator<Item = char> {
        name.trim().chars().flat_map(char::to_lowercase)
    }
    (columns.clone().position(|column| column == name))
        .or_else(|| columns.position(|column| loose(column).eq(loose(name))))
}

impl Cells {
    pub fn new(
        splitter: Splitter,
        dialect: &Dialect,
        time: &TimeField,
        numerals: &Numerals,
        context: Context,
    ) -> Self {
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
        let time_slots: Vec<_> = time.parts().map(&mut want).collect();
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
            slots[slot_of_field[field]].needs_number = true;
        }
        for field in context.plan.given_out_fields() {
            slots[slot_of_field[field]].is_given_out = true;
        }
        for field in &*context.plan.fields.as_text {
            slots[slot_of_field[*field]].needs_text = true;
        }
        let values = Values {
            held: vec![Held::Missing; slots.len()],
            slots,
            first_key: columns.len(),
            slot_of_key,
            numerals: Some(numerals.clone()).filter(|it| !it.has_plain_points()),
            is_lossy: dialect.format != Format::Csv,
            keeps_first_key: dialect.format == Format::Text,
            json: Vec::new(),
            times: vec![Vec::new(); time.parts().count()],
            present: 0,
            not_utf8: None,
        };
        Self {
            splitter,
            values,
            slot_of_field,
            needed_parts: 1 + usize::from(time.clock.is_some()),
            is_table: matches!(dialect.format, Format::Csv | Format::W3c),
        }
    }

    #[inline(always)]
    pub fn read(&mut self, line: &[u8]) -> Result<(), Rejection> {
        let values = &mut self.values;
        values.times.iter_mut().for_each(Vec::clear);
        values.held.fill(Held::Missing);
        (values.present, values.not_utf8) = (0, None);
        let split = self.splitter.split(
            line,
            #[inline(always)]
            |name, cell| values.take(name, cell),
        );
        if split.is_err() || values.not_utf8.is_some() {
            return Err(self.rejection(split.err(), line));
        }
        if let [time, rest @ ..] = &mut values.times[..]
            && !rest.is_empty()
        {
            if time.is_empty() || rest[..self.needed_parts - 1].iter().any(Vec::is_empty) {
                time.clear();
                return Ok(());
            }
            for part in rest.iter().filter(|part| !part.is_empty()) {
                time.push(b' ');
                time.extend_from_slice(part);
            }
        }
        Ok(())
    }

    /// From now on, each number stays the JSON of its cell.
    pub fn keep_numbers_as_written(&mut self) {
        self.values.numerals = None;
        self.values
            .slots
            .iter_mut()
            .for_each(|it| it.needs_typing = true);
    }

    /// A damaged line is junk, unless it has a date and so would have been an event.
    #[cold]
    fn rejection(&self, malformed: Option<Malformed>, line: &[u8]) -> Rejection {
        let is_dated = |text: &[u8]| {
            has_shape_of_date(text) || Decimal::parse(text).is_some_and(|it| it.point >= 9)
        };
        let mut cells = line.split(|byte| b",;|\t\"".contains(byte));
        let unreadable = |cause: String| Rejection::Unreadable(Unreadable::new(cause));
        match (malformed, self.values.not_utf8) {
            (Some(cause), _) if self.is_table && cells.any(is_dated) => unreadable(format!(
                "{cause}; mend it, or pass it over with --lenient: {}",
                excerpt(line)
            )),
            (Some(text::NO_TIME), _)
                if has_shape_of_date(line) && TimeError::Unknown.is_of_a_time(line) =>
            {
                unreadable(format!(
                    "the line begins with a date that cannot be read; spell it with --time-format: {}",
                    excerpt(line)
                ))
            }
            (Some(cause), _) => Rejection::Malformed(cause),
            _ if self.time().is_none() => Rejection::Malformed("it has no time, and is not UTF-8"),
            (None, slot) => unreadable(format!(
                "`{}` is not UTF-8; name the encoding with --encoding, like --encoding latin1",
                self.values.slots[slot.unwrap_or(0)].name
            )),
        }
    }

    /// Adds the record of the last line.
    #[inline(always)]
    pub fn push_to(&self, fields: &mut Fields) {
        fields.push(&self.values.held, &self.slot_of_field);
    }

    /// The [`presence_bit`] of each field that it has.
    pub fn present(&self) -> u64 {
        self.values.present
    }

    /// The text that its values are ranges of. It grows with each line, until it is emptied.
    pub fn json(&mut self) -> &mut Vec<u8> {
        &mut self.values.json
    }

    pub fn has_open_quote(&self) -> bool {
        self.splitter.has_open_quote()
    }

    pub fn time(&self) -> Option<&[u8]> {
        Some(&self.values.times[0][..]).filter(|time| !time.is_empty())
    }
}

impl Values {
    #[inline(always)]
    fn take(&mut self, name: Name, cell: &[u8]) {
        let slot = match name {
            Name::Column(column) => Some(column).filter(|column| self.slots[*column].is_wanted),
            Name::Key(key) => (self.slot_of_key.get(key).copied())
                .filter(|slot| !self.keeps_first_key || matches!(self.held[*slot], Held::Missing)),
        };
        if let Some(slot) = slot.filter(|_| !cell.is_empty()) {
            match self.numerals {
                Some(_) if find(cell, 0, b',', b'.').is_some() => self.store_respelled(slot, cell),
                _ => self.store(slot, cell),
            }
        }
    }

    /// A number with a decimal comma is stored with a point. Dots are dropped only where a number is
    /// needed, since the cell may be an address.
    fn store_respelled(&mut self, slot: usize, cell: &[u8]) {
        let Slot {
            needs_number,
            needs_text,
            time_part,
            ..
        } = self.slots[slot];
        let needs_number =
            needs_number || self.slots[slot].is_given_out && typing::may_be_grouped(cell);
        let may_change =
            !needs_text && time_part.is_none() && (needs_number || cell.contains(&b','));
        let written = may_change
            .then(|| Written::parse(cell))
            .flatten()
            .filter(|it| it.currency.is_none());
        let pointed = written
            .zip(self.numerals.as_ref())
            .and_then(|(it, numerals)| numerals.with_point(it).ok());
        self.store(slot, pointed.as_ref().map_or(cell, String::as_bytes));
        // Only what is stored as text is read by the dialect later on.
        let start = self.json.len();
        match pointed
            .as_ref()
            .and_then(|it| Decimal::parse(it.as_bytes()))
        {
            Some(number) if needs_number && matches!(self.held[slot], Held::InText(..)) => {
                number.write(&mut self.json);
                self.held[slot] = Held::in_text(Span::new(start..self.json.len(), true), 0);
            }
            None if needs_number && typing::may_be_grouped(cell) => {
                self.held[slot] = Held::in_text(typing::write_text(cell, &mut self.json), 0);
            }
            _ => {}
        }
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
                self.held[target] = Held::in_text(span, 0);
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
            Some(Number::Fixed(units, scale)) => self.held[slot] = Held::Fixed(units as i64, scale),
            _ => match typing::write_json(cell, &mut self.json) {
                Some(span) => self.held[slot] = Held::in_text(span, 0),
                None if self.is_lossy => {
                    self.held[slot] = Held::in_text(typing::write_text(cell, &mut self.json), 0)
                }
                None => self.not_utf8 = Some(slot),
            },
        }
    }
}
