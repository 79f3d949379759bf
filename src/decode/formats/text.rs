//! Lines of text that begin with a time, with the groups of `--pattern` and the `key=value` pairs
//! in them.

use std::sync::LazyLock;

use regex::bytes::{CaptureLocations, Regex};

use super::{Malformed, Name, pairs};
use crate::decode::cells::column_named;
use crate::decode::dialect::Dialect;
use crate::decode::options::Context;
use crate::time::{Sequel, TimeReader};

pub const NO_TIME: Malformed = "the line does not begin with a time";

const TIME: usize = 0;
const MESSAGE: usize = 1;

/// What may stand before a time: syslog's priority and version, and a terminal's colours.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^(<\d{1,3}>(\d{1,2} )?)?(\x1b\[[\d;]*m)*").expect("the pattern is valid")
});

#[derive(Clone, Debug)]
pub struct Text {
    pub columns: Vec<String>,
    pub is_multiline: bool,
    /// It does not if its time is computed.
    pub needs_time: bool,
    /// Pairs are looked for only if a field is wanted that no column has.
    wants_pairs: bool,
    /// What may belong to the time of the last line, and has been left to its message.
    pub sequel: Option<Sequel>,
    /// The pattern, room for its matches, and the column of each named group.
    pattern: Option<(Regex, CaptureLocations)>,
    groups: Vec<(usize, usize)>,
    /// What the first line of an event matches, if the pattern spans lines.
    opening: Option<Regex>,
    times: TimeReader,
}

impl Text {
    pub fn new(dialect: &Dialect, context: Context) -> Self {
        let options = context.options;
        let (mut columns, mut groups) = (vec!["time".to_owned(), "message".into()], Vec::new());
        let names = options
            .pattern
            .iter()
            .flat_map(|pattern| pattern.capture_names().enumerate());
        for (group, name) in names.filter_map(|(group, name)| Some((group, name?))) {
            let known = columns.iter().position(|column| column == name);
            groups.push((group, known.unwrap_or(columns.len())));
            columns.extend(known.is_none().then(|| name.into()));
        }
        let needs_time = context.computed_time().is_none();
        let fields = &context.plan.fields;
        let own = fields
            .own()
            .filter(|(field, _)| !fields.is_only_a_word(*field));
        let mut wanted = own
            .map(|(_, name)| name)
            .chain(options.time.iter().filter(|_| needs_time));
        let is_column = |name: &String| column_named(columns.iter(), name).is_some();
        Self {
            wants_pairs: options.only_looks || !wanted.all(is_column),
            columns,
            is_multiline: options.multiline || options.keeps_all_lines && needs_time,
            needs_time,
            sequel: None,
            pattern: options
                .pattern
                .as_ref()
                .map(|it| (it.clone(), it.capture_locations())),
            groups,
            opening: options
                .pattern
                .as_ref()
                .filter(|_| options.multiline)
                .and_then(opening_of),
            times: dialect.time_reader(context),
        }
    }

    /// Whether an event begins with this line.
    pub fn has_time(&mut self, line: &[u8]) -> bool {
        if self.groups.iter().all(|(_, column)| *column != TIME) {
            return self.leading_time(line).is_some();
        }
        if let Some(found) = self.opening.as_ref().and_then(|it| it.captures(line)) {
            return found
                .name("time")
                .is_none_or(|time| self.times.is_time(time.as_bytes()));
        }
        let mut time = Vec::new();
        let split = self.split(line, |name, cell| {
            if let Name::Column(TIME) = name {
                time = cell.into();
            }
        });
        split.is_ok() && self.times.is_time(&time)
    }

    pub fn split(
        &mut self,
        mut line: &[u8],
        mut visit: impl FnMut(Name, &[u8]),
    ) -> Result<(), Malformed> {
        let mut first = line;
        if self.is_multiline
            && let Some(end) = memchr::memchr2(b'\n', b'\r', line)
        {
            (first, line) = (&line[..end], &line[..line.trim_ascii_end().len().max(end)]);
        }
        let leading = self.leading_time(first);
        let (time, rest) = leading.unwrap_or((b"", first));
        let message = &line[first.len() - rest.len()..];

        // `.` and `\S` would not match a byte that is not UTF-8.
        let text = self
            .pattern
            .as_ref()
            .map(|_| String::from_utf8_lossy(line))
            .unwrap_or_default();
        let found = self.pattern.as_mut().and_then(|(pattern, found)| {
            pattern
                .captures_read(found, text.as_bytes())
                .map(|_| &*found)
        });
        let group = |group| {
            found?
                .get(group)
                .map(|(start, end)| &text.as_bytes()[start..end])
        };
        let own_time = self
            .groups
            .iter()
            .find(|(_, column)| *column == TIME)
            .and_then(|it| group(it.0));
        self.sequel.take_if(|_| own_time.is_some());
        visit(Name::Column(TIME), own_time.unwrap_or(time));
        visit(Name::Column(MESSAGE), message.trim_ascii());
        for &(number, column) in self.groups.iter().filter(|(_, column)| *column != TIME) {
            group(number)
                .into_iter()
                .for_each(|cell| visit(Name::Column(column), cell));
        }
        if self.wants_pairs {
            pairs::split(message, |key, value| {
                if self.columns.iter().all(|it| it.as_bytes() != key) {
                    visit(Name::Key(key), value);
                }
            });
        }
        (leading.is_some() || own_time.is_some() || !self.needs_time)
            .then_some(())
            .ok_or(NO_TIME)
    }

    /// The time, and what comes after it.
    fn leading_time<'a>(&mut self, line: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        self.sequel = None;
        let line = after_prefix(line);
        let bracketed = line.strip_prefix(b"[").map(after_prefix);
        let start = bracketed.unwrap_or(line);
        let found = self.times.leading(start);
        if bracketed.is_some()
            && let Some(close) = memchr::memchr(b']', start)
                .filter(|close| found.is_none_or(|(len, ..)| len < *close))
            && self.times.is_time(&start[..close])
        {
            return Some((&start[..close], &start[close + 1..]));
        }
        let (len, end, sequel) = found?;
        self.sequel = sequel;
        let rest = after_colours(&start[end..]);
        let closed = rest.strip_prefix(b"]").filter(|_| bracketed.is_some());
        Some((&start[..len], closed.map_or(rest, after_colours)))
    }
}

/// The start of a pattern that can span lines: up to its first `\n`, or to the end of its time.
fn opening_of(pattern: &Regex) -> Option<Regex> {
    let text = pattern.as_str();
    let first_line = [text.find("\\n"), text.find('\n')]
        .into_iter()
        .flatten()
        .min();
    if first_line.is_none()
        && !["(?s", "\\s\\S", "\\S\\s"]
            .iter()
            .any(|it| text.contains(it))
    {
        return None;
    }
    let has_time = |it: &Regex| it.capture_names().any(|name| name == Some("time"));
    let groups = text
        .match_indices(')')
        .map(|(at, _)| at + 1)
        .filter(|end| first_line.is_none_or(|it| *end <= it));
    let up_to = |end: usize| Regex::new(&text[..end]).ok();
    first_line
        .and_then(up_to)
        .or_else(|| groups.filter_map(up_to).find(has_time))
}

fn after_prefix(line: &[u8]) -> &[u8] {
    match line {
        [b'<' | 0x1b, ..] => &line[PREFIX.find(line).map_or(0, |found| found.end())..],
        _ => line,
    }
}

fn after_colours(text: &[u8]) -> &[u8] {
    if text.starts_with(b"\x1b") {
        after_prefix(text)
    } else {
        text
    }
}
