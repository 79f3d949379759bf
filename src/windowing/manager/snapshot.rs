//! Saving and restoring, in whatever format the caller brings.

use std::hash::Hash;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Lanes, Pending, WindowManager};
use crate::windowing::assigner::WindowAssigner;
use crate::windowing::inputs::Inputs;
use crate::windowing::lane::{Lane, Results};
use crate::windowing::results::Accumulator;
use crate::windowing::watermark::{Watermark, WatermarkGenerator};

const VERSION: u32 = 1;

/// Written with borrowed parts and read with owned ones. The names of these fields, and of those
/// in the types that they hold, are a stored format.
#[derive(Serialize, Deserialize)]
struct Snapshot<L, R, T> {
    version: u32,
    watermark: Watermark,
    max_delay: Option<u64>,
    inputs: Vec<WatermarkGenerator>,
    lanes: Vec<L>,
    results: R,
    late: T,
}

impl<T: Accumulator, K: Clone + Ord + Hash, A: WindowAssigner> WindowManager<T, K, A> {
    /// Everything that events have changed, for any `serde` format. The same events give the same
    /// snapshot, and later releases can restore it.
    ///
    /// ```
    /// # use highwater::{TumblingWindowAssigner, WatermarkGenerator, WindowManager};
    /// let fresh = WindowManager::new(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(5));
    /// let (mut before, mut after) = (fresh.clone(), fresh);
    /// before.add_event(2, 'a');
    /// let saved = serde_json::to_value(before.snapshot())?;
    ///
    /// after.restore(saved)?;
    /// assert_eq!(after.windows(), before.windows());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn snapshot(&mut self) -> impl Serialize
    where
        T: Serialize,
        K: Serialize,
    {
        self.settle();
        let lanes = self.lanes.all.iter();
        Snapshot {
            version: VERSION,
            watermark: self.watermark,
            max_delay: self.pattern.max_delay,
            inputs: self.inputs().to_vec(),
            lanes: lanes
                .filter(|lane| lane.held() > 0 || lane.generator.is_some())
                .collect(),
            results: &self.results,
            late: &self.late,
        }
    }

    /// Goes on from the [`snapshot`](Self::snapshot) of a manager that was set up like this one,
    /// which is for you to see to. All inputs come back active. After an error nothing has changed.
    pub fn restore<'de, D: Deserializer<'de>>(&mut self, snapshot: D) -> Result<(), D::Error>
    where
        T: DeserializeOwned,
        K: DeserializeOwned,
    {
        let saved = Snapshot::<Lane<T, K>, Results<T, K>, T>::deserialize(snapshot)?;
        if saved.version != VERSION {
            return Err(D::Error::custom("the snapshot is from a newer release"));
        }
        self.watermark = saved.watermark;
        self.pattern.max_delay = saved.max_delay;
        self.inputs = Inputs::new(saved.inputs);
        (self.results, self.late, self.pending) = (saved.results, saved.late, Pending::Nothing);
        (self.lanes, self.held, self.closing) = (Lanes::new(), 0, (0, Vec::new()));
        for lane in saved.lanes {
            let id = self.lanes.or_add(&lane.key, self.lanes.look_up(&lane.key));
            let due = lane.due(&self.rules);
            self.held += lane.held();
            self.may_overlap |= lane.has_overlaps(&self.rules);
            self.lanes.all[id] = lane;
            self.lanes.schedule(id, due);
        }
        Ok(())
    }
}
