//! What a snapshot stores. The names and the order of the fields, here and in the types that they
//! hold, are a stored format. Version 2 is version 1 followed by `windows`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::windowing::key_state::{KeyState, Results};
use crate::windowing::results::Accumulator;
use crate::windowing::watermark::{Watermark, WatermarkGenerator};

/// It is generic over its parts so that it can be written from borrowed ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Snapshot")]
pub struct Fields<S, R, T> {
    pub version: u32,
    pub watermark: Watermark,
    pub max_delay: Option<u64>,
    pub inputs: Vec<WatermarkGenerator>,
    #[serde(rename = "lanes")]
    pub keys: S,
    pub results: R,
    #[serde(
        deserialize_with = "late_events",
        bound(deserialize = "T: Accumulator + Deserialize<'de>")
    )]
    pub late: T,
    /// The assigner's description of itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<String>,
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

type Owned<T, K> = Fields<Vec<KeyState<T, K>>, Results<T, K>, T>;

/// The version of a snapshot that has, or lacks, the field `windows`.
pub fn version(has_windows: bool) -> u32 {
    if has_windows { 2 } else { 1 }
}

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
pub struct Snapshot<T, K = ()>(pub(super) Owned<T, K>);

/// Why a manager cannot go on from a snapshot: it is damaged, or is of other windows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RestoreError(pub(super) String);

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
        let saved = Fields::deserialize(MapAccessDeserializer::new(fields))?;
        known(saved.version).map(|_| saved)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut fields: S) -> Result<Self::Value, S::Error> {
        let fields = &mut fields;
        let version = known(next(fields)?)?;
        Ok(Fields {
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
