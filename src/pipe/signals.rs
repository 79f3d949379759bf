//! The first SIGINT or SIGTERM ends the input; a second ends the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub struct Signals {
    pub stop: Arc<AtomicBool>,
    exit_code: Arc<AtomicUsize>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let (stop, exit_code) = (Arc::<AtomicBool>::default(), Arc::<AtomicUsize>::default());
        for signal in [SIGINT, SIGTERM] {
            let code = 128 + signal;
            flag::register_conditional_shutdown(signal, code, stop.clone())?;
            flag::register_usize(signal, exit_code.clone(), code as usize)?;
            flag::register(signal, stop.clone())?;
        }
        Ok(Self { stop, exit_code })
    }

    /// The exit code that a signal has asked for.
    pub fn received(&self) -> Option<u8> {
        Some(self.exit_code.load(Ordering::SeqCst) as u8).filter(|code| *code != 0)
    }
}
