//! The state of one key: its state machine, and the patches that optimistic writes apply to its value.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::records::Id;
use crate::{
    Instant, Load, Panic, Value,
    clock::Moment,
    engine::{Core, Guarded},
    pipeline::ItemLink,
    resource::machine::{Event, FetchState, Timing},
};

pub(super) type Change<T> = Box<dyn Fn(&mut T) + Send>;

/// An optimistic write.
pub(super) struct Write<T> {
    pub(super) patch: Guarded<Change<T>>,
    /// The write's item, if the write runs in a pipeline.
    pub(super) item: OnceLock<ItemLink>,
    /// The record that the write has patched. Keeping the id means that ending the write need not run the key's `Hash`.
    pub(super) record: OnceLock<Id>,
    /// A write can end while the send that adds its patch is still queued. This flag is used only under the graph's
    /// lock.
    pub(super) has_ended: AtomicBool,
}

impl<T> Write<T> {
    fn replaces(&self, earlier: &Self) -> bool {
        earlier.item.get().and_then(ItemLink::replaced_by).is_some_and(|later| Some(later) == self.item.get())
    }
}

#[derive(Clone)]
struct Patch<T> {
    write: Arc<Write<T>>,
    /// False if the value may already include the write, or has been reset. The write still prevents the entry from
    /// fetching.
    is_shown: bool,
}

/// When an unused entry is evicted. The number breaks ties between entries that were last used at the same time.
pub(super) type Expiry = (Instant, u64);

/// The part of a key's state that is rolled back with a transaction. Cloning it runs no user code.
pub(super) struct Entry<T, E> {
    pub(super) fetch: FetchState<T, E>,
    /// The patches of the unfinished writes, and of the writes that those have replaced, oldest first.
    patches: Vec<Patch<T>>,
    /// The value with the patches applied, if any patch is shown.
    patched: Option<Arc<T>>,
    /// `None` while the entry is in use or empty.
    pub(super) expiry: Option<Expiry>,
}

impl<T: Value, E> Entry<T, E> {
    pub(super) fn new(timing: Timing) -> Self {
        Self { fetch: FetchState::new(timing), patches: Vec::new(), patched: None, expiry: None }
    }

    pub(super) fn is_written(&self) -> bool {
        !self.patches.is_empty()
    }

    /// An empty entry has no row in the cache's table.
    pub(super) fn is_empty(&self) -> bool {
        self.fetch.is_empty() && !self.is_written()
    }

    pub(super) fn row(&self) -> Option<Load<T, E>> {
        let load = self.fetch.load();
        (!self.is_empty()).then(|| Load { value: self.patched.clone().or(load.value), ..load })
    }

    /// Applies an event to the state machine. If that changes the value, it applies the patches to the new value.
    pub(super) fn apply(&mut self, core: &Core, event: Event<T, E>, now: Moment) {
        let (is_reset, is_set) = (matches!(event, Event::Reset), matches!(event, Event::Set(_)));
        let old = self.fetch.value().cloned();
        self.fetch = self.fetch.next(event, now);
        if !self.is_written() || !is_reset && self.fetch.value().map(Arc::as_ptr) == old.as_ref().map(Arc::as_ptr) {
            return;
        }
        // A first value was fetched during the writes, so it may include any write that has started. Patching it could
        // count that write twice.
        let is_first = old.is_none() && !is_reset;
        let mut has_hidden = false;
        for Patch { write, is_shown } in &mut self.patches {
            let item = write.item.get();
            let may_be_included = is_first && item.is_none_or(ItemLink::has_begun);
            has_hidden |= may_be_included && *is_shown;
            *is_shown &= !(is_reset || may_be_included || is_set && item.is_some_and(ItemLink::has_succeeded));
        }
        self.apply_patches(core);
        self.hold(now);
        if has_hidden {
            self.fetch = self.fetch.next(Event::Invalidated, now);
        }
    }

    pub(super) fn update(&mut self, core: &Core, change: impl FnOnce(&mut T), now: Moment) {
        let mut value = self.fetch.value().cloned();
        if let Some(value) = &mut value {
            change(Arc::make_mut(value));
        }
        self.apply(core, Event::Updated(value), now);
    }

