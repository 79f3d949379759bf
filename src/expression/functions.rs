//! The functions of expressions. Each is one entry of [`FUNCTIONS`].

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::search::Search;
use super::{Context, Expression, Value};
use crate::diagnostics::Unreadable;
use crate::text::excerpt;
use crate::time::{Time, Unsettled};
use crate::value::Record;
use crate::value::amount::{Amount, Numerals};
use crate::value::number::{Number, shifted};

#[derive(Debug)]
pub struct Function {
    /// Its name and arguments, as `--help` shows them. An argument `COND` is read as a condition,
    /// and one in quotes must be typed so. With `…`, there may be any number more.
    pub usage: &'static str,
    /// How many of the last arguments may be left out.
    optional: usize,
    pub(super) gives: Gives,
    /// `None` stands for `null`.
    pub(super) apply: for<'a> fn(Call<'a>) -> Option<Value<'a>>,
}

#[derive(Debug, PartialEq)]
pub enum Gives {
    Number,
    Text,
    /// Text that is typed as a table's cell.
    Cell,
    AnArgument,
}

const fn function(
    usage: &'static str,
    optional: usize,
    gives: Gives,
    apply: for<'a> fn(Call<'a>) -> Option<Value<'a>>,
) -> Function {
    Function {
        usage,
        optional,
        gives,
        apply,
    }
}

pub static FUNCTIONS: [Function; 14] = [
    function("if(COND, a, b)", 0, Gives::AnArgument, |call| {
        call.value(if call.arguments[0].is_true(call.record, call.context) {
            1
        } else {
            2
        })
    }),
    function("coalesce(a, …)", 1, Gives::AnArgument, |call| {
        (0..call.arguments.len()).find_map(|at| call.value(at))
    }),
    function("floor(x)", 0, Gives::Number, |call| {
        floor(call.number(0)?).map(Value::number)
    }),
    function("abs(x)", 0, Gives::Number, |call| {
        let number = call.number(0)?;
        let sign = if number.to_f64() < 0.0 { -1 } else { 1 };
        number.calculate(b'*', Number::Int(sign)).map(Value::number)
    }),
    function("round(x, digits)", 1, Gives::Number, |call| {
        round(call).map(Value::number)
    }),
    function("log(x, base)", 0, Gives::Number, |call| {
        log(call.number(0)?, call.number(1)?).map(Value::number)
    }),
    function("pow(x, y)", 0, Gives::Number, |call| {
        pow(call.number(0)?, call.number(1)?).map(Value::number)
    }),
    function("lower(s)", 0, Gives::Text, |call| {
        call.text(
            String::from_utf8_lossy(&call.value(0)?.raw().unquoted())
                .to_lowercase()
                .into(),
        )
    }),
    function("concat(a, …)", 1, Gives::Text, |call| {
        let mut text = Vec::new();
        for part in (0..call.arguments.len()).filter_map(|at| call.value(at)) {
            call.append(&mut text, &part.raw().unquoted())?;
        }
        call.text(text)
    }),
    function("replace(s, 'regex', text)", 0, Gives::Text, replace),
    function("extract(s, 'regex')", 0, Gives::Cell, |call| {
        let (value, pattern) = (call.value(0)?, &call.pattern?.regex);
        let (text, group) = (
            value.raw().unquoted(),
            usize::from(pattern.captures_len() > 1),
        );
        Value::cell(
            pattern.captures(&text)?.get(group)?.as_bytes(),
            &call.context.conventions.numerals,
        )
    }),
    function("split(s, separator, n)", 0, Gives::Cell, split),
    function("epoch(t)", 0, Gives::Number, |call| {
        call.of_time(0, |time| time.0)
            .map(|it| Value::number(Number::seconds(it)))
    }),
    function("strftime(t, 'pattern')", 0, Gives::Cell, |call| {
        let (pattern, zone) = (call.value(1)?, call.context.conventions.zone);
        let pattern = pattern.raw().text()?;
        let text = call.of_time(0, |time| zone.spell(time, &pattern))??;
        Value::cell(text.as_bytes(), &Numerals::default())
    }),
];

pub fn name_in(usage: &str) -> &str {
    usage.split('(').next().unwrap_or_default()
}

impl Function {
    pub fn name(&self) -> &'static str {
        name_in(self.usage)
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.usage[self.name().len() + 1..self.usage.len() - 1].split(", ")
    }

    pub(super) fn arity(&self) -> RangeInclusive<usize> {
        let count = self.parameters().count();
        count - self.optional..=if self.usage.contains('…') {
            usize::MAX
        } else {
            count
        }
    }
}

