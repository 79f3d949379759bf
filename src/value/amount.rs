//! Numbers as people write them: `1,021.25`, `0,5`, `($30.00)`, `250ms`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::duration::seconds_in_event;
use super::number::Number;
use crate::json::{Plain, Raw};

const CURRENCY_WORDS: [&str; 9] = ["USD", "EUR", "GBP", "CHF", "kr", "kr.", "zł", "Kč", "Ft"];

#[derive(Clone, Copy, Debug)]
pub enum Amount {
    Number(Number),
    Seconds(Number),
    /// A number that has been computed, and so may be seconds.
    Either(Number),
}

impl Amount {
    /// A duration is its seconds.
    pub fn number(self) -> Number {
        match self {
            Self::Number(number) | Self::Either(number) | Self::Seconds(number) => number,
        }
    }

    pub fn or_either(self, is_in_seconds: bool) -> Self {
        if is_in_seconds {
            Self::Either(self.number())
        } else {
            self
        }
    }

    /// Whether one is a duration and the other a plain number, whose unit is anyone's guess.
    pub fn clashes_with(self, other: Self) -> bool {
        matches!((self, other), (Self::Seconds(_), Self::Number(plain)) | (Self::Number(plain), Self::Seconds(_)) if plain.to_f64() != 0.0)
    }
}

/// What marks the fraction in an input's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    Point,
    Comma,
    /// It has numbers of both kinds.
    Mixed,
}

/// How an input writes its numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Numerals {
    pub mark: Option<DecimalMark>,
    /// Semicolons separate its cells, as they do where the comma is taken.
    #[serde(skip)]
    pub suggests_comma: bool,
    /// The sign that the amounts of each field have.
    pub currencies: BTreeMap<Arc<str>, String>,
}

/// Why a value gives no amount.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoAmount {
    /// It stands for a missing value, as `NA` does.
    Junk,
    Unknown,
    OtherCurrency,
    OtherMark,
    /// It is like `1,021` or `1.234`, and the decimal mark is not known.
    OpenMark,
}

impl NoAmount {
    /// Completes a sentence that begins "`v` is this value, which …".
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Junk => "is not a number",
            Self::Unknown => {
                "is not a number; take the number out with --let, or pass it over with --lenient"
            }
            Self::OtherCurrency => {
                "is not in the currency of the first amounts; take the number out with --let"
            }
            Self::OtherMark => {
                "has a decimal comma, unlike the first numbers; give --decimal-comma, or pass it over with --lenient"
            }
            Self::OpenMark => "has two meanings; give --decimal-point or --decimal-comma",
        }
    }
}

impl Numerals {
    /// Whether `1.234` is what it is in JSON.
    pub fn has_plain_points(&self) -> bool {
        self.mark
            .map_or(!self.suggests_comma, |mark| mark == DecimalMark::Point)
    }

    /// `field` is the one that the value is from, unless it has been computed.
    pub fn amount(&self, value: Raw, field: Option<&str>) -> Result<Amount, NoAmount> {
        let text = value.unquoted();
        if (!value.is_string() || self.has_plain_points())
            && let Some(number) = Number::parse(&text)
        {
            return Ok(Amount::Number(if value.plain == Plain::Rounded {
                Number::Float(number.to_f64())
            } else {
                number
            }));
        }
        let is_an_error_code = *text == *b"#DIV/0!" || text.starts_with(b"Err:");
        if is_an_error_code || !String::from_utf8_lossy(&text).chars().any(char::is_numeric) {
            return Err(NoAmount::Junk);
        }
        if let Some(seconds) = seconds_in_event(&text) {
            return Ok(Amount::Seconds(seconds));
        }
        let written = Written::parse(&text).ok_or(NoAmount::Unknown)?;
        let is_known = |sign: &String| match field {
            Some(field) => self.currencies.get(field) == Some(sign),
            None => self.currencies.values().any(|it| it == sign),
        };
        if !written.currency.iter().all(is_known) {
            return Err(NoAmount::OtherCurrency);
        }
        let number = Number::parse(self.with_point(written)?.as_bytes());
        number.map(Amount::Number).ok_or(NoAmount::Unknown)
    }

    /// Learns from an amount of this field.
    pub fn note(&mut self, field: &str, written: &Written) {
        self.mark = match (self.mark, written.shows) {
            (Some(old), Some(new)) if old != new => Some(DecimalMark::Mixed),
            (old, new) => old.or(new),
        };
        if let Some(sign) = &written.currency {
            self.currencies.entry(field.into()).or_insert(sign.clone());
        }
    }

