//! Series as lines of text: bars for one, and a line of blocks each for several.

use unicode_width::UnicodeWidthStr;

use super::axis::{number, time_axis, value_per_line};
use super::history::{Grid, Series};
use crate::time::Zone;

const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Unicode has few blocks that hang from the top of a line, so bars below zero are coarser.
const HANGING: [char; 9] = [' ', '▔', '▔', '▀', '▀', '▀', '█', '█', '█'];
const ZERO: char = '.';
const UNKNOWN: char = '?';
const MOST_LABELS: usize = 10;

#[derive(Clone, Copy)]
pub struct Size {
    pub width: usize,
    pub height: usize,
    /// False if the height is only assumed. The chart is then no taller than it needs to be.
    pub is_to_be_filled: bool,
    /// Time is spread over no more columns than this.
    pub most_columns: usize,
}

/// The place for a plot. It takes two lines more for its time axis, and one for a heading or zero.
pub struct Canvas<'a> {
    pub grid: &'a Grid,
    pub zone: Zone,
    pub size: Size,
}

pub struct Plot {
    pub lines: Vec<String>,
    /// The columns that time is spread over.
    pub width: usize,
    pub has_zero: bool,
    pub has_gap: bool,
}

impl Plot {
    fn new(width: usize) -> Self {
        Self {
            lines: Vec::new(),
            width,
            has_zero: false,
            has_gap: false,
        }
    }
}

