//! A map for keys that mostly arrive in rising order and leave oldest first, as item numbers do.

use crate::capacity::Shrink;

/// Appending a key and removing the oldest cost O(1). Any other look-up or removal costs O(log n), amortized.
#[derive(Clone)]
pub(crate) struct IdMap<T> {
    /// The entries, sorted by key. A removed entry leaves a gap, and gaps are closed once there are many. The last
    /// entry is never a gap.
    entries: Vec<(u64, Option<T>)>,
    /// The index of the first entry that is not a gap.
    start: usize,
    len: usize,
}

impl<T> Default for IdMap<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> IdMap<T> {
    pub(crate) const fn new() -> Self {
        Self { entries: Vec::new(), start: 0, len: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Returns the index of `key`, or else the index at which it belongs.
    #[inline(always)]
    fn search(&self, key: u64) -> Result<usize, usize> {
        let Some(&(first, _)) = self.entries.get(self.start) else { return Err(0) };
        // This guess is right if no key has been skipped.
        let guess = self.start.wrapping_add(key.wrapping_sub(first) as usize);
        if self.has_at(guess, key) { Ok(guess) } else { self.search_from_end(key) }
    }

    #[inline(never)]
    fn search_from_end(&self, key: u64) -> Result<usize, usize> {
        let end = self.entries.len();
        let Some(distance) = self.entries[end - 1].0.checked_sub(key) else { return Err(end) };
        let guess = (end - 1).wrapping_sub(distance as usize);
        if self.has_at(guess, key) { Ok(guess) } else { self.entries.binary_search_by_key(&key, |entry| entry.0) }
    }

    #[inline(always)]
    fn has_at(&self, place: usize, key: u64) -> bool {
        self.entries.get(place).is_some_and(|entry| entry.0 == key)
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: u64) -> Option<&T> {
        self.entries[self.search(key).ok()?].1.as_ref()
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, key: u64) -> Option<&mut T> {
        let place = self.search(key).ok()?;
        self.entries[place].1.as_mut()
    }

    pub(crate) fn is_beyond_all(&self, key: u64) -> bool {
        self.entries.last().is_none_or(|last| last.0 < key)
    }

    /// Adds an entry. The key must not be in the map already.
    #[inline]
    pub(crate) fn insert(&mut self, key: u64, value: T) {
        self.len += 1;
        if self.is_beyond_all(key) { self.entries.push((key, Some(value))) } else { self.insert_among(key, value) }
    }

    #[cold]
    fn insert_among(&mut self, key: u64, value: T) {
        let place = self.search(key).unwrap_or_else(|place| {
            self.entries.insert(place, (key, None));
            place
        });
        self.entries[place].1 = Some(value);
        self.start = self.start.min(place);
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: u64) -> Option<T> {
        let place = self.search(key).ok()?;
        let value = self.entries[place].1.take()?;
        self.len -= 1;
        if self.len == 0 {
            self.entries.clear();
            self.start = 0;
        } else {
            self.skip_gaps_at_ends(place);
            if self.start > self.entries.len() / 2 + 4 || self.is_sparse() {
                self.close_gaps();
            }
        }
        self.entries.shrink_if_sparse();
        Some(value)
    }

    /// Restores the rule that neither end is a gap, after the entry at `place` has become one. The map is not empty.
    #[inline(always)]
    fn skip_gaps_at_ends(&mut self, place: usize) {
        if place == self.start {
            self.start += 1;
            while self.entries[self.start].1.is_none() {
                self.start += 1;
            }
        } else if place + 1 == self.entries.len() {
            while self.entries.pop_if(|entry| entry.1.is_none()).is_some() {}
        }
    }

    /// Closing the gaps between entries spoils the guesses of `search`, so it is put off.
    fn is_sparse(&self) -> bool {
        self.entries.len() - self.start > 6 * self.len + 8
    }

    #[cold]
    fn close_gaps(&mut self) {
        self.entries.drain(..self.start);
        self.start = 0;
        if self.is_sparse() {
            self.entries.retain(|entry| entry.1.is_some());
        }
    }

    pub(crate) fn values(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.entries[self.start..].iter().filter_map(|entry| entry.1.as_ref())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.entries[self.start..].iter().filter_map(|(key, value)| Some((*key, value.as_ref()?)))
    }

    /// The values whose keys are `key` or higher.
    #[inline]
    pub(crate) fn values_from(&self, key: u64) -> impl Iterator<Item = &T> {
        let (Ok(place) | Err(place)) = self.search(key);
        self.entries[place.max(self.start)..].iter().filter_map(|entry| entry.1.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::IdMap;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

        #[test]
        fn agrees_with_a_tree(keys in vec(0..48u64, 0..400)) {
            let (mut map, mut tree) = (IdMap::new(), BTreeMap::new());
            for (value, key) in keys.into_iter().enumerate() {
                let removed = tree.remove(&key);
                prop_assert_eq!(map.get(key), removed.as_ref());
                prop_assert_eq!(map.remove(key), removed);
                if removed.is_none() {
                    map.insert(key, value);
                    tree.insert(key, value);
                }
                prop_assert!(map.values().eq(tree.values()));
                prop_assert!(map.values_from(key).eq(tree.range(key..).map(|(_, value)| value)));
                prop_assert_eq!(map.len(), tree.len());
            }
        }
    }
}
