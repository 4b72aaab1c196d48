//! The record of one pipeline's items, and the only owner of their [`Phase`]s.
//!
//! It runs nothing itself. A pipeline, or a harness, tells it what has happened. It asks the strategy, carries out the
//! plan, and notes in the journal what has changed. It knows items by their ids alone, so it is compiled once.
//!
//! This file has the record and the step that every change goes through. Each part below builds on those before it:
//! `ending` takes items out, `plans` carries out what the strategy decides, `back_offs` times the retries, `events`
//! takes the news, `beginning` lets started items go at the end of an instant, `pausing` calls them back, and `check`
//! states the invariants.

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

use smallvec::{SmallVec, smallvec};

use super::{
    journal::{Journal, Shown},
    phase::Phase,
    roster::{Roster, TypedRoster},
};
use crate::{
    Instant, Panic,
    item::{ItemId, id_map::IdMap, stopping::Stopping},
    strategy::{Plan, Profile},
};

/// Its methods are those of a `Ledger<dyn Roster>`, to which a reference to any other coerces.
pub(super) struct Ledger<R: ?Sized = dyn Roster> {
    /// The live items, and those that are stopping.
    entries: IdMap<Entry>,
    last_id: ItemId,
    batches: BTreeMap<ItemId, Batch>,
    stopping: Stopping,
    /// How many are in the phase `Refused`.
    refused: usize,
    /// The refused items that a function of the strategy's has panicked at, until the pipeline sets about failing them.
    pub(super) rejected: Vec<(ItemId, Panic)>,
    /// The items that await release, in the order of their starts. Some may have ended since.
    starts: Vec<ItemId>,
    /// What the open instant's release has changed, with the phase and the attempt from before.
    released: Vec<(ItemId, Phase, u32)>,
    /// Where that release begins in the journal.
    release_mark: usize,
    /// The items that were released since the last pause, each with the number of its attempt. Some attempts are over.
    recallable: Vec<(ItemId, u32)>,
    /// Whether the open instant, or else the last one, is paused.
    is_paused: bool,
    /// Whether the last instant that committed was.
    was_paused: bool,
    retried: BTreeMap<ItemId, back_offs::Retries>,
    /// When retries are due, and when the strategy wants to be woken.
    retries: BTreeSet<(Instant, ItemId)>,
    wakes: BTreeSet<Instant>,
    /// The place among the roster's ended items from which on the strategy has yet to hear of cancellations.
    unreported: Option<usize>,
    /// Canceled firsts whose batches have ended and stopped, which the strategy has yet to hear.
    finished_firsts: Vec<ItemId>,
    strategy: Health,
    has_reported_misuse: bool,
    pub(super) plan: Plan,
    pub(super) journal: Journal,
    pub(super) roster: R,
}

struct Entry {
    phase: Phase,
    /// False once the item has ended. The first of a batch then goes through the phases of the attempts all the same.
    is_live: bool,
    /// The number of its latest attempt, or zero if it has never been running.
    attempt: u32,
    /// Its key in `batches`.
    batch: Option<ItemId>,
    /// Whether the strategy canceled another item to admit it. `max_queued` then never refuses it, or both would be lost.
    has_replaced_another: bool,
}

/// Items that share their attempts. Its key is the id of the item that began it.
struct Batch {
    /// The item whose phase is that of the attempts.
    first: ItemId,
    /// The live ones, which may or may not include `first`.
    items: BTreeSet<ItemId>,
}

enum Health {
    Sound,
    /// It is called no more. The panic is here until the pipeline takes it.
    Panicked(Option<Panic>),
}

/// An item whose end is to be published. It is good until the journal is emptied.
#[derive(Clone, Copy)]
pub(super) struct Completed {
    /// Its end in the journal.
    pub(super) change: usize,
    /// Its place among the roster's ended items.
    pub(super) place: usize,
}

impl Entry {
    fn shown(&self) -> Shown {
        Shown { progress: self.phase.progress(), stage: self.phase.stage(), attempt: self.attempt }
    }
}

impl<R> Ledger<R> {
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
            is_paused: false,
            was_paused: false,
            retried: BTreeMap::new(),
            retries: BTreeSet::new(),
            wakes: BTreeSet::new(),
            unreported: None,
            finished_firsts: Vec::new(),
            strategy: Health::Sound,
            has_reported_misuse: false,
            plan,
            journal: Journal::default(),
            roster,
        }
    }
}

