//! A cache's state. Entries change inside a transaction, and their fetches and timers follow once it has committed.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    mem,
    sync::{Arc, Weak},
    time::Duration,
};

use super::{
    entry::{Entry, Expiry},
    records::{Id, Record, Records},
};
use crate::{
    Key, Panic, Value,
    clock::Moment,
    engine::{Core, Engine, Guarded, WeakNode},
    graph::Context,
    resource::{
        driver::{Driver, Runner},
        machine::{Event, Timing},
    },
};

pub(super) type Shared<K, T, E> = Arc<Guarded<Store<K, T, E>>>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Eviction {
    pub(super) after: Duration,
    pub(super) max_unread: usize,
}

pub(super) struct Store<K, T, E> {
    this: Weak<Guarded<Self>>,
    pub(super) node: WeakNode,
    pub(super) records: Records<K, T, E>,
    eviction: Eviction,
    /// `None` once the cache has closed.
    runner: RefCell<Option<Runner<K, T, E>>>,
    serial: Cell<u64>,
    /// The time when the clock was last read, and the number of the hold of the graph's lock in which that happened.
    now: Cell<Option<(u64, Moment)>>,
    /// The unused entries, including the effect of the open transaction. The least recently used comes first.
    unread: RefCell<BTreeSet<(Expiry, Id)>>,
    /// The records whose readers or waiters have changed, and whose entries have not been updated yet.
    pub(super) new_demand: RefCell<Vec<Id>>,
    /// The records that the open transaction has edited, and whether it has reset any.
    pub(super) staged: RefCell<Vec<Id>>,
    pub(super) has_reset: Cell<bool>,
}

