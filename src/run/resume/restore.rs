//! Opens a saved state, and checks that the options and the outputs still go with it.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::aggregate::Function;
use crate::plan::Plan;
use crate::plan::aggregates::Source;
use crate::plan::options::Options;

use super::files::{Files, Saved, TOOL, Written};
use crate::decode::dialect::Dialect;
use crate::decode::options::DecodeOptions;
use crate::diagnostics::console::Console;
use crate::io::identity::{Identity, is_inherited};
use crate::plan::settings::{Settings, quote_fields_with_keywords};
use crate::render::Format;
use crate::run::args::{InputArgs, OutputArgs, Role, extension_of};
use crate::source::file::Mark;
use crate::source::open::{Named, Sources};
use crate::source::record::Record;
use crate::source::rotation::modified;
use crate::source::{Setup, Start};
use crate::state::{StateFile, Store};
use crate::stream::{Snapshot, Stream};
use crate::text::counted;

/// A state that has been opened, before the run starts.
pub struct Resume {
    pub(super) store: Store,
    pub files: Files,
    /// That of the rows.
    pub format: Format,
}

impl Resume {
    /// Restores `stream` and checks the outputs. Changes nothing on disk. Where `input` leaves
    /// out the time field or the format, it gets those that the state was made with.
    pub fn open(
        dir: &Path,
        stream: &mut Stream,
        input: &mut InputArgs,
        outputs: &OutputArgs,
        format: Option<Format>,
    ) -> Result<Self> {
        let (store, stored) = Store::open(dir)?;
        let encoding = input.encoding().map(|encoding| encoding.name().to_owned());
        let files = match stored {
            Some(stored) => restore(&stored, stream, input, encoding)?,
            None => Files {
                encoding,
                decoding: Some(settings_of(&input.decode)),
                ..Files::default()
            },
        };
        let is_csv =
            |rows: &Written| extension_of(rows.name.as_ref()).is_some_and(|it| it == "csv");
        // JSON that has been written under such a name goes on as JSON.
        let is_misnamed =
            files.outputs.get(&Role::Output).is_some_and(is_csv) && files.format() == Format::Jsonl;
        let mut resume = Self {
            store,
            files,
            format: outputs.format(format.or(is_misnamed.then_some(Format::Jsonl)))?,
        };
        for (role, path) in regular_outputs(outputs) {
            resume.check_output(role, path)?;
        }
        if writes_rows_to_a_file(outputs) {
            if resume.length_of(Role::Output) == Some(0) {
                resume.files.table_widths.clear();
            } else if resume.files.format() != resume.format {
                bail!(
                    "the output has rows in another --format; give that again, or --output a new file"
                );
            }
            resume.files.format = Some(resume.format);
        }
        Ok(resume)
    }

    /// Finds the inputs of earlier runs among those that are `named`.
    pub fn take_up(&mut self, named: Named, setup: &Setup, console: &Console) -> Result<Sources> {
        let files = &mut self.files;
        let pipes = files.inputs.iter().filter(|it| it.fingerprint.is_none());
        let pipes: Vec<_> = pipes.map(|it| it.name.clone()).collect();
        let mut memory = std::mem::take(&mut files.memory);
        memory.records.splice(..0, files.inputs.drain(..));
        let sources = named.into_sources(Some(memory), setup, console)?;
        let was_read = |it: &Start| pipes.iter().any(|name| name == it.source.name());
        if files.cut_off && sources.starts.iter().any(was_read) {
            console.warn(
                "the last run was cut off, and a pipe cannot be rewound: what it read after its \
                 last save is not counted",
            );
        }
        Ok(sources)
    }

