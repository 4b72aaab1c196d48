//! Changing entries inside an instant, and what makes a cache change them by itself: readers, fetches and writes.

mod effects;

use std::{
    cell::{Cell, RefCell},
    mem,
    sync::{Arc, Weak},
    time::Duration,
};

use super::{
    entry::{Entry, SharedWrite, WriteEnd},
    records::{Id, Records},
};
use crate::{
    CancelReason, Error, Instant, Key, Panic, Promise, Value,
    engine::{Core, Engine, Guarded, WeakNode, When, after_unlock},
    graph::Context,
    resource::{
        fetcher::{CommitFlag, Fetcher},
        load::End,
    },
};

pub(super) type Shared<K, T, E> = Arc<Guarded<Store<K, T, E>>>;

/// Is given a record's id, its entry, whether it has readers, and the panic of the first try if this is a later one.
type Change<'a, T, E> = dyn Fn(Id, &mut Option<Entry<T, E>>, bool, Option<&Panic>) + 'a;

#[derive(Clone, Copy)]
pub(super) struct Times {
    pub(super) stale_after: Duration,
    pub(super) evict_after: Duration,
}

pub(super) struct Store<K, T, E> {
    this: Weak<Guarded<Self>>,
    pub(super) node: WeakNode,
    pub(super) records: Records<K, T, E>,
    times: Times,
    /// `None` once the cache has closed.
    fetcher: RefCell<Option<Fetcher<K, T, E>>>,
    timer_owner: u64,
    serial: Cell<u64>,
    /// The time, as it was first read in a visit, so that two readers in one instant judge an entry's age alike.
    now: Cell<Option<(u64, Instant)>>,
    /// The records whose readers have changed in a way that their entries have yet to hear of.
    unattended: RefCell<Vec<Id>>,

    // Of the open instant.
    pub(super) staged: RefCell<Vec<Id>>,
    pub(super) has_reset: Cell<bool>,
    /// The table is to be left as it is.
    pub(super) is_silent: Cell<bool>,
    pub(super) committed: CommitFlag,
}

