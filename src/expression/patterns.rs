//! Compiles regular expressions, within limits on the memory of each and of all together.

use anyhow::{Result, bail, ensure};
use regex::bytes::{Regex, RegexBuilder};

use super::search::Search;

/// A compiled pattern does not tell its size, so it counts as the first of these that it fits in.
const SIZES: [usize; 7] = [
    4 << 10,
    16 << 10,
    64 << 10,
    256 << 10,
    1 << 20,
    3 << 20,
    10 << 20,
];
const MOST_TOGETHER: usize = 100 << 20;

#[derive(Clone, Debug, Default)]
pub struct Patterns {
    size: usize,
}

impl Patterns {
    /// An error has one line.
    pub fn compile(&mut self, text: &str) -> Result<Regex> {
        for size in SIZES {
            match RegexBuilder::new(text).size_limit(size).build() {
                Ok(pattern) => return self.count(size).map(|()| pattern),
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(other) => {
                    let explanation = other.to_string();
                    let cause = explanation.lines().last().unwrap_or_default();
                    bail!(
                        "not a regular expression: {}",
                        cause.trim_start_matches("error: ")
                    );
                }
            }
        }
        bail!("the pattern is larger than the limit of 10 MiB, once compiled")
    }

    /// As [`Self::compile`], for a pattern whose matches are wanted.
    pub fn compile_search(&mut self, text: &str) -> Result<Search> {
        let search = Search::new(self.compile(text)?);
        self.count(search.automaton_size()).map(|()| search)
    }

    fn count(&mut self, size: usize) -> Result<()> {
        self.size += size;
        ensure!(
            self.size <= MOST_TOGETHER,
            "the patterns together are larger than the limit of 100 MiB, once compiled"
        );
        Ok(())
    }
}
