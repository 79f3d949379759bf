//! The formats other than JSON. Each only cuts a line into named cells.

pub mod access;
pub mod container;
pub mod csv;
mod logfmt;
mod pairs;
mod quoted;
pub mod text;
pub mod w3c;

use wide::u8x16;

use super::dialect::{Dialect, without_bom};
use super::options::{Context, Format};
use crate::json;
use crate::value::typing;

#[derive(Clone, Copy, Debug)]
pub enum Name<'a> {
    /// One of the fields that every line of the input has a place for.
    Column(usize),
    /// A field that the line itself names, as in `key=value`.
    Key(&'a [u8]),
}

/// Which rule of its format a line breaks.
pub type Malformed = &'static str;

/// A table has no more columns than this, and the time is looked for among so many fields of a
/// line.
const MOST_CELLS: usize = 100_000;

const UNCLOSED_QUOTE: Malformed = "a quote is never closed";

/// How a line is joined to its neighbours: it goes on with an unfinished event if it `follows` what
/// the last line of that `awaits`. The numbers tell a container's streams apart.
#[derive(Clone, Copy, Default)]
pub struct Link {
    pub follows: Option<u8>,
    pub awaits: Option<u8>,
}

impl Link {
    /// Whether it is the first line of an event, and so ends the one before it.
    pub fn begins_anew(self) -> bool {
        self.follows.is_none() && self.awaits.is_some()
    }
}

#[derive(Clone, Debug)]
pub enum Splitter {
    Csv(Box<csv::Csv>),
    W3c(Box<w3c::W3c>),
    Container(Box<container::Container>),
    Logfmt,
    Access,
    Text(Box<text::Text>),
}

impl Splitter {
    /// `None` for JSON, and for a table without a header.
    pub fn new(dialect: &Dialect, context: Context) -> Option<Self> {
        Some(match dialect.format {
            Format::Json => return None,
            Format::Csv => Self::Csv(
                csv::Csv::with_header(dialect.header.as_ref()?, &context.options.header).into(),
            ),
            Format::W3c => Self::W3c(w3c::W3c::new(dialect).into()),
            Format::Container => Self::Container(container::Container::new(dialect.newline).into()),
            Format::Logfmt => Self::Logfmt,
            Format::Access => Self::Access,
            Format::Text => Self::Text(text::Text::new(dialect, context).into()),
        })
    }

    /// What each [`Name::Column`] is called.
    pub fn columns(&self) -> Vec<String> {
        match self {
            Self::Csv(csv) => csv.columns.clone(),
            Self::W3c(w3c) => w3c.table.columns.clone(),
            Self::Container(_) => container::COLUMNS.map(String::from).into(),
            Self::Logfmt => Vec::new(),
            Self::Access => access::COLUMNS.map(String::from).into(),
            Self::Text(text) => text.columns.clone(),
        }
    }

    /// Hands each cell of a line to `visit`, without its quotes and escapes.
    #[inline(always)]
    pub fn split(
        &mut self,
        line: &[u8],
        mut visit: impl FnMut(Name, &[u8]),
    ) -> Result<(), Malformed> {
        let line = without_bom(line.strip_suffix(b"\r").unwrap_or(line));
        match self {
            Self::Csv(csv) => csv.split_row(line, |column, cell| visit(Name::Column(column), cell)),
            Self::W3c(w3c) => w3c.split(line, |column, cell| visit(Name::Column(column), cell)),
            Self::Container(container) => container.split(line, visit),
            Self::Logfmt => logfmt::split(line, visit),
            Self::Access => access::split(line, visit),
            Self::Text(text) => text.split(line, visit),
        }
    }

    /// Whether a line is an event of this format by its looks.
    pub fn recognises(&mut self, line: &[u8]) -> bool {
        self.split(line, |_, _| ()).is_ok() && !matches!(self, Self::Text(text) if !text.needs_time)
    }

    /// Whether the last line had a quote that the lines after it may close.
    pub fn has_open_quote(&self) -> bool {
        matches!(self, Self::Csv(csv) if csv.has_open_quote)
    }

    /// Whether several lines may be one event, as [`Self::link`] says.
    pub fn joins_lines(&self) -> bool {
        matches!(self, Self::Container(_)) || matches!(self, Self::Text(text) if text.is_multiline)
    }

    pub fn link(&mut self, line: &[u8]) -> Link {
        let line = without_bom(line.strip_suffix(b"\r").unwrap_or(line));
        match self {
            Self::Container(container) => container.link(line).unwrap_or_default(),
            Self::Text(text) => Link {
                follows: (!text.has_time(line)).then_some(0),
                awaits: Some(0),
            },
            _ => Link::default(),
        }
    }

    /// The names and cells of a line, in order. This is the slow way.
    pub fn list(&mut self, line: &[u8]) -> Result<Vec<(String, Vec<u8>)>, Malformed> {
        let (columns, mut cells) = (self.columns(), Vec::new());
        self.split(line, |name, cell| {
            let name = match name {
                _ if cells.len() == MOST_CELLS => return,
                Name::Column(column) => columns[column].clone(),
                Name::Key(key) => String::from_utf8_lossy(key).into(),
            };
            cells.push((name, cell.to_vec()));
        })?;
        Ok(cells)
    }
}

/// A line as a JSON object, so that messages can name its fields.
pub fn as_json(text: &[u8], dialect: &Dialect, context: Context) -> Vec<u8> {
    match Splitter::new(dialect, context) {
        Some(mut splitter) => cells_as_json(text, &mut splitter),
        None => text.trim_ascii().into(),
    }
}

pub fn cells_as_json(text: &[u8], splitter: &mut Splitter) -> Vec<u8> {
    let mut object = Vec::new();
    for (name, cell) in splitter.list(text).unwrap_or_default() {
        object.push(if object.is_empty() { b'{' } else { b',' });
        json::write_string(&mut object, &name);
        object.push(b':');
        typing::write_json(String::from_utf8_lossy(&cell).as_bytes(), &mut object);
    }
    object.extend(if object.is_empty() { &b"{}"[..] } else { b"}" });
    object
}

/// The first `a` or `b` in `line`, from `at` on. Cells are so short that calling `memchr` takes
/// longer than searching, and a loop over their bytes ends with a wrongly predicted branch.
#[inline(always)]
pub fn find(line: &[u8], mut at: usize, a: u8, b: u8) -> Option<usize> {
    let matches = |chunk: &[u8; 16]| {
        let chunk = u8x16::new(*chunk);
        (chunk.simd_eq(u8x16::splat(a)) | chunk.simd_eq(u8x16::splat(b))).to_bitmask()
    };
    let first = |at: usize, bits: u32| (bits != 0).then(|| at + bits.trailing_zeros() as usize);
    while let Some(chunk) = line.get(at..)?.first_chunk() {
        if let Some(found) = first(at, matches(chunk)) {
            return Some(found);
        }
        at += 16;
    }
    match line.last_chunk() {
        Some(chunk) => first(at, matches(chunk) >> (at + 16 - line.len())),
        None => (at..line.len()).find(|at| line[*at] == a || line[*at] == b),
    }
}

#[cfg(test)]
mod tests;
