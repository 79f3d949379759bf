//! `key=value key="two words"`.

use super::quoted::until_quote;
use super::{Malformed, Name};
use crate::time::has_shape_of_date;

/// A key without a value has an empty one. A bare value may have `=` in it, as URLs do.
pub fn split(mut line: &[u8], mut visit: impl FnMut(Name, &[u8])) -> Result<(), Malformed> {
    loop {
        (_, line) = split_before(line, |byte| byte > b' ');
        if line.is_empty() {
            return Ok(());
        }
        let quoted = line
            .strip_prefix(b"\"")
            .and_then(|inside| until_quote(inside).ok());
        let (key, rest) = match &quoted {
            Some((key, rest @ [b'=', ..])) => (&**key, *rest),
            _ => split_before(line, |byte| matches!(byte, 0..=b' ' | b'=' | b'"')),
        };
        if key.is_empty() || rest.starts_with(b"\"") {
            return Err("it is not logfmt: a key is missing, or has a quote in it");
        }
        if !key.is_ascii() && String::from_utf8_lossy(key).contains(char::REPLACEMENT_CHARACTER) {
            return Err("a key is not UTF-8; name the encoding with --encoding");
        }
        let value;
        (value, line) = match rest {
            [b'=', b'"', inside @ ..] => until_quote(inside)?,
            [b'=', bare @ ..] => match split_before(bare, |byte| matches!(byte, 0..=b' ' | b'"')) {
                (_, [b'"', ..]) => return Err("it is not logfmt: a bare value has a quote in it"),
                (value, _) => {
                    let (value, rest) = bare.split_at(end_of_time(bare, value.len()));
                    (value.into(), rest)
                }
            },
            _ => (Default::default(), rest),
        };
        visit(Name::Key(key), &value);
    }
}

/// A time without quotes, such as `2024-01-15 10:30:00 +0200`, goes on past the `end` of its first
/// word.
fn end_of_time(text: &[u8], mut end: usize) -> usize {
    while let [b' ', next @ ..] = &text[end..]
        && let (word @ [b'0'..=b'9' | b'+' | b'-', _, ..], _) =
            split_before(next, |byte| byte <= b' ')
        && word.iter().all(|byte| b"0123456789:.,+-Z".contains(byte))
        && has_shape_of_date(text)
    {
        end += 1 + word.len();
    }
    end
}

fn split_before(text: &[u8], stops: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(
        text.iter()
            .position(|&byte| stops(byte))
            .unwrap_or(text.len()),
    )
}