/// A function's arguments, which are evaluated only when it asks for them.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub arguments: &'a [Expression],
    pub pattern: Option<&'a Search>,
    pub site: &'a str,
    pub record: &'a dyn Record,
    pub context: &'a Context<'a>,
}

impl<'a> Call<'a> {
    #[inline(always)]
    fn value(self, at: usize) -> Option<Value<'a>> {
        let value = self.arguments[at].value(self.record, self.context);
        (!value.raw().is_null()).then_some(value)
    }

    fn number(self, at: usize) -> Option<Number> {
        let amount = self
            .context
            .amount_of(&self.arguments[at], self.value(at)?.raw(), self.site);
        amount.map(Amount::number)
    }

    /// What `convert` makes of a time. One that could be two instants must give the same for both.
    fn of_time<T: PartialEq>(self, at: usize, convert: impl Fn(Time) -> T) -> Option<T> {
        let (value, conventions) = (self.value(at)?, self.context.conventions);
        let is_named = |wanted: &str| matches!(&self.arguments[at], Expression::Field(_, _, name) if name.eq_ignore_ascii_case(wanted));
        let own = conventions
            .own_time
            .as_ref()
            .filter(|(name, _)| is_named(name));
        let own = own.and_then(|(_, times)| times.clone().read(value.raw()).ok());
        let shown = || excerpt(value.raw().bytes);
        let reading = match own.map_or_else(|| conventions.times.clone().read(value.raw()), Ok) {
            Ok(reading) => reading,
            Err(why) if why.is_of_a_time(&value.raw().unquoted()) => {
                return self.fail(format_args!("cannot read {} as one time; respell it with replace(), or pass it over with --lenient", shown()));
            }
            Err(_) => return None,
        };
        let Some(unsettled) = reading.unsettled else {
            return Some(convert(reading.time));
        };
        let [one, other] = reading.two_meanings(conventions.times.zone()).map(convert);
        match unsettled {
            _ if one == other => Some(one),
            Unsettled::NoYear => self.fail(format_args!("needs the year of {}; add it with concat()", shown())),
            Unsettled::RepeatedHour => self.fail(format_args!(
                "cannot tell which {} is meant, as the clocks show it twice; give it to --time as text, or pass it over with --lenient", shown()
            )),
        }
    }

    fn integer(self, at: usize) -> Option<i128> {
        let number = self.number(at)?;
        match floor(number) {
            Some(whole @ Number::Int(int)) if whole.compare_values(&number).is_eq() => Some(int),
            _ => self.fail(format_args!(
                "needs a whole number, not {}; floor() makes one",
                number.to_f64()
            )),
        }
    }

    fn fail<T>(self, problem: std::fmt::Arguments) -> Option<T> {
        self.context
            .fail(Unreadable::new(format!("`{}` {problem}", self.site)))
    }

    #[inline(always)]
    fn append(self, text: &mut Vec<u8>, more: &[u8]) -> Option<()> {
        if text.len() + more.len() > self.context.conventions.most_text {
            return self.context.too_long(self.site);
        }
        text.extend_from_slice(more);
        Some(())
    }

    fn text(self, text: Vec<u8>) -> Option<Value<'a>> {
        (text.len() <= self.context.conventions.most_text)
            .then(|| Value::quoted(text))
            .or_else(|| self.context.too_long(self.site))
    }
}

fn floor(number: Number) -> Option<Number> {
    Some(match number.exact() {
        Some((units, scale)) => Number::Int(units.div_euclid(shifted(1, scale)?)),
        None if number.to_f64().abs() < i128::MAX as f64 => {
            Number::Int(number.to_f64().floor() as i128)
        }
        None => number,
    })
}

/// A whole power is exact, as far as the digits go.
fn pow(base: Number, exponent: Number) -> Option<Number> {
    let rounded = || Number::finite(base.to_f64().powf(exponent.to_f64()));
    let Number::Int(count @ -128..=128) = exponent else {
        return rounded();
    };
    let product = (0..count.abs()).try_fold(Number::Int(1), |it, _| it.calculate(b'*', base));
    match product.filter(|it| it.exact().is_some()) {
        Some(product) if count < 0 => Number::Int(1).calculate(b'/', product),
        product => product.or_else(rounded),
    }
}

