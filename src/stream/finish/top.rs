//! `--top`: keeps the rows of each window that are greatest in one column.

use std::cmp::Reverse;

use crate::json::Raw;
use crate::plan::Plan;
use crate::stream::row::Row;
use crate::value::Datum;
use crate::value::key::{self, Key};

#[derive(Default)]
pub struct Top {
    /// What is left of the last window's ranking, with its best row last.
    ranking: Vec<(Reverse<Key>, Row)>,
    /// The first row of the window after that.
    held: Option<Row>,
}

impl Top {
    pub fn is_empty(&self) -> bool {
        self.ranking.is_empty() && self.held.is_none()
    }

    /// A window closes for all keys at once, so its rows are all there when the first is.
    pub fn next(
        &mut self,
        rows: &mut impl Iterator<Item = Row>,
        count: usize,
        plan: &Plan,
    ) -> Option<Row> {
        if self.ranking.is_empty() {
            self.held = self.held.take().or_else(|| rows.next());
            let window = self.held.as_ref()?.window;
            while let Some(row) = self.held.take_if(|row| row.window == window) {
                self.ranking.push((Reverse(rank(&row, plan)), row));
                if self.ranking.len() / 2 > count {
                    self.keep_best(count);
                }
                self.held = rows.next();
            }
            self.keep_best(count);
            self.ranking.reverse();
        }
        self.ranking.pop().map(|(_, row)| row)
    }

    /// The sort is stable, and rows come in order of key. That settles ties.
    fn keep_best(&mut self, count: usize) {
        self.ranking.sort_by(|(a, _), (b, _)| a.cmp(b));
        self.ranking.truncate(count);
    }
}

/// Values rank as keys sort, so `null` is the least. A number in quotes and a duration are numbers.
fn rank(row: &Row, plan: &Plan) -> Key {
    let datum = row.get(plan.by, plan.zone);
    let (json, mut encoded) = (
        datum.number().map_or(datum, Datum::Number).to_json(),
        Vec::new(),
    );
    key::encode(&mut encoded, Raw::new(json.as_bytes()));
    Key::new(&encoded)
}
