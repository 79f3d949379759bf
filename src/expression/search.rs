//! Finds where a pattern matches in a text.
//!
//! `regex` reads each match twice, forwards for its end and backwards for its start, and prepares
//! each of those searches. In a text as short as a path, that is most of the time of a `replace`. So
//! the first few places where a match can begin are tried directly, with the pattern's automaton.

use std::ops::Range;
use std::sync::Arc;
use std::{array, iter};

use regex::bytes::Regex;
use regex_automata::Anchored;
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::primitives::StateID;
use regex_automata::util::syntax;

/// Each try may read the rest of the text, so only their limit keeps a search linear.
const MOST_TRIES: usize = 4;
/// `\d+` takes 20 kB, since it knows the digits of every script.
const MOST_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Search {
    pub regex: Regex,
    /// `None` if the automaton would be large, or if what comes before a match matters to it.
    direct: Option<Arc<Direct>>,
}

/// Tells how far a match reaches that begins at a given place.
#[derive(Debug)]
struct Direct {
    automaton: dense::DFA<Vec<u32>>,
    start: StateID,
    /// Whether a match can begin with each byte.
    begins: [bool; 256],
}

impl Search {
    pub fn new(regex: Regex) -> Self {
        let direct = Direct::new(regex.as_str()).map(Arc::new);
        Self { regex, direct }
    }

    /// The matches that [`Regex::find_iter`] gives.
    #[inline(always)]
    pub fn matches(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let mut last_end = None;
        iter::from_fn(move || {
            let mut found = self.first_from(text, last_end.unwrap_or(0))?;
            if Some(found.end) == last_end {
                // An empty match does not count where the last one has ended.
                text.get(found.end)?;
                found = self.first_from(text, found.end + 1)?;
            }
            last_end = Some(found.end);
            Some(found)
        })
    }

    #[inline(always)]
    fn first_from(&self, text: &[u8], mut at: usize) -> Option<Range<usize>> {
        if let Some(direct) = &self.direct {
            for _ in 0..MOST_TRIES {
                at += direct.first_beginning(&text[at..])?;
                if let Some(end) = direct.end(text, at) {
                    return Some(at..end);
                }
                at += 1;
            }
        }
        self.regex.find_at(text, at).map(|found| found.range())
    }
}

impl Direct {
    /// Reads the pattern as [`Regex`] does. One that can match an empty text is left to that.
    fn new(pattern: &str) -> Option<Self> {
        let limit = Some(MOST_BYTES);
        let config = dense::Config::new()
            .start_kind(StartKind::Anchored)
            .accelerate(false);
        let automaton = dense::Builder::new()
            .syntax(syntax::Config::new().utf8(false))
            .thompson(thompson::Config::new().utf8(false).nfa_size_limit(limit))
            .configure(config.dfa_size_limit(limit).determinize_size_limit(limit))
            .build(pattern)
            .ok()
            .filter(|it| !it.has_empty())?;
        let start = automaton.universal_start_state(Anchored::Yes)?;
        let begins = |byte| !automaton.is_dead_state(automaton.next_state(start, byte as u8));
        Some(Self {
            begins: array::from_fn(begins),
            automaton,
            start,
        })
    }

    #[inline(never)]
    fn first_beginning(&self, text: &[u8]) -> Option<usize> {
        text.iter().position(|byte| self.begins[usize::from(*byte)])
    }

    #[inline(never)]
    fn end(&self, text: &[u8], start: usize) -> Option<usize> {
        let (automaton, mut state, mut end) = (&self.automaton, self.start, start);
        for (at, byte) in (start..).zip(&text[start..]) {
            state = automaton.next_state(state, *byte);
            if automaton.is_dead_state(state) {
                return (end > start).then_some(end);
            }
            // Without acceleration, any other special state is a match that ended before this byte.
            if automaton.is_special_state(state) {
                end = at;
            }
        }
        if automaton.is_match_state(automaton.next_eoi_state(state)) {
            end = text.len();
        }
        (end > start).then_some(end)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn pattern(rng: &mut Rng, depth: u32) -> String {
        const ATOMS: [&str; 16] = [
            "a",
            "b",
            "/",
            "1",
            "é",
            "[0-9]",
            r"\d",
            "[^/]",
            ".",
            "(?i:a)",
            "^",
            "$",
            "(?m:$)",
            r"\b",
            r"(?-u:\b)",
            r"(?-u:\xa9)",
        ];
        const REPEATS: [&str; 8] = ["", "", "", "+", "*", "?", "+?", "{2}"];
        let part = |rng: &mut Rng| {
            let atom = match rng.u8(..5) {
                0 if depth > 0 => [pattern(rng, depth - 1), pattern(rng, depth - 1)].join("|"),
                _ => rng.choice(ATOMS).unwrap().into(),
            };
            format!("(?:{atom}){}", rng.choice(REPEATS).unwrap())
        };
        (0..rng.u8(1..4)).map(|_| part(rng)).collect()
    }

    #[test]
    fn finds_what_regex_finds() {
        let (mut rng, mut direct) = (Rng::with_seed(1), 0);
        for _ in 0..400 {
            let search = Search::new(Regex::new(&pattern(&mut rng, 1)).unwrap());
            direct += usize::from(search.direct.is_some());
            for _ in 0..30 {
                let text: String = (0..rng.u8(..24))
                    .map(|_| {
                        rng.choice(['a', 'A', 'b', '/', '1', '٣', 'é', ' ', '\n'])
                            .unwrap()
                    })
                    .collect();
                let found: Vec<_> = search.matches(text.as_bytes()).collect();
                let expected = search.regex.find_iter(text.as_bytes()).map(|it| it.range());
                let expected: Vec<_> = expected.collect();
                assert_eq!(found, expected, "{} in {text:?}", search.regex);
            }
        }
        assert!(
            (100..350).contains(&direct),
            "both ways are tried: {direct}"
        );
    }
}
