//! Tells the format of an input from its first lines.

use super::decoder::Decoder;
use super::dialect::{Dialect, Header};
use super::formats::Splitter;
use super::formats::container::Container;
use super::formats::w3c;
use super::header::{self, Evidence, TableGuess};
use super::json::Objects;
use super::options::{Context, Format};
use super::sample::{FirstLines, More, begins_an_object};
use super::time_field::{self, NamedCells};
use crate::expression::InputPart;
use crate::io::frame::Place;
use crate::text::counted;

pub struct Detected {
    pub dialect: Dialect,
    /// Where in the bytes the events start, if titles and a header come first.
    pub body: Option<Place>,
    pub notice: Option<String>,
    /// Why no event can be read until an option is given.
    pub refusal: Option<String>,
}

impl From<Dialect> for Detected {
    fn from(dialect: Dialect) -> Self {
        Self {
            dialect,
            body: None,
            notice: None,
            refusal: None,
        }
    }
}

/// `None` until enough has been read. `earlier` is what an earlier run took the input for. A live
/// pipe `is_hurried`, and gets its format from as few lines as will do.
pub fn detect(
    sample: FirstLines,
    more: More,
    is_hurried: bool,
    earlier: Option<&Dialect>,
    context: Context,
) -> Option<Detected> {
    (is_hurried || sample.is_ready).then(|| {
        Detector {
            sample,
            is_hurried,
            context,
        }
        .detect(more, earlier)
    })?
}

/// Whether a line is a JSON object with a time.
pub fn begins_an_event(line: &[u8], context: Context) -> bool {
    let json = line.trim_ascii();
    json.starts_with(b"{")
        && match &context.options.time {
            _ if context.computed_time().is_some() => true,
            Some(given) => Objects::new([given.as_str()].into_iter())
                .inside(json)
                .is_some_and(|it| it.has(0)),
            None => !time_field::in_json([json], &mut Dialect::json(None).time_reader(context))[0]
                .is_empty(),
        }
}

struct Detector<'a> {
    sample: FirstLines<'a>,
    is_hurried: bool,
    context: Context<'a>,
}

/// How many lines of the sample are in some format, and how many of those have a time.
struct Score {
    lines: usize,
    timed: usize,
}

