//! One watermark from several inputs: the least of theirs.

use super::watermark::{Horizon, Watermark, WatermarkGenerator};

/// Whether an input holds the watermark back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputState {
    /// The watermark waits for this input.
    Active,
    /// It is silent for now and holds nothing back. When no input is active and one is idle, the
    /// watermark follows the input that has come furthest.
    Idle,
    /// It has ended and holds nothing back. Once all have, the watermark stays where it is, and it
    /// takes a [flush](crate::WindowManager::flush) to close the last windows.
    Finished,
}

#[derive(Clone, Debug)]
pub struct Inputs {
    generators: Vec<WatermarkGenerator>,
    states: Vec<InputState>,
    /// A binary tree of minimums in an array: input `i` is at `len + i`, place `p` holds the lesser
    /// of `2p` and `2p + 1`, and place 1 the least of all. So an event costs the logarithm of the
    /// number of inputs.
    least: Vec<Watermark>,
    active: usize,
}

/// The entry in `least` of an input that does not hold the watermark back.
const NO_LIMIT: Watermark = Watermark::At(i64::MAX);

impl Inputs {
    pub fn new(generators: Vec<WatermarkGenerator>) -> Self {
        let len = generators.len();
        let states = vec![InputState::Active; len];
        let mut inputs = Self {
            generators,
            states,
            least: vec![NO_LIMIT; 2 * len],
            active: len,
        };
        inputs.change_all(|_| ());
        inputs
    }

    pub fn generators(&self) -> &[WatermarkGenerator] {
        &self.generators
    }

    pub fn watermark(&self) -> Watermark {
        if self.active > 0 {
            return self.least[1];
        }
        let furthest = self
            .generators
            .iter()
            .map(WatermarkGenerator::current_watermark)
            .max();
        let any_idle = self.states.contains(&InputState::Idle);
        furthest
            .filter(|_| any_idle)
            .unwrap_or(Watermark::NegativeInfinity)
    }

    /// Observes an event. Returns whether that has moved the input's watermark; most events do not.
    #[inline(always)]
    pub fn observe(&mut self, input: usize, time: i64, horizon: Option<Horizon>) -> bool {
        let generator = &mut self.generators[input];
        let before = generator.current_watermark();
        generator.on_event_within(time, horizon);
        let moved = generator.current_watermark() != before;
        if moved {
            self.change(input, |_| ());
        }
        moved
    }

    /// Passes an event that came from no input to the first input's jump guard.
    pub fn vet(&mut self, time: i64) {
        self.generators
            .iter_mut()
            .take(1)
            .for_each(|generator| generator.vet(time));
    }

    pub fn change(&mut self, input: usize, change: impl FnOnce(&mut WatermarkGenerator)) {
        let generator = &mut self.generators[input];
        change(generator);
        let mut place = self.states.len() + input;
        self.least[place] = match self.states[input] {
            InputState::Active => generator.current_watermark(),
            InputState::Idle | InputState::Finished => NO_LIMIT,
        };
        while place > 1 {
            place /= 2;
            self.least[place] = self.least[2 * place].min(self.least[2 * place + 1]);
        }
    }

    pub fn change_all(&mut self, mut change: impl FnMut(&mut WatermarkGenerator)) {
        (0..self.generators.len()).for_each(|input| self.change(input, &mut change));
    }

    pub fn set(&mut self, input: usize, generator: WatermarkGenerator) {
        assert!(
            input <= self.states.len(),
            "inputs are numbered without gaps"
        );
        if input == self.states.len() {
            self.generators.push(generator.clone());
            self.states.push(InputState::Finished);
            self.least.extend([NO_LIMIT; 2]);
            self.change_all(|_| ());
        }
        self.generators[input] = generator;
        self.set_state(input, InputState::Active);
    }

    pub fn set_state(&mut self, input: usize, state: InputState) {
        self.active -= usize::from(self.states[input] == InputState::Active);
        self.active += usize::from(state == InputState::Active);
        self.states[input] = state;
        self.change(input, |_| ());
    }
}
