//! Where an input's text comes from.

use std::collections::VecDeque;
use std::fs::{self, File, Metadata};
use std::io::{self, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, bail};
use crossbeam_channel::TryRecvError;

use super::block::Content;
use super::log_file::LogFile;
use super::unpacker::Unpacker;
use crate::diagnostics::Usage;
use crate::io::output::unbuffered;
use crate::io::pipe_reader::{self, Chunks};
use crate::io::unpack::{self, Fallback, Reader};

/// Room for the standard streams, the outputs and a save in progress.
const OTHER_FILES: u64 = 24;

/// An input that exists, and of which nothing has been read.
pub struct Opened {
    pub name: String,
    pub metadata: Metadata,
    path: PathBuf,
    encoding: Fallback,
    /// `None` for a pipe, and whatever else can only be read from front to back.
    pub file: Option<LogFile>,
}

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// Opens the inputs in order of their paths, so that the order they were named in has no effect.
pub fn open_all(paths: &[PathBuf], encoding: Fallback) -> Result<Vec<Opened>> {
    let mut paths = if paths.is_empty() {
        vec!["-".into()]
    } else {
        paths.to_vec()
    };
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    if paths.iter().filter(|path| is_standard(path)).count() > 1 {
        bail!(Usage("standard input (-) is named twice".into()));
    }
    let needed = paths.len() as u64 + OTHER_FILES;
    if let Ok(limit) = rlimit::increase_nofile_limit(needed)
        && limit < needed
    {
        bail!(
            "{} inputs need more than the limit of {limit} open files; raise it with ulimit -n",
            paths.len()
        );
    }
    let open = |path: PathBuf| {
        let name = if is_standard(&path) {
            "stdin".into()
        } else {
            path.display().to_string()
        };
        Opened::new(path, name.clone(), encoding).with_context(|| format!("cannot read {name}"))
    };
    paths.into_iter().map(open).collect()
}

fn open(path: &Path) -> io::Result<File> {
    if is_standard(path) {
        unbuffered(io::stdin())
    } else {
        File::open(path)
    }
}

impl Opened {
    /// A regular file, which may have lost its name since it was opened.
    pub fn of_file(file: File, path: PathBuf, encoding: Fallback) -> io::Result<Self> {
        let (name, metadata) = (path.display().to_string(), file.metadata()?);
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Self {
            name,
            metadata,
            path,
            encoding,
            file: Some(LogFile::new(file, encoding)?),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn new(path: PathBuf, name: String, encoding: Fallback) -> Result<Self> {
        let metadata = if is_standard(&path) {
            open(&path)?.metadata()?
        } else {
            fs::metadata(&path)?
        };
        if metadata.is_dir() {
            bail!("it is a directory");
        }
        let mut file = None;
        if metadata.is_file() {
            let mut opened = open(&path)?;
            // Another program may have read the start of our standard input.
            if opened.stream_position()? == 0 {
                file = Some(LogFile::new(opened, encoding)?);
            }
        }
        Ok(Self {
            name,
            metadata,
            path,
            encoding,
            file,
        })
    }

    pub fn is_live(&self) -> bool {
        self.file.is_none()
    }

    /// Fails if it is a file whose first bytes cannot be unpacked.
    pub fn check_start(&self) -> Result<()> {
        if let Some(file) = self.file.as_ref().filter(|file| file.is_packed()) {
            file.text(Arc::default())
                .with_context(|| format!("cannot read {}", self.name))?;
        }
        Ok(())
    }

    /// The same for all names of one file.
    pub fn identity(&self) -> (u64, u64) {
        (self.metadata.dev(), self.metadata.ino())
    }

    /// Reads the input from front to back, whatever it is.
    pub fn into_text(self) -> io::Result<Reader> {
        unpack::text(open(&self.path)?, self.encoding)
    }

    /// A file is read from `offset` of its text.
    pub fn into_feed(
        mut self,
        offset: u64,
        threads: usize,
        stop: Arc<AtomicBool>,
    ) -> io::Result<Feed> {
        Ok(match self.file.take() {
            Some(file) if file.is_packed() => {
                Feed::Packed(Unpacker::new(file, offset, threads > 1))
            }
            Some(file) => Feed::File {
                file: file.into(),
                offset,
            },
            None => {
                let chunks = Some(pipe_reader::spawn(move || self.into_text(), stop)?);
                Feed::Pipe(Pipe {
                    chunks,
                    backlog: VecDeque::new(),
                    backlog_len: 0,
                })
            }
        })
    }
}

pub enum Feed {
    File {
        file: Arc<LogFile>,
        offset: u64,
    },
    Packed(Unpacker),
    Pipe(Pipe),
    /// A followed log that has had no text yet.
    Nothing,
}

pub struct Pipe {
    /// `None` once it has ended.
    pub chunks: Option<Chunks>,
    /// What has been taken in while another input was waited for.
    backlog: VecDeque<Vec<u8>>,
    pub backlog_len: usize,
}

impl Pipe {
    /// Moves a chunk to the backlog if one has arrived. Returns whether one had, or the pipe has ended.
    pub fn receive(&mut self) -> io::Result<bool> {
        match self.chunks.as_ref().map(Chunks::try_recv) {
            Some(Ok(chunk)) => {
                let chunk = chunk?;
                self.backlog_len += chunk.len();
                self.backlog.push_back(chunk);
            }
            Some(Err(TryRecvError::Empty)) => return Ok(false),
            Some(Err(TryRecvError::Disconnected)) | None => self.chunks = None,
        }
        Ok(true)
    }

    pub fn has_news(&mut self) -> io::Result<bool> {
        Ok(!self.backlog.is_empty() || self.receive()?)
    }
}

impl Feed {
    /// The next bytes of the text, if they can be had without waiting for a writer.
    pub fn next(&mut self, block_len: u64) -> io::Result<Option<Content>> {
        Ok(match self {
            Feed::File { file, offset } => {
                let range = *offset..(*offset + block_len).min(file.len);
                *offset = range.end;
                (!range.is_empty()).then(|| Content::File(file.clone(), range))
            }
            Feed::Packed(unpacker) => unpacker.next(block_len)?,
            Feed::Nothing => None,
            Feed::Pipe(pipe) => {
                pipe.has_news()?;
                let chunk = pipe
                    .backlog
                    .pop_front()
                    .inspect(|chunk| pipe.backlog_len -= chunk.len());
                chunk.map(Content::Bytes)
            }
        })
    }

    pub fn file(&self) -> Option<&LogFile> {
        match self {
            Feed::File { file, .. } | Feed::Packed(Unpacker { file, .. }) => Some(file),
            Feed::Pipe(_) | Feed::Nothing => None,
        }
    }

    /// Whether its bytes come as someone writes them. The others are all there, and are never waited for.
    pub fn is_live(&self) -> bool {
        matches!(self, Feed::Pipe(_))
    }

    /// Whether more may come although [`Feed::next`] has nothing now.
    pub fn is_open(&self) -> bool {
        matches!(
            self,
            Feed::Pipe(Pipe {
                chunks: Some(_),
                ..
            })
        )
    }
}