impl Canvas<'_> {
    /// The columns that are left for time beside `margins`.
    fn plot(&self, margins: usize) -> Plot {
        Plot::new(
            self.size
                .width
                .saturating_sub(margins)
                .clamp(1, self.size.most_columns),
        )
    }

    /// How many lines each of so many `parts` gets.
    fn lines_for_each(&self, parts: usize) -> usize {
        if self.size.is_to_be_filled {
            (self.size.height / parts).max(1)
        } else {
            1
        }
    }

    pub fn bars(&self, series: &Series) -> Plot {
        let (low, high) = range(series);
        let unit = match value_per_line(low, high, self.size.height.clamp(2, MOST_LABELS)) {
            unit if series.has_fractions => unit,
            unit => unit.max(1.0),
        };
        let above = ((high / unit).ceil() as i32).max(i32::from(low == 0.0));
        let below = (-low / unit).ceil() as i32;
        let tall = self.lines_for_each((above + below).max(1) as usize) as i32;
        let (above, below) = (above * tall, below * tall);
        let label = |line: i32| match line % tall {
            0 => number((f64::from(line / tall) * unit).clamp(f64::MIN, f64::MAX)),
            _ => String::new(),
        };
        let margin = (-below..=above)
            .map(|line| label(line).len())
            .max()
            .unwrap_or(0);
        let mut plot = self.plot(margin + 2);
        let columns = series.columns(self.grid, plot.width);
        plot.has_zero = columns.contains(&Some(0.0));
        plot.has_gap = columns.contains(&None);

        let zero_line = if below > 0 { 0 } else { 1 };
        for line in (-below..=above)
            .rev()
            .filter(|line| *line != 0 || below > 0)
        {
            let filled = |value: f64| {
                eighths(value.abs() / unit * f64::from(tall) - f64::from(line.abs() - 1))
            };
            let cells = columns.iter().map(|column| match *column {
                Some(0.0) if line == zero_line => ZERO,
                _ if line == 0 => '─',
                Some(value) if value > 0.0 && line > 0 => BLOCKS[filled(value)],
                Some(value) if value < 0.0 && line < 0 => HANGING[filled(value)],
                _ => ' ',
            });
            let edge = match line {
                0 => '┼',
                _ if line % tall == 0 => '┤',
                _ => '│',
            };
            plot.lines.push(format!(
                "{:>margin$} {edge}{}",
                label(line),
                String::from_iter(cells)
            ));
        }
        let [rule, labels] = time_axis(self.grid, self.zone, plot.width);
        let floor = if below > 0 { "" } else { "0" };
        plot.lines.push(format!("{floor:>margin$} └{rule}"));
        plot.lines.push(format!("{:margin$}  {labels}", ""));
        plot
    }

    /// `heading` goes above the names.
    pub fn strips(&self, heading: &str, all: &[(String, Series)]) -> Plot {
        let figures = |name: &str, of: &dyn Fn(&Series) -> Option<f64>| {
            let cells = all
                .iter()
                .map(|(_, series)| of(series).map_or("-".into(), number));
            let cells: Vec<String> = std::iter::once(name.into()).chain(cells).collect();
            let width = cells.iter().map(String::len).max().unwrap_or(0) + 2;
            cells
                .iter()
                .map(|cell| format!("{cell:>width$}"))
                .collect::<Vec<_>>()
        };
        let has_negatives = all.iter().any(|(_, series)| range(series).0 < 0.0);
        let mut table = Vec::from_iter(has_negatives.then(|| figures("low", &|series| series.low)));
        table.push(figures("peak", &|series| Some(series.peak?.0)));
        table.push(figures("last", &|series| series.last(self.grid)));
        let figures =
            |line: usize| String::from_iter(table.iter().map(|cells| cells[line].as_str()));

        let names = all.iter().map(|(name, _)| name.width());
        let margin = names
            .fold(heading.width(), usize::max)
            .min(self.size.width / 3);
        let name = |name: &str| {
            let name = clip(name, margin);
            format!("{name}{} ", " ".repeat(margin.saturating_sub(name.width())))
        };
        let mut plot = self.plot(margin + 2 + figures(0).len());
        let (width, tall) = (plot.width, self.lines_for_each(all.len()));
        plot.lines
            .push(format!("{} {:width$}{}", name(heading), "", figures(0)));
        for ((key, series), line) in all.iter().zip(1..) {
            for level in (1..tall).rev() {
                plot.lines.push(format!(
                    "{}│{}",
                    name(""),
                    self.strip(series, width, level, tall)
                ));
            }
            let strip = self.strip(series, width, 0, tall);
            plot.has_zero |= strip.contains(ZERO);
            plot.has_gap |= strip.contains(' ');
            plot.lines
                .push(format!("{}│{strip}{}", name(key), figures(line)));
        }
        let [rule, labels] = time_axis(self.grid, self.zone, width);
        plot.lines.push(format!("{}└{rule}", name("")));
        plot.lines.push(format!("{} {labels}", name("")));
        plot
    }

    /// One line of a strip that is `tall` lines high; `level` 0 is the lowest.
    fn strip(&self, series: &Series, width: usize, level: usize, tall: usize) -> String {
        // The peak of a tall strip stays half a line below the strip above it.
        let lines = (tall as f64 - 0.5).max(1.0);
        let (low, high) = range(series);
        let share = |time| self.grid.position(time) / self.grid.bucket_count() as f64;
        let unknown = series
            .unknown_until
            .map_or(0, |time| (share(time) * width as f64) as usize);
        let cell = |(column, value)| match value {
            None if column < unknown && level == 0 => UNKNOWN,
            None => ' ',
            Some(0.0) if low == 0.0 && level == 0 => ZERO,
            // The values are halved so that the difference of two huge ones stays finite.
            Some(value) => {
                let share = (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
                BLOCKS[eighths(share * lines - level as f64).max(usize::from(level == 0))]
            }
        };
        series
            .columns(self.grid, width)
            .into_iter()
            .enumerate()
            .map(cell)
            .collect()
    }
}

/// The lowest and highest value, with zero among them.
fn range(series: &Series) -> (f64, f64) {
    let high = series.peak.map_or(0.0, |(peak, _)| peak);
    (series.low.unwrap_or(0.0).min(0.0), high.max(0.0))
}

/// How many eighths of a line `share` fills. A share above zero fills at least one.
fn eighths(share: f64) -> usize {
    ((share * 8.0).round() as usize).clamp(usize::from(share > 0.0), 8)
}

/// Cuts text to so many columns, and marks the cut.
pub fn clip(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let starts = text.char_indices().map(|(end, _)| &text[..end]);
    // Without a bound, a long run of characters without width would take quadratic time.
    let kept = starts
        .take(8 * width)
        .take_while(|start| start.width() < width)
        .last();
    format!("{}…", kept.unwrap_or_default())
}
