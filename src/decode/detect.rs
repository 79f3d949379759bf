//! Tells the format of an input from its first lines.

use super::formats::Splitter;
use super::formats::container::Container;
use super::formats::csv::w3c_names;
use super::header::{self, Evidence, TableGuess};
use super::layout::{Header, Layout};
use super::options::{Context, Format};
use super::sample::{FirstLines, More};
use super::time_field::NamedCells;
use crate::io::frame::Place;
use crate::text::counted;

pub struct Detected {
    pub layout: Layout,
    /// Where in the bytes the events start, if titles and a header come first.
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
    let (sample, given) = (FirstLines::new(bytes, more), context.options.format());
    let advice = better_format(&sample).filter(|_| given.is_none_or(|it| it == Format::Csv));
    let detected = Detector { sample, context }.detect(more, earlier)?;
    Some(Detected {
        notice: advice.map(String::from).or(detected.notice),
        ..detected
    })
}

/// These formats are never detected, since their files have long been read as others.
fn better_format(sample: &FirstLines) -> Option<&'static str> {
    if sample
        .lines()
        .take_while(|line| line.starts_with(b"#"))
        .any(|line| w3c_names(line).is_some())
    {
        return Some("it has a #Fields line; --input w3c takes the names of its columns from that");
    }
    Container::new(sample.newline).link(sample.lines().next()?)?;
    Some(
        "it is a container's log; --input container gives its `stream` and `log`, and joins the parts of long lines",
    )
}

struct Detector<'a> {
    sample: FirstLines<'a>,
    context: Context<'a>,
}

/// How many lines of the sample are in some format, and how many of those have a time.
struct Score {
    lines: usize,
    timed: usize,
}

