//! Options, checked once and turned into what the engine needs.

pub mod aggregates;
mod numbered;
pub mod options;
pub mod settings;
pub mod windows;

use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use highwater::WatermarkGenerator;

use crate::json::Selector;
use crate::time::{Delay, Duration, Time, TimeReader, Zone};
use aggregates::Aggregates;
use numbered::Numbered;
use options::{Options, items};
use windows::Windows;

#[derive(Clone, Debug)]
pub struct Plan {
    pub options: Options,
    pub windows: Windows,
    /// Whether a row has its totals, for `merge` to finish, in place of its aggregates.
    pub is_partial: bool,
    pub update_for: Duration,
    pub zone: Zone,
    /// Every field that is read from an event, other than its time.
    pub fields: Numbered<String>,
    /// Numbers of `fields`.
    pub keys: Vec<usize>,
    pub aggregates: Aggregates,
    /// The times that can be read and written.
    pub range: RangeInclusive<Time>,
    /// Times whose windows are surely in the years 0000 to 9999.
    well_inside: RangeInclusive<Time>,
}

/// What a column of a row holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Column {
    Start,
    End,
    Key(usize),
    Aggregate(usize),
    Revision,
    Replaces,
}

impl Plan {
    pub fn new(options: Options) -> Result<Self> {
        let zone = options.time.tz.unwrap_or_default();
        let windows = Windows::new(&options, zone)?;
        let update_for = options.update_for.unwrap_or_default();
        ensure!(
            !windows.is_global() || update_for.0 == 0,
            "--update-for needs --size or --gap"
        );
        let mut fields = Numbered::default();
        let keys: Vec<_> = items(&options.key)
            .map(|key| fields.number(key.into()))
            .collect();
        ensure!(
            !options.per_key || !keys.is_empty(),
            "--per-key needs --key"
        );
        ensure!(
            !fields.contains(&String::new()),
            "--key has an empty field name"
        );

        let aggregates = Aggregates::new(items(&options.agg), &mut fields)?;
        // A change of clocks can make a window longer than its size, but never by this much.
        let margin = 2 * options.window_length().0 + 48 * 60 * Duration::MINUTE.0;
        let range = zone.range();
        let well_inside = Time(range.start().0 + margin)..=Time(range.end().0 - margin);
        let plan = Self {
            options,
            windows,
            is_partial: false,
            fields,
            update_for,
            zone,
            keys,
            aggregates,
            range,
            well_inside,
        };
        plan.fields.iter().try_for_each(|field| check_path(field))?;
        plan.check_columns()?;
        Ok(plan)
    }

    fn check_columns(&self) -> Result<()> {
        let mut taken = HashSet::new();
        for (name, _) in self.columns() {
            ensure!(
                taken.insert(name),
                "two columns would be named `{name}`; leave one out of --key or --agg, or name \
                 an aggregate with NAME=FN:FIELD"
            );
        }
        Ok(())
    }

    /// The columns of a row, with their names.
    pub fn columns(&self) -> Vec<(&str, Column)> {
        let mut columns = vec![("window_start", Column::Start), ("window_end", Column::End)];
        let keys = self.keys.iter().map(|field| self.fields[*field].as_str());
        columns.extend(keys.zip((0..).map(Column::Key)));
        let aggregates = self.aggregates.columns.iter().map(|it| it.name.as_str());
        columns.extend(aggregates.zip((0..).map(Column::Aggregate)));
        if self.update_for.0 > 0 {
            columns.push(("revision", Column::Revision));
            columns.extend(self.options.gap.map(|_| ("replaces", Column::Replaces)));
        }
        columns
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

    pub fn generator(&self) -> WatermarkGenerator {
        let generator = match self.max_delay() {
            Some(delay) => WatermarkGenerator::new(delay.ticks()),
            None => WatermarkGenerator::unbounded(),
        };
        match self.options.time.max_jump {
            Some(jump) => generator.with_max_jump(jump.ticks()),
            None => generator,
        }
    }

    /// Whether every window of `time` is in the years 0000 to 9999.
    #[inline(always)]
    pub fn windows_fit(&self, time: Time) -> bool {
        self.well_inside.contains(&time) || self.windows.fit(time, &self.range)
    }
}

pub fn check_path(path: &str) -> Result<()> {
    let most = Selector::MAX_DOTS;
    ensure!(
        path.matches('.').count() <= most,
        "the field `{path}` has more than {most} dots"
    );
    Ok(())
}
