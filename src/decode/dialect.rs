//! How an input is written. It is settled from the first lines, a state remembers it, and nothing
//! later is guessed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::formats::csv::Csv;
use super::formats::w3c;
use super::options::{Context, Format};
use crate::expression::Conventions;
use crate::time::{TimeReader, TimeStyle, Zone};
use crate::value::amount::Numerals;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dialect {
    pub format: Format,
    /// What ends a line: a line feed, or the carriage return of old Macs.
    pub newline: u8,
    pub header: Option<Header>,
    /// `None` until an event has shown where the times are.
    pub time: Option<TimeField>,
    #[serde(default)]
    pub style: TimeStyle,
    #[serde(default)]
    pub numerals: Numerals,
    /// Whether it is a table with its newest row first.
    #[serde(default)]
    pub is_reversed: bool,
    /// The time of a W3C log's last `#Date` line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<i64>,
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
    /// The fields that continue the time: `AM` or `PM`, and a zone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rest: Vec<String>,
    /// The events have no time, and the job needs none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_absent: bool,
}

impl TimeField {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            clock: None,
            rest: Vec::new(),
            is_absent: false,
        }
    }

    pub fn absent() -> Self {
        Self {
            is_absent: true,
            ..Self::named("no field")
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &String> {
        [&self.name]
            .into_iter()
            .chain(&self.clock)
            .chain(&self.rest)
    }
}

impl fmt::Display for TimeField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.clock
            .iter()
            .try_for_each(|clock| write!(f, ",{clock}"))
    }
}

impl Dialect {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            newline: b'\n',
            header: None,
            time: None,
            style: TimeStyle::default(),
            numerals: Numerals::default(),
            is_reversed: false,
            date: None,
        }
    }

    pub fn json(time_field: Option<String>) -> Self {
        let time = time_field.map(TimeField::named);
        Self {
            time,
            ..Self::new(Format::Json)
        }
    }

    /// That of times without an offset. The W3C's format says that they are in UTC.
    fn zone(&self, Context { plan, .. }: Context) -> Zone {
        match self.format {
            Format::W3c => plan.options.time.input_tz.unwrap_or_default(),
            _ => plan.input_zone,
        }
    }

    pub fn time_reader(&self, context: Context) -> TimeReader {
        TimeReader::new(
            context.plan.options.time.time_format.as_ref(),
            self.zone(context),
        )
        .with_optional_year(context.options.year.is_some())
        .with_style(self.style)
    }

    /// How expressions read the text of its events.
    pub fn conventions(&self, context: Context) -> Conventions {
        let style = TimeStyle {
            offset: None,
            ..self.style
        };
        Conventions {
            times: TimeReader::new(None, self.zone(context)).with_style(style),
            own_time: self
                .time
                .as_ref()
                .map(|it| (it.name.clone(), self.time_reader(context))),
            numerals: Numerals {
                mark: context.options.decimal_mark().or(self.numerals.mark),
                suggests_comma: self.header.as_ref().is_some_and(|it| it.separator == b';'),
                currencies: self.numerals.currencies.clone(),
            },
            ..context.plan.conventions()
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

    /// The dialect from this line on, if it is a W3C log's line with new names or a new date.
    pub fn below(&self, line: &[u8]) -> Option<Self> {
        let line = without_bom(line);
        if let Some(date) = w3c::date(line).filter(|_| self.format == Format::W3c) {
            return Some(Self {
                date: Some(date.0),
                ..self.clone()
            });
        }
        let is_known = || self.header.as_ref().is_some_and(|it| it.bytes == line);
        (self.format == Format::W3c && w3c::fields(line).is_some() && !is_known()).then(|| Self {
            header: Some(Header {
                separator: b' ',
                bytes: line.into(),
            }),
            time: None,
            ..self.clone()
        })
    }

    /// Whether a line of a table names its time column, and other columns than its header does.
    pub fn is_another_header(&self, line: &[u8]) -> bool {
        let (Format::Csv, Some(header), Some(time)) = (self.format, &self.header, &self.time)
        else {
            return false;
        };
        let names = |line| {
            let cells = Csv::new(header.separator).cells(without_bom(line).trim_ascii());
            let names = cells
                .iter()
                .map(|it| String::from_utf8_lossy(it).trim().to_lowercase());
            names.filter(|it| !it.is_empty()).collect::<Vec<_>>()
        };
        let (theirs, ours) = (names(line), names(&header.bytes));
        !ours.is_empty()
            && theirs.contains(&time.name.trim().to_lowercase())
            && theirs.len() > 1
            && theirs != ours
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
