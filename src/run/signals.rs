//! The first signal ends the input; a later one ends the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::{flag, iterator, low_level};

/// Signals this close together count as one. `timeout`, for example, signals its child and then the
/// child's group.
const TOGETHER: Duration = Duration::from_millis(500);

pub struct Signals {
    exit_code: Arc<AtomicUsize>,
}

impl Signals {
    /// The first signal sets `stop`.
    pub fn listen(stop: &Arc<AtomicBool>) -> io::Result<Self> {
        let exit_code = Arc::<AtomicUsize>::default();
        let signals = not_ignored();
        for &signal in &signals {
            flag::register_usize(signal, exit_code.clone(), 128 + signal as usize)?;
            flag::register(signal, stop.clone())?;
        }
        let mut arrivals = iterator::Signals::new(signals)?;
        thread::Builder::new().spawn(move || {
            let mut first = None;
            for signal in &mut arrivals {
                if first.get_or_insert_with(Instant::now).elapsed() > TOGETHER {
                    low_level::exit(128 + signal);
                }
            }
        })?;
        Ok(Self { exit_code })
    }

    /// The exit code that a signal has asked for.
    pub fn received(&self) -> Option<u8> {
        Some(self.exit_code.load(Ordering::SeqCst) as u8).filter(|code| *code != 0)
    }
}

/// The signals that end the input, less those that our parent has told us to ignore. Where the
/// system does not show which those are, SIGHUP is left alone so that `nohup` still works.
fn not_ignored() -> Vec<i32> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    let is_ignored =
        |signal: &i32| ignored.map_or(*signal == SIGHUP, |mask| mask >> (signal - 1) & 1 == 1);
    [SIGHUP, SIGINT, SIGTERM]
        .into_iter()
        .filter(|signal| !is_ignored(signal))
        .collect()
}
