//! Windows that follow a calendar or a zone's clocks, and so differ in length.

use std::cell::Cell;

use anyhow::{Result, bail, ensure};
use chrono::{Datelike, Months, NaiveDate, NaiveTime};
use highwater::{Assignment, SlidingWindowAssigner, Window, WindowAssigner};

use super::duration::{Duration, Size};
use super::zone::{Shown, Zone};
use super::{DAY, Local, Time};

#[derive(Clone, Debug)]
pub struct Calendar {
    zone: Zone,
    /// Shifts the starts on the local clock.
    offset: i64,
    shape: Shape,
    tumbles: bool,
    /// The last two slices: working one out takes several look-ups in the zone's table.
    recent: Cell<[Option<Slice>; 2]>,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    /// Ordinary windows over the numbers of days or months since 1970.
    Counted {
        unit: Unit,
        windows: SlidingWindowAssigner,
        slide: i64,
    },
    /// A window starts when the clock shows or skips a multiple of `step`. It lasts for `size`,
    /// or else until the next one starts.
    Clock { step: i64, size: Option<i64> },
}

#[derive(Clone, Copy, Debug)]
enum Unit {
    Day,
    Month,
}

#[derive(Clone, Copy, Debug)]
struct Slice {
    windows: Assignment,
    end: i64,
}

impl Calendar {
    /// `origin` is the number of the day or month from which windows are counted. 1970 begins with 0.
    pub fn new(size: Size, slide: Size, origin: i64, offset: Duration, zone: Zone) -> Result<Self> {
        let counted = |unit, size, slide| -> Result<Shape> {
            let windows = SlidingWindowAssigner::new(size, slide)?.with_offset(origin);
            Ok(Shape::Counted {
                unit,
                windows,
                slide,
            })
        };
        let (length, step) = (size.length().0, slide.length().0);
        let shape = match (size, slide) {
            (Size::Months(size), Size::Months(slide)) => counted(Unit::Month, size, slide)?,
            (Size::Months(_), _) | (_, Size::Months(_)) => {
                bail!("--size and --slide must both be in months, or neither")
            }
            (Size::Days(_) | Size::Weeks(_), Size::Days(_) | Size::Weeks(_)) => {
                counted(Unit::Day, length / DAY, step / DAY)?
            }
            (Size::Fixed(_), Size::Fixed(_)) => {
                ensure!(
                    step < DAY && DAY % step == 0,
                    "with --tz, windows cannot start every {slide}: use d, w or mo, or a shorter \
                     time that divides a day"
                );
                ensure!(
                    length == step || length >= 2 * step,
                    "with --tz, --size must be at least twice --slide, or events would fall \
                     between windows when the clocks go back"
                );
                Shape::Clock {
                    step,
                    size: (length != step).then_some(length),
                }
            }
            _ => bail!(
                "with --tz, a day is not always 24h: give --size and --slide both in days or \
                 weeks, or both in hours or less"
            ),
        };
        Ok(Self {
            zone,
            offset: offset.0,
            shape,
            tumbles: size == slide,
            recent: Cell::default(),
        })
    }

    /// The end of the slice that holds `time`.
    pub fn slice_end(&self, time: i64) -> i64 {
        self.slice(time).end
    }

    fn slice(&self, time: i64) -> Slice {
        // Far enough out for every window of the years that we take, and within chrono's range.
        let time = time.clamp(Time::MIN.0 - Duration::MAX.0, Time::MAX.0 + Duration::MAX.0);
        let recent = self.recent.get();
        let holds = |slice: &Slice| (slice.windows.slice_start..slice.end).contains(&time);
        recent.into_iter().flatten().find(holds).unwrap_or_else(|| {
            let slice = self.work_out(time);
            self.recent.set([Some(slice), recent[0]]);
            slice
        })
    }

