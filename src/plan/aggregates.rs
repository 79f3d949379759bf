//! What `--agg` asks for: the columns, the cells that a window keeps for them, and the fields that
//! feed those. Columns share cells where they can, as `p50:x` and `p99:x` do.

use anyhow::{Context, Result, bail, ensure};

use super::fields::WantedFields;
use super::lists;
use super::numbered::Numbered;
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

/// What a cell is made for, and the numbers of the inputs that feed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub function: Function,
    pub input: usize,
    /// In `last:F by G`, the input is G, and this is F.
    pub carried: Option<usize>,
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
    pub cells: Numbered<Source>,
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

    /// The first function that goes on from a key's last reading in the window before.
    pub fn first_that_spans_windows(&self) -> Option<Function> {
        let mut functions = self.columns.iter().map(|it| it.function);
        functions.find(|it| it.spans_windows())
    }

    pub fn has_any(&self, functions: &[Function]) -> bool {
        self.columns
            .iter()
            .any(|it| functions.contains(&it.function))
    }

    fn push(&mut self, item: &str, fields: &mut WantedFields) -> Result<()> {
        let (head, condition) = lists::split_condition(item);
        let (head, field) =
            lists::split_once(head, ":").map_or((head, None), |(a, b)| (a, Some(b)));
        let (name, call) = lists::split_once(head, "=").map_or((None, head), |(a, b)| (Some(a), b));
        let function = Function::parse(call.trim())?;
        match (function, field) {
            (Function::Share | Function::Seconds, _) => ensure!(
                field.is_none() && condition.is_some(),
                "{0} takes a condition and no field, like: {0} if status >= 500",
                function.name()
            ),
            (Function::Duration, _) => ensure!(field.is_none(), "duration takes no field"),
            (Function::Count, None) => {}
            (_, None | Some("")) => bail!("name a field, like {call}:bytes"),
            _ => {}
        }

        let field = field.map(str::trim_end);
        let (function, field, by) = match (function, field.and_then(lists::split_by)) {
            (Function::First, Some((field, by))) => (Function::FirstBy, Some(field), Some(by)),
            (Function::Last, Some((field, by))) => (Function::LastBy, Some(field), Some(by)),
            _ => (function, field, None),
        };
        let own = field.map(|field| fields.number(field)).transpose()?;
        let order = by.map(|field| fields.number(field)).transpose()?;
        let condition = condition
            .map(|text| self.condition(text, fields))
            .transpose()?;
        let counts_events = function == Function::Count && field.is_none() && condition.is_none();
        let cell = (!counts_events).then(|| {
            let mut input = |field, need| {
                self.inputs.number(Input {
                    field,
                    need,
                    condition,
                })
            };
            self.cells.number(Source {
                function: function.source(),
                input: input(order.or(own), function.need()),
                carried: order.map(|_| input(own, Need::Json)),
            })
        });
        let name = match name.map(lists::unquoted) {
            Some("") => bail!("the name before = is empty"),
            Some(name) => name.into(),
            None => {
                let words = [Some(call.trim()), field, by.map(|_| "by"), by];
                let words: Vec<_> = words.into_iter().flatten().map(lists::unquoted).collect();
                words.join("_")
            }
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
