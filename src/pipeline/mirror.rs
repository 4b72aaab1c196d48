//! The snapshot behind the `items` cell. It is updated from the journal, so each version shares most of the one before.

use std::{any::Any, mem};

use super::{control::Mirror, ledger::Ledger};
use crate::{
    Value,
    item::{Item, Progress, items::Items, snapshot::Snapshot},
};

pub(super) struct TypedMirror<I> {
    snapshot: Snapshot<I>,
    /// How many entries of the journal it has applied.
    seen: usize,
    /// How many changes it has applied since anything read it.
    unread: usize,
}

impl<I: Value> TypedMirror<I> {
    /// The mirror in `place`, which is made if there is none.
    pub(super) fn of<'a>(place: &'a mut Option<Box<dyn Mirror>>, ledger: &Ledger) -> &'a mut Self {
        let mirror = place.get_or_insert_with(|| {
            let snapshot = Snapshot::of(ledger.typed::<I>().items().iter());
            Box::new(Self { snapshot, seen: ledger.journal.changes.len(), unread: 0 })
        });
        let mirror: &mut Self =
            (&mut **mirror as &mut dyn Any).downcast_mut().expect("a mirror does not have its pipeline's type");
        mirror.unread = 0;
        mirror
    }

    fn catch_up(&mut self, ledger: &Ledger) {
        let (live, changes) = (ledger.typed::<I>().items(), &ledger.journal.changes);
        let unseen = &changes[mem::replace(&mut self.seen, changes.len())..];
        for id in unseen.chunk_by(|a, b| a.id == b.id).map(|of_one_item| of_one_item[0].id) {
            let item = live.get(id);
            if item.map(|item| item.progress) != self.snapshot.get(id).map(|item| item.progress) {
                self.snapshot.set(id, item.map(Item::frozen));
            }
        }
    }

    pub(super) fn now(&mut self, ledger: &Ledger) -> Items<I> {
        self.catch_up(ledger);
        Items::frozen(self.snapshot.clone(), ledger.typed::<I>().items().first_queued().map(Item::id))
    }

    /// The items as they were before the changes in the journal.
    pub(super) fn before(&mut self, ledger: &Ledger) -> Items<I> {
        self.catch_up(ledger);
        let roster = ledger.typed::<I>();
        let changes = &ledger.journal.changes;
        let mut snapshot = self.snapshot.clone();
        for change in changes.iter().rev() {
            let item = change.ended.map(|place| roster.ended_item(place)).or(snapshot.get(change.id));
            snapshot.set(change.id, item.zip(change.before).map(|(item, before)| item.frozen_at(before.progress)));
        }
        let candidates = changes.iter().map(|change| change.id).chain(roster.items().first_queued().map(Item::id));
        let queued = candidates.filter(|id| snapshot.get(*id).is_some_and(|item| item.progress == Progress::Queued));
        let first_queued = queued.min();
        Items::frozen(snapshot, first_queued)
    }
}

impl<I: Value> Mirror for TypedMirror<I> {
    /// A mirror that no cell reads is kept until updating it has cost as much as building a new one would.
    fn settle(&mut self, ledger: &Ledger, is_read: bool) -> (bool, Box<dyn Any>) {
        self.unread = if is_read { 0 } else { self.unread + ledger.journal.changes.len() };
        self.catch_up(ledger);
        self.seen = 0;
        (self.unread <= ledger.live_count(), Box::new(self.snapshot.take_removed()))
    }
}
