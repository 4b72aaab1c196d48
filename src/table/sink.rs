//! Where edits enter a graph.

use std::{
    cell::{Cell, RefCell},
    fmt,
    panic::Location,
    sync::Arc,
};

use super::{
    Edit, Key, Table,
    node::Rule,
    stage::{Shared, Stage, share},
    store::Store,
};
use crate::{
    Graph, Value,
    engine::{Core, Input, Role, Sink, WeakNode, misuse},
};

/// Edits a [`Table`], from any thread. The sends of one transaction apply in order.
///
/// From a listener, a read or another graph's callback, a send waits its turn.
///
/// # Panics
///
/// A send panics in an operator's function: use [`Graph::post`] there. It also panics with a panic of the
/// [transaction](Graph::transaction) that it opens. The functions in an edit count as operators' functions, and if one
/// panics the transaction fails, even if its body catches the panic.
pub struct TableSink<K, V> {
    /// It carries no value. It is what finds a send its transaction.
    sink: Sink<()>,
    table: Table<K, V>,
    inbox: Shared<Inbox<K, V>>,
}

type Waiting<K, V> = Box<dyn FnOnce(&Store<'_, K, V>) + Send>;

/// A send is applied at once, in the transaction's body, so that it needs no memory of its own.
struct Inbox<K, V> {
    node: WeakNode,
    stage: Arc<Stage<K, V>>,
    /// Sends that came while the rows were lent to a reader, and all that came after those.
    waiting: RefCell<Vec<Waiting<K, V>>>,
    /// A send is being applied, or has panicked part of the way through.
    is_half_edited: Cell<bool>,
}

impl Graph {
    /// A table of `rows`, and the sink that edits it. A key that comes twice has its first place and its last value.
    #[track_caller]
    pub fn table_sink<K: Key, V: Value>(
        &self,
        rows: impl IntoIterator<Item = (K, V)>,
    ) -> (TableSink<K, V>, Table<K, V>) {
        let (origin, engine) = (Location::caller(), &*self.0);
        let (stage, (waiting, is_half_edited)) = (Arc::new(Stage::loaded(engine, rows)), Default::default());
        let inbox = share(engine, Inbox { node: engine.weak_node(), stage: stage.clone(), waiting, is_half_edited });
        engine.transaction(|core| {
            let sink = core.stream_sink(origin, Some(Box::new(|(), ()| ())));
            let rule = Sent { inbox: inbox.clone() };
            let table = Table::build_at(core, origin, Role::CELL, sink.handle().trigger(), stage, rule);
            core.bind(&inbox.get(core).node, table.node.as_any());
            (TableSink { sink, table: table.clone(), inbox }, table)
        })
    }
}

impl<K: Key, V: Value> TableSink<K, V> {
    /// The table that this edits.
    pub fn table(&self) -> Table<K, V> {
        self.table.clone()
    }

    /// Applies `edit`, in the open transaction or in one of its own.
    #[track_caller]
    pub fn send(&self, edit: Edit<K, V>) {
        self.apply(|store| edit.apply(store));
    }

    /// [`send`](Self::send) of what `build` makes of an empty edit, so that its closures know the types.
    #[track_caller]
    pub fn edit(&self, build: impl FnOnce(Edit<K, V>) -> Edit<K, V>) {
        self.send(build(Edit::new()));
    }

    /// Gives a key a value. A new key goes last, and a known one keeps its place.
    #[track_caller]
    pub fn insert(&self, key: K, value: V) {
        self.apply(|store| store.insert(key, value, usize::MAX));
    }

    /// Gives a row a clone of its value, as `change` leaves it. It sees earlier sends of the same transaction, and does
    /// nothing if the key is missing.
    #[track_caller]
    pub fn update(&self, key: K, change: impl FnOnce(&mut V) + Send + 'static) {
        self.apply(move |store| store.update(&key, change));
    }

    /// Takes a row out, if it is there.
    #[track_caller]
    pub fn remove(&self, key: K) {
        self.apply(move |store| _ = store.find(&key).map(|slot| store.remove(slot)));
    }

    #[track_caller]
    fn apply(&self, edit: impl FnOnce(&Store<'_, K, V>) + Send + 'static) {
        let inbox = self.inbox.clone();
        self.sink.send(move |core, _| inbox.get(core).receive(core, edit));
    }
}

impl<K: Key, V: Value> Inbox<K, V> {
    #[inline]
    fn receive(&self, core: &Core, edit: impl FnOnce(&Store<'_, K, V>) + Send + 'static) {
        if !core.wake(&self.node) {
            return core.discard(edit);
        }
        core.watch_instant(&self.node);
        let store = self.stage.store(core);
        // Every reader of a table that shares any part with this one borrows the keys.
        let is_lent = store.keys.try_borrow_mut().is_err();
        if is_lent || self.is_half_edited.get() || !self.waiting.borrow().is_empty() {
            return self.waiting.borrow_mut().push(Box::new(edit));
        }
        self.is_half_edited.set(true);
        core.within_that_of(&self.node, || {
            core.function(|| {
                self.stage.closed.detach_all(core);
                edit(&store);
            });
        });
        self.is_half_edited.set(false);
    }
}

struct Sent<K, V> {
    inbox: Shared<Inbox<K, V>>,
}

impl<K: Key, V: Value> Rule for Sent<K, V> {
    type Inputs = Input<()>;
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table";

    fn start(&mut self, _: &Core, _: &Input<()>, _: &Stage<K, V>) -> Option<()> {
        Some(())
    }

    fn step(&mut self, core: &Core, _: &Input<()>, out: &Stage<K, V>) {
        let (inbox, store) = (self.inbox.get(core), out.store(core));
        if inbox.is_half_edited.get() {
            misuse(
                "an edit of a table panicked part of the way through, so nothing was committed: catch the panic \
                 outside the transaction",
            );
        }
        inbox.waiting.take().into_iter().for_each(|edit| edit(&store));
        store.record_changes();
    }

    fn empty_trash(&mut self, core: &Core) {
        self.inbox.get(core).is_half_edited.set(false);
        drop(self.inbox.get(core).waiting.take());
    }
}

impl<K, V> Clone for TableSink<K, V> {
    fn clone(&self) -> Self {
        Self { sink: self.sink.clone(), table: self.table.clone(), inbox: self.inbox.clone() }
    }
}

impl<K, V> fmt::Debug for TableSink<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.node.as_any().describe("TableSink", f)
    }
}
