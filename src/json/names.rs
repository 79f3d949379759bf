//! Remembers the slots of short names. Comparing a name with each wanted one takes branches that
//! are often mispredicted when members come in any order.

use super::scan::LEN;
use super::select::{Selector, Slot};

const PLACES: usize = 256;

/// A name with its closing quote and then zeros, its parent, and its slot.
type Entry = (u128, Slot, Slot);

/// A cache in which each name has one possible entry, and replaces whichever name was there.
#[derive(Clone, Debug, Default)]
pub struct Names(Option<Box<[Entry; PLACES]>>);

impl Names {
    /// The name is plain text, and is the first `len` bytes of `ahead`. Its quote comes next.
    #[inline(always)]
    pub fn slot(
        &mut self,
        selector: &Selector,
        parent: Slot,
        ahead: &[u8; LEN],
        len: usize,
    ) -> Slot {
        let name = u128::from_le_bytes(*ahead) & MASKS[len];
        let mixed =
            (name as u64 ^ (name >> 64) as u64 ^ parent as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let entries = self
            .0
            .get_or_insert_with(|| Box::new([Entry::default(); PLACES]));
        let entry = &mut entries[(mixed >> (64 - PLACES.ilog2())) as usize];
        if (entry.0, entry.1) != (name, parent) {
            *entry = (name, parent, selector.slot_of(parent, &ahead[..len]));
        }
        entry.2
    }
}

/// The first one to sixteen bytes.
const MASKS: [u128; LEN] = {
    let (mut masks, mut len) = ([0; LEN], 0);
    while len < LEN {
        masks[len] = u128::MAX >> (8 * (LEN - 1 - len));
        len += 1;
    }
    masks
};
