//! Which windows an event belongs to.

use serde::{Deserialize, Serialize};

use super::results::Error;

/// The times from `start` up to, but not including, `end`.
///
/// A window that would reach beyond the range of `i64` is cut off there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The first time in the window.
    pub start: i64,
    /// The first time after the window.
    pub end: i64,
}

/// The windows that hold a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The window that ends first.
    pub oldest: Window,
    /// The window that ends last.
    pub newest: Window,
    /// The latest start or end of any window at or before the time. The times from here to the
    /// next start or end form a *slice*: they share all their windows, and so one accumulator.
    pub slice_start: i64,
}

impl From<Window> for Assignment {
    /// The assignment of a time that is in this window alone.
    fn from(window: Window) -> Self {
        Assignment {
            oldest: window,
            newest: window,
            slice_start: window.start,
        }
    }
}

/// Cuts time into windows. Implement it for windows of your own, such as business days.
///
/// Every time must be in at least one window. Windows may share a start, but one that starts later
/// must end later. The manager does not check this: it puts an event into the windows that
/// [`assign`](Self::assign) returns, and judges it by their ends, even if they do not hold its
/// time.
///
/// To choose the windows at run time, use a `Box<dyn WindowAssigner>`, with `Send` or `Send + Sync`
/// if you need them. A box cannot be cloned, so its manager has neither `clone` nor
/// [`windows`](crate::WindowManager::windows).
///
/// ```
/// # use highwater::*;
/// /// In hours: a day shift from 6 to 22, and a night shift.
/// struct Shifts;
///
/// impl WindowAssigner for Shifts {
///     fn assign(&self, hour: i64) -> Assignment {
///         let morning = hour - (hour - 6).rem_euclid(24);
///         let (start, len) = if hour < morning + 16 { (morning, 16) } else { (morning + 16, 8) };
///         Window { start, end: start + len }.into()
///     }
/// }
///
/// let mut manager = WindowManager::new(Shifts, WatermarkGenerator::new(0));
/// manager.add_event(23, "alarm");
/// manager.flush();
/// assert_eq!(manager.current_watermark(), Watermark::At(30));
/// ```
pub trait WindowAssigner {
    /// The windows that hold `time`.
    fn assign(&self, time: i64) -> Assignment;

    /// Whether windows of one key that overlap or touch become one, as sessions do.
    fn merges(&self) -> bool {
        false
    }

    /// Whether the windows lie back to back, so that each time is in exactly one. The results are
    /// the same without saying so, but with many keys they come several times faster.
    fn tumbles(&self) -> bool {
        false
    }

    /// A text that is equal for two assigners exactly if they cut the same windows. Snapshots store
    /// it, so it must never change, and [`restore`](crate::WindowManager::restore) refuses one with
    /// another text. With `None`, the default, `restore` does not check the windows.
    fn describe(&self) -> Option<String> {
        None
    }
}

// An implementation for every `Box<A>` would conflict with one that a user has for a box of theirs.
macro_rules! forward_through_box {
    ($($boxed:ty),+) => {$(
        impl WindowAssigner for Box<$boxed> {
            fn assign(&self, time: i64) -> Assignment {
                (**self).assign(time)
            }

            fn merges(&self) -> bool {
                (**self).merges()
            }

            fn tumbles(&self) -> bool {
                (**self).tumbles()
            }

            fn describe(&self) -> Option<String> {
                (**self).describe()
            }
        }
    )+};
}

forward_through_box!(
    dyn WindowAssigner + '_,
    dyn WindowAssigner + Send + '_,
    dyn WindowAssigner + Send + Sync + '_
);

/// Windows of one size, back to back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TumblingWindowAssigner {
    size: i64,
    /// In `0..size`.
    offset: i64,
}

impl TumblingWindowAssigner {
    /// Windows of `size` ticks, one of which starts at 0.
    ///
    /// ```
    /// # use highwater::{Error, TumblingWindowAssigner};
    /// assert!(TumblingWindowAssigner::new(1).is_ok());
    /// assert_eq!(TumblingWindowAssigner::new(0), Err(Error::NotPositive));
    /// ```
    pub fn new(size: i64) -> Result<Self, Error> {
        Ok(Self {
            size: positive(size)?,
            offset: 0,
        })
    }

