//! The first lines of an input, from which its format is told.

use super::dialect::without_bom;

pub const SAMPLE_LINES: usize = 100;
const MOST_SAMPLE_BYTES: usize = 4 << 20;

/// Whether more can follow the bytes that there are.
#[derive(Clone, Copy, PartialEq)]
pub enum More {
    /// More will come in this run, at once or whenever a pipe's writer sends it.
    Coming,
    /// A later run may find more, so a last line without its newline is unfinished.
    Later,
    Never,
    /// A signal has stopped a pipe, so a last line without its newline will never be finished.
    CutOff,
}

pub struct FirstLines<'a> {
    /// The lines that are finished.
    pub bytes: &'a [u8],
    /// The finished lines, and the start of the next one.
    begun: &'a [u8],
    pub newline: u8,
    pub is_blank: bool,
    /// No more input could add to it.
    pub is_whole: bool,
    /// This run will not add to it.
    pub is_ready: bool,
}

impl<'a> FirstLines<'a> {
    pub fn new(bytes: &'a [u8], more: More) -> Self {
        let bytes = &bytes[..bytes.len().min(MOST_SAMPLE_BYTES)];
        let newline = newline_of(bytes);
        let ends = memchr::memchr_iter(newline, bytes).take(SAMPLE_LINES);
        let (count, len) = ends.fold((0, 0), |(count, _), end| (count + 1, end + 1));
        let is_full = count == SAMPLE_LINES;
        let begun = if is_full { &bytes[..len] } else { bytes };
        let is_whole = is_full
            || matches!(more, More::Never | More::CutOff)
            || bytes.len() == MOST_SAMPLE_BYTES;
        Self {
            bytes: if is_whole { begun } else { &bytes[..len] },
            begun,
            newline,
            is_blank: bytes.trim_ascii().is_empty() && bytes.len() < MOST_SAMPLE_BYTES,
            is_whole,
            is_ready: is_whole || more == More::Later,
        }
    }

    /// The finished lines that are not blank.
    pub fn lines(&self) -> impl Iterator<Item = &'a [u8]> {
        let lines = self.bytes.split(|byte| *byte == self.newline);
        lines
            .map(without_bom)
            .filter(|line| !line.trim_ascii().is_empty())
    }

    /// The lines that are not blank, and the start of the next one.
    pub fn begun_lines(&self) -> impl Iterator<Item = &'a [u8]> {
        let lines = self.begun.split_inclusive(|byte| b"\r\n".contains(byte));
        lines
            .map(without_bom)
            .filter(|line| !line.trim_ascii().is_empty())
    }
}

/// Old Macs end lines with a carriage return alone, which only the byte after it can show.
fn newline_of(bytes: &[u8]) -> u8 {
    let before_last = &bytes[..bytes.len().saturating_sub(1)];
    if before_last.contains(&b'\r') && !bytes.contains(&b'\n') {
        b'\r'
    } else {
        b'\n'
    }
}

/// Whether a line begins a JSON object, which may come after the `[` of an array or after the zeros
/// that a crash leaves. It need not be finished, as a long array may never be.
pub fn begins_an_object(line: &[u8]) -> bool {
    let start = line.iter().position(|byte| !b" \t[,\0".contains(byte));
    let rest = line[start.unwrap_or(line.len())..].strip_prefix(b"{");
    rest.is_some_and(|rest| match rest.trim_ascii_start() {
        [] => rest.ends_with(b"\n") || rest.ends_with(b"\r"),
        [next, ..] => b"\"}".contains(next),
    })
}

/// What a file is that begins with these bytes, unless it is text.
pub fn binary_kind(start: &[u8]) -> Option<&'static str> {
    let start = &start[..start.len().min(4096)];
    let is_control = |byte: &&u8| matches!(byte, 1..=8 | 14..=26 | 28..=31);
    match start {
        [b'P', b'A', b'R', b'1', ..0x20, ..] => Some("a Parquet file"),
        [b'O', b'b', b'j', 1, ..] => Some("an Avro file"),
        _ if start.starts_with(b"SQLite format 3\0") => Some("an SQLite database"),
        _ => (start.iter().filter(is_control).count() > 3 + start.len() / 100)
            .then_some("binary data"),
    }
}
