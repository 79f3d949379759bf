//! The directory that `--state` names. It holds one text file: a header, a snapshot, and for the
//! node a journal of what has happened since. Each line after the header ends in a checksum
//! of itself and the lines before it, so that a missing line shows too.
//!
//! A snapshot is written to a second file, synced, and renamed over the first, so there is always
//! one whole state. Only the end of the journal can be torn by a crash.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::io::identity::{Identity, folder_of};
use crate::plan::settings::{Settings, as_flags};

const MAGIC: &str = "highwater-state ";
/// The number also keeps a release that does not know newer members from dropping them.
const VERSION: u32 = 4;
pub const FILE_NAMES: [&str; 2] = ["state", "state.new"];
/// A tab and eight hexadecimal digits.
const CHECKSUM_LEN: usize = 9;
const LINE_END_LEN: usize = CHECKSUM_LEN + 1;

/// The longest line that may be appended without a sync.
const MOST_UNSYNCED: usize = 32;

/// Locked for as long as it lives.
pub struct Store {
    path: PathBuf,
    dir: File,
    /// The state file, once this process has written one.
    file: Option<File>,
    checksum: u32,
    snapshot_len: u64,
    journal_len: u64,
}

/// A state file whose checksums are right. It is read piece by piece, because it can be larger
/// than what it becomes in memory.
pub struct StateFile {
    pub version: u32,
    path: PathBuf,
    file: File,
    /// Where the snapshot is, without its checksum.
    snapshot: Range<u64>,
    /// Where the whole lines of the journal are.
    journal: Range<u64>,
}

impl Store {
    /// Makes the directory if need be. Changes nothing in one that exists.
    pub fn open(path: &Path) -> Result<(Store, Option<StateFile>)> {
        let context = || format!("cannot use {} as the state directory", path.display());
        create_dir_durably(path).with_context(context)?;
        let dir = File::open(path).with_context(context)?;
        match dir.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(
                "the state in {} is in use by another process; wait for it to end, or give each \
                 its own --state",
                path.display()
            ),
            Err(TryLockError::Error(error)) => return Err(error).with_context(context),
        }
        let file = path.join(FILE_NAMES[0]);
        let stored = match File::open(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            opened => match StateFile::check(file, opened.with_context(context)?) {
                Err(error) if error.is::<io::Error>() => return Err(error.context(context())),
                checked => Some(checked?),
            },
        };
        let store = Store {
            path: path.into(),
            dir,
            file: None,
            checksum: 0,
            snapshot_len: 0,
            journal_len: 0,
        };
        Ok((store, stored))
    }

    /// Replaces the state, journal and all, by a snapshot that `tool` has made.
    pub fn save(&mut self, tool: &str, snapshot: &impl Serialize) -> Result<()> {
        self.draft(tool, snapshot)?.commit()
    }

    /// The part of [`Store::save`] that does not wait for the disk. Nothing else may be written
    /// until the draft is committed.
    pub fn draft(&mut self, tool: &str, snapshot: &impl Serialize) -> Result<Draft> {
        let mut write = || -> io::Result<Draft> {
            if self.file.is_none() {
                self.make_private();
            }
            // A file that a crash has left may be open to others, so it is not used again.
            let path = self.path.join(FILE_NAMES[1]);
            fs::remove_file(&path).ok();
            let mut file = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(path)?;
            writeln!(file, "{MAGIC}{VERSION}")?;
            let mut line = BufWriter::with_capacity(1 << 16, Summing(&file, Default::default()));
            serde_json::to_writer(&mut line, &Tagged { tool, snapshot })?;
            self.checksum = line.into_inner()?.1.finalize();
            file.write_all(line_end(self.checksum).as_bytes())?;
            (self.snapshot_len, self.journal_len) = (file.stream_position()?, 0);
            self.file = Some(file.try_clone()?);
            Ok(Draft {
                path: self.path.clone(),
                dir: self.dir.try_clone()?,
                file,
            })
        };
        write().with_context(|| cannot_save(&self.path))
    }

    /// Closes the directory to other users, unless it has files that are not ours or belongs to
    /// someone else. The state's own files are private in any case.
    fn make_private(&self) {
        let is_ours =
            |entry: fs::DirEntry| FILE_NAMES.iter().any(|name| entry.file_name() == *name);
        if fs::read_dir(&self.path).is_ok_and(|entries| entries.flatten().all(is_ours)) {
            self.dir.set_permissions(Permissions::from_mode(0o700)).ok();
        }
    }

    /// Adds an entry, which has no newline, to the journal of the last snapshot saved. Only a short
    /// one, after one that was synced, may go without `sync`.
    pub fn append(&mut self, mut entry: Vec<u8>, sync: bool) -> Result<()> {
        let file = self.file.as_mut().context("a journal needs a snapshot")?;
        self.checksum = extend(self.checksum, &entry);
        entry.extend(line_end(self.checksum).bytes());
        self.journal_len += entry.len() as u64;
        let written = file
            .write_all(&entry)
            .and_then(|()| if sync { file.sync_data() } else { Ok(()) });
        written.with_context(|| {
            format!(
                "cannot write to {}",
                self.path.join(FILE_NAMES[0]).display()
            )
        })
    }

    /// Whether a new snapshot is now cheap next to the journal that it would replace.
    pub fn wants_snapshot(&self) -> bool {
        self.journal_len > (4 * self.snapshot_len).max(1 << 20)
    }
}

