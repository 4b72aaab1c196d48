//! What is known of one key, and every way in which that changes. Nothing here starts or cancels anything.

use std::{cell::Cell, sync::Arc, time::Duration};

use crate::{
    Error, Instant, Load, Panic, Value,
    engine::{Core, Engine, Guarded},
};

/// An optimistic write.
pub(super) struct Write<T> {
    patch: Box<dyn Fn(&mut T) + Send>,
    /// A write can end while its beginning still waits its turn, and must not begin after that.
    pub(super) has_ended: Cell<bool>,
}

pub(super) type SharedWrite<T> = Arc<Guarded<Write<T>>>;

impl<T> Write<T> {
    pub(super) fn new(engine: &Engine, patch: impl Fn(&mut T) + Send + 'static) -> SharedWrite<T> {
        Arc::new(Guarded::new(engine, Self { patch: Box::new(patch), has_ended: Cell::new(false) }))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WriteEnd {
    Made,
    Refused,
    Unknown,
}

/// Cloning one runs no user code.
pub(super) struct Entry<T, E> {
    /// What readers are to show. Its value is `fetched` with the patches over it.
    pub(super) load: Load<T, E>,
    fetched: Option<Arc<T>>,
    /// When that arrived, or `None` if it is known to be stale.
    arrived: Option<Instant>,
    /// Oldest first. Those of writes that have been made stay until the next value.
    patches: Vec<SharedWrite<T>>,
    under_way: Vec<SharedWrite<T>>,
    /// Grows whenever a fetch that is under way will no longer do.
    round: u64,
}

impl<T: Value, E> Entry<T, E> {
    /// Whether a reader that comes now asks for a fetch.
    pub(super) fn is_due(&self, now: Instant, stale_after: Duration) -> bool {
        !self.load.is_loading && self.arrived.is_none_or(|at| now.saturating_duration_since(at) >= stale_after)
    }

    pub(super) fn is_written(&self) -> bool {
        !self.under_way.is_empty()
    }

    /// The round that a fetch should be running for, if any. A value fetched during a write may or may not hold it.
    pub(super) fn round_to_fetch(&self) -> Option<u64> {
        (self.load.is_loading && !(self.is_written() && self.fetched.is_some())).then_some(self.round)
    }

    pub(super) fn ask(&mut self) {
        if !self.load.is_loading {
            self.invalidate(true);
        }
    }

    pub(super) fn stop(&mut self) {
        self.load.is_loading = false;
    }

    pub(super) fn invalidate(&mut self, is_read: bool) {
        self.arrived = None;
        self.round += 1;
        self.load = if is_read { self.load.loading() } else { self.load.stopped() };
    }

    pub(super) fn reset(&mut self, is_read: bool) {
        (self.load, self.fetched, self.patches) = Default::default();
        self.invalidate(is_read);
    }

    pub(super) fn receive(&mut self, core: &Core, value: Arc<T>, now: Instant) {
        (self.load, self.fetched, self.arrived) = (Load::default(), Some(value), Some(now));
        self.patches.retain(|write| !write.get(core).has_ended.get());
        self.apply_patches(core);
    }

    pub(super) fn fail(&mut self, error: Error<Arc<E>>) {
        (self.load, self.arrived) = (self.load.ended(Err(error)), None);
    }

    pub(super) fn update(&mut self, core: &Core, change: impl FnOnce(&mut T)) {
        let Some(value) = &mut self.fetched else { return };
        change(Arc::make_mut(value));
        self.round += 1;
        self.apply_patches(core);
    }

    pub(super) fn begin_write(&mut self, core: &Core, write: SharedWrite<T>) {
        if !write.get(core).has_ended.get() {
            if let Some(value) = &mut self.load.value {
                (write.get(core).patch)(Arc::make_mut(value));
            }
            self.patches.push(write.clone());
            self.under_way.push(write);
        }
    }

    pub(super) fn end_write(&mut self, core: &Core, write: &SharedWrite<T>, how: WriteEnd, is_read: bool) {
        self.under_way.retain(|other| !Arc::ptr_eq(other, write));
        let place = self.patches.iter().position(|other| Arc::ptr_eq(other, write));
        if let Some(place) = place.filter(|_| how != WriteEnd::Made || self.fetched.is_none()) {
            self.patches.remove(place);
            self.apply_patches(core);
        }
        if !self.is_written() {
            // No patch can be taken back any more, so they need not pile up while no value comes.
            (self.fetched, self.patches) = (self.load.value.clone(), Vec::new());
        }
        if how != WriteEnd::Refused {
            self.invalidate(is_read);
        }
    }

    /// Ends a write whose end could not be shown. It drops every patch, since one of them may be what panics.
    pub(super) fn give_up_patches(&mut self, write: &SharedWrite<T>, panic: Panic) {
        self.under_way.retain(|other| !Arc::ptr_eq(other, write));
        (self.load.value, self.patches) = (self.fetched.clone(), Vec::new());
        self.fail(Error::Panicked(panic));
    }

    fn apply_patches(&mut self, core: &Core) {
        self.load.value = self.fetched.clone();
        if let Some(value) = &mut self.load.value {
            self.patches.iter().for_each(|write| (write.get(core).patch)(Arc::make_mut(value)));
        }
    }
}

impl<T, E> Default for Entry<T, E> {
    fn default() -> Self {
        let (load, fetched, arrived, patches, under_way, round) = Default::default();
        Self { load, fetched, arrived, patches, under_way, round }
    }
}

impl<T, E> Clone for Entry<T, E> {
    fn clone(&self) -> Self {
        let (patches, under_way) = (self.patches.clone(), self.under_way.clone());
        Self { load: self.load.clone(), fetched: self.fetched.clone(), patches, under_way, ..*self }
    }
}
