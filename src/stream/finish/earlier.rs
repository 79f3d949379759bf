//! What `previous()` sees: the columns that it names, in earlier rows.

use std::collections::BTreeMap;

use highwater::Watermark;
use serde::{Deserialize, Serialize};

use crate::expression::Value;
use crate::json::{Plain, is_value};
use crate::plan::Plan;
use crate::stream::row::Row;
use crate::time::{Duration, Size, Time, earlier_start};
use crate::value::key::Key;

/// No zone has set its clocks back by so much.
const CLOCK_CHANGE: i64 = 4 * 60 * Duration::MINUTE.0;

/// The JSON of each remembered column, and whether it is a rounded number.
type Kept = Vec<(String, bool)>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct EarlierRows {
    /// The last row of each key, and the start of its window.
    #[serde(with = "super::as_list")]
    last: BTreeMap<Key, (i64, Kept)>,
    /// The rows that a distance still reaches.
    #[serde(with = "super::as_list")]
    recent: BTreeMap<(i64, Key), Kept>,
}

impl EarlierRows {
    pub fn len(&self) -> usize {
        self.last.len() + self.recent.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn fit(&self, plan: &Plan) -> bool {
        let mut rows = self
            .last
            .values()
            .map(|(_, kept)| kept)
            .chain(self.recent.values());
        rows.all(|kept| {
            kept.len() == plan.columns.remembered.len()
                && kept.iter().all(|(json, _)| is_value(json))
        })
    }

    /// A remembered column in the key's last row or, with a `distance`, in its window that starts
    /// that much earlier.
    pub fn get(
        &self,
        row: &Row,
        column: usize,
        distance: Option<Size>,
        plan: &Plan,
    ) -> Option<Value<'static>> {
        let start = row.window.start;
        let kept = match distance {
            None => &self.last.get(&row.key).filter(|(then, _)| *then < start)?.1,
            Some(distance) => {
                let start = earlier_start(start, distance, plan.options.size?, plan.zone)?;
                self.recent.get(&(start, row.key.clone()))?
            }
        };
        let (json, is_rounded) = &kept[column];
        let plain = if *is_rounded {
            Plain::Rounded
        } else {
            Plain::No
        };
        Some(Value::Owned(json.clone().into(), plain))
    }

    /// Keeps the `values` of a finished row for as long as a later one may ask for them.
    pub fn remember(
        &mut self,
        row: &Row,
        values: impl Iterator<Item = Value<'static>>,
        watermark: Watermark,
        plan: &Plan,
    ) {
        let keep = |value: Value| {
            let json = value.raw();
            (
                String::from_utf8_lossy(json.bytes).into(),
                json.plain == Plain::Rounded,
            )
        };
        let (start, kept): (_, Kept) = (row.window.start, values.map(keep).collect());
        if let Some(reach) = plan.columns.distances().flatten().map(Size::length).max() {
            self.recent.insert((start, row.key.clone()), kept.clone());
            // A flush also writes windows with a wrong time, far ahead of the watermark.
            let now = watermark
                .time()
                .map_or(start, |it| it.max(Time::MIN.0).min(start));
            let oldest = now - reach.0 - CLOCK_CHANGE * i64::from(!plan.zone.is_utc());
            while let Some(old) = self.recent.first_entry().filter(|it| it.key().0 < oldest) {
                old.remove();
            }
        }
        if plan.columns.distances().any(|it| it.is_none()) {
            self.last.insert(row.key.clone(), (start, kept));
        }
    }
}
