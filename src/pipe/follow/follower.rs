//! Follows one log: hands out the oldest text that has not been read, and notes how far it has got.

use std::collections::VecDeque;
use std::io;

use anyhow::Result;
use highwater::WatermarkGenerator;

use super::folder::{Glance, is_being_written};
use super::search::{Found, Search};
use crate::diagnostics::console::Console;
use crate::pipe::input::feed::Opened;
use crate::pipe::input::rotation::Followed;
use crate::pipe::input::source::{Progress, Source};
use crate::pipe::input::start::Stretch;
use crate::pipe::logs::log::Log;
use crate::stream::Stream;
use crate::time::Timeline;

/// So many of a log's files are remembered, apart from those that are still to be read.
const REMEMBERED: usize = 16;

pub struct Follower {
    search: Search,
    /// One for each file that is known, oldest first.
    logs: Vec<Log>,
    /// The files of the last search that have not had their turn, each with the index of its log.
    queue: VecDeque<(usize, Opened)>,
    /// The index of the log that is being read, and whether its last line is taken even without a
    /// newline.
    reading: Option<(usize, bool)>,
    /// The watermark and the timeline carry over from each file to the next.
    pub generator: WatermarkGenerator,
    timeline: Timeline,
    /// What the files looked like when they last had nothing new.
    seen: Option<Glance>,
}

pub enum Next {
    Text(Box<Stretch>),
    /// A rotation is under way, or a rotated file is in the middle of a line.
    Soon,
    Nothing,
}

impl Follower {
    /// Goes on from the watermark of the log that has got furthest.
    pub fn new(search: Search, logs: Vec<Log>, stream: &Stream) -> Self {
        let furthest = logs.iter().max_by_key(|log| {
            (
                log.generator.max_timestamp_seen(),
                log.place.offset > 0,
                log.modified,
            )
        });
        Self {
            generator: furthest.map_or_else(|| stream.new_generator(), |log| log.generator.clone()),
            timeline: furthest.map(|log| log.timeline).unwrap_or_default(),
            search,
            logs,
            queue: VecDeque::new(),
            reading: None,
            seen: None,
        }
    }

    pub fn name(&self) -> String {
        self.search.live.display().to_string()
    }

    /// Notes how far the last stretch has been read.
    pub fn note(
        &mut self,
        source: &Source,
        generator: &WatermarkGenerator,
        is_at_end: bool,
    ) -> io::Result<()> {
        self.generator = generator.clone();
        let Some((index, takes_last_line)) = self.reading else {
            return Ok(());
        };
        let log = &mut self.logs[index];
        log.update(source, generator, is_at_end)?;
        self.timeline = log.timeline;
        if is_at_end {
            log.is_finished = takes_last_line && !source.was_cut();
            self.reading = None;
            // What is left of this file comes before the newer ones.
            if source.was_cut() || log.place.offset != log.completed_len {
                self.queue.clear();
            }
        }
        Ok(())
    }

    pub fn save(&self, logs: &mut Vec<Log>, followed: &mut Followed) {
        logs.extend(self.logs.iter().map(|log| Log {
            generator: self.generator.clone(),
            timeline: self.timeline,
            ..log.clone()
        }));
        followed.set(&self.search.live, self.search.done_until);
    }

    pub fn next(&mut self, console: &Console) -> Result<Next> {
        if let Some(next) = self.next_in_queue() {
            return Ok(next);
        }
        let glance = self.search.glance();
        if glance.is_some() && glance == self.seen {
            return Ok(Next::Nothing);
        }
        self.seen = None;
        let Some(found) = self.search.find(&self.logs, &self.generator, console)? else {
            return Ok(Next::Soon);
        };
        self.remember(found, console);
        let next = self.next_in_queue();
        if next.is_none() && self.search.is_settled() {
            self.seen = glance;
        }
        Ok(next.unwrap_or(Next::Nothing))
    }

    /// A file is read as far as it has whole lines, and through its last line once it has been
    /// replaced by a newer one and has stopped growing.
    fn next_in_queue(&mut self) -> Option<Next> {
        while let Some((index, opened)) = self.queue.pop_front() {
            let log = &mut self.logs[index];
            let len = opened.file.as_ref().map_or(0, |file| file.len);
            let (has_grown, is_replaced) = (len != log.completed_len, !self.queue.is_empty());
            log.is_finished =
                !has_grown && is_replaced && (log.is_finished || log.place.offset == len);
            let takes_last_line = !has_grown && is_replaced && !log.is_finished;
            if takes_last_line && is_being_written(&opened.metadata) {
                self.queue.clear();
                return Some(Next::Soon);
            }
            if has_grown || takes_last_line {
                self.reading = Some((index, takes_last_line));
                let progress = Progress {
                    timeline: self.timeline,
                    ..log.progress()
                };
                return Some(Next::Text(Box::new(Stretch {
                    opened,
                    progress,
                    takes_last_line,
                })));
            }
        }
        None
    }

    fn remember(&mut self, mut found: Vec<Found>, console: &Console) {
        for (log, _) in found.iter_mut().filter(|(_, file)| file.is_none()) {
            self.give_up(log, console);
        }
        found.retain(|(log, file)| file.is_some() || log.place.offset > 0);
        self.forget_the_oldest(&mut found);
        self.logs.clear();
        for (log, file) in found {
            self.queue.extend(file.map(|file| (self.logs.len(), file)));
            self.logs.push(log);
        }
    }

    /// Marks a log whose file has vanished as finished, and warns if some of it may not have been
    /// read.
    fn give_up(&self, log: &mut Log, console: &Console) {
        let name = self.name();
        let was_all_read =
            log.name != name && log.place.offset > 0 && log.place.offset == log.completed_len;
        if !std::mem::replace(&mut log.is_finished, true) && !was_all_read {
            console.warn(format_args!(
                "the file that was {} has vanished or been truncated, and no rotated copy of it is \
                 beside {name}; anything after its line {} is not counted",
                log.name,
                log.place.line - 1
            ));
        }
    }

    /// Drops the oldest finished logs. From then on their files are recognised only by when they
    /// were last written to, so they must be older than every log that is kept.
    fn forget_the_oldest(&mut self, found: &mut Vec<Found>) {
        let is_finished = |(log, file): &&Found| {
            let file = file.as_ref().and_then(|opened| opened.file.as_ref());
            log.is_finished && file.is_none_or(|file| file.len == log.completed_len)
        };
        let excess = found.len().saturating_sub(REMEMBERED);
        let most = found[..excess].iter().take_while(is_finished).count();
        let oldest_kept = found[most..].iter().map(|(log, _)| log.modified).min();
        let count = found[..most].partition_point(|(log, _)| Some(log.modified) < oldest_kept);
        for (log, _) in found.drain(..count) {
            self.search.done_until = self.search.done_until.max(log.modified);
        }
    }
}
