//! When each live item was admitted, and when it last changed.

use super::journal::Journal;
use crate::{
    Clock, Instant, Panic,
    item::{ItemId, id_map::IdMap},
};

#[derive(Clone, Copy, Debug)]
pub(super) struct ItemTimes {
    pub(super) admitted_at: Instant,
    pub(super) changed_at: Instant,
}

pub(super) struct Times {
    /// The time of the changes that are in the journal.
    now: Instant,
    /// The times of each live item, as of the last commit.
    items: IdMap<ItemTimes>,
}

impl Times {
    pub(super) fn new(clock: &Clock) -> Self {
        Self { now: clock.now(), items: IdMap::new() }
    }

    /// Reads the time for the changes in the journal. If the clock panics, the last time is used, so that the pipeline
    /// goes on.
    #[inline]
    pub(super) fn read_clock(&mut self, clock: &Clock) {
        self.now = Panic::catch(|| clock.now()).unwrap_or(self.now);
    }

    /// An item's times as of the last commit.
    pub(super) fn committed(&self, id: ItemId) -> ItemTimes {
        self.items.get(id.0).copied().unwrap_or(ItemTimes { admitted_at: self.now, changed_at: self.now })
    }

    /// The times of an item that has a transition in the journal.
    pub(super) fn changing(&self, id: ItemId) -> ItemTimes {
        ItemTimes { changed_at: self.now, ..self.committed(id) }
    }

    #[inline]
    pub(super) fn commit(&mut self, journal: &Journal) {
        for change in journal.changes.iter().filter(|change| change.is_transition) {
            if change.ended.is_some() {
                self.items.remove(change.id.0);
            } else if let Some(times) = self.items.get_mut(change.id.0) {
                times.changed_at = self.now;
            } else {
                self.items.insert(change.id.0, ItemTimes { admitted_at: self.now, changed_at: self.now });
            }
        }
    }
}
