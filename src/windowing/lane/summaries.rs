//! Puts a window together from many slices without visiting each one every time.
//!
//! Time is cut into aligned stretches of 8, 64, 512… ticks. A long window is the merge of the few
//! stretches that it covers, and each of those is merged once and remembered. Which merges happen
//! in which order depends on the slices alone, never on what is remembered, so float sums come out
//! the same after a restart.

use std::collections::BTreeMap;

use super::Piece;
use crate::windowing::assigner::Window;
use crate::windowing::results::Accumulator;
use crate::windowing::time_map::TimeMap;

/// A stretch is made of `2^STEP` shorter ones.
const STEP: u32 = 3;
/// So many slices are merged one by one.
const FEW: usize = 16;

/// The merged slices of stretches, by their start and the logarithm of their length.
#[derive(Clone, Debug, Default)]
pub struct Summaries<T>(BTreeMap<(i64, u32), T>);

impl<T> Summaries<T> {
    /// The slice that starts at `time` has changed.
    pub fn forget_around(&mut self, time: i64) {
        for scale in (0..i64::BITS).step_by(STEP as usize) {
            self.0.remove(&(time >> scale << scale, scale));
        }
    }

    /// The slices up to `time` are gone.
    pub fn forget_until(&mut self, time: i64) {
        while let Some(oldest) = self.0.first_entry()
            && oldest.key().0 <= time
        {
            oldest.remove();
        }
    }
}

pub(super) fn combine<T: Accumulator>(
    slices: &TimeMap<Piece<T>>,
    summaries: &mut Option<Box<Summaries<T>>>,
    window: Window,
) -> T {
    let scale = window.end.abs_diff(window.start).max(2).ilog2() - 1;
    let mut total = T::default();
    merge_into(&mut total, slices, summaries, window, scale / STEP * STEP);
    total
}

/// Merges the slices that start in `span`, by way of stretches of length `2^scale`.
fn merge_into<T: Accumulator>(
    total: &mut T,
    slices: &TimeMap<Piece<T>>,
    summaries: &mut Option<Box<Summaries<T>>>,
    span: Window,
    scale: u32,
) {
    let from = |time| slices.from(time).take_while(|(start, _)| *start < span.end);
    if scale == 0 || from(span.start).nth(FEW).is_none() {
        return from(span.start).for_each(|(_, slice)| total.merge(&slice.value));
    }
    let mut done = span.start;
    while let Some((slice, _)) = from(done).next() {
        let start = slice >> scale << scale;
        let stretch = Window {
            start,
            end: start.saturating_add(1 << scale),
        };
        let part = Window {
            start: start.max(span.start),
            end: stretch.end.min(span.end),
        };
        done = part.end;
        if part != stretch {
            merge_into(total, slices, summaries, part, scale - STEP);
        } else if let Some(known) = summaries
            .as_ref()
            .and_then(|all| all.0.get(&(start, scale)))
        {
            total.merge(known);
        } else {
            let mut summary = T::default();
            merge_into(&mut summary, slices, summaries, stretch, scale - STEP);
            total.merge(&summary);
            summaries
                .get_or_insert_default()
                .0
                .insert((start, scale), summary);
        }
    }
}
