//! Settles all of a dialect but its format and its header, from the first records.
//!
//! A part that is settled stays as it is. One that the records leave open is refused by the
//! decoder, at the first event that needs it.

use std::collections::HashMap;

use super::cells::column_named;
use super::decoder::Decoder;
use super::dialect::{Dialect, TimeField};
use super::formats::Splitter;
use super::json::check_object;
use super::options::{Context, Format};
use super::time_field::{self, NamedCells, USUAL_NAMES};
use crate::aggregate::Function::{First, Increase, Last, Sequence};
use crate::expression::Value;
use crate::io::frame::Frame;
use crate::json::Decimal;
use crate::plan::Plan;
use crate::text::excerpt;
use crate::time::{Duration, Reading, Sequel, TimeReader, TimeStyle};
use crate::value::amount::Written;

/// What else the records have shown.
#[derive(Default)]
pub struct Findings {
    /// Why no event can be read until an option is given, and the line that shows it.
    pub refusal: Option<(u64, String)>,
    pub notice: Option<String>,
    pub first_time: Option<Reading>,
}

type Cells = Vec<(String, Vec<u8>)>;

pub fn settle(dialect: &mut Dialect, frames: &[&Frame], context: Context) -> Findings {
    let mut findings = Findings::default();
    let is_first = !dialect.style.has_times;
    if dialect.time.is_none() {
        find_time_field(dialect, frames, context, &mut findings);
    }
    if is_first && dialect.format == Format::Text && context.computed_time().is_none() {
        findings.refusal = read_sequels(dialect, frames, context);
    }
    let mut fields = context.plan.numeric_fields();
    if dialect
        .header
        .as_ref()
        .is_some_and(|it| it.separator == b';')
    {
        // Here `1.234` has two meanings for `first` and `last` too.
        fields.extend(context.plan.given_out_fields());
    }
    let fields = Vec::from_iter(fields);
    let Some(mut decoder) = Decoder::new(dialect, context) else {
        return findings;
    };
    let mut reader = dialect.time_reader(context);
    let is_timeless = dialect.time.as_ref().is_some_and(|it| it.is_absent);
    let records = frames
        .iter()
        .filter_map(|frame| decoder.look_at(frame, &fields));
    let (times, values): (Vec<_>, Vec<_>) = records
        .filter(|(time, _)| is_timeless || reader.is_time(time))
        .unzip();
    if !is_timeless {
        settle_style(dialect, &times, context);
    }
    settle_numerals(dialect, &fields, &values, context);

    let mut reader = dialect.time_reader(context);
    let readings: Vec<_> = times
        .iter()
        .filter_map(|time| reader.read_text(time).ok())
        .collect();
    findings.first_time = readings.first().copied();
    if is_first && dialect.format == Format::Csv && !context.is_live {
        // The hour that the clocks repeat, and a new year, rise and fall in any table.
        let times: Vec<_> = readings
            .iter()
            .filter(|it| it.unsettled.is_none())
            .map(|it| it.time)
            .collect();
        dialect.is_reversed = times.is_sorted_by(|a, b| a >= b) && times.first() > times.last();
    }
    findings
}

