//! From the totals of a closed window to its row.

use std::collections::HashMap;

use highwater::{Window, WindowResult};

use super::increase::LastValues;
use super::outcome::Remarks;
use super::row::{Datum, Results, Row};
use super::totals::{Tally, TooLarge, Totals};
use crate::plan::Plan;
use crate::plan::aggregates::Function;
use crate::value::key::Key;

/// All tallies are dropped once this many windows have one. Each of those windows is then counted
/// in full at its next revision.
const MOST_TALLIED: usize = 50_000;

/// What a row needs to know of earlier ones.
#[derive(Default)]
pub struct Finisher {
    pub last_values: LastValues,
    /// The counts of distinct values in the last revision of each sliding window.
    pub tallies: HashMap<(Window, Key), Vec<Tally>>,
}

impl Finisher {
    pub fn row(
        &mut self,
        closed: WindowResult<Totals, Key>,
        plan: &Plan,
        remarks: &mut Remarks,
    ) -> Row {
        let WindowResult {
            window,
            key,
            value: mut totals,
            revision,
            replaces,
            ..
        } = closed;
        if revision > 0 && totals.has_many_distinct() {
            if self.tallies.len() == MOST_TALLIED {
                self.tallies.clear();
            }
            totals.recount(self.tallies.entry((window, key.clone())).or_default());
        }
        let results = self.results(&key, &mut totals, plan, remarks);
        Row {
            window,
            key,
            results,
            revision,
            replaces,
        }
    }

    pub fn results(
        &mut self,
        key: &Key,
        totals: &mut Totals,
        plan: &Plan,
        remarks: &mut Remarks,
    ) -> Results {
        if plan.is_partial {
            let json = serde_json::to_string(totals).expect("totals are plain data");
            return [Datum::Json(json)].into_iter().collect();
        }
        let mut results = Results::new();
        for (index, aggregate) in plan.aggregates.columns.iter().enumerate() {
            results.push(if aggregate.function == Function::Increase {
                let (samples, mut reset) = (totals.samples(aggregate), None);
                let increase = self.last_values.increase(key, index, samples, &mut reset);
                remarks.reset = remarks.reset.or(reset.map(|time| (index, time)));
                increase.map_or(Datum::Null, Datum::Number)
            } else {
                totals.result(aggregate).unwrap_or_else(|TooLarge| {
                    remarks.too_large.get_or_insert(index);
                    Datum::Null
                })
            });
        }
        results
    }
}
