//! `--column` and `--having`, which may look at the other rows of a window and at earlier ones.

use std::collections::VecDeque;

use highwater::Watermark;

use super::earlier::EarlierRows;
use crate::expression::{Context, Value};
use crate::json::Raw;
use crate::plan::columns::Used;
use crate::plan::{Column, Plan};
use crate::stream::row::Row;
use crate::value::number::Number;
use crate::value::{Datum, Record};

#[derive(Default)]
pub struct Computer {
    pub earlier: EarlierRows,
    /// The rows that are computed together: one, or with `total()` all those of a window.
    group: VecDeque<Draft>,
    /// The first row of the window after that.
    held: Option<Row>,
}

/// A row, and the value of each field of the expressions. One that is not known yet is missing.
struct Draft {
    row: Row,
    used: Vec<Option<Value<'static>>>,
}

impl Record for Draft {
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        Some(self.used[field].as_ref()?.raw())
    }
}

impl Draft {
    fn column(&self, column: Column, plan: &Plan) -> Value<'static> {
        let known = plan.columns.used.position(&Used::Own(column));
        let known = known.and_then(|field| self.used[field].clone());
        known.unwrap_or_else(|| Value::of(&self.row.get(column, plan.zone)))
    }
}

impl Computer {
    pub fn is_empty(&self) -> bool {
        self.group.is_empty() && self.held.is_none()
    }

    /// The next of `rows` that meets `--having`, with the columns of `--column`.
    pub fn next(
        &mut self,
        rows: &mut impl Iterator<Item = Row>,
        watermark: Watermark,
        plan: &Plan,
        context: &Context,
    ) -> Option<Row> {
        let columns = &plan.columns;
        loop {
            let Some(draft) = self.group.pop_front() else {
                self.gather(rows, plan)?;
                self.compute(plan, context);
                continue;
            };
            if !columns.remembered.is_empty() {
                let values = columns.remembered.iter().map(|it| draft.column(*it, plan));
                self.earlier.remember(&draft.row, values, watermark, plan);
            }
            if columns
                .having
                .as_ref()
                .is_none_or(|it| it.holds(&draft, context))
            {
                return Some(draft.row);
            }
        }
    }

    /// A window closes for all keys at once, so its rows are all there when the first is.
    fn gather(&mut self, rows: &mut impl Iterator<Item = Row>, plan: &Plan) -> Option<()> {
        self.held = self.held.take().or_else(|| rows.next());
        let window = self.held.as_ref()?.window;
        while let Some(row) = self.held.take_if(|row| row.window == window) {
            let value = |used: &Used| match *used {
                Used::Own(Column::Aggregate(index)) => row.results.get(index).map(Value::of),
                Used::Own(other) => Some(Value::of(&row.get(other, plan.zone))),
                Used::Previous(column, distance) => self.earlier.get(&row, column, distance, plan),
                Used::Total(..) => None,
            };
            let used = plan.columns.used.iter().map(value).collect();
            self.group.push_back(Draft { row, used });
            self.held = plan.columns.has_total.then(|| rows.next()).flatten();
        }
        Some(())
    }

    /// One column after the other, since `total()` may ask for the one before.
    fn compute(&mut self, plan: &Plan, context: &Context) {
        for (step, (index, expression)) in plan.columns.computed.iter().enumerate() {
            self.add_totals(step, plan, context);
            let field = plan
                .columns
                .used
                .position(&Used::Own(Column::Aggregate(*index)));
            for draft in &mut self.group {
                let value = expression.value(draft, context).into_owned();
                let results = &mut draft.row.results;
                results.resize(results.len().max(index + 1), Datum::Null);
                results[*index] = Datum::Json(String::from_utf8_lossy(value.raw().bytes).into());
                if let Some(field) = field {
                    draft.used[field] = Some(value);
                }
            }
        }
        self.add_totals(plan.columns.computed.len(), plan, context);
    }

    /// Works out the totals that the expression of this `step` asks for. As in a sum, `null` is left
    /// out.
    fn add_totals(&mut self, step: usize, plan: &Plan, context: &Context) {
        for (field, used) in plan
            .columns
            .used
            .iter()
            .enumerate()
            .filter(|_| plan.columns.has_total)
        {
            if let Used::Total(column, at) = *used
                && at == step
            {
                let amount = |draft: &Draft| {
                    context.amount(draft.column(column, plan).raw(), "total()", false)
                };
                let mut numbers = self.group.iter().filter_map(amount).map(|it| it.number());
                let add = |sum: Number, number| sum.calculate(b'+', number);
                let total = numbers
                    .next()
                    .and_then(|first| numbers.try_fold(first, add));
                let total = total.map(Value::number);
                self.group
                    .iter_mut()
                    .for_each(|it| it.used[field] = total.clone());
            }
        }
    }
}
