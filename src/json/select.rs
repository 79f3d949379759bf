//! Which members a scan should note.

use hashbrown::HashMap;

/// The number of a value that has been asked for. They count from 0, in the order of asking.
pub type Field = usize;

/// The number of a member in the tree of wanted names.
pub(super) type Slot = usize;

/// The fields that are wanted, and a tree of the member names that lead to them.
#[derive(Clone, Debug)]
pub struct Selector {
    /// The wanted members inside each slot's value.
    inside: Vec<HashMap<Box<[u8]>, Slot>>,
    pub(super) fields: Vec<Wanted>,
}

#[derive(Clone, Debug)]
pub(super) struct Wanted {
    /// Where the field may be, best first.
    pub slots: Vec<Slot>,
    pub only_scalar: bool,
}

impl Default for Selector {
    fn default() -> Self {
        Self {
            inside: vec![HashMap::new(); 2],
            fields: Vec::new(),
        }
    }
}

impl Selector {
    /// The scanned object itself, as a parent.
    pub(super) const ROOT: Slot = 0;
    /// The slot of every member that is not wanted, so that a scan need not ask whether one is.
    pub(super) const UNWANTED: Slot = 1;
    /// The number of dots is limited, because each doubles the ways to read a path.
    pub const MAX_DOTS: usize = 12;

    /// Asks for a path: `a.b` is the member of that name, or else `b` inside `a`.
    pub fn path(&mut self, path: &str) -> Field {
        let slots = self.add_path(Self::ROOT, path);
        self.want(slots, false)
    }

    /// As [`Selector::path`], but it passes over a member that is an object or an array. Working
    /// out where those end would cost time for every object.
    pub fn scalar(&mut self, path: &str) -> Field {
        let slots = self.add_path(Self::ROOT, path);
        self.want(slots, true)
    }

    fn want(&mut self, slots: Vec<Slot>, only_scalar: bool) -> Field {
        self.fields.push(Wanted { slots, only_scalar });
        self.fields.len() - 1
    }

    fn add_path(&mut self, parent: Slot, path: &str) -> Vec<Slot> {
        let mut slots = vec![self.add(parent, path)];
        for (dot, _) in path.rmatch_indices('.') {
            let outer = self.add(parent, &path[..dot]);
            slots.extend(self.add_path(outer, &path[dot + 1..]));
        }
        slots
    }

    fn add(&mut self, parent: Slot, name: &str) -> Slot {
        let new = self.slots();
        let slot = *self.inside[parent]
            .entry(name.as_bytes().into())
            .or_insert(new);
        if slot == new {
            self.inside.push(HashMap::new());
        }
        slot
    }

    pub(super) fn slots(&self) -> usize {
        self.inside.len()
    }

    #[inline(never)]
    pub(super) fn slot_of(&self, parent: Slot, name: &[u8]) -> Slot {
        *self.inside[parent].get(name).unwrap_or(&Self::UNWANTED)
    }

    pub(super) fn inside(&self, parent: Slot) -> impl ExactSizeIterator<Item = Slot> {
        self.inside[parent].values().copied()
    }
}
