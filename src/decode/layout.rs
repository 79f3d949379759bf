//! What has to be known of an input before its lines can be decoded. A state remembers it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::formats::csv::w3c_names;
use super::options::Format;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub format: Format,
    /// What ends a line: a line feed, or the carriage return of old Macs.
    pub newline: u8,
    pub header: Option<Header>,
    /// `None` until an event has shown where the times are.
    pub time: Option<TimeField>,
}

/// The line that names the columns of a table, as it was read. With `--header`, it is empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub separator: u8,
    pub bytes: Vec<u8>,
}

impl Header {
    pub fn empty(separator: u8) -> Self {
        Self {
            separator,
            bytes: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeField {
    pub name: String,
    /// The field with the time of day, if `name` has only the date.
    pub clock: Option<String>,
}

impl fmt::Display for TimeField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.clock
            .iter()
            .try_for_each(|clock| write!(f, ",{clock}"))
    }
}

impl Layout {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            newline: b'\n',
            header: None,
            time: None,
        }
    }

    pub fn json(time_field: Option<String>) -> Self {
        let time = time_field.map(|name| TimeField { name, clock: None });
        Self {
            time,
            ..Self::new(Format::Json)
        }
    }

    /// Whether `--time` with this value would lead to the same field, as far as that is known.
    pub fn has_time_field(&self, given: &str) -> bool {
        let loose = |name: &str| name.replace('`', "").trim().to_lowercase();
        self.time.as_ref().is_none_or(|time| match self.format {
            Format::Json => time.name == given,
            _ => [&time.name, &time.to_string()]
                .iter()
                .any(|name| loose(name) == loose(given)),
        })
    }

    /// The layout from this line on, if it is a W3C log's line with new names.
    pub fn below(&self, line: &[u8]) -> Option<Self> {
        let line = without_bom(line);
        let is_known = || self.header.as_ref().is_some_and(|it| it.bytes == line);
        (self.format == Format::W3c && w3c_names(line).is_some() && !is_known()).then(|| Self {
            header: Some(Header {
                separator: b' ',
                bytes: line.into(),
            }),
            time: None,
            ..*self
        })
    }

    /// Whether a line is blank, an empty row, a remark, or the header again.
    pub fn passes_over(&self, line: &[u8]) -> bool {
        let line = without_bom(line).trim_ascii();
        match &self.header {
            _ if self.format == Format::Json => false,
            _ if self.format == Format::W3c => matches!(line, [] | [b'#', ..]),
            Some(header) => {
                let is_empty = line
                    .iter()
                    .all(|byte| [header.separator, b' ', b'"'].contains(byte));
                is_empty || line == header.bytes.trim_ascii()
            }
            None => line.is_empty(),
        }
    }
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
