//! The one language of `--where`, `--let`, `--column`, `--having` and `if`, and its value for an
//! event or a row. Values are JSON, whatever the format of the input.

mod functions;
mod parse;
mod patterns;
mod search;
mod test;

use std::cell::Cell;
use std::sync::Arc;

use crate::diagnostics::Unreadable;
use crate::json::{Plain, Raw};
use crate::text::excerpt;
use crate::time::{TimeReader, Zone};
use crate::value::amount::{Amount, NoAmount, Numerals};
use crate::value::number::Number;
use crate::value::{Datum, Record, typing};
pub use functions::FUNCTIONS;
use functions::{Call, Function, Gives};
pub use parse::{InputPart, LOOKS, Names, Subject, condition, conditions, value};
pub use patterns::Patterns;
use search::Search;
use test::{Clash, Relation, Test};

/// Chains of `and`, `or` and arithmetic are flat, so only the nesting of the text makes this deep.
#[derive(Clone, Debug)]
pub enum Expression {
    Literal(Value<'static>, Unit),
    /// With its name.
    Field(usize, Unit, Site),
    All(Vec<Expression>),
    Any(Vec<Expression>),
    Not(Box<Expression>),
    /// A test against a value that has been typed.
    Test(Box<Expression>, Test, Site),
    /// A test for equality with a word, the number of that word, and the field of that name. The
    /// word is text, but the field may have been meant.
    Word(Box<Expression>, usize, usize),
    /// A test of one side against the other. Its unit is seconds if that of either side is.
    Relation(Box<[Expression; 2]>, Relation, Unit, Site),
    /// A first operand, and each further one with its sign.
    Arithmetic(Box<Expression>, Vec<(u8, Expression)>, Site),
    Call(&'static Function, Vec<Expression>, Option<Search>, Site),
}

/// Whether numbers may be taken as seconds, and so be compared with a duration. That holds of
/// durations, and of whatever has been computed.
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

    pub fn number(number: Number) -> Value<'static> {
        let mut json = Vec::new();
        number.write(&mut json);
        // A float whose digits are not exact is marked, so that arithmetic does not spin them out.
        let is_rounded = matches!(number.or_short(), Number::Float(_));
        Value::Owned(
            json,
            if is_rounded {
                Plain::Rounded
            } else {
                Plain::Yes
            },
        )
    }

    pub fn of(datum: &Datum) -> Value<'static> {
        match datum {
            Datum::Number(number) => Value::number(*number),
            other => Value::Owned(other.to_json().into(), Plain::No),
        }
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
    pub fn cell(text: &[u8], numerals: &Numerals) -> Option<Value<'static>> {
        if !numerals.has_plain_points() && typing::may_be_grouped(text) {
            return Some(Value::text(text));
        }
        let mut json = Vec::new();
        let span = typing::write_json(Some(text).filter(|it| !it.is_empty())?, &mut json)?;
        let plain = span.of(&json).plain;
        Some(Value::Owned(json, plain))
    }
}

/// The text of a part of an expression, for a message to quote.
pub type Site = Arc<str>;

/// How text is read as a number or a time, and how long it may get.
#[derive(Clone, Debug)]
pub struct Conventions {
    pub most_text: usize,
    pub times: TimeReader,
    /// The name of the events' time field, and its reader, which goes by `--time-format`.
    pub own_time: Option<(String, TimeReader)>,
    /// That in which times are written.
    pub zone: Zone,
    pub numerals: Numerals,
}

/// What evaluating needs besides the fields, and what it has found.
pub struct Context<'a> {
    conventions: &'a Conventions,
    /// The first value that could not be read.
    unreadable: Cell<Option<Box<Unreadable>>>,
    /// Two bits for each [`Expression::Word`]: that its test held, and that it would have held of
    /// the field.
    pub words: Cell<u16>,
}

/// So many words are watched.
pub const MOST_WORDS: usize = 8;

