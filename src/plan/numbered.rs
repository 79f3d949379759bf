//! A list in which nothing comes twice.

use std::hash::Hash;
use std::ops::Deref;

use hashbrown::HashMap;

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
