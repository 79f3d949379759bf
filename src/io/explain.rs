//! Says why some input is not an event, in terms that lead to the remedy.

use super::frame::{Frame, spaces};
use crate::json::Fault;
use crate::text::excerpt;

/// So many bytes before a fault are quoted with it.
const CONTEXT_LEN: usize = 30;

/// The start of a file that cannot be JSON lines at all, with the command that converts it.
pub fn foreign_format(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [0x1f, 0x8b, ..] => "the input is compressed with gzip; unpack it with `zcat FILE`",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "the input is compressed with zstd; unpack it with `zstdcat FILE`"
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            "the input is compressed with xz; unpack it with `xzcat FILE`"
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            "the input is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8 FILE`"
        }
        [b'{' | b'[', 0, _, 0, ..] => {
            "the input is UTF-16; convert it with `iconv -f UTF-16LE -t UTF-8 FILE`"
        }
        [0, b'{' | b'[', 0, ..] => {
            "the input is UTF-16; convert it with `iconv -f UTF-16BE -t UTF-8 FILE`"
        }
        _ => return None,
    })
}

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
    if let Some(format) = foreign_format(json).filter(|_| frame.line == 1) {
        return format.into();
    }
    match fault {
        Fault::NotAnObject => format!("{fault}{}: {}", guess(json, frame.line), excerpt(json)),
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

fn guess(text: &[u8], line: u64) -> String {
    let count = |separator| text.iter().filter(|&&byte| byte == separator).count();
    let table = |separator: &str| {
        format!(" (if this is CSV, convert it with `mlr --icsv {separator}--ojsonl cat FILE`)")
    };
    match text {
        [b'`', b'`', b'`', ..] => " but a Markdown code fence".into(),
        [0, 0, ..] => {
            " but zeros, left by a crash or by truncating a log that is not appended to".into()
        }
        [b'#', ..] | [b'/', b'/' | b'*', ..] => " but a comment".into(),
        _ if str::from_utf8(text).is_err() => ", nor valid UTF-8".into(),
        _ if line > 1 || text.starts_with(b"[") || count(b'{') > 0 => String::new(),
        _ if count(b'\t') > 0 => table("--ifs tab "),
        _ if count(b';') > count(b',') => table("--ifs ';' "),
        _ if count(b',') > 0 => table(""),
        _ => String::new(),
    }
}