impl Ledger {
    pub(super) fn typed<I: 'static>(&self) -> &TypedRoster<I> {
        (&self.roster as &dyn Any).downcast_ref().expect("a roster has its pipeline's type")
    }

    /// The id that the next item must have.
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

    /// Oldest first.
    pub(super) fn live(&self) -> impl Iterator<Item = (ItemId, Shown)> {
        self.entries.iter().filter(|(_, entry)| entry.is_live).map(|(id, entry)| (ItemId(id), entry.shown()))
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

    /// The item whose attempts `id` shares, which may be itself. `None` if `id` has ended.
    pub(super) fn first_of(&self, id: ItemId) -> Option<ItemId> {
        let entry = self.entries.get(id.0).filter(|entry| entry.is_live)?;
        Some(entry.batch.map_or(id, |batch| self.batches[&batch].first))
    }

    /// The live items of the batch that `id` is in or is the first of, oldest first, or `None` if there is no such batch.
    #[inline]
    pub(super) fn batch_of(&self, id: ItemId) -> Option<&BTreeSet<ItemId>> {
        if self.batches.is_empty() {
            return None;
        }
        Some(&self.batches.get(&self.entries.get(id.0)?.batch?)?.items)
    }

    /// The live items that share the attempts of `first`, oldest first.
    pub(super) fn sharing(&self, first: ItemId) -> SmallVec<[ItemId; 1]> {
        self.batch_of(first).map_or_else(|| smallvec![first], |items| items.iter().copied().collect())
    }

    /// Whether the innermost strategy is `Parallel` or `SwitchLatest`.
    pub(super) fn only_reads(&self) -> bool {
        self.profile().only_reads
    }

    pub(super) fn profile(&self) -> Profile {
        self.roster.profile()
    }

    pub(super) fn take_panic(&mut self) -> Option<Panic> {
        match &mut self.strategy {
            Health::Sound => None,
            Health::Panicked(panic) => panic.take(),
        }
    }

    /// Gives a message, once, if a wrapper has found that calls do not reach it. The pipeline can go on.
    #[inline]
    pub(super) fn take_misuse(&mut self) -> Option<Panic> {
        const MESSAGE: &str = "a strategy calls a limit, a rate or another wrapper itself, and does not pass on \
                               `on_event`, so that one cannot count attempts: implement `strategy::Wrapper` instead";
        let is_new = self.plan.has_missed_calls && !mem::replace(&mut self.has_reported_misuse, true);
        is_new.then(|| Panic::from_payload(&MESSAGE))
    }

    /// For a ledger that is idle and will admit no more.
    pub(super) fn take_strategy(&mut self) -> Option<Box<dyn Any>> {
        self.wakes.clear();
        self.roster.take_strategy()
    }

    fn phase(&self, id: ItemId) -> Option<&Phase> {
        self.entries.get(id.0).map(|entry| &entry.phase)
    }

    /// Moves an item to another phase, and shows that wherever it can be seen.
    #[inline]
    fn set_phase(&mut self, id: ItemId, phase: Phase) {
        self.advance(id, phase, None);
    }

    /// As [`Self::set_phase`], for a move that shows nowhere. It is made only if `is_from` accepts the phase.
    #[inline]
    fn set_phase_quietly(&mut self, id: ItemId, is_from: fn(&Phase) -> bool, phase: Phase) {
        if let Some(entry) = self.entries.get_mut(id.0).filter(|entry| is_from(&entry.phase)) {
            debug_assert!(entry.phase.progress() == phase.progress() && entry.phase.stage() == phase.stage());
            entry.phase = phase;
        }
    }

    /// As [`Self::set_phase`], with a new number for the attempt. Returns the phase and the number from before.
    fn advance(&mut self, id: ItemId, phase: Phase, attempt: Option<u32>) -> (Phase, u32) {
        let entry = self.entries.get_mut(id.0).expect("the item has an entry");
        let before = entry.shown();
        let old = mem::replace(&mut entry.phase, phase);
        entry.attempt = attempt.unwrap_or(entry.attempt);
        let after = entry.shown();
        if entry.is_live && after != before {
            if after.progress != before.progress {
                self.roster.set_progress(id, after.progress);
            }
            self.journal.record(id, Some(before), after, None);
        }
        (old, before.attempt)
    }

    /// The items of the batch of `first`, short of that one.
    fn followers(&self, first: ItemId) -> Vec<ItemId> {
        self.batch_of(first).into_iter().flatten().copied().filter(|id| *id != first).collect()
    }
}
