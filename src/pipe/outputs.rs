//! The files that a run writes.

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::args::OutputArgs;
use super::input::feed::{Opened, is_standard};
use super::table::Table;
use crate::io::output::{Output, unbuffered};
use crate::stream::Stream;
use crate::usage::Usage;

/// What makes two names the same file.
#[derive(PartialEq)]
enum Identity {
    Existing { device: u64, inode: u64 },
    ToBeMade(PathBuf),
    StandardOutput,
}

impl Identity {
    /// `None` for devices and pipes, which any number of outputs can share.
    fn of(metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Identity::Existing {
            device: metadata.dev(),
            inode: metadata.ino(),
        })
    }

    fn of_output(path: &Path) -> Option<Self> {
        if is_standard(path) {
            let metadata = unbuffered(io::stdout())
                .and_then(|file| file.metadata())
                .ok();
            return metadata
                .as_ref()
                .and_then(Identity::of)
                .or(Some(Identity::StandardOutput));
        }
        if let Ok(metadata) = fs::metadata(path) {
            return Identity::of(&metadata);
        }
        let mut path = std::path::absolute(path).ok()?;
        if let Ok(target) = fs::read_link(&path) {
            path = path.parent()?.join(target);
        }
        let resolved = path.parent()?.canonicalize().ok().zip(path.file_name());
        Some(Identity::ToBeMade(
            resolved.map_or(path.clone(), |(dir, name)| dir.join(name)),
        ))
    }
}

impl OutputArgs {
    /// The outputs that grow as events are read, by their options.
    pub fn growing(&self) -> [(&'static str, Option<&Path>); 3] {
        let rows = self.output.as_deref().unwrap_or(Path::new("-"));
        [
            ("output", Some(rows)),
            ("late", self.late.as_deref()),
            ("rejects", self.rejects.as_deref()),
        ]
    }

    /// Refuses an output that is also an input, another output, or one of `reserved`.
    pub fn check_distinct(&self, inputs: &[Opened], reserved: &[PathBuf]) -> Result<()> {
        let inputs = inputs.iter().map(|input| {
            (
                Identity::of(&input.metadata),
                format!("the input {}", input.name),
            )
        });
        let reserved = reserved
            .iter()
            .map(|path| (Identity::of_output(path), "part of --state".into()));
        let mut taken: Vec<_> = inputs.chain(reserved).collect();
        for (option, path) in self
            .growing()
            .into_iter()
            .chain([("stats", self.stats.as_deref())])
        {
            let Some(path) = path else { continue };
            let name = match option {
                "output" if self.output.is_none() => "standard output".into(),
                _ => format!("--{option} {}", path.display()),
            };
            let identity = Identity::of_output(path);
            if let Some((_, other)) = taken
                .iter()
                .find(|(known, _)| known.is_some() && *known == identity)
            {
                bail!(Usage(format!(
                    "{name} is also {other}; choose another file"
                )));
            }
            taken.push((identity, name));
        }
        Ok(())
    }
}

pub struct Outputs {
    pub rows: Output,
    pub rows_are_on_a_terminal: bool,
    pub table: Option<Table>,
    pub late: Option<Output>,
    pub rejects: Option<Output>,
    stats: Option<Output>,
    /// The bytes in `rejects` of something whose end has not been read.
    unfinished_reject: u64,
}

/// Opens a file to add to, and leaves what it has.
fn open(path: &Path) -> Result<Output> {
    if is_standard(path) {
        return Output::stdout();
    }
    let file = File::options().create(true).append(true).open(path);
    let name = path.display().to_string();
    Ok(Output::new(
        file.with_context(|| format!("cannot write to {name}"))?,
        name,
    ))
}

impl Outputs {
    /// Cuts each file to the length that `keep` gives for its option, once all could be opened.
    pub fn open(args: &OutputArgs, keep: impl Fn(&str) -> u64) -> Result<Self> {
        let [rows, late, rejects] = args.growing().map(|(_, path)| path.map(open).transpose());
        let rows = rows?.context("there is always an output")?;
        let mut outputs = Self {
            rows_are_on_a_terminal: rows.file.is_terminal(),
            rows,
            table: None,
            late: late?,
            rejects: rejects?,
            stats: args.stats.as_deref().map(open).transpose()?,
            unfinished_reject: 0,
        };
        outputs
            .growing()
            .try_for_each(|(option, output)| output.cut_to(keep(option)))?;
        outputs
            .stats
            .iter_mut()
            .try_for_each(|stats| stats.cut_to(0))?;
        Ok(outputs)
    }

    pub fn growing(&mut self) -> impl Iterator<Item = (&'static str, &mut Output)> {
        let all = [
            ("output", Some(&mut self.rows)),
            ("late", self.late.as_mut()),
            ("rejects", self.rejects.as_mut()),
        ];
        all.into_iter()
            .filter_map(|(option, output)| Some((option, output?)))
    }

    /// Writes the rows of all windows that have been closed or updated.
    #[inline]
    pub fn write_rows(&mut self, stream: &mut Stream) -> Result<()> {
        while let Some(mut row) = stream.next_row() {
            let start = self.rows.buffer.len();
            stream.rows.write(&mut self.rows.buffer, &mut row);
            match &mut self.table {
                None => self.rows.buffer.push(b'\n'),
                Some(table) => {
                    table.push(&self.rows.buffer.split_off(start), &mut self.rows.buffer)
                }
            }
            self.rows.flush_if_full()?;
        }
        if let Some(table) = self.table.as_mut().filter(|table| table.is_live) {
            table.write(&mut self.rows.buffer);
        }
        Ok(())
    }

    pub fn write_late(&mut self, text: &[u8]) -> Result<()> {
        self.late
            .iter_mut()
            .try_for_each(|late| late.write_line(text))
    }

    pub fn write_reject(&mut self, text: &[u8]) -> Result<()> {
        self.unfinished_reject = 0;
        self.rejects
            .iter_mut()
            .try_for_each(|rejects| rejects.write_line(text))
    }

    pub fn write_part_of_reject(&mut self, part: &[u8]) -> Result<()> {
        let Some(rejects) = &mut self.rejects else {
            return Ok(());
        };
        self.unfinished_reject += part.len() as u64;
        rejects.buffer.extend_from_slice(part);
        rejects.flush()
    }

    pub fn is_within_a_reject(&self) -> bool {
        self.unfinished_reject > 0
    }

    /// The rest is not going to be read in this run.
    pub fn take_back_unfinished_reject(&mut self) -> Result<()> {
        let unfinished = std::mem::take(&mut self.unfinished_reject);
        match &mut self.rejects {
            Some(rejects) if unfinished > 0 => {
                rejects.cut_to(rejects.file.metadata()?.len().saturating_sub(unfinished))
            }
            _ => Ok(()),
        }
    }

    /// Tries every output, even if one fails.
    pub fn flush(&mut self) -> Result<()> {
        let mut results: Vec<_> = self.growing().map(|(_, output)| output.flush()).collect();
        // A reader of the rows that has gone must not hide a full disk.
        results.reverse();
        results.into_iter().collect()
    }

    /// Writes what is left, and the counters.
    pub fn close(&mut self, stream: &Stream) -> Result<()> {
        self.table
            .iter_mut()
            .for_each(|table| table.write(&mut self.rows.buffer));
        let flushed = self.flush();
        if let Some(stats) = &mut self.stats {
            stats.write_line(stream.counters.to_json().as_bytes())?;
            stats.flush()?;
        }
        flushed
    }
}
