//! Rows for a spreadsheet, as RFC 4180 has them.

use super::{Renderer, Target};
use crate::json::Raw;
use crate::plan::{Column, Plan};
use crate::stream::row::Row;
use crate::text::printable;
use crate::time::Zone;
use crate::value::Datum;
use crate::value::number::Number;

#[derive(Clone)]
pub struct Csv {
    zone: Zone,
    header: Vec<String>,
    columns: Vec<Column>,
    is_terminal: bool,
}

impl Csv {
    pub fn new(plan: &Plan, target: Target) -> Self {
        let columns = plan.columns.iter();
        let (header, columns) = columns.map(|(name, column)| (inert(name), *column)).unzip();
        Self {
            zone: plan.zone,
            header,
            columns,
            is_terminal: target.is_terminal,
        }
    }

    fn write(&self, cells: impl Iterator<Item = String>, out: &mut Vec<u8>) {
        let quoted = |cell: String| {
            let cell = if self.is_terminal {
                printable(&cell)
            } else {
                cell
            };
            // Spreadsheets may split at semicolons and tabs too, and an empty line is no row.
            match cell.contains([',', '"', '\r', '\n', ';', '\t'])
                || (cell.is_empty() && self.columns.len() == 1)
            {
                true => format!("\"{}\"", cell.replace('"', "\"\"")),
                false => cell,
            }
        };
        out.extend((cells.map(quoted).collect::<Vec<_>>().join(",") + "\r\n").bytes());
    }
}

impl Renderer for Csv {
    fn copy(&self) -> Option<Box<dyn Renderer>> {
        Some(Box::new(self.clone()))
    }

    fn begin(&mut self, out: &mut Vec<u8>) {
        self.write(self.header.iter().cloned(), out);
    }

    fn row(&mut self, row: &Row, out: &mut Vec<u8>) {
        let columns = self.columns.iter();
        self.write(columns.map(|column| cell(row.get(*column, self.zone))), out);
    }
}

fn cell(datum: Datum) -> String {
    let json = datum.to_json();
    match Raw::new(json.as_bytes()).text() {
        Some(text) => inert(&text),
        None if json == "null" => String::new(),
        None => json,
    }
}

/// Puts a `'` before text that a spreadsheet would run as a formula.
fn inert(text: &str) -> String {
    let may_run =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_negative_number = text.starts_with('-') && Number::parse(text.as_bytes()).is_some();
    if may_run && !is_negative_number {
        format!("'{text}")
    } else {
        text.into()
    }
}
