//! Tells a bad timestamp from a real gap, by whether more events follow it.

use serde::{Deserialize, Serialize};

/// So many events in a row that are far ahead make a gap real.
pub const CONFIRMATIONS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JumpGuard {
    max_jump: u64,
    trusted: Option<i64>,
    /// The latest events, while all of them have been too far ahead.
    suspects: Vec<i64>,
}

impl JumpGuard {
    pub fn new(max_jump: u64) -> Self {
        Self {
            max_jump,
            trusted: None,
            suspects: Vec::new(),
        }
    }

    /// Returns the time that has become trusted by this event, if any.
    pub fn observe(&mut self, time: i64) -> Option<i64> {
        let reach = self
            .trusted
            .map(|trusted| trusted.saturating_add_unsigned(self.max_jump));
        if Some(time) <= reach {
            self.suspects.clear();
            self.trusted = self.trusted.max(Some(time));
            return Some(time);
        }
        self.suspects.push(time);
        if self.suspects.len() < CONFIRMATIONS {
            None
        } else {
            self.confirm()
        }
    }

    pub fn trusted(&self) -> Option<i64> {
        self.trusted
    }

    pub fn pass_time(&mut self, ticks: u64) {
        self.trusted = self
            .trusted
            .map(|trusted| trusted.saturating_add_unsigned(ticks));
    }

    /// Takes the gap before the suspects as real. Returns the newest trusted time, if there were any.
    pub fn confirm(&mut self) -> Option<i64> {
        let mut suspects = std::mem::take(&mut self.suspects);
        let earliest = (0..suspects.len()).min_by_key(|&index| suspects[index])?;
        // While an input was idle, the trusted time may have passed them.
        self.trusted = self.trusted.max(Some(suspects.remove(earliest)));
        for time in suspects {
            self.observe(time);
        }
        self.trusted
    }
}
