//! The rules of time, written as plainly as they can be: every window keeps every event, and
//! every question is answered by looking at all of them.

use std::collections::BTreeMap;

use chrono::TimeZone;
use chrono_tz::Tz;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Fixed {
        size: i64,
        slide: i64,
        offset: i64,
    },
    Steps {
        size: i64,
        step: i64,
        offset: i64,
    },
    Session {
        gap: i64,
    },
    /// The days of a zone, for times that are hours since 1970.
    Days(Tz),
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub shape: Shape,
    pub max_delay: Option<i64>,
    pub update_for: i64,
    pub max_jump: Option<i64>,
    pub per_key: bool,
    pub inputs: usize,
}

type Bounds = (i64, i64);

/// The fields are in the order that rows are sorted by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub end: i64,
    pub start: i64,
    pub key: u8,
    pub events: Vec<usize>,
    pub revision: u64,
    pub replaces: Vec<Bounds>,
}

struct Held {
    key: u8,
    bounds: Bounds,
    events: Vec<usize>,
    is_open: bool,
    /// The rows written for this window, or for the sessions that it is made of.
    written: Vec<(Bounds, u64)>,
}

/// The times that an input or a key has seen.
#[derive(Default)]
struct Clock {
    trusted: Option<i64>,
    /// The newest trusted time of an event that may move the watermark.
    newest: Option<i64>,
    /// What the watermark has been told of it.
    followed: Option<i64>,
    suspects: Vec<(i64, bool)>,
}

impl Clock {
    fn see(&mut self, event @ (time, _): (i64, bool), max_jump: Option<i64>) {
        if max_jump.is_none_or(|jump| self.trusted.is_some_and(|trusted| time <= trusted + jump)) {
            self.trust(event);
            self.suspects.clear();
        } else {
            self.suspects.push(event);
            if self.suspects.len() == 10 {
                self.confirm(max_jump);
            }
        }
    }

    fn trust(&mut self, (time, moves): (i64, bool)) {
        self.trusted = self.trusted.max(Some(time));
        self.newest = self.newest.max(moves.then_some(time));
    }

    fn confirm(&mut self, max_jump: Option<i64>) {
        let mut others = std::mem::take(&mut self.suspects);
        let earliest = others.iter().map(|(time, _)| *time).min();
        if let Some(at) = others.iter().position(|(time, _)| Some(*time) == earliest) {
            self.trust(others.remove(at));
        }
        others
            .into_iter()
            .for_each(|event| self.see(event, max_jump));
    }
}

pub struct Model {
    rules: Rules,
    held: Vec<Held>,
    /// By key if each has its own watermark, and else by input.
    clocks: BTreeMap<usize, Clock>,
    finished: Vec<usize>,
    pub idle: Vec<usize>,
    shared: Option<i64>,
    own: BTreeMap<u8, Option<i64>>,
    pub rows: Vec<Row>,
}

impl Model {
    pub fn new(rules: Rules) -> Self {
        let (clocks, own) = (BTreeMap::new(), BTreeMap::new());
        Self {
            rules,
            held: vec![],
            clocks,
            finished: vec![],
            idle: vec![],
            shared: None,
            own,
            rows: vec![],
        }
    }

    pub fn watermark(&self, key: u8) -> Option<i64> {
        self.shared.max(self.own.get(&key).copied().flatten())
    }

    pub fn open_windows(&self) -> usize {
        self.held.iter().filter(|held| held.is_open).count()
    }

    /// In the order of their ends.
    pub fn windows_of(&self, time: i64) -> Vec<Bounds> {
        match self.rules.shape {
            Shape::Days(zone) => {
                let date = |hour: i64| zone.timestamp_opt(hour * 3600, 0).unwrap().date_naive();
                let mut hours = (time - 25..time + 25).filter(|hour| date(*hour) == date(time));
                vec![(hours.next().unwrap(), hours.next_back().unwrap() + 1)]
            }
            Shape::Session { gap } => vec![(time, time + gap)],
            Shape::Steps { size, step, offset } => {
                let start = time - (time - offset).rem_euclid(size);
                let is_end = |end: &i64| (end - start) % step == 0 || *end == start + size;
                let ends = (time + 1..=start + size).filter(is_end);
                ends.map(|end| (start, end)).collect()
            }
            Shape::Fixed {
                size,
                slide,
                offset,
            } => {
                let starts = (time - size + 1..=time).filter(|start| (start - offset) % slide == 0);
                starts.map(|start| (start, start + size)).collect()
            }
        }
    }

    /// The events of the windows that an event would join.
    pub fn company(&self, key: u8, time: i64) -> Vec<usize> {
        let joins = |held: &&Held| match self.rules.shape {
            Shape::Session { gap } => held.bounds.0 <= time + gap && time <= held.bounds.1,
            _ => (held.bounds.0..held.bounds.1).contains(&time),
        };
        let joined = self
            .held
            .iter()
            .filter(|held| held.key == key)
            .filter(joins);
        joined.flat_map(|held| held.events.clone()).collect()
    }

