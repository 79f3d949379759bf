//! The text of a regular file, at any offset. A file is *packed* if it is compressed or in another
//! encoding, so that its text can only be had from the start. It may be rotated while it is read.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::rotation::text_of;
use crate::io::buffer::Buffer;
use crate::io::unpack::{self, Fallback, Reader};

pub const SAMPLE_LEN: u64 = 1024;
pub const MOST_HEAD_LEN: u64 = 64 << 10;
/// Some writers add to a JSON array by writing over its closing bracket.
const CHANGING_END_LEN: u64 = 16;

/// An offset, and the checksum of the KiB before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    crc32: u32,
}

impl Mark {
    pub fn new(offset: u64, sample: &[u8]) -> Self {
        let crc32 = crc32fast::hash(sample);
        Self { offset, crc32 }
    }

    pub fn of(file: &File, offset: u64) -> io::Result<Self> {
        let mut sample = Buffer::default();
        sample.read_at(file, offset.saturating_sub(SAMPLE_LEN)..offset)?;
        Ok(Self::new(offset, &sample))
    }
}

/// What is needed to recognise a packed file without unpacking it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Packing {
    /// The first and last of its stored bytes.
    pub ends: [Mark; 2],
    pub text_len: u64,
    /// If false, the file is only in another encoding, and may still grow.
    pub is_compressed: bool,
}

pub struct LogFile {
    pub path: PathBuf,
    pub name: String,
    pub file: Arc<File>,
    /// From when it was opened. It is read no further than it reached then.
    pub metadata: Metadata,
    pub is_packed: bool,
    pub is_compressed: bool,
    /// The length of its text. For a packed file it is 0 until it is [measured](Self::measure).
    pub len: u64,
    /// The start of its text. Measuring makes it longer.
    pub head: Vec<u8>,
    pub packing: Option<Packing>,
    /// Samples from both ends of its stored bytes, which change if it is cut and written anew.
    samples: [Mark; 2],
    pub encoding: Fallback,
    cursor: Mutex<Option<Cursor>>,
}

impl LogFile {
    /// The file may have lost its `path` since it was opened.
    pub fn new(file: Arc<File>, path: PathBuf, encoding: Fallback) -> io::Result<Self> {
        let (metadata, mut start) = (file.metadata()?, Buffer::default());
        let start_len = metadata.len().min(SAMPLE_LEN);
        start.read_at(&file, 0..start_len)?;
        let end = Mark::of(&file, metadata.len().saturating_sub(CHANGING_END_LEN))?;
        let is_packed = !unpack::is_plain(&start, encoding);
        Ok(Self {
            name: text_of(&path),
            path,
            file,
            is_packed,
            is_compressed: unpack::is_compressed(&start),
            len: if is_packed { 0 } else { metadata.len() },
            metadata,
            head: if is_packed {
                Vec::new()
            } else {
                start.to_vec()
            },
            packing: None,
            samples: [Mark::new(start_len, &start), end],
            encoding,
            cursor: Mutex::default(),
        })
    }