/// It is whole at an exact power and nowhere else, so that `floor` finds the right bucket.
fn log(x: Number, base: Number) -> Option<Number> {
    let float = Some(x.to_f64().ln() / base.to_f64().ln())
        .filter(|it| it.is_finite() && base.to_f64() > 0.0)?;
    let (whole, rises) = (float.round(), base.to_f64() > 1.0);
    let order = pow(base, Number::Int(whole as i128)).map(|power| x.compare_values(&power));
    Some(match order {
        Some(Ordering::Equal) => Number::Int(whole as i128),
        Some(order) if order.is_lt() == rises => Number::Float(float.min(whole.next_down())),
        Some(_) => Number::Float(float.max(whole.next_up())),
        None => Number::Float(float),
    })
}

/// Rounds the digits that a row would show, and takes a half away from zero.
fn round(call: Call) -> Option<Number> {
    let (number, has_digits) = (call.number(0)?, call.arguments.len() > 1);
    let digits = if has_digits {
        call.integer(1)?.clamp(-400, 400) as i32
    } else {
        0
    };
    let spelled = match number {
        Number::Float(float) => Number::as_spelled(float)?,
        _ => number,
    };
    let Some((units, scale)) = spelled.exact() else {
        // It is huge, or tiny.
        return match has_digits {
            true => Number::finite(
                format!("{:.*}", digits.max(0) as usize, number.to_f64())
                    .parse()
                    .ok()?,
            ),
            false => floor(Number::Float(number.to_f64().round())),
        };
    };
    let dropped = u8::try_from((i32::from(scale) - digits).clamp(0, 255)).ok()?;
    let kept =
        shifted(1, dropped).map_or(0, |unit| units / unit + (units % unit) / ((unit + 1) / 2));
    let (units, scale) = match scale.checked_sub(dropped) {
        Some(scale) => (kept, scale),
        None => (
            if kept == 0 {
                0
            } else {
                shifted(kept, dropped - scale)?
            },
            0,
        ),
    };
    Some(match number {
        Number::Fixed(..) | Number::Float(_) if has_digits => Number::Fixed(units, scale),
        _ => Number::Int(units),
    })
}

fn replace(call: Call<'_>) -> Option<Value<'_>> {
    let (value, with, pattern) = (call.value(0)?, call.value(2)?, call.pattern?);
    let (text, with) = (value.raw().unquoted(), with.raw().unquoted());
    let (mut replaced, mut done) = (Vec::with_capacity(text.len() + 2 * with.len() + 2), 0);
    // An empty match may fall inside a character.
    let is_between_characters = |at: usize| text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    for found in pattern
        .matches(&text)
        .filter(|it| is_between_characters(it.start))
    {
        call.append(&mut replaced, &text[done..found.start])?;
        done = found.end;
        let (mut rest, mut groups) = (&with[..], None);
        while let Some(dollar) = rest.iter().position(|byte| *byte == b'$') {
            call.append(&mut replaced, &rest[..dollar])?;
            let (part, len) = match rest[dollar + 1..] {
                [digit @ b'0'..=b'9', ..] => {
                    let groups =
                        groups.get_or_insert_with(|| pattern.regex.captures_at(&text, found.start));
                    let group = groups.as_ref()?.get(usize::from(digit - b'0'));
                    (group.map_or(&[][..], |it| it.as_bytes()), 2)
                }
                [b'$', ..] => (&b"$"[..], 2),
                _ => (&b"$"[..], 1),
            };
            call.append(&mut replaced, part)?;
            rest = &rest[dollar + len..];
        }
        call.append(&mut replaced, rest)?;
    }
    call.append(&mut replaced, &text[done..])?;
    call.text(replaced)
}

fn split(call: Call<'_>) -> Option<Value<'_>> {
    let (value, separator, number) = (call.value(0)?, call.value(1)?, call.integer(2)?);
    let (text, separator) = (value.raw().unquoted(), separator.raw().unquoted());
    let (text, separator) = (
        str::from_utf8(&text).ok()?,
        str::from_utf8(&separator).ok()?,
    );
    let mut parts = text.split(Some(separator).filter(|it| !it.is_empty())?);
    let index = if number < 0 {
        parts.clone().count() as i128 + number
    } else {
        number - 1
    };
    Value::cell(
        parts.nth(index.try_into().ok()?)?.as_bytes(),
        &call.context.conventions.numerals,
    )
}
