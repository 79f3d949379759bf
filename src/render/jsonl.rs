//! A JSON object for each row.

use highwater::Window;

use super::Renderer;
use crate::json;
use crate::plan::windows::ALL_TIME;
use crate::plan::{Column, Plan};
use crate::stream::row::Row;
use crate::time::{Time, Zone};
use crate::value::Datum;

#[derive(Clone, Debug)]
pub struct Jsonl {
    zone: Zone,
    /// `,"NAME":` for each key, for each aggregate, and for the columns after those.
    keys: Vec<Vec<u8>>,
    aggregates: Vec<Vec<u8>>,
    others: Vec<(Vec<u8>, Column)>,
    /// The last window, and the start of its rows: rows come in runs that share it.
    window: Option<Window>,
    opening: Vec<u8>,
}

impl Jsonl {
    pub fn new(plan: &Plan) -> Self {
        let (mut keys, mut aggregates, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (name, column) in plan.columns.iter() {
            let mut label = vec![b','];
            json::write_string(&mut label, name);
            label.push(b':');
            match column {
                Column::Start | Column::End | Column::Seconds => {}
                Column::Key(_) => keys.push(label),
                Column::Aggregate(_) => aggregates.push(label),
                Column::Revision | Column::Replaces => others.push((label, *column)),
            }
        }
        Self {
            zone: plan.zone,
            keys,
            aggregates,
            others,
            window: None,
            opening: Vec::new(),
        }
    }

    /// Writes the row without a newline.
    pub fn object(&mut self, row: &Row, out: &mut Vec<u8>) {
        if self.window.replace(row.window) != Some(row.window) && row.window != ALL_TIME {
            self.open(row.window);
        }
        let start = out.len();
        out.extend_from_slice(&self.opening);
        row.key
            .write(out, |out, index| out.extend_from_slice(&self.keys[index]));
        for (label, result) in self.aggregates.iter().zip(&row.results) {
            out.extend_from_slice(label);
            result.write_json(out);
        }
        for (label, column) in &self.others {
            let datum = row.get(*column, self.zone);
            if !matches!(datum, Datum::Null) {
                out.extend_from_slice(label);
                datum.write_json(out);
            }
        }
        // A row of totals has no bounds, and so begins with the comma of a label.
        out[start] = b'{';
        out.push(b'}');
    }

    fn open(&mut self, Window { start, end }: Window) {
        let [start, end] = [start, end].map(|time| self.zone.format(Time(time)));
        self.opening.clear();
        self.opening.extend_from_slice(br#"{"window_start":""#);
        self.opening.extend_from_slice(start.as_bytes());
        self.opening.extend_from_slice(br#"","window_end":""#);
        self.opening.extend_from_slice(end.as_bytes());
        self.opening.push(b'"');
    }
}

impl Renderer for Jsonl {
    fn copy(&self) -> Option<Box<dyn Renderer>> {
        Some(Box::new(self.clone()))
    }

    fn row(&mut self, row: &Row, out: &mut Vec<u8>) {
        self.object(row, out);
        out.push(b'\n');
    }
}
