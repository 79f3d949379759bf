//! Gives a cell, which is only text, the JSON value that it stands for.

use crate::json::{self, Decimal, Span};

/// What a comma in a number means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Commas {
    Nothing,
    /// It marks the fraction, as it does where semicolons separate cells.
    Fraction,
    /// The same, and dots group thousands.
    FractionWithGroups,
}

/// The ways to write a number that cannot both be right in one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    /// `0,25`
    Comma,
    /// `1.234`, which may be a thousand or one.
    Dot,
}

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

impl Commas {
    /// For a number whose value depends on what commas mean, returns its spelling and the number
    /// written with a decimal point. A cell with dots and no comma may be an IP address, so its
    /// dots are dropped only if `needs_number`.
    pub fn respell(self, cell: &[u8], needs_number: bool) -> Option<(Spelling, Vec<u8>)> {
        let (first, mut rest) = split_digits(
            cell.strip_prefix(b"-")
                .or(cell.strip_prefix(b"+"))
                .or(cell.strip_prefix("−".as_bytes()))
                .unwrap_or(cell),
        );
        let mut is_grouped = false;
        while let ([b'1'..=b'9'] | [b'1'..=b'9', _] | [b'1'..=b'9', _, _], [b'.', after @ ..]) =
            (first, rest)
            && let ([_, _, _], after) = split_digits(after)
        {
            (rest, is_grouped) = (after, true);
        }
        let spelling = match rest {
            [b',', fraction @ ..]
                if !first.is_empty()
                    && matches!(split_digits(fraction), ([_, ..], [] | [b'e' | b'E', ..])) =>
            {
                Spelling::Comma
            }
            [] if is_grouped => Spelling::Dot,
            _ => return None,
        };
        let converts = match self {
            Commas::Nothing => false,
            Commas::Fraction => !is_grouped,
            Commas::FractionWithGroups => spelling == Spelling::Comma || needs_number,
        };
        let pointed = cell
            .iter()
            .filter(|&&byte| byte != b'.')
            .map(|&byte| if byte == b',' { b'.' } else { byte });
        Some((
            spelling,
            if converts {
                pointed.collect()
            } else {
                cell.into()
            },
        ))
    }
}
