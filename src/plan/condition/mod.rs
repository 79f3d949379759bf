//! The conditions of `--where`, `--having` and `if`.

mod check;
mod parse;

pub use check::Condition;
pub use parse::{Subject, parse, pattern};

#[cfg(test)]
mod tests;
