//! The outbox's decisions: which changes merge, what is written to the storage, and what is sent when.
//!
//! The queue is a state machine that uses no graph, clock or storage. Each method handles one event, and takes the time
//! as an argument if it needs it. This file handles the user's events, `sending.rs` those of attempts, and `writing.rs`
//! those of the storage. [`Queue::roll_back`] undoes all events since the last [`Queue::commit`], except those of the
//! storage.
//!
//! A *slot* is one of the `at_once` permits to send a change.

mod entries;
mod entry;
mod lanes;
mod sending;
#[cfg(test)]
mod tests;
mod writing;

use std::{sync::Arc, time::Duration};

use self::{entries::Entries, entry::Phase, sending::Outage, writing::Writes};
pub(super) use self::{
    entries::Written,
    entry::{Body, Entry},
    sending::{Ending, Launch},
};
use super::{Change, ChangeId, State, Status, content::Content, format::StoredChange, panics::Panics};
use crate::pipeline::Retry;

/// The time since the outbox was opened.
pub(super) type Time = Duration;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) debounce: Duration,
    pub(super) at_once: usize,
    pub(super) backoff: Retry<()>,
}

impl Settings {
    pub(super) fn backoff(first: Duration, longest: Duration) -> Retry<()> {
        Retry::exponential(u32::MAX, first).max_wait(longest).jitter()
    }
}

impl Default for Settings {
    fn default() -> Self {
        let backoff = Self::backoff(Duration::from_secs(1), Duration::from_secs(60));
        Self { debounce: Duration::ZERO, at_once: 8, backoff }
    }
}

/// The part of the queue's state that is small enough to copy, so that a rollback can simply restore the copy.
#[derive(Clone, Copy, Default)]
struct Scalars {
    last_id: u64,
    /// The last position that was given to an entry in the line for slots.
    last_ticket: u64,
    /// Changes up to this id are not debounced, because they were loaded or flushed.
    last_flushed_id: u64,
    failures_in_a_row: u32,
    outage: Option<Outage>,
    /// No attempt starts before this time, because the server has asked the client to wait.
    busy_until: Time,
    /// No write starts before this time, because the last one failed.
    next_write_at: Time,
}

pub(super) struct Queue<C: Change> {
    pub(super) settings: Settings,
    entries: Entries<C>,
    scalars: Scalars,
    committed_scalars: Scalars,
    writes: Writes,
    /// False once `C::rebase` is known to be the default. A success then need not visit the changes behind it.
    may_rebase: bool,
}

impl<C: Change> Queue<C> {
    /// `stored` must be sorted by id.
    pub(super) fn new(stored: Vec<(ChangeId, StoredChange<C>)>) -> Self {
        let mut queue = Self {
            settings: Settings::default(),
            entries: Entries::new(),
            scalars: Scalars::default(),
            committed_scalars: Scalars::default(),
            writes: Writes::default(),
            may_rebase: true,
        };
        for (id, StoredChange { body, seal, parked_for }) in stored {
            let mut entry = Entry { seal, error: parked_for, ..Entry::new(body, Time::ZERO) };
            entry.phase = match entry.body {
                Body::Unreadable { .. } => Phase::Unreadable,
                Body::Readable(_) if entry.error.is_some() => Phase::Parked,
                Body::Readable(_) => queue.ready_or_blocked(id, &entry),
            };
            queue.entries.set_without_logging(id, Some(entry));
            queue.scalars.last_id = id.0;
        }
        queue.scalars.last_flushed_id = queue.scalars.last_id;
        queue.commit();
        queue
    }

    /// Adds a change, and returns the id of its entry. If it has merged into an earlier change, that is the earlier id.
    pub(super) fn push(&mut self, content: Content<C>, now: Time, panics: &mut Panics) -> ChangeId {
        let last_conflict = self.entries.lanes().last_conflict(&content.footprint);
        let input_due_in = Some(self.writes.next_number);
        if let Some(id) = last_conflict
            && let Some(merged) = self.merge(id, &content, panics)
        {
            self.submit(id, Entry { last_pushed: now, input_due_in, ..merged });
            return id;
        }
        self.scalars.last_id += 1;
        let (id, skips_line) = (ChangeId(self.scalars.last_id), self.scalars.outage.is_some());
        let phase = if last_conflict.is_some() { Phase::Blocked } else { self.ready(skips_line) };
        self.save(id, Entry { phase, skips_line, input_due_in, ..Entry::new(Body::Readable(Arc::new(content)), now) });
        id
    }

    /// If `later` can merge into the entry `id`, returns that entry with the merged content.
    fn merge(&self, id: ChangeId, later: &Content<C>, panics: &mut Panics) -> Option<Entry<C>> {
        let entry = self.entries.get(id).filter(|entry| entry.seal.is_none() && entry.phase != Phase::Parked)?;
        let earlier = entry.content().filter(|earlier| earlier.footprint == later.footprint)?;
        let merge = || Content::replacing(&earlier.footprint, earlier.change.merge(&later.change)?).ok();
        let merged = panics.catch(merge).ok()??;
        Some(Entry { body: Body::Readable(Arc::new(merged)), ..entry.clone() })
    }

    pub(super) fn retry(&mut self, id: ChangeId) {
        if let Some(entry) = self.parked(id) {
            self.submit(id, Entry { error: None, failures: 0, ..entry.clone() });
        }
    }

