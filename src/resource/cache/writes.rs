//! Starting an optimistic write, and applying its result to the cache.

use std::{
    any::Any,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{
    Cache,
    entry::{Change, Write},
    store::{Shared, deliver_all},
};
use crate::{
    Deferred, Key, Panic, Promise, Value,
    engine::{Core, Engine, Guarded, WeakNode, after_unlock, is_in_any_graph},
    graph::Context,
    pipeline::ItemLink,
    promise::Tag,
    sync::Mutex,
};

/// The patch that one write has in one cache, with the cache's types erased.
trait Part: Send + Sync {
    fn node(&self, core: &Core) -> WeakNode;
    fn end(&self, core: &Core, has_succeeded: bool, failure: Option<&Panic>);
}

struct EntryPart<K, T, E> {
    store: Shared<K, T, E>,
    key: K,
    write: Arc<Write<T>>,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Part for EntryPart<K, T, E> {
    fn node(&self, core: &Core) -> WeakNode {
        self.store.get(core).node.clone()
    }

    fn end(&self, core: &Core, has_succeeded: bool, failure: Option<&Panic>) {
        let store = self.store.get(core);
        self.write.has_ended.store(true, Relaxed);
        let known = self.write.record.get().copied().filter(|id| store.records.key(*id).is_some());
        let Some(id) = known.or_else(|| store.records.find(&self.key)) else { return };
        store.edit(core, id, |entry, now| match failure {
            None => entry.end_write(core, &self.write, has_succeeded, now),
            Some(panic) => entry.give_up_write(&self.write, panic.clone(), now),
        });
    }
}

/// The parts of one write, which all end in one transaction. The group is attached to the write's `Deferred`, so that
/// another cache can join it.
struct Group {
    engine: Arc<Engine>,
    /// Empty once the write has ended.
    parts: Mutex<Vec<Arc<dyn Part>>>,
}

impl Tag for Group {}

impl Group {
    fn join(&self, engine: &Engine, part: &Arc<dyn Part>) -> bool {
        let mut parts = self.parts.lock();
        let can_join = std::ptr::eq(&*self.engine, engine) && !parts.is_empty();
        if can_join {
            parts.push(part.clone());
        }
        can_join
    }
}

/// Ends these parts of a write. No transaction may be open.
fn end(core: &Core, parts: Vec<Arc<dyn Part>>, has_succeeded: bool) {
    deliver_all(core, &parts, |part| part.node(core), |part, failure| part.end(core, has_succeeded, failure));
    parts.into_iter().for_each(|part| core.discard(part));
}

/// A guard that removes a patch if the closure that starts its write panics.
struct Unstarted<'a>(&'a Engine, Option<Arc<dyn Part>>);

impl Drop for Unstarted<'_> {
    fn drop(&mut self) {
        if let Some(part) = self.1.take() {
            self.0.schedule_without_waiting(|core| end(core, vec![part], false));
        }
    }
}

#[track_caller]
pub(super) fn begin<K: Key, T: Value, E: Send + Sync + 'static, R: Send + 'static, F: Send + 'static>(
    cache: &Cache<K, T, E>,
    key: K,
    patch: Change<T>,
    start: impl FnOnce() -> Deferred<R, F>,
) -> Deferred<R, F> {
    let engine = cache.engine();
    let (patch, has_ended) = (Guarded::new(engine, patch), AtomicBool::new(false));
    let write = Arc::new(Write { patch, item: OnceLock::new(), record: OnceLock::new(), has_ended });
    let part: Arc<dyn Part> =
        Arc::new(EntryPart { store: cache.store.clone(), key: key.clone(), write: write.clone() });
    let begin = || {
        // Send the patch before starting the write, so that it is applied first even if both sends are queued.
        let begun = write.clone();
        cache.send(move |core, store| {
            let id = *begun.record.get_or_init(|| store.find_or_add(key));
            store.edit(core, id, |entry, now| entry.begin_write(core, begun, now));
        });
        let mut unstarted = Unstarted(engine, Some(part.clone()));
        let answer = start();
        unstarted.1 = None;
        if let Some(item) = ItemLink::of(&answer) {
            write.item.get_or_init(|| item);
        }
        let group = answer.tag().and_then(|tag| (tag as Arc<dyn Any + Send + Sync>).downcast::<Group>().ok());
        if group.is_some_and(|group| group.join(engine, &part)) {
            answer
        } else {
            end_with(cache, part.clone(), answer)
        }
    };
    let is_in_another_graph = is_in_any_graph() && !engine.is_entered();
    if is_in_another_graph { begin() } else { engine.transaction(|_| begin()) }
}

/// Ends `part` when `write` ends. The returned `Deferred` has the write's result, and resolves after the part has
/// ended.
fn end_with<K: Key, T: Value, E: Send + Sync + 'static, R: Send + 'static, F: Send + 'static>(
    cache: &Cache<K, T, E>,
    part: Arc<dyn Part>,
    write: Deferred<R, F>,
) -> Deferred<R, F> {
    let (engine, source) = (cache.engine().share(), cache.source);
    let group = Arc::new(Group { engine: engine.clone(), parts: Mutex::new(vec![part]) });
    let tag = group.clone();
    let write = write
        .report_unless_handled(move |error| source.report_unless_handled(&engine, error.map(|_| Arc::new(()) as _)));
    let answer = write.pass_on(move |outcome| {
        let (promise, changed) = Promise::new(&Context::of(&group.engine).executor);
        group.engine.clone().schedule_without_waiting(move |core| {
            let (has_succeeded, parts) = (outcome.is_ok(), std::mem::take(&mut *group.parts.lock()));
            after_unlock(|| promise.settle(outcome));
            end(core, parts, has_succeeded);
        });
        changed
    });
    answer.with_tag(tag)
}
