//! One column of the rows, drawn over time, with the words that a reader needs to understand it.

mod axis;
mod history;
mod plot;

use highwater::Watermark;
use terminal_size::{Height, Width, terminal_size};

use super::table::cell;
use super::{Renderer, Target};
use crate::plan::{Column, Plan};
use crate::stream::row::Row;
use crate::text::{counted, printable};
use crate::value::Datum;
use crate::value::key::Key;
use crate::value::number::Number;
use axis::{moment, number};
use history::{History, MOST_RECENT, Series};
use plot::{Canvas, Plot, Size, clip};

/// The most lines that the title, the axes, the notes, a status and the cursor take.
const LINES_AROUND: usize = 11;

pub struct Chart {
    plan: Plan,
    target: Target,
    /// `None` until the first row.
    history: Option<History>,
}

impl Renderer for Chart {
    fn row(&mut self, row: &Row, _: &mut Vec<u8>) {
        let value = row
            .get(self.plan.by, self.plan.zone)
            .number()
            .map(Number::to_f64);
        // Steps share their start, so each is drawn as the stretch that it adds.
        let window = match self.plan.options.step {
            Some(_) => self.plan.windows.slice(row.window.end - 1),
            None => row.window,
        };
        let is_live = self.target.is_live && self.target.is_terminal;
        let new = || History::new(&self.plan, window, is_live);
        self.history.get_or_insert_with(new).add(row, window, value);
    }

    fn preview(&self, watermark: Watermark, status: &str) -> Option<Vec<String>> {
        let size = self.size();
        let mut lines = self.draw(size, |history| {
            let newest = |count| {
                self.lines(
                    &history.newest(count, watermark, &self.plan),
                    Size {
                        most_columns: count,
                        ..size
                    },
                )
            };
            // The first drawing shows how many columns the labels leave for windows.
            newest(newest(size.width.min(MOST_RECENT)).width)
        });
        lines.truncate(size.height.saturating_sub(2));
        lines.push(clip(status, size.width));
        Some(lines)
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        let size = self.size();
        for line in self.draw(size, |history| self.lines(history, size)) {
            out.extend((line + "\n").bytes());
        }
    }
}

impl Chart {
    pub fn new(plan: &Plan, target: Target) -> Self {
        Self {
            plan: plan.clone(),
            target,
            history: None,
        }
    }

    /// It is asked for each time, since a terminal can be resized.
    fn size(&self) -> Size {
        let variable = |name| {
            std::env::var(name)
                .ok()?
                .parse::<u16>()
                .ok()
                .filter(|it| *it > 0)
        };
        let (width, height) = match terminal_size().filter(|_| self.target.is_terminal) {
            Some((Width(width), Height(height))) => (width, Some(height)),
            None => (variable("COLUMNS").unwrap_or(80), variable("LINES")),
        };
        Size {
            width: width.into(),
            height: height.unwrap_or(24).into(),
            is_to_be_filled: height.is_some(),
            most_columns: usize::MAX,
        }
    }

    fn draw(&self, size: Size, plot: impl FnOnce(&History) -> Plot) -> Vec<String> {
        let lines = match &self.history {
            Some(history) if history.has_numbers() => plot(history).lines,
            Some(history) => {
                let advice = "no row has a number in this column; --by chooses another";
                [&self.heading(history)[..], &[advice.into()]].concat()
            }
            None => vec![self.title(None), "no rows".into()],
        };
        let mut lines: Vec<_> = lines
            .iter()
            .map(|line| clip(line.trim_end(), size.width))
            .collect();
        if self.target.may_use_colour {
            lines[0] = format!("\x1b[1m{}\x1b[0m", lines[0]);
        }
        lines
    }

    fn heading(&self, history: &History) -> [String; 2] {
        let (span, zone, ranked) = (history.grid.span, self.plan.zone, history.ranked());
        let [from, to] = [span.start, span.end].map(|time| moment(time, zone));
        let only_key = (ranked.len() == 1).then(|| name_of(ranked[0].0));
        [
            self.title(only_key.as_ref()),
            format!("{from} to {to}, {zone}"),
        ]
    }

