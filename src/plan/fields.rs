//! The fields that are read from each event, other than its time. Each has a number.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;

use super::lists;
use super::lookup::Lookup;
use crate::expression::{self, Expression, InputPart, MOST_WORDS, Names, Patterns, Subject, Unit};
use crate::json::Selector;

/// Derefs to their names.
#[derive(Clone, Debug, Default)]
pub struct WantedFields {
    names: Vec<String>,
    /// Each name, and the field of `--let` that it is, or the field that it is found by.
    numbers: Numbered<(String, Option<usize>)>,
    /// The fields of `--let` that are not hidden by a later one.
    lets: HashMap<String, (usize, Unit)>,
    /// The tables of `--lookup`, each with the field that it looks up.
    lookups: Vec<(Arc<Lookup>, usize)>,
    /// The fields that events do not have themselves. Each needs only those with lower numbers.
    pub computed: Vec<(usize, Computed)>,
    /// The numbers of those that are in an expression, and of those that it uses as numbers.
    pub tested: Numbered<usize>,
    pub numeric: Numbered<usize>,
    pub as_text: Numbered<usize>,
    /// The words that tests take for text: each with its test, and the field of its name.
    pub words: Vec<(String, usize)>,
    /// The fields that are read only to see whether such a word meant them.
    pub only_watched: BTreeSet<usize>,
    patterns: Patterns,
}

#[derive(Clone, Debug)]
pub enum Computed {
    Let(Expression, Arc<str>),
    /// A path inside the object that this field of `--let` holds.
    Inside(usize, String),
    Input(InputPart),
    /// The `column` of the table's row for the value of the field `key`.
    LookedUp {
        table: Arc<Lookup>,
        key: usize,
        column: usize,
    },
}

impl WantedFields {
    /// A table takes its place as soon as nothing is left that defines the field which it looks up.
    /// So a `--let` may make that field, or use the table's columns.
    pub fn new(mut lets: &[String], lookups: &[Arc<Lookup>]) -> Result<Self> {
        let (mut fields, mut waiting) = (Self::default(), lookups.to_vec());
        loop {
            let is_ready = |table: &Arc<Lookup>| {
                let key = &table.columns[0];
                let defines =
                    |it: &String| lists::definition(it).is_ok_and(|(name, _)| name == key);
                !lets.iter().any(defines)
                    && waiting
                        .iter()
                        .all(|it| it.column(key).is_none() || Arc::ptr_eq(it, table))
            };
            match (waiting.iter().position(is_ready), lets) {
                (Some(ready), _) => fields.add_table(waiting.remove(ready))?,
                (None, [definition, rest @ ..]) => {
                    fields.define(definition).context("--let")?;
                    lets = rest;
                }
                (None, []) if waiting.is_empty() => return Ok(fields),
                (None, []) => fields.add_table(waiting.remove(0))?,
            }
        }
    }

    /// Its columns become fields once they are asked for.
    fn add_table(&mut self, table: Arc<Lookup>) -> Result<()> {
        let key = self.number(&table.columns[0])?;
        self.tested.number(key);
        self.as_text.number(key);
        self.lets.retain(|name, _| table.column(name).is_none());
        self.lookups.push((table, key));
        Ok(())
    }

    /// The table that looks up the field of this name.
    pub fn table_for(&self, name: &str) -> Option<&Lookup> {
        self.lookups
            .iter()
            .find(|(_, key)| self[*key] == name)
            .map(|(table, _)| &**table)
    }

    /// The table that gives the field of this name, the field that it looks up, and the column.
    pub fn table_with(&self, name: &str) -> Option<(&Arc<Lookup>, usize, usize)> {
        let mut tables = self.lookups.iter().rev();
        tables.find_map(|(table, key)| Some((table, *key, table.column(name)?)))
    }

    /// Adds the field that `--let NAME=EXPR` defines.
    fn define(&mut self, definition: &str) -> Result<()> {
        let (name, text) = lists::definition(definition)?;
        check_path(name)?;
        let expression = expression::value(text, self)?;
        let (unit, site) = (expression.unit(), name.into());
        let field = self.add(
            name,
            Some(self.len()),
            Some(Computed::Let(expression, site)),
        );
        self.lets.insert(name.into(), (field, unit));
        Ok(())
    }

    /// The field of `--let` with this name.
    pub fn defined(&self, name: &str) -> Option<usize> {
        Some(self.lets.get(name)?.0)
    }

