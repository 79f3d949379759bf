//! The aggregates that ask only whether there was an event: `count`, `share` and `duration`.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Aggregator, Function, Need, Stamp, TooLarge};
use crate::time::Time;
use crate::value::Datum;
use crate::value::number::Number;

/// Years of events at full speed, and yet so few that adding counts up does not overflow.
pub const MOST: u64 = 1 << 52;

/// Reads a stored count of events.
pub fn read<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    match u64::deserialize(from)? {
        count @ ..=MOST => Ok(count),
        count => Err(D::Error::custom(format!("{count} is too many events"))),
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Count(#[serde(deserialize_with = "read")] pub u64);

impl Aggregator for Count {
    const NEED: Need = Need::Presence;

    fn add_presence(&mut self, _: Stamp) {
        self.0 += 1;
    }

    fn merge(&mut self, other: &Self) {
        self.0 += other.0;
    }

    fn result(&mut self, function: Function, events: u64) -> Result<Datum, TooLarge> {
        Ok(match function {
            Function::Share => Number::finite(self.0 as f64 / events as f64).into(),
            _ => Datum::Number(Number::Int(self.0.into())),
        })
    }
}

/// The times of the first event and the last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Duration(Option<(i64, i64)>);

impl Aggregator for Duration {
    const NEED: Need = Need::Presence;

    fn add_presence(&mut self, (time, _): Stamp) {
        self.merge(&Self(Some((time, time))));
    }

    fn merge(&mut self, other: &Self) {
        if let Some((from, to)) = other.0 {
            let (first, last) = self.0.unwrap_or((from, to));
            self.0 = Some((first.min(from), last.max(to)));
        }
    }

    fn is_possible(&self) -> bool {
        self.0
            .is_none_or(|(first, last)| [Time::MIN.0, first, last, Time::MAX.0].is_sorted())
    }

    fn result(&mut self, _: Function, _: u64) -> Result<Datum, TooLarge> {
        Ok(self
            .0
            .map(|(first, last)| Number::Fixed((last - first).into(), 6))
            .into())
    }
}
