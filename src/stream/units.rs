//! Keeps durations and plain numbers out of one aggregate, since the unit of those is not known.

use serde::{Deserialize, Serialize};

use crate::aggregate::Need;
use crate::decode::batch::{Event, Value};
use crate::diagnostics::Unreadable;
use crate::plan::Plan;

/// What an aggregate's values have been. 0 goes with either kind.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Open,
    Plain,
    Durations,
    /// Computed, or not numbers at all.
    Any,
}

/// One kind for each of the aggregates' inputs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Units {
    kinds: Vec<Kind>,
    /// Whether plain numbers need no more looking at.
    #[serde(skip)]
    pub takes_plain: bool,
}

impl Units {
    pub fn new(plan: &Plan) -> Self {
        let aggregates = &plan.aggregates;
        let mut kinds: Vec<_> = (aggregates.inputs.iter())
            .map(|input| match input.field {
                Some(field) if input.need == Need::Number && !plan.fields.is_worked_out(field) => {
                    Kind::Open
                }
                _ => Kind::Any,
            })
            .collect();
        for cell in plan.columns.with_unit.iter().filter_map(|it| {
            aggregates
                .columns
                .get(*it)
                .filter(|it| !it.function.carries())?
                .cell
        }) {
            let kind = &mut kinds[aggregates.cells[cell].input];
            *kind = if *kind == Kind::Any {
                Kind::Any
            } else {
                Kind::Durations
            };
        }
        Self {
            kinds,
            takes_plain: false,
        }
    }

    pub fn restore(&mut self, saved: Self) {
        if saved.kinds.len() == self.kinds.len() {
            *self = saved;
        }
    }

    /// The inputs whose values are not of their aggregates' kinds, and what to say about each.
    pub fn check(&mut self, event: Event, plan: &Plan) -> Vec<(usize, Unreadable)> {
        let mut clashes = Vec::new();
        for (input, kind) in self.kinds.iter_mut().enumerate() {
            let own = match *event.value(input) {
                Value::Int(0) | Value::Fixed(0, _) | Value::Nanoseconds(0) => continue,
                Value::Int(_) | Value::Fixed(..) | Value::Wide(_) => Kind::Plain,
                Value::Nanoseconds(_) => Kind::Durations,
                _ => continue,
            };
            if *kind == Kind::Open {
                *kind = own;
            } else if ![own, Kind::Any].contains(kind) {
                let name = plan.aggregates.inputs[input]
                    .field
                    .map_or("", |it| &plan.fields[it]);
                let what = if own == Kind::Plain {
                    "a plain number beside durations"
                } else {
                    "a duration beside plain numbers"
                };
                let message = format!(
                    "`{name}` is {what}; bring them to one unit with --let, or pass it over with --lenient"
                );
                clashes.push((input, Unreadable::new(message)));
            }
        }
        self.takes_plain = self
            .kinds
            .iter()
            .all(|it| matches!(it, Kind::Plain | Kind::Any));
        clashes
    }
}
