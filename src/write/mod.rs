//! The files that a run writes.

pub mod overwrite;
mod rows;

use std::fs::File;
use std::io::IsTerminal;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use highwater::Watermark;

use crate::decode::dialect::Dialect;
use crate::decode::options;
use crate::diagnostics::{Unreadable, console};
use crate::io::identity::{is_inherited, is_standard};
use crate::io::output::Output;
use crate::plan::Plan;
use crate::pool::Pool;
use crate::render::{Format, Target};
use crate::run::args::{InputArgs, OutputArgs, Role};
use crate::stream::Stream;
use rows::{RowWriter, Sink};

const PREVIEW_EVERY: Duration = Duration::from_millis(200);

pub struct Outputs {
    writer: RowWriter,
    /// They go to a terminal, or into a pipe that may lead to one.
    pub rows_may_be_watched: bool,
    /// Whether a value that a row needs and cannot have ends the run.
    pub stops_at_unreadable: bool,
    /// `None` unless the rows go to a terminal that can be redrawn.
    next_preview: Option<Instant>,

    late: Option<Output>,
    rejects: Option<Output>,
    /// The first input, and its header, if lines of the inputs are written anywhere.
    header: Option<(String, Option<Vec<u8>>)>,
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
    /// Writes nothing. Once all files could be opened, each is cut to the length that a state
    /// has `kept` of it. Any other keeps its contents until there are new ones.
    pub fn open(
        args: &OutputArgs,
        plan: &Plan,
        format: Format,
        target: Target,
        pool: Pool,
        kept: impl Fn(Role) -> Option<u64>,
    ) -> Result<Self> {
        let [rows, late, rejects, stats] =
            Role::ALL.map(|role| args.path(role).map(open).transpose());
        let mut rows = rows?.context("there is always an output")?;
        let (late, rejects, stats) = (late?, rejects?, stats?);
        let (is_terminal, is_resumed) = (rows.file.is_terminal(), target.is_resumed);
        let target = Target {
            is_terminal,
            may_use_colour: is_terminal && console::may_use_colour(),
            ..target
        };
        let (mut renderer, mut header) = (format.renderer(plan, target), Vec::new());
        renderer.begin(&mut header);
        let is_begun = match kept(Role::Output) {
            Some(len) => len > 0,
            None => is_resumed && rows.has_contents()?,
        };
        if !is_begun {
            rows.buffer = header;
        }
        let mut outputs = Self {
            rows_may_be_watched: is_terminal || rows.file.metadata()?.file_type().is_fifo(),
            writer: RowWriter::new(
                Sink {
                    out: rows,
                    renderer,
                },
                pool,
            ),
            next_preview: (is_terminal && console::can_redraw())
                .then(|| Instant::now() + PREVIEW_EVERY),
            stops_at_unreadable: true,
            header: None,
            late,
            rejects,
            stats,
            unfinished_reject: 0,
        };
        for role in Role::ALL {
            if !args.path(role).is_some_and(is_inherited)
                && let Some(output) = outputs.get(role)?
            {
                match kept(role) {
                    Some(len) => output.cut_to(len)?,
                    None => output.replace_contents()?,
                }
            }
        }
        Ok(outputs)
    }

    pub fn get(&mut self, role: Role) -> Result<Option<&mut Output>> {
        Ok(match role {
            Role::Output => Some(self.rows()?),
            Role::Late => self.late.as_mut(),
            Role::Rejects => self.rejects.as_mut(),
            Role::Stats => self.stats.as_mut(),
        })
    }

    pub fn rows(&mut self) -> Result<&mut Output> {
        Ok(&mut self.writer.sink()?.out)
    }

    /// This output gets lines of the input, in UTF-8. The same command must be able to read it.
    pub fn takes_lines_of(&mut self, role: Role, input: &InputArgs) -> Result<()> {
        match self.get(role)? {
            Some(output) if input.encoding().is_some() => Ok(output.mark_as_utf8()?),
            _ => Ok(()),
        }
    }

