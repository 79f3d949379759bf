//! Matches the files that exist with the records that are known, by their bytes, whatever rotation
//! has done to their names. `--state` does that once, and `--follow` at each rotation.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io;

use super::file::{LogFile, Mark};
use super::record::{Record, Status};
use super::rotation::{absolute, is_rotated};

/// What a file has turned out to be.
pub enum Finding {
    /// It goes on from this record.
    Known(Box<Record>),
    New,
    /// It has the first event of the vanished file or the pipe of this name, and is not that text.
    Changed(String),
    /// It is so far the same as another file, present or former, of this name.
    Twin(String),
    /// It is a rotated copy of a vanished file of this log, and has nothing that was not read.
    /// Lines can be written, and read by us, between the copying and the truncating of a rotation.
    ShortCopy,
}

pub struct Recognised {
    pub files: Vec<(LogFile, Finding)>,
    /// The records that no file goes on from. Those whose text is in a file after all are `Gone`.
    pub absent: Vec<Record>,
}

/// The length of the text of each packed file that is known, for [`LogFile::measure`].
pub fn text_lengths<'a>(records: impl Iterator<Item = &'a Record>) -> HashMap<[Mark; 2], u64> {
    let packings = records.filter_map(|record| record.packing);
    packings.map(|it| (it.ends, it.text_len)).collect()
}

/// The files must have been measured. Of two names for one file, the first is kept.
pub fn recognise(mut files: Vec<LogFile>, records: Vec<Record>) -> io::Result<Recognised> {
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.identity()));
    let by_head = ByHead::new(&files);
    let (mut known, mut absent) = claim(&by_head, records)?;

    let is_known: Vec<_> = known.iter().map(Option::is_some).collect();
    // Of two files that are so far the same, the one with the greater rank is read.
    let rank = |at: usize| (is_known[at], files[at].len, Reverse(&files[at].name));
    let mut findings = Vec::new();
    for (at, file) in files.iter().enumerate() {
        findings.push(match known[at].take() {
            Some(record) => Finding::Known(record.into()),
            None if file.len == 0 => Finding::New,
            None => {
                let rivals = by_head
                    .starting_with(&file.head)
                    .filter(|other| rank(*other) > rank(at));
                judge_new(file, rivals.map(|other| &files[other]), &mut absent)?
            }
        });
    }
    let files = files.into_iter().zip(findings).collect();
    Ok(Recognised { files, absent })
}

/// Gives each file the record that it goes on from, and returns the other records too. A file that
/// is done with and has not changed keeps its record. Otherwise the longest file chooses first,
/// since a copy is never longer than its original.
fn claim(
    by_head: &ByHead,
    mut records: Vec<Record>,
) -> io::Result<(Vec<Option<Record>>, Vec<Record>)> {
    let (files, mut matches) = (by_head.files, Vec::new());
    for (index, record) in records.iter().enumerate() {
        let head = record.head();
        let candidates = by_head.starting_with(&head);
        for at in candidates.filter(|_| !head.is_empty() || record.packing.is_some()) {
            let file = &files[at];
            if record.goes_on_in(file)? {
                let is_done =
                    record.status == Status::Finished(file.len) || !record.is_to_be_read();
                let fit = (record.offset(), record.name == file.name);
                matches.push((Reverse((is_done, file.len)), at, Reverse(fit), index));
            }
        }
    }
    matches.sort();
    // A record that holds only a header fits many files, so it may go to the wrong one.
    let mut unclaimed: Vec<_> = records.drain(..).map(Some).collect();
    let mut known = vec![None; files.len()];
    for &(_, at, _, index) in &matches {
        if known[at].is_none() {
            known[at] = unclaimed[index].take();
        }
    }
    for (.., index) in matches {
        unclaimed[index].iter_mut().for_each(Record::retire);
    }
    Ok((known, unclaimed.into_iter().flatten().collect()))
}

fn judge_new<'a>(
    file: &LogFile,
    rivals: impl Iterator<Item = &'a LogFile>,
    absent: &mut [Record],
) -> io::Result<Finding> {
    for other in rivals {
        if file.is_start_of(other)? {
            return Ok(Finding::Twin(other.name.clone()));
        }
    }
    let (mut finding, path) = (Finding::New, absolute(&file.path));
    for record in absent {
        if file.len < record.offset() && record.fits(file, file.len)? {
            if !is_rotated(&path, |former| former == record.log()) {
                return Ok(Finding::Twin(format!("the former {}", record.name)));
            }
            if record.has_rows_within(file.len) {
                record.retire();
            }
            return Ok(Finding::ShortCopy);
        }
        if record.has_first_event_in(file)? {
            finding = Finding::Changed(record.name.clone());
        }
    }
    Ok(finding)
}

/// The files in order of their first bytes, so that thousands need not be compared pair by pair.
pub struct ByHead<'a> {
    files: &'a [LogFile],
    order: Vec<usize>,
}

impl<'a> ByHead<'a> {
    pub fn new(files: &'a [LogFile]) -> Self {
        let mut order: Vec<_> = (0..files.len()).collect();
        order.sort_by_key(|at| &files[*at].head);
        Self { files, order }
    }

    pub fn starting_with(&self, bytes: &[u8]) -> impl Iterator<Item = usize> {
        let first = self
            .order
            .partition_point(|at| *self.files[*at].head < *bytes);
        let rest = self.order[first..].iter().copied();
        rest.take_while(move |at| self.files[*at].head.starts_with(bytes))
    }
}
