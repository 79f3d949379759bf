//! The lists that `--key`, `--dedup` and `--agg` take. Commas separate their items, except within
//! backticks, which quote a name, and within the quotes and calls of a condition.

use anyhow::{Context, Result};

use crate::aggregate::Function;

/// The fields of an option that may be repeated, as they were typed.
pub fn fields(lists: &[String]) -> impl Iterator<Item = &str> {
    split(lists, |rest| find(rest, "`", ",").unwrap_or(rest.len()))
}

/// The items of `--agg`.
pub fn aggregates(lists: &[String]) -> impl Iterator<Item = &str> {
    split(lists, |rest| {
        let end = find(rest, "`", ",").unwrap_or(rest.len());
        let (call, Some(_)) = split_condition(&rest[..end]) else {
            return end;
        };
        let mut depth = 0;
        let ends_it = |at: &usize| {
            depth +=
                i32::from(rest[*at..].starts_with('(')) - i32::from(rest[*at..].starts_with(')'));
            depth <= 0 && rest[*at..].starts_with(',')
        };
        let mut in_condition = places(&rest[call.len()..], "`'\"").map(|at| call.len() + at);
        in_condition.find(ends_it).unwrap_or(rest.len())
    })
}

/// The name and the expression of `NAME=EXPR`.
pub fn definition(text: &str) -> Result<(&str, &str)> {
    let parts = split_once(text, "=").map(|(name, expression)| (unquoted(name.trim()), expression));
    let parts = parts.filter(|(name, expression)| !name.is_empty() && !expression.starts_with('='));
    parts.with_context(|| format!("`{text}` has no name; write NAME=EXPR, like 'kb=bytes / 1024'"))
}

/// A name without the backticks that it may have around it.
pub fn unquoted(name: &str) -> &str {
    let inside = name
        .strip_prefix('`')
        .and_then(|rest| rest.strip_suffix('`'));
    inside.unwrap_or(name)
}

/// Splits `NAME=FN:FIELD if CONDITION` at the first `if` after the name.
pub fn split_condition(item: &str) -> (&str, Option<&str>) {
    let (padded, name_len) = (format!("{item} "), name_of(item).map_or(0, str::len));
    let at = places(&padded, "`").find(|at| *at >= name_len && padded[*at..].starts_with(" if "));
    at.map_or((item, None), |at| {
        (&item[..at], Some(item[at + " if".len()..].trim_start()))
    })
}

/// Splits `FIELD by OTHER`.
pub fn split_by(field: &str) -> Option<(&str, &str)> {
    let at = places(field, "`").find(|at| field[*at..].starts_with(" by "))?;
    Some((
        field[..at].trim_end(),
        field[at + " by ".len()..].trim_start(),
    ))
}

/// What comes before the first `=`, if a whole call comes straight after it.
fn name_of(item: &str) -> Option<&str> {
    let (name, call) = split_once(item, "=")?;
    let is_call = match split_once(call, ":") {
        Some((function, _)) => Function::parse(function).is_ok(),
        None => call == "count",
    };
    (is_call && !name.contains(':')).then_some(name)
}

/// Splits at the first `separator` that is not within backticks.
pub fn split_once<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    find(text, "`", separator).map(|at| (&text[..at], &text[at + 1..]))
}

fn split(lists: &[String], end_of_item: fn(&str) -> usize) -> impl Iterator<Item = &str> {
    lists.iter().flat_map(move |list| {
        let mut rest = Some(list.as_str());
        std::iter::from_fn(move || {
            let (item, after) = rest?.split_at(end_of_item(rest?));
            rest = after.strip_prefix(',');
            Some(item.trim())
        })
    })
}

/// The first of the characters of `wanted` that is not within a pair of `quotes`.
fn find(text: &str, quotes: &str, wanted: &str) -> Option<usize> {
    places(text, quotes).find(|at| text[*at..].starts_with(|c| wanted.contains(c)))
}

/// Where each character is that is not within a pair of `quotes`. A backtick inside a word is a
/// letter like any other.
fn places(text: &str, quotes: &str) -> impl Iterator<Item = usize> {
    let mut quoted_until = 0;
    text.char_indices().filter_map(move |(at, c)| {
        if at >= quoted_until
            && quotes.contains(c)
            && !(c == '`' && text[..at].ends_with(char::is_alphanumeric))
            && let Some(len) = text[at + 1..].find(c)
        {
            quoted_until = at + len + 2;
        }
        (at >= quoted_until).then_some(at)
    })
}
