//! Reads an expression. From tightest to loosest: `* / %`, `+ -`, the tests, `not`, `and`, `or`.

use std::cmp::Ordering;

use anyhow::{Error, Result, anyhow, bail};
use unicode_width::UnicodeWidthStr;

use super::functions::{FUNCTIONS, Function, Gives, name_in};
use super::search::Search;
use super::test::{Relation, Test};
use super::{Expression, Patterns, Site, Unit, Value};
use crate::json::{self, Decimal, Raw};
use crate::text::{nearest, printable};
use crate::time::{Size, Time, Zone};
use crate::value::amount::Amount;
use crate::value::duration::seconds_in_option;
use crate::value::number::Number;

const MOST_NESTING: usize = 32;
/// The longer ones come first.
const OPERATORS: [&str; 9] = ["==", "!=", "!~", "<=", ">=", "=", "<", ">", "~"];
const EXPECTED_A_JOINT: &str = "expected `and`, `or` or the end; put text in quotes, a name with \
    spaces in backticks, and spaces around + - * / %";

/// What the names in an expression stand for: the fields of events, or the columns of rows.
pub trait Names {
    fn look_up(&mut self, subject: Subject) -> Result<(usize, Unit)>;

    /// This field is used as a number.
    fn needs_number(&mut self, _field: usize) {}

    /// This field is used as text, so its spelling matters.
    fn needs_text(&mut self, _field: usize) {}

    /// This field is set beside a duration.
    fn needs_unit(&mut self, _field: usize) {}

    /// Whether a word after `=` stands for what has that name, and not for text.
    fn is_name(&self, _word: &str) -> bool {
        false
    }

    /// The number of a word that is taken for text in `test`, and the field of its name, if it can
    /// be watched.
    fn watch(&mut self, _word: &str, _test: &str) -> Option<(usize, usize)> {
        None
    }

    fn patterns(&mut self) -> &mut Patterns;
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Name(&'a str),
    Input(InputPart),
    /// A column in the key's row before, or in its window that is so much earlier.
    Previous(&'a str, Option<Size>),
    /// The sum of a column over all keys of the window.
    Total(&'a str),
}

/// What is written as a function, but only names a [`Subject`].
pub const LOOKS: [&str; 4] = ["file()", "line()", "previous(COLUMN, D)", "total(COLUMN)"];

/// What `file()` and `line()` give.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InputPart {
    File,
    Line,
}

impl InputPart {
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file()",
            Self::Line => "line()",
        }
    }
}

/// An error has three lines: what is wrong, the expression, and a mark under the place.
pub fn condition(text: &str, names: &mut dyn Names) -> Result<Expression> {
    Parser::new(text, names).all_of_it(Parser::settle_condition)
}

/// The conditions of a repeated option, all of which must hold. `None` if there are none.
pub fn conditions(texts: &[String], names: &mut dyn Names) -> Result<Option<Expression>> {
    let all = texts.iter().map(|text| condition(text, names));
    let mut all = all.collect::<Result<Vec<_>>>()?;
    Ok(match all.len() {
        0 | 1 => all.pop(),
        _ => Some(Expression::All(all)),
    })
}

/// As [`condition`], except that a word alone may be a value.
pub fn value(text: &str, names: &mut dyn Names) -> Result<Expression> {
    Parser::new(text, names).all_of_it(Parser::settle_value)
}

struct Parser<'a> {
    text: &'a str,
    /// What has not been read. It never starts with a space.
    rest: &'a str,
    depth: usize,
    names: &'a mut dyn Names,
}

/// What a word or a quoted text means depends on where it turns out to stand.
enum Term<'a> {
    /// With the text from its start on, for the mark under a mistake.
    Alone(Literal<'a>, &'a str),
    Other(Expression),
}

/// A value as it was typed.
#[derive(Clone, Copy)]
enum Literal<'a> {
    Bare(&'a str),
    Quoted(&'a str),
}

type Read<'a> = fn(&mut Parser<'a>) -> Result<Term<'a>>;
type Settle<'a> = fn(&mut Parser<'a>, Term<'a>) -> Result<Expression>;

/// The grammar.
impl<'a> Parser<'a> {
    fn new(text: &'a str, names: &'a mut dyn Names) -> Self {
        Self {
            text,
            rest: text.trim_start(),
            depth: 0,
            names,
        }
    }

