//! The fields that are read from each event, other than its time. Each has a number.

use std::hash::Hash;
use std::ops::Deref;

use anyhow::{Result, ensure};
use hashbrown::HashMap;

use super::condition::{self, Condition, Subject};
use super::lists;
use crate::json::Selector;

/// Derefs to their names.
#[derive(Clone, Debug, Default)]
pub struct WantedFields {
    names: Numbered<String>,
    /// The numbers of those that are in a condition.
    pub tested: Numbered<usize>,
}

impl WantedFields {
    /// Asks for a field, by its name as it was typed.
    pub fn number(&mut self, typed: &str) -> Result<usize> {
        let name = lists::unquoted(typed);
        ensure!(!name.is_empty(), "the name of a field is empty");
        check_path(name)?;
        Ok(self.names.number(name.into()))
    }

    pub fn list(&mut self, lists: &[String]) -> Result<Vec<usize>> {
        lists::fields(lists).map(|name| self.number(name)).collect()
    }

    /// Reads a condition on events, and asks for its fields.
    pub fn condition(&mut self, text: &str) -> Result<Condition> {
        condition::parse(text, &mut |name| {
            let field = self.number(name)?;
            self.tested.number(field);
            Ok(Subject {
                field,
                is_in_seconds: false,
            })
        })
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
}

impl<T> Deref for Numbered<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.all
    }
}
