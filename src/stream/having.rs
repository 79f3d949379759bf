//! `--having`: keeps the rows whose columns meet a condition.

use super::row::Row;
use crate::json::Raw;
use crate::plan::{Column, Plan};
use crate::value::record::Record;

/// The columns that the condition tests, as JSON.
struct Tested(Vec<String>);

impl Record for Tested {
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        Some(Raw::new(self.0[field].as_bytes()))
    }
}

/// A column that fails for comparing a duration with a bare number is put into `mismatch`.
pub fn keeps(row: &Row, plan: &Plan, mismatch: &mut Option<Column>) -> bool {
    let Some(having) = &plan.having else {
        return true;
    };
    let values = having
        .columns
        .iter()
        .map(|column| row.get(*column, plan.zone).to_json());
    let mut field = None;
    let holds = having
        .condition
        .holds(&Tested(values.collect()), &mut field);
    *mismatch = mismatch.or(field.map(|field| having.columns[field]));
    holds
}
