//! What `--agg` asks for: the columns, the cells that a window keeps for them, and the fields that
//! feed those. Columns share cells where they can, as `p50:x` and `p99:x` do.

mod cell;
mod percentile;
mod sum;

use anyhow::{Context, Result, bail};
use highwater::Accumulator;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::event::Event;
use super::number::Number;
use cell::Cell;
use percentile::Rank;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Function {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    First,
    Last,
    Distinct,
    Collect,
    Percentile(Rank),
}

/// The form in which a cell needs a field's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    Presence,
    Number,
    Json,
    Key,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub field: String,
    pub need: Need,
}

#[derive(Clone, Debug)]
struct Column {
    name: String,
    function: Function,
    /// `None` for the count of events.
    cell: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Aggregates {
    pub inputs: Vec<Input>,
    /// For each cell, the function that it is made for and the input that feeds it.
    cells: Vec<(Function, usize)>,
    columns: Vec<Column>,
}

/// What a window keeps for one key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub events: u64,
    /// Empty until the first event. With many keys, a trip to the heap is a cache miss.
    cells: SmallVec<[Cell; 2]>,
}

impl Function {
    fn parse(name: &str) -> Result<Self> {
        Ok(match name {
            "count" => Self::Count,
            "sum" => Self::Sum,
            "avg" => Self::Avg,
            "min" => Self::Min,
            "max" => Self::Max,
            "first" => Self::First,
            "last" => Self::Last,
            "distinct" => Self::Distinct,
            "collect" => Self::Collect,
            _ => Self::Percentile(name.strip_prefix('p').and_then(Rank::parse).context(
                "the functions are count, sum, min, max, avg, first, last, distinct, collect and \
                 percentiles from p0 to p100, like p99.9",
            )?),
        })
    }

    /// The function whose cell this one reads, and what that cell needs.
    fn source(self) -> (Self, Need) {
        match self {
            Self::Count => (self, Need::Presence),
            Self::Sum | Self::Min | Self::Max => (self, Need::Number),
            Self::Avg => (Self::Sum, Need::Number),
            Self::Percentile(_) => (Self::Percentile(Rank::default()), Need::Number),
            Self::First | Self::Last | Self::Collect => (self, Need::Json),
            Self::Distinct => (self, Need::Key),
        }
    }
}

impl Aggregates {
    pub fn new<'a>(items: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut aggregates = Self::default();
        for item in items {
            aggregates
                .push(item)
                .with_context(|| format!("--agg `{item}`"))?;
        }
        if aggregates.columns.is_empty() {
            aggregates.push("count")?;
        }
        Ok(aggregates)
    }

    fn push(&mut self, item: &str) -> Result<()> {
        let (head, field) = item
            .split_once(':')
            .map_or((item, None), |(a, b)| (a, Some(b)));
        let (name, call) = head
            .split_once('=')
            .map_or((None, head), |(a, b)| (Some(a), b));
        let function = Function::parse(call)?;
        let cell = match field {
            None if function == Function::Count => None,
            None | Some("") => bail!("name a field, like {call}:bytes"),
            Some(field) => {
                let (source, need) = function.source();
                let input = index_of(
                    &mut self.inputs,
                    Input {
                        field: field.into(),
                        need,
                    },
                );
                Some(index_of(&mut self.cells, (source, input)))
            }
        };
        let name = match (name, field) {
            (Some(""), _) => bail!("the name before = is empty"),
            (Some(name), _) => name.into(),
            (None, Some(field)) => format!("{call}_{field}"),
            (None, None) => call.into(),
        };
        self.columns.push(Column {
            name,
            function,
            cell,
        });
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// Adds the `arrival`-th event of the stream.
    #[inline(always)]
    pub fn add(&self, totals: &mut Totals, event: &Event, arrival: u64) {
        if totals.events == 0 {
            self.make_cells(totals);
        }
        totals.events += 1;
        for (cell, (_, input)) in totals.cells.iter_mut().zip(&self.cells) {
            cell.add(&event.values[*input], event, arrival);
        }
    }

    fn make_cells(&self, totals: &mut Totals) {
        totals.cells.reserve_exact(self.cells.len());
        self.cells
            .iter()
            .for_each(|(function, _)| totals.cells.push(Cell::new(*function)));
    }

    /// Whether `totals` were made for these aggregates.
    pub fn made(&self, totals: &Totals) -> bool {
        let kind = std::mem::discriminant;
        let expected = self
            .cells
            .iter()
            .map(|(function, _)| kind(&Cell::new(*function)));
        totals.cells.iter().map(kind).eq(expected)
    }

    /// Writes a column's value as JSON. Returns false if it is too large and `null` stands in.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, column: usize, totals: &mut Totals) -> bool {
        let Column { function, cell, .. } = self.columns[column];
        match cell {
            Some(cell) => totals.cells[cell].write(out, function),
            None => {
                Number::Int(totals.events.into()).write(out);
                true
            }
        }
    }
}

/// Where `item` is in `list`, after adding it if need be.
fn index_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|other| *other == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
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
        self.merge(&later);
    }
}
