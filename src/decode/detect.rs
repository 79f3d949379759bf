//! Tells the format of an input from its first lines.

use super::formats::Splitter;
use super::header::{self, Evidence, Table};
use super::layout::{Layout, without_bom};
use super::options::{Context, Format};
use super::time_field::Line;
use crate::io::frame::Place;
use crate::text::{counted, excerpt};

pub const SAMPLE_LINES: usize = 100;
const MOST_SAMPLE_BYTES: usize = 4 << 20;

/// Whether more can follow the bytes that there are.
#[derive(Clone, Copy, PartialEq)]
pub enum More {
    /// In a moment, or whenever a pipe's writer likes.
    Coming,
    /// Perhaps, for a later run. A line without its newline is unfinished.
    Later,
    Never,
}

pub struct Detected {
    pub layout: Layout,
    /// Where the events start, if titles and a header come first.
    pub body: Option<Place>,
    pub notice: Option<String>,
}

impl From<Layout> for Detected {
    fn from(layout: Layout) -> Self {
        Self {
            layout,
            body: None,
            notice: None,
        }
    }
}

/// `None` until enough has been read. `earlier` is what an earlier run took the input for.
pub fn detect(
    bytes: &[u8],
    more: More,
    earlier: Option<&Layout>,
    context: Context,
) -> Option<Detected> {
    let (sample, given) = (Sample::new(bytes, more, context), context.options.format());
    if given == Some(Format::Json)
        || (given.is_none()
            && sample
                .start
                .split(|byte| b"\r\n".contains(byte))
                .any(begins_an_object))
    {
        return Some(Layout::json(context.options.time.clone()).into());
    }
    let is_ready = sample.is_whole || more == More::Later;
    match (earlier, given) {
        _ if more != More::Coming && bytes.trim_ascii().is_empty() => None,
        (Some(earlier), _) if earlier.format == Format::Json => {
            Some(Layout::json(context.options.time.clone()).into())
        }
        (Some(earlier), _) if earlier.format == Format::Csv => {
            let table = sample
                .table()
                .filter(|table| table.evidence == Evidence::Time);
            let table = table.filter(|table| is_ready || sample.is_plainly_headed(table));
            table
                .map(|table| sample.as_table(table))
                .or(is_ready.then(|| earlier.clone().into()))
        }
        (Some(earlier), _) => (is_ready || given.is_some()).then(|| earlier.clone().into()),
        (None, Some(Format::Csv)) => match sample.table() {
            Some(table)
                if sample.is_whole
                    || (table.evidence == Evidence::Time
                        && (is_ready || sample.is_plainly_headed(&table))) =>
            {
                Some(sample.as_table(table))
            }
            _ => sample
                .is_whole
                .then(|| sample.layout(Format::Logfmt).into()),
        },
        (None, Some(format)) => {
            (sample.is_whole || !sample.lines.is_empty()).then(|| sample.layout(format).into())
        }
        (None, None) if is_ready => sample.first_that_fits().or_else(|| {
            (sample.is_whole || !sample.may_be_a_header()).then(|| sample.best_guess())
        }),
        (None, None) => None,
    }
}

/// Also within an array, and after the zeros that a crash leaves.
fn begins_an_object(line: &[u8]) -> bool {
    let line = without_bom(line);
    let start = line.iter().position(|byte| !b" \t[,\0".contains(byte));
    let rest = line[start.unwrap_or(line.len())..].strip_prefix(b"{");
    rest.is_some_and(|rest| matches!(rest.trim_ascii_start(), [] | [b'"' | b'}', ..]))
}

struct Sample<'a> {
    /// The first lines, and those of them that are finished.
    start: &'a [u8],
    lines: &'a [u8],
    newline: u8,
    /// No more input could add to it.
    is_whole: bool,
    context: Context<'a>,
}

impl<'a> Sample<'a> {
    fn new(bytes: &'a [u8], more: More, context: Context<'a>) -> Self {
        let bytes = &bytes[..bytes.len().min(MOST_SAMPLE_BYTES)];
        // The first line says how lines end. A carriage return needs the byte after it for that.
        let newline = match memchr::memchr2(b'\r', b'\n', bytes).map(|at| &bytes[at..]) {
            Some([b'\r', next, ..]) if *next != b'\n' && !bytes.contains(&b'\n') => b'\r',
            _ => b'\n',
        };
        let ends: Vec<_> = memchr::memchr_iter(newline, bytes)
            .take(SAMPLE_LINES)
            .collect();
        let lines = &bytes[..ends.last().map_or(0, |end| end + 1)];
        let (start, lines) = match ends.len() {
            SAMPLE_LINES => (lines, lines),
            _ if more == More::Never => (bytes, bytes),
            _ => (bytes, lines),
        };
        let is_whole =
            more == More::Never || ends.len() == SAMPLE_LINES || bytes.len() == MOST_SAMPLE_BYTES;
        Self {
            start,
            lines,
            newline,
            is_whole,
            context,
        }
    }

