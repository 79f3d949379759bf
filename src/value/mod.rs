//! Values as the engine compares them and computes with them.

pub mod amount;
pub mod duration;
pub mod key;
pub mod number;
pub mod typing;

use crate::json::Raw;
use number::Number;

/// What conditions and the extractor see of an event, whatever its format: values as JSON.
pub trait Record {
    /// The value of this one of the plan's fields.
    fn get(&self, field: usize) -> Option<Raw<'_>>;
}

impl<R: Record> Record for &R {
    #[inline(always)]
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        R::get(self, field)
    }
}

/// What a row has in one column.
#[derive(Clone, Debug)]
pub enum Datum {
    Null,
    Number(Number),
    /// Values that events had, as compact JSON.
    Json(String),
}

impl Datum {
    #[inline(always)]
    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Datum::Null => out.extend_from_slice(b"null"),
            Datum::Number(number) => number.write(out),
            Datum::Json(json) => out.extend_from_slice(json.as_bytes()),
        }
    }

    /// As for aggregates, a number in quotes will do, and a duration is its seconds.
    pub fn number(&self) -> Option<Number> {
        match self {
            Datum::Null => None,
            Datum::Number(number) => Some(*number),
            Datum::Json(json) => {
                let text = Raw::new(json.as_bytes()).unquoted();
                Number::parse(&text).or_else(|| duration::seconds_in_event(&text))
            }
        }
    }

    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        self.write_json(&mut json);
        String::from_utf8_lossy(&json).into()
    }
}

impl From<Option<Number>> for Datum {
    fn from(number: Option<Number>) -> Self {
        number.map_or(Datum::Null, Datum::Number)
    }
}

#[cfg(test)]
mod tests;
