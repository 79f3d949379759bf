//! `--dedup`. Ids are kept in the totals of their window, slice or session, and so go when it goes.

use highwater::{Origin, WindowManager};

use super::totals::Totals;
use crate::plan::windows::Windows;
use crate::value::key::Key;

pub fn is_duplicate(
    manager: &mut WindowManager<Totals, Key, Windows>,
    key: &Key,
    time: i64,
    id: &Key,
    origin: Origin,
) -> bool {
    let holds_id = |manager: &mut WindowManager<Totals, _, _>| {
        manager.peek(key, time).any(|totals| totals.has_id(id))
    };
    if let Origin::Caller(watermark) = origin
        && holds_id(manager)
    {
        // The event is judged against the caller's watermark, which may make it late instead.
        manager.advance_watermark(watermark);
    }
    holds_id(manager)
}
