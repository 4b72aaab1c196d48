//! The line in which a wrapper keeps the starts of its inner strategy.

use std::{cmp::Reverse, fmt};

use super::{Call, Event, ItemId, Plan, line::Line, plan::Step, priorities::Priority};
use crate::item::{
    id_map::IdMap,
    stopping::{Stopping, WaitFor},
};

/// The starts that the inner strategy of a [`Wrapper`](super::Wrapper) has planned, and the attempts that they led to.
///
/// Starts stand in line by [priority](super::FairLimit::priority), and then in the order in which they were planned.
/// An input that replaces a waiting one takes over its turn. A start that must wait for canceled work to stop is
/// passed over until then. A batch counts once, under the id of its first item.
pub struct Starts {
    /// Every item, from its admission until it has ended and stopped.
    items: IdMap<ItemEntry>,
    /// The starts that would be passed on if there were room.
    waiting: Line<Place>,
    /// The starts that have been passed on, and whose attempts have not begun.
    passed: Line<Place>,
    running: usize,
    retrying: usize,
    stopping: Stopping,
    last_turn: u64,
}

/// A position in line. The smallest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    priority: Reverse<Priority>,
    is_in_front: Reverse<bool>,
    turn: u64,
    id: ItemId,
}

#[derive(Clone, Copy, Default)]
struct ItemEntry {
    next_attempt: NextAttempt,
    priority: Priority,
    /// The item's number in line. If it has none yet, it gets one when it is started.
    turn: Option<u64>,
    /// Whether the wrapper has sent it to the front. Unlike a turn, this does not pass to an input that replaces it.
    is_in_front: bool,
    /// Whether the wrapper holds it, whatever room there is.
    is_held: bool,
    /// Only an item's first attempt waits for earlier work to stop.
    has_had_attempt: bool,
}