impl Detector<'_> {
    fn detect(&self, more: More, earlier: Option<&Layout>) -> Option<Detected> {
        let (options, given) = (self.context.options, self.context.options.format());
        if given.map_or_else(
            || self.sample.has_an_object(),
            |format| format == Format::Json,
        ) {
            return Some(Layout::json(options.time.clone()).into());
        }
        if more != More::Coming && self.sample.is_blank {
            return None;
        }
        // If the earlier run read neither an event nor a header, its format was only a guess.
        match earlier.filter(|layout| layout.time.is_some() || layout.header.is_some()) {
            Some(table) if table.format == Format::Csv && options.header.is_none() => {
                self.after_table(table)
            }
            Some(earlier) if given.is_some() => Some(earlier.clone().into()),
            Some(earlier) => self.after_lines(earlier),
            None => self.anew(),
        }
    }

    fn anew(&self) -> Option<Detected> {
        match self.context.options.format() {
            Some(format) => self.as_given(format),
            None => self.by_content(),
        }
    }

    /// The first lines of a log may have been those of a program that was starting up. Another
    /// format takes their place if it finds times in the new lines.
    fn after_lines(&self, earlier: &Layout) -> Option<Detected> {
        let has_times = |format| match format {
            Format::Json => false,
            Format::Csv => self
                .table()
                .is_some_and(|it| it.has_times() && it.has_names),
            _ => self.score(format).timed > 0,
        };
        let is_other =
            |it: &Detected| it.layout.format != earlier.format && has_times(it.layout.format);
        let other = self.by_content().filter(is_other);
        other.or_else(|| self.sample.is_ready.then(|| earlier.clone().into()))
    }

    /// A pipe, or the next file of a log, may have a header of its own or go on below the last one.
    fn after_table(&self, earlier: &Layout) -> Option<Detected> {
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
            None => self.anew().map(|found| match found.layout.format {
                Format::Json => as_before(),
                _ => found,
            }),
        }
    }

    fn cells_of(&self, table: &Layout, line: &[u8]) -> Vec<(String, Vec<u8>)> {
        let cells = Splitter::new(table, self.context).and_then(|mut it| it.list(line).ok());
        cells.unwrap_or_default()
    }

    fn is_row_of(&self, table: &Layout, line: &[u8]) -> bool {
        let cells = &self.cells_of(table, line);
        let times = &mut self.context.options.time_reader(self.context.plan);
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
            return (is_whole || !self.sample.bytes.is_empty()).then(|| self.layout(format).into());
        }
        let separators = self.context.options.separators();
        let mut headless = separators.iter().map(|it| self.below(Header::empty(*it)));
        if self.context.options.header.is_some() {
            // The first row with a time shows the separator.
            let fit = |line| {
                let width = |it: &Layout| self.cells_of(it, line).len();
                headless
                    .clone()
                    .filter(|it| self.is_row_of(it, line))
                    .max_by_key(width)
            };
            if let Some(layout) = self.sample.lines().find_map(fit) {
                return Some(layout.into());
            }
        } else if let Some(table) = self.table() {
            return (is_whole || table.evidence == Evidence::Time).then(|| self.headed(table));
        }
        let may_have_spaces = self.context.options.header.is_some() && separators.len() > 1;
        let advice = "no row has a time; for columns between spaces, give --separator ' '";
        let layout = headless.next_back().filter(|_| is_whole)?;
        Some(Detected {
            notice: may_have_spaces.then(|| advice.into()),
            ..layout.into()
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
            return Some(self.layout(*format).into());
        }
        let table = self.table();
        // Rows whose times cannot be read may still begin with a date, as lines of text do.
        let is_named = |it: &TableGuess| {
            it.evidence == Evidence::Name && it.has_names && 2 * it.full_rows > text.timed
        };
        let table =
            table.filter(|it| text.timed == 0 || 2 * it.timed_lines > text.timed || is_named(it));
        if text.timed > 0 && table.is_none() {
            return Some(self.layout(Format::Text).into());
        }

        // Where no line has a time that can be read, the likeliest format gives the best messages.
        let half = self.sample.lines().count() / 2;
        let likeliest = scores.iter().find(|(_, score)| score.lines > half);
        match (table, likeliest) {
            (Some(table), _) if table.evidence == Evidence::Time => Some(self.headed(table)),
            (Some(table), _) if !self.sample.is_whole && table.may_lack_its_rows() => None,
            (Some(table), _) if table.evidence >= Evidence::Name => Some(self.headed(table)),
            (_, Some((format, _))) => Some(self.layout(*format).into()),
            (Some(table), _) if table.evidence == Evidence::Shape => Some(self.headed(table)),
            (None, _) if !self.sample.is_whole && self.sample.bytes.is_empty() => None,
            _ => Some(self.unknown()),
        }
    }

    /// The result for an input of no known format. It may still be JSON below a long banner.
    fn unknown(&self) -> Detected {
        let is_prose = !self.sample.bytes.iter().any(|byte| b"{\0".contains(byte));
        let notice = "its first lines are in no known format; for text, --time-format spells a \
                      leading time, and a group named `time` in --pattern finds any other; \
                      for columns between spaces, give --separator ' ', and --header if they have no names";
        Detected {
            notice: (is_prose && self.sample.lines().count() > 1).then(|| notice.into()),
            ..Layout::json(None).into()
        }
    }

    fn score(&self, format: Format) -> Score {
        let Context { plan, options, .. } = self.context;
        let is_logfmt = format == Format::Logfmt;
        let mut splitter = Splitter::new(&self.layout(format), self.context);
        // Any words are valid logfmt, as keys without values.
        let lines: Vec<_> = (self.sample.lines())
            .filter(|line| !is_logfmt || starts_with_a_pair(line))
            .filter_map(|line| splitter.as_mut()?.list(line).ok())
            .collect();
        let times = &mut options.time_reader(plan);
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

    fn layout(&self, format: Format) -> Layout {
        Layout {
            newline: self.sample.newline,
            ..Layout::new(format)
        }
    }

    fn below(&self, header: Header) -> Layout {
        Layout {
            header: Some(header),
            ..self.layout(Format::Csv)
        }
    }

    fn headed(&self, table: TableGuess) -> Detected {
        let notice = match table.titles {
            _ if table.is_headless => Some(
                "a row with a time is taken for the header; give --header, or put a line of column names above it"
                    .into(),
            ),
            0 => None,
            titles => Some(format!(
                "passed over {} above the header",
                counted(titles as u64, "line")
            )),
        };
        Detected {
            layout: self.below(table.header),
            body: Some(table.body),
            notice,
        }
    }
}

fn starts_with_a_pair(line: &[u8]) -> bool {
    let mut first_word = line.trim_ascii().iter().take_while(|byte| **byte != b' ');
    first_word.any(|byte| *byte == b'=')
}
