//! An ordered set for values that mostly arrive in rising order and leave from either end, as places in a line do.

use std::collections::{BTreeSet, VecDeque};

use crate::capacity::Shrink;

/// Adding a new greatest value, and removing such a value from either end, cost O(1). Anything else costs O(log n),
/// amortized.
pub(super) struct Line<T> {
    /// The values that arrived in rising order, each with whether it is still in the set. The first and the last are.
    rising: VecDeque<(T, bool)>,
    /// How many entries of `rising` have been removed from the set.
    gaps: usize,
    /// The values that arrived out of order.
    others: BTreeSet<T>,
}

impl<T: Copy + Ord> Line<T> {
    pub(super) fn new() -> Self {
        Self { rising: VecDeque::new(), gaps: 0, others: BTreeSet::new() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.rising.len() - self.gaps + self.others.len()
    }

    #[inline]
    pub(super) fn first(&self) -> Option<T> {
        let rising = self.rising.front().map(|(value, _)| *value);
        if self.others.is_empty() { rising } else { rising.into_iter().chain(self.others.first().copied()).min() }
    }

    #[inline]
    pub(super) fn last(&self) -> Option<T> {
        let rising = self.rising.back().map(|(value, _)| *value);
        if self.others.is_empty() { rising } else { rising.max(self.others.last().copied()) }
    }

    /// Adds a value, which must not be in the set already.
    pub(super) fn insert(&mut self, value: T) {
        if self.rising.back().is_none_or(|(last, _)| *last < value) {
            self.rising.push_back((value, true));
        } else {
            self.others.insert(value);
        }
    }

    /// Removes a value, which must be in the set.
    pub(super) fn remove(&mut self, value: T) {
        if self.rising.pop_front_if(|(first, _)| *first == value).is_none()
            && self.rising.pop_back_if(|(last, _)| *last == value).is_none()
            && !self.others.remove(&value)
        {
            let index =
                self.rising.binary_search_by_key(&value, |(value, _)| *value).expect("the value is not in the set");
            self.rising[index].1 = false;
            self.gaps += 1;
        }
        if self.gaps > 0 {
            self.close_gaps();
        }
        self.rising.shrink_if_sparse();
    }

    /// Drops the gaps at both ends, and all the others once they are most of the entries.
    fn close_gaps(&mut self) {
        let is_gap = |entry: &mut (T, bool)| !entry.1;
        while self.rising.pop_front_if(is_gap).is_some() || self.rising.pop_back_if(is_gap).is_some() {
            self.gaps -= 1;
        }
        if 2 * self.gaps > self.rising.len() {
            self.rising.retain(|(_, is_present)| *is_present);
            self.gaps = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BTreeSet, Line};

    #[test]
    fn agrees_with_a_tree() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..200 {
            let (mut line, mut tree) = (Line::new(), BTreeSet::new());
            for newest in 0..200 {
                let value = if random.u8(..3) == 0 { newest } else { random.u32(..=newest) };
                if tree.remove(&value) {
                    line.remove(value);
                } else {
                    tree.insert(value);
                    line.insert(value);
                }
                assert_eq!(
                    (line.len(), line.first(), line.last()),
                    (tree.len(), tree.first().copied(), tree.last().copied())
                );
            }
            while let Some(value) = if random.bool() { tree.pop_first() } else { tree.pop_last() } {
                line.remove(value);
                assert_eq!((line.first(), line.last()), (tree.first().copied(), tree.last().copied()));
            }
        }
    }
}
