//! Ready-made accumulators. A tuple of two to six accumulators is one too.
//!
//! ```
//! use highwater::accumulators::{Count, Max};
//! use highwater::{Origin, TumblingWindowAssigner, WatermarkGenerator, WindowManager};
//!
//! let mut manager = WindowManager::keyed(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(0));
//! for (time, degrees) in [(1, 20.5), (2, 19.0), (10, 18.0)] {
//!     manager.insert(&"attic", time, Origin::Input(0), |(count, max): &mut (Count, Max<f64>)| {
//!         count.add();
//!         max.add(degrees);
//!     })?;
//! }
//! assert_eq!(manager.drain_closed().next().unwrap().value, (Count(2), Max(Some(20.5))));
//! # Ok::<(), highwater::Error>(())
//! ```

use std::cmp::Ordering;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::results::Accumulator;

/// The number of events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count(pub u64);

impl Count {
    /// Counts one more event.
    pub fn add(&mut self) {
        self.0 += 1;
    }
}

impl Accumulator for Count {
    fn merge(&mut self, later: &Self) {
        self.0 += later.0;
    }
}

/// The sum of the values. It overflows as `+=` does for `V`, so choose a type that is wide enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sum<V>(pub V);

impl<V: AddAssign> Sum<V> {
    /// Adds `value` to the sum.
    pub fn add(&mut self, value: V) {
        self.0 += value;
    }
}

impl<V: Clone + Default + AddAssign> Accumulator for Sum<V> {
    fn merge(&mut self, later: &Self) {
        self.add(later.0.clone());
    }
}

/// The least value, or `None` if there has been none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Min<V>(pub Option<V>);

impl<V: PartialOrd> Min<V> {
    /// Keeps `value` if it is the least so far. NaN is left out.
    pub fn add(&mut self, value: V) {
        keep_if(Ordering::Less, &mut self.0, value);
    }
}

impl<V> Default for Min<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V: Clone + PartialOrd> Accumulator for Min<V> {
    fn merge(&mut self, later: &Self) {
        if let Some(value) = &later.0 {
            self.add(value.clone());
        }
    }
}

/// The greatest value, or `None` if there has been none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Max<V>(pub Option<V>);

impl<V: PartialOrd> Max<V> {
    /// Keeps `value` if it is the greatest so far. NaN is left out.
    pub fn add(&mut self, value: V) {
        keep_if(Ordering::Greater, &mut self.0, value);
    }
}

impl<V> Default for Max<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V: Clone + PartialOrd> Accumulator for Max<V> {
    fn merge(&mut self, later: &Self) {
        if let Some(value) = &later.0 {
            self.add(value.clone());
        }
    }
}

/// Replaces `kept` if `value` compares to it as `wanted`. A first value must equal itself, because
/// nothing could ever replace a NaN.
fn keep_if<V: PartialOrd>(wanted: Ordering, kept: &mut Option<V>, value: V) {
    let replaces = match kept {
        Some(kept) => value.partial_cmp(kept) == Some(wanted),
        None => value.partial_cmp(&value).is_some(),
    };
    if replaces {
        *kept = Some(value);
    }
}

macro_rules! tuple_accumulator {
    ($($part:ident $index:tt),+) => {
        impl<$($part: Accumulator),+> Accumulator for ($($part,)+) {
            fn merge(&mut self, later: &Self) {
                $(self.$index.merge(&later.$index);)+
            }

            fn absorb(&mut self, later: Self) {
                $(self.$index.absorb(later.$index);)+
            }
        }
    };
}

tuple_accumulator!(A 0, B 1);
tuple_accumulator!(A 0, B 1, C 2);
tuple_accumulator!(A 0, B 1, C 2, D 3);
tuple_accumulator!(A 0, B 1, C 2, D 3, E 4);
tuple_accumulator!(A 0, B 1, C 2, D 3, E 4, F 5);