    /// Returns how many of its windows took the event, and how many did not.
    pub fn add(&mut self, key: u8, time: i64, event: usize) -> (usize, usize) {
        let (watermark, mut taken, mut missed) = (self.watermark(key), 0, 0);
        for bounds in self.windows_of(time) {
            let joins = |held: &mut Held| match self.rules.shape {
                Shape::Session { .. } => held.bounds.0 <= bounds.1 && bounds.0 <= held.bounds.1,
                _ => held.bounds == bounds,
            };
            let mut window = Held {
                key,
                bounds,
                events: vec![event],
                is_open: true,
                written: vec![],
            };
            for part in self
                .held
                .extract_if(.., |held| held.key == key && joins(held))
            {
                window.bounds = (
                    window.bounds.0.min(part.bounds.0),
                    window.bounds.1.max(part.bounds.1),
                );
                window.events.extend(part.events);
                window.written.extend(part.written);
            }
            if Some(window.bounds.1 + self.rules.update_for) <= watermark {
                missed += 1;
            } else {
                taken += 1;
                self.held.push(window);
            }
        }
        self.close(false);
        (taken, missed)
    }

    /// Without an input the caller owns the watermark, and the event counts only for a flush.
    pub fn observe(&mut self, key: u8, time: i64, input: Option<usize>) {
        let clock = self
            .clocks
            .entry(if self.rules.per_key {
                key.into()
            } else {
                input.unwrap_or(0)
            })
            .or_default();
        clock.see((time, input.is_some()), self.rules.max_jump);
        if input.is_some() {
            clock.followed = clock.newest;
        }
        self.follow_clocks();
    }

    pub fn set_idle(&mut self, input: usize, is_idle: bool) {
        self.idle.retain(|other| *other != input);
        self.idle.extend(is_idle.then_some(input));
        self.follow_clocks();
    }

    pub fn pass_time(&mut self, ticks: i64) {
        for clock in self.clocks.values_mut() {
            clock.trusted = clock.trusted.map(|trusted| trusted + ticks);
            clock.newest = clock.newest.map(|newest| newest + ticks);
            clock.followed = clock.newest;
        }
        self.follow_clocks();
    }

    pub fn finish_input(&mut self, input: usize) {
        self.idle.retain(|other| *other != input);
        self.finished.push(input);
        self.follow_clocks();
    }

    fn follow_clocks(&mut self) {
        let watermark =
            |index: usize| Some(self.clocks.get(&index)?.followed? - self.rules.max_delay?);
        if self.rules.per_key {
            for &key in self.clocks.keys() {
                let own = self.own.entry(key as u8).or_default();
                *own = watermark(key).max(*own);
            }
        } else {
            let inputs = 0..self.rules.inputs;
            let is_active =
                |input: &usize| !self.finished.contains(input) && !self.idle.contains(input);
            let least_active = inputs.clone().filter(is_active).map(watermark).min();
            self.shared = self
                .shared
                .max(least_active.unwrap_or(inputs.filter_map(watermark).max()));
        }
        self.close(false);
    }

    pub fn raise(&mut self, watermark: i64) {
        self.shared = self.shared.max(Some(watermark));
        self.close(false);
    }

    pub fn flush(&mut self) {
        let max_jump = self.rules.max_jump;
        self.clocks
            .values_mut()
            .filter(|clock| clock.trusted.is_none())
            .for_each(|clock| {
                clock.confirm(max_jump);
                clock.followed = clock.newest;
            });
        let target = |key: Option<u8>| {
            let held = self
                .held
                .iter()
                .filter(|held| key.is_none_or(|key| key == held.key));
            let clocks = self
                .clocks
                .iter()
                .filter(|(index, _)| key.is_none_or(|key| **index == usize::from(key)));
            let trusted = clocks.filter_map(|(_, clock)| clock.trusted).max();
            let trusted_end = trusted.and_then(|time| Some(self.windows_of(time).last()?.1));
            let newest = held.map(|held| held.bounds.1).max();
            if max_jump.is_some() {
                newest.min(trusted_end)
            } else {
                newest
            }
        };
        if self.rules.per_key {
            let raised = self.held.iter().map(|held| {
                (
                    held.key,
                    self.watermark(held.key).max(target(Some(held.key))),
                )
            });
            let raised: Vec<_> = raised.collect();
            self.own.extend(raised);
        } else {
            self.shared = self.shared.max(target(None));
        }
        self.close(true);
    }

    fn close(&mut self, all: bool) {
        let mut rows = Vec::new();
        for mut held in std::mem::take(&mut self.held) {
            let (watermark, (start, end)) = (self.watermark(held.key), held.bounds);
            if held.is_open && (all || Some(end) <= watermark) {
                let (same, mut others): (Vec<_>, Vec<_>) =
                    held.written.iter().partition(|row| row.0 == held.bounds);
                let revision = same
                    .first()
                    .map_or(0, |(_, revision): &(Bounds, u64)| revision + 1);
                others.sort();
                held.events.sort();
                let replaces = others.into_iter().map(|(bounds, _)| bounds).collect();
                rows.push(Row {
                    end,
                    start,
                    key: held.key,
                    events: held.events.clone(),
                    revision,
                    replaces,
                });
                (held.is_open, held.written) = (false, vec![(held.bounds, revision)]);
            }
            if held.is_open
                || (self.rules.update_for > 0 && Some(end + self.rules.update_for) > watermark)
            {
                self.held.push(held);
            }
        }
        rows.sort();
        self.rows.extend(rows);
    }
}
