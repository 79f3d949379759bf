//! Waits for the inputs that are written while they are read, and tells when one has become idle.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::Select;
use highwater::InputState;

use super::Inputs;
use super::feed::{Feed, Pipe};
use crate::diagnostics::console::Console;
use crate::stream::Stream;
use crate::time;

/// The longest wait before signals and timers are looked at again.
const TICK: Duration = Duration::from_millis(100);
/// After waiting this long for one pipe, the others are taken in, since one writer may be feeding
/// them all and be stuck on a full one.
const GRACE: Duration = Duration::from_millis(10);
const LONG_WAIT: Duration = Duration::from_secs(2);
const MOST_BACKLOG: usize = 64 << 20;

impl Inputs {
    /// Files stop where they are. Pipes stop once what has been taken from them is handled.
    pub fn stop(&mut self) {
        if !std::mem::replace(&mut self.stopping, true) {
            self.order.keep(|input| self.sources[input].feed.is_live());
            self.idle.retain(|input| *input < self.first_followed);
        }
    }

    /// Makes the idle inputs that have new bytes active again.
    pub fn wake(&mut self, stream: &mut Stream) -> Result<()> {
        for input in std::mem::take(&mut self.idle) {
            if self.stopping || self.on_pipe(input, Pipe::has_news)? {
                stream.set_input_state(input, InputState::Active);
                self.order.enlist(input, stream);
            } else {
                self.idle.push(input);
            }
        }
        Ok(())
    }

    /// Waits a short while for the current input, which is starved, or else for an idle one.
    pub fn wait(&mut self, stream: &mut Stream, console: &Console) -> Result<()> {
        let current = self.order.current();
        let mut timeout = if self.starved_for < GRACE {
            GRACE
        } else {
            TICK
        };
        // Silence is judged before the wait, when the input has just been found empty. After the
        // wait that would be unsafe, because a followed log can grow without waking us.
        match (&mut self.silence, current) {
            (Some(silence), Some(input)) if !self.stopping => {
                timeout = timeout.min(silence.patience_with(input));
                if timeout.is_zero() {
                    self.order.drop_current();
                    self.idle.push(input);
                    stream.set_input_state(input, InputState::Idle);
                    return Ok(());
                }
            }
            (Some(silence), None) => {
                let silent_for = time::Duration(silence.take_shared().as_micros() as i64);
                if silent_for.0 > 0 {
                    stream.pass_time(silent_for);
                    return Ok(());
                }
            }
            _ => {}
        }

        let started = Instant::now();
        let (listened, ready) = self.select(current, timeout, console);
        // If the process was suspended, the wait took longer than its timeout. That extra time is
        // not silence.
        let waited = started.elapsed().min(timeout + GRACE);
        self.starved_for += waited;
        self.silence
            .iter_mut()
            .for_each(|silence| silence.waited(waited));
        if let Some(input) = ready.map(|index| listened[index])
            && self.on_pipe(input, Pipe::receive)?
        {
            self.heard(input);
            if Some(input) == current || self.idle.contains(&input) {
                return Ok(());
            }
        }

        if let Some(input) = current
            && self.stopping
            && self.starved_for > GRACE
        {
            self.on_pipe(input, |pipe| Ok(pipe.chunks.take().is_some()))?;
        }
        Ok(())
    }

    /// Returns the pipes that were listened to, and which of them became ready.
    fn select(
        &mut self,
        current: Option<usize>,
        timeout: Duration,
        console: &Console,
    ) -> (Vec<usize>, Option<usize>) {
        let pipes = self
            .live
            .iter()
            .filter_map(|&input| match &self.sources[input].feed {
                Feed::Pipe(pipe) => Some((input, pipe)),
                _ => None,
            });
        let has_room = pipes
            .clone()
            .map(|(_, pipe)| pipe.backlog_len)
            .sum::<usize>()
            < MOST_BACKLOG;
        if let Some(input) = current
            && self.silence.is_none()
            && self.order.has_others()
            && self.starved_for > LONG_WAIT
            && !std::mem::replace(&mut self.told_of_waiting, true)
        {
            console.warn(format_args!(
                "waiting for {}, which is silent and holds the other inputs back (of pipes, up to \
                 {} MiB are buffered); --idle lets them go on",
                self.names[input],
                MOST_BACKLOG >> 20
            ));
        }

        let takes_all = has_room && self.starved_for >= GRACE;
        let (mut select, mut listened) = (Select::new(), Vec::new());
        for (input, pipe) in pipes {
            if let Some(chunks) = &pipe.chunks
                && (takes_all || Some(input) == current || self.idle.contains(&input))
            {
                select.recv(chunks);
                listened.push(input);
            }
        }
        (listened, select.ready_timeout(timeout).ok())
    }

    fn on_pipe(
        &mut self,
        input: usize,
        ask: impl FnOnce(&mut Pipe) -> std::io::Result<bool>,
    ) -> Result<bool> {
        match &mut self.sources[input].feed {
            Feed::Pipe(pipe) => {
                ask(pipe).with_context(|| format!("cannot read {}", self.names[input]))
            }
            _ => Ok(!self.exhausted[input]),
        }
    }
}
