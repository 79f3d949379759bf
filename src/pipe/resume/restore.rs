//! Opens a saved state, and checks that the options and the outputs still go with it.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, bail};
use serde_json::Value;

use super::files::{Files, Saved, TOOL, Written};
use crate::decode::layout::Layout;
use crate::decode::options::DecodeOptions;
use crate::diagnostics::console::Console;
use crate::io::identity::is_inherited;
use crate::pipe::args::{InputArgs, OutputArgs, Role};
use crate::plan::settings::Settings;
use crate::render::Format;
use crate::source::file::Mark;
use crate::source::logs::Watcher;
use crate::source::open::Named;
use crate::source::record::Memory;
use crate::source::{Setup, Start};
use crate::state::{StateFile, Store};
use crate::stream::{Snapshot, Stream};

/// A state that has been opened, before the run starts.
pub struct Resume {
    pub(super) store: Store,
    pub files: Files,
}

impl Resume {
    /// Restores `stream` and checks the outputs. Changes nothing on disk. Where `input` leaves
    /// out the time field or the format, it gets those that the state was made with.
    pub fn open(
        dir: &Path,
        stream: &mut Stream,
        input: &mut InputArgs,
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
                    decoding: Some(settings_of(&input.decode)),
                    ..Files::default()
                },
            });
        };
        let mut saved = read(&stored)?;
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
        for layout in saved.files.inputs.iter().flat_map(|it| &it.position.layout) {
            check_layout(layout, &input.decode)?;
        }
        check_decoding(&stored, &mut saved.files, &mut input.decode)?;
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

    /// Finds the inputs of earlier runs among those that are `named`.
    pub fn take_up(
        &mut self,
        named: Named,
        setup: &Setup,
        console: &Console,
    ) -> Result<(Vec<Start>, Watcher)> {
        let files = &mut self.files;
        let pipes = files.inputs.iter().filter(|it| it.fingerprint.is_none());
        let pipes: Vec<_> = pipes.map(|it| it.name.clone()).collect();
        let mut memory = Memory {
            records: files
                .inputs
                .drain(..)
                .chain(files.absent.drain(..))
                .collect(),
            followed: std::mem::take(&mut files.followed),
        };
        let (starts, watcher) = named.into_starts(Some(&mut memory), setup, console)?;
        (files.absent, files.followed) = (memory.records, memory.followed);
        if files.cut_off
            && starts
                .iter()
                .any(|it| pipes.iter().any(|name| name == it.source.name()))
        {
            console.warn(
                "the last run was cut off, and a pipe cannot be rewound: what it read after its \
                 last save is not counted",
            );
        }
        Ok((starts, watcher))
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

/// Adds to the refusal of a state what starting over would cost.
pub fn with_outputs_at_stake(error: Error, outputs: &OutputArgs) -> Error {
    let has_bytes = |path: &Path| fs::metadata(path).is_ok_and(|file| file.len() > 0);
    match regular_outputs(outputs).find(|(_, path)| has_bytes(path)) {
        Some((_, path)) => anyhow!(
            "{error:#} (a new state would empty {}: move that away first)",
            path.display()
        ),
        None => error,
    }
}

fn read(stored: &StateFile) -> Result<Saved<Snapshot, Files>> {
    if stored.version >= 3 {
        return stored.snapshot(TOOL);
    }
    let Saved {
        options,
        stream,
        files,
    } = stored.snapshot(TOOL)?;
    let files = stored.or_damaged(Files::from_older(files))?;
    Ok(Saved {
        options,
        stream,
        files,
    })
}

/// The options that are given.
fn settings_of(options: &DecodeOptions) -> Settings {
    let Ok(Value::Object(mut settings)) = serde_json::to_value(options) else {
        unreachable!("options are a struct of texts and switches")
    };
    settings.retain(|_, value| !value.is_null() && *value != false);
    settings
}

/// `--time` and `--input` may name what was detected before, so [`check_layout`] judges those.
fn check_decoding(stored: &StateFile, files: &mut Files, given: &mut DecodeOptions) -> Result<()> {
    if let Some(mut earlier) = files.decoding.take() {
        let [time, input] = ["time", "input"].map(|name| earlier.remove(name).unwrap_or_default());
        let mut now = settings_of(given);
        now.retain(|name, _| name != "time" && name != "input");
        if now != earlier {
            return Err(stored.other_options(&earlier, &now));
        }
        given.time = given
            .time
            .take()
            .or(stored.or_damaged(serde_json::from_value(time))?);
        given.input = given
            .input
            .or(stored.or_damaged(serde_json::from_value(input))?);
    }
    files.decoding = Some(settings_of(given));
    Ok(())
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
        let path = outputs.path(role).filter(|path| !is_inherited(path))?;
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
