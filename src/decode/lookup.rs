//! Reads the table of a `--lookup` whole. Its separator and header are found without times.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};

use super::dialect::{Dialect, Header};
use super::formats::csv::Csv;
use super::framing::LineFramer;
use super::header;
use super::options::{DecodeOptions, Format};
use super::sample::{FirstLines, More, begins_an_object, binary_kind};
use crate::io::frame::Place;
use crate::io::unpack::{self, Fallback};
use crate::plan::fields::check_path;
use crate::plan::lookup::Lookup;
use crate::text::excerpt;
use crate::value::amount::{Numerals, Written};

const MOST_ROWS: usize = 1_000_000;
const MOST_BYTES: u64 = 1 << 30;

pub fn read(path: &Path, options: &DecodeOptions, encoding: Fallback) -> Result<Lookup> {
    let (file, mut bytes) = (path.display().to_string(), Vec::new());
    File::open(path)
        .and_then(|it| {
            unpack::text(it, None)?
                .take(MOST_BYTES + 1)
                .read_to_end(&mut bytes)
        })
        .with_context(|| format!("cannot read --lookup {file}"))?;
    ensure!(
        bytes.len() as u64 <= MOST_BYTES,
        "{file}: a table of --lookup may have at most 1 GiB"
    );
    // The inputs may need `--encoding` while the table does not.
    if let Some(encoding) =
        encoding.filter(|_| str::from_utf8(&bytes).is_err() || bytes.contains(&0))
    {
        bytes = encoding.decode(&bytes).0.as_bytes().into();
    }
    if let Some(kind) = binary_kind(&bytes).or(begins_an_object(&bytes).then_some("JSON")) {
        bail!("{file}: it is {kind}, and --lookup reads a table; export it as CSV");
    }
    let sample = FirstLines::new(&bytes, More::Never);
    let (header, body) = header::without_times(&sample).with_context(|| {
        format!("{file}: --lookup needs a table with a header, like host,team: a field to look up, and further columns")
    })?;
    let mut table = Table::new(file, header)?;
    let place = Place::at_line(0, body.line);
    let framer = LineFramer::new(place, sample.newline, usize::MAX, Some(table.csv.clone()));
    for row in framer.frames_of(&bytes[body.offset as usize..]) {
        table
            .add(row.line, &row.bytes)
            .with_context(|| format!("{}:{}", table.lookup.file, row.line))?;
    }
    for numerals in &mut table.lookup.numerals {
        numerals.mark = numerals.mark.or(options.decimal_mark());
    }
    Ok(table.lookup)
}

struct Table {
    lookup: Lookup,
    dialect: Dialect,
    csv: Csv,
}

impl Table {
    fn new(file: String, header: Header) -> Result<Self> {
        check_encoding(&header.bytes).with_context(|| file.clone())?;
        let csv = Csv::with_header(&header, &None);
        let columns: Vec<String> = csv.columns.iter().map(|it| it.trim().into()).collect();
        ensure!(
            !columns[0].is_empty(),
            "{file}: its first column has no name; give it that of the field to look up"
        );
        columns.iter().try_for_each(|it| check_path(it))?;
        let numerals = Numerals {
            suggests_comma: header.separator == b';',
            ..Numerals::default()
        };
        Ok(Self {
            lookup: Lookup::new(file, columns, numerals),
            dialect: Dialect {
                header: Some(header),
                ..Dialect::new(Format::Csv)
            },
            csv,
        })
    }

    fn add(&mut self, line: u64, row: &[u8]) -> Result<()> {
        if self.dialect.passes_over(row) {
            return Ok(());
        }
        check_encoding(row)?;
        let lookup = &mut self.lookup;
        let mut cells = vec![Vec::new(); lookup.columns.len()];
        let row = row.strip_suffix(b"\r").unwrap_or(row);
        self.csv
            .split_row(row, |column, cell| cells[column] = cell.into())
            .map_err(|it| anyhow!(it))?;
        // No event could match such a row, which may be a sum or a remark.
        if cells[0].trim_ascii().is_empty() {
            return Ok(());
        }
        ensure!(
            lookup.len() < MOST_ROWS,
            "a table of --lookup may have at most 1,000,000 rows"
        );
        for (column, cell) in cells.iter().enumerate().skip(1) {
            if let Some(written) = Written::parse(cell) {
                lookup.numerals[column].note(&lookup.columns[column], &written);
            }
        }
        match lookup.push(line, &cells) {
            Some(first) => bail!(
                "`{}` is {} in line {first} too; keep one row for each",
                lookup.columns[0],
                excerpt(&cells[0])
            ),
            None => Ok(()),
        }
    }
}

fn check_encoding(row: &[u8]) -> Result<()> {
    ensure!(
        str::from_utf8(row).is_ok(),
        "it is not UTF-8; save it as UTF-8, or give --encoding if the inputs have the same"
    );
    Ok(())
}
