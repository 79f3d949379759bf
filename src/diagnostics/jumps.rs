//! Looks for the one jump ahead that made most of the late events late, or made some far later than
//! any others. `window`, `sort` and `advise` all ask here.

use crate::plan::Plan;
use crate::time::{Duration, Time};

/// A jump that makes this many events late can be blamed, however short it is.
const MANY: u64 = 10;

/// An event that was well ahead of all before it in its input, and the harm that it has done.
#[derive(Clone, Copy)]
pub struct Jump {
    pub input: usize,
    pub line: u64,
    pub to: Time,
    /// The newest time before it. For an input's first event, the first time that it made late.
    from: Option<Time>,
    is_first: bool,
    pub made_late: u64,
    /// The line of the last event that it made late.
    last_harm: u64,
}

impl Jump {
    fn length(&self) -> Duration {
        Duration(self.from.map_or(0, |from| self.to.0 - from.0))
    }

    /// Whether a new jump is the better suspect: this one does no harm any more, or is far shorter.
    fn gives_way_to(&self, line: u64, length: Duration) -> bool {
        let is_dwarfed = self.from.is_some() && dwarfs(length, self.length());
        self.made_late == 0 || line.abs_diff(self.last_harm) > MANY || is_dwarfed
    }
}

pub struct Jumps {
    /// For each input, its newest time and the jump that is under suspicion.
    inputs: Vec<(Time, Option<Jump>)>,
    /// The jumps that have made the most events late, and the longest that has made any.
    most_harmful: Option<Jump>,
    longest: Option<Jump>,
    /// The length of the second longest jump that has made an event late.
    runner_up: Duration,
    max_delay: Duration,
    max_jump: Duration,
    /// No ordinary disorder makes a jump this long.
    extreme: Duration,
}

impl Jumps {
    pub fn new(plan: &Plan, inputs: usize) -> Self {
        let max_delay = plan.max_delay().unwrap_or(Duration::MAX);
        Self {
            inputs: vec![(Time::MIN, None); inputs],
            most_harmful: None,
            longest: None,
            runner_up: Duration(0),
            max_delay,
            max_jump: plan.options.time.max_jump.unwrap_or(Duration::MAX),
            extreme: Duration(4 * (max_delay.0 + plan.options.window_length().0))
                .max(Duration::MINUTE),
        }
    }

    /// A new input has this number, which another may have had.
    pub fn renew(&mut self, input: usize) {
        self.inputs
            .resize(self.inputs.len().max(input + 1), (Time::MIN, None));
        self.inputs[input] = (Time::MIN, None);
        self.most_harmful.take_if(|it| it.input == input);
        self.longest.take_if(|it| it.input == input);
    }

    pub fn accepted(&mut self, input: usize, line: u64, time: Time) {
        let newest = &mut self.inputs[input].0;
        if time > *newest {
            let from = std::mem::replace(newest, time);
            if Duration(time.0 - from.0) > self.max_delay.max(Duration::MINUTE) {
                self.jumped(input, line, from, time);
            }
        }
    }

    #[cold]
    fn jumped(&mut self, input: usize, line: u64, from: Time, to: Time) {
        let (newest, suspect) = &mut self.inputs[input];
        let is_first = from == Time::MIN;
        if !is_first && Duration(to.0 - from.0) > self.max_jump {
            // `--max-jump` keeps this event from moving the watermark, so it does no harm.
            *newest = from;
        } else if suspect.is_none_or(|old| old.gives_way_to(line, Duration(to.0 - from.0))) {
            let from = Some(from).filter(|_| !is_first);
            *suspect = Some(Jump {
                input,
                line,
                to,
                from,
                is_first,
                made_late: 0,
                last_harm: line,
            });
        }
    }

    /// `deadline` is the least watermark at which the event is late.
    pub fn late(&mut self, input: usize, line: u64, time: Time, deadline: Time) {
        let Some(jump) = &mut self.inputs[input].1 else {
            return;
        };
        let from = *jump.from.get_or_insert(time);
        let was_late_anyway = deadline.0 <= from.0 - self.max_delay.0;
        let is_from_before = time.0 < from.0.midpoint(jump.to.0);
        if is_from_before && !was_late_anyway {
            (jump.made_late, jump.last_harm) = (jump.made_late + 1, line);
            let jump = *jump;
            self.most_harmful = self
                .most_harmful
                .filter(|old| old.made_late > jump.made_late)
                .or(Some(jump));
            match self.longest {
                Some(old) if (old.input, old.line) != (jump.input, jump.line) => {
                    self.runner_up = self.runner_up.max(old.length().min(jump.length()));
                    self.longest = Some(std::cmp::max_by_key(old, jump, Jump::length));
                }
                _ => self.longest = Some(jump),
            }
        }
    }

    /// The jump that is to blame, if there is one, and a `--max-jump` that would have caught it.
    pub fn culprit(&self, late: u64) -> Option<(Jump, Duration)> {
        let explains_most = |jump: &Jump| {
            let is_extreme = jump.length() > self.extreme;
            2 * jump.made_late >= late && (is_extreme || (jump.made_late >= MANY && !jump.is_first))
        };
        let stands_out = |jump: &Jump| {
            let others = self.runner_up.max(self.max_delay).max(Duration::MINUTE);
            dwarfs(jump.length(), others)
        };
        let jump = (self.most_harmful.filter(explains_most))
            .or(self.longest.filter(stands_out))
            // If the first event made only one other late, either of the two may have the wrong
            // time.
            .filter(|jump| !jump.is_first || jump.made_late > 1)?;
        Some((jump, guard_against(jump.length())))
    }
}

fn dwarfs(length: Duration, other: Duration) -> bool {
    length.0 / 10 > other.0
}

/// A `--max-jump` that is well below a jump of this length.
fn guard_against(length: Duration) -> Duration {
    Duration((length.0 / 4).min(60 * Duration::MINUTE.0)).rounded_up()
}
