//! The record of one pipeline's items, and the only owner of their [`Phase`]s.
//!
//! The ledger runs nothing itself. A pipeline, or a harness, tells it what has happened. It calls the strategy, carries
//! out the plan, and records the changes in the journal. It knows items only by their ids, so it is compiled once for
//! all input types.
//!
//! An item is *live* until it ends. It is *stopping* if it has ended and some of its work is still running. The
//! *leader* of a batch is the item that is started and retried for all of them. An item in no batch is its own leader.
//!
//! This file has the data, and the function that every change of phase goes through. Each submodule builds on those
//! before it:
//!
//! - `ending` removes items;
//! - `plans` carries out what the strategy decides;
//! - `back_offs` times the retries;
//! - `events` has the methods that the pipeline calls;
//! - `beginning` releases started items at the end of a transaction;
//! - `pausing` recalls them;
//! - `check` states the invariants.

mod back_offs;
mod beginning;
mod check;
mod ending;
mod events;
mod pausing;
mod plans;

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    mem,
};

use smallvec::SmallVec;

use super::{
    journal::{ItemStatus, Journal},
    phase::Phase,
    roster::{Roster, TypedRoster},
    times::ItemTimes,
};
use crate::{
    Instant, Panic,
    item::{ItemId, id_map::IdMap, stopping::Stopping},
    platform::usage,
    strategy::{Plan, Profile},
};

/// The methods are defined on `Ledger<dyn Roster>`. A reference to any other `Ledger<R>` coerces to that.
pub(super) struct Ledger<R: ?Sized = dyn Roster> {
    /// The live items, and those that are stopping.
    entries: IdMap<Entry>,
    last_id: ItemId,
    batches: BTreeMap<ItemId, Batch>,
    stopping: Stopping,
    /// How many are in the phase `Refused`.
    refused: usize,
    /// The items for which a function of the strategy, such as a key, has panicked. The pipeline takes them and fails
    /// them.
    pub(super) rejected: Vec<(ItemId, Panic)>,
    /// The items that await release, in the order of their starts. Some may have ended since.
    starts: Vec<ItemId>,
    /// The items that the open transaction has released, each with its previous phase and attempt number, for a
    /// rollback.
    released: Vec<(ItemId, Phase, u32)>,
    /// The index in the journal of the first change that this release made.
    release_mark: usize,
    /// The items that were released since the last pause, each with the number of its attempt. Some attempts are over.
    recallable: Vec<(ItemId, u32)>,
    /// Whether the pipeline can ever be paused. If not, `recallable` stays empty.
    pub(super) can_pause: bool,
    /// Whether the open transaction is paused. Between transactions it describes the last one.
    is_paused: bool,
    /// Whether the last transaction that committed was paused.
    was_paused: bool,
    retried: BTreeMap<ItemId, back_offs::Retries>,
    /// When retries are due, and when the strategy wants to be woken.
    retries: BTreeSet<(Instant, ItemId)>,
    wakes: BTreeSet<Instant>,
    /// The index, among the roster's ended items, of the first cancellation that the strategy has not been told of.
    unreported: Option<usize>,
    /// Canceled leaders whose batches have now ended and stopped. The strategy has not been told of that yet.
    finished_leaders: Vec<ItemId>,
    strategy: StrategyHealth,
    /// Whether the strategy has no use for `Event::AttemptBegun`.
    ignores_attempts: bool,
    has_reported_misuse: bool,
    pub(super) plan: Plan,
    pub(super) journal: Journal,
    pub(super) roster: R,
}

struct Entry {
    phase: Phase,
    /// False once the item has ended. A canceled leader still goes through the phases of its batch's attempts.
    is_live: bool,
    /// What `phase` looks like from outside, with the number of the latest attempt.
    status: ItemStatus,
    /// Its times as of the last commit, or `None` if it has been admitted since.
    times: Option<ItemTimes>,
    /// Its key in `batches`.
    batch: Option<ItemId>,
    /// Whether the strategy canceled another item to admit it. `max_queued` then never refuses it, or both would be lost.
    has_replaced_another: bool,
}

/// Items that share their attempts. Its key is the id of the item that began it.
struct Batch {
    /// The item whose phase is that of the attempts.
    leader: ItemId,
    /// The live items. They include `leader` unless it has been canceled.
    items: BTreeSet<ItemId>,
}

