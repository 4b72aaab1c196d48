//! The items that have ended while their work is still under way, and the starts that wait for them.

use std::collections::{BTreeMap, VecDeque};

use super::{ItemId, id_map::IdMap};
use crate::capacity::{Shrink, push_purging};

/// What a start waits for.
pub(crate) enum WaitFor<'a> {
    /// All the work that is stopping now.
    All,
    These(&'a [ItemId]),
}

#[derive(Default)]
pub(crate) struct Stopping {
    items: BTreeMap<ItemId, Ended>,
    /// The sequence numbers of those items, which are assigned as they end.
    numbers: IdMap<()>,
    /// The starts that wait for all earlier work. Each waits for every sequence number below the one stored with it.
    behind_all: VecDeque<(u64, ItemId)>,
    next_number: u64,
}

struct Ended {
    number: u64,
    /// The starts that wait for this item in particular.
    waiting: Vec<ItemId>,
}

impl Stopping {
    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    /// Marks an item as stopping, unless it is already.
    pub(crate) fn insert(&mut self, id: ItemId) {
        self.items.entry(id).or_insert_with(|| {
            let number = self.next_number;
            self.next_number += 1;
            self.numbers.insert(number, ());
            Ended { number, waiting: Vec::new() }
        });
    }

    /// Makes the start of `id` wait, and returns the number of its waits. `remove` returns `id` once for each of them.
    /// Waiting items that `is_live` rejects may be dropped from the lists.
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

    /// Records that an item has stopped. Returns the items that now have one wait fewer, or `None` if it was not
    /// stopping.
    pub(crate) fn remove(&mut self, id: ItemId) -> Option<Vec<ItemId>> {
        let Ended { number, mut waiting } = self.items.remove(&id)?;
        self.numbers.remove(number);
        let oldest = self.numbers.iter().next().map_or(u64::MAX, |(number, ())| number);
        while let Some((_, id)) = self.behind_all.pop_front_if(|(number, _)| *number <= oldest) {
            waiting.push(id);
        }
        self.behind_all.shrink_if_sparse();
        Some(waiting)
    }
}