/// A snapshot that has been written, and is not the state yet.
pub struct Draft {
    path: PathBuf,
    dir: File,
    file: File,
}

impl Draft {
    pub fn commit(self) -> Result<()> {
        let [current, new] = FILE_NAMES.map(|name| self.path.join(name));
        let synced = self.file.sync_all();
        let renamed = synced.and_then(|()| fs::rename(new, current));
        renamed
            .and_then(|()| self.dir.sync_all())
            .with_context(|| cannot_save(&self.path))
    }
}

fn cannot_save(dir: &Path) -> String {
    format!(
        "cannot save the state to {}",
        dir.join(FILE_NAMES[0]).display()
    )
}

#[derive(Serialize, Deserialize)]
struct Tagged<N, S> {
    tool: N,
    snapshot: S,
}

impl StateFile {
    fn check(path: PathBuf, file: File) -> Result<Self> {
        let mut lines = read_range(&file, 0..u64::MAX)?;
        let header = next_line(&mut lines)?;
        let version = str::from_utf8(&header).ok().and_then(|header| {
            header
                .strip_prefix(MAGIC)?
                .strip_suffix('\n')?
                .parse::<u32>()
                .ok()
        });
        let version = match version {
            Some(known @ 1..=VERSION) => known,
            Some(newer) if newer > VERSION => bail!(
                "{} has format version {newer}, newer than the {VERSION} that this highwater \
                 knows; upgrade highwater",
                path.display()
            ),
            _ => return Err(damaged(&path, "it has no valid header")),
        };

        let fails = |line| damaged(&path, format!("line {line} fails its checksum"));
        let start = header.len() as u64;
        let len = lines.skip_until(b'\n')? as u64;
        ensure!(len > 0, damaged(&path, "it ends after its header"));
        let snapshot = start..start + len.saturating_sub(LINE_END_LEN as u64);
        let mut sum = Summing(io::sink(), Default::default());
        io::copy(&mut read_range(&file, snapshot.clone())?, &mut sum)?;
        let mut checksum = sum.1.finalize();
        let mut lines = read_range(&file, snapshot.end..u64::MAX)?;
        ensure!(
            next_line(&mut lines)? == line_end(checksum).as_bytes(),
            fails(2)
        );

        let mut journal = start + len..start + len;
        for number in 3.. {
            let line = next_line(&mut lines)?;
            if is_intact(&line, &mut checksum) {
                journal.end += line.len() as u64;
                continue;
            }
            // A crash leaves a line without its end, or with a hole of zeros in it. A short entry
            // that was not synced can be torn together with the one after it.
            if line.len() <= MOST_UNSYNCED {
                lines.skip_until(b'\n')?;
            }
            let is_torn = !line.ends_with(b"\n") || line.contains(&0);
            ensure!(is_torn && lines.fill_buf()?.is_empty(), fails(number));
            break;
        }
        Ok(Self {
            version,
            path,
            file,
            snapshot,
            journal,
        })
    }

