//! Options, checked once and turned into what the engine needs.

pub mod aggregates;
pub mod columns;
pub mod condition;
mod conflicts;
pub mod fields;
pub mod filter;
mod function;
pub mod lists;
mod numbered;
pub mod options;
pub mod settings;
pub mod windows;

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use highwater::Window;

use crate::time::{Delay, Duration, Time, TimeReader, Zone};
use aggregates::{Aggregates, Need};
pub use columns::Column;
use columns::{Columns, RowCondition};
use condition::Condition;
use fields::Fields;
use filter::Filter;
use options::Options;
use windows::Windows;

#[derive(Clone, Debug)]
pub struct Plan {
    pub options: Options,
    pub windows: Windows,
    /// Whether a row has its totals, for `merge` to finish, in place of its aggregates.
    pub is_partial: bool,
    pub update_for: Duration,
    pub zone: Zone,
    pub fields: Fields,
    pub filter: Filter,
    /// The numbers of the fields of `--key`, and of `--dedup`.
    pub keys: Vec<usize>,
    pub ids: Vec<usize>,
    pub aggregates: Aggregates,
    columns: Columns,
    pub having: Option<RowCondition>,
    /// The column that `--top` ranks and a chart draws.
    pub by: Column,
    /// The times that can be read and written.
    pub range: RangeInclusive<Time>,
    /// Times whose windows are surely in the years 0000 to 9999.
    well_inside: RangeInclusive<Time>,
}

impl Plan {
    pub fn new(options: Options) -> Result<Self> {
        let zone = options.time.tz.unwrap_or_default();
        let windows = Windows::new(&options, false)?;
        let mut fields = Fields::default();
        let keys = fields.list(&options.key).context("--key")?;
        let aggregates = Aggregates::new(lists::aggregates(&options.agg), &mut fields)?;
        conflicts::check(&options, &aggregates, false)?;

        let columns = Columns::new(&options, keys.iter().map(|key| &*fields[*key]), &aggregates)?;
        let having = Some(&options.rows.having).filter(|texts| !texts.is_empty());
        let having = having.map(|texts| columns.condition(texts, &aggregates));
        let by = options
            .rows
            .by
            .as_ref()
            .map(|name| columns.named(lists::unquoted(name)));

        // A change of clocks can make a window longer than its size, but never by this much.
        let margin = 2 * options.window_length().0 + 48 * 60 * Duration::MINUTE.0;
        let range = zone.range();
        Ok(Self {
            windows,
            is_partial: false,
            update_for: options.update_for.unwrap_or_default(),
            zone,
            filter: Filter::new(&options.filter, zone, &mut fields)?,
            keys,
            ids: fields.list(&options.dedup).context("--dedup")?,
            fields,
            aggregates,
            columns,
            having: having.transpose().context("--having")?,
            by: by
                .transpose()
                .context("--by")?
                .unwrap_or(Column::Aggregate(0)),
            well_inside: Time(range.start().0 + margin)..=Time(range.end().0 - margin),
            range,
            options,
        })
    }

    /// The plan that gathers partials for this one: a row for each tumbling window, slice or
    /// session, under one watermark and without updates.
    pub fn for_partials(self) -> Result<Self> {
        conflicts::check(&self.options, &self.aggregates, true)?;
        let plan = Self::new(Options {
            update_for: None,
            per_key: false,
            ..self.options
        })?;
        Ok(Self {
            is_partial: true,
            windows: Windows::new(&plan.options, true)?,
            ..plan
        })
    }

    /// The columns of a row, with their names.
    pub fn columns(&self) -> Vec<(&str, Column)> {
        self.columns
            .iter()
            .map(|(name, column)| (name.as_str(), *column))
            .collect()
    }

    /// The fields that are needed as numbers.
    pub fn numeric_fields(&self) -> impl Iterator<Item = usize> {
        let inputs = self
            .aggregates
            .inputs
            .iter()
            .filter(|input| input.need == Need::Number);
        let conditions = self
            .aggregates
            .conditions
            .iter()
            .chain(&self.filter.condition);
        inputs
            .filter_map(|input| input.field)
            .chain(conditions.flat_map(Condition::compared_fields))
    }

    /// The fields that are needed as more than numbers.
    pub fn typed_fields(&self) -> impl Iterator<Item = usize> {
        let inputs = self
            .aggregates
            .inputs
            .iter()
            .filter(|input| input.need != Need::Number);
        inputs
            .filter_map(|input| input.field)
            .chain([&self.keys, &self.ids, &self.fields.tested[..]].concat())
    }

    pub fn time_reader(&self) -> TimeReader {
        TimeReader::new(self.options.time.time_format.as_ref(), self.zone)
    }

    pub fn max_delay(&self) -> Option<Duration> {
        match self.options.time.max_delay {
            Some(Delay::Of(delay)) => Some(delay),
            Some(Delay::UntilFlush) | None => None,
        }
    }

    /// The least watermark at which an event is late, given its newest window.
    pub fn deadline(&self, time: Time, window: Window) -> Time {
        Time(if self.windows.is_global() {
            time.0 + 1
        } else {
            window.end + self.update_for.0
        })
    }

    /// Whether every window of `time` is in the years 0000 to 9999.
    #[inline(always)]
    pub fn windows_fit(&self, time: Time) -> bool {
        self.well_inside.contains(&time) || self.windows.fit(time, &self.range)
    }
}