    /// Writes the rows of all windows that have been closed or updated.
    pub fn write_rows(&mut self, stream: &mut Stream) -> Result<()> {
        let (stops, mut has_written) = (self.stops_at_unreadable, false);
        while stream.may_have_rows() {
            if let Some(window) = stream.next_window() {
                self.writer.write_window(window, stops)?;
            } else {
                let row = stream.next_row();
                rows::stop_at(stream.remarks().unreadable.take_if(|_| stops))?;
                let Some(row) = row else { break };
                self.writer.write(row)?;
            }
            has_written = true;
        }
        if has_written {
            self.writer.pause();
        }
        Ok(())
    }

    /// Closes every window, and returns once their rows have gone into the output.
    pub fn write_all_rows(&mut self, stream: &mut Stream) -> Result<()> {
        stream.flush();
        self.write_rows(stream)?;
        self.writer.sink().map(drop)
    }

    /// The first value that a row of a whole window has lacked, in a run that goes on after that.
    pub fn take_unreadable(&mut self) -> Option<Unreadable> {
        self.writer.unreadable.take()
    }

    /// Redraws a chart on the terminal, if it is time to.
    pub fn preview(
        &mut self,
        now: Instant,
        watermark: Watermark,
        status: impl FnOnce() -> String,
    ) -> Result<()> {
        if self.next_preview.is_some_and(|next| now >= next) {
            let lines = self.writer.sink()?.renderer.preview(watermark, &status());
            self.next_preview = lines.map(|lines| {
                console::redraw(&lines);
                Instant::now() + PREVIEW_EVERY
            });
        }
        Ok(())
    }

    pub fn table_widths(&mut self) -> Result<Vec<usize>> {
        Ok(self.writer.sink()?.renderer.widths())
    }

    /// Lines of a table are written below its header, so all inputs must have the same.
    pub fn expect_header(&mut self, name: &str, dialect: &Dialect, in_rows: bool) -> Result<()> {
        let header = dialect
            .header
            .as_ref()
            .map(|header| &header.bytes)
            .filter(|it| !it.is_empty());
        match &self.header {
            _ if !in_rows && self.late.is_none() && self.rejects.is_none() => {}
            _ if dialect.format == options::Format::W3c && header.is_none() => {}
            Some((first, expected)) if first == name && dialect.format == options::Format::W3c => {
                ensure!(
                    expected.as_ref() == header,
                    "the #Fields of {name} change, so its lines cannot go into one file; for sort, --late and --rejects, split it there"
                )
            }
            Some((first, expected)) => ensure!(
                expected.as_deref().map(<[u8]>::trim_ascii) == header.map(|it| it.trim_ascii()),
                "{name} has another header than {first}, so their lines cannot go into one file; for sort, --late and --rejects, give each a run of its own"
            ),
            None => {
                self.header = Some((name.into(), header.cloned()));
                let rows = Some(&mut self.writer.sink()?.out).filter(|_| in_rows);
                for output in [rows, self.late.as_mut(), self.rejects.as_mut()]
                    .into_iter()
                    .flatten()
                {
                    header
                        .into_iter()
                        .try_for_each(|header| output.begin_with(header))?;
                }
            }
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
        rejects.write(part)?;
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
        let results = Role::GROWING.map(|role| self.get(role)?.map_or(Ok(()), Output::flush));
        // A reader of the rows that has gone must not hide a full disk.
        results.into_iter().rev().collect()
    }

    /// Writes what is left, and the counters.
    pub fn close(&mut self, stream: &Stream, has_failed: bool, sync: bool) -> Result<()> {
        console::clear();
        let mut closed = self.writer.sink().map(|Sink { out, renderer }| {
            renderer.finish(&mut out.buffer);
            if has_failed {
                out.abandon();
            }
        });
        closed = self.flush().and(closed);
        if !has_failed && closed.is_ok() {
            closed = (Role::GROWING.into_iter())
                .try_for_each(|role| self.get(role)?.map_or(Ok(()), Output::finish));
        }
        if let Some(stats) = &mut self.stats {
            stats.write_line(&serde_json::to_vec(stream.counters())?)?;
            stats.flush()?;
            if sync {
                stats.sync()?;
            }
        }
        closed
    }
}
