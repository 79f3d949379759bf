//! Saving and restoring, in whatever format the caller brings.

use std::hash::Hash;

use serde::de::{DeserializeOwned, Error};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::key_table::KeyTable;
use super::snapshot_format::{self, Fields, RestoreError, Snapshot};
use super::state::{Pending, WindowManager};
use super::window_tables::WindowTables;
use crate::windowing::assigner::WindowAssigner;
use crate::windowing::inputs::Inputs;
use crate::windowing::key_state::KeyState;
use crate::windowing::results::Accumulator;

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
        let keys = Keys(&self.keys, self.tables.as_ref());
        self.fields(keys, &self.results, &self.late)
    }

    /// As [`snapshot`](Self::snapshot), as a type that you can name. It is a copy, so the windows
    /// are in memory twice while it lives.
    pub fn to_snapshot(&mut self) -> Snapshot<T, K> {
        self.settle();
        let keys = match &self.tables {
            Some(tables) => {
                let windows = tables.by_key();
                let keys = windows.chunk_by(|a, b| a.0 == b.0);
                keys.map(KeyState::with_open_windows).collect()
            }
            None => self.keys.states_in_use().cloned().collect(),
        };
        Snapshot(self.fields(keys, self.results.clone(), self.late.clone()))
    }

    fn fields<S, R, L>(&self, keys: S, results: R, late: L) -> Fields<S, R, L> {
        let windows = self.rules.assigner.describe();
        Fields {
            version: snapshot_format::version(windows.is_some()),
            watermark: self.watermark,
            max_delay: self.pattern.max_delay,
            inputs: self.inputs().to_vec(),
            keys,
            results,
            late,
            windows,
        }
    }

    /// Goes on from the [`snapshot`](Self::snapshot) of a manager that was set up like this one.
    /// It takes the snapshot's [max delay](Self::max_delay), not the one that this manager was made
    /// with; call [`set_max_delay`](Self::set_max_delay) afterwards to change it. All inputs come back
    /// active. After an error nothing has changed.
    ///
    /// If this manager's assigner [describes](WindowAssigner::describe) itself, as the built-in
    /// ones do, a snapshot of other windows is an error. A snapshot that has no description is
    /// refused only if it holds a slice that this assigner would not have cut. It is for you to see
    /// that updates and watermarks per key are set up as before. Under an assigner without a
    /// description, a slice that does not fit moves whole into the one that starts nearest to it.
    pub fn restore<'de, D: Deserializer<'de>>(&mut self, snapshot: D) -> Result<(), D::Error>
    where
        T: DeserializeOwned,
        K: DeserializeOwned,
    {
        self.resume(Snapshot::deserialize(snapshot)?)
    }

    /// As [`restore_snapshot`](Self::restore_snapshot), with an error of `serde`'s.
    #[doc(hidden)]
    pub fn resume<E: Error>(&mut self, snapshot: Snapshot<T, K>) -> Result<(), E> {
        self.restore_snapshot(snapshot).map_err(E::custom)
    }

    /// As [`restore`](Self::restore), for a [`Snapshot`] that you have read.
    pub fn restore_snapshot(&mut self, snapshot: Snapshot<T, K>) -> Result<(), RestoreError> {
        let Snapshot(saved) = snapshot;
        if !saved.keys.iter().all(KeyState::is_in_order) {
            return Err(RestoreError(
                "the snapshot has windows that are out of order".into(),
            ));
        }
        let assigner = &self.rules.assigner;
        if let Some(ours) = assigner.describe() {
            let same = match &saved.windows {
                Some(theirs) => *theirs == ours,
                None => saved.keys.iter().all(|state| state.fits(assigner)),
            };
            if !same {
                let theirs = saved
                    .windows
                    .map_or(String::new(), |text| format!(" ({text})"));
                return Err(RestoreError(format!(
                    "the snapshot has other windows{theirs} than this manager ({ours})"
                )));
            }
        }
        self.watermark = saved.watermark;
        self.pattern.max_delay = saved.max_delay;
        self.inputs = Inputs::new(saved.inputs);
        (self.results, self.late, self.pending) = (saved.results, saved.late, Pending::Nothing);
        (self.keys, self.held, self.closing) = (
            KeyTable::new(self.rules.assigner.merges()),
            0,
            (0, Vec::new()),
        );
        let mut states = saved.keys;
        for state in states
            .iter_mut()
            .filter(|state| !state.fits(&self.rules.assigner))
        {
            state.recut(&self.rules.assigner);
        }
        if self.tables.is_some() {
            self.resume_tables(states);
        } else {
            self.resume_keys(states);
        }
        Ok(())
    }

    fn resume_keys(&mut self, states: Vec<KeyState<T, K>>) {
        self.keys = KeyTable::of(states, self.rules.assigner.merges());
        for id in 0..self.keys.all.len() {
            let state = &self.keys.all[id];
            let due = state.due(&self.rules);
            self.held += state.held();
            self.may_overlap |= state.has_overlaps(&self.rules);
            self.keys.schedule(id, due);
        }
    }

    fn resume_tables(&mut self, mut states: Vec<KeyState<T, K>>) {
        let tables = self.tables.insert(WindowTables::new());
        while let Some(mut state) = states.pop() {
            while let Some((start, value)) = state.take_pane() {
                let (held, is_new) =
                    tables.entry(self.rules.assigner.assign(start).newest, &state.key);
                if is_new {
                    (*held, self.held) = (value, self.held + 1);
                } else {
                    held.absorb(value);
                }
            }
            // The list shrinks as the tables grow, so that the windows are not in memory twice.
            if states.len() < states.capacity() / 8 * 7 {
                states.shrink_to_fit();
            }
        }
    }
}

/// Serializes as a list of key states, wherever the windows are held.
struct Keys<'a, T, K>(&'a KeyTable<T, K>, Option<&'a WindowTables<T, K>>);

impl<T: Accumulator + Serialize, K: Clone + Ord + Hash + Serialize> Serialize for Keys<'_, T, K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(tables) = self.1 else {
            return serializer.collect_seq(self.0.states_in_use().collect::<Vec<_>>());
        };
        let windows = tables.by_key();
        let keys = || windows.chunk_by(|a, b| a.0 == b.0);
        let mut list = serializer.serialize_seq(Some(keys().count()))?;
        keys().try_for_each(|windows| {
            list.serialize_element(&KeyState::with_open_windows(windows))
        })?;
        list.end()
    }
}
