use std::fmt;

/// How deeply objects and arrays may nest, counting the outermost.
pub const MAX_DEPTH: usize = 256;

/// Why some bytes are not a JSON object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    CutShort,
    NotAnObject,
    NoName,
    NoColon,
    NoValue,
    NoComma,
    TrailingComma,
    BadNumber,
    BadEscape,
    ControlCharacter,
    NotUtf8,
    TooDeep,
    TextAfter,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Fault::CutShort => "the JSON is cut short",
            Fault::NotAnObject => "not a JSON object",
            Fault::NoName => "invalid JSON: expected a name in double quotes",
            Fault::NoColon => "invalid JSON: expected a colon",
            Fault::NoValue => "invalid JSON: expected a value",
            Fault::NoComma => "invalid JSON: expected a comma or a closing bracket",
            Fault::TrailingComma => "invalid JSON: a trailing comma",
            Fault::BadNumber => "invalid JSON: a malformed number",
            Fault::BadEscape => "invalid JSON: an unknown escape in a string",
            Fault::ControlCharacter => "invalid JSON: a raw control character in a string",
            Fault::NotUtf8 => "invalid UTF-8",
            Fault::TextAfter => "invalid JSON: more text after the object",
            Fault::TooDeep => {
                return write!(
                    f,
                    "JSON nesting is deeper than the limit of {MAX_DEPTH} levels"
                );
            }
        })
    }
}
