//! The one language of `--where`, `--let`, `--column`, `--having` and `if`, and its value for an
//! event or a row. Values are JSON, whatever the format of the input.

mod functions;
mod parse;
mod patterns;
mod search;
mod test;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::num::NonZeroU8;

use crate::json::{Plain, Raw};
use crate::time::Zone;
use crate::value::number::Number;
use crate::value::{Record, typing};
pub use functions::FUNCTIONS;
use functions::{Call, Function, Gives};
pub use parse::{InputPart, Names, Subject, condition, conditions, value};
pub use patterns::Patterns;
use search::Search;
pub use test::Amount;
use test::{Mismatch, Relation, Test};

/// Chains of `and`, `or` and arithmetic are flat, so only the nesting of the text makes this deep.
#[derive(Clone, Debug)]
pub enum Expression {
    Literal(Value<'static>, Unit),
    Field(usize, Unit),
    All(Vec<Expression>),
    Any(Vec<Expression>),
    Not(Box<Expression>),
    /// A test against a value that has been typed.
    Test(Box<Expression>, Test, Site),
    /// A test of one side against the other. Its unit is seconds if that of either side is.
    Relation(Box<[Expression; 2]>, Relation, Unit, Site),
    /// A first operand, and each further one with its sign.
    Arithmetic(Box<Expression>, Vec<(u8, Expression)>, Site),
    Call(&'static Function, Vec<Expression>, Option<Search>, Site),
}

/// Whether numbers are known to be seconds, so that they can be compared with a duration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Unknown,
    Seconds,
}

/// A JSON value.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    Borrowed(Raw<'a>),
    Owned(Vec<u8>, Plain),
}

impl Value<'_> {
    pub const NULL: Value<'static> = Value::Borrowed(Raw::NULL);

    pub fn raw(&self) -> Raw<'_> {
        match self {
            Value::Borrowed(raw) => *raw,
            Value::Owned(json, plain) => Raw {
                bytes: json,
                plain: *plain,
            },
        }
    }

    pub fn copy_of(raw: Raw) -> Value<'static> {
        Value::Owned(raw.bytes.into(), raw.plain)
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Value::Borrowed(raw) => Value::copy_of(raw),
            Value::Owned(json, plain) => Value::Owned(json, plain),
        }
    }

    fn number(number: Number) -> Value<'static> {
        let mut json = Vec::new();
        number.write(&mut json);
        Value::Owned(json, Plain::Yes)
    }

    pub fn text(text: &[u8]) -> Value<'static> {
        let mut json = Vec::with_capacity(text.len() + 2);
        let plain = typing::write_text(text, &mut json).of(&json).plain;
        Value::Owned(json, plain)
    }

    /// As [`Value::text`], in the memory that the text has.
    fn quoted(mut text: Vec<u8>) -> Value<'static> {
        if !typing::is_plain_text(&text) {
            return Value::text(&text);
        }
        text.insert(0, b'"');
        text.push(b'"');
        Value::Owned(text, Plain::Yes)
    }

    /// Text that is typed as a table's cell is.
    fn cell(text: &[u8]) -> Option<Value<'static>> {
        let mut json = Vec::new();
        let span = typing::write_json(Some(text).filter(|it| !it.is_empty())?, &mut json)?;
        let plain = span.of(&json).plain;
        Some(Value::Owned(json, plain))
    }
}

/// What the parser has noted for warnings and limits.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// The text of each [`Site`].
    sites: Vec<String>,
    /// The words to the right of a test that have been taken as text.
    pub bare_words: BTreeSet<String>,
    patterns: Patterns,
}

/// The number of a part of an expression that a warning may quote.
#[derive(Clone, Copy, Debug)]
pub struct Site(u8);

#[derive(Clone, Copy)]
pub enum Problem {
    /// A duration has been compared with a number that has no unit.
    Mismatch = 1,
    WrongKind = 2,
    TooLong = 3,
}

/// A problem and its site, in one byte, since each event has room for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Complaint(NonZeroU8);

impl Notes {
    const MOST_SITES: usize = 64;

    /// All sites past the limit share the last one.
    pub fn site(&mut self, text: &str) -> Site {
        let text = if self.sites.len() + 1 < Self::MOST_SITES {
            text
        } else {
            "…"
        };
        let known = self.sites.iter().position(|site| site == text);
        Site(known.unwrap_or_else(|| {
            self.sites.push(text.into());
            self.sites.len() - 1
        }) as u8)
    }

    /// `units` is the advice for a duration that has been compared with a bare number.
    pub fn explain(&self, Complaint(code): Complaint, units: &str) -> String {
        let text = &self.sites[usize::from(code.get() >> 2)];
        match code.get() & 3 {
            1 => format!(
                "a test of `{text}` fails because it compares a duration with a bare number; {units}"
            ),
            2 => format!(
                "`{text}` gives null for a value that is not the number or time that it needs; epoch() turns a time into a number"
            ),
            _ => format!(
                "`{text}` gives null for a text that is too long; --max-line raises the limit"
            ),
        }
    }
}

/// What evaluating needs besides the fields, and what it has found wrong.
pub struct Context {
    most_text: usize,
    /// That of times without an offset.
    zone: Zone,
    pub complaint: Cell<Option<Complaint>>,
}

impl Context {
    pub fn new(most_text: usize, zone: Zone) -> Self {
        Self {
            most_text,
            zone,
            complaint: Cell::new(None),
        }
    }