    fn all_of_it(mut self, settle: Settle<'a>) -> Result<Expression> {
        let term = self.any()?;
        let expression = settle(&mut self, term)?;
        match self.rest {
            "" => Ok(expression),
            rest if rest.starts_with(['&', '|']) => Err(self.mistake(rest, "write `and` or `or`")),
            rest if rest.starts_with(',') => {
                Err(self.mistake(rest, "give the option again for each expression"))
            }
            rest => Err(self.mistake(rest, EXPECTED_A_JOINT)),
        }
    }

    fn any(&mut self) -> Result<Term<'a>> {
        self.joined("or", Self::all, Expression::Any)
    }

    fn all(&mut self) -> Result<Term<'a>> {
        self.joined("and", Self::single, Expression::All)
    }

    fn joined(
        &mut self,
        keyword: &str,
        part: Read<'a>,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Result<Term<'a>> {
        let (mut last, mut parts) = (part(self)?, Vec::new());
        while self.keyword(keyword) {
            parts.push(self.settle_condition(last)?);
            last = part(self)?;
        }
        if parts.is_empty() {
            return Ok(last);
        }
        parts.push(self.settle_condition(last)?);
        Ok(Term::Other(join(parts)))
    }

    fn single(&mut self) -> Result<Term<'a>> {
        if self.depth > MOST_NESTING {
            let problem = format!("it nests deeper than the limit of {MOST_NESTING} levels");
            return Err(self.mistake(self.rest, problem));
        }
        self.depth += 1;
        let term = if self.keyword("not") {
            let inner = self.single()?;
            Term::Other(Expression::Not(self.settle_condition(inner)?.into()))
        } else {
            self.test()?
        };
        self.depth -= 1;
        Ok(term)
    }

    fn test(&mut self) -> Result<Term<'a>> {
        let start = self.rest;
        let left = self.sum()?;
        let Some(operator) = OPERATORS.into_iter().find(|operator| self.symbol(operator)) else {
            return Ok(left);
        };
        let at = self.rest;
        let relation = match operator {
            "<" => Relation::Compares(Ordering::is_lt),
            "<=" => Relation::Compares(Ordering::is_le),
            ">" => Relation::Compares(Ordering::is_gt),
            ">=" => Relation::Compares(Ordering::is_ge),
            _ => Relation::Equals,
        };
        let (right, site) = (self.sum()?, self.site(start));
        let word = match right {
            Term::Alone(literal @ Literal::Bare(word), _) if literal.value().is_none() => {
                Some(word)
            }
            _ => None,
        };
        let is_name = word.is_some_and(|word| match relation {
            Relation::Compares(_) => !word.starts_with(|c: char| c.is_ascii_digit()),
            Relation::Equals => !operator.ends_with('~') && self.names.is_name(word),
        });
        let test = match right {
            Term::Alone(literal, _) if !at.starts_with('(') && !is_name => {
                let left = self.settle_condition(left)?;
                let test = match operator.ends_with('~') {
                    true => self
                        .names
                        .patterns()
                        .compile(literal.text())
                        .map(Test::Matches),
                    false => literal.test(relation, left.unit()),
                };
                let test = test.map_err(|error| self.mistake(at, error))?;
                if matches!(test, Test::Compares(..) | Test::Equals(_, Some(_))) {
                    self.needs_number(&left);
                }
                literal
                    .value()
                    .into_iter()
                    .for_each(|it| self.set_beside([&left, &it]));
                let word = word.filter(|_| matches!(test, Test::Equals(..)));
                let watched = word.and_then(|word| self.names.watch(word, &site));
                let test = Expression::Test(left.into(), test, site);
                match watched {
                    Some((word, field)) => Expression::Word(test.into(), word, field),
                    None => test,
                }
            }
            _ if operator.ends_with('~') => {
                return Err(self.mistake(at, "expected a pattern in quotes"));
            }
            right => {
                let left = match left {
                    Term::Alone(Literal::Quoted(_), _) => self.settle_value(left)?,
                    _ => self.settle_condition(left)?,
                };
                let sides = [left, self.settle_value(right)?];
                sides.iter().for_each(|side| self.compare(side, relation));
                let unit = Expression::unit_among(&sides);
                Expression::Relation(sides.into(), relation, unit, site)
            }
        };
        Ok(Term::Other(if operator.starts_with('!') {
            Expression::Not(test.into())
        } else {
            test
        }))
    }

    fn sum(&mut self) -> Result<Term<'a>> {
        self.chain(&["+", "-"], |it| it.chain(&["*", "/", "%"], Self::operand))
    }

    /// A sign is an operator only as a word of its own, since `cs-uri-stem` and `a/b` are names.
    fn chain(&mut self, signs: &[&str], operand: Read<'a>) -> Result<Term<'a>> {
        let start = self.rest;
        let first = operand(self)?;
        if !signs.contains(&self.next_word()) {
            return Ok(first);
        }
        let (first, mut rest) = (self.settle_number(first)?, Vec::<(u8, Expression)>::new());
        while let Some(sign) = signs.iter().find(|sign| self.keyword(sign)) {
            let next = operand(self)?;
            rest.push((sign.as_bytes()[0], self.settle_number(next)?));
        }
        for (_, next) in rest.iter().filter(|(sign, _)| b"+-".contains(sign)) {
            self.set_beside([&first, next]);
        }
        Ok(Term::Other(Expression::Arithmetic(
            first.into(),
            rest,
            self.site(start),
        )))
    }

    fn operand(&mut self) -> Result<Term<'a>> {
        let at = self.rest;
        if self.symbol("(") {
            let inner = self.any()?;
            return self
                .symbol(")")
                .then_some(inner)
                .ok_or_else(|| self.mistake(self.rest, "expected `and`, `or` or `)`"));
        }
        if let Some(name) = self.quoted(&['`'])? {
            return self.field(Subject::Name(name), at).map(Term::Other);
        }
        if let Some(text) = self.quoted(&['\'', '"'])? {
            return Ok(Term::Alone(Literal::Quoted(text), at));
        }
        let word = self.word("a value, or the name of a field")?;
        if at[word.len()..].starts_with('(') {
            return self.call(word, at).map(Term::Other);
        }
        Ok(Term::Alone(Literal::Bare(word), at))
    }

    fn call(&mut self, name: &str, at: &'a str) -> Result<Expression> {
        self.symbol("(");
        if let Some(usage) = LOOKS
            .iter()
            .find(|it| name_in(it).eq_ignore_ascii_case(name))
        {
            return self.look(usage, at);
        }
        let Some(function) = FUNCTIONS
            .iter()
            .find(|it| it.name().eq_ignore_ascii_case(name))
        else {
            let names: Vec<_> = FUNCTIONS
                .iter()
                .map(Function::name)
                .chain(LOOKS.map(name_in))
                .collect();
            let hint = nearest(name, names.iter().copied())
                .map_or(String::new(), |it| format!("the nearest is `{it}`, and "));
            return Err(self.mistake(
                at,
                format!(
                    "there is no function `{name}`; {hint}there are {}",
                    names.join(", ")
                ),
            ));
        };
        let (mut arguments, mut regex, mut parameters) = (Vec::new(), None, function.parameters());
        while arguments.is_empty() && !self.rest.starts_with(')') || self.symbol(",") {
            let (start, term) = (self.rest, self.any()?);
            arguments.push(match (parameters.next(), &term) {
                (Some("'regex'"), Term::Alone(Literal::Quoted(text), _)) => {
                    let pattern = self.names.patterns().compile(text).map(Search::new);
                    regex = Some(pattern.map_err(|error| self.mistake(start, error))?);
                    self.settle_value(term)?
                }
                (Some("'pattern'"), Term::Alone(Literal::Quoted(text), _)) => {
                    if Zone::default().spell(Time(0), text).is_none() {
                        return Err(self.mistake(start, "expected a pattern like '%Y-%m-%d %H:%M'"));
                    }
                    self.settle_value(term)?
                }
                (Some("'regex'" | "'pattern'"), _) => {
                    return Err(self.mistake(start, "expected a pattern in quotes"));
                }
                (Some("COND"), _) => self.settle_condition(term)?,
                _ if function.gives == Gives::Number => self.settle_number(term)?,
                _ => self.settle_value(term)?,
            });
        }
        if matches!(function.gives, Gives::Text | Gives::Cell) {
            let fields = arguments.iter().flat_map(Expression::passed_fields);
            fields.for_each(|field| self.names.needs_text(field));
        }
        let end = self.rest;
        if !(self.symbol(")") && function.arity().contains(&arguments.len())) {
            return Err(self.mistake(end, format!("expected {}", function.usage)));
        }
        Ok(Expression::Call(function, arguments, regex, self.site(at)))
    }

    /// The arguments of one of the [`LOOKS`].
    fn look(&mut self, usage: &str, at: &'a str) -> Result<Expression> {
        let mut column = || match self.quoted(&['`'])? {
            Some(name) => Ok(name),
            None => self.word("the name of a column"),
        };
        let subject = match name_in(usage) {
            "file" => Subject::Input(InputPart::File),
            "line" => Subject::Input(InputPart::Line),
            "total" => Subject::Total(column()?),
            _ => Subject::Previous(column()?, self.distance()?),
        };
        if !self.symbol(")") {
            return Err(self.mistake(self.rest, format!("expected {usage}")));
        }
        self.field(subject, at)
    }

    fn distance(&mut self) -> Result<Option<Size>> {
        if !self.symbol(",") {
            return Ok(None);
        }
        let at = self.rest;
        let size = self.word("a duration, like 1d")?.parse();
        size.map(Some).map_err(|error| self.mistake(at, error))
    }
}

