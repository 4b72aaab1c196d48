//! A cache's node. It fires what an instant has made of the entries, as an edit of their table.

use std::{mem, sync::Arc};

use super::{records::Id, store::Shared};
use crate::{
    Key, Load, Stream, Value,
    engine::{Action, Core, Cx, Engine, Fire, Input, Operator, Origin, Role, Sink},
    graph::derive::{Rule, kind},
    table::Edit,
};

type Rows<K, T, E> = Edit<K, Load<T, E>>;
type Edits<K, T, E> = Stream<Rows<K, T, E>>;
/// `None` if the key has no entry.
type Row<T, E> = Option<Load<T, E>>;

/// Adds the node, in the open transaction. Gives its sink, the edits, and a stream that fires at each reset.
pub(super) fn add<K: Key, T: Value, E: Send + Sync + 'static>(
    core: &Core,
    origin: Origin,
    store: &Shared<K, T, E>,
) -> (Sink<()>, Edits<K, T, E>, Stream<()>) {
    let sink = core.stream_sink(origin, Some(Box::new(|(), ()| ())));
    let operator = Node { store: store.clone(), engine: core.engine().share() };
    let edits = core.add(origin, Role::STREAM, sink.handle().trigger(), operator);
    core.bind(&store.get(core).node, edits.as_any());
    let store = store.clone();
    let rule = Rule::new(kind!("cache resets"), move |_: &Input<Rows<K, T, E>>, cx| {
        Fire::value(store.get(cx.core()).has_reset.get().then_some(()))
    });
    let resets = core.add(origin, Role::STREAM, edits.trigger(), rule);
    (sink, Stream(edits), Stream(resets))
}

struct Node<K: Key, T: Value, E: Send + Sync + 'static> {
    store: Shared<K, T, E>,
    engine: Arc<Engine>,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Node<K, T, E> {
    fn closing(&self) -> Action {
        let store = self.store.clone();
        Box::new(move |core| store.get(core).close(core))
    }

    /// The key and its new row, if the instant changes that.
    fn change_of(&self, core: &Core, id: Id) -> Option<(Arc<K>, Row<T, E>)> {
        self.store.get(core).records.with(id, |record| {
            let row = record.newest().map(|entry| entry.load.clone());
            let is_same = match (&row, &record.row) {
                (Some(new), Some(old)) => new.is_same(old),
                (new, old) => new.is_none() && old.is_none(),
            };
            (!is_same).then(|| (record.key.clone(), row))
        })?
    }
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Operator for Node<K, T, E> {
    type Inputs = Input<()>;
    type Output = Rows<K, T, E>;
    const KIND: &'static str = "cache";

    fn run<'a>(&mut self, _: &'a Input<()>, cx: Cx<'a, Self::Output>) -> Fire<'a, Self::Output> {
        let store = self.store.get(cx.core());
        if store.is_silent.get() {
            return Fire::Nothing;
        }
        let changes: Vec<_> = store.staged.borrow().iter().filter_map(|id| self.change_of(cx.core(), *id)).collect();
        if changes.is_empty() && !store.has_reset.get() {
            return Fire::Nothing;
        }
        Fire::Value(changes.into_iter().fold(Edit::new(), |edit, (key, row)| match row {
            Some(load) => edit.insert(K::clone(&key), load),
            None => edit.remove(K::clone(&key)),
        }))
    }

    fn commit(&mut self, core: &Core) {
        let store = self.store.get(core);
        store.committed.set();
        for id in store.staged.borrow().iter() {
            core.discard(store.records.with(*id, |record| {
                let entry = record.staged.take().map(|entry| mem::replace(&mut record.entry, entry));
                let row = record.entry.as_ref().map(|entry| entry.load.clone());
                (entry, (!store.is_silent.get()).then(|| mem::replace(&mut record.row, row)))
            }));
        }
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        let store = self.store.get(core);
        store.has_reset.set(false);
        for id in store.staged.take() {
            if committed {
                store.act_on(core, id);
            } else {
                core.discard(store.records.with(id, |record| record.staged.take()));
            }
            core.discard(store.records.remove_if_empty(id));
        }
    }

    fn before_close(&self) -> Option<Action> {
        Some(self.closing())
    }
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Drop for Node<K, T, E> {
    fn drop(&mut self) {
        self.engine.schedule(self.closing());
    }
}
