//! What `--agg` asks for: the columns, the cells that a window keeps for them, and the fields that
//! feed those. Columns share cells where they can, as `p50:x` and `p99:x` do.

use anyhow::{Context, Result, bail, ensure};

use super::fields::{Numbered, WantedFields};
use super::lists;
use crate::aggregate::{Function, Need};
use crate::expression::{self, Expression};

/// A value that is taken from each event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    /// Its number among the plan's fields; `None` stands for the event itself.
    pub field: Option<usize>,
    pub need: Need,
    /// The number of the condition that the event must meet.
    pub condition: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Aggregate {
    pub name: String,
    pub function: Function,
    /// `None` for the count of events.
    pub cell: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Aggregates {
    pub inputs: Numbered<Input>,
    /// For each cell, the function that it is made for and the input that feeds it.
    pub cells: Numbered<(Function, usize)>,
    pub columns: Vec<Aggregate>,
    pub conditions: Vec<Expression>,
    condition_texts: Numbered<String>,
}

impl Aggregates {
    pub fn new<'a>(
        items: impl Iterator<Item = &'a str>,
        fields: &mut WantedFields,
    ) -> Result<Self> {
        let mut aggregates = Self::default();
        for item in items {
            aggregates
                .push(item, fields)
                .with_context(|| format!("--agg `{item}`"))?;
        }
        if aggregates.columns.is_empty() {
            aggregates.push("count", fields)?;
        }
        Ok(aggregates)
    }

    pub fn has_increase(&self) -> bool {
        self.columns
            .iter()
            .any(|it| it.function == Function::Increase)
    }

    fn push(&mut self, item: &str, fields: &mut WantedFields) -> Result<()> {
        let (head, condition) = lists::split_condition(item);
        let (head, field) =
            lists::split_once(head, ":").map_or((head, None), |(a, b)| (a, Some(b)));
        let (name, call) = lists::split_once(head, "=").map_or((None, head), |(a, b)| (Some(a), b));
        let function = Function::parse(call.trim())?;
        match (function, field) {
            (Function::Share, _) => ensure!(
                field.is_none() && condition.is_some(),
                "share takes a condition and no field, like: share if status >= 500"
            ),
            (Function::Duration, _) => ensure!(field.is_none(), "duration takes no field"),
            (Function::Count, None) => {}
            (_, None | Some("")) => bail!("name a field, like {call}:bytes"),
            _ => {}
        }

        let field = field.map(str::trim_end);
        let input = Input {
            field: field.map(|field| fields.number(field)).transpose()?,
            condition: condition
                .map(|text| self.condition(text, fields))
                .transpose()?,
            need: function.need(),
        };
        let counts_events = function == Function::Count && field.is_none() && condition.is_none();
        let cell = (!counts_events).then(|| {
            self.cells
                .number((function.source(), self.inputs.number(input)))
        });
        let (name, call, field) = (
            name.map(lists::unquoted),
            call.trim(),
            field.map(lists::unquoted),
        );
        let name = match (name, field) {
            (Some(""), _) => bail!("the name before = is empty"),
            (Some(name), _) => name.into(),
            (None, Some(field)) => format!("{call}_{field}"),
            (None, None) => call.into(),
        };
        self.columns.push(Aggregate {
            name,
            function,
            cell,
        });
        Ok(())
    }

    fn condition(&mut self, text: &str, fields: &mut WantedFields) -> Result<usize> {
        let number = self.condition_texts.number(text.into());
        if number == self.conditions.len() {
            self.conditions.push(expression::condition(text, fields)?);
        }
        Ok(number)
    }
}
