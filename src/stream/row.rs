//! A closed window as a JSON row.

use highwater::{Window, WindowResult};

use super::aggregate::{Aggregates, Totals};
use super::key::Key;
use super::number::Number;
use super::plan::Plan;
use crate::json;
use crate::time::{Time, Zone};

pub type Row = WindowResult<Totals, Key>;

#[derive(Clone, Debug)]
pub struct RowWriter {
    zone: Zone,
    aggregates: Aggregates,
    /// `,"NAME":` for each key, and for each aggregate.
    keys: Vec<Vec<u8>>,
    columns: Vec<Vec<u8>>,
    revisions: bool,
    /// The last window and its text: rows come in runs that share them.
    last: Option<Window>,
    bounds: Vec<u8>,
    /// The first column in which `null` has stood in for a sum too large for a float.
    pub overflowed: Option<String>,
}

impl RowWriter {
    pub fn new(plan: &Plan) -> Self {
        let label = |name: &str| {
            let mut label = vec![b','];
            json::write_string(&mut label, name);
            label.push(b':');
            label
        };
        Self {
            zone: plan.zone,
            aggregates: plan.aggregates.clone(),
            keys: plan.keys.iter().map(|key| label(key)).collect(),
            columns: plan.aggregates.names().map(label).collect(),
            revisions: plan.update_for.0 > 0,
            last: None,
            bounds: Vec::new(),
            overflowed: None,
        }
    }

    /// Writes `"window_start":…,"window_end":…`.
    #[inline]
    pub fn write_bounds(&mut self, out: &mut Vec<u8>, window: Window) {
        if self.last.replace(window) != Some(window) {
            self.bounds.clear();
            self.bounds.extend_from_slice(b"\"window_start\":");
            self.zone.write(&mut self.bounds, Time(window.start));
            self.bounds.extend_from_slice(b",\"window_end\":");
            self.zone.write(&mut self.bounds, Time(window.end));
        }
        out.extend_from_slice(&self.bounds);
    }

    pub fn write(&mut self, out: &mut Vec<u8>, row: &mut Row) {
        out.push(b'{');
        self.write_bounds(out, row.window);
        row.key
            .write(out, |out, index| out.extend_from_slice(&self.keys[index]));
        for (column, label) in self.columns.iter().enumerate() {
            out.extend_from_slice(label);
            if !self.aggregates.write(out, column, &mut row.value) && self.overflowed.is_none() {
                self.overflowed = self.aggregates.names().nth(column).map(String::from);
            }
        }
        if self.revisions {
            out.extend_from_slice(b",\"revision\":");
            Number::Int(row.revision.into()).write(out);
        }
        for (index, window) in row.replaces.iter().enumerate() {
            out.extend_from_slice(if index == 0 {
                b",\"replaces\":[{"
            } else {
                b",{"
            });
            self.write_bounds(out, *window);
            out.extend_from_slice(if index + 1 == row.replaces.len() {
                b"}]"
            } else {
                b"}"
            });
        }
        out.push(b'}');
    }
}
