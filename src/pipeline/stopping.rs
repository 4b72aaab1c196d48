//! The items that have ended while their work is still under way, and the starts that wait for them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::journal::push_purging;
use crate::item::ItemId;

/// What a start waits for.
pub(super) enum WaitFor<'a> {
    /// All that is stopping now.
    All,
    These(&'a [ItemId]),
}

#[derive(Default)]
pub(super) struct Stopping {
    items: BTreeMap<ItemId, Ended>,
    /// The numbers of those items, which are given as they end.
    numbers: BTreeSet<u64>,
    /// Each item here waits for all the numbers below the one that it comes with.
    behind_all: VecDeque<(u64, ItemId)>,
    next_number: u64,
}

struct Ended {
    /// The roster's key for it.
    key: usize,
    number: u64,
    /// The starts that have named it.
    waiting: Vec<ItemId>,
}

impl Stopping {
    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn insert(&mut self, id: ItemId, key: usize) {
        self.numbers.insert(self.next_number);
        self.items.insert(id, Ended { key, number: self.next_number, waiting: Vec::new() });
        self.next_number += 1;
    }

    /// Returns how many times `remove` will name the item. Those that wait and are not `is_live` may be forgotten.
    #[inline]
    pub(super) fn make_wait(&mut self, id: ItemId, wait: WaitFor<'_>, is_live: impl Fn(&ItemId) -> bool) -> u32 {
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

    /// Returns the roster's key for the item, and the items that have one wait less.
    pub(super) fn remove(&mut self, id: ItemId) -> Option<(usize, Vec<ItemId>)> {
        let Ended { key, number, mut waiting } = self.items.remove(&id)?;
        self.numbers.remove(&number);
        let oldest = self.numbers.first().copied().unwrap_or(u64::MAX);
        while let Some((_, id)) = self.behind_all.pop_front_if(|(number, _)| *number <= oldest) {
            waiting.push(id);
        }
        if self.behind_all.is_empty() {
            self.behind_all.shrink_to(16);
        }
        Some((key, waiting))
    }
}
