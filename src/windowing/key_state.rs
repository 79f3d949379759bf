//! Everything that is held for one key.
//!
//! A key's events are kept in *panes*, each of which is one accumulator. For tumbling and sliding
//! windows a pane is a *slice*: the time between two neighbouring window bounds. For sessions it is
//! a whole session. The two kinds differ in how an event is added, and close the same way.

use std::collections::VecDeque;
use std::hash::Hash;
use std::hint::black_box;
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::assigner::{Assignment, Window, WindowAssigner};
use super::key_index::KeyIndex;
use super::merge_cache::{self, MergeCache};
use super::results::{Accumulator, Placement, WindowResult};
use super::revisions::Revisions;
use super::time_map::TimeMap;
use super::watermark::{Horizon, Watermark, WatermarkGenerator};

/// What all keys of a manager have in common.
#[derive(Clone, Debug)]
pub struct Rules<A> {
    pub assigner: A,
    pub update_for: u64,
    /// Whether each key has its own watermark, and the generator that it then starts with.
    pub per_key: bool,
    pub generator: WatermarkGenerator,
    pub horizon: Option<Horizon>,
}

impl<A> Rules<A> {
    /// Whether a window that ends at `end` has stopped taking events.
    pub fn is_expired(&self, end: i64, watermark: Watermark) -> bool {
        watermark.behind_by(self.update_for).closes(end)
    }
}

impl<A: WindowAssigner> Rules<A> {
    /// No window can end after `i64::MAX`, so that time counts as the one before it.
    #[inline(always)]
    pub fn assign(&self, time: i64) -> Assignment {
        self.assigner.assign(time.min(i64::MAX - 1))
    }

    /// The windows of an event, or else the `session` that is added in its place.
    #[inline(always)]
    pub fn windows_of(&self, time: i64, session: Option<Window>) -> Assignment {
        match session {
            Some(session) => session.into(),
            None => self.assign(time),
        }
    }
}

pub type Results<T, K> = VecDeque<WindowResult<T, K>>;

/// One accumulator of one key: a slice of tumbling or sliding windows, or a whole session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Piece")]
pub struct Pane<T> {
    /// The end of the newest window that this pane is part of.
    pub end: i64,
    pub value: T,
}

/// The panes of one key, and what it takes to close and update their windows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    rename = "Lane",
    bound(deserialize = "K: Deserialize<'de>, T: Deserialize<'de>")
)]
pub struct KeyState<T, K> {
    pub key: K,
    /// The panes by their start. A pane that starts later never ends earlier.
    #[serde(rename = "pieces")]
    panes: TimeMap<Pane<T>>,
    /// The open window that closes first.
    pub next: Option<Window>,
    revisions: Revisions,
    /// The key's own watermark, if keys have them.
    pub generator: Option<Box<WatermarkGenerator>>,
    #[serde(skip)]
    cache: Option<Box<MergeCache<T>>>,
    /// When the manager will look at this key state again. Never later than [`KeyState::due`].
    #[serde(skip)]
    pub timer: Option<i64>,
}

impl<T: Accumulator, K: Clone> KeyState<T, K> {
    pub fn new(key: K) -> Self {
        Self {
            key,
            panes: TimeMap::default(),
            next: None,
            revisions: Revisions::default(),
            generator: None,
            cache: None,
            timer: None,
        }
    }

    /// The number of panes.
    pub fn len(&self) -> usize {
        self.panes.len()
    }

    /// Reads a little of each part, to have them in the cache. Returns the hash of the key.
    #[inline(always)]
    pub fn touch(&self, index: &KeyIndex) -> u32
    where
        K: Hash,
    {
        if let Some((_, pane)) = self.panes.first() {
            pane.value.touch();
        }
        black_box((self.timer, self.next, self.generator.is_some()));
        index.hash(&self.key)
    }

    /// The later of the key's own watermark, if it has one, and the one that all keys share.
    pub fn watermark(&self, shared: Watermark) -> Watermark {
        self.generator
            .as_ref()
            .map_or(shared, |own| own.current_watermark().max(shared))
    }

    /// When the next window closes.
    pub fn next_close(&self) -> Option<i64> {
        self.next.map(|window| window.end)
    }

    pub fn is_in_use(&self) -> bool {
        self.len() > 0 || self.generator.is_some()
    }

    /// When the oldest pane is dropped.
    fn next_expiry<A>(&self, rules: &Rules<A>) -> Option<i64> {
        self.panes
            .first()?
            .1
            .end
            .checked_add_unsigned(rules.update_for)
    }

    /// Whether `watermark` lets a pane expire.
    pub fn has_expiry<A>(&self, rules: &Rules<A>, watermark: Watermark) -> bool {
        self.next_expiry(rules)
            .is_some_and(|it| watermark.closes(it))
    }

