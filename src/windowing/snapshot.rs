//! Saving and restoring, in whatever format the caller brings.
//!
//! The names and the order of the fields, here and in the types that they hold, are a stored
//! format. Version 2 is version 1 followed by `windows`.

use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::assigner::{Window, WindowAssigner};
use super::inputs::Inputs;
use super::key_state::{KeyState, Results};
use super::manager::{Held, WindowManager};
use super::results::Accumulator;
use super::watermark::{Watermark, WatermarkGenerator};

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
        self.parts(&self.held, &self.results, &self.late)
    }

    /// As [`snapshot`](Self::snapshot), as a type that you can name. It is a copy, so the windows
    /// are in memory twice while it lives.
    pub fn to_snapshot(&mut self) -> Snapshot<T, K> {
        self.settle();
        let keys = match &self.held {
            Held::ByWindow(windows) => {
                let windows = windows.sorted_by_key();
                let keys = windows.chunk_by(|a, b| a.0 == b.0);
                keys.map(KeyState::with_open_windows).collect()
            }
            Held::ByKey(keys) => keys.in_use().cloned().collect(),
        };
        Snapshot(self.parts(keys, self.results.clone(), self.late.clone()))
    }

    fn parts<S, R, L>(&self, keys: S, results: R, late: L) -> SnapshotParts<S, R, L> {
        let windows = self.rules.assigner.describe();
        SnapshotParts {
            version: if windows.is_some() { 2 } else { 1 },
            watermark: self.watermark,
            max_delay: self.rules.generator.max_delay,
            inputs: self.inputs().to_vec(),
            keys,
            results,
            late,
            windows,
        }
    }

    /// Goes on from the [`snapshot`](Self::snapshot) of a manager that was set up like this one. It
    /// takes the snapshot's [max delay](Self::max_delay), not the one that this manager was made
    /// with; call [`set_max_delay`](Self::set_max_delay) afterwards to change it. All inputs come
    /// back active. After an error nothing has changed.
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
        self.restore_snapshot(Snapshot::deserialize(snapshot)?)
            .map_err(D::Error::custom)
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
        self.rules.generator.max_delay = saved.max_delay;
        self.inputs = Inputs::new(saved.inputs);
        (self.results, self.late, self.pending) = (saved.results, saved.late, None);
        let (mut states, assigner) = (saved.keys, &self.rules.assigner);
        for state in states.iter_mut().filter(|state| !state.fits(assigner)) {
            state.recut(assigner);
        }
        if let Some(max_jump) = self.rules.generator.max_jump() {
            let own = states.iter_mut().flat_map(|state| &mut state.generator);
            own.for_each(|generator| generator.guard_with(max_jump));
        }
        self.held = Held::of(states, &self.rules);
        Ok(())
    }
}

/// What is stored is a list of key states, however the windows are held.
impl<T: Accumulator + Serialize, K: Clone + Ord + Hash + Serialize> Serialize for Held<T, K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let windows = match self {
            Held::ByWindow(windows) => windows.sorted_by_key(),
            Held::ByKey(keys) => return serializer.collect_seq(keys.in_use().collect::<Vec<_>>()),
        };
        let keys = || windows.chunk_by(|a, b| a.0 == b.0);
        let mut list = serializer.serialize_seq(Some(keys().count()))?;
        keys().try_for_each(|windows| {
            list.serialize_element(&KeyState::with_open_windows(windows))
        })?;
        list.end()
    }
}

/// It is generic over its parts so that it can be written from borrowed ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Snapshot")]
struct SnapshotParts<S, R, T> {
    version: u32,
    watermark: Watermark,
    max_delay: Option<u64>,
    inputs: Vec<WatermarkGenerator>,
    #[serde(rename = "lanes")]
    keys: S,
    results: R,
    #[serde(
        deserialize_with = "late_events",
        bound(deserialize = "T: Accumulator + Deserialize<'de>")
    )]
    late: T,
    /// The assigner's description of itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    windows: Option<String>,
}

