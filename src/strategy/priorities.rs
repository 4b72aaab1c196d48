//! The priority of each start that a [`FairLimit`](super::FairLimit) may hold: a batch has the highest of its items.

use std::collections::{BTreeMap, BTreeSet};

use super::{ItemId, Step, line::Line};

#[derive(Debug, Default)]
pub(super) struct Priorities {
    /// Each live item's batch and priority. A batch goes by the id of the item that began it, and an item that has
    /// joined none is a batch of its own.
    items: BTreeMap<ItemId, (ItemId, i32)>,
    /// The same, ordered so that a batch's highest priority can be looked up.
    by_batch: BTreeSet<(ItemId, i32, ItemId)>,
    /// The item that is started for a batch, where that is no longer the one that began it.
    firsts: BTreeMap<ItemId, ItemId>,
}

impl Priorities {
    pub(super) fn add(&mut self, id: ItemId, priority: i32, line: &mut Line) {
        self.put(id, id, priority, line);
    }

    pub(super) fn follow(&mut self, step: &Step, line: &mut Line) {
        let (Step::Join { item: new, first: old } | Step::PassPlace { from: old, to: new }) = *step else { return };
        let (Some(&(old_batch, old_priority)), Some(&(batch, priority))) = (self.items.get(&old), self.items.get(&new))
        else {
            return;
        };
        match step {
            Step::Join { .. } => self.put(new, old_batch, priority, line),
            _ if batch == old_batch => _ = self.firsts.insert(batch, new),
            // An input that replaces another takes over its place, so it does not fall behind.
            _ => self.put(new, batch, priority.max(old_priority), line),
        }
    }

    pub(super) fn remove(&mut self, id: ItemId, line: &mut Line) {
        if let Some((batch, priority)) = self.items.remove(&id) {
            self.by_batch.remove(&(batch, priority, id));
            self.update(batch, line);
        }
    }

    fn put(&mut self, id: ItemId, batch: ItemId, priority: i32, line: &mut Line) {
        self.remove(id, line);
        self.items.insert(id, (batch, priority));
        self.by_batch.insert((batch, priority, id));
        self.update(batch, line);
    }

    fn update(&mut self, batch: ItemId, line: &mut Line) {
        let mut up_to_batch = self.by_batch.range(..=(batch, i32::MAX, ItemId(u64::MAX)));
        match up_to_batch.next_back().filter(|highest| highest.0 == batch) {
            Some(&(_, priority, _)) => line.set_priority(*self.firsts.get(&batch).unwrap_or(&batch), priority),
            None => _ = self.firsts.remove(&batch),
        }
    }
}
