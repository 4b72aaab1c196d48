//! Tracks which changes are not stored yet, and handles the results of writes.

use std::{mem, sync::Arc};

use super::{
    Queue, Time,
    entry::{Entry, Phase},
    lanes::in_order,
};
use crate::outbox::{Change, ChangeId};

#[derive(Default)]
pub(super) struct Writes {
    /// The number of the next write, which will store what changes now.
    pub(super) next_number: u64,
    /// The entries that the next write has to set or remove. An id can appear many times.
    due: Vec<ChangeId>,
    /// How many items of `due` are committed. A rollback removes the rest.
    committed: usize,
    /// The entries of the write that is under way.
    under_way: Vec<ChangeId>,
    /// Why the last write failed, if it did.
    pub(super) error: Option<String>,
    failures: u32,
}

impl Writes {
    pub(super) fn add(&mut self, id: ChangeId) {
        if self.due.last() != Some(&id) {
            self.due.push(id);
        }
    }

    pub(super) fn commit(&mut self) {
        self.committed = self.due.len();
    }

    pub(super) fn roll_back(&mut self) {
        self.due.truncate(self.committed);
    }
}

impl<C: Change> Queue<C> {
    pub(in crate::outbox) fn has_unwritten(&self) -> bool {
        !self.writes.due.is_empty()
    }

    /// No write should start before this time.
    pub(in crate::outbox) fn next_write_at(&self) -> Time {
        self.scalars.next_write_at
    }

    /// Starts a write, and returns the entries that it must store. `None` means that the entry must be removed.
    pub(in crate::outbox) fn begin_write(&mut self) -> Vec<(ChangeId, Option<Entry<C>>)> {
        self.writes.next_number += 1;
        self.writes.committed = 0;
        self.writes.under_way = in_order(mem::take(&mut self.writes.due));
        let stored_form = |id| self.get(id).filter(|entry| entry.phase != Phase::Stopping).cloned();
        self.writes.under_way.iter().map(|&id| (id, stored_form(id))).collect()
    }

    pub(in crate::outbox) fn write_succeeded(&mut self) {
        self.writes.error = None;
        self.writes.failures = 0;
        let next_number = self.writes.next_number;
        for id in mem::take(&mut self.writes.under_way) {
            let Some(mut entry) = self.get(id).cloned() else { continue };
            entry.input_due_in.take_if(|number| *number < next_number);
            entry.record_due_in.take_if(|number| *number < next_number);
            if entry.phase == Phase::Sealing && entry.record_due_in.is_none() {
                entry.phase = Phase::Starting;
            }
            self.entries.set(id, Some(entry));
        }
        self.make_all_ready(Phase::Stalled);
    }

    pub(in crate::outbox) fn write_failed(&mut self, error: String, now: Time) {
        self.writes.error = Some(error);
        self.writes.failures = self.writes.failures.saturating_add(1);
        self.scalars.next_write_at = now.saturating_add(self.settings.backoff.wait(self.writes.failures));
        self.writes.due.append(&mut self.writes.under_way);
        // Changes that wait for this write give up their slots, so that changes which are already stored can be sent.
        while let Some((_, id)) = self.entries.first_in(Phase::Sealing) {
            self.set_phase(id, Phase::Stalled);
        }
    }

    /// The changes that a crash would lose, wholly or in part, in order.
    pub(in crate::outbox) fn unstored(&self) -> Vec<Arc<C>> {
        let ids = in_order([&self.writes.under_way[..], &self.writes.due].concat());
        let entries = ids.into_iter().filter_map(|id| self.get(id)).filter(|entry| entry.input_due_in.is_some());
        entries.filter_map(|entry| Some(entry.content()?.change.clone())).collect()
    }
}
