//! The columns of a row.

use std::collections::HashSet;
use std::ops::Deref;

use anyhow::{Context, Result, ensure};

use super::aggregates::{Aggregates, Function};
use super::condition::{self, Condition, Subject};
use super::fields::Numbered;
use super::options::Options;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    Start,
    End,
    Key(usize),
    Aggregate(usize),
    Revision,
    Replaces,
}

/// Derefs to the names of the columns and what they hold, in order.
#[derive(Clone, Debug)]
pub struct Columns(Vec<(String, Column)>);

/// A condition on rows, and the columns that its fields' numbers stand for.
#[derive(Clone, Debug)]
pub struct RowCondition {
    pub condition: Condition,
    pub columns: Vec<Column>,
}

impl Columns {
    pub fn new<'a>(
        options: &Options,
        keys: impl Iterator<Item = &'a str>,
        aggregates: &'a Aggregates,
    ) -> Result<Self> {
        let mut columns = vec![("window_start", Column::Start), ("window_end", Column::End)];
        columns.extend(keys.zip((0..).map(Column::Key)));
        let aggregates = aggregates.columns.iter().map(|it| it.name.as_str());
        columns.extend(aggregates.zip((0..).map(Column::Aggregate)));
        if options.has_updates() {
            columns.push(("revision", Column::Revision));
            columns.extend(options.gap.map(|_| ("replaces", Column::Replaces)));
        }
        let mut taken = HashSet::new();
        for (name, _) in &columns {
            ensure!(
                taken.insert(name),
                "two columns would be named `{name}`; leave one out of --key or --agg, or name \
                 an aggregate, like total=sum:bytes or errors=count if status >= 500"
            );
        }
        Ok(Self(
            columns
                .into_iter()
                .map(|(name, column)| (name.into(), column))
                .collect(),
        ))
    }

    pub fn named(&self, wanted: &str) -> Result<Column> {
        let found = self.iter().find(|(name, _)| name == wanted);
        found.map(|(_, column)| *column).with_context(|| {
            let names: Vec<_> = self.iter().map(|(name, _)| name.as_str()).collect();
            format!(
                "rows have no column `{wanted}`; they have {}",
                names.join(", ")
            )
        })
    }

    /// Reads conditions that must all hold.
    pub fn condition(&self, texts: &[String], aggregates: &Aggregates) -> Result<RowCondition> {
        let mut columns = Numbered::default();
        let mut look_up = |name: &str| {
            let column = self.named(name)?;
            let is_in_seconds = match column {
                Column::Aggregate(at) => aggregates.columns[at].function == Function::Duration,
                _ => false,
            };
            Ok(Subject {
                field: columns.number(column),
                is_in_seconds,
            })
        };
        let parts = texts
            .iter()
            .map(|text| condition::parse(text, &mut look_up));
        let condition = Condition::All(parts.collect::<Result<_>>()?);
        Ok(RowCondition {
            condition,
            columns: columns.to_vec(),
        })
    }
}

impl Deref for Columns {
    type Target = [(String, Column)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
