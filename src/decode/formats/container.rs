//! The logs that container runtimes keep. Kubernetes has `TIME STREAM TAG TEXT`, and Docker
//! `{"log":TEXT,"stream":STREAM,"time":TIME}`. Both cut a long line into parts. Kubernetes tags all
//! but the last `P`, and Docker gives only the last a newline.

use std::borrow::Cow;

use super::{Link, Malformed, Name};
use crate::decode::json::Objects;
use crate::json::{self, Raw};

pub const COLUMNS: [&str; 4] = ["time", "stream", "log", "attrs"];

const NOT_CONTAINER: Malformed = "it is not a line of a Docker or Kubernetes log";

#[derive(Clone, Debug)]
pub struct Container {
    objects: Objects,
    newline: u8,
    /// The text of the parts so far.
    joined: Vec<u8>,
}

/// One line of the file.
struct Part<'a> {
    time: &'a [u8],
    stream: &'a [u8],
    text: Text<'a>,
    /// The labels that Docker has been told to add, as JSON.
    attrs: &'a [u8],
    is_last: bool,
}

enum Text<'a> {
    Plain(&'a [u8]),
    Json(Raw<'a>),
}

impl Container {
    pub fn new(newline: u8) -> Self {
        Self {
            newline,
            objects: Objects::new(COLUMNS.into_iter()),
            joined: Vec::new(),
        }
    }

    /// Whether it is a line of such a log and has nothing else, as one that a collector has passed
    /// on may have.
    pub fn is_line(&mut self, line: &[u8]) -> bool {
        let is_usual = |(name, _): (Cow<str>, _)| COLUMNS.contains(&&*name);
        let is_part = Part::of(line, &mut self.objects)
            .is_some_and(|it| matches!(it.stream, b"stdout" | b"stderr"));
        is_part
            && (!line.starts_with(b"{") || json::members(Raw::new(line.trim_ascii())).all(is_usual))
    }

    /// `None` if it is not a line of such a log.
    pub fn link(&mut self, line: &[u8]) -> Option<Link> {
        let part = Part::of(line, &mut self.objects)?;
        let stream = Some(u8::from(part.stream == b"stderr"));
        Some(Link {
            follows: stream,
            awaits: stream.filter(|_| !part.is_last),
        })
    }

    /// `lines` are the parts of one event.
    pub fn split(
        &mut self,
        lines: &[u8],
        mut visit: impl FnMut(Name, &[u8]),
    ) -> Result<(), Malformed> {
        self.joined.clear();
        let mut start = 0;
        for end in memchr::memchr_iter(self.newline, lines).chain([lines.len()]) {
            let part = Part::of(&lines[start..end], &mut self.objects).ok_or(NOT_CONTAINER)?;
            if start == 0 {
                visit(Name::Column(0), part.time);
                visit(Name::Column(1), part.stream);
                if !part.attrs.is_empty() {
                    visit(Name::Column(3), part.attrs);
                }
            }
            self.joined.extend_from_slice(&match part.text {
                Text::Plain(text) => Cow::from(text.strip_suffix(b"\r").unwrap_or(text)),
                Text::Json(string) => string.unquoted(),
            });
            start = end + 1;
        }
        let log = self.joined.strip_suffix(b"\n").unwrap_or(&self.joined);
        visit(Name::Column(2), log.strip_suffix(b"\r").unwrap_or(log));
        Ok(())
    }
}

impl<'a> Part<'a> {
    fn of(line: &'a [u8], objects: &'a mut Objects) -> Option<Self> {
        let part = match line {
            [b'{', ..] => Self::of_docker(line, objects),
            _ => Self::of_kubernetes(line),
        };
        part.filter(|it| matches!(it.stream, b"stdout" | b"stderr"))
    }

    fn of_kubernetes(line: &'a [u8]) -> Option<Self> {
        let mut words = line.splitn(4, |byte| *byte == b' ');
        let (time, stream, tags) = (words.next()?, words.next()?, words.next()?);
        // Further tags may follow a colon.
        let ([tag @ (b'P' | b'F')] | [tag @ (b'P' | b'F'), b':', ..]) = tags else {
            return None;
        };
        let text = Text::Plain(words.next().unwrap_or_default());
        Some(Self {
            time,
            stream,
            text,
            attrs: b"",
            is_last: *tag == b'F',
        })
    }

    fn of_docker(line: &'a [u8], objects: &'a mut Objects) -> Option<Self> {
        let found = objects.inside(line)?;
        let log = found.get(2).filter(|it| it.is_string())?;
        // After an even number of backslashes, an `n` is only a letter.
        let is_escaped =
            |before: &[u8]| before.iter().rev().take_while(|it| **it == b'\\').count() % 2 == 1;
        Some(Self {
            time: found.get(0)?.plain_text()?,
            stream: found.get(1)?.plain_text()?,
            text: Text::Json(log),
            attrs: found.get(3).map_or(b"", |it| it.bytes),
            is_last: log.bytes.strip_suffix(b"n\"").is_some_and(is_escaped),
        })
    }
}
