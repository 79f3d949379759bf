//! `--follow`. A followed log is one source with one watermark, whose text is that of its rotated
//! files, oldest first, and then that of the live one. So its rows do not depend on when it was
//! rotated, or on when the follower was running.

use std::collections::VecDeque;
use std::io;
use std::mem::take;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use highwater::WatermarkGenerator;

use super::blocks::FileBlocks;
use super::file::LogFile;
use super::record::{Memory, Record, Status};
use super::rotation::{Stamp, is_being_written};
use super::survey::{HELD, Stock, Surveyor};
use super::{End, Next, Source, Start, Supply};
use crate::decode::position::Position;
use crate::decode::sample::More;
use crate::diagnostics::console::Console;

/// A follower rests this many times as long as it takes to look at its files, and also so long for
/// each byte of an unfinished line. That keeps it to a small share of a core if either is large.
const REST_PER_LOOK: u32 = 10;
const REST_PER_BYTE: Duration = Duration::from_nanos(100);

pub struct Follower {
    surveyor: Surveyor,
    name: String,
    /// One for each file that is known, oldest first.
    records: Vec<Record>,
    /// The files that have not had their turn, and those that are kept open, each with the index of
    /// its record.
    queue: VecDeque<(usize, Arc<LogFile>)>,
    held: Vec<(usize, Arc<LogFile>)>,
    /// The file that is being read. It stays set after `reading` has ended, because the reader may
    /// still hand out one event that it has held back.
    current: Option<(usize, Arc<LogFile>)>,
    reading: Option<(FileBlocks, More)>,
    lifetime: Lifetime,
    /// Where the last text ended. The next file goes on with its year, and with its header.
    last: Position,
    /// What the files looked like before the last look at them.
    seen: View,
    last_look: Duration,
    rests_until: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Lifetime {
    /// It has been named, so it is waited for whenever it is missing.
    Endless,
    /// A pattern has found it, so it ends when its files are deleted.
    UntilDeleted,
    Deleted,
}

/// The metadata of the live file and of all others. `None` means that a file has changed too
/// recently to compare, so it is looked at again.
#[derive(Default)]
struct View {
    live: Option<Stamp>,
    others: Option<Vec<Stamp>>,
}

impl Follower {
    /// Takes the records of its files out of `memory`, and goes on from the watermark of the one
    /// that has got furthest.
    pub fn start(
        mut surveyor: Surveyor,
        is_match: bool,
        memory: &mut Memory,
        console: &Console,
    ) -> Result<Start> {
        let mut stock = surveyor.take_over(memory, console)?;
        // The reader has these, whichever file it reads.
        let unfinished = stock
            .records
            .iter_mut()
            .flat_map(|it| take(&mut it.position.unfinished))
            .collect();
        if !is_match && !surveyor.log.folder.live.exists() {
            console.warn(format_args!(
                "{} does not exist yet, and is waited for",
                surveyor.name()
            ));
        }
        let was_read = |it: &&Record| it.is_to_be_read();
        let furthest = (stock.records.iter().filter(was_read))
            .max_by_key(|it| (it.generator.max_timestamp_seen(), it.offset() > 0));
        let generator = furthest
            .map_or(&surveyor.setup.generator, |it| &it.generator)
            .clone();
        let mut follower = Self {
            name: surveyor.name(),
            surveyor,
            records: Vec::new(),
            queue: VecDeque::new(),
            held: Vec::new(),
            current: None,
            reading: None,
            lifetime: if is_match {
                Lifetime::UntilDeleted
            } else {
                Lifetime::Endless
            },
            last: furthest.map(|it| it.position.clone()).unwrap_or_default(),
            seen: View::default(),
            last_look: Duration::ZERO,
            rests_until: Instant::now(),
        };
        follower.take_stock(stock);
        let dialect = follower
            .last
            .dialect
            .clone()
            .filter(|_| !Vec::is_empty(&unfinished));
        Ok(Start {
            position: Position {
                unfinished,
                dialect,
                timeline: follower.last.timeline,
                ..Position::default()
            },
            source: Box::new(follower),
            generator,
            previous: None,
            is_dormant: false,
        })
    }

