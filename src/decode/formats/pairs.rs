//! The `key=value` pairs in a sentence, such as `done (user=bob, took=5ms)`.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::quoted::until_quote;

static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\x1b\[[\d;]*m").expect("the pattern is valid"));

/// Hands each pair to `put`. A key stands after a space, a comma, a semicolon or an opening bracket.
pub fn split(text: &[u8], mut put: impl FnMut(&[u8], &[u8])) {
    let text = COLOUR.replace_all(text, &b""[..]);
    let mut rest = &text[..];
    while let Some(equals) = memchr::memchr(b'=', rest) {
        let (before, after) = (&rest[..equals], &rest[equals + 1..]);
        let len = before.iter().rev().take_while(|it| is_in_key(**it)).count();
        let start = text.len() - rest.len() + equals - len;
        let stands_alone = start == 0 || b" \t\r\n,;([{".contains(&text[start - 1]);
        if len == 0 || !stands_alone {
            rest = after;
            continue;
        }
        let quoted = match after {
            [b'"', inside @ ..] => until_quote(inside).ok(),
            [b'\'', inside @ ..] => {
                memchr::memchr(b'\'', inside).map(|end| (inside[..end].into(), &inside[end + 1..]))
            }
            _ => None,
        };
        let value;
        (value, rest) = quoted.unwrap_or_else(|| {
            let (value, rest) = after.split_at(end_of_value(after));
            (value.into(), rest)
        });
        put(&before[equals - len..], &value);
    }
}

fn is_in_key(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_.-@/".contains(&byte)
}

/// A value without quotes ends at a space, at a bracket that it has not opened, and at a comma or
/// semicolon that a space or the next pair follows.
fn end_of_value(text: &[u8]) -> usize {
    let mut depth = 0;
    let ends_it = |at: &usize| match text[*at] {
        b'(' | b'[' | b'{' => {
            depth += 1;
            false
        }
        b')' | b']' | b'}' => {
            depth -= 1;
            depth < 0
        }
        b',' | b';' if depth == 0 => {
            let next = &text[at + 1..];
            next.first().is_none_or(u8::is_ascii_whitespace)
                || next.iter().find(|it| !is_in_key(**it)) == Some(&b'=')
        }
        byte => byte.is_ascii_whitespace(),
    };
    (0..text.len()).find(ends_it).unwrap_or(text.len())
}
