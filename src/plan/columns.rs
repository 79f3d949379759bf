//! The columns of a row.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;

use anyhow::{Context, Result, bail, ensure};

use super::aggregates::{Aggregate, Aggregates};
use super::lists;
use super::numbered::Numbered;
use super::options::Options;
use crate::aggregate::{Function, Need};
use crate::expression::{self, Expression, Names, Patterns, Subject, Unit};
use crate::text::{nearest, spaces_advice};
use crate::time::Size;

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
    /// The length of the window. Rows do not show it.
    Seconds,
}

/// What a name or a look at other rows stands for in an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Used {
    Own(Column),
    /// `previous()`: an index into [`Columns::remembered`], and the distance, or `None` for the
    /// key's last row.
    Previous(usize, Option<Size>),
    /// `total()`: the column, and how many of `--column` have been computed when it is summed.
    Total(Column, usize),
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
    /// What the fields of those expressions stand for.
    pub used: Numbered<Used>,
    /// The columns that later rows look back at. Their names may come before their definitions.
    pub remembered: Vec<Column>,
    remembered_names: Numbered<String>,
    pub has_total: bool,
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
        // A numeric aggregate may be compared with a duration. `Units` then checks its values.
        let unit = |it: &Aggregate| match it.function.need() {
            Need::Number if !it.function.carries() => Unit::Seconds,
            _ if matches!(it.function, Function::Duration | Function::Seconds) => Unit::Seconds,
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
            remembered: Vec::new(),
            remembered_names: Numbered::default(),
            has_total: false,
            with_unit: Vec::new(),
            patterns: Patterns::default(),
        };
        for definition in &options.column {
            columns.define(definition).context("--column")?;
        }
        columns.having =
            expression::conditions(&options.rows.having, &mut columns).context("--having")?;
        let remembered = columns.remembered_names.iter().map(|it| columns.named(it));
        columns.remembered = remembered.collect::<Result<_>>().context("previous()")?;
        for column in &columns.remembered {
            // Its value is kept as expressions have it, with what they know of its digits.
            columns.used.number(Used::Own(*column));
        }
        Ok(columns)
    }

    /// How far back each `previous()` looks. `None` is for the row before.
    pub fn distances(&self) -> impl Iterator<Item = Option<Size>> {
        self.used.iter().filter_map(|used| match used {
            Used::Previous(_, distance) => Some(*distance),
            _ => None,
        })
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
        let (name, used) = match subject {
            Subject::Name(name) => (name, Used::Own(self.named(name)?)),
            Subject::Total(name) => (name, Used::Total(self.named(name)?, self.computed.len())),
            Subject::Previous(name, distance) => {
                let number = self.remembered_names.number(name.into());
                (name, Used::Previous(number, distance))
            }
            Subject::Input(_) => {
                bail!("a row has neither a file nor a line; make it a key with --let")
            }
        };
        self.has_total |= matches!(used, Used::Total(..));
        let unit = match self.by_name.get(name) {
            Some(Column::Aggregate(index)) => self.units[*index],
            Some(Column::Seconds) => Unit::Seconds,
            _ => Unit::Unknown,
        };
        Ok((self.used.number(used), unit))
    }

    /// A computed column may pass an aggregate on as it is.
    fn needs_unit(&mut self, field: usize) {
        let (mut fields, mut seen) = (vec![field], HashSet::new());
        while let Some(field) = fields.pop() {
            let column = match &self.used[field] {
                Used::Own(column) | Used::Total(column, _) => Some(column),
                Used::Previous(number, _) => self.by_name.get(&self.remembered_names[*number]),
            };
            if let Some(&Column::Aggregate(index)) = column.filter(|it| seen.insert(**it)) {
                match self.computed.iter().rfind(|(it, _)| *it == index) {
                    Some((_, expression)) => fields.extend(expression.passed_fields()),
                    None => self.with_unit.push(index),
                }
            }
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