    fn work_out(&self, time: i64) -> Slice {
        let (windows, next_start) = match self.shape {
            Shape::Counted {
                unit,
                windows,
                slide,
            } => {
                let counted = windows.assign(self.number_of(unit, time));
                let at = |number| self.start_of(unit, number);
                let place = |window: Window| Window {
                    start: at(window.start),
                    end: at(window.end),
                };
                let (oldest, newest) = (place(counted.oldest), place(counted.newest));
                let windows = Assignment {
                    oldest,
                    newest,
                    slice_start: at(counted.slice_start),
                };
                (windows, at(counted.newest.start + slide))
            }
            Shape::Clock { step, size: None } => {
                let (start, end) = (self.last_mark(step, time), self.next_mark(step, time));
                (Window { start, end }.into(), end)
            }
            Shape::Clock {
                step,
                size: Some(size),
            } => {
                let from = |start| Window {
                    start,
                    end: start + size,
                };
                let newest = from(self.last_mark(step, time));
                let oldest = from(self.next_mark(step, time - size));
                let slice_start = newest
                    .start
                    .max(from(self.last_mark(step, time - size)).end);
                (
                    Assignment {
                        oldest,
                        newest,
                        slice_start,
                    },
                    self.next_mark(step, time),
                )
            }
        };
        Slice {
            windows,
            end: next_start.min(windows.oldest.end),
        }
    }

    /// When the day or month with this number begins.
    fn start_of(&self, unit: Unit, number: i64) -> i64 {
        let midnight = match unit {
            Unit::Day => Local(number * DAY),
            Unit::Month => {
                let (year, month) = (1970 + number.div_euclid(12), number.rem_euclid(12) + 1);
                let first = NaiveDate::from_ymd_opt(year as i32, month as u32, 1);
                first.unwrap_or_default().and_time(NaiveTime::MIN).into()
            }
        };
        self.zone.when_reached(Local(midnight.0 + self.offset)).0
    }

    /// The number of the last day or month that has begun at `time`.
    fn number_of(&self, unit: Unit, time: i64) -> i64 {
        let shown = Local(self.clock(time));
        let number = match unit {
            Unit::Day => shown.0.div_euclid(DAY),
            Unit::Month => {
                let date = shown.civil();
                i64::from(date.year() - 1970) * 12 + i64::from(date.month0())
            }
        };
        // Clocks that are set back across the start do not bring the old day back.
        number + i64::from(self.start_of(unit, number + 1) <= time)
    }

    /// What the clock shows at `time`, less the offset.
    fn clock(&self, time: i64) -> i64 {
        time + self.zone.offset_at(Time(time)) - self.offset
    }

    /// Whether the clock shows or skips a multiple of `step` at `time`.
    fn is_mark(&self, step: i64, time: i64) -> bool {
        let (before, now) = (self.clock(time - 1), self.clock(time));
        now.rem_euclid(step) == 0 || before.div_euclid(step) < now.div_euclid(step)
    }

    fn last_mark(&self, step: i64, time: i64) -> i64 {
        let mark = time - self.clock(time).rem_euclid(step);
        match self.zone.clock_change(mark, time) {
            None => mark,
            Some(change) if self.is_mark(step, change) => change,
            Some(change) => self.last_mark(step, change - 1),
        }
    }

    fn next_mark(&self, step: i64, time: i64) -> i64 {
        let mark = time + step - self.clock(time).rem_euclid(step);
        match self.zone.clock_change(time, mark) {
            None => mark,
            Some(change) if self.is_mark(step, change) => change,
            Some(change) => self.next_mark(step, change),
        }
    }
}

impl WindowAssigner for Calendar {
    fn assign(&self, time: i64) -> Assignment {
        self.slice(time).windows
    }

    fn tumbles(&self) -> bool {
        self.tumbles
    }
}

/// The start of the window that is `distance` before the one at `start`. Days and months go by the
/// zone's calendar, which may not have such a time.
pub fn earlier_start(start: i64, distance: Size, size: Size, zone: Zone) -> Option<i64> {
    let is_in_days = !matches!(size, Size::Fixed(_));
    // A day whose first hour is skipped still counts from its midnight.
    let before = Time(start - i64::from(is_in_days));
    let shown = Local(start + zone.offset_at(Time(start)).min(zone.offset_at(before)));
    let earlier = match distance {
        Size::Fixed(Duration(length)) => return Some(start - length),
        Size::Days(_) | Size::Weeks(_) => Local(shown.0 - distance.length().0),
        Size::Months(count) => {
            let earlier = shown.civil().checked_sub_months(Months::new(count as u32));
            // The last of a long month has no counterpart, unless windows are months.
            let is_in_months = matches!(size, Size::Months(_));
            earlier
                .filter(|it| is_in_months || it.day() == shown.civil().day())?
                .into()
        }
    };
    match zone.when(earlier) {
        Shown::Skipped(_) if !is_in_days => None,
        Shown::Once(time) | Shown::Twice(time, _) | Shown::Skipped(time) => Some(time.0),
    }
}