    /// The fields that are asked of the events themselves.
    pub fn own(&self) -> impl Iterator<Item = (usize, &String)> + Clone {
        self.iter().enumerate().filter(|(field, _)| {
            self.computed
                .binary_search_by_key(field, |(it, _)| *it)
                .is_err()
        })
    }

    /// Whether it is a number that an expression has worked out.
    pub fn is_worked_out(&self, field: usize) -> bool {
        let is_it = |(it, computed): &(usize, Computed)| {
            *it == field
                && matches!(computed, Computed::Let(expression, _) if expression.unit() == Unit::Seconds)
        };
        self.computed.iter().any(is_it)
    }

    pub fn uses(&self, part: InputPart) -> bool {
        self.computed
            .iter()
            .any(|(_, it)| matches!(it, Computed::Input(used) if *used == part))
    }

    /// Asks for a field, by its name as it was typed.
    pub fn number(&mut self, typed: &str) -> Result<usize> {
        let name = lists::unquoted(typed);
        ensure!(!name.is_empty(), "the name of a field is empty");
        check_path(name)?;
        if let Some((field, _)) = self.lets.get(name) {
            return Ok(*field);
        }
        if let Some((table, key, column)) = self.table_with(name) {
            let computed = Computed::LookedUp {
                table: table.clone(),
                key,
                column,
            };
            return Ok(self.add(name, Some(key), Some(computed)));
        }
        let within = |(dot, _)| Some((self.lets.get(&name[..dot])?.0, name[dot + 1..].into()));
        Ok(match name.rmatch_indices('.').find_map(within) {
            Some((outer, path)) => self.add(name, Some(outer), Some(Computed::Inside(outer, path))),
            None => self.add(name, None, None),
        })
    }

    fn add(&mut self, name: &str, origin: Option<usize>, computed: Option<Computed>) -> usize {
        let field = self.numbers.number((name.into(), origin));
        if field == self.names.len() {
            self.names.push(name.into());
            self.computed.extend(computed.map(|it| (field, it)));
        }
        self.only_watched.remove(&field);
        field
    }

    pub fn list(&mut self, lists: &[String]) -> Result<Vec<usize>> {
        lists::fields(lists).map(|name| self.number(name)).collect()
    }
}

impl Names for WantedFields {
    fn look_up(&mut self, subject: Subject) -> Result<(usize, Unit)> {
        let found = match subject {
            Subject::Name(name) => (
                self.number(name)?,
                self.lets.get(name).map_or(Unit::Unknown, |it| it.1),
            ),
            Subject::Input(part) => (
                self.add(part.name(), Some(usize::MAX), Some(Computed::Input(part))),
                Unit::Unknown,
            ),
            Subject::Previous(..) | Subject::Total(_) => {
                bail!("this looks at rows, not at events; use it in --column or --having")
            }
        };
        self.tested.number(found.0);
        Ok(found)
    }

    fn needs_number(&mut self, field: usize) {
        self.numeric.number(field);
    }

    fn needs_text(&mut self, field: usize) {
        self.as_text.number(field);
    }

    fn watch(&mut self, word: &str, test: &str) -> Option<(usize, usize)> {
        let (known, was_watched) = (self.len(), self.only_watched.clone());
        let field = (self.words.len() < MOST_WORDS).then(|| self.number(word).ok())??;
        self.only_watched
            .extend((field >= known || was_watched.contains(&field)).then_some(field));
        self.tested.number(field);
        self.words.push((test.into(), field));
        Some((self.words.len() - 1, field))
    }

    fn patterns(&mut self) -> &mut Patterns {
        &mut self.patterns
    }
}

impl Deref for WantedFields {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.names
    }
}

pub fn check_path(path: &str) -> Result<()> {
    let most = Selector::MAX_DOTS;
    ensure!(
        path.matches('.').count() <= most,
        "the field `{path}` has more than {most} dots"
    );
    Ok(())
}

/// Gives each distinct thing a number, so that whatever is asked for twice is worked out once.
/// Derefs to the things, in the order in which they were first seen.
#[derive(Clone, Debug)]
pub struct Numbered<T> {
    all: Vec<T>,
    numbers: HashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            numbers: HashMap::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn number(&mut self, thing: T) -> usize {
        *self.numbers.entry(thing).or_insert_with_key(|thing| {
            self.all.push(thing.clone());
            self.all.len() - 1
        })
    }

    pub fn position(&self, thing: &T) -> Option<usize> {
        self.numbers.get(thing).copied()
    }
}

impl<T> Deref for Numbered<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.all
    }
}
