//! Options that make no sense together.

use anyhow::{Result, bail, ensure};

use super::aggregates::Aggregates;
use super::columns::Columns;
use super::options::Options;
use crate::aggregate::Function;

/// An option's name, and whether it is given.
type Given = (&'static str, bool);

/// `--partial` is not among the stream's options, so the caller says whether it is given.
pub fn check(
    options: &Options,
    aggregates: &Aggregates,
    columns: &Columns,
    has_totals: bool,
    is_partial: bool,
) -> Result<()> {
    let dedup = ("--dedup", !options.dedup.is_empty());
    let fill = match options.rows.fill_for {
        Some(_) => ("--fill-for", true),
        None => ("--fill", options.rows.fill),
    };
    let by = ("--by", options.rows.by.is_some());
    let having = ("--having", !options.rows.having.is_empty());
    let column = ("--column", !options.column.is_empty());
    let top = ("--top", options.rows.top.is_some());
    let reading = aggregates.first_that_spans_windows();
    let reading = (reading.map_or("", Function::name), reading.is_some());
    let previous = ("previous()", columns.distances().next().is_some());
    let earlier = (
        "previous(COLUMN, D)",
        columns.distances().flatten().next().is_some(),
    );
    let total = ("total()", columns.has_total);
    let updates = ("--update-for", options.has_updates());
    let partial = ("--partial", is_partial);
    let gap = ("--gap", options.gap.is_some());
    let per_key = ("--per-key", options.per_key);
    let step = ("--step", options.step.is_some());

    let need_windows: &[_] = match has_totals {
        true => &[updates, fill, per_key],
        false => &[updates, dedup, fill, having, top, column],
    };
    if let Some(name) = first_given(need_windows)
        && options.size.is_none()
        && options.gap.is_none()
    {
        bail!("{name} needs --size or --gap");
    }
    if options.per_key && options.key.is_empty() {
        bail!("--per-key needs --key");
    }
    let conflicts: [(&[Given], &[Given], &str); 7] = [
        (
            &[fill, having, top, reading, previous, total],
            &[updates],
            "a row that has been written could change",
        ),
        (
            &[dedup, fill, having, top, reading, previous, total],
            &[partial],
            "a shard sees only some of the events",
        ),
        (&[by], &[partial], "partials are neither ranked nor drawn"),
        (
            &[fill, top, total],
            &[gap],
            "each key has windows of its own",
        ),
        (
            &[fill, top, total, earlier],
            &[per_key],
            "a window closes at another time for each key",
        ),
        (
            &[reading, previous],
            &[gap, ("--slide", options.is_sliding()), step],
            "its windows must follow each other back to back",
        ),
        (
            &[step],
            &[fill],
            "a key already has a row for each step after its first event",
        ),
    ];
    for (these, those, reason) in conflicts {
        if let (Some(this), Some(that)) = (first_given(these), first_given(those)) {
            bail!("{this} does not go with {that}, because {reason}");
        }
    }
    for distance in columns.distances() {
        let Some(size) = options.size else {
            bail!("previous() needs --size");
        };
        let distance = distance.unwrap_or(size);
        ensure!(
            size.divides(distance),
            "no window of --size {size} starts {distance} before another; give previous() a multiple of the size"
        );
    }
    Ok(())
}

fn first_given(options: &[Given]) -> Option<&'static str> {
    options
        .iter()
        .find(|(_, is_given)| *is_given)
        .map(|(name, _)| *name)
}