/// Takes the likeliest field that holds a time in at least half as many records as any does.
fn find_time_field(
    dialect: &mut Dialect,
    frames: &[&Frame],
    context: Context,
    findings: &mut Findings,
) {
    let (given, times) = (
        context.options.time.as_deref(),
        &mut dialect.time_reader(context),
    );
    if context.computed_time().is_some() {
        dialect.style.is_computed = true;
        return dialect.time = given.map(TimeField::named);
    }
    let Some(mut splitter) = Splitter::new(dialect, context) else {
        dialect.time = given
            .map(TimeField::named)
            .or_else(|| time_in_json(frames, times, context.plan));
        findings.notice = dialect
            .time
            .as_ref()
            .filter(|_| given.is_none())
            .and_then(unusual);
        return;
    };
    let list = |frame: &&Frame| Some((frame.line, splitter.list(&frame.bytes).ok()?));
    let mut rows: Vec<(u64, Cells)> = frames.iter().filter_map(list).collect();
    if dialect.format == Format::Text && given.is_none() {
        // A pair such as `timestamp=…` in a message does not replace the time of its line.
        let columns = splitter.columns();
        rows.iter_mut()
            .for_each(|(_, cells)| cells.retain(|(name, _)| columns.contains(name)));
    }
    let amounts: Vec<_> = context
        .plan
        .numeric_fields()
        .iter()
        .map(|it| context.plan.fields[*it].clone())
        .collect();
    let is_amount = |name: &str| column_named(amounts.iter(), name).is_some();
    let candidates = rows
        .iter()
        .map(|(_, cells)| NamedCells { cells, times }.time_fields(given, &is_amount));
    let Some(time) = elect(candidates.collect()) else {
        // A name with a dot may lead into a cell.
        let inner = given
            .filter(|name| name.contains('.') && !rows.is_empty())
            .map(TimeField::named);
        let unreadable = rows.iter().find_map(|(_, cells)| {
            let row = NamedCells { cells, times };
            given.map_or_else(|| row.dated_field(), |_| row.named_field(given))
        });
        dialect.time = unreadable.or(inner);
        return;
    };
    // One row at midnight does not show that all are.
    let apart = rows
        .iter()
        .filter(|(_, cells)| NamedCells { cells, times }.time_field(given).is_some())
        .collect::<Vec<_>>();
    let apart = apart.into_iter().map(|(line, cells)| {
        Some((
            *line,
            NamedCells { cells, times }.clock_apart(&time)?.to_owned(),
        ))
    });
    let apart = apart
        .collect::<Option<Vec<_>>>()
        .and_then(|all| all.into_iter().next());
    if let Some((line, clock)) = apart.filter(|(_, clock)| {
        given.is_none() && !is_amount(clock) && context.plan.needs_time_of_day()
    }) {
        let date = &time.name;
        findings.refusal = Some((
            line,
            format!(
                "`{date}` has only dates, and `{clock}` may be their clock; give --time '{date},{clock}', or --time '{date}'"
            ),
        ));
    }
    if given.is_none() && dialect.format != Format::W3c {
        findings.notice = unusual(&time);
    }
    dialect.time = Some(time);
}

/// The notice about a time field that its name does not show to be one.
fn unusual(time: &TimeField) -> Option<String> {
    let is_usual = |name: &&str| name.eq_ignore_ascii_case(time.name.trim());
    (!time.is_absent && !USUAL_NAMES.iter().any(is_usual))
        .then(|| format!("times are taken from `{time}`; --time names another field"))
}

/// A field with a usual name, or else the first that spells a time. Totals do without one, unless
/// an aggregate needs order and every record has it.
fn time_in_json(frames: &[&Frame], times: &mut TimeReader, plan: &Plan) -> Option<TimeField> {
    let objects = || frames.iter().map(|it| it.json());
    let records = time_field::in_json(objects(), times);
    let usual = |needs_time: bool| {
        let fields = |all: &Vec<(TimeField, bool)>| {
            let fields = all.iter().filter(|it| it.1 || !needs_time);
            fields.map(|it| it.0.clone()).collect()
        };
        elect(records.iter().map(fields).collect())
    };
    // One that holds no valid time gives a message that says what is wrong with its value.
    let usual = usual(true).or_else(|| usual(false));
    let valid = || objects().filter(|it| check_object(it).is_ok());
    let mut spelled = || Vec::from_iter(valid().map(|it| time_field::spelled_in_json(it, times)));
    if !plan.works_without_times() || valid().next().is_none() {
        return usual.or_else(|| elect(spelled()));
    }
    let time = if plan.aggregates.has_any(&[First, Last, Sequence, Increase]) {
        usual.or_else(|| {
            let all = spelled();
            all[0]
                .iter()
                .find(|field| all.iter().all(|it| it.contains(field)))
                .cloned()
        })
    } else {
        // In `avg:time`, it is how long something took.
        usual.filter(|time| {
            plan.numeric_fields()
                .iter()
                .all(|it| plan.fields[*it] != time.name)
        })
    };
    time.or(Some(TimeField::absent()))
}

/// Each record has its candidates, the likeliest first.
fn elect(records: Vec<Vec<TimeField>>) -> Option<TimeField> {
    const MOST_CANDIDATES: usize = 16;
    let all = || {
        records
            .iter()
            .flat_map(|fields| fields.iter().take(MOST_CANDIDATES))
    };
    let votes = |field: &TimeField| {
        let has_it = |fields: &&Vec<TimeField>| {
            fields
                .iter()
                .take(MOST_CANDIDATES)
                .any(|it| it.name == field.name)
        };
        records.iter().filter(has_it).count()
    };
    // The record with the most candidates shows their order best.
    let fullest = records.iter().rev().max_by_key(|fields| fields.len())?;
    let names: HashMap<_, _> = all().map(|it| (&it.name, it)).collect();
    let most = names.into_values().map(votes).max()?;
    let winner = fullest
        .iter()
        .take(MOST_CANDIDATES)
        .chain(all())
        .find(|it| 2 * votes(it) > most || votes(it) * 2 == most && most > 2)?;
    // A clock counts if any record has it, and a further part if all that have the clock do.
    let forms = all().filter(|it| it.name == winner.name);
    forms
        .min_by_key(|it| (it.clock.is_none(), it.rest.len()))
        .cloned()
}