    /// The least watermark at which [`KeyState::close`] has work to do.
    pub fn due<A>(&self, rules: &Rules<A>) -> Option<i64> {
        match (self.next_close(), self.next_expiry(rules)) {
            (Some(close), Some(expiry)) => Some(close.min(expiry)),
            (close, expiry) => close.or(expiry),
        }
    }

    pub fn newest_end(&self) -> Option<i64> {
        self.panes.last_until(i64::MAX).map(|(_, pane)| pane.end)
    }

    /// The panes that an event with these windows would join, the latest first.
    pub fn panes_for(
        &self,
        rules: &Rules<impl WindowAssigner>,
        windows: Assignment,
    ) -> impl Iterator<Item = &T> {
        let (merges, own) = (rules.assigner.merges(), windows.newest);
        let latest = self
            .panes
            .last_until(if merges { own.end } else { windows.slice_start });
        std::iter::successors(latest, |(start, _)| {
            self.panes.last_until(start.checked_sub(1)?)
        })
        .take_while(move |(start, pane)| {
            if merges {
                pane.end >= own.start
            } else {
                *start == windows.slice_start
            }
        })
        .map(|(_, pane)| &pane.value)
    }

    /// The runs of consecutive windows that are open and have events, each as the ends of its first
    /// and its last window. A session is a run by itself.
    pub fn open_runs(
        &self,
        rules: &Rules<impl WindowAssigner>,
    ) -> impl Iterator<Item = (i64, i64)> {
        let next = self.next;
        let panes = next
            .into_iter()
            .flat_map(|next| self.panes.from(next.start));
        let mut panes = panes.peekable();
        std::iter::from_fn(move || {
            let (start, &Pane { mut end, .. }) = panes.next()?;
            if rules.assigner.merges() {
                return Some((end, end));
            }
            let first = rules.assigner.assign(start).oldest.end.max(next?.end);
            while let Some((_, pane)) = panes.next_if(|(start, _)| *start < end) {
                end = pane.end;
            }
            Some((first.min(end), end))
        })
    }
}

/// The way in. An event updates one pane, however many windows overlap there.
impl<T: Accumulator, K: Clone> KeyState<T, K> {
    #[inline(always)]
    pub fn add_to_slice(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        windows: Assignment,
        watermark: Watermark,
        update: impl FnOnce(&mut T),
        results: &mut Results<T, K>,
    ) -> Placement {
        let Assignment {
            oldest,
            newest,
            slice_start,
        } = windows;
        let some_have_closed = watermark.closes(oldest.end);
        if some_have_closed && rules.is_expired(newest.end, watermark) {
            return Placement::late(newest, watermark);
        }
        // The cache is cleared before the update. An accumulator may share memory with its cached
        // copies, and would have to copy that memory to change it.
        if some_have_closed && let Some(cache) = &mut self.cache {
            cache.forget_around(slice_start);
        }
        if let Some(slice) = self.panes.get_mut(slice_start) {
            update(&mut slice.value);
        } else {
            let mut value = T::default();
            update(&mut value);
            self.panes.insert(
                slice_start,
                Pane {
                    end: newest.end,
                    value,
                },
            );
        }
        if self.next.is_none_or(|next| next.end > oldest.end) && !watermark.closes(newest.end) {
            let open = first_not_closed(&rules.assigner, oldest, watermark);
            self.next = Some(self.next.map_or(open, |next| next.min(open)));
        }
        if some_have_closed {
            self.revise(rules, windows, watermark, results);
        }
        Placement {
            partly_late: some_have_closed && rules.is_expired(oldest.end, watermark),
            ..Placement::on_time(newest, watermark)
        }
    }

    /// Gives out again each closed window that has just taken an event.
    fn revise(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        windows: Assignment,
        watermark: Watermark,
        results: &mut Results<T, K>,
    ) {
        let expired_until = watermark.behind_by(rules.update_for);
        let mut window = first_not_closed(&rules.assigner, windows.oldest, expired_until);
        while watermark.closes(window.end) {
            let value = self.combine(window);
            results.push_back(self.result(rules, window, value));
            if window.end >= windows.newest.end {
                break;
            }
            window = rules.assigner.assign(window.end).oldest;
        }
    }

