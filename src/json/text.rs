//! Walks and respells JSON that is known to be valid.

use std::borrow::Cow;
use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::decimal::Decimal;
use super::raw::Raw;
use super::scan::{Pass, string_len};

/// The brackets, commas, colons, strings, numbers and words of a value.
pub struct Tokens<'a>(&'a [u8]);

impl<'a> Tokens<'a> {
    pub fn of(value: Raw<'a>) -> Self {
        Tokens(value.bytes)
    }

    pub(super) fn bytes_left(&self) -> usize {
        self.0.len()
    }

    /// The next whole value, however nested.
    fn next_value(&mut self) -> Option<Raw<'a>> {
        let rest @ [b'{' | b'[', ..] = self.0.trim_ascii_start() else {
            return self.next();
        };
        let (mut depth, mut at) = (1, 1);
        while depth > 0 {
            match rest.get(at)? {
                b'"' => at += string_len(&rest[at..])? - 1,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        self.0 = &rest[at..];
        Some(Raw::new(&rest[..at]))
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Raw<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Raw<'a>> {
        let rest = self.0.trim_ascii_start();
        let token = match rest.first()? {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => Raw::new(&rest[..1]),
            _ => Pass::new(rest, true).scalar(0)?.of(rest),
        };
        self.0 = &rest[token.bytes.len()..];
        Some(token)
    }
}

/// The names and values of an object; nothing for another value.
pub fn members(object: Raw<'_>) -> impl Iterator<Item = (Cow<'_, str>, Raw<'_>)> {
    let mut tokens = Tokens(if object.is_object() {
        object.bytes
    } else {
        b""
    });
    std::iter::from_fn(move || {
        let (name, _colon) = (tokens.nth(1)?, tokens.next()?);
        let name = name
            .text()
            .unwrap_or_else(|| String::from_utf8_lossy(name.bytes));
        Some((name, tokens.next_value()?))
    })
}

pub fn write_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes any string");
}

/// Writes a token. `NaN` and the infinities get quotes, so that our output is always valid JSON.
fn write_token(out: &mut Vec<u8>, token: Raw) {
    match token.bytes {
        [b'N' | b'I', ..] | [b'-', b'I', ..] => out.extend([b"\"", token.bytes, b"\""].concat()),
        bytes => out.extend_from_slice(bytes),
    }
}

/// Writes a value as it was spelled, less its white space.
pub fn write_compact(out: &mut Vec<u8>, value: Raw) {
    match value.bytes {
        [b'{' | b'[', ..] => Tokens::of(value).for_each(|token| write_token(out, token)),
        _ => write_token(out, value),
    }
}

/// Writes a value with a space after each comma and colon, as Python does.
pub fn write_spaced(out: &mut Vec<u8>, value: Raw) {
    for token in Tokens::of(value) {
        write_token(out, token);
        if matches!(token.bytes, b"," | b":") {
            out.push(b' ');
        }
    }
}

/// Writes the one spelling that all equal values have: composed text, members in order of name,
/// and numbers as [`Decimal`] writes them.
pub fn write_canonical(out: &mut Vec<u8>, value: Raw) {
    let mut tokens = Tokens::of(value);
    while let Some(token) = tokens.next() {
        canonical_token(out, token, &mut tokens);
    }
}

/// Whether a string, number or word is, at a glance, spelled as [`write_canonical`] would.
pub fn is_canonical(token: Raw) -> bool {
    match token.bytes {
        [b'"', ..] => token.plain_text().is_some(),
        [b't' | b'f' | b'n', ..] => true,
        digits => digits.len() <= 20 && digits.iter().all(u8::is_ascii_digit),
    }
}

/// Takes an object's members from `rest`, and writes any other token on its own.
fn canonical_token(out: &mut Vec<u8>, token: Raw, rest: &mut Tokens) {
    if token.is_object() {
        return canonical_object(out, rest);
    }
    match (token.text(), Decimal::parse(token.bytes)) {
        (Some(text), _) => write_string(out, &text.nfc().collect::<String>()),
        (_, Some(number)) if number.is_exact() => number.write(out),
        _ => write_token(out, token),
    }
}

fn canonical_object(out: &mut Vec<u8>, rest: &mut Tokens) {
    let mut sorted = BTreeMap::new();
    let (mut name, mut text) = (Vec::new(), Vec::new());
    let mut open_arrays = 0;
    while let Some(token) = rest.next() {
        match token.bytes {
            b":" => name = std::mem::take(&mut text),
            b"," | b"}" if open_arrays == 0 => {
                if !text.is_empty() {
                    sorted.insert(std::mem::take(&mut name), std::mem::take(&mut text));
                }
                if token.bytes == b"}" {
                    break;
                }
            }
            bytes => {
                open_arrays += i32::from(bytes == b"[") - i32::from(bytes == b"]");
                canonical_token(&mut text, token, rest);
            }
        }
    }
    let pairs: Vec<_> = sorted
        .into_iter()
        .map(|(name, text)| [name, text].join(&b':'))
        .collect();
    out.extend([&b"{"[..], &pairs.join(&b','), b"}"].concat());
}
