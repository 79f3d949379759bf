//! Opens a saved state, and checks that the options and the outputs still go with it.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use super::files::{Files, Saved, TOOL, Written};
use crate::decode::layout::Layout;
use crate::decode::options::DecodeOptions;
use crate::diagnostics::console::Console;
use crate::pipe::args::{InputArgs, OutputArgs, Role};
use crate::pipe::input::feed::is_standard;
use crate::pipe::input::mark::Mark;
use crate::pipe::logs::log::Log;
use crate::render::Format;
use crate::state::Store;
use crate::stream::{Snapshot, Stream};

/// A state that has been opened, before the run starts.
pub struct Resume {
    pub(super) store: Store,
    pub files: Files,
}

impl Resume {
    /// Restores `stream` and checks the outputs. Changes nothing on disk.
    pub fn open(
        dir: &Path,
        stream: &mut Stream,
        input: &InputArgs,
        outputs: &OutputArgs,
        format: Format,
        console: &Console,
    ) -> Result<Self> {
        Self::restore(dir, stream, input, outputs, format, console).map_err(|error| {
            let has_bytes = |path: &Path| fs::metadata(path).is_ok_and(|file| file.len() > 0);
            match regular_outputs(outputs).find(|(_, path)| has_bytes(path)) {
                Some((_, path)) => anyhow!(
                    "{error:#} (a new state would empty {}: move that away first)",
                    path.display()
                ),
                None => error,
            }
        })
    }

    fn restore(
        dir: &Path,
        stream: &mut Stream,
        input: &InputArgs,
        outputs: &OutputArgs,
        format: Format,
        console: &Console,
    ) -> Result<Self> {
        let (store, stored) = Store::open(dir)?;
        let encoding = input.encoding().map(|encoding| encoding.name().to_owned());
        let Some(stored) = stored else {
            return Ok(Self {
                store,
                files: Files {
                    format: writes_rows_to_a_file(outputs).then_some(format),
                    encoding,
                    ..Files::default()
                },
            });
        };
        let saved: Saved<Snapshot, Files> = stored.snapshot(TOOL)?;
        let given = stream.plan().options.to_settings();
        if saved.options != given {
            return Err(stored.other_options(&saved.options, &given));
        }
        if saved.files.encoding != encoding {
            bail!(
                "the state's inputs were read as {}; give that --encoding, or a new --state",
                saved.files.encoding.as_deref().unwrap_or("UTF-8")
            );
        }
        for layout in saved.files.inputs.iter().filter_map(Log::layout) {
            check_layout(&layout, &input.decode)?;
        }
        stored.or_damaged(saved.files.check())?;
        stored.or_damaged(stream.restore(saved.stream))?;

        let mut resume = Self {
            store,
            files: saved.files,
        };
        for (role, path) in regular_outputs(outputs) {
            resume.check_output(role, path, console)?;
        }
        if resume.length_of(Role::Output) == 0 {
            resume.files.table_widths.clear();
        } else if writes_rows_to_a_file(outputs) && resume.files.format() != format {
            bail!(
                "the output has rows in another --format; give that again, or --output a new file"
            );
        }
        if writes_rows_to_a_file(outputs) {
            resume.files.format = Some(format);
        }
        Ok(resume)
    }

    fn check_output(&mut self, role: Role, path: &Path, console: &Console) -> Result<()> {
        let (name, cut_off) = (path.display().to_string(), self.files.cut_off);
        let len = fs::metadata(path).map_or(0, |metadata| metadata.len());
        let mark_at = |offset| mark_of(path, offset).with_context(|| format!("cannot read {name}"));
        match self.files.outputs.get(&role) {
            // A new name between runs is another file; that is how outputs are rotated.
            Some(old) if old.name != name && !cut_off && (len == 0 || old.end.offset == 0) => {}
            Some(Written { name: old, end })
                if len >= end.offset
                    && mark_at(end.offset)? == *end
                    && (*old == name || path.exists()) =>
            {
                if !cut_off && len > end.offset {
                    console.warn(format_args!(
                        "{name} has {} bytes that no run accounts for; they are cut off",
                        len - end.offset
                    ));
                }
                return Ok(());
            }
            Some(Written { name: old, .. }) if *old != name && cut_off => bail!(
                "the last run did not finish writing to {old}; run once more with {} {old} \
                 before you give it a new name",
                role.option()
            ),
            Some(Written { name: old, end }) => {
                let how = match len < end.offset {
                    _ if !path.exists() => "is missing, and with it",
                    true => "is shorter than",
                    false => "does not have",
                };
                bail!(
                    "{name} {how} the {} bytes that the state remembers writing to {old}; put that \
                     file back, give {} a new name after a run that has finished, or \
                     start over with a new --state",
                    end.offset,
                    role.option()
                )
            }
            None => {}
        }
        // The state does not know this file, so its contents are kept and new output is appended.
        let end = mark_at(len)?;
        self.files.outputs.insert(role, Written { name, end });
        Ok(())
    }

    /// The widths of the table that the output has so far.
    pub fn table_widths(&self, outputs: &OutputArgs) -> Vec<usize> {
        if writes_rows_to_a_file(outputs) {
            self.files.table_widths.clone()
        } else {
            Vec::new()
        }
    }

    /// How much of this output is to stay.
    pub fn length_of(&self, role: Role) -> u64 {
        self.files
            .outputs
            .get(&role)
            .map_or(0, |written| written.end.offset)
    }
}

fn check_layout(stored: &Layout, given: &DecodeOptions) -> Result<()> {
    if let Some(format) = given.format().filter(|format| *format != stored.format) {
        bail!(
            "the state has read an input as {}, not {format}; give that --input, or a new --state",
            stored.format
        );
    }
    if let (Some(given), Some(old)) = (&given.time, &stored.time)
        && !stored.has_time_field(given)
    {
        bail!(
            "the state's times are from `{old}`, not `{given}`; give that --time, or a new --state"
        );
    }
    Ok(())
}

/// The growing outputs that can be cut back: they are files, or will be.
pub(super) fn regular_outputs(outputs: &OutputArgs) -> impl Iterator<Item = (Role, &Path)> {
    Role::GROWING.into_iter().filter_map(|role| {
        let path = outputs.path(role).filter(|path| !is_standard(path))?;
        let is_regular = fs::metadata(path).map_or(true, |metadata| metadata.is_file());
        is_regular.then_some((role, path))
    })
}

fn writes_rows_to_a_file(outputs: &OutputArgs) -> bool {
    regular_outputs(outputs).any(|(role, _)| role == Role::Output)
}

pub(super) fn mark_of(path: &Path, offset: u64) -> std::io::Result<Mark> {
    if offset == 0 {
        Ok(Mark::default())
    } else {
        Mark::of(&File::open(path)?, offset)
    }
}
