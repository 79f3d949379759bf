//! Stored counts of events.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Years of events at full speed, and yet so few that adding counts up does not overflow.
pub const MOST: u64 = 1 << 52;

pub fn read<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    match u64::deserialize(from)? {
        count @ ..=MOST => Ok(count),
        count => Err(D::Error::custom(format!("{count} is too many events"))),
    }
}
