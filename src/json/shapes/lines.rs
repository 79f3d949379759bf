//! Many lines walk the tree of shapes at once. Each step is one tight loop over the lines that have
//! reached it, and those do not wait for each other. The lines that do not fit take the other branch.

use super::{END, LOOK_AHEAD, MORE_TEXT, Shapes, Step, any_scalar, short_scalar};
use crate::json::found::{Index, Span};
use crate::json::scan::{self, LEN};

pub const MOST_LINES: usize = 128;

/// How far a line has come, and its number.
type Line = (u32, u32);

/// The room that a walk needs.
#[derive(Clone, Debug, Default)]
pub struct Walk {
    /// For each hole, its span in each line.
    holes: Vec<[Span; MOST_LINES]>,
    /// The steps that are left to try, each with where its lines begin among those `waiting`.
    branches: Vec<(u32, usize)>,
    waiting: Vec<Line>,
}

/// Some lines that have one shape.
pub struct Alike<'a> {
    lines: &'a [Line],
    index: &'a Index,
    holes: &'a [[Span; MOST_LINES]],
}

impl Alike<'_> {
    /// The number of each line, and where its object ends.
    pub fn lines(&self) -> impl Iterator<Item = (usize, usize)> {
        self.lines
            .iter()
            .map(|(end, line)| (*line as usize % MOST_LINES, *end as usize))
    }

    /// A field's span in each line, by the line's number. `None` if these lines lack it.
    pub fn spans(&self, field: usize) -> Option<&[Span; MOST_LINES]> {
        self.holes.get(self.index.span_of(field))
    }

    pub fn present(&self) -> u64 {
        self.index.present
    }
}

impl Shapes {
    /// Gives `found` those of the lines that begin with an object of a known shape, in which no
    /// wanted member is an object or an array.
    pub fn recognise_lines(
        &self,
        bytes: &[u8],
        starts: &[u32],
        walk: &mut Walk,
        mut found: impl FnMut(Alike),
    ) {
        let Walk {
            holes,
            branches,
            waiting,
        } = walk;
        if self.spans.len() > 256 {
            // The spans of so many holes would not stay in the cache.
            return;
        }
        holes.resize(self.spans.len(), [Span::default(); _]);
        waiting.extend(starts.iter().copied().zip(0..));
        branches.push((0, 0));
        let mut room = [(0, 0); MOST_LINES];
        while let Some((mut next, from)) = branches.pop() {
            let mut lines = &mut room[..waiting.len() - from];
            lines.copy_from_slice(&waiting[from..]);
            waiting.truncate(from);
            while let Some(step) = self.steps.get(next as usize).filter(|_| !lines.is_empty()) {
                let from = waiting.len();
                match holes.get_mut(step.then as usize) {
                    Some(spans) => take_step(
                        bytes,
                        step,
                        lines,
                        waiting,
                        #[inline(always)]
                        |ahead, start, line| {
                            let span = &mut spans[line % MOST_LINES];
                            let Some(len) = short_scalar(ahead) else {
                                return any_scalar(bytes, start, span);
                            };
                            *span = Span::new(start..start + len, true);
                            Some(start + len)
                        },
                    ),
                    None if step.then == MORE_TEXT => {
                        take_step(bytes, step, lines, waiting, |_, start, _| Some(start + LEN))
                    }
                    None => take_step(bytes, step, lines, waiting, |_, start, _| Some(start)),
                }
                if waiting.len() > from {
                    branches.push((step.otherwise, from));
                    let mut kept = 0;
                    for at in 0..lines.len() {
                        lines[kept] = lines[at];
                        kept += usize::from(lines[at].0 != 0);
                    }
                    lines = &mut lines[..kept];
                }
                if step.then == END {
                    let shape = &self.shapes[step.next as usize];
                    if shape.nested.is_empty() {
                        found(Alike {
                            lines,
                            index: &shape.index,
                            holes,
                        });
                    }
                    break;
                }
                next = step.next;
            }
        }
    }
}

/// Moves each line past the step's text, and past what `then` finds after that. One that does not
/// fit goes to `others`, and its position becomes 0.
#[inline(never)]
fn take_step(
    bytes: &[u8],
    step: &Step,
    lines: &mut [Line],
    others: &mut Vec<Line>,
    mut then: impl FnMut(&[u8; 2 * LEN + 2], usize, usize) -> Option<usize>,
) {
    #[cold]
    #[inline(never)]
    fn set_aside(others: &mut Vec<Line>, line: Line) -> u32 {
        others.push(line);
        0
    }
    let (text, mask, offset) = (step.text, u32::from(step.mask), usize::from(step.len) % LEN);
    for (at, line) in lines {
        let start = *at as usize;
        let end = if let Some(ahead) = bytes.get(start..start + LOOK_AHEAD)
            && let Some(first) = ahead.first_chunk()
            && !scan::equal(first, &text) & mask == 0
            && let Some(hole) = ahead[offset..].first_chunk()
        {
            then(hole, start + offset, *line as usize)
        } else {
            None
        };
        *at = end.map_or_else(|| set_aside(others, (*at, *line)), |end| end as u32);
    }
}

/// Where each line starts, and last where the rest after the last newline does.
pub fn line_starts(bytes: &[u8], starts: &mut Vec<u32>) {
    starts.clear();
    starts.push(0);
    let (chunks, rest) = bytes.as_chunks::<64>();
    for (part, base) in chunks.chunks(64).zip((1u32..).step_by(64 * 64)) {
        // The chunks that have a newline are gathered without a branch, which would often be wrong.
        let (mut found, mut count) = ([(0u64, 0u32); 64], 0);
        for (chunk, base) in part.iter().zip((base..).step_by(64)) {
            let quarters = chunk.as_chunks().0.iter().rev();
            let bits = quarters.fold(0, |all, it| {
                all << LEN | u64::from(scan::equal(it, &[b'\n'; LEN]))
            });
            found[count % 64] = (bits, base);
            count += usize::from(bits != 0);
        }
        for &(mut bits, base) in &found[..count] {
            while bits != 0 {
                starts.push(base + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
    }
    starts.extend(
        memchr::memchr_iter(b'\n', rest).map(|at| (bytes.len() - rest.len() + at + 1) as u32),
    );
}
