//! Says why some input is not an event, in terms that lead to the remedy.

use super::frame::{Frame, spaces};
use crate::json::Fault;
use crate::text::excerpt;

/// So many bytes before a fault are quoted with it.
const CONTEXT_LEN: usize = 30;

pub fn too_long(max_line: usize) -> String {
    format!("it is longer than the limit of {max_line} bytes; --max-line raises it")
}

/// Explains why the scanner failed, and how far the damage goes if that is not plain to see.
pub fn not_json(frame: &Frame, failure: (Fault, usize)) -> String {
    let cause = describe(frame, failure);
    let json = frame.json();
    match memchr::memchr_iter(b'\n', json).count() as u64 {
        0 if frame.after.is_in_array() && memchr::memchr_iter(b'{', json).count() > 1 => {
            format!(
                "{cause} (all {} bytes up to the next event that can be told apart)",
                json.len()
            )
        }
        0 => cause,
        more => format!(
            "{cause} (all of lines {} to {})",
            frame.line,
            frame.line + more
        ),
    }
}

/// The fault is at byte `at` of the frame's JSON.
fn describe(frame: &Frame, (fault, at): (Fault, usize)) -> String {
    let json = frame.json();
    match fault {
        Fault::NotAnObject => format!("{fault}{}: {}", guess(json), excerpt(json)),
        Fault::CutShort | Fault::TooDeep => format!("{fault}: {}", excerpt(json)),
        _ => {
            let before = &frame.bytes[..spaces(&frame.bytes) + at];
            let column = before
                .iter()
                .rev()
                .take_while(|&&byte| byte != b'\n')
                .count()
                + 1;
            let place = match memchr::memchr_iter(b'\n', before).count() as u64 {
                0 => format!("column {column}"),
                lines => format!("line {}, column {column}", frame.line + lines),
            };
            let line = &frame.bytes[before.len() + 1 - column..];
            let from = (column - 1).saturating_sub(CONTEXT_LEN);
            let from = (0..=from).rfind(|&at| line[at] & 0xc0 != 0x80).unwrap_or(0);
            let dots = if from > 0 { "…" } else { "" };
            format!(
                "{fault} at {place}: {dots}{}",
                excerpt(line[from..].trim_ascii())
            )
        }
    }
}

fn guess(text: &[u8]) -> &'static str {
    match text {
        [b'`', b'`', b'`', ..] => " but a Markdown code fence",
        [0, 0, ..] => " but zeros, left by a crash or by truncating a log that is not appended to",
        [b'#', ..] | [b'/', b'/' | b'*', ..] => " but a comment",
        _ => "",
    }
}
