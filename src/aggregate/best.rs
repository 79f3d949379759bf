//! The aggregates that keep one value: `min` and `max`, and `first` and `last`.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::{Aggregator, Function, Need, Stamp, TooLarge};
use crate::json::is_value;
use crate::value::Datum;
use crate::value::number::Number;

/// Whether a value takes the place of the one that is kept, given their `order`.
#[inline(always)]
fn wins(order: Ordering, keeps_greatest: bool) -> bool {
    if keeps_greatest {
        order.is_gt()
    } else {
        order.is_lt()
    }
}

/// The least or greatest number so far. Holds what `Option<Number>` does, but is updated in place
/// and needs no alignment of an `i128`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Option<Number>", into = "Option<Number>")]
pub enum Extreme<const GREATEST: bool> {
    #[default]
    Nothing,
    Int {
        high: i64,
        low: u64,
    },
    Fixed {
        high: i64,
        low: u64,
        scale: u8,
    },
    Float(f64),
}

impl<const GREATEST: bool> Aggregator for Extreme<GREATEST> {
    const NEED: Need = Need::Number;

    #[inline(always)]
    fn add_number(&mut self, number: Number, _: Stamp) {
        // Nearly always, the number is of the same kind as the best, and loses.
        let order = match (number, &*self) {
            (Number::Int(int), Self::Int { high, low }) => int.cmp(&joined(*high, *low)),
            (Number::Fixed(units, own), Self::Fixed { high, low, scale }) if own == *scale => {
                units.cmp(&joined(*high, *low))
            }
            _ => return self.add_any(number),
        };
        if wins(order, GREATEST) {
            *self = Some(number).into();
        }
    }

    fn merge(&mut self, other: &Self) {
        if let Some(number) = (*other).into() {
            self.add_number(number, Stamp::default());
        }
    }

    fn result(&mut self, _: Function, _: u64) -> Result<Datum, TooLarge> {
        Ok(Option::from(*self).map_or(Datum::Null, Datum::Number))
    }
}

impl<const GREATEST: bool> Extreme<GREATEST> {
    #[inline(never)]
    fn add_any(&mut self, number: Number) {
        if Option::from(*self).is_none_or(|best| wins(number.compare(&best), GREATEST)) {
            *self = Some(number).into();
        }
    }
}

#[inline(always)]
fn joined(high: i64, low: u64) -> i128 {
    i128::from(high) << 64 | i128::from(low)
}

impl<const GREATEST: bool> From<Option<Number>> for Extreme<GREATEST> {
    fn from(number: Option<Number>) -> Self {
        match number {
            None => Extreme::Nothing,
            Some(Number::Int(int)) => Extreme::Int {
                high: (int >> 64) as i64,
                low: int as u64,
            },
            Some(Number::Fixed(units, scale)) => Extreme::Fixed {
                high: (units >> 64) as i64,
                low: units as u64,
                scale,
            },
            Some(Number::Float(float)) => Extreme::Float(float),
        }
    }
}

impl<const GREATEST: bool> From<Extreme<GREATEST>> for Option<Number> {
    fn from(best: Extreme<GREATEST>) -> Self {
        match best {
            Extreme::Nothing => None,
            Extreme::Int { high, low } => Some(Number::Int(joined(high, low))),
            Extreme::Fixed { high, low, scale } => Some(Number::Fixed(joined(high, low), scale)),
            Extreme::Float(float) => Some(Number::Float(float)),
        }
    }
}

/// The earliest or latest value so far: its time, its number in order of arrival, and its JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ByTime<const LATEST: bool>(Option<Box<(i64, u64, String)>>);

impl<const LATEST: bool> Aggregator for ByTime<LATEST> {
    const NEED: Need = Need::Json;

    fn add_bytes(&mut self, json: &[u8], stamp: Stamp) {
        if self
            .0
            .as_ref()
            .is_none_or(|kept| wins(stamp.cmp(&(kept.0, kept.1)), LATEST))
        {
            let kept = self.0.get_or_insert_default();
            (kept.0, kept.1) = stamp;
            kept.2.replace_range(.., &String::from_utf8_lossy(json));
        }
    }

    fn merge(&mut self, Self(other): &Self) {
        if other.is_some() && (self.0.is_none() || wins(other.cmp(&self.0), LATEST)) {
            self.0.clone_from(other);
        }
    }

    fn is_possible(&self) -> bool {
        self.0.as_ref().is_none_or(|kept| is_value(&kept.2))
    }

    fn result(&mut self, _: Function, _: u64) -> Result<Datum, TooLarge> {
        Ok(self
            .0
            .as_ref()
            .map_or(Datum::Null, |kept| Datum::Json(kept.2.clone())))
    }
}

/// `first:F by G` and `last:F by G`: the least or greatest G so far, its stamp, and the JSON of its
/// F. Of two equal numbers, the later is the greater.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ByNumber<const GREATEST: bool>(Option<Box<(Number, Stamp, String)>>);

impl<const GREATEST: bool> Aggregator for ByNumber<GREATEST> {
    const NEED: Need = Need::Number;
    const CARRIES: bool = true;

    fn add_carried(&mut self, number: Number, json: &[u8], stamp: Stamp) {
        let order = |(best, then, kept): &(Number, Stamp, String)| {
            // Two shards may have the same stamp.
            let tie = || (stamp, json).cmp(&(*then, kept.as_bytes()));
            number.compare_values(best).then_with(tie)
        };
        if self
            .0
            .as_deref()
            .is_none_or(|kept| wins(order(kept), GREATEST))
        {
            self.0 = Some((number, stamp, String::from_utf8_lossy(json).into()).into());
        }
    }

    fn merge(&mut self, other: &Self) {
        if let Some((number, stamp, json)) = other.0.as_deref() {
            self.add_carried(*number, json.as_bytes(), *stamp);
        }
    }

    fn is_possible(&self) -> bool {
        self.0.as_ref().is_none_or(|kept| is_value(&kept.2))
    }

    fn result(&mut self, _: Function, _: u64) -> Result<Datum, TooLarge> {
        Ok(self
            .0
            .as_ref()
            .map_or(Datum::Null, |kept| Datum::Json(kept.2.clone())))
    }
}
