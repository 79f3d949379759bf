//! A buffered output that knows its name.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use anyhow::{Context, Result, ensure};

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
    /// The byte order mark, written before the first bytes if there are any.
    preamble: &'static [u8],
    /// The header, written above the first line if there is one.
    heading: Vec<u8>,
    /// Set while the file still has its old contents, to the length of the header in `buffer`.
    /// A header alone is no reason to give them up.
    old_contents: Option<usize>,
    /// Whether another program may still be reading the old contents into our input.
    pub may_be_read: bool,
}

/// A handle of our own on a standard stream, free of the standard library's line buffering.
pub fn unbuffered(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

impl Output {
    pub fn stdout() -> Result<Self> {
        let file = unbuffered(io::stdout()).context("cannot use standard output")?;
        Ok(Self {
            name: None,
            ..Self::new(file, String::new())
        })
    }

    pub fn new(file: File, name: String) -> Self {
        Self {
            buffer: Vec::new(),
            file,
            name: Some(name),
            preamble: &[],
            heading: Vec::new(),
            old_contents: None,
            may_be_read: false,
        }
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("standard output")
    }

    /// What the file has is cut off when more is written than `buffer` has now, or at
    /// [`Self::finish`].
    pub fn replace_contents(&mut self) -> io::Result<()> {
        self.old_contents = self.has_contents()?.then_some(self.buffer.len());
        Ok(())
    }

    /// Whether what is written goes below something else.
    pub fn has_contents(&self) -> io::Result<bool> {
        let file = self.file.metadata()?;
        Ok(file.is_file() && file.len() > 0 && self.old_contents.is_none())
    }

    /// The run has succeeded, so the old contents go even if there are no new ones.
    pub fn finish(&mut self) -> Result<()> {
        self.may_be_read = false;
        self.cut_old_contents()?;
        self.flush()
    }

    /// The run has failed, so the old contents stay if they are still there.
    pub fn abandon(&mut self) {
        if self.old_contents.is_some() {
            self.buffer.clear();
        }
    }

    fn cut_old_contents(&mut self) -> Result<()> {
        match self.old_contents.take() {
            Some(_) if self.may_be_read => self.make_anew().with_context(|| self.cannot_write()),
            Some(_) => self.cut_to(0),
            None => Ok(()),
        }
    }

    /// Gives the name to a new file, so that whoever has the old one open can read it to its end.
    fn make_anew(&mut self) -> io::Result<()> {
        let (path, mode) = (fs::canonicalize(self.name())?, self.file.metadata()?.mode());
        fs::remove_file(&path)?;
        self.file = File::options()
            .append(true)
            .create_new(true)
            .mode(mode)
            .open(path)?;
        Ok(())
    }

    /// Begins an empty output with a byte order mark, which overrides `--encoding` when it is read.
    pub fn mark_as_utf8(&mut self) -> io::Result<()> {
        if !self.has_contents()? && !self.file.is_terminal() {
            self.preamble = "\u{feff}".as_bytes();
        }
        Ok(())
    }

    /// Shortens a regular file that was opened by name. Does nothing to anything else.
    pub fn cut_to(&mut self, len: u64) -> Result<()> {
        let now = self.file.metadata().with_context(|| self.cannot_write())?;
        if self.name.is_some() && now.is_file() && now.len() > len {
            self.file
                .set_len(len)
                .with_context(|| self.cannot_write())?;
        }
        Ok(())
    }

    /// Waits until what has been flushed is on disk, if this is a regular file.
    pub fn sync(&self) -> Result<()> {
        let now = self.file.metadata().with_context(|| self.cannot_write())?;
        if now.is_file() {
            self.file.sync_data().with_context(|| self.cannot_write())?;
        }
        Ok(())
    }

    fn cannot_write(&self) -> String {
        format!("cannot write to {}", self.name())
    }

    pub fn is_full(&self) -> bool {
        self.buffer.len() >= BUFFER_LEN
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.is_full() { self.flush() } else { Ok(()) }
    }

    /// Puts a header above the lines to come. A file that has lines must have that header already.
    pub fn begin_with(&mut self, header: &[u8]) -> Result<()> {
        let has_lines = self.has_contents()?;
        let Some(name) = self.name.as_ref().filter(|_| has_lines) else {
            self.heading = [header, b"\n"].concat();
            return Ok(());
        };
        let mut first_line = Vec::new();
        let file = File::open(name).with_context(|| format!("cannot read {name}"))?;
        file.take(header.len() as u64 + 5)
            .read_to_end(&mut first_line)?;
        ensure!(
            memchr::memmem::find(&first_line, header.trim_ascii()).is_some(),
            "{name} has lines below another header; give it a new name"
        );
        Ok(())
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.append(&mut self.heading);
        self.buffer.extend_from_slice(bytes);
        self.flush_if_full()
    }

    /// Takes the bytes out of `text`, without a copy if they are many.
    pub fn write_all_of(&mut self, text: &mut Vec<u8>) -> Result<()> {
        if text.len() < BUFFER_LEN || self.old_contents.is_some() {
            self.buffer.append(text);
            return self.flush_if_full();
        }
        self.flush()?;
        std::mem::swap(&mut self.buffer, text);
        let flushed = self.flush();
        std::mem::swap(&mut self.buffer, text);
        flushed
    }

    pub fn write_line(&mut self, line: &[u8]) -> Result<()> {
        self.buffer.append(&mut self.heading);
        self.buffer.extend_from_slice(line);
        self.buffer.push(b'\n');
        self.flush_if_full()
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.old_contents >= Some(self.buffer.len()) {
            return Ok(());
        }
        self.cut_old_contents()?;
        if !self.preamble.is_empty() && !self.buffer.is_empty() {
            let preamble = std::mem::take(&mut self.preamble);
            // A header that was copied from the input may already begin with the byte order mark.
            if !self.buffer.starts_with(preamble) {
                self.buffer.splice(..0, preamble.iter().copied());
            }
        }
        let written = self.file.write_all(&self.buffer);
        self.buffer.clear();
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe && self.name.is_none() => {
                Err(ReaderGone.into())
            }
            _ => written.with_context(|| self.cannot_write()),
        }
    }
}
