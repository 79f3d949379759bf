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
        unescape(inside)?.into()
    } else {
        inside.into()
    };
    Ok((inside, &text[end + 1..]))
}

/// A backslash that begins no known escape stays, as in a Windows path.
pub fn unescape(mut text: &[u8]) -> Result<Vec<u8>, Malformed> {
    let mut plain = Vec::new();
    while let [byte, ..] = *text {
        let len = match text {
            [
                b'\\',
                b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't',
                ..,
            ] => as_in_json(text, 2, &mut plain),
            [b'\\', b'u', ..] => {
                // A character beyond 16 bits takes two escapes.
                let len =
                    as_in_json(text, 6, &mut plain).or_else(|| as_in_json(text, 12, &mut plain));
                Some(len.ok_or("a \\u escape is malformed")?)
            }
            [b'\\', b'x', ..] => escaped_bytes(text, &mut plain),
            _ => None,
        };
        if len.is_none() {
            plain.push(byte);
        }
        text = &text[len.unwrap_or(1)..];
    }
    Ok(plain)
}

fn as_in_json(text: &[u8], len: usize, plain: &mut Vec<u8>) -> Option<usize> {
    let string = [b"\"", text.get(..len)?, b"\""].concat();
    plain.extend(serde_json::from_slice::<String>(&string).ok()?.bytes());
    Some(len)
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
