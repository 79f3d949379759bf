//! Tables against the `csv` crate: whatever it writes with quotes, the same cells are read back.
//! The input has a row on each line that ends in `;`, and a `|` between cells.

use csv::{QuoteStyle, Terminator, WriterBuilder};
use serde_json::{Map, Value};

use super::framers::frames;
use crate::decode::dialect::{Dialect, Header};
use crate::decode::formats::as_json;
use crate::decode::framing::Framing;
use crate::decode::options::{DecodeOptions, Format};
use crate::io::frame::Place;
use crate::job;
use crate::plan::options::Options;

const COLUMNS: [&str; 3] = ["a", "b", "c"];

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    // The letters keep a cell from being read as a number, and keep the spaces at its ends.
    let cells = |row: &str| {
        let mut cells = row.splitn(COLUMNS.len(), '|');
        COLUMNS.map(|_| format!("x{}x", cells.next().unwrap_or_default()))
    };
    let rows: Vec<_> = text.split(";\n").map(cells).collect();
    let (plan, options) = (
        job::plan(Options::default()).unwrap(),
        DecodeOptions::default(),
    );
    let context = job::context(&plan, &options, usize::MAX);
    // Between tabs, lines that each have a tab for every column are rows, whatever their quotes.
    let unusual = if text.contains('\t') { b';' } else { b'\t' };
    for (separator, quotes, newline) in [
        (b',', QuoteStyle::Necessary, Terminator::Any(b'\n')),
        (unusual, QuoteStyle::Always, Terminator::CRLF),
    ] {
        let mut writer = WriterBuilder::new()
            .delimiter(separator)
            .quote_style(quotes)
            .terminator(newline)
            .from_writer(Vec::new());
        rows.iter()
            .for_each(|row| writer.write_record(row).unwrap());
        let written = writer.into_inner().unwrap();

        let bytes = COLUMNS.map(str::as_bytes).join(&separator);
        let dialect = Dialect {
            header: Some(Header { separator, bytes }),
            ..Dialect::new(Format::Csv)
        };
        let framer = Framing::new(&dialect, Place::at_line(0, 1), context);
        let frames = frames(framer, &written, usize::MAX);
        assert_eq!(frames.len(), rows.len());
        for (frame, row) in frames.iter().zip(&rows) {
            let read: Map<String, Value> =
                serde_json::from_slice(&as_json(&frame.bytes, &dialect, context)).unwrap();
            assert!(read.values().eq(row), "{read:?} is not {row:?}");
        }
    }
}
