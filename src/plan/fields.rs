//! The fields that are read from each event, other than its time. Each has a number.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;

use super::lists;
use super::lookup::Lookup;
use super::numbered::Numbered;
use crate::expression::{self, Expression, InputPart, MOST_WORDS, Names, Patterns, Subject, Unit};
use crate::json::Selector;

/// Derefs to their names.
#[derive(Clone, Debug, Default)]
pub struct WantedFields {
    names: Vec<String>,
    numbers: Numbered<(String, Origin)>,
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
    /// The fields that events need not have, such as those that such a word may have meant.
    pub only_watched: BTreeSet<usize>,
    patterns: Patterns,
}

/// Tells fields of one name apart by where their value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Origin {
    Event,
    Input,
    /// It is computed, and has this number.
    Definition(usize),
    /// It is found inside the field of this number, or looked up by it.
    Via(usize),
}

#[derive(Clone, Debug)]
pub enum Computed {
    Let(Expression, Arc<str>),
    /// A path inside the object that this field of `--let` holds.
    Inside(usize, String),
    Input(InputPart),
    /// The first of these fields that is there: a table's key as its header has it, or in lower case.
    Either([usize; 2]),
    /// The `column` of the table's row for the value of the field `key`.
    LookedUp {
        table: Arc<Lookup>,
        key: usize,
        column: usize,
    },
}

impl WantedFields {
    /// Each table is added right after the last `--let` or table that defines its key field. Only the
    /// lets after that point see its columns.
    pub fn new(mut lets: &[String], lookups: &[Arc<Lookup>]) -> Result<Self> {
        let (mut fields, mut waiting) = (Self::default(), lookups.to_vec());
        loop {
            let is_ready = |table: &Arc<Lookup>| {
                let key = &table.columns[0];
                let defines = |it: &String| {
                    lists::definition(it).is_ok_and(|(name, _)| name.eq_ignore_ascii_case(key))
                };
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
        let name = &table.columns[0];
        let mut spellings = [0; 2];
        for (field, name) in spellings.iter_mut().zip([name, &name.to_lowercase()]) {
            *field = self.number_if_there(name)?;
            self.as_text.number(*field);
        }
        let key = self.add(
            name,
            Origin::Definition(self.len()),
            Some(Computed::Either(spellings)),
        );
        self.lookups.push((table, key));
        Ok(())
    }

    /// The names of the fields that tables give.
    pub fn columns_of_tables(&self) -> impl Iterator<Item = String> {
        self.lookups
            .iter()
            .flat_map(|(table, _)| table.columns[1..].iter().cloned())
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
            Origin::Definition(self.len()),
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

    /// Whether a field is read only to see if a word that is taken for text meant it.
    pub fn is_only_a_word(&self, field: usize) -> bool {
        self.only_watched.contains(&field) && self.words.iter().any(|(_, it)| *it == field)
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
            return Ok(self.add(name, Origin::Via(key), Some(computed)));
        }
        let within = |(dot, _)| Some((self.lets.get(&name[..dot])?.0, name[dot + 1..].into()));
        Ok(match name.rmatch_indices('.').find_map(within) {
            Some((outer, path)) => self.add(
                name,
                Origin::Via(outer),
                Some(Computed::Inside(outer, path)),
            ),
            None => self.add(name, Origin::Event, None),
        })
    }

    /// Asks for a field that events need not have.
    fn number_if_there(&mut self, name: &str) -> Result<usize> {
        let (known, was_watched) = (self.len(), self.only_watched.clone());
        let field = self.number(name)?;
        self.only_watched
            .extend((field >= known || was_watched.contains(&field)).then_some(field));
        self.tested.number(field);
        Ok(field)
    }

    fn add(&mut self, name: &str, origin: Origin, computed: Option<Computed>) -> usize {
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
                self.add(part.name(), Origin::Input, Some(Computed::Input(part))),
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
        let field = (self.words.len() < MOST_WORDS).then(|| self.number_if_there(word).ok())??;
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
