//! A window of one key, with its results. Rows are the only thing that comes out of a stream.

use highwater::Window;
use smallvec::SmallVec;

use crate::plan::Column;
use crate::plan::windows::ALL_TIME;
use crate::time::{Time, Zone};
use crate::value::Datum;
use crate::value::key::Key;
use crate::value::number::Number;

#[derive(Clone, Debug)]
pub struct Row {
    pub window: Window,
    pub key: Key,
    /// One for each aggregate, then one for each new column of `--column`. In a partial, the only
    /// one is the JSON of its totals.
    pub results: Results,
    pub revision: u64,
    /// The sessions, written earlier, that have become part of this one.
    pub replaces: Vec<Window>,
}

pub type Results = SmallVec<[Datum; 3]>;

impl Row {
    pub fn new(window: Window, key: Key, results: Results) -> Self {
        Self {
            window,
            key,
            results,
            revision: 0,
            replaces: Vec::new(),
        }
    }

    pub fn get(&self, column: Column, zone: Zone) -> Datum {
        let time = |time| format!("\"{}\"", zone.format(Time(time)).as_str());
        let bounds = |old: &Window| {
            format!(
                r#"{{"window_start":{},"window_end":{}}}"#,
                time(old.start),
                time(old.end)
            )
        };
        match column {
            Column::Start => Datum::Json(time(self.window.start)),
            Column::End => Datum::Json(time(self.window.end)),
            Column::Key(index) => Datum::Json(self.key.texts().swap_remove(index)),
            Column::Aggregate(index) => self.results[index].clone(),
            Column::Seconds if self.window == ALL_TIME => Datum::Null,
            Column::Seconds => Datum::Number(Number::seconds(self.window.end - self.window.start)),
            Column::Revision => Datum::Number(Number::Int(self.revision.into())),
            Column::Replaces if self.replaces.is_empty() => Datum::Null,
            Column::Replaces => {
                let windows: Vec<_> = self.replaces.iter().map(bounds).collect();
                Datum::Json(format!("[{}]", windows.join(",")))
            }
        }
    }
}
