//! Reads a condition. `not` binds tighter than `and`, and `and` than `or`.

use std::cmp::Ordering;

use anyhow::{Error, Result, anyhow};
use regex::bytes::{Regex, RegexBuilder};
use unicode_width::UnicodeWidthStr;

use super::{Amount, Condition, Test};
use crate::json::{self, Decimal, Raw};
use crate::text::printable;
use crate::value::number::{Number, seconds_in_option};

const MOST_NESTING: usize = 32;
const MOST_PATTERN_BYTES: usize = 10 << 20;
/// The longer ones come first.
const OPERATORS: [&str; 9] = ["==", "!=", "!~", "<=", ">=", "=", "<", ">", "~"];

/// What a name in a condition stands for.
pub struct Subject {
    pub field: usize,
    /// Its numbers are known to be seconds, so they can be compared with a duration.
    pub is_in_seconds: bool,
}

/// An error has three lines: what is wrong, the condition, and a mark under the place.
pub fn parse(text: &str, look_up: &mut dyn FnMut(&str) -> Result<Subject>) -> Result<Condition> {
    let mut parser = Parser {
        text,
        rest: text.trim_start(),
        depth: 0,
        look_up,
    };
    let condition = parser.any()?;
    match parser.rest {
        "" => Ok(condition),
        rest if rest.starts_with(['&', '|']) => Err(parser.mistake(rest, "write `and` or `or`")),
        rest => Err(parser.mistake(rest, EXPECTED_A_JOINT)),
    }
}

const EXPECTED_A_JOINT: &str = "expected `and`, `or` or the end; put text in quotes, and a name \
    with spaces in backticks";

struct Parser<'a> {
    text: &'a str,
    /// What has not been read. It never starts with a space.
    rest: &'a str,
    depth: usize,
    look_up: &'a mut dyn FnMut(&str) -> Result<Subject>,
}

