//! The fields of some records, in any format, as a column for each. The values are JSON, most of
//! them still in the text that they were found in.

use crate::diagnostics::Unreadable;
use crate::expression::Context;
use crate::json::{Alike, Found, MOST_LINES, Plain, Raw, Span};
use crate::value::number::Number;
use crate::value::{Record, typing};

/// So many records stay in the cache while one column after the other is worked through.
pub const MOST_RECORDS: usize = MOST_LINES;

#[derive(Clone, Copy, Debug)]
pub enum Held {
    Missing,
    /// A range of the text, and whether it is known to be plain.
    InText(u32, u32, bool),
    /// A range of the column's own bytes.
    Own(u32, u32, Plain),
    /// A short number that is needed as nothing else. It has no JSON.
    Int(i64),
    Fixed(i64, u8),
    /// It is `null`, and unreadable for whatever uses it, for this one of the `failures`.
    Failed(u32),
}

impl Held {
    /// `start` is where the text of the span begins in the whole text.
    #[inline(always)]
    pub fn in_text(span: Span, start: u32) -> Self {
        Self::InText(start + span.start, start + span.end, span.plain)
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub held: [Held; MOST_RECORDS],
    pub own: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Fields {
    /// One for each of the plan's fields, and one for the time of an object. The first
    /// [`Self::clear`] makes them, since each input has a decoder that is only ever copied.
    pub columns: Vec<Column>,
    width: usize,
    pub len: usize,
    pub failures: Vec<Unreadable>,
}

impl Fields {
    pub fn new(count: usize) -> Self {
        Self {
            columns: Vec::new(),
            width: count + 1,
            len: 0,
            failures: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.columns.resize_with(self.width, || Column {
            held: [Held::Missing; _],
            own: Vec::new(),
        });
        self.columns.iter_mut().for_each(|it| it.own.clear());
        self.failures.clear();
        self.len = 0;
    }

    /// Adds a record, each of whose fields is at one of these `places` among `values`.
    #[inline(always)]
    pub fn push(&mut self, values: &[Held], places: &[usize]) {
        for (column, place) in self.columns.iter_mut().zip(places) {
            column.held[self.len % MOST_RECORDS] = values[*place];
        }
        self.len += 1;
    }

    /// Adds an object that has been found in `text`.
    #[inline(always)]
    pub fn push_object(&mut self, object: Found, text: &[u8]) {
        // Values from inside a string have been copied out of the text.
        match object
            .text
            .as_ptr()
            .addr()
            .wrapping_sub(text.as_ptr().addr())
        {
            start if start < text.len() => {
                let record = self.len % MOST_RECORDS;
                for (column, span) in self.columns.iter_mut().zip(object.span_of_each_field()) {
                    match span {
                        Some(span) => column.held[record] = Held::in_text(*span, start as u32),
                        None => column.held[record] = Held::Missing,
                    }
                }
                self.len += 1;
            }
            _ => self.push_copy(object),
        }
    }

    #[cold]
    fn push_copy(&mut self, object: Found) {
        for (column, span) in self.columns.iter_mut().zip(object.span_of_each_field()) {
            column.held[self.len] = copy(span.map(|it| it.of(object.text)), &mut column.own);
        }
        self.len += 1;
    }

    /// journald writes a value as an array of its bytes if any of them cannot be printed.
    pub fn read_arrays_as_text(&mut self, text: &[u8]) {
        for column in &mut self.columns {
            for record in 0..self.len {
                let array = column
                    .get(record, text)
                    .filter(|it| it.bytes.starts_with(b"["));
                if let Some(Ok(bytes)) = array.map(|it| serde_json::from_slice::<Vec<u8>>(it.bytes))
                {
                    let Span { start, end, plain } = typing::write_text(&bytes, &mut column.own);
                    column.held[record] = Held::Own(start, end, plain.into());
                }
            }
        }
    }

    /// Puts the objects of some lines at the places of their numbers, to be [kept](Self::keep).
    pub fn place(&mut self, alike: &Alike) {
        for (field, Column { held, .. }) in self.columns.iter_mut().enumerate() {
            match alike.spans(field) {
                Some(spans) => alike
                    .lines()
                    .for_each(|(line, _)| held[line] = Held::in_text(spans[line], 0)),
                None => alike
                    .lines()
                    .for_each(|(line, _)| held[line] = Held::Missing),
            }
        }
    }

    /// Adds the record that has been put at this place.
    #[inline(always)]
    pub fn keep(&mut self, place: usize) {
        if place != self.len {
            self.columns
                .iter_mut()
                .for_each(|it| it.held[self.len] = it.held[place]);
        }
        self.len += 1;
    }
}

/// Adds a value to the `own` bytes of a column.
#[inline(always)]
pub fn copy(value: Option<Raw>, own: &mut Vec<u8>) -> Held {
    let Some(Raw { bytes, plain }) = value else {
        return Held::Missing;
    };
    own.extend_from_slice(bytes);
    Held::Own((own.len() - bytes.len()) as u32, own.len() as u32, plain)
}

/// One record of some fields.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub fields: &'a Fields,
    pub text: &'a [u8],
    pub context: &'a Context<'a>,
    pub index: usize,
}

impl Column {
    /// The value of a record, if it is a number of up to eight characters.
    #[inline(always)]
    pub fn short_number(&self, index: usize, text: &[u8]) -> Option<Number> {
        match self.held[index % MOST_RECORDS] {
            Held::InText(start, end, _) => {
                Number::parse_short_at(text, start as usize..end as usize)
            }
            Held::Own(start, end, _) => {
                Number::parse_short_at(&self.own, start as usize..end as usize)
            }
            Held::Int(int) => Some(Number::Int(int.into())),
            Held::Fixed(units, scale) => Some(Number::Fixed(units.into(), scale)),
            Held::Missing | Held::Failed(_) => None,
        }
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, index: usize, text: &'a [u8]) -> Option<Raw<'a>> {
        let (bytes, start, end, plain) = match self.held[index % MOST_RECORDS] {
            Held::InText(start, end, plain) => (text, start, end, plain.into()),
            Held::Own(start, end, plain) => (&self.own[..], start, end, plain),
            _ => return None,
        };
        Some(Raw {
            bytes: &bytes[start as usize..end as usize],
            plain,
        })
    }
}

impl Record for Row<'_> {
    #[inline(always)]
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        let column = &self.fields.columns[field];
        column
            .get(self.index, self.text)
            .or_else(|| match column.held[self.index % MOST_RECORDS] {
                Held::Failed(why) => self
                    .context
                    .fail(self.fields.failures[why as usize].clone())
                    .or(Some(Raw::NULL)),
                _ => None,
            })
    }
}
