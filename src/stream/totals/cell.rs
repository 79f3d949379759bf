//! The running state of one aggregate. Any two of a kind can be merged, in either order.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::distinct::Distinct;
use super::percentile::Percentiles;
use super::sum::Sum;
use crate::decode::events::{Event, Value};
use crate::plan::aggregates::Function;
use crate::stream::row::Datum;
use crate::value::number::Number;

/// An event's time, its number in order of arrival, and a value of it as JSON.
type Stamped = (i64, u64, String);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cell {
    Count(u64),
    Sum(Sum),
    Min(Best),
    Max(Best),
    First(Option<Box<Stamped>>),
    Last(Option<Box<Stamped>>),
    Distinct(Distinct),
    /// Each value's number in order of arrival, and its JSON.
    Collect(Vec<(u64, String)>),
    Percentiles(Percentiles),
}

/// A sum is beyond the range of a float.
pub struct TooLarge;

/// Packed like [`Sum`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[repr(C, packed(8))]
pub struct Best(Option<Number>);

impl Best {
    #[inline(always)]
    fn offer(&mut self, number: Number, wanted: Ordering) {
        if { self.0 }.is_none_or(|best| number.compare(&best) == wanted) {
            self.0 = Some(number);
        }
    }
}

impl Cell {
    #[inline]
    pub(super) fn new(function: Function) -> Self {
        match function {
            Function::Count => Cell::Count(0),
            Function::Sum | Function::Avg => Cell::Sum(Sum::default()),
            Function::Min => Cell::Min(Best(None)),
            Function::Max => Cell::Max(Best(None)),
            Function::First => Cell::First(None),
            Function::Last => Cell::Last(None),
            Function::Distinct => Cell::Distinct(Distinct::default()),
            Function::Collect => Cell::Collect(Vec::new()),
            Function::Percentile(_) => Cell::Percentiles(Percentiles::Exact(Vec::new())),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, value: &Value, event: &Event, arrival: u64) {
        match *value {
            Value::Int(value) => self.add_number(Number::Int(value.into())),
            Value::Float(value) => self.add_number(Number::Float(value)),
            _ => self.add_other(value, event, arrival),
        }
    }

    #[inline(always)]
    fn add_number(&mut self, number: Number) {
        match self {
            Cell::Sum(sum) => sum.add(number),
            Cell::Min(least) => least.offer(number, Ordering::Less),
            Cell::Max(most) => most.offer(number, Ordering::Greater),
            Cell::Percentiles(values) => values.add(number),
            _ => {}
        }
    }

    #[inline(never)]
    fn add_other(&mut self, value: &Value, event: &Event, arrival: u64) {
        match (self, *value) {
            (Cell::Count(count), Value::Present) => *count += 1,
            (cell, Value::Wide(at)) => Number::parse(event.bytes(at))
                .into_iter()
                .for_each(|number| cell.add_number(number)),
            (cell, Value::Bytes(at)) => cell.add_bytes(event.bytes(at), (event.time.0, arrival)),
            _ => {}
        }
    }

    fn add_bytes(&mut self, bytes: &[u8], (time, arrival): (i64, u64)) {
        let json = String::from_utf8_lossy(bytes);
        let keep_if = |best: &mut Option<Box<Stamped>>, wanted| {
            if best
                .as_ref()
                .is_none_or(|best| (time, arrival).cmp(&(best.0, best.1)) == wanted)
            {
                let best = best.get_or_insert_default();
                (best.0, best.1) = (time, arrival);
                best.2.replace_range(.., &json);
            }
        };
        match self {
            Cell::First(first) => keep_if(first, Ordering::Less),
            Cell::Last(last) => keep_if(last, Ordering::Greater),
            Cell::Distinct(seen) => seen.add(bytes, arrival),
            Cell::Collect(values) => values.push((arrival, json.into_owned())),
            _ => {}
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Cell) {
        match (self, other) {
            (Cell::Count(count), Cell::Count(other)) => *count += other,
            (Cell::Sum(sum), Cell::Sum(other)) => sum.merge(other),
            (cell, &(Cell::Min(Best(Some(other))) | Cell::Max(Best(Some(other))))) => {
                cell.add_number(other)
            }
            (Cell::First(first), Cell::First(other @ Some(_)))
                if first.is_none() || other < first =>
            {
                first.clone_from(other);
            }
            (Cell::Last(last), Cell::Last(other)) if other > last => last.clone_from(other),
            (Cell::Distinct(seen), Cell::Distinct(other)) => seen.merge(other),
            (Cell::Collect(values), Cell::Collect(other)) => values.extend_from_slice(other),
            (Cell::Percentiles(values), Cell::Percentiles(other)) => values.merge(other),
            _ => {}
        }
    }

    /// As [`Cell::merge`], for a cell that will go on taking events.
    pub fn absorb(&mut self, other: &Cell) {
        match (self, other) {
            (Cell::Distinct(seen), Cell::Distinct(other)) => seen.absorb(other),
            (cell, other) => cell.merge(other),
        }
    }

    #[inline]
    pub fn result(&mut self, function: Function) -> Result<Datum, TooLarge> {
        let number = match (self, function) {
            (Cell::Count(count), _) => Some(Number::Int((*count).into())),
            (Cell::Distinct(seen), _) => Some(Number::Int(seen.count() as i128)),
            (Cell::Sum(sum), _) if sum.is_empty() => None,
            (Cell::Sum(sum), Function::Avg) => Some(sum.mean().ok_or(TooLarge)?),
            (Cell::Sum(sum), _) => Some(sum.total().ok_or(TooLarge)?),
            (Cell::Min(best) | Cell::Max(best), _) => best.0,
            (Cell::Percentiles(values), Function::Percentile(rank)) => values.at(rank),
            (Cell::First(Some(best)) | Cell::Last(Some(best)), _) => {
                return Ok(Datum::Json(best.2.clone()));
            }
            (Cell::Collect(values), _) => {
                values.sort();
                let texts: Vec<&str> = values.iter().map(|(_, json)| json.as_str()).collect();
                return Ok(Datum::Json(format!("[{}]", texts.join(","))));
            }
            _ => None,
        };
        Ok(number.map_or(Datum::Null, Datum::Number))
    }
}
