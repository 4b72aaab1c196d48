//! The calls of `Cache::fetch` that are waiting for a result.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, OnceLock},
};

use super::{Cache, records::Id, store::Store};
use crate::{
    CancelReason, Deferred, Error, Key, Promise, Value,
    engine::{AnyHandle, Core, after_unlock},
    graph::Context,
    promise::Tag,
    resource::machine::FetchResult,
};

type Answer<T, E> = Box<dyn FnOnce(FetchResult<T, E>) + Send>;

/// One call of `fetch`. If it is dropped without a result, the call ends as `Canceled`.
struct Waiter<T, E> {
    answer: Option<Answer<T, E>>,
    /// Keeps the cache alive. It becomes `None` when the caller drops the `Deferred` without having set a callback.
    cache: Option<AnyHandle>,
}

impl<T, E> Drop for Waiter<T, E> {
    fn drop(&mut self) {
        if let Some(answer) = self.answer.take() {
            answer(Err(Error::Canceled(CancelReason::Disposed)));
        }
    }
}

/// The serial number of the first fetch that is new enough for a call, and a number that identifies the call.
type Ticket = (u64, u64);

pub(super) struct Waiters<T, E> {
    all: BTreeMap<Ticket, Waiter<T, E>>,
    /// How many of the waiters still have a caller that can receive the result.
    awaited: usize,
}

impl<T, E> Waiters<T, E> {
    pub(super) fn new() -> Self {
        Self { all: BTreeMap::new(), awaited: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.awaited > 0
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Waiter<T, E>> {
        let waiter = self.all.remove(&ticket)?;
        self.awaited -= usize::from(waiter.cache.is_some());
        Some(waiter)
    }
}

struct OnDrop(Box<dyn Fn() + Send + Sync>);

impl Tag for OnDrop {
    fn dropped_unread(&self) {
        self.0();
    }
}

pub(super) fn call<K: Key, T: Value, E: Send + Sync + 'static>(cache: &Cache<K, T, E>, key: K) -> Deferred<T, Arc<E>> {
    let (engine, store) = (cache.engine(), cache.store.clone());
    let (promise, deferred) = Promise::new(&Context::of(engine).executor);
    // The waiter's record and ticket. This is set to `None` if the `Deferred` is canceled or dropped while the call is
    // still queued.
    let registration = Arc::new(OnceLock::<Option<(Id, Ticket)>>::new());
    let on_leaving = |is_canceled: bool| {
        let engine = engine.share();
        let store = Arc::downgrade(&store);
        let registration = registration.clone();
        move || {
            let (store, registration) = (store.clone(), registration.clone());
            engine.schedule_without_waiting(move |core| {
                if let Some((store, (id, ticket))) = store.upgrade().zip(*registration.get_or_init(|| None)) {
                    store.get(core).leave(core, id, ticket, is_canceled);
                }
            });
        }
    };
    promise.on_cancel(on_leaving(true));
    let deferred = deferred.with_tag(Arc::new(OnDrop(Box::new(on_leaving(false)))));
    let node = cache.resets.0.as_any().clone();
    engine.schedule(move |core| {
        let (store, is_canceled) = (store.get(core), promise.is_canceled());
        let answer = |end: FetchResult<T, E>| after_unlock(|| promise.settle(end.map(Arc::unwrap_or_clone)));
        let mut waiter = Waiter { answer: Some(Box::new(answer)), cache: Some(node) };
        if store.is_closed() || is_canceled {
            return core.discard(key);
        }
        let (id, now) = (core.read(|| store.find_or_add(key)), store.now(core));
        store.records.with(id, |record| {
            let ticket = (record.entry.fetch.first_good_serial(now), store.next_serial());
            match registration.set(Some((id, ticket))) {
                Ok(()) => record.waiters.awaited += 1,
                Err(_) => core.discard(waiter.cache.take()),
            }
            record.waiters.all.insert(ticket, waiter);
            record.is_asked |= ticket.0 > 0;
        });
        store.note_demand_now(core, id);
    });
    deferred
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Store<K, T, E> {
    /// Handles a `Deferred` that was canceled or dropped. If it was only dropped, the fetch continues, but the call no
    /// longer keeps the entry or the cache alive.
    fn leave(&self, core: &Core, id: Id, ticket: Ticket, is_canceled: bool) {
        let has_left = self.records.with(id, |record| {
            let mut waiter = record.waiters.remove(ticket)?;
            core.discard(waiter.cache.take());
            if is_canceled {
                core.discard(waiter)
            } else {
                _ = record.waiters.all.insert(ticket, waiter)
            }
            Some(())
        });
        if has_left.flatten().is_some() {
            self.note_demand_now(core, id);
        }
    }

    pub(super) fn answer_waiters(&self, core: &Core, id: Id) {
        let has_answered = self.records.with(id, |record| {
            let (fetch, waiters) = (&record.entry.fetch, &mut record.waiters);
            let count = waiters.all.len();
            while let Some((ticket, end)) = waiters.all.keys().next().and_then(|it| Some((*it, fetch.answer(it.0)?))) {
                if let Some(answer) = waiters.remove(ticket).and_then(|mut waiter| waiter.answer.take()) {
                    answer(end);
                }
            }
            if !fetch.is_wanted() && !waiters.is_awaited() {
                // The entry has been evicted.
                core.discard(mem::take(&mut waiters.all));
            }
            waiters.all.len() < count
        });
        if has_answered == Some(true) {
            self.note_demand_later(core.engine(), id);
        }
    }
}