    /// Replaces a parked change. It does nothing if the change is not parked or has a different footprint.
    pub(super) fn replace(&mut self, id: ChangeId, content: Content<C>) {
        if self.parked(id).is_some_and(|entry| *entry.footprint() == content.footprint) {
            let mut entry = Entry::new(Body::Readable(Arc::new(content)), Time::ZERO);
            entry.input_due_in = Some(self.writes.next_number);
            self.submit(id, entry);
        }
    }

    pub(super) fn discard(&mut self, id: ChangeId) {
        match self.entries.get(id) {
            Some(entry) if matches!(entry.phase, Phase::Sending | Phase::Stopping) => {
                self.save(id, Entry { phase: Phase::Stopping, ..entry.clone() });
            }
            Some(_) => self.remove(id),
            None => {}
        }
    }

    /// Ends the waits of the debounce and of back-offs.
    pub(super) fn flush(&mut self) {
        self.scalars.last_flushed_id = self.scalars.last_id;
        self.make_all_ready(Phase::Debouncing(Time::ZERO));
        self.end_backoffs();
    }

    pub(super) fn end_backoffs(&mut self) {
        self.end_outage();
        self.scalars.next_write_at = Time::ZERO;
        self.make_all_ready(Phase::BackingOff(Time::ZERO));
    }

    /// Saves an entry that the user has just changed, and queues it for sending.
    fn submit(&mut self, id: ChangeId, mut entry: Entry<C>) {
        entry.skips_line = self.scalars.outage.is_some();
        // After a merge the entry keeps its position in the line. Otherwise constant typing could delay it for ever.
        if entry.skips_line || !matches!(entry.phase, Phase::Ready { .. }) {
            entry.phase = self.ready_or_blocked(id, &entry);
        }
        self.save(id, entry);
    }

    /// Sets an entry, and adds it to the next write.
    fn save(&mut self, id: ChangeId, mut entry: Entry<C>) {
        entry.record_due_in = Some(self.writes.next_number);
        self.writes.add(id);
        self.entries.set(id, Some(entry));
    }

    /// Removes an entry, and unblocks the entries that waited only for it.
    fn remove(&mut self, id: ChangeId) {
        let footprint = self.entry(id).footprint().clone();
        self.writes.add(id);
        self.entries.set(id, None);
        for next in self.entries.lanes().successors(&footprint) {
            let entry = self.entry(next);
            if entry.phase == Phase::Blocked && !self.entries.lanes().has_earlier_conflict(next, entry.footprint()) {
                self.make_ready(next);
            }
        }
    }

    fn ready_or_blocked(&mut self, id: ChangeId, entry: &Entry<C>) -> Phase {
        if self.entries.lanes().has_earlier_conflict(id, entry.footprint()) {
            Phase::Blocked
        } else {
            self.ready(entry.skips_line)
        }
    }

    /// Returns the phase for an entry that goes to the end of the line for slots.
    fn ready(&mut self, skips_line: bool) -> Phase {
        self.scalars.last_ticket += 1;
        Phase::Ready { in_line: !skips_line, ticket: self.scalars.last_ticket }
    }

    fn make_ready(&mut self, id: ChangeId) {
        let phase = self.ready(self.entry(id).skips_line);
        self.set_phase(id, phase);
    }

    /// Makes every entry ready whose phase is the same variant as `least`.
    fn make_all_ready(&mut self, least: Phase) {
        while let Some((_, id)) = self.entries.first_in(least) {
            self.make_ready(id);
        }
    }

    fn set_phase(&mut self, id: ChangeId, phase: Phase) {
        self.entries.set(id, Some(Entry { phase, ..self.entry(id).clone() }));
    }

    fn entry(&self, id: ChangeId) -> &Entry<C> {
        self.entries.get(id).expect("an id in an index has no entry")
    }

    fn parked(&self, id: ChangeId) -> Option<&Entry<C>> {
        self.entries.get(id).filter(|entry| entry.phase == Phase::Parked)
    }

    pub(super) fn get(&self, id: ChangeId) -> Option<&Entry<C>> {
        self.entries.get(id)
    }

    /// The entries, in the order in which they were pushed.
    pub(super) fn iter(&self) -> impl Iterator<Item = (ChangeId, &Entry<C>)> {
        self.entries.iter()
    }

    /// The oldest pending change that writes an entity.
    pub(super) fn oldest_writer(&self, key: &C::Key) -> Option<(ChangeId, State)> {
        let mut writers = self.entries.lanes().writers(key).map(|id| (id, self.entry(id)));
        writers.find(|(_, entry)| entry.content().is_some()).map(|(id, entry)| (id, entry.state()))
    }

    pub(super) fn status(&self) -> Status {
        let counts = self.entries.counts();
        let storage_error = self.writes.error.clone();
        Status { pending: counts.pending, unstored: counts.unstored, refused: counts.parked, storage_error }
    }

    /// The undo log: the entries that were set or removed since the last commit, in order. An id can appear many times.
    pub(super) fn log(&self) -> &[Written<C>] {
        self.entries.log()
    }

    /// Commits the events since the last commit, and returns their undo log unless they only added entries.
    pub(super) fn commit(&mut self) -> Vec<Written<C>> {
        self.committed_scalars = self.scalars;
        self.writes.commit();
        self.entries.commit()
    }

    /// Undoes the events since the last commit. Returns the entries that this removes, for the caller to drop.
    pub(super) fn roll_back(&mut self) -> Vec<Entry<C>> {
        self.scalars = self.committed_scalars;
        self.writes.roll_back();
        self.entries.roll_back()
    }
}
