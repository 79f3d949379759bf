//! Finds a key's place in a list.
//!
//! With many keys, nearly all the time goes to processor cache misses. So the index stores each
//! key's hash, and can grow without reading the keys.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash, Hasher};

use hashbrown::{DefaultHashBuilder, HashTable};

/// A key `K`, or a borrowed form of it, as `str` is of `String`.
pub trait AsKey<K>: Hash + ToOwned<Owned = K> {
    fn is(&self, key: &K) -> bool;
}

impl<Q: Hash + Eq + ToOwned + ?Sized> AsKey<Q::Owned> for Q {
    #[inline(always)]
    fn is(&self, key: &Q::Owned) -> bool {
        key.borrow() == self
    }
}

#[derive(Clone, Debug, Default)]
pub struct KeyIndex {
    /// The hash and the place of each key.
    places: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
}

/// Repeats a 32-bit hash in both halves, because the table uses both the high and the low bits.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl KeyIndex {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    #[inline(always)]
    #[expect(clippy::manual_hash_one, reason = "that is not inlined")]
    pub fn hash(&self, key: &(impl Hash + ?Sized)) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        key.hash(&mut hasher);
        hasher.finish() as u32
    }

    /// The place with this hash whose key is the right one.
    #[inline(always)]
    pub fn find(&self, hash: u32, is_right: impl Fn(usize) -> bool) -> Option<usize> {
        // The table is only asked for the hash, since it would make a call to compare a key.
        let place = self.guess(hash)?;
        if is_right(place) {
            return Some(place);
        }
        self.find_among_all(hash, is_right)
    }

    /// A place with this hash.
    #[inline(always)]
    pub fn guess(&self, hash: u32) -> Option<usize> {
        let &(_, place) = self.places.find(widen(hash), |it| it.0 == hash)?;
        Some(place as usize)
    }

    /// Two keys seldom have one hash.
    #[cold]
    fn find_among_all(&self, hash: u32, is_right: impl Fn(usize) -> bool) -> Option<usize> {
        let entries = self.places.iter_hash(widen(hash));
        entries.map(|it| it.1 as usize).find(|it| is_right(*it))
    }

    pub fn insert(&mut self, hash: u32, place: usize) {
        let place = u32::try_from(place).expect("memory runs out long before 2^32 keys");
        self.places
            .insert_unique(widen(hash), (hash, place), |&(hash, _)| widen(hash));
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, hash: u32, place: usize) -> bool {
        let is_it = |entry: &(u32, u32)| *entry == (hash, place as u32);
        let found = self.places.find_entry(widen(hash), is_it);
        found.map(|entry| entry.remove()).is_ok()
    }

    /// Empties the index. It keeps room for as many keys as it had, but not for more: clearing
    /// costs in proportion to the room.
    pub fn clear(&mut self) {
        let len = self.len();
        self.places.clear();
        self.places.shrink_to(2 * len, |_| 0);
    }
}

#[cfg(test)]
mod tests {
    use super::KeyIndex;

    impl KeyIndex {
        pub fn room(&self) -> usize {
            self.places.capacity()
        }
    }

    #[test]
    fn keys_with_one_hash_are_told_apart() {
        let mut index = KeyIndex::default();
        (0..40).for_each(|place| index.insert(7, place));
        for place in 0..40 {
            assert_eq!(index.find(7, |it| it == place), Some(place));
        }
        assert_eq!(index.find(7, |it| it == 40), None);
    }
}