impl Detector<'_> {
    fn detect(&self, more: More, earlier: Option<&Dialect>) -> Option<Detected> {
        let (options, given) = (self.context.options, self.context.options.format());
        let known = |format| earlier.filter(|it| it.format == format && it.time.is_some());
        match given.or_else(|| self.by_its_marks()) {
            Some(Format::Json) => {
                return Some(
                    known(Format::Json)
                        .cloned()
                        .unwrap_or(Dialect::json(options.time.clone()))
                        .into(),
                );
            }
            Some(format) if given.is_none() => {
                return Some(
                    known(format)
                        .cloned()
                        .unwrap_or(self.dialect(format))
                        .into(),
                );
            }
            _ => {}
        }
        if more != More::Coming && self.sample.is_blank {
            return None;
        }
        // If the earlier run read neither an event nor a header, its format was only a guess.
        match earlier.filter(|dialect| dialect.time.is_some() || dialect.header.is_some()) {
            Some(table) if table.format == Format::Csv && options.header.is_none() => {
                self.after_table(table)
            }
            Some(earlier) if given.is_some() => Some(earlier.clone().into()),
            Some(earlier) => self.after_lines(earlier),
            None => self.anew(),
        }
    }

    /// The formats that a single line can show.
    fn by_its_marks(&self) -> Option<Format> {
        let mut remarks = self
            .sample
            .lines()
            .take_while(|line| line.starts_with(b"#"));
        if remarks.any(|line| w3c::fields(line).is_some()) {
            return Some(Format::W3c);
        }
        let mut container = Container::new(self.sample.newline);
        let lines: Vec<_> = self
            .sample
            .lines()
            .take(if self.is_hurried { 1 } else { usize::MAX })
            .collect();
        if 2 * lines
            .iter()
            .filter(|line| container.is_line(line.strip_suffix(b"\r").unwrap_or(line)))
            .count()
            > lines.len()
        {
            return Some(Format::Container);
        }
        // The first line of a pipe must be whole before it shows whether it is Docker's.
        let is_dockers = lines.is_empty()
            && self
                .sample
                .begun_lines()
                .any(|it| it.starts_with(b"{\"log\":") || b"{\"log\":".starts_with(it));
        (self.is_json() && (self.sample.is_ready || !is_dockers)).then_some(Format::Json)
    }

    /// Whether it has an object, and no more events of another format than of JSON.
    fn is_json(&self) -> bool {
        if self.sample.begun_lines().all(begins_an_object) {
            return self.sample.begun_lines().next().is_some();
        }
        let mut splitters =
            [Format::Access, Format::Text].map(|it| Splitter::new(&self.dialect(it), self.context));
        let (mut has_object, mut lead) = (false, 0);
        for line in self.sample.begun_lines() {
            if begins_an_object(line) {
                has_object = true;
                lead += i32::from(begins_an_event(line, self.context));
            } else if splitters
                .iter_mut()
                .flatten()
                .any(|it| it.recognises(line.trim_ascii_end()))
                || self.is_logfmt_event(line)
            {
                lead -= 1;
            }
            if self.is_hurried && has_object && lead >= 0 {
                return true;
            }
        }
        // A table may have JSON in a cell of several lines.
        let is_table = || {
            self.sample.begun_lines().next().is_some_and(|it| {
                !it.trim_ascii_start().starts_with(b"{") && !it.trim_ascii_start().starts_with(b"[")
            }) && self.table().is_some_and(|it| {
                it.has_names && it.evidence == Evidence::Time && it.timed_lines as i32 > lead
            })
        };
        has_object && lead >= 0 && !is_table()
    }

    fn is_logfmt_event(&self, line: &[u8]) -> bool {
        starts_with_a_pair(line)
            && self.is_row_of(&self.dialect(Format::Logfmt), line.trim_ascii_end())
    }

    fn anew(&self) -> Option<Detected> {
        match self.context.options.format() {
            Some(format) => self.as_given(format),
            None => self.by_content(),
        }
    }

    /// The first lines of a log may have been those of a program that was starting up. Another
    /// format takes their place if it finds times in the new lines.
    fn after_lines(&self, earlier: &Dialect) -> Option<Detected> {
        let has_times = |format| match format {
            Format::Json => false,
            Format::Csv => self
                .table()
                .is_some_and(|it| it.has_times() && it.has_names),
            _ => self.score(format).timed > 0,
        };
        let is_other =
            |it: &Detected| it.dialect.format != earlier.format && has_times(it.dialect.format);
        let other = self.by_content().filter(is_other);
        other.or_else(|| self.sample.is_ready.then(|| earlier.clone().into()))
    }

    /// A pipe, or the next file of a log, may have a header of its own or go on below the last one.
    fn after_table(&self, earlier: &Dialect) -> Option<Detected> {
        let (is_ready, as_before) = (self.sample.is_ready, || earlier.clone().into());
        let rows: Vec<_> = self
            .sample
            .lines()
            .map(|line| self.is_row_of(earlier, line))
            .collect();
        if rows.first() == Some(&true) {
            return Some(as_before());
        }
        let goes_on = rows.contains(&true);
        match self
            .table()
            .filter(|it| it.has_times() && (it.has_names || !goes_on))
        {
            Some(table) => {
                (is_ready || table.evidence == Evidence::Time).then(|| self.headed(table))
            }
            None if goes_on => is_ready.then(as_before),
            None => self.anew().map(|found| match found.dialect.format {
                Format::Json => as_before(),
                _ => found,
            }),
        }
    }

    fn cells_of(&self, table: &Dialect, line: &[u8]) -> Vec<(String, Vec<u8>)> {
        let cells = Splitter::new(table, self.context).and_then(|mut it| it.list(line).ok());
        cells.unwrap_or_default()
    }

    fn is_row_of(&self, table: &Dialect, line: &[u8]) -> bool {
        if self.context.computed_time().is_some() {
            return Decoder::computes_a_time(table, line, self.context);
        }
        let cells = &self.cells_of(table, line);
        let times = &mut table.time_reader(self.context);
        let field = table.time.as_ref().map(ToString::to_string);
        let field = field.or(self.context.options.time.clone());
        NamedCells { cells, times }
            .time_field(field.as_deref())
            .is_some()
    }

    /// The format is known, but the sample must still show how lines end and which row is the
    /// header.
    fn as_given(&self, format: Format) -> Option<Detected> {
        let is_whole = self.sample.is_whole;
        if format != Format::Csv {
            return (is_whole || !self.sample.bytes.is_empty())
                .then(|| self.dialect(format).into());
        }
        let separators = self.context.options.separators();
        let mut headless = separators.iter().map(|it| self.below(Header::empty(*it)));
        if self.context.options.header.is_some() {
            // The first row with a time shows the separator.
            let fit = |line| {
                let width = |it: &Dialect| self.cells_of(it, line).len();
                headless
                    .clone()
                    .filter(|it| self.is_row_of(it, line))
                    .max_by_key(width)
            };
            if let Some(dialect) = self.sample.lines().find_map(fit) {
                return Some(dialect.into());
            }
        } else if let Some(table) = self.table() {
            return (is_whole || table.evidence == Evidence::Time).then(|| self.headed(table));
        }
        let may_have_spaces = self.context.options.header.is_some() && separators.len() > 1;
        let advice = "no row has a time; for columns between spaces, give --separator ' '";
        let dialect = headless.next_back().filter(|_| is_whole)?;
        Some(Detected {
            notice: may_have_spaces.then(|| advice.into()),
            ..dialect.into()
        })
    }

    fn by_content(&self) -> Option<Detected> {
        if !self.sample.is_ready {
            return None;
        }
        let scores = [Format::Access, Format::Logfmt, Format::Text].map(|it| (it, self.score(it)));
        let [logs @ .., (_, text)] = &scores;
        // A few lines of another kind within a text log do not change what it is.
        if let Some((format, _)) = logs
            .iter()
            .find(|(_, score)| score.timed >= text.timed.max(1))
        {
            return Some(self.dialect(*format).into());
        }
        let table = self.table();
        // Rows whose times cannot be read may still begin with a date, as lines of text do.
        let is_named = |it: &TableGuess| {
            it.evidence == Evidence::Name && it.has_names && 2 * it.full_rows > text.timed
        };
        let table =
            table.filter(|it| text.timed == 0 || 2 * it.timed_lines > text.timed || is_named(it));
        if text.timed > 0 && table.is_none() {
            return Some(self.dialect(Format::Text).into());
        }

        // Where no line has a time that can be read, the likeliest format gives the best messages.
        let half = self.sample.lines().count() / 2;
        let likeliest = scores.iter().find(|(_, score)| score.lines > half);
        match (table, likeliest) {
            (Some(table), _) if table.evidence == Evidence::Time => Some(self.headed(table)),
            (Some(table), _) if !self.sample.is_whole && table.may_lack_its_rows() => None,
            (Some(table), _) if table.evidence >= Evidence::Name => Some(self.headed(table)),
            // With a computed time, any line would do as text.
            (Some(table), Some((Format::Text, _)))
                if table.evidence == Evidence::Shape && !self.wants_lines() =>
            {
                Some(self.headed(table))
            }
            (_, Some((format, _))) => Some(self.dialect(*format).into()),
            (Some(table), _) if table.evidence == Evidence::Shape => Some(self.headed(table)),
            (None, _) if !self.sample.is_whole && self.sample.bytes.is_empty() => None,
            _ => Some(self.unknown()),
        }
    }

    /// Whether the job takes its events for whole lines, unless their times show what they are.
    fn wants_lines(&self) -> bool {
        let fields = &self.context.plan.fields;
        self.context.computed_time().is_none()
            || fields.uses(InputPart::Line)
            || fields.iter().any(|it| it == "message")
    }

    /// The result for an input of no known format. It may still be JSON below a long banner.
    fn unknown(&self) -> Detected {
        let is_prose = !self.sample.bytes.iter().any(|byte| b"{\0".contains(byte));
        let notice = "its first lines are in no known format; for text, give --time-format or a --pattern \
                      with a group `time`; for columns between spaces, --separator ' ' and perhaps --header";
        Detected {
            notice: (is_prose && self.sample.lines().count() > 1).then(|| notice.into()),
            ..Dialect::json(None).into()
        }
    }

    fn score(&self, format: Format) -> Score {
        let options = self.context.options;
        let is_logfmt = format == Format::Logfmt;
        let mut splitter = Splitter::new(&self.dialect(format), self.context);
        // Any words are valid logfmt, as keys without values.
        let lines: Vec<_> = (self.sample.lines())
            .filter(|line| !is_logfmt || starts_with_a_pair(line))
            .filter_map(|line| splitter.as_mut()?.list(line).ok())
            .collect();
        let times = &mut self.dialect(format).time_reader(self.context);
        let given = options.time.as_deref().filter(|_| is_logfmt);
        let timed = lines
            .iter()
            .filter(|cells| NamedCells { cells, times }.time_field(given).is_some());
        Score {
            timed: timed.count(),
            lines: lines.len(),
        }
    }

    fn table(&self) -> Option<TableGuess> {
        header::find(&self.sample, self.context)
    }

    fn dialect(&self, format: Format) -> Dialect {
        Dialect {
            newline: self.sample.newline,
            ..Dialect::new(format)
        }
    }

    fn below(&self, header: Header) -> Dialect {
        Dialect {
            header: Some(header),
            ..self.dialect(Format::Csv)
        }
    }

    fn headed(&self, table: TableGuess) -> Detected {
        let titles = counted(table.titles as u64, "line");
        let notice = (table.titles > 0).then(|| format!("passed over {titles} above the header"));
        let refusal =
            "its first row is an event, and no header; name its columns with --header A,B,C";
        Detected {
            dialect: self.below(table.header),
            body: Some(table.body),
            notice,
            refusal: table.is_headless.then(|| refusal.into()),
        }
    }
}

pub fn starts_with_a_pair(line: &[u8]) -> bool {
    let mut first_word = line.trim_ascii().iter().take_while(|byte| **byte != b' ');
    first_word.any(|byte| *byte == b'=')
}
