//! The events that the core takes as a batch: those that are on time, and that need nothing but
//! their key and values.

use std::ops::Range;

use super::totals::Totals;
use crate::decode::batch::Batch;
use crate::plan::Plan;
use crate::value::key::Key;

/// The times that such events have. `None` if each event needs a closer look.
pub fn plain_times(plan: &Plan) -> Option<Range<i64>> {
    let Range { mut start, end } = plan.well_inside;
    if plan.options.fills() {
        // The keys of earlier events are remembered.
        start = start.max(plan.filter.times.start);
    }
    let has_windows = !plan.windows.is_global() || plan.has_totals;
    (has_windows && plan.ids.is_empty()).then_some(start.0..end.0)
}

/// The events of a batch from the `first` on, and a count of what the core has found in them.
pub struct PlainEvents<'a> {
    pub batch: &'a Batch,
    pub first: usize,
    /// The number of the first in order of arrival.
    pub arrival: u64,
    pub plan: &'a Plan,
    pub key: &'a mut Key,
    pub has_filter: bool,
    pub filtered: u64,
    pub bad_values: u64,
}

impl PlainEvents<'_> {
    #[inline(always)]
    fn is_filtered(&self, index: usize) -> bool {
        let event = self.batch.event(self.first + index);
        self.has_filter
            && self
                .plan
                .filter
                .leaves_out(event.time(), event.is_left_out())
    }
}

impl highwater::Batch<Totals, Key> for PlainEvents<'_> {
    #[inline(always)]
    fn key(&mut self, index: usize) -> Option<&Key> {
        let event = self.batch.event(self.first + index);
        if self.is_filtered(index) {
            self.filtered += 1;
            self.plan
                .opens_window_if_filtered(event.time())
                .then_some(())?;
        }
        let (head, tail) = event.key();
        self.key.set(head, tail);
        Some(self.key)
    }

    #[inline(always)]
    fn update(&mut self, index: usize, totals: &mut Totals) {
        let event = self.batch.event(self.first + index);
        if !self.is_filtered(index) {
            totals.add(&self.plan.aggregates, event, self.arrival + index as u64);
            if self.batch.has_odd_values {
                self.bad_values += event.bad_values().count() as u64;
            }
        }
    }
}
