//! Percentiles by nearest rank. Few values are listed. Of more, each different one is counted, or
//! with `approx_` they go into a [`Sketch`].

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::sketch::Sketch;
use super::{Aggregator, Function, Need, Stamp, TooLarge, count};
use crate::json::Decimal;
use crate::value::Datum;
use crate::value::number::Number;

const MOST_LISTED: usize = 1_000;

/// A percentage, in billionths of a percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rank(u64);

impl Rank {
    const ALL: u64 = 100_000_000_000;
    const MIDDLE: Rank = Rank(Self::ALL / 2);

    pub(super) fn parse(text: &str) -> Option<Self> {
        let plain = text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.');
        let share = Decimal::parse(text.as_bytes())?
            .floor_scaled(9)?
            .unsigned_abs();
        (plain && share <= Self::ALL).then_some(Rank(share))
    }

    /// The position, from 0, of the nearest rank among `count` values.
    pub(super) fn index(self, count: u64) -> u64 {
        let rank = (u128::from(self.0) * u128::from(count)).div_ceil(Self::ALL.into());
        (rank as u64).saturating_sub(1)
    }
}

/// A value is held as its nearest float, from which nearly every number can be spelled again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Percentiles<const APPROX: bool> {
    listed: Vec<f64>,
    more: Option<Box<More>>,
    /// Whole results are then written as integers.
    has_integers: bool,
}

#[derive(Clone, Debug, Default)]
struct More {
    /// By the bits of each float.
    counts: HashMap<u64, u64>,
    /// The numbers that have more digits than a float keeps, by their spelling.
    long: HashMap<Vec<u8>, u64>,
    /// Once there is one, it has all the values.
    sketch: Option<Sketch>,
    /// The counts in order, kept from one result to the next.
    sorted: Vec<(f64, u64)>,
}

impl<const APPROX: bool> Aggregator for Percentiles<APPROX> {
    const NEED: Need = Need::Number;

    #[inline(never)]
    fn add_number(&mut self, number: Number, _: Stamp) {
        self.add(number, 1);
    }

    fn merge(&mut self, other: &Self) {
        self.has_integers |= other.has_integers;
        if let Some(theirs) = other.sketch() {
            let mut sketch = theirs.clone();
            match self.sketch() {
                Some(ours) => sketch.merge(ours),
                None => self
                    .numbers()
                    .for_each(|(number, count)| sketch.add(number, count)),
            }
            self.become_sketch(sketch);
        } else if APPROX || self.sketch().is_some() {
            other
                .numbers()
                .for_each(|(number, count)| self.add(number, count));
        } else {
            other
                .floats()
                .for_each(|(float, count)| self.add_float(float, count));
            other
                .long()
                .for_each(|(number, count)| self.add(number, count));
        }
    }

    fn result(&mut self, function: Function, _: u64) -> Result<Datum, TooLarge> {
        let rank = function.rank();
        if let Some(sketch) = self.sketch() {
            return Ok(Datum::Number(sketch.at(rank.unwrap_or(Rank::MIDDLE))));
        }
        let count = self.count();
        Ok(match rank {
            _ if count == 0 => Datum::Null,
            Some(rank) => Datum::Number(self.nth(rank.index(count))),
            None => midpoint(self.nth((count - 1) / 2), self.nth(count / 2)).into(),
        })
    }
}

fn midpoint(lower: Number, upper: Number) -> Option<Number> {
    match (lower, upper) {
        (Number::Int(a), Number::Int(b)) if (a ^ b) & 1 == 0 => Some(Number::Int(a.midpoint(b))),
        _ => {
            let half = |number: Number| number.calculate(b'*', Number::Fixed(5, 1));
            half(lower)?.calculate(b'+', half(upper)?)
        }
    }
}

impl<const APPROX: bool> Percentiles<APPROX> {
    #[inline(always)]
    fn add(&mut self, number: Number, count: u64) {
        self.has_integers |= matches!(number, Number::Int(_));
        if let Some(sketch) = self.more.as_mut().and_then(|more| more.sketch.as_mut()) {
            return sketch.add(number, count);
        }
        let float = number.to_f64();
        let is_spelled =
            || Number::as_spelled(float).is_some_and(|it| it.compare_values(&number).is_eq());
        if number.is_short() || is_spelled() {
            self.add_float(float, count);
        } else {
            let mut text = Vec::new();
            number.write(&mut text);
            *self
                .more
                .get_or_insert_default()
                .long
                .entry(text)
                .or_default() += count;
        }
        if APPROX && self.count() > MOST_LISTED as u64 {
            let mut sketch = Sketch::new(number, number);
            self.numbers()
                .for_each(|(number, count)| sketch.add(number, count));
            self.become_sketch(sketch);
        }
    }