    fn take_stock(&mut self, Stock { records, files }: Stock) {
        self.current = self.current.take().and_then(|(old, file)| {
            let place = (file.identity(), self.records[old].offset());
            files
                .iter()
                .find(|(new, it)| (it.identity(), records[*new].offset()) == place)
                .cloned()
        });
        (self.records, self.queue) = (records, files.into());
        self.held = self.queue.iter().rev().take(HELD).cloned().collect();
    }

    fn read_to(&mut self, mut position: Position) -> io::Result<()> {
        position.unfinished.clear();
        match &self.current {
            Some((index, file)) if self.reading.is_some() || position.place != self.last.place => {
                self.last = position.clone();
                self.records[*index].read_to(position, file)
            }
            _ => Ok(()),
        }
    }

    fn finish_text(&mut self, position: Position, end: End) -> io::Result<()> {
        self.read_to(position)?;
        let (Some((index, file)), Some((_, more))) = (&self.current, self.reading.take()) else {
            return Ok(());
        };
        let record = &mut self.records[*index];
        record.status = match (end, more) {
            (End::Truncated, _) => record.status,
            (End::AllRead, More::Never) => Status::Finished(file.len),
            (End::AllRead, _) => Status::Open(file.len),
        };
        let unread = file.len.saturating_sub(record.offset());
        if end == End::Truncated || (more != More::Never && unread > 0 && !self.queue.is_empty()) {
            // What is left of this file comes before the newer ones.
            self.queue.clear();
            self.seen = View::default();
        } else {
            self.rests_until += REST_PER_BYTE * unread.min(u32::MAX.into()) as u32;
        }
        Ok(())
    }

    /// A file is read as far as it has whole lines, and through its last line once it has been
    /// replaced by a newer one and has stopped growing.
    fn next_text(&mut self) -> Option<Next> {
        while let Some((index, file)) = self.queue.pop_front() {
            let is_replaced = !self.queue.is_empty() || self.lifetime == Lifetime::Deleted;
            let record = &mut self.records[index];
            let more = match record.status {
                Status::Finished(len) if len == file.len => continue,
                _ if is_replaced && record.offset() == file.len => {
                    record.status = Status::Finished(file.len);
                    continue;
                }
                _ if is_replaced && !is_being_written(&file.metadata) => More::Never,
                Status::Open(len) if len == file.len && is_replaced => {
                    self.queue.clear();
                    self.seen = View::default();
                    return Some(Next::Soon);
                }
                Status::Open(len) if len == file.len => continue,
                _ => More::Later,
            };
            let mut position = record.position.clone();
            position.timeline = self.last.timeline;
            if record.offset() == 0 {
                position.dialect = self.last.table();
            }
            self.name.clone_from(&file.name);
            let blocks = FileBlocks::new(
                file.clone(),
                record.offset(),
                self.surveyor.setup.may_use_threads,
            );
            (self.current, self.reading) = (Some((index, file)), Some((blocks, more)));
            return Some(Next::Text(Box::new(position)));
        }
        None
    }

    fn open_files(&self) -> impl Iterator<Item = &Arc<LogFile>> {
        self.held
            .iter()
            .map(|(_, file)| file)
            .chain(&self.surveyor.empty)
    }

    fn view(&mut self) -> io::Result<View> {
        // A deleted file is let go once it is finished, so that its space is freed.
        self.held.retain(|(index, held)| {
            !matches!(self.records[*index].status, Status::Finished(_))
                || held.file.metadata().is_ok_and(|it| it.nlink() > 0)
        });
        self.current
            .take_if(|(index, _)| matches!(self.records[*index].status, Status::Finished(_)));
        let folder = &mut self.surveyor.log.folder;
        let live = std::fs::metadata(&folder.live);
        let rotated = folder
            .rotated_files(&self.surveyor.setup)?
            .into_iter()
            .map(|(_, it)| Ok(it));
        let held = self.open_files().map(|it| it.file.metadata());
        let inode = |file: &io::Result<std::fs::Metadata>| file.as_ref().ok().map(MetadataExt::ino);
        let others = rotated
            .chain(held)
            .filter(|file| inode(file) != inode(&live));
        Ok(View {
            others: others.map(Stamp::of).collect(),
            live: Stamp::of(live),
        })
    }

