//! The sink through which a program edits a table.

mod old_rows;
mod recording;

use std::{cell::RefCell, fmt, panic::Location, sync::Arc};

use self::recording::{Editor, TableRecord};
use super::{
    Edit, Key, Table,
    node::Rule,
    stage::{Shared, Stage, share},
    store::Store,
};
use crate::{
    Graph, Value,
    engine::{AnyHandle, Core, Recorder, Role, Trackers, WeakNode},
};

/// Edits a [`Table`], from any thread. The sends of one transaction apply in order.
///
/// A send from a listener, from a read or from another graph's callback is queued, and is applied after that has
/// finished.
///
/// # Panics
///
/// A send panics if it is made in an operator's function. Use [`Graph::post`] there. If the send opens a
/// [transaction](Graph::transaction) and that panics, the panic reaches the sender. The functions in an edit count as
/// operators' functions. If one of them panics, the transaction fails, even if its body catches the panic.
pub struct TableSink<K, V> {
    table: Table<K, V>,
    inbox: Shared<Inbox<K, V>>,
}

type Waiting<K, V> = Box<dyn FnOnce(&Store<'_, K, V>) + Send>;

/// The state of a sink. A send is normally applied at once, in the transaction's body, so that it does not have to be
/// stored.
struct Inbox<K, V> {
    node: WeakNode,
    stage: Arc<Stage<K, V>>,
    /// The sends that were made while a reader had borrowed the rows, and all later sends of the same transaction.
    waiting: RefCell<Vec<Waiting<K, V>>>,
    trackers: RefCell<Trackers>,
}

impl<K, V> Inbox<K, V> {
    #[inline]
    fn has_waiting(&self) -> bool {
        !self.waiting.borrow().is_empty()
    }
}

impl Graph {
    /// Creates a table of `rows`, and the sink that edits it. A key that appears twice has its first position and its
    /// last value.
    #[track_caller]
    pub fn table_sink<K: Key, V: Value>(
        &self,
        rows: impl IntoIterator<Item = (K, V)>,
    ) -> (TableSink<K, V>, Table<K, V>) {
        let (origin, engine) = (Location::caller(), &*self.0);
        let stage = Arc::new(Stage::loaded(engine, rows));
        let make = |node| {
            let inbox = share(
                engine,
                Inbox { node, stage: stage.clone(), waiting: RefCell::default(), trackers: RefCell::default() },
            );
            (Sent { inbox: inbox.clone() }, inbox)
        };
        let (table, inbox) =
            engine.transaction(|core| Table::build_stateful(core, origin, Role::CELL, (), stage.clone(), make));
        (TableSink { table: table.clone(), inbox }, table)
    }
}

impl<K: Key, V: Value> TableSink<K, V> {
    /// The table that this sink edits.
    pub fn table(&self) -> Table<K, V> {
        self.table.clone()
    }

    /// Applies `edit`, in the open transaction or in one of its own.
    #[track_caller]
    pub fn send(&self, edit: Edit<K, V>) {
        self.apply(|editor| editor.apply(edit));
    }

    /// Calls `build` with an empty edit, and [sends](Self::send) the result. The compiler can then infer the types in
    /// the edit's closures.
    #[track_caller]
    pub fn edit(&self, build: impl FnOnce(Edit<K, V>) -> Edit<K, V>) {
        self.send(build(Edit::new()));
    }

    /// Sets the value of a key. A new key is added at the end, and an existing key keeps its position.
    #[track_caller]
    pub fn insert(&self, key: K, value: V) {
        self.apply(|editor| editor.insert(key, value));
    }

    /// Calls `change` on a clone of a row's value, and stores the result. So keep a large value in an `Arc`. `change`
    /// sees the earlier sends of the same transaction. If the key is missing, nothing happens.
    #[track_caller]
    pub fn update(&self, key: K, change: impl FnOnce(&mut V) + Send + 'static) {
        self.apply(move |editor| editor.update(&key, change));
    }

    /// Removes a row, if it exists.
    #[track_caller]
    pub fn remove(&self, key: K) {
        self.apply(move |editor| editor.remove(&key));
    }

    pub(crate) fn node(&self) -> &AnyHandle {
        self.table.node.as_any()
    }

    /// Makes a recorder track this sink from now on.
    pub(crate) fn track(&self, core: &Core, recorder: &Recorder) {
        self.inbox.get(core).trackers.borrow_mut().add(recorder);
    }

    #[track_caller]
    fn apply(&self, edit: impl FnOnce(&Editor<'_, K, V>) + Send + 'static) {
        self.table.engine().send(self, move |core, sink| sink.receive(core, edit));
    }

    /// Applies an edit, or queues it if the rows are borrowed. It must be called in the body of a transaction.
    #[inline]
    fn receive(&self, core: &Core, edit: impl FnOnce(&Editor<'_, K, V>) + Send + 'static) {
        let (inbox, mut edit) = (self.inbox.get(core), Some(edit));
        core.edit(&inbox.node, || {
            let (Some(edit), store) = (edit.take(), inbox.stage.store(core)) else { return };
            let records = match core.is_recording() {
                true => core.records_of(self.node(), &inbox.trackers.borrow(), || TableRecord::new(self)),
                false => Vec::new(),
            };
            // Every reader of a table that shares any part with this one borrows the keys.
            let is_lent = store.keys.try_borrow_mut().is_err();
            if is_lent || inbox.has_waiting() {
                records.iter().for_each(|record| record.await_edit());
                let later = move |store: &Store<'_, K, V>| edit(&Editor { store, records: &records });
                return inbox.waiting.borrow_mut().push(Box::new(later));
            }
            inbox.stage.closed.detach_all(core);
            edit(&Editor { store: &store, records: &records });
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

    fn run(&mut self, core: &Core, _: &(), out: &Stage<K, V>) {
        let (inbox, store) = (self.inbox.get(core), out.store(core));
        if inbox.has_waiting() {
            inbox.waiting.take().into_iter().for_each(|edit| edit(&store));
        }
        store.record_changes();
    }

    fn empty_trash(&mut self, core: &Core) {
        let inbox = self.inbox.get(core);
        if inbox.has_waiting() {
            drop(inbox.waiting.take());
        }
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