    /// Refuses anything but a regular file, since opening a named pipe would wait for its writer.
    pub fn open(path: &Path, encoding: Fallback) -> io::Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Self::new(File::open(path)?.into(), path.into(), encoding)
    }

    /// Opens and [measures](Self::measure) a file, if that can be done.
    pub fn measured(path: &Path, encoding: Fallback) -> Option<Self> {
        let mut file = Self::open(path, encoding).ok()?;
        file.measure(|_| None).ok().map(|()| file)
    }

    /// The same for all names of one file.
    pub fn identity(&self) -> (u64, u64) {
        (self.metadata.dev(), self.metadata.ino())
    }

    /// False if it has been cut, or cut and written anew.
    pub fn is_intact(&self) -> io::Result<bool> {
        let [start, end] = self.samples.map(|mark| Mark::of(&self.file, mark.offset));
        Ok([start?, end?] == self.samples && self.file.metadata()?.len() >= self.metadata.len())
    }

    /// All of the text. `position` follows how much of the stored file has been read for it.
    pub fn text(&self, position: Arc<AtomicU64>) -> io::Result<Reader> {
        position.store(0, Ordering::Relaxed);
        let (file, len) = (self.file.clone(), self.metadata.len());
        unpack::text(
            Pass {
                file,
                len,
                position,
            },
            self.encoding,
        )
    }

    /// Reads what is needed to recognise it. Unless `known` can tell the length of a packed file's
    /// text from its [`Packing::ends`], all of it is unpacked, which also verifies its checksum.
    /// One that a compressor is still writing gives `UnexpectedEof`.
    pub fn measure(&mut self, known: impl FnOnce(&[Mark; 2]) -> Option<u64>) -> io::Result<()> {
        if !self.is_packed {
            // A head that does not begin with the first sample was read while the file was cut.
            let head = head_of(self.text(Arc::default())?)?;
            if head.starts_with(&self.head) {
                self.head = head;
            }
            return Ok(());
        }
        let ends = [self.samples[0], Mark::of(&self.file, self.metadata.len())?];
        self.len = match known(&ends) {
            Some(len) => len,
            None => self.text_len_up_to(u64::MAX)?,
        };
        if self.len > 0 {
            self.read_head()?;
        }
        self.packing = Some(Packing {
            ends,
            text_len: self.len,
            is_compressed: self.is_compressed,
        });
        Ok(())
    }

    /// The length of a packed file's text, or `most` if it is longer.
    pub fn text_len_up_to(&self, most: u64) -> io::Result<u64> {
        io::copy(&mut self.text(Arc::default())?.take(most), &mut io::sink())
    }

    /// Reads the start of its text, as [`Self::measure`] does, and no more.
    pub fn read_head(&mut self) -> io::Result<()> {
        self.head = head_of(self.text(Arc::default())?)?;
        Ok(())
    }

    /// In a packed file this is cheap only if no earlier range began further on.
    pub fn read(&self, range: Range<u64>, bytes: &mut Buffer) -> io::Result<()> {
        if range.is_empty() || !self.is_packed {
            return bytes.read_at(&self.file, range);
        }
        let mut kept = self.cursor.lock().expect("reading does not panic");
        let mut cursor = match kept.take() {
            Some(cursor) if cursor.start <= range.start => cursor,
            _ => Cursor {
                text: self.text(Arc::default())?,
                start: 0,
                held: Vec::new(),
            },
        };
        *bytes = cursor.read(range.clone())?.to_vec().into();
        *kept = (range.end < self.len).then_some(cursor);
        Ok(())
    }

    /// The mark at an offset of the text.
    pub fn mark(&self, offset: u64) -> io::Result<Mark> {
        let mut sample = Buffer::default();
        self.read(offset.saturating_sub(SAMPLE_LEN)..offset, &mut sample)?;
        Ok(Mark::new(offset, &sample))
    }

    /// Compares every byte.
    pub fn is_start_of(&self, other: &LogFile) -> io::Result<bool> {
        const STEP: u64 = 1 << 16;
        let (mut ours, mut theirs) = (Buffer::default(), Buffer::default());
        let (mut same, mut at) = (self.len <= other.len, 0);
        while same && at < self.len {
            let range = at..self.len.min(at + STEP);
            self.read(range.clone(), &mut ours)?;
            other.read(range, &mut theirs)?;
            (same, at) = (*ours == *theirs, at + STEP);
        }
        Ok(same)
    }
}

/// The first KiB, the rest of that line, and one line more. All files of a table have the same
/// header, however long it is, so only a row tells them apart.
fn head_of(text: Reader) -> io::Result<Vec<u8>> {
    let (mut text, mut head) = (BufReader::new(text.take(MOST_HEAD_LEN)), Vec::new());
    text.by_ref().take(SAMPLE_LEN).read_to_end(&mut head)?;
    // The zeros that truncating may leave say nothing.
    if head.last() != Some(&0) {
        text.read_until(b'\n', &mut head)?;
        text.read_until(b'\n', &mut head)?;
    }
    Ok(head)
}

/// One reading of the stored bytes from front to back, which does not disturb any other.
struct Pass {
    file: Arc<File>,
    len: u64,
    /// Shared, since the pass itself disappears into a decompressor.
    position: Arc<AtomicU64>,
}

impl Read for Pass {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let at = self.position.load(Ordering::Relaxed);
        let wanted = (self.len - at).min(room.len() as u64) as usize;
        let len = self.file.read_at(&mut room[..wanted], at)?;
        self.position.store(at + len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// A place in a text that only moves forward.
struct Cursor {
    text: Reader,
    start: u64,
    /// The bytes from `start` that have been taken from the text, since the next range may overlap.
    held: Vec<u8>,
}

impl Cursor {
    fn read(&mut self, range: Range<u64>) -> io::Result<&[u8]> {
        let (step, len) = (range.start - self.start, range.end - range.start);
        let dropped = step.min(self.held.len() as u64);
        self.held.drain(..dropped as usize);
        unpack::skip(&mut self.text, step - dropped)?;
        self.start = range.start;
        let missing = len.saturating_sub(self.held.len() as u64);
        (&mut self.text).take(missing).read_to_end(&mut self.held)?;
        Ok(&self.held[..self.held.len().min(len as usize)])
    }
}
