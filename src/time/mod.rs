//! Times and durations as the binary has them: microseconds, zones and the ways to spell them.

mod calendar;
mod doubt;
mod duration;
mod epoch;
mod iso;
mod pattern;
mod read;
mod rules;
mod units;
mod zone;

pub use calendar::Calendar;
pub use doubt::{Doubt, Reading, Timeline};
pub use duration::{Delay, Duration, Size};
pub use read::{TimeFormat, TimeReader};
pub use rules::RULES_RELEASE;
pub use units::Time;
pub use zone::{TimeText, Zone};

#[cfg(test)]
mod tests;