    /// Looks for more text, if a file has changed.
    fn look(&mut self, console: &Console) -> Result<Next> {
        let view = self.view()?;
        let is_only_live = view.others.is_some() && view.others == self.seen.others;
        if is_only_live && view.live.is_some() && view.live == self.seen.live {
            return Ok(Next::NothingYet);
        }
        let started = Instant::now();
        if started < self.rests_until {
            return Ok(Next::Soon);
        }
        self.seen = View::default();
        // Nearly always, the live file has only grown.
        if is_only_live && let Some(file) = self.surveyor.grown_live(self.records.last_mut()) {
            self.queue.push_back((self.records.len() - 1, file.into()));
        } else {
            let held = self.held.iter().map(|(_, file)| &**file);
            match self.surveyor.survey(&self.records, held, console)? {
                Some(stock) => self.take_stock(stock),
                None => return Ok(Next::Soon),
            }
        }
        if !self.surveyor.awaits_a_file {
            self.seen = view;
        }
        // The shorter of the last two looks counts, so that one slow look causes no long pause.
        let before = std::mem::replace(&mut self.last_look, started.elapsed());
        self.rests_until = Instant::now() + before.min(self.last_look) * REST_PER_LOOK;
        Ok(self.next_text().unwrap_or(Next::NothingYet))
    }
}

impl Source for Follower {
    fn name(&self) -> &str {
        &self.name
    }

    fn next_block(&mut self, len: u64) -> Result<Supply> {
        Ok(match &mut self.reading {
            Some((blocks, more)) => blocks.next(len)?.map_or(Supply::Dry(*more), Supply::Block),
            None => Supply::Dry(More::Coming),
        })
    }

    fn advance(&mut self, position: Position, end: End, console: &Console) -> Result<Next> {
        self.finish_text(position, end)?;
        let next = self.next_text().map_or_else(|| self.look(console), Ok);
        let next = next.with_context(|| format!("cannot follow {}", self.surveyor.name()))?;
        let is_read = self
            .records
            .iter()
            .all(|it| !matches!(it.status, Status::Open(_)));
        if matches!(next, Next::NothingYet) && self.lifetime == Lifetime::Deleted && is_read {
            (self.held, self.current, self.surveyor.empty) = Default::default();
            return Ok(Next::Ended);
        }
        Ok(next)
    }

    fn save(
        &mut self,
        position: Position,
        generator: &WatermarkGenerator,
        _: bool,
    ) -> io::Result<Vec<Record>> {
        let unfinished = position.unfinished.clone();
        self.read_to(position)?;
        for record in &mut self.records {
            (record.generator, record.position.timeline) = (generator.clone(), self.last.timeline);
        }
        let mut records = self.records.clone();
        if let Some(newest) = records
            .iter_mut()
            .rfind(|it| it.is_to_be_read() && it.offset() > 0)
        {
            newest.position.unfinished = unfinished;
        }
        Ok(records)
    }

    fn is_live(&self) -> bool {
        true
    }

    fn goes_on(&self) -> bool {
        true
    }

    fn claims(&mut self, file: &LogFile) -> bool {
        let is_held = self.open_files().any(|it| it.identity() == file.identity());
        match self.records.iter().find(|it| it.has_rows_in(file)) {
            None if !is_held => false,
            // A rotation may have copied the log, and be about to truncate it. A copy is never longer.
            Some(record) if !is_held && record.is_also_elsewhere(file) => {
                is_being_written(&file.metadata)
                    && std::fs::metadata(&record.name).is_ok_and(|own| file.len <= own.len())
            }
            _ => {
                self.surveyor.log.folder.adopt(&file.path);
                true
            }
        }
    }

    fn take_records(&mut self) -> Vec<Record> {
        take(&mut self.records)
    }

    fn is_missing(&mut self) -> bool {
        if self.lifetime == Lifetime::Endless {
            return false;
        }
        let folder = &mut self.surveyor.log.folder;
        let is_missing = !folder.live.exists();
        self.lifetime = Lifetime::UntilDeleted;
        if is_missing
            && folder
                .rotated_files(&self.surveyor.setup)
                .is_ok_and(|it| it.is_empty())
        {
            (self.lifetime, self.seen) = (Lifetime::Deleted, View::default());
        }
        is_missing
    }
}