    /// The sessions that one key holds neither overlap nor touch.
    #[inline(always)]
    pub fn add_to_session(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        mut window: Window,
        watermark: Watermark,
        update: impl FnOnce(&mut T),
        results: &mut Results<T, K>,
    ) -> Placement {
        // Most events only lengthen a session that waits to close, which can then stay where it is.
        if let Some(held) = self
            .last_session_touching(window)
            .filter(|held| held.start <= window.start)
            && !watermark.closes(held.end)
            && self.next.is_some_and(|next| next.start <= held.start)
            && let Some(pane) = self.panes.get_mut(held.start)
        {
            update(&mut pane.value);
            pane.end = pane.end.max(window.end);
            let grown = Window {
                end: pane.end,
                ..held
            };
            self.next = self
                .next
                .map(|next| if next == held { grown } else { next });
            return Placement::on_time(grown, watermark);
        }
        let mut merged: Option<T> = None;
        while let Some(held) = self.last_session_touching(window)
            && let Some(Pane { mut value, .. }) = self.panes.remove(held.start)
        {
            window = Window {
                start: window.start.min(held.start),
                end: window.end.max(held.end),
            };
            if let Some(later) = merged {
                value.absorb(later);
            }
            merged = Some(value);
        }

        // Held sessions have not expired, so if this window has, it was merged with none and
        // nothing needs undoing.
        if rules.is_expired(window.end, watermark) {
            return Placement::late(window, watermark);
        }
        let mut value = merged.unwrap_or_default();
        update(&mut value);
        if watermark.closes(window.end) {
            results.push_back(self.result(rules, window, value.clone()));
        } else if self.next.is_none_or(|next| window.start <= next.start) {
            self.next = Some(window);
        }
        self.panes.insert(
            window.start,
            Pane {
                end: window.end,
                value,
            },
        );
        Placement::on_time(window, watermark)
    }

    fn last_session_touching(&self, window: Window) -> Option<Window> {
        let (start, pane) = self.panes.last_until(window.end)?;
        (pane.end >= window.start).then_some(Window {
            start,
            end: pane.end,
        })
    }
}

/// The way out. A window is put together from its panes when it is given out.
impl<T: Accumulator, K: Clone> KeyState<T, K> {
    /// Gives out the open windows that end by `until`, and drops what has expired by then. Only a
    /// flush has `until` beyond the watermark.
    pub fn close(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        until: i64,
        watermark: Watermark,
        results: &mut Results<T, K>,
    ) {
        // Without updates, a window that has been given out is never needed again, so its panes
        // expire even if a flush has closed it ahead of the watermark.
        let watermark = if rules.update_for == 0 {
            Watermark::At(until)
        } else {
            watermark
        };
        while let Some(window) = self.next.filter(|window| window.end <= until) {
            let last_use = if rules.update_for == 0 {
                self.take_whole(window)
            } else {
                None
            };
            let value = last_use.unwrap_or_else(|| self.combine(window));
            results.push_back(self.result(rules, window, value));
            self.next = self.window_after(&rules.assigner, window);
            self.expire(rules, watermark.min(Watermark::At(window.end)));
        }
        self.expire(rules, watermark.min(Watermark::At(until)));
    }

    /// The first window after `window` that has events. Any number of empty windows is skipped in
    /// one step.
    fn window_after(&self, assigner: &impl WindowAssigner, window: Window) -> Option<Window> {
        self.panes.first()?;
        if assigner.merges() {
            let (start, &Pane { end, .. }) = self.panes.from(window.end).next()?;
            return Some(Window { start, end });
        }
        let following = assigner.assign(window.end).oldest;
        let (slice, _) = self.panes.from(following.start).next()?;
        let next = if slice < following.end {
            following
        } else {
            assigner.assign(slice).oldest
        };
        // Windows that are cut off at the end of time all end together.
        (next.end > window.end).then_some(next)
    }

    /// All the events in `window`.
    fn combine(&mut self, window: Window) -> T {
        merge_cache::combine(&self.panes, &mut self.cache, window)
    }

    /// The cache may only hold slices of windows that the watermark has closed, since an event that
    /// is on time does not clear it. A flush fills it further than that.
    pub fn drop_cache(&mut self) {
        self.cache = None;
    }

    /// Removes the pane that makes up all of `window` and is in no later one, to save a copy.
    fn take_whole(&mut self, window: Window) -> Option<T> {
        let (start, pane) = self.panes.first()?;
        let last_in_window = self.panes.last_until(window.end - 1)?.0;
        if pane.end != window.end || start != last_in_window {
            return None;
        }
        self.cache = None;
        self.panes.remove(start).map(|pane| pane.value)
    }

    fn expire<A>(&mut self, rules: &Rules<A>, watermark: Watermark) {
        while let Some((start, &Pane { end, .. })) = self.panes.first()
            && rules.is_expired(end, watermark)
        {
            self.panes.remove(start);
            self.revisions.forget_until(end);
            if let Some(cache) = &mut self.cache {
                cache.forget_until(start);
            }
        }
    }

