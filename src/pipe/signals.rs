//! The first SIGINT or SIGTERM ends the input; a second ends the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

#[derive(Default)]
pub struct Signals {
    pub stop: Arc<AtomicBool>,
    exit_code: Arc<AtomicUsize>,
}

impl Signals {
    pub fn listen(&self) -> io::Result<()> {
        for signal in [SIGINT, SIGTERM] {
            let code = 128 + signal;
            flag::register_conditional_shutdown(signal, code, self.stop.clone())?;
            flag::register_usize(signal, self.exit_code.clone(), code as usize)?;
            flag::register(signal, self.stop.clone())?;
        }
        Ok(())
    }

    /// The exit code that a signal has asked for.
    pub fn received(&self) -> Option<u8> {
        Some(self.exit_code.load(Ordering::SeqCst) as u8).filter(|code| *code != 0)
    }
}
