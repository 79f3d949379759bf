//! A checksum shows that a state or partial is as it was written, but not that it makes sense.

use highwater::Window;

use super::totals::Totals;
use crate::plan::Plan;
use crate::time::Time;
use crate::value::key::Key;

pub fn key(key: &Key, plan: &Plan) -> bool {
    key.count_values() == plan.keys.len()
}

pub fn time(time: i64, plan: &Plan) -> bool {
    plan.range.contains(&Time(time))
}

/// Whether a row can be made of these under `plan`.
pub fn row(window: Window, of: &Key, totals: &Totals, plan: &Plan) -> bool {
    let is_in_range = time(window.start, plan) && time(window.end, plan);
    (is_in_range || plan.windows.is_global()) && key(of, plan) && totals.fit(&plan.aggregates)
}