    /// Gives `None`, as an expression with a problem gives `null`.
    #[cold]
    pub fn complain<T>(&self, Site(site): Site, problem: Problem) -> Option<T> {
        self.complaint
            .set(NonZeroU8::new(site << 2 | problem as u8).map(Complaint));
        None
    }

    /// What `sum` would take the value for.
    fn number(&self, value: Raw, site: Site) -> Option<Number> {
        match value.bytes {
            b"null" | b"\"\"" => None,
            _ => Amount::of(value)
                .map(Amount::number)
                .or_else(|| self.complain(site, Problem::WrongKind)),
        }
    }

    #[inline(always)]
    fn passes(&self, value: Raw, test: &Test, site: Site) -> bool {
        let passes = test.passes(value);
        passes.unwrap_or_else(|Mismatch| self.complain(site, Problem::Mismatch).unwrap_or(false))
    }
}

impl Expression {
    /// Whether the value is not `null`, `false` or `""`. The test of a field needs no call.
    #[inline(always)]
    pub fn holds(&self, record: impl Record, context: &Context) -> bool {
        if let Self::Test(subject, test, site) = self
            && let Self::Field(field, _) = **subject
        {
            return context.passes(record.get(field).unwrap_or(Raw::NULL), test, *site);
        }
        self.is_true(&{ record }, context)
    }

    fn is_true(&self, record: &dyn Record, context: &Context) -> bool {
        let holds = |part: &Self| part.is_true(record, context);
        match self {
            Self::All(parts) => parts.iter().all(holds),
            Self::Any(parts) => parts.iter().any(holds),
            Self::Not(inner) => !holds(inner),
            Self::Test(subject, test, site) => {
                context.passes(subject.value(record, context).raw(), test, *site)
            }
            Self::Relation(sides, relation, unit, site) => {
                let [left, right] = sides.each_ref().map(|side| side.value(record, context));
                Test::against(right.raw(), *relation, *unit == Unit::Seconds)
                    .is_some_and(|test| context.passes(left.raw(), &test, *site))
            }
            _ => !matches!(
                self.value(record, context).raw().bytes,
                b"null" | b"false" | b"\"\""
            ),
        }
    }

    pub fn value<'a>(&'a self, record: &'a dyn Record, context: &'a Context) -> Value<'a> {
        match self {
            Self::Literal(value, _) => Value::Borrowed(value.raw()),
            Self::Field(field, _) => Value::Borrowed(record.get(*field).unwrap_or(Raw::NULL)),
            Self::Arithmetic(first, rest, site) => {
                let number =
                    |operand: &Self| context.number(operand.value(record, context).raw(), *site);
                let apply =
                    |left, (sign, right): &(u8, Self)| calculate(left, *sign, number(right)?);
                let result = number(first).and_then(|first| rest.iter().try_fold(first, apply));
                result.map_or(Value::NULL, Value::number)
            }
            Self::Call(function, arguments, pattern, site) => {
                let (pattern, site) = (pattern.as_ref(), *site);
                (function.apply)(Call {
                    arguments,
                    pattern,
                    site,
                    record,
                    context,
                })
                .unwrap_or(Value::NULL)
            }
            _ => Value::Borrowed(Raw::new(if self.is_true(record, context) {
                b"true"
            } else {
                b"false"
            })),
        }
    }

    pub fn unit(&self) -> Unit {
        match self {
            Self::Literal(_, unit) | Self::Field(_, unit) => *unit,
            Self::Arithmetic(..) => Unit::Seconds,
            Self::Call(function, ..) if function.gives == Gives::Number => Unit::Seconds,
            _ => Self::unit_among(self.choices()),
        }
    }

    /// Seconds, if any of them is known to give seconds.
    fn unit_among(all: &[Self]) -> Unit {
        if all.iter().any(|it| it.unit() == Unit::Seconds) {
            Unit::Seconds
        } else {
            Unit::Unknown
        }
    }

    /// The fields whose values it may give as they are.
    pub fn passed_fields(&self) -> Vec<usize> {
        match self {
            Self::Field(field, _) => vec![*field],
            _ => self
                .choices()
                .iter()
                .flat_map(Self::passed_fields)
                .collect(),
        }
    }

    /// The arguments that a call may give as its value.
    fn choices(&self) -> &[Self] {
        match self {
            Self::Call(function, arguments, ..) if function.gives == Gives::AnArgument => {
                &arguments[function.parameters().take_while(|it| *it == "COND").count()..]
            }
            _ => &[],
        }
    }
}

/// `None` for a division by zero and for an overflow.
fn calculate(left: Number, sign: u8, right: Number) -> Option<Number> {
    let (a, b) = (left.to_f64(), right.to_f64());
    match (left, sign, right) {
        (Number::Int(a), b'+', Number::Int(b)) => a.checked_add(b).map(Number::Int),
        (Number::Int(a), b'-', Number::Int(b)) => a.checked_sub(b).map(Number::Int),
        (Number::Int(a), b'*', Number::Int(b)) => a.checked_mul(b).map(Number::Int),
        (Number::Int(a), b'%', Number::Int(b)) => a.checked_rem(b).map(Number::Int),
        (_, b'+', _) => Number::finite(a + b),
        (_, b'-', _) => Number::finite(a - b),
        (_, b'*', _) => Number::finite(a * b),
        (_, b'%', _) => Number::finite(a % b),
        _ => Number::finite(a / b),
    }
}

#[cfg(test)]
mod tests;