impl ItemEntry {
    /// Whether the item is in one of the sets or counts of [`Starts`].
    #[inline]
    fn is_counted(&self) -> bool {
        match self.next_attempt {
            NextAttempt::Unplanned => false,
            NextAttempt::Planned { waits } => waits == 0 && !self.is_held,
            NextAttempt::Passed | NextAttempt::Running | NextAttempt::BackingOff => true,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum NextAttempt {
    /// The inner strategy has not started it.
    #[default]
    Unplanned,
    /// The inner strategy has started it. It joins the line when `waits` more pieces of earlier work have stopped.
    Planned { waits: u32 },
    /// Its start has been passed on to the outer wrapper or the pipeline.
    Passed,
    /// It has begun, and its work has not stopped.
    Running,
    /// The last attempt has failed, and the retry is not due yet.
    BackingOff,
}

impl Starts {
    /// How many attempts have begun and not stopped. Canceled or timed-out work counts until it is really gone.
    pub fn running(&self) -> usize {
        self.running
    }

    /// How many items wait for a retry that is not due yet.
    pub fn retrying(&self) -> usize {
        self.retrying
    }

    /// How many attempts would begin if there were room for all.
    pub fn ready(&self) -> usize {
        self.waiting.len() + self.passed.len()
    }

    /// Holds the item back until you call [`release`](Self::release). A start that has already gone through is not
    /// affected.
    pub fn hold(&mut self, id: ItemId) {
        self.update(id, |entry| entry.is_held = true);
    }

    /// Ends a [`hold`](Self::hold). The item has kept its turn.
    pub fn release(&mut self, id: ItemId) {
        self.update(id, |entry| entry.is_held = false);
    }

    /// Moves the item's next attempt to the back of the line. This works even if the item has not been started yet.
    pub fn send_to_back(&mut self, id: ItemId) {
        let turn = self.next_turn();
        self.update(id, |entry| (entry.turn, entry.is_in_front) = (Some(turn), false));
    }

    /// Puts the item's start ahead of the others of its priority. It does nothing if no start has been planned.
    pub fn send_to_front(&mut self, id: ItemId) {
        self.update(id, |entry| entry.is_in_front = entry.next_attempt != NextAttempt::Unplanned);
    }

    pub(super) fn new() -> Self {
        Self {
            items: IdMap::new(),
            waiting: Line::new(),
            passed: Line::new(),
            running: 0,
            retrying: 0,
            stopping: Stopping::default(),
            last_turn: 0,
        }
    }

    pub(super) fn knows(&self, id: ItemId) -> bool {
        self.items.get(id.0).is_some()
    }

    /// Whether the item's start has been passed on, and no `AttemptBegun` has been received for the item.
    pub(super) fn awaits_first_attempt(&self, id: ItemId) -> bool {
        matches!(
            self.items.get(id.0),
            Some(ItemEntry { next_attempt: NextAttempt::Passed, has_had_attempt: false, .. })
        )
    }

    pub(super) fn oldest_item(&self) -> Option<ItemId> {
        self.items.iter().next().map(|(id, _)| ItemId(id))
    }

    pub(super) fn add(&mut self, id: ItemId) {
        self.items.insert(id.0, ItemEntry::default());
    }

    pub(super) fn remove(&mut self, id: ItemId) {
        if let Some(entry) = self.items.remove(id.0).filter(ItemEntry::is_counted) {
            self.set_counted(id, &entry, false);
        }
    }

    /// Records what a call reports, before the inner strategy receives it.
    pub(super) fn before_call<I>(&mut self, call: &Call<'_, I>) {
        for item in call.ended() {
            if item.is_stopping() { self.mark_stopping(item.id()) } else { self.mark_stopped(item.id()) }
        }
        match *call {
            Call::Event(Event::AttemptBegun(id)) => self.update(id, |entry| {
                (entry.next_attempt, entry.has_had_attempt) = (NextAttempt::Running, true);
            }),
            Call::Event(Event::AttemptRecalled(id)) => self.set_next_attempt(id, NextAttempt::Passed),
            Call::Event(Event::AttemptFailed(id)) => self.set_next_attempt(id, NextAttempt::BackingOff),
            Call::Retry(id) => self.update(id, |entry| {
                (entry.next_attempt, entry.turn, entry.is_in_front) = (NextAttempt::Unplanned, None, false);
            }),
            _ => {}
        }
    }

    pub(super) fn mark_stopping(&mut self, id: ItemId) {
        self.stopping.insert(id);
    }

    fn mark_stopped(&mut self, id: ItemId) {
        if self.stopping.len() == 0 {
            return;
        }
        for freed in self.stopping.remove(id).into_iter().flatten() {
            self.update(freed, |entry| {
                if let NextAttempt::Planned { waits } = &mut entry.next_attempt {
                    *waits -= 1;
                }
            });
        }
    }

    /// Handles a step of the inner strategy, and returns whether to pass it on. A start is put in line, and is passed
    /// on as a `Hold`.
    pub(super) fn take_step(&mut self, step: &mut Step) -> bool {
        let (id, wait) = match *step {
            Step::Start(id) => (id, WaitFor::All),
            Step::StartNow(id) => (id, WaitFor::These(&[])),
            Step::StartAfter(id, ref ended) => (id, WaitFor::These(ended)),
            _ => {
                self.note_step(step);
                return true;
            }
        };
        let is_new = self.put_in_line(id, wait);
        *step = Step::Hold(id);
        is_new
    }

    fn note_step(&mut self, step: &Step) {
        match *step {
            // An inner wrapper takes its start back. The item keeps its turn for when that comes again.
            Step::Hold(id) => self.update(id, |entry| {
                if let NextAttempt::Planned { waits: 0 } | NextAttempt::Passed = entry.next_attempt {
                    entry.next_attempt = NextAttempt::Unplanned;
                }
            }),
            Step::Priority(id, priority) => self.update(id, |entry| entry.priority = priority),
            Step::PassPlace { from, to } => {
                if let Some(turn) = self.items.get(from.0).and_then(|entry| entry.turn) {
                    self.update(to, |entry| entry.turn = Some(entry.turn.map_or(turn, |own| own.min(turn))));
                }
            }
            _ => {}
        }
    }

    /// Returns `false`, and does nothing, if the item has ended or has been started already.
    fn put_in_line(&mut self, id: ItemId, wait: WaitFor<'_>) -> bool {
        let Some(&ItemEntry { next_attempt: NextAttempt::Unplanned, has_had_attempt, .. }) = self.items.get(id.0)
        else {
            return false;
        };
        let is_known = |id: &ItemId| self.items.get(id.0).is_some();
        let waits = if has_had_attempt { 0 } else { self.stopping.make_wait(id, wait, is_known) };
        let turn = self.next_turn();
        self.update(id, |entry| {
            entry.next_attempt = NextAttempt::Planned { waits };
            entry.turn.get_or_insert(turn);
        });
        true
    }

    /// Passes starts on, or takes them back, until two things hold. At most `room` starts have been passed on without
    /// beginning, and none of them has a lower priority than one that waits.
    ///
    /// This wrapper's steps in the plan begin at the index `mark`.
    pub(super) fn let_through(&mut self, room: usize, mark: usize, plan: &mut Plan) {
        loop {
            if self.passed.len() < room {
                let Some(next) = self.waiting.first() else { return };
                self.set_next_attempt(next.id, NextAttempt::Passed);
                // A start that goes through at once need not be held first.
                if matches!(plan.steps[mark..], [.., Step::Hold(id)] if id == next.id) {
                    plan.steps.pop();
                }
                plan.start_now(next.id);
                continue;
            }
            let Some(last) = self.passed.last() else { return };
            if self.passed.len() == room && self.waiting.first().is_none_or(|next| next.priority >= last.priority) {
                return;
            }
            self.set_next_attempt(last.id, NextAttempt::Planned { waits: 0 });
            plan.hold(last.id);
        }
    }

    fn next_turn(&mut self) -> u64 {
        self.last_turn += 1;
        self.last_turn
    }

    fn set_next_attempt(&mut self, id: ItemId, next_attempt: NextAttempt) {
        self.update(id, |entry| entry.next_attempt = next_attempt);
    }

    /// Changes an item's entry, and updates the sets and the counts to match.
    #[inline]
    fn update(&mut self, id: ItemId, change: impl FnOnce(&mut ItemEntry)) {
        let Some(entry) = self.items.get_mut(id.0) else { return };
        let before = *entry;
        change(entry);
        let after = *entry;
        if before.is_counted() {
            self.set_counted(id, &before, false);
        }
        if after.is_counted() {
            self.set_counted(id, &after, true);
        }
    }

    /// Adds an item to the set or the count that its entry belongs in, or removes it from there.
    ///
    /// The entry must be one that [is counted](ItemEntry::is_counted).
    fn set_counted(&mut self, id: ItemId, entry: &ItemEntry, is_counted: bool) {
        let count = |count: &mut usize| if is_counted { *count += 1 } else { *count -= 1 };
        let set = match entry.next_attempt {
            NextAttempt::Planned { .. } => &mut self.waiting,
            NextAttempt::Passed => &mut self.passed,
            NextAttempt::Running => return count(&mut self.running),
            NextAttempt::BackingOff => return count(&mut self.retrying),
            NextAttempt::Unplanned => return,
        };
        let place = Place {
            priority: Reverse(entry.priority),
            is_in_front: Reverse(entry.is_in_front),
            turn: entry.turn.unwrap_or_default(),
            id,
        };
        if is_counted {
            set.insert(place);
        } else {
            set.remove(place);
        }
    }
}

impl fmt::Debug for Starts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Starts");
        fields.field("ready", &self.ready()).field("running", &self.running).field("retrying", &self.retrying).finish()
    }
}
