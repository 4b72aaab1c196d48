//! Reading the clock for the times of a pipeline's transitions. The ledger stores each item's times.

use std::cell::Cell;

use crate::{Clock, Instant, Panic};

#[derive(Clone, Copy, Debug)]
pub(super) struct ItemTimes {
    pub(super) admitted_at: Instant,
    pub(super) changed_at: Instant,
}

pub(super) struct Times {
    clock: Clock,
    /// The last time that was read. Unless `is_unread`, it is the time of the changes that are in the journal.
    now: Cell<Instant>,
    /// Whether the clock has not been read for the changes in the journal.
    is_unread: Cell<bool>,
}

impl Times {
    pub(super) fn new(clock: &Clock) -> Self {
        Self { clock: clock.clone(), now: Cell::new(clock.now()), is_unread: Cell::new(false) }
    }

    /// Dates the changes in the journal. The time at which an item ends is not stored. So unless `must_be_stored`, the
    /// clock is read only when a view asks.
    #[inline]
    pub(super) fn date(&mut self, must_be_stored: bool) {
        self.is_unread.set(true);
        if must_be_stored {
            self.read_clock();
        }
    }

    pub(super) fn last_read(&self) -> Instant {
        self.now.get()
    }

    /// If the clock panics, this returns the last time, so that the pipeline goes on.
    fn read_clock(&self) -> Instant {
        if self.is_unread.replace(false)
            && let Ok(now) = Panic::catch(|| self.clock.now())
        {
            self.now.set(now);
        }
        self.now.get()
    }

    /// An item's times as of the last commit. `stored` is `None` for an item that has been admitted since.
    pub(super) fn committed(&self, stored: Option<ItemTimes>) -> ItemTimes {
        stored.unwrap_or(ItemTimes { admitted_at: self.now.get(), changed_at: self.now.get() })
    }

    /// The times of an item that has a transition in the journal.
    pub(super) fn changing(&self, stored: Option<ItemTimes>) -> ItemTimes {
        let changed_at = self.read_clock();
        ItemTimes { changed_at, ..self.committed(stored) }
    }
}