    #[inline(always)]
    fn add_float(&mut self, float: f64, count: u64) {
        if self.more.is_none() && count == 1 && self.listed.len() < MOST_LISTED {
            return self.listed.push(float);
        }
        let more = self.more.get_or_insert_default();
        more.sorted.clear();
        *more.counts.entry(float.to_bits()).or_default() += count;
    }

    fn become_sketch(&mut self, sketch: Sketch) {
        let sketch = Some(sketch);
        (self.listed, self.more) = (
            Vec::new(),
            Some(
                More {
                    sketch,
                    ..More::default()
                }
                .into(),
            ),
        );
    }

    fn sketch(&self) -> Option<&Sketch> {
        self.more.as_ref()?.sketch.as_ref()
    }

    fn floats(&self) -> impl Iterator<Item = (f64, u64)> {
        let counted = self.more.iter().flat_map(|more| &more.counts);
        let counted = counted.map(|(bits, count)| (f64::from_bits(*bits), *count));
        self.listed.iter().map(|float| (*float, 1)).chain(counted)
    }

    fn long(&self) -> impl Iterator<Item = (Number, u64)> {
        let long = self.more.iter().flat_map(|more| &more.long);
        long.filter_map(|(text, count)| Some((Number::parse(text)?, *count)))
    }

    fn numbers(&self) -> impl Iterator<Item = (Number, u64)> {
        let floats = self
            .floats()
            .map(|(float, count)| (self.number_of(float), count));
        floats.chain(self.long())
    }

    fn count(&self) -> u64 {
        match &self.more {
            None => self.listed.len() as u64,
            Some(more) => self
                .floats()
                .map(|(_, count)| count)
                .chain(more.long.values().copied())
                .sum(),
        }
    }

    fn number_of(&self, float: f64) -> Number {
        match Number::as_spelled(float) {
            Some(Number::Fixed(units, scale)) if self.has_integers && float.fract() == 0.0 => {
                Number::Int(units / 10i128.pow(scale.into()))
            }
            spelled => spelled.unwrap_or(Number::Float(float)),
        }
    }

    fn sorted_numbers(&self) -> Vec<(Number, u64)> {
        let mut all: Vec<_> = self.numbers().collect();
        all.sort_unstable_by(|a, b| a.0.compare(&b.0));
        all
    }

    /// The value that has `index` others before it.
    fn nth(&mut self, index: u64) -> Number {
        let float = match &self.more {
            None => {
                *self
                    .listed
                    .select_nth_unstable_by(index as usize, f64::total_cmp)
                    .1
            }
            Some(more) if !more.long.is_empty() => return nth_of(&self.sorted_numbers(), index),
            Some(more) if !more.sorted.is_empty() => nth_of(&more.sorted, index),
            Some(_) => {
                let mut sorted: Vec<_> = self.floats().collect();
                sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                self.more.get_or_insert_default().sorted = sorted;
                return self.nth(index);
            }
        };
        self.number_of(float)
    }
}

fn nth_of<T: Copy>(sorted: &[(T, u64)], index: u64) -> T {
    let mut passed = 0;
    let reaches_it = |(_, count): &&(T, u64)| {
        passed += count;
        passed > index
    };
    sorted
        .iter()
        .find(reaches_it)
        .expect("the index is below the count")
        .0
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Exact(Vec<Number>),
    Counts(Vec<(Number, u64)>),
    Sketch(Box<Sketch>),
}

impl<const APPROX: bool> From<Percentiles<APPROX>> for Stored {
    fn from(values: Percentiles<APPROX>) -> Self {
        if let Some(sketch) = values.sketch() {
            return Stored::Sketch(sketch.clone().into());
        }
        let mut sorted = values.sorted_numbers();
        if sorted.iter().all(|(_, count)| *count == 1) {
            return Stored::Exact(sorted.into_iter().map(|(number, _)| number).collect());
        }
        sorted.dedup_by(|later, kept| {
            later
                .0
                .compare(&kept.0)
                .is_eq()
                .then(|| kept.1 += later.1)
                .is_some()
        });
        Stored::Counts(sorted)
    }
}

impl<const APPROX: bool> TryFrom<Stored> for Percentiles<APPROX> {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let mut values = Self::default();
        match stored {
            Stored::Exact(all) => all.into_iter().for_each(|number| values.add(number, 1)),
            Stored::Sketch(sketch) => values.become_sketch(*sketch),
            Stored::Counts(all) => {
                let total: u128 = all.iter().map(|(_, count)| u128::from(*count)).sum();
                if total > count::MOST.into() || all.iter().any(|(_, count)| *count == 0) {
                    return Err("no events could give such percentiles");
                }
                all.into_iter()
                    .for_each(|(number, count)| values.add(number, count));
            }
        }
        Ok(values)
    }
}
