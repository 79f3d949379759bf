//! The assigner that the options ask for.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use highwater::{
    Assignment, CumulativeWindowAssigner, SessionWindowAssigner, SlidingWindowAssigner,
    TumblingWindowAssigner, Window, WindowAssigner,
};

use super::options::Options;
use crate::time::{Calendar, Duration, Offset, Size, Time, Zone};

/// The limit on size ÷ slide, and on size ÷ step.
const MAX_OVERLAP: i64 = 100_000;
/// The days from the start of 1970 to its first Monday.
const FIRST_MONDAY: i64 = 4;

pub const ALL_TIME: Window = Window {
    start: Time::MIN.0,
    end: Time::MAX.0 + 1,
};

#[derive(Clone, Debug)]
pub enum Windows {
    /// Without `--size` or `--gap`, time is not cut up.
    Global,
    Tumbling(TumblingWindowAssigner),
    Sliding(SlidingWindowAssigner, Duration),
    Session(SessionWindowAssigner),
    Calendar(Box<Calendar>),
    Steps(Box<CumulativeWindowAssigner<Windows>>),
    /// The slices of other windows, each as a window of its own.
    SlicesOf(Box<Windows>),
}

impl Windows {
    /// Partials are gathered for each tumbling window, slice or session.
    pub fn new(options: &Options, is_partial: bool) -> Result<Self> {
        let mut windows = Self::whole(options, options.time.tz.unwrap_or_default())?;
        if let Some(step) = options.step {
            let size = options.size.context("--step needs --size")?;
            ensure!(
                options.slide.is_none(),
                "--step does not go with --slide, because steps need windows that lie back to back"
            );
            ensure!(step.0 > 0, "--step must be above zero");
            ensure!(
                step.0.saturating_mul(MAX_OVERLAP) >= size.length().0,
                "--size ÷ --step is above the limit of 100,000; choose a longer --step"
            );
            windows = Self::Steps(CumulativeWindowAssigner::within(windows, step.0)?.into());
        }
        let has_slices =
            is_partial && (options.gap.is_some() || options.is_sliding() || options.step.is_some());
        Ok(if has_slices {
            Self::SlicesOf(windows.into())
        } else {
            windows
        })
    }

    pub fn whole(options: &Options, zone: Zone) -> Result<Self> {
        let offset = options.offset.unwrap_or(Offset::NONE);
        match (options.size, options.gap) {
            (Some(_), Some(_)) => bail!("give --size or --gap, not both"),
            (Some(size), None) => Self::fixed(size, options.slide.unwrap_or(size), offset, zone),
            (None, _) if options.slide.is_some() => bail!("--slide needs --size"),
            (None, _) if offset != Offset::NONE => bail!("--offset needs --size"),
            (None, Some(gap)) => Ok(Self::Session(
                SessionWindowAssigner::new(gap.0).context("--gap")?,
            )),
            (None, None) => Ok(Self::Global),
        }
    }

    fn fixed(size: Size, slide: Size, offset: Offset, zone: Zone) -> Result<Self> {
        let (length, step) = (size.length(), slide.length());
        ensure!(
            step <= length,
            "--slide {slide} is above --size {size}, so events would fall between windows"
        );
        ensure!(
            step.0.saturating_mul(MAX_OVERLAP) >= length.0,
            "--size ÷ --slide is above the limit of 100,000; choose a longer --slide"
        );
        let either = |is: fn(Size) -> bool| is(size) || is(slide);
        let in_weeks = either(|size| matches!(size, Size::Weeks(_)));
        let (origin, offset) = match (offset, size) {
            (Offset::Months(count), Size::Months(_)) => (count, Duration(0)),
            (Offset::Months(_), _) => bail!("an --offset in months needs a --size in months"),
            (Offset::By(offset), _) => (if in_weeks { FIRST_MONDAY } else { 0 }, offset),
        };
        let shift = Size::Days(origin).length().0 + offset.0;
        Ok(
            if !zone.is_utc() || either(|size| matches!(size, Size::Months(_))) {
                Self::Calendar(Calendar::new(size, slide, origin, offset, zone)?.into())
            } else if step == length {
                Self::Tumbling(TumblingWindowAssigner::new(length.0)?.with_offset(shift))
            } else {
                Self::Sliding(
                    SlidingWindowAssigner::new(length.0, step.0)?.with_offset(shift),
                    step,
                )
            },
        )
    }

    pub fn is_global(&self) -> bool {
        matches!(self, Self::Global)
    }

    /// Whether every window of `time` starts and ends within `range`.
    pub fn fit(&self, time: Time, range: &RangeInclusive<Time>) -> bool {
        if let Self::SlicesOf(windows) = self {
            return windows.fit(time, range);
        }
        let Assignment { oldest, newest, .. } = self.assign(time.0);
        self.is_global()
            || (range.contains(&Time(oldest.start)) && range.contains(&Time(newest.end)))
    }

    /// Where a stored slice belongs today. A zone's rules may have changed since it was cut.
    pub fn recut(&self, slice: Window, zone: Zone) -> Window {
        match self {
            Self::Calendar(_) | Self::Steps(_) if !zone.is_utc() && slice.start < slice.end => {
                self.slice(slice.start.midpoint(slice.end - 1))
            }
            _ => slice,
        }
    }

    /// The slice that holds `time`; for sessions, what an event at that time covers.
    pub fn slice(&self, time: i64) -> Window {
        let Assignment {
            oldest,
            newest,
            slice_start,
        } = self.assign(time);
        let end = match self {
            Self::Sliding(_, slide) => oldest.end.min(newest.start.saturating_add(slide.0)),
            Self::Calendar(calendar) => calendar.slice_end(time),
            _ => oldest.end,
        };
        Window {
            start: slice_start,
            end,
        }
    }
}

impl WindowAssigner for Windows {
    #[inline(always)]
    fn assign(&self, time: i64) -> Assignment {
        match self {
            Self::Global => ALL_TIME.into(),
            Self::Tumbling(windows) => windows.assign(time),
            Self::Sliding(windows, _) => windows.assign(time),
            Self::Session(windows) => windows.assign(time),
            Self::Calendar(windows) => windows.assign(time),
            Self::Steps(windows) => windows.assign(time),
            Self::SlicesOf(windows) => windows.slice(time).into(),
        }
    }

    fn tumbles(&self) -> bool {
        match self {
            Self::Global | Self::Tumbling(_) => true,
            Self::Calendar(calendar) => calendar.tumbles(),
            Self::SlicesOf(_) => !self.merges(),
            _ => false,
        }
    }

    fn merges(&self) -> bool {
        match self {
            Self::SlicesOf(windows) => matches!(**windows, Self::Session(_)),
            windows => matches!(windows, Self::Session(_)),
        }
    }
}
