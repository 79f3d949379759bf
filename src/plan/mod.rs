//! Options, checked once and turned into what the engine needs.

pub mod aggregates;
pub mod columns;
mod conflicts;
pub mod fields;
pub mod lists;
pub mod lookup;
mod numbered;
pub mod options;
pub mod settings;
pub mod windows;

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use anyhow::{Context, Result, anyhow, ensure};
use highwater::{WatermarkGenerator, Window, WindowAssigner};

use crate::aggregate::{Function, Need};
use crate::expression::{self, Conventions, Expression};
use crate::json::{self, Raw};
use crate::time::{Delay, Duration, Size, Time, TimeFormat, TimeReader, Zone};
use crate::value::amount::Numerals;
use aggregates::Aggregates;
pub use columns::Column;
use columns::Columns;
use fields::{Computed, WantedFields};
use options::{FilterOptions, Limits, Options};
use windows::Windows;

#[derive(Clone, Debug)]
pub struct Plan {
    pub options: Options,
    pub windows: Windows,
    /// Whether each key gets one row for all time. Otherwise, without windows, events are only
    /// judged.
    pub has_totals: bool,
    /// Whether rows are partials: each has the running state of its aggregates, for `merge` to
    /// finish, in place of their results.
    pub is_partial: bool,
    /// Whether a row is more than the results of its own aggregates.
    pub has_row_stages: bool,
    pub update_for: Duration,
    pub zone: Zone,
    /// That of times without an offset.
    pub input_zone: Zone,
    pub fields: WantedFields,
    pub filter: Filter,
    /// The numbers of the fields of `--key`, and of `--dedup`.
    pub keys: Vec<usize>,
    pub ids: Vec<usize>,
    pub aggregates: Aggregates,
    pub columns: Columns,
    pub limits: Limits,
    /// The column that `--top` ranks and a chart draws.
    pub by: Column,
    /// The times that can be read and written.
    pub range: RangeInclusive<Time>,
    /// Times whose windows are surely in the years 0000 to 9999.
    pub well_inside: Range<Time>,
}

impl Plan {
    /// For the node, and for the tools that make no rows.
    pub fn new(options: Options, limits: Limits) -> Result<Self> {
        Self::build(options, limits, false)
    }

    /// For `window` and `merge`, which give totals if there are no windows.
    pub fn for_rows(options: Options, limits: Limits) -> Result<Self> {
        let has_totals = options.size.is_none() && options.gap.is_none();
        Self::build(options, limits, has_totals)
    }

    fn build(options: Options, limits: Limits, has_totals: bool) -> Result<Self> {
        let zone = options.time.tz.unwrap_or_default();
        let windows = Windows::new(&options, false)?;
        let mut fields = WantedFields::new(&options.filter.lets, &options.filter.lookups)?;
        let keys = fields.list(&options.key).context("--key")?;
        let aggregates = Aggregates::new(lists::aggregates(&options.agg), &mut fields)?;
        let columns = Columns::new(
            &options,
            keys.iter().map(|key| &*fields[*key]),
            &aggregates,
            has_totals,
        )?;
        conflicts::check(&options, &aggregates, &columns, has_totals, false)?;
        let by = options
            .rows
            .by
            .as_ref()
            .map(|name| columns.named(lists::unquoted(name)));

        // A change of clocks can make a window longer than its size, but never by this much.
        let margin = 2 * options.window_length().0 + 48 * 60 * Duration::MINUTE.0;
        let range = zone.range();
        let mut filter = Filter::new(&options.filter, zone, &mut fields)?;
        if options.filter.looks_back && options.size.is_some() {
            // The first row is then of a whole window.
            filter.times.start = Time(windows.assign(filter.times.start.0).newest.start);
        }
        Ok(Self {
            windows,
            has_totals,
            is_partial: false,
            has_row_stages: columns.having.is_some()
                || !columns.computed.is_empty()
                || options.fills()
                || options.rows.top.is_some()
                || aggregates.first_that_spans_windows().is_some(),
            update_for: options.update_for.unwrap_or_default(),
            zone,
            input_zone: options.time.input_tz.unwrap_or(zone),
            filter,
            keys,
            ids: fields.list(&options.dedup).context("--dedup")?,
            fields,
            aggregates,
            columns,
            limits,
            by: by
                .transpose()
                .context("--by")?
                .unwrap_or(Column::Aggregate(0)),
            well_inside: Time(range.start().0 + margin)..Time(range.end().0 - margin),
            range,
            options,
        })
    }

    /// The plan that gathers partials for this one: a row for each tumbling window, slice or
    /// session, without a watermark.
    pub fn for_partials(self) -> Result<Self> {
        conflicts::check(
            &self.options,
            &self.aggregates,
            &self.columns,
            self.has_totals,
            true,
        )?;
        let mut options = Options {
            update_for: None,
            per_key: false,
            ..self.options
        };
        (options.time.max_delay, options.time.max_jump) = (None, None);
        let plan = Self::for_rows(options, self.limits)?;
        Ok(Self {
            is_partial: true,
            windows: Windows::new(&plan.options, true)?,
            ..plan
        })
    }

    /// How expressions read text, as far as no input's dialect has a say.
    pub fn conventions(&self) -> Conventions {
        Conventions {
            most_text: self.limits.max_line,
            times: TimeReader::new(None, self.input_zone),
            own_time: None,
            zone: self.zone,
            numerals: Numerals::default(),
        }
    }

