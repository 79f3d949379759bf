//! How often the inputs that have nothing are asked for more.

use std::time::{Duration, Instant};

/// While other inputs are being read, nothing is looked at more often than this.
const LEAST_PAUSE: Duration = Duration::from_millis(10);
/// The quiet logs together get no more than one part in so many of the time.
pub const REST_PER_LOOK: u32 = 200;
/// A log counts as busy for so long after it has had something new.
const BUSY_FOR: Duration = Duration::from_secs(10);

pub struct Looks {
    next: Instant,
    next_at_all: Instant,
    /// When the current look began, if it is one at all the inputs.
    at_all_since: Option<Instant>,
    /// How long the last look at all of them took.
    last_cost: Duration,
    /// Whether every input has been looked at since the last wait.
    pub is_up_to_date: bool,
}

impl Looks {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            next: now,
            next_at_all: now,
            at_all_since: None,
            last_cost: Duration::ZERO,
            is_up_to_date: false,
        }
    }

    pub fn waited(&mut self) {
        (self.next, self.is_up_to_date) = (Instant::now(), false);
    }

    /// If it is time for a look, says of each log whether it is due, given when it last woke up.
    pub fn begin(&mut self) -> Option<impl Fn(Option<Instant>) -> bool + use<>> {
        let now = Some(Instant::now()).filter(|now| *now >= self.next)?;
        let is_at_all = now >= self.next_at_all;
        (self.next, self.at_all_since) = (now + LEAST_PAUSE, is_at_all.then_some(now));
        Some(move |woken: Option<Instant>| {
            is_at_all || woken.is_some_and(|then| now - then < BUSY_FOR)
        })
    }

    pub fn end(&mut self) {
        if let Some(start) = self.at_all_since.take() {
            // The shorter of the last two looks counts, so that one slow look causes no long pause.
            let before = std::mem::replace(&mut self.last_cost, start.elapsed());
            (self.next_at_all, self.is_up_to_date) =
                (start + before.min(self.last_cost) * REST_PER_LOOK, true);
        }
    }
}
