//! The way from closed windows to the rows that are written: finish, fill, having, top.

use std::iter::from_fn;

use highwater::{Watermark, WindowResult};

use super::fill::Fill;
use super::finish::Finisher;
use super::having;
use super::increase::LastValues;
use super::outcome::Remarks;
use super::row::{Results, Row};
use super::top::Top;
use super::totals::Totals;
use crate::plan::Plan;
use crate::plan::options::RowOptions;
use crate::time::Time;
use crate::value::key::Key;

pub struct Stages {
    pub finisher: Finisher,
    pub fill: Option<Fill>,
    top: Top,
    /// The results of a window without events.
    empty: Results,
    pub remarks: Remarks,
    only_finishes: bool,
}

impl Stages {
    pub fn new(plan: &Plan) -> Self {
        let (mut finisher, mut remarks) = (Finisher::default(), Remarks::default());
        Self {
            empty: finisher.results(&Key::default(), &mut Totals::default(), plan, &mut remarks),
            finisher,
            fill: plan.options.fills().then(Fill::default),
            top: Top::default(),
            only_finishes: plan.options.rows == RowOptions::default()
                && !plan.aggregates.has_increase(),
            remarks,
        }
    }

    pub fn restore(&mut self, fill: Option<Fill>, last_values: LastValues) {
        if let (Some(own), Some(saved)) = (&mut self.fill, fill) {
            *own = saved;
        }
        self.finisher.last_values = last_values;
    }

    /// Notes the time of every event, even a late or filtered one, because a flush fills up to the
    /// newest.
    #[inline(always)]
    pub fn note_event(&mut self, time: Time) {
        if let Some(fill) = &mut self.fill {
            fill.newest = fill.newest.max(Some(time.0));
        }
    }

    /// Each stage takes as many rows from the one before it as it needs.
    pub fn next(
        &mut self,
        closed: impl Iterator<Item = WindowResult<Totals, Key>>,
        watermark: Watermark,
        plan: &Plan,
    ) -> Option<Row> {
        let mut mismatch = None;
        let mut finished = closed.map(|closed| self.finisher.row(closed, plan, &mut self.remarks));
        let filled = from_fn(|| match &mut self.fill {
            Some(fill) => fill.next(&mut finished, watermark, plan, &self.empty),
            None => finished.next(),
        });
        let mut kept = filled.filter(|row| having::keeps(row, plan, &mut mismatch));
        let row = match plan.options.rows.top {
            Some(count) => self.top.next(&mut kept, count, plan),
            None => kept.next(),
        };
        self.remarks.mismatch = self.remarks.mismatch.or(mismatch);
        self.remarks.stopped_filling |= self.fill.as_ref().is_some_and(|fill| fill.has_given_up);
        row
    }

    /// Whether each closed window makes one row, and nothing is remembered of it.
    pub fn only_finishes(&self) -> bool {
        self.only_finishes
    }

    /// Whether a row may come although no window is waiting to be taken.
    pub fn may_have_rows(&self) -> bool {
        // This is asked after every event, and the first test nearly always settles it.
        !self.only_finishes && (self.fill.is_some() || !self.top.is_empty())
    }

    /// What is remembered of keys, apart from their windows.
    pub fn held(&self) -> usize {
        self.finisher.last_values.len() + self.fill.as_ref().map_or(0, Fill::keys)
    }
}