/// A value as it was typed.
#[derive(Clone, Copy)]
enum Literal<'a> {
    Bare(&'a str),
    Quoted(&'a str),
}

impl<'a> Parser<'a> {
    fn any(&mut self) -> Result<Condition> {
        self.joined("or", Self::all, Condition::Any)
    }

    fn all(&mut self) -> Result<Condition> {
        self.joined("and", Self::single, Condition::All)
    }

    fn joined(
        &mut self,
        keyword: &str,
        part: fn(&mut Self) -> Result<Condition>,
        join: fn(Vec<Condition>) -> Condition,
    ) -> Result<Condition> {
        let mut parts = vec![part(self)?];
        while self.keyword(keyword) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 {
            parts.remove(0)
        } else {
            join(parts)
        })
    }

    fn single(&mut self) -> Result<Condition> {
        if self.depth > MOST_NESTING {
            let problem = format!("it nests deeper than the limit of {MOST_NESTING} levels");
            return Err(self.mistake(self.rest, problem));
        }
        self.depth += 1;
        let condition = if self.keyword("not") {
            Condition::Not(self.single()?.into())
        } else if self.symbol("(") {
            let inner = self.any()?;
            if !self.symbol(")") {
                return Err(self.mistake(self.rest, "expected `and`, `or` or `)`"));
            }
            inner
        } else {
            self.test()?
        };
        self.depth -= 1;
        Ok(condition)
    }

    fn test(&mut self) -> Result<Condition> {
        let at = self.rest;
        let name = match self.quoted(&['`'])? {
            Some(name) => name,
            None => self.word("the name of a field")?,
        };
        let subject = (self.look_up)(name).map_err(|error| self.mistake(at, error))?;
        let Some(operator) = OPERATORS.into_iter().find(|operator| self.symbol(operator)) else {
            return Ok(Condition::Field(subject.field, Test::IsSet));
        };
        let at = self.rest;
        let value = match self.quoted(&['\'', '"'])? {
            Some(text) => Literal::Quoted(text),
            None => Literal::Bare(self.word("a value")?),
        };
        let test = value
            .test(operator, &subject)
            .map_err(|error| self.mistake(at, error))?;
        let condition = Condition::Field(subject.field, test);
        Ok(if operator.starts_with('!') {
            Condition::Not(condition.into())
        } else {
            condition
        })
    }

    fn symbol(&mut self, symbol: &str) -> bool {
        let found = self.rest.starts_with(symbol);
        self.skip(if found { symbol.len() } else { 0 });
        found
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        let found = self.next_word().eq_ignore_ascii_case(keyword);
        self.skip(if found { keyword.len() } else { 0 });
        found
    }

    fn word(&mut self, what: &str) -> Result<&'a str> {
        let word = self.next_word();
        let is_keyword = ["and", "or"].iter().any(|it| word.eq_ignore_ascii_case(it));
        if word.is_empty() || is_keyword {
            return Err(self.mistake(self.rest, format!("expected {what}")));
        }
        self.skip(word.len());
        Ok(word)
    }

    fn next_word(&self) -> &'a str {
        let ends_it = |c: char| c.is_whitespace() || "()=!<>~&,'\"`".contains(c);
        self.rest.split(ends_it).next().unwrap_or_default()
    }

    /// The text between two of one of these quotes, if one comes next.
    fn quoted(&mut self, quotes: &[char]) -> Result<Option<&'a str>> {
        let Some(inside) = self.rest.strip_prefix(quotes) else {
            return Ok(None);
        };
        let (text, _) = (inside.split_once(&self.rest[..1]))
            .ok_or_else(|| self.mistake(self.rest, "this quote is never closed"))?;
        self.skip(text.len() + 2);
        Ok(Some(text))
    }

    fn skip(&mut self, len: usize) {
        self.rest = self.rest[len..].trim_start();
    }

    /// `at` is the text from the mistake on.
    fn mistake(&self, at: &str, problem: impl std::fmt::Display) -> Error {
        let before = printable(&self.text[..self.text.len() - at.len()]);
        let (text, indent) = (printable(self.text), " ".repeat(before.width()));
        anyhow!("{problem}\n  {text}\n  {indent}^")
    }
}

impl Literal<'_> {
    fn test(self, operator: &str, subject: &Subject) -> Result<Test> {
        let (Literal::Bare(text) | Literal::Quoted(text)) = self;
        let duration = seconds_in_option(text).map(|seconds| match subject.is_in_seconds {
            true => Amount::Number(Number::Float(seconds)),
            false => Amount::Seconds(seconds),
        });
        Ok(match operator {
            "~" | "!~" => Test::Matches(pattern(text)?),
            "=" | "==" | "!=" => {
                Test::Equals(self.to_json(), duration.filter(|_| matches!(self, Literal::Bare(_))))
            }
            _ => Test::Compares {
                to: Number::parse(text.as_bytes()).map(Amount::Number).or(duration).ok_or_else(|| {
                    anyhow!("{operator} needs a number or a duration; for times, give --since or --until")
                })?,
                order: if operator.starts_with('<') { Ordering::Less } else { Ordering::Greater },
                or_equal: operator.ends_with('='),
            },
        })
    }

    fn to_json(self) -> Vec<u8> {
        let mut json = Vec::new();
        let (Literal::Bare(text) | Literal::Quoted(text)) = self;
        match (self, Decimal::parse(text.as_bytes())) {
            (Literal::Bare("true" | "false" | "null"), _) => json.extend(text.bytes()),
            (Literal::Bare(_), Some(number)) => number.write(&mut json),
            _ => {
                let mut string = Vec::new();
                json::write_string(&mut string, text);
                json::write_canonical(&mut json, Raw::new(&string));
            }
        }
        json
    }
}

/// A regular expression, with an error of one line.
pub fn pattern(text: &str) -> Result<Regex> {
    let built = RegexBuilder::new(text)
        .size_limit(MOST_PATTERN_BYTES)
        .build();
    built.map_err(|error| match error {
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
