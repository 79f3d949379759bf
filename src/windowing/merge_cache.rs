//! Caches merged runs of slices, so that closing a long window does not merge each slice again.
//!
//! Time is cut into aligned blocks of 8, 64, 512… ticks. A long window is the merge of the few
//! blocks that it covers, and each block is merged once and cached. The order of the merges depends
//! on the slices alone, never on what is cached, so float sums come out the same after a restart.

use std::collections::BTreeMap;

use super::assigner::Window;
use super::key_state::Pane;
use super::results::Accumulator;
use super::time_map::TimeMap;

/// A block is made of `2^STEP` shorter ones.
const STEP: u32 = 3;
/// Up to this many slices are merged directly, without the cache.
const FEW: usize = 16;

/// The merged slices of blocks, by their start and the logarithm of their length.
#[derive(Clone, Debug, Default)]
pub struct MergeCache<T>(BTreeMap<(i64, u32), T>);

impl<T> MergeCache<T> {
    /// Drops the blocks that contain `time`, because the slice that starts there has changed.
    pub fn forget_around(&mut self, time: i64) {
        for scale in (0..i64::BITS).step_by(STEP as usize) {
            self.0.remove(&(time >> scale << scale, scale));
        }
    }

    /// Drops the blocks that start at or before `time`, because the slices there have expired.
    pub fn forget_until(&mut self, time: i64) {
        while let Some(oldest) = self.0.first_entry()
            && oldest.key().0 <= time
        {
            oldest.remove();
        }
    }
}

pub fn combine<T: Accumulator>(
    slices: &TimeMap<Pane<T>>,
    cache: &mut Option<Box<MergeCache<T>>>,
    window: Window,
) -> T {
    let scale = window.end.abs_diff(window.start).max(2).ilog2() - 1;
    let mut total = T::default();
    merge_into(&mut total, slices, cache, window, scale / STEP * STEP);
    total
}

/// Merges the slices that start in `span`, by way of blocks of length `2^scale`.
fn merge_into<T: Accumulator>(
    total: &mut T,
    slices: &TimeMap<Pane<T>>,
    cache: &mut Option<Box<MergeCache<T>>>,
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
        let block = Window {
            start,
            end: start.saturating_add(1 << scale),
        };
        let part = Window {
            start: start.max(span.start),
            end: block.end.min(span.end),
        };
        done = part.end;
        if part != block {
            merge_into(total, slices, cache, part, scale - STEP);
        } else if let Some(known) = cache.as_ref().and_then(|all| all.0.get(&(start, scale))) {
            total.merge(known);
        } else {
            let mut merged = T::default();
            merge_into(&mut merged, slices, cache, block, scale - STEP);
            total.merge(&merged);
            cache
                .get_or_insert_default()
                .0
                .insert((start, scale), merged);
        }
    }
}