    /// Shifts the windows so that one starts at `offset`, which may be negative.
    ///
    /// ```
    /// # use highwater::TumblingWindowAssigner;
    /// let windows = TumblingWindowAssigner::new(10)?.with_offset(-3);
    /// assert_eq!([6, 7].map(|time| windows.assign_window(time)), [-3, 7]);
    /// # Ok::<(), highwater::Error>(())
    /// ```
    #[must_use]
    pub fn with_offset(self, offset: i64) -> Self {
        Self {
            offset: offset.rem_euclid(self.size),
            ..self
        }
    }

    /// The start of the window that holds `time`. Negative times round down too.
    ///
    /// ```
    /// # use highwater::TumblingWindowAssigner;
    /// let windows = TumblingWindowAssigner::new(10)?;
    /// assert_eq!([2, 9, 10, 25].map(|time| windows.assign_window(time)), [0, 0, 10, 20]);
    /// assert_eq!([-1, -10, -11].map(|time| windows.assign_window(time)), [-10, -10, -20]);
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn assign_window(&self, time: i64) -> i64 {
        self.assign(time).newest.start
    }

    /// How far `time` is into its window. Written so that no step can overflow.
    #[inline(always)]
    fn phase(&self, time: i64) -> i64 {
        // Unsigned division has fewer cases to check.
        let phase = match u64::try_from(time) {
            Ok(time) => (time % self.size as u64) as i64,
            Err(_) => time.rem_euclid(self.size),
        } - self.offset;
        if phase < 0 { phase + self.size } else { phase }
    }
}

impl WindowAssigner for TumblingWindowAssigner {
    fn assign(&self, time: i64) -> Assignment {
        window_around(time, self.phase(time), self.size).into()
    }

    fn tumbles(&self) -> bool {
        true
    }

    fn describe(&self) -> Option<String> {
        Some(describe_fixed(self.size, self))
    }
}

/// Windows of one size that overlap: a new one starts at every slide.
///
/// ```
/// # use highwater::{SlidingWindowAssigner, Window, WindowAssigner};
/// let windows = SlidingWindowAssigner::new(10, 4)?.assign(11);
/// assert_eq!(windows.oldest, Window { start: 4, end: 14 });
/// assert_eq!(windows.newest, Window { start: 8, end: 18 });
/// assert_eq!(windows.slice_start, 10); // where [0, 10) ended
/// # Ok::<(), highwater::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlidingWindowAssigner {
    size: i64,
    starts: TumblingWindowAssigner,
    /// How much later than the oldest of its windows the newest can start: the largest multiple
    /// of the slide that is below the size.
    reach: i64,
}

impl SlidingWindowAssigner {
    /// Windows of `size` ticks that start at the multiples of `slide`. The size need not be a
    /// multiple of the slide, but may not be below it.
    pub fn new(size: i64, slide: i64) -> Result<Self, Error> {
        if slide > positive(size)? {
            return Err(Error::SlideAboveSize);
        }
        Ok(Self {
            size,
            starts: TumblingWindowAssigner::new(slide)?,
            reach: (size - 1) / slide * slide,
        })
    }

    /// Shifts the windows so that one starts at `offset`, which may be negative.
    #[must_use]
    pub fn with_offset(self, offset: i64) -> Self {
        Self {
            starts: self.starts.with_offset(offset),
            ..self
        }
    }
}

impl WindowAssigner for SlidingWindowAssigner {
    #[inline(always)]
    fn assign(&self, time: i64) -> Assignment {
        let slide = self.starts.size;
        let into_newest = self.starts.phase(time);
        // The window that started `reach` before the newest may have ended by now.
        let has_ended = into_newest >= self.size - self.reach;
        let into_oldest = into_newest + (self.reach - if has_ended { slide } else { 0 });
        let since_last_end = slide - (self.size - into_oldest);
        Assignment {
            oldest: window_around(time, into_oldest, self.size),
            newest: window_around(time, into_newest, self.size),
            slice_start: time.saturating_sub(into_newest.min(since_last_end)),
        }
    }

    fn describe(&self) -> Option<String> {
        Some(describe_fixed(self.size, &self.starts))
    }
}