    /// The plot, with its heading and its notes.
    fn lines(&self, history: &History, size: Size) -> Plot {
        let (grid, zone, ranked) = (&history.grid, self.plan.zone, history.ranked());
        let height = size.height.saturating_sub(LINES_AROUND).max(1);
        let settle = |(key, series): &(&Key, &Series)| (name_of(key), series.settled(grid));
        let shown: Vec<_> = ranked.iter().take(height).map(settle).collect();
        let (first, is_alone) = (&shown[0].1, ranked.len() == 1);
        let canvas = Canvas {
            grid,
            zone,
            size: Size { height, ..size },
        };
        let mut plot = if is_alone {
            canvas.bars(first)
        } else {
            canvas.strips(&self.key_names(), &shown)
        };
        let mut lines = self.heading(history).to_vec();
        lines.append(&mut plot.lines);
        if is_alone {
            let peak = first.peak.map_or("-".into(), |(peak, at)| {
                format!("{} at {}", number(peak), moment(at, zone))
            });
            lines.push(format!(
                "peak {peak}, last {}",
                first.last(grid).map_or("-".into(), number)
            ));
        } else {
            let more = ranked.len() - shown.len();
            let rest = match history.forgot_at {
                Some(_) => format!("at least {more} more series not shown; "),
                None if more > 0 => format!("{more} more series not shown; "),
                None => String::new(),
            };
            lines.push(format!("{rest}each line has its own scale"));
        }
        lines.extend(legend(history, &plot));
        Plot { lines, ..plot }
    }

    fn key_names(&self) -> String {
        let columns = self.plan.columns.iter();
        let keys = columns.filter(|(_, column)| matches!(column, Column::Key(_)));
        printable(&keys.map(|(name, _)| &**name).collect::<Vec<_>>().join(", "))
    }

    fn title(&self, only_key: Option<&String>) -> String {
        let mut columns = self.plan.columns.iter();
        let drawn = columns.find(|(_, column)| *column == self.plan.by);
        let drawn = printable(drawn.map_or("", |(name, _)| name));
        let keys = match only_key {
            _ if self.plan.keys.is_empty() => String::new(),
            Some(key) => format!(" for {} {key}", self.key_names()),
            None => format!(" by {}", self.key_names()),
        };
        let options = &self.plan.options;
        let windows = match (options.size, options.slide, options.gap) {
            (Some(size), Some(slide), _) if slide != size => {
                format!(", in {size} windows that start every {slide}")
            }
            (Some(size), ..) => match options.step {
                Some(step) => format!(", so far in {size} windows, every {step}"),
                None => format!(", in {size} windows"),
            },
            (.., Some(gap)) => format!(", in sessions with a gap of {gap}"),
            _ => String::new(),
        };
        format!("{drawn}{keys}{windows}")
    }
}

/// Explains those marks that the plot has, in at most two lines.
fn legend(history: &History, plot: &Plot) -> impl Iterator<Item = String> {
    let grid = &history.grid;
    let windows =
        (grid.bucket_count() as u64).div_ceil(plot.width as u64) * grid.slots_per_bucket as u64;
    let merged = match windows {
        _ if grid.has_sessions => {
            Some("a column shows the peak of the sessions that it touches".into())
        }
        1 => None,
        _ => Some(format!(
            "a column shows the peak of up to {}",
            counted(windows, "window")
        )),
    };
    let marks = [
        (plot.has_zero, "a dot is zero"),
        (plot.has_gap, "a blank has no row, or no number"),
        (history.forgot_at.is_some(), "? was not kept"),
    ];
    let marks: Vec<_> = marks
        .iter()
        .filter(|mark| mark.0)
        .map(|mark| mark.1)
        .collect();
    merged
        .into_iter()
        .chain((!marks.is_empty()).then(|| marks.join("; ")))
}

fn name_of(key: &Key) -> String {
    let texts = key.texts().into_iter().enumerate();
    let cells = texts.map(|(index, json)| cell(&Datum::Json(json), Column::Key(index)));
    cells.collect::<Vec<_>>().join(", ")
}