    /// An output must have what the state has written to it. Only a run that was cut off can have
    /// left more.
    fn check_output(&mut self, role: Role, path: &Path) -> Result<()> {
        let (name, cut_off) = (path.display().to_string(), self.files.cut_off);
        let len = fs::metadata(path).map_or(0, |metadata| metadata.len());
        let mark_at = |offset| mark_of(path, offset).with_context(|| format!("cannot read {name}"));
        let is_named =
            |old: &str| old == name || Identity::of_path(old.as_ref()) == Identity::of_path(path);
        let own_len = match self.files.outputs.get(&role) {
            // The file may have been renamed, and is then known by its bytes.
            Some(Written { name: old, end })
                if len >= end.offset
                    && mark_at(end.offset)? == *end
                    && (end.offset > 0 || is_named(old)) =>
            {
                if cut_off {
                    return Ok(());
                }
                end.offset
            }
            Some(Written { name: old, end }) if is_named(old) => {
                let how = match len < end.offset {
                    _ if !path.exists() => "is missing, and with it",
                    true => "is shorter than",
                    false => "does not have",
                };
                bail!(
                    "{name} {how} the {} bytes that the state remembers writing to it; put that \
                     file back, give {} a new name after a run that has finished, or \
                     start over with a new --state",
                    end.offset,
                    role.option()
                )
            }
            Some(Written { name: old, .. }) if cut_off => bail!(
                "the last run did not finish writing to {old}; run once more with {} {old} \
                 before you give it a new name",
                role.option()
            ),
            // A new name between runs is another file; that is how outputs are rotated.
            _ => 0,
        };
        ensure!(
            len == own_len,
            "{name} has {} that this state did not write; give {} a new file, or take them out",
            counted(len - own_len, "byte"),
            role.option()
        );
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

    /// How much of this output is to stay, if it is one that the state has written.
    pub fn length_of(&self, role: Role) -> Option<u64> {
        Some(self.files.outputs.get(&role)?.end.offset)
    }
}

/// Checks the options against the state's, and restores `stream`.
fn restore(
    stored: &StateFile,
    stream: &mut Stream,
    input: &mut InputArgs,
    encoding: Option<String>,
) -> Result<Files> {
    let (mut saved, given) = (read(stored)?, stream.plan().options.to_settings());
    if stored.version < 4 {
        quote_fields_with_keywords(&mut saved.options);
    }
    if let Some(approximated) = with_sketches(stored, &saved.options, stream.plan())? {
        saved.stream = approximated;
        saved.options.insert("agg".into(), given["agg"].clone());
    }
    saved.options.remove("max_jump");
    take_added(&mut saved.options, &given, &["max_jump"]);
    take_added(&mut saved.options, &given, &["time_format", "input_tz"]);
    // Without a key, `--top` kept every row, and is refused by now.
    if !saved.options.contains_key("key")
        && saved.options.remove("top").is_some()
        && !given.contains_key("by")
    {
        saved.options.remove("by");
    }
    if saved
        .files
        .inputs
        .iter()
        .all(|it| it.offset() == 0 && it.position.dialect.is_none())
        && saved.stream.is_new()
    {
        (saved.files.decoding, saved.files.encoding) = (None, encoding.clone());
    }
    if saved.options != given {
        return Err(stored.other_options(&saved.options, &given));
    }
    if saved.files.encoding != encoding {
        bail!(
            "the state's inputs were read as {}; give that --encoding, or a new --state",
            saved.files.encoding.as_deref().unwrap_or("UTF-8")
        );
    }
    for dialect in saved
        .files
        .inputs
        .iter()
        .flat_map(|it| &it.position.dialect)
    {
        check_dialect(dialect, &input.decode)?;
    }
    check_decoding(stored, &mut saved.files, &mut input.decode)?;
    stored.or_damaged(saved.files.check())?;
    stored.or_damaged(stream.restore(saved.stream))?;
    saved.files.memory.last_save = Some(modified(&stored.metadata()?));
    if stored.version < 4 {
        let files = &mut saved.files;
        (files.inputs.iter_mut().chain(&mut files.memory.records))
            .for_each(Record::assume_first_event);
    }
    Ok(saved.files)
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

/// The stored stream with cells for `plan`, if that has the same aggregates but for an `approx_`
/// before some percentiles.
fn with_sketches(stored: &StateFile, options: &Settings, plan: &Plan) -> Result<Option<Snapshot>> {
    let items = |settings: &Settings| Vec::<String>::deserialize(settings.get("agg")?).ok();
    let (Some(old), Some(new)) = (items(options), items(&plan.options.to_settings())) else {
        return Ok(None);
    };
    let is_same =
        |(old, new): (&String, &String)| old == new || *old == new.replacen("approx_", "", 1);
    if old == new || old.len() != new.len() || !old.iter().zip(&new).all(is_same) {
        return Ok(None);
    }
    let earlier = Plan::for_rows(
        Options {
            agg: old,
            column: Vec::new(),
            rows: Default::default(),
            ..plan.options.clone()
        },
        plan.limits,
    )?;
    let mut sources = vec![0; plan.aggregates.cells.len()];
    for (old, new) in earlier
        .aggregates
        .columns
        .iter()
        .zip(&plan.aggregates.columns)
    {
        old.cell
            .zip(new.cell)
            .into_iter()
            .for_each(|(old, new)| sources[new] = old);
    }
    let mut stream = stored.snapshot::<Saved<Value, IgnoredAny>>(TOOL)?.stream;
    let keys = stream
        .pointer_mut("/engine/lanes")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    let pieces = keys
        .filter_map(|key| key.get_mut("pieces")?.as_array_mut())
        .flatten();
    for cells in pieces
        .filter_map(|piece| piece.pointer_mut("/1/value/cells"))
        .filter(|it| it.get(0).is_some())
    {
        let cell = |(source, Source { function, .. }): (&usize, &Source)| match cells[source]
            .get("percentiles")
        {
            Some(values) if *function == Function::ApproxMedian => json!({ "approx": values }),
            _ => cells[source].clone(),
        };
        *cells = sources
            .iter()
            .zip(&*plan.aggregates.cells)
            .map(cell)
            .collect();
    }
    stored.or_damaged(serde_json::from_value(stream)).map(Some)
}

/// An option that settles what a run was refused for may be added to a state.
fn take_added(saved: &mut Settings, given: &Settings, names: &[&str]) {
    for (name, value) in given
        .iter()
        .filter(|(name, _)| names.contains(&name.as_str()))
    {
        saved.entry(name).or_insert(value.clone());
    }
}

/// The options that are given.
fn settings_of(options: &DecodeOptions) -> Settings {
    let Ok(Value::Object(mut settings)) = serde_json::to_value(options) else {
        unreachable!("options are a struct of texts and switches")
    };
    settings.retain(|_, value| !value.is_null() && *value != false);
    settings
}

/// `--time` and `--input` may name what was detected before, so [`check_dialect`] judges those.
fn check_decoding(stored: &StateFile, files: &mut Files, given: &mut DecodeOptions) -> Result<()> {
    if let Some(mut earlier) = files.decoding.take() {
        let [time, input] = ["time", "input"].map(|name| earlier.remove(name).unwrap_or_default());
        let mut now = settings_of(given);
        now.retain(|name, _| name != "time" && name != "input");
        take_added(&mut earlier, &now, &["decimal_comma", "decimal_point"]);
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

fn check_dialect(stored: &Dialect, given: &DecodeOptions) -> Result<()> {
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
pub fn regular_outputs(outputs: &OutputArgs) -> impl Iterator<Item = (Role, &Path)> {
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