/// Running totals, as Flink's `CUMULATE`: windows that share a start, each a step longer than the
/// one before, up to a whole window.
///
/// ```
/// # use highwater::*;
/// let steps = CumulativeWindowAssigner::new(10, 4)?;
/// let mut manager = WindowManager::new(steps, WatermarkGenerator::new(0));
/// for time in [1, 5, 10] {
///     manager.add_event(time, time);
/// }
/// let rows = manager.drain_closed().map(|row| (row.window.start, row.window.end, row.value));
/// assert!(rows.eq([(0, 4, vec![1]), (0, 8, vec![1, 5]), (0, 10, vec![1, 5])]));
/// # Ok::<(), highwater::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CumulativeWindowAssigner<A = TumblingWindowAssigner> {
    whole: A,
    step: i64,
}

impl CumulativeWindowAssigner {
    /// Whole windows of `size` ticks, one of which starts at 0. The last step of each is cut at its
    /// end.
    pub fn new(size: i64, step: i64) -> Result<Self, Error> {
        Self::within(TumblingWindowAssigner::new(size)?, step)
    }

    /// Shifts the windows so that one starts at `offset`, which may be negative.
    #[must_use]
    pub fn with_offset(self, offset: i64) -> Self {
        Self {
            whole: self.whole.with_offset(offset),
            ..self
        }
    }
}

impl<A: WindowAssigner> CumulativeWindowAssigner<A> {
    /// Steps within windows of your own, such as local days. Their assigner must say that it
    /// [tumbles](WindowAssigner::tumbles).
    ///
    /// ```
    /// # use highwater::*;
    /// let sessions = SessionWindowAssigner::new(10)?;
    /// assert_eq!(CumulativeWindowAssigner::within(sessions, 2), Err(Error::NotTumbling));
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn within(whole: A, step: i64) -> Result<Self, Error> {
        if !whole.tumbles() {
            return Err(Error::NotTumbling);
        }
        Ok(Self {
            whole,
            step: positive(step)?,
        })
    }
}

impl<A: WindowAssigner> WindowAssigner for CumulativeWindowAssigner<A> {
    fn assign(&self, time: i64) -> Assignment {
        let whole = self.whole.assign(time).newest;
        let into_step = time.abs_diff(whole.start) % self.step as u64;
        let step = window_around(time, into_step as i64, self.step);
        Assignment {
            oldest: Window {
                end: step.end.min(whole.end),
                ..whole
            },
            newest: whole,
            slice_start: step.start,
        }
    }

    fn describe(&self) -> Option<String> {
        Some(format!("{}, step {}", self.whole.describe()?, self.step))
    }
}

/// Bursts of activity: an event covers a gap from its own time, and windows of one key that
/// overlap or touch become one.
///
/// ```
/// # use highwater::{SessionWindowAssigner, WatermarkGenerator, WindowManager};
/// let sessions = SessionWindowAssigner::new(5)?;
/// let mut manager = WindowManager::new(sessions, WatermarkGenerator::unbounded());
/// for time in [0, 5, 11] {
///     manager.add_event(time, ());
/// }
/// let bounds = manager.windows().into_iter().map(|open| (open.window.start, open.window.end));
/// assert!(bounds.eq([(0, 10), (11, 16)]));
/// # Ok::<(), highwater::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionWindowAssigner {
    gap: i64,
}

impl SessionWindowAssigner {
    /// Sessions that end `gap` ticks after their last event.
    pub fn new(gap: i64) -> Result<Self, Error> {
        Ok(Self {
            gap: positive(gap)?,
        })
    }
}

impl WindowAssigner for SessionWindowAssigner {
    fn assign(&self, time: i64) -> Assignment {
        window_around(time, 0, self.gap).into()
    }

    fn merges(&self) -> bool {
        true
    }

    fn describe(&self) -> Option<String> {
        Some(format!("sessions with gap {}", self.gap))
    }
}

/// Tumbling windows are sliding windows whose slide is their size, so both are described alike.
fn describe_fixed(size: i64, starts: &TumblingWindowAssigner) -> String {
    let (slide, offset) = (starts.size, starts.offset);
    format!("size {size}, slide {slide}, offset {offset}")
}

/// The window of `size` that started `elapsed` before `time`.
fn window_around(time: i64, elapsed: i64, size: i64) -> Window {
    Window {
        start: time.saturating_sub(elapsed),
        end: time.saturating_add(size - elapsed),
    }
}

fn positive(length: i64) -> Result<i64, Error> {
    if length > 0 {
        Ok(length)
    } else {
        Err(Error::NotPositive)
    }
}