    /// Builds the result of `window`, and counts its revisions if windows can be updated.
    fn result(
        &mut self,
        rules: &Rules<impl WindowAssigner>,
        window: Window,
        value: T,
    ) -> WindowResult<T, K> {
        let (mut revision, mut replaces) = (0, Vec::new());
        if rules.update_for > 0 {
            if rules.assigner.merges() {
                replaces = self.revisions.supersede(window);
            }
            revision = self.revisions.count(window);
        }
        WindowResult {
            window,
            key: self.key.clone(),
            value,
            revision,
            replaces,
        }
    }
}

/// Key states are also the stored form of windows, however those are held.
impl<T: Accumulator, K: Clone> KeyState<T, K> {
    /// `windows` are those of one key, oldest first, and there is at least one.
    pub fn with_open_windows(windows: &[(&K, &Window, &T)]) -> Self {
        let (key, first, _) = windows[0];
        let mut state = Self {
            next: Some(*first),
            ..Self::new(key.clone())
        };
        for &(_, &Window { start, end }, value) in windows {
            let value = value.clone();
            state.panes.insert(start, Pane { end, value });
        }
        state
    }

    /// Takes out the oldest pane, with its start.
    pub fn take_pane(&mut self) -> Option<(i64, T)> {
        let (start, _) = self.panes.first()?;
        Some((start, self.panes.remove(start)?.value))
    }

    /// The span of each pane and of the next window to close, each with the first value in it.
    pub fn spans(&self) -> impl Iterator<Item = (Window, &T)> {
        let panes = self.panes.from(i64::MIN);
        let panes =
            panes.map(|(start, pane @ &Pane { end, .. })| (Window { start, end }, &pane.value));
        panes.chain(self.next.zip(self.panes.first().map(|(_, it)| &it.value)))
    }

    /// Whether the assigner would have cut the panes as they are. A session may have any length, so
    /// sessions always fit.
    pub fn fits(&self, assigner: &impl WindowAssigner) -> bool {
        let is_slice = |(start, pane): (i64, &Pane<T>)| {
            let windows = assigner.assign(start);
            (windows.slice_start, windows.newest.end) == (start, pane.end)
        };
        assigner.merges() || self.panes.from(i64::MIN).all(is_slice)
    }

    /// Whether each stored window ends after it starts, and no pane is there twice.
    pub fn is_in_order(&self) -> bool {
        let panes = || self.panes.from(i64::MIN);
        self.next.is_none_or(|next| next.start < next.end)
            && panes().all(|(start, pane)| start < pane.end)
            && panes().is_sorted_by(|a, b| a.0 < b.0)
    }

    /// Moves each pane whole into the assigner's slice that starts nearest to it. Bounds shift as
    /// local midnight does when a zone's rules change. Left as they were, the panes would overlap
    /// the new slices, and their events would count twice.
    pub fn recut(&mut self, assigner: &impl WindowAssigner) {
        let mut old = take(&mut self.panes);
        while let Some((start, _)) = old.first()
            && let Some(Pane { value, .. }) = old.remove(start)
        {
            let windows = nearest_slice(assigner, start);
            if let Some(pane) = self.panes.get_mut(windows.slice_start) {
                pane.value.absorb(value);
            } else {
                let end = windows.newest.end;
                self.panes.insert(windows.slice_start, Pane { end, value });
            }
        }

        let moved = |window: Window| nearest_slice(assigner, window.start).newest;
        self.next = self.next.map(moved).and_then(|next| {
            let (first, _) = self.panes.from(next.start).next()?;
            Some(next.max(assigner.assign(first).oldest))
        });
        let revisions = self.revisions.iter();
        self.revisions = revisions
            .map(|(window, last)| (moved(window), last))
            .collect();
    }
}

/// The slice whose start is nearest to `time`; the earlier on a tie.
fn nearest_slice(assigner: &impl WindowAssigner, time: i64) -> Assignment {
    let mut nearest = assigner.assign(time);
    let behind = time.abs_diff(nearest.slice_start);
    let mut ahead = assigner.assign(time.saturating_add_unsigned(behind.saturating_sub(1)));
    while ahead.slice_start > time {
        nearest = ahead;
        ahead = assigner.assign(ahead.slice_start - 1);
        // The assigner has no slice that is earlier still.
        if ahead.slice_start >= nearest.slice_start {
            break;
        }
    }
    nearest
}

/// The first window from `oldest` on that `watermark` does not close.
fn first_not_closed(
    assigner: &impl WindowAssigner,
    oldest: Window,
    watermark: Watermark,
) -> Window {
    match watermark {
        Watermark::At(time) if watermark.closes(oldest.end) => assigner.assign(time).oldest,
        _ => oldest,
    }
}
