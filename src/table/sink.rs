//! Where edits enter a graph.

use std::{cell::RefCell, fmt, panic::Location, sync::Arc};

use super::{
    Edit, Key, Table,
    node::Rule,
    stage::{Shared, Stage, share},
    store::Store,
};
use crate::{
    Graph, Value,
    engine::{Core, Role, WeakNode},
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
}

impl Graph {
    /// A table of `rows`, and the sink that edits it. A key that comes twice has its first place and its last value.
    #[track_caller]
    pub fn table_sink<K: Key, V: Value>(
        &self,
        rows: impl IntoIterator<Item = (K, V)>,
    ) -> (TableSink<K, V>, Table<K, V>) {
        let (origin, engine) = (Location::caller(), &*self.0);
        let stage = Arc::new(Stage::loaded(engine, rows));
        let make = |node| {
            let inbox = share(engine, Inbox { node, stage: stage.clone(), waiting: RefCell::default() });
            (Sent { inbox: inbox.clone() }, inbox)
        };
        let (table, inbox) =
            engine.transaction(|core| Table::build_stateful(core, origin, Role::CELL, (), stage.clone(), make));
        (TableSink { table: table.clone(), inbox }, table)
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
        self.table.engine().send(&self.inbox, move |core, inbox| inbox.get(core).receive(core, edit));
    }
}

impl<K: Key, V: Value> Inbox<K, V> {
    #[inline]
    fn receive(&self, core: &Core, edit: impl FnOnce(&Store<'_, K, V>) + Send + 'static) {
        let mut edit = Some(edit);
        core.edit(&self.node, || {
            let (Some(edit), store) = (edit.take(), self.stage.store(core)) else { return };
            // Every reader of a table that shares any part with this one borrows the keys.
            let is_lent = store.keys.try_borrow_mut().is_err();
            if is_lent || !self.waiting.borrow().is_empty() {
                return self.waiting.borrow_mut().push(Box::new(edit));
            }
            self.stage.closed.detach_all(core);
            edit(&store);
        });
        if let Some(refused) = edit {
            core.discard(refused);
        }
    }
}

struct Sent<K, V> {
    inbox: Shared<Inbox<K, V>>,
}

impl<K: Key, V: Value> Rule for Sent<K, V> {
    type Inputs = ();
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table";

    fn start(&mut self, _: &Core, _: &(), _: &Stage<K, V>) -> Option<()> {
        Some(())
    }

    fn step(&mut self, core: &Core, _: &(), out: &Stage<K, V>) {
        let (inbox, store) = (self.inbox.get(core), out.store(core));
        inbox.waiting.take().into_iter().for_each(|edit| edit(&store));
        store.record_changes();
    }

    fn empty_trash(&mut self, core: &Core) {
        drop(self.inbox.get(core).waiting.take());
    }
}

impl<K, V> Clone for TableSink<K, V> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), inbox: self.inbox.clone() }
    }
}

impl<K, V> fmt::Debug for TableSink<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.node.as_any().describe("TableSink", f)
    }
}
