//! Reads a pipe on a thread of its own, so that others can ask whether more has arrived.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crossbeam_channel::Receiver;

/// What a pipe holds by default.
pub const CHUNK_LEN: usize = 1 << 16;
/// The thread stops reading when so many chunks are waiting.
const CHUNKS_AHEAD: usize = 16;

pub type Chunks = Receiver<io::Result<Vec<u8>>>;

/// One read; empty at the end of input.
pub fn read_chunk<'a>(file: &mut File, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
    loop {
        match file.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            read => return Ok(&buffer[..read?]),
        }
    }
}

/// The channel closes at the end of input, or once `stop` is set. Opening happens on the thread
/// too, since a named pipe does not open until it has a writer.
pub fn spawn(
    open: impl FnOnce() -> io::Result<File> + Send + 'static,
    stop: Arc<AtomicBool>,
) -> io::Result<Chunks> {
    let (sender, receiver) = crossbeam_channel::bounded(CHUNKS_AHEAD);
    thread::Builder::new().spawn(move || {
        let read_all = || {
            let (mut file, mut buffer) = (open()?, vec![0; CHUNK_LEN]);
            while !stop.load(Ordering::Relaxed) {
                let chunk = read_chunk(&mut file, &mut buffer)?;
                if chunk.is_empty() || sender.send(Ok(chunk.to_vec())).is_err() {
                    break;
                }
            }
            Ok(())
        };
        read_all().map_err(|error| sender.send(Err(error))).ok();
    })?;
    Ok(receiver)
}
