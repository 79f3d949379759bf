//! Tells a bad timestamp from a real gap, by whether more events follow it.

use serde::{Deserialize, Serialize};

/// A gap counts as real after this many events in a row that are too far ahead.
pub const CONFIRMATIONS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JumpGuard {
    max_jump: u64,
    trusted: Option<i64>,
    /// The current run of events that are too far ahead: the time of each, and whether it may move
    /// the watermark.
    suspects: Vec<(i64, bool)>,
}

impl JumpGuard {
    pub fn new(max_jump: u64) -> Self {
        Self {
            max_jump,
            trusted: None,
            suspects: Vec::new(),
        }
    }

    /// Judges an event; `moves` says whether it may move the watermark. Returns the newest time
    /// that has just become trusted and may move the watermark.
    pub fn observe(&mut self, time: i64, moves: bool) -> Option<i64> {
        let reach = self
            .trusted
            .map(|trusted| trusted.saturating_add_unsigned(self.max_jump));
        if Some(time) <= reach {
            self.suspects.clear();
            return self.trust(time, moves);
        }
        self.suspects.push((time, moves));
        if self.suspects.len() < CONFIRMATIONS {
            None
        } else {
            self.confirm()
        }
    }

    fn trust(&mut self, time: i64, moves: bool) -> Option<i64> {
        self.trusted = self.trusted.max(Some(time));
        moves.then_some(time)
    }

    pub fn trusted(&self) -> Option<i64> {
        self.trusted
    }

    pub fn pass_time(&mut self, ticks: u64) {
        self.trusted = self
            .trusted
            .map(|trusted| trusted.saturating_add_unsigned(ticks));
    }

    /// Takes the gap before the suspects as real. Returns what [`Self::observe`] does.
    pub fn confirm(&mut self) -> Option<i64> {
        let mut suspects = std::mem::take(&mut self.suspects);
        let earliest = (0..suspects.len()).min_by_key(|&index| suspects[index].0)?;
        let (time, moves) = suspects.remove(earliest);
        let mut newest = self.trust(time, moves);
        for (time, moves) in suspects {
            newest = newest.max(self.observe(time, moves));
        }
        newest
    }
}
