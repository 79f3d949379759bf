//! The formats other than JSON. Each only cuts a line into named cells.

mod access;
mod cell;
pub mod csv;
mod logfmt;
mod quoted;
mod search;
mod text;

use super::layout::{Layout, without_bom};
use super::options::{Context, Format};
pub use cell::{Malformed, Name};

#[derive(Clone, Debug)]
pub enum Splitter {
    Csv(Box<csv::Csv>),
    Logfmt,
    Access,
    Text(Box<text::Text>),
}

impl Splitter {
    /// `None` for JSON, and for a table without a header.
    pub fn new(layout: &Layout, context: Context) -> Option<Self> {
        Some(match layout.format {
            Format::Json => return None,
            Format::Csv => Self::Csv(csv::Csv::with_header(layout.header.as_ref()?).into()),
            Format::Logfmt => Self::Logfmt,
            Format::Access => Self::Access,
            Format::Text => Self::Text(text::Text::new(context).into()),
        })
    }

    /// What each [`Name::Column`] is called.
    pub fn columns(&self) -> Vec<String> {
        match self {
            Self::Csv(csv) => csv.columns.clone(),
            Self::Logfmt => Vec::new(),
            Self::Access => access::COLUMNS.map(String::from).into(),
            Self::Text(text) => text.columns.clone(),
        }
    }

    /// Hands each cell of a line to `visit`, without its quotes and escapes.
    pub fn split(
        &mut self,
        line: &[u8],
        mut visit: impl FnMut(Name, &[u8]),
    ) -> Result<(), Malformed> {
        let line = without_bom(line.strip_suffix(b"\r").unwrap_or(line));
        match self {
            Self::Csv(csv) => csv.split_row(line, |column, cell| visit(Name::Column(column), cell)),
            Self::Logfmt => logfmt::split(line, visit),
            Self::Access => access::split(line, visit),
            Self::Text(text) => text.split(line, visit),
        }
    }

    /// The names and cells of a line, in order. This is the slow way.
    pub fn list(&mut self, line: &[u8]) -> Result<Vec<(String, Vec<u8>)>, Malformed> {
        let (columns, mut cells) = (self.columns(), Vec::new());
        self.split(line, |name, cell| {
            let name = match name {
                Name::Column(column) => columns[column].clone(),
                Name::Key(key) => String::from_utf8_lossy(key).into(),
            };
            cells.push((name, cell.to_vec()));
        })?;
        Ok(cells)
    }
}

#[cfg(test)]
mod tests;
