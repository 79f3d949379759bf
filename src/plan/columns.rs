//! The columns of a row.

use std::collections::HashMap;
use std::ops::Deref;

use anyhow::{Context, Result, bail, ensure};

use super::aggregates::{Aggregate, Aggregates};
use super::fields::Numbered;
use super::lists;
use super::options::Options;
use crate::aggregate::{Function, Need};
use crate::expression::{self, Expression, Names, Patterns, Subject, Unit};
use crate::text::{nearest, spaces_advice};

const SECONDS: &str = "window_seconds";

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    Start,
    End,
    Key(usize),
    /// One of a row's results: an aggregate, or a column of `--column`.
    Aggregate(usize),
    Revision,
    Replaces,
    /// The length of the window. Only expressions see it.
    Seconds,
}

/// Derefs to the names of the columns and what they hold, in order.
#[derive(Clone, Debug)]
pub struct Columns {
    all: Vec<(String, Column)>,
    by_name: HashMap<String, Column>,
    /// The unit of each result.
    units: Vec<Unit>,
    /// What `--column` computes, and which result that is.
    pub computed: Vec<(usize, Expression)>,
    /// All conditions of `--having`.
    pub having: Option<Expression>,
    /// The columns that the fields of those expressions stand for.
    pub used: Numbered<Column>,
    /// The aggregates that an expression sets beside a duration.
    pub with_unit: Vec<usize>,
    patterns: Patterns,
}

impl Columns {
    pub fn new<'a>(
        options: &Options,
        keys: impl Iterator<Item = &'a str>,
        aggregates: &'a Aggregates,
        has_totals: bool,
    ) -> Result<Self> {
        let mut columns = match has_totals {
            true => Vec::new(),
            false => vec![("window_start", Column::Start), ("window_end", Column::End)],
        };
        columns.extend(keys.zip((0..).map(Column::Key)));
        let names = aggregates.columns.iter().map(|it| it.name.as_str());
        columns.extend(names.zip((0..).map(Column::Aggregate)));
        if options.has_updates() {
            columns.push(("revision", Column::Revision));
            columns.extend(options.gap.map(|_| ("replaces", Column::Replaces)));
        }
        let mut by_name = HashMap::new();
        for (name, column) in &columns {
            ensure!(
                by_name.insert(name.to_string(), *column).is_none(),
                "two columns would be named `{name}`; leave one out of --key or --agg, or name \
                 an aggregate, like total=sum:bytes or errors=count if status >= 500"
            );
        }
        // An aggregate of numbers is computed, and so counts as seconds.
        let unit = |it: &Aggregate| match it.function.need() {
            Need::Number => Unit::Seconds,
            _ if it.function == Function::Duration => Unit::Seconds,
            _ => Unit::Unknown,
        };
        by_name.entry(SECONDS.into()).or_insert(Column::Seconds);
        let mut columns = Self {
            by_name,
            all: columns
                .into_iter()
                .map(|(name, column)| (name.into(), column))
                .collect(),
            units: aggregates.columns.iter().map(unit).collect(),
            computed: Vec::new(),
            having: None,
            used: Numbered::default(),
            with_unit: Vec::new(),
            patterns: Patterns::default(),
        };
        for definition in &options.column {
            columns.define(definition).context("--column")?;
        }
        columns.having =
            expression::conditions(&options.rows.having, &mut columns).context("--having")?;
        Ok(columns)
    }

    fn define(&mut self, definition: &str) -> Result<()> {
        let (name, text) = lists::definition(definition)?;
        let expression = expression::value(text, self)?;
        let index = match self.by_name.get(name) {
            Some(&Column::Aggregate(index)) => index,
            Some(_) => bail!("`{name}` is a key, or belongs to the window; choose another name"),
            None => {
                self.by_name
                    .insert(name.into(), Column::Aggregate(self.units.len()));
                let last = self
                    .iter()
                    .rposition(|(_, it)| matches!(it, Column::Aggregate(_)));
                self.all.insert(
                    last.unwrap_or(0) + 1,
                    (name.into(), Column::Aggregate(self.units.len())),
                );
                self.units.push(Unit::Unknown);
                self.units.len() - 1
            }
        };
        self.units[index] = expression.unit();
        self.computed.push((index, expression));
        Ok(())
    }

    pub fn named(&self, wanted: &str) -> Result<Column> {
        let found = self.by_name.get(wanted).copied();
        found.with_context(|| {
            let names: Vec<_> = self.iter().map(|(name, _)| name.as_str()).collect();
            let hint = match nearest(wanted, names.iter().copied().chain([SECONDS])) {
                _ if !spaces_advice(wanted).is_empty() => spaces_advice(wanted).into(),
                near => near.map_or(String::new(), |name| format!("; the nearest is `{name}`")),
            };
            format!(
                "rows have no column `{wanted}`; they have {}{hint}",
                names.join(", ")
            )
        })
    }
}

impl Names for Columns {
    fn look_up(&mut self, subject: Subject) -> Result<(usize, Unit)> {
        let Subject::Name(name) = subject else {
            bail!("a row has neither a file nor a line; make it a key with --let");
        };
        let column = self.named(name)?;
        let unit = match column {
            Column::Aggregate(index) => self.units[index],
            Column::Seconds => Unit::Seconds,
            _ => Unit::Unknown,
        };
        Ok((self.used.number(column), unit))
    }

    fn needs_unit(&mut self, field: usize) {
        if let Column::Aggregate(index) = self.used[field]
            && self.computed.iter().all(|(computed, _)| *computed != index)
        {
            self.with_unit.push(index);
        }
    }

    fn is_name(&self, word: &str) -> bool {
        self.by_name.contains_key(word)
    }

    fn patterns(&mut self) -> &mut Patterns {
        &mut self.patterns
    }
}

impl Deref for Columns {
    type Target = [(String, Column)];

    fn deref(&self) -> &Self::Target {
        &self.all
    }
}