/// What a term means where it stands.
impl<'a> Parser<'a> {
    /// A word that is a whole condition, or stands alone to the left of a test, is always a field.
    fn settle_condition(&mut self, term: Term<'a>) -> Result<Expression> {
        match term {
            Term::Alone(Literal::Bare(name), at) => self.field(Subject::Name(name), at),
            Term::Alone(_, at) => {
                Err(self.mistake(at, "expected the name of a field; backticks quote one"))
            }
            Term::Other(expression) => Ok(expression),
        }
    }

    fn settle_value(&mut self, term: Term<'a>) -> Result<Expression> {
        if let Term::Alone(literal, _) = term
            && let Some(value) = literal.value()
        {
            return Ok(value);
        }
        self.settle_condition(term)
    }

    fn settle_number(&mut self, term: Term<'a>) -> Result<Expression> {
        self.settle_value(term).inspect(|it| self.needs_number(it))
    }

    fn compare(&mut self, side: &Expression, relation: Relation) {
        if let Relation::Compares(_) = relation {
            self.needs_number(side);
        }
    }

    fn set_beside(&mut self, sides: [&Expression; 2]) {
        if let [other, Expression::Literal(_, Unit::Seconds)]
        | [Expression::Literal(_, Unit::Seconds), other] = sides
        {
            other
                .passed_fields()
                .into_iter()
                .for_each(|it| self.names.needs_unit(it));
        }
    }

