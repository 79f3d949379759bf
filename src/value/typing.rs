//! Gives a cell, which is only text, the JSON value that it stands for.

use crate::json::{self, Decimal, Span};

/// Appends the JSON of a cell that is not empty. `None` if it is not UTF-8.
#[inline(always)]
pub fn write_json(cell: &[u8], out: &mut Vec<u8>) -> Option<Span> {
    let start = out.len();
    match cell {
        _ if is_number(cell) || cell == b"null" => out.extend_from_slice(cell),
        b"true" | b"True" | b"TRUE" => out.extend_from_slice(b"true"),
        b"false" | b"False" | b"FALSE" => out.extend_from_slice(b"false"),
        _ if is_plain_text(cell) => return Some(write_plain(cell, out)),
        _ => return str::from_utf8(cell).ok().map(|_| write_text(cell, out)),
    }
    Some(Span::new(start..out.len(), true))
}

/// Appends a string, with `�` for what is not UTF-8.
pub fn write_text(text: &[u8], out: &mut Vec<u8>) -> Span {
    if is_plain_text(text) {
        return write_plain(text, out);
    }
    let start = out.len();
    json::write_string(out, &String::from_utf8_lossy(text));
    Span::new(start..out.len(), false)
}

#[inline(always)]
fn write_plain(text: &[u8], out: &mut Vec<u8>) -> Span {
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
    Span::new(out.len() - text.len() - 2..out.len(), true)
}

/// Whether it is ASCII that needs no escapes.
#[inline(always)]
pub fn is_plain_text(cell: &[u8]) -> bool {
    let is_plain = |chunk: &[u8; 16]| json::not_plain_text(chunk) == 0;
    if let Some(last) = cell.last_chunk() {
        return is_plain(last) && cell.as_chunks().0.iter().all(is_plain);
    }
    let Some(last) = cell.len().checked_sub(4) else {
        return cell.iter().all(|byte| is_plain(&[*byte; 16]));
    };
    // Four pieces, which may overlap, cover a short text without a loop over its bytes.
    let mut chunk = [0; 16];
    for at in [0, 4, 8, 12] {
        chunk[at..][..4].copy_from_slice(&cell[at.min(last)..][..4]);
    }
    is_plain(&chunk)
}

/// Whether it is a number that would be written back the same, so that `007` and `1.10` stay text.
fn is_number(cell: &[u8]) -> bool {
    let (whole, rest) = split_digits(cell.strip_prefix(b"-").unwrap_or(cell));
    let has_the_form = match (whole, rest) {
        ([] | [b'0', _, ..], _) => false,
        (_, []) => cell != b"-0",
        (_, [b'.', fraction @ .., b'1'..=b'9']) => fraction.iter().all(u8::is_ascii_digit),
        _ => false,
    };
    // A number with very many zeros is written with an exponent.
    has_the_form && (cell.len() <= 20 || is_written_back(cell))
}

fn is_written_back(cell: &[u8]) -> bool {
    let mut written = Vec::new();
    Decimal::parse(cell)
        .into_iter()
        .for_each(|number| number.write(&mut written));
    written == cell
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Whether it is like `1.234`, which is no JSON number where a dot may group thousands.
pub fn may_be_grouped(cell: &[u8]) -> bool {
    let (whole, rest) = split_digits(cell.strip_prefix(b"-").unwrap_or(cell));
    matches!((whole, rest), ([b'1'..=b'9', ..], [b'.', _, _, _]) if whole.len() <= 3)
}

/// Whether it is a number of JSON with a fraction and no exponent.
pub fn is_plain_decimal(text: &[u8]) -> bool {
    match split_digits(text.strip_prefix(b"-").unwrap_or(text)) {
        ([_] | [b'1'..=b'9', ..], [b'.', fraction @ ..]) => {
            matches!(split_digits(fraction), ([_, ..], []))
        }
        _ => false,
    }
}
