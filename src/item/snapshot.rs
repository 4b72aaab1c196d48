//! The persistent map behind a snapshot of items. This is the only use of `im`.
//!
//! That crate is archived, and has faults: `next_back` and `get_prev` skip entries, and a drop that panics can do harm.
//! So this keeps to `insert`, `remove`, `get` and going forward, and no input is ever dropped inside the map. Its fork
//! `imbl` has the same interface.

use std::{mem, sync::Arc};

use im::OrdMap;
use parking_lot::Mutex;

use super::{Item, ItemId, Progress};

pub(crate) struct Snapshot<I> {
    /// Declared before `bin`, which is emptied once the map is gone.
    map: OrdMap<ItemId, Arc<Entry<I>>>,
    running: usize,
    bin: EmptyOnDrop<I>,
}

/// Collects the items that the map drops, so that their `Drop` runs outside it. All versions of one map share a bin.
type Bin<I> = Arc<Mutex<Vec<Item<I>>>>;

struct Entry<I> {
    /// `None` only while it is dropped.
    item: Option<Item<I>>,
    bin: Bin<I>,
}

impl<I> Drop for Entry<I> {
    fn drop(&mut self) {
        self.bin.lock().extend(self.item.take());
    }
}

struct EmptyOnDrop<I>(Bin<I>);

impl<I> Drop for EmptyOnDrop<I> {
    fn drop(&mut self) {
        let _items = mem::take(&mut *self.0.lock());
    }
}

impl<I> Snapshot<I> {
    pub(crate) fn of<'a>(items: impl Iterator<Item = &'a Item<I>>) -> Self
    where
        I: 'a,
    {
        let mut snapshot = Self { map: OrdMap::new(), running: 0, bin: EmptyOnDrop(Bin::default()) };
        items.for_each(|item| snapshot.set(item.id(), Some(item.frozen())));
        snapshot
    }

    pub(crate) fn len(&self) -> usize {
        self.map.len()
    }

    pub(crate) fn running(&self) -> usize {
        self.running
    }

    #[inline(never)]
    pub(crate) fn get(&self, id: ItemId) -> Option<&Item<I>> {
        self.map.get(&id)?.item.as_ref()
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &Item<I>> {
        Iter { snapshot: self, forward: self.map.iter(), below: u64::MAX, left: self.map.len() }
    }

    /// The item with the highest id below `limit`. It searches backwards in doubling steps until it finds any item, and
    /// then bisects.
    fn last_below(&self, limit: u64) -> Option<&Item<I>> {
        let first_from = |id: u64| self.map.range(ItemId(id)..).next().filter(|(found, _)| found.0 < limit);
        let (mut distance, mut none_from) = (1u64, limit);
        let mut best = loop {
            let from = limit.saturating_sub(distance);
            match first_from(from) {
                Some(found) => break found,
                None if from == 0 => return None,
                None => (none_from, distance) = (from, distance.saturating_mul(2)),
            }
        };
        while best.0.0 + 1 < none_from {
            let middle = (best.0.0 + 1).midpoint(none_from);
            match first_from(middle) {
                Some(found) => best = found,
                None => none_from = middle,
            }
        }
        best.1.item.as_ref()
    }

    /// Takes the items that the map has removed, for the caller to drop where user code may run.
    pub(crate) fn take_removed(&self) -> Vec<Item<I>> {
        mem::take(&mut *self.bin.0.lock())
    }

    pub(crate) fn set(&mut self, id: ItemId, item: Option<Item<I>>) {
        let is_running =
            |item: Option<&Item<I>>| usize::from(item.is_some_and(|item| item.progress != Progress::Queued));
        self.running += is_running(item.as_ref());
        let old = match item {
            Some(item) => self.map.insert(id, Arc::new(Entry { item: Some(item), bin: self.bin.0.clone() })),
            None => self.map.remove(&id),
        };
        self.running -= is_running(old.as_ref().and_then(|entry| entry.item.as_ref()));
    }
}

impl<I> Clone for Snapshot<I> {
    fn clone(&self) -> Self {
        Self { map: self.map.clone(), running: self.running, bin: EmptyOnDrop(self.bin.0.clone()) }
    }
}

struct Iter<'a, I> {
    snapshot: &'a Snapshot<I>,
    forward: im::ordmap::Iter<'a, ItemId, Arc<Entry<I>>>,
    /// The id that was last taken from the back.
    below: u64,
    left: usize,
}

impl<'a, I> Iterator for Iter<'a, I> {
    type Item = &'a Item<I>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        self.forward.next()?.1.item.as_ref()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<I> DoubleEndedIterator for Iter<'_, I> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        self.snapshot.last_below(self.below).inspect(|item| self.below = item.id().0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::{Item, ItemId, Snapshot};

    /// The map's faults show only from three levels of nodes on, which takes thousands of entries.
    #[test]
    fn every_use_of_the_map_agrees_with_a_tree_as_it_grows_and_shrinks() {
        let (mut snapshot, mut tree) = (Snapshot::of([].iter()), BTreeMap::new());
        let (mut random, mut kept) = (fastrand::Rng::with_seed(0), Vec::new());
        for (steps, share_of_insertions) in [(20_000, 1.0), (30_000, 0.5), (60_000, 0.05)] {
            for step in 1..=steps {
                let id = random.u64(1..30_000);
                let input = (random.f64() < share_of_insertions).then(|| random.u32(..));
                snapshot.set(ItemId(id), input.map(|input| Item::new(ItemId(id), input)));
                _ = match input {
                    Some(input) => tree.insert(id, input),
                    None => tree.remove(&id),
                };
                if step % 10_000 == 0 {
                    kept.push((snapshot.clone(), tree.clone()));
                }
            }
        }
        for (snapshot, tree) in kept {
            let ids = || snapshot.iter().map(|item| item.id().0);
            assert_eq!(snapshot.len(), tree.len());
            assert!(ids().eq(tree.keys().copied()) && ids().rev().eq(tree.keys().rev().copied()));
            assert!((0..30_000).all(|id| snapshot.get(ItemId(id)).map(Item::input) == tree.get(&id)));
            let (mut ours, mut theirs) = (ids(), tree.keys().copied());
            for _ in 0..=tree.len() {
                assert_eq!((ours.next(), ours.next_back()), (theirs.next(), theirs.next_back()));
            }
        }
    }
}