/// Applies changes that have no caller and must not be lost. No transaction may be open.
///
/// It first tries all the changes in one transaction. If that panics, it tries them one by one. A change that panics is
/// applied again with that panic, which it shows as an error without running user code. If even that fails, the entry
/// is changed and its row is left out of date.
pub(super) fn deliver_all<P>(
    core: &Core,
    parts: &[P],
    node: impl Fn(&P) -> WeakNode,
    change: impl Fn(&P, Option<&Panic>),
) {
    let edit = |part: &P, panic: Option<&Panic>| _ = core.edit(&node(part), || change(part, panic));
    if parts.len() > 1 && core.try_transaction(|| parts.iter().for_each(|part| edit(part, None))).is_ok() {
        return;
    }
    for part in parts {
        let mut panic = None;
        let is_shown = core.deliver(1, |failure| {
            panic = failure.map(|failure| failure.first.clone());
            edit(part, panic.as_ref());
        });
        if !is_shown {
            core.edit_unseen(&node(part), || change(part, panic.as_ref()));
        }
    }
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Store<K, T, E> {
    pub(super) fn new(
        engine: &Engine,
        node: WeakNode,
        (timing, eviction): (Timing, Eviction),
        runner: Runner<K, T, E>,
    ) -> Shared<K, T, E> {
        Arc::new_cyclic(|this| {
            let store = Self {
                this: this.clone(),
                node,
                records: Records::new(timing),
                eviction,
                runner: RefCell::new(Some(runner)),
                serial: Cell::new(0),
                now: Cell::new(None),
                unread: RefCell::default(),
                new_demand: RefCell::default(),
                staged: RefCell::default(),
                has_reset: Cell::new(false),
            };
            Guarded::new(engine, store)
        })
    }

    pub(super) fn next_serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }

    pub(super) fn now(&self, core: &Core) -> Moment {
        let now = Context::of(core.engine()).clock.moment();
        self.now.set(Some((core.visit_number(), now)));
        now
    }

    /// The time as it was last read during this hold of the graph's lock. So two readers that are created in one
    /// transaction agree on whether a value is stale.
    pub(super) fn shared_now(&self, core: &Core) -> Moment {
        self.now.get().filter(|(visit, _)| *visit == core.visit_number()).map_or_else(|| self.now(core), |(_, now)| now)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.runner.borrow().is_none()
    }

    pub(super) fn find_or_add(&self, key: K) -> Id {
        self.records.find_or_add(key, self.next_serial())
    }

    /// Wraps `job` in a callback that runs it only if the store still exists.
    pub(super) fn later<J: Fn(&Core, &Self) + Send + Sync>(
        &self,
        job: J,
    ) -> impl Fn(&Core) + Send + Sync + use<K, T, E, J> {
        let this = self.this.clone();
        move |core| {
            if let Some(store) = this.upgrade() {
                job(core, store.get(core));
            }
        }
    }

    /// Changes an entry in the open transaction. `change` receives a copy, so that it can call back into the cache. If
    /// it clears the entry's expiry, the eviction time restarts.
    pub(super) fn edit(&self, core: &Core, id: Id, change: impl FnOnce(&mut Entry<T, E>, Moment)) {
        let copy = self.records.with(id, |record| {
            let entry = record.next.get_or_insert_with(|| {
                self.staged.borrow_mut().push(id);
                record.entry.clone()
            });
            (entry.clone(), record.driver.called(), record.readers > 0 || record.waiters.is_awaited())
        });
        let Some((mut entry, called, is_read)) = copy else { return };
        let (old_expiry, now) = (entry.expiry, self.now(core));
        if let Some(called) = called {
            entry.apply(core, called, now);
        }
        change(&mut entry, now);
        let is_unread = !is_read && !entry.is_written() && !entry.is_empty();
        let renewed = || (now.after(self.eviction.after), self.next_serial());
        entry.expiry = is_unread.then(|| entry.expiry.unwrap_or_else(renewed));
        self.move_expiry(id, old_expiry, entry.expiry);
        let put = |it: &mut Record<K, T, E>| mem::replace(it.next.get_or_insert_with(|| it.entry.clone()), entry);
        core.discard(self.records.with(id, put));
    }

    pub(super) fn apply(&self, core: &Core, id: Id, event: Event<T, E>) {
        self.edit(core, id, |entry, now| entry.apply(core, event, now));
    }

    pub(super) fn apply_where(&self, core: &Core, which: impl Fn(&K) -> bool, event: fn() -> Event<T, E>) {
        for id in self.records.ids() {
            if self.records.key(id).is_some_and(|key| which(&key)) {
                self.apply(core, id, event());
            }
        }
    }

    pub(super) fn move_expiry(&self, id: Id, old: Option<Expiry>, new: Option<Expiry>) {
        if old != new {
            let unread = &mut *self.unread.borrow_mut();
            if let Some(old) = old {
                unread.remove(&(old, id));
            }
            unread.extend(new.zip(Some(id)));
        }
    }

    pub(super) fn evict_excess(&self, core: &Core) {
        let excess = self.unread.borrow().len().saturating_sub(self.eviction.max_unread);
        let oldest: Vec<Id> = self.unread.borrow().iter().take(excess).map(|(_, id)| *id).collect();
        oldest.into_iter().for_each(|id| self.edit(core, id, |entry, now| evict(core, entry, now)));
    }

    /// Applies `change` to each of these entries, through [`deliver_all`].
    pub(super) fn deliver(
        &self,
        core: &Core,
        ids: &[Id],
        change: impl Fn(Id, &mut Entry<T, E>, Option<&Panic>, Moment),
    ) {
        let edit = |id: &Id, panic: Option<&Panic>| self.edit(core, *id, |entry, now| change(*id, entry, panic, now));
        deliver_all(core, ids, |_| self.node.clone(), edit);
    }

    fn tick(&self, core: &Core, id: Id) {
        self.deliver(core, &[id], |_, entry, panic, now| match panic {
            _ if entry.expiry.is_some_and(|(deadline, _)| now.has_reached(deadline)) => evict(core, entry, now),
            None => entry.apply(core, Event::Tick, now),
            Some(panic) => entry.apply(core, Event::Panicked { panic: panic.clone(), fetches_again: false }, now),
        });
    }

    /// Updates a key's fetch, timer and waiters to match its entry, once a transaction has committed.
    pub(super) fn run_effects(&self, core: &Core, id: Id) {
        let Some(runner) = &*self.runner.borrow() else { return };
        // Take the driver out of the record, because dropping a fetch can drop user values, which may call back.
        let parts = self.records.with(id, |record| {
            let (fetch, driver) = (record.entry.fetch.clone(), mem::replace(&mut record.driver, Driver::new()));
            (record.key.clone(), fetch, record.entry.expiry, driver)
        });
        let Some((key, fetch, expiry, mut driver)) = parts else { return };
        let now = self.shared_now(core);
        let deadline = fetch.deadline(now).into_iter().chain(expiry.map(|(at, _)| now.on_the_clock(at))).min();
        driver.follow(runner, &fetch, &key, id);
        driver.set_timer(runner, deadline, self.later(move |core, store| store.tick(core, id)));
        self.records.with(id, |record| record.driver = driver);
        self.answer_waiters(core, id);
    }

    /// Stops every entry from loading, and then cancels all fetches, timers and waiters. No transaction may be open.
    pub(super) fn close(&self, core: &Core) {
        let Some(runner) = self.runner.take() else { return };
        let ids = self.records.ids();
        self.deliver(core, &ids, |_, entry, _, now| entry.apply(core, Event::Wanted(false), now));
        ids.into_iter().for_each(|id| core.discard(self.records.remove(id)));
        self.unread.take();
        core.discard(runner);
    }
}

fn evict<T: Value, E>(core: &Core, entry: &mut Entry<T, E>, now: Moment) {
    entry.apply(core, Event::Wanted(false), now);
    entry.apply(core, Event::Reset, now);
}