enum StrategyHealth {
    Working,
    /// The strategy has panicked, and is never called again. The panic stays here until the pipeline takes it.
    Panicked(Option<Panic>),
}

/// An item whose outcome is to be published. The indexes are valid until the journal is emptied.
#[derive(Clone, Copy)]
pub(super) struct Completed {
    /// The index of the item's last change in the journal.
    pub(super) change: usize,
    /// The item's index among the roster's ended items.
    pub(super) place: usize,
}

impl<R: Roster> Ledger<R> {
    pub(super) fn new(roster: R, plan: Plan) -> Self {
        Self {
            entries: IdMap::new(),
            last_id: ItemId(0),
            batches: BTreeMap::new(),
            stopping: Stopping::default(),
            refused: 0,
            rejected: Vec::new(),
            starts: Vec::new(),
            released: Vec::new(),
            release_mark: 0,
            recallable: Vec::new(),
            can_pause: true,
            is_paused: false,
            was_paused: false,
            retried: BTreeMap::new(),
            retries: BTreeSet::new(),
            wakes: BTreeSet::new(),
            unreported: None,
            finished_leaders: Vec::new(),
            strategy: StrategyHealth::Working,
            ignores_attempts: roster.profile().ignores_attempts,
            has_reported_misuse: false,
            plan,
            journal: Journal::default(),
            roster,
        }
    }
}