    pub fn snapshot<T: DeserializeOwned>(&self, tool: &str) -> Result<T> {
        // The snapshot of another tool is not understood, but it is not damaged either.
        let (found, snapshot) = match self.tagged() {
            Ok(Tagged { tool, snapshot }) => (tool, Ok(snapshot)),
            Err(error) => (self.tagged::<IgnoredAny>()?.tool, Err(error)),
        };
        ensure!(
            found == tool,
            "{} is the state of a {found}, not of a {tool}; give each its own --state",
            self.path.display(),
        );
        snapshot
    }

    fn tagged<T: DeserializeOwned>(&self) -> Result<Tagged<String, T>> {
        let text = read_range(&self.file, self.snapshot.clone());
        match serde_json::from_reader(text.with_context(|| self.cannot_read())?) {
            Err(error) if error.is_io() => Err(error).context(self.cannot_read()),
            parsed => self.or_damaged(parsed),
        }
    }

    pub fn journal(&self) -> Result<impl Iterator<Item = Result<Vec<u8>>>> {
        let lines = read_range(&self.file, self.journal.clone());
        let lines = lines.with_context(|| self.cannot_read())?.split(b'\n');
        Ok(lines.map(|line| {
            let mut entry = line.with_context(|| self.cannot_read())?;
            entry.truncate(entry.len().saturating_sub(CHECKSUM_LEN));
            Ok(entry)
        }))
    }

    /// That of the last save.
    pub fn metadata(&self) -> Result<fs::Metadata> {
        self.file.metadata().with_context(|| self.cannot_read())
    }

    fn cannot_read(&self) -> String {
        format!("cannot read {}", self.path.display())
    }

    /// Reports a failure to make sense of the contents as damage.
    pub fn or_damaged<T>(&self, result: Result<T, impl std::fmt::Display>) -> Result<T> {
        result.map_err(|error| damaged(&self.path, format!("{error:#}")))
    }

    pub fn other_options(&self, saved: &Settings, given: &Settings) -> anyhow::Error {
        anyhow!(
            "{} was made with the options {}, not {}; give those again, or a new --state",
            self.path.display(),
            as_flags(saved),
            as_flags(given)
        )
    }
}

fn damaged(path: &Path, how: impl std::fmt::Display) -> anyhow::Error {
    let path = path.display();
    anyhow!(
        "the state {path} is damaged: {how}; restore it from a backup, or delete it to start over"
    )
}

fn line_end(checksum: u32) -> String {
    format!("\t{checksum:08x}\n")
}

fn extend(checksum: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(checksum);
    hasher.update(bytes);
    hasher.finalize()
}

/// Whether a line ends in what the running checksum becomes with it.
fn is_intact(line: &[u8], checksum: &mut u32) -> bool {
    let (payload, end) = line.split_at(line.len().saturating_sub(LINE_END_LEN));
    *checksum = extend(*checksum, payload);
    end == line_end(*checksum).as_bytes()
}

fn read_range(mut file: &File, range: Range<u64>) -> io::Result<BufReader<io::Take<&File>>> {
    file.seek(SeekFrom::Start(range.start))?;
    Ok(BufReader::with_capacity(
        1 << 16,
        file.take(range.end - range.start),
    ))
}

/// The next line with its newline, if it has one. It is empty at the end of the file.
fn next_line(lines: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    lines.read_until(b'\n', &mut line).map(|_| line)
}

/// Works out the checksum of what passes through.
struct Summing<W>(W, crc32fast::Hasher);

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write(bytes)
            .inspect(|&len| self.1.update(&bytes[..len]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Whether `path` names one of the files of the state in `dir`.
pub fn is_part_of(dir: &Path, path: &Path) -> bool {
    FILE_NAMES.iter().any(|name| path.ends_with(name))
        && Identity::of_folder(folder_of(path))
            .is_some_and(|it| Some(it) == Identity::of_folder(dir))
}

/// Makes a file's name survive a power cut.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.canonicalize()?.parent().unwrap_or(path))?.sync_all()
}

fn create_dir_durably(path: &Path) -> io::Result<()> {
    let missing = path
        .ancestors()
        .take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists());
    let missing: Vec<_> = missing.collect();
    fs::create_dir_all(path)?;
    if !missing.is_empty() {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
    }
    missing.into_iter().try_for_each(sync_parent)
}
