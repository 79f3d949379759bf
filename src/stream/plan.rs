//! Options, checked once and turned into what the engine needs.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use highwater::{TumblingWindowAssigner, WatermarkGenerator};

use super::Manager;
use super::aggregate::Aggregates;
use super::options::{Options, items};
use super::windows::Windows;
use crate::json::Selector;
use crate::time::{Delay, Duration, Time, TimeReader, Zone};

#[derive(Clone, Debug)]
pub struct Plan {
    pub options: Options,
    pub windows: Option<Windows>,
    /// Whether each slice of the windows is given out as a window of its own.
    pub gathers_slices: bool,
    pub update_for: Duration,
    pub zone: Zone,
    pub keys: Vec<String>,
    pub aggregates: Aggregates,
    /// The times that can be read and written.
    pub range: RangeInclusive<Time>,
    /// Times whose windows are surely in the years 0000 to 9999.
    well_inside: RangeInclusive<Time>,
}

impl Plan {
    pub fn new(options: Options) -> Result<Self> {
        let zone = options.time.tz.unwrap_or_default();
        let windows = Windows::new(&options, zone)?;
        let update_for = options.update_for.unwrap_or_default();
        ensure!(
            windows.is_some() || update_for.0 == 0,
            "--update-for needs --size or --gap"
        );
        let keys: Vec<String> = items(&options.key).map(String::from).collect();
        ensure!(
            !options.per_key || !keys.is_empty(),
            "--per-key needs --key"
        );
        ensure!(
            !keys.contains(&String::new()),
            "--key has an empty field name"
        );

        let aggregates = Aggregates::new(items(&options.agg))?;
        // A change of clocks can make a window longer than its size, but never by this much.
        let margin = 2 * options.window_length().0 + 48 * 60 * Duration::MINUTE.0;
        let range = zone.range();
        let well_inside = Time(range.start().0 + margin)..=Time(range.end().0 - margin);
        let plan = Self {
            options,
            windows,
            gathers_slices: false,
            update_for,
            zone,
            keys,
            aggregates,
            range,
            well_inside,
        };
        plan.fields().try_for_each(check_path)?;
        plan.check_columns()?;
        Ok(plan)
    }

    fn check_columns(&self) -> Result<()> {
        let mut taken = Vec::new();
        for name in self.columns() {
            ensure!(
                !taken.contains(&name),
                "two columns would be named `{name}`; leave one out of --key or --agg, or name \
                 an aggregate with NAME=FN:FIELD"
            );
            taken.push(name);
        }
        Ok(())
    }

    /// The names of a row's members.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        let updates = self.update_for.0 > 0;
        let extra = [
            updates.then_some("revision"),
            (updates && self.options.gap.is_some()).then_some("replaces"),
        ];
        let named = self
            .keys
            .iter()
            .map(String::as_str)
            .chain(self.aggregates.names());
        ["window_start", "window_end"]
            .into_iter()
            .chain(named)
            .chain(extra.into_iter().flatten())
    }

    /// The fields that are read from each event: the keys, then the aggregates' inputs.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        let inputs = self.aggregates.inputs.iter().map(|input| &input.field);
        self.keys.iter().chain(inputs).map(String::as_str)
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

    pub fn manager(&self, max_open: usize) -> Manager {
        let windows = match self.windows.clone() {
            Some(windows) if self.gathers_slices => Windows::SlicesOf(windows.into()),
            Some(windows) => windows,
            // The manager then only keeps watermarks, and its assigner is never asked.
            None => Windows::Tumbling(TumblingWindowAssigner::new(1).expect("1 is a size")),
        };
        let mut manager =
            Manager::keyed(windows, self.generator()).with_update_for(self.update_for.ticks());
        manager.set_max_open(max_open);
        if self.options.per_key {
            manager.with_watermark_per_key()
        } else {
            manager
        }
    }

    /// Whether every window of `time` is in the years 0000 to 9999.
    #[inline(always)]
    pub fn windows_fit(&self, time: Time) -> bool {
        self.well_inside.contains(&time)
            || self
                .windows
                .as_ref()
                .is_none_or(|windows| windows.fit(time, &self.range))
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
