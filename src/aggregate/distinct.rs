//! Exact counts of distinct values.
//!
//! A sliding window is given out again for each event that updates it, and to join the sets of its
//! slices each time would cost as much as all its events. So a merge only lists its parts, and they
//! are joined when the values are asked for. A revision does not ask: it has at most one value more
//! than the revision before it. Nor does a step, which has the values of the step before and those of
//! the parts that are new.

use std::sync::Arc;
use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Aggregator, Function, Need, Stamp, TooLarge};
use crate::value::Datum;
use crate::value::key::Key;
use crate::value::number::Number;

/// Shared, so that neither a row nor a merge copies the values.
#[derive(Clone, Debug, Default)]
pub struct Distinct(Arc<Set>);

/// Either values of its own, or the union of `parts`.
#[derive(Clone, Debug, Default)]
struct Set {
    /// For a union, filled when first needed.
    values: OnceLock<HashSet<Key>>,
    parts: Vec<Distinct>,
    /// The number of values, counting each once for every slice that has it.
    entries: usize,
    /// The entry that was made last, and its event's number in order of arrival.
    newest: Option<(u64, Key)>,
}

/// What is remembered of a window's count, so that its next revision need not join the sets again.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    entries: usize,
    count: usize,
}

/// The values of a window's last step, and the parts that they are from.
#[derive(Default)]
pub struct Running {
    values: HashSet<Key>,
    parts: HashMap<*const Set, Distinct>,
}

impl Running {
    /// The count of the next step. A part that is held here is copied before it changes, so its
    /// address shows that it is the same.
    pub fn count(&mut self, step: &Distinct) -> usize {
        let (known, mut parts) = (std::mem::take(&mut self.parts), vec![step]);
        while let Some(part) = parts.pop() {
            let address = Arc::as_ptr(&part.0);
            if !known.contains_key(&address) {
                parts.extend(&part.0.parts);
                self.values
                    .extend(part.0.values.get().into_iter().flatten().cloned());
            }
            self.parts.insert(address, part.clone());
        }
        self.values.len()
    }
}

impl Aggregator for Distinct {
    const NEED: Need = Need::Key;

    fn add_bytes(&mut self, value: &[u8], stamp: Stamp) {
        let (value, mut is_new) = (Key::new(value), false);
        let set = self.change(|values| is_new = values.insert(value.clone()));
        if is_new {
            set.newest = Some((super::arrival_of(stamp), value));
        }
    }

    fn merge(&mut self, other: &Self) {
        if self.0.values.get().is_some() || Arc::strong_count(&self.0) > 1 {
            let first = std::mem::take(self);
            self.push(first);
        }
        self.push(other.clone());
    }

    /// Copies the values of `other`.
    fn absorb(&mut self, other: &Self) {
        self.change(|values| values.extend(other.values().iter().cloned()));
    }

    fn result(&mut self, _: Function, _: u64) -> Result<Datum, TooLarge> {
        Ok(Datum::Number(Number::Int(self.values().len() as i128)))
    }
}

impl Distinct {
    fn change(&mut self, change: impl FnOnce(&mut HashSet<Key>)) -> &mut Set {
        self.values();
        let set = Arc::make_mut(&mut self.0);
        set.parts.clear();
        if let Some(values) = set.values.get_mut() {
            change(values);
            set.entries = values.len();
        }
        set
    }

    fn push(&mut self, part: Self) {
        let union = Arc::make_mut(&mut self.0);
        union.entries += part.0.entries;
        if part.0.newest > union.newest {
            union.newest.clone_from(&part.0.newest);
        }
        union.parts.push(part);
    }

    fn values(&self) -> &HashSet<Key> {
        self.0.values.get_or_init(|| {
            let mut parts = self.0.parts.iter().map(Self::values);
            let mut all = parts.next().cloned().unwrap_or_default();
            all.extend(parts.flatten().cloned());
            all
        })
    }

    /// Whether this is a union with more than a few entries.
    pub fn is_large(&self) -> bool {
        !self.0.parts.is_empty() && self.0.entries > 32
    }

    /// The count of a window that had `last` before, and has since changed only by taking events.
    pub fn recount(&self, last: &mut Tally) -> usize {
        let entries = self.0.entries;
        let count = match (entries.checked_sub(last.entries), &self.0.newest) {
            (Some(0), _) => last.count,
            (Some(1), Some((_, value))) => last.count + usize::from(self.slices_with(value) == 1),
            _ => self.values().len(),
        };
        *last = Tally { entries, count };
        count
    }

    fn slices_with(&self, value: &Key) -> usize {
        match self.0.values.get() {
            Some(values) if !values.contains(value) => 0,
            Some(_) if self.0.parts.is_empty() => 1,
            _ => self.0.parts.iter().map(|it| it.slices_with(value)).sum(),
        }
    }
}

impl Serialize for Distinct {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut values: Vec<_> = self.values().iter().collect();
        values.sort_unstable();
        values.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Distinct {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (stored, mut distinct) = (Vec::<Key>::deserialize(from)?, Self::default());
        distinct.change(|values| values.extend(stored));
        Ok(distinct)
    }
}
