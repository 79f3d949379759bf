//! The latest revision of each window that has been given out and may yet be updated.
//!
//! One event can be in thousands of sliding windows, and they are given out and updated together.
//! So evenly spaced windows that have the same revision are held as one run.

use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::assigner::Window;
use super::time_map::TimeMap;

/// The runs by their first window. Each ends before the next begins. They are boxed because only a
/// manager that updates windows has any.
#[derive(Clone, Debug, Default)]
pub struct Revisions(Option<Box<TimeMap<Run, Window>>>);

const EARLIEST: Window = Window {
    start: i64::MIN,
    end: i64::MIN,
};

/// `len` windows, each `step` later than the one before. The step is 0 until a second has joined.
#[derive(Clone, Copy, Debug)]
struct Run {
    len: u64,
    step: u64,
    revision: u64,
}

impl Run {
    fn nth(self, first: Window, n: u64) -> Window {
        let shift = n.saturating_mul(self.step);
        Window {
            start: first.start.saturating_add_unsigned(shift),
            end: first.end.saturating_add_unsigned(shift),
        }
    }

    fn windows(self, first: Window) -> impl Iterator<Item = Window> {
        (0..self.len).map(move |n| self.nth(first, n))
    }

    /// The run with `window` at its end, if that keeps it evenly spaced.
    fn followed_by(mut self, first: Window, window: Window) -> Option<Run> {
        if self.len == 1 {
            self.step = window.start.abs_diff(first.start);
        }
        let len = self.len + 1;
        (self.step > 0 && self.nth(first, self.len) == window).then_some(Run { len, ..self })
    }
}

impl Revisions {
    fn runs_from(&self, window: Window) -> impl Iterator<Item = (Window, &Run)> {
        self.0.iter().flat_map(move |runs| runs.from(window))
    }

    fn runs_mut(&mut self) -> &mut TimeMap<Run, Window> {
        self.0.get_or_insert_default()
    }

    /// Each window with its revision, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Window, u64)> {
        let runs = self.runs_from(EARLIEST);
        runs.flat_map(|(first, run)| run.windows(first).map(|window| (window, run.revision)))
    }

    /// Notes that `window` is given out, and returns its revision.
    pub fn count(&mut self, window: Window) -> u64 {
        if let Some(alone) = self.runs_mut().get_mut(window).filter(|run| run.step == 0) {
            alone.revision = alone.revision.saturating_add(1);
            return alone.revision;
        }
        self.split_before(window);
        let revision = self.remove(window).map_or(0, |last| last.saturating_add(1));
        self.insert(window, revision);
        revision
    }

    /// Removes and returns the sessions given out earlier that are now part of `session`.
    pub fn supersede(&mut self, session: Window) -> Vec<Window> {
        let [from, until] = [session.start, session.end].map(|start| Window { start, end: start });
        self.split_before(from);
        self.split_before(until);
        let inside = self.runs_from(from).take_while(|(first, _)| *first < until);
        let replaced: Vec<_> = inside
            .flat_map(|(first, run)| run.windows(first))
            .filter(|old| *old != session)
            .collect();
        for &old in &replaced {
            self.split_before(old);
            self.remove(old);
        }
        replaced
    }

    /// Drops the windows that end by `end`.
    pub fn forget_until(&mut self, end: i64) {
        while let Some((oldest, _)) = self.0.as_ref().and_then(|runs| runs.first())
            && oldest.end <= end
        {
            self.remove(oldest);
        }
    }

    /// Cuts the run that has windows both before `window` and from it on.
    fn split_before(&mut self, window: Window) {
        if let Some((first, run)) = self.runs_mut().last_until_mut(window)
            && first < window
            && run.nth(first, run.len - 1) >= window
        {
            let steps = window.start.abs_diff(first.start) / run.step;
            let before = steps + u64::from(run.nth(first, steps) < window);
            let len = std::mem::replace(&mut run.len, before) - before;
            let rest = Run { len, ..*run };
            self.runs_mut().insert(rest.nth(first, before), rest);
        }
    }

    /// Removes the first window of a run, and returns its revision.
    fn remove(&mut self, first: Window) -> Option<u64> {
        let mut run = self.runs_mut().remove(first)?;
        let revision = run.revision;
        run.len -= 1;
        if run.len > 0 {
            self.runs_mut().insert(run.nth(first, 1), run);
        }
        Some(revision)
    }

    /// Adds a window that lies within no run.
    fn insert(&mut self, window: Window, revision: u64) {
        if let Some((first, run)) = self.runs_mut().last_until_mut(window)
            && run.revision == revision
            && let Some(longer) = run.followed_by(first, window)
        {
            *run = longer;
        } else {
            let (len, step) = (1, 0);
            let run = Run {
                len,
                step,
                revision,
            };
            self.runs_mut().insert(window, run);
        }
    }
}

/// What is stored is a list of each window with its revision, in order.
impl Serialize for Revisions {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let len = self
            .runs_from(EARLIEST)
            .map(|(_, run)| run.len as usize)
            .sum();
        let mut list = to.serialize_seq(Some(len))?;
        self.iter()
            .try_for_each(|pair| list.serialize_element(&pair))?;
        list.end()
    }
}

impl<'de> Deserialize<'de> for Revisions {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Vec::deserialize(from).map(Self::from_iter)
    }
}

impl FromIterator<(Window, u64)> for Revisions {
    fn from_iter<I: IntoIterator<Item = (Window, u64)>>(pairs: I) -> Self {
        let mut revisions = Self::default();
        for (window, revision) in pairs {
            revisions.split_before(window);
            revisions.remove(window);
            revisions.insert(window, revision);
        }
        revisions
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn runs_hold_what_a_plain_map_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut runs, mut plain) = (Revisions::default(), BTreeMap::<Window, u64>::new());
        for round in 0..2_000 {
            let (from, step) = (round / 4 + random.i64(-40..40), random.i64(1..4));
            for start in (0..random.i64(1..12)).map(|n| from + n * step) {
                let end = start + 20;
                let entry = plain.entry(Window { start, end });
                let expected = *entry.and_modify(|last| *last += 1).or_default();
                assert_eq!(runs.count(Window { start, end }), expected);
            }
            runs.forget_until(from);
            plain.retain(|window, _| window.end > from);
            let stored = serde_json::to_string(&runs).unwrap();
            let pairs: Vec<_> = plain.iter().collect();
            assert_eq!(stored, serde_json::to_string(&pairs).unwrap());
            if round % 50 == 0 {
                runs = serde_json::from_str(&stored).unwrap();
            }
        }
    }

    #[test]
    fn an_update_adds_two_runs_however_many_windows_it_has() {
        let mut revisions = Revisions::default();
        for start in (0..1_000).chain(100..900) {
            let end = start + 800;
            revisions.count(Window { start, end });
        }
        assert_eq!(revisions.runs_mut().len(), 3);
    }
}
