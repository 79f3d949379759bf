//! Reads a pipe on a thread of its own, so that others can ask whether more has arrived.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crossbeam_channel::Receiver;

use super::buffer::Buffer;

/// The thread stops reading when so many chunks are waiting.
const CHUNKS_AHEAD: usize = 16;

pub type Chunks = Receiver<io::Result<Vec<u8>>>;

/// The channel closes at the end of input, or once `stop` is set. Opening happens on the thread
/// too, since a named pipe does not open until it has a writer.
pub fn spawn<R: Read>(
    open: impl FnOnce() -> io::Result<R> + Send + 'static,
    stop: Arc<AtomicBool>,
) -> io::Result<Chunks> {
    let (sender, receiver) = crossbeam_channel::bounded(CHUNKS_AHEAD);
    thread::Builder::new().spawn(move || {
        let read_all = || {
            let (mut file, mut buffer) = (open()?, Buffer::default());
            // Opening may have taken the first bytes, so `stop` is only heeded after a read.
            loop {
                buffer.read(&mut file)?;
                let is_over = buffer.is_empty() || sender.send(Ok(buffer.to_vec())).is_err();
                if is_over || stop.load(Ordering::Relaxed) {
                    return Ok(());
                }
            }
        };
        read_all().map_err(|error| sender.send(Err(error))).ok();
    })?;
    Ok(receiver)
}
