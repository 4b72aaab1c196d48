//! The priority of each start, as every wrapper of a nesting sees it.
//!
//! A [`FairLimit`](super::FairLimit) puts a new item's priority in the plan before it calls its inner strategy. The
//! wrapper next to the innermost strategy takes it out, since only that wrapper sees which items wait for which. It
//! computes the priority of each start, and passes it to the outer wrappers as a `Step::Priority`.
//!
//! A start has the highest priority of the items in its batch, and of the items that the innermost strategy has not
//! started yet, since those wait for it.

use std::collections::{BTreeMap, BTreeSet};

use super::{AsyncConcurrencyStrategy, Call, ItemId, Items, Plan, Publish, plan::Step};

/// Higher goes first. If several wrappers of a nesting give priorities, the outermost decides, and the innermost breaks
/// ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Priority {
    outermost: i32,
    innermost: i32,
}

impl Priority {
    const HIGHEST: Self = Self { outermost: i32::MAX, innermost: i32::MAX };
    const LOWEST: Self = Self { outermost: i32::MIN, innermost: i32::MIN };

    /// Combines the priority `own`, which one wrapper gives an item, with the priority `outer` from the wrappers around
    /// it.
    pub(super) fn within(outer: Option<Self>, own: i32) -> Self {
        outer.map_or(Self { outermost: own, innermost: 0 }, |outer| Self { innermost: own, ..outer })
    }
}

/// The priorities of one wrapper's items. Only the wrapper next to the innermost strategy has any.
#[derive(Default)]
pub(super) struct Priorities(Option<Box<Table>>);

/// A batch is identified by the id of the item that began it. An item that has joined no batch counts as a batch of
/// one.
#[derive(Default)]
struct Table {
    /// The batch and the priority of each live item.
    items: BTreeMap<ItemId, (ItemId, Priority)>,
    /// The same, ordered so that a batch's highest priority can be looked up.
    by_batch: BTreeSet<(ItemId, Priority, ItemId)>,
    /// The batches that have been started, each with the item that was started for it.
    started: BTreeMap<ItemId, ItemId>,
    /// The items of all other batches.
    unstarted: BTreeSet<(Priority, ItemId)>,
    /// The highest priority in `unstarted` at the end of the last call.
    inherited: Option<Priority>,
    /// The batches whose priority the current call may have changed.
    changed: Vec<ItemId>,
}

impl Priorities {
    /// Calls a wrapped strategy. After the steps that it plans, this adds a step for each priority that has changed.
    #[inline]
    pub(super) fn ask<I>(
        &mut self,
        inner: &mut impl AsyncConcurrencyStrategy<I>,
        call: &Call<'_, I>,
        queue: &Items<I>,
        plan: &mut Plan,
    ) -> Publish {
        let mark = plan.steps.len();
        let publish = call.deliver(inner, queue, plan);
        if let Call::Admit(item) = call
            && let Some(priority) = plan.priority.take()
        {
            self.0.get_or_insert_default().put(item.id(), item.id(), priority);
        }
        if let Some(table) = &mut self.0 {
            table.follow(&plan.steps[mark..]);
            for item in call.ended() {
                table.remove(item.id());
            }
            table.announce_changes(&mut plan.steps);
        }
        publish
    }
}

impl Table {
    fn follow(&mut self, steps: &[Step]) {
        for step in steps {
            if let Step::Join { item: new, first: old } | Step::PassPlace { from: old, to: new } = *step
                && let Some(&(old_batch, old_priority)) = self.items.get(&old)
                && let Some(&(batch, priority)) = self.items.get(&new)
                && batch != old_batch
            {
                match step {
                    Step::Join { .. } => self.put(new, old_batch, priority),
                    // An input that replaces another takes over its place, so it does not fall behind.
                    _ => self.put(new, batch, priority.max(old_priority)),
                }
            } else if let Some(id) = step.starts() {
                self.start(id);
            }
        }
    }

    fn put(&mut self, id: ItemId, batch: ItemId, priority: Priority) {
        let started_by = self.started.get(&batch).copied();
        self.remove(id);
        self.items.insert(id, (batch, priority));
        self.by_batch.insert((batch, priority, id));
        if let Some(first) = started_by {
            self.started.insert(batch, first);
            self.changed.push(batch);
        } else {
            self.unstarted.insert((priority, id));
        }
    }

    fn start(&mut self, id: ItemId) {
        let Some(&(batch, _)) = self.items.get(&id) else { return };
        if self.started.insert(batch, id).is_none() {
            for (priority, member) in Self::members(&self.by_batch, batch) {
                self.unstarted.remove(&(priority, member));
            }
        }
        self.changed.push(batch);
    }

    fn remove(&mut self, id: ItemId) {
        let Some((batch, priority)) = self.items.remove(&id) else { return };
        self.by_batch.remove(&(batch, priority, id));
        self.unstarted.remove(&(priority, id));
        if Self::members(&self.by_batch, batch).next().is_none() {
            self.started.remove(&batch);
        } else {
            self.changed.push(batch);
        }
    }

    /// The items of a batch, from the lowest priority to the highest.
    fn members(
        by_batch: &BTreeSet<(ItemId, Priority, ItemId)>,
        batch: ItemId,
    ) -> impl DoubleEndedIterator<Item = (Priority, ItemId)> {
        let all = (batch, Priority::LOWEST, ItemId(0))..=(batch, Priority::HIGHEST, ItemId(u64::MAX));
        by_batch.range(all).map(|&(_, priority, id)| (priority, id))
    }

    fn announce_changes(&mut self, steps: &mut Vec<Step>) {
        let inherited = self.unstarted.last().map(|(priority, _)| *priority);
        if self.inherited != inherited {
            self.inherited = inherited;
            self.changed.extend(self.started.keys());
        }
        for &batch in &self.changed {
            if let Some(&first) = self.started.get(&batch) {
                let own = Self::members(&self.by_batch, batch).next_back().map(|(priority, _)| priority);
                steps.extend(own.max(inherited).map(|priority| Step::Priority(first, priority)));
            }
        }
        crate::capacity::recycle(&mut self.changed);
    }
}
