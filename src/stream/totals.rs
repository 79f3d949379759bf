//! What a window keeps for one key: a count of its events, and a cell for each running aggregate.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::sync::Arc;

use highwater::{Accumulator, Pick};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use smallvec::SmallVec;

use crate::aggregate::{Aggregator, Cell, Distinct, Feed, Reading, Stamp, TooLarge, count};
use crate::decode::batch::{Batch, Event, Value};
use crate::plan::aggregates::{Aggregate, Aggregates, Source};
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
    ids: Option<Arc<BTreeSet<Key>>>,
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
    /// Adds events of a batch. Each pick is an event's distance from the `first`, whose number in
    /// order of arrival is given, and the index of its totals.
    #[inline(always)]
    pub fn add_all(
        all: &mut [Self],
        picks: &[Pick],
        aggregates: &Aggregates,
        first: Event,
        arrival: u64,
    ) {
        for pick in picks {
            let totals = &mut all[pick.accumulator as usize];
            if totals.events == 0 {
                totals.make_cells(aggregates);
            }
            totals.events += 1;
        }
        for (cell, source) in aggregates.cells.iter().enumerate() {
            Cell::feed(
                source.function,
                Column {
                    all,
                    picks,
                    cell,
                    source,
                    first,
                    arrival,
                },
            );
        }
    }

    /// Adds the `arrival`-th event of the stream.
    pub fn add(&mut self, aggregates: &Aggregates, event: Event, arrival: u64) {
        Self::add_all(
            std::slice::from_mut(self),
            &[Pick::default()],
            aggregates,
            event,
            arrival,
        );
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
        Arc::make_mut(self.ids.get_or_insert_default()).insert(id);
    }

    fn make_cells(&mut self, aggregates: &Aggregates) {
        self.cells.reserve_exact(aggregates.cells.len());
        for source in &*aggregates.cells {
            self.cells.push(Cell::new(source.function));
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
            .map(|source| kind(&Cell::new(source.function)));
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

    /// The values of an aggregate that spans windows.
    pub fn readings(&mut self, aggregate: &Aggregate) -> &mut [Reading] {
        match aggregate.cell.and_then(|cell| self.cells.get_mut(cell)) {
            Some(Cell::Increase(readings)) => &mut readings.0,
            Some(Cell::Seconds(readings)) => &mut readings.0,
            _ => &mut [],
        }
    }

    /// Works out an aggregate. The result is put in its place, since a copy of one that has just been
    /// written stalls the processor.
    #[inline(always)]
    pub fn result(&mut self, aggregate: &Aggregate, place: &mut Datum) -> Result<(), TooLarge> {
        let function = aggregate.function;
        match aggregate.cell {
            Some(_) if self.events == 0 => Cell::new(function).result(function, 0, place),
            Some(cell) => self.cells[cell].result(function, self.events, place),
            None => {
                *place = Datum::Number(Number::Int(self.events.into()));
                Ok(())
            }
        }
    }
}

/// The values of a `source`, for one `cell` of some totals.
struct Column<'a> {
    all: &'a mut [Totals],
    picks: &'a [Pick],
    cell: usize,
    source: &'a Source,
    first: Event<'a>,
    arrival: u64,
}

impl Feed for Column<'_> {
    #[inline(always)]
    fn feed<A: Aggregator>(self, state_of: impl Fn(&mut Cell) -> Option<&mut A>) {
        let Event {
            batch,
            index: first,
        } = self.first;
        let values = &batch.columns[self.source.input][first..];
        for &Pick { event, accumulator } in self.picks {
            let Some(state) = state_of(&mut self.all[accumulator as usize].cells[self.cell]) else {
                continue;
            };
            // An aggregator that does not look at the stamp does not pay for it.
            let time = batch
                .times
                .get(first + event as usize)
                .copied()
                .unwrap_or_default();
            let stamp = (time, batch.rank(self.arrival + u64::from(event)));
            match values[event as usize] {
                value if A::CARRIES => {
                    let carried = self
                        .source
                        .carried
                        .map(|it| batch.columns[it][first + event as usize]);
                    let json = match carried {
                        Some(Value::Bytes(at)) => batch.bytes(at),
                        _ => b"null",
                    };
                    if let Some(number) = value.number(batch) {
                        state.add_carried(number, json, stamp);
                    }
                }
                Value::Int(int) => state.add_number(Number::Int(int.into()), stamp),
                Value::Fixed(units, scale) => {
                    state.add_number(Number::Fixed(units.into(), scale), stamp)
                }
                Value::Present => state.add_presence(stamp),
                Value::Bytes(at) => state.add_bytes(batch.bytes(at), stamp),
                Value::Absent => state.add_absence(stamp),
                Value::Bad(_) => {}
                other => add_rare(state, other, batch, stamp),
            }
        }
    }
}

/// Kept out of the loop, so that its code stays small.
#[inline(never)]
fn add_rare(state: &mut impl Aggregator, value: Value, batch: &Batch, stamp: Stamp) {
    if let Some(number) = value.number(batch) {
        state.add_number(number, stamp);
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
        for id in later.ids.into_iter().flat_map(Arc::unwrap_or_clone) {
            self.add_id(id);
        }
        self.events += later.events;
    }

    #[inline(always)]
    fn touch(&self) {
        let kind = |cell: Option<&Cell>| cell.map(std::mem::discriminant);
        let (first, last) = (kind(self.cells.first()), kind(self.cells.last()));
        black_box((self.events, first, last));
    }
}
