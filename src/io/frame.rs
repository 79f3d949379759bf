//! The pieces that input is cut into, and the places between them.

use serde::{Deserialize, Serialize};

/// White space around an object is kept with it up to this many bytes a side.
pub(super) const MAX_PADDING: usize = 1024;

/// A point between frames, from which reading can go on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub offset: u64,
    pub line: u64,
    /// The white space at the start of the line, and whether there is nothing else so far.
    pub(super) indent: usize,
    pub(super) blank: bool,
    pub(super) array: Array,
}

/// Where reading stands with respect to a top-level array of events.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Array {
    Possible,
    Open,
    Never,
}

impl Place {
    pub fn is_in_array(self) -> bool {
        self.array == Array::Open
    }

    pub fn is_at_start_of_line(self) -> bool {
        self.blank && self.indent == 0
    }

    /// The start of a line, in a format that has no arrays.
    pub fn at_line(offset: u64, line: u64) -> Self {
        Self {
            offset,
            line,
            ..Self::start(Array::Never)
        }
    }

    pub fn start(array: Array) -> Self {
        Self {
            offset: 0,
            line: 1,
            indent: 0,
            blank: true,
            array,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Whole,
    /// Some bytes of something over the limit; more follow.
    Part,
    /// The last bytes of something over the limit.
    TooLong,
    /// The start of a line whose rest will never be read.
    CutOff,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub kind: Kind,
    /// As they were read, less the final newline.
    pub bytes: Vec<u8>,
    pub line: u64,
    pub after: Place,
}

impl Frame {
    /// The bytes without the white space around them.
    pub fn json(&self) -> &[u8] {
        let end = self
            .bytes
            .iter()
            .rposition(|&byte| !is_space(byte))
            .map_or(0, |last| last + 1);
        &self.bytes[spaces(&self.bytes).min(end)..end]
    }
}

/// How far a line that holds one event reaches.
pub struct LineExtent {
    /// The length of the text that the framer would give for this line.
    pub text_len: usize,
    /// With its newline.
    pub len: usize,
}

/// White space other than a newline.
pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

/// How much white space `bytes` starts with, on its first line.
pub fn spaces(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| is_space(byte)).count()
}

impl LineExtent {
    /// Finds the line around a valid `object` in `bytes`, if the line holds nothing else. An idle
    /// framer would yield just that line, so the caller can skip the framer.
    #[inline(always)]
    pub fn around(
        bytes: &[u8],
        object: std::ops::Range<usize>,
        max_len: usize,
    ) -> Option<LineExtent> {
        if bytes.get(object.end) == Some(&b'\n') && object.start == 0 {
            return (object.end <= max_len).then_some(LineExtent {
                text_len: object.end,
                len: object.end + 1,
            });
        }
        let mut end = object.end + spaces(&bytes[object.end..]);
        let mut text_len = end;
        if bytes.get(end) == Some(&b',') {
            (text_len, end) = (object.end, end + 1 + spaces(&bytes[end + 1..]));
        }
        let fits = object.len() <= max_len && end - object.len() <= MAX_PADDING;
        (fits && bytes.get(end) == Some(&b'\n')).then_some(LineExtent {
            text_len,
            len: end + 1,
        })
    }
}
