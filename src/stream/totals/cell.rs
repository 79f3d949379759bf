//! The running state of one aggregate. Any two of a kind can be merged, in either order.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::best::Best;
use super::count;
use super::distinct::Distinct;
use super::percentile::Percentiles;
use super::sum::Sum;
use crate::decode::events::{Event, Value};
use crate::json::is_value;
use crate::plan::aggregates::Function;
use crate::stream::row::Datum;
use crate::time::Time;
use crate::value::number::Number;

/// An event's time, its number in order of arrival, and a value of it as JSON.
type Stamped = (i64, u64, String);
/// The same with the value of a counter.
pub type Sample = (i64, u64, Number);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cell {
    Count(#[serde(deserialize_with = "count::read")] u64),
    Sum(Sum),
    Min(Best),
    Max(Best),
    First(Option<Box<Stamped>>),
    Last(Option<Box<Stamped>>),
    Distinct(Distinct),
    /// Each value's number in order of arrival, and its JSON.
    Collect(Vec<(u64, String)>),
    Percentiles(Percentiles),
    /// The times of the first event and the last.
    Duration(Option<(i64, i64)>),
    Sequence(Vec<Stamped>),
    Increase(Vec<Sample>),
}

/// A sum is beyond the range of a float.
pub struct TooLarge;

impl Cell {
    pub(super) fn new(function: Function) -> Self {
        match function {
            Function::Count | Function::Share => Cell::Count(0),
            Function::Sum | Function::Avg => Cell::Sum(Sum::default()),
            Function::Min => Cell::Min(Best::Nothing),
            Function::Max => Cell::Max(Best::Nothing),
            Function::First => Cell::First(None),
            Function::Last => Cell::Last(None),
            Function::Distinct => Cell::Distinct(Distinct::default()),
            Function::Collect => Cell::Collect(Vec::new()),
            Function::Percentile(_) | Function::Median => {
                Cell::Percentiles(Percentiles::Exact(Vec::new()))
            }
            Function::Duration => Cell::Duration(None),
            Function::Sequence => Cell::Sequence(Vec::new()),
            Function::Increase => Cell::Increase(Vec::new()),
        }
    }

    /// Whether the times and the JSON in a stored cell are what they should be.
    pub(super) fn is_possible(&self) -> bool {
        let is_time = |time| (Time::MIN..=Time::MAX).contains(&Time(time));
        match self {
            Cell::First(Some(best)) | Cell::Last(Some(best)) => is_value(&best.2),
            Cell::Collect(values) => values.iter().all(|(_, json)| is_value(json)),
            Cell::Sequence(values) => values.iter().all(|(.., json)| is_value(json)),
            Cell::Increase(samples) => samples.iter().all(|(time, ..)| is_time(*time)),
            &Cell::Duration(Some((first, last))) => {
                is_time(first) && is_time(last) && first <= last
            }
            _ => true,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, value: &Value, event: &Event, arrival: u64) {
        let stamp = (event.time.0, arrival);
        match *value {
            Value::Int(value) => self.add_number(Number::Int(value.into()), stamp),
            Value::Float(value) => self.add_number(Number::Float(value), stamp),
            Value::Absent => {}
            _ => self.add_other(value, event, stamp),
        }
    }

    #[inline(always)]
    fn add_number(&mut self, number: Number, (time, arrival): (i64, u64)) {
        match self {
            Cell::Sum(sum) => sum.add(number),
            Cell::Min(least) => least.offer(number, Ordering::Less),
            Cell::Max(most) => most.offer(number, Ordering::Greater),
            Cell::Percentiles(values) => values.add(number),
            Cell::Increase(samples) => samples.push((time, arrival, number)),
            _ => {}
        }
    }

    #[inline(never)]
    fn add_other(&mut self, value: &Value, event: &Event, stamp: (i64, u64)) {
        match (self, *value) {
            (cell @ Cell::Duration(_), Value::Present) => {
                cell.merge(&Cell::Duration(Some((stamp.0, stamp.0))))
            }
            (cell, Value::Seconds(seconds)) => cell.add_number(Number::Float(seconds), stamp),
            (Cell::Count(count), Value::Present) => *count += 1,
            (cell, Value::Wide(at)) => Number::parse(event.bytes(at))
                .into_iter()
                .for_each(|number| cell.add_number(number, stamp)),
            (cell, Value::Bytes(at)) => cell.add_bytes(event.bytes(at), stamp),
            _ => {}
        }
    }

    fn add_bytes(&mut self, bytes: &[u8], (time, arrival): (i64, u64)) {
        let json = || String::from_utf8_lossy(bytes);
        let keep_if = |best: &mut Option<Box<Stamped>>, wanted| {
            if best
                .as_ref()
                .is_none_or(|best| (time, arrival).cmp(&(best.0, best.1)) == wanted)
            {
                let best = best.get_or_insert_default();
                (best.0, best.1) = (time, arrival);
                best.2.replace_range(.., &json());
            }
        };
        match self {
            Cell::First(first) => keep_if(first, Ordering::Less),
            Cell::Last(last) => keep_if(last, Ordering::Greater),
            Cell::Distinct(seen) => seen.add(bytes, arrival),
            Cell::Collect(values) => values.push((arrival, json().into_owned())),
            Cell::Sequence(values) => values.push((time, arrival, json().into_owned())),
            _ => {}
        }
    }

    pub fn merge(&mut self, other: &Cell) {
        match (self, other) {
            (Cell::Count(count), Cell::Count(other)) => *count += other,
            (Cell::Sum(sum), Cell::Sum(other)) => sum.merge(other),
            (Cell::Min(least), Cell::Min(other)) => least.merge(*other, Ordering::Less),
            (Cell::Max(most), Cell::Max(other)) => most.merge(*other, Ordering::Greater),
            (Cell::Duration(span), &Cell::Duration(Some((from, to)))) => {
                *span =
                    Some(span.map_or((from, to), |(first, last)| (first.min(from), last.max(to))));
            }
            (Cell::Sequence(values), Cell::Sequence(other)) => values.extend_from_slice(other),
            (Cell::Increase(samples), Cell::Increase(other)) => samples.extend_from_slice(other),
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

    /// The result for a window of so many `events`. That of `increase` depends on earlier windows, and
    /// is not worked out here.
    pub fn result(&mut self, function: Function, events: u64) -> Result<Datum, TooLarge> {
        let number = match (self, function) {
            (Cell::Count(count), Function::Share) => Number::finite(*count as f64 / events as f64),
            (Cell::Duration(span), _) => {
                span.map(|(first, last)| Number::Float((last - first) as f64 / 1e6))
            }
            (Cell::Percentiles(values), Function::Median) => values.median(),
            (Cell::Count(count), _) => Some(Number::Int((*count).into())),
            (Cell::Distinct(seen), _) => Some(Number::Int(seen.count() as i128)),
            (Cell::Sum(sum), _) if sum.is_empty() => None,
            (Cell::Sum(sum), Function::Avg) => Some(sum.mean().ok_or(TooLarge)?),
            (Cell::Sum(sum), _) => Some(sum.total().ok_or(TooLarge)?),
            (Cell::Min(best) | Cell::Max(best), _) => (*best).into(),
            (Cell::Percentiles(values), Function::Percentile(rank)) => values.at(rank),
            (Cell::First(Some(best)) | Cell::Last(Some(best)), _) => {
                return Ok(Datum::Json(best.2.clone()));
            }
            (Cell::Collect(values), _) => {
                values.sort();
                return Ok(list(values.iter().map(|(_, json)| json)));
            }
            (Cell::Sequence(values), _) => {
                values.sort();
                return Ok(list(values.iter().map(|(.., json)| json)));
            }
            _ => None,
        };
        Ok(number.map_or(Datum::Null, Datum::Number))
    }
}

fn list<'a>(items: impl Iterator<Item = &'a String>) -> Datum {
    let items: Vec<&str> = items.map(String::as_str).collect();
    Datum::Json(format!("[{}]", items.join(",")))
}