    fn needs_number(&mut self, expression: &Expression) {
        for field in expression.passed_fields() {
            self.names.needs_number(field);
        }
    }

    fn field(&mut self, subject: Subject, at: &'a str) -> Result<Expression> {
        let (field, unit) = self
            .names
            .look_up(subject)
            .map_err(|error| self.mistake(at, error))?;
        let name = match subject {
            Subject::Name(name) => name,
            _ => self.since(at),
        };
        Ok(Expression::Field(field, unit, name.into()))
    }

    fn site(&self, start: &'a str) -> Site {
        self.since(start).into()
    }
}

/// The words and signs of the text.
impl<'a> Parser<'a> {
    fn since(&self, start: &'a str) -> &'a str {
        start[..start.len() - self.rest.len()].trim_end()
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

impl<'a> Literal<'a> {
    fn text(self) -> &'a str {
        let (Literal::Bare(text) | Literal::Quoted(text)) = self;
        text
    }

    /// `None` for a word that is not spelled as a value.
    fn value(self) -> Option<Expression> {
        let (value, unit) = match self {
            Literal::Quoted(text) => (Value::text(text.as_bytes()), Unit::Unknown),
            Literal::Bare(word @ ("true" | "false" | "null")) => {
                (Value::copy_of(Raw::new(word.as_bytes())), Unit::Unknown)
            }
            Literal::Bare(word) => match Number::parse(word.as_bytes()) {
                Some(number) => (Value::number(number), Unit::Unknown),
                None => (Value::number(seconds_in_option(word)?), Unit::Seconds),
            },
        };
        Some(Expression::Literal(value, unit))
    }

    /// `unit` is that of the other side.
    fn test(self, relation: Relation, unit: Unit) -> Result<Test> {
        let in_unit = |amount: Amount| amount.or_either(unit == Unit::Seconds);
        let duration = seconds_in_option(self.text())
            .map(Amount::Seconds)
            .map(in_unit);
        let Relation::Compares(holds) = relation else {
            let number = Number::parse(self.text().as_bytes()).map(Amount::Number);
            return Ok(Test::Equals(
                self.to_json(),
                duration
                    .or(number)
                    .filter(|_| matches!(self, Literal::Bare(_))),
            ));
        };
        let Some(to) = Number::parse(self.text().as_bytes())
            .map(Amount::Number)
            .map(in_unit)
            .or(duration)
        else {
            bail!(
                "< and > need a number, a duration or a field; to choose times, give --since or --until"
            );
        };
        Ok(Test::Compares(holds, to))
    }

    fn to_json(self) -> Vec<u8> {
        let (mut json, text) = (Vec::new(), self.text());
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
