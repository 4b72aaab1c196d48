//! The items that have ended while their work is still under way, and the starts that wait for them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::ItemId;
use crate::capacity::{Shrink, push_purging};

/// What a start waits for.
pub(crate) enum WaitFor<'a> {
    /// All that is stopping now.
    All,
    These(&'a [ItemId]),
}

#[derive(Default)]
pub(crate) struct Stopping {
    items: BTreeMap<ItemId, Ended>,
    /// The numbers of those items, which are given as they end.
    numbers: BTreeSet<u64>,
    /// Each item here waits for all the numbers below the one that it comes with.
    behind_all: VecDeque<(u64, ItemId)>,
    next_number: u64,
}

struct Ended {
    number: u64,
    /// The starts that have named it.
    waiting: Vec<ItemId>,
}

impl Stopping {
    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    /// It does nothing if the item is there already.
    pub(crate) fn insert(&mut self, id: ItemId) {
        self.items.entry(id).or_insert_with(|| {
            let number = self.next_number;
            self.next_number += 1;
            self.numbers.insert(number);
            Ended { number, waiting: Vec::new() }
        });
    }

    /// Returns how many times `remove` will name the item. Those that wait and are not `is_live` may be forgotten.
    #[inline]
    pub(crate) fn make_wait(&mut self, id: ItemId, wait: WaitFor<'_>, is_live: impl Fn(&ItemId) -> bool) -> u32 {
        match wait {
            _ if self.items.is_empty() => 0,
            WaitFor::All => {
                if self.behind_all.len() == self.behind_all.capacity() {
                    self.behind_all.retain(|(_, id)| is_live(id));
                    self.behind_all.reserve(self.behind_all.len());
                }
                self.behind_all.push_back((self.next_number, id));
                1
            }
            WaitFor::These(ids) => {
                let add = |ended: &mut Ended| push_purging(&mut ended.waiting, id, &is_live);
                let wait_for = |ended| self.items.get_mut(ended).map(add);
                ids.iter().filter_map(wait_for).count() as u32
            }
        }
    }

    /// Returns the items that have one wait less, or `None` if this one was not stopping.
    pub(crate) fn remove(&mut self, id: ItemId) -> Option<Vec<ItemId>> {
        let Ended { number, mut waiting } = self.items.remove(&id)?;
        self.numbers.remove(&number);
        let oldest = self.numbers.first().copied().unwrap_or(u64::MAX);
        while let Some((_, id)) = self.behind_all.pop_front_if(|(number, _)| *number <= oldest) {
            waiting.push(id);
        }
        self.behind_all.shrink_if_sparse();
        Some(waiting)
    }
}
