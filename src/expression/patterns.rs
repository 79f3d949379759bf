//! Compiles regular expressions, within limits on their size and number.

use anyhow::{Result, anyhow, ensure};
use regex::bytes::{Regex, RegexBuilder};

const MOST_BYTES: usize = 10 << 20;
const MOST_PATTERNS: usize = 100;

/// How many have been compiled.
#[derive(Clone, Debug, Default)]
pub struct Patterns(usize);

impl Patterns {
    /// An error has one line.
    pub fn compile(&mut self, text: &str) -> Result<Regex> {
        self.0 += 1;
        ensure!(
            self.0 <= MOST_PATTERNS,
            "there are more patterns than the limit of {MOST_PATTERNS}; join some with |"
        );
        RegexBuilder::new(text)
            .size_limit(MOST_BYTES)
            .build()
            .map_err(|error| match error {
                regex::Error::CompiledTooBig(_) => {
                    anyhow!("the pattern is larger than the limit of 10 MiB, once compiled")
                }
                other => {
                    let explanation = other.to_string();
                    let cause = explanation.lines().last().unwrap_or_default();
                    anyhow!(
                        "not a regular expression: {}",
                        cause.trim_start_matches("error: ")
                    )
                }
            })
    }
}
