//! The starts that a wrapper holds back, in the order in which it will let them through.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{Item, ItemId, Plan, Step};

/// Higher priorities go first, and among equal ones the lower turn.
type Place = (Reverse<i32>, u64, ItemId);

#[derive(Clone, Debug, Default)]
pub(super) struct Line {
    /// Every item, from its admission until it has ended and stopped.
    items: BTreeMap<ItemId, Standing>,
    waiting: BTreeMap<Place, Step>,
    last_turn: u64,
}

#[derive(Clone, Debug)]
struct Standing {
    priority: i32,
    /// An item that has none gets one with its start.
    turn: Option<u64>,
    start: Start,
}

/// What has become of the start of an item's next attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    Unplanned,
    Waiting,
    LetThrough,
}

impl Standing {
    fn place(&self, id: ItemId) -> Option<Place> {
        Some((Reverse(self.priority), self.turn.filter(|_| self.start == Start::Waiting)?, id))
    }
}

impl Line {
    pub(super) fn add(&mut self, id: ItemId) {
        self.items.insert(id, Standing { priority: 0, turn: None, start: Start::Unplanned });
    }

    /// Gives the item a turn behind all that have one.
    pub(super) fn send_to_back(&mut self, id: ItemId) {
        self.last_turn += 1;
        let turn = self.last_turn;
        self.change(id, |standing| standing.turn = Some(turn));
    }

    pub(super) fn set_priority(&mut self, id: ItemId, priority: i32) {
        self.change(id, |standing| standing.priority = priority);
    }

    /// The item's retry is due, so its next start counts again, and gets a new turn.
    pub(super) fn expect_retry(&mut self, id: ItemId) {
        self.change(id, |standing| (standing.turn, standing.start) = (None, Start::Unplanned));
    }

    /// Keeps a step of the inner strategy if it is a start, and else passes it on.
    pub(super) fn take(&mut self, step: Step, plan: &mut Plan) {
        if let Step::PassPlace { from, to } = step
            && let Some(turn) = self.items.get(&from).and_then(|standing| standing.turn)
        {
            self.change(to, |standing| standing.turn = Some(turn));
        }
        let Some(id) = step.starts() else { return plan.push(step) };
        if let Some(standing) = self.items.get_mut(&id).filter(|standing| standing.start == Start::Unplanned) {
            self.last_turn += 1;
            standing.start = Start::Waiting;
            let turn = *standing.turn.get_or_insert(self.last_turn);
            self.waiting.insert((Reverse(standing.priority), turn, id), step);
            plan.hold(id);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Lets starts through, in order, until `placed` has `places` items.
    pub(super) fn fill(&mut self, placed: &mut BTreeSet<ItemId>, places: usize, plan: &mut Plan) {
        while placed.len() < places
            && let Some((&(_, _, id), _)) = self.waiting.first_key_value()
        {
            self.let_through(id, plan);
            placed.insert(id);
        }
    }

    /// Plans the item's start out of turn. Returns whether one was waiting.
    pub(super) fn let_through(&mut self, id: ItemId, plan: &mut Plan) -> bool {
        self.withdraw(id).map(|start| plan.push(start)).is_some()
    }

    /// For items that have ended or stopped, once the inner strategy has had the chance to pass on their turns. One
    /// that is stopping stays in line, since it may be the first of a batch that waits for a retry.
    pub(super) fn forget<I>(&mut self, ended: &[Item<I>]) {
        for item in ended.iter().filter(|item| !item.is_stopping()) {
            self.withdraw(item.id());
            self.items.remove(&item.id());
        }
    }

    fn withdraw(&mut self, id: ItemId) -> Option<Step> {
        let standing = self.items.get_mut(&id)?;
        let place = standing.place(id);
        standing.start = if place.is_some() { Start::LetThrough } else { standing.start };
        self.waiting.remove(&place?)
    }

    fn change(&mut self, id: ItemId, change: impl FnOnce(&mut Standing)) {
        let Some(standing) = self.items.get_mut(&id) else { return };
        let start = standing.place(id).and_then(|place| self.waiting.remove(&place));
        change(standing);
        self.waiting.extend(standing.place(id).zip(start));
    }
}