    pub(super) fn begin_write(&mut self, core: &Core, write: Arc<Write<T>>, now: Moment) {
        if !write.has_ended.load(Relaxed) {
            self.patched = patch(core, self.patched.take().or(self.fetch.value().cloned()), [&write]);
            self.patches.push(Patch { write, is_shown: true });
            self.hold(now);
        }
    }

    /// Ends a write, together with the writes that it has replaced. If another write of this entry has replaced this
    /// one, nothing happens until that other write ends.
    pub(super) fn end_write(&mut self, core: &Core, write: &Arc<Write<T>>, has_succeeded: bool, now: Moment) {
        if self.patches.iter().rev().any(|later| later.write.replaces(write)) {
            return;
        }
        let is_oldest = self.patches.first().is_some_and(|oldest| Arc::ptr_eq(&oldest.write, write));
        let ended = self.take_patches_of(write);
        if has_succeeded {
            let value = match self.patches.iter().any(|patch| patch.is_shown) {
                true => patch(core, self.fetch.value().cloned(), shown(&ended)),
                false => self.patched.take().or(self.fetch.value().cloned()),
            };
            self.fetch = self.fetch.next(Event::Updated(value), now);
        }
        // Making the oldest patch part of the value does not change what is shown, so the others need not be applied
        // again. In a long queue of writes, each patch therefore runs only twice.
        let has_folded_oldest = has_succeeded && ended.len() == 1 && is_oldest;
        if !has_folded_oldest {
            self.apply_patches(core);
        }
        self.fetch = self.fetch.next(Event::Invalidated, now);
        self.hold(now);
    }

    /// Ends a write after publishing its end has panicked. This hides every patch, since a patch may be what panics.
    pub(super) fn give_up_write(&mut self, write: &Arc<Write<T>>, panic: Panic, now: Moment) {
        self.take_patches_of(write);
        self.patches.iter_mut().for_each(|patch| patch.is_shown = false);
        self.fetch = self.fetch.next(Event::Panicked { panic, fetches_again: true }, now);
        self.hold(now);
        self.patched = None;
    }

    /// Removes the patches of a write and of the writes that it has replaced, directly or not. Returns them, oldest
    /// first.
    fn take_patches_of(&mut self, write: &Arc<Write<T>>) -> Vec<Patch<T>> {
        let mut ended: Vec<Patch<T>> = Vec::new();
        for index in (0..self.patches.len()).rev() {
            let earlier = &self.patches[index].write;
            if Arc::ptr_eq(earlier, write) || ended.iter().rev().any(|later| later.write.replaces(earlier)) {
                ended.push(self.patches.remove(index));
            }
        }
        ended.reverse();
        ended
    }

    fn apply_patches(&mut self, core: &Core) {
        let value = self.fetch.value().filter(|_| shown(&self.patches).next().is_some());
        self.patched = patch(core, value.cloned(), shown(&self.patches));
    }

    /// A value that is fetched during a write may or may not include it. So an entry that has a value does not fetch
    /// until its writes have ended.
    fn hold(&mut self, now: Moment) {
        self.fetch = self.fetch.next(Event::Held(self.is_written() && self.fetch.value().is_some()), now);
    }
}

fn shown<T>(patches: &[Patch<T>]) -> impl Iterator<Item = &Arc<Write<T>>> {
    patches.iter().filter(|patch| patch.is_shown).map(|patch| &patch.write)
}

fn patch<'a, T: Value>(
    core: &Core,
    value: Option<Arc<T>>,
    writes: impl IntoIterator<Item = &'a Arc<Write<T>>>,
) -> Option<Arc<T>> {
    let mut value = value?;
    writes.into_iter().for_each(|write| write.patch.get(core)(Arc::make_mut(&mut value)));
    Some(value)
}

impl<T: Clone, E> Clone for Entry<T, E> {
    fn clone(&self) -> Self {
        Self { fetch: self.fetch.clone(), patches: self.patches.clone(), patched: self.patched.clone(), ..*self }
    }
}
