//! The manager without keys, whose windows keep their events.

use super::state::{Origin, WindowManager};
use crate::windowing::assigner::WindowAssigner;
use crate::windowing::results::Arrival;
use crate::windowing::watermark::WatermarkGenerator;

impl<E: Clone, A: WindowAssigner> WindowManager<Vec<E>, (), A> {
    /// A manager whose windows keep their events.
    pub fn new(assigner: A, generator: WatermarkGenerator) -> Self {
        Self::keyed(assigner, generator)
    }

    /// Judges an event against the watermark, keeps it in its window or among the late events,
    /// and then lets it move the watermark. No [limit](Self::set_max_open) applies.
    ///
    /// ```
    /// # use highwater::{Arrival, TumblingWindowAssigner, WatermarkGenerator, WindowManager};
    /// let mut manager = WindowManager::new(TumblingWindowAssigner::new(10)?, WatermarkGenerator::new(0));
    /// assert_eq!(manager.add_event(i64::MIN, "the first is never late"), Arrival::OnTime);
    /// manager.add_event(9, "moves the watermark to 9");
    /// assert_eq!(manager.add_event(1, "behind, in an open window"), Arrival::OnTime);
    /// manager.add_event(10, "closes [0, 10)");
    /// assert_eq!(manager.add_event(9, "too late"), Arrival::Late);
    /// # Ok::<(), highwater::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the manager has been left [without inputs](Self::set_inputs).
    pub fn add_event(&mut self, time: i64, event: E) -> Arrival {
        let mut event = Some(event);
        let limit = std::mem::replace(&mut self.max_open, usize::MAX);
        let placed = self.insert(&(), time, Origin::Input(0), |events| {
            events.extend(event.take())
        });
        self.max_open = limit;
        self.late.extend(event);
        placed.expect("only a limit refuses an event").arrival
    }

    /// The events that no window took, in arrival order, until they are drained.
    pub fn late_events(&self) -> &[E] {
        &self.late
    }

    /// Takes all the late events, even if you do not use the iterator up. They pile up until then.
    pub fn drain_late_events(&mut self) -> impl Iterator<Item = E> {
        self.late.drain(..)
    }
}
