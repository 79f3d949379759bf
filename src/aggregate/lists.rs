//! The aggregates that keep every value: `collect`, `sequence`, and those like `increase`.

use serde::{Deserialize, Serialize};

use super::{Aggregator, Function, Need, Stamp, TooLarge};
use crate::json::is_value;
use crate::time::Time;
use crate::value::Datum;
use crate::value::number::Number;

/// Each value's number in order of arrival, and its JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Collect(Vec<(u64, String)>);

impl Aggregator for Collect {
    const NEED: Need = Need::Json;

    fn add_bytes(&mut self, json: &[u8], stamp: Stamp) {
        self.0.push((
            super::arrival_of(stamp),
            String::from_utf8_lossy(json).into(),
        ));
    }

    fn merge(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    fn is_possible(&self) -> bool {
        self.0.iter().all(|(_, json)| is_value(json))
    }

    fn result(&mut self, _: Function, _: u64) -> Result<Datum, TooLarge> {
        self.0.sort();
        Ok(array(self.0.iter().map(|(_, json)| json)))
    }
}

/// Each value's time, its number in order of arrival, and its JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sequence(Vec<(i64, u64, String)>);

impl Aggregator for Sequence {
    const NEED: Need = Need::Json;

    fn add_bytes(&mut self, json: &[u8], (time, arrival): Stamp) {
        self.0
            .push((time, arrival, String::from_utf8_lossy(json).into()));
    }

    fn merge(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    fn is_possible(&self) -> bool {
        self.0.iter().all(|(.., json)| is_value(json))
    }

    fn result(&mut self, _: Function, _: u64) -> Result<Datum, TooLarge> {
        self.0.sort();
        Ok(array(self.0.iter().map(|(.., json)| json)))
    }
}

fn array<'a>(items: impl Iterator<Item = &'a String>) -> Datum {
    let items: Vec<&str> = items.map(String::as_str).collect();
    Datum::Json(format!("[{}]", items.join(",")))
}

/// An event's time, its number in order of arrival, and its value.
pub type Reading = (i64, u64, Number);

/// The result depends on earlier windows, so the stream works it out from these values. Those of a
/// condition are 1 and 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Readings<const OF_A_CONDITION: bool>(pub Vec<Reading>);

impl<const OF_A_CONDITION: bool> Aggregator for Readings<OF_A_CONDITION> {
    const NEED: Need = if OF_A_CONDITION {
        Need::Presence
    } else {
        Need::Number
    };

    #[inline(never)]
    fn add_number(&mut self, number: Number, (time, arrival): Stamp) {
        self.0.push((time, arrival, number));
    }

    fn add_presence(&mut self, stamp: Stamp) {
        self.add_number(Number::Int(1), stamp);
    }

    fn add_absence(&mut self, stamp: Stamp) {
        if OF_A_CONDITION {
            self.add_number(Number::Int(0), stamp);
        }
    }

    fn merge(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    fn is_possible(&self) -> bool {
        self.0
            .iter()
            .all(|(time, ..)| (Time::MIN..=Time::MAX).contains(&Time(*time)))
    }

    fn result(&mut self, _: Function, _: u64) -> Result<Datum, TooLarge> {
        Ok(Datum::Null)
    }
}