/// What a reader finds when it comes to a key.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrival {
    is_due: bool,
    pub(super) shows_loading: bool,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Store<K, T, E> {
    pub(super) fn new(engine: &Engine, times: Times, fetcher: Fetcher<K, T, E>) -> Shared<K, T, E> {
        Arc::new_cyclic(|this| {
            let store = Self {
                this: this.clone(),
                node: engine.weak_node(),
                records: Records::new(),
                times,
                fetcher: RefCell::new(Some(fetcher)),
                timer_owner: Context::of(engine).timers.new_owner(),
                serial: Cell::new(0),
                now: Cell::new(None),
                unattended: RefCell::default(),
                staged: RefCell::default(),
                has_reset: Cell::new(false),
                is_silent: Cell::new(false),
                committed: CommitFlag::default(),
            };
            Guarded::new(engine, store)
        })
    }

    fn next_serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }

    pub(super) fn now(&self, core: &Core) -> Instant {
        let known = self.now.get().filter(|(visit, _)| *visit == core.visit_number());
        let now = known.map_or_else(|| Context::of(core.engine()).clock.now(), |(_, now)| now);
        self.now.set(Some((core.visit_number(), now)));
        now
    }

    pub(super) fn is_closed(&self) -> bool {
        self.fetcher.borrow().is_none()
    }

    pub(super) fn find_or_add(&self, key: K) -> Id {
        self.records.find_or_add(key, self.next_serial())
    }

    /// `job`, for later, if the store is still there by then.
    fn later<J: FnOnce(&Core, &Self) + Send>(&self, job: J) -> impl FnOnce(&Core) + Send + use<K, T, E, J> {
        let this = self.this.clone();
        move |core| this.upgrade().map_or((), |store| job(core, store.get(core)))
    }

    // ---- Inside a transaction's body

    /// Has the node run in the open instant, and lets `edit` change entries, unless the cache has ended.
    pub(super) fn open(&self, core: &Core, edit: impl FnOnce(&Core, &Self) + Send + 'static) {
        if self.is_closed() || !self.wake(core) {
            return core.discard(edit);
        }
        core.within_that_of(&self.node, || core.function(|| edit(core, self)));
    }

    fn wake(&self, core: &Core) -> bool {
        core.watch_instant(&self.node);
        core.wake(&self.node)
    }

    /// `change` gets a copy of the entry, and whether it has readers. So if it panics, the entry is as it was.
    fn edit(&self, core: &Core, id: Id, change: impl FnOnce(&mut Option<Entry<T, E>>, bool)) {
        let copy = self.records.with(id, |record| {
            if record.staged.is_none() {
                record.staged = Some(record.entry.clone());
                self.staged.borrow_mut().push(id);
            }
            (record.newest().cloned(), record.is_read())
        });
        let Some((mut entry, is_read)) = copy else { return };
        change(&mut entry, is_read);
        core.discard(self.records.with(id, |record| record.staged.replace(entry)));
    }

    pub(super) fn edit_key(&self, core: &Core, key: K, change: impl FnOnce(&mut Option<Entry<T, E>>, bool)) {
        self.edit(core, self.find_or_add(key), change);
    }

    pub(super) fn edit_where(&self, core: &Core, which: impl Fn(&K) -> bool, change: fn(&mut Entry<T, E>, bool)) {
        let mut ids = self.records.ids();
        ids.retain(|id| self.records.key(*id).is_some_and(|key| which(&key)));
        for id in ids {
            self.edit(core, id, |entry, is_read| _ = entry.as_mut().map(|entry| change(entry, is_read)));
        }
    }

    // ---- Transactions of the cache's own

    /// Makes a change that must not be lost, with no transaction open. If its instant fails, each entry is tried alone,
    /// and then given the panic, with which `change` must run no user code. If the graph refuses even that, the entry
    /// changes without its row.
    fn insist(&self, core: &Core, ids: &[Id], change: &Change<'_, T, E>) {
        let attempt = |panic: Option<&Panic>| {
            let edit = |id: &Id| self.edit(core, *id, |entry, is_read| change(*id, entry, is_read, panic));
            self.committed.transact(core, || {
                if self.wake(core) {
                    core.within_that_of(&self.node, || core.function(|| ids.iter().for_each(edit)));
                }
            })
        };
        let Err(panic) = attempt(None) else { return };
        if ids.len() > 1 {
            return ids.iter().for_each(|id| self.insist(core, &[*id], change));
        }
        let Err(again) = attempt(Some(&panic)) else { return };
        core.engine().report(again);
        self.is_silent.set(true);
        let _cannot_fail = attempt(Some(&panic));
        self.is_silent.set(false);
    }

    /// Tells entries of their readers' coming and going, in one transaction.
    fn attend(&self, core: &Core) {
        let mut ids = self.unattended.take();
        ids.sort_unstable();
        ids.dedup();
        let take_request = |id: &Id| {
            let taken = self.records.with(*id, |record| {
                record.shows_loading = false;
                mem::take(&mut record.is_asked)
            });
            taken == Some(true)
        };
        let asked: Vec<_> = ids.iter().copied().filter(take_request).collect();
        if ids.is_empty() {
            return;
        }
        self.insist(core, &ids, &|id, entry, is_read, panic| match (is_read, asked.binary_search(&id), panic) {
            (false, ..) => _ = entry.as_mut().map(Entry::stop),
            (true, Ok(_), None) => entry.get_or_insert_default().ask(),
            (true, Ok(_), Some(panic)) => entry.get_or_insert_default().fail(Error::Panicked(panic.clone())),
            (true, Err(_), _) => {}
        });
    }

    fn end_fetch(&self, core: &Core, id: Id, serial: u64, end: End<T, E>) {
        let running = self.records.with(id, |record| record.running.take_if(|running| running.serial == serial));
        if running.flatten().is_some() {
            self.insist(core, &[id], &|_, entry, _, panic| {
                let Some(entry) = entry else { return };
                match panic.map_or_else(|| end.clone(), |panic| Err(Error::Panicked(panic.clone()))) {
                    Ok(value) => entry.receive(core, value, self.now(core)),
                    Err(error) => entry.fail(error),
                }
            });
        }
        core.discard(end);
    }

    pub(super) fn end_write(&self, core: &Core, key: K, write: &SharedWrite<T>, how: WriteEnd) {
        write.get(core).has_ended.set(true);
        let Some(id) = core.read(move || self.records.find(&{ key })) else { return };
        self.insist(core, &[id], &|_, entry, is_read, panic| match (entry, panic) {
            (Some(entry), None) => entry.end_write(core, write, how, is_read),
            (Some(entry), Some(panic)) => entry.give_up_patches(write, panic.clone()),
            (None, _) => {}
        });
    }

    // ---- Readers and waiters

    pub(super) fn arrival(&self, core: &Core, id: Option<Id>, when: When) -> Arrival {
        if self.is_closed() {
            return Arrival::default();
        }
        let now = self.now(core);
        let known = id.and_then(|id| {
            self.records.with(id, |record| {
                let entry = if when == When::Before { record.entry.as_ref() } else { record.newest() };
                let is_due = entry.is_none_or(|entry| entry.is_due(now, self.times.stale_after));
                Arrival { is_due, shows_loading: record.shows_loading || is_due && record.readers == 0 }
            })
        });
        known.unwrap_or(Arrival { is_due: true, shows_loading: true })
    }

    /// At the commit of the instant in which the reader comes. It runs no user code.
    pub(super) fn add_reader(&self, core: &Core, id: Id, arrival: Arrival) {
        let needs_attention = self.records.with(id, |record| {
            record.readers += 1;
            record.is_asked |= arrival.is_due;
            record.shows_loading |= arrival.shows_loading;
            arrival.is_due || record.readers == 1
        });
        if needs_attention == Some(true) {
            self.unattended.borrow_mut().push(id);
            core.schedule_first(self.later(|core, store| store.attend(core)));
        }
    }

    /// The entry hears after the work that is queued, in which another reader may come.
    pub(super) fn remove_reader(&self, core: &Core, id: Id) {
        let was_last = self.records.with(id, |record| {
            record.readers -= 1;
            record.readers == 0
        });
        if was_last == Some(true) {
            self.unattended.borrow_mut().push(id);
            core.engine().schedule(self.later(|core, store| store.attend(core)));
        }
    }

    /// With no transaction open.
    pub(super) fn add_waiter(&self, core: &Core, key: K, promise: Promise<T, Arc<E>>) {
        if self.is_closed() || promise.is_canceled() {
            core.discard(key);
            return after_unlock(|| promise.settle(Err(Error::Canceled(CancelReason::Disposed))));
        }
        let (id, serial, engine) = (core.read(|| self.find_or_add(key)), self.next_serial(), core.engine().share());
        let leave = self.later(move |core, store| {
            core.discard(store.records.with(id, |record| record.waiters.remove(&serial)));
            store.unattended.borrow_mut().push(id);
            store.attend(core);
        });
        promise.on_cancel(move || engine.schedule_without_waiting(leave));
        let is_due = self.arrival(core, Some(id), When::Before).is_due;
        self.records.with(id, |record| {
            record.waiters.insert(serial, promise);
            record.is_asked |= is_due;
        });
        self.unattended.borrow_mut().push(id);
        self.attend(core);
    }

    /// Ends all loading, and then all that the cache has under way. With no transaction open.
    pub(super) fn close(&self, core: &Core) {
        let Some(fetcher) = self.fetcher.take() else { return };
        let ids = self.records.ids();
        ids.iter().for_each(|id| self.dismiss(core, *id));
        self.insist(core, &ids, &|_, entry, _, _| _ = entry.as_mut().map(Entry::stop));
        ids.into_iter().for_each(|id| core.discard(self.records.remove(id)));
        core.discard(fetcher);
    }
}
