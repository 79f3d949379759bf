//! Lines of text that begin with a time, and the groups of `--pattern` in them.

use std::sync::LazyLock;

use regex::bytes::{CaptureLocations, Regex};

use super::{Malformed, Name};
use crate::decode::options::Context;
use crate::time::TimeReader;

const TIME: usize = 0;
const MESSAGE: usize = 1;

/// What syslog puts before the time: a priority, and perhaps a version.
static PRIORITY: LazyLock<Regex> = LazyLock::new(|| regex(r"^<\d{1,3}>(\d{1,2} )?"));

/// The abbreviations of common zones. They are read as part of the time; otherwise the time would
/// wrongly be taken to be in the zone of `--tz`.
const ZONES: &str = "[CE]ES?T|[ECMP][SD]T|[BIJK]ST|MSK|(AE|NZ)[SD]T";

/// Matches the time at the start of a line, and leaves it to the [`TimeReader`] to check it. It
/// also matches endings that the reader refuses, such as `PM`, because the time would be misread
/// without them.
static LEADING_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let after = format!(r"Z|[+-]\d\d(:?\d\d)?| ([+-]\d\d:?\d\d|[AP]M|[ap]m|{ZONES})\b");
    let clock = format!(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?({after})?");
    let date = r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4}";
    let numeric = format!(r"({date})([-T_:,;|\s]+{clock}|[T_]\d\S*)?");
    let day_first = format!(r"(\w{{3}}, )?\d\d?[ /]\w{{3}}[ /]\d{{4}}[ :]{clock}");
    let month_first = format!(r"\w{{3}} \w{{3}} +\d\d? {clock} \d{{4}}|\w{{3}} +\d\d? {clock}");
    regex(&format!(r"^({numeric}|{day_first}|{month_first})"))
});

fn regex(ascii: &str) -> Regex {
    Regex::new(&format!("(?-u){ascii}")).expect("the pattern is valid")
}

#[derive(Clone, Debug)]
pub struct Text {
    pub columns: Vec<String>,
    pub doubt: Option<crate::time::Doubt>,
    /// The pattern, room for its matches, and the column of each named group.
    pattern: Option<(Regex, CaptureLocations)>,
    groups: Vec<(usize, usize)>,
    times: TimeReader,
    /// How many words a time has, if `--time-format` says what it looks like.
    words: Option<usize>,
}

impl Text {
    pub fn new(Context { plan, options, .. }: Context) -> Self {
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
        Self {
            columns,
            doubt: None,
            pattern: options
                .pattern
                .as_ref()
                .map(|it| (it.clone(), it.capture_locations())),
            groups,
            times: options.time_reader(plan),
            words: plan
                .options
                .time
                .time_format
                .as_ref()
                .map(|format| format.words()),
        }
    }

    pub fn split(
        &mut self,
        line: &[u8],
        mut visit: impl FnMut(Name, &[u8]),
    ) -> Result<(), Malformed> {
        let leading = self.leading_time(line);
        let (time, message) = leading.unwrap_or((b"", line));
        visit(Name::Column(TIME), time);
        visit(Name::Column(MESSAGE), message.trim_ascii());

        let mut has_time = leading.is_some();
        if let Some((pattern, found)) = &mut self.pattern
            && pattern.captures_read(found, line).is_some()
        {
            for &(group, column) in &self.groups {
                if let Some((start, end)) = found.get(group) {
                    visit(Name::Column(column), &line[start..end]);
                    has_time |= column == TIME;
                }
            }
        }
        has_time
            .then_some(())
            .ok_or("the line does not begin with a time")
    }

    /// The time, and what comes after it.
    fn leading_time<'a>(&mut self, line: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let line = &line[PRIORITY.find(line).map_or(0, |found| found.end())..];
        if let Some(inside) = line.strip_prefix(b"[") {
            let end = memchr::memchr(b']', inside)?;
            let is_time = self.words.is_some() || LEADING_TIME.is_match(inside);
            return is_time.then(|| (&inside[..end], &inside[end + 1..]));
        }
        let end = match self.words {
            Some(words) => {
                // A colon or comma after the time belongs to neither it nor the message.
                let time = &line[..end_of_words(line, words)];
                let len = time.len() - usize::from(matches!(time, [.., b':' | b',']));
                return Some((&time[..len], &line[time.len()..]))
                    .filter(|_| self.times.is_time(&time[..len]));
            }
            None => LEADING_TIME.find(line)?.end(),
        };
        Some(line.split_at(end + self.zone_letters(line, end)))
    }

    /// The length of the ` UTC` or ` CEST` that may follow a time without an offset.
    fn zone_letters(&mut self, line: &[u8], end: usize) -> usize {
        let len = end_of_words(&line[end..], 1);
        let may_be = matches!(line[end..end + len], [b' ', b'A'..=b'Z', .., b'T' | b'C'] if (4..=6).contains(&len));
        let has_offset = line[..end]
            .iter()
            .rev()
            .take(6)
            .any(|byte| b"Z+-".contains(byte));
        if may_be && !has_offset && self.times.is_time(&line[..end + len]) {
            len
        } else {
            0
        }
    }
}

fn end_of_words(text: &[u8], count: usize) -> usize {
    let is_space = |at: usize| text.get(at).is_none_or(u8::is_ascii_whitespace);
    let mut ends = (1..=text.len()).filter(|&at| is_space(at) && !is_space(at - 1));
    ends.nth(count - 1).unwrap_or(text.len())
}
