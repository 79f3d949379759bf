//! What `describe` has found, as JSON or for reading.

use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::fields::Field;
use crate::decode::options::Format;
use crate::text::{counted, printable};
use crate::value::amount::DecimalMark;

#[derive(Serialize)]
pub struct Description {
    pub file: String,
    pub format: Option<Format>,
    pub separator: Option<char>,
    pub decimal_mark: Option<DecimalMark>,
    pub time: Option<String>,
    /// That which times without an offset are taken to be in, if there are any.
    pub zone: Option<String>,
    pub events: u64,
    pub unusable: u64,
    pub first: Option<String>,
    pub last: Option<String>,
    pub fields: Vec<Field>,
    pub open: Vec<String>,
}

impl Description {
    pub fn to_text(&self) -> Result<String> {
        let mut format = self.format.map_or("not known".into(), |it| it.to_string());
        if let Some(separator) = self.separator {
            write!(format, ", separated by {separator:?}")?;
        }
        if self.decimal_mark == Some(DecimalMark::Comma) {
            format += ", with decimal commas";
        }
        let mut time = self.time.clone().unwrap_or("not found".into());
        if let Some(zone) = &self.zone {
            write!(
                time,
                ", taken to be in {zone}; --input-tz names another zone"
            )?;
        }
        let mut events = self.events.to_string();
        if let (Some(first), Some(last)) = (&self.first, &self.last) {
            write!(events, ", from {first} to {last}")?;
        }
        if self.unusable > 0 {
            write!(
                events,
                ", and {}",
                counted(self.unusable, "unusable record")
            )?;
        }
        let mut text = String::new();
        let facts = [
            ("file", &self.file),
            ("format", &format),
            ("time", &time),
            ("events", &events),
        ];
        for (label, fact) in facts
            .into_iter()
            .chain(self.open.iter().map(|it| ("note", it)))
        {
            writeln!(text, "{label:8}{}", printable(fact))?;
        }

        let cells = |it: &Field| {
            [
                &it.name,
                &it.kind,
                &it.events.to_string(),
                it.sample.as_deref().unwrap_or_default(),
            ]
            .map(printable)
        };
        let header = ["field", "kind", "events", "sample"].map(String::from);
        let rows: Vec<_> = [header]
            .into_iter()
            .chain(self.fields.iter().map(cells))
            .collect();
        let [names, kinds, counts] =
            [0, 1, 2].map(|at| rows.iter().map(|it| it[at].width()).max().unwrap_or(0));
        for [name, kind, count, sample] in rows.iter().filter(|_| !self.fields.is_empty()) {
            let space = " ".repeat(names - name.width());
            text +=
                format!("\n{name}{space}  {kind:kinds$}  {count:>counts$}  {sample}").trim_end();
        }
        Ok(text)
    }
}
