//! The framer that an input's format needs. The methods are those of [`Framer`].

use super::formats::csv::Csv;
use super::layout::Layout;
use super::line_framer::LineFramer;
use super::options::Format;
use crate::io::frame::{Frame, Place};
use crate::io::framer::Framer;

pub enum Framing {
    Json(Box<Framer>),
    Lines(Box<LineFramer>),
}

macro_rules! either {
    ($framing:expr, $framer:ident => $call:expr) => {
        match $framing {
            Framing::Json($framer) => $call,
            Framing::Lines($framer) => $call,
        }
    };
}

impl Framing {
    pub fn new(layout: &Layout, place: Place, max_len: usize) -> Self {
        if layout.format == Format::Json {
            return Self::Json(Framer::new(place, max_len).into());
        }
        let table = layout.header.as_ref().map(Csv::with_header);
        Self::Lines(LineFramer::new(place, layout.newline, max_len, table).into())
    }

    pub fn is_idle(&self) -> bool {
        match self {
            Self::Json(framer) => framer.is_idle(),
            Self::Lines(framer) => framer.settled().is_some(),
        }
    }

    pub fn settled(&self) -> Option<Place> {
        either!(self, framer => framer.settled())
    }

    pub fn skip_line(&mut self, len: usize) -> u64 {
        either!(self, framer => framer.skip_line(len))
    }

    pub fn push_line(&mut self, bytes: &[u8]) -> usize {
        either!(self, framer => framer.push_line(bytes))
    }

    pub fn pop(&mut self) -> Option<Frame> {
        either!(self, framer => framer.pop())
    }

    pub fn finish(&mut self) {
        either!(self, framer => framer.finish())
    }
}
