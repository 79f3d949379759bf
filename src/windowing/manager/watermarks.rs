//! Reading and moving the watermark from outside.

use std::hash::Hash;

use super::state::WindowManager;
use crate::windowing::assigner::WindowAssigner;
use crate::windowing::inputs::{InputState, Inputs};
use crate::windowing::results::Accumulator;
use crate::windowing::watermark::{Watermark, WatermarkGenerator};

impl<T: Accumulator, K: Clone + Ord + Hash, A: WindowAssigner> WindowManager<T, K, A> {
    /// The watermark. If keys have their own, the one that has been set for all of them.
    pub fn current_watermark(&self) -> Watermark {
        self.watermark
    }

    /// The watermark that the next event of `key` will be judged against.
    pub fn watermark_of(&self, key: &K) -> Watermark {
        let state = if self.per_key {
            self.keys.get(key)
        } else {
            None
        };
        state.map_or(self.watermark, |state| state.watermark(self.watermark))
    }

    /// Raises the watermark of every key to `watermark`. It is never lowered.
    pub fn advance_watermark(&mut self, watermark: Watermark) {
        self.settle();
        self.raise(watermark);
    }

    /// The delay of the generator that the manager was made with, or the last one
    /// [set](Self::set_max_delay); `None` if events do not move the watermark.
    pub fn max_delay(&self) -> Option<u64> {
        self.pattern.max_delay
    }

    /// Changes the delay of every input and key, for the events to come.
    pub fn set_max_delay(&mut self, max_delay: u64) {
        self.pattern.max_delay = Some(max_delay);
        self.inputs
            .change_all(|generator| generator.max_delay = Some(max_delay));
    }

    /// The generator of each input.
    pub fn inputs(&self) -> &[WatermarkGenerator] {
        self.inputs.generators()
    }

    /// Replaces the inputs by active ones with these generators. The watermark follows the least
    /// of theirs, so a fast input cannot make a slow one late.
    ///
    /// With a [watermark per key](Self::with_watermark_per_key), the delays and jump guards of these
    /// generators close no window. Every key uses a copy of the generator that the manager was made
    /// with, whichever input its events come from; [`set_max_delay`](Self::set_max_delay) changes
    /// its delay.
    ///
    /// ```
    /// # use highwater::*;
    /// let generator = WatermarkGenerator::new(0);
    /// let mut manager = WindowManager::keyed(TumblingWindowAssigner::new(10)?, generator.clone());
    /// manager.set_inputs(vec![generator; 2]);
    /// manager.insert(&(), 90, Origin::Input(0), |events: &mut Vec<_>| events.push("fast"))?;
    /// manager.insert(&(), 5, Origin::Input(1), |events| events.push("slow"))?;
    /// assert_eq!(manager.current_watermark(), Watermark::At(5));
    ///
    /// manager.set_input_state(1, InputState::Finished);
    /// assert_eq!(manager.current_watermark(), Watermark::At(90));
    /// # Ok::<(), highwater::Error>(())
    /// ```
    pub fn set_inputs(&mut self, generators: Vec<WatermarkGenerator>) {
        self.inputs = Inputs::new(generators);
        self.follow_inputs();
    }

    /// Says whether an input holds the watermark back. Its events do not change that.
    ///
    /// # Panics
    ///
    /// If the input does not exist.
    pub fn set_input_state(&mut self, input: usize, state: InputState) {
        self.inputs.set_state(input, state);
        self.follow_inputs();
    }

    /// Moves the newest time of every input and key on by `ticks`, although no event came. Call it
    /// while all inputs are silent, so that the last windows close when they are due.
    pub fn pass_time(&mut self, ticks: u64) {
        self.inputs
            .change_all(|generator| generator.pass_time(ticks));
        self.follow_inputs();
        if self.per_key {
            self.move_all_keys(|generator| generator.pass_time(ticks));
        }
    }

    fn follow_inputs(&mut self) {
        let inputs = if self.per_key {
            self.watermark
        } else {
            self.inputs.watermark()
        };
        self.advance_watermark(inputs);
    }
}