    /// The fields that are needed as numbers.
    pub fn numeric_fields(&self) -> BTreeSet<usize> {
        let inputs = self
            .aggregates
            .inputs
            .iter()
            .filter(|input| input.need == Need::Number);
        let mut numeric: BTreeSet<_> = inputs.filter_map(|input| input.field).collect();
        numeric.extend(&*self.fields.numeric);
        for (field, computed) in self.fields.computed.iter().rev() {
            if let (true, Computed::Let(expression, _)) = (numeric.contains(field), computed) {
                numeric.extend(expression.passed_fields());
            }
        }
        numeric
    }

    /// The fields whose values aggregates such as `last` give out.
    pub fn given_out_fields(&self) -> impl Iterator<Item = usize> {
        let inputs = self.aggregates.inputs.iter();
        inputs.filter_map(|it| it.field.filter(|_| it.need == Need::Json))
    }

    /// Whether windows are cut more finely than by days.
    pub fn needs_time_of_day(&self) -> bool {
        let Options {
            size,
            slide,
            step,
            gap,
            ..
        } = self.options;
        let lengths = [size.map(Size::length), slide.map(Size::length), step, gap];
        lengths
            .into_iter()
            .flatten()
            .any(|it| it < Size::Days(1).length())
    }

    /// Whether it has neither windows nor a range, nor an aggregate that measures time.
    pub fn works_without_times(&self) -> bool {
        use Function::{Duration, Rate, Seconds, TimeAvg};
        let filter = &self.options.filter;
        self.has_totals
            && filter.since.is_none()
            && filter.until.is_none()
            && !self.aggregates.has_any(&[Duration, Rate, Seconds, TimeAvg])
    }

    /// The fields that are needed as more than numbers to compute with.
    pub fn typed_fields(&self) -> impl Iterator<Item = usize> {
        let inputs = self
            .aggregates
            .inputs
            .iter()
            .filter(|input| input.need != Need::Number);
        let others = self
            .keys
            .iter()
            .chain(&self.ids)
            .chain(&*self.fields.tested);
        inputs
            .filter_map(|input| input.field)
            .chain(others.copied())
    }

    pub fn time_reader(&self) -> TimeReader {
        TimeReader::new(self.options.time.time_format.as_ref(), self.input_zone)
    }

    /// For a run that is given no `--year`.
    pub fn check_year(&self) -> Result<()> {
        let format = self.options.time.time_format.as_ref();
        ensure!(
            !format.is_some_and(TimeFormat::lacks_year),
            "--time-format does not give a whole time: it needs a year, or --year beside it"
        );
        Ok(())
    }

    pub fn max_delay(&self) -> Option<Duration> {
        match self.options.time.max_delay {
            Some(Delay::Of(delay)) => Some(delay),
            Some(Delay::UntilFlush) | None => None,
        }
    }

    /// The generator with the guard of `--max-jump`, if that is given.
    pub fn guarded(&self, generator: WatermarkGenerator) -> WatermarkGenerator {
        match self.options.time.max_jump {
            Some(jump) => generator.with_max_jump(jump.ticks()),
            None => generator,
        }
    }

    /// The generator that a new input starts with.
    pub fn generator(&self) -> WatermarkGenerator {
        let delayed = |delay: Duration| WatermarkGenerator::new(delay.ticks());
        self.guarded(
            self.max_delay()
                .map_or_else(WatermarkGenerator::unbounded, delayed),
        )
    }

    /// Without keys, `--fill` gives a row to a window whose events all fail `--where`.
    pub fn opens_window_if_filtered(&self, time: Time) -> bool {
        self.keys.is_empty() && self.options.fills() && self.filter.times.contains(&time)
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

/// Which events count: `--where`, `--since` and `--until`.
#[derive(Clone, Debug)]
pub struct Filter {
    pub condition: Option<Expression>,
    pub times: Range<Time>,
}

impl Filter {
    /// Whether an event does not count, given whether it fails the condition.
    #[inline(always)]
    pub fn leaves_out(&self, time: Time, fails: bool) -> bool {
        fails || !self.times.contains(&time)
    }

    fn new(options: &FilterOptions, zone: Zone, fields: &mut WantedFields) -> Result<Self> {
        let condition = expression::conditions(&options.conditions, fields).context("--where")?;
        let bound =
            |text: &Option<String>| text.as_ref().map(|text| read_time(text, zone)).transpose();
        let since = bound(&options.since)
            .context("--since")?
            .unwrap_or(Time(i64::MIN));
        let until = bound(&options.until)
            .context("--until")?
            .unwrap_or(Time(i64::MAX));
        ensure!(since < until, "--since must be before --until");
        Ok(Self {
            condition,
            times: since..until,
        })
    }
}

fn read_time(text: &str, zone: Zone) -> Result<Time> {
    ensure!(
        options::ago(text).is_none(),
        "`{text}` ago is another time in each run; with --state or --partial, and in the node, write a time"
    );
    if text == "0" {
        return Ok(Time(0));
    }
    let mut string = Vec::new();
    json::write_string(&mut string, text);
    let reading = TimeReader::new(None, zone).read(Raw::new(&string)).ok();
    reading.map(|reading| reading.time).ok_or_else(|| {
        anyhow!("`{text}` is not a time in {zone}; write one like 2024-05-06 or '2024-05-06 10:30', or 1h for an hour ago")
    })
}