const FIELDS: &[&str] = &[
    "version",
    "watermark",
    "max_delay",
    "inputs",
    "lanes",
    "results",
    "late",
    "windows",
];

type Owned<T, K> = SnapshotParts<Vec<KeyState<T, K>>, Results<T, K>, T>;

/// Everything that events have changed in a manager, as a value of its own. It can be a field of
/// your checkpoint, in any `serde` format, and later releases can read it.
///
/// ```
/// # use highwater::*;
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Checkpoint {
///     offset: u64,
///     windows: Snapshot<Vec<char>>,
/// }
///
/// let fresh = WindowManager::new(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(5));
/// let (mut before, mut after) = (fresh.clone(), fresh);
/// before.add_event(2, 'a');
/// let saved = serde_json::to_string(&Checkpoint { offset: 1, windows: before.to_snapshot() })?;
///
/// let checkpoint: Checkpoint = serde_json::from_str(&saved)?;
/// after.restore_snapshot(checkpoint.windows)?;
/// assert_eq!(after.windows(), before.windows());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Snapshot<T, K = ()>(Owned<T, K>);

impl<T: Accumulator, K: Clone> Snapshot<T, K> {
    /// Every accumulator, with its key and the span of its windows, for checking a stored snapshot.
    #[doc(hidden)]
    pub fn contents(&self) -> impl Iterator<Item = (Window, &K, &T)> {
        let results = self
            .0
            .results
            .iter()
            .map(|it| (it.window, &it.key, &it.value));
        let held = self
            .0
            .keys
            .iter()
            .flat_map(|state| state.spans().map(|(span, value)| (span, &state.key, value)));
        held.chain(results)
    }
}

/// Why a manager cannot go on from a snapshot: it is damaged, or is of other windows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RestoreError(String);

impl fmt::Display for RestoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for RestoreError {}

impl<'de, T: Accumulator + DeserializeOwned, K: DeserializeOwned> Deserialize<'de>
    for Snapshot<T, K>
{
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_struct("Snapshot", FIELDS, AnyVersion(PhantomData))
            .map(Self)
    }
}

/// A format without field names cannot tell that a field is absent, so there the version has to
/// decide how many are read. A derived implementation cannot do that.
struct AnyVersion<T, K>(PhantomData<(T, K)>);

impl<'de, T: Accumulator + DeserializeOwned, K: DeserializeOwned> Visitor<'de>
    for AnyVersion<T, K>
{
    type Value = Owned<T, K>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a snapshot of a window manager")
    }

    fn visit_map<M: MapAccess<'de>>(self, fields: M) -> Result<Self::Value, M::Error> {
        let saved = SnapshotParts::deserialize(MapAccessDeserializer::new(fields))?;
        known(saved.version).map(|_| saved)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut fields: S) -> Result<Self::Value, S::Error> {
        let fields = &mut fields;
        let version = known(next(fields)?)?;
        Ok(SnapshotParts {
            version,
            watermark: next(fields)?,
            max_delay: next(fields)?,
            inputs: next(fields)?,
            keys: next(fields)?,
            results: next(fields)?,
            late: next(fields)?,
            windows: if version == 1 { None } else { next(fields)? },
        })
    }
}

fn known<E: Error>(version: u32) -> Result<u32, E> {
    match version {
        1 | 2 => Ok(version),
        _ => Err(E::custom("the snapshot is from a newer release")),
    }
}

fn next<'de, V: Deserialize<'de>, S: SeqAccess<'de>>(fields: &mut S) -> Result<V, S::Error> {
    fields
        .next_element()?
        .ok_or_else(|| S::Error::custom("the snapshot is cut short"))
}

/// Skips `late` where it can only be the default value, because that may not be readable: JSON
/// writes a maximum that starts at −∞ as `null`.
fn late_events<'de, T, D>(from: D) -> Result<T, D::Error>
where
    T: Accumulator + Deserialize<'de>,
    D: Deserializer<'de>,
{
    if T::HOLDS_LATE_EVENTS {
        T::deserialize(from)
    } else {
        IgnoredAny::deserialize(from).map(|_| T::default())
    }
}