impl<'a> Context<'a> {
    #[inline(always)]
    pub fn new(conventions: &'a Conventions) -> Self {
        Self {
            conventions,
            unreadable: Cell::new(None),
            words: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn take_unreadable(&self) -> Option<Box<Unreadable>> {
        self.unreadable.take()
    }

    /// Gives `None`, as an expression with such a value gives `null`.
    #[cold]
    pub fn fail<T>(&self, unreadable: Unreadable) -> Option<T> {
        let first = self.unreadable.take().unwrap_or_else(|| unreadable.into());
        self.unreadable.set(Some(first));
        None
    }

    #[cold]
    pub fn too_long<T>(&self, site: &str) -> Option<T> {
        self.fail(Unreadable::new(format!(
            "`{site}` makes a text that is too long; --max-line raises the limit"
        )))
    }

    /// The amount in the value of `subject`, which is a field if `is_field`. Junk gives `None`.
    pub fn amount(&self, value: Raw, subject: &str, is_field: bool) -> Option<Amount> {
        match self
            .conventions
            .numerals
            .amount(value, is_field.then_some(subject))
        {
            Ok(amount) => Some(amount),
            Err(NoAmount::Junk) => None,
            Err(why) => {
                let is_time =
                    self.conventions.times.clone().read(value).is_ok() && why == NoAmount::Unknown;
                let what = if is_time {
                    "is a time; epoch() turns it into a number"
                } else {
                    why.explanation()
                };
                let verb = if is_field {
                    "is"
                } else {
                    "needs the number in"
                };
                self.fail(Unreadable {
                    message: format!("`{subject}` {verb} {}, which {what}", excerpt(value.bytes)),
                    is_open: why == NoAmount::OpenMark,
                })
            }
        }
    }

    /// The amount that an operand of `site` has given.
    fn amount_of(&self, operand: &Expression, value: Raw, site: &str) -> Option<Amount> {
        if let Some(number) = Number::parse_short(value.bytes) {
            return Some(Amount::Number(number));
        }
        match operand {
            _ if matches!(value.bytes, b"null" | b"\"\"") => None,
            Expression::Field(_, _, name) => self.amount(value, name, true),
            _ => self.amount(value, site, false),
        }
    }

    #[cold]
    fn clash<T>(&self, site: &str) -> Option<T> {
        self.fail(Unreadable::new(format!(
            "`{site}` sets a duration beside a plain number; give both a unit, or compute seconds, like took / 1000"
        )))
    }

    #[inline(always)]
    fn passes(&self, subject: &Expression, value: Raw, test: &Test, site: &str) -> bool {
        let passes = test.passes(value, || self.amount_of(subject, value, site));
        passes.unwrap_or_else(|Clash| self.clash(site).unwrap_or(false))
    }
}

impl Expression {
    /// Whether the value is not `null`, `false` or `""`. The test of a field needs no call.
    #[inline(always)]
    pub fn holds(&self, record: impl Record, context: &Context) -> bool {
        if let Self::Test(subject, test, site) = self
            && let Self::Field(field, ..) = **subject
        {
            return context.passes(subject, record.get(field).unwrap_or(Raw::NULL), test, site);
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
                context.passes(subject, subject.value(record, context).raw(), test, site)
            }
            Self::Word(test, word, field) => {
                let is_text = test.is_true(record, context);
                let is_field = || match (&**test, record.get(*field)) {
                    (Self::Test(subject, ..), Some(own)) => {
                        !own.is_null() && subject.value(record, context).raw().bytes == own.bytes
                    }
                    _ => false,
                };
                let bits = if is_text {
                    1
                } else {
                    2 * u16::from(is_field())
                };
                context.words.set(context.words.get() | bits << (2 * word));
                is_text
            }
            Self::Relation(sides, relation, unit, site) => {
                let [left, right] = sides.each_ref().map(|side| side.value(record, context));
                let amount = match relation {
                    Relation::Compares(_) => context.amount_of(&sides[1], right.raw(), site),
                    Relation::Equals => context.conventions.numerals.amount(right.raw(), None).ok(),
                };
                let amount = amount.map(|it| it.or_either(*unit == Unit::Seconds));
                Test::against(right.raw(), amount, *relation)
                    .is_some_and(|test| context.passes(&sides[0], left.raw(), &test, site))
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
            Self::Field(field, ..) => Value::Borrowed(record.get(*field).unwrap_or(Raw::NULL)),
            Self::Arithmetic(first, rest, site) => {
                let amount = |operand: &Self| {
                    let amount =
                        context.amount_of(operand, operand.value(record, context).raw(), site)?;
                    Some(match (operand, amount) {
                        (Self::Literal(_, Unit::Seconds), _) => Amount::Seconds(amount.number()),
                        // Only a field's own number can be in another unit.
                        (_, Amount::Number(number))
                            if !matches!(operand, Self::Field(_, Unit::Unknown, _)) =>
                        {
                            Amount::Either(number)
                        }
                        _ => amount,
                    })
                };
                let apply = |left: Amount, (sign, right): &(u8, Self)| match amount(right)? {
                    right if b"+-".contains(sign) && left.clashes_with(right) => {
                        context.clash(site)
                    }
                    right => left
                        .number()
                        .calculate(*sign, right.number())
                        .map(Amount::Either),
                };
                let result = amount(first).and_then(|first| rest.iter().try_fold(first, apply));
                result.map_or(Value::NULL, |it| Value::number(it.number()))
            }
            Self::Call(function, arguments, pattern, site) => {
                let (pattern, site) = (pattern.as_ref(), &**site);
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
            Self::Literal(_, unit) | Self::Field(_, unit, _) => *unit,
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

    /// Whether it gives text that is typed as a table's cell.
    pub fn gives_a_cell(&self) -> bool {
        matches!(self, Self::Call(function, ..) if function.gives == Gives::Cell)
    }

    /// The fields whose values it may give as they are.
    pub fn passed_fields(&self) -> Vec<usize> {
        match self {
            Self::Field(field, ..) => vec![*field],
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

#[cfg(test)]
mod tests;
