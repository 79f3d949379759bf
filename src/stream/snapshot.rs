//! A stream as a state stores it.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::finish::{EarlierRows, Fill, LastValues};
use super::totals::Totals;
use super::units::Units;
use super::{Counters, Stream};
use crate::time::Time;
use crate::value::key::Key;

/// What a stream leaves behind for a later process.
#[derive(Serialize, Deserialize)]
pub struct Snapshot<E = highwater::Snapshot<Totals, Key>> {
    counters: Counters,
    engine: E,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fill: Option<Fill>,
    #[serde(default, skip_serializing_if = "LastValues::is_empty")]
    last_values: LastValues,
    #[serde(default, skip_serializing_if = "EarlierRows::is_empty")]
    earlier_rows: EarlierRows,
    #[serde(default)]
    units: Units,
    #[serde(default)]
    newest: Option<i64>,
}

impl Snapshot {
    /// Whether nothing has been counted.
    pub fn is_new(&self) -> bool {
        self.counters.read == 0
    }
}

impl Stream {
    pub fn snapshot(&mut self) -> Snapshot<impl Serialize> {
        Snapshot {
            counters: self.counters,
            engine: self.manager.snapshot(),
            fill: self.stages.fill.clone(),
            last_values: self.stages.finisher.last_values.clone(),
            earlier_rows: self.stages.computer.earlier.clone(),
            units: self.units.clone(),
            newest: self.stages.newest,
        }
    }

    pub fn restore(&mut self, snapshot: Snapshot) -> Result<()> {
        ensure!(snapshot.counters.are_possible(), "a counter is too large");
        ensure!(
            snapshot.fill.as_ref().is_none_or(|it| it.fits(&self.plan)),
            "what --fill remembers does not fit the options"
        );
        ensure!(
            snapshot.last_values.are_possible() && snapshot.earlier_rows.fit(&self.plan),
            "what is remembered of earlier rows does not fit the options"
        );
        let fits = |(span, key, totals)| self.fits(span, key, totals);
        ensure!(
            snapshot.engine.contents().all(fits),
            "a window does not fit its options"
        );
        let mut newest = snapshot
            .newest
            .filter(|it| self.plan.range.contains(&Time(*it)));
        for (span, key, totals) in snapshot.engine.contents() {
            newest = newest.max(Some(span.start));
            if let Some(recent) = &mut self.recent_ids {
                totals.ids().for_each(|id| recent.add(key, id, span.start));
            }
        }
        // A flush has closed the window of all time. Totals then start anew, so that nothing is
        // late.
        if !self.plan.has_totals || snapshot.engine.contents().next().is_some() {
            self.manager.restore_snapshot(snapshot.engine)?;
        }
        self.counters = snapshot.counters;
        self.units.restore(snapshot.units);
        self.stages.restore(snapshot.fill, newest);
        self.stages.finisher.last_values = snapshot.last_values;
        self.stages.computer.earlier = snapshot.earlier_rows;
        self.set_max_open(self.plan.limits.max_open);
        Ok(())
    }
}
