//! Text in double quotes with backslash escapes, as logs write it.

use std::borrow::Cow;

use super::{Malformed, UNCLOSED_QUOTE, find};

/// Splits what follows an opening quote at the closing one, and resolves the escapes.
#[inline(always)]
pub fn until_quote(text: &[u8]) -> Result<(Cow<'_, [u8]>, &[u8]), Malformed> {
    let (mut end, mut has_escapes) = (0, false);
    loop {
        end = find(text, end, b'"', b'\\').ok_or(UNCLOSED_QUOTE)?;
        if text[end] == b'"' {
            break;
        }
        (end, has_escapes) = (end + 2, true);
    }
    let inside = &text[..end];
    let inside = if has_escapes {
        unescape(inside).into()
    } else {
        inside.into()
    };
    Ok((inside, &text[end + 1..]))
}

/// A backslash that begins no known escape stays, as in a Windows path.
pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    while let [byte, ..] = *text {
        let len = match text {
            [b'\\', b'u', ..] => escaped_units(text, &mut plain),
            [b'\\', b'x', ..] => escaped_bytes(text, &mut plain),
            [b'\\', letter, ..] => memchr::memchr(*letter, b"\"\\/bfnrt").map(|at| {
                plain.push(b"\"\\/\x08\x0c\n\r\t"[at]);
                2
            }),
            _ => None,
        };
        if len.is_none() {
            plain.push(byte);
        }
        text = &text[len.unwrap_or(1)..];
    }
    plain
}

/// The character that one or two `\uHHHH` spell in UTF-16, if they do.
fn escaped_units(text: &[u8], plain: &mut Vec<u8>) -> Option<usize> {
    let unit = |escape: &[u8]| {
        u16::from_str_radix(str::from_utf8(escape.strip_prefix(b"\\u")?).ok()?, 16).ok()
    };
    let found = char::decode_utf16(text.chunks_exact(6).map_while(unit))
        .next()?
        .ok()?;
    plain.extend(found.encode_utf8(&mut [0; 4]).bytes());
    Some(6 * found.len_utf16())
}

/// The character that one to four `\xHH` spell in UTF-8, if they do.
fn escaped_bytes(text: &[u8], plain: &mut Vec<u8>) -> Option<usize> {
    let byte = |escape: &[u8]| {
        u8::from_str_radix(str::from_utf8(escape.strip_prefix(b"\\x")?).ok()?, 16).ok()
    };
    let bytes: Vec<u8> = text.chunks_exact(4).take(4).map_while(byte).collect();
    let len = bytes
        .utf8_chunks()
        .next()?
        .valid()
        .chars()
        .next()?
        .len_utf8();
    plain.extend(&bytes[..len]);
    Some(4 * len)
}
