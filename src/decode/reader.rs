//! Reads the frames of one input in order, and learns from the first where its times are.

use std::sync::Arc;

use super::Rejection;
use super::decoder::Decoder;
use super::events::Events;
use super::formats::Splitter;
use super::layout::{Layout, TimeField};
use super::options::{Context, Format};
use super::time_field::{self, NamedCells, USUAL_NAMES};
use crate::io::frame::Frame;
use crate::json;
use crate::value::typing;

pub struct FrameReader {
    layout: Layout,
    /// For this thread, and for others to copy. `None` until the time field is known.
    decoder: Option<(Decoder, Arc<Decoder>)>,
}

impl FrameReader {
    pub fn new(layout: Layout, context: Context) -> Self {
        let decoder =
            Decoder::new(&layout, context).map(|decoder| (decoder.clone(), decoder.into()));
        Self { layout, decoder }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn shared_decoder(&self) -> Option<&Arc<Decoder>> {
        self.decoder.as_ref().map(|(_, shared)| shared)
    }

    /// Adds one event to `events`.
    pub fn read(
        &mut self,
        frame: &Frame,
        context: Context,
        events: &mut Events,
        notices: &mut Vec<String>,
    ) -> Result<(), Rejection> {
        if let Some((decoder, _)) = &mut self.decoder {
            return decoder.read(frame, events);
        }
        let time = match Splitter::new(&self.layout, context) {
            None => time_field::in_json(frame.json(), context.options.time.as_deref()),
            Some(splitter) => self.time_in_cells(splitter, frame, context, notices),
        };
        let time = time.map_err(|why| {
            if looks_like_utf16(&frame.bytes) {
                Rejection::Utf16
            } else {
                why
            }
        })?;
        *self = Self::new(
            Layout {
                time: Some(time),
                ..self.layout.clone()
            },
            context,
        );
        if self
            .shared_decoder()
            .is_some_and(|it| it.misses_a_garbled_column())
        {
            notices.push("the header is not UTF-8; name its encoding with --encoding, like --encoding latin1".into());
        }
        self.read(frame, context, events, notices)
    }

    fn time_in_cells(
        &self,
        mut splitter: Splitter,
        frame: &Frame,
        context: Context,
        notices: &mut Vec<String>,
    ) -> Result<TimeField, Rejection> {
        let cells = splitter.list(&frame.bytes).map_err(Rejection::Malformed)?;
        let (times, given) = (
            &mut context.options.time_reader(context.plan),
            context.options.time.as_deref(),
        );
        let mut line = NamedCells {
            cells: &cells,
            times,
        };
        let Some(time) = line.time_field(given) else {
            // No field holds a valid time. Decoding the likeliest one gives a message that says
            // what is wrong with its value.
            let dated = line.dated_field().filter(|_| given.is_none());
            // A name with a dot may lead into a cell.
            let inner = given
                .filter(|name| name.contains('.'))
                .map(|name| TimeField {
                    name: name.into(),
                    clock: None,
                });
            let time = line.named_field(given).or(dated);
            let named = Layout {
                time: time.or(inner.clone()),
                ..self.layout.clone()
            };
            let read =
                Decoder::new(&named, context).map(|mut it| it.read(frame, &mut Events::default()));
            return read
                .transpose()?
                .and(inner)
                .ok_or(Rejection::NoTime(given.map(String::from)));
        };
        notices.extend(line.unused_part(&time).map(|part| {
            format!("`{part}` looks like part of the time, and is not used; --time DATE,CLOCK joins two fields")
        }));
        if given.is_none()
            && self.layout.format != Format::W3c
            && !USUAL_NAMES
                .iter()
                .any(|name| name.eq_ignore_ascii_case(time.name.trim()))
        {
            notices.push(format!(
                "times are taken from `{time}`; --time names another field"
            ));
        }
        Ok(time)
    }
}

/// In UTF-16, every other byte of Latin text is zero, so even an empty line has one.
fn looks_like_utf16(line: &[u8]) -> bool {
    matches!(line, [0] | [0, b'\r', 0])
        || line
            .windows(4)
            .any(|it| matches!(it, [1..=255, 0, 1..=255, 0]))
}

/// A line as a JSON object, so that messages can name its fields.
pub fn as_json(text: &[u8], layout: &Layout, context: Context) -> Vec<u8> {
    let Some(mut splitter) = Splitter::new(layout, context) else {
        return text.trim_ascii().into();
    };
    let mut object = Vec::new();
    for (name, cell) in splitter.list(text).unwrap_or_default() {
        object.push(if object.is_empty() { b'{' } else { b',' });
        json::write_string(&mut object, &name);
        object.push(b':');
        typing::write_json(String::from_utf8_lossy(&cell).as_bytes(), &mut object);
    }
    object.extend(if object.is_empty() { &b"{}"[..] } else { b"}" });
    object
}