/// What follows the time in every line of a text belongs to it. An offset is read as one, and
/// anything else is refused.
fn read_sequels(
    dialect: &mut Dialect,
    frames: &[&Frame],
    context: Context,
) -> Option<(u64, String)> {
    let Some(Splitter::Text(mut text)) = Splitter::new(dialect, context) else {
        return None;
    };
    let sequel = |frame: &&Frame| {
        text.split(&frame.bytes, |_, _| ())
            .ok()
            .map(|()| text.sequel)
    };
    let sequels = frames
        .iter()
        .filter_map(sequel)
        .collect::<Option<Vec<_>>>()?;
    let is_all = |wanted: Sequel| !sequels.is_empty() && sequels.iter().all(|it| *it == wanted);
    let offset = |sequel: &Sequel| {
        if let Sequel::Offset(offset) = sequel {
            Some(*offset)
        } else {
            None
        }
    };
    let offsets = sequels
        .iter()
        .map(offset)
        .collect::<Option<Vec<_>>>()
        .unwrap_or_default();
    let has_zone = context.plan.options.time.input_tz.is_some();
    let advice = match (offsets.iter().min(), offsets.iter().max()) {
        (Some(least), Some(most)) if !has_zone && most - least <= 60 * Duration::MINUTE.0 => {
            dialect.style.offset = Some(offsets[0]);
            return None;
        }
        (Some(_), _) if !has_zone => {
            "may be followed by its offset; give the zone with --input-tz, or the spelling with --time-format"
        }
        _ if !has_zone && is_all(Sequel::Letters) => {
            "may be followed by its zone; give that with --input-tz"
        }
        _ if is_all(Sequel::Clock) && context.plan.needs_time_of_day() => {
            "may have its clock further on; spell it with --time-format"
        }
        _ if is_all(Sequel::Digits) => {
            "may go on in the digits after it; spell it with --time-format"
        }
        _ => return None,
    };
    let first = frames.iter().find(|frame| text.has_time(&frame.bytes))?;
    Some((
        first.line,
        format!("the time {advice}: {}", excerpt(&first.bytes)),
    ))
}

fn settle_style(dialect: &mut Dialect, times: &[Vec<u8>], context: Context) {
    for time in times {
        let style = dialect.style;
        let reads = |is_day_first| {
            let mut reader = dialect.time_reader(context).with_style(TimeStyle {
                is_day_first,
                ..style
            });
            reader.read_text(time).is_ok()
        };
        let (as_it_is, orders) = (
            reads(style.is_day_first),
            [true, false].map(|it| reads(Some(it))),
        );
        let mut strict = dialect.time_reader(context).with_style(TimeStyle {
            offset: Some(0),
            ..style
        });
        let is_local = strict
            .read_text(time)
            .map_or(true, |it| it.unsettled.is_some());
        let style = &mut dialect.style;
        style.has_local_times |= is_local && dialect.format != Format::W3c;
        style.has_times |= as_it_is;
        style.has_epochs |= as_it_is && time.len() == 10 && Decimal::parse(time).is_some();
        if orders[0] != orders[1] {
            style.is_day_first.get_or_insert(orders[0]);
        }
    }
}

/// `records` have a value for each of the `fields`, which are those that are used as numbers.
fn settle_numerals(
    dialect: &mut Dialect,
    fields: &[usize],
    records: &[Vec<Value>],
    context: Context,
) {
    let (plan, defaults) = (context.plan, dialect.conventions(context).numerals);
    let (settled, mut assumed) = (dialect.numerals.mark.take(), None);
    for (field, value) in records.iter().flat_map(|values| fields.iter().zip(values)) {
        // JSON's own numbers, and those that have been worked out, show nothing.
        let is_written = value.raw().is_string()
            || dialect.format != Format::Json && !plan.fields.is_worked_out(*field);
        let Some(written) = is_written
            .then(|| Written::parse(&value.raw().unquoted()))
            .flatten()
        else {
            continue;
        };
        dialect.numerals.note(&plan.fields[*field], &written);
        // A number that is read by the default settles it, so that no later one can contradict it.
        assumed = assumed.or(written
            .may_group
            .filter(|_| defaults.with_point(written).is_ok()));
    }
    dialect.numerals.mark = settled.or(dialect.numerals.mark).or(assumed);
}