impl Ledger {
    pub(super) fn typed<I: 'static>(&self) -> &TypedRoster<I> {
        (&self.roster as &dyn Any).downcast_ref().expect("a roster does not have its pipeline's type")
    }

    /// The id that the next item must have.
    #[inline]
    pub(super) fn next_id(&self) -> ItemId {
        ItemId(self.last_id.0 + 1)
    }

    pub(super) fn is_live(&self, id: ItemId) -> bool {
        self.entries.get(id.0).is_some_and(|entry| entry.is_live)
    }

    /// Whether the item is about to fail without having run.
    pub(super) fn is_refused(&self, id: ItemId) -> bool {
        matches!(self.phase(id), Some(Phase::Refused { .. }))
    }

    /// The live items, oldest first.
    pub(super) fn live(&self) -> impl Iterator<Item = (ItemId, ItemStatus)> {
        self.entries.iter().filter(|(_, entry)| entry.is_live).map(|(id, entry)| (ItemId(id), entry.status))
    }

    /// A live item's times as of the last commit, or `None` if it has been admitted since.
    pub(super) fn times(&self, id: ItemId) -> Option<ItemTimes> {
        self.entries.get(id.0)?.times
    }

    /// Stores `now` as the time of the transitions in the journal.
    #[inline]
    pub(super) fn commit_times(&mut self, now: Instant) {
        if !self.journal.has_times_to_store {
            return;
        }
        for change in self.journal.changes.iter().filter(|change| change.is_transition && change.ended.is_none()) {
            if let Some(entry) = self.entries.get_mut(change.id.0) {
                let admitted_at = entry.times.map_or(now, |times| times.admitted_at);
                entry.times = Some(ItemTimes { admitted_at, changed_at: now });
            }
        }
    }

    pub(super) fn live_count(&self) -> usize {
        self.journal.stats.waiting + self.journal.stats.running
    }

    /// How many items count against `max_queued`.
    pub(super) fn waiting(&self) -> usize {
        self.journal.stats.waiting - self.refused
    }

    /// Whether every item has ended and stopped.
    pub(super) fn is_idle(&self) -> bool {
        self.entries.len() == 0
    }

    #[inline]
    pub(super) fn waits_for_time(&self) -> bool {
        !self.wakes.is_empty() || !self.retries.is_empty()
    }

    /// When the strategy next wants to be woken.
    pub(super) fn next_wake(&self) -> Option<Instant> {
        self.wakes.first().copied()
    }

    pub(super) fn next_retry(&self) -> Option<Instant> {
        self.retries.first().map(|(time, _)| *time)
    }

    /// The leader of the item's batch, or the item itself if it is in none. Returns `None` if the item has ended.
    pub(super) fn leader_of(&self, id: ItemId) -> Option<ItemId> {
        let entry = self.entries.get(id.0).filter(|entry| entry.is_live)?;
        Some(entry.batch.map_or(id, |batch| self.batches[&batch].leader))
    }

    /// The live items of the batch that `id` belongs to or leads, or `None` if there is no such batch.
    #[inline]
    pub(super) fn batch_of(&self, id: ItemId) -> Option<&BTreeSet<ItemId>> {
        if !usage::BATCHES.is_used() || self.batches.is_empty() {
            return None;
        }
        Some(&self.batches.get(&self.entries.get(id.0)?.batch?)?.items)
    }

    /// The live items that share the attempts of `leader`, oldest first.
    pub(super) fn items_led_by(&self, leader: ItemId) -> SmallVec<[ItemId; 1]> {
        match self.batch_of(leader) {
            Some(items) => items.iter().copied().collect(),
            None => SmallVec::from_buf([leader]),
        }
    }

    /// Whether the innermost strategy is `Parallel` or `SwitchLatest`.
    pub(super) fn only_reads(&self) -> bool {
        self.profile().only_reads
    }

    pub(super) fn profile(&self) -> Profile {
        self.roster.profile()
    }

    #[inline]
    pub(super) fn take_panic(&mut self) -> Option<Panic> {
        match &mut self.strategy {
            StrategyHealth::Working => None,
            StrategyHealth::Panicked(panic) => panic.take(),
        }
    }

    /// Returns a message, only once, if a wrapper has found that it misses calls. The pipeline can go on.
    #[inline]
    pub(super) fn take_misuse(&mut self) -> Option<Panic> {
        const MESSAGE: &str = "a strategy calls a limit, a rate or another wrapper itself, and does not pass on \
                               `on_event`, so that one cannot count attempts: implement `strategy::Wrapper` instead";
        let is_new = self.plan.has_missed_calls && !mem::replace(&mut self.has_reported_misuse, true);
        is_new.then(|| Panic::from_payload(&MESSAGE))
    }

    /// Takes the strategy out, so that it can be dropped. The ledger must be idle and closed.
    pub(super) fn take_strategy(&mut self) -> Option<Box<dyn Any>> {
        self.wakes.clear();
        self.roster.take_strategy()
    }

    fn phase(&self, id: ItemId) -> Option<&Phase> {
        self.entries.get(id.0).map(|entry| &entry.phase)
    }

    /// Moves an item to another phase, and updates the roster and the journal.
    #[inline(never)]
    fn set_phase(&mut self, id: ItemId, phase: Phase) {
        self.advance(id, phase, None);
    }

    /// Like [`Self::set_phase`], for a change that users cannot see. It does nothing unless `is_from` accepts the old
    /// phase.
    #[inline]
    fn set_phase_quietly(&mut self, id: ItemId, is_from: fn(&Phase) -> bool, phase: Phase) {
        if let Some(entry) = self.entries.get_mut(id.0).filter(|entry| is_from(&entry.phase)) {
            debug_assert!(entry.phase.progress() == phase.progress() && entry.phase.stage() == phase.stage());
            entry.phase = phase;
        }
    }

    /// Like [`Self::set_phase`], and also sets the attempt number if one is given. Returns the old phase and number.
    ///
    /// It is inlined, so that little is left of it where the caller names the new phase.
    #[inline(always)]
    fn advance(&mut self, id: ItemId, phase: Phase, attempt: Option<u32>) -> (Phase, u32) {
        let entry = self.entries.get_mut(id.0).expect("the item has no entry");
        let before = entry.status;
        let after = phase.status(attempt.unwrap_or(before.attempt));
        entry.status = after;
        let old = mem::replace(&mut entry.phase, phase);
        if entry.is_live && after != before {
            if after.progress != before.progress {
                self.roster.set_progress(id, after.progress);
            }
            self.journal.record(id, Some(before), after, None);
        }
        (old, before.attempt)
    }

    /// Like [`Self::advance`], for the rare moves that need not be fast.
    #[inline(never)]
    fn set_phase_and_attempt(&mut self, id: ItemId, phase: Phase, attempt: u32) -> (Phase, u32) {
        self.advance(id, phase, Some(attempt))
    }

    /// The items of the leader's batch, without the leader itself.
    fn followers(&self, leader: ItemId) -> Vec<ItemId> {
        self.batch_of(leader).into_iter().flatten().copied().filter(|id| *id != leader).collect()
    }
}
