//! What a window keeps for one key: a count of its events, and a cell for each running aggregate.

mod cell;
mod distinct;
mod percentile;
mod sum;

use highwater::Accumulator;
use serde::{Deserialize, Deserializer, Serialize};
use smallvec::SmallVec;

use super::row::Datum;
use crate::decode::events::Event;
use crate::plan::aggregates::{Aggregate, Aggregates};
use crate::value::number::Number;
use cell::Cell;
pub use cell::TooLarge;
pub use distinct::Tally;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    events: u64,
    /// Empty until the first event. With many keys, a trip to the heap is a cache miss.
    #[serde(deserialize_with = "without_spare_room")]
    cells: Cells,
}

type Cells = SmallVec<[Cell; 2]>;

fn without_spare_room<'de, D: Deserializer<'de>>(from: D) -> Result<Cells, D::Error> {
    let mut cells = Cells::deserialize(from)?;
    cells.shrink_to_fit();
    Ok(cells)
}

impl Totals {
    /// Adds the `arrival`-th event of the stream.
    #[inline(always)]
    pub fn add(&mut self, aggregates: &Aggregates, event: &Event, arrival: u64) {
        if self.events == 0 {
            self.make_cells(aggregates);
        }
        self.events += 1;
        for (cell, (_, input)) in self.cells.iter_mut().zip(&*aggregates.cells) {
            cell.add(&event.values[*input], event, arrival);
        }
    }

    fn make_cells(&mut self, aggregates: &Aggregates) {
        self.cells.reserve_exact(aggregates.cells.len());
        for (function, _) in &*aggregates.cells {
            self.cells.push(Cell::new(*function));
        }
    }

    /// Whether they were made for these aggregates.
    pub fn fit(&self, aggregates: &Aggregates) -> bool {
        let kind = std::mem::discriminant;
        let expected = aggregates
            .cells
            .iter()
            .map(|(function, _)| kind(&Cell::new(*function)));
        self.cells.iter().map(kind).eq(expected)
    }

    /// Whether counting the distinct values takes long enough to be worth a [`Tally`].
    pub fn has_many_distinct(&self) -> bool {
        let is_large = |cell: &Cell| matches!(cell, Cell::Distinct(seen) if seen.is_large());
        self.cells.iter().any(is_large)
    }

    /// Replaces each set of distinct values by its count. `tallies` are what the last revision of
    /// the same window left, or empty.
    pub fn recount(&mut self, tallies: &mut Vec<Tally>) {
        tallies.resize(self.cells.len(), Tally::default());
        for (cell, last) in self.cells.iter_mut().zip(tallies) {
            if let Cell::Distinct(seen) = cell {
                *cell = Cell::Count(seen.recount(last) as u64);
            }
        }
    }

    #[inline]
    pub fn result(&mut self, aggregate: &Aggregate) -> Result<Datum, TooLarge> {
        match aggregate.cell {
            Some(cell) => self.cells[cell].result(aggregate.function),
            None => Ok(Datum::Number(Number::Int(self.events.into()))),
        }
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

    /// No cell cares which side is which, so the smaller side is the one to copy.
    fn absorb(&mut self, mut later: Self) {
        if later.events > self.events {
            std::mem::swap(self, &mut later);
        }
        for (cell, other) in self.cells.iter_mut().zip(&later.cells) {
            cell.absorb(other);
        }
        self.events += later.events;
    }
}
