//! A buffered output that knows its name.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;

use anyhow::{Context, Result};

const BUFFER_LEN: usize = 1 << 16;

/// The reader of standard output has gone, as `head` does. That ends a run, but is no failure.
#[derive(Debug)]
pub struct ReaderGone;

impl fmt::Display for ReaderGone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output was closed")
    }
}

impl std::error::Error for ReaderGone {}

pub struct Output {
    /// Append here; nothing is written until a flush.
    pub buffer: Vec<u8>,
    pub file: File,
    /// `None` for standard output.
    name: Option<String>,
}

/// A handle of our own on a standard stream, free of the standard library's line buffering.
pub fn unbuffered(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

impl Output {
    pub fn stdout() -> Result<Self> {
        let file = unbuffered(io::stdout()).context("cannot use standard output")?;
        Ok(Self {
            buffer: Vec::new(),
            file,
            name: None,
        })
    }

    pub fn new(file: File, name: String) -> Self {
        Self {
            buffer: Vec::new(),
            file,
            name: Some(name),
        }
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("standard output")
    }

    /// Shortens a regular file that was opened by name. Does nothing to anything else.
    pub fn cut_to(&mut self, len: u64) -> Result<()> {
        let cut = self.file.metadata().and_then(|now| {
            let is_longer = self.name.is_some() && now.is_file() && now.len() > len;
            if is_longer {
                self.file.set_len(len)
            } else {
                Ok(())
            }
        });
        cut.with_context(|| format!("cannot write to {}", self.name()))
    }

    /// Waits until what has been flushed is on disk, if this is a regular file.
    pub fn sync(&self) -> Result<()> {
        let synced = self.file.metadata().and_then(|now| {
            if now.is_file() {
                self.file.sync_data()
            } else {
                Ok(())
            }
        });
        synced.with_context(|| format!("cannot write to {}", self.name()))
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.buffer.len() >= BUFFER_LEN
    }

    #[inline]
    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.is_full() { self.flush() } else { Ok(()) }
    }

    pub fn write_line(&mut self, line: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(line);
        self.buffer.push(b'\n');
        self.flush_if_full()
    }

    pub fn flush(&mut self) -> Result<()> {
        let written = self.file.write_all(&self.buffer);
        self.buffer.clear();
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe && self.name.is_none() => {
                Err(ReaderGone.into())
            }
            _ => written.with_context(|| format!("cannot write to {}", self.name())),
        }
    }
}
