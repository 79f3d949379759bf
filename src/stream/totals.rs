//! What a window keeps for one key: a count of its events, and a cell for each running aggregate.

use std::collections::BTreeSet;
use std::rc::Rc;

use highwater::Accumulator;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use smallvec::SmallVec;

use crate::aggregate::{Cell, CounterValue, Distinct, Stamp, TooLarge, count};
use crate::decode::batch::{Event, Value};
use crate::plan::aggregates::{Aggregate, Aggregates};
use crate::value::Datum;
use crate::value::key::Key;
use crate::value::number::Number;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    #[serde(deserialize_with = "count::read")]
    events: u64,
    /// Empty until the first event. The cells are stored inline, because with many keys each visit
    /// to the heap is a cache miss.
    #[serde(deserialize_with = "read_cells")]
    cells: Cells,
    /// The ids of `--dedup`. They are shared, so that the row of each update does not copy them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ids: Option<Rc<BTreeSet<Key>>>,
}

type Cells = SmallVec<[Cell; 2]>;

fn read_cells<'de, D: Deserializer<'de>>(from: D) -> Result<Cells, D::Error> {
    let mut cells = Cells::deserialize(from)?;
    if !cells.iter().all(Cell::is_possible) {
        return Err(D::Error::custom("no events could give such an aggregate"));
    }
    cells.shrink_to_fit();
    Ok(cells)
}

impl Totals {
    /// Adds the `arrival`-th event of the stream.
    #[inline(always)]
    pub fn add(&mut self, aggregates: &Aggregates, event: Event, arrival: u64) {
        if self.events == 0 {
            self.make_cells(aggregates);
        }
        self.events += 1;
        let stamp = (event.time().0, event.rank(arrival));
        for (cell, (_, input)) in self.cells.iter_mut().zip(&*aggregates.cells) {
            match event.value(*input) {
                Value::Int(int) => cell.add_number(Number::Int((*int).into()), stamp),
                Value::Fixed(units, scale) => {
                    cell.add_number(Number::Fixed((*units).into(), *scale), stamp)
                }
                Value::Absent => {}
                other => add_other(cell, other, event, stamp),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events == 0
    }

    pub fn has_id(&self, id: &Key) -> bool {
        self.ids.as_ref().is_some_and(|ids| ids.contains(id))
    }

    pub fn ids(&self) -> impl Iterator<Item = &Key> {
        self.ids.iter().flat_map(|ids| ids.iter())
    }

    pub fn add_id(&mut self, id: Key) {
        Rc::make_mut(self.ids.get_or_insert_default()).insert(id);
    }

    fn make_cells(&mut self, aggregates: &Aggregates) {
        self.cells.reserve_exact(aggregates.cells.len());
        for (function, _) in &*aggregates.cells {
            self.cells.push(Cell::new(*function));
        }
    }

    /// Whether they were made for these aggregates.
    pub fn fit(&self, aggregates: &Aggregates) -> bool {
        if self.events == 0 {
            return self.cells.is_empty();
        }
        let kind = std::mem::discriminant;
        let expected = aggregates
            .cells
            .iter()
            .map(|(function, _)| kind(&Cell::new(*function)));
        self.cells.iter().map(kind).eq(expected)
    }

    /// Whether counting the distinct values takes long enough to be worth [`Self::recount`].
    pub fn has_many_distinct(&self) -> bool {
        let is_large = |cell: &Cell| matches!(cell, Cell::Distinct(seen) if seen.is_large());
        self.cells.iter().any(is_large)
    }

    /// Replaces each set of distinct values by its `count`. `earlier` is what the last row of the
    /// same window has left for each cell, or empty.
    pub fn recount<M: Default>(
        &mut self,
        earlier: &mut Vec<M>,
        count: impl Fn(&Distinct, &mut M) -> usize,
    ) {
        earlier.resize_with(self.cells.len(), M::default);
        for (cell, earlier) in self.cells.iter_mut().zip(earlier) {
            if let Cell::Distinct(seen) = cell {
                *cell = Cell::Count(count::Count(count(seen, earlier) as u64));
            }
        }
    }

    /// The values that an `increase` has taken.
    pub fn samples(&mut self, aggregate: &Aggregate) -> &mut [CounterValue] {
        match aggregate.cell.and_then(|cell| self.cells.get_mut(cell)) {
            Some(Cell::Increase(samples)) => &mut samples.0,
            _ => &mut [],
        }
    }

    pub fn result(&mut self, aggregate: &Aggregate) -> Result<Datum, TooLarge> {
        match aggregate.cell {
            Some(_) if self.events == 0 => {
                Cell::new(aggregate.function).result(aggregate.function, 0)
            }
            Some(cell) => self.cells[cell].result(aggregate.function, self.events),
            None => Ok(Datum::Number(Number::Int(self.events.into()))),
        }
    }
}

/// Kept out of [`Totals::add`], so that the code for plain numbers stays small.
#[inline(never)]
fn add_other(cell: &mut Cell, value: &Value, event: Event, stamp: Stamp) {
    match *value {
        Value::Present => cell.add_presence(stamp),
        Value::Nanoseconds(nanos) => cell.add_number(Number::Fixed(nanos.into(), 9), stamp),
        Value::Wide(at) => Number::parse(event.bytes(at))
            .into_iter()
            .for_each(|number| cell.add_number(number, stamp)),
        Value::Bytes(at) => cell.add_bytes(event.bytes(at), stamp),
        _ => {}
    }
}

impl Accumulator for Totals {
    fn merge(&mut self, later: &Self) {
        if self.events == 0 {
            self.cells.clone_from(&later.cells);
        } else {
            self.cells
                .iter_mut()
                .zip(&later.cells)
                .for_each(|(cell, other)| cell.merge(other));
        }
        self.events += later.events;
    }

    /// Cells merge the same in either order, so the smaller side is copied into the larger.
    fn absorb(&mut self, mut later: Self) {
        if later.events > self.events {
            std::mem::swap(self, &mut later);
        }
        for (cell, other) in self.cells.iter_mut().zip(&later.cells) {
            cell.absorb(other);
        }
        for id in later.ids.into_iter().flat_map(Rc::unwrap_or_clone) {
            self.add_id(id);
        }
        self.events += later.events;
    }
}
