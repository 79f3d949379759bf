//! The functions of `--agg`.

use anyhow::{Context, Result};

use crate::json::Decimal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    First,
    Last,
    Distinct,
    Collect,
    Percentile(Rank),
    Median,
    Share,
    Duration,
    Sequence,
    Increase,
}

/// The form in which a cell needs a field's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    Presence,
    Number,
    Json,
    Key,
}

impl Function {
    pub(super) fn parse(name: &str) -> Result<Self> {
        Ok(match name {
            "count" => Self::Count,
            "sum" => Self::Sum,
            "avg" => Self::Avg,
            "min" => Self::Min,
            "max" => Self::Max,
            "first" => Self::First,
            "last" => Self::Last,
            "distinct" => Self::Distinct,
            "collect" => Self::Collect,
            "median" => Self::Median,
            "share" => Self::Share,
            "duration" => Self::Duration,
            "sequence" => Self::Sequence,
            "increase" => Self::Increase,
            _ => Self::Percentile(name.strip_prefix('p').and_then(Rank::parse).context(
                "write FN or FN:FIELD, like avg:bytes; the functions are count, sum, min, max, avg, \
                 median, first, last, distinct, collect, sequence, increase, share, duration and \
                 percentiles from p0 to p100, like p99.9",
            )?),
        })
    }

    /// The function whose cell this one reads, and what that cell needs.
    pub(super) fn source(self) -> (Self, Need) {
        match self {
            Self::Count | Self::Duration => (self, Need::Presence),
            Self::Share => (Self::Count, Need::Presence),
            Self::Sum | Self::Min | Self::Max | Self::Increase => (self, Need::Number),
            Self::Avg => (Self::Sum, Need::Number),
            Self::Percentile(_) | Self::Median => (Self::Percentile(Rank::default()), Need::Number),
            Self::First | Self::Last | Self::Collect | Self::Sequence => (self, Need::Json),
            Self::Distinct => (self, Need::Key),
        }
    }
}

/// A percentage, in billionths of a percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rank(u64);

impl Rank {
    const ALL: u64 = 100_000_000_000;
    pub const MIDDLE: Rank = Rank(Self::ALL / 2);

    fn parse(text: &str) -> Option<Self> {
        let plain = text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.');
        let share = Decimal::parse(text.as_bytes())?
            .floor_scaled(9)?
            .unsigned_abs();
        (plain && share <= Self::ALL).then_some(Rank(share))
    }

    /// The position, from 0, of the nearest rank among `count` values.
    pub fn index(self, count: usize) -> usize {
        let rank = (u128::from(self.0) * count as u128).div_ceil(Self::ALL.into());
        (rank as usize).saturating_sub(1)
    }
}
