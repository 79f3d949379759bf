//! What the wall clock means for inputs that have nothing to say: `--idle` and `--max-lag`.

use std::time::Duration;

use crate::time::{self, Clock, Time};

/// The clock of `--max-lag`.
pub struct Lag {
    lag: time::Duration,
    clock: Clock,
    /// The watermark that the clock gave before the inputs were opened. A file that is not followed
    /// is read only as far as it reached then.
    pub at_start: Time,
}

impl Lag {
    pub fn new(lag: time::Duration, clock: Clock) -> Self {
        Self {
            lag,
            clock,
            at_start: Time(clock().0 - lag.0),
        }
    }

    pub fn watermark(&self) -> Time {
        Time((self.clock)().0 - self.lag.0)
    }
}

/// The clock of `--idle`. It is told how long each wait for input took, and knows no other time, so
/// time spent working, or blocked on output, is never silence.
#[derive(Debug)]
pub struct Silence {
    limit: Duration,
    now: Duration,
    last_heard: Vec<Duration>,
    /// Silence before this moment no longer counts: it has already moved the watermark, or an input
    /// has spoken since.
    accounted: Duration,
}

impl Silence {
    pub fn new(limit: Duration, inputs: usize) -> Self {
        let now = Duration::ZERO;
        Self {
            limit,
            now,
            last_heard: vec![now; inputs],
            accounted: now,
        }
    }

    pub fn waited(&mut self, time: Duration) {
        self.now += time;
    }

    pub fn heard(&mut self, input: usize) {
        self.last_heard
            .resize(self.last_heard.len().max(input + 1), self.now);
        (self.last_heard[input], self.accounted) = (self.now, self.now);
    }

    /// Some input has had events, so the silence of all begins anew.
    pub fn interrupt(&mut self) {
        self.accounted = self.now;
    }

    /// How much longer an input may be silent before it counts as idle.
    pub fn patience_with(&self, input: usize) -> Duration {
        self.limit.saturating_sub(self.now - self.last_heard[input])
    }

    /// How long all inputs have been silent, less what this has returned before.
    pub fn take_shared(&mut self) -> Duration {
        self.now - std::mem::replace(&mut self.accounted, self.now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn an_input_is_idle_exactly_at_the_limit_whatever_the_others_do() {
        let mut silence = Silence::new(5 * SECOND, 2);
        silence.waited(4 * SECOND);
        silence.heard(1);
        assert_eq!(silence.patience_with(0), SECOND);
        silence.waited(SECOND);
        assert_eq!(
            [0, 1].map(|input| silence.patience_with(input)),
            [Duration::ZERO, 4 * SECOND]
        );
        silence.heard(0);
        assert_eq!(silence.patience_with(0), 5 * SECOND);
    }

    #[test]
    fn shared_silence_counts_from_the_last_input_heard_and_only_once() {
        let mut silence = Silence::new(SECOND, 2);
        silence.waited(7 * SECOND);
        silence.heard(1);
        silence.waited(2 * SECOND);
        assert_eq!(silence.take_shared(), 2 * SECOND);
        silence.waited(SECOND);
        assert_eq!(silence.take_shared(), SECOND);
        assert_eq!(silence.take_shared(), Duration::ZERO);
    }
}
