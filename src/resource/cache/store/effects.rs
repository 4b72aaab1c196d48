//! Bringing a key's fetch, waiters and timer into line with its entry, once an instant has committed.

use std::{
    mem,
    sync::{Arc, Weak},
};

use super::Store;
use crate::{
    CancelReason, Error, Key, Value,
    engine::{Core, Guarded, after_unlock},
    graph::{
        Context,
        timers::{Expire, TimerKey},
    },
    resource::{
        cache::records::{Id, Running},
        load::End,
    },
};

const DISPOSED: CancelReason = CancelReason::Disposed;

impl<K: Key, T: Value, E: Send + Sync + 'static> Store<K, T, E> {
    pub(in crate::resource::cache) fn act_on(&self, core: &Core, id: Id) {
        if !self.is_closed() {
            self.start_or_cancel_fetch(core, id);
            self.answer_if_loaded(id);
            self.set_or_cancel_eviction(core, id);
        }
    }

    /// Cancels all that is under way for a key.
    pub(super) fn dismiss(&self, core: &Core, id: Id) {
        self.answer(id, Err(Error::Canceled(DISPOSED)));
        let Some((running, eviction)) = self.records.with(id, |record| (record.running.take(), record.eviction.take()))
        else {
            return;
        };
        drop(running);
        eviction.inspect(|timer| Context::of(core.engine()).timers.cancel(*timer));
    }

    fn start_or_cancel_fetch(&self, core: &Core, id: Id) {
        let change = self.records.with(id, |record| {
            let round = record.entry.as_ref().and_then(|entry| entry.round_to_fetch());
            let is_right = record.running.as_ref().map(|running| running.round) == round;
            (!is_right).then(|| (record.running.take(), round, record.key.clone()))
        });
        let Some((old, round, key)) = change.flatten() else { return };
        drop(old);
        if let Some((round, fetcher)) = round.zip(self.fetcher.borrow().as_ref()) {
            let (serial, this) = (self.next_serial(), self.this.clone());
            let fetch = fetcher.start(core, key, false, move |core, end| match this.upgrade() {
                Some(store) => store.get(core).end_fetch(core, id, serial, end),
                None => core.discard(end),
            });
            self.records.with(id, |record| record.running = Some(Running { round, serial, _fetch: fetch }));
        }
    }

    fn answer_if_loaded(&self, id: Id) {
        let end = self.records.with(id, |record| {
            let load = &record.entry.as_ref().filter(|_| !record.is_asked && !record.waiters.is_empty())?.load;
            load.error.clone().map(Err).or_else(|| load.value.clone().map(Ok)).filter(|_| !load.is_loading)
        });
        if let Some(end) = end.flatten() {
            self.answer(id, end);
        }
    }

    fn answer(&self, id: Id, end: End<T, E>) {
        for waiter in self.records.with(id, |record| mem::take(&mut record.waiters)).unwrap_or_default().into_values() {
            let end = end.clone();
            after_unlock(|| waiter.settle(end.map(Arc::unwrap_or_clone)));
        }
    }

    fn set_or_cancel_eviction(&self, core: &Core, id: Id) {
        let Context { clock, timers, .. } = Context::of(core.engine());
        let state = self.records.with(id, |record| {
            (record.entry.as_ref().is_some_and(|entry| !entry.is_written() && !record.is_read()), record.eviction)
        });
        let timer = match state {
            Some((true, None)) => {
                let eviction = Arc::new(Eviction { store: self.this.clone(), id });
                Some(timers.set(clock.after(self.times.evict_after), self.timer_owner, eviction))
            }
            Some((false, Some(timer))) => {
                timers.cancel(timer);
                None
            }
            _ => return,
        };
        self.records.with(id, |record| record.eviction = timer);
    }
}

struct Eviction<K, T, E> {
    store: Weak<Guarded<Store<K, T, E>>>,
    id: Id,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Expire for Eviction<K, T, E> {
    fn expire(self: Arc<Self>, core: &Core, key: TimerKey) {
        let Some(store) = self.store.upgrade() else { return };
        let store = store.get(core);
        if store.records.with(self.id, |record| record.eviction.take_if(|set| *set == key)).flatten().is_some() {
            store.insist(core, &[self.id], &|_, entry, _, _| *entry = None);
        }
    }

    fn can_fire_late(&self) -> bool {
        true
    }
}
