//! Which events are kept out of their windows: by `--where`, `--since`, `--until` or `--dedup`.
//!
//! Ids are kept in the totals of their window, slice or session, and so go when it goes.

use highwater::{Origin, WindowManager};

use super::totals::Totals;
use crate::decode::events::Event;
use crate::plan::Plan;
use crate::plan::options::FilterOptions;
use crate::plan::windows::Windows;
use crate::value::key::Key;

pub type Manager = WindowManager<Totals, Key, Windows>;

/// Whether any event may be filtered or be a duplicate, or `--fill` has to hear of each.
pub fn is_needed(plan: &Plan) -> bool {
    plan.options.filter != FilterOptions::default() || !plan.ids.is_empty() || plan.options.fills()
}

pub fn is_filtered(plan: &Plan, event: &Event) -> bool {
    event.is_left_out() || !plan.filter.times.contains(&event.time)
}

/// Whether a filtered event still makes its windows give a row, although it is not counted in them.
pub fn keeps_filling(plan: &Plan, event: &Event) -> bool {
    plan.options.fills() && plan.keys.is_empty() && plan.filter.times.contains(&event.time)
}

pub fn id_of(plan: &Plan, event: &Event) -> Option<Key> {
    if plan.ids.is_empty() {
        return None;
    }
    event.id().map(Key::new)
}

pub fn is_duplicate(manager: &mut Manager, key: &Key, time: i64, id: &Key, origin: Origin) -> bool {
    let holds_id = |manager: &mut Manager| manager.peek(key, time).any(|totals| totals.has_id(id));
    if let Origin::Caller(watermark) = origin
        && holds_id(manager)
    {
        // The event is judged against the caller's watermark, which may make it late instead.
        manager.advance_watermark(watermark);
    }
    holds_id(manager)
}
