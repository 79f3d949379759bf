//! Whose turn it is: the input whose newest time is furthest behind, or the first of those.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::stream::Stream;

#[derive(Default)]
pub struct Order(BinaryHeap<Reverse<(Option<i64>, usize)>>);

impl Order {
    /// Gives an input its turns.
    pub fn enlist(&mut self, input: usize, stream: &Stream) {
        self.update_current(stream);
        self.0.push(Reverse((
            stream.inputs()[input].max_timestamp_seen(),
            input,
        )));
    }

    pub fn current(&self) -> Option<usize> {
        self.0.peek().map(|Reverse((_, input))| *input)
    }

    pub fn has_others(&self) -> bool {
        self.0.len() > 1
    }

    /// How many inputs have turns.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// How many events with these times the current input gives before the turn may pass.
    pub fn length_of_turn(&self, times: &[i64], stream: &Stream) -> usize {
        // The second input of a heap is one of the two below the first.
        let [Reverse((_, input)), others @ ..] = self.0.as_slice() else {
            return times.len();
        };
        match others.iter().take(2).max() {
            None => times.len(),
            // Any event may confirm an earlier one that is far ahead.
            Some(_) if stream.inputs()[*input].has_suspects() => 1,
            Some(Reverse(next)) => {
                let last = times.iter().position(|time| (Some(*time), *input) > *next);
                last.map_or(times.len(), |last| last + 1)
            }
        }
    }

    /// The current input has had events. Returns whether it is still its turn.
    pub fn stays_with(&mut self, input: usize, stream: &Stream) -> bool {
        if !self.has_others() {
            return true;
        }
        self.update_current(stream);
        self.current() == Some(input)
    }

    /// Records the newest time of the current input. That is skipped while there is only one input,
    /// so it must be done before another joins.
    fn update_current(&mut self, stream: &Stream) {
        if let Some(mut current) = self.0.peek_mut() {
            let Reverse((newest, input)) = &mut *current;
            *newest = stream.inputs()[*input].max_timestamp_seen();
        }
    }

    /// The current input has no more turns.
    pub fn drop_current(&mut self) {
        self.0.pop();
    }

    pub fn keep(&mut self, keep: impl Fn(usize) -> bool) {
        self.0.retain(|Reverse((_, input))| keep(*input));
    }
}
