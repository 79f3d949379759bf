//! The fields that are read from each event, other than its time. Each has a number.

use std::ops::Deref;

use anyhow::{Result, ensure};

use super::condition::{self, Condition, Subject};
use super::lists;
use super::numbered::Numbered;
use crate::json::Selector;

/// Derefs to their names.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    names: Numbered<String>,
    /// The numbers of those that are in a condition.
    pub tested: Numbered<usize>,
}

impl Fields {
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

impl Deref for Fields {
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