    fn layout(&self, format: Format) -> Layout {
        Layout {
            newline: self.newline,
            ..Layout::new(format)
        }
    }

    fn lines(&self) -> impl Iterator<Item = &'a [u8]> {
        self.lines
            .split(|byte| *byte == self.newline)
            .map(without_bom)
    }

    /// How many lines have this format, and how many of those a time.
    fn count(&self, format: Format) -> (usize, usize) {
        let Context { plan, options, .. } = self.context;
        let mut splitter = Splitter::new(&self.layout(format), self.context);
        let starts_with_a_pair = |line: &[u8]| {
            line.trim_ascii()
                .split(|&byte| byte == b' ')
                .next()
                .is_some_and(|word| word.contains(&b'='))
        };
        let lines = self
            .lines()
            .filter(|line| format != Format::Logfmt || starts_with_a_pair(line));
        let lines: Vec<_> = lines
            .filter_map(|line| splitter.as_mut()?.list(line).ok())
            .collect();
        let (times, given) = (
            &mut options.time_reader(plan),
            options.time.as_deref().filter(|_| format == Format::Logfmt),
        );
        let with_times = lines
            .iter()
            .filter(|cells| Line { cells, times }.time_field(given).is_some());
        (lines.len(), with_times.count())
    }

    fn first_that_fits(&self) -> Option<Detected> {
        let (_, text) = self.count(Format::Text);
        // A few such lines within a text log do not make it one of these.
        let fitting = [Format::Access, Format::Logfmt]
            .into_iter()
            .find(|format| self.count(*format).1 >= text.max(1));
        let table = || {
            self.table().filter(|table| {
                table.evidence == Evidence::Time && !self.is_text_below_a_banner(table, text)
            })
        };
        (fitting.map(|format| self.layout(format).into()))
            .or_else(|| table().map(|table| self.as_table(table)))
            .or_else(|| (text > 0).then(|| self.layout(Format::Text).into()))
    }

    /// No line has a time that can be read. The likeliest format then gives the most useful messages.
    fn best_guess(&self) -> Detected {
        let most = self
            .lines()
            .filter(|line| !line.trim_ascii().is_empty())
            .count()
            / 2;
        let formats = [Format::Access, Format::Logfmt, Format::Text];
        let json = Layout::json(self.context.options.time.clone());
        match (
            self.table().filter(|table| table.width() > 1),
            formats.into_iter().find(|it| self.count(*it).0 > most),
        ) {
            (Some(table), _) if table.evidence >= Evidence::Name => self.as_table(table),
            (_, Some(format)) => self.layout(format).into(),
            (Some(table), _) if table.full_rows() >= most.max(1) => Detected {
                notice: Some(format!(
                    "it looks like a table with the header `{}`, but no cell has a time in a known spelling; give --time and --time-format",
                    excerpt(table.header.bytes.trim_ascii())
                )),
                ..json.into()
            },
            _ => json.into(),
        }
    }

    fn may_be_a_header(&self) -> bool {
        self.table()
            .is_none_or(|table| table.width() > 1 && table.full_rows() == 0)
    }

    fn table(&self) -> Option<Table> {
        header::find(self.lines, self.newline, self.context)
    }

    /// A table whose first line is its header need not wait for a hundred more.
    fn is_plainly_headed(&self, table: &Table) -> bool {
        let first_row = &self.lines[table.body.offset as usize..];
        table.titles == 0
            && table.full_rows() > 0
            && (first_row.contains(&b':') || first_row[0].is_ascii_digit())
    }

    /// Lines that begin with `10:00:00,123 INFO`, or whose commas are those of sentences, are no rows.
    fn is_text_below_a_banner(&self, table: &Table, text_lines: usize) -> bool {
        let has_milliseconds = |line: &[u8]| {
            matches!(
                line.get(16..25),
                Some([
                    b':',
                    _,
                    _,
                    b',',
                    b'0'..=b'9',
                    b'0'..=b'9',
                    b'0'..=b'9',
                    b' ',
                    _
                ])
            )
        };
        let rows = self.lines().filter(|line| has_milliseconds(line)).count();
        text_lines > 0
            && table.header.separator == b','
            && (2 * rows > text_lines
                || (table.width() == 1 && self.count_bare_times() * 2 <= text_lines))
    }

    fn count_bare_times(&self) -> usize {
        let mut times = self.context.options.time_reader(self.context.plan);
        self.lines()
            .filter(|line| times.is_time(line.trim_ascii()))
            .count()
    }

    fn as_table(&self, table: Table) -> Detected {
        let notice = (table.titles > 0).then(|| {
            format!(
                "passed over {} above the header",
                counted(table.titles as u64, "line")
            )
        });
        let layout = Layout {
            header: Some(table.header),
            ..self.layout(Format::Csv)
        };
        Detected {
            layout,
            body: Some(table.body),
            notice,
        }
    }
}
