//! The queue's entries, their indexes and counts, and the undo log that rolls a transaction back.

use std::{cmp::Reverse, collections::BTreeSet, mem};

use super::{
    entry::{Entry, Phase},
    lanes::Lanes,
};
use crate::{
    capacity::recycle,
    outbox::{Change, ChangeId, id_map::IdMap},
};

/// An item of the undo log: the id of an entry that was set or removed, and its previous value.
pub(in crate::outbox) type Written<C> = (ChangeId, Option<Entry<C>>);

#[derive(Default)]
pub(super) struct Counts {
    pub(super) pending: usize,
    pub(super) unstored: usize,
    pub(super) parked: usize,
    pub(super) slots: usize,
}

pub(super) struct Entries<C: Change> {
    by_id: IdMap<Entry<C>>,
    /// Blocked entries are left out, since nothing looks for them by phase. The order is reversed because a B-tree
    /// searches each node from its start, and a push usually adds the greatest key.
    by_phase: BTreeSet<Reverse<(Phase, ChangeId)>>,
    lanes: Lanes<C::Key>,
    counts: Counts,
    /// The undo log since the last commit or rollback, oldest first.
    log: Vec<Written<C>>,
}

impl<C: Change> Entries<C> {
    pub(super) fn new() -> Self {
        Self {
            by_id: IdMap::new(),
            by_phase: BTreeSet::new(),
            lanes: Lanes::new(),
            counts: Counts::default(),
            log: Vec::new(),
        }
    }

    pub(super) fn get(&self, id: ChangeId) -> Option<&Entry<C>> {
        self.by_id.get(id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (ChangeId, &Entry<C>)> {
        self.by_id.iter()
    }

    pub(super) fn lanes(&self) -> &Lanes<C::Key> {
        &self.lanes
    }

    pub(super) fn counts(&self) -> &Counts {
        &self.counts
    }

    pub(super) fn log(&self) -> &[Written<C>] {
        &self.log
    }

    /// The entries whose phase is the same variant as `least` and is not less than it, sorted by phase.
    pub(super) fn in_phase(&self, least: Phase) -> impl Iterator<Item = (Phase, ChangeId)> {
        self.sorted_from(least).take_while(move |(phase, _)| mem::discriminant(phase) == mem::discriminant(&least))
    }

    pub(super) fn first_in(&self, least: Phase) -> Option<(Phase, ChangeId)> {
        self.in_phase(least).next()
    }

    /// The lowest phase that any entry has and that is not less than `least`.
    pub(super) fn first_from(&self, least: Phase) -> Option<Phase> {
        self.sorted_from(least).next().map(|(phase, _)| phase)
    }

    fn sorted_from(&self, least: Phase) -> impl Iterator<Item = (Phase, ChangeId)> {
        self.by_phase.range(..=Reverse((least, ChangeId(0)))).rev().map(|Reverse(key)| *key)
    }

    /// Adds, replaces or removes an entry. An entry's footprint never changes.
    pub(super) fn set(&mut self, id: ChangeId, entry: Option<Entry<C>>) {
        let before = self.set_without_logging(id, entry);
        self.log.push((id, before));
    }

    /// Like [`set`](Self::set), but it returns the previous entry and does not log it, so a rollback does not undo it.
    pub(super) fn set_without_logging(&mut self, id: ChangeId, entry: Option<Entry<C>>) -> Option<Entry<C>> {
        let before = self.by_id.set(id, entry);
        let after = self.by_id.get(id);
        match (&before, after) {
            (None, Some(added)) => self.lanes.add(id, added.footprint()),
            (Some(removed), None) => self.lanes.remove(id, removed.footprint()),
            _ => {}
        }
        if let Some(before) = &before {
            self.counts.adjust(before, |count| *count -= 1);
        }
        if let Some(after) = after {
            self.counts.adjust(after, |count| *count += 1);
        }
        let [old_phase, new_phase] = [before.as_ref(), after]
            .map(|entry| entry.map(|entry| entry.phase).filter(|phase| *phase != Phase::Blocked));
        if old_phase != new_phase {
            if let Some(phase) = old_phase {
                self.by_phase.remove(&Reverse((phase, id)));
            }
            if let Some(phase) = new_phase {
                self.by_phase.insert(Reverse((phase, id)));
            }
        }
        before
    }

    /// Empties the log, and returns it. If the log only adds entries, it returns an empty list and reuses the memory.
    pub(super) fn commit(&mut self) -> Vec<Written<C>> {
        self.by_id.compact_if_sparse();
        if self.log.iter().any(|(_, before)| before.is_some()) {
            return mem::take(&mut self.log);
        }
        recycle(&mut self.log);
        Vec::new()
    }

    /// Undoes the log. Returns the entries that this removes, so that the caller chooses when user values are dropped.
    pub(super) fn roll_back(&mut self) -> Vec<Entry<C>> {
        let log = mem::take(&mut self.log);
        log.into_iter().rev().filter_map(|(id, before)| self.set_without_logging(id, before)).collect()
    }
}

impl Counts {
    fn adjust<C: Change>(&mut self, entry: &Entry<C>, adjust: fn(&mut usize)) {
        if entry.phase.has_slot() {
            adjust(&mut self.slots);
        }
        if entry.content().is_some() {
            adjust(&mut self.pending);
            if entry.input_due_in.is_some() {
                adjust(&mut self.unstored);
            }
            if entry.phase == Phase::Parked {
                adjust(&mut self.parked);
            }
        }
    }
}