    /// The number without groups, and with a decimal point.
    pub fn with_point(&self, written: Written) -> Result<String, NoAmount> {
        use DecimalMark::{Comma, Point};
        let mark = self
            .mark
            .unwrap_or(if self.suggests_comma { Comma } else { Point });
        match (written.shows, written.may_group) {
            (Some(Comma), None) if self.mark == Some(Point) && !written.is_grouped => {
                Err(NoAmount::OtherMark)
            }
            (_, None) => Ok(written.digits),
            (_, Some(own)) if own == mark => Ok(written.digits),
            _ if matches!(self.mark, Some(Point | Comma)) => Ok(written.digits.replace('.', "")),
            _ => Err(NoAmount::OpenMark),
        }
    }
}

/// An amount that has been taken apart, before any dialect is applied.
pub struct Written {
    pub currency: Option<String>,
    /// With its sign and a decimal point.
    digits: String,
    is_grouped: bool,
    /// The decimal mark that it is evidence of.
    pub shows: Option<DecimalMark>,
    /// Its only mark, if that has three digits after it and so may group thousands instead.
    pub may_group: Option<DecimalMark>,
}

impl Written {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text: String = str::from_utf8(text).ok()?.chars().map(as_ascii).collect();
        let start = text.find(|c: char| c.is_ascii_digit())?;
        let start = start
            - usize::from(text[..start].ends_with(['.', ',']) && !text[..start].ends_with("kr."));
        let end = text.rfind(|c: char| c.is_ascii_digit())? + 1;
        // Accounts write a negative amount as `(3.5)` or `3.5-`, on either side of its currency.
        let around = [&text[..start], &text[end..]].concat();
        let (signs, currency): (String, String) = around
            .chars()
            .filter(|c| !c.is_whitespace())
            .partition(|c| "+-()".contains(*c));
        let sign = match &*signs {
            "" | "+" if !text[end..].contains('+') => "",
            "-" => "-",
            "()" if text[..start].contains('(') && text[end..].contains(')') => "-",
            _ => return None,
        };
        // `5.` is a whole number.
        let currency = Some(currency).filter(|it| !it.is_empty() && it != ".");
        if !currency.as_deref().is_none_or(is_currency) {
            return None;
        }
        let mut written =
            Self::plain(&text[start..end]).or_else(|| Self::grouped(&text[start..end]))?;
        written.digits.insert_str(0, sign);
        Some(Self {
            currency,
            ..written
        })
    }

    fn plain(text: &str) -> Option<Self> {
        let digits = text.replace(',', ".");
        Number::parse(digits.as_bytes())?;
        let mark = text.chars().find_map(as_mark);
        let may_group = digits
            .split_once('.')
            .is_some_and(|(whole, fraction)| are_groups(&[whole, fraction], '.'));
        Some(Self {
            currency: None,
            digits,
            is_grouped: false,
            shows: mark.filter(|_| !may_group),
            may_group: mark.filter(|_| may_group),
        })
    }

    fn grouped(text: &str) -> Option<Self> {
        let between = text.chars().find(|c| !c.is_ascii_digit())?;
        let mark = text
            .chars()
            .find(|c| *c != between && as_mark(*c).is_some());
        let (whole, fraction) = mark.and_then(|mark| text.split_once(mark)).unzip();
        let groups: Vec<_> = whole.unwrap_or(text).split(between).collect();
        let is_separator = ".,'’".contains(between) || between.is_whitespace();
        let other =
            as_mark(if between == '.' { ',' } else { '.' }).filter(|_| as_mark(between).is_some());
        (is_separator && are_groups(&groups, between) && fraction.is_none_or(are_digits)).then(
            || Self {
                currency: None,
                digits: text.replace(between, "").replace(',', "."),
                is_grouped: true,
                shows: mark.and_then(as_mark).or(other),
                may_group: None,
            },
        )
    }
}

fn as_mark(c: char) -> Option<DecimalMark> {
    match c {
        '.' => Some(DecimalMark::Point),
        ',' => Some(DecimalMark::Comma),
        _ => None,
    }
}

fn are_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// In India, the groups before the last have two digits.
fn are_groups(groups: &[&str], between: char) -> bool {
    let have_the_lengths = matches!(groups, [first, middle @ .., last]
        if (1..=3).contains(&first.len()) && !first.starts_with('0') && last.len() == 3
            && middle.iter().all(|it| it.len() == 3 || it.len() == 2 && between == ','));
    have_the_lengths && groups.iter().all(|it| are_digits(it))
}

/// A sign, which may have a country's letters before it as `R$` has, or a usual word.
fn is_currency(text: &str) -> bool {
    let mut sign = text
        .trim_start_matches(|c: char| c.is_ascii_uppercase())
        .chars();
    let is_sign = matches!(
        (sign.next(), sign.next()),
        (
            Some(
                '$' | '¢'..='¥' | '฿' | '₠'..='\u{20c0}' | '￠' | '￡' | '￥' | '￦' | '円' | '元',
            ),
            None,
        )
    );
    is_sign || CURRENCY_WORDS.contains(&text)
}

/// East Asian input methods type digits and signs in full width, and typesetters have a minus.
fn as_ascii(c: char) -> char {
    match c {
        '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
        '−' => '-',
        _ => c,
    }
}
