//! The events that the core takes as a batch: those that are on time, and that need nothing but
//! their key and values.

use std::hash::Hash;
use std::ops::Range;

use highwater::Pick;

use super::totals::Totals;
use crate::decode::batch::Event;
use crate::plan::Plan;
use crate::value::key::Key;

/// The times that such events have. `None` if each event needs a closer look.
pub fn plain_times(plan: &Plan) -> Option<Range<i64>> {
    let Range { mut start, end } = plan.well_inside;
    if plan.options.fills() || plan.aggregates.first_that_spans_windows().is_some() {
        // The keys and values of earlier events are remembered.
        start = start.max(plan.filter.times.start);
    }
    let has_windows = !plan.windows.is_global() || plan.has_totals;
    (has_windows && plan.ids.is_empty()).then_some(start.0..end.0)
}

/// The events of a batch from the `first` on.
pub struct PlainEvents<'a> {
    plan: &'a Plan,
    first: Event<'a>,
    /// The number of the first in order of arrival.
    arrival: u64,
    has_filter: bool,
    /// Whether filtered events open windows, to which they add nothing.
    fills: bool,
}

impl<'a> PlainEvents<'a> {
    pub fn new(first: Event<'a>, arrival: u64, plan: &'a Plan) -> Self {
        let has_filter = plan.options.filter.chooses_events();
        let fills = has_filter && plan.keys.is_empty() && plan.options.fills();
        Self {
            plan,
            first,

            arrival,
            has_filter,
            fills,
        }
    }

    fn event(&self, index: usize) -> Event<'a> {
        self.first.batch.event(self.first.index + index)
    }

    #[inline(always)]
    fn is_filtered(&self, index: usize) -> bool {
        self.has_filter
            && self
                .plan
                .filter
                .leaves_out(self.event(index).time(), self.event(index).is_left_out())
    }

    /// How many of the first `count` are filtered, and how many bad values the others have.
    pub fn count(&self, count: usize) -> (u64, u64) {
        let (mut filtered, mut bad_values) = (0, 0);
        if self.has_filter || self.first.batch.has_odd_values {
            for index in 0..count {
                match self.is_filtered(index) {
                    true => filtered += 1,
                    false => bad_values += self.event(index).bad_values().count() as u64,
                }
            }
        }
        (filtered, bad_values)
    }
}

impl highwater::Batch<Totals, Key> for PlainEvents<'_> {
    #[inline(always)]
    fn counts(&self, index: usize) -> bool {
        !self.is_filtered(index)
            || self.fills && self.plan.opens_window_if_filtered(self.event(index).time())
    }

    #[inline(always)]
    fn key(&self, index: usize) -> impl Hash + PartialEq<Key> + Into<Key> {
        self.event(index).key()
    }

    #[inline(always)]
    fn update(&mut self, picks: &[Pick], totals: &mut [Totals]) {
        let kept: Vec<_>;
        let mut picks = picks;
        if self.fills {
            kept = picks
                .iter()
                .copied()
                .filter(|it| !self.is_filtered(it.event as usize))
                .collect();
            picks = &kept;
        }
        Totals::add_all(
            totals,
            picks,
            &self.plan.aggregates,
            self.first,
            self.arrival,
        );
    }
}
