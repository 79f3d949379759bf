use serde::{Deserialize, Serialize};

/// One accumulator of one key: a slice of tumbling or sliding windows, or a whole session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Piece")]
pub struct Pane<T> {
    /// The end of the newest window that this pane is part of.
    pub end: i64,
    pub value: T,
}
