//! The functions of `--agg`. Each is a type that implements [`Aggregator`], and a line of the list
//! at the end of this file.

mod best;
pub mod count;
mod deviation;
mod distinct;
mod lists;
mod percentile;
mod sketch;
mod sum;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::value::Datum;
use crate::value::number::Number;
pub use distinct::{Distinct, Running, Tally};
pub use lists::Reading;
use percentile::Rank;

/// The form in which an aggregator needs a field's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    Presence,
    Number,
    Json,
    Key,
}

/// An event's time, and its number in order of arrival.
pub type Stamp = (i64, u64);

/// In a table with its newest row first, the later arrival is the earlier event. Such a number has
/// all its bits flipped in a [`Stamp`], and this gives it back.
fn arrival_of((_, number): Stamp) -> u64 {
    number.min(!number)
}

/// A sum is beyond the range of a float.
pub struct TooLarge;

/// The running state of an aggregate in one window. It is stored in states and partials.
pub trait Aggregator: Default {
    /// Decides which of the methods that add a value is called.
    const NEED: Need;
    /// Whether each number comes with the JSON of another field.
    const CARRIES: bool = false;

    fn add_presence(&mut self, _: Stamp) {}

    /// An event has no value, or fails the condition.
    fn add_absence(&mut self, _: Stamp) {}

    fn add_carried(&mut self, _: Number, _json: &[u8], _: Stamp) {}

    fn add_number(&mut self, _: Number, _: Stamp) {}

    /// Takes compact JSON, or an encoded key.
    fn add_bytes(&mut self, _: &[u8], _: Stamp) {}

    /// The result must be the same in either order.
    fn merge(&mut self, other: &Self);

    /// As [`Self::merge`], for a state that will go on taking events.
    fn absorb(&mut self, other: &Self) {
        self.merge(other);
    }

    /// Whether events could have led to this state, which has been read from a file.
    fn is_possible(&self) -> bool {
        true
    }

    /// The value of one of the functions that read this state, for a window of so many `events`.
    fn result(&mut self, function: Function, events: u64) -> Result<Datum, TooLarge>;
}

/// Has values for the cells of one function.
pub trait Feed {
    /// Adds each value to the aggregator that `state_of` finds in its cell.
    fn feed<A: Aggregator>(self, state_of: impl Fn(&mut Cell) -> Option<&mut A>);
}

impl Function {
    pub fn parse(name: &str) -> Result<Self> {
        let percentile = || Rank::parse(name.strip_prefix('p')?).map(Self::Percentile);
        let approx = || Rank::parse(name.strip_prefix("approx_p")?).map(Self::ApproxPercentile);
        Self::named(name).or_else(percentile).or_else(approx).with_context(|| {
            format!(
                "write FN or FN:FIELD, like avg:bytes; the functions are {} and percentiles from \
                 p0 to p100, like p99.9 or approx_p99.9",
                Self::NAMES.join(", ")
            )
        })
    }

    /// Whether it goes on from a key's last reading in the window before.
    pub fn spans_windows(self) -> bool {
        matches!(self.source(), Self::Increase | Self::Seconds)
    }

    pub fn carries(self) -> bool {
        matches!(self, Self::FirstBy | Self::LastBy)
    }

    fn rank(self) -> Option<Rank> {
        match self {
            Self::Percentile(rank) | Self::ApproxPercentile(rank) => Some(rank),
            _ => None,
        }
    }
}

/// Makes [`Function`] and [`Cell`] from the list. `Cell` is an enum, so that a window needs no
/// allocation for its aggregates and an event no indirect call.
macro_rules! aggregates {
    ($($($name:literal)? => $function:ident $(($(#[$stored:meta])? $state:ty))? $(from $source:ident)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function {
            $($function,)*
            Percentile(Rank),
            ApproxPercentile(Rank),
        }

        impl Function {
            pub const NAMES: &[&str] = &[$($($name,)?)*];

            fn named(name: &str) -> Option<Self> {
                match name {
                    $($($name => Some(Self::$function),)?)*
                    _ => None,
                }
            }

            /// Empty, unless it is one of the [`Self::NAMES`].
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$function => $name,)?)*
                    _ => "",
                }
            }

            /// The function whose cell this one reads.
            pub fn source(self) -> Self {
                match self {
                    $($(Self::$function => Self::$source,)?)*
                    Self::Percentile(_) => Self::Median,
                    Self::ApproxPercentile(_) => Self::ApproxMedian,
                    _ => self,
                }
            }

            pub fn need(self) -> Need {
                match self {
                    $($(Self::$function => <$state>::NEED,)?)*
                    _ => self.source().need(),
                }
            }
        }

        /// Any one [`Aggregator`], with its methods.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Cell {
            $($($(#[$stored])? $function($state),)?)*
        }

        impl Cell {
            pub fn new(function: Function) -> Self {
                match function {
                    $($(Function::$function => Self::$function(<$state>::default()),)?)*
                    _ => Self::new(function.source()),
                }
            }

            /// Asks once for all the values which kind of aggregator takes them.
            #[inline(always)]
            pub fn feed(function: Function, values: impl Feed) {
                match function {
                    $($(Function::$function => values.feed::<$state>(|cell| match cell {
                        Self::$function(it) => Some(it),
                        _ => None,
                    }),)?)*
                    _ => unreachable!("a cell is made for the source of a function"),
                }
            }

            pub fn merge(&mut self, other: &Self) {
                match (self, other) {
                    $($((Self::$function(it), Self::$function(other)) => <$state>::merge(it, other),)?)*
                    _ => {}
                }
            }

            pub fn absorb(&mut self, other: &Self) {
                match (self, other) {
                    $($((Self::$function(it), Self::$function(other)) => <$state>::absorb(it, other),)?)*
                    _ => {}
                }
            }

            pub fn is_possible(&self) -> bool {
                match self { $($(Self::$function(it) => <$state>::is_possible(it),)?)* }
            }

            #[inline(never)]
            pub fn result(&mut self, function: Function, events: u64, place: &mut Datum) -> Result<(), TooLarge> {
                match self { $($(Self::$function(it) => *place = <$state>::result(it, function, events)?,)?)* }
                Ok(())
            }
        }
    };
}

// A function has an aggregator of its own, which is stored under the function's name, or it takes
// its result `from` that of another.
aggregates! {
    "count" => Count(count::Count),
    "sum" => Sum(sum::Sum),
    "min" => Min(best::Extreme<false>),
    "max" => Max(best::Extreme<true>),
    "avg" => Avg from Sum,
    "stddev" => Stddev(deviation::Deviation),
    "median" => Median(#[serde(rename = "percentiles")] percentile::Percentiles<false>),
    "approx_median" => ApproxMedian(#[serde(rename = "approx")] percentile::Percentiles<true>),
    "first" => First(best::ByTime<false>),
    "last" => Last(best::ByTime<true>),
    => FirstBy(best::ByNumber<false>),
    => LastBy(best::ByNumber<true>),
    "distinct" => Distinct(distinct::Distinct),
    "collect" => Collect(lists::Collect),
    "sequence" => Sequence(lists::Sequence),
    "increase" => Increase(lists::Readings<false>),
    "rate" => Rate from Increase,
    "time_avg" => TimeAvg from Increase,
    "seconds" => Seconds(lists::Readings<true>),
    "share" => Share from Count,
    "duration" => Duration(count::Duration),
}
