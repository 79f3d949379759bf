//! A table of `--lookup`, and the value that it has for an event.

use hashbrown::HashMap;

use crate::decode::cells::column_named;
use crate::diagnostics::Unreadable;
use crate::expression::{Context, Value};
use crate::json::Raw;
use crate::text::excerpt;
use crate::value::amount::{Amount, NoAmount, Numerals};
use crate::value::key;

#[derive(Debug, Default, PartialEq)]
pub struct Lookup {
    pub file: String,
    /// The first names the field that is looked up.
    pub columns: Vec<String>,
    /// How each column writes its numbers.
    pub numerals: Vec<Numerals>,
    /// The number of the row with each key.
    rows: HashMap<Box<[u8]>, usize>,
    lines: Vec<u64>,
    /// All other cells, row after row, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Lookup {
    pub fn new(file: String, columns: Vec<String>, numerals: Numerals) -> Self {
        Self {
            file,
            numerals: vec![numerals; columns.len()],
            columns,
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// The column of this name, other than the first.
    pub fn column(&self, name: &str) -> Option<usize> {
        column_named(self.columns.iter(), name).filter(|it| *it > 0)
    }

    /// Adds a row with a cell for each column. Returns the line that has its key already, if any.
    pub fn push(&mut self, line: u64, cells: &[Vec<u8>]) -> Option<u64> {
        let earlier = self.rows.insert(as_key(&cells[0]).into(), self.lines.len());
        self.lines.push(line);
        for cell in &cells[1..] {
            self.text.extend_from_slice(cell);
            self.ends.push(self.text.len());
        }
        earlier.map(|row| self.lines[row])
    }

    /// A cell of the row with this `key`. A number is read as its column writes numbers, whatever
    /// the input does.
    pub fn value(
        &self,
        key: Raw,
        column: usize,
        is_number: bool,
        context: &Context,
    ) -> Option<Value<'static>> {
        let row = |encoded: Vec<u8>| self.rows.get(&encoded[..]).copied();
        // The number `2.0` finds the cell `2.0`, or else `2`.
        let row = row(as_key(&key.unquoted()))
            .or_else(|| row(encoded(key)))
            .filter(|_| !key.is_null())?;
        let at = row * (self.columns.len() - 1) + column - 1;
        let cell = &self.text[at.checked_sub(1).map_or(0, |it| self.ends[it])..self.ends[at]];
        let (name, numerals) = (&self.columns[column], &self.numerals[column]);
        match is_number.then(|| numerals.amount(Value::text(cell).raw(), Some(name))) {
            Some(Ok(Amount::Number(number))) => Some(Value::number(number)),
            Some(Err(why)) if why != NoAmount::Junk => {
                let (file, line, why) = (&self.file, self.lines[row], why.explanation());
                let cell = excerpt(cell);
                context.fail(Unreadable::new(format!(
                    "`{name}` in {file}:{line} is {cell}, which {why}"
                )))
            }
            _ => Value::cell(cell, numerals).or(Some(Value::NULL)),
        }
    }
}

/// A text is matched as `--key` would take it from a cell.
fn as_key(text: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(text);
    Value::cell(text.trim().as_bytes(), &Numerals::default())
        .map_or(Vec::new(), |it| encoded(it.raw()))
}

fn encoded(value: Raw) -> Vec<u8> {
    let mut encoded = Vec::new();
    key::encode(&mut encoded, value);
    encoded
}
